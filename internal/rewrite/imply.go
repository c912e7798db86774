package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A test compares a value with constants: it is one of them, or lies on one side of the only one.
type test struct {
	value     sqltree.Expr
	operator  string // "=", "<>", "<", "<=", ">" or ">="
	constants []sqltree.Expr
}

func isConstant(e sqltree.Expr) bool { return len(algebra.NewScalar(e).Refs) == 0 }

func testOf(e sqltree.Expr) (t test, ok bool) {
	switch e := e.(type) {
	case *sqltree.In:
		t = test{e.Value, "=", e.List}
	case *sqltree.Infix:
		opposite, compares := map[string]string{"=": "=", "<>": "<>", "<": ">", "<=": ">="}[e.Operator]
		if !compares || len(e.Operands) != 2 {
			return t, false
		}
		if t = (test{e.Operands[0], e.Operator, e.Operands[1:]}); isConstant(t.value) {
			t = test{e.Operands[1], opposite, e.Operands[:1]}
		}
	default:
		return t, false
	}
	return t, !isConstant(t.value) && !slices.ContainsFunc(t.constants, func(c sqltree.Expr) bool { return !isConstant(c) })
}

// follows reports whether a condition holds wherever all of some others do.
func (m *match) follows(wanted sqltree.Expr, given []sqltree.Expr) bool {
	text := textOf(wanted)
	if slices.ContainsFunc(given, func(e sqltree.Expr) bool { return textOf(e) == text }) {
		return true
	}
	if alternatives := algebra.Operands(wanted, "OR"); len(alternatives) > 1 {
		return slices.ContainsFunc(alternatives, func(e sqltree.Expr) bool { return m.follows(e, given) })
	}
	goal, isTest := testOf(wanted)
	notNull, _ := wanted.(*sqltree.Postfix)
	return slices.ContainsFunc(given, func(e sqltree.Expr) bool {
		if cases := algebra.Operands(e, "OR"); len(cases) > 1 && len(cases) <= maxCases {
			return !slices.ContainsFunc(cases, func(c sqltree.Expr) bool { return !m.follows(wanted, algebra.Operands(c, "AND")) })
		}
		known, ok := testOf(e)
		if ok && notNull != nil && notNull.Operator == "IS NOT NULL" {
			return textOf(known.value) == textOf(notNull.Operand)
		}
		return ok && isTest && textOf(known.value) == textOf(goal.value) && m.implies(known, goal)
	})
}

// maxPairs bounds the constants that one question compares, and maxCases the questions for one OR.
const maxPairs, maxCases = 400, 8

// implies has the kernel compare the constants, in the value's own type.
func (m *match) implies(known, goal test) bool {
	// relation is what each of known's constants must be to one of goal's.
	relation := goal.operator
	switch side := known.operator[0]; {
	case known.operator == "=":
	case known.operator == "<>" && goal.operator == "<>":
		relation = "="
	case known.operator == "<>" || goal.operator == "=" || goal.operator != "<>" && goal.operator[0] != side:
		return false
	case len(known.operator) == 1 || goal.operator == string(side)+"=":
		relation = string(side) + "="
	default:
		relation = string(side)
	}
	valueType := m.typeOf(algebra.NewScalar(m.unwrite(known.value)))
	if len(known.constants)*len(goal.constants) > maxPairs || !m.compareAs(valueType, slices.Concat(known.constants, goal.constants)) {
		return false
	}
	as := func(constant sqltree.Expr) string { return "TRY_CAST(" + textOf(constant) + " AS " + valueType + ")" }
	var all []string
	for _, constant := range slices.Concat(known.constants, goal.constants) {
		all = append(all, fmt.Sprintf("%s = %s", as(constant), textOf(constant)))
	}
	for _, k := range known.constants {
		var either []string
		for _, g := range goal.constants {
			either = append(either, as(k)+" "+relation+" "+as(g))
		}
		all = append(all, "("+strings.Join(either, " OR ")+")")
	}
	verdict, err := m.Kernel.Values("SELECT (" + strings.Join(all, " AND ") + ")::VARCHAR")
	return err == nil && verdict[0] == "true"
}

// unwrite returns an expression of the shared form over the query's own columns.
func (m *match) unwrite(e sqltree.Expr) sqltree.Expr {
	return replaceColumns(e, func(shared algebra.Column) sqltree.Expr {
		for own, name := range m.names {
			if m.equal.find(name) == shared {
				return own.Ref()
			}
		}
		return nil
	})
}

// compareAs reports whether comparing a value with these constants rounds no value: a BIGINT against a DOUBLE would.
func (m *match) compareAs(valueType string, constants []sqltree.Expr) bool {
	exact := func(t string) bool {
		return strings.Contains(t, "INT") && !strings.Contains(t, "HUGE") && !strings.ContainsAny(t, "([") && t != "INTERVAL" || strings.HasPrefix(t, "DECIMAL(") && !strings.Contains(t, "[")
	}
	timed := func(t string) bool { return t == "DATE" || t == "TIMESTAMP" }
	if valueType == "" || strings.ContainsAny(valueType, "[") || strings.Contains(valueType, "(") && !exact(valueType) {
		return false
	}
	return !slices.ContainsFunc(constants, func(constant sqltree.Expr) bool {
		if literal, ok := constant.(*sqltree.Literal); ok && literal.Kind == sqltree.StringLiteral {
			return false // it is read as the value's type
		}
		t := m.typeOf(algebra.NewScalar(constant))
		return t != valueType && (!exact(t) || !exact(valueType) && valueType != "DOUBLE") && (!timed(t) || !timed(valueType))
	})
}
