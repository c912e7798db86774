// Package algebra is a query as relational operators, in which every column has
// a name of its own. Relations can then be moved, and cut apart, without any
// name changing its meaning. Scalar expressions stay as the user wrote them.
//
// Lower makes operators from a query tree and refuses what it is not sure of;
// Print makes a tree again. The package knows nothing of workers or costs.
//
// An operator is never changed once built, so plans may share it.
package algebra

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A Node is an operator. Other packages may add nodes that have no inputs.
type Node interface {
	// Inputs are the nodes below.
	Inputs() []Node
	// With returns a copy with other inputs.
	With(inputs ...Node) Node
	// Output is the columns of its rows.
	Output() Set
	// Uses is the columns that its own expressions refer to.
	Uses() Set
}

// A Leaf is embedded by the nodes that have no inputs.
type Leaf struct{ Columns []Column }

// Inputs implements Node.
func (Leaf) Inputs() []Node { return nil }

// With implements Node.
func (Leaf) With(...Node) Node { panic("a leaf has no inputs") }

// Output implements Node.
func (l Leaf) Output() Set { return SetOf(l.Columns...) }

// Uses implements Node.
func (Leaf) Uses() Set { return nil }

// An Item computes a column.
type Item struct {
	Column Column
	Scalar
}

// A JoinKind is the keywords of a join. Lower turns right joins around.
type JoinKind string

// The kinds of join.
const (
	Inner JoinKind = "JOIN"
	Left  JoinKind = "LEFT JOIN"
	Full  JoinKind = "FULL JOIN"
	Semi  JoinKind = "SEMI JOIN"
	Anti  JoinKind = "ANTI JOIN"
)

// UnionAll is the one SetOp that compares no rows. UNION is an Aggregate over it.
const UnionAll = "UNION ALL"

type (
	// A Scan reads the table in a slot. Positions are those of Columns in the table.
	Scan struct {
		Leaf
		Slot      int
		Positions []int32
	}
	// Generated rows come from a table function or VALUES. With no Relation there is one empty row.
	Generated struct {
		Leaf
		Relation sqltree.Relation
		// Arguments stands for all the expressions in Relation.
		Arguments Scalar
	}
	// A Shared is one of several uses of a CTE. Columns rename the CTE's.
	Shared struct {
		Leaf
		CTE *CTE
	}
	// A Filter keeps the rows for which all Conditions hold.
	Filter struct {
		Input      Node
		Conditions []Scalar
	}
	// A Project adds columns. It also marks the end of a SELECT block, below which
	// no condition that can fail is moved: it could meet rows that the block drops.
	Project struct {
		Input Node
		Items []Item
	}
	// A Window adds the columns of window calls that have the same PARTITION BY.
	Window struct {
		Input     Node
		Partition []Scalar
		Items     []Item
	}
	// A Join combines two nodes. Right may refer to the columns of Left.
	Join struct {
		Kind        JoinKind
		Left, Right Node
		On          []Scalar
	}
	// An Apply evaluates a subquery, which may refer to the columns of Input, for each row.
	Apply struct {
		Input, Subquery Node
		// Result is the subquery's one column. It is 0 for EXISTS.
		Result Column
		// Operator is set for "Value Operator ANY (subquery)".
		Value    Scalar
		Operator string
		// As takes the outcome. If it is 0 the outcome, or with Not its opposite, filters the rows.
		As  Column
		Not bool
	}
	// An Aggregate has one row for each group. Keys keep their names.
	Aggregate struct {
		Input Node
		Keys  []Column
		// Sets index Keys, and are nil for a plain GROUP BY.
		Sets  [][]int
		Items []Item
	}
	// A Sort is ORDER BY, LIMIT and OFFSET, each of which may be missing.
	Sort struct {
		Input         Node
		Keys          []SortKey
		Limit, Offset sqltree.Expr
		Percent       bool
	}
	// A SetOp combines its operands' columns by position.
	SetOp struct {
		Operator string
		Operands []Relation
		Columns  []Column
	}
)

// A Relation is a node with some of its columns in order. One may appear twice.
type Relation struct {
	Node    Node
	Columns []Column
}

// A CTE is a relation that is computed once and read in several places.
type CTE struct {
	Relation
	Uses int
	// These are worked out once, or a chain of CTEs would take exponential time.
	repeatable bool
	order      Order
}

// A SortKey is a column with the keywords of sqltree.Order.
type SortKey struct {
	Column           Column
	Direction, Nulls string
}

// Uses implements Node.
func (n *Generated) Uses() Set { return n.Arguments.Refs }

// Inputs implements Node.
func (n *Filter) Inputs() []Node { return []Node{n.Input} }

// With implements Node.
func (n *Filter) With(in ...Node) Node { return &Filter{in[0], n.Conditions} }

// Output implements Node.
func (n *Filter) Output() Set { return n.Input.Output() }

// Uses implements Node.
func (n *Filter) Uses() Set { return RefsOf(n.Conditions) }

// Inputs implements Node.
func (n *Project) Inputs() []Node { return []Node{n.Input} }

// With implements Node.
func (n *Project) With(in ...Node) Node { return &Project{in[0], n.Items} }

// Output implements Node.
func (n *Project) Output() Set { return n.Input.Output().Union(columnsOf(n.Items)) }

// Uses implements Node.
func (n *Project) Uses() Set { return usesOf(n.Items) }

// Inputs implements Node.
func (n *Window) Inputs() []Node { return []Node{n.Input} }

// With implements Node.
func (n *Window) With(in ...Node) Node { return &Window{in[0], n.Partition, n.Items} }

// Output implements Node.
func (n *Window) Output() Set { return n.Input.Output().Union(columnsOf(n.Items)) }

// Uses implements Node.
func (n *Window) Uses() Set { return usesOf(n.Items) }

// Inputs implements Node.
func (n *Join) Inputs() []Node { return []Node{n.Left, n.Right} }

// With implements Node.
func (n *Join) With(in ...Node) Node { return &Join{n.Kind, in[0], in[1], n.On} }

// Output implements Node.
func (n *Join) Output() Set {
	if n.Kind == Semi || n.Kind == Anti {
		return n.Left.Output()
	}
	return n.Left.Output().Union(n.Right.Output())
}

// Uses implements Node.
func (n *Join) Uses() Set { return RefsOf(n.On) }

// Lateral reports whether Right refers to Left.
func (n *Join) Lateral() bool { return len(Free(n.Right).Intersect(n.Left.Output())) > 0 }

// Inputs implements Node.
func (n *Apply) Inputs() []Node { return []Node{n.Input, n.Subquery} }

// With implements Node.
func (n *Apply) With(in ...Node) Node {
	c := *n
	c.Input, c.Subquery = in[0], in[1]
	return &c
}

// Output implements Node.
func (n *Apply) Output() Set { return n.Input.Output().Union(SetOf(n.As)) }

// Uses implements Node.
func (n *Apply) Uses() Set { return n.Value.Refs.Union(SetOf(n.Result)) }

// Inputs implements Node.
func (n *Aggregate) Inputs() []Node { return []Node{n.Input} }

// With implements Node.
func (n *Aggregate) With(in ...Node) Node { return &Aggregate{in[0], n.Keys, n.Sets, n.Items} }

// Output implements Node.
func (n *Aggregate) Output() Set { return SetOf(n.Keys...).Union(columnsOf(n.Items)) }

// Uses implements Node.
func (n *Aggregate) Uses() Set { return SetOf(n.Keys...).Union(usesOf(n.Items)) }

// CommonKeys are the keys that every grouping set has.
func (n *Aggregate) CommonKeys() (common []Column) {
	for i, key := range n.Keys {
		if !slices.ContainsFunc(n.Sets, func(set []int) bool { return !slices.Contains(set, i) }) {
			common = append(common, key)
		}
	}
	return common
}

// Inputs implements Node.
func (n *Sort) Inputs() []Node { return []Node{n.Input} }

// With implements Node.
func (n *Sort) With(in ...Node) Node { return &Sort{in[0], n.Keys, n.Limit, n.Offset, n.Percent} }

// Output implements Node.
func (n *Sort) Output() Set { return n.Input.Output() }

// Uses implements Node.
func (n *Sort) Uses() Set {
	keys := make([]Column, len(n.Keys))
	for i, key := range n.Keys {
		keys[i] = key.Column
	}
	return SetOf(keys...)
}

// Inputs implements Node.
func (n *SetOp) Inputs() []Node {
	inputs := make([]Node, len(n.Operands))
	for i, operand := range n.Operands {
		inputs[i] = operand.Node
	}
	return inputs
}

// With implements Node.
func (n *SetOp) With(in ...Node) Node {
	operands := slices.Clone(n.Operands)
	for i := range operands {
		operands[i].Node = in[i]
	}
	return &SetOp{n.Operator, operands, n.Columns}
}

// Output implements Node.
func (n *SetOp) Output() Set { return SetOf(n.Columns...) }

// Uses implements Node.
func (n *SetOp) Uses() Set {
	var all []Column
	for _, operand := range n.Operands {
		all = append(all, operand.Columns...)
	}
	return SetOf(all...)
}

func columnsOf(items []Item) Set {
	columns := make([]Column, len(items))
	for i, item := range items {
		columns[i] = item.Column
	}
	return SetOf(columns...)
}

func usesOf(items []Item) Set {
	var all []Column
	for _, item := range items {
		all = append(all, item.Refs...)
	}
	return SetOf(all...)
}
