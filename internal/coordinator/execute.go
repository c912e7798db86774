package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/catalog"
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
	Statement
	// Values are for the parameters. They go by name if all have the name of one,
	// and otherwise by position.
	Values []sqltree.Item
	// OneEndpoint is for clients that read only the first.
	OneEndpoint bool
	// ForEffect runs a command, such as CALL, and returns no rows. It refuses a query.
	ForEffect bool
	// NoCache computes all of the result anew, and keeps none of it.
	NoCache bool
	// KnownETags are those of the results that the client has.
	KnownETags []string
}

// A Result is a query that has begun. Its rows are those of all its endpoints.
type Result struct {
	QueryID string
	// ETag is the same for two results only if they are. With NotModified the
	// client has this one, and there are no endpoints.
	ETag        string
	NotModified bool
	// Reused says that no row is computed for this query.
	Reused bool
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

// Execute starts a statement. A command, and all but the last stage of a query, have finished when it returns.
func (c *Coordinator) Execute(ctx context.Context, request Request) (*Result, error) {
	s, err := c.parse(ctx, request.Statement)
	if err != nil {
		return nil, err
	}
	call := invocation{statement: s, session: request.Session.WithDefaults(), oneEndpoint: request.OneEndpoint, reuse: !request.NoCache, began: time.Now()}
	if call.values, err = s.match(request.Values); err != nil {
		return nil, err
	}
	if s.command == nil && request.ForEffect {
		return nil, fault.User.Errorf("this statement is a query, so it must be run as one and not as an update")
	}
	// A file that changed before any row left costs only another attempt, on a new listing.
	for attempt := 1; ; attempt++ {
		result, err := c.attempt(ctx, request, call)
		if fault.ClassOf(err) != fault.Conflict || attempt == maxAttempts || errors.Is(err, errUnsettled) {
			return result, err
		}
		c.options.Log.Info("running a query again", zap.Error(err))
	}
}

const maxAttempts = 3

func (c *Coordinator) attempt(ctx context.Context, request Request, call invocation) (_ *Result, err error) {
	call.lookup = c.lookup(ctx, call.session)
	defer func() {
		if call.lookup.Close(); fault.ClassOf(err) == fault.Conflict {
			call.lookup.DoubtAll()
		}
	}()
	if call.command == nil {
		return c.answerAhead(ctx, request, call)
	}
	rows, err := call.command.run(c, ctx, call)
	if err != nil || request.ForEffect {
		return nil, err
	}
	call.began = time.Now() // the work is done, whatever it took
	return c.start(ctx, fixed(sqltree.Rows(call.command.columns, rows)), call)
}

// answerAhead starts a query on its tables' last snapshots while their stores are asked
// whether those are current, and starts it anew if they are not.
func (c *Coordinator) answerAhead(ctx context.Context, request Request, call invocation) (*Result, error) {
	hastyCtx, stop := context.WithCancel(ctx)
	defer stop()
	hasty, holds := call.lookup.Presume(hastyCtx, call.mentioned)
	if hasty == nil {
		return c.answer(ctx, request, call)
	}
	defer hasty.Close()
	confirmed, checked := false, make(chan struct{})
	go func() {
		defer close(checked)
		defer func() {
			if _ = recover(); !confirmed { // the second run meets a panic again, in the query's own call
				stop()
			}
		}()
		confirmed = holds()
	}()
	early := call
	early.lookup, early.values = hasty, maps.Clone(call.values)
	result, err := c.answer(hastyCtx, request, early)
	if <-checked; confirmed {
		if fault.ClassOf(err) == fault.Conflict {
			hasty.DoubtAll()
		}
		return result, err
	}
	c.abandon(result)
	return c.answer(ctx, request, call)
}

// abandon stops the tasks of a result that no client will get. It may be nil.
func (c *Coordinator) abandon(result *Result) {
	for i := 0; result != nil && i < len(result.Endpoints); i++ {
		c.scheduler.Cancel(result.Endpoints[i].TaskID)
	}
}

func (c *Coordinator) lookup(ctx context.Context, session Session) *catalog.Lookup {
	return c.catalogs.Lookup(ctx, catalog.Place{Catalog: session.Catalog, Schema: session.Schema})
}

// An invocation is one run of a statement.
type invocation struct {
	*statement
	session     Session
	lookup      *catalog.Lookup
	values      map[string]sqltree.Expr
	oneEndpoint bool
	// describes is for one that is prepared, and will not run.
	describes bool
	// reuse allows fragments, and resultKey, if set, is what to keep the result under.
	reuse     bool
	resultKey string
	began     time.Time
}

func (c *Coordinator) start(ctx context.Context, from source, call invocation) (*Result, error) {
	q, bound, err := c.bindWith(ctx, from, call)
	if err != nil {
		return nil, err
	}
	return c.startBound(ctx, q, bound, call)
}

func (c *Coordinator) startBound(ctx context.Context, resolved *query, bound *binding, call invocation) (*Result, error) {
	plan, q, err := c.planBound(ctx, resolved, bound, call)
	if err != nil {
		return nil, err
	}
	placements, err := c.scheduler.Start(ctx, q)
	if err != nil {
		return nil, err
	}
	result := &Result{QueryID: rand.Text(), ETag: rand.Text(), Schema: q.Schema, Ordered: plan.Ordered, Endpoints: endpointsAt(placements)}
	result.Reused = (len(plan.Stages) == 1 || plan.Stages[0].Inline) && !slices.ContainsFunc(placements, func(p scheduler.Placement) bool { return !p.Reused })
	c.options.Log.Debug("query started", zap.String("query_id", result.QueryID), zap.Int("stages", len(plan.Stages)), zap.Int("endpoints", len(placements)))
	return result, nil
}

func endpointsAt(placements []scheduler.Placement) (endpoints []Endpoint) {
	for _, p := range placements {
		endpoints = append(endpoints, Endpoint{p.Member.ID, p.TaskID, p.Member.Location})
	}
	return endpoints
}

// bindWith is bind for a statement that is to run.
func (c *Coordinator) bindWith(ctx context.Context, from source, call invocation) (*query, *binding, error) {
	q, bound, err := c.bind(ctx, from, call)
	if fault.ClassOf(err) == fault.User && narrowIntegers(call.values) {
		return c.bind(ctx, from, call)
	}
	return q, bound, err
}

func (c *Coordinator) bind(ctx context.Context, from source, call invocation) (*query, *binding, error) {
	q, err := c.resolve(ctx, from, call)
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
