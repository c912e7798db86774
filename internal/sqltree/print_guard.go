package sqltree

import "strings"

// rowsUnknown is a join that changes nothing, but leaves the kernel with no bound on the number of rows.
//
// The kernel takes a join to have at most the product of its sides' rows. If statistics show that a side is empty,
// that is none, even for a join that keeps the other side. It then drops a LIMIT above, the one
// within EXISTS too, and lets a sum overflow. A semi join would do as well, but makes some plans fail inside.
const rowsUnknown = ` ANTI JOIN (SELECT 1 OFFSET 1) AS "roost$guard" ON true`

// from prints a relation that something reads. The guard comes after all its joins, so that they are ordered as without it.
func (p *printer) from(r Relation) {
	if !hasOuterJoin(r) {
		r.print(p)
		return
	}
	withoutCommas(r).print(p)
	p.text(rowsUnknown)
}

// withoutCommas has CROSS JOIN in their place, since a join after a comma would take only what follows that.
func withoutCommas(r Relation) Relation {
	if join, ok := r.(*Join); ok && join.Operator == "," {
		return &Join{Left: withoutCommas(join.Left), Right: withoutCommas(join.Right), Operator: "CROSS JOIN"}
	}
	return r
}

func hasOuterJoin(r Relation) bool {
	join, ok := r.(*Join)
	return ok && (strings.Contains(join.Operator, "LEFT") || strings.Contains(join.Operator, "RIGHT") || strings.Contains(join.Operator, "FULL") ||
		hasOuterJoin(join.Left) || hasOuterJoin(join.Right))
}
