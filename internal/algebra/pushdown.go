package algebra

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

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
	safe := s.movable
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
	case *SetOp:
		// In another type than the result's, an operand's value might compare differently.
		moved := take(below.Output(), func(c Scalar) bool { return safe(c) && !slices.ContainsFunc(c.Refs, s.untyped) })
		op := &SetOp{below.Operator, slices.Clone(below.Operands), below.Columns}
		for i, operand := range op.Operands {
			for _, c := range moved {
				op.Operands[i].Node = s.Restrict(op.Operands[i].Node, c.renamed(op.Columns, operand.Columns))
			}
		}
		n = op
	case *Join:
		join := *below
		if implied := s.implied(below, conditions); join.Kind == Inner {
			conditions = append(slices.Clip(conditions), implied...)
		} else if join.Kind != Full {
			join.Right = s.Restrict(join.Right, implied...)
		}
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

// movable reports whether a condition may meet rows that it would not have met where it was written.
func (s *Space) movable(c Scalar) bool { return s.CannotFail(c.Expr) && !s.Collated(c) && !c.Volatile }

// sameKind reports whether comparing two columns casts no string, which could fail.
func (s *Space) sameKind(value, other Column) bool {
	return s.Info(value).Type != "" && (s.Info(value).Type != "VARCHAR" || s.Info(other).Type == "VARCHAR")
}

func (s *Space) untyped(c Column) bool { return s.Info(c).Type == "" }

// implied returns what the conditions above a join say of one side's keys by way
// of the other's: with a.k = b.k, a.k < 5 gives b.k < 5. The kernel knows this
// too, but not across stages. Outside an inner join they are only for the right side.
func (s *Space) implied(join *Join, conditions []Scalar) (implied []Scalar) {
	equalities := join.On
	if join.Kind == Inner {
		equalities = slices.Concat(equalities, conditions)
	}
	left, right := join.Left.Output(), join.Right.Output()
	for _, equality := range equalities {
		l, r, ok := Equated(equality, left, right)
		pair := []Column{AsColumn(l.Expr), AsColumn(r.Expr)}
		if !ok || slices.Contains(pair, 0) || s.untyped(pair[0]) || s.Info(pair[0]).Type != s.Info(pair[1]).Type {
			continue
		}
		for _, c := range conditions {
			if len(c.Refs) == 1 && (c.Refs[0] == pair[0] || c.Refs[0] == pair[1] && join.Kind == Inner) && s.movable(c) {
				other := c.renamed(pair, []Column{pair[1], pair[0]})
				if !slices.ContainsFunc(slices.Concat(conditions, implied), func(known Scalar) bool { return known.Text == other.Text }) {
					implied = append(implied, other)
				}
			}
		}
	}
	return implied
}

// restrictCTEs moves into each CTE what all its uses ask of one column, such as
// "year = 2001 OR year = 2002". Each CTE comes after those that it reads.
func (s *Space) restrictCTEs(root Node, ctes []*CTE) {
	asked := map[*CTE]map[Column][]sqltree.Expr{}
	collect := func(n Node) {
		filter, ok := n.(*Filter)
		if !ok {
			return
		}
		use, ok := filter.Input.(*Shared)
		if !ok {
			return
		}
		byColumn := map[Column][]sqltree.Expr{}
		for _, c := range filter.Conditions {
			if len(c.Refs) == 1 && use.Output().Covers(c.Refs) && s.movable(c) {
				c = c.renamed(use.Columns, use.CTE.Columns)
				byColumn[c.Refs[0]] = append(byColumn[c.Refs[0]], c.Expr)
			}
		}
		if asked[use.CTE] == nil {
			asked[use.CTE] = map[Column][]sqltree.Expr{}
		}
		for column, all := range byColumn {
			asked[use.CTE][column] = append(asked[use.CTE][column], sqltree.And(all...))
		}
	}
	Walk(root, collect)
	for _, cte := range slices.Backward(ctes) {
		for _, column := range SetOf(cte.Columns...) {
			if alternatives := asked[cte][column]; len(alternatives) == cte.Uses {
				cte.Node = s.Restrict(cte.Node, NewScalar(sqltree.Or(alternatives...)))
			}
		}
		Walk(cte.Node, collect)
	}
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
func (s *Space) restrictBy(n Node, test *Apply) Node {
	if join := s.asJoin(n, test); join != nil {
		return join
	}
	if join, ok := n.(*Join); ok && join.Kind == Inner && test.Operator != "" && len(Free(test.Subquery)) == 0 &&
		AsColumn(test.Value.Expr) != 0 && s.sameKind(AsColumn(test.Value.Expr), test.Result) {
		if join.Left.Output().Covers(test.Value.Refs) {
			return join.With(s.restrictBy(join.Left, test), join.Right)
		}
		if join.Right.Output().Covers(test.Value.Refs) && !join.Lateral() {
			return join.With(join.Left, s.restrictBy(join.Right, test))
		}
	}
	return test.With(n, test.Subquery)
}

// asJoin returns [NOT] EXISTS as a semi or anti join, if all that refers to n is a
// WHERE with an equality. The kernel then needs no distinct list of the outer keys.
func (s *Space) asJoin(n Node, test *Apply) Node {
	list, isList := test.Subquery.(*Project)
	if test.Result != 0 || !isList || len(expanding(list)) > 0 {
		return nil
	}
	where, isWhere := list.Input.(*Filter)
	if !isWhere || s.Varies(where) || len(Free(where.Input)) > 0 || !n.Output().Union(where.Output()).Covers(where.Uses()) {
		return nil
	}
	for _, c := range where.Conditions {
		if _, _, isKey := Equated(c, n.Output(), where.Output()); isKey {
			return &Join{map[bool]JoinKind{false: Semi, true: Anti}[test.Not], n, where.Input, where.Conditions}
		}
	}
	return nil
}
