package substrait

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A function is one row of a functionTable.
type function struct {
	// takes has a word of argumentClasses for each value, with "?" after one
	// that is optional and "..." after one that repeats.
	takes string
	build builder
	// ordered is for an aggregate that depends on the order of its rows.
	ordered bool
}

type (
	builder       func(*call) value
	functionTable map[string]function
)

var argumentClasses = map[string]struct {
	admits func(kind) bool
	// usual is the kind given to a NULL of another.
	usual kind
}{
	"any":     {func(kind) bool { return true }, ""},
	"boolean": {func(k kind) bool { return k == boolean }, boolean},
	"integer": {kind.isInteger, i64},
	"exact":   {kind.isExact, i64},
	"number":  {kind.isNumber, fp64},
	"string":  {func(k kind) bool { return k == text }, text},
	"time":    {func(k kind) bool { return k.isMoment() || k == timeOfDay || k == interval }, date},
	"list":    {func(k kind) bool { return k == list }, ""},
}

// An invocation is a scalar, aggregate or window function in a plan.
type invocation interface {
	GetFunctionReference() uint32
	GetArguments() []*pb.FunctionArgument
	GetOptions() []*pb.FunctionOption
	GetOutputType() *pb.Type
}

// A call is an invocation on its way to a value. Its builder takes the enums, the
// options and the lambda that it understands, and any that are left are refused.
type call struct {
	*converter
	function
	name      string
	args      []value
	enums     []string
	choices   map[string][]string
	operation *pb.Expression_Lambda
	// declared is the plan's type for the result, if it has one.
	declared dataType

	// clauses go on each aggregate that the builder makes, and keys are those of its groups.
	clauses sqltree.Call
	keys    []sqltree.Expr
}

func (c *converter) newCall(written invocation, tables ...functionTable) *call {
	f := &call{converter: c, choices: map[string][]string{}}
	f.find(written.GetFunctionReference(), tables)
	if written.GetOutputType() != nil {
		back := c.at("output_type", single)
		f.declared = c.typeOf(written.GetOutputType())
		back()
	}
	for _, option := range written.GetOptions() {
		if len(option.Preference) > 0 {
			f.choices[strings.ToLower(option.Name)] = option.Preference
		}
	}
	if old, ok := written.(interface{ GetArgs() []*pb.Expression }); ok && len(written.GetArguments()) == 0 {
		f.args = c.expressions("args", old.GetArgs())
	}
	for i, argument := range written.GetArguments() {
		back := c.at("arguments", i)
		if enum, ok := argument.ArgType.(*pb.FunctionArgument_Enum); ok {
			f.enums = append(f.enums, strings.ToUpper(enum.Enum))
		} else if lambda := argument.GetValue().GetLambda(); lambda != nil && f.operation == nil {
			f.operation = lambda
		} else {
			f.args = append(f.args, c.expression("value", argument.GetValue()))
		}
		back()
	}
	f.checkArguments()
	return f
}

func (f *call) find(anchor uint32, tables []functionTable) {
	name, declared := f.plan.functions[anchor]
	if !declared {
		f.invalid("no function has the anchor %d", anchor)
	}
	f.name = strings.ToLower(name)
	var known []string
	for _, table := range tables {
		if found, ok := table[cmp.Or(f.functions[f.name], f.name)]; ok {
			f.function = found
			return
		}
	}
	for _, table := range tables {
		known = append(known, slices.Sorted(maps.Keys(table))...)
	}
	panic(refusal{error: f.errorf(fault.Unsupported, "the function %q is not supported here%s", name, spelling.Hint(name, known))})
}

func (f *call) checkArguments() {
	wanted, fits := strings.Fields(f.takes), true
	for i, arg := range f.args {
		if i >= len(wanted) && !strings.HasSuffix(f.takes, "...") {
			fits = false
			break
		}
		class := argumentClasses[strings.TrimRight(wanted[min(i, len(wanted)-1)], "?.")]
		if !class.admits(arg.kind) && arg.isNull() && class.usual != "" {
			f.args[i] = nullOf(dataType{kind: class.usual})
		}
		fits = fits && class.admits(f.args[i].kind)
	}
	if !fits || len(f.args) < len(wanted) && !strings.Contains(wanted[len(f.args)], "?") {
		f.refuseArguments()
	}
}

func (f *call) refuseArguments() value {
	given := make([]string, len(f.args))
	for i, arg := range f.args {
		given[i] = arg.String()
	}
	return f.invalid("%s(%s) cannot take (%.500s)", f.name, strings.ReplaceAll(f.takes, " ", ", "), strings.Join(given, ", "))
}

// option returns the plan's first preference that is supported. Without any, it
// is the producer's habit, or else the first that is supported.
func (f *call) option(name string, supported ...string) string {
	preferences := f.choices[name]
	delete(f.choices, name)
	for _, preference := range preferences {
		if preference = strings.ToUpper(preference); slices.Contains(supported, preference) {
			return preference
		}
	}
	if preferences != nil {
		f.unsupported("%s() with %s set to %s", f.name, name, strings.Join(preferences, " or "))
	}
	return cmp.Or(f.options[name], supported[0])
}

// enum takes the next enumeration argument. Some were options once, and may still come as those.
func (f *call) enum(name string, supported ...string) string {
	if len(f.enums) > 0 {
		f.choices[name], f.enums = f.enums[:1], f.enums[1:]
	}
	return f.option(name, supported...)
}

// body takes the call's lambda, and applies it.
func (f *call) body(args ...value) value {
	operation := f.operation
	if f.operation = nil; operation == nil {
		f.invalid("%s() needs a lambda", f.name)
	}
	return f.apply(operation, args...)
}

// aggregate returns a call of the kernel's with this call's DISTINCT, FILTER, ORDER BY and OVER.
func (f *call) aggregate(name string, args ...sqltree.Expr) sqltree.Expr {
	plain, whole := sqltree.NewCall(name, args...), f.clauses
	whole.Path, whole.Args = plain.Path, plain.Args
	return &whole
}

// declaredOr returns the declared type if it is of a kind that a builder can aim for.
func (f *call) declaredOr(fallback dataType, suits func(kind) bool) dataType {
	if suits(f.declared.kind) {
		return f.declared
	}
	return fallback
}

func (f *call) result() value {
	nominal := f.declared
	if f.nominalDecimals && nominal.kind == decimal {
		f.declared = dataType{}
	}
	v := f.build(f)
	if f.nominalDecimals && nominal.kind == decimal {
		v.surplus = max(v.scale-nominal.scale, 0)
	}
	// What no builder took must ask for what the kernel does anyway.
	f.option("overflow", "ERROR", "SILENT")
	f.option("rounding", "TIE_TO_EVEN")
	for name := range f.choices {
		f.unsupported("the option %q of %s()", name, f.name)
	}
	if len(f.enums) > 0 || f.operation != nil {
		f.invalid("%s() has an enum or a lambda among its arguments that it cannot take", f.name)
	}
	switch to := f.declared; {
	case to.kind == "" || v.kind == boolean && f.mistypesPredicates:
		return v
	case v.isNull(), v.kind == to.kind, v.kind.isNumber() && to.kind.isNumber(), v.kind.isMoment() && to.kind.isMoment():
		return f.convert(v, to.namedLike(v.dataType))
	}
	return f.invalid("%s() gives %s, but its output_type is %s", f.name, v.dataType, f.declared)
}

func (c *converter) scalarCall(s *pb.Expression_ScalarFunction) value {
	name := strings.ToLower(c.plan.functions[s.FunctionReference])
	if name == "and" || name == "or" {
		s = &pb.Expression_ScalarFunction{FunctionReference: s.FunctionReference, Options: s.Options, OutputType: s.OutputType, Args: s.Args, Arguments: c.chained(nil, s)} //nolint:staticcheck // the oldest producers send Args
	}
	return c.newCall(s, scalarFunctions).result()
}

// chained flattens a chain of one operator, which producers nest in pairs.
func (c *converter) chained(all []*pb.FunctionArgument, s *pb.Expression_ScalarFunction) []*pb.FunctionArgument {
	for _, argument := range s.Arguments {
		inner := argument.GetValue().GetScalarFunction()
		if len(inner.GetArguments()) > 0 && len(inner.Options) == 0 && c.plan.functions[inner.FunctionReference] == c.plan.functions[s.FunctionReference] {
			all = c.chained(all, inner)
		} else {
			all = append(all, argument)
		}
	}
	return all
}
