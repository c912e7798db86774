package planner

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

// scan returns a relation that has a table's hidden columns only if the query names one. Then hide is left to do.
func (r *resolver) scan(scan *sqltree.Scan, hidden []string) sqltree.Relation {
	if hidden == nil {
		return scan
	}
	named := false
	sqltree.Inspect(r.root, func(n sqltree.Node) bool {
		var names []string
		switch n := n.(type) {
		case *sqltree.Column:
			names = n.Path
		case *sqltree.Join:
			names = n.Using
		}
		for _, name := range names {
			named = named || slices.ContainsFunc(hidden, func(column string) bool { return sameName(column, name) })
		}
		return !named
	})
	if named {
		if r.hidden == nil {
			r.hidden = map[*sqltree.Scan][]string{}
		}
		r.hidden[scan] = hidden
		return scan
	}
	shown := &sqltree.Star{}
	for _, name := range hidden {
		shown.Exclude = append(shown.Exclude, []string{name})
	}
	inner := &sqltree.Scan{Slot: scan.Slot, Alias: sqltree.Alias{Name: scan.Alias.Name}}
	return &sqltree.Derived{Query: sqltree.SelectFrom(inner, shown), Alias: scan.Alias, Sample: scan.Sample}
}

// hiddenIn returns the hidden columns that a FROM clause shows, each after its table's alias.
func (r *resolver) hiddenIn(from sqltree.Relation) (paths [][]string) {
	switch from := from.(type) {
	case *sqltree.Scan:
		for _, name := range r.hidden[from] {
			paths = append(paths, []string{from.Alias.Name, name})
		}
	case *sqltree.Join:
		if paths = r.hiddenIn(from.Left); !strings.HasSuffix(from.Operator, "SEMI JOIN") && !strings.HasSuffix(from.Operator, "ANTI JOIN") {
			paths = append(paths, r.hiddenIn(from.Right)...)
		}
	}
	return paths
}

// hide keeps those columns out of each * of a block.
func (r *resolver) hide(block *sqltree.Select) *sqltree.Select {
	hidden := r.hiddenIn(block.From)
	if hidden == nil {
		return block
	}
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		switch n := n.(type) {
		case *sqltree.Query:
			return n
		case *sqltree.Star:
			star := new(*n)
			for _, path := range hidden {
				excluded := slices.ContainsFunc(n.Exclude, func(other []string) bool { return sameName(other[len(other)-1], path[1]) })
				if !excluded && n.Pattern == nil && (n.Relation == "" || sameName(n.Relation, path[0])) {
					star.Exclude = append(slices.Clip(star.Exclude), path)
				}
			}
			return star
		}
		return sqltree.Map(n, visit)
	}
	shown := new(*block)
	shown.Items = slices.Clone(block.Items)
	for i, item := range shown.Items {
		shown.Items[i].Expr = visit(item.Expr).(sqltree.Expr)
	}
	return shown
}
