package kernel

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"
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
	if out.Before, out.After = castsAround(types, settings.Client.readable); out.Before != "" {
		if _, types, err = conn.columns(out.Before + sql + out.After); err != nil {
			return Output{}, err
		}
		defer destroyTypes(types)
	}
	out.Schema, err = conn.arrowSchema(names, types)
	return out, err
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

// holds reports whether a type is t, or is in it at any depth.
func holds(t duckdb.LogicalType, id duckdb.Type) bool {
	children := childTypes(t)
	defer destroyTypes(children)
	return duckdb.GetTypeId(t) == id || slices.ContainsFunc(children, func(child duckdb.LogicalType) bool { return holds(child, id) })
}

// Storable reports whether a table's column can have this type. One of the type
// "NULL", which is what a Parquet column without values has, becomes an INTEGER.
func Storable(kernelType string) bool { return !strings.Contains(kernelType, `"NULL"`) }
