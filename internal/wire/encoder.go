package wire

import (
	"bytes"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/util"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// MaxBatchBytes is exceeded only by a single row. It is within the 4 MiB that
	// gRPC clients accept unless told otherwise.
	MaxBatchBytes = 3 << 20
	// Batches below smallBatchBytes cost more to send one by one than to copy, so
	// they are gathered up to gatherBytes, for no longer than gatherTime.
	smallBatchBytes = 128 << 10
	gatherBytes     = 512 << 10
	gatherTime      = 50 * time.Millisecond
)

// The field numbers of FlightData.
const (
	headerField = 2
	bodyField   = 1000
)

// SchemaFrame returns the frame that opens a stream.
func SchemaFrame(schema *arrow.Schema) (*Frame, error) {
	payload := ipc.GetSchemaPayload(schema, memory.DefaultAllocator)
	defer payload.Release()
	return frameOf(&payload, 0)
}

// Encode sends the schema of the first batch that rows adds, and then all of them.
func Encode(rows func(add func(arrow.RecordBatch) error) error, send func(*Frame) error) error {
	encoder := NewEncoder(memory.DefaultAllocator, send)
	defer encoder.Release()
	begun := false
	err := rows(func(batch arrow.RecordBatch) error {
		if !begun {
			schema, err := SchemaFrame(batch.Schema())
			if begun = true; err == nil {
				err = send(schema)
			}
			if err != nil {
				return err
			}
		}
		return encoder.Add(batch)
	})
	if err != nil {
		return err
	}
	return encoder.Flush()
}

// SameTypes reports whether frames of one schema can be read by another. Names do not matter.
func SameTypes(a, b *arrow.Schema) bool {
	same := func(a, b *arrow.Schema) bool {
		return slices.EqualFunc(a.Fields(), b.Fields(), func(x, y arrow.Field) bool { return arrow.TypeEqual(x.Type, y.Type) })
	}
	return same(a, b) || same(asReceived(a), asReceived(b))
}

// asReceived has an extension type, such as a geometry's, where the kernel gives only its name in a field's metadata.
func asReceived(schema *arrow.Schema) *arrow.Schema {
	received, err := flight.DeserializeSchema(flight.SerializeSchema(schema, memory.DefaultAllocator), memory.DefaultAllocator)
	if err != nil {
		return schema
	}
	return received
}

// An Encoder turns a result's batches into frames of a good size.
type Encoder struct {
	emit      func(*Frame) error
	allocator memory.Allocator

	rows          int64
	gathered      []arrow.RecordBatch
	gatheredBytes int64
	lastEmit      time.Time
}

// NewEncoder returns an encoder that passes its frames on to emit.
func NewEncoder(allocator memory.Allocator, emit func(*Frame) error) *Encoder {
	return &Encoder{emit: emit, allocator: allocator}
}

// Add encodes a batch now or with later ones. The first is never held back.
func (e *Encoder) Add(batch arrow.RecordBatch) error {
	e.rows += batch.NumRows()
	size := util.TotalRecordSize(batch)
	if size >= smallBatchBytes {
		if err := e.Flush(); err != nil {
			return err
		}
	}
	batch.Retain()
	e.gathered, e.gatheredBytes = append(e.gathered, batch), e.gatheredBytes+size
	if size >= smallBatchBytes || e.gatheredBytes >= gatherBytes || time.Since(e.lastEmit) >= gatherTime {
		return e.Flush()
	}
	return nil
}

// Rows is how many rows have been added.
func (e *Encoder) Rows() int64 { return e.rows }

// Flush encodes the batches that were held back.
func (e *Encoder) Flush() error {
	defer e.Release()
	if len(e.gathered) > 1 {
		if joined, ok := e.concatenate(); ok {
			defer joined.Release()
			return e.encode(joined)
		}
	}
	for _, batch := range e.gathered {
		if err := e.encode(batch); err != nil {
			return err
		}
	}
	return nil
}

// Release drops the batches that were held back.
func (e *Encoder) Release() {
	for _, batch := range e.gathered {
		batch.Release()
	}
	e.gathered, e.gatheredBytes = e.gathered[:0], 0
}

// concatenate fails for the types that Arrow cannot join, such as unions.
func (e *Encoder) concatenate() (arrow.RecordBatch, bool) {
	schema := e.gathered[0].Schema()
	columns := make([]arrow.Array, 0, schema.NumFields())
	defer func() {
		for _, column := range columns {
			column.Release()
		}
	}()
	pieces := make([]arrow.Array, len(e.gathered))
	for i := range schema.NumFields() {
		for j, batch := range e.gathered {
			pieces[j] = batch.Column(i)
		}
		column, err := array.Concatenate(pieces, e.allocator)
		if err != nil {
			return nil, false
		}
		columns = append(columns, column)
	}
	return array.NewRecordBatch(schema, columns, int64(columns[0].Len())), true
}

func (e *Encoder) encode(batch arrow.RecordBatch) error {
	payload, err := ipc.GetRecordBatchPayload(batch, ipc.WithAllocator(e.allocator))
	if err != nil {
		return err
	}
	defer payload.Release()
	var size byteCount
	if err := payload.SerializeBody(&size); err != nil {
		return err
	}
	if rows := batch.NumRows(); size > MaxBatchBytes && rows > 1 {
		if err := e.encodeSlice(batch, 0, rows/2); err != nil {
			return err
		}
		return e.encodeSlice(batch, rows/2, rows)
	}
	frame, err := frameOf(&payload, int(size))
	if err != nil {
		return err
	}
	defer func() { e.lastEmit = time.Now() }()
	return e.emit(frame)
}

func (e *Encoder) encodeSlice(batch arrow.RecordBatch, start, end int64) error {
	columns := make([]arrow.Array, batch.NumCols())
	for i, column := range batch.Columns() {
		padded := padUnions(column.Data())
		data := array.NewSliceData(padded, start, end)
		columns[i] = array.MakeFromData(data)
		padded.Release()
		data.Release()
		defer columns[i].Release()
	}
	slice := array.NewRecordBatch(batch.Schema(), columns, end-start)
	defer slice.Release()
	return e.encode(slice)
}

// padUnions returns data with room after each union's type codes. arrow-go's
// writer reads past the end of them in a slice that is not at their start.
func padUnions(data arrow.ArrayData) arrow.ArrayData {
	buffers, children := data.Buffers(), slices.Clone(data.Children())
	for i, child := range children {
		children[i] = padUnions(child)
		defer children[i].Release()
	}
	if arrow.IsUnion(data.DataType().ID()) && buffers[1] != nil {
		const alignment = 64
		buffers = slices.Clone(buffers)
		buffers[1] = memory.NewBufferBytes(slices.Concat(buffers[1].Bytes(), make([]byte, alignment)))
	}
	return array.NewData(data.DataType(), data.Len(), buffers, children, data.NullN(), data.Offset())
}

// frameOf makes the only copy of a batch between the kernel and gRPC.
func frameOf(payload *ipc.Payload, bodySize int) (*Frame, error) {
	header := payload.Meta()
	defer header.Release()
	frame, content := NewFrame(protowire.SizeTag(headerField) + protowire.SizeBytes(header.Len()) +
		protowire.SizeTag(bodyField) + protowire.SizeBytes(bodySize))
	content = protowire.AppendTag(content[:0], headerField, protowire.BytesType)
	content = protowire.AppendBytes(content, header.Bytes())
	content = protowire.AppendTag(content, bodyField, protowire.BytesType)
	content = protowire.AppendVarint(content, uint64(bodySize))
	if err := payload.SerializeBody(bytes.NewBuffer(content)); err != nil {
		frame.Free()
		return nil, err
	}
	return frame, nil
}

type byteCount int

func (c *byteCount) Write(p []byte) (int, error) {
	*c += byteCount(len(p))
	return len(p), nil
}
