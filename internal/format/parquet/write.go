package parquet

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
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
	// The library's statistics leave the empty string out, and the kernel would skip rows by them.
	properties := parquet.NewWriterProperties(parquet.WithStats(false), parquet.WithCompression(compress.Codecs.Snappy), parquet.WithMaxRowGroupLength(groupRows))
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
