// Package plain takes out of Arrow data the encodings that the Parquet writer and the
// frames between nodes lack, such as dictionaries and views. No value changes.
package plain

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// meaningful has the extension types whose storage alone would be misread.
var meaningful = map[string]bool{"arrow.uuid": true, "arrow.bool8": true, "parquet.variant": true, "arrow.parquet.variant": true}

// Field returns f with its plain type. It is nullable, since writers put NULLs into fields that are not.
func Field(f arrow.Field) arrow.Field {
	return arrow.Field{Name: f.Name, Type: plainType(f.Type), Nullable: true}
}

// plainType is t without the encodings that the Parquet writer lacks or gets wrong.
func plainType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return plainType(t.ValueType)
	case arrow.ExtensionType:
		if !meaningful[t.ExtensionName()] {
			return plainType(t.StorageType())
		}
	case *arrow.Float16Type:
		return arrow.PrimitiveTypes.Float32
	case *arrow.StringViewType:
		return arrow.BinaryTypes.LargeString
	case *arrow.BinaryViewType:
		return arrow.BinaryTypes.LargeBinary
	case *arrow.MapType:
		return arrow.MapOf(plainType(t.KeyType()), plainType(t.ItemType()))
	case *arrow.ListType:
		return arrow.ListOf(plainType(t.Elem()))
	case *arrow.LargeListType:
		return arrow.LargeListOf(plainType(t.Elem()))
	case *arrow.FixedSizeListType:
		return arrow.FixedSizeListOf(t.Len(), plainType(t.Elem()))
	case *arrow.StructType:
		fields := t.Fields()
		for i := range fields {
			fields[i] = Field(fields[i])
		}
		return arrow.StructOf(fields...)
	}
	return t
}

// Array returns the values as t, which is the type that Field gives them. What it makes is left to the garbage collector.
func Array(ctx context.Context, values arrow.Array, t arrow.DataType) (arrow.Array, error) {
	switch values := values.(type) {
	case *array.Dictionary:
		entries, err := Array(ctx, values.Dictionary(), t)
		if err != nil {
			return nil, err
		}
		return compute.TakeArray(ctx, entries, values.Indices())
	case array.ExtensionArray:
		if t.ID() != arrow.EXTENSION {
			return Array(ctx, values.Storage(), t)
		}
	case *array.Float16:
		builder := array.NewFloat32Builder(memory.DefaultAllocator)
		for i, value := range values.Values() {
			builder.AppendValues([]float32{value.Float32()}, []bool{values.IsValid(i)})
		}
		return builder.NewArray(), nil
	case *array.StringView:
		return copyViews(t, values, values.Value), nil
	case *array.BinaryView:
		return copyViews(t, values, values.ValueString), nil
	}
	data := values.Data()
	nested, isNested := t.(arrow.NestedType)
	if !isNested {
		return values, nil
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		converted, err := Array(ctx, array.MakeFromData(child), nested.Fields()[i].Type)
		if err != nil {
			return nil, err
		}
		children[i] = converted.Data()
	}
	return array.MakeFromData(array.NewData(t, data.Len(), data.Buffers(), children, data.NullN(), data.Offset())), nil
}

func copyViews(t arrow.DataType, views arrow.Array, value func(int) string) arrow.Array {
	builder := array.NewBinaryBuilder(memory.DefaultAllocator, t.(arrow.BinaryDataType))
	for i := range views.Len() {
		if views.IsNull(i) {
			builder.AppendNull()
		} else {
			builder.AppendString(value(i))
		}
	}
	return array.MakeFromData(builder.NewArray().Data())
}

// Schema returns a schema of plain fields, with no metadata.
func Schema(schema *arrow.Schema) *arrow.Schema {
	fields := schema.Fields()
	for i, field := range fields {
		fields[i] = Field(field)
	}
	return arrow.NewSchema(fields, nil)
}

// Batch returns a batch under what Schema gave for its own.
func Batch(ctx context.Context, batch arrow.RecordBatch, schema *arrow.Schema) (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		if columns[i], err = Array(ctx, column, schema.Field(i).Type); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(schema, columns, batch.NumRows()), nil
}
