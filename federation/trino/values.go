package trino

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	client "github.com/trinodb/trino-go-client/trino"
)

// An appender adds a value from the client to a builder, and returns about how many bytes that took.
// In an array the client may leave a value as it was in JSON, so most take two forms.
type appender func(value any) (bytes int, err error)

const fixedBytes = 8

func (t trinoType) appender(builder array.Builder) appender {
	add := t.notNullAppender(builder)
	return func(value any) (int, error) {
		if value == nil {
			builder.AppendNull()
			return fixedBytes, nil
		}
		return add(value)
	}
}

func (t trinoType) notNullAppender(builder array.Builder) appender {
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		return fixed(b.Append, expect[bool])
	case *array.Int64Builder:
		return fixed(b.Append, integerOf)
	case *array.Float32Builder:
		return fixed(func(f float64) { b.Append(float32(f)) }, floatOf)
	case *array.Float64Builder:
		return fixed(b.Append, floatOf)
	case *array.BinaryBuilder:
		return sized(b.Append, bytesOf)
	case *array.StringBuilder:
		switch t.mapping().roost {
		case "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
			return sized(b.Append, momentOf)
		case "TIMESTAMP_NS":
			return sized(b.Append, nanosecondsOf)
		}
		return sized(b.Append, expect[string])
	case *array.ListBuilder:
		return list(b.Append, t.Parts[0].appender(b.ValueBuilder()))
	case *array.MapBuilder:
		return list(b.Append, fields(func(bool) {}, t.Parts[0].appender(b.KeyBuilder()), t.Parts[1].appender(b.ItemBuilder())))
	}
	b, parts := builder.(*array.StructBuilder), make([]appender, len(t.Parts))
	for i, part := range t.Parts {
		parts[i] = part.appender(b.FieldBuilder(i))
	}
	return fields(b.Append, parts...)
}

func fixed[T any](add func(T), convert func(any) (T, error)) appender {
	return func(value any) (int, error) {
		converted, err := convert(value)
		add(converted)
		return fixedBytes, err
	}
}

func sized[T string | []byte](add func(T), convert func(any) (T, error)) appender {
	return func(value any) (int, error) {
		converted, err := convert(value)
		add(converted)
		return len(converted), err
	}
}

func list(begin func(valid bool), element appender) appender {
	return func(value any) (total int, err error) {
		elements, err := expect[[]any](value)
		begin(true)
		for i, bytes := 0, 0; i < len(elements) && err == nil; i++ {
			bytes, err = element(elements[i])
			total += bytes
		}
		return total, err
	}
}

func fields(begin func(valid bool), parts ...appender) appender {
	return func(value any) (total int, err error) {
		row, err := expect[client.Row](value)
		begin(true)
		for i, bytes := 0, 0; i < len(parts) && err == nil; i++ {
			bytes, err = parts[i](row.Value(i))
			total += bytes
		}
		return total, err
	}
}

func expect[T any](value any) (T, error) {
	wanted, ok := value.(T)
	if !ok {
		return wanted, fmt.Errorf("a %T came in place of a %T", value, wanted)
	}
	return wanted, nil
}

func integerOf(value any) (int64, error) {
	if number, ok := value.(json.Number); ok {
		return number.Int64()
	}
	return expect[int64](value)
}

func floatOf(value any) (float64, error) {
	switch v := value.(type) {
	case json.Number:
		return v.Float64()
	case string: // NaN or an infinity
		return strconv.ParseFloat(v, 64)
	}
	return expect[float64](value)
}

func bytesOf(value any) ([]byte, error) {
	if encoded, ok := value.(string); ok {
		return base64.StdEncoding.DecodeString(encoded)
	}
	return expect[[]byte](value)
}

// momentOf writes a date or a timestamp as the kernel reads it: with no sign on a long year, and with an offset for a zone.
func momentOf(value any) (string, error) {
	text, err := expect[string](value)
	if local, hasZone := strings.CutSuffix(text, " UTC"); hasZone {
		text = local + "+00"
	}
	return strings.TrimPrefix(text, "+"), err
}

func nanosecondsOf(value any) (string, error) {
	const first, end = "1677-09-22", "2262-04-11"
	text, err := expect[string](value)
	if err == nil && (text < first || text >= end || text[4] != '-') {
		err = fmt.Errorf("%s is not between %s and %s, as a TIMESTAMP_NS must be; cast the column to timestamp(6) or varchar in Trino", text, first, end)
	}
	return text, err
}
