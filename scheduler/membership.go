package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
)

const (
	// callTimeout bounds a call that a healthy worker answers at once.
	callTimeout = 5 * time.Second
	// joinWait is how long a query waits in a cluster with no workers, as it is
	// just after the coordinator restarts.
	joinWait = 3 * cluster.HeartbeatInterval
	// forgetTime is how long the results of a silent worker may still be asked for.
	forgetTime = time.Hour
)

// A Member is a worker as of its last heartbeat.
type Member struct {
	ID       string
	Location string
	Running  int
	Busy     bool
	cluster.Worker

	cacheOnly   bool
	incarnation string
	lastSeen    time.Time
	*presence
}

// A presence is one unbroken stay of a worker in the cluster.
type presence struct {
	// gone ends when the worker falls silent, fails a call or is replaced.
	gone    context.Context
	end     context.CancelCauseFunc
	silence *time.Timer
	leaving atomic.Bool
}

// present says that the worker can finish what it has. One that is leaving is not also live.
func (m *Member) present() bool { return m.presence != nil && m.gone.Err() == nil }

func (m *Member) live() bool { return m.present() && !m.leaving.Load() }

// A Dial returns the way to call a worker.
type Dial func(workerID, location string) (cluster.Worker, error)

// Membership is the set of workers. It is safe for concurrent use.
type Membership struct {
	dial    Dial
	timeout time.Duration
	log     *zap.Logger

	mu      sync.Mutex
	members map[string]*Member
	joined  chan struct{} // closed and replaced at each join
}

// NewMembership returns an empty cluster, which a worker leaves by being silent for timeout.
func NewMembership(dial Dial, timeout time.Duration, log *zap.Logger) *Membership {
	return &Membership{dial: dial, timeout: timeout, log: log, members: map[string]*Member{}, joined: make(chan struct{})}
}

// Heartbeat records a worker's report. A worker that is not in the cluster
// joins only if it can be called back.
func (ms *Membership) Heartbeat(ctx context.Context, report *clusterpb.HeartbeatRequest) error {
	ms.mu.Lock()
	var known Member
	if m := ms.members[report.WorkerId]; m != nil {
		if m.incarnation == report.Incarnation && m.present() {
			defer ms.mu.Unlock()
			if report.Leaving && !m.leaving.Swap(true) {
				ms.log.Info("worker is leaving", zap.String("worker", m.ID))
			}
			m.Running, m.Busy, m.lastSeen = int(report.RunningTasks), report.Busy, time.Now()
			m.silence.Reset(ms.timeout)
			return nil
		}
		known = *m
	}
	ms.mu.Unlock()
	if report.Leaving {
		return nil
	}
	return ms.join(ctx, report, known)
}

func (ms *Membership) join(ctx context.Context, report *clusterpb.HeartbeatRequest, known Member) (err error) {
	m := &Member{
		ID: report.WorkerId, Location: report.Location, Running: int(report.RunningTasks), Busy: report.Busy,
		Worker: known.Worker, incarnation: report.Incarnation, cacheOnly: report.CacheOnly,
	}
	// The same process keeps its connection, which may be relaying results.
	isNew := known.incarnation != m.incarnation
	if isNew {
		if known.live() && known.Location != m.Location && known.answers(ctx) == nil {
			return fault.User.Errorf("the worker at %s has the id %s already; was its state folder copied?", known.Location, m.ID)
		}
		if m.Worker, err = ms.dial(m.ID, m.Location); err != nil {
			return err
		}
	}
	if err := m.answers(ctx); err != nil {
		if isNew {
			m.hangUp()
		}
		return fault.User.Errorf("the coordinator cannot reach this worker at %s (%w); give it another address with --advertise", m.Location, err)
	}

	ms.mu.Lock()
	defer ms.mu.Unlock()
	for id, old := range ms.members {
		if id == m.ID {
			old.end(errors.New("it has restarted"))
		}
		if id == m.ID && old.Worker != m.Worker || id != m.ID && time.Since(old.lastSeen) > forgetTime {
			old.hangUp()
			delete(ms.members, id)
		}
	}
	m.lastSeen, m.presence, ms.members[m.ID] = time.Now(), &presence{}, m
	m.gone, m.end = context.WithCancelCause(context.Background())
	joined := *m
	m.silence = time.AfterFunc(ms.timeout, func() { ms.lose(joined, fmt.Errorf("it has been silent for %v", ms.timeout)) })
	close(ms.joined)
	ms.joined = make(chan struct{})
	ms.log.Info("worker joined", zap.String("worker", m.ID), zap.String("location", m.Location))
	return nil
}

// answers checks that the worker's location leads to the process that reported it.
func (m *Member) answers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	status, err := m.Status(ctx)
	if err == nil && status.Incarnation != m.incarnation {
		return fault.Unavailable.Errorf("another worker answers there")
	}
	return err
}

func (m *Member) hangUp() {
	if connection, remote := m.Worker.(*cluster.RemoteWorker); remote {
		_ = connection.Close() // it fails only if closed already
	}
}

// Live returns the workers that run tasks, in the order of their ids.
func (ms *Membership) Live() []Member {
	members, _ := ms.live(false)
	return members
}

// Caches is Live for the workers that only keep bytes.
func (ms *Membership) Caches() []Member {
	members, _ := ms.live(true)
	return members
}

// Present is Live with the workers that are leaving, and may still be serving results.
func (ms *Membership) Present() (members []Member) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.members {
		if m.present() && !m.cacheOnly {
			members = append(members, *m)
		}
	}
	return members
}

func (ms *Membership) live(cacheOnly bool) (members []Member, nextJoin <-chan struct{}) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.members {
		if m.live() && m.cacheOnly == cacheOnly {
			members = append(members, *m)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members, ms.joined
}

// Await is Live, but waits a little for a worker and never returns none.
func (ms *Membership) Await(ctx context.Context) ([]Member, error) {
	for {
		members, nextJoin := ms.live(false)
		if len(members) > 0 {
			return members, nil
		}
		select {
		case <-nextJoin:
		case <-time.After(joinWait):
			return nil, fault.Unavailable.Errorf("the cluster has no workers; start one with: roost worker --join HOST:PORT")
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// find returns a worker that has joined, even if it has since gone.
func (ms *Membership) find(workerID string) (Member, error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.members[workerID]; m != nil {
		return *m, nil
	}
	return Member{}, fault.Unavailable.Errorf("worker %s is not in the cluster; run the query again", workerID)
}

// lose takes a worker out until it is seen to answer again.
func (ms *Membership) lose(member Member, cause error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.members[member.ID]; m != nil && m.presence == member.presence && m.live() {
		ms.log.Warn("worker lost", zap.String("worker", m.ID), zap.Error(cause))
	}
	member.end(cause)
}

// A loss is a failure that work elsewhere can make up for.
type loss struct {
	member Member
	cause  error
}

func (l *loss) Error() string { return fmt.Sprintf("worker %s was lost: %v", l.member.ID, l.cause) }

// Unwrap gives a loss its class.
func (l *loss) Unwrap() error { return fault.Unavailable.Errorf("%w", l.cause) }

func isLoss(err error) bool {
	_, is := errors.AsType[*loss](err)
	return is
}

// call makes a call to the first of members, and cuts it short if any of them
// goes. Its error is then a loss, as it is if the worker does not answer.
func (ms *Membership) call(ctx context.Context, members []Member, do func(context.Context) error) error {
	callCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for _, m := range members {
		defer context.AfterFunc(m.gone, func() { cancel(context.Cause(m.gone)) })()
	}
	err := do(callCtx)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case fault.ClassOf(err) == fault.Unavailable && callCtx.Err() == nil:
		ms.lose(members[0], err)
	}
	for _, m := range members {
		if !m.present() {
			return &loss{m, context.Cause(m.gone)}
		}
	}
	return err
}

// Close hangs up on every worker.
func (ms *Membership) Close() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.members {
		m.silence.Stop()
		m.hangUp()
	}
	clear(ms.members)
}
