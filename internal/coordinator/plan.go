package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/stats"
	"github.com/roost-sql/roost/internal/wire"
	"github.com/roost-sql/roost/scheduler"
)

// A planKey is all that a plan depends on.
type planKey struct {
	// binding stands for the query, its settings and its tables' columns.
	binding             *binding
	snapshots           string
	analyses            int64
	workers             int
	oneEndpoint, reuses bool
}

// dryRun runs a query to its end for the errors that it may meet, and drops its rows.
func (c *Coordinator) dryRun(ctx context.Context, from source, call invocation) error {
	q, bound, err := c.bindWith(ctx, from, call)
	if err != nil {
		return err
	}
	return c.dryRunBound(ctx, q, bound, call)
}

func (c *Coordinator) dryRunBound(ctx context.Context, q *query, bound *binding, call invocation) error {
	call.reuse, call.resultKey = false, ""
	_, work, err := c.planBound(ctx, q, bound, call)
	if err == nil {
		_, err = c.scheduler.Measure(ctx, work)
	}
	return err
}

// collect runs a query whose rows are for the coordinator itself.
func (c *Coordinator) collect(ctx context.Context, q *query, bound *binding, call invocation, take func(arrow.RecordBatch) error) error {
	call.oneEndpoint = true
	result, err := c.startBound(ctx, q, bound, call)
	if err != nil {
		return err
	}
	at := result.Endpoints[0]
	return wire.Decode(func(send func(*wire.Frame) error) error { return c.scheduler.Read(ctx, at.WorkerID, at.TaskID, send) }, take)
}

// planBound plans a query for the workers that there are now.
func (c *Coordinator) planBound(ctx context.Context, q *query, bound *binding, call invocation) (*planner.Plan, scheduler.Query, error) {
	workers, err := c.scheduler.Await(ctx)
	if err != nil {
		return nil, scheduler.Query{}, err
	}
	reuses := call.reuse && q.deterministic()
	var snapshots, versions strings.Builder
	for slot, snapshot := range q.snapshots {
		// By address, not by id: a snapshot with files too young to trust is new each time.
		fmt.Fprintf(&snapshots, "%q %p ", q.tables[slot], snapshot)
		fmt.Fprintf(&versions, "%q ", snapshot.ID)
	}
	key := planKey{bound, snapshots.String(), c.analyses.Version(), len(workers), call.oneEndpoint, reuses}
	plan, known := c.plans.Get(key)
	if !known {
		ctx, cancel := withBindTimeout(ctx)
		defer cancel()
		request := c.planRequest(ctx, q, bound)
		request.Workers, request.OneEndpoint, request.Reuses = len(workers), call.oneEndpoint, reuses
		bound.firstSnapshots.CompareAndSwap(nil, new(versions.String()))
		request.Recurs = *bound.firstSnapshots.Load() != versions.String()
		plan, err = planner.New(request)
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return nil, scheduler.Query{}, err
		}
		// With one worker and no fragments there is no choice to remember.
		if (len(workers) > 1 || reuses) && len(q.tables) > 0 && !q.isUnversioned() && q.settings.Context == nil {
			c.plans.Put(key, plan, sizeOf(plan, q))
		}
	}
	return plan, c.work(plan, workers, q, bound, call), nil
}

func (c *Coordinator) work(plan *planner.Plan, workers []scheduler.Member, q *query, bound *binding, call invocation) scheduler.Query {
	work := scheduler.Query{
		Stages: plan.Stages, Workers: workers, Schema: bound.schemaBytes, User: call.session.User,
		TimeZone: call.session.TimeZone, Context: q.settings.Context, Began: call.began, Limit: c.options.MaxQueryTime,
		Reuses: call.reuse && q.deterministic(), ResultKey: call.resultKey, Pin: q.pinning(),
	}
	for _, table := range q.tables {
		work.Tables, work.Unchecked = append(work.Tables, table.Location()), work.Unchecked || table.Options().Unchecked()
	}
	return work
}

// sizeOf is about the memory that a plan keeps alive: its operators, and its snapshots.
func sizeOf(plan *planner.Plan, q *query) (bytes int64) {
	const stageBytes, bytesPerTextByte = 64 << 10, 64
	for _, s := range plan.Stages {
		bytes += stageBytes + bytesPerTextByte*int64(len(strings.Join(s.SQL.Text, "")))
	}
	for _, snapshot := range q.snapshots {
		bytes += snapshot.Size()
	}
	return bytes
}

func (c *Coordinator) planRequest(ctx context.Context, q *query, bound *binding) planner.Request {
	request := planner.Request{
		Resolved: q.Resolved, Template: q.template, Output: bound.Output, Limits: c.options.Limits,
		Kernel: c.planningKernel(ctx, q, bound), TimeZone: q.settings.TimeZone,
	}
	for slot, table := range q.tables {
		request.Tables = append(request.Tables, planner.Source{
			Name: table.String(), Snapshot: q.snapshots[slot], Reads: bound.reads()[slot], Analysis: cmp.Or(c.analyses.Get(table.Location()), stats.FromSource(q.snapshots[slot])),
		})
	}
	return request
}
