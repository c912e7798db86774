package substrait

import (
	"slices"
	"strconv"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/roost-sql/roost/internal/sqltree"
)

func (c *converter) expression(field string, e *pb.Expression) value {
	defer c.at(field, single)()
	return c.expr(e)
}

func (c *converter) expressions(field string, exprs []*pb.Expression) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		back := c.at(field, i)
		values[i] = c.expr(e)
		back()
	}
	return values
}

func (c *converter) condition(field string, e *pb.Expression) sqltree.Expr {
	defer c.at(field, single)()
	return c.asCondition(c.expr(e))
}

func (c *converter) asCondition(v value) sqltree.Expr {
	if v.kind != boolean && !v.isNull() {
		c.invalid("a condition must be BOOLEAN, not %s", v.dataType)
	}
	return c.convert(v, dataType{kind: boolean}).expr
}

func (c *converter) expr(e *pb.Expression) (v value) {
	if variable := new(emptypb.Empty); contextVariable.read(e, variable) {
		return c.contextValue(variable)
	}
	if e.GetRexType() == nil {
		c.invalid("an expression is missing")
	}
	defer c.nest(chosen(e))()
	switch kind := e.RexType.(type) {
	case *pb.Expression_Literal_:
		v = c.literal(kind.Literal)
	case *pb.Expression_Selection:
		v = c.selection(kind.Selection)
	case *pb.Expression_ScalarFunction_:
		v = c.scalarCall(kind.ScalarFunction)
	case *pb.Expression_WindowFunction_:
		w := kind.WindowFunction
		v = c.window(w, c.over("partitions", w.Partitions, w.Sorts))
	case *pb.Expression_Cast_:
		v = c.cast(kind.Cast)
	case *pb.Expression_IfThen_:
		v = c.ifThen(kind.IfThen)
	case *pb.Expression_SwitchExpression_:
		v = c.switchOn(kind.SwitchExpression)
	case *pb.Expression_SingularOrList_:
		v = truth(c.among(c.expression("value", kind.SingularOrList.Value), c.expressions("options", kind.SingularOrList.Options)))
	case *pb.Expression_MultiOrList_:
		v = truth(c.amongRecords(kind.MultiOrList))
	case *pb.Expression_Subquery_:
		v = c.subquery(kind.Subquery)
	case *pb.Expression_Nested_:
		v = c.construct(kind.Nested)
	case *pb.Expression_DynamicParameter:
		v = c.parameter(kind.DynamicParameter)
	case *pb.Expression_LambdaInvocation_:
		v = c.apply(kind.LambdaInvocation.Lambda, c.expressions("arguments.fields", kind.LambdaInvocation.Arguments.GetFields())...)
	default:
		c.unsupported("the expression %q in this place", chosen(e))
	}
	c.limit(v.expr, MaxNodes)
	return v
}

func (c *converter) contextValue(variable *emptypb.Empty) value {
	if t := new(pb.Type_PrecisionTimestampTZ); contextInstant.read(variable, t) {
		to := c.timeType(instant, t.Precision)
		v := now(nil)
		if to.precision < micros {
			v = c.floorTime(v, to, byPosition)
		}
		return c.convert(v, to)
	}
	if contextDate.find(variable) == nil {
		c.invalid("the execution context variable is missing")
	}
	return today(nil)
}

func (c *converter) parameter(p *pb.DynamicParameter) value {
	t := c.typeOf(p.Type)
	if bound := c.plan.bindings[p.ParameterReference]; bound != nil {
		return c.convert(c.literal(bound), t)
	}
	position, _ := slices.BinarySearch(c.plan.parameters, p.ParameterReference)
	return t.of(cast(&sqltree.Parameter{Name: strconv.Itoa(position + 1)}, t))
}

func (c *converter) ifThen(e *pb.Expression_IfThen) value {
	// DataFusion writes CASE x WHEN with x in a first clause that has no result.
	var subject *value
	var conditions []sqltree.Expr
	var results []value
	for i, clause := range e.Ifs {
		back := c.at("ifs", i)
		switch {
		case i == 0 && clause.Then == nil:
			subject = new(c.expression("if", clause.If))
		case subject != nil:
			conditions = append(conditions, c.compare(*subject, "=", c.expression("if", clause.If)))
		default:
			conditions = append(conditions, c.condition("if", clause.If))
		}
		if len(conditions) > len(results) {
			results = append(results, c.expression("then", clause.Then))
		}
		back()
	}
	return c.choose(conditions, results, e.Else)
}

func (c *converter) switchOn(e *pb.Expression_SwitchExpression) value {
	subject := c.expression("match", e.Match)
	var conditions []sqltree.Expr
	var results []value
	for i, clause := range e.Ifs {
		back := c.at("ifs", i)
		conditions, results = append(conditions, c.compare(subject, "=", c.literal(clause.If))), append(results, c.expression("then", clause.Then))
		back()
	}
	return c.choose(conditions, results, e.Else)
}

func (c *converter) choose(conditions []sqltree.Expr, results []value, otherwise *pb.Expression) value {
	switch {
	case otherwise != nil:
		results = append(results, c.expression("else", otherwise))
	case len(results) == 0:
		c.invalid("there is nothing to choose from")
	default:
		results = append(results, nullOf(results[0].dataType))
	}
	common, results := c.unify(results...)
	choice := &sqltree.Case{Else: results[len(conditions)].expr}
	for i, condition := range conditions {
		choice.Whens = append(choice.Whens, sqltree.When{Condition: condition, Result: results[i].expr})
	}
	if len(conditions) == 0 {
		return results[0]
	}
	return common.with(choice)
}

func (c *converter) among(v value, options []value) sqltree.Expr {
	if len(options) == 0 {
		return not(sqltree.True())
	}
	exprs := c.comparable(append(options, v)...)
	for i := range options {
		// The kernel binds a long list much faster without a cast on each.
		if n, ok := options[i].integer(); ok && v.kind.isExact() {
			exprs[i] = sqltree.Int(n)
		}
	}
	return &sqltree.In{Value: exprs[len(options)], List: exprs[:len(options)]}
}

func (c *converter) amongRecords(e *pb.Expression_MultiOrList) sqltree.Expr {
	values := c.expressions("value", e.Value)
	matches := []sqltree.Expr{not(sqltree.True())}
	for i, record := range e.Options {
		back := c.at("options", i)
		if len(record.Fields) != len(values) || len(values) == 0 {
			c.invalid("the record has %d fields for %d values", len(record.Fields), len(values))
		}
		equalities := make([]sqltree.Expr, len(values))
		for j, field := range c.expressions("fields", record.Fields) {
			equalities[j] = c.compare(values[j], "=", field)
		}
		matches = append(matches, sqltree.And(equalities...))
		back()
	}
	return sqltree.Or(matches...)
}

func (c *converter) construct(n *pb.Expression_Nested) value {
	switch kind := n.NestedType.(type) {
	case *pb.Expression_Nested_Struct_:
		return c.pack(c.expressions("struct.fields", kind.Struct.Fields))
	case *pb.Expression_Nested_List_:
		return c.listOf(c.expressions("list.values", kind.List.Values))
	}
	var keys, values []value
	for i, entry := range n.GetMap().GetKeyValues() {
		back := c.at("map.key_values", i)
		keys, values = append(keys, c.expression("key", entry.Key)), append(values, c.expression("value", entry.Value))
		back()
	}
	return c.mapOf(keys, values)
}

// apply returns the body of a lambda, with these in place of its parameters.
func (c *converter) apply(lambda *pb.Expression_Lambda, args ...value) value {
	defer c.at("lambda", single)()
	if declared := len(lambda.GetParameters().GetTypes()); declared != len(args) {
		c.invalid("the lambda has %d parameters for %d arguments", declared, len(args))
	}
	c.lambdas = append(c.lambdas, args)
	defer func() { c.lambdas = c.lambdas[:len(c.lambdas)-1] }()
	return c.expression("body", lambda.GetBody())
}
