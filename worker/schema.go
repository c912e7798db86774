package worker

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/wire"
)

// A resultSchema is shared between tasks, since decoding and encoding it would be much of the work for a kept result.
type resultSchema struct {
	*arrow.Schema
	// frame is the content of the one that opens a stream.
	frame []byte
}

// schemaOf takes a schema in IPC form.
func (w *Worker) schemaOf(encoded []byte) (*resultSchema, error) {
	if known, ok := w.schemas.Get(string(encoded)); ok {
		return known, nil
	}
	decoded, err := flight.DeserializeSchema(encoded, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	frame, err := wire.SchemaFrame(decoded)
	if err != nil {
		return nil, err
	}
	defer frame.Free()
	schema := &resultSchema{decoded, bytes.Clone(frame.Bytes())}
	w.schemas.Put(string(encoded), schema, 4*int64(len(encoded)))
	return schema, nil
}
