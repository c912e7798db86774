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
		if field, err := FieldOf(source, mapping); err != nil {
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

// FieldOf converts a field. mapping has the names of it and its siblings in files without ids.
func FieldOf(source ice.NestedField, mapping []ice.MappedField) (f parquet.Field, err error) {
	f = parquet.Field{ID: source.ID, Name: source.Name, Required: source.Required}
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
		converted, err := FieldOf(child, below)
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

// NestedFieldOf undoes FieldOf for a type that Iceberg has. It numbers the field and its parts after lastID.
func NestedFieldOf(f parquet.Field, lastID *int) ice.NestedField {
	*lastID++
	nested := ice.NestedField{ID: *lastID, Name: f.Name, Required: f.Required}
	var children []ice.NestedField
	for _, child := range f.Children {
		children = append(children, NestedFieldOf(child, lastID))
	}
	switch f.Type {
	case parquet.Struct:
		nested.Type = &ice.StructType{FieldList: children}
	case parquet.List:
		nested.Type = &ice.ListType{ElementID: children[0].ID, Element: children[0].Type}
	case parquet.Map:
		nested.Type = &ice.MapType{KeyID: children[0].ID, KeyType: children[0].Type, ValueID: children[1].ID, ValueType: children[1].Type}
	default:
		nested.Type = primitiveOf(f.Type)
	}
	return nested
}

func primitiveOf(kernelType string) ice.Type {
	p := ice.PrimitiveTypes
	for _, t := range []ice.Type{p.Bool, p.Int32, p.Int64, p.Float32, p.Float64, p.Date, p.Time, p.Timestamp, p.TimestampTz, p.String, p.UUID, p.Binary} {
		if kernelTypes[t.Type()] == kernelType {
			return t
		}
	}
	precision, scale, ok := sqltext.Decimal(kernelType)
	if !ok {
		panic("Iceberg has no type " + kernelType)
	}
	return ice.DecimalTypeOf(precision, scale)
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
