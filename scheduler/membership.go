package scheduler

import (
	"cmp"
	"context"
	"slices"
	"sync"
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

	incarnation string
	lastSeen    time.Time
	// out is set by a farewell or a failed call, until the worker is seen to answer.
	out bool
}

func (m *Member) live() bool { return !m.out && time.Since(m.lastSeen) < cluster.HeartbeatTimeout }

// A Dial returns the way to call a worker.
type Dial func(workerID, location string) (cluster.Worker, error)

// Membership is the set of workers. It is safe for concurrent use.
type Membership struct {
	dial Dial
	log  *zap.Logger

	mu      sync.Mutex
	members map[string]*Member
	joined  chan struct{} // closed and replaced at each join
}

// NewMembership returns an empty cluster.
func NewMembership(dial Dial, log *zap.Logger) *Membership {
	return &Membership{dial: dial, log: log, members: map[string]*Member{}, joined: make(chan struct{})}
}

// Heartbeat records a worker's report. A worker that is not in the cluster
// joins only if it can be called back.
func (ms *Membership) Heartbeat(ctx context.Context, report *clusterpb.HeartbeatRequest) error {
	ms.mu.Lock()
	var known Member
	if m := ms.members[report.WorkerId]; m != nil {
		if m.incarnation == report.Incarnation && (m.live() || report.Leaving) {
			defer ms.mu.Unlock()
			m.Running, m.Busy, m.lastSeen, m.out = int(report.RunningTasks), report.Busy, time.Now(), report.Leaving
			if report.Leaving {
				ms.log.Info("worker left", zap.String("worker", m.ID))
			}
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
		Worker: known.Worker, incarnation: report.Incarnation,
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
		if id == m.ID && old.Worker != m.Worker || id != m.ID && time.Since(old.lastSeen) > forgetTime {
			old.hangUp()
			delete(ms.members, id)
		}
	}
	m.lastSeen, ms.members[m.ID] = time.Now(), m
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

// Live returns the workers in the order of their ids.
func (ms *Membership) Live() []Member {
	members, _ := ms.live()
	return members
}

func (ms *Membership) live() (members []Member, nextJoin <-chan struct{}) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.members {
		if m.live() {
			members = append(members, *m)
		}
	}
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return members, ms.joined
}

// await is Live, but never returns an empty list.
func (ms *Membership) await(ctx context.Context) ([]Member, error) {
	for {
		members, nextJoin := ms.live()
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

// Find returns a worker that has joined, even if it has since fallen silent.
func (ms *Membership) Find(workerID string) (cluster.Worker, error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.members[workerID]; m != nil {
		return m.Worker, nil
	}
	return nil, fault.Unavailable.Errorf("worker %s is not in the cluster; run the query again", workerID)
}

// lost takes a worker out if err says that it did not answer, and reports whether so.
func (ms *Membership) lost(member Member, err error) bool {
	if class := fault.ClassOf(err); class != fault.Unavailable && class != fault.Timeout {
		return false
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	if m := ms.members[member.ID]; m != nil && m.incarnation == member.incarnation && !m.out {
		m.out = true
		ms.log.Warn("worker lost", zap.String("worker", m.ID), zap.Error(err))
	}
	return true
}

// Close hangs up on every worker.
func (ms *Membership) Close() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.members {
		m.hangUp()
	}
	clear(ms.members)
}
