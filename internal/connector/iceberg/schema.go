package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	ice "github.com/apache/iceberg-go"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
)

var kernelTypes = map[string]string{
	"boolean": "BOOLEAN", "int": "INTEGER", "long": "BIGINT", "float": "FLOAT", "double": "DOUBLE",
	"date": "DATE", "time": "TIME", "timestamp": "TIMESTAMP", "timestamptz": "TIMESTAMP WITH TIME ZONE", "timestamp_ns": "TIMESTAMP_NS",
	"string": "VARCHAR", "uuid": "UUID", "binary": "BLOB", "unknown": "VARCHAR",
}

// describe fills in the columns. One that cannot be read fails only the queries that use it.
func (b *builder) describe(ctx context.Context) error {
	b.fields, b.columnOf = b.schema.Fields(), map[int]int{}
	if len(b.fields) == 0 {
		return fault.Unsupported.Errorf("it has no columns")
	}
	var claim func(f parquet.Field, column int)
	claim = func(f parquet.Field, column int) {
		b.columnOf[f.ID] = column
		for _, child := range f.Children {
			claim(child, column)
		}
	}
	mapping := b.metadata.NameMapping()
	for j, source := range b.fields {
		column := &clusterpb.Column{Name: source.Name, Type: "VARCHAR"}
		if field, err := fieldOf(source, mapping); err != nil {
			column.Problem = fmt.Sprintf("cannot read the column %q: %v", source.Name, err)
		} else {
			column.Type, column.Field = field.KernelType(), encode(field)
			claim(field, j)
		}
		b.columns = append(b.columns, column)
	}
	// The kernel has its own spelling of types, and numbers the names that differ only in case.
	described, err := connector.Describe(ctx, b.reader.Kernel, "FROM ("+connector.NullRow(b.columns)+")")
	if err != nil {
		return fault.Unsupported.Errorf("its schema is not supported: %w", err)
	}
	for j, column := range described {
		b.columns[j].Name, b.columns[j].Type = column.Name, column.Type
	}
	return nil
}

func encode(f parquet.Field) string {
	encoded, _ := json.Marshal(f) // it has nothing that JSON lacks
	return string(encoded)
}

// fieldOf converts a field. mapping has the names of it and its siblings in files without ids.
func fieldOf(source ice.NestedField, mapping []ice.MappedField) (f parquet.Field, err error) {
	f = parquet.Field{ID: source.ID, Name: source.Name}
	var below []ice.MappedField
	if i := slices.IndexFunc(mapping, func(m ice.MappedField) bool { return m.FieldID != nil && *m.FieldID == source.ID }); i >= 0 {
		f.Aliases, below = mapping[i].Names, mapping[i].Fields
	}
	var children []ice.NestedField
	switch t := source.Type.(type) {
	case *ice.StructType:
		f.Type, children = parquet.Struct, t.Fields()
	case *ice.ListType:
		f.Type, children = parquet.List, t.Fields()
	case *ice.MapType:
		f.Type, children = parquet.Map, t.Fields()
	case ice.DecimalType:
		f.Type = fmt.Sprintf("DECIMAL(%d,%d)", t.Precision(), t.Scale())
	case ice.FixedType:
		f.Type = "BLOB"
	default:
		f.Type = kernelTypes[t.Type()]
	}
	if f.Type == "" || f.Type == parquet.Struct && len(children) == 0 {
		return f, fmt.Errorf("the type %s is not supported", source.Type)
	}
	seen := map[string]bool{}
	for _, child := range children {
		converted, err := fieldOf(child, below)
		if err != nil {
			return f, err
		} else if seen[sqltext.Fold(child.Name)] {
			return f, fmt.Errorf("it has two fields called %q, in different case, which is not supported", child.Name)
		}
		f.Children, seen[sqltext.Fold(child.Name)] = append(f.Children, converted), true
	}
	f.Default, err = defaultOf(source.InitialDefault, f.Type)
	return f, err
}

// defaultOf takes a value as JSON gave it.
func defaultOf(value any, kernelType string) (string, error) {
	switch value := value.(type) {
	case nil:
		return "", nil
	case string:
		if kernelType == "BLOB" {
			return "unhex(" + sqltext.String(value) + ")", nil
		}
		return sqltext.String(value), nil
	case bool:
		return sqltext.String(fmt.Sprint(value)), nil
	case float64:
		if kernelType == "FLOAT" || kernelType == "DOUBLE" || math.Abs(value) < 1<<53 {
			return sqltext.String(strconv.FormatFloat(value, 'f', -1, 64)), nil
		}
	}
	return "", fmt.Errorf("its initial default %v is not supported", value)
}
