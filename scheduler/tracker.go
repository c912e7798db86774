package scheduler

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/stage"
)

// A Tracker follows the tasks of one statement, for a client that asks how far it
// has come. If the statement runs several queries, it follows the latest. It is safe for concurrent use.
type Tracker struct {
	mu        sync.Mutex
	execution *execution
	// tasks is keyed by the number of the stage and of the task.
	tasks map[[2]int]tracked
	// reached keeps the figure from falling when a task runs again.
	reached float64
}

type tracked struct {
	Placement
	// share is its part of the whole query.
	share         float64
	isLast, ended bool
}

type trackerKey struct{}

// WithTracker returns a context in which t follows the queries that are started.
func WithTracker(ctx context.Context, t *Tracker) context.Context {
	return context.WithValue(ctx, trackerKey{}, t)
}

func trackerOf(ctx context.Context) *Tracker {
	t, _ := ctx.Value(trackerKey{}).(*Tracker)
	return t
}

// note says that a task is about to run, or has ended. t may be nil.
func (t *Tracker) note(x *execution, s *stage.Stage, task *task, ended bool) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.execution != x {
		t.execution, t.tasks = x, map[[2]int]tracked{}
	}
	t.tasks[[2]int{s.Number, task.number}] = tracked{
		Placement: Placement{TaskID: task.id, Member: task.worker},
		share:     x.shareOf(s) / float64(len(x.of(s).tasks)),
		isLast:    s == x.last() && !x.discard,
		ended:     ended,
	}
}

// evenShare is the part of a query that is put down to its stages equally. The rest goes by the rows that they scan.
const evenShare = 0.2

func (x *execution) shareOf(s *stage.Stage) float64 {
	if x.inlines() {
		return 1
	}
	var all float64
	for _, other := range x.Stages {
		all += scannedRows(other)
	}
	even := 1 / float64(len(x.Stages))
	if all == 0 {
		return even
	}
	return evenShare*even + (1-evenShare)*scannedRows(s)/all
}

func scannedRows(s *stage.Stage) (rows float64) {
	for _, input := range s.Inputs {
		if input.Scan != nil {
			for _, split := range input.Scan.Read.GetSplits() {
				rows += float64(split.Rows)
			}
		}
	}
	return rows
}

// watchPatience is how long a worker that does not answer can hold up a report.
const watchPatience = time.Second

// Progress asks the workers, and returns a figure from 0 to 1 that never falls. Once the
// statement has its endpoints, it waits this long for their tasks, and says whether all are ready to be read.
func (t *Tracker) Progress(ctx context.Context, hasEndpoints bool, wait time.Duration) (fraction float64, ready bool, err error) {
	t.mu.Lock()
	x, tasks := t.execution, slices.Collect(maps.Values(t.tasks))
	t.mu.Unlock()
	answers := make([]*clusterpb.Progress, len(tasks))
	ctx, cancel := context.WithTimeout(ctx, wait+watchPatience)
	defer cancel()
	err = together(len(tasks), func(i int) (err error) {
		task := tasks[i]
		if !task.ended {
			answers[i], err = x.watch(ctx, task.Placement, wait)
		}
		isEndpoint := hasEndpoints && task.isLast
		switch {
		case task.ended, isEndpoint && (canRunAgain(err) || fault.ClassOf(err) == fault.NotFound): // as one is that has been read
			answers[i] = &clusterpb.Progress{Ready: true}
		case isEndpoint && ctx.Err() == nil && fault.ClassOf(err) != fault.Timeout:
			return err
		}
		return nil // any other task's failure is for its statement to report
	})
	ready = hasEndpoints
	for i, answer := range answers {
		if ready = ready && (answer.GetReady() || !tasks[i].isLast); answer.GetReady() {
			fraction += tasks[i].share
		} else {
			fraction += tasks[i].share * answer.GetFraction()
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reached = min(max(t.reached, fraction), 1)
	return t.reached, ready, err
}

func (s *Scheduler) watch(ctx context.Context, at Placement, wait time.Duration) (progress *clusterpb.Progress, err error) {
	err = s.call(ctx, []Member{at.Member}, func(ctx context.Context) (err error) {
		progress, err = at.Member.Watch(ctx, at.TaskID, wait)
		return err
	})
	return progress, err
}
