package substrait

import (
	"fmt"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A joinSpec is what the several join relations have in common.
type joinSpec struct {
	// kind is a name such as "LEFT_SEMI". The relations number them differently.
	kind                 string
	common               *pb.RelCommon
	keys                 []*pb.ComparisonJoinKey
	condition, afterward *pb.Expression
}

func joinKind(t fmt.Stringer) string { return strings.TrimPrefix(t.String(), "JOIN_TYPE_") }

func logicalJoin(j *pb.JoinRel) joinSpec {
	return joinSpec{kind: joinKind(j.Type), common: j.Common, condition: j.Expression, afterward: j.PostJoinFilter}
}

// A keyedRel is a hash join or a merge join.
type keyedRel interface {
	proto.Message
	GetCommon() *pb.RelCommon
	GetKeys() []*pb.ComparisonJoinKey
	GetLeftKeys() []*pb.Expression_FieldReference
	GetRightKeys() []*pb.Expression_FieldReference
	GetPostJoinFilter() *pb.Expression
}

func (c *converter) keyedJoin(j keyedRel, kind fmt.Stringer, residual addedField) joinSpec {
	spec := joinSpec{kind: joinKind(kind), common: j.GetCommon(), keys: j.GetKeys(), condition: residual.expression(j), afterward: j.GetPostJoinFilter()}
	if len(j.GetLeftKeys()) != len(j.GetRightKeys()) {
		c.invalid("the join has %d left keys and %d right ones", len(j.GetLeftKeys()), len(j.GetRightKeys()))
	}
	if len(spec.keys) == 0 {
		equal := &pb.ComparisonJoinKey_ComparisonType{InnerType: &pb.ComparisonJoinKey_ComparisonType_Simple{Simple: pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_EQ}}
		for i, left := range j.GetLeftKeys() {
			spec.keys = append(spec.keys, &pb.ComparisonJoinKey{Left: left, Right: j.GetRightKeys()[i], Comparison: equal})
		}
	}
	return spec
}

type twoInputs interface {
	GetLeft() *pb.Rel
	GetRight() *pb.Rel
}

func (c *converter) joinOf(j twoInputs, spec joinSpec) block {
	left := c.relation("left", j.GetLeft())
	return c.join(left, c.relation("right", j.GetRight()), spec)
}

func (c *converter) lateralJoin(j *pb.JoinRel) block {
	spec := logicalJoin(j)
	if spec.kind == "OUTER" || strings.HasPrefix(spec.kind, "RIGHT") {
		c.invalid("a lateral join cannot be %s", spec.kind)
	}
	left := c.open(c.relation("left", j.Left))
	leave := c.enter(left.fields, j.Common)
	c.scopes[len(c.scopes)-1].lateral = true
	right := c.relation("right", j.Right)
	leave()
	return c.join(left, c.enclose(right, right.fields), spec)
}

var joinOperators = map[string]string{"INNER": "JOIN", "LEFT": "LEFT JOIN", "RIGHT": "RIGHT JOIN", "OUTER": "FULL JOIN"}

func (c *converter) join(left, right block, spec joinSpec) (b block) {
	if spec.kind == "UNSPECIFIED" {
		c.invalid("a join needs a type")
	}
	// The filter of a side that gets NULLs for missing rows cannot wait until after the join.
	// Nor should that of a side which says what groups the other is to make.
	left, right = c.joinInput(left, spec.kind == "RIGHT" || spec.kind == "OUTER" || spec.kind == "LEFT_SEMI" && right.groups.count > 0),
		c.joinInput(right, spec.kind == "LEFT" || spec.kind == "OUTER" || spec.kind == "RIGHT_SEMI" && left.groups.count > 0)
	on := c.joinCondition(left, right, spec)

	side, kind, _ := strings.Cut(spec.kind, "_")
	kept, other := left, right
	if side == "RIGHT" {
		kept, other = right, left
	}
	switch kind {
	case "SEMI":
		if b = kept; correlate(kept, other, on) {
			b.from = &sqltree.Join{Left: kept.from, Right: other.from, Operator: "JOIN", On: sqltree.True()}
			b = b.filtered(on)
			b.where, b.groups = slices.Concat(b.where, other.where), grouping{}
		} else {
			b = kept.filtered(exists(other.filtered(on)))
		}
	case "ANTI":
		b = kept.filtered(not(exists(other.filtered(on))))
	case "MARK":
		marked := mark(other, on)
		if c.markIsExists {
			marked = exists(other.filtered(on))
		}
		b = c.compute(kept, append(slices.Clip(kept.fields), truth(marked)))
	case "SINGLE":
		if b = c.singleJoin(kept, other, on); side == "RIGHT" {
			b.fields = slices.Concat(b.fields[len(kept.fields):], b.fields[:len(kept.fields)])
		}
	default:
		join := &sqltree.Join{Left: left.from, Right: right.from, Operator: joinOperators[spec.kind], On: on}
		b = block{from: join, where: slices.Concat(left.where, right.where), fields: slices.Concat(left.fields, right.fields)}
		if spec.kind == "INNER" && spec.condition == nil && spec.keys == nil {
			join.Operator, join.On = "CROSS JOIN", nil
		}
	}
	if spec.afterward != nil {
		b = c.filter(b, spec.common, "post_join_filter", spec.afterward)
	}
	return b
}

func (c *converter) joinInput(b block, filterFirst bool) block {
	if b.fetches() || filterFirst && b.where != nil {
		b = c.enclose(b, b.fields)
	}
	b.order = nil
	return b
}

func (c *converter) joinCondition(left, right block, spec joinSpec) sqltree.Expr {
	var conditions []sqltree.Expr
	for i, key := range spec.keys {
		back := c.at("keys", i)
		side := func(b block, field string, reference *pb.Expression_FieldReference) value {
			defer c.enter(b.fields, nil)()
			defer c.at(field, single)()
			return c.selection(reference)
		}
		x, y := side(left, "left", key.Left), side(right, "right", key.Right)
		switch key.Comparison.GetSimple() {
		case pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_EQ:
			conditions = append(conditions, c.compare(x, "=", y))
		case pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_IS_NOT_DISTINCT_FROM:
			conditions = append(conditions, c.compare(x, notDistinct, y))
		case pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_MIGHT_EQUAL:
			conditions = append(conditions, sqltree.Coalesce(c.compare(x, "=", y), sqltree.True()))
		default:
			c.unsupported("a join key without a simple comparison")
		}
		back()
	}
	if spec.condition != nil {
		defer c.enter(slices.Concat(left.fields, right.fields), spec.common)()
		conditions = append(conditions, conjuncts(c.condition("expression", spec.condition))...)
	}
	if conditions == nil {
		return sqltree.True()
	}
	return sqltree.And(conditions...)
}

// mark is true if some row of other matches, and else NULL if some row might.
func mark(other block, on sqltree.Expr) sqltree.Expr {
	undecided := other.filtered(isNull(on))
	might := exists(undecided)
	// If the whole is NULL then an equality in it is true or NULL, and each case spares the kernel a loop over all pairs.
	for _, condition := range conjuncts(on) {
		if equal, ok := condition.(*sqltree.Infix); ok && equal.Operator == "=" {
			might = sqltree.Or(exists(undecided.filtered(equal)),
				exists(undecided.filtered(isNull(equal.Operands[0]))), exists(undecided.filtered(isNull(equal.Operands[1]))))
			break
		}
	}
	return sqltree.Or(exists(other.filtered(on)), sqltree.And(might, nullOf(dataType{kind: boolean}).expr))
}

// singleJoin takes the one matching row as a scalar subquery, which fails if there are more.
func (c *converter) singleJoin(kept, other block, on sqltree.Expr) block {
	row := c.pack(append(slices.Clip(other.fields), truth(sqltree.True())))
	row.expr = &sqltree.Subquery{Query: other.filtered(on).selecting(row)}
	b := c.compute(kept, append(slices.Clip(kept.fields), row))
	fields := slices.Clone(b.fields[:len(kept.fields)])
	for i := range other.fields {
		fields = append(fields, b.fields[len(kept.fields)].field(i))
	}
	return c.compute(b, fields)
}
