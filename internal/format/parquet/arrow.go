package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// A bounded allocator keeps a damaged length from taking all memory.
type bounded struct {
	memory.Allocator
	limit int64
}

// boundFor allows for the best that zstd can compress.
func boundFor(fileBytes int64) bounded {
	return bounded{memory.DefaultAllocator, min(64<<20+fileBytes<<15, 4<<30)}
}

func (b bounded) Allocate(size int) []byte { return b.Reallocate(size, nil) }

func (b bounded) Reallocate(size int, old []byte) []byte {
	if int64(size) > b.limit {
		panic(fmt.Sprintf("a buffer has %d bytes", size))
	}
	return b.Allocator.Reallocate(size, old)
}

// FromArrow converts an Arrow IPC file or stream, for which the kernel has no reader.
// Its arrays are left to the garbage collector.
func FromArrow(ctx context.Context, path string, out io.Writer) (err error) {
	defer func() {
		// The library trusts the lengths in a file.
		if p := recover(); p != nil {
			err = fmt.Errorf("it is damaged, or has a type that is not supported (%v)", p)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var batches interface {
		Schema() *arrow.Schema
		Read() (arrow.RecordBatch, error)
	}
	start := make([]byte, len(ipc.Magic))
	_, _ = file.ReadAt(start, 0) // a short file has no magic
	isStream := !bytes.Equal(start, ipc.Magic)
	if isStream {
		batches, err = ipc.NewReader(file, ipc.WithAllocator(boundFor(info.Size())))
	} else {
		batches, err = ipc.NewFileReader(file, ipc.WithAllocator(boundFor(info.Size())))
	}
	if err != nil {
		return fmt.Errorf("it is truncated, or not Arrow IPC or Feather version 2 (%w)", err)
	}
	fields := batches.Schema().Fields()
	for i, field := range fields {
		fields[i] = plainField(field)
		if _, err := pqarrow.ToParquet(arrow.NewSchema(fields[i:i+1], nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return fmt.Errorf("its column %q has the unsupported type %s", field.Name, field.Type)
		}
	}
	schema := arrow.NewSchema(fields, nil)
	return Write(out, schema, func(add func(arrow.RecordBatch) error) error {
		for ctx.Err() == nil {
			batch, err := batches.Read()
			if err == io.EOF { //nolint:errorlint // one that wraps it is a file cut short
				if n, _ := file.Read(start); isStream && n > 0 {
					return errors.New("it has more after the end of its stream")
				}
				return nil
			} else if err != nil {
				return err
			}
			columns := make([]arrow.Array, len(fields))
			for i, column := range batch.Columns() {
				if columns[i], err = plain(ctx, column, fields[i].Type); err != nil {
					return err
				}
			}
			if err := add(array.NewRecordBatch(schema, columns, batch.NumRows())); err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}

// plainField is nullable, since writers put NULLs into fields that are not.
func plainField(f arrow.Field) arrow.Field {
	return arrow.Field{Name: f.Name, Type: plainType(f.Type), Nullable: true}
}

// plainType is t without the encodings that the Parquet writer lacks or gets wrong.
func plainType(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.DictionaryType:
		return plainType(t.ValueType)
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
			fields[i] = plainField(fields[i])
		}
		return arrow.StructOf(fields...)
	}
	return t
}

// plain returns the values as t, which is their plainType.
func plain(ctx context.Context, values arrow.Array, t arrow.DataType) (arrow.Array, error) {
	switch values := values.(type) {
	case *array.Dictionary:
		entries, err := plain(ctx, values.Dictionary(), t)
		if err != nil {
			return nil, err
		}
		return compute.TakeArray(ctx, entries, values.Indices())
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
		converted, err := plain(ctx, array.MakeFromData(child), nested.Fields()[i].Type)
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
