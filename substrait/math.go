package substrait

import (
	"math"
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

var mathFunctions = functionTable{
	"sqrt":    {takes: "number", build: squareRoot},
	"cbrt":    {takes: "number", build: analytic("cbrt")},
	"exp":     {takes: "number", build: analytic("exp")},
	"sin":     {takes: "number", build: analytic("sin")},
	"cos":     {takes: "number", build: analytic("cos")},
	"tan":     {takes: "number", build: analytic("tan")},
	"cot":     {takes: "number", build: analytic("cot")},
	"sinh":    {takes: "number", build: analytic("sinh")},
	"cosh":    {takes: "number", build: analytic("cosh")},
	"tanh":    {takes: "number", build: analytic("tanh")},
	"asin":    {takes: "number", build: analytic("asin")},
	"acos":    {takes: "number", build: analytic("acos")},
	"atan":    {takes: "number", build: analytic("atan")},
	"asinh":   {takes: "number", build: analytic("asinh")},
	"acosh":   {takes: "number", build: analytic("acosh")},
	"atanh":   {takes: "number", build: analytic("atanh")},
	"atan2":   {takes: "number number", build: analytic("atan2")},
	"radians": {takes: "number", build: analytic("radians")},
	"degrees": {takes: "number", build: analytic("degrees")},
	"pi":      {build: kernel("pi", fp64)},

	"ln":    {takes: "number", build: logarithm("ln")},
	"log2":  {takes: "number", build: logarithm("log2")},
	"log10": {takes: "number", build: logarithm("log10")},
	"logb":  {takes: "number number?", build: logarithm("log10")},
	"log1p": {takes: "number", build: logOnePlus},

	"ceil":  {takes: "number", build: integral("ceil")},
	"floor": {takes: "number", build: integral("floor")},
	"round": {takes: "number integer?", build: rounding("TIE_AWAY_FROM_ZERO", "TIE_TO_EVEN", "TRUNCATE", "FLOOR", "CEILING", "AWAY_FROM_ZERO", "TIE_DOWN", "TIE_UP", "TIE_TOWARDS_ZERO")},
	"trunc": {takes: "number integer?", build: rounding("TRUNCATE")},
}

func asDouble(e sqltree.Expr) sqltree.Expr { return sqltree.CastTo(e, "DOUBLE") }

// approximately gives a DOUBLE the type of the call, which is FLOAT if all its arguments are.
func (f *call) approximately(e sqltree.Expr) value {
	t := dataType{kind: fp32}
	if slices.ContainsFunc(f.args, func(arg value) bool { return arg.kind != fp32 }) {
		t.kind = fp64
	}
	if t = f.declaredOr(t, kind.isFloat); t.kind == fp64 {
		return t.of(e)
	}
	// The kernel's cast fails where IEEE 754 gives an infinity.
	return t.of(sqltree.Coalesce(&sqltree.Cast{Value: e, To: t.sql(), Try: true}, cast(op(e, "*", floatLiteral(math.Inf(1), fp64).expr), t)))
}

// inDomain replaces a NaN as an option asks.
func (f *call) inDomain(e sqltree.Expr, option, usual string) sqltree.Expr {
	switch f.option(option, usual, "NAN", "ERROR", "NULL", "NONE") {
	case "NAN":
		return e
	case "ERROR":
		return sqltree.Unless(fn("isnan", e), "an argument is outside the domain of "+f.name+"()", e)
	}
	return nullWhen(fn("isnan", e), e)
}

func analytic(name string) builder {
	return func(f *call) value {
		args := make([]sqltree.Expr, len(f.args))
		for i, arg := range f.args {
			args[i] = asDouble(arg.expr)
		}
		return f.approximately(f.inDomain(fn(name, args...), "on_domain_error", "NAN"))
	}
}

func squareRoot(f *call) value {
	if f.args[0].kind == decimal {
		return double(f.inDomain(fn("sqrt", asDouble(f.args[0].expr)), "on_domain_error", "ERROR"))
	}
	return analytic("sqrt")(f)
}

// logarithm takes the base second, as the definition of logb and its producers do.
func logarithm(name string) builder {
	return func(f *call) value {
		x := asDouble(f.args[0].expr)
		if len(f.args) == 2 {
			return f.logResult(op(fn(name, x), "/", fn(name, asDouble(f.args[1].expr))), x)
		}
		return f.logResult(fn(name, x), x)
	}
}

func logOnePlus(f *call) value {
	// Rounding 1 + x loses a small x, and this factor puts it back.
	x := asDouble(f.args[0].expr)
	sum := op(x, "+", number(1))
	exact := op(fn("ln", sum), "*", op(x, "/", op(sum, "-", number(1))))
	return f.logResult(when(sqltree.Or(op(sum, "=", number(1)), op(x, "=", floatLiteral(math.Inf(1), fp64).expr)), x, exact), sum)
}

func (f *call) logResult(e, of sqltree.Expr) value {
	e = f.inDomain(e, "on_domain_error", "NAN")
	switch isZero := op(of, "=", number(0)); f.option("on_log_zero", "MINUS_INFINITY", "NAN", "ERROR") {
	case "NAN":
		e = when(isZero, floatLiteral(math.NaN(), fp64).expr, e)
	case "ERROR":
		e = sqltree.Unless(isZero, "zero has no logarithm", e)
	}
	return f.approximately(e)
}

func integral(name string) builder {
	return func(f *call) value {
		x := f.args[0]
		switch {
		case x.kind.isInteger():
			return x
		case x.kind == decimal:
			t := decimalOf(min(x.precision-x.scale+1, maxPrecision), 0)
			return t.within(fn(name, x.expr), min(max(x.maxDigits()-x.scale, 0)+1, t.precision))
		}
		return x.of(fn(name, x.expr))
	}
}

func rounding(modes ...string) builder {
	return func(f *call) value {
		x, t, places := f.args[0], f.args[0].dataType, value{expr: number(0), dataType: dataType{kind: i32}}
		if len(f.args) == 2 {
			places = f.convert(f.args[1], dataType{kind: i32})
		}
		if t.kind == decimal {
			t.precision = min(t.precision+1, maxPrecision)
			x.expr = cast(x.expr, t)
		}
		by := func(name string) sqltree.Expr { return fn(name, x.expr, places.expr) }
		mode := f.option("rounding", modes...)
		if name := map[string]string{"TIE_AWAY_FROM_ZERO": "round", "TIE_TO_EVEN": "round_even", "TRUNCATE": "trunc"}[mode]; name != "" {
			return t.of(cast(by(name), t))
		}

		// The other modes choose between the neighbour towards zero and the one a step further out.
		inward, step := cast(by("trunc"), t), fn("pow", number(10), op(number(0), "-", places.expr))
		if t.kind.isExact() {
			step = cast(sqltree.CastTo(step, "VARCHAR"), decimalOf(maxPrecision, t.scale))
		}
		rest, positive := fn("abs", op(x.expr, "-", inward)), op(x.expr, ">", number(0))
		beyondHalf, atHalf := op(op(rest, "*", number(2)), ">", step), op(op(rest, "*", number(2)), "=", step)
		outward := map[string]sqltree.Expr{
			"AWAY_FROM_ZERO": sqltree.True(), "CEILING": positive, "FLOOR": not(positive), "TIE_TOWARDS_ZERO": beyondHalf,
			"TIE_UP": sqltree.Or(beyondHalf, sqltree.And(atHalf, positive)), "TIE_DOWN": sqltree.Or(beyondHalf, sqltree.And(atHalf, not(positive))),
		}[mode]
		further := fn("round", op(inward, "+", op(fn("sign", x.expr), "*", step)), places.expr)
		return t.of(when(sqltree.And(op(rest, "<>", number(0)), outward), cast(further, t), inward))
	}
}
