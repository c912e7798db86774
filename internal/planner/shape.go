package planner

import "github.com/roost-sql/roost/internal/sqltree"

// A shape is how a query treats its input rows.
type shape int

const (
	// general is anything that is not one of the shapes below.
	general shape = iota
	// rowwise makes each output row from one row of one table, so it gives the
	// same rows on the parts of that table as on the whole.
	rowwise
	// preview is rowwise but for a LIMIT, so it may read very little.
	preview
)

// shapeOf allows only what it knows to be rowwise. Without joins, set operations
// and subqueries, each SELECT has one source, and all lead to the one scan.
func shapeOf(q *sqltree.Query) shape {
	scans, limited, plain := 0, false, true
	sqltree.Inspect(q, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Query:
			limited = limited || n.Limit != nil
			plain = plain && n.OrderBy == nil && !n.LimitPercent && (n.Offset == nil || n.Limit != nil)
		case *sqltree.Select:
			plain = plain && n.From != nil && !n.Distinct && len(n.GroupSets) == 0 && !n.GroupByAll &&
				n.Having == nil && n.Qualify == nil && n.Sample == nil
		case *sqltree.Scan:
			scans++
			plain = plain && n.Sample == nil
		case *sqltree.Table:
			plain = plain && n.Sample == nil
		case *sqltree.Derived:
			plain = plain && n.Sample == nil
		case *sqltree.Call:
			plain = plain && n.Is(sqltree.ScalarFunction) && n.Over == nil
		case *sqltree.Subquery:
			plain = false
		case sqltree.Expr:
		default:
			plain = false
		}
		return plain
	})
	switch {
	case !plain || scans != 1:
		return general
	case limited:
		return preview
	}
	return rowwise
}

// constantLimit returns the query's own LIMIT, or 0 if that is not plain or not its only one.
func constantLimit(q *sqltree.Query) int64 {
	inner := *q
	inner.Limit, inner.Offset = nil, nil
	if rows, ok := sqltree.Integer(q.Limit); ok && shapeOf(&inner) == rowwise {
		return rows
	}
	return 0
}

func sorts(q *sqltree.Query) bool {
	if block, ok := q.Body.(*sqltree.Select); ok && q.OrderBy == nil {
		if inner, ok := block.From.(*sqltree.Derived); ok {
			return sorts(inner.Query)
		}
	}
	return q.OrderBy != nil
}
