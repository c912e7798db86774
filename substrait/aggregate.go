package substrait

import (
	"cmp"
	"slices"
	"strconv"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/sqltree"
)

// aggregate computes keys and arguments in a subquery of their own. In the
// grouping SELECT, a constant key would be a position, and a call on outer
// columns alone would belong to the outer query.
func (c *converter) aggregate(a *pb.AggregateRel) block {
	input := c.open(c.relation("input", a.Input))
	defer c.enter(input.fields, a.Common)()
	bits := c.groupingBits && len(a.Groupings) > 1 && a.Common.GetEmit() == nil
	keys, sets := c.groupings(a, bits)
	if len(keys)+len(a.Measures) == 0 && len(sets) < 2 {
		c.invalid("an aggregate needs a key or a measure")
	}

	below := &precomputed{converter: c, alias: c.newName("r"), known: map[string]sqltree.Expr{}, sources: map[sqltree.Expr]sqltree.Expr{}}
	grouped := &sqltree.Select{GroupSets: sets}
	for i, key := range keys {
		keys[i] = below.column(key)
		// Equal keys must stay apart, since a set may have one and not the other.
		if slices.Contains(grouped.GroupBy, keys[i].expr) {
			keys[i].expr = below.add(key.expr)
		}
		grouped.GroupBy = append(grouped.GroupBy, keys[i].expr)
		c.spend(i / 64)
	}
	fields := keys
	if bits {
		fields = append(fields, c.groupingMask(grouped.GroupBy))
	}
	for i, measure := range a.Measures {
		back := c.at("measures", i)
		fields = append(fields, c.measure(measure, below, input.order, grouped.GroupBy))
		back()
	}
	if len(sets) > 1 && !bits {
		fields = append(fields, c.setOrdinal(grouped.GroupBy, sets))
	}

	result := c.close(below.over(input), fields)
	b, s := c.subqueryOf(result), result.query.Body.(*sqltree.Select)
	if len(keys) > 0 || len(sets) > 1 {
		s.GroupBy, s.GroupSets = grouped.GroupBy, grouped.GroupSets
	}
	if s.GroupSets == nil && slices.ContainsFunc(fields, value.isNull) {
		// A measure that became a constant would not make one row of many.
		s.Having = op(fn("count_star"), ">=", number(0))
	}
	if len(sets) == 1 {
		b.groups = grouping{cmp.Or(below.subquery, s), below.sources, len(keys)}.renamed(keys, b.fields)
	}
	return b
}

// precomputed is the SELECT list of the subquery below an aggregate.
type precomputed struct {
	*converter
	alias string
	items []sqltree.Item
	// known has the columns by the text of their expressions.
	known map[string]sqltree.Expr
	// sources has the expression of each column.
	sources  map[sqltree.Expr]sqltree.Expr
	subquery *sqltree.Select
}

// over returns the block to group. That is the input itself if nothing is
// computed, since the kernel moves an aggregate below a join only from right above it.
func (p *precomputed) over(input block) block {
	unused := input.columns()
	for _, item := range p.items {
		if !unused[item.Expr] {
			query := input.query(p.items)
			p.subquery = query.Body.(*sqltree.Select)
			return block{from: &sqltree.Derived{Query: query, Alias: sqltree.Alias{Name: p.alias}}}
		}
		delete(unused, item.Expr)
	}
	for column, source := range p.sources {
		*column.(*sqltree.Column) = *source.(*sqltree.Column)
	}
	return block{from: input.from, where: input.where}
}

func (p *precomputed) add(e sqltree.Expr) sqltree.Expr {
	p.items = append(p.items, sqltree.Item{Expr: e, Name: p.newName("c")})
	column := columnOf(p.alias, p.items[len(p.items)-1].Name)
	p.sources[column] = e
	return column
}

func (p *precomputed) column(v value) value {
	text := p.textOf(v.expr)
	if p.known[text] == nil {
		p.known[text] = p.add(v.expr)
	}
	v.expr = p.known[text]
	return v
}

// groupings returns the keys, and the sets as positions among them.
func (c *converter) groupings(a *pb.AggregateRel, inline bool) (keys []value, sets [][]int) {
	if !inline {
		keys = c.expressions("grouping_expressions", a.GroupingExpressions)
	}
	positions, used := map[string]int{}, map[int]bool{}
	for i, grouping := range a.Groupings {
		back := c.at("groupings", i)
		var set []int
		written := grouping.GroupingExpressions //nolint:staticcheck // most producers still send it
		for _, reference := range grouping.ExpressionReferences {
			position := c.index(int32(reference), len(a.GroupingExpressions))
			if set = append(set, position); inline && len(set) > len(written) {
				written = append(written, a.GroupingExpressions[position])
			}
		}
		if inline || len(a.GroupingExpressions) == 0 {
			set = nil
			for j, key := range c.expressions("grouping_expressions", written) {
				encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(written[j])
				position, known := positions[string(encoded)]
				if !known || len(a.Groupings) == 1 {
					position, keys = len(keys), append(keys, key)
				}
				positions[string(encoded)], set = position, append(set, position)
			}
		} else if len(set) == 0 && len(written) > 0 {
			c.invalid("a grouping must refer to the relation's grouping_expressions")
		}
		for _, position := range set {
			used[position] = true
		}
		slices.Sort(set)
		sets = append(sets, slices.Compact(set))
		back()
	}
	if len(used) < len(keys) {
		c.invalid("each grouping expression must be in some grouping")
	}
	return keys, sets
}

// maxMaskedKeys is the kernel's limit on the arguments of GROUPING.
const maxMaskedKeys = 63

// groupingMask has a bit for each key that a row's set lacks, the first key's highest.
func (c *converter) groupingMask(keys []sqltree.Expr) value {
	if len(keys) == 0 || len(keys) > maxMaskedKeys {
		c.unsupported("telling apart grouping sets of %d keys", len(keys))
	}
	return bigint(&sqltree.Form{Keyword: "GROUPING", Args: keys})
}

func (c *converter) setOrdinal(keys []sqltree.Expr, sets [][]int) value {
	mask, ordinal, seen := c.groupingMask(keys), &sqltree.Case{Else: sqltree.Null()}, map[int64]bool{}
	for i, set := range sets {
		lacking := int64(1)<<len(keys) - 1
		for _, position := range set {
			lacking &^= 1 << (len(keys) - 1 - position)
		}
		if seen[lacking] {
			c.unsupported("the same grouping set twice")
		}
		seen[lacking] = true
		ordinal.Whens = append(ordinal.Whens, sqltree.When{
			Condition: sqltree.Binary(mask.expr, "=", sqltree.Int(lacking)), Result: constant(strconv.Itoa(i), dataType{kind: i32}).expr,
		})
	}
	return dataType{kind: i32}.of(ordinal)
}

// measure converts one aggregate. One that depends on order, and has no sorts, takes the input's.
func (c *converter) measure(m *pb.AggregateRel_Measure, below *precomputed, inputOrder []sqltree.Order, keys []sqltree.Expr) value {
	var filter sqltree.Expr
	if m.Filter != nil {
		filter = below.column(truth(c.condition("filter", m.Filter))).expr
	}
	defer c.at("measure", single)()
	if m.Measure == nil {
		c.invalid("a measure needs a function")
	}
	f := c.newCall(m.Measure, aggregateFunctions)
	c.checkPhase(m.Measure.Phase)
	for i, arg := range f.args {
		if literalIn(arg.expr) == nil || f.name == "grouping" {
			f.args[i] = below.column(arg)
		}
	}
	_, order := c.sortKeys(m.Measure.Sorts)
	if order == nil && f.ordered {
		order = slices.Clone(inputOrder)
	}
	for i, key := range order {
		order[i].Expr = below.column(value{expr: key.Expr}).expr
	}
	f.keys = keys
	f.clauses = sqltree.Call{Distinct: isDistinct(m.Measure.Invocation), Filter: filter}
	if f.ordered {
		f.clauses.OrderBy = order
	}
	return f.result()
}

func isDistinct(i pb.AggregateFunction_AggregationInvocation) bool {
	return i == pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT
}

func (c *converter) checkPhase(phase pb.AggregationPhase) {
	if phase != pb.AggregationPhase_AGGREGATION_PHASE_UNSPECIFIED && phase != pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_RESULT {
		c.unsupported("%s", phase)
	}
}
