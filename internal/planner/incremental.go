package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/stage"
)

// maxIncrementalGroups is where aggregating twice would be felt by a query that never comes back.
const maxIncrementalGroups = 10_000

// incremental plans a query that runs on one worker in two stages, so that the
// first can be kept by split. It returns nil if the query has no use for that.
//
//	SELECT k, avg(v) FROM large JOIN small USING (id) GROUP BY k ORDER BY k
//
//	first:  SELECT k, sum(v) AS s, count(v) AS n FROM large JOIN small USING (id) GROUP BY k
//	second: SELECT k, sum(s) / sum(n) FROM first GROUP BY k ORDER BY k
func incremental(r Request, scans []*stage.Scan) *Plan {
	d, q, err := newDistributor(r, scans)
	if err != nil {
		return nil
	}
	var total int64
	var chosen *algebra.Aggregate
	var driver *algebra.Scan
	whole := true
	algebra.Walk(q.Node, func(n algebra.Node) {
		switch n := n.(type) {
		case *algebra.Scan:
			total += d.bytesOf(n)
		case *algebra.Shared:
			whole = false
		case *algebra.Aggregate:
			if scan, _ := d.driver(n.Input); scan != nil && (driver == nil || d.bytesOf(scan) > d.bytesOf(driver)) && d.mergesAlike(n) {
				chosen, driver = n, scan
			}
		}
	})
	if !whole || driver == nil {
		return nil
	}
	phases, merges := d.Split(chosen, d.typeOf)
	if !merges {
		return nil
	}
	// With the threshold off, everything is taken to be worth it.
	groups := d.estimator.Of(chosen.Input).Grouped(phases.Partial)
	if r.DivideBytes > 0 && (groups.Rows > maxIncrementalGroups || 2*d.bytesOf(driver) < total) {
		return nil
	}

	var reading func(algebra.Node) algebra.Node
	reading = func(n algebra.Node) algebra.Node {
		if scan, ok := n.(*algebra.Scan); ok {
			return &tableRead{scan, stage.Whole}
		} else if n != chosen {
			return algebra.MapInputs(n, reading)
		}
		first := d.partial(phases.Partial, 0, &way{node: reading(chosen.Input), parts: 1})
		first.varies = false
		kept := d.read(&draft{way: first, Estimate: groups, columns: phases.Partial.Output()}, stage.All)
		return phases.Finish.With(phases.Final.With(kept.node))
	}
	plan, err := d.cut(&draft{way: &way{node: reading(q.Node)}, Estimate: d.estimator.Of(q.Node), columns: q.Columns}, r.Output)
	if err != nil || plan.Stages[0].Fragment == nil {
		return nil
	}
	plan.Ordered, plan.Stages[0].Inline = sorts(r.Query), len(plan.Stages) == 2
	return plan
}

// mergesAlike reports whether an aggregate gives the same rows in whatever pieces, and order, it is given its input.
func (d *distributor) mergesAlike(n *algebra.Aggregate) bool {
	return len(algebra.Free(n)) == 0 && d.Repeatable(n.Input) && n.Holistic() == 0 && n.IgnoresOrder() &&
		!slices.ContainsFunc(n.Keys, func(c algebra.Column) bool { return d.Info(c).Collated })
}
