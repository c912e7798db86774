package parquet

import (
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/sqltext"
)

// AsDeclared returns an expression for a stored value in the type that its table declares. The fields of
// structs go by their names. ok is false where a cast would round, or make something else of the value.
func AsDeclared(value string, stored, declared Field) (_ string, ok bool) {
	ok = true
	var convert func(value string, from, to Field, depth int) string
	convert = func(value string, from, to Field, depth int) string {
		item := "e" + strconv.Itoa(depth)
		switch {
		case from.KernelType() == to.KernelType():
			return value
		case from.Type == connector.NullType:
			value = "NULL"
		case strings.HasPrefix(to.Type, "CHAR("):
			value = "rtrim(" + convert(value, from, Field{Type: "VARCHAR"}, depth) + ", ' ')"
		case from.Children == nil && to.Children == nil:
			var fits bool
			value, fits = leafAsDeclared(value, from.Type, to.Type)
			ok = ok && fits
		case from.Type != to.Type:
			ok = false
		case to.Type == List:
			value = eachElement(value, item, convert(item, from.Children[0], to.Children[0], depth+1))
		case to.Type == Map:
			value = eachEntry(value, item, convert(extract(item, 0), from.Children[0], to.Children[0], depth+1), convert(extract(item, 1), from.Children[1], to.Children[1], depth+1))
		default:
			value = structOf(value, to, func(child Field) string {
				i := slices.IndexFunc(from.Children, func(f Field) bool { return sqltext.Fold(f.Name) == sqltext.Fold(child.Name) })
				if i < 0 {
					return "NULL"
				}
				return convert(extract(value, i), from.Children[i], child, depth+1)
			})
		}
		return sqltext.Cast(value, to.KernelType())
	}
	value = convert(value, stored, declared, 0)
	return value, ok
}

const zonedTimestamp = "TIMESTAMP WITH TIME ZONE"

// leafAsDeclared returns what a cast will complete. One to a narrower integer or decimal fails for a value that does not fit.
func leafAsDeclared(value, from, to string) (_ string, ok bool) {
	_, fromScale, fromDecimal := sqltext.Decimal(from)
	_, toScale, toDecimal := sqltext.Decimal(to)
	switch {
	case from == "BLOB" && to == "VARCHAR": // Impala and old writers do not mark strings
		return "decode(" + value + ")", true
	case from == "VARCHAR" && to == "BLOB":
		return "encode(" + value + ")", true
	case from == zonedTimestamp && to == "TIMESTAMP":
		return "timezone('UTC', " + value + ")", true
	case strings.HasPrefix(from, "TIMESTAMP") && !strings.Contains(from, "TZ") && to == zonedTimestamp:
		return "timezone('UTC', " + sqltext.Cast(value, "TIMESTAMP") + ")", true
	case from == "TIMESTAMPTZ_NS" && to == "TIMESTAMP":
		return "timezone('UTC', " + sqltext.Cast(value, zonedTimestamp) + ")", true
	case isInteger(from):
		return value, isInteger(to) || toDecimal || to == "FLOAT" || to == "DOUBLE" || to == "VARCHAR"
	case fromDecimal:
		return value, toDecimal && toScale >= fromScale || to == "DOUBLE"
	}
	return value, slices.Contains(otherWidenings, [2]string{from, to})
}

var otherWidenings = [][2]string{
	{"FLOAT", "DOUBLE"}, {"DATE", "TIMESTAMP"}, {"TIMESTAMP_MS", "TIMESTAMP"}, {"TIMESTAMP_NS", "TIMESTAMP"}, {"TIMESTAMPTZ_NS", zonedTimestamp},
	{"DATE", "VARCHAR"}, {"JSON", "VARCHAR"}, {"UUID", "VARCHAR"},
}

func isInteger(kernelType string) bool {
	return slices.Contains([]string{"TINYINT", "SMALLINT", "INTEGER", "BIGINT"}, strings.TrimPrefix(kernelType, "U"))
}

// KeepsRange reports whether the statistics of a stored type hold for what AsDeclared makes of it.
func KeepsRange(stored, declared string) bool {
	isTime := func(t string) bool { return t == "TIMESTAMP" || t == zonedTimestamp }
	return isInteger(stored) && isInteger(declared) || isTime(stored) && isTime(declared)
}
