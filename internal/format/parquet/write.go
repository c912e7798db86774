package parquet

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// The kernel reads row groups in parallel, and a writer holds one in memory.
const (
	groupRows  = 122_880
	groupBytes = 64 << 20
)

// Write makes a file, for the kernel to read, of the batches that produce adds.
func Write(out io.Writer, schema *arrow.Schema, produce func(add func(arrow.RecordBatch) error) error) error {
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(groupRows))
	writer, err := pqarrow.NewFileWriter(schema, struct{ io.Writer }{out}, properties, pqarrow.DefaultWriterProps())
	if err != nil {
		return err
	}
	err = produce(func(batch arrow.RecordBatch) error {
		if writer.RowGroupTotalBytesWritten() > groupBytes {
			writer.NewBufferedRowGroup()
		}
		return writer.WriteBuffered(batch)
	})
	if err != nil {
		return err
	}
	return writer.Close()
}

// FromArrow converts an Arrow IPC file or stream, for which the kernel has no reader.
func FromArrow(ctx context.Context, path string, out io.Writer) (err error) {
	defer func() {
		// The library panics on types that it cannot write.
		if p := recover(); p != nil {
			err = fmt.Errorf("it is damaged, or has a type that is not supported (%v)", p)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var batches interface {
		Schema() *arrow.Schema
		Read() (arrow.RecordBatch, error)
	}
	start := make([]byte, len(ipc.Magic))
	if _, _ = file.ReadAt(start, 0); bytes.Equal(start, ipc.Magic) {
		batches, err = ipc.NewFileReader(file)
	} else {
		batches, err = ipc.NewReader(file)
	}
	if err != nil {
		return fmt.Errorf("it is truncated, or not Arrow IPC or Feather version 2 (%w)", err)
	}
	for _, field := range batches.Schema().Fields() {
		if _, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{field}, nil), nil, pqarrow.DefaultWriterProps()); err != nil {
			return fmt.Errorf("its column %q has the unsupported type %s", field.Name, field.Type)
		}
	}
	return Write(out, batches.Schema(), func(add func(arrow.RecordBatch) error) error {
		for ctx.Err() == nil {
			batch, err := batches.Read()
			if err == io.EOF { //nolint:errorlint // one that wraps it is a file cut short
				return nil
			} else if err == nil {
				err = add(batch)
			}
			if err != nil {
				return err
			}
		}
		return context.Cause(ctx)
	})
}
