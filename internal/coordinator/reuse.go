package coordinator

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/scheduler"
)

// An identity is what can be said of a query's result without running it.
type identity struct {
	// etag is a digest of all that the result depends on. It is empty if that is
	// more than the query and its tables' versions, or if those cannot be trusted yet.
	etag    string
	result  *arrow.Schema
	schema  []byte
	ordered bool
	// tables has each name that the query looked up, and what that was then.
	tables []namedTable
}

type namedTable struct {
	// owner is as in an invocation.
	owner                access.Owner
	object               access.Object
	needs                access.Privileges
	from                 catalog.Place
	path                 []string
	at                   connector.Moment
	location, snapshotID string
}

func (t namedTable) isLike(other namedTable) bool {
	return t.owner == other.owner && t.object == other.object && t.from == other.from && t.at == other.at && slices.Equal(t.path, other.path)
}

// A repeatKey is a request as it was sent.
type repeatKey struct {
	Statement
	session Session
	values  string
}

func repeatKeyOf(text Statement, call invocation) repeatKey {
	var values strings.Builder
	for _, name := range call.parameters {
		fmt.Fprintf(&values, "%q ", sqltree.Print(call.values[name]).Text)
	}
	call.session.ID, call.session.Transaction, call.session.Version, call.session.Until = "", "", 0, 0
	return repeatKey{text, call.session, values.String()}
}

// answer runs a query unless the client, or a worker, has its result already.
func (c *Coordinator) answer(ctx context.Context, request Request, call invocation) (*Result, error) {
	key := repeatKeyOf(request.Statement, call)
	if known, ok := c.repeats.Get(key); ok && call.stillHolds(known) {
		if result := c.recall(ctx, known, request, call); result != nil {
			return result, nil
		}
	}

	q, bound, err := c.bindWith(ctx, call.query, call)
	if err != nil {
		return nil, err
	}
	id := c.identify(ctx, q, bound, call.session)
	if id.etag != "" && !q.unrepeatable {
		c.repeats.Put(key, id, int64(len(key.Text)+len(key.values)+4*len(id.schema)+256*len(id.tables)))
	}
	if id.etag != "" && call.reuse {
		defer c.takeTurn(ctx, id.etag)()
	}
	if result := c.recall(ctx, id, request, call); result != nil {
		return result, nil
	}
	if call.reuse {
		call.resultKey = id.etag
	}
	result := c.startOnEarlier(ctx, q, bound, call)
	if result == nil {
		if result, err = c.startOnViews(ctx, q, bound, call); err != nil {
			return nil, err
		}
	}
	if id.etag != "" {
		result.ETag = id.etag
		c.remember(q, bound, call, request.Statement)
	}
	return result, nil
}

// repeated returns what is known of a query without parameters that has run before, if that still holds.
func (c *Coordinator) repeated(text Statement, call invocation) *identity {
	if len(call.parameters) > 0 || call.command != nil {
		return nil
	} else if known, ok := c.repeats.Get(repeatKeyOf(text, call)); ok && call.stillHolds(known) {
		return known
	}
	return nil
}

// stillHolds looks a query's tables up again. That is all that a repeat costs, so
// any check of who may read a table belongs in the lookup.
func (call invocation) stillHolds(id *identity) bool {
	lookup := call.lookup
	for _, was := range id.tables {
		if was.at == (connector.Moment{}) {
			lookup.In(was.from).Expect(was.path)
		}
	}
	return !slices.ContainsFunc(id.tables, func(was namedTable) bool {
		rights, err := rightsOf(call.txn, was.owner)
		return err != nil || !lookup.In(was.from).As(rights).Holds(was.path, was.at, was.location, was.snapshotID)
	})
}

func (c *Coordinator) identify(ctx context.Context, q *query, bound *binding, session Session) *identity {
	id := &identity{result: bound.Schema, schema: bound.schemaBytes, ordered: q.Ordered(), tables: q.lookups}
	if q.ReadsClock || !q.deterministic() || slices.ContainsFunc(q.snapshots, func(s *connector.Snapshot) bool { return !clusterpb.Settled(s.Scan.Splits) }) {
		return id
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %x %q %t %q", release.Version, kernel.Version(), c.canonical(ctx, q, bound), id.schema, id.ordered, session.TimeZone)
	if q.ReadsContext {
		fmt.Fprintf(digest, " %q %q %q", session.User, session.Catalog, session.Schema)
	}
	for slot, table := range q.tables {
		fmt.Fprintf(digest, " %q %q", table.Location(), q.snapshots[slot].ID)
	}
	id.etag = hex.EncodeToString(digest.Sum(nil)[:20])
	return id
}

// canonical is the same for two queries only if they give the same rows from the same slots.
func (c *Coordinator) canonical(ctx context.Context, q *query, bound *binding) [sha256.Size]byte {
	bound.canonical.Do(func() {
		// It is shared, so it must not depend on this caller staying.
		ctx, cancel := withBindTimeout(context.WithoutCancel(ctx))
		defer cancel()
		columns := make([][]*clusterpb.Column, len(q.snapshots))
		for slot, snapshot := range q.snapshots {
			columns[slot] = snapshot.Scan.Columns
		}
		bound.canonicalSum = sha256.Sum256([]byte(planner.Canonical(q.Resolved, q.template, columns, c.planningKernel(ctx, q, bound))))
	})
	return bound.canonicalSum
}

// deterministic reports whether the query's rows depend on nothing but its tables and what it asks
// of the context, which has the clock.
func (q *query) deterministic() bool {
	if q.Volatile || q.ReadsOwnClock || q.isUnversioned() {
		return false
	}
	// The kernel gives such a time the offset that its zone has today.
	return !q.NamesZonedTime && !slices.ContainsFunc(q.snapshots, func(s *connector.Snapshot) bool {
		return slices.ContainsFunc(s.Scan.Columns, func(c *clusterpb.Column) bool { return strings.Contains(c.Type, "TIME WITH TIME ZONE") })
	})
}

// recall returns nil if the query has to run.
func (c *Coordinator) recall(ctx context.Context, id *identity, request Request, call invocation) *Result {
	if id.etag == "" {
		return nil
	}
	result := &Result{QueryID: rand.Text(), ETag: id.etag, Schema: id.schema, Ordered: id.ordered, Reused: true}
	if result.NotModified = slices.Contains(request.KnownETags, id.etag); result.NotModified {
		return result
	}
	if !call.reuse {
		return nil
	}
	q := scheduler.Query{ResultKey: id.etag, User: call.session.User, Began: call.began, Limit: c.options.MaxQueryTime}
	placements, found := c.scheduler.Reuse(ctx, q, call.oneEndpoint)
	if result.Endpoints = endpointsAt(placements); !found {
		return nil
	}
	return result
}

// A turn is a query that is starting.
type turn struct {
	over chan struct{}
	// abandoned is set before over is closed.
	abandoned bool
}

// takeTurn waits for a query with the same etag to have started, if one is starting. If its
// client leaves, one of those who waited takes its place. If it fails, all go on together.
func (c *Coordinator) takeTurn(ctx context.Context, etag string) (done func()) {
	own := &turn{over: make(chan struct{})}
	for {
		other, taken := c.starting.LoadOrStore(etag, own)
		if !taken {
			return func() {
				c.starting.Delete(etag)
				own.abandoned = ctx.Err() != nil
				close(own.over)
			}
		}
		select {
		case <-other.(*turn).over:
			if other.(*turn).abandoned {
				continue
			}
		case <-ctx.Done():
		}
		return func() {}
	}
}
