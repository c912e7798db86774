package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

func (c *converter) subquery(s *pb.Expression_Subquery) value {
	if s.SubqueryType == nil {
		c.invalid("the subquery is missing")
	}
	defer c.at(chosen(s), single)()
	switch kind := s.SubqueryType.(type) {
	case *pb.Expression_Subquery_Scalar_:
		b := c.withFields(c.relation("input", kind.Scalar.Input), 1)
		return b.fields[0].with(&sqltree.Subquery{Query: b.selecting(b.fields...)})
	case *pb.Expression_Subquery_InPredicate_:
		return truth(c.anyOf(c.expressions("needles", kind.InPredicate.Needles), "=", c.relation("haystack", kind.InPredicate.Haystack)))
	case *pb.Expression_Subquery_SetComparison_:
		return truth(c.setComparison(kind.SetComparison))
	}
	b := c.relation("tuples", s.GetSetPredicate().Tuples)
	switch s.GetSetPredicate().PredicateOp {
	case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_EXISTS:
		return truth(exists(b))
	case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_UNIQUE:
		return truth(c.unique(b))
	}
	return c.invalid("a set predicate needs a predicate_op")
}

func (c *converter) withFields(b block, count int) block {
	if len(b.fields) != count || count == 0 {
		c.misfit("the subquery has %d fields where %d are needed", len(b.fields), max(count, 1))
	}
	return b
}

func (c *converter) anyOf(needles []value, operator string, haystack block) sqltree.Expr {
	c.withFields(haystack, len(needles))
	left, right := make([]sqltree.Expr, len(needles)), make([]value, len(needles))
	for i, needle := range needles {
		pair := c.comparable(needle, haystack.fields[i])
		left[i], right[i].expr = pair[0], pair[1]
	}
	if len(needles) == 1 {
		return &sqltree.Subquery{Value: left[0], Operator: operator, Query: haystack.selecting(right...)}
	}
	// The kernel's IN over rows goes wrong with NULLs.
	haystack = c.enclose(haystack, right)
	for i := range left {
		left[i] = op(left[i], "=", haystack.fields[i].expr)
	}
	return mark(haystack, sqltree.And(left...))
}

var setComparisons = map[pb.Expression_Subquery_SetComparison_ComparisonOp]struct{ operator, opposite string }{
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_EQ: {"=", "<>"}, pb.Expression_Subquery_SetComparison_COMPARISON_OP_NE: {"<>", "="},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_LT: {"<", ">="}, pb.Expression_Subquery_SetComparison_COMPARISON_OP_GE: {">=", "<"},
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_GT: {">", "<="}, pb.Expression_Subquery_SetComparison_COMPARISON_OP_LE: {"<=", ">"},
}

func (c *converter) setComparison(s *pb.Expression_Subquery_SetComparison) sqltree.Expr {
	comparison, known := setComparisons[s.ComparisonOp]
	if !known || s.ReductionOp == pb.Expression_Subquery_SetComparison_REDUCTION_OP_UNSPECIFIED {
		c.invalid("a set comparison needs a comparison_op and a reduction_op")
	}
	left, right := []value{c.expression("left", s.Left)}, c.relation("right", s.Right)
	if s.ReductionOp == pb.Expression_Subquery_SetComparison_REDUCTION_OP_ALL {
		return not(c.anyOf(left, comparison.opposite, right))
	}
	return c.anyOf(left, comparison.operator, right)
}

// unique is SQL's UNIQUE, for which a row with a NULL equals no other.
func (c *converter) unique(b block) sqltree.Expr {
	b = c.open(b)
	var set []int
	for i, field := range b.fields {
		b, set = b.filtered(not(isNull(field.expr))), append(set, i)
	}
	repeated := b.selecting()
	groups := repeated.Body.(*sqltree.Select)
	groups.GroupBy, groups.GroupSets, groups.Having = exprsOf(b.fields), [][]int{set}, op(fn("count_star"), ">", number(1))
	return not(&sqltree.Subquery{Exists: true, Query: repeated})
}
