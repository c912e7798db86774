package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Leaves gives the queries that stand for a relation's leaves.
type Leaves struct {
	// Slot, if set, puts another slot with the same columns in place of a scan's.
	Slot func(*algebra.Scan) int
	// Rows returns one for the stored columns at these positions, of which there may be none.
	Rows func(positions []int) *sqltree.Query
}

// Print returns a resolved tree for a relation, with these names for its columns unless they are nil.
func (q Query) Print(r algebra.Relation, names []string, leaves Leaves) *sqltree.Query {
	p := &printer{Query: q, leaves: leaves}
	tree := p.print(r)
	block := *tree.Body.(*sqltree.Select)
	block.Items = slices.Clone(block.Items)
	for i, name := range names {
		block.Items[i].Name = name
	}
	named := *tree
	named.Body, named.With = &block, p.with
	return &named
}

type printer struct {
	Query
	leaves Leaves
	// with has the definition of each of ctes.
	ctes []*algebra.CTE
	with []sqltree.CTE
}

func (p *printer) print(r algebra.Relation) *sqltree.Query {
	var queries []*sqltree.Query
	tree := algebra.Print(r, func(leaf algebra.Node, need algebra.Set) (int, []algebra.Column) {
		query, columns := p.leaf(leaf, need)
		queries = append(queries, query)
		return len(queries) - 1, columns
	})
	// The tree will be lowered again, which must not take these names for its own.
	rename := func(name string) string { return "c" + name }
	alias := func(a sqltree.Alias) sqltree.Alias {
		a.Columns = slices.Clone(a.Columns)
		for i, name := range a.Columns {
			a.Columns[i] = rename(name)
		}
		return a
	}
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		switch n := n.(type) {
		case *sqltree.Scan:
			return &sqltree.Derived{Query: queries[n.Slot], Alias: alias(n.Alias)}
		case *sqltree.Derived:
			if strings.HasPrefix(n.Alias.Name, "t#") {
				return &sqltree.Derived{Query: visit(n.Query).(*sqltree.Query), Alias: alias(n.Alias)}
			}
		case *sqltree.Column:
			if algebra.AsColumn(n) != 0 {
				return &sqltree.Column{Path: []string{rename(n.Path[0])}}
			}
		}
		return sqltree.Map(n, visit)
	}
	return visit(tree).(*sqltree.Query)
}

func (p *printer) leaf(leaf algebra.Node, need algebra.Set) (_ *sqltree.Query, columns []algebra.Column) {
	var from sqltree.Relation
	var names []string
	switch leaf := leaf.(type) {
	case *Rows:
		return p.leaves.Rows(leaf.Positions), leaf.Columns
	case *algebra.Scan:
		scan := &sqltree.Scan{Slot: leaf.Slot, Alias: sqltree.Alias{Name: "source"}}
		if p.leaves.Slot != nil {
			scan.Slot = p.leaves.Slot(leaf)
		}
		for i, c := range leaf.Columns {
			if need.Has(c) {
				columns, names = append(columns, c), append(names, p.Tables[leaf.Slot].Columns[leaf.Positions[i]].Name)
			}
		}
		from = scan
	case *algebra.Shared:
		for i, c := range leaf.Columns {
			if need.Has(c) {
				columns, names = append(columns, c), append(names, fmt.Sprint("v", leaf.CTE.Columns[i]))
			}
		}
		from = &sqltree.Table{Path: []string{p.define(leaf.CTE)}, Alias: sqltree.Alias{Name: "source"}}
	}
	return Select(from, names), columns
}

// Select returns some columns of a relation that is called source. With none, it has one of no use.
func Select(from sqltree.Relation, names []string) *sqltree.Query {
	values := make([]sqltree.Expr, len(names))
	for i, name := range names {
		values[i] = &sqltree.Column{Path: []string{"source", name}}
	}
	if len(values) == 0 {
		values = append(values, sqltree.True())
	}
	return sqltree.SelectFrom(from, values...)
}

// define returns a CTE's name. Those that it reads come before it.
func (p *printer) define(cte *algebra.CTE) string {
	if !slices.Contains(p.ctes, cte) {
		kept := algebra.SetOf(cte.Columns...).Intersect(cte.Node.Output())
		definition := sqltree.CTE{Materialized: "MATERIALIZED", Query: p.print(algebra.Relation{Node: cte.Node, Columns: kept})}
		for _, c := range kept {
			definition.Columns = append(definition.Columns, fmt.Sprint("v", c))
		}
		definition.Name = fmt.Sprint("shared_", len(p.ctes))
		p.ctes, p.with = append(p.ctes, cte), append(p.with, definition)
	}
	return p.with[slices.Index(p.ctes, cte)].Name
}
