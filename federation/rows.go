package federation

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Rows makes batches for Read from values that come a row at a time.
//
// A batch has one column for each of the Scan's, and Roost casts that to the column's own
// type. So a value that Arrow has no exact type for, such as a UUID or JSON, can go as text.
type Rows struct {
	*array.RecordBuilder
	emit        func(arrow.RecordBatch) error
	rows, bytes int
}

const batchRows, batchBytes = 8192, 4 << 20

// NewRows takes the Arrow type of each column.
func NewRows(types []arrow.DataType, emit func(arrow.RecordBatch) error) *Rows {
	fields := make([]arrow.Field, len(types))
	for i, t := range types {
		fields[i] = arrow.Field{Name: strconv.Itoa(i), Type: t, Nullable: true}
	}
	return &Rows{RecordBuilder: array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil)), emit: emit}
}

// EndRow follows the appending of a value to each Field. bytes is about how large those were.
func (r *Rows) EndRow(bytes int) error {
	if r.rows, r.bytes = r.rows+1, r.bytes+bytes; r.rows < batchRows && r.bytes < batchBytes {
		return nil
	}
	rows := r.rows
	err := r.Flush()
	r.Reserve(rows)
	return err
}

// Flush must follow the last row.
func (r *Rows) Flush() error {
	if r.rows == 0 {
		return nil
	}
	columns := make([]arrow.Array, len(r.Fields()))
	for i, field := range r.Fields() {
		columns[i] = field.NewArray()
		defer columns[i].Release()
	}
	batch := array.NewRecordBatch(r.Schema(), columns, int64(r.rows))
	defer batch.Release()
	r.rows, r.bytes = 0, 0
	return r.emit(batch)
}
