package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/stage"
)

// A Query is a plan that is ready to run.
type Query struct {
	Stages []*stage.Stage
	// Workers are those that it was planned for. A spread stage has a task for each.
	Workers []Member
	// These are as in clusterpb.Task.
	Schema         []byte
	User, TimeZone string
	Context        *clusterpb.Context
	Tables         []string
	Unchecked      bool
	// Pin is set for a query that reads other systems.
	Pin Pin
	// Write is for Measure.
	Write *clusterpb.Write
	// Instead is set for a query that reads another's result. It starts the same query on its tables, with one endpoint.
	Instead func(context.Context) (Placement, error)
	// Reuses lets tasks keep their rows and use those that are kept. ResultKey, if
	// set, is the same only for queries with the same result.
	Reuses    bool
	ResultKey string
	// Limit, if set, is how long it may run from when it Began.
	Began time.Time
	Limit time.Duration
}

// A Pin holds other systems' states for one attempt, and returns what stands for each by its catalog.
type Pin func(context.Context) (pins map[string]string, release func(), err error)

// An execution runs a query's stages in order, each to its end. Every task's rows
// stay on its worker, so losing a worker costs only that worker's tasks.
type execution struct {
	*Scheduler
	Query
	// discard says that the last stage's rows are only counted.
	discard bool

	// turn has a value while a lost endpoint is being made again.
	turn chan struct{}

	mu sync.Mutex
	// attemptID names the rows that workers keep.
	attemptID string
	pins      map[string]string
	// slots has the worker for each task number.
	slots []Member
	// progress is by stage number - 1.
	progress []progress
	// holders are the workers that may have rows of this attempt, by id.
	holders map[string]Member
	// admitted says that some task has run.
	admitted bool
}

type progress struct {
	// tasks is nil until the stage's inputs are known. It never changes after that,
	// so a task that runs again covers the same rows.
	tasks []*task
	// These are by slot. prunedSplits is how many dynamic filters took out.
	prunedSplits map[int]int
	keyMaps      map[int]keyMap
	// ended says that later stages may have read its rows.
	ended bool
}

type task struct {
	number int
	// scans are by slot, and nil for other inputs.
	scans []*clusterpb.Scan
	// home is the worker that the scans were chosen for.
	home string
	// key, if set, is the same only for tasks that compute the same. The others are as in clusterpb.Task.
	key, resultKey string
	fragment       *clusterpb.Fragment

	worker Member
	id     string
	// report is nil unless the worker has the task's rows, or has started it for a client.
	report *clusterpb.Report
	// kills counts the workers that were lost while they ran it.
	kills int
}

// maxKills is where a task is taken for the cause of its workers' deaths.
const maxKills = 2

func (s *Scheduler) newExecution(q Query, discard bool) *execution {
	return &execution{
		Scheduler: s, Query: q, discard: discard, turn: make(chan struct{}, 1),
		slots: slices.Clone(q.Workers), progress: make([]progress, len(q.Stages)),
	}
}

func (x *execution) last() *stage.Stage { return x.Stages[len(x.Stages)-1] }

// inlines reports whether the first stage is to be sent as a part of the last.
func (x *execution) inlines() bool { return x.Stages[0].Inline && !x.discard }

func (x *execution) of(s *stage.Stage) *progress { return &x.progress[s.Number-1] }

// errRestart is for rows that were read, are lost, and would not be the same again.
var errRestart = errors.New("the query must begin again")

// attempt returns when the last stage's tasks have all started, or only the one if that is set.
func (x *execution) attempt(ctx context.Context, only *task) (err error) {
	if x.Limit > 0 {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx) // not a deadline, which would reach the workers as their own error
		defer stop(nil)
		defer time.AfterFunc(time.Until(x.Began.Add(x.Limit)), func() { stop(fault.OverTime(x.Limit)) }).Stop()
	}
	if x.Pin != nil {
		// Each task has read its foreign rows by the time it has started.
		var release func()
		if x.pins, release, err = x.Pin(ctx); err != nil {
			return err
		}
		defer release()
	}
	x.attemptID, x.holders = rand.Text(), map[string]Member{}
	x.attempts.Store(x.attemptID, true)
	defer x.release()

	for rounds := 1; ; rounds++ {
		if err = x.replaceGone(ctx); err == nil {
			err = x.newRound(ctx, only).finish()
		}
		for _, t := range x.of(x.last()).tasks {
			// It would be better made again now than when its client comes for it.
			if t.report != nil && !t.worker.present() && !x.discard {
				t.report, err = nil, cmp.Or(err, error(&loss{t.worker, context.Cause(t.worker.gone)}))
			}
		}
		lost, isLoss := errors.AsType[*loss](err)
		if err == nil || rounds == maxAttempts || !isLoss && !errors.Is(err, errRestart) {
			break
		}
		x.log.Info("running a part of a query again", zap.Error(err))
		if isLoss {
			err = x.abandon(ctx, lost.member)
		} else {
			x.cancelStarted(only)
			x.startOver()
			err = nil
		}
		if err != nil {
			break
		}
	}
	if err != nil {
		x.cancelStarted(only)
	}
	return err
}

// startOver forgets all rows.
func (x *execution) startOver() {
	for _, s := range x.Stages {
		x.of(s).ended = false
		for _, t := range x.of(s).tasks {
			t.report = nil
		}
	}
}

func (x *execution) replaceGone(ctx context.Context) error {
	workers := slices.Clone(x.slots)
	for _, p := range x.progress {
		for _, t := range p.tasks {
			if t.report != nil {
				workers = append(workers, t.worker)
			}
		}
	}
	for _, worker := range workers {
		if !worker.present() {
			if err := x.abandon(ctx, worker); err != nil {
				return err
			}
		}
	}
	return nil
}

// abandon forgets the rows that a worker has, and gives its task numbers to the
// workers that have the fewest. It may come back to the same one if there is no other.
func (x *execution) abandon(ctx context.Context, worker Member) error {
	for _, p := range x.progress[:len(x.progress)-1] {
		for _, t := range p.tasks {
			if t.worker.presence == worker.presence {
				t.report = nil
			}
		}
	}
	for k, slot := range x.slots {
		if slot.presence != worker.presence {
			continue
		}
		others, err := x.Await(ctx)
		if err != nil {
			return err
		}
		load := func(m Member) (slots int) {
			for _, slot := range x.slots {
				if slot.presence == m.presence {
					slots++
				}
			}
			if m.presence == worker.presence {
				return len(x.slots) + 1
			}
			return slots
		}
		x.slots[k] = slices.MinFunc(others, func(a, b Member) int { return load(a) - load(b) })
	}
	return nil
}

// cleanUp makes a call that no one waits for. If it fails, the worker soon cleans up by itself.
func (x *execution) cleanUp(call func(context.Context) error) {
	x.cleanups.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		defer cancel()
		_ = call(ctx)
	})
}

func (x *execution) release() {
	id := x.attemptID
	x.attempts.Delete(id)
	for _, worker := range x.holders {
		x.cleanUp(func(ctx context.Context) error { return worker.Release(ctx, id) })
	}
}

func (x *execution) cancelStarted(only *task) {
	for _, t := range x.of(x.last()).tasks {
		if worker, id := t.worker, t.id; id != "" && !x.discard && (only == nil || t == only) {
			x.cleanUp(func(ctx context.Context) error { return worker.Cancel(ctx, id) })
		}
	}
}

// killed counts the loss of the task's worker. It returns that loss, or the error that ends the query.
func (t *task) killed(s *stage.Stage, lost error) error {
	if t.worker.leaving.Load() {
		return lost
	}
	if t.kills++; t.kills < maxKills {
		return lost
	}
	return fault.Resources.Errorf("two workers were lost while they ran one task of stage %d, so it may be the cause and is not run again; %s", s.Number, lost.Error())
}
