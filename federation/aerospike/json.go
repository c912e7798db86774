package aerospike

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// asText gives a string as it is, bytes in base64, and all else as JSON.
func asText(value any) (string, bool) {
	if _, isString := value.(string); isString || value == nil {
		return asVarchar(value)
	} else if bytes, isBytes := bytesOf(value); isBytes {
		return base64.StdEncoding.EncodeToString(bytes), true
	}
	text, ok := appendJSON(nil, value)
	return string(text), ok && utf8.Valid(text)
}

// bytesOf also takes an array, which the client makes of bytes that are the key of a map.
func bytesOf(value any) ([]byte, bool) {
	if array := reflect.ValueOf(value); array.Kind() == reflect.Array {
		bytes := make([]byte, array.Len())
		reflect.Copy(reflect.ValueOf(bytes), array)
		return bytes, true
	}
	return asBlob(value)
}

func appendJSON(out []byte, value any) (_ []byte, ok bool) {
	switch v := value.(type) {
	case nil:
		return append(out, "null"...), true
	case bool:
		return strconv.AppendBool(out, v), true
	case int:
		return strconv.AppendInt(out, int64(v), 10), true
	case float32:
		return appendFloat(out, float64(v)), true
	case float64:
		return appendFloat(out, v), true
	case string:
		return appendQuoted(out, v), true
	case as.GeoJSONValue:
		return append(out, v...), json.Valid([]byte(v))
	case []any:
		out = append(out, '[')
		for i, element := range v {
			if i > 0 {
				out = append(out, ',')
			}
			if out, ok = appendJSON(out, element); !ok {
				return nil, false
			}
		}
		return append(out, ']'), true
	case map[any]any:
		pairs := make([]as.MapPair, 0, len(v))
		for key, element := range v {
			pairs = append(pairs, as.MapPair{Key: key, Value: element})
		}
		return appendObject(out, pairs)
	case []as.MapPair:
		return appendObject(out, v)
	}
	bytes, ok := bytesOf(value)
	return appendQuoted(out, base64.StdEncoding.EncodeToString(bytes)), ok
}

// appendObject sorts the members, so that equal maps have the same text.
func appendObject(out []byte, pairs []as.MapPair) ([]byte, bool) {
	type member struct {
		name string
		text []byte
	}
	members := make([]member, len(pairs))
	for i, pair := range pairs {
		name, hasName := asText(pair.Key)
		text, hasText := appendJSON(nil, pair.Value)
		if members[i] = (member{name, text}); !hasName || !hasText {
			return nil, false
		}
	}
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(strings.Compare(a.name, b.name), bytes.Compare(a.text, b.text)) })
	out = append(out, '{')
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(appendQuoted(out, m.name), ':'), m.text...)
	}
	return append(out, '}'), true
}

// appendFloat keeps 1.0 apart from 1. The kernel's JSON has NaN and the infinities.
func appendFloat(out []byte, f float64) []byte {
	text := strconv.FormatFloat(f, 'g', -1, 64)
	if math.IsInf(f, 0) {
		text = strings.TrimPrefix(text, "+") + "inity"
	} else if !strings.ContainsAny(text, ".eN") {
		text += ".0"
	}
	return append(out, text...)
}

// appendQuoted leaves bytes that are not UTF-8 for its caller to refuse, where package json would replace them.
func appendQuoted(out []byte, text string) []byte {
	out = append(out, '"')
	for _, b := range []byte(text) {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b < ' ':
			out = fmt.Appendf(out, `\u%04x`, b)
		default:
			out = append(out, b)
		}
	}
	return append(out, '"')
}

// parseDocument makes a list or a map of JSON.
func parseDocument(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var decoded any
	if err := decoder.Decode(&decoded); err != nil {
		return nil, err
	}
	switch decoded.(type) {
	case []any, map[string]any:
		return withNumbers(decoded)
	}
	return nil, errors.New("only a JSON array or object can be stored")
}

func withNumbers(decoded any) (_ any, err error) {
	switch v := decoded.(type) {
	case json.Number:
		if strings.ContainsAny(v.String(), ".eE") {
			return v.Float64()
		}
		return v.Int64()
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = withNumbers(v[i])
		}
	case map[string]any:
		for name, member := range v {
			if v[name], err = withNumbers(member); err != nil {
				break
			}
		}
	}
	return decoded, err
}
