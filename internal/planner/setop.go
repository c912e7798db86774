package planner

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
)

func (d *distributor) setOp(out *ways, n *algebra.SetOp, needs []algebra.Set, inOrder bool) {
	unites := n.Operator == algebra.UnionAll
	operands, work := make([]*ways, len(n.Operands)), 0.0
	for i, operand := range n.Operands {
		operands[i] = d.plan(operand.Node, needs[i], inOrder && unites)
		operands[i].duplicatesIgnored = !strings.HasSuffix(n.Operator, "ALL")
		if !unites {
			work += operands[i].Rows * groupCost
		}
	}
	add := func(take func(i int, operand *ways) *way) {
		inputs := make([]*way, len(operands))
		for i, operand := range operands {
			inputs[i] = take(i, operand)
		}
		w := d.over(n, work, inputs...)
		w.hashed, w.parts = nil, slices.MaxFunc(inputs, func(a, b *way) int { return int(a.parts - b.parts) }).parts
		out.add(w)
	}
	for _, everywhere := range []bool{false, true} {
		add(func(_ int, operand *ways) *way { return d.complete(operand, everywhere) })
	}
	if unites {
		if algebra.OrderOf(n) != algebra.SortOrder && !inOrder {
			add(func(_ int, operand *ways) *way { return d.spread(operand) })
		}
		return
	}

	// Rows are compared in the type of the result, to which each operand is cast.
	valueAt := func(i, j int) algebra.Scalar { return n.Operands[i].Columns[j].Scalar() }
	typeAt := func(j int) string {
		if len(operands) > 2 {
			return ""
		}
		return d.keyType(valueAt(0, j), valueAt(1, j))
	}
	if picked := d.pickKeys(operands[0].Estimate, scalarsOf(n.Operands[0].Columns), typeAt); picked != nil {
		add(func(i int, operand *ways) *way {
			keys := make([]hashKey, len(picked))
			for k, j := range picked {
				keys[k] = hashKey{values: []algebra.Scalar{valueAt(i, j)}, as: typeAt(j)}
			}
			return d.hashed(operand, keys)
		})
	}
}
