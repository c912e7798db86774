// Package coltype knows which types a stored column can have, and writes the SQL that
// puts a value into one without changing it. It does no I/O.
package coltype

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
)

// tuple is the kind of a struct whose fields have no names.
const tuple = "TUPLE"

const nullType = `"NULL"`

// Parse reads a type as the kernel spells it. An array becomes a list.
func Parse(name, kernelType string) parquet.Field {
	return parse(name, kernelType, slices.Collect(sqltext.Tokens(kernelType)))
}

func parse(name, text string, tokens []sqltext.Token) parquet.Field {
	last := len(tokens) - 1
	if tokens[last].Is("]") {
		for !tokens[last].Is("[") {
			last--
		}
		return parquet.Field{Name: name, Type: parquet.List, Children: []parquet.Field{parse("element", text, tokens[:last])}}
	}
	f := parquet.Field{Name: name, Type: tokens[0].Text}
	if f.Type != parquet.Struct && f.Type != parquet.Map && f.Type != tuple || last < 3 {
		f.Type = sqltext.Text(text, tokens)
		return f
	}
	for i, part := range sqltext.Split(tokens[2:last]) {
		child := ""
		switch f.Type {
		case parquet.Struct:
			child, part = part[0].Name(), part[1:]
		case parquet.Map:
			child = []string{"key", "value"}[i]
		}
		f.Children = append(f.Children, parse(child, text, part))
	}
	return f
}

// wider has, for the types that Iceberg lacks, one that holds all their values.
var wider = map[string]string{
	"TINYINT": "INTEGER", "SMALLINT": "INTEGER", "UTINYINT": "INTEGER", "USMALLINT": "INTEGER", "UINTEGER": "BIGINT", "UBIGINT": "DECIMAL(20,0)",
	"TIMESTAMP_S": "TIMESTAMP", "TIMESTAMP_MS": "TIMESTAMP",
}

// nearest has one that holds the usual values of a type. It will do for a query's
// column, whose values are checked, but is not what someone who names the type asks for.
var nearest = map[string]string{
	"HUGEINT": "DECIMAL(38,0)", "UHUGEINT": "DECIMAL(38,0)", "ENUM": "VARCHAR", "JSON": "VARCHAR", nullType: "INTEGER",
	"TIMESTAMP_NS": "TIMESTAMP", "TIMESTAMPTZ_NS": zonedTimestamp, "TIME_NS": "TIME",
}

const zonedTimestamp = "TIMESTAMP WITH TIME ZONE"

var native = []string{"BOOLEAN", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "DATE", "TIME", "TIMESTAMP", zonedTimestamp, "VARCHAR", "UUID", "BLOB"}

func family(kernelType string) string {
	name, _, _ := strings.Cut(kernelType, "(")
	return name
}

// Stored returns the type in which a column is kept. declared says that a user named its type.
func Stored(column parquet.Field, declared bool) (parquet.Field, error) {
	var visit func(f parquet.Field) (parquet.Field, error)
	visit = func(f parquet.Field) (_ parquet.Field, err error) {
		switch kind := family(f.Type); {
		case f.Children != nil && kind != tuple:
			f.Children = slices.Clone(f.Children)
			for i := 0; i < len(f.Children) && err == nil; i++ {
				f.Children[i], err = visit(f.Children[i])
			}
		case slices.Contains(native, kind):
		case wider[kind] != "":
			f.Type = wider[kind]
		case nearest[kind] != "" && !declared:
			f.Type = nearest[kind]
		case nearest[kind] != "":
			err = fault.User.Errorf("column %q: a table cannot hold the type %s exactly; use %s", column.Name, kind, nearest[kind])
		default:
			err = fault.User.Errorf("column %q: a table cannot hold the type %s; cast it to another, such as VARCHAR", column.Name, kind)
		}
		return f, err
	}
	return visit(column)
}
