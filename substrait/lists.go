package substrait

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

var listFunctions = functionTable{
	"cardinality":  {takes: "list", build: kernel("len", i64)},
	"array_length": {takes: "list", build: kernel("len", i64)},
	"index_in":     {takes: "any list", build: indexIn},
	"sort":         {takes: "list", build: sortList},
	"transform": {takes: "list", build: func(f *call) value {
		return f.transform(f.args[0], func(element value) value { return f.body(element) })
	}},
	"filter":        {takes: "list", build: func(f *call) value { return f.args[0].with(fn("list_filter", f.args[0].expr, f.test())) }},
	"any_match":     {takes: "list", build: quantifier(sqltree.True(), not(sqltree.True()))},
	"all_match":     {takes: "list", build: quantifier(not(sqltree.True()), sqltree.True())},
	"make_array":    {takes: "any...", build: func(f *call) value { return f.listOf(f.args) }},
	"array_element": {takes: "list integer", build: func(f *call) value { return f.args[0].fields[0].of(fn("list_extract", exprsOf(f.args)...)) }},
	"array_has":     {takes: "list any", build: listContains},
	"get_field":     {takes: "any string...", build: fieldByName},
	"named_struct":  {takes: "string any...", build: namedStruct},
	"struct":        {takes: "any...", build: func(f *call) value { return f.pack(f.args) }},
}

func (c *converter) transform(elements value, change func(value) value) value {
	var changed value
	each := c.lambda(elements.fields[0], func(element value) sqltree.Expr {
		changed = change(element)
		return c.exactly(changed, changed.dataType).expr
	})
	return c.nested(list, changed.dataType).of(fn("list_transform", elements.expr, each))
}

// test returns the call's lambda as a condition on the elements of its list.
func (f *call) test() sqltree.Expr {
	return f.lambda(f.args[0].fields[0], func(element value) sqltree.Expr { return f.asCondition(f.body(element)) })
}

// quantifier gives the deciding outcome if some element has it, and else NULL if some element might.
func quantifier(deciding, otherwise sqltree.Expr) builder {
	return func(f *call) value {
		outcomes := fn("list_transform", f.args[0].expr, f.test())
		return truth(when(fn("list_contains", outcomes, deciding), deciding, when(op(fn("list_count", outcomes), "=", fn("len", outcomes)), otherwise, nil)))
	}
}

// sought returns a list and a value in one type.
func (f *call) sought(elements, needle value) (_, _ value) {
	common, both := f.unify(needle, elements.fields[0].of(elements.expr))
	return f.convert(elements, f.nested(list, common.dataType)), both[0]
}

func listContains(f *call) value {
	elements, needle := f.sought(f.args[0], f.args[1])
	return truth(fn("list_contains", elements.expr, needle.expr))
}

func indexIn(f *call) value {
	elements, needle := f.sought(f.args[1], f.args[0])
	absent := isNull(needle.expr)
	if f.option("nan_equality", "NAN_IS_NAN", "NAN_IS_NOT_NAN") == "NAN_IS_NOT_NAN" && needle.kind.isFloat() {
		absent = sqltree.Or(absent, fn("isnan", needle.expr))
	}
	return bigint(nullWhen(absent, op(sqltree.CastTo(fn("list_position", elements.expr, needle.expr), "BIGINT"), "-", number(1))))
}

func sortList(f *call) value {
	order := sortDirections[f.option("direction", "ASC_NULLS_LAST", "ASC_NULLS_FIRST", "DESC_NULLS_FIRST", "DESC_NULLS_LAST")]
	return f.args[0].with(fn("list_sort", f.args[0].expr, sqltree.String(order.Direction), sqltree.String(order.Nulls)))
}

func fieldByName(f *call) value {
	v := f.args[0]
	for _, key := range f.args[1:] {
		name, _ := key.text()
		if v.kind == mapping {
			v = v.fields[1].of(fn("map_extract_value", v.expr, key.expr))
		} else if i := v.position(name); i >= 0 {
			v = v.field(i)
		} else {
			f.invalid("%s has no field %q", v.dataType, name)
		}
	}
	return v
}

func namedStruct(f *call) value {
	var names []string
	var fields []value
	for pair := range slices.Chunk(f.args, 2) {
		name, constant := pair[0].text()
		if !constant || len(pair) < 2 {
			f.refuseArguments()
		}
		names, fields = append(names, name), append(fields, pair[1])
	}
	return f.convert(f.pack(fields), f.structOf(typesOf(fields), names))
}
