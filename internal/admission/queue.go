// Package admission decides which of a worker's tasks run now and which wait.
// It knows nothing of what a task does.
//
// A free slot goes to the user who has the fewest tasks running. So that a short
// task never waits for a long one to end, one more may run on trial: if it has
// neither ended nor got a slot within the trial time, it is stopped and waits on.
package admission

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/fault"
)

// Options configures a Queue.
type Options struct {
	// Slots is how many tasks run at once, besides the one on trial.
	Slots int
	// MaxWaiting is how many queries of one user may have a task waiting. All users together may
	// have twice as many, so that no one user can fill the queue.
	MaxWaiting int
	// TrialTime is how long a trial lasts.
	TrialTime time.Duration
}

// A Queue is safe for concurrent use.
type Queue struct {
	options Options
	changed chan struct{}

	mu sync.Mutex
	// waiting is in the order of arrival, and includes the place that is on trial.
	waiting []*Place
	trial   *Place
	users   map[string]*user
	running int
	// turns counts the slots and trials that have been given.
	turns int64
}

type user struct {
	name            string
	running, places int
	lastTurn        int64
}

// New returns an empty queue.
func New(options Options) *Queue {
	return &Queue{options: options, changed: make(chan struct{}, 1), users: map[string]*user{}}
}

// Load returns how many tasks want processor time and how many wait. One that
// waits for its reader is neither, so slow clients never make a worker busy.
func (q *Queue) Load() (running, waiting int, busy bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running, len(q.waiting), q.running >= q.options.Slots
}

// Flipped has a value when the queue has become busy or free.
func (q *Queue) Flipped() <-chan struct{} { return q.changed }

// Check refuses a new query of a user for whom there is no room to wait.
func (q *Queue) Check(name, query string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	all, own := map[string]bool{}, map[string]bool{}
	for _, p := range q.waiting {
		if all[p.query] = true; p.user.name == name {
			own[p.query] = true
		}
	}
	if q.running >= q.options.Slots && !all[query] && (len(own) >= q.options.MaxWaiting || len(all) >= 2*q.options.MaxWaiting) {
		return fault.Resources.Errorf("the cluster is busy and the queue is full, with %d queries waiting; try again later, or raise --max-queued", len(all))
	}
	return nil
}

// A Place is one task's way through the queue.
type Place struct {
	queue *Queue
	user  *user
	query string
	// wake has a value when the task may run.
	wake chan struct{}

	// These are under the queue's lock.
	mayTry, hasSlot, stalled bool
	stopTrial                context.CancelCauseFunc
}

// Join adds a task, which must then be Run. One that is known to be long gets no trial.
func (q *Queue) Join(name, query string, long bool) *Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.users[name] == nil {
		q.users[name] = &user{name: name}
	}
	p := &Place{queue: q, user: q.users[name], query: query, wake: make(chan struct{}, 1), mayTry: !long}
	p.user.places++
	q.waiting = append(q.waiting, p)
	q.dispatch()
	return p
}

// dispatch gives out what is free. It needs q.mu.
func (q *Queue) dispatch() {
	fairer := func(p, than *Place) bool {
		return than == nil || p.user.running < than.user.running || p.user.running == than.user.running && p.user.lastTurn < than.user.lastTurn
	}
	for q.running < q.options.Slots && len(q.waiting) > 0 {
		var next *Place
		for _, p := range q.waiting {
			if fairer(p, next) {
				next = p
			}
		}
		q.give(next)
	}
	if q.trial != nil {
		return
	}
	// The newest goes first: behind a crowd of long tasks, it would wait for all their trials.
	for _, p := range slices.Backward(q.waiting) {
		if p.mayTry && fairer(p, q.trial) {
			q.trial = p
		}
	}
	if q.trial != nil {
		q.trial.mayTry = false
		q.turn(q.trial)
	}
}

func (q *Queue) turn(p *Place) {
	q.turns++
	p.user.lastTurn = q.turns
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// give gives a waiting place a slot. It needs q.mu.
func (q *Queue) give(p *Place) {
	q.stopWaiting(p)
	if p.hasSlot = true; !p.stalled {
		q.count(p, 1)
	}
	q.turn(p)
}

func (q *Queue) stopWaiting(p *Place) {
	q.waiting = slices.DeleteFunc(q.waiting, func(other *Place) bool { return other == p })
	if q.trial == p {
		q.trial = nil
	}
}

func (q *Queue) count(p *Place, change int) {
	wasBusy := q.running >= q.options.Slots
	q.running, p.user.running = q.running+change, p.user.running+change
	if wasBusy != (q.running >= q.options.Slots) {
		select {
		case q.changed <- struct{}{}:
		default:
		}
	}
}

var errTrialOver = errors.New("the task's trial is over")

// Run calls task when its turn comes, and again if a trial ran out. It leaves the queue.
func (p *Place) Run(ctx context.Context, task func(context.Context) error) error {
	defer p.leave()
	for {
		select {
		case <-p.wake:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if again, err := p.attempt(ctx, task); !again {
			return err
		}
	}
}

func (p *Place) attempt(ctx context.Context, task func(context.Context) error) (again bool, err error) {
	q := p.queue
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	q.mu.Lock()
	if !p.hasSlot {
		p.stopTrial = stop
		defer time.AfterFunc(q.options.TrialTime, p.endTrial).Stop()
	}
	q.mu.Unlock()
	err = task(ctx)
	return err != nil && errors.Is(context.Cause(ctx), errTrialOver), err
}

func (p *Place) endTrial() {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.trial != p {
		return
	}
	if q.trial = nil; p.stopTrial != nil {
		p.stopTrial(errTrialOver)
	}
	q.dispatch()
}

// Commit is for a task that is about to do what it cannot take back, such as send
// a row. The end of its trial then does not stop it: it waits here for its turn.
func (p *Place) Commit(ctx context.Context) error {
	for q := p.queue; ; {
		q.mu.Lock()
		p.stopTrial = nil
		mayRun := p.hasSlot || q.trial == p
		q.mu.Unlock()
		if mayRun || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		select {
		case <-p.wake:
		case <-ctx.Done():
		}
	}
}

// Stalled lends the slot out while a committed task waits for its reader. The task
// then goes on at once, slot or none, since its reader may hold others up.
func (p *Place) Stalled(is bool) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if p.stalled = is; p.hasSlot {
		q.count(p, map[bool]int{true: -1, false: 1}[is])
		q.dispatch()
	}
}

func (p *Place) leave() {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !p.hasSlot {
		q.stopWaiting(p)
	} else if !p.stalled {
		q.count(p, -1)
	}
	if p.user.places--; p.user.places == 0 {
		delete(q.users, p.user.name)
	}
	q.dispatch()
}
