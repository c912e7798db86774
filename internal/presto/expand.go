package presto

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
)

// maxNodes bounds what expansion adds to one query.
const maxNodes = 100_000

// variablePrefix keeps the names that definitions bind apart from a user's.
const variablePrefix = "roost$"

// An Expander writes out the calls of one query. The zero value is ready to use.
type Expander struct {
	nodes int
	err   error // the first
}

// Expand writes out a call that Recognize gave. It does not look into the arguments.
//
//	array_max(a || b)
//
//	invoke(lambda v: CASE WHEN NOT list_count(v) < len(v) THEN list_max(v) END, a || b)
//
// An argument is never copied, unless it is a constant. It is thus computed once,
// may be random or a subquery, and nested calls grow only by their sum.
func (x *Expander) Expand(call *sqltree.Call) (sqltree.Expr, error) {
	e := x.expand(formFor(call.Name(), len(call.Args)), call)
	return e, x.err
}

func (x *Expander) keep(err error) {
	if x.err == nil {
		x.err = err
	}
}

func (x *Expander) expand(m *macro, call *sqltree.Call) sqltree.Expr {
	body, err := m.body()
	if x.keep(err); x.err != nil {
		return call
	}
	in := instance{Expander: x, macro: m, call: call, values: map[string]sqltree.Expr{}}
	var variables []string
	var bound []sqltree.Expr
	var unknown sqltree.Expr
	for i, p := range m.params {
		value := call.Args[i].Expr
		if format, isFormat := timeFormats[p.typeName]; isFormat {
			text, isKnown := x.formatText(m, value)
			if !isKnown {
				unknown = value
			}
			lambda, err := format.compile(text)
			if err != nil {
				x.keep(fault.User.Errorf("%s() cannot take the format %q: %w", m.name, text, err))
				return call
			}
			in.values[p.name] = in.substitute(lambda).(sqltree.Expr)
			continue
		}
		if p.typeName != "" && p.typeName != lambdaType {
			value = sqltree.CastTo(value, p.typeName)
		}
		// An aggregate's arguments have no value outside it.
		if p.typeName != lambdaType && !isLeaf(value) && !call.Is(sqltree.AggregateFunction) && !usedOnce(body, p.name) {
			variables, bound = append(variables, m.variable(p.name)), append(bound, value)
			value = &sqltree.Column{Path: []string{m.variable(p.name)}}
		}
		in.values[p.name] = value
	}
	e := in.substitute(body).(sqltree.Expr)
	if bound != nil {
		e = invoke(&sqltree.Lambda{Params: variables, Body: e}, bound...)
	}
	if unknown != nil {
		e = &sqltree.Case{Whens: []sqltree.When{{Condition: &sqltree.Postfix{Operator: "IS NOT NULL", Operand: sqltree.CastTo(unknown, "VARCHAR")}, Result: e}}}
	}
	return e
}

// formatText gives a stand-in for NULL, and for the parameter of a statement that is only being described.
func (x *Expander) formatText(m *macro, e sqltree.Expr) (text string, isKnown bool) {
	switch e := uncast(e).(type) {
	case *sqltree.Literal:
		if e.Kind != sqltree.NullLiteral {
			return e.Text, true
		}
	case *sqltree.Parameter, *sqltree.TypedNull:
	default:
		x.keep(fault.User.Errorf("the format of %s() must be a string in quotes, or a parameter", m.name))
	}
	return "-", false
}

// variable names a parameter of a lambda. No definition calls itself, so none can
// capture a name of its caller. Equal calls expand alike, which GROUP BY needs.
func (m *macro) variable(name string) string {
	return fmt.Sprint(variablePrefix, m.name, len(m.params), "$", name)
}

func invoke(f sqltree.Expr, args ...sqltree.Expr) sqltree.Expr {
	return sqltree.NewCall("invoke", append([]sqltree.Expr{f}, args...)...)
}

func uncast(e sqltree.Expr) sqltree.Expr {
	if cast, ok := e.(*sqltree.Cast); ok {
		return uncast(cast.Value)
	}
	return e
}

// isLeaf reports whether e can be copied, also into a lambda. A user's name
// cannot: it may be the alias of a subquery, or of a large expression.
func isLeaf(e sqltree.Expr) bool {
	switch e := uncast(e).(type) {
	case *sqltree.Literal, *sqltree.Parameter, *sqltree.TypedNull:
		return true
	case *sqltree.Field:
		return isLeaf(e.Value)
	case *sqltree.Column:
		return strings.HasPrefix(e.Path[0], variablePrefix)
	}
	return false
}

// usedOnce reports whether a body has a name in one place, outside any lambda.
func usedOnce(body sqltree.Expr, name string) bool { return uses(body, name) == 1 }

func uses(body sqltree.Node, name string) (count int) {
	sqltree.Inspect(body, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Column:
			if n.Path[0] == name {
				count++
			}
		case *sqltree.Lambda:
			count += 2 * uses(n.Body, name)
			return false
		}
		return true
	})
	return count
}

// An instance is a macro's body on its way to replacing one call.
type instance struct {
	*Expander
	macro *macro
	call  *sqltree.Call
	// values has what each name in the body stands for.
	values map[string]sqltree.Expr
}

func (in instance) substitute(n sqltree.Node) sqltree.Node {
	if in.nodes++; in.nodes > maxNodes {
		in.keep(fault.User.Errorf("the query has more than %d expressions with Presto's functions written out", maxNodes))
	}
	switch n := n.(type) {
	case *sqltree.Column:
		value := in.values[n.Path[0]]
		for _, name := range n.Path[1:] {
			value = &sqltree.Field{Value: value, Name: name}
		}
		return value
	case *sqltree.Lambda:
		lambda := &sqltree.Lambda{}
		in.values = maps.Clone(in.values)
		for _, name := range n.Params {
			lambda.Params = append(lambda.Params, in.macro.variable(name))
			in.values[name] = &sqltree.Column{Path: []string{in.macro.variable(name)}}
		}
		lambda.Body = in.substitute(n.Body).(sqltree.Expr)
		return lambda
	case *sqltree.Call:
		return in.complete(sqltree.Map(n, in.substitute))
	}
	return sqltree.Map(n, in.substitute)
}

// complete is given a call of the body, with its arguments substituted.
func (in instance) complete(call *sqltree.Call) sqltree.Expr {
	if f, ok := in.values[call.Name()].(*sqltree.Lambda); ok {
		if len(f.Params) != len(call.Args) {
			in.keep(fault.User.Errorf("the lambda of %s() must have %d parameters", in.macro.name, len(call.Args)))
		}
		return &sqltree.Call{Path: []string{"invoke"}, Args: slices.Insert(slices.Clone(call.Args), 0, sqltree.Item{Expr: f})}
	}
	if m := formFor(call.Name(), len(call.Args)); m != nil {
		return in.expand(m, call)
	}
	if !call.Is(sqltree.AggregateFunction) {
		return call
	}
	// It takes the FILTER, ORDER BY and OVER that the user wrote.
	aggregate := *in.call
	aggregate.Path, aggregate.Args, aggregate.Distinct = call.Path, call.Args, call.Distinct || in.call.Distinct
	return &aggregate
}
