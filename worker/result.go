package worker

import (
	"context"
	"io"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spool"
	"github.com/roost-sql/roost/internal/wire"
)

// A run that no one reads is stopped after unreadTime, and only maxUnreadRuns
// begin ahead of their readers. The task stays, and runs when its reader comes.
// If it has rows of earlier stages, those stay for inputTime.
const (
	unreadTime    = 30 * time.Second
	maxUnreadRuns = 8
	inputTime     = 5 * time.Minute
)

// A run is one execution of a task of the last stage, for at most one reader.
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

// Start implements cluster.Worker. The task lasts until its result has been read to the end.
func (w *Worker) Start(ctx context.Context, spec *clusterpb.Task) (*clusterpb.Report, error) {
	ctx, end, err := w.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	t, err := w.accept(spec)
	if err != nil {
		return nil, err
	}
	if err := w.gather(ctx, t); err != nil {
		w.letGo(t.scratch)
		return w.outcome(t, err)
	}
	w.tasks.Put(t.Id, t, 2*int64(proto.Size(spec)))

	w.mu.Lock()
	defer w.mu.Unlock()
	if t.scratch != nil {
		w.withInputs[t.Id] = t
	}
	if len(w.unread) >= maxUnreadRuns {
		return t.report, nil
	}
	r, err := w.launch(t)
	if err == nil {
		w.unread[t.Id] = r
	}
	return t.report, err
}

// launch needs w.mu.
func (w *Worker) launch(t *task) (*run, error) {
	if w.ctx.Err() != nil {
		return nil, errStopping
	}
	if t.scratch != nil {
		if w.withInputs[t.Id] == nil {
			return nil, fault.Lost.Errorf("this result was not read within %v, and only the coordinator can make it again", inputTime)
		}
		t.scratch.holders++
	}
	ctx, cancel := context.WithCancel(w.ctx)
	place := w.enqueue(t)
	r := &run{began: time.Now(), spool: w.spools.New(place.Stalled), cancel: cancel, done: make(chan struct{})}
	w.running.Go(func() {
		defer close(r.done)
		ctx, stop := t.withinLimit(ctx)
		defer stop()
		err := place.Run(ctx, func(ctx context.Context) error {
			return w.execute(ctx, t, nil, func(frame *wire.Frame) error {
				if err := place.Commit(ctx); err != nil {
					frame.Free()
					return err
				}
				return r.spool.Write(ctx, frame)
			})
		})
		if err != nil && w.ctx.Err() != nil {
			err = errStopping
		}
		if r.spool.Finish(err); t.scratch != nil {
			w.letGo(t.scratch)
		}
	})
	return r, nil
}

func (t *task) withinLimit(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.LimitMicros == 0 {
		return ctx, func() {}
	}
	deadline := t.arrived.Add(time.Duration(t.RemainingMicros) * time.Microsecond)
	return context.WithDeadlineCause(ctx, deadline, fault.OverTime(time.Duration(t.LimitMicros)*time.Microsecond))
}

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
	defer w.unclaim(t, r)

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
func (w *Worker) claim(t *task) (r *run, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r = w.unread[t.Id]; r == nil {
		r, err = w.launch(t)
	}
	if delete(w.unread, t.Id); err == nil {
		w.calls++
	}
	return r, err
}

// unclaim drops the task's inputs whether or not it was read to the end, since
// most readers that leave do not come back. It does not hold up the end of the stream.
func (w *Worker) unclaim(t *task, r *run) {
	finish := func() {
		r.stop()
		w.dropInputs(func(other *task) bool { return other == t })
	}
	w.mu.Lock()
	w.calls--
	later := t.scratch != nil && w.ctx.Err() == nil
	if later {
		w.running.Go(finish)
	}
	w.mu.Unlock()
	if !later {
		finish()
	}
}

// Cancel implements cluster.Worker.
func (w *Worker) Cancel(_ context.Context, taskID string) error {
	w.tasks.Remove(taskID)
	w.stopUnread(func(id string, _ *run) bool { return id == taskID })
	w.dropInputs(func(t *task) bool { return t.Id == taskID })
	return nil
}

func (w *Worker) stopUnreadRuns() {
	tick := time.NewTicker(unreadTime / 10)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			w.stopUnread(func(_ string, r *run) bool { return time.Since(r.began) > unreadTime })
			w.dropInputs(func(t *task) bool { return time.Since(t.arrived) > inputTime })
		case <-w.ctx.Done():
			w.stopUnread(func(string, *run) bool { return true })
			return
		}
	}
}

func (w *Worker) stopUnread(due func(taskID string, r *run) bool) {
	for _, r := range takeDue(w, w.unread, due) {
		r.stop()
	}
}

func (w *Worker) dropInputs(due func(*task) bool) {
	for _, t := range takeDue(w, w.withInputs, func(_ string, t *task) bool { return due(t) }) {
		w.letGo(t.scratch)
	}
}

// takeDue removes entries from one of the worker's maps, and returns them.
func takeDue[V any](w *Worker, entries map[string]V, due func(string, V) bool) (taken []V) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, value := range entries {
		if due(id, value) {
			taken = append(taken, value)
			delete(entries, id)
		}
	}
	return taken
}
