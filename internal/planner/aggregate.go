package planner

import (
	"slices"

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
	phases, merges := d.Split(n, d.typeOf)
	if !merges {
		return
	}
	partial := &ways{Estimate: in.Grouped(phases.Partial), need: phases.Partial.Output()}
	if final, ok := phases.WithoutDistinct(); ok {
		// Making the values distinct is then an aggregate like any other.
		distinct := &ways{Estimate: partial.Estimate, need: partial.need}
		d.aggregate(distinct, phases.Partial, in, algebra.NoOrder)
		d.merge(out, phases, func(merged *ways) { d.aggregate(merged, final, distinct, algebra.NoOrder) })
	}
	if partial.Rows = min(in.Rows, partial.Rows*float64(d.workers)); n.Holistic() > 0 {
		partial.Rows = max(partial.Rows, in.Rows/4) // in effect: the states hold the values
	}
	for _, w := range in.where(isSpread) {
		first := d.partial(phases.Partial, aggregateCost(phases.Partial, in.Rows, partial.Rows), w)
		// Each partial result is merged just once, so another run's would do as well.
		first.varies, first.hashed = w.varies, within(w.hashed, among(scalarsOf(phases.Partial.Keys)))
		partial.add(first)
	}
	if len(partial.all) > 0 {
		d.merge(out, phases, func(merged *ways) { d.inOnePhase(merged, phases.Final, partial) })
	}
}

// minShrink is how much an aggregate must shrink one side of a join to go below it.
const minShrink = 4

// belowJoin adds the ways that aggregate one side of a join first, so that less of it moves.
//
//	SELECT l.g, sum(r.v) FROM l JOIN r ON l.k = r.k GROUP BY l.g
//
//	SELECT l.g, sum(r.s) FROM l JOIN (SELECT k, sum(v) AS s FROM r GROUP BY k) AS r ON l.k = r.k GROUP BY l.g
func (d *distributor) belowJoin(out *ways, n *algebra.Aggregate) {
	input := n.Input
	for list, ok := input.(*algebra.Project); ok && len(list.Items) == 0; list, ok = input.(*algebra.Project) {
		input = list.Input // the end of a subquery that only chooses columns
	}
	join, ok := input.(*algebra.Join)
	if !ok || join.Kind != algebra.Inner && join.Kind != algebra.Left || join.Lateral() || d.Varies(join) || !n.OfPlainValues(join.Kind == algebra.Left) {
		return
	}
	if join.Kind == algebra.Inner && d.planned[join.Left].Rows > d.planned[join.Right].Rows {
		join = join.With(join.Right, join.Left).(*algebra.Join)
	}
	side, columns := d.planned[join.Right], join.Right.Output()
	phases, merges := d.Split(n, d.typeOf)
	if !merges {
		return
	}
	first := &algebra.Aggregate{Keys: join.Uses().Union(algebra.SetOf(n.Keys...)).Intersect(columns), Items: phases.Partial.Items}
	partial := &ways{Estimate: side.Grouped(first), need: first.Output()}
	if partial.Rows *= float64(d.workers); len(first.Keys) == 0 || slices.ContainsFunc(first.Keys, d.hasEqualValuesThatDiffer) ||
		!columns.Covers(first.Uses()) || partial.Rows*minShrink > side.Rows && d.DivideBytes > 0 {
		return
	}
	for _, w := range side.where(isSpread) {
		w = d.partial(first, aggregateCost(first, side.Rows, partial.Rows), w)
		w.hashed = within(w.hashed, among(scalarsOf(first.Keys)))
		partial.add(w)
	}
	if len(partial.all) == 0 {
		return
	}
	left, whole := d.planned[join.Left], d.planned[input]
	joined := &ways{Estimate: whole.With(max(whole.Rows*partial.Rows/max(side.Rows, 1), 1)), need: phases.Final.Uses()}
	d.pairJoin(joined, join, left, partial)
	d.merge(out, phases, func(merged *ways) { d.aggregate(merged, phases.Final, joined, algebra.NoOrder) })
}

// merge adds the ways that finish what final adds.
func (d *distributor) merge(out *ways, phases algebra.TwoPhases, final func(merged *ways)) {
	merged := &ways{Estimate: out.Estimate, need: algebra.Needs(phases.Finish.With(phases.Final), out.need)[0]}
	final(merged)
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
	work := windowCost(n, in.Rows)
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
	work := func(rows float64) float64 { return sortingCost(rows, out.Rows+float64(offset)) }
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
