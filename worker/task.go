package worker

import (
	"context"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spool"
	"github.com/roost-sql/roost/internal/wire"
)

// A run that no one reads is stopped after unreadTime, and only maxUnreadRuns
// begin ahead of their readers. The task stays, and runs when its reader comes.
const (
	unreadTime    = 30 * time.Second
	maxUnreadRuns = 8
)

// A task lasts until its result has been read to the end.
type task struct {
	*clusterpb.Task
	schema *arrow.Schema
}

// A run is one execution of a task, for at most one reader.
type run struct {
	began  time.Time
	spool  *spool.Spool
	cancel context.CancelFunc
	done   chan struct{}
}

func (r *run) stop() {
	r.cancel()
	<-r.done
	r.spool.Close()
}

// Start implements cluster.Worker.
func (w *Worker) Start(_ context.Context, spec *clusterpb.Task) error {
	schema, err := flight.DeserializeSchema(spec.Schema, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	t := &task{spec, schema}
	w.tasks.Put(t.Id, t, 2*int64(proto.Size(spec)))

	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.unread) >= maxUnreadRuns {
		return nil
	}
	r, err := w.launch(t)
	if err == nil {
		w.unread[t.Id] = r
	}
	return err
}

// launch needs w.mu.
func (w *Worker) launch(t *task) (*run, error) {
	if w.ctx.Err() != nil || w.engine.Load() == nil {
		return nil, errStopping
	}
	ctx, cancel := context.WithCancel(w.ctx)
	r := &run{began: time.Now(), spool: w.spools.New(w.load.stalled), cancel: cancel, done: make(chan struct{})}
	w.load.add(1)
	w.running.Go(func() {
		defer close(r.done)
		err := w.execute(ctx, t, func(frame *wire.Frame) error { return r.spool.Write(ctx, frame) })
		if err != nil && w.ctx.Err() != nil {
			err = errStopping
		}
		w.load.add(-1)
		r.spool.Finish(err)
	})
	return r, nil
}

var errStopping = fault.Unavailable.Errorf("the worker is shutting down")

// Read implements cluster.Worker. A reader that leaves early stops the work.
func (w *Worker) Read(ctx context.Context, taskID string, send func(*wire.Frame) error) error {
	t, known := w.tasks.Get(taskID)
	if !known {
		return fault.NotFound.Errorf("this result has been read already, or its worker has restarted; run the query again")
	}
	r, err := w.claim(t)
	if err != nil {
		return err
	}
	defer r.stop()

	// The schema goes at once: JDBC opens no other stream until it has it.
	frame, err := wire.SchemaFrame(t.schema)
	for err == nil {
		w.resultBytes.Add(int64(frame.Len()))
		if err := send(frame); err != nil {
			return err
		}
		frame, err = r.spool.Next(ctx)
	}
	if err != io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
		return err
	}
	w.tasks.Remove(taskID)
	return nil
}

// claim returns the run that began ahead of its reader, or else a new one.
func (w *Worker) claim(t *task) (*run, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.unread[t.Id]; r != nil {
		delete(w.unread, t.Id)
		return r, nil
	}
	return w.launch(t)
}

// Cancel implements cluster.Worker.
func (w *Worker) Cancel(_ context.Context, taskID string) error {
	w.tasks.Remove(taskID)
	w.stopUnread(func(id string, _ *run) bool { return id == taskID })
	return nil
}

func (w *Worker) stopUnreadRuns() {
	tick := time.NewTicker(unreadTime / 10)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			w.stopUnread(func(_ string, r *run) bool { return time.Since(r.began) > unreadTime })
		case <-w.ctx.Done():
			w.stopUnread(func(string, *run) bool { return true })
			return
		}
	}
}

func (w *Worker) stopUnread(due func(taskID string, r *run) bool) {
	var stopping []*run
	w.mu.Lock()
	for id, r := range w.unread {
		if due(id, r) {
			stopping = append(stopping, r)
			delete(w.unread, id)
		}
	}
	w.mu.Unlock()
	for _, r := range stopping {
		r.stop()
	}
}
