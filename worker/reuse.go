package worker

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spool"
	"github.com/roost-sql/roost/internal/wire"
)

// A recording is a run whose frames are also going into the result cache. Those
// who want the same result wait for it to end, and send nothing before: if it fails
// or is abandoned, they can then still run their own.
type recording struct {
	task   *task
	spool  *spool.Spool
	writer *cache.ResultWriter
	// over is closed when there is nothing more to wait for. The result may or may not be there.
	over    chan struct{}
	release func()
	waiting atomic.Int32
	// abandoned says that its own reader left, which says nothing against the query.
	abandoned atomic.Bool
}

// record returns nil for a run whose result is not to be kept. It needs w.mu.
func (w *Worker) record(t *task) *recording {
	if t.ResultKey == "" || w.recordings[t.ResultKey] != nil {
		return nil
	}
	r := &recording{task: t, writer: w.results.Create(t.ResultKey, t.Tables), over: make(chan struct{})}
	r.release = sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.recordings, t.ResultKey)
		close(r.over)
	})
	w.recordings[t.ResultKey] = r
	return r
}

func (r *recording) add(frame *wire.Frame) {
	if r != nil && !r.writer.Add(frame.Bytes()) {
		r.release()
	}
}

// stall lets the others go, since the reader that holds this one up may be waiting for them.
func (r *recording) stall() {
	if r != nil {
		r.release()
	}
}

func (r *recording) awaited() bool { return r != nil && r.waiting.Load() > 0 }

func (r *recording) end(err error) {
	if r == nil {
		return
	}
	if err == nil {
		r.writer.Commit()
	}
	r.writer.Abort()
	r.abandoned.Store(errors.Is(err, context.Canceled))
	r.release()
}

// reuse gives a task a result that is kept or is being made, and reports whether there is one.
func (w *Worker) reuse(spec *clusterpb.Task) (bool, error) {
	t, err := w.newTask(spec)
	if err != nil {
		return false, err
	}
	if leader := w.follow(t); leader != nil {
		w.tasks.Put(t.Id, t, leader.size())
		return true, nil
	}
	kept := w.results.Open(t.ResultKey)
	if kept == nil {
		return false, nil
	}
	t.onlyKept = true
	w.tasks.Put(t.Id, t, t.size())
	w.mu.Lock()
	defer w.mu.Unlock()
	// A client that reads none of its results must not keep them all alive.
	if len(w.pinned) < maxPinned {
		w.pinned[t.Id] = pin{kept, t}
	} else {
		kept.Close()
	}
	return true, nil
}

// maxPinned bounds the results that are held for readers who have not come yet.
const maxPinned = 256

type pin struct {
	*cache.ResultReader
	task *task
}

// follow gives t the work and the inputs of the task that is making its result, if one is.
func (w *Worker) follow(t *task) (leader *task) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := w.recordings[t.ResultKey]
	if r == nil {
		return nil
	}
	r.writer.Want()
	t.Task, t.relations, t.scratch = r.task.For(t.Task), r.task.relations, r.task.scratch
	t.latest = r.task.latest
	if t.scratch != nil {
		t.scratch.holders++
		w.withInputs[t.Id] = t
	}
	return r.task
}

func (w *Worker) unpin(due func(*task) bool) {
	for _, p := range takeDue(w, w.pinned, func(_ string, p pin) bool { return due(p.task) }) {
		p.Close()
	}
}

// keptRows is a result from the cache.
type keptRows struct{ *cache.ResultReader }

func (k keptRows) next(context.Context) (frame *wire.Frame, err error) {
	err = k.Next(func(bytes int) (content []byte) {
		frame, content = wire.NewFrame(bytes)
		return content
	})
	if err == nil || errors.Is(err, io.EOF) {
		return frame, err
	}
	if frame != nil {
		frame.Free()
	}
	return nil, fault.Lost.Errorf("%w; run the query again", err)
}

func (k keptRows) stop() { k.Close() }

// awaitedRows is a result that another run is making.
type awaitedRows struct {
	worker *Worker
	task   *task
	leader *recording
	rows   rows
}

func (w *Worker) await(leader *recording, t *task) rows {
	leader.writer.Want()
	leader.waiting.Add(1)
	leader.spool.Hurry()
	return &awaitedRows{worker: w, task: t, leader: leader}
}

func (a *awaitedRows) next(ctx context.Context) (*wire.Frame, error) {
	if a.rows == nil {
		waiting, stop := a.task.withinLimit(ctx)
		defer stop()
		select {
		case <-a.leader.over:
		case <-waiting.Done():
			return nil, context.Cause(waiting)
		}
		// After a failure all go on at once, or the query would fail for one reader after another.
		rows, err := a.worker.rowsOf(a.task, a.leader.abandoned.Load())
		if err != nil {
			return nil, err
		}
		a.rows = rows
	}
	return a.rows.next(ctx)
}

func (a *awaitedRows) stop() {
	if a.leader.waiting.Add(-1); a.rows != nil {
		a.rows.stop()
	}
}
