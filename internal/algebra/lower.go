package algebra

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A Describe returns the names and types of the columns of a query that reads no table.
type Describe func(sql string) (names, types []string, err error)

// A Query is a lowered query.
type Query struct {
	Relation
	*Space
}

// A Refusal names what in a query Lower does not handle.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// RandomInAny is the Refusal of a query that the kernel would get wrong. In such a
// subquery, it takes a NULL of any outer row for one of every row.
const RandomInAny Refusal = "a correlated IN, ANY or ALL subquery may not call random(), uuid() or error(); use EXISTS, or move the call into a CTE"

// maxRelations bounds the tables and subqueries of a query, with its CTEs written out.
const maxRelations = 500

// Lower turns a resolved query into operators. tables has the columns of each slot.
//
// The kernel must have bound the query, so that Lower need not look for errors.
// Where it would have to guess what the kernel takes a name for, it refuses.
func Lower(q *sqltree.Query, tables [][]*clusterpb.Column, describe Describe) (lowered Query, err error) {
	l := &lowerer{Space: &Space{}, tables: tables, describe: describe, definitions: map[string]*definition{}, mentions: map[string]int{}}
	l.shorten = l.learnType
	defer func() {
		l.shorten = nil
		switch p := recover().(type) {
		case nil:
		case Refusal:
			err = p
		default:
			panic(p)
		}
	}()
	sqltree.Inspect(q, func(n sqltree.Node) bool {
		if table, ok := n.(*sqltree.Table); ok {
			l.mentions[table.Path[0]]++
		}
		return true
	})
	result := l.query(q, nil).relation()
	l.restrictCTEs(result.Node, l.ctes)
	return Query{prune(result, l.ctes), l.Space}, nil
}

// refuse ends Lower, from any depth.
func refuse(format string, args ...any) { panic(Refusal(fmt.Sprintf(format, args...))) }

type lowerer struct {
	*Space
	tables   [][]*clusterpb.Column
	describe Describe

	// definitions and mentions are by the names of CTEs, which are unique once resolved.
	definitions map[string]*definition
	mentions    map[string]int
	ctes        []*CTE
	relations   int
}

// learnType asks the kernel for the type of a column whose prototype has grown long.
func (l *lowerer) learnType(c Column) {
	_, types, err := l.describe(l.Prototype([]Column{c}))
	if err == nil {
		l.Learn(c, types[0])
	}
	if l.untyped(c) && (err != nil || l.Info(c).prototypeBytes > 16*longPrototype) {
		refuse("the type of %s is too involved", l.Info(c).Label)
	}
}

// A definition is a CTE with the scope that it was written in.
type definition struct {
	sqltree.CTE
	outer *scope
	// shared is set at the first mention of one that is computed once.
	shared *CTE
	fields []field
}

// A table is a node with the names that its columns go by.
type table struct {
	node   Node
	fields []field
}

func (t table) relation() Relation {
	r := Relation{Node: t.node}
	for _, f := range t.fields {
		r.Columns = append(r.Columns, f.column)
	}
	return r
}

func (l *lowerer) query(q *sqltree.Query, outer *scope) table {
	if l.relations++; l.relations > maxRelations {
		refuse("it has more than %d tables and subqueries", maxRelations)
	}
	for _, cte := range q.With {
		if cte.Recursive {
			refuse("it has a recursive CTE")
		}
		l.definitions[cte.Name] = &definition{CTE: cte, outer: outer}
	}
	if block, ok := q.Body.(*sqltree.Select); ok {
		return l.selectBlock(q, block, outer)
	}
	t := l.setOp(q.Body.(*sqltree.SetOp), outer)
	b := &block{lowerer: l, node: t.node, scope: &scope{}}
	for _, f := range t.fields {
		b.items = append(b.items, &selected{name: f.name, bound: f.column.Ref()})
	}
	keys := b.sortKeys(q.OrderBy, func(sqltree.Expr) sqltree.Expr {
		refuse("it sorts a set operation by an expression")
		return nil
	})
	t.node = b.sort(q, keys, b.project(exprsOfKeys(keys)))
	return t
}

func (l *lowerer) setOp(op *sqltree.SetOp, outer *scope) table {
	if strings.HasSuffix(op.Operator, "BY NAME") {
		refuse("it has a UNION BY NAME")
	}
	node := &SetOp{Operator: op.Operator}
	var fields []field
	for i, operand := range op.Operands {
		t := l.query(operand, outer)
		if node.Operands = append(node.Operands, t.relation()); i == 0 {
			fields = slices.Clone(t.fields)
		}
	}
	for j := range fields {
		sources := make([]Column, len(node.Operands))
		for i, operand := range node.Operands {
			sources[i] = operand.Columns[j]
		}
		fields[j].column = l.like(sources...)
		node.Columns = append(node.Columns, fields[j].column)
	}
	if op.Operator != "UNION" {
		return table{node, fields}
	}
	node.Operator = UnionAll
	return table{&Project{Input: &Aggregate{Input: node, Keys: node.Columns}}, fields}
}

// cte lowers one mention of a CTE. One that only filters and computes is written
// out at each, which costs a scan and spares a stage.
func (l *lowerer) cte(name string) table {
	d := l.definitions[name]
	if d.shared == nil {
		t := l.query(d.Query, d.outer)
		t.fields = renamed(t.fields, d.Columns)
		repeatable, correlated := l.Repeatable(t.node), len(Free(t.node)) > 0
		switch {
		case repeatable && (correlated || onlyScans(t.node)):
			return t
		case correlated:
			refuse("it has a correlated CTE whose rows can vary")
		case repeatable && l.mentions[name] == 1:
			return t
		}
		d.shared, d.fields = &CTE{Relation: t.relation(), repeatable: repeatable, order: OrderOf(t.node)}, t.fields
		l.ctes = append(l.ctes, d.shared)
	}
	d.shared.Uses++
	use := table{fields: slices.Clone(d.fields)}
	for i, f := range use.fields {
		use.fields[i].column = l.like(f.column)
	}
	use.node = &Shared{Leaf{use.relation().Columns}, d.shared}
	return use
}

func onlyScans(n Node) bool {
	switch n := n.(type) {
	case *Filter:
		return onlyScans(n.Input)
	case *Project:
		return onlyScans(n.Input)
	case *Scan, *Generated:
		return true
	}
	return false
}
