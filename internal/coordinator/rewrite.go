package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/rewrite"
	"github.com/roost-sql/roost/internal/warehouse"
	"github.com/roost-sql/roost/internal/wire"
)

// maxRewrites bounds the views that one query is rewritten onto.
const maxRewrites = 4

// ontoViews returns a query that reads materialized views where they save work, or else q. It never uses stale rows.
func (c *Coordinator) ontoViews(ctx context.Context, q *query, bound *binding, call invocation) (*query, *binding) {
	if rewritten := c.rewritten(ctx, q, bound, call); rewritten != q {
		if rebound := c.bindAlike(ctx, rewritten, bound); rebound != nil {
			return rewritten, rebound
		}
	}
	return q, bound
}

// startOnViews starts what ontoViews would return. On small views binding takes as long as running, so it does both at once.
func (c *Coordinator) startOnViews(ctx context.Context, q *query, bound *binding, call invocation) (*Result, error) {
	switch rewritten := c.rewritten(ctx, q, bound, call); {
	case rewritten == q:
	case rewritten.readsOnlySmallViews():
		// The worker gives no row unless the types are as promised.
		assumed := &binding{Output: bound.Output, schemaBytes: bound.schemaBytes, reads: allShown(standInsFor(rewritten))}
		result, err := c.startBound(ctx, rewritten, assumed, call)
		if c.bindAlike(ctx, rewritten, bound) != nil {
			return result, err
		}
		c.abandon(result)
		call.resultKey = "" // or it would wait for that result
	default:
		if rebound := c.bindAlike(ctx, rewritten, bound); rebound != nil {
			q, bound = rewritten, rebound
		}
	}
	return c.startBound(ctx, q, bound, call)
}

// rewritten returns q itself if no view is of use.
func (c *Coordinator) rewritten(ctx context.Context, q *query, bound *binding, call invocation) *query {
	if !call.reuse || len(q.tables) == 0 || q.ReadsOwnClock {
		return q
	}
	views, _ := call.txn.Relations("", warehouse.Materialized)
	views = slices.DeleteFunc(views, call.hides)
	for n := 0; n < maxRewrites && len(views) > 0; n++ {
		best, used := c.bestRewrite(ctx, views, q, bound, call)
		if best == nil {
			break
		}
		q, bound, views = best, &binding{Output: bound.Output}, slices.Delete(views, used, used+1)
	}
	return q
}

// bindAlike returns nil unless a rewritten query has the columns of the original.
func (c *Coordinator) bindAlike(ctx context.Context, rewritten *query, original *binding) *binding {
	bound, err := c.binder.bind(ctx, rewritten)
	if err != nil || bound.Before != original.Before || !slices.Equal(bound.names(), original.names()) || !wire.SameTypes(bound.Schema, original.Schema) {
		c.options.Log.Warn("a rewritten query did not bind as the original", zap.Strings("uses", rewritten.uses), zap.Error(err))
		return nil
	}
	return bound
}

// rowsRead is the measure by which a rewrite must be no worse.
func (q *query) rowsRead() (rows int64) {
	for _, snapshot := range q.snapshots {
		rows += snapshot.Rows()
	}
	return rows
}

// bestRewrite passes over a view that cannot be read, which can only cost time.
func (c *Coordinator) bestRewrite(ctx context.Context, views []*warehouse.Relation, q *query, bound *binding, call invocation) (best *query, used int) {
	lower := sync.OnceValues(func() (rewrite.Query, error) { return c.lower(ctx, q, bound) })
	for i, r := range views {
		if !q.readsTablesOf(ctx, r) {
			continue
		}
		m, err := c.materialized(ctx, r, call)
		if err != nil {
			continue
		}
		s, _ := c.standing(ctx, m, call, false)
		if s == nil || s.stored == nil {
			continue
		}
		rewritten := c.rewriteOnto(ctx, m, s, q, bound, lower)
		// With the threshold off, everything is taken to be worth it.
		better := rewritten != nil && (best == nil && (rewritten.rowsRead() <= q.rowsRead() || c.options.Limits.DivideBytes == 0) || best != nil && rewritten.rowsRead() < best.rowsRead())
		if better && (!s.grew() || c.takesNewRows(ctx, m, s, call)) {
			best, used = rewritten, i
		}
	}
	return best, used
}

// takesNewRows computes the view on them, once. One that it fails on, as a cast may, must not fail a query that guards against that row.
func (c *Coordinator) takesNewRows(ctx context.Context, m *materialized, s *standing, call invocation) bool {
	key, settled := fmt.Sprintf("%q %q %d", m.signature(), call.session.TimeZone, m.record.AsOf.UnixNano()), true
	for _, snapshot := range m.definition.snapshots {
		key, settled = key+" "+snapshot.ID, settled && clusterpb.Settled(snapshot.Scan.Splits)
	}
	if takes, known := c.trials.Get(key); known {
		return takes
	}
	q := m.newRows(s)
	bound, err := c.binder.bind(ctx, q)
	if err == nil {
		err = c.dryRunBound(ctx, q, bound, call)
	}
	if settled && (err == nil || fault.ClassOf(err) == fault.User) {
		c.trials.Put(key, err == nil, int64(len(key)))
	}
	return err == nil
}

func (q *query) readsTablesOf(ctx context.Context, r *warehouse.Relation) bool {
	properties, err := r.Properties(ctx)
	var locations []string
	if err != nil || json.Unmarshal([]byte(properties[tablesProperty]), &locations) != nil {
		return false
	}
	return len(locations) > 0 && !slices.ContainsFunc(locations, func(location string) bool {
		return !slices.ContainsFunc(q.tables, func(t catalog.Table) bool { return t.Location() == location })
	})
}

func (c *Coordinator) rewriteOnto(ctx context.Context, m *materialized, s *standing, q *query, bound *binding, lower func() (rewrite.Query, error)) *query {
	if m.layout != nil {
		lowered, err := lower()
		if err != nil {
			return nil
		}
		return m.answer(q, lowered, lowered.Relation, bound.names(), s)
	}
	sameTables := slices.EqualFunc(q.snapshots, m.definition.snapshots, func(a, b *connector.Snapshot) bool { return a.ID == b.ID && a.Scan.Location == b.Scan.Location })
	if !sameTables || c.canonical(ctx, q, bound) != c.canonical(ctx, m.definition, m.bound) {
		return nil
	}
	rewritten, _ := c.whole(ctx, m, q, bound.names(), s)
	return rewritten
}
