package coordinator

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/rewrite"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/scheduler"
)

// An earlier query is one whose result may be cached, and may contain that of another.
type earlier struct {
	// text is shown to no other user.
	etag, text, user string
	tree             *sqltree.Query
	tables           []rewrite.Table
	bound            *binding
	// described sets stored, which stays nil if the result is of no such use, and the query for the types of its frames.
	described sync.Once
	stored    *rewrite.Stored
	prototype string
}

// maxEarlier is how many queries on the same snapshots a new one is compared with.
const maxEarlier = 8

// earlierKey is empty for a query that is not worth answering from another's result.
func (c *Coordinator) earlierKey(q *query, call invocation) string {
	var ids []string
	var bytes int64
	for slot, table := range q.rewriteTables() {
		ids, bytes = append(ids, table.ID), bytes+q.snapshots[slot].Scan.TableBytes()
	}
	if !call.reuse || ids == nil || bytes < c.options.Limits.DivideBytes || !q.deterministic() || q.ReadsContext {
		return ""
	}
	return fmt.Sprintf("%q %q %d", slices.Sorted(slices.Values(ids)), call.session.TimeZone, call.session.Client)
}

func (c *Coordinator) remember(q *query, bound *binding, call invocation, text Statement) {
	key := c.earlierKey(q, call)
	if key == "" || call.resultKey == "" {
		return
	}
	e := &earlier{etag: call.resultKey, text: text.Text, user: call.session.User, tree: q.Query, tables: q.rewriteTables(), bound: bound}
	if text.Substrait {
		e.text = "a Substrait plan"
	}
	known, _ := c.earlier.Get(key)
	known = slices.DeleteFunc(slices.Clone(known), func(other *earlier) bool { return other.etag == e.etag })
	known = append(known[max(len(known)+1-maxEarlier, 0):], e)
	var size int64
	for _, e := range known {
		size += treeBytesPerTextByte*int64(len(e.text)) + 4*int64(len(e.bound.schemaBytes))
	}
	c.earlier.Put(key, known, size)
}

// changedInTransit has the types that a client's frames do not give back exactly.
var changedInTransit = regexp.MustCompile(`VARIANT|INTERVAL|UNION|TIME WITH|GEOMETRY|NULL|TUPLE|BIT|BIGNUM|AGGREGATE_STATE`)

func (e *earlier) describe(k planningKernel) {
	lowered, err := rewrite.Lower(e.tree, e.tables, k)
	if err != nil {
		return
	}
	stored := lowered.Describe(lowered.Relation)
	if stored == nil || slices.ContainsFunc(stored.Types, changedInTransit.MatchString) {
		return
	}
	_, types, err := k.Columns(e.bound.Before + lowered.Prototype(lowered.Columns) + e.bound.After)
	columns := make([]*clusterpb.Column, len(types))
	for i, t := range types {
		columns[i] = &clusterpb.Column{Name: connector.StoredName(i), Type: t}
	}
	if err == nil {
		e.stored, e.prototype = stored, connector.NullRow(columns)
	}
}

// loadCost is about how many bytes of a table are read in the time that one of a result is loaded.
const loadCost = 8

// fromEarlier returns a plan that reads nothing but a cached result, and what to call that. The plan is nil if there is none.
func (c *Coordinator) fromEarlier(ctx context.Context, q *query, bound *binding, call invocation) (best *planner.Plan, use string) {
	known, _ := c.earlier.Peek(c.earlierKey(q, call))
	k := c.planningKernel(ctx, q, bound)
	lower := sync.OnceValues(func() (rewrite.Query, error) { return c.lower(ctx, q, bound) })
	worth := sync.OnceValue(func() int64 { return planner.BytesRead(c.planRequest(ctx, q, bound)) / loadCost })
	var least int64
	for _, e := range known {
		if e.etag == call.resultKey { // it is the same query
			continue
		}
		if e.described.Do(func() { e.describe(k) }); e.stored == nil {
			continue
		}
		lowered, err := lower()
		if err != nil {
			return nil, ""
		}
		sql, ok := onlyOnto(lowered, e.stored, bound.Output)
		if !ok {
			continue
		}
		parts, bytes := c.scheduler.Kept(ctx, e.etag)
		if parts == nil || best != nil && bytes >= least || c.options.Limits.DivideBytes > 0 && bytes > worth() || k.Conforms(sql.Fill([]string{e.prototype})) != nil {
			continue
		}
		input := stage.Input{Result: &clusterpb.Exchange{Prototype: e.prototype, Outputs: parts, Schema: e.bound.schemaBytes}}
		best, use, least = planner.OnResult(sql, input, q.Ordered()), "the cached result of another user's query", bytes
		if e.user == call.session.User {
			use = fmt.Sprintf("the cached result of %.200s", strings.Join(strings.Fields(e.text), " "))
		}
	}
	return best, use
}

// onlyOnto returns a query's SQL on stored rows, in slot 0, unless it would read a table too.
func onlyOnto(lowered rewrite.Query, stored *rewrite.Stored, output kernel.Output) (_ sqltree.Template, ok bool) {
	relation, ok := lowered.Onto(lowered.Relation, stored, false)
	if !ok {
		return sqltree.Template{}, false
	}
	tree := lowered.Print(relation, nil, rewrite.Leaves{
		Slot: func(*algebra.Scan) int { ok = false; return 0 },
		Rows: func(positions []int) *sqltree.Query {
			values := []sqltree.Expr{}
			for _, i := range positions {
				values = append(values, sqltree.CastLike(&sqltree.Column{Path: []string{connector.StoredName(i)}}, stored.Types[i]))
			}
			return sqltree.SelectFrom(&sqltree.Scan{Alias: sqltree.Alias{Name: "source"}}, append(values, sqltree.True())...)
		},
	})
	return sqltree.Print(tree).Wrap(output.Before, output.After), ok
}

// startOnEarlier returns nil if the query has to read its tables.
func (c *Coordinator) startOnEarlier(ctx context.Context, q *query, bound *binding, call invocation) *Result {
	plan, _ := c.fromEarlier(ctx, q, bound, call)
	if plan == nil {
		return nil
	}
	workers, err := c.scheduler.Await(ctx)
	work := c.work(plan, workers, q, bound, call)
	work.Instead = func(ctx context.Context) (scheduler.Placement, error) {
		own := call
		own.oneEndpoint = true
		_, work, err := c.planBound(ctx, q, bound, own)
		if err != nil {
			return scheduler.Placement{}, err
		}
		placements, err := c.scheduler.Start(ctx, work)
		if err != nil {
			return scheduler.Placement{}, err
		}
		return placements[0], nil
	}
	var result *Result
	if err == nil {
		result, err = c.startWork(ctx, plan, work)
	}
	if err != nil {
		c.options.Log.Debug("a cached result could not be read", zap.Error(err))
	}
	return result
}
