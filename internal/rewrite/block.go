// Package rewrite answers a query from rows that are stored: those of a materialized view, or
// of an earlier result. It matches selections, joins and groupings by what they compute, and
// refuses whatever it cannot prove. It does no I/O, and knows nothing of where the rows are.
package rewrite

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A Kernel answers questions about queries that read no table.
type Kernel interface {
	Columns(sql string) (names, types []string, err error)
	Values(sql string) ([]string, error)
}

// A Table is one of a query's slots.
type Table struct {
	// ID is the same for two slots, of any queries, only if they have the same rows and columns.
	ID      string
	Columns []*clusterpb.Column
}

// A Query is a lowered query with its tables, by slot.
type Query struct {
	algebra.Query
	Tables []Table
	Kernel Kernel
}

// Lower fails for a query that the algebra refuses.
func Lower(tree *sqltree.Query, tables []Table, k Kernel) (Query, error) {
	columns := make([][]*clusterpb.Column, len(tables))
	for slot, table := range tables {
		columns[slot] = table.Columns
	}
	lowered, err := algebra.Lower(tree, columns, k.Columns)
	return Query{lowered, tables, k}, err
}

// typeOf is "" if the kernel cannot tell.
func (q Query) typeOf(e algebra.Scalar) string {
	if _, types, err := q.Kernel.Columns(q.Evaluate(e)); err == nil {
		return types[0]
	}
	return ""
}

// A block is scans, joins, filters and projections, with all expressions written in terms of the scans' columns.
type block struct {
	scans      []*algebra.Scan
	conditions []sqltree.Expr
	// padded has the right sides of its left joins.
	padded []side
	// computed has what its projections add.
	computed map[algebra.Column]sqltree.Expr
}

type side struct {
	scans []*algebra.Scan
	on    []sqltree.Expr
}

// maxScans bounds the ways to pair two blocks' scans, and maxNodes an expression that has others written into it.
const (
	maxScans = 12
	maxNodes = 2000
)

// flatten returns nil for a node that is not a block, or that refers to an outer query.
func (q Query) flatten(n algebra.Node) *block {
	b := &block{computed: map[algebra.Column]sqltree.Expr{}}
	if !b.add(q, n) || len(b.scans) > maxScans || len(algebra.Free(n)) > 0 {
		return nil
	}
	return b
}

func (b *block) add(q Query, n algebra.Node) bool {
	switch n := n.(type) {
	case *algebra.Scan:
		b.scans = append(b.scans, n)
		return true
	case *algebra.Filter:
		return b.add(q, n.Input) && b.addConditions(q, &b.conditions, n.Conditions, n.Input)
	case *algebra.Project:
		return b.add(q, n.Input) && !slices.ContainsFunc(n.Items, func(item algebra.Item) bool {
			e := b.inline(q, item.Scalar)
			if _, isLiteral := e.(*sqltree.Literal); isLiteral {
				e = &sqltree.Case{Whens: []sqltree.When{{Condition: sqltree.True(), Result: e}}} // a column has not the loose type of a literal
			}
			b.computed[item.Column] = e
			return e == nil
		})
	case *algebra.Join:
		if n.Lateral() || !b.add(q, n.Left) {
			return false
		} else if n.Kind == algebra.Inner {
			return b.add(q, n.Right) && b.addConditions(q, &b.conditions, n.On, n)
		}
		// What the right side computes would be NULL where it is padded, whatever its expression.
		right := q.flatten(n.Right)
		if n.Kind != algebra.Left || right == nil || len(right.computed)+len(right.padded) > 0 {
			return false
		}
		b.scans, b.padded = append(b.scans, right.scans...), append(b.padded, side{right.scans, right.conditions})
		return b.addConditions(q, &b.padded[len(b.padded)-1].on, n.On, n)
	}
	return false
}

func (b *block) addConditions(q Query, to *[]sqltree.Expr, conditions []algebra.Scalar, over algebra.Node) bool {
	// One that can fail must not meet the rows that a subquery below it has dropped.
	guarded := false
	algebra.Walk(over, func(n algebra.Node) {
		if project, ok := n.(*algebra.Project); ok {
			algebra.Walk(project, func(n algebra.Node) {
				_, filters := n.(*algebra.Filter)
				guarded = guarded || filters
			})
		}
	})
	for _, c := range conditions {
		e := b.inline(q, c)
		if e == nil || guarded && !q.CannotFail(e) {
			return false
		}
		if between, ok := e.(*sqltree.Between); ok && q.sameKind(between) {
			*to = append(*to, sqltree.Binary(between.Low, "<=", between.Value), sqltree.Binary(between.Value, "<=", between.High))
		} else {
			*to = append(*to, e)
		}
	}
	return true
}

// sameKind reports whether BETWEEN, which finds one type for all three, compares as its two halves would.
func (q Query) sameKind(between *sqltree.Between) bool {
	low, lowIsLiteral := between.Low.(*sqltree.Literal)
	high, highIsLiteral := between.High.(*sqltree.Literal)
	if lowIsLiteral && highIsLiteral {
		return low.Kind == high.Kind && (low.Kind == sqltree.StringLiteral || !strings.ContainsAny(low.Text+high.Text, "eE"))
	}
	lowType := q.typeOf(algebra.NewScalar(between.Low))
	return !lowIsLiteral && !highIsLiteral && lowType != "" && lowType == q.typeOf(algebra.NewScalar(between.High))
}

// inline returns nil for an expression that cannot be moved, or that grows too large.
func (b *block) inline(q Query, s algebra.Scalar) sqltree.Expr {
	if s.Volatile || s.Expands || q.Collated(s) {
		return nil
	}
	e, nodes := replaceColumns(s.Expr, func(c algebra.Column) sqltree.Expr { return b.computed[c] }), 0
	sqltree.Inspect(e, func(sqltree.Node) bool { nodes++; return nodes <= maxNodes })
	if nodes > maxNodes {
		return nil
	}
	return e
}

// replaceColumns leaves those for which with is nil.
func replaceColumns(e sqltree.Expr, with func(algebra.Column) sqltree.Expr) sqltree.Expr {
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		if c := algebra.AsColumn(n); c != 0 {
			if replacement := with(c); replacement != nil {
				return replacement
			}
		}
		return sqltree.Map(n, visit)
	}
	return visit(e).(sqltree.Expr)
}

func textOf(n sqltree.Node) string { return sqltree.Print(n).Fill(nil) }

var mirrored = map[string]string{">": "<", ">=": "<="}

// normalize writes alike what differs only in the order of a comparison's sides, or in the case of a name.
func normalize(n sqltree.Node) sqltree.Node {
	switch n := sqltree.Map(n, normalize).(type) {
	case *sqltree.Infix:
		operator, swaps := mirrored[n.Operator]
		if len(n.Operands) == 2 && (swaps || (n.Operator == "=" || n.Operator == "<>") && textOf(n.Operands[0]) > textOf(n.Operands[1])) {
			return sqltree.Binary(n.Operands[1], cmp.Or(operator, n.Operator), n.Operands[0])
		}
		return n
	case *sqltree.Call:
		folded := *n
		folded.Path = append(slices.Clone(n.Path[:len(n.Path)-1]), sqltext.Fold(n.Name()))
		return &folded
	default:
		return n
	}
}
