package substrait

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

var aggregateFunctions = functionTable{
	"count":                 {takes: "any?", build: count},
	"approx_count_distinct": {takes: "any", build: counting("approx_count_distinct")},
	"approx_distinct":       {takes: "any", build: counting("approx_count_distinct")},
	"sum":                   {takes: "number", build: sum},
	"sum0":                  {takes: "number", build: sumOrZero},
	"avg":                   {takes: "number", build: average},
	"product":               {takes: "number", build: product},
	"grouping":              {takes: "any...", build: groupingOf},

	"min":         {takes: "any", build: picking("min")},
	"max":         {takes: "any", build: picking("max")},
	"mode":        {takes: "any", build: picking("mode")},
	"any_value":   {takes: "any", build: anyValue},
	"first_value": {takes: "any", build: picking("first"), ordered: true},
	"last_value":  {takes: "any", build: picking("last"), ordered: true},
	"bool_and":    {takes: "boolean", build: picking("bool_and")},
	"bool_or":     {takes: "boolean", build: picking("bool_or")},
	"bit_and":     {takes: "integer", build: folding("bit_and")},
	"bit_or":      {takes: "integer", build: folding("bit_or")},
	"bit_xor":     {takes: "integer", build: folding("bit_xor")},

	"median":        {takes: "number", build: median},
	"approx_median": {takes: "number", build: median},
	"quantile":      {takes: "integer number", build: quantiles},
	"std_dev":       {takes: "number", build: spread("stddev")},
	"variance":      {takes: "number", build: spread("var")},
	"stddev":        {takes: "number", build: statistic("stddev_samp")},
	"stddev_pop":    {takes: "number", build: statistic("stddev_pop")},
	"var":           {takes: "number", build: statistic("var_samp")},
	"var_pop":       {takes: "number", build: statistic("var_pop")},
	"corr":          {takes: "number number", build: statistic("corr")},
	"covar_samp":    {takes: "number number", build: statistic("covar_samp")},
	"covar_pop":     {takes: "number number", build: statistic("covar_pop")},

	"string_agg": {takes: "string string?", build: func(f *call) value { return textual(f.aggregate("string_agg", exprsOf(f.args)...)) }, ordered: true},
	"array_agg":  {takes: "any", build: collect, ordered: true},
}

func counting(name string) builder {
	return func(f *call) value { return bigint(f.aggregate(name, exprsOf(f.args)...)) }
}

// picking builds a function whose result is one of the values of its first argument.
func picking(name string) builder {
	return func(f *call) value {
		if f.declared.kind.isExact() && f.args[0].kind.isExact() {
			f.declared = dataType{} // it may be the type that a sum outgrew
		}
		return f.args[0].with(f.aggregate(name, exprsOf(f.args)...))
	}
}

func folding(name string) builder {
	return func(f *call) value { return f.args[0].of(f.aggregate(name, f.args[0].expr)) }
}

func count(f *call) value {
	f.overflow() // no table has so many rows
	if len(f.args) == 0 || !f.clauses.Distinct && literalIn(f.args[0].expr) != nil && !f.args[0].isNull() {
		return bigint(f.aggregate("count_star"))
	}
	return counting("count")(f)
}

func anyValue(f *call) value {
	f.option("ignore_nulls", "TRUE", "FALSE") // a value that is not NULL suits both
	return picking("any_value")(f)
}

// sum has the specification's type, unless the plan's is of another kind. Calcite
// declares the type of the addends, which a large table would overflow.
func sum(f *call) value {
	x, total := f.args[0], f.aggregate("sum", f.args[0].expr)
	switch {
	case x.kind.isFloat():
		return double(total)
	case x.kind == decimal && (f.declared.kind == "" || f.declared.kind == decimal):
		f.declared = decimalOf(maxPrecision, max(f.declared.scale, x.scale))
		fallthrough
	case x.kind == decimal:
		return decimalOf(maxPrecision, x.scale).of(total)
	case f.declared.kind == decimal || f.declared.kind.isFloat():
		return f.declared.of(cast(total, f.declared))
	}
	t := dataType{kind: i64}
	if f.declared.kind == u64 || f.declared.kind == "" && !x.kind.isSigned() {
		t.kind = u64
	}
	if f.declared.kind.isInteger() {
		f.declared = t
	}
	return narrow(total, t, f.overflow())
}

func sumOrZero(f *call) value {
	total := sum(f)
	return total.with(sqltree.Coalesce(total.expr, constant("0", total.dataType).expr))
}

// average has the type that the plan declares. Only DataFusion declares none, and it keeps more digits.
func average(f *call) value {
	x := f.args[0]
	f.overflow() // the mean lies between the values
	t := dataType{kind: fp64}
	if x.kind == decimal {
		t = decimalOf(min(x.precision+4, maxPrecision), min(x.scale+4, maxPrecision))
	}
	total, rows := f.aggregate("sum", x.expr), f.aggregate("count", x.expr)
	switch t = f.declaredOr(t, kind.isNumber); {
	case t.kind.isFloat() || x.kind.isFloat():
		return double(f.aggregate("avg", x.expr))
	case t.kind.isInteger() && x.kind.isInteger():
		return t.of(cast(op(total, "//", rows), t))
	case t.kind.isInteger():
		t = decimalOf(maxPrecision, 0)
	}
	mean := f.quotient(decimalOf(maxPrecision, x.scale).of(total), f.asDecimal(bigint(rows)), decimalOf(maxPrecision, t.scale))
	mean.digits = min(max(x.maxDigits()-x.scale, 0)+t.scale, maxPrecision)
	if t.scale < x.scale {
		mean.digits = min(mean.digits+1, maxPrecision)
	}
	return f.convert(mean, t)
}

func product(f *call) value {
	x, one := f.args[0], constant("1", dataType{kind: i64}).expr
	if !x.kind.isInteger() {
		return f.approximately(sqltree.Coalesce(f.aggregate("product", x.expr), one))
	}
	// The kernel's own product is a DOUBLE, which loses digits.
	times := &sqltree.Lambda{Params: []string{"so far", "factor"}}
	times.Body = op(&sqltree.Column{Path: times.Params[:1]}, "*", sqltree.Coalesce(&sqltree.Column{Path: times.Params[1:]}, one))
	factors := f.aggregate("list", sqltree.CastTo(x.expr, "BIGINT"))
	return bigint(sqltree.Coalesce(fn("list_reduce", factors, times, one), one))
}

func groupingOf(f *call) value {
	if slices.ContainsFunc(f.args, func(arg value) bool { return !slices.Contains(f.keys, arg.expr) }) {
		f.invalid("the arguments of grouping() must be keys")
	}
	return f.convert(f.groupingMask(exprsOf(f.args)), dataType{kind: i32})
}

// interpolable returns an argument with room for what lies between two of its
// values, and the way back from there to its type.
func (f *call) interpolable(x value) (sqltree.Expr, func(sqltree.Expr) value) {
	if !x.kind.isExact() {
		return x.expr, x.of
	}
	fine := decimalOf(maxPrecision, min(x.scale+4, maxPrecision-x.of(nil).maxDigits()+x.scale))
	return cast(x.expr, fine), func(e sqltree.Expr) value { return x.of(cast(fn("round_even", e, number(x.scale)), x.dataType)) }
}

func median(f *call) value {
	f.enum("precision", "EXACT", "APPROXIMATE")
	x := f.args[0]
	if f.declared.kind.isFloat() || f.declared.kind == "" && x.kind.isInteger() {
		x = double(asDouble(x.expr))
	}
	e, back := f.interpolable(x)
	return back(f.aggregate("median", e))
}

// maxQuantiles keeps the list of fractions short.
const maxQuantiles = 10_000

func quantiles(f *call) value {
	boundaries := f.enum("boundaries", "NEITHER", "MINIMUM", "MAXIMUM", "BOTH")
	f.enum("precision", "EXACT", "APPROXIMATE")
	bins, _ := f.args[0].integer()
	var fractions []sqltree.Expr
	for i := range min(bins, maxQuantiles) + 1 {
		if i > 0 && i < bins || boundaries == "BOTH" || i == 0 && boundaries == "MINIMUM" || i == bins && boundaries == "MAXIMUM" {
			fractions = append(fractions, floatLiteral(float64(i)/float64(bins), fp64).expr)
		}
	}
	if bins < 1 || bins > maxQuantiles || fractions == nil {
		f.invalid("quantile() needs a constant number of bins up to %d, and at least one boundary", maxQuantiles)
	}
	e, back := f.interpolable(f.args[1])
	found := f.nested(list, f.args[1].dataType).of(f.aggregate("quantile_cont", e, fn("list_value", fractions...)))
	return f.transform(found, func(element value) value { return back(element.expr) })
}

func statistic(name string) builder {
	return func(f *call) value { return f.approximately(f.aggregate(name, exprsOf(f.args)...)) }
}

func spread(prefix string) builder {
	return func(f *call) value {
		if f.enum("distribution", "SAMPLE", "POPULATION") == "POPULATION" {
			return statistic(prefix + "_pop")(f)
		}
		return statistic(prefix + "_samp")(f)
	}
}

func collect(f *call) value {
	x := f.exactly(f.args[0], f.args[0].dataType)
	return f.nested(list, x.dataType).of(f.aggregate("list", x.expr))
}
