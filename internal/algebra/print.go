package algebra

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A Slotter gives a leaf a slot of the template. It returns the columns that the
// slot will have, in order: those in need, and maybe more.
type Slotter func(leaf Node, need Set) (slot int, columns []Column)

// Print returns a query for the relation's columns. With none, it has one of no use.
//
// It nests as little as it can, so that the kernel may order the joins itself.
func Print(r Relation, slot Slotter) *sqltree.Query { return printer{slot}.query(r.Node, r.Columns) }

type printer struct{ slot Slotter }

// A clause is a FROM and a WHERE, to which joins and conditions can still be added.
type clause struct {
	from  sqltree.Relation
	where []sqltree.Expr
}

func (c clause) selecting(values []sqltree.Expr) (*sqltree.Query, *sqltree.Select) {
	q := selectFrom(c.from, values)
	block := q.Body.(*sqltree.Select)
	block.Where = sqltree.And(c.where...)
	return q, block
}

func (p printer) query(n Node, columns []Column) *sqltree.Query {
	need := SetOf(columns...)
	values := func(items []Item) []sqltree.Expr {
		exprs := refs(columns)
		for _, item := range items {
			for i, c := range columns {
				if c == item.Column {
					exprs[i] = item.Expr
				}
			}
		}
		return exprs
	}
	// An expression must be written once, and one that makes rows even if it is not used.
	fits := len(need) == len(columns) && need.Covers(expanding(n))
	var q *sqltree.Query
	var block *sqltree.Select
	switch n := n.(type) {
	case *Project:
		if fits {
			q, _ = p.below(n, need).selecting(values(n.Items))
		}
	case *Window:
		if fits {
			q, _ = p.below(n, need).selecting(values(n.Items))
		}
	case *Apply:
		if fits && n.As != 0 {
			q, _ = p.below(n, need).selecting(values([]Item{{n.As, Scalar{Expr: p.subquery(n)}}}))
		}
	case *Aggregate:
		if fits {
			q, block = p.below(n, need).selecting(values(n.Items))
			group(block, n)
		}
	case *Sort:
		q, _ = p.below(n, need).selecting(refs(columns))
		q.Limit, q.Offset, q.LimitPercent = n.Limit, n.Offset, n.Percent
		for _, key := range n.Keys {
			q.OrderBy = append(q.OrderBy, sqltree.Order{Expr: key.Column.Ref(), Direction: key.Direction, Nulls: key.Nulls})
		}
	}
	if q == nil {
		q, _ = p.clause(n, need).selecting(refs(columns))
	}
	return q
}

func group(block *sqltree.Select, n *Aggregate) {
	block.GroupBy, block.GroupSets = refs(n.Keys), n.Sets
	switch {
	case n.Sets != nil:
	case len(n.Keys) > 0:
		block.GroupSets = [][]int{nil}
	case !slices.ContainsFunc(block.Items, func(item sqltree.Item) bool { return isAggregate(item.Expr) }):
		block.Having = sqltree.Binary(sqltree.NewCall("count_star"), ">=", sqltree.Int(0)) // one row, whatever is selected
	}
}

func expanding(n Node) Set {
	project, ok := n.(*Project)
	if !ok {
		return nil
	}
	return columnsOf(slices.DeleteFunc(slices.Clone(project.Items), func(item Item) bool { return !item.Expands }))
}

func (p printer) below(n Node, need Set) clause { return p.clause(n.Inputs()[0], Needs(n, need)[0]) }

func (p printer) clause(n Node, need Set) clause {
	switch n := n.(type) {
	case *Filter:
		c := p.below(n, need)
		return clause{c.from, slices.Concat(c.where, exprsOf(n.Conditions))}
	case *Apply:
		if n.As == 0 {
			c := p.below(n, need)
			return clause{c.from, append(slices.Clip(c.where), p.subquery(n))}
		}
	case *Join:
		return p.join(n, Needs(n, need))
	case *SetOp:
		op := &sqltree.SetOp{Operator: n.Operator}
		for _, operand := range n.Operands {
			op.Operands = append(op.Operands, p.query(operand.Node, operand.Columns))
		}
		return clause{from: derived(&sqltree.Query{Body: op}, n.Columns)}
	case *Generated:
		if n.Relation == nil {
			return clause{from: derived(selectFrom(nil, nil), nil)}
		}
		return clause{from: derived(sqltree.SelectAll(n.Relation), n.Columns)}
	case *Project, *Window, *Aggregate, *Sort:
	default:
		slot, columns := p.slot(n, need)
		return clause{from: &sqltree.Scan{Slot: slot, Alias: aliasFor(columns)}}
	}
	need = need.Union(expanding(n))
	return clause{from: derived(p.query(n, need), need)}
}

func (p printer) join(n *Join, needs []Set) clause {
	left, right := p.clause(n.Left, needs[0]), p.clause(n.Right, needs[1])
	if n.Kind == Inner {
		return clause{cross(left.from, right.from), slices.Concat(left.where, right.where, exprsOf(n.On))}
	}
	closed := func(c clause, need Set) sqltree.Relation {
		if len(c.where) == 0 {
			return c.from
		}
		q, _ := c.selecting(refs(need))
		return derived(q, need)
	}
	join := &sqltree.Join{Left: closed(left, needs[0]), Right: closed(right, needs[1]), Operator: string(n.Kind), On: sqltree.And(exprsOf(n.On)...)}
	if join.On == nil {
		join.On = sqltree.True()
	}
	return clause{from: join}
}

func (p printer) subquery(n *Apply) sqltree.Expr {
	var e sqltree.Expr = &sqltree.Subquery{
		Exists: n.Result == 0, Value: n.Value.Expr, Operator: n.Operator, Query: p.query(n.Subquery, SetOf(n.Result)),
	}
	if n.Not {
		e = &sqltree.Prefix{Operator: "NOT", Operand: e}
	}
	return e
}

func refs(columns []Column) []sqltree.Expr {
	exprs := make([]sqltree.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c.Ref()
	}
	return exprs
}

func selectFrom(from sqltree.Relation, values []sqltree.Expr) *sqltree.Query {
	if len(values) == 0 {
		values = []sqltree.Expr{sqltree.True()}
	}
	return sqltree.SelectFrom(from, values...)
}

// aliasFor names a relation after its first column, which no other in its FROM has.
func aliasFor(columns []Column) sqltree.Alias {
	if len(columns) == 0 {
		return sqltree.Alias{}
	}
	return sqltree.Alias{Name: "t" + columns[0].Name(), Columns: Names(columns)}
}

func derived(q *sqltree.Query, columns []Column) sqltree.Relation {
	return &sqltree.Derived{Query: q, Alias: aliasFor(columns)}
}

func cross(left, right sqltree.Relation) sqltree.Relation {
	if left == nil {
		return right
	}
	return &sqltree.Join{Left: left, Right: right, Operator: "CROSS JOIN"}
}
