package trino

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A mapping says how the values of one of Trino's types reach Roost.
//
// The client would cut a time to nanoseconds, guess the offset of an hour that a zone has twice, round a real by way of
// its digits, and make text of a map's keys. So Trino is asked for such values in a form that the client leaves alone.
type mapping struct {
	roost string
	arrow arrow.DataType
	// sent is the expression for that form, with @ for the value. It is "" for the value itself.
	sent string
	// compares says which conditions mean in Trino what they do in Roost.
	compares comparison
}

type comparison int

const (
	onlyNulls comparison = iota
	onlyEquality
	inOrder
)

const (
	asText    = "CAST(@ AS varchar)"
	asUTCText = "CAST(@ AT TIME ZONE 'UTC' AS varchar)"
	asBytes   = "CAST(@ AS varbinary)"
)

const microsecondDigits, nanosecondDigits = 6, 9

func (t trinoType) mapping() mapping {
	text := arrow.BinaryTypes.String
	switch t.Name {
	case "boolean":
		return mapping{"BOOLEAN", arrow.FixedWidthTypes.Boolean, "", inOrder}
	case "tinyint", "smallint", "integer", "bigint":
		return mapping{strings.ToUpper(t.Name), arrow.PrimitiveTypes.Int64, "", inOrder}
	case "real":
		return mapping{"FLOAT", arrow.PrimitiveTypes.Float32, "CAST(@ AS double)", inOrder}
	case "double":
		return mapping{"DOUBLE", arrow.PrimitiveTypes.Float64, "", inOrder}
	case "decimal":
		return mapping{fmt.Sprintf("DECIMAL(%d,%d)", t.Numbers[0], t.Numbers[1]), text, "", inOrder}
	case "varchar":
		return mapping{"VARCHAR", text, "", inOrder}
	case "char", "Geometry", "SphericalGeography": // Trino compares a char without its padding
		return mapping{"VARCHAR", text, "", onlyNulls}
	case "json":
		return mapping{"JSON", text, "", onlyNulls}
	case "uuid": // its order has changed between Trino's versions
		return mapping{"UUID", text, "", onlyEquality}
	case "varbinary":
		return mapping{"BLOB", arrow.BinaryTypes.Binary, "", onlyNulls}
	case "HyperLogLog", "P4HyperLogLog", "SetDigest", "qdigest", "tdigest":
		return mapping{"BLOB", arrow.BinaryTypes.Binary, asBytes, onlyNulls}
	case "date":
		return mapping{"DATE", text, asText, inOrder}
	case "time":
		if t.Numbers[0] <= microsecondDigits {
			return mapping{"TIME", text, asText, onlyNulls}
		}
	case "timestamp":
		if t.Numbers[0] <= microsecondDigits {
			return mapping{"TIMESTAMP", text, asText, inOrder}
		} else if t.Numbers[0] <= nanosecondDigits {
			return mapping{"TIMESTAMP_NS", text, asText, inOrder}
		}
	case "timestamp with time zone":
		if t.Numbers[0] <= microsecondDigits {
			return mapping{"TIMESTAMP WITH TIME ZONE", text, asUTCText, inOrder}
		}
		return mapping{"VARCHAR", text, asUTCText, onlyNulls}
	case "array":
		element := t.Parts[0].mapping()
		return mapping{roost: element.roost + "[]", arrow: arrow.ListOf(element.arrow)}
	case "map":
		key, value := t.Parts[0].mapping(), t.Parts[1].mapping()
		return mapping{roost: "MAP(" + key.roost + ", " + value.roost + ")", arrow: arrow.MapOf(key.arrow, value.arrow)}
	case "row":
		definitions, fields := make([]string, len(t.Parts)), make([]arrow.Field, len(t.Parts))
		for i, name := range t.fieldNames() {
			part := t.Parts[i].mapping()
			definitions[i], fields[i] = sqltext.Ident(name)+" "+part.roost, arrow.Field{Name: name, Type: part.arrow, Nullable: true}
		}
		return mapping{roost: "STRUCT(" + strings.Join(definitions, ", ") + ")", arrow: arrow.StructOf(fields...)}
	}
	return mapping{"VARCHAR", text, asText, onlyNulls}
}

// fieldNames numbers all of a row's fields unless each has a name of its own, as a STRUCT's must.
func (t trinoType) fieldNames() []string {
	folded, numbered := make([]string, len(t.Fields)), make([]string, len(t.Fields))
	for i, name := range t.Fields {
		folded[i], numbered[i] = sqltext.Fold(name), "field"+strconv.Itoa(i)
	}
	if slices.Sort(folded); folded[0] == "" || len(slices.Compact(folded)) < len(t.Fields) {
		return numbered
	}
	return t.Fields
}

// sent returns the expression by which Trino sends a value. A map goes as an array of rows.
func (t trinoType) sent(value string) string {
	switch t.Name {
	case "array":
		if element := t.Parts[0].sent("e"); element != "e" {
			return "transform(" + value + ", e -> " + element + ")"
		}
	case "map":
		entries := trinoType{Name: "array", Parts: []trinoType{{Name: "row", Parts: t.Parts}}}
		return entries.sent("map_entries(" + value + ")")
	case "row":
		fields, changes := make([]string, len(t.Parts)), false
		for i, part := range t.Parts {
			field := fmt.Sprintf("%s[%d]", value, i+1)
			fields[i] = part.sent(field)
			changes = changes || fields[i] != field
		}
		if changes {
			return "IF(" + value + " IS NOT NULL, ROW(" + strings.Join(fields, ", ") + "))"
		}
	default:
		if form := t.mapping().sent; form != "" {
			return strings.Replace(form, "@", value, 1)
		}
	}
	return value
}
