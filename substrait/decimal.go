package substrait

import (
	"github.com/substrait-io/substrait-go/v8/extensions"
	"github.com/substrait-io/substrait-go/v8/types"

	"github.com/roost-sql/roost/internal/sqltree"
)

// narrowDigits is what the kernel keeps in 64 bits. It does not widen a product
// of two such decimals, but fails if that overflows.
const narrowDigits = 18

func isDecimal(k kind) bool { return k == decimal }

func (c *converter) asDecimal(v value) value {
	switch {
	case v.kind == decimal:
		return v
	case v.kind.isInteger():
		return c.convert(v, decimalOf(integers[v.kind].digits, 0))
	}
	return c.convert(v, decimalOf(1, 0)) // a NULL
}

// derivedType returns the specification's type for an operation on two decimals.
func (c *converter) derivedType(name string, x, y value) dataType {
	const urn = extensions.SubstraitDefaultURNPrefix + "functions_arithmetic_decimal"
	signature, _ := extensions.GetDefaultCollectionWithNoError().GetScalarFunc(extensions.ID{URN: urn, Name: name + ":dec_dec"})
	result, err := signature.ResolveType([]types.Type{
		&types.DecimalType{Precision: int32(x.precision), Scale: int32(x.scale), Nullability: types.NullabilityNullable},
		&types.DecimalType{Precision: int32(y.precision), Scale: int32(y.scale), Nullability: types.NullabilityNullable},
	}, nil)
	derived, ok := result.(*types.DecimalType)
	if !ok {
		c.invalid("%s and %s cannot %s: %v", x.dataType, y.dataType, name, err)
	}
	return c.decimalType(derived.Precision, derived.Scale)
}

// resultType settles the type of a sum, difference or product of decimals.
func (f *call) resultType(x, y value) dataType {
	if f.declared.kind == decimal {
		return f.declared
	}
	return f.derivedType(f.name, x, y)
}

// exactDecimal describes a result before it is brought into its type.
func exactDecimal(e sqltree.Expr, digits, scale int) value {
	digits = min(digits, maxPrecision)
	return decimalOf(max(digits, scale), scale).within(e, digits)
}

func addDecimals(f *call, x value, operator string, y value) value {
	t, scale := f.resultType(x, y), max(x.scale, y.scale)
	whole := max(x.maxDigits()-x.scale, y.maxDigits()-y.scale)
	if whole+scale > maxPrecision && t.scale < scale {
		// The operands do not both fit at the finer scale, so they are rounded first.
		scale = t.scale
		x, y = f.convert(x, decimalOf(maxPrecision, scale)), f.convert(y, decimalOf(maxPrecision, scale))
	}
	return f.convert(exactDecimal(op(x.expr, operator, y.expr), whole+scale+1, scale), t)
}

func multiplyDecimals(f *call, x, y value) value {
	t, digits, scale := f.resultType(x, y), x.maxDigits()+y.maxDigits(), x.scale+y.scale
	if scale > maxPrecision {
		f.unsupported("a product with %d digits after the point", scale)
	}
	if digits <= narrowDigits {
		return f.convert(exactDecimal(op(x.expr, "*", y.expr), digits, scale), t)
	}
	wide := func(e sqltree.Expr, scale int) sqltree.Expr { return cast(e, decimalOf(maxPrecision, scale)) }
	if digits <= maxPrecision || t.scale >= scale {
		return f.convert(exactDecimal(op(wide(x.expr, x.scale), "*", y.expr), digits, scale), t)
	}
	// The type gives up digits after the point for ones before it. So the whole
	// parts and the fractions are multiplied apart, and only the small terms rounded.
	xWhole, yWhole := wide(fn("trunc", x.expr), 0), wide(fn("trunc", y.expr), 0)
	xPart, yPart := wide(op(x.expr, "%", number(1)), x.scale), wide(op(y.expr, "%", number(1)), y.scale)
	finer := max(x.scale, y.scale, t.scale)
	small := op(op(wide(op(xWhole, "*", yPart), finer), "+", wide(op(xPart, "*", yWhole), finer)), "+", wide(fn("trunc", op(xPart, "*", yPart), number(finer)), finer))
	return f.convert(exactDecimal(op(wide(op(xWhole, "*", yWhole), t.scale), "+", wide(small, t.scale)), maxPrecision, t.scale), t)
}

// quotient divides exactly, and rounds half to even at the scale of t.
func (c *converter) quotient(x, y value, t dataType) value {
	// The kernel refuses by the dividend's type what its digits may well allow.
	room := min(maxPrecision-y.scale-t.scale+x.scale, maxPrecision)
	if room < max(x.scale, 1) {
		c.unsupported("a quotient with %d digits after the point by a divisor with %d", t.scale, y.scale)
	}
	precision := min(max(x.maxDigits(), x.scale), room)
	e := fn("decimal_division", cast(x.expr, decimalOf(precision, x.scale)), y.expr, number(t.scale))
	return c.convert(exactDecimal(e, max(precision-x.scale+y.scale+t.scale, 1), t.scale), t)
}
