package substrait

import (
	"maps"
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// scalarFunctions has the standard functions, and the names that DataFusion and
// DuckDB give to others. It is filled in init, since a lambda's builder leads back to it.
var scalarFunctions = functionTable{}

func init() {
	for _, table := range []functionTable{logicFunctions, arithmeticFunctions, mathFunctions, stringFunctions, regexpFunctions, timeFunctions, listFunctions} {
		maps.Copy(scalarFunctions, table)
	}
}

// Functions lists the functions that a plan may call, in order.
func Functions() (scalar, aggregate, window []string) {
	return slices.Sorted(maps.Keys(scalarFunctions)), slices.Sorted(maps.Keys(aggregateFunctions)), slices.Sorted(maps.Keys(windowFunctions))
}

// kernel builds a function that the kernel has with the same arguments and meaning.
func kernel(name string, result kind) builder {
	return func(f *call) value { return dataType{kind: result}.of(fn(name, exprsOf(f.args)...)) }
}

var logicFunctions = functionTable{
	"and":     {takes: "boolean?...", build: connective("AND", sqltree.True())},
	"or":      {takes: "boolean?...", build: connective("OR", not(sqltree.True()))},
	"not":     {takes: "boolean", build: negation},
	"xor":     {takes: "boolean boolean", build: comparison("<>")},
	"and_not": {takes: "boolean boolean", build: func(f *call) value { return truth(sqltree.And(f.args[0].expr, not(f.args[1].expr))) }},

	"equal":                {takes: "any any", build: comparison("=")},
	"not_equal":            {takes: "any any", build: comparison("<>")},
	"lt":                   {takes: "any any", build: comparison("<")},
	"lte":                  {takes: "any any", build: comparison("<=")},
	"gt":                   {takes: "any any", build: comparison(">")},
	"gte":                  {takes: "any any", build: comparison(">=")},
	"is_distinct_from":     {takes: "any any", build: comparison("IS DISTINCT FROM")},
	"is_not_distinct_from": {takes: "any any", build: comparison(notDistinct)},
	"between":              {takes: "any any any", build: between},

	"is_null":        {takes: "any", build: nullTest("IS NULL")},
	"is_not_null":    {takes: "any", build: nullTest("IS NOT NULL")},
	"is_unknown":     {takes: "boolean", build: nullTest("IS NULL")},
	"is_not_unknown": {takes: "boolean", build: nullTest("IS NOT NULL")},
	"is_true":        {takes: "boolean", build: truthTest(notDistinct, sqltree.True())},
	"is_not_true":    {takes: "boolean", build: truthTest("IS DISTINCT FROM", sqltree.True())},
	"is_false":       {takes: "boolean", build: truthTest(notDistinct, not(sqltree.True()))},
	"is_not_false":   {takes: "boolean", build: truthTest("IS DISTINCT FROM", not(sqltree.True()))},
	"is_nan":         {takes: "number", build: kernel("isnan", boolean)},
	"isnan":          {takes: "number", build: kernel("isnan", boolean)},
	"is_finite":      {takes: "number", build: kernel("isfinite", boolean)},
	"is_infinite":    {takes: "number", build: kernel("isinf", boolean)},

	"coalesce":           {takes: "any...", build: coalesce},
	"nvl":                {takes: "any any", build: coalesce},
	"nullif":             {takes: "any any", build: nullIf},
	"least":              {takes: "any...", build: extreme("least", false)},
	"greatest":           {takes: "any...", build: extreme("greatest", false)},
	"least_skip_null":    {takes: "any...", build: extreme("least", true)},
	"greatest_skip_null": {takes: "any...", build: extreme("greatest", true)},
}

func connective(operator string, ofNone sqltree.Expr) builder {
	return func(f *call) value {
		switch len(f.args) {
		case 0:
			return truth(ofNone)
		case 1:
			return f.args[0]
		}
		return truth(&sqltree.Infix{Operator: operator, Operands: exprsOf(f.args)})
	}
}

func negation(f *call) value {
	// The kernel plans better around NOT LIKE than around the NOT of a LIKE.
	if like, ok := f.args[0].expr.(*sqltree.Infix); ok && like.Operator == "~~" {
		return truth(&sqltree.Infix{Operator: "!~~", Operands: like.Operands})
	}
	return truth(not(f.args[0].expr))
}

func comparison(operator string) builder {
	return func(f *call) value { return truth(f.compare(f.args[0], operator, f.args[1])) }
}

func between(f *call) value {
	e := f.comparable(f.args...)
	return truth(&sqltree.Between{Value: e[0], Low: e[1], High: e[2]})
}

func nullTest(operator string) builder {
	return func(f *call) value { return truth(&sqltree.Postfix{Operator: operator, Operand: f.args[0].expr}) }
}

func truthTest(operator string, outcome sqltree.Expr) builder {
	return func(f *call) value { return truth(op(f.args[0].expr, operator, outcome)) }
}

func coalesce(f *call) value {
	common, args := f.unify(f.args...)
	return common.with(sqltree.Coalesce(exprsOf(args)...))
}

func nullIf(f *call) value {
	return f.args[0].with(nullWhen(f.compare(f.args[0], "=", f.args[1]), f.args[0].expr))
}

// extreme builds least or greatest, which in the kernel skip NULLs.
func extreme(name string, skipsNulls bool) builder {
	return func(f *call) value {
		common, args := f.unify(f.args...)
		if common.expr = fn(name, exprsOf(args)...); skipsNulls {
			return common
		}
		var nulls []sqltree.Expr
		for _, arg := range args {
			nulls = append(nulls, isNull(arg.expr))
		}
		return common.with(nullWhen(sqltree.Or(nulls...), common.expr))
	}
}
