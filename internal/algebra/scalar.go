package algebra

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A Scalar is an expression over Columns, with no subquery in it.
type Scalar struct {
	Expr sqltree.Expr
	Refs Set
	// Text is the same for two scalars that are written alike.
	Text string
	// Volatile says that it must be evaluated exactly where, and as often as, it was written.
	Volatile bool
	// Expands says that it makes several rows of one, as unnest does.
	Expands bool

	collates bool
}

// NewScalar analyses an expression.
func NewScalar(e sqltree.Expr) Scalar {
	s := Scalar{Expr: e, Text: textOf(e)}
	var refs []Column
	sqltree.Inspect(e, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Column:
			refs = append(refs, AsColumn(n))
		case *sqltree.Collate:
			s.collates = true
		case *sqltree.Call:
			s.Volatile = s.Volatile || volatileFunctions[n.Name()]
			s.Expands = s.Expands || n.Expands()
		}
		return true
	})
	s.Refs = SetOf(refs...)
	return s
}

// renamed returns the scalar with the columns in from replaced by those in to.
func (s Scalar) renamed(from, to []Column) Scalar {
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		if i := slices.Index(from, AsColumn(n)); i >= 0 {
			return to[i].Ref()
		}
		return sqltree.Map(n, visit)
	}
	return NewScalar(visit(s.Expr).(sqltree.Expr))
}

func textOf(n sqltree.Node) string { return strings.Join(sqltree.Print(n).Text, "?") }

// RefsOf returns the columns that any of the scalars refers to.
func RefsOf(scalars []Scalar) Set {
	var all []Column
	for _, s := range scalars {
		all = append(all, s.Refs...)
	}
	return SetOf(all...)
}

func exprsOf(scalars []Scalar) []sqltree.Expr {
	exprs := make([]sqltree.Expr, len(scalars))
	for i, s := range scalars {
		exprs[i] = s.Expr
	}
	return exprs
}

// Operands returns the operands of a chain of one operator, such as AND.
func Operands(e sqltree.Expr, operator string) (operands []sqltree.Expr) {
	chain, ok := e.(*sqltree.Infix)
	if !ok || chain.Operator != operator {
		return []sqltree.Expr{e}
	}
	for _, operand := range chain.Operands {
		operands = append(operands, Operands(operand, operator)...)
	}
	return operands
}

// conjuncts splits a condition at its ANDs. An equality that every branch of an
// OR has becomes one more conjunct, since it may be a join's key.
func conjuncts(e sqltree.Expr) (parts []Scalar) {
	for _, part := range Operands(e, "AND") {
		if branches := Operands(part, "OR"); len(branches) > 1 {
			parts = append(parts, commonEqualities(branches)...)
		}
		parts = append(parts, NewScalar(part))
	}
	return parts
}

func commonEqualities(branches []sqltree.Expr) (common []Scalar) {
	for _, candidate := range Operands(branches[0], "AND") {
		if sides := Operands(candidate, "="); len(sides) == 2 && AsColumn(sides[0]) != 0 && AsColumn(sides[1]) != 0 {
			common = append(common, NewScalar(candidate))
		}
	}
	for _, branch := range branches[1:] {
		common = slices.DeleteFunc(common, func(equality Scalar) bool {
			return !slices.ContainsFunc(Operands(branch, "AND"), func(e sqltree.Expr) bool { return textOf(e) == equality.Text })
		})
	}
	return common
}

// Equated returns the two sides of a condition that holds only where they are
// equal or both NULL, if one is made of left's columns and the other of right's.
func Equated(condition Scalar, left, right Set) (l, r Scalar, ok bool) {
	comparison, isInfix := condition.Expr.(*sqltree.Infix)
	if !isInfix || comparison.Operator != "=" && comparison.Operator != "IS NOT DISTINCT FROM" || condition.Volatile {
		return l, r, false
	}
	l, r = NewScalar(comparison.Operands[0]), NewScalar(comparison.Operands[1])
	if !left.Covers(l.Refs) {
		l, r = r, l
	}
	return l, r, len(l.Refs) > 0 && len(r.Refs) > 0 && left.Covers(l.Refs) && right.Covers(r.Refs)
}

// CannotFail reports whether a condition only compares columns and constants.
func (s *Space) CannotFail(e sqltree.Expr) bool {
	// A string that is compared with another type is cast, which can fail.
	compares := func(operands ...sqltree.Expr) bool {
		text, other := false, false
		for _, operand := range operands {
			literal, isLiteral := operand.(*sqltree.Literal)
			switch c := AsColumn(operand); {
			case c != 0 && s.Info(c).Type == "VARCHAR":
				text = true
			case c != 0 && s.Info(c).Type == "":
				text, other = true, other || len(operands) > 1 && AsColumn(operands[0]) != 0 && AsColumn(operands[1]) != 0
			case isLiteral && literal.Kind == sqltree.StringLiteral:
			case c != 0 || len(NewScalar(operand).Refs) == 0:
				other = true
			default:
				return false
			}
		}
		return !text || !other
	}
	switch e := e.(type) {
	case *sqltree.Infix:
		if e.Operator == "AND" || e.Operator == "OR" {
			return !slices.ContainsFunc(e.Operands, func(operand sqltree.Expr) bool { return !s.CannotFail(operand) })
		}
		return comparisons[e.Operator] && compares(e.Operands...)
	case *sqltree.Prefix:
		return e.Operator == "NOT" && s.CannotFail(e.Operand)
	case *sqltree.Postfix:
		return compares(e.Operand)
	case *sqltree.Between:
		return compares(e.Value, e.Low, e.High)
	case *sqltree.In:
		return compares(append([]sqltree.Expr{e.Value}, e.List...)...)
	}
	return false
}

// exact reports whether e is certainly not a floating-point number.
func (s *Space) exact(e sqltree.Expr) bool {
	all := func(parts ...sqltree.Expr) bool {
		return !slices.ContainsFunc(parts, func(part sqltree.Expr) bool { return !s.exact(part) })
	}
	switch e := e.(type) {
	case nil:
		return true
	case *sqltree.Literal:
		const maxDecimalDigits = 38
		return e.Kind != sqltree.NumberLiteral || !strings.ContainsAny(e.Text, "eE") && len(e.Text) <= maxDecimalDigits
	case *sqltree.Column:
		return AsColumn(e) != 0 && s.Info(AsColumn(e)).Exact
	case *sqltree.Cast:
		return exactTypes[strings.ToLower(e.To.Path[0])]
	case *sqltree.Infix:
		return comparisons[e.Operator] || exactOperators[e.Operator] && all(e.Operands...)
	case *sqltree.Prefix:
		return all(e.Operand)
	case *sqltree.Form:
		return all(e.Args...)
	case *sqltree.Case:
		return all(e.Else) && !slices.ContainsFunc(e.Whens, func(when sqltree.When) bool { return !all(when.Result) })
	case *sqltree.Call:
		return counts[e.Name()] || exactFunctions[e.Name()] && !slices.ContainsFunc(e.Args, func(arg sqltree.Item) bool { return !all(arg.Expr) })
	}
	return false
}
