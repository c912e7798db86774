// Package scheduler decides which worker runs what, and starts it there. It
// owns the set of workers, the placement of splits on them, and running work
// again when one is lost. It does not read SQL.
package scheduler

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	*Membership
	// preferences is keyed by a snapshot's id and the workers' ids.
	preferences *cache.Memory[string, map[string]preference]
	// endpoints is keyed by the id of the task that each began as.
	endpoints *cache.Memory[string, endpoint]
	// results has, by result key, the execution that last made each. None is ever changed.
	results *cache.Memory[string, *execution]
	// attempts has the ids of the attempts that are running their stages.
	attempts sync.Map
	// cleanups are the calls that no query waits for.
	cleanups sync.WaitGroup
	// ingesting is the bytes that workers hold of all ingests.
	ingesting atomic.Int64
}

// New returns a scheduler for these workers.
func New(members *Membership) *Scheduler {
	return &Scheduler{
		Membership:  members,
		preferences: cache.NewMemory[string, map[string]preference](64 << 20),
		endpoints:   cache.NewMemory[string, endpoint](64 << 20),
		results:     cache.NewSegmented[string, *execution](128<<20, nil),
	}
}

// Close hangs up on every worker.
func (s *Scheduler) Close() {
	s.Membership.Close()
	s.cleanups.Wait()
}

// Ended returns those of the queries whose stages are not running here.
func (s *Scheduler) Ended(queryIDs []string) []string {
	return slices.DeleteFunc(slices.Clone(queryIDs), func(id string) bool {
		_, running := s.attempts.Load(id)
		return running
	})
}

// Fetch implements cluster.Fetcher, for the workers that no other can reach.
func (s *Scheduler) Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error {
	member, err := s.find(request.GetOutput().GetWorkerId())
	if err != nil {
		return err
	}
	return member.Fetch(ctx, request, send)
}

// Warm caches every column of a table wherever queries will read it: all of it
// on each worker if everywhere is set, and else each worker's share.
func (s *Scheduler) Warm(ctx context.Context, snapshot *connector.Snapshot, everywhere bool) error {
	all := snapshot.Scan.With(snapshot.Scan.Splits, len(snapshot.Scan.Splits))
	all.Needed = slices.DeleteFunc(all.AllColumns(), func(j int32) bool { return all.Columns[j].Problem != "" })
	return s.withWorkers(ctx, func(members []Member) error {
		whole := s.withPeers(snapshot, all, members)
		for w := range members {
			members[w].Busy = false
		}
		shares := s.shares(snapshot, whole, members)
		return s.each(ctx, members, func(ctx context.Context, w int) error {
			if everywhere && len(members) > 1 {
				if err := members[w].Warm(ctx, whole); fault.ClassOf(err) != fault.Resources {
					return err
				}
			}
			return members[w].Warm(ctx, shares[w])
		})
	})
}

// Flush drops a table from every worker's cache.
func (s *Scheduler) Flush(ctx context.Context, tableLocation string) error {
	return s.withWorkers(ctx, func(members []Member) error {
		members = append(members, s.Caches()...)
		return s.each(ctx, members, func(ctx context.Context, w int) error { return members[w].Flush(ctx, tableLocation) })
	})
}

// Reading returns the files that results which are still to be read may need.
func (s *Scheduler) Reading(ctx context.Context) (map[string]bool, error) {
	members := s.Present()
	lists := make([][]string, len(members))
	err := s.each(ctx, members, func(ctx context.Context, w int) (err error) {
		lists[w], err = members[w].Reading(ctx)
		return err
	})
	paths := map[string]bool{}
	for _, path := range slices.Concat(lists...) {
		paths[path] = true
	}
	return paths, err
}

// Statuses asks every worker for its figures.
func (s *Scheduler) Statuses(ctx context.Context) (members []Member, statuses []*clusterpb.NodeStatus, err error) {
	for attempt := 1; attempt == 1 || isLoss(err) && attempt <= maxAttempts; attempt++ {
		members = append(s.Live(), s.Caches()...)
		statuses = make([]*clusterpb.NodeStatus, len(members))
		err = s.each(ctx, members, func(ctx context.Context, w int) (err error) {
			statuses[w], err = members[w].Status(ctx)
			return err
		})
	}
	return members, statuses, err
}

// maxAttempts bounds how often work is placed anew while workers keep failing.
const maxAttempts = 8

// withWorkers calls do again, on the workers that are left, if it loses one.
func (s *Scheduler) withWorkers(ctx context.Context, do func([]Member) error) error {
	for attempt := 1; ; attempt++ {
		members, err := s.Await(ctx)
		if err != nil {
			return err
		}
		if err = do(members); !isLoss(err) || attempt == maxAttempts {
			return err
		}
	}
}

// each calls all workers at once.
func (s *Scheduler) each(ctx context.Context, members []Member, call func(ctx context.Context, w int) error) error {
	return together(len(members), func(w int) error {
		return s.call(ctx, members[w:w+1], func(ctx context.Context) error { return call(ctx, w) })
	})
}

// together runs n functions at once. Of their errors it returns one that is not a loss, if any is.
func together(n int, do func(i int) error) (worst error) {
	errs := make([]error, n)
	var others sync.WaitGroup
	for i := 1; i < n; i++ {
		others.Go(func() { errs[i] = do(i) })
	}
	if n > 0 {
		errs[0] = do(0)
	}
	others.Wait()
	for _, err := range errs {
		if err != nil && (worst == nil || isLoss(worst)) {
			worst = err
		}
	}
	return worst
}
