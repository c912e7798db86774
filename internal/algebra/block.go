package algebra

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A block is one SELECT while it is lowered. Operators are stacked on node in
// the order in which SQL evaluates the clauses.
type block struct {
	*lowerer
	scope *scope
	items []*selected
	node  Node

	// subqueries are those that have been bound, by the column of their outcome.
	// One goes into the plan with the first expression that uses it, and is nil from then on.
	subqueries map[Column]*Apply
	// keys are the columns of the GROUP BY expressions, by their text.
	keys         map[string]Column
	computesKeys bool
	// distinctValues are the columns of what DISTINCT aggregates take, by its text.
	distinctValues map[string]Column
	expandedNodes  int
}

// A selected is one item of a SELECT list.
type selected struct {
	name              string
	aliased, repeated bool
	written, bound    sqltree.Expr
	binding           bool
}

func (l *lowerer) selectBlock(q *sqltree.Query, s *sqltree.Select, outer *scope) table {
	if s.Sample != nil {
		refuse("it takes a sample")
	}
	from := l.from(s.From, outer)
	b := &block{lowerer: l, node: from.node, scope: &scope{fields: from.fields, outer: outer}}
	b.list(s.Items)
	if s.Where != nil {
		b.filter(conjuncts(b.bind(s.Where)))
	}
	grouping := b.grouping(s)

	// These are the expressions that are evaluated after grouping.
	having, qualify := sqltree.True(), sqltree.True()
	if s.Having != nil {
		having = b.bindAt(s.Having, position{having: true}).(sqltree.Expr)
	}
	if s.Qualify != nil {
		qualify = b.bind(s.Qualify)
	}
	order, distinctOn := b.sortKeys(q.OrderBy, b.bind), b.sortKeys(unordered(s.DistinctOn), b.bind)
	late := []*sqltree.Expr{&having, &qualify}
	for _, item := range b.items {
		late = append(late, &item.bound)
	}
	for _, keys := range [][]sqltree.Order{order, distinctOn} {
		for i := range keys {
			late = append(late, &keys[i].Expr)
		}
	}

	b.aggregate(grouping, late, s.Having != nil)
	if s.Having != nil {
		b.filter(conjuncts(having))
	}
	b.windows(late)
	if s.Qualify != nil {
		b.filter(conjuncts(qualify))
	}
	var values []sqltree.Expr
	for _, item := range b.items {
		values = append(values, item.bound)
	}
	columns := b.projectList(values, exprsOfKeys(slices.Concat(order, distinctOn)))
	selectedColumns, orderColumns := columns[:len(values)], columns[len(values):len(values)+len(order)]
	if len(distinctOn) > 0 {
		b.distinctOn(columns[len(values)+len(order):], order, orderColumns)
	} else if s.Distinct {
		if !SetOf(selectedColumns...).Covers(SetOf(orderColumns...)) {
			refuse("it has a DISTINCT that is sorted by what it does not select")
		}
		b.node = &Project{Input: &Aggregate{Input: b.node, Keys: SetOf(selectedColumns...)}}
	}

	t := table{node: b.sort(q, order, orderColumns)}
	for i, item := range b.items {
		t.fields = append(t.fields, field{name: item.name, column: selectedColumns[i], repeated: item.repeated})
	}
	return t
}

// list binds the SELECT list, with its stars written out.
func (b *block) list(items []sqltree.Item) {
	for _, item := range items {
		if star, ok := item.Expr.(*sqltree.Star); ok {
			if item.Name != "" {
				refuse("it gives a * an alias")
			}
			b.items = append(b.items, b.scope.expand(star)...)
			continue
		}
		s := &selected{name: item.Name, aliased: item.Name != "", written: item.Expr}
		if ref, ok := item.Expr.(*sqltree.Column); ok && !s.aliased {
			s.name = ref.Path[len(ref.Path)-1]
		}
		b.items = append(b.items, s)
	}
	b.scope.aliases = b.items
	volatile := map[string]bool{}
	for _, item := range b.items {
		// Keys find their items by text, and these two would be told apart only by their place.
		if scalar := NewScalar(b.bindItem(item)); volatile[scalar.Text] {
			refuse("it selects the same random expression twice")
		} else if scalar.Volatile {
			volatile[scalar.Text] = true
		}
	}
}

// filter applies the conditions that need only this block's rows first, so that
// what depends on an outer query is as little of the plan as it can be.
func (b *block) filter(conditions []Scalar) {
	var own, outer []Scalar
	for _, c := range conditions {
		if b.node.Output().Covers(b.reach(c.Refs)) {
			own = append(own, c)
		} else {
			outer = append(outer, c)
		}
	}
	for _, conditions := range [][]Scalar{own, outer} {
		var plain, withSubquery []Scalar
		for _, c := range conditions {
			if c.Expands {
				refuse("it has an unnest in a condition")
			}
			if slices.ContainsFunc(c.Refs, func(c Column) bool { return b.subqueries[c] != nil }) {
				withSubquery = append(withSubquery, c)
			} else {
				b.provide(c.Refs)
				plain = append(plain, c)
			}
		}
		b.node = b.Restrict(b.node, plain...)
		for _, c := range withSubquery {
			b.filterBySubquery(c)
		}
	}
}

// reach replaces the subqueries among columns by what they refer to.
func (b *block) reach(columns Set) (reached Set) {
	for _, c := range columns {
		if apply := b.subqueries[c]; apply == nil {
			reached = reached.Union(Set{c})
		} else if reached = reached.Union(Free(apply.Subquery)); apply.Value.Expr != nil {
			reached = reached.Union(b.reach(NewScalar(apply.Value.Expr).Refs))
		}
	}
	return reached
}

func (b *block) filterBySubquery(c Scalar) {
	e, not := c.Expr, false
	if prefix, ok := e.(*sqltree.Prefix); ok && prefix.Operator == "NOT" {
		e, not = prefix.Operand, true
	}
	if apply := b.subqueries[AsColumn(e)]; apply != nil && (apply.Result == 0 || apply.Operator != "") {
		test := b.takeSubquery(apply.As)
		test.As, test.Not = 0, not
		b.node = b.restrictBy(b.node, test)
		return
	}
	b.provide(c.Refs)
	b.node = &Filter{b.node, []Scalar{c}}
}

func (b *block) takeSubquery(c Column) *Apply {
	apply := b.subqueries[c]
	b.subqueries[c] = nil
	if apply.Value.Expr != nil {
		if apply.Value = NewScalar(apply.Value.Expr); apply.Value.Expands {
			refuse("it compares an unnest with a subquery")
		}
	}
	b.provide(apply.Value.Refs.Union(Free(apply.Subquery)))
	return apply
}

// provide adds the subqueries among columns to the plan, and checks that the
// others are there or come from an outer query.
func (b *block) provide(columns Set) {
	for _, c := range columns.Minus(b.node.Output()) {
		switch apply, isSubquery := b.subqueries[c]; {
		case apply != nil:
			apply = b.takeSubquery(c)
			b.node = apply.With(b.node, apply.Subquery)
		case isSubquery && b.node.Output().Has(c):
		case !b.scope.outer.offers(c):
			refuse("%s is used where Roost cannot tell its value", b.Info(c).Label)
		}
	}
}

// project returns a column for each expression. An outer query's column is
// copied, since an operator above may need it to be its input's own.
func (b *block) project(values []sqltree.Expr) []Column {
	columns, project := make([]Column, len(values)), &Project{}
	for i, e := range values {
		b.provide(NewScalar(e).Refs)
		if columns[i] = AsColumn(e); !b.node.Output().Has(columns[i]) {
			item := b.Compute(e)
			columns[i], project.Items = item.Column, append(project.Items, item)
		}
	}
	if project.Input = b.node; len(project.Items) > 0 {
		b.node = project
	}
	return columns
}

// projectList is project for the SELECT list, which ends the block. A sort key
// that is written like an item is that item.
func (b *block) projectList(items, sortKeys []sqltree.Expr) []Column {
	values, positions := slices.Clone(items), map[string]int{}
	for i, e := range slices.Backward(items) {
		positions[textOf(e)] = i
	}
	keyAt := make([]int, len(sortKeys))
	for k, e := range sortKeys {
		at, isItem := positions[textOf(e)]
		if !isItem {
			at, values = len(values), append(values, e)
			positions[textOf(e)] = at
		}
		// A key may be built on an item by its position, as in ORDER BY 1 COLLATE nocase.
		if scalar := NewScalar(e); !isItem && (scalar.Expands || scalar.Volatile && scalar.collates) {
			refuse("it is sorted by an unnest, or by a random value with a collation")
		}
		keyAt[k] = at
	}
	below := b.node
	columns := b.project(values)
	if project, ok := b.node.(*Project); ok && b.node != below {
		b.checkExpansions(project)
	} else {
		b.node = &Project{Input: b.node}
	}
	result := slices.Clone(columns[:len(items)])
	for i, item := range b.items {
		if item.aliased && AsColumn(items[i]) == 0 {
			b.Info(columns[i]).Label = item.name
		}
	}
	for _, at := range keyAt {
		result = append(result, columns[at])
	}
	return result
}

// checkExpansions refuses the unnest of a struct, which makes columns and not rows.
func (b *block) checkExpansions(project *Project) {
	for _, item := range project.Items {
		if !item.Expands {
			continue
		}
		q := b.evaluate(item.Scalar)
		q.Body.(*sqltree.Select).Items[0].Name = item.Column.Name()
		if names, _, err := b.describe(textOf(q)); err != nil || !slices.Equal(names, []string{item.Column.Name()}) {
			refuse("it unnests a struct")
		}
	}
}
