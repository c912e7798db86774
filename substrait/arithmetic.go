package substrait

import (
	"math/big"

	"github.com/roost-sql/roost/internal/sqltree"
)

var arithmeticFunctions = functionTable{
	"add":       {takes: "any any string?", build: arithmetic("+")},
	"subtract":  {takes: "any any string?", build: arithmetic("-")},
	"multiply":  {takes: "any any", build: arithmetic("*")},
	"divide":    {takes: "number number", build: divide},
	"modulus":   {takes: "number number", build: modulus},
	"negate":    {takes: "any", build: negate},
	"abs":       {takes: "number", build: signChange(func(x sqltree.Expr) sqltree.Expr { return fn("abs", x) })},
	"sign":      {takes: "number", build: sign},
	"signum":    {takes: "number", build: sign},
	"power":     {takes: "number number", build: power},
	"factorial": {takes: "exact", build: factorial},

	"bitwise_and":          {takes: "exact exact", build: bitwise(func(x, y sqltree.Expr) sqltree.Expr { return op(x, "&", y) })},
	"bitwise_or":           {takes: "exact exact", build: bitwise(func(x, y sqltree.Expr) sqltree.Expr { return op(x, "|", y) })},
	"bitwise_xor":          {takes: "exact exact", build: bitwise(func(x, y sqltree.Expr) sqltree.Expr { return fn("xor", x, y) })},
	"bitwise_not":          {takes: "integer", build: func(f *call) value { return f.args[0].of(&sqltree.Prefix{Operator: "~", Operand: f.args[0].expr}) }},
	"shift_left":           {takes: "integer integer", build: shift(shiftLeft)},
	"shift_right":          {takes: "integer integer", build: shift(shiftRight)},
	"shift_right_unsigned": {takes: "integer integer", build: shift(shiftInZeros)},
	"bitwise_shift_left":   {takes: "integer integer", build: shift(shiftLeft)},
	"bitwise_shift_right":  {takes: "integer integer", build: shift(shiftRight)},
}

// operands returns the type to compute in, and the arguments in it. Decimals keep their own scales.
func (f *call) operands() (t dataType, x, y value) {
	x, y = f.args[0], f.args[1]
	if len(f.args) > 2 || !x.kind.isNumber() && !x.isNull() || !y.kind.isNumber() && !y.isNull() {
		f.refuseArguments()
	}
	common, _ := f.unify(x, y)
	switch t = common.dataType; {
	case !t.kind.isNumber():
		f.refuseArguments()
	case f.declared.kind.isNumber() && (t.kind != decimal || f.declared.kind.isFloat()):
		t = f.commonType(t, f.declared)
	}
	if t.kind == decimal {
		return t, f.asDecimal(x), f.asDecimal(y)
	}
	return t, f.convert(x, t), f.convert(y, t)
}

func arithmetic(operator string) builder {
	return func(f *call) value {
		if argumentClasses["time"].admits(f.args[0].kind) || argumentClasses["time"].admits(f.args[1].kind) {
			return timeArithmetic(f, operator)
		}
		t, x, y := f.operands()
		switch {
		case t.kind == decimal && operator == "*":
			return multiplyDecimals(f, x, y)
		case t.kind == decimal:
			return addDecimals(f, x, operator, y)
		}
		return f.checked(t, x.expr, func(x sqltree.Expr) sqltree.Expr { return op(x, operator, y.expr) })
	}
}

func huge(e sqltree.Expr) sqltree.Expr { return sqltree.CastTo(e, "HUGEINT") }

func hugeConstant(n *big.Int) sqltree.Expr { return huge(sqltree.String(n.String())) }

// checked applies an operation to a number of type t, with the overflow that the plan asks for.
func (f *call) checked(t dataType, x sqltree.Expr, operation func(x sqltree.Expr) sqltree.Expr) value {
	if !t.kind.isInteger() {
		return t.of(operation(x))
	}
	if overflow := f.overflow(); overflow != "ERROR" {
		return narrow(operation(huge(x)), t, overflow)
	}
	return t.of(operation(x))
}

func (f *call) overflow() string { return f.option("overflow", "ERROR", "SATURATE", "SILENT") }

// narrow brings a HUGEINT into an integer type.
func narrow(e sqltree.Expr, t dataType, overflow string) value {
	span, least := new(big.Int).Lsh(big.NewInt(1), uint(integers[t.kind].bits)), new(big.Int)
	if t.kind.isSigned() {
		least.Neg(least.Rsh(span, 1))
	}
	mask := span.Sub(span, big.NewInt(1))
	low, high := hugeConstant(least), hugeConstant(new(big.Int).Add(least, mask))
	switch overflow {
	case "SATURATE":
		e = nullWhen(isNull(e), fn("least", fn("greatest", e, low), high))
	case "SILENT":
		e = op(op(op(e, "-", low), "&", hugeConstant(mask)), "+", low)
	}
	return t.of(cast(e, t))
}

// divisor makes a zero fail, or NULL, where the plan asks for that under this option.
func (f *call) divisor(y value, option string) sqltree.Expr {
	isZero := op(y.expr, "=", number(0))
	switch {
	case y.kind.isFloat():
		switch f.option(option, "IEEE", "NAN", "NULL", "ERROR") {
		case "ERROR":
			return sqltree.Unless(isZero, "division by zero", y.expr)
		case "NULL":
			return nullWhen(isZero, y.expr)
		}
	case f.option(option, "ERROR", "NULL", "NAN") != "ERROR":
		return nullWhen(isZero, y.expr)
	}
	return y.expr
}

func divide(f *call) value {
	t, x, y := f.operands()
	y.expr = f.divisor(y, "on_division_by_zero")
	if t.kind.isFloat() {
		return t.of(f.inDomain(op(x.expr, "/", y.expr), "on_domain_error", "NAN"))
	}
	if f.option("on_domain_error", "ERROR", "NULL"); t.kind == decimal {
		return f.quotient(x, y, f.declaredOr(f.derivedType("divide", x, y), isDecimal))
	}
	return f.checked(t, x.expr, func(x sqltree.Expr) sqltree.Expr { return op(x, "//", y.expr) })
}

func modulus(f *call) value {
	t, x, y := f.operands()
	if t.kind == decimal {
		common, both := f.unify(x, y)
		t, x, y = common.dataType, both[0], both[1]
		f.declared = f.declaredOr(f.derivedType("modulus", f.asDecimal(f.args[0]), f.asDecimal(f.args[1])), kind.isNumber)
	}
	f.overflow() // a remainder has none
	remainder := op(x.expr, "%", f.divisor(y, "on_domain_error"))
	if f.option("division_type", "TRUNCATE", "FLOOR") == "FLOOR" {
		opposite := op(fn("sign", remainder), "=", op(number(0), "-", fn("sign", y.expr)))
		remainder = when(opposite, op(remainder, "+", y.expr), remainder)
	}
	return t.of(remainder)
}

func signChange(operation func(sqltree.Expr) sqltree.Expr) builder {
	return func(f *call) value {
		x := f.args[0]
		if !x.kind.isNumber() && x.kind != interval {
			f.refuseArguments()
		}
		return x.with(f.checked(x.dataType, x.expr, operation).expr)
	}
}

func negate(f *call) value {
	return signChange(func(x sqltree.Expr) sqltree.Expr {
		// The kernel's own minus widens a constant, and wraps an unsigned integer.
		if t := f.args[0].dataType; t.kind.isInteger() {
			return op(constant("0", t).expr, "-", x)
		}
		return &sqltree.Prefix{Operator: "-", Operand: x}
	})(f)
}

func sign(f *call) value {
	x := f.args[0]
	if x.kind == decimal {
		return decimalOf(1, 0).of(cast(fn("sign", x.expr), decimalOf(1, 0)))
	}
	result := cast(fn("sign", x.expr), x.dataType)
	if x.kind.isFloat() {
		result = when(fn("isnan", x.expr), x.expr, result)
	}
	return x.of(result)
}

func power(f *call) value {
	x, n := f.args[0].expr, f.args[1].expr
	if !f.args[0].kind.isInteger() || !f.args[1].kind.isInteger() || f.declared.kind.isFloat() {
		return f.approximately(f.inDomain(fn("pow", asDouble(x), asDouble(n)), "complex_number_result", "NAN"))
	}
	// A DOUBLE holds the square root of any BIGINT exactly.
	root := sqltree.CastTo(fn("pow", x, op(n, "//", number(2))), "BIGINT")
	exact := op(op(root, "*", root), "*", when(op(op(n, "%", number(2)), "=", number(0)), number(1), sqltree.CastTo(x, "BIGINT")))
	return bigint(when(op(n, "<", number(0)), sqltree.CastTo(fn("trunc", fn("pow", x, n)), "BIGINT"), exact))
}

func factorial(f *call) value {
	n, t := f.args[0], f.args[0].dataType
	if n.scale > 0 {
		f.refuseArguments()
	}
	if t.kind == decimal {
		t = decimalOf(maxPrecision, 0)
	}
	t = f.declaredOr(t, kind.isExact)
	count := sqltree.Unless(op(n.expr, "<", number(0)), "a negative number has no factorial", sqltree.CastTo(n.expr, "INTEGER"))
	return t.of(cast(fn("factorial", count), t))
}

func bitwise(operation func(x, y sqltree.Expr) sqltree.Expr) builder {
	return func(f *call) value {
		t, x, y := f.operands()
		if t.scale > 0 {
			f.refuseArguments()
		}
		if t.kind == decimal {
			return t.of(cast(operation(huge(x.expr), huge(y.expr)), t))
		}
		return t.of(operation(x.expr, y.expr))
	}
}

// shift counts modulo the number of bits, as processors do. The kernel's own refuses to lose a bit.
func shift(operation func(x, count sqltree.Expr, t dataType) sqltree.Expr) builder {
	return func(f *call) value {
		t := f.commonType(f.args[0].dataType, f.declaredOr(f.args[0].dataType, kind.isInteger))
		if !t.kind.isInteger() {
			f.refuseArguments()
		}
		count := op(huge(f.args[1].expr), "&", number(integers[t.kind].bits-1))
		return narrow(operation(huge(f.args[0].expr), count, t), t, "SILENT")
	}
}

func shiftLeft(x, count sqltree.Expr, _ dataType) sqltree.Expr {
	return op(x, "*", op(huge(number(1)), "<<", count))
}

func shiftRight(x, count sqltree.Expr, _ dataType) sqltree.Expr { return op(x, ">>", count) }

func shiftInZeros(x, count sqltree.Expr, t dataType) sqltree.Expr {
	mask := op(op(huge(number(1)), "<<", number(integers[t.kind].bits)), "-", number(1))
	return op(op(x, "&", mask), ">>", count)
}
