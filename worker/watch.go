package worker

import (
	"context"
	"errors"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
)

// readyBytes of rows make a run ready before its end. To wait for more would only move them through the spool's disk.
const readyBytes = 4 << 20

// Watch implements cluster.Worker.
func (w *Worker) Watch(ctx context.Context, taskID string, wait time.Duration) (*clusterpb.Progress, error) {
	w.mu.Lock()
	meter := w.meters[taskID]
	w.mu.Unlock()
	if meter != nil {
		return &clusterpb.Progress{Fraction: meter.Read()}, nil
	}
	t, known := w.tasks.Get(taskID)
	if !known {
		return nil, errNoResult
	}
	r := w.want(t)
	if r == nil { // it is kept, or will run when its reader comes
		return &clusterpb.Progress{Ready: true}, nil
	}
	select {
	case <-r.ready:
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// After another task's failure, or a run that was stopped, the task runs again for its reader.
	if isClosed(r.done) && r.task == t && r.outcome != nil && !errors.Is(r.outcome, context.Canceled) {
		return nil, r.outcome
	}
	progress := &clusterpb.Progress{Ready: isClosed(r.ready)}
	if r.task.meter != nil {
		progress.Fraction = r.task.meter.Read()
	}
	return progress, nil
}

// want puts off dropping what a task holds, and returns the run that is making its result, if any.
func (w *Worker) want(t *task) *run {
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.wanted = time.Now(); t.latest != nil {
		t.latest.task.wanted = t.wanted
	}
	return t.latest
}

// showMeter lets Watch find a task of an earlier stage until hide is called.
func (w *Worker) showMeter(t *task) (hide func()) {
	if t.meter == nil {
		return func() {}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.meters[t.Id] = t.meter
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.meters, t.Id)
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
