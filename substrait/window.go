package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A windowCall is a window function, as an expression or in a window relation.
type windowCall interface {
	invocation
	GetPhase() pb.AggregationPhase
	GetInvocation() pb.AggregateFunction_AggregationInvocation
	GetBoundsType() pb.Expression_WindowFunction_BoundsType
	GetLowerBound() *pb.Expression_WindowFunction_Bound
	GetUpperBound() *pb.Expression_WindowFunction_Bound
}

func (c *converter) windowRel(w *pb.ConsistentPartitionWindowRel) block {
	b := c.open(c.relation("input", w.Input))
	defer c.enter(b.fields, w.Common)()
	fields, over := slices.Clone(b.fields), c.over("partition_expressions", w.PartitionExpressions, w.Sorts)
	for i, f := range w.WindowFunctions {
		back := c.at("window_functions", i)
		fields = append(fields, c.window(f, over))
		back()
	}
	return c.compute(b, fields)
}

func (c *converter) over(field string, partitions []*pb.Expression, sorts []*pb.SortField) sqltree.Window {
	_, order := c.sortKeys(sorts)
	return sqltree.Window{PartitionBy: exprsOf(c.expressions(field, partitions)), OrderBy: order}
}

func (c *converter) window(w windowCall, over sqltree.Window) value {
	f := c.newCall(w, windowFunctions, aggregateFunctions)
	c.checkPhase(w.GetPhase())
	c.windows++
	// Before there was a bounds type, bounds counted rows.
	if over.Unit = "ROWS"; w.GetBoundsType() == pb.Expression_WindowFunction_BOUNDS_TYPE_RANGE {
		over.Unit = "RANGE"
	}
	over.Start, over.End = c.bound("lower_bound", w.GetLowerBound(), "PRECEDING"), c.bound("upper_bound", w.GetUpperBound(), "FOLLOWING")
	f.clauses = sqltree.Call{Distinct: isDistinct(w.GetInvocation()), Over: &over}
	return f.result()
}

func (c *converter) bound(field string, b *pb.Expression_WindowFunction_Bound, outward string) sqltree.Bound {
	defer c.at(field, single)()
	away := func(offset int64, written *pb.Expression, keyword string) sqltree.Bound {
		switch {
		case written != nil:
			return sqltree.Bound{Offset: c.expression("offset_expr", written).expr, Keywords: keyword}
		case offset < 0:
			c.invalid("the offset of a bound cannot be negative")
		case offset == 0:
			return sqltree.Bound{Keywords: "CURRENT ROW"}
		}
		return sqltree.Bound{Offset: sqltree.Int(offset), Keywords: keyword}
	}
	switch kind := b.GetKind().(type) {
	case *pb.Expression_WindowFunction_Bound_Preceding_:
		return away(kind.Preceding.Offset, precedingOffset.expression(kind.Preceding), "PRECEDING")
	case *pb.Expression_WindowFunction_Bound_Following_:
		return away(kind.Following.Offset, followingOffset.expression(kind.Following), "FOLLOWING")
	case *pb.Expression_WindowFunction_Bound_CurrentRow_:
		return sqltree.Bound{Keywords: "CURRENT ROW"}
	}
	return sqltree.Bound{Keywords: "UNBOUNDED " + outward}
}

var windowFunctions = functionTable{
	"row_number":   {build: counting("row_number")},
	"rank":         {build: counting("rank")},
	"dense_rank":   {build: counting("dense_rank")},
	"ntile":        {takes: "integer", build: counting("ntile")},
	"percent_rank": {build: func(f *call) value { return double(f.aggregate("percent_rank")) }},
	"cume_dist":    {build: func(f *call) value { return double(f.aggregate("cume_dist")) }},
	"first_value":  {takes: "any", build: picking("first_value")},
	"last_value":   {takes: "any", build: picking("last_value")},
	"nth_value":    {takes: "any integer", build: nthValue},
	"lead":         {takes: "any integer? any?", build: shifting("lead")},
	"lag":          {takes: "any integer? any?", build: shifting("lag")},
}

func nthValue(f *call) value {
	n := f.args[1].expr
	if offset, _ := f.args[1].integer(); offset < 0 && f.choices["on_domain_error"] == nil {
		f.unsupported("nth_value() from the end")
	}
	if f.option("on_domain_error", "NAN", "ERROR") == "ERROR" {
		n = sqltree.Unless(sqltree.Or(isNull(n), sqltree.Binary(n, "<", sqltree.Int(1))), "nth_value() needs a positive offset", n)
	}
	return f.args[0].with(f.aggregate("nth_value", f.args[0].expr, n))
}

func shifting(name string) builder {
	return func(f *call) value {
		if len(f.args) == 3 {
			// The kernel casts the default to the type of the value. The result may be either, so the value's bound goes.
			f.args[0] = f.exactly(f.args[0], f.args[0].dataType)
			f.args[2], f.args[0].digits = f.exactly(f.args[2], f.args[0].dataType), 0
		}
		return picking(name)(f)
	}
}
