package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

var setOperators = map[pb.SetRel_SetOp]string{
	pb.SetRel_SET_OP_UNION_ALL: "UNION ALL", pb.SetRel_SET_OP_UNION_DISTINCT: "UNION",
	pb.SetRel_SET_OP_MINUS_PRIMARY: "EXCEPT", pb.SetRel_SET_OP_MINUS_PRIMARY_ALL: "EXCEPT ALL",
	pb.SetRel_SET_OP_INTERSECTION_MULTISET: "INTERSECT", pb.SetRel_SET_OP_INTERSECTION_MULTISET_ALL: "INTERSECT ALL",
}

func (c *converter) set(s *pb.SetRel) block {
	if len(s.Inputs) < 2 || s.Op == pb.SetRel_SET_OP_UNSPECIFIED {
		c.invalid("a set operation needs an op and two or more inputs")
	}
	inputs := make([]block, len(s.Inputs))
	for i, input := range s.Inputs {
		back := c.at("inputs", i)
		if inputs[i] = c.rel(input); len(inputs[i].fields) != len(inputs[0].fields) {
			c.misfit("it has %d fields, but the first input has %d", len(inputs[i].fields), len(inputs[0].fields))
		}
		back()
	}
	fields, rows := make([]value, len(inputs[0].fields)), make([][]value, len(inputs))
	for j := range fields {
		column := make([]value, len(inputs))
		for i, input := range inputs {
			column[i] = input.fields[j]
		}
		fields[j], column = c.unify(column...)
		for i, v := range column {
			rows[i] = append(rows[i], v)
		}
	}
	operands := make([]*sqltree.Query, len(inputs))
	for i, input := range inputs {
		operands[i] = input.selecting(rows[i]...)
	}

	switch s.Op {
	case pb.SetRel_SET_OP_INTERSECTION_PRIMARY:
		return c.tableOf(combine("INTERSECT", operands[0], combine("UNION ALL", operands[1:]...)), fields)
	case pb.SetRel_SET_OP_MINUS_MULTISET: // it keeps duplicates, as no operator of SQL's would
		primary, inAll := c.tableOf(operands[0], fields), c.tableOf(combine("INTERSECT", operands[1:]...), fields)
		for j := range fields {
			inAll = inAll.filtered(sqltree.Binary(primary.fields[j].expr, notDistinct, inAll.fields[j].expr))
		}
		return primary.filtered(not(exists(inAll)))
	}
	return c.tableOf(combine(setOperators[s.Op], operands...), fields)
}

func combine(operator string, operands ...*sqltree.Query) *sqltree.Query {
	if len(operands) == 1 {
		return operands[0]
	}
	return &sqltree.Query{Body: &sqltree.SetOp{Operator: operator, Operands: operands}}
}
