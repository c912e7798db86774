package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/stage"
)

// A round runs the tasks whose rows are missing and needed. After a loss the
// other tasks go on, so the next round has the less to do. Any other error ends it.
type round struct {
	*execution
	ctx  context.Context
	fail context.CancelCauseFunc
	only *task
	// tracker may be nil.
	tracker *Tracker
	// ensured has, by stage number - 1, the one call that runs the stage.
	ensured []func() error
}

func (x *execution) newRound(ctx context.Context, only *task) *round {
	r := &round{execution: x, only: only, tracker: trackerOf(ctx)}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	for _, s := range x.Stages {
		r.ensured = append(r.ensured, sync.OnceValue(func() error { return r.check(r.ensure(s)) }))
	}
	return r
}

func (r *round) finish() error {
	defer r.fail(nil)
	return r.ensured[len(r.ensured)-1]()
}

func (r *round) check(err error) error {
	if err != nil && !isLoss(err) {
		r.fail(err)
		return context.Cause(r.ctx)
	}
	return err
}

func (r *round) ensure(s *stage.Stage) (err error) {
	p := r.of(s)
	missing := func() []*task {
		return slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool {
			return t.report != nil || s == r.last() && r.only != nil && t != r.only
		})
	}
	switch {
	case p.tasks != nil && len(missing()) == 0:
		return nil
	case p.ended && s.Varies && s != r.last():
		return errRestart
	}
	earlier := s.Reads()
	if err := together(len(earlier), func(i int) error { return r.ensured[earlier[i].Number-1]() }); err != nil {
		return err
	}
	if p.tasks == nil {
		if p.tasks, err = r.divide(s); err != nil {
			return err
		}
		if r.Reuses {
			r.fingerprint(s)
		}
	}
	if s.Inline && r.inlines() {
		return nil
	}
	tasks := missing()
	err = together(len(tasks), func(i int) error { return r.check(r.run(s, tasks[i])) })
	p.ended = p.ended || err == nil
	return err
}

func (r *round) run(s *stage.Stage, t *task) error {
	t.worker, t.id = r.workerFor(t), rand.Text()
	spec, sources := r.specify(s, t)
	if r.inlines() {
		first := r.of(r.Stages[0]).tasks[0]
		first.worker, first.id = t.worker, rand.Text()
		spec.First, _ = r.specify(r.Stages[0], first)
	} else if len(r.Stages) > 1 || r.Pin != nil || r.Write.GetDeletes() || slices.ContainsFunc(s.Inputs, func(in stage.Input) bool { return in.Result != nil }) {
		r.mu.Lock()
		r.holders[t.worker.ID] = t.worker
		r.mu.Unlock()
	}
	var report *clusterpb.Report
	spec.Watched = r.tracker != nil
	var began atomic.Bool
	r.tracker.note(r.execution, s, t, false)
	err := r.call(r.ctx, append([]Member{t.worker}, sources...), func(ctx context.Context) (err error) {
		if s == r.last() && !r.discard {
			report, err = t.worker.Start(ctx, spec)
		} else {
			report, err = t.worker.Run(ctx, spec, func() { began.Store(true) })
		}
		return err
	})
	if lost, ok := errors.AsType[*loss](err); ok && lost.member.presence == t.worker.presence && began.Load() {
		return t.killed(s, err)
	} else if err != nil {
		return err
	}
	if i := slices.IndexFunc(sources, func(m Member) bool { return m.ID == report.LostWorkerId }); i >= 0 {
		return &loss{sources[i], fault.Unavailable.Errorf("worker %s could not get rows from it at %q", t.worker.ID, sources[i].Location)}
	}
	if t.report = report; s != r.last() || r.discard {
		r.tracker.note(r.execution, s, t, true)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.admitted = true
	return nil
}

// specify returns a task's message, and the workers that have its inputs.
func (r *round) specify(s *stage.Stage, t *task) (spec *clusterpb.Task, sources []Member) {
	r.mu.Lock()
	// One worker decides for a stage. If each did, a burst's queries could all be refused somewhere.
	admitted := r.admitted || t != r.of(s).tasks[0]
	r.mu.Unlock()
	spec = r.identify(t)
	spec.QueryId, spec.Admitted, spec.TimeZone, spec.Context = r.attemptID, admitted, r.TimeZone, r.Context
	spec.Text, spec.Slots, spec.Columns, spec.Fragment, spec.Tables = s.SQL.Text, s.SQL.Slots, s.Columns, t.fragment, r.Tables
	spec.Unordered, spec.Positional, spec.EarlyStopRows, spec.Unchecked = s.Unordered, s.Positional, s.EarlyStopRows, r.Unchecked
	if s == r.last() {
		spec.Schema, spec.ResultKey, spec.Write = r.Schema, t.resultKey, r.Write
	}
	for slot, input := range s.Inputs {
		given := &clusterpb.Input{Scan: t.scans[slot], Exchange: input.Result, Expression: r.expression(s, t, slot)}
		if given.Scan != nil && t.worker.ID != t.home && (input.Scan.Division == stage.BySplit || !s.Spread) {
			given.Scan = given.Scan.With(given.Scan.Splits, 0) // they are another's to cache
		}
		if foreign := given.Scan.GetForeign(); foreign != nil {
			given.Scan, given.Foreign = nil, given.Scan.With(given.Scan.Splits, 0)
			given.Foreign.Foreign = &clusterpb.Foreign{Catalog: foreign.Catalog, Type: foreign.Type, Options: foreign.Options, Scan: foreign.Scan, Pin: r.pins[foreign.Catalog]}
		}
		if exchange := input.Exchange; exchange != nil {
			given.Exchange = &clusterpb.Exchange{Prototype: exchange.Prototype, Selection: &clusterpb.Selection{Columns: exchange.Columns}}
			if exchange.Route == stage.Bucket {
				given.Exchange.Selection.BucketColumn = exchange.From.Columns[len(exchange.From.Columns)-1]
				given.Exchange.Selection.Bucket = int32(t.number)
			}
			for _, producer := range r.producers(exchange, t.number) {
				given.Exchange.Outputs, sources = append(given.Exchange.Outputs, r.outputOf(producer)), append(sources, producer.worker)
			}
		}
		spec.Inputs = append(spec.Inputs, given)
	}
	return spec, sources
}

// identify begins a task's message with what is its own, whatever its work.
func (x *execution) identify(t *task) *clusterpb.Task {
	spec := &clusterpb.Task{Id: t.id, User: x.User}
	if x.Limit > 0 {
		spec.LimitMicros, spec.RemainingMicros = x.Limit.Microseconds(), time.Until(x.Began.Add(x.Limit)).Microseconds()
	}
	return spec
}

// expression is empty for an input that is a table or an earlier stage.
func (x *execution) expression(s *stage.Stage, t *task, slot int) string {
	if input := s.Inputs[slot]; input == (stage.Input{}) {
		return strconv.Itoa(t.number)
	} else if input.Ranges != nil {
		return x.of(s).keyMaps[slot].answer(input.Ranges.Question, input.Ranges.Value, t.number)
	}
	return ""
}

// producers returns the tasks that have rows for a task with this number.
func (x *execution) producers(exchange *stage.Exchange, number int) []*task {
	return slices.DeleteFunc(slices.Clone(x.of(exchange.From).tasks), func(t *task) bool {
		return exchange.Route == stage.Own && t.number != number || t.report.GetRows() == 0
	})
}

func (x *execution) outputOf(t *task) *clusterpb.Output {
	return &clusterpb.Output{QueryId: x.attemptID, TaskId: t.id, WorkerId: t.worker.ID, Location: t.worker.Location}
}
