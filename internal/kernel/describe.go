package kernel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// ErrUnresolved reports a result whose types depend on a parameter's value.
var ErrUnresolved = errors.New("the result's types depend on its parameters")

// Output is the result of a query as clients get it.
type Output struct {
	// Schema has the kernel's names, and is nullable throughout.
	Schema *arrow.Schema
	// Before and After go around the query to make it return Schema's types.
	// They are empty when it does so already.
	Before, After string
}

// Describe binds a query without running it.
func (k *Kernel) Describe(ctx context.Context, settings Settings, sql string) (Output, error) {
	conn, err := k.connect(ctx, settings)
	if err != nil {
		return Output{}, err
	}
	defer conn.close()
	names, types, err := conn.columns(sql)
	if err != nil {
		return Output{}, err
	}
	defer destroyTypes(types)

	var out Output
	replace := replacements
	if settings.SignedOnly {
		replace = maps.Clone(replacements)
		maps.Copy(replace, widenings)
	}
	if out.Before, out.After = castsAround(types, replace); out.Before != "" {
		if _, types, err = conn.columns(out.Before + sql + out.After); err != nil {
			return Output{}, err
		}
		defer destroyTypes(types)
	}
	out.Schema, err = conn.arrowSchema(names, types)
	return out, err
}

// castsAround returns the text around a query that replaces types in its result, if any is needed.
func castsAround(types []duckdb.LogicalType, replace map[duckdb.Type]replacement) (before, after string) {
	casts, positions := make([]string, len(types)), make([]string, len(types))
	for i, t := range types {
		positions[i] = fmt.Sprintf("c%d", i)
		casts[i] = positions[i]
		for _, r := range replacementsIn(t, replace) {
			casts[i] = fmt.Sprintf("replace_type(%s, NULL::%s, NULL::%s)", casts[i], r.from, r.to)
		}
	}
	if slices.Equal(casts, positions) {
		return "", ""
	}
	return "SELECT " + strings.Join(casts, ", ") + " FROM (", ") AS result(" + strings.Join(positions, ", ") + ")"
}

// Columns binds a query, and returns the names of its columns and their types as SQL.
func (k *Kernel) Columns(ctx context.Context, settings Settings, sql string) (names, types []string, err error) {
	rows, err := k.Rows(ctx, settings, "DESCRIBE "+sql)
	for _, row := range rows {
		names, types = append(names, row[0]), append(types, row[1])
	}
	return names, types, err
}

func (c *connection) columns(sql string) ([]string, []duckdb.LogicalType, error) {
	statement, err := c.prepare(sql)
	if err != nil {
		return nil, nil, err
	}
	defer duckdb.DestroyPrepare(&statement)
	names, types := columnsOf(statement)
	if duckdb.NParams(statement) > 0 && slices.ContainsFunc(types, unresolved) {
		destroyTypes(types)
		return nil, nil, ErrUnresolved
	}
	return names, types, nil
}

func columnsOf(statement duckdb.PreparedStatement) ([]string, []duckdb.LogicalType) {
	names := make([]string, duckdb.PreparedStatementColumnCount(statement))
	types := make([]duckdb.LogicalType, len(names))
	for i := range names {
		names[i] = duckdb.PreparedStatementColumnName(statement, duckdb.IdxT(i))
		types[i] = duckdb.PreparedStatementColumnLogicalType(statement, duckdb.IdxT(i))
	}
	return names, types
}

func unresolved(t duckdb.LogicalType) bool {
	return t.Ptr == nil || duckdb.GetTypeId(t) == duckdb.TypeInvalid || duckdb.GetTypeId(t) == duckdb.TypeAny
}

// ParameterTypes returns the type that the kernel expects of each named
// parameter of a query, or nil for one that could be of any type.
func (k *Kernel) ParameterTypes(ctx context.Context, settings Settings, sql string, names []string) ([]arrow.DataType, error) {
	conn, err := k.connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer conn.close()
	statement, err := conn.prepare(sql)
	if err != nil {
		return nil, err
	}
	defer duckdb.DestroyPrepare(&statement)

	types := make([]arrow.DataType, len(names))
	for i, name := range names {
		var index duckdb.IdxT
		if duckdb.BindParameterIndex(statement, &index, name) == duckdb.StateError {
			continue
		}
		t := []duckdb.LogicalType{duckdb.ParamLogicalType(statement, index)}
		if unresolved(t[0]) {
			destroyTypes(t)
			continue
		}
		if duckdb.GetTypeId(t[0]) == duckdb.TypeHugeInt {
			types[i] = arrow.PrimitiveTypes.Int64 // it is compared with a sum of integers
		} else if schema, err := conn.arrowSchema([]string{name}, t); err == nil {
			types[i] = schema.Field(0).Type
		}
		destroyTypes(t)
	}
	return types, nil
}

type replacement struct{ from, to string }

// replacements are for the types that the kernel's Arrow export gets wrong, or
// turns into something that drivers misread.
var replacements = map[duckdb.Type]replacement{
	duckdb.TypeHugeInt:  {"HUGEINT", "DECIMAL(38,0)"}, // the cast checks the range; the export does not
	duckdb.TypeUHugeInt: {"UHUGEINT", "DECIMAL(38,0)"},
	duckdb.TypeBigNum:   {"BIGNUM", "VARCHAR"},
	duckdb.TypeBit:      {"BIT", "VARCHAR"},
	duckdb.TypeTimeTZ:   {"TIMETZ", "VARCHAR"}, // the export drops the offset
	duckdb.TypeVariant:  {"VARIANT", "JSON"},
}

// widenings are for Settings.SignedOnly.
var widenings = map[duckdb.Type]replacement{
	duckdb.TypeUTinyInt:  {"UTINYINT", "SMALLINT"},
	duckdb.TypeUSmallInt: {"USMALLINT", "INTEGER"},
	duckdb.TypeUInteger:  {"UINTEGER", "BIGINT"},
	duckdb.TypeUBigInt:   {"UBIGINT", "DECIMAL(20,0)"},
}

// replacementsIn lists the replacements that t needs, at any depth.
func replacementsIn(t duckdb.LogicalType, replace map[duckdb.Type]replacement) []replacement {
	id := duckdb.GetTypeId(t)
	if r, ok := replace[id]; ok {
		return []replacement{r}
	}
	if id == duckdb.TypeEnum {
		// Frames carry no dictionaries, and JDBC would show the indices.
		labels := make([]string, duckdb.EnumDictionarySize(t))
		for i := range labels {
			labels[i] = sqltext.String(duckdb.EnumDictionaryValue(t, duckdb.IdxT(i)))
		}
		return []replacement{{"ENUM(" + strings.Join(labels, ", ") + ")", "VARCHAR"}}
	}
	children := childTypes(t)
	defer destroyTypes(children)
	var all []replacement
	for _, child := range children {
		for _, r := range replacementsIn(child, replace) {
			if !slices.Contains(all, r) {
				all = append(all, r)
			}
		}
	}
	return all
}

func childTypes(t duckdb.LogicalType) (children []duckdb.LogicalType) {
	switch duckdb.GetTypeId(t) {
	case duckdb.TypeList:
		children = append(children, duckdb.ListTypeChildType(t))
	case duckdb.TypeArray:
		children = append(children, duckdb.ArrayTypeChildType(t))
	case duckdb.TypeMap:
		children = append(children, duckdb.MapTypeKeyType(t), duckdb.MapTypeValueType(t))
	case duckdb.TypeStruct, duckdb.TypeUnion:
		for i := range duckdb.StructTypeChildCount(t) {
			children = append(children, duckdb.StructTypeChildType(t, i))
		}
	}
	return children
}

// Storable reports whether a table's column can have this type. One of the type
// "NULL", which is what a Parquet column without values has, becomes an INTEGER.
func Storable(kernelType string) bool { return !strings.Contains(kernelType, `"NULL"`) }
