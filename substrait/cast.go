package substrait

import (
	"math"
	"slices"
	"strconv"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A conversion is how a value gets another type.
type conversion int

const (
	// byPosition pairs the fields of structs as Substrait does. The kernel's casts go by name.
	byPosition conversion = iota
	byName
	// orNull is byPosition, with NULL for a value that does not convert.
	orNull
)

func (c *converter) cast(e *pb.Expression_Cast) value {
	v, to, how := c.expression("input", e.Input), c.typeOf(e.Type), byPosition
	if e.FailureBehavior == pb.Expression_Cast_FAILURE_BEHAVIOR_RETURN_NULL {
		how = orNull
	}
	if v.surplus > 0 && to.kind == decimal && to.scale >= v.scale-v.surplus {
		return v // the producer means to widen it
	}
	if c.castTruncates && to.kind.isInteger() && (v.kind.isFloat() || v.kind == decimal) {
		v.expr = fn("trunc", v.expr)
	}
	if c.castTruncates && to.kind.isInteger() && v.kind == text {
		// The kernel would round a fraction, so one is spoilt.
		v.expr = when(fn("regexp_matches", v.expr, sqltree.String(`[.eE]`)), op(v.expr, "||", sqltree.String(" (not an integer)")), v.expr)
	}
	finer := v.kind != date && (!v.kind.hasPrecision() || v.precision > to.precision)
	if to.kind.hasPrecision() && to.precision < nanos && finer && !v.isNull() {
		v = c.floorTime(v, to, how)
	}
	v = c.reshape(v, to, how)
	length := int(max(e.Type.GetVarchar().GetLength(), e.Type.GetFixedChar().GetLength()))
	if written, isConstant := v.text(); length > 0 && (!isConstant || len(written) > length) {
		v.expr = fn("left", v.expr, number(length))
	}
	return v
}

// floorTime drops the digits of a time that a type has no room for. The kernel would round.
func (c *converter) floorTime(v value, to dataType, how conversion) value {
	if to.precision > micros {
		c.unsupported("a cast to a time with %d digits after the second", to.precision)
	}
	if v.kind.hasPrecision() && v.precision > micros {
		v = dropNanos(v)
	}
	v = c.reshape(v, dataType{kind: to.kind, precision: micros}, how)
	if to.precision < micros {
		excess := op(fn("microsecond", v.expr), "%", number(int(math.Pow10(micros-to.precision))))
		v.expr = op(v.expr, "-", fn("to_microseconds", excess))
	}
	return v
}

func dropNanos(v value) value {
	if v.kind == timeOfDay {
		return textual(fn("left", sqltree.CastTo(v.expr, "VARCHAR"), number(len("00:00:00.000000"))))
	}
	ticks := fn("epoch_ns", v.expr)
	floor := op(op(ticks, "//", number(1000)), "-", sqltree.CastTo(op(op(ticks, "%", number(1000)), "<", number(0)), "INTEGER"))
	build := map[kind]string{timestamp: "make_timestamp", instant: "make_timestamptz"}[v.kind]
	return dataType{kind: v.kind, precision: micros}.of(fn(build, floor))
}

func (c *converter) convert(v value, to dataType) value { return c.reshape(v, to, byPosition) }

// exactly is convert, and gives a decimal the very precision of its type too.
func (c *converter) exactly(v value, to dataType) value {
	if v = c.convert(v, to); to.kind != decimal {
		return v
	}
	if literal := literalIn(v.expr); literal != nil {
		return to.of(cast(literal, to))
	}
	return to.of(cast(v.expr, to))
}

func (c *converter) reshape(v value, to dataType, how conversion) value {
	c.spend(1)
	if how == orNull {
		v.digits = 0 // a wrong bound must not turn a value into NULL
	}
	result := to.of(v.expr)
	switch {
	case v.isNull():
		return nullOf(to)
	case to.kind.isNested() && v.kind == to.kind:
		result.expr = c.reshapeNested(v, to, how)
		return result
	case to.kind.isNested() || v.kind.isNested() && to.kind != text:
		c.invalid("%s cannot be converted to %s", v.dataType, to)
	case to.kind == decimal && v.kind.isExact():
		needed := v.maxDigits() + to.scale - v.scale
		if to.scale < v.scale {
			needed++ // for rounding up
		}
		result.digits = min(max(needed, 1), to.precision)
		if v.kind == decimal && v.scale == to.scale && needed <= to.precision {
			return result
		}
		to.precision = max(result.digits, to.scale)
	case v.kernelName() == to.kernelName():
		result.digits = v.digits
		return result
	case v.kind == timestamp && to.kind == timestamp && to.precision < v.precision && how == byName:
		narrowed := cast(v.expr, to)
		return to.of(sqltree.Unless(op(narrowed, "<>", v.expr), "a timestamp has more digits than the base_schema allows", narrowed))
	case v.kind == timestamp && to.kind == date && v.precision > micros:
		v = dropNanos(v) // the kernel would round up to the next day
	case v.kind.isMoment() && to.kind == timeOfDay && to.precision > micros && v.precision <= micros:
		v.expr = sqltree.CastTo(v.expr, "TIME")
	case v.kind == text && to.kind == binary:
		return to.of(fn("encode", v.expr))
	case v.kind == binary && to.kind == text && how == orNull:
		return to.of(&sqltree.Form{Keyword: "TRY", Args: []sqltree.Expr{fn("decode", v.expr)}})
	case v.kind == binary && to.kind == text:
		return to.of(fn("decode", v.expr))
	case v.kind == opaque && to.kind == binary && v.name == "JSON":
		return to.of(fn("encode", v.expr))
	case v.kind.isInteger() && to.kind.isInteger():
		result.digits = min(v.maxDigits(), integers[to.kind].digits)
	}
	// One cast of a constant is enough, and the planner sees through it.
	if n, ok := v.integer(); ok && to.kind.isExact() {
		v.expr = sqltree.String(strconv.FormatInt(n, 10))
	}
	result.expr = &sqltree.Cast{Value: v.expr, To: to.sql(), Try: how == orNull}
	return result
}

// reshapeNested returns v's own expression if nothing within it changes.
func (c *converter) reshapeNested(v value, to dataType, how conversion) sqltree.Expr {
	changed := !slices.Equal(v.names, to.names)
	part := func(from value, i int) value {
		converted := c.reshape(from, to.fields[i], how)
		if converted.kind == decimal && (from.precision != converted.precision || converted.expr != from.expr) {
			converted = c.exactly(converted, converted.dataType)
		}
		changed = changed || converted.expr != from.expr
		return converted
	}
	var rebuilt sqltree.Expr
	switch to.kind {
	case list:
		rebuilt = fn("list_transform", v.expr, c.lambda(v.fields[0], func(element value) sqltree.Expr { return part(element, 0).expr }))
	case mapping:
		entries := c.lambda(c.structOf(v.fields, nil), func(entry value) sqltree.Expr {
			return fn("row", part(entry.field(0), 0).expr, part(entry.field(1), 1).expr)
		})
		rebuilt = fn("map_from_entries", fn("list_transform", fn("map_entries", v.expr), entries))
	default:
		if how != byName && len(v.fields) != len(to.fields) {
			c.invalid("%s cannot be converted to %s", v.dataType, to)
		}
		packed := sqltree.NewCall("struct_pack")
		for i, name := range to.names {
			source := i
			if how == byName {
				source = v.position(name)
			}
			packed.Args = append(packed.Args, sqltree.Item{Expr: part(v.field(source), i).expr, Name: name})
		}
		if slices.Contains(to.names, "") {
			c.invalid("a field of a struct has no name")
		}
		rebuilt = nullWhen(isNull(v.expr), packed)
	}
	if !changed {
		return v.expr
	}
	return rebuilt
}

// lambda returns a function of one element.
func (c *converter) lambda(element dataType, body func(value) sqltree.Expr) sqltree.Expr {
	name := c.newName("element ")
	return &sqltree.Lambda{Params: []string{name}, Body: body(element.of(&sqltree.Column{Path: []string{name}}))}
}

// pack makes a struct.
func (c *converter) pack(fields []value) value {
	if len(fields) == 0 {
		c.unsupported("a struct without fields")
	}
	t, packed := c.structOf(typesOf(fields), nil), sqltree.NewCall("struct_pack")
	for i, field := range fields {
		packed.Args = append(packed.Args, sqltree.Item{Expr: c.exactly(field, field.dataType).expr, Name: t.names[i]})
	}
	return t.of(packed)
}

// listOf makes a list of one or more elements.
func (c *converter) listOf(elements []value) value {
	if len(elements) == 0 {
		c.invalid("a list or map without elements must be an empty_list or an empty_map")
	}
	common, elements := c.unify(elements...)
	for i, element := range elements {
		elements[i] = c.exactly(element, common.dataType)
	}
	return c.nested(list, common.dataType).of(fn("list_value", exprsOf(elements)...))
}

func (c *converter) mapOf(keys, values []value) value {
	k, v := c.listOf(keys), c.listOf(values)
	return c.nested(mapping, k.fields[0], v.fields[0]).of(fn("map", k.expr, v.expr))
}

// unify converts values to one type, which the first result has. A valid plan
// leaves little to do, but producers often leave coercion to their engine.
func (c *converter) unify(values ...value) (common value, converted []value) {
	// A NULL or a string constant takes the type of the others.
	for _, firm := range []func(value) bool{
		func(v value) bool { _, isText := v.text(); return !isText && !v.isNull() },
		func(v value) bool { return !v.isNull() },
		func(value) bool { return true },
	} {
		if common.kind != "" {
			break
		}
		for _, v := range values {
			if firm(v) {
				common.dataType = c.commonType(common.dataType, v.dataType)
			}
		}
	}
	converted = make([]value, len(values))
	for i, v := range values {
		converted[i] = c.convert(v, common.dataType)
		common.digits, common.surplus = max(common.digits, converted[i].maxDigits()), max(common.surplus, v.surplus)
	}
	return common, converted
}

func (c *converter) commonType(a, b dataType) dataType {
	x, y := integers[a.kind], integers[b.kind]
	switch {
	case a.kind == "" || a.isUntyped():
		return b
	case b.isUntyped():
		return a
	case a.kind == b.kind && a.kind.isNested() && len(a.fields) == len(b.fields):
		a.fields = slices.Clone(a.fields)
		for i := range a.fields {
			a.fields[i] = c.commonType(a.fields[i], b.fields[i])
		}
		c.spend(len(a.fields))
		return a
	case a.kind == b.kind && a.kind != decimal && !a.kind.isNested() && a.name == b.name:
		a.precision = max(a.precision, b.precision)
		return a
	case a.kind.isInteger() && b.kind.isInteger() && x.bits > y.bits && (a.kind.isSigned() || !b.kind.isSigned()):
		return a
	case a.kind.isInteger() && b.kind.isInteger() && y.bits > x.bits && (b.kind.isSigned() || !a.kind.isSigned()):
		return b
	case a.kind.isInteger() && b.kind.isInteger() && a.kind != u64 && b.kind != u64:
		return dataType{kind: i64}
	case a.kind.isExact() && b.kind.isExact():
		scale := max(a.scale, b.scale)
		whole := max(a.of(nil).maxDigits()-a.scale, b.of(nil).maxDigits()-b.scale)
		return decimalOf(min(whole+scale, maxPrecision), scale)
	case a.kind == fp32 && b.kind.isInteger():
		return a
	case b.kind == fp32 && a.kind.isInteger():
		return b
	case a.kind.isNumber() && b.kind.isNumber():
		return dataType{kind: fp64}
	case a.kind.isMoment() && b.kind.isMoment():
		if a.precision = max(a.precision, b.precision); a.kind == date || b.kind == instant {
			a.kind = b.kind
		}
		return a
	}
	return c.invalid("%s and %s have no type in common", a, b).dataType
}

// comparable returns values that the kernel compares as Substrait does. It casts
// no exact number, since a filter on a bare column prunes splits.
func (c *converter) comparable(values ...value) []sqltree.Expr {
	if slices.ContainsFunc(values, func(v value) bool { return !v.kind.isExact() }) {
		_, values = c.unify(values...)
	}
	return exprsOf(values)
}

func (c *converter) compare(x value, operator string, y value) sqltree.Expr {
	return &sqltree.Infix{Operator: operator, Operands: c.comparable(x, y)}
}
