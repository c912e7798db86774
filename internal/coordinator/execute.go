package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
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
	// Batch, if set, stands for Values. A query then gives its rows for each row of that in turn.
	Batch *Batch
	// OneEndpoint is for clients that read only the first.
	OneEndpoint bool
	// ForEffect runs a change or a command, such as CALL, and returns no rows. It refuses a query.
	ForEffect bool
	// NoCache computes all of the result anew, and keeps none of it.
	NoCache bool
	// KnownETags are those of the results that the client has.
	KnownETags []string

	// inScript lets ForEffect run a query, for the errors that it may meet.
	inScript bool
}

// A Result is a query that has begun. Its rows are those of all its endpoints.
type Result struct {
	// Update is set, and nothing else but Count, for a statement that changed things and has no RETURNING.
	Update bool
	Count  int64
	// Session, if set, is the caller's from now on, with Update or without.
	Session *Session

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
	result, err := c.executeOne(ctx, request)
	if err == nil && result.Session != nil {
		if err = c.sessions.save(ctx, *result.Session, request.Session.Version); err != nil {
			c.abandon(result)
		}
	}
	return result, err
}

func (c *Coordinator) executeOne(ctx context.Context, request Request) (*Result, error) {
	s, err := c.parse(ctx, request.Statement)
	if err != nil {
		return nil, err
	} else if s.script != nil {
		return c.executeScript(ctx, request, s.script)
	}
	call := invocation{statement: s, session: request.Session.WithDefaults(), oneEndpoint: request.OneEndpoint, reuse: !request.NoCache, inScript: request.inScript, began: time.Now()}
	if call.statement, call.values, err = s.withValues(request); err != nil {
		return nil, err
	} else if s.write != nil {
		return c.executeWrite(ctx, request, call)
	}
	if s.command == nil && request.ForEffect && !request.inScript {
		return nil, fault.User.Errorf("this statement is a query, so it must be run as one and not as an update")
	}
	// A file that changed before any row left costs only another attempt, on a new listing.
	for attempt := 1; ; attempt++ {
		var result *Result
		err := c.read(ctx, call, func(call invocation) (err error) {
			result, err = c.attempt(ctx, request, call)
			return err
		})
		if fault.ClassOf(err) != fault.Conflict || attempt == maxAttempts || errors.Is(err, errUnsettled) {
			return result, err
		}
		c.options.Log.Info("running a query again", zap.Error(err))
	}
}

const maxAttempts = 3

// read gives do a view of the catalog, as the session's transaction has it if there is one.
func (c *Coordinator) read(ctx context.Context, call invocation, do func(invocation) error) (err error) {
	within, release, err := c.transactions.enter(ctx, call.session)
	if err != nil {
		return err
	}
	txn := c.warehouse.Begin(ctx, within.txn())
	release()
	defer txn.End()
	err = c.see(ctx, &call, txn)
	defer func() {
		if call.lookup.Close(); fault.ClassOf(err) == fault.Conflict {
			call.lookup.DoubtAll()
		}
	}()
	if err != nil {
		return err
	}
	return do(call)
}

func (c *Coordinator) attempt(ctx context.Context, request Request, call invocation) (*Result, error) {
	if call.command == nil && request.ForEffect {
		return &Result{Update: true}, c.dryRun(ctx, call.query, call)
	} else if call.command == nil {
		return c.answerAhead(ctx, request, call)
	}
	rows, err := call.command.run(c, ctx, call)
	if err != nil || request.ForEffect {
		return &Result{Update: true}, err
	}
	call.began = time.Now() // the work is done, whatever it took
	tree := sqltree.Rows(call.command.columns, rows)
	if call.filter != nil {
		tree = &sqltree.Query{Body: &sqltree.Select{Items: []sqltree.Item{{Expr: &sqltree.Star{}}}, From: &sqltree.Derived{Query: tree}, Where: call.filter}}
	}
	return c.start(ctx, fixed(tree), call)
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
	early.lookup, early.values, early.views = hasty, maps.Clone(call.values), map[viewKey]*query{}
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

// see gives the invocation a new lookup, which its caller must close. After an error that finds nothing.
func (c *Coordinator) see(ctx context.Context, call *invocation, txn *warehouse.Txn) error {
	call.txn, call.views, call.owner = txn, map[viewKey]*query{}, c.ownerOf(call.session)
	rights, err := rightsOf(txn, call.owner)
	call.caller.owner, call.caller.rights = call.owner, rights
	call.lookup = c.catalogs.Lookup(ctx, catalog.Place{Catalog: call.session.Catalog, Schema: call.session.Schema}, txn, rights)
	return err
}

// text returns the value of a string, or of a parameter that is one.
func (call invocation) text(e sqltree.Expr) (value string, ok bool) {
	if parameter, isParameter := e.(*sqltree.Parameter); isParameter {
		e = call.values[parameter.Name]
	}
	literal, ok := e.(*sqltree.Literal)
	if !ok || literal.Kind != sqltree.StringLiteral {
		return "", false
	}
	return literal.Text, true
}

// An invocation is one run of a statement.
type invocation struct {
	*statement
	session Session
	// lookup has the rights of owner, which are the caller's except within a view.
	lookup *catalog.Lookup
	owner  access.Owner
	caller struct {
		owner  access.Owner
		rights access.Rights
	}
	values      map[string]sqltree.Expr
	oneEndpoint bool
	txn         *warehouse.Txn
	given       snapshotsByNode
	// views has those that have been expanded, and within those that are being.
	views  map[viewKey]*query
	within []string
	// describes is for one that is prepared, and will not run.
	describes bool
	inScript  bool
	// reuse allows fragments and stored rows, and resultKey, if set, is what to keep the result under.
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
	return c.startWork(ctx, plan, q)
}

func (c *Coordinator) startWork(ctx context.Context, plan *planner.Plan, q scheduler.Query) (*Result, error) {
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
