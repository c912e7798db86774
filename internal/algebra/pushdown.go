package algebra

import "slices"

// Restrict returns the rows of n for which the conditions hold, with each
// condition as far down as is safe. One that refers to an outer query stays on top.
func (s *Space) Restrict(n Node, conditions ...Scalar) Node {
	if len(conditions) == 0 {
		return n
	}
	// take removes the conditions that can be evaluated on these columns.
	take := func(columns Set, allowed func(Scalar) bool) (taken []Scalar) {
		conditions = slices.DeleteFunc(slices.Clone(conditions), func(c Scalar) bool {
			moves := len(c.Refs) > 0 && !c.Volatile && columns.Covers(c.Refs) && allowed(c)
			if moves {
				taken = append(taken, c)
			}
			return moves
		})
		return taken
	}
	always := func(Scalar) bool { return true }
	safe := func(c Scalar) bool { return s.CannotFail(c.Expr) && !s.Collated(c) }
	into := func(input Node, columns Set, allowed func(Scalar) bool) Node {
		return s.Restrict(input, take(columns, allowed)...)
	}

	switch below := n.(type) {
	case *Filter:
		if _, onLeaf := below.Input.(*Scan); onLeaf || !s.Varies(below) {
			return s.Restrict(below.Input, slices.Concat(below.Conditions, conditions)...)
		}
	case *Project:
		if !s.Varies(below) {
			n = below.With(into(below.Input, below.Input.Output(), safe))
		}
	case *Aggregate:
		if below.Sets == nil {
			n = below.With(into(below.Input, SetOf(below.Keys...), safe))
		}
	case *Apply:
		n = below.With(into(below.Input, below.Input.Output(), safe), below.Subquery)
	case *Join:
		join := *below
		if join.Kind != Full {
			join.Left = into(join.Left, join.Left.Output(), always)
		}
		if join.Kind == Inner {
			join.Right = into(join.Right, join.Right.Output(), always)
			join.On = slices.Concat(join.On, take(join.Output(), always))
		}
		n = &join
	}
	own := take(n.Output(), always)
	for _, group := range [][]Scalar{own, conditions} {
		if len(group) > 0 {
			n = &Filter{n, group}
		}
	}
	return n
}

// join returns a join with the conditions on one side moved to that side, where that is the same.
func (s *Space) join(kind JoinKind, left, right Node, on []Scalar) Node {
	if kind == Inner {
		return s.Restrict(&Join{Kind: Inner, Left: left, Right: right}, on...)
	}
	join := &Join{Kind: kind, Left: left}
	var onRight []Scalar
	for _, c := range on {
		if kind != Full && len(c.Refs) > 0 && !c.Volatile && right.Output().Covers(c.Refs) {
			onRight = append(onRight, c)
		} else {
			join.On = append(join.On, c)
		}
	}
	join.Right = s.Restrict(right, onRight...)
	return join
}

// restrictBy puts "value IN (subquery)" on the input of a join that value comes from.
func restrictBy(n Node, test *Apply) Node {
	if join, ok := n.(*Join); ok && join.Kind == Inner && len(test.Value.Refs) > 0 && !test.Value.Volatile && len(Free(test.Subquery)) == 0 {
		if join.Left.Output().Covers(test.Value.Refs) {
			return join.With(restrictBy(join.Left, test), join.Right)
		}
		if join.Right.Output().Covers(test.Value.Refs) && !join.Lateral() {
			return join.With(join.Left, restrictBy(join.Right, test))
		}
	}
	return test.With(n, test.Subquery)
}
