package planner

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Mentions is which columns a resolved query could tell the absence of. Leaving
// the others out of a scan changes no name's meaning, and on wide tables saves
// the kernel much of its planning. The zero value mentions everything.
type Mentions struct {
	// names has every part of every column name in the query, whichever table it is for.
	names map[string]bool
	// whole has the slots whose columns are taken without naming them.
	whole map[int]bool
}

// mentionsIn finds the mentions of a resolved query.
func mentionsIn(q *sqltree.Query) Mentions {
	m := Mentions{names: map[string]bool{}, whole: map[int]bool{}}
	asValue := map[string]bool{} // names that may stand for a table's row
	var scans []*sqltree.Scan
	var visit func(n sqltree.Node, enclosing []*sqltree.Select)
	visit = func(n sqltree.Node, enclosing []*sqltree.Select) {
		switch n := n.(type) {
		case *sqltree.Query:
			if block, ok := n.Body.(*sqltree.Select); ok { // its ORDER BY sees its FROM
				enclosing = append(enclosing, block)
			}
		case *sqltree.Scan:
			scans = append(scans, n)
		case *sqltree.Column:
			m.add(n.Path)
			asValue[sqltext.Fold(n.Path[len(n.Path)-1])] = true
		case *sqltree.Call: // x.f() is f(x)
			m.add(n.Path[:len(n.Path)-1])
			for _, part := range n.Path[:len(n.Path)-1] {
				asValue[sqltext.Fold(part)] = true
			}
		case *sqltree.Star:
			m.add([]string{n.Relation})
			if n.Relation == "" && !n.Columns { // a plain * never looks outward
				m.takeAll(enclosing[max(len(enclosing)-1, 0):])
			} else {
				m.takeAll(enclosing)
			}
		case *sqltree.Position:
			m.takeAll(enclosing)
		case *sqltree.Pivot:
			m.takeWhole(n.Source)
		case *sqltree.Join:
			if m.add(n.Using); strings.HasPrefix(n.Operator, "NATURAL") {
				m.takeWhole(n)
			}
		}
		sqltree.Map(n, func(child sqltree.Node) sqltree.Node {
			visit(child, slices.Clip(enclosing))
			return child
		})
	}
	visit(q, nil)
	for _, scan := range scans {
		if len(scan.Alias.Columns) > 0 || asValue[sqltext.Fold(scan.Alias.Name)] {
			m.whole[scan.Slot] = true
		}
	}
	return m
}

func (m Mentions) add(names []string) {
	for _, name := range names {
		m.names[sqltext.Fold(name)] = true
	}
}

func (m Mentions) takeAll(blocks []*sqltree.Select) {
	for _, block := range blocks {
		m.takeWhole(block.From)
	}
}

// takeWhole marks the scans whose columns a relation shows as its own.
func (m Mentions) takeWhole(relation sqltree.Relation) {
	switch relation := relation.(type) {
	case *sqltree.Scan:
		m.whole[relation.Slot] = true
	case *sqltree.Join:
		m.takeWhole(relation.Left)
		m.takeWhole(relation.Right)
	}
}

// Shown returns the positions of the columns that a slot's scan must show.
func (m Mentions) Shown(slot int, table *clusterpb.Scan) (shown []int32) {
	if m.names == nil || m.whole[slot] {
		return table.AllColumns()
	}
	for j, column := range table.Columns {
		if m.names[sqltext.Fold(column.Name)] {
			shown = append(shown, int32(j))
		}
	}
	if shown == nil {
		return []int32{0} // a relation cannot have none
	}
	return shown
}
