package substrait

import (
	"math"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A value is an expression with its type. The kernel gives the expression that
// very type, except that a decimal may have another precision: within 18 digits
// the kernel is several times faster, so a decimal is widened only when it must be.
type value struct {
	expr sqltree.Expr
	dataType
	// digits, if set, bounds an exact number's digits more tightly than its type does.
	digits int
	// surplus is how many more digits a decimal has after its point than the plan believes.
	surplus int
}

func (t dataType) of(e sqltree.Expr) value { return value{expr: e, dataType: t} }

// with returns another expression whose values are among v's.
func (v value) with(e sqltree.Expr) value {
	v.expr = e
	return v
}

// within returns an exact number of at most so many digits.
func (t dataType) within(e sqltree.Expr, digits int) value {
	return value{expr: e, dataType: t, digits: digits}
}

func truth(e sqltree.Expr) value   { return dataType{kind: boolean}.of(e) }
func bigint(e sqltree.Expr) value  { return dataType{kind: i64}.of(e) }
func double(e sqltree.Expr) value  { return dataType{kind: fp64}.of(e) }
func textual(e sqltree.Expr) value { return dataType{kind: text}.of(e) }

func nullOf(t dataType) value { return t.within(cast(sqltree.Null(), t), 1) }

// constant returns the value that the kernel reads from a text.
func constant(written string, t dataType) value { return t.of(cast(sqltree.String(written), t)) }

// literalIn returns the text or the NULL that e is, or is a cast of.
func literalIn(e sqltree.Expr) *sqltree.Literal {
	if c, ok := e.(*sqltree.Cast); ok && !c.Try {
		e = c.Value
	}
	literal, _ := e.(*sqltree.Literal)
	return literal
}

func (v value) isNull() bool {
	literal := literalIn(v.expr)
	return literal != nil && literal.Kind == sqltree.NullLiteral || v.isUntyped()
}

// text returns the value of a string constant.
func (v value) text() (string, bool) {
	if literal, ok := v.expr.(*sqltree.Literal); ok && literal.Kind == sqltree.StringLiteral {
		return literal.Text, true
	}
	return "", false
}

// integer returns the value of an integer constant.
func (v value) integer() (int64, bool) {
	if literal := literalIn(v.expr); literal != nil && v.kind.isInteger() {
		if n, err := strconv.ParseInt(literal.Text, 10, 64); err == nil && v.kind.fits(n) {
			return n, true
		}
	}
	return 0, false
}

// maxDigits bounds the digits of an exact number, those after the point included.
func (v value) maxDigits() int {
	switch {
	case v.digits > 0:
		return v.digits
	case v.kind == decimal:
		return v.precision
	}
	return integers[v.kind].digits
}

// digitsFor returns the digits of an exact number of at most this magnitude.
func (t dataType) digitsFor(largest float64) int {
	const roundingError = 1e-9
	whole := math.Floor(math.Log10(max(largest, 0.1))+roundingError) + 1
	return max(int(min(whole+float64(t.scale), float64(t.of(nil).maxDigits()))), 1)
}

// field returns a field of a struct.
func (v value) field(i int) value {
	return v.fields[i].of(fn("struct_extract_at", v.expr, sqltree.Int(int64(i+1))))
}

func exprsOf(values []value) []sqltree.Expr {
	exprs := make([]sqltree.Expr, len(values))
	for i, v := range values {
		exprs[i] = v.expr
	}
	return exprs
}

func typesOf(values []value) []dataType {
	types := make([]dataType, len(values))
	for i, v := range values {
		types[i] = v.dataType
	}
	return types
}

// These are shorthands for building trees.

const notDistinct = "IS NOT DISTINCT FROM"

func fn(name string, args ...sqltree.Expr) sqltree.Expr { return sqltree.NewCall(name, args...) }

func op(left sqltree.Expr, operator string, right sqltree.Expr) sqltree.Expr {
	return sqltree.Binary(left, operator, right)
}

func number(n int) sqltree.Expr { return sqltree.Int(int64(n)) }

func not(e sqltree.Expr) sqltree.Expr    { return &sqltree.Prefix{Operator: "NOT", Operand: e} }
func isNull(e sqltree.Expr) sqltree.Expr { return &sqltree.Postfix{Operator: "IS NULL", Operand: e} }

func cast(e sqltree.Expr, t dataType) sqltree.Expr { return &sqltree.Cast{Value: e, To: t.sql()} }

func when(condition, then, otherwise sqltree.Expr) sqltree.Expr {
	return &sqltree.Case{Whens: []sqltree.When{{Condition: condition, Result: then}}, Else: otherwise}
}

func nullWhen(condition, otherwise sqltree.Expr) sqltree.Expr {
	return when(condition, sqltree.Null(), otherwise)
}

func exists(b block) sqltree.Expr { return &sqltree.Subquery{Exists: true, Query: b.selecting()} }
