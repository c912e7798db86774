package substrait

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A grouping says that each row of a block comes from one group of an aggregate.
type grouping struct {
	// input is the SELECT whose WHERE comes before the aggregate.
	input *sqltree.Select
	// keys has, for the fields that are keys, their expressions in input.
	keys  map[sqltree.Expr]sqltree.Expr
	count int
}

// renamed follows fields into the columns that a subquery makes of them.
func (g grouping) renamed(fields, columns []value) grouping {
	keys := map[sqltree.Expr]sqltree.Expr{}
	for i, field := range fields {
		if key := g.keys[field.expr]; key != nil {
			keys[columns[i].expr] = key
		}
	}
	g.keys = keys
	return g
}

// correlate gives back to a semi join the subquery that an optimizer made it from, if it can.
//
//	outer SEMI JOIN (SELECT k, avg(v) AS a FROM t GROUP BY k) ON outer.k = k AND outer.x < a
//
//	outer JOIN LATERAL (SELECT k, avg(v) AS a FROM t WHERE k = outer.k GROUP BY k) ON ...
//
// The kernel then makes only the groups that are asked for, as it does for the SQL. A row meets
// one group at most, so the join can be an inner one. In an EXISTS, the groups would be made for each x.
func correlate(outer, grouped block, on sqltree.Expr) bool {
	conditions, own, equated := conjuncts(on), outer.columns(), map[sqltree.Expr]bool{}
	var added []sqltree.Expr
	for _, condition := range conditions {
		equal, ok := condition.(*sqltree.Infix)
		for side := 0; ok && equal.Operator == "=" && side < 2; side++ {
			key, other := grouped.groups.keys[equal.Operands[side]], equal.Operands[1-side]
			if key != nil && !equated[key] && own[other] {
				equated[key], added = true, append(added, op(key, "=", other))
			}
		}
	}
	// With no other condition it was an IN, which is best left as it is.
	if len(added) == 0 || len(added) < grouped.groups.count || len(added) == len(conditions) {
		return false
	}
	input := grouped.groups.input
	if input.Where != nil {
		added = slices.Concat(conjuncts(input.Where), added)
	}
	input.Where = sqltree.And(added...)
	return true
}
