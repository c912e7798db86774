package planner

import (
	"errors"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A distributor finds the cheapest way to run one query on several workers. It
// goes up the operators, and keeps for each the best way of every kind.
type distributor struct {
	*algebra.Space
	Limits
	Kernel   Kernel
	workers  int
	timeZone string
	// These are as in Request.
	reuses, steady bool

	scans     []*stage.Scan // by slot
	tables    []stats.Table
	estimator *stats.Estimator
	// keyColumns are those that something joins, groups or partitions by.
	keyColumns algebra.Set

	anchors   map[algebra.Column]anchor
	questions []question

	types   map[string]string // by the text of a scalar
	planned map[algebra.Node]*ways
	ctes    map[*algebra.CTE]sharedCTE
	filters map[*algebra.Scan][]dynamicFilter
	// origins has the operator that each node of a way was made from.
	origins map[algebra.Node]algebra.Node
	// partials are the nodes of ways that are the first phase of an aggregate.
	partials map[algebra.Node]bool
	// looksUp says that some foreign table has a dynamic filter, which saves more than the costs show.
	looksUp bool
}

// manyRows is where a result is worth an endpoint on each worker, even if it could not be made again.
const manyRows = 1_000_000

// worthwhile is the share of the time on one worker that a plan must beat. Stages
// hide from the kernel what it would optimize, and take the time of more workers.
const worthwhile = 0.8

func newDistributor(r Request, scans []*stage.Scan) (*distributor, algebra.Query, error) {
	q, tables, err := r.lower(scans)
	return &distributor{
		Space: q.Space, Limits: r.Limits, Kernel: r.Kernel, workers: r.Workers, timeZone: r.TimeZone, reuses: r.Reuses, steady: r.steady,
		scans: scans, tables: tables, estimator: stats.NewEstimator(tables),
		anchors: map[algebra.Column]anchor{}, types: map[string]string{}, ctes: map[*algebra.CTE]sharedCTE{}, planned: map[algebra.Node]*ways{},
		filters: map[*algebra.Scan][]dynamicFilter{}, origins: map[algebra.Node]algebra.Node{}, partials: map[algebra.Node]bool{},
	}, q, err
}

// distribute returns the reason if the query should run whole.
func distribute(r Request, scans []*stage.Scan) (*Plan, error) {
	d, q, err := newDistributor(r, scans)
	if err != nil {
		return nil, err
	}
	result := d.relation(q.Relation)
	best := d.complete(result, false)
	if !r.OneEndpoint && algebra.OrderOf(q.Node) != algebra.SortOrder {
		// A lost endpoint can be made again only from the rows that the others were made from.
		recoverable := func(w *way) bool { return w.spread && (!w.variedBefore || result.Rows >= manyRows) }
		// Each endpoint costs the client a call, so a few rows are better in one.
		if spread := result.where(recoverable); len(spread) > 0 && cheapest(spread...).cost+stageCost*float64(d.DivideBytes)/2 < best.cost {
			best = cheapest(spread...)
		}
	}
	switch {
	case d.looksUp && best.cost < overLimit(0):
	case d.workers == 1:
		return nil, errors.New("there is one worker")
	case best.divides && (d.DivideBytes == 0 || best.cost < worthwhile*d.wholeCost(result.node)):
	case best.cost >= overLimit(0):
		return nil, errors.New("it counts on the order of its table's rows")
	default:
		return nil, errors.New("dividing it would cost more than it saves")
	}
	plan, err := d.cut(&draft{way: best, Estimate: result.Estimate, columns: q.Columns}, r.Output)
	if err != nil {
		return nil, err
	}
	plan.Ordered = sorts(r.Query)
	return plan, nil
}

// relation plans the query or one of its CTEs.
func (d *distributor) relation(r algebra.Relation) *ways {
	node := orderJoins(r.Node, d.estimator)
	d.keyColumns = d.keyColumns.Union(keyColumnsOf(node))
	d.findAnchors(node)
	return d.plan(node, algebra.SetOf(r.Columns...).Intersect(node.Output()), false)
}

func keyColumnsOf(root algebra.Node) algebra.Set {
	var columns []algebra.Column
	algebra.Walk(root, func(n algebra.Node) {
		switch n := n.(type) {
		case *algebra.Join:
			columns = append(columns, n.Uses()...)
		case *algebra.Apply:
			columns = slices.Concat(columns, n.Uses(), algebra.Free(n.Subquery))
		case *algebra.Filter:
			for _, c := range n.Conditions {
				if !n.Output().Covers(c.Refs) {
					columns = append(columns, c.Refs...)
				}
			}
		case *algebra.Aggregate:
			columns = append(columns, n.Keys...)
		case *algebra.Window:
			columns = append(columns, algebra.RefsOf(n.Partition)...)
		}
	})
	return algebra.SetOf(columns...)
}

// plan returns the ways to compute a node that refers to no outer query. With
// inOrder, the rows of its tables must stay in the order of their files.
func (d *distributor) plan(n algebra.Node, need algebra.Set, inOrder bool) *ways {
	out := &ways{Estimate: d.estimator.Of(n), node: n, need: need}
	d.planned[n] = out
	needs := algebra.Needs(n, need)
	input := func(inOrder bool) *ways { return d.plan(n.Inputs()[0], needs[0], inOrder) }
	switch n := n.(type) {
	case *algebra.Scan:
		d.scan(out, n, inOrder)
	case *algebra.Generated:
		out.add(&way{node: n, cost: out.Rows, parts: 1, varies: d.Varies(n)})
	case *algebra.Shared:
		d.shared(out, n)
	case *algebra.Filter:
		d.filter(out, n, input(inOrder))
	case *algebra.Project:
		d.project(out, n, input(inOrder))
	case *algebra.Aggregate:
		d.aggregate(out, n, input(false), algebra.OrderOf(n.Input))
		d.belowJoin(out, n)
	case *algebra.Window:
		d.window(out, n, input(n.Streams()))
	case *algebra.Sort:
		d.sort(out, n, input(len(n.Keys) == 0))
	case *algebra.SetOp:
		d.setOp(out, n, needs, inOrder)
	case *algebra.Join:
		d.join(out, n, input(false), needs[1])
	case *algebra.Apply:
		d.apply(out, n, input(false), needs[1])
	}
	return out
}

// A tableRead is the leaf that reads a table.
type tableRead struct {
	*algebra.Scan
	division stage.Division
}

func (d *distributor) isLarge(slot int) bool { return d.scans[slot].Large }

func (d *distributor) scan(out *ways, n *algebra.Scan, inOrder bool) {
	if isForeign(d.scans[n.Slot]) {
		d.foreignScan(out, n)
		return
	}
	work := d.scanCost(n)
	whole := &way{node: &tableRead{n, stage.Whole}, cost: work, parts: 1}
	divided := &way{node: &tableRead{n, stage.ByRows}, spread: true, divides: true, parts: float64(d.workers)}
	if d.isLarge(n.Slot) {
		whole.cost = overLimit(work)
		divided.node, divided.parts = &tableRead{n, stage.BySplit}, float64(min(max(len(d.scans[n.Slot].Kept), 1), d.workers))
	}
	divided.cost = work / divided.parts
	if out.add(whole); inOrder {
		return
	}
	out.add(divided)
	for _, c := range d.keyColumns.Intersect(n.Output()) {
		if keys := d.keysFor(out.Estimate, []algebra.Scalar{c.Scalar()}); keys != nil && !d.isLarge(n.Slot) && out.Column(c).Distinct >= float64(d.workers) {
			out.add(d.ownBucket(whole, out.Estimate, keys))
		}
		if d.anchors[c].sorted {
			d.byRanges(out, n, c, whole, divided)
		}
	}
}

// A sharedCTE has its costs divided between its uses.
type sharedCTE struct {
	*draft
	wholeCost float64
}

// shared reads a CTE from the one stage that computes it for all its uses.
func (d *distributor) shared(out *ways, n *algebra.Shared) {
	kept := d.ctes[n.CTE].draft
	if kept == nil {
		ws := d.relation(n.CTE.Relation)
		kept = d.keep(cheapest(ws.all...), ws.Estimate, ws.need, nil)
		kept.cost /= float64(n.CTE.Uses)
		d.ctes[n.CTE] = sharedCTE{kept, d.wholeCost(ws.node) / float64(n.CTE.Uses)}
	}
	for _, route := range []stage.Route{stage.All, stage.Own} {
		w := d.read(kept, route)
		w.node = &exchange{n.Leaf, kept, route, n.CTE.Columns}
		if w.hashed = slices.Clone(w.hashed); route == stage.Own && !kept.spread {
			continue
		}
		for k, key := range w.hashed {
			w.hashed[k].values = nil
			for i, c := range n.CTE.Columns {
				if key.has(c.Scalar()) {
					w.hashed[k] = w.hashed[k].with(n.Columns[i].Scalar())
				}
			}
		}
		w.hashed = within(w.hashed, func(algebra.Scalar) bool { return true })
		out.add(w)
	}
}

func (d *distributor) filter(out *ways, n *algebra.Filter, in *ways) {
	work := in.Rows * filterCost(n.Conditions)
	for _, w := range in.all {
		// The kernel tests a scan's rows before it hashes them, so every task tests all.
		if _, onScan := n.Input.(*algebra.Scan); onScan && w.hashed != nil && !w.hashed[0].by.sorted {
			out.add(d.over(n, work*w.parts, w))
		} else {
			out.add(d.over(n, work, w))
		}
	}
}

func (d *distributor) project(out *ways, n *algebra.Project, in *ways) {
	for _, w := range in.all {
		w = d.over(n, in.Rows*itemsCost(n.Items), w)
		w.hashed = slices.Clone(w.hashed)
		for k, key := range w.hashed {
			for _, item := range n.Items {
				if key.has(item.Scalar) {
					w.hashed[k] = w.hashed[k].with(item.Column.Scalar())
				}
			}
		}
		out.add(w)
	}
}

// inOneTask adds the ways that run n on all its input at once.
func (d *distributor) inOneTask(out *ways, n algebra.Node, in *ways, work float64) {
	for _, everywhere := range []bool{false, true} {
		out.add(d.over(n, work, d.complete(in, everywhere)))
	}
}

// together returns the ways in which the rows that are equal in all values are in one task.
func (d *distributor) together(in *ways, values []algebra.Scalar) []*way {
	found := in.where(func(w *way) bool { return within(w.hashed, among(values)) != nil })
	if keys := d.keysFor(in.Estimate, values); keys != nil {
		found = append(found, d.hashed(in, keys))
	}
	return found
}
