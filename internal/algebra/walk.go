package algebra

import "slices"

// Walk calls visit for n and the nodes below it, but does not enter CTEs.
func Walk(n Node, visit func(Node)) {
	visit(n)
	for _, input := range n.Inputs() {
		Walk(input, visit)
	}
}

// MapInputs returns n with each input replaced by f of it.
func MapInputs(n Node, f func(Node) Node) Node {
	inputs := n.Inputs()
	if len(inputs) == 0 {
		return n
	}
	for i, input := range inputs {
		inputs[i] = f(input)
	}
	return n.With(inputs...)
}

// Free returns the columns of outer queries that n refers to.
func Free(n Node) Set {
	var used, defined []Column
	Walk(n, func(n Node) {
		used = append(used, n.Uses()...)
		switch n := n.(type) {
		case *Project:
			defined = append(defined, columnsOf(n.Items)...)
		case *Window:
			defined = append(defined, columnsOf(n.Items)...)
		case *Aggregate:
			defined = append(defined, columnsOf(n.Items)...)
		case *Apply:
			defined = append(defined, n.As)
		case *Filter, *Join, *Sort:
		default:
			defined = append(defined, n.Output()...)
		}
	})
	return SetOf(used...).Minus(SetOf(defined...))
}

// Needs returns what each input of n must give for n to give need.
func Needs(n Node, need Set) []Set {
	inputs, wanted := n.Inputs(), need.Union(n.Uses())
	switch n.(type) {
	case *Aggregate:
		wanted = n.Uses()
	case *Apply, *Join:
		wanted = wanted.Union(Free(inputs[1]))
	}
	needs := make([]Set, len(inputs))
	for i, input := range inputs {
		needs[i] = wanted.Intersect(input.Output())
	}
	return needs
}

// Varies reports whether n itself may make other rows of the same input if it runs again.
func (s *Space) Varies(n Node) bool {
	volatile := func(e Scalar) bool { return e.Volatile }
	collated := func(c Column) bool { return s.Info(c).Collated } // any of the equal strings may stand for all
	switch n := n.(type) {
	case *Generated:
		return n.Arguments.Volatile
	case *Filter:
		return slices.ContainsFunc(n.Conditions, volatile)
	case *Project:
		return slices.ContainsFunc(n.Items, func(item Item) bool { return item.Volatile })
	case *Join:
		return slices.ContainsFunc(n.On, volatile)
	case *Apply:
		return n.Value.Volatile
	case *Window:
		return slices.ContainsFunc(n.Items, s.callVaries)
	case *Aggregate:
		return slices.ContainsFunc(n.Items, s.callVaries) || slices.ContainsFunc(n.Keys, collated)
	case *Sort:
		return n.Limit != nil || n.Offset != nil
	case *SetOp:
		return n.Operator != UnionAll && slices.ContainsFunc(n.Columns, collated)
	}
	return false
}

// Repeatable reports whether n and all below it give the same rows each time.
func (s *Space) Repeatable(n Node) bool {
	repeatable := true
	Walk(n, func(n Node) {
		shared, isShared := n.(*Shared)
		repeatable = repeatable && !s.Varies(n) && (!isShared || shared.CTE.repeatable)
	})
	return repeatable
}

// An Order is what a reader may count on in the order of a node's rows.
type Order int

// The orders, the weakest first.
const (
	NoOrder Order = iota
	FileOrder
	SortOrder
)

// OrderOf returns the order in which one kernel would give n's rows.
func OrderOf(n Node) Order {
	switch n := n.(type) {
	case *Scan, *Generated:
		return FileOrder
	case *Shared:
		return n.CTE.order
	case *Filter:
		return OrderOf(n.Input)
	case *Project:
		return OrderOf(n.Input)
	case *Apply:
		if OrderOf(n.Input) == SortOrder {
			return SortOrder
		}
	case *Window:
		if n.Streams() {
			return OrderOf(n.Input)
		}
	case *Sort:
		if len(n.Keys) > 0 {
			return SortOrder
		}
		return OrderOf(n.Input)
	case *SetOp:
		order := NoOrder
		for _, operand := range n.Operands {
			if n.Operator == UnionAll {
				order = max(order, OrderOf(operand.Node))
			}
		}
		return order
	}
	return NoOrder
}
