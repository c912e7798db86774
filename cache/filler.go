package cache

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"
)

const (
	// quietTime is how long an unearned fill waits after the last miss, since the
	// next query may want more columns.
	quietTime = 250 * time.Millisecond
	// patience is how long it waits for a query that misses and does not end.
	patience = 30 * time.Second
	// retryTime is how long a table is left alone after its fill failed.
	retryTime = 30 * time.Second
	// sweepInterval is how often segments are checked for files that have gone.
	sweepInterval = time.Minute
	// jobOverhead is the time that even an empty segment takes to build.
	jobOverhead = 50 * time.Millisecond
)

// FillerOptions configures a Filler.
type FillerOptions[S any] struct {
	// Build writes the job's file and returns its splits in the order of their rows, and how many each has.
	Build func(context.Context, Job[S]) (order []Split, counts []int64, err error)
	// Outdated returns those of a table's splits that it no longer has.
	Outdated func(ctx context.Context, table string, splits []Split) map[Split]bool
	// BytesPerSecond is a first guess at how fast Build gets through a source.
	BytesPerSecond float64
	// Done, if set, is told how each build ended.
	Done func(table string, job Job[S], took time.Duration, err error)
}

// A Filler builds segments, one at a time, for what queries have missed.
//
// Filling costs several scans' worth of time, and queries go first. So a fill
// waits for a pause and takes only spare processor time, until it is earned:
// until queries have spent as long on the source as the fill will take. That is
// the ski-rental rule, and never costs more than twice the best choice.
type Filler[S any] struct {
	cache   *Columns
	options FillerOptions[S]
	wake    chan struct{}
	turn    chan struct{} // holds a token while a segment is built
	growths *Memory[string, float64]

	mu             sync.Mutex
	backlogs       map[string]*backlog[S]
	active         *attempt[S]
	failed         map[string]time.Time
	bytesPerSecond float64
	missing        int // queries that are reading what could be cached
	lastMiss       time.Time
}

// An attempt is a backlog that is being worked on.
type attempt[S any] struct {
	*backlog[S]
	urgent bool
	cancel context.CancelCauseFunc
	done   chan struct{}
}

var (
	errMakeWay = fmt.Errorf("%w: a more urgent fill took over", context.Canceled)
	errFlushed = fmt.Errorf("%w: the table was flushed", context.Canceled)
)

// NewFiller returns a filler that works while Run runs.
func NewFiller[S any](cache *Columns, options FillerOptions[S]) *Filler[S] {
	return &Filler[S]{
		cache: cache, options: options, bytesPerSecond: options.BytesPerSecond,
		wake: make(chan struct{}, 1), turn: make(chan struct{}, 1),
		backlogs: map[string]*backlog[S]{}, failed: map[string]time.Time{}, growths: NewMemory[string, float64](4 << 20),
	}
}

// Pending is the number of tables that are waiting to be filled, or being filled.
func (f *Filler[S]) Pending() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.backlogs)
}

// Missing records that a query has begun to read from sources. The caller must
// call ended, and say whether the query got to its end: one that was abandoned
// says nothing of what is worth caching.
func (f *Filler[S]) Missing(demands []Demand[S]) (ended func(complete bool)) {
	if len(demands) == 0 || f.cache.options.Budget == 0 {
		return func(bool) {}
	}
	began := time.Now()
	f.mu.Lock()
	defer f.mu.Unlock()
	f.missing++
	return func(complete bool) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.missing, f.lastMiss = f.missing-1, time.Now()
		if complete {
			f.charge(began, demands)
		}
	}
}

// charge adds a query's demands and time to the backlogs. It needs f.mu.
func (f *Filler[S]) charge(began time.Time, demands []Demand[S]) {
	total := 1.0
	for _, d := range demands {
		total += d.bytes()
	}
	for _, d := range demands {
		if time.Since(f.failed[d.Table]) < retryTime {
			continue
		}
		b := f.backlog(d.Table, began)
		b.add(d)
		b.cost = jobOverhead + time.Duration(b.neededBytes(f.cache.segmentsOf(d.Table))/f.bytesPerSecond*float64(time.Second))
		b.rent += time.Duration(float64(time.Since(began)) * d.bytes() / total)
	}

	var rent, cost time.Duration
	for _, b := range f.backlogs {
		rent, cost = rent+b.rent, cost+b.cost
	}
	for _, b := range f.backlogs {
		b.earned = b.earned || b.rent >= b.cost || rent >= cost
		if b.earned && f.active != nil && !f.active.urgent {
			f.active.cancel(errMakeWay) // a thread's priority cannot be raised again
		}
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

func (f *Filler[S]) backlog(table string, since time.Time) *backlog[S] {
	if f.backlogs[table] == nil {
		f.backlogs[table] = newBacklog[S](table, since)
	}
	return f.backlogs[table]
}

// Run fills the cache until ctx ends.
func (f *Filler[S]) Run(ctx context.Context) {
	sweep := time.NewTicker(sweepInterval)
	defer sweep.Stop()
	for ctx.Err() == nil {
		if f.step(ctx) {
			continue
		}
		var poll <-chan time.Time
		if f.Pending() > 0 {
			poll = time.After(quietTime / 2)
		}
		select {
		case <-ctx.Done():
		case <-f.wake:
		case <-poll:
		case <-sweep.C:
			f.Sweep(ctx)
		}
	}
}

// step builds one segment if any is due.
func (f *Filler[S]) step(ctx context.Context) bool {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	default:
		return false
	}
	f.mu.Lock()
	b := f.mostDue()
	if b == nil {
		f.mu.Unlock()
		return false
	}
	demand := b.demand()
	ctx, a := f.begin(ctx, b, b.earned)
	f.mu.Unlock()

	rest, err := f.fill(ctx, a, demand)

	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil:
		f.failed[b.table] = time.Now()
		delete(f.backlogs, b.table)
	case len(b.columns) <= len(demand.Columns): // else queries widened it meanwhile, and all is to do again
		b.remove(demand.Splits, rest)
		if len(b.splits) == 0 {
			delete(f.backlogs, b.table)
		}
	}
	f.end(a)
	return true
}

// mostDue returns the backlog that pays best among those that may be filled now.
func (f *Filler[S]) mostDue() (best *backlog[S]) {
	pause := time.Since(f.lastMiss)
	quiet := f.missing == 0 && pause >= quietTime || pause >= patience
	bestScore := -1.0
	for _, b := range f.backlogs {
		score := min(b.rent.Seconds()/b.cost.Seconds(), 1)
		if b.earned {
			score++
		}
		if (b.earned || quiet) && score > bestScore {
			best, bestScore = b, score
		}
	}
	return best
}

func (f *Filler[S]) begin(ctx context.Context, b *backlog[S], urgent bool) (context.Context, *attempt[S]) {
	ctx, cancel := context.WithCancelCause(ctx)
	f.active = &attempt[S]{b, urgent, cancel, make(chan struct{})}
	return ctx, f.active
}

func (f *Filler[S]) end(a *attempt[S]) {
	a.cancel(nil)
	close(a.done)
	f.active = nil
}

// Warm returns when all of the demand is cached, but for files that have changed.
func (f *Filler[S]) Warm(ctx context.Context, demand Demand[S]) error {
	for waiting := true; waiting; {
		f.mu.Lock()
		if f.active != nil && !f.active.urgent {
			f.active.cancel(errMakeWay)
		}
		f.mu.Unlock()
		select {
		case f.turn <- struct{}{}:
			waiting = false
		case <-time.After(quietTime):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	defer func() { <-f.turn }()

	f.mu.Lock()
	ctx, a := f.begin(ctx, newBacklog[S](demand.Table, time.Now()), true)
	f.mu.Unlock()
	var err error
	for len(demand.Splits) > 0 && err == nil {
		demand.Splits, err = f.fill(ctx, a, demand)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end(a)
	return err
}

// Flush drops a table's segments, and the fills that would bring them back.
func (f *Filler[S]) Flush(table string) {
	f.mu.Lock()
	delete(f.backlogs, table)
	delete(f.failed, table)
	a := f.active
	f.mu.Unlock()
	if a != nil && a.table == table {
		a.cancel(errFlushed)
		<-a.done
	}
	f.cache.Drop(f.cache.segmentsOf(table)...)
}

// Sweep drops the segments whose files have all changed or gone, and has those
// rewritten that lost many. Deleting a file causes no miss, so nothing else would.
func (f *Filler[S]) Sweep(ctx context.Context) {
	for _, s := range f.cache.segments() {
		outdated := f.options.Outdated(ctx, s.Table, s.Splits)
		switch live := s.where(func(split Split) bool { return !outdated[split] }).share(); {
		case live == 0:
			f.cache.Drop(s)
		case live < minLiveShare:
			f.mu.Lock()
			f.backlog(s.Table, time.Now())
			f.mu.Unlock()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.failed, func(_ string, at time.Time) bool { return time.Since(at) > retryTime })
}
