package worker

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/admission"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/wire"
)

// A task is a clusterpb.Task on this worker.
type task struct {
	*clusterpb.Task
	arrived time.Time
	// schema is nil for a task whose rows are kept.
	schema *resultSchema
	// scratch is nil for one that neither reads kept rows nor makes any.
	scratch *scratch

	// gather sets relations, by slot, for all but the tables.
	relations []string
	fetched   []string
	report    *clusterpb.Report

	// meter is nil unless the task is watched.
	meter *kernel.Meter
	// life ends when a task of the last stage is cancelled.
	life   context.Context
	cancel context.CancelFunc
	*interest
	// onlyKept says that it was given a result from the cache, and lacks what it would take to run.
	onlyKept bool
	// narrowed, if set, stands for its fragment's scan or its only one, and appends adds to the rows that it has kept.
	narrowed *clusterpb.Scan
	appends  bool
}

// An interest is that of a task's client. It is under Worker.mu.
type interest struct {
	// wanted is when the client last asked about the task.
	wanted time.Time
	// readers counts the streams that are open on it.
	readers int
	// latest is its last run, or that of the task whose result it waits for.
	latest *run
}

func (w *Worker) newTask(spec *clusterpb.Task) (t *task, err error) {
	t = &task{Task: spec, arrived: time.Now(), report: &clusterpb.Report{}, interest: &interest{wanted: time.Now()}}
	t.life, t.cancel = context.WithCancel(context.Background())
	if spec.Watched {
		t.meter = &kernel.Meter{}
	}
	if spec.Schema != nil {
		t.schema, err = w.schemaOf(spec.Schema)
	}
	return t, err
}

// size is about the memory that the task keeps alive.
func (t *task) size() int64 { return 2 * int64(proto.Size(t.Task)) }

// scan returns nil for an input that is not a table.
func (t *task) scan(slot int) *clusterpb.Scan {
	if t.narrowed != nil && slot == int(t.Fragment.GetSlot()) {
		return t.narrowed
	}
	return t.Inputs[slot].Scan
}

var errStopping = fault.Unavailable.Errorf("the worker is shutting down")

// accept returns a task whose scratch, if it has one, is held.
func (w *Worker) accept(spec *clusterpb.Task) (t *task, err error) {
	if w.ctx.Err() != nil || w.engine.Load() == nil {
		return nil, errStopping
	}
	if !spec.Admitted {
		if err := w.queue.Check(spec.User, spec.QueryId); err != nil {
			return nil, err
		}
	}
	if t, err = w.newTask(spec); err != nil {
		return nil, err
	}
	if t.schema == nil || t.Write.GetDeletes() || t.First == nil && slices.ContainsFunc(spec.Inputs, func(in *clusterpb.Input) bool { return in.Exchange != nil || in.Foreign != nil }) {
		t.scratch, err = w.hold(spec.QueryId)
	}
	return t, err
}

// longTaskBytes is more than one thread reads of a source within a trial.
const longTaskBytes = 256 << 20

func (w *Worker) enqueue(t *task) *admission.Place {
	var bytes int64
	for _, input := range slices.Concat(t.Inputs, t.First.GetInputs()) {
		if input.Scan != nil {
			bytes += input.Scan.NeededBytes()
		}
	}
	return w.queue.Join(t.User, t.QueryId, t.EarlyStopRows == 0 && bytes > longTaskBytes*int64(w.options.Threads))
}

// Run implements cluster.Worker. The rows of a last stage are only counted.
func (w *Worker) Run(ctx context.Context, spec *clusterpb.Task, began func()) (*clusterpb.Report, error) {
	t, err := w.accept(spec)
	if err != nil {
		return nil, err
	}
	if t.scratch != nil {
		defer w.letGo(t.scratch)
	}
	ctx, end, err := w.begin(ctx)
	if err != nil {
		return nil, err
	}
	defer end()
	defer w.showMeter(t)()
	return w.runInTurn(ctx, t, began)
}

func (w *Worker) runInTurn(ctx context.Context, t *task, began func()) (*clusterpb.Report, error) {
	err := w.enqueue(t).Run(ctx, func(ctx context.Context) error {
		began()
		start := time.Now()
		t.report = &clusterpb.Report{QueuedMicros: start.Sub(t.arrived).Microseconds()}
		defer func() { t.report.Micros = time.Since(start).Microseconds() }()
		defer t.dropFetched()
		return w.compute(ctx, t)
	})
	if err == nil && t.schema == nil {
		w.mu.Lock()
		t.scratch.kept[t.Id] = true
		w.mu.Unlock()
	}
	return w.outcome(t, err)
}

// compute runs a task that has no reader.
func (w *Worker) compute(ctx context.Context, t *task) error {
	if err := w.gather(ctx, t); err != nil {
		return err
	}
	if t.Fragment != nil {
		return w.assemble(ctx, t)
	}
	return w.glance(ctx, t, t.report, func(frame *wire.Frame) error {
		t.report.Bytes += int64(frame.Len())
		frame.Free()
		return nil
	})
}

// produce runs a task for a reader, after the one that it begins with, if any.
func (w *Worker) produce(ctx context.Context, t *task, emit func(*wire.Frame) error) error {
	if t.First == nil {
		return w.glance(ctx, t, nil, emit)
	}
	// No one else knows of this scratch, so no one will release it.
	first := &task{Task: t.First, scratch: w.newScratch(t.QueryId), report: &clusterpb.Report{}, meter: t.meter}
	first.scratch.holders, first.scratch.released = 1, true
	defer w.running.Go(func() { w.letGo(first.scratch) })
	err := first.scratch.attach()
	if err == nil {
		err = w.compute(ctx, first)
	}
	if err != nil {
		return err
	}
	second := new(*t)
	second.relations = slices.Clone(t.relations)
	for slot, input := range t.Inputs {
		if input.Exchange != nil {
			second.relations[slot] = selectionSQL(first.scratch.table(first.Id), input.Exchange.Selection)
		}
	}
	return w.execute(ctx, second, nil, emit)
}

// outcome turns a lost input into a report, so that the coordinator blames the right worker.
func (w *Worker) outcome(t *task, err error) (*clusterpb.Report, error) {
	if lost, ok := errors.AsType[lostInput](err); ok {
		w.options.Log.Warn("a task lost an input", zap.String("from", lost.workerID), zap.Error(err))
		return &clusterpb.Report{LostWorkerId: lost.workerID}, nil
	}
	if err != nil && w.ctx.Err() != nil {
		return nil, errStopping
	}
	return t.report, err
}

// begin counts a piece of work that Drain and Close wait for. Its context ends at Close.
func (w *Worker) begin(ctx context.Context) (_ context.Context, end func(), err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return nil, nil, errStopping
	}
	ctx, cancel := context.WithCancel(ctx)
	unregister := context.AfterFunc(w.ctx, cancel)
	w.running.Add(1)
	w.calls++
	return ctx, func() {
		unregister()
		cancel()
		w.mu.Lock()
		w.calls--
		w.mu.Unlock()
		w.running.Done()
	}, nil
}
