package worker

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spool"
	"github.com/roost-sql/roost/internal/wire"
)

// A run that no one reads is stopped after unreadTime, and only maxUnreadRuns
// begin ahead of their readers. The task stays, and runs when its reader comes.
// If it has rows of earlier stages, those stay for inputTime. Both times count from when it was last wanted.
const (
	unreadTime    = 30 * time.Second
	maxUnreadRuns = 8
	// maxWatchedRuns is higher, since a client that polls may not read until the run is ready.
	maxWatchedRuns = 64
	inputTime      = 5 * time.Minute
)

// A run is one execution of a task of the last stage, for at most one reader.
type run struct {
	task   *task
	spool  *spool.Spool
	cancel context.CancelFunc
	// begun is closed at the first rows, or with failure set at the end. done is closed after that.
	begun, done chan struct{}
	failure     error
	// ready is closed as in clusterpb.Progress, and outcome is set before done is closed.
	ready   chan struct{}
	outcome error
	// recorder may be nil.
	recorder *recording
}

// rows are a result's frames, after its schema, for one reader.
type rows interface {
	// next returns io.EOF after the last frame of a complete result.
	next(context.Context) (*wire.Frame, error)
	stop()
}

func (r *run) next(ctx context.Context) (*wire.Frame, error) { return r.spool.Next(ctx) }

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
	if spec.ResultKey != "" {
		if reused, err := w.reuse(spec); reused || err != nil || spec.Text == nil {
			return &clusterpb.Report{Reused: reused}, err
		}
	}
	t, err := w.accept(spec)
	if err != nil {
		return nil, err
	}
	if err := w.gather(ctx, t); err != nil {
		w.letGo(t.scratch)
		return w.outcome(t, err)
	}
	w.tasks.Put(t.Id, t, t.size())
	r, err := w.launchAhead(t)
	if r != nil && t.Unchecked {
		select {
		case <-r.begun:
			if fault.ClassOf(r.failure) == fault.Conflict {
				return nil, r.failure
			}
		case <-ctx.Done():
			return w.outcome(t, context.Cause(ctx))
		}
	}
	return t.report, err
}

// launchAhead returns nil if the task is to wait for its reader.
func (w *Worker) launchAhead(t *task) (*run, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.wanted = time.Now() // its inputs may have taken long
	if t.scratch != nil {
		w.withInputs[t.Id] = t
	}
	if other := w.recordings[t.ResultKey]; other != nil {
		t.latest = other.task.latest
		return nil, nil
	}
	if len(w.unread) >= maxWatchedRuns || len(w.unread) >= maxUnreadRuns && !t.Watched {
		return nil, nil
	}
	r, err := w.launch(t)
	if err == nil {
		w.unread[t.Id] = r
	}
	return r, err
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
	place, recorder := w.enqueue(t), w.record(t)
	r := &run{task: t, cancel: cancel, begun: make(chan struct{}), ready: make(chan struct{}), done: make(chan struct{}), recorder: recorder}
	t.latest = r
	ready := sync.OnceFunc(func() { close(r.ready) })
	r.spool = w.spools.New(func(stalled bool) {
		place.Stalled(stalled)
		if stalled {
			recorder.stall()
			ready()
		}
	})
	if recorder != nil {
		recorder.spool = r.spool
	}
	w.running.Go(func() {
		defer ready()
		defer close(r.done)
		defer context.AfterFunc(t.life, cancel)()
		ctx, stop := t.withinLimit(ctx)
		defer stop()
		var begin sync.Once
		made := 0
		err := place.Run(ctx, func(ctx context.Context) error {
			return w.produce(ctx, t, func(frame *wire.Frame) error {
				if err := place.Commit(ctx); err != nil {
					frame.Free()
					return err
				}
				begin.Do(func() { close(r.begun) })
				if made += frame.Len(); made >= readyBytes {
					ready()
				}
				recorder.add(frame)
				return r.spool.Write(ctx, frame)
			})
		})
		if err != nil && w.ctx.Err() != nil {
			err = errStopping
		}
		r.outcome = err
		recorder.end(err) // first, so that a client who has read it all finds it kept
		begin.Do(func() {
			r.failure = err
			close(r.begun)
		})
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

var (
	errNoResult  = fault.NotFound.Errorf("this result has been read already or cancelled, or its worker has restarted; run the query again")
	errCancelled = fault.Canceled.Errorf("the query was cancelled")
)

// Read implements cluster.Worker. A reader that leaves early stops the work.
func (w *Worker) Read(ctx context.Context, taskID string, send func(*wire.Frame) error) error {
	t, known := w.tasks.Get(taskID)
	if !known {
		return errNoResult
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(t.life, hangUp)()
	r, err := w.claim(t)
	if err != nil {
		return err
	}
	defer w.unclaim(t, r)

	// The schema goes at once: JDBC opens no other stream until it has it.
	frame := wire.FrameOf(t.schema.frame)
	for err == nil {
		w.resultBytes.Add(int64(frame.Len()))
		if err := send(frame); err != nil {
			return err
		}
		if frame, err = r.next(ctx); t.life.Err() != nil {
			if frame != nil {
				frame.Free()
			}
			return errCancelled
		}
	}
	if err != io.EOF { //nolint:errorlint // a failure that wraps io.EOF is not the end
		return err
	}
	w.spend(taskID)
	return nil
}

// maxSpent is for a worker that has lost its coordinator.
const maxSpent = 100_000

// spend forgets a task, and has the coordinator do so too, which sees nothing of a client that reads from the worker.
func (w *Worker) spend(taskID string) {
	w.tasks.Remove(taskID)
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.spent) < maxSpent {
		w.spent = append(w.spent, taskID)
	}
}

func (w *Worker) takeSpent() (taskIDs []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	taskIDs, w.spent = w.spent, nil
	return taskIDs
}

func (w *Worker) claim(t *task) (rows, error) {
	r, err := w.rowsOf(t, true)
	if err == nil {
		w.mu.Lock()
		w.calls++
		t.readers++
		w.mu.Unlock()
	}
	return r, err
}

// rowsOf returns what began ahead of the task's reader, or else the same result
// from elsewhere, or else a new run.
func (w *Worker) rowsOf(t *task, mayWait bool) (rows, error) {
	w.mu.Lock()
	ahead, pinned, other := w.unread[t.Id], w.pinned[t.Id], w.recordings[t.ResultKey]
	delete(w.unread, t.Id)
	delete(w.pinned, t.Id)
	w.mu.Unlock()
	kept := pinned.ResultReader
	switch {
	case ahead != nil:
		return ahead, nil
	case kept == nil && other != nil && mayWait:
		return w.await(other, t), nil
	case kept == nil && t.ResultKey != "":
		kept = w.results.Open(t.ResultKey)
	}
	if kept != nil {
		w.resultsReused.Add(1)
		return keptRows{kept}, nil
	}
	if t.onlyKept {
		return nil, fault.Lost.Errorf("this result is no longer cached, and only the coordinator can make it again")
	}
	w.mu.Lock()
	if other = w.recordings[t.ResultKey]; other != nil && mayWait { // it has begun meanwhile
		w.mu.Unlock()
		return w.await(other, t), nil
	}
	defer w.mu.Unlock()
	return w.launch(t)
}

// unclaim drops the task's inputs whether or not it was read to the end, since
// most readers that leave do not come back. It does not hold up the end of the stream.
func (w *Worker) unclaim(t *task, r rows) {
	finish := func() {
		r.stop()
		w.dropInputs(func(other *task) bool { return other == t })
	}
	w.mu.Lock()
	w.calls--
	t.readers--
	later := t.scratch != nil && w.ctx.Err() == nil
	if later {
		w.running.Go(finish)
	}
	w.mu.Unlock()
	if !later {
		finish()
	}
}

// Reading implements cluster.Worker.
func (w *Worker) Reading(context.Context) ([]string, error) {
	w.forgetExpired()
	paths := map[string]bool{}
	for _, t := range w.tasks.Values() {
		for _, input := range slices.Concat(t.Inputs, t.First.GetInputs()) {
			for _, split := range input.Scan.GetSplits() {
				paths[split.Path] = true
				for _, d := range split.Deletes {
					paths[d.File.Path] = true
				}
			}
		}
	}
	return slices.Collect(maps.Keys(paths)), nil
}

// forgetExpired drops the tasks whose tickets no one can use any more.
func (w *Worker) forgetExpired() {
	tasks := w.tasks.Values()
	w.mu.Lock()
	tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.readers > 0 || time.Since(t.wanted) <= cluster.TicketLifetime })
	w.mu.Unlock()
	for _, t := range tasks {
		w.spend(t.Id)
	}
}

// Cancel implements cluster.Worker.
func (w *Worker) Cancel(_ context.Context, taskID string) error {
	if t, known := w.tasks.Peek(taskID); known {
		t.cancel()
	}
	w.tasks.Remove(taskID)
	w.stopUnread(func(id string, _ *run) bool { return id == taskID })
	w.letGoOf(func(t *task) bool { return t.Id == taskID })
	return nil
}

func (w *Worker) stopUnreadRuns() {
	tick, slowTick := time.NewTicker(unreadTime/10), time.NewTicker(time.Minute)
	defer tick.Stop()
	defer slowTick.Stop()
	for {
		select {
		case <-slowTick.C:
			w.forgetExpired()
		case <-tick.C:
			w.stopUnread(func(_ string, r *run) bool { return time.Since(r.task.wanted) > unreadTime && !r.recorder.awaited() })
			w.letGoOf(func(t *task) bool { return time.Since(t.wanted) > inputTime })
		case <-w.ctx.Done():
			w.stopUnread(func(string, *run) bool { return true })
			w.unpin(func(*task) bool { return true })
			return
		}
	}
}

func (w *Worker) stopUnread(due func(taskID string, r *run) bool) {
	for _, r := range takeDue(w, w.unread, due) {
		r.stop()
	}
}

// letGoOf drops what some tasks hold for their readers.
func (w *Worker) letGoOf(due func(*task) bool) {
	w.dropInputs(due)
	w.unpin(due)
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
