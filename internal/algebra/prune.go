package algebra

import "slices"

// prune drops the columns that nothing uses. Each CTE comes after those that it reads.
func prune(r Relation, ctes []*CTE) Relation {
	p := pruner{map[*CTE]Set{}}
	r.Node = p.node(r.Node, SetOf(r.Columns...))
	for _, cte := range slices.Backward(ctes) {
		cte.Node = p.node(cte.Node, p.needs[cte])
	}
	return r
}

type pruner struct{ needs map[*CTE]Set }

func (p pruner) node(n Node, need Set) Node {
	needed := func(items []Item) []Item {
		return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !need.Has(item.Column) && !item.Expands })
	}
	switch old := n.(type) {
	case *Scan:
		return &Scan{Leaf{keep(old.Columns, old.Columns, need)}, old.Slot, keep(old.Positions, old.Columns, need)}
	case *Shared:
		p.needs[old.CTE] = p.needs[old.CTE].Union(SetOf(keep(old.CTE.Columns, old.Columns, need)...))
	case *Project:
		n = &Project{old.Input, needed(old.Items)}
	case *Aggregate:
		n = &Aggregate{old.Input, old.Keys, old.Sets, needed(old.Items)}
	case *Window:
		if n = (&Window{old.Input, old.Partition, needed(old.Items)}); len(needed(old.Items)) == 0 {
			return p.node(old.Input, need)
		}
	case *Apply:
		if old.As != 0 && !need.Has(old.As) {
			return p.node(old.Input, need)
		}
		// What the subquery needs of Input is known only once it is pruned itself.
		pruned := old.With(old.Input, p.node(old.Subquery, SetOf(old.Result))).(*Apply)
		pruned.Input = p.node(old.Input, Needs(pruned, need)[0])
		return pruned
	case *SetOp:
		if old.Operator == UnionAll {
			union := &SetOp{Operator: UnionAll, Columns: keep(old.Columns, old.Columns, need)}
			for _, operand := range old.Operands {
				union.Operands = append(union.Operands, Relation{operand.Node, keep(operand.Columns, old.Columns, need)})
			}
			n = union
		}
	}
	needs := Needs(n, need)
	return MapInputs(n, func(input Node) Node {
		need, needs = needs[0], needs[1:]
		return p.node(input, need)
	})
}

// keep returns the values at the positions of the columns that are needed.
func keep[T any](values []T, columns []Column, need Set) (kept []T) {
	for i, c := range columns {
		if need.Has(c) {
			kept = append(kept, values[i])
		}
	}
	return kept
}
