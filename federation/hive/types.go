package hive

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

var plainTypes = map[string]string{
	"boolean": "BOOLEAN", "tinyint": "TINYINT", "smallint": "SMALLINT", "int": "INTEGER", "integer": "INTEGER", "bigint": "BIGINT",
	"float": "FLOAT", "double": "DOUBLE", "double precision": "DOUBLE", "string": "VARCHAR", "binary": "BLOB", "date": "DATE",
	"timestamp": "TIMESTAMP", "timestamp with local time zone": "TIMESTAMP WITH TIME ZONE",
}

var (
	decimalType = regexp.MustCompile(`^(?:decimal|numeric)(?:\( *(\d+) *(?:, *(\d+) *)?\))?$`)
	boundedType = regexp.MustCompile(`^(var)?char\(\d+\)$`)
)

// typeOf turns a type such as map<string,array<int>> into Roost's.
func typeOf(written string) (string, error) {
	written = strings.TrimSpace(written)
	lower := strings.ToLower(written)
	if plain, ok := plainTypes[lower]; ok {
		return plain, nil
	} else if boundedType.MatchString(lower) {
		return strings.ToUpper(lower), nil
	} else if match := decimalType.FindStringSubmatch(lower); match != nil {
		return "DECIMAL(" + cmp.Or(match[1], "10") + "," + cmp.Or(match[2], "0") + ")", nil
	}
	unsupported := fmt.Errorf("the type %s is not supported", written)
	kind, inner, _ := strings.Cut(written, "<")
	inner, isNested := strings.CutSuffix(inner, ">")
	if kind = strings.ToLower(strings.TrimSpace(kind)); !isNested {
		return "", unsupported
	}
	parts := split(inner, ',')
	for i, part := range parts {
		name := ""
		if kind == "struct" {
			pair := split(part, ':')
			if len(pair) != 2 {
				return "", unsupported
			}
			name, part = sqltext.Ident(strings.Trim(pair[0], " `"))+" ", pair[1]
		}
		sqlType, err := typeOf(part)
		if err != nil {
			return "", err
		}
		parts[i] = name + sqlType
	}
	switch {
	case kind == "array" && len(parts) == 1:
		return parts[0] + "[]", nil
	case kind == "map" && len(parts) == 2, kind == "struct":
		return strings.ToUpper(kind) + "(" + strings.Join(parts, ", ") + ")", nil
	}
	return "", unsupported
}

// split cuts at each separator that is outside all brackets and backquotes.
func split(text string, separator rune) (parts []string) {
	depth, start, quoted := 0, 0, false
	for i, c := range text {
		switch {
		case c == '`':
			quoted = !quoted
		case quoted:
		case c == '<' || c == '(':
			depth++
		case c == '>' || c == ')':
			depth--
		case c == separator && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
