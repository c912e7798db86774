package worker

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// Kept implements cluster.Worker.
func (w *Worker) Kept(_ context.Context, resultKey string) (int64, error) {
	kept := w.results.Open(resultKey)
	if kept == nil {
		return 0, fault.NotFound.Errorf("the result is not cached")
	}
	defer kept.Close()
	return kept.Bytes, nil
}

// serveKept sends a cached result's frames, which have no schema.
func (w *Worker) serveKept(ctx context.Context, resultKey string, send func(*wire.Frame) error) error {
	kept := w.results.Open(resultKey)
	if kept == nil {
		return errNotKept
	}
	defer kept.Close()
	w.resultsReused.Add(1)
	for {
		frame, err := keptRows{kept}.next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = send(frame)
		}
		if err != nil {
			return err
		}
	}
}

// readKept sends a result that a task reads as a table, from whichever worker has it.
func (w *Worker) readKept(ctx context.Context, request *clusterpb.FetchRequest, encodedSchema []byte, send func(*wire.Frame) error) error {
	schema, err := flight.DeserializeSchema(encodedSchema, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	frame, err := wire.SchemaFrame(schema)
	if err == nil {
		err = send(frame)
	}
	switch {
	case err != nil:
		return err
	case request.Output.WorkerId == w.options.ID:
		return w.serveKept(ctx, request.Output.ResultKey, send)
	}
	// The coordinator must not take the other worker's trouble for this one's.
	if err = w.options.Peers.Fetch(ctx, request, send); fault.ClassOf(err) == fault.Unavailable {
		return errNotKept
	}
	return err
}
