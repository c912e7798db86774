package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A scope is the row that a relation's expressions see.
type scope struct {
	fields []value
	anchor uint64
	// lateral is for the left side of a lateral join, which only its anchor can reach.
	lateral bool
}

// enter makes fields the innermost scope, and returns the way out.
func (c *converter) enter(fields []value, common *pb.RelCommon) (leave func()) {
	c.scopes = append(c.scopes, scope{fields: fields, anchor: relAnchor.integer(common)})
	return func() { c.scopes = c.scopes[:len(c.scopes)-1] }
}

func (c *converter) outerRow(reference *pb.Expression_FieldReference_OuterReference) []value {
	anchor, steps := relReference.integer(reference), uint32(0)
	for i, s := range slices.Backward(c.scopes) {
		if anchor != 0 && s.anchor == anchor || anchor == 0 && !s.lateral && steps == reference.StepsOut {
			c.outermost = min(c.outermost, i)
			return s.fields
		}
		if !s.lateral {
			steps++
		}
	}
	if anchor != 0 {
		c.invalid("no relation around this one has the anchor %d", anchor)
	}
	c.invalid("an outer reference goes %d steps out of %d subqueries", reference.StepsOut, steps-1)
	return nil
}

func (c *converter) selection(s *pb.Expression_FieldReference) value {
	row := c.scopes[len(c.scopes)-1].fields
	switch root := s.GetRootType().(type) {
	case *pb.Expression_FieldReference_OuterReference_:
		row = c.outerRow(root.OuterReference)
	case *pb.Expression_FieldReference_LambdaParameterReference_:
		steps := int(root.LambdaParameterReference.StepsOut)
		if steps >= len(c.lambdas) {
			c.invalid("a reference goes %d steps out of %d lambdas", steps, len(c.lambdas))
		}
		row = c.lambdas[len(c.lambdas)-1-steps]
	case *pb.Expression_FieldReference_Expression:
		v := c.expression("expression", root.Expression)
		if mask := s.GetMaskedReference(); mask != nil {
			return c.maskStruct(v, mask.Select, mask.MaintainSingularStruct)
		}
		return c.descend(v, s.GetDirectReference())
	}
	if mask := s.GetMaskedReference(); mask != nil {
		fields := c.selectFields(row, mask.Select, mask.MaintainSingularStruct)
		return c.packMasked(fields, mask.MaintainSingularStruct)
	}
	first := s.GetDirectReference().GetStructField()
	if first == nil {
		c.invalid("a reference into a row must begin with a struct_field")
	}
	return c.descend(row[c.index(first.Field, len(row))], first.Child)
}

func (c *converter) descend(v value, segment *pb.Expression_ReferenceSegment) value {
	if segment.GetReferenceType() == nil {
		return v
	}
	defer c.nest(chosen(segment))()
	if field := segment.GetStructField(); field != nil && v.kind == structure {
		return c.descend(v.field(c.index(field.Field, len(v.fields))), field.Child)
	}
	if element := segment.GetListElement(); element != nil && v.kind == list {
		return c.descend(v.fields[0].of(fn("list_extract", v.expr, listPosition(element.Offset))), element.Child)
	}
	if entry := segment.GetMapKey(); entry != nil && v.kind == mapping {
		key := c.exactly(c.literal(entry.MapKey), v.fields[0])
		return c.descend(v.fields[1].of(fn("map_extract_value", v.expr, key.expr)), entry.Child)
	}
	return c.invalid("%s has no %s", v.dataType, chosen(segment))
}

// listPosition counts from 1. From the end, both count from -1.
func listPosition(offset int32) sqltree.Expr {
	if offset < 0 {
		return number(int(offset))
	}
	return number(int(offset) + 1)
}

func (c *converter) selectFields(fields []value, mask *pb.Expression_MaskExpression_StructSelect, keepSingle bool) (selected []value) {
	for i, item := range mask.GetStructItems() {
		back := c.at("struct_items", i)
		selected = append(selected, c.mask(fields[c.index(item.Field, len(fields))], item.Child, keepSingle))
		back()
	}
	return selected
}

func (c *converter) mask(v value, mask *pb.Expression_MaskExpression_Select, keepSingle bool) value {
	if mask.GetType() == nil {
		return v
	}
	defer c.nest(chosen(mask))()
	if fields := mask.GetStruct(); fields != nil {
		return c.maskStruct(v, fields, keepSingle)
	}
	elements := mask.GetList()
	if elements == nil || len(elements.Selection) > 0 {
		c.unsupported("a mask that picks among the entries of a list or a map")
	}
	if v.kind != list {
		c.invalid("%s is not a list", v.dataType)
	}
	return c.transform(v, func(element value) value { return c.mask(element, elements.Child, keepSingle) })
}

func (c *converter) maskStruct(v value, mask *pb.Expression_MaskExpression_StructSelect, keepSingle bool) value {
	if v.kind != structure {
		c.invalid("%s is not a struct", v.dataType)
	}
	c.spend(len(v.fields))
	all := make([]value, len(v.fields))
	for i := range all {
		all[i] = v.field(i)
	}
	fields := c.selectFields(all, mask, keepSingle)
	masked := c.packMasked(fields, keepSingle)
	return masked.with(nullWhen(isNull(v.expr), masked.expr))
}

func (c *converter) packMasked(fields []value, keepSingle bool) value {
	if len(fields) == 1 && !keepSingle {
		return fields[0]
	}
	return c.pack(fields)
}
