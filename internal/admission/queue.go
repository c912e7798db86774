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
	// MaxWaiting is how many tasks of one user may wait. All users together may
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
	name             string
	running, waiting int
	places           int
	lastTurn         int64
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

// Check refuses a user for whom there is no room to wait.
func (q *Queue) Check(name string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	own := 0
	if u := q.users[name]; u != nil {
		own = u.waiting
	}
	if q.running >= q.options.Slots && (own >= q.options.MaxWaiting || len(q.waiting) >= 2*q.options.MaxWaiting) {
		return fault.Resources.Errorf("the cluster is busy and the queue is full, with %d tasks waiting; try again later, or raise --max-queued", len(q.waiting))
	}
	return nil
}

// A Place is one task's way through the queue.
type Place struct {
	queue *Queue
	user  *user
	// wake has a value when the task may run.
	wake chan struct{}

	// These are under the queue's lock.
	mayTry, hasSlot, stalled bool
	stopTrial                context.CancelCauseFunc
}

// Join adds a task, which must then be Run. One that is known to be long gets no trial.
func (q *Queue) Join(name string, long bool) *Place {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.users[name] == nil {
		q.users[name] = &user{name: name}
	}
	p := &Place{queue: q, user: q.users[name], wake: make(chan struct{}, 1), mayTry: !long}
	p.user.places++
	p.user.waiting++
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

// give gives a waiting place a slot, even if none is free. It needs q.mu.
func (q *Queue) give(p *Place) {
	q.stopWaiting(p)
	p.hasSlot = true
	q.count(p, 1)
	q.turn(p)
}

func (q *Queue) stopWaiting(p *Place) {
	q.waiting = slices.DeleteFunc(q.waiting, func(other *Place) bool { return other == p })
	if p.user.waiting--; q.trial == p {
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
	switch {
	case q.trial != p:
		return
	case p.stopTrial == nil:
		q.give(p)
	default:
		p.stopTrial(errTrialOver)
		q.trial = nil
	}
	q.dispatch()
}

// Commit is for a task that is about to do what it cannot take back, such as send
// a row. Unless ctx has ended by then, no trial will stop it.
func (p *Place) Commit(ctx context.Context) error {
	p.queue.mu.Lock()
	defer p.queue.mu.Unlock()
	p.stopTrial = nil
	return context.Cause(ctx)
}

// Stalled lends the slot out while a committed task waits for its reader.
func (p *Place) Stalled(is bool) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !p.hasSlot {
		q.give(p)
	}
	if p.stalled = is; is {
		q.count(p, -1)
	} else {
		q.count(p, 1)
	}
	q.dispatch()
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
