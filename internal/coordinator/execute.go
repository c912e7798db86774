package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/scheduler"
)

// maxBindTime ends the binding of a query that slips past the limits on size.
const maxBindTime = 30 * time.Second

// A Request is a statement to run.
type Request struct {
	Session Session
	SQL     string
	// Values are for the parameters. They go by name if all have the name of one,
	// and otherwise by position.
	Values []sqltree.Item
	// OneEndpoint is for clients that read only the first.
	OneEndpoint bool
	// ForEffect runs a procedure and returns no rows. It refuses a query.
	ForEffect bool
}

// A Result is a query that has begun. Its rows are those of all its endpoints.
type Result struct {
	QueryID string
	// Schema is in IPC form.
	Schema    []byte
	Ordered   bool
	Endpoints []Endpoint
}

// An Endpoint is where one part of a result can be read.
type Endpoint struct {
	WorkerID, TaskID string
	// Location is empty for a worker that is reached only through the coordinator.
	Location string
}

// Execute starts a statement. A procedure has finished when it returns.
func (c *Coordinator) Execute(ctx context.Context, request Request) (*Result, error) {
	session := request.Session.WithDefaults()
	s, err := c.parse(ctx, request.SQL)
	if err != nil {
		return nil, err
	}
	values, err := s.match(request.Values)
	if err != nil {
		return nil, err
	}
	tree := s.query
	if s.procedure != nil {
		if tree, err = c.call(ctx, s, session, values); err != nil || request.ForEffect {
			return nil, err
		}
	} else if request.ForEffect {
		return nil, fault.User.Errorf("this statement is a query, so it must be run as one and not as an update")
	}

	q, bound, err := c.bind(ctx, tree, session, values)
	if fault.ClassOf(err) == fault.User && narrowIntegers(values) {
		q, bound, err = c.bind(ctx, tree, session, values)
	}
	if err != nil {
		return nil, err
	}
	plan := planner.New(q.Resolved, q.snapshots, bound.reads)
	sql := q.template.Wrap(bound.Before, bound.After)
	stage := scheduler.Stage{Task: &clusterpb.Task{
		Text: sql.Text, Slots: sql.Slots, Scans: plan.Scans, Schema: bound.schemaBytes,
		TimeZone: session.TimeZone, Context: q.settings.Context,
		Unordered: plan.Unordered, Positional: plan.Positional, EarlyStopRows: plan.EarlyStopRows,
	}}
	if plan.Divisible && !request.OneEndpoint {
		stage.Divisible = q.snapshots[0]
	}
	placements, err := c.scheduler.Start(ctx, stage)
	if err != nil {
		return nil, err
	}
	result := &Result{QueryID: rand.Text(), Schema: bound.schemaBytes, Ordered: plan.Ordered}
	for _, p := range placements {
		result.Endpoints = append(result.Endpoints, Endpoint{p.Member.ID, p.TaskID, p.Member.Location})
	}
	c.options.Log.Debug("query started", zap.String("query_id", result.QueryID), zap.Int("endpoints", len(placements)))
	return result, nil
}

func (c *Coordinator) bind(ctx context.Context, tree *sqltree.Query, session Session, values map[string]sqltree.Expr) (*query, *binding, error) {
	q, err := c.resolve(ctx, tree, session, values)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := withBindTimeout(ctx)
	defer cancel()
	bound, err := c.binder.bind(ctx, q)
	if e, ok := errors.AsType[*kernel.Error](err); ok && e.Kind == "Binder" {
		// With every column in sight, the kernel can suggest the one that was meant.
		q.Mentions = planner.Mentions{}
		bound, err = c.binder.bind(ctx, q)
	}
	return q, bound, err
}

var errBindTime = fault.User.Errorf("the query is too complex: it was not planned within %v", maxBindTime)

func withBindTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, maxBindTime, errBindTime)
}
