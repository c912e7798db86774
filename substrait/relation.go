package substrait

import (
	"cmp"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

func (c *converter) relation(field string, r *pb.Rel) block {
	defer c.at(field, single)()
	return c.rel(r)
}

func (c *converter) rel(r *pb.Rel) block {
	if join := new(pb.JoinRel); lateralJoin.read(r, join) {
		defer c.nest(lateralJoin.name)()
		return c.emit(join.Common, c.lateralJoin(join))
	}
	if sort := new(pb.SortRel); topN.read(r, sort) {
		defer c.nest(topN.name)()
		return c.emit(sort.Common, c.topN(sort))
	}
	if r.GetRelType() == nil {
		c.invalid("a relation is missing")
	}
	defer c.nest(chosen(r))()
	switch kind := r.RelType.(type) {
	case *pb.Rel_Read:
		return c.emit(kind.Read.Common, c.read(kind.Read))
	case *pb.Rel_Filter:
		input := c.relation("input", kind.Filter.Input)
		return c.emit(kind.Filter.Common, c.filter(input, kind.Filter.Common, "condition", kind.Filter.Condition))
	case *pb.Rel_Project:
		return c.project(kind.Project)
	case *pb.Rel_Sort:
		return c.emit(kind.Sort.Common, c.sort(kind.Sort))
	case *pb.Rel_Fetch:
		return c.emit(kind.Fetch.Common, c.fetch(kind.Fetch))
	case *pb.Rel_Aggregate:
		return c.emit(kind.Aggregate.Common, c.aggregate(kind.Aggregate))
	case *pb.Rel_Window:
		return c.emit(kind.Window.Common, c.windowRel(kind.Window))
	case *pb.Rel_Set:
		return c.emit(kind.Set.Common, c.set(kind.Set))
	case *pb.Rel_Cross:
		left, right := c.relation("left", kind.Cross.Left), c.relation("right", kind.Cross.Right)
		return c.emit(kind.Cross.Common, c.join(left, right, joinSpec{kind: "INNER"}))
	case *pb.Rel_Join:
		return c.emit(kind.Join.Common, c.joinOf(kind.Join, logicalJoin(kind.Join)))
	case *pb.Rel_NestedLoopJoin:
		j := kind.NestedLoopJoin
		return c.emit(j.Common, c.joinOf(j, joinSpec{kind: joinKind(j.Type), common: j.Common, condition: j.Expression}))
	case *pb.Rel_HashJoin:
		return c.emit(kind.HashJoin.Common, c.joinOf(kind.HashJoin, c.keyedJoin(kind.HashJoin, kind.HashJoin.Type, hashResidual)))
	case *pb.Rel_MergeJoin:
		return c.emit(kind.MergeJoin.Common, c.joinOf(kind.MergeJoin, c.keyedJoin(kind.MergeJoin, kind.MergeJoin.Type, mergeResidual)))
	case *pb.Rel_Reference:
		return c.reference(int(kind.Reference.SubtreeOrdinal))
	}
	c.unsupported("the relation %q", chosen(r))
	return block{}
}

func (c *converter) emit(common *pb.RelCommon, b block) block {
	b.fields = c.emitted(common, b.fields)
	return b
}

func (c *converter) emitted(common *pb.RelCommon, fields []value) []value {
	if common.GetEmit() != nil {
		defer c.at("common.emit", single)()
		all := fields
		fields = make([]value, len(common.GetEmit().OutputMapping))
		for i, index := range common.GetEmit().OutputMapping {
			fields[i] = all[c.index(index, len(all))]
		}
	}
	c.spend(len(fields))
	return fields
}

// index checks the position of a field.
func (c *converter) index(index int32, count int) int {
	if index < 0 || int(index) >= count {
		c.misfit("there is no field %d among %d fields", index, count)
	}
	return int(index)
}

func (c *converter) filter(b block, common *pb.RelCommon, field string, condition *pb.Expression) block {
	b = c.open(b)
	defer c.enter(b.fields, common)()
	// DataFusion repeats a read's filter above it, which would count twice in estimates.
	known := map[string]bool{}
	for _, e := range b.where {
		known[c.textOf(e)] = true
	}
	added := slices.DeleteFunc(slices.Clone(conjuncts(c.condition(field, condition))), func(e sqltree.Expr) bool { return known[c.textOf(e)] })
	b.where = slices.Concat(b.where, added)
	return b
}

func (c *converter) project(p *pb.ProjectRel) block {
	b := c.open(c.relation("input", p.Input))
	defer c.enter(b.fields, p.Common)()
	windows := c.windows
	fields := c.expressions("expressions", p.Expressions)
	if !c.projectDropsInput {
		fields = slices.Concat(b.fields, fields)
	}
	fields = c.emitted(p.Common, fields)
	projected := c.compute(b, fields)
	if c.windows == windows { // else a row depends on other groups too
		projected.groups = b.groups.renamed(fields, projected.fields)
	}
	return projected
}

func (c *converter) sort(s *pb.SortRel) block {
	b := c.open(c.relation("input", s.Input))
	defer c.enter(b.fields, s.Common)()
	keys, order := c.sortKeys(s.Sorts)
	if len(keys) == 0 {
		return b
	}
	count := len(b.fields)
	b.order = nil
	b = c.compute(b, slices.Concat(b.fields, keys))
	for i, key := range b.fields[count:] {
		order[i].Expr = key.expr
	}
	b.fields, b.order = b.fields[:count], order
	return b
}

var sortDirections = map[string]sqltree.Order{
	"ASC_NULLS_FIRST": {Direction: "ASC", Nulls: "NULLS FIRST"}, "ASC_NULLS_LAST": {Direction: "ASC", Nulls: "NULLS LAST"},
	"DESC_NULLS_FIRST": {Direction: "DESC", Nulls: "NULLS FIRST"}, "DESC_NULLS_LAST": {Direction: "DESC", Nulls: "NULLS LAST"},
	"CLUSTERED": {Direction: "ASC", Nulls: "NULLS LAST"},
}

func (c *converter) sortKeys(sorts []*pb.SortField) (keys []value, order []sqltree.Order) {
	for i, s := range sorts {
		back := c.at("sorts", i)
		if _, custom := s.SortKind.(*pb.SortField_ComparisonFunctionReference); custom {
			c.unsupported("sorting by a comparison function")
		}
		o, known := sortDirections[s.GetDirection().String()[len("SORT_DIRECTION_"):]]
		if !known {
			c.invalid("a sort needs a direction")
		}
		keys = append(keys, c.expression("expr", s.Expr))
		o.Expr = keys[i].expr
		order = append(order, o)
		back()
	}
	return keys, order
}

//nolint:staticcheck // most producers still send the integers
func (c *converter) fetch(f *pb.FetchRel) block {
	b := c.open(c.relation("input", f.Input))
	b.offset, b.limit = c.rowCount("offset_expr", f.GetOffsetExpr()), c.rowCount("count_expr", f.GetCountExpr())
	const all = -1
	if f.GetOffset() < 0 || f.GetCount() < all {
		c.invalid("the offset and the count cannot be negative")
	}
	if f.GetOffset() > 0 {
		b.offset = sqltree.Int(f.GetOffset())
	}
	if count, ok := f.CountMode.(*pb.FetchRel_Count); ok && count.Count != all {
		b.limit = sqltree.Int(count.Count)
	}
	// With an offset, those producers do mean all the rest.
	if f.CountMode == nil && b.offset == nil && c.missingCountIsZero {
		b.limit = sqltree.Int(0)
	}
	return b
}

func (c *converter) topN(s *pb.SortRel) block {
	const withTies = 2
	if topNMode.integer(s) == withTies {
		c.unsupported("a top-N with ties")
	}
	b := c.sort(s)
	b.offset, b.limit = c.rowCount("offset", topNOffset.expression(s)), c.rowCount("count", topNCount.expression(s))
	return b
}

func (c *converter) rowCount(field string, e *pb.Expression) sqltree.Expr {
	if e == nil {
		return nil
	}
	defer c.enter(nil, nil)()
	v := c.expression(field, e)
	n, constant := v.integer()
	switch {
	case v.isNull():
		return nil
	case !v.kind.isInteger() || n < 0:
		c.invalid("the %s must be an integer, and not negative", field)
	case constant:
		return sqltree.Int(n)
	}
	return v.expr
}

// A sharedRelation is a top-level relation of the plan, which others refer to.
type sharedRelation struct {
	// open says that it is being converted.
	open bool
	// cte is empty for one that refers to an outer row, which is converted anew for each use.
	cte string
	closed
}

func (c *converter) reference(ordinal int) block {
	if ordinal < 0 || ordinal >= len(c.plan.message.Relations) {
		c.invalid("there is no relation %d among the plan's %d", ordinal, len(c.plan.message.Relations))
	}
	shared := cmp.Or(c.shared[ordinal], &sharedRelation{})
	if c.shared[ordinal] = shared; shared.open {
		c.invalid("relations[%d] refers to itself", ordinal)
	}
	if shared.cte == "" {
		outermost := c.outermost
		shared.open, c.outermost = true, len(c.scopes)
		b := c.topLevel(ordinal)
		correlated := c.outermost < len(c.scopes)
		shared.open, c.outermost = false, min(outermost, c.outermost)
		if correlated {
			return b
		}
		shared.cte, shared.closed = c.newName("shared"), c.close(b, b.fields)
		c.ctes = append(c.ctes, sqltree.CTE{Name: shared.cte, Query: shared.query})
	}
	c.spend(len(shared.fields))
	alias := c.newName("r")
	return shared.reopen(&sqltree.Table{Path: []string{shared.cte}, Alias: sqltree.Alias{Name: alias}}, alias)
}
