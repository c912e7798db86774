// Package scheduler decides which worker runs what, and starts it there. It
// owns the set of workers and the placement of splits on them. It does not read
// SQL, and never sees a result.
package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
)

// A Stage is work that is ready to be placed.
type Stage struct {
	// Task does the whole stage. It has no id yet.
	Task *clusterpb.Task
	// Divisible, if set, is the table of Task's only scan, whose splits may be
	// shared out. Otherwise one worker does it all.
	Divisible *connector.Snapshot
}

// A Placement is a task that has been started.
type Placement struct {
	TaskID string
	Member Member
}

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	*Membership
	// preferences is keyed by a snapshot's id and the workers' ids.
	preferences *cache.Memory[string, map[string]preference]
}

// New returns a scheduler for these workers.
func New(members *Membership) *Scheduler {
	return &Scheduler{members, cache.NewMemory[string, map[string]preference](64 << 20)}
}

// Start starts a stage's tasks, at most one on each worker. It places them anew
// if a worker turns out to be gone.
func (s *Scheduler) Start(ctx context.Context, stage Stage) (placements []Placement, err error) {
	err = s.withWorkers(ctx, func(members []Member) error {
		tasks := s.assign(stage, members)
		err := s.each(ctx, members, func(w int) error {
			if tasks[w] == nil {
				return nil
			}
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			return members[w].Start(ctx, tasks[w])
		})
		placements = nil
		for w, task := range tasks {
			if task != nil {
				placements = append(placements, Placement{task.Id, members[w]})
			}
		}
		if err != nil {
			s.cancel(ctx, placements)
		}
		return err
	})
	return placements, err
}

func (s *Scheduler) cancel(ctx context.Context, placements []Placement) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout/5)
	defer cancel()
	var calls sync.WaitGroup
	for _, p := range placements {
		// A task that this misses is stopped soon for want of a reader.
		calls.Go(func() { _ = p.Member.Cancel(ctx, p.TaskID) })
	}
	calls.Wait()
}

// assign returns a task, or nil, for each worker.
func (s *Scheduler) assign(stage Stage, members []Member) []*clusterpb.Task {
	tasks := make([]*clusterpb.Task, len(members))
	scans := stage.Task.Scans
	switch {
	case len(members) == 1:
		tasks[0] = taskWith(stage.Task, scans...)
	case len(scans) == 0:
		tasks[leastLoaded(members, mathrand.IntN(len(members)))] = taskWith(stage.Task)
	case stage.Divisible != nil && len(scans[0].Splits) > 0:
		for w, share := range s.shares(stage.Divisible, scans[0], members) {
			if len(share.Splits) > 0 {
				tasks[w] = taskWith(stage.Task, share)
			}
		}
	default:
		largest := slices.MaxFunc(scans, func(a, b *clusterpb.Scan) int { return int(tableBytes(a) - tableBytes(b)) })
		w, cacheable := choose(home(largest, members), members)
		if !cacheable {
			scans = slices.Clone(scans)
			for i, scan := range scans {
				scans[i] = scan.With(scan.Splits, 0)
			}
		}
		tasks[w] = taskWith(stage.Task, scans...)
	}
	return tasks
}

// tableBytes does not depend on pruning, so the same tables always go to the same worker.
func tableBytes(scan *clusterpb.Scan) (bytes int64) {
	for _, column := range scan.Columns {
		bytes += column.Bytes
	}
	return bytes
}

// home is where a table is read whole.
func home(scan *clusterpb.Scan, members []Member) preference {
	return prefer([]item{{location: scan.Location}}, ids(members))[0]
}

// shares divides a scan of the snapshot, and returns each worker's part.
func (s *Scheduler) shares(snapshot *connector.Snapshot, scan *clusterpb.Scan, members []Member) []*clusterpb.Scan {
	preferences := s.preferencesOf(snapshot, ids(members))
	own, borrowed := make([][]*clusterpb.Split, len(members)), make([][]*clusterpb.Split, len(members))
	for i, split := range scan.Splits {
		if w, cacheable := choose(preferences[split.Location()], members); cacheable && i < int(scan.Cacheable) {
			own[w] = append(own[w], split)
		} else {
			borrowed[w] = append(borrowed[w], split)
		}
	}
	shares := make([]*clusterpb.Scan, len(members))
	for w := range members {
		shares[w] = scan.With(append(own[w], borrowed[w]...), len(own[w]))
	}
	return shares
}

// preferencesOf places all of a table's splits, pruned or not, so that a split
// goes to the same worker in every query.
func (s *Scheduler) preferencesOf(snapshot *connector.Snapshot, workerIDs []string) map[string]preference {
	key := snapshot.ID + " " + strings.Join(workerIDs, " ")
	if known, ok := s.preferences.Get(key); ok {
		return known
	}
	items, bytes := make([]item, len(snapshot.Scan.Splits)), len(key)
	for i, split := range snapshot.Scan.Splits {
		items[i] = item{split.Location(), split.Bytes}
		bytes += len(items[i].location) + 64
	}
	byLocation := make(map[string]preference, len(items))
	for i, p := range prefer(items, workerIDs) {
		byLocation[items[i].location] = p
	}
	s.preferences.Put(key, byLocation, int64(bytes))
	return byLocation
}

func ids(members []Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

func taskWith(t *clusterpb.Task, scans ...*clusterpb.Scan) *clusterpb.Task {
	return &clusterpb.Task{
		Id: rand.Text(), Scans: scans,
		Text: t.Text, Slots: t.Slots, Schema: t.Schema,
		TimeZone: t.TimeZone, Context: t.Context,
		Unordered: t.Unordered, Positional: t.Positional, EarlyStopRows: t.EarlyStopRows,
	}
}

// Warm caches every column of a table wherever queries will read it: each
// worker's share for divided scans and, if it fits, all of it at its home.
func (s *Scheduler) Warm(ctx context.Context, snapshot *connector.Snapshot) error {
	whole := snapshot.Scan.With(snapshot.Scan.Splits, len(snapshot.Scan.Splits))
	whole.Needed = whole.AllColumns()
	return s.withWorkers(ctx, func(members []Member) error {
		for w := range members {
			members[w].Busy = false
		}
		shares, homeWorker := s.shares(snapshot, whole, members), home(whole, members).first
		return s.each(ctx, members, func(w int) error {
			if w == homeWorker && len(members) > 1 {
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
		return s.each(ctx, members, func(w int) error { return members[w].Flush(ctx, tableLocation) })
	})
}

// Statuses asks every worker for its figures.
func (s *Scheduler) Statuses(ctx context.Context) (members []Member, statuses []*clusterpb.NodeStatus, err error) {
	err = s.withWorkers(ctx, func(live []Member) error {
		members, statuses = live, make([]*clusterpb.NodeStatus, len(live))
		return s.each(ctx, members, func(w int) (err error) {
			ctx, cancel := context.WithTimeout(ctx, callTimeout)
			defer cancel()
			statuses[w], err = members[w].Status(ctx)
			return err
		})
	})
	return members, statuses, err
}

var errWorkerLost = errors.New("a worker was lost")

// maxAttempts bounds how often work is placed anew while workers keep failing.
const maxAttempts = 4

// withWorkers calls do again, on the workers that are left, if it loses one.
func (s *Scheduler) withWorkers(ctx context.Context, do func([]Member) error) error {
	for attempt := 1; ; attempt++ {
		members, err := s.await(ctx)
		if err != nil {
			return err
		}
		if err = do(members); !errors.Is(err, errWorkerLost) || attempt == maxAttempts {
			return err
		}
	}
}

// each calls all workers at once, and takes out those that do not answer.
func (s *Scheduler) each(ctx context.Context, members []Member, call func(w int) error) error {
	errs := make([]error, len(members))
	one := func(w int) {
		if errs[w] = call(w); errs[w] != nil && ctx.Err() == nil && s.lost(members[w], errs[w]) {
			errs[w] = fault.Unavailable.Errorf("%w (%s): %w", errWorkerLost, members[w].ID, errs[w])
		}
	}
	var calls sync.WaitGroup
	for w := 1; w < len(members); w++ {
		calls.Go(func() { one(w) })
	}
	one(0)
	calls.Wait()
	return errors.Join(errs...)
}
