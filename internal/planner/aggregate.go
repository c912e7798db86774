package planner

import (
	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// aggregate adds the ways to group rows that come in the given order.
func (d *distributor) aggregate(out *ways, n *algebra.Aggregate, in *ways, order algebra.Order) {
	// list(x) of a sorted subquery is meant to be sorted.
	if order == algebra.SortOrder && d.Varies(n) {
		d.inOneTask(out, n, in, aggregateCost(n, in.Rows, out.Rows))
		return
	}
	d.inOnePhase(out, n, in)
	phases, merges := d.Split(n)
	if !merges {
		return
	}
	merged := &ways{Estimate: out.Estimate, need: algebra.Needs(phases.Finish.With(phases.Final), out.need)[0]}
	partial := &ways{Estimate: in.Grouped(phases.Partial), need: phases.Partial.Output()}
	if final, ok := phases.WithoutDistinct(); ok {
		// Making the values distinct is then an aggregate like any other.
		distinct := &ways{Estimate: partial.Estimate, need: partial.need}
		d.aggregate(distinct, phases.Partial, in, algebra.NoOrder)
		d.aggregate(merged, final, distinct, algebra.NoOrder)
	}
	if partial.Rows = min(in.Rows, partial.Rows*float64(d.workers)); n.Holistic() > 0 {
		partial.Rows = max(partial.Rows, in.Rows/4) // in effect: the states hold the values
	}
	for _, w := range in.where(isSpread) {
		first := d.over(phases.Partial, aggregateCost(phases.Partial, in.Rows, partial.Rows), w)
		// Each partial result is merged just once, so another run's would do as well.
		first.varies, first.hashed = w.varies, within(w.hashed, among(scalarsOf(phases.Partial.Keys)))
		partial.add(first)
	}
	if len(partial.all) > 0 {
		d.inOnePhase(merged, phases.Final, partial)
	}
	for _, w := range merged.all {
		out.add(d.over(phases.Finish, 0, w))
	}
}

// inOnePhase adds the ways in which each group's rows meet in one task.
func (d *distributor) inOnePhase(out *ways, n *algebra.Aggregate, in *ways) {
	work, keys := aggregateCost(n, in.Rows, out.Rows), scalarsOf(n.CommonKeys())
	d.inOneTask(out, n, in, work)
	for _, w := range d.together(in, keys) {
		w = d.over(n, work, w)
		w.hashed = within(w.hashed, among(keys))
		out.add(w)
	}
}

func scalarsOf(columns []algebra.Column) []algebra.Scalar {
	scalars := make([]algebra.Scalar, len(columns))
	for i, c := range columns {
		scalars[i] = c.Scalar()
	}
	return scalars
}

func (d *distributor) window(out *ways, n *algebra.Window, in *ways) {
	work := in.Rows * (sortCost + itemsCost(n.Items))
	d.inOneTask(out, n, in, work)
	if algebra.OrderOf(n.Input) == algebra.SortOrder && d.Varies(n) {
		return
	}
	for _, w := range d.together(in, n.Partition) {
		out.add(d.over(n, work, w))
	}
}

// sort adds the ways to sort and limit. Each task's first rows are enough to find the first of all:
//
//	ORDER BY k LIMIT 10 OFFSET 5
//
//	each task: ORDER BY k LIMIT 15
//	one task:  ORDER BY k LIMIT 10 OFFSET 5
func (d *distributor) sort(out *ways, n *algebra.Sort, in *ways) {
	limit, limited := sqltree.Integer(n.Limit)
	offset, plainOffset := sqltree.Integer(n.Offset)
	limited = limited && !n.Percent && (plainOffset || n.Offset == nil) && limit+offset >= 0
	work := func(rows float64) float64 {
		if limited {
			return rows*expressionCost + min(rows, float64(limit+offset))*sortCost
		}
		return rows * sortCost
	}
	d.inOneTask(out, n, in, work(in.Rows))
	if !limited {
		return
	}
	first := &ways{Estimate: in.With(min(in.Rows, float64(limit+offset)*float64(d.workers))), need: in.need}
	for _, w := range in.where(isSpread) {
		top := d.over(&algebra.Sort{Keys: n.Keys, Limit: sqltree.Int(limit + offset)}, work(in.Rows), w)
		top.hashed = nil
		first.add(top)
	}
	if len(first.all) > 0 {
		d.inOneTask(out, n, first, work(first.Rows))
	}
}
