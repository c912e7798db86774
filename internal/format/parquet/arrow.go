package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/roost-sql/roost/internal/plain"

	"github.com/apache/arrow-go/v18/arrow"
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
	schema := plain.Schema(batches.Schema())
	for i, field := range batches.Schema().Fields() {
		if _, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{schema.Field(i)}, nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return fmt.Errorf("its column %q has the unsupported type %s", field.Name, field.Type)
		}
	}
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
			if batch, err = plain.Batch(ctx, batch, schema); err == nil {
				err = add(batch)
			}
			if err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}
