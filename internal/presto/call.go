package presto

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Recognize returns a call of one of Presto's functions in the form that Expand
// takes: x.f() as f(x), and arrows as lambdas. For any other call it returns nil.
func Recognize(call *sqltree.Call) (*sqltree.Call, error) {
	name := call.Name()
	forms := macros()[name]
	if forms == nil {
		return nil, nil
	}
	plain := *call
	plain.Path, plain.Args = []string{name}, slices.Clone(call.Args)
	qualifier := call.Path[:len(call.Path)-1]
	if len(qualifier) > 1 || len(qualifier) == 1 && sqltext.Fold(qualifier[0]) != "main" {
		plain.Args = slices.Insert(plain.Args, 0, sqltree.Item{Expr: &sqltree.Column{Path: qualifier}})
	}
	m := formFor(name, len(plain.Args))
	fits := m != nil && !slices.ContainsFunc(plain.Args, isNamedOrUnpacked)
	for i := 0; fits && i < len(m.params); i++ {
		if m.params[i].typeName == lambdaType {
			plain.Args[i].Expr, fits = asLambda(plain.Args[i].Expr)
		}
	}
	switch {
	case forms[0].overloads && (!fits || len(qualifier) > 0):
		return nil, nil
	case !fits:
		return nil, misuse(forms[0])
	case !call.Is(sqltree.AggregateFunction) && (call.Distinct || call.OrderBy != nil || call.Filter != nil || call.Over != nil):
		return nil, fault.User.Errorf("%s() is not an aggregate, so it takes no DISTINCT, ORDER BY, FILTER or OVER", name)
	case call.ExportState:
		return nil, fault.User.Errorf("%s() has no state to export", name)
	}
	return &plain, nil
}

func isNamedOrUnpacked(arg sqltree.Item) bool {
	form, isForm := arg.Expr.(*sqltree.Form)
	return arg.Name != "" || isForm && form.Keyword == "UNPACK"
}

func misuse(m *macro) error {
	hint := ""
	if slices.ContainsFunc(m.params, func(p param) bool { return p.typeName == lambdaType }) {
		hint = ", where f is a lambda such as x -> x + 1"
	}
	return fault.User.Errorf("%s() can only be called as %s%s", m.name, strings.Join(Signatures(m.name), " or "), hint)
}

// asLambda reads an arrow as a lambda, which is safe where nothing else may stand.
// JSON's arrow is the same operator, so x -> x -> 'a' comes as (x -> x) -> 'a'.
func asLambda(e sqltree.Expr) (lambda *sqltree.Lambda, ok bool) {
	arrow, isInfix := e.(*sqltree.Infix)
	if !isInfix || arrow.Operator != "->" {
		lambda, ok = e.(*sqltree.Lambda)
		return lambda, ok
	}
	left, right := arrow.Operands[0], arrow.Operands[1]
	if begun, ok := asLambda(left); ok {
		return &sqltree.Lambda{Params: begun.Params, Body: sqltree.Binary(begun.Body, "->", right)}, true
	}
	names := []sqltree.Item{{Expr: left}}
	if row, isCall := left.(*sqltree.Call); isCall && row.Name() == "row" {
		names = row.Args
	}
	lambda = &sqltree.Lambda{Body: right}
	for _, item := range names {
		name, isName := item.Expr.(*sqltree.Column)
		if !isName || len(name.Path) > 1 {
			return nil, false
		}
		lambda.Params = append(lambda.Params, name.Path[0])
	}
	return lambda, len(names) > 0
}
