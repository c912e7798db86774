package coltype

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Source is a column of a query, by a name that can be evaluated more than once.
type Source struct {
	Name string
	Type parquet.Field
}

// Exact returns an expression of the column's type for the first of the sources that is
// not NULL. It fails on a value that the column would round, cut or cannot hold at all.
func Exact(column parquet.Field, sources ...Source) (string, error) {
	c := &converter{column: column}
	values := make([]string, len(sources))
	for i, source := range sources {
		values[i] = c.convert(source.Name, source.Type, column, 0)
	}
	value := "coalesce(" + strings.Join(append(values, sqltext.Cast("NULL", column.KernelType())), ", ") + ")"
	if len(values) == 1 {
		value = values[0]
	}
	return c.present(value, column), c.err
}

type converter struct {
	column parquet.Field
	err    error // the first
}

func (c *converter) refuse(format string, args ...any) string {
	if c.err == nil {
		c.err = fault.User.Errorf("column %q: %s", c.column.Name, fmt.Sprintf(format, args...))
	}
	return "NULL"
}

func (c *converter) present(value string, f parquet.Field) string {
	if !f.Required {
		return value
	}
	message := fmt.Sprintf("column %q cannot hold NULL", c.column.Name)
	return "coalesce(" + value + ", error(" + sqltext.String(message) + "))"
}

func (c *converter) convert(value string, from, to parquet.Field, depth int) string {
	item := fmt.Sprint("e", depth)
	part := func(value string, from, to parquet.Field) string {
		return c.present(c.convert(value, from, to, depth+1), to)
	}
	switch {
	case from.Type == nullType:
		return sqltext.Cast("NULL", to.KernelType())
	case to.Children == nil:
		return c.convertLeaf(value, from, to.Type)
	case from.Type == "VARCHAR" || from.Type == "JSON":
		text := asText(to)
		return c.convert(sqltext.Cast(value, text.KernelType()), text, to, depth)
	case from.Type != to.Type && (from.Type != tuple || to.Type != parquet.Struct):
		return c.refuse("a %s cannot go into a %s", from.KernelType(), to.KernelType())
	case to.Type == parquet.List:
		if each := part(item, from.Children[0], to.Children[0]); each != item {
			value = fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, each)
		}
	case to.Type == parquet.Map:
		value = fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))", value, item,
			part(extract(item, 0), from.Children[0], to.Children[0]), part(extract(item, 1), from.Children[1], to.Children[1]))
	default:
		fields, used := make([]string, len(to.Children)), 0
		for k, field := range to.Children {
			i := slices.IndexFunc(from.Children, func(f parquet.Field) bool { return sqltext.Fold(f.Name) == sqltext.Fold(field.Name) })
			if from.Type == tuple && len(from.Children) == len(to.Children) {
				i = k
			}
			source := parquet.Field{Type: nullType}
			if i >= 0 {
				source, used = from.Children[i], used+1
			}
			fields[k] = sqltext.String(field.Name) + ": " + part(extract(value, i), source, field)
		}
		if used < len(from.Children) {
			return c.refuse("a %s has fields that a %s lacks", from.KernelType(), to.KernelType())
		}
		value = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN {%s} END", value, strings.Join(fields, ", "))
	}
	return sqltext.Cast(value, to.KernelType())
}

func extract(value string, position int) string {
	return fmt.Sprintf("struct_extract_at(%s, %d)", value, position+1)
}

// asText returns the same nesting, with text at its leaves.
func asText(f parquet.Field) parquet.Field {
	if f.Children == nil {
		f.Type = "VARCHAR"
	}
	f.Children = slices.Clone(f.Children)
	for i, child := range f.Children {
		f.Children[i] = asText(child)
	}
	return f
}

func (c *converter) convertLeaf(value string, source parquet.Field, to string) string {
	from := source.Type
	switch {
	case from == "JSON" && to != "VARCHAR":
		value, from = "json_extract_string("+value+", '$')", "VARCHAR"
	case source.Children != nil && to != "VARCHAR":
		return c.refuse("a %s cannot go into a %s", source.KernelType(), to)
	case to == "VARCHAR" && from != to:
		return sqltext.Cast(value, to)
	}
	cast, wrong := value, []string(nil)
	if from != to {
		cast, wrong = changes(value, from, to)
		wrong = append(wrong, cast+" IS NULL AND "+value+" IS NOT NULL")
	}
	// Iceberg has no such values, so other engines would misread them.
	switch to {
	case "DATE", "TIMESTAMP", zonedTimestamp:
		wrong = append(wrong, "isinf("+cast+")")
	case "TIME":
		wrong = append(wrong, cast+" = TIME '24:00:00'")
	}
	if wrong == nil {
		return value
	}
	message := sqltext.String(fmt.Sprintf("column %q of type %s cannot hold ", c.column.Name, c.column.KernelType()))
	return fmt.Sprintf("CASE WHEN (%s) THEN error(%s || left(%s::VARCHAR, 100) || ' exactly') ELSE %s END", strings.Join(wrong, ") OR ("), message, value, cast)
}

func tryCast(value, to string) string { return "TRY_CAST(" + value + " AS " + to + ")" }

func integer(kernelType string) bool {
	return strings.HasSuffix(kernelType, "INT") || strings.HasSuffix(kernelType, "INTEGER")
}

func decimal(kernelType string) bool { return family(kernelType) == "DECIMAL" }

func floating(kernelType string) bool { return kernelType == "FLOAT" || kernelType == "DOUBLE" }

// scaleOf is 0 for an integer.
func scaleOf(kernelType string) int {
	_, scale, _ := sqltext.Decimal(kernelType)
	return scale
}

// changes returns a cast that gives NULL where it fails, and the conditions under which it loses something.
func changes(value, from, to string) (cast string, lossy []string) {
	cast = tryCast(value, to)
	differs := func(back string) string { return tryCast(back, from) + " IS DISTINCT FROM " + value }
	switch exact := integer(from) || decimal(from); {
	case from == "VARCHAR":
		return cast, textChanges(value, cast, to)
	case exact && (integer(to) || decimal(to)) && scaleOf(from) <= scaleOf(to), from == "FLOAT" && to == "DOUBLE":
		return cast, nil
	case (exact || floating(from)) && (floating(to) || decimal(to)):
		// 0.1 is held if it reads back as 0.1. The kernel rounds correctly only by way of text.
		if cast = tryCast(value+"::VARCHAR", to); floating(from) && floating(to) {
			cast = tryCast(value, to)
		}
		return cast, []string{differs(cast+"::VARCHAR") + " AND " + differs(cast)}
	}
	return cast, []string{differs(cast)}
}

func textChanges(value, cast, to string) []string {
	matches := func(pattern string) string { return "regexp_matches(" + value + ", " + sqltext.String(pattern) + ")" }
	beyond := func(digits int) string { return matches(fmt.Sprintf(`\.(_?\d){%d}[\d_]*[1-9]`, digits)) }
	asDouble := tryCast(value, "DOUBLE")
	underflows := asDouble + " = 0 AND " + matches(`^[^eE]*[1-9]`)
	// The kernel ignores what follows a date or a time, even PM.
	isNot := func(pattern string) string { return "NOT " + matches(`(?i)^\s*`+pattern+`\s*$`) }
	const (
		microsecond = 6
		day         = `-?\d+[-/\\ ]\d+[-/\\ ]\d+( \(BC\))?`
		time        = `\d+:\d+(:\d+(\.\d*)?)?`
		utc         = `\s*(Z|UTC|[-+][0:]+)?`
	)
	switch {
	case integer(to) || decimal(to):
		return []string{underflows, fmt.Sprintf("CASE WHEN %s THEN %s <> %s::VARCHAR::DOUBLE ELSE %s END", matches("[eE]"), asDouble, cast, beyond(scaleOf(to)))}
	case to == "FLOAT":
		return []string{underflows, fmt.Sprintf("%s <> %s::VARCHAR::DOUBLE AND %[1]s <> %[2]s::DOUBLE", asDouble, cast)}
	case to == "DOUBLE":
		// Text is taken for the nearest number, unless that is another integer, or none at all.
		return []string{underflows, fmt.Sprintf("%s AND %s <> %s", matches(`^\s*[+-]?\d+\s*$`), tryCast(value, "HUGEINT"), tryCast(cast, "HUGEINT")), "isinf(" + cast + ") AND " + matches(`\d`)}
	case to == "DATE":
		return []string{isNot(day + `([ T]+[0:.]+` + utc + `)?`)}
	case to == "TIME":
		return []string{beyond(microsecond), isNot(time)}
	case to == "TIMESTAMP":
		return []string{beyond(microsecond), isNot(day + `([ T]+` + time + utc + `)?`)}
	case to == zonedTimestamp:
		return []string{beyond(microsecond), matches(`(?i)[\d\s][AP]M\b`)}
	}
	return nil
}
