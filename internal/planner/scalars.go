package planner

import (
	"github.com/roost-sql/roost/internal/sqltree"
)

// guardScalars rewrites the scalar subqueries inside IN, ANY and ALL subqueries,
// so that they count their own rows.
//
//	(SELECT v FROM t)
//
//	(SELECT CASE WHEN count(*) <= 1, or else fail THEN first(v) END FROM (SELECT v FROM t))
//
// The kernel would add a call of error() instead. With that in it, a correlated
// NOT IN takes a NULL of any outer row for one of every row, and loses rows.
func guardScalars(n sqltree.Node, withinAny bool) sqltree.Node {
	subquery, ok := n.(*sqltree.Subquery)
	if !ok {
		return sqltree.Map(n, func(child sqltree.Node) sqltree.Node { return guardScalars(child, withinAny) })
	}
	subquery = sqltree.Map(subquery, func(child sqltree.Node) sqltree.Node {
		return guardScalars(child, withinAny || subquery.Value != nil && child != subquery.Value)
	})
	if !withinAny || subquery.Exists || subquery.Value != nil || hasOneRow(subquery.Query) {
		return subquery
	}
	const name = "scalar subquery"
	tooMany := sqltree.Binary(sqltree.NewCall("count_star"), ">", sqltree.Int(1))
	value := sqltree.Unless(tooMany, "a subquery that is used as a value returned more than one row", sqltree.NewCall("first", &sqltree.Column{Path: []string{name}}))
	return &sqltree.Subquery{Query: sqltree.SelectFrom(&sqltree.Derived{Query: subquery.Query, Alias: sqltree.Alias{Name: name, Columns: []string{name}}}, value)}
}

// hasOneRow is true of an aggregate without groups, for which the kernel adds no check.
func hasOneRow(q *sqltree.Query) (aggregates bool) {
	block, ok := q.Body.(*sqltree.Select)
	if !ok || q.With != nil || q.OrderBy != nil || q.Limit != nil || q.Offset != nil || block.Distinct ||
		len(block.GroupSets) > 0 || block.GroupByAll || block.Having != nil || block.Qualify != nil || block.Sample != nil {
		return false
	}
	plain := true
	for _, item := range block.Items {
		sqltree.Inspect(item.Expr, func(n sqltree.Node) bool {
			switch n := n.(type) {
			case *sqltree.Subquery:
				plain = false
			case *sqltree.Call:
				plain, aggregates = plain && n.Over == nil, aggregates || n.Is(sqltree.AggregateFunction)
			}
			return plain
		})
	}
	if inner, ok := block.From.(*sqltree.Derived); ok && !aggregates && block.Where == nil {
		return plain && hasOneRow(inner.Query)
	}
	return plain && aggregates
}
