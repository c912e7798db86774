package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Canonical returns a text that two queries share only if they give the same rows
// from the same tables, which it knows by their slots. As operators, a query has
// no names but those of its result, which are left out. One that cannot be
// lowered has only lost its spacing, its comments and the case of its keywords.
func Canonical(r Resolved, template sqltree.Template, tables [][]*clusterpb.Column, k Kernel) string {
	var text strings.Builder
	if len(tables) == 0 {
		return fmt.Sprintf("tree %q", template.Text)
	}
	q, err := algebra.Lower(r.Query, tables, k.Columns)
	if err != nil {
		return fmt.Sprintf("tree %q %v", template.Text, template.Slots)
	}
	var ctes []*algebra.CTE
	write := func(relation algebra.Relation) {
		printed := algebra.Print(relation, func(leaf algebra.Node, _ algebra.Set) (int, []algebra.Column) {
			if use, ok := leaf.(*algebra.Shared); ok {
				if !slices.Contains(ctes, use.CTE) {
					ctes = append(ctes, use.CTE)
				}
				fmt.Fprintln(&text, "cte", slices.Index(ctes, use.CTE))
				return 0, use.Columns
			}
			scan := leaf.(*algebra.Scan)
			fmt.Fprintln(&text, "table", scan.Slot, scan.Positions, scan.Columns)
			return 0, scan.Columns
		})
		fmt.Fprintf(&text, "%q\n", sqltree.Print(foldDateParts(printed).(*sqltree.Query)).Text)
	}
	write(q.Relation)
	for i := 0; i < len(ctes); i++ { // it grows meanwhile
		write(ctes[i].Relation)
	}
	return text.String()
}

// foldDateParts lowers the one keyword that the parser keeps as it was written, that of EXTRACT.
func foldDateParts(n sqltree.Node) sqltree.Node {
	if call, ok := n.(*sqltree.Call); ok && call.Name() == "date_part" && len(call.Args) == 2 {
		if part, ok := call.Args[0].Expr.(*sqltree.Literal); ok && part.Kind == sqltree.StringLiteral {
			folded := *call
			folded.Args = []sqltree.Item{{Expr: sqltree.String(sqltext.Fold(part.Text))}, call.Args[1]}
			n = &folded
		}
	}
	return sqltree.Map(n, foldDateParts)
}
