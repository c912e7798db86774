package algebra

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A position is what changes the meaning of names within one expression.
type position struct {
	lambdaParams []string
	// having is in HAVING outside any aggregate, where an alias hides a column that is not a key.
	having bool
}

// maxExpandedNodes bounds a block's expressions once its aliases are written out.
const maxExpandedNodes = 200_000

// bind replaces each name in e by its Column, and each subquery by the Column
// of an Apply that is not in the plan yet.
func (b *block) bind(e sqltree.Expr) sqltree.Expr { return b.bindAt(e, position{}).(sqltree.Expr) }

func (b *block) bindAt(n sqltree.Node, at position) sqltree.Node {
	switch e := n.(type) {
	case *sqltree.Column:
		return b.name(e, at)
	case *sqltree.Subquery:
		return b.subquery(e, at)
	case *sqltree.Star, *sqltree.Position, *sqltree.Parameter:
		refuse("it has COLUMNS(...), a * inside an expression, or a column by its number")
	case *sqltree.Lambda:
		if slices.ContainsFunc(e.Params, func(param string) bool { return strings.HasPrefix(param, columnPrefix) }) {
			refuse("the name of a lambda's parameter starts with %s", columnPrefix)
		}
		at.lambdaParams = slices.Concat(at.lambdaParams, e.Params)
	case *sqltree.Call:
		n = b.plainCall(e)
		at.having = at.having && !isAggregate(n)
	}
	return sqltree.Map(n, func(child sqltree.Node) sqltree.Node { return b.bindAt(child, at) })
}

// plainCall writes x.f() as f(x), and gives the arguments that name a field their names.
func (b *block) plainCall(call *sqltree.Call) *sqltree.Call {
	call = new(*call)
	if last := len(call.Path) - 1; last > 0 {
		switch qualifier := sqltext.Fold(call.Path[0]); {
		case qualifier == "system" || qualifier == "pg_catalog" || qualifier == "memory" || qualifier == "temp" || qualifier == "information_schema":
			refuse("it calls a function of the schema %s", qualifier)
		case qualifier != "main":
			call.Args = append([]sqltree.Item{{Expr: &sqltree.Column{Path: call.Path[:last]}}}, call.Args...)
			call.Path = call.Path[last:]
		}
	}
	if call.Name() == "bitstring_agg" && len(call.Args) < 3 {
		refuse("bitstring_agg() without bounds takes them from the statistics of its whole input")
	}
	if !namingFunctions[call.Name()] {
		return call
	}
	call.Args = slices.Clone(call.Args)
	for i, arg := range call.Args {
		ref, isName := arg.Expr.(*sqltree.Column)
		switch {
		case arg.Name != "" || i == 0 && (call.Name() == "struct_insert" || call.Name() == "struct_update"):
		case call.Name() == "struct_pack" && isName && len(ref.Path) == 1 && slices.ContainsFunc(b.scope.fields, func(f field) bool { return f.name == ref.Path[0] }):
			call.Args[i].Name = ref.Path[0]
		default:
			refuse("%s() takes a name from its argument", call.Name())
		}
	}
	return call
}

func (b *block) name(ref *sqltree.Column, at position) sqltree.Expr {
	first := ref.Path[0]
	if slices.ContainsFunc(at.lambdaParams, func(param string) bool { return sameName(param, first) }) {
		if len(ref.Path) > 1 && b.scope.column(ref.Path) != nil {
			refuse("the name %q is both a lambda's parameter and a table or a column", first)
		}
		return ref
	}
	column := b.scope.column(ref.Path)
	if column != nil && (!at.having || len(ref.Path) > 1 || b.keys[textOf(column)] != 0) {
		return column
	}
	if item := b.scope.alias(first); item != nil {
		if len(ref.Path) > 1 || item.binding || column != nil && b.computesKeys || column == nil && b.scope.outer.knows(first) {
			refuse("the name %q may mean an alias or a column", first)
		}
		return b.copyOf(item)
	}
	if column != nil {
		return column
	}
	isContext := len(ref.Path) == 1 && kernel.ReadsContext(sqltext.Fold(first))
	for s := b.scope.outer; s != nil; s = s.outer {
		column, item := s.column(ref.Path), s.alias(first)
		if column != nil && !isContext && (item == nil || !s.inHaving) {
			return column
		}
		if column != nil || item != nil {
			refuse("the name %q may mean an alias or a column of an outer query", first)
		}
	}
	if !isContext {
		refuse("the name %q is not that of a column", strings.Join(ref.Path, "."))
	}
	return ref
}

// copyOf returns an item's expression for a use of its alias.
func (b *block) copyOf(item *selected) sqltree.Expr {
	e := b.bindItem(item)
	sqltree.Inspect(e, func(sqltree.Node) bool {
		if b.expandedNodes++; b.expandedNodes > maxExpandedNodes {
			refuse("it is too long with its aliases written out")
		}
		return true
	})
	return e
}

func (b *block) bindItem(item *selected) sqltree.Expr {
	if item.bound == nil {
		item.binding = true
		item.bound = b.bind(item.written)
		item.binding = false
	}
	return item.bound
}

func (b *block) subquery(e *sqltree.Subquery, at position) sqltree.Expr {
	outer := *b.scope
	outer.inHaving = at.having
	t := b.query(e.Query, &outer)
	if e.Value != nil && len(Free(t.node)) > 0 && Volatile(e.Query) {
		panic(RandomInAny)
	}
	apply := &Apply{Subquery: t.node, Operator: e.Operator}
	if !e.Exists && len(t.fields) != 1 {
		refuse("it compares a row with a subquery of several columns")
	}
	if !e.Exists {
		apply.Result = t.fields[0].column
	}
	if e.Value != nil {
		apply.Value.Expr = b.bindAt(e.Value, at).(sqltree.Expr)
	}
	if e.Exists || e.Value != nil {
		apply.As = b.Typed("(subquery)", "BOOLEAN")
	} else {
		apply.As = b.like(apply.Result)
	}
	if b.subqueries == nil {
		b.subqueries = map[Column]*Apply{}
	}
	b.subqueries[apply.As] = apply
	return apply.As.Ref()
}
