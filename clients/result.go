package clients

import (
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const bypass = "bypass"

// About is what the server said of a result.
type About struct {
	QueryID string `json:"query_id"`
	ETag    string `json:"etag"`
	// NotModified is set if the rows are those that this client had kept.
	NotModified bool `json:"not_modified"`
	// Cache is "hit", "miss" or "bypass", of the server's result cache.
	Cache string `json:"cache"`
	// Changed is how many rows the statement changed. It is -1 for a query.
	Changed int64 `json:"-"`
}

// A source emits batches one at a time, and returns nil only after the last.
// They are in Go's memory and never released, so anyone may hold on to them.
type source func(ctx context.Context, emit func(arrow.RecordBatch) error) error

// A Result is a stream of batches. It is complete only if Err is nil once Next
// has returned false. Releasing it earlier stops the query.
type Result struct {
	About
	schema     *arrow.Schema
	batches    chan arrow.RecordBatch
	current    arrow.RecordBatch
	failure    error // the source's, set before batches is closed
	err        error
	cancel     context.CancelFunc
	references atomic.Int64
}

var _ array.RecordReader = (*Result)(nil)

func newResult(ctx context.Context, about About, schema *arrow.Schema, batches source) *Result {
	r := &Result{About: about, schema: schema, batches: make(chan arrow.RecordBatch)}
	r.Retain()
	ctx, r.cancel = context.WithCancel(ctx)
	go func() {
		defer close(r.batches)
		r.failure = batches(ctx, func(batch arrow.RecordBatch) error { return send(ctx, r.batches, batch) })
	}()
	return r
}

func send(ctx context.Context, queue chan<- arrow.RecordBatch, batch arrow.RecordBatch) error {
	select {
	case queue <- batch:
		return ctx.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Schema is known before the first batch.
func (r *Result) Schema() *arrow.Schema { return r.schema }

// Next waits for a batch, and reports whether there is one.
func (r *Result) Next() (found bool) {
	if r.current, found = <-r.batches; !found {
		r.err = plain(r.failure)
	}
	return found
}

// RecordBatch is the batch that Next found. It stays valid, and must not be changed.
func (r *Result) RecordBatch() arrow.RecordBatch { return r.current }

// Record is array.RecordReader's older name for RecordBatch.
func (r *Result) Record() arrow.RecordBatch { return r.current }

// Err is why the result ended early.
func (r *Result) Err() error { return r.err }

// Retain asks for one more call of Release.
func (r *Result) Retain() { r.references.Add(1) }

// Release closes the result's streams, and waits for their readers.
func (r *Result) Release() {
	if r.references.Add(-1) == 0 {
		r.cancel()
		r.drain()
	}
}

// Discard reads the rest of the result, and releases it.
func (r *Result) Discard() error {
	defer r.Release()
	r.drain()
	return r.err
}

func (r *Result) drain() {
	for r.Next() {
		continue
	}
}
