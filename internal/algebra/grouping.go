package algebra

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// grouping binds GROUP BY, and returns its Aggregate without calls or input, or nil.
func (b *block) grouping(s *sqltree.Select) *Aggregate {
	var keys []sqltree.Expr
	for _, e := range s.GroupBy {
		if item := b.itemAt(e); item != nil {
			keys = append(keys, item.bound)
		} else {
			keys = append(keys, b.bind(e))
		}
	}
	if s.GroupByAll {
		keys = b.keysOfAll()
	} else if len(s.GroupSets) == 0 {
		return nil
	}

	a := &Aggregate{}
	b.keys = map[string]Column{}
	var distinct []sqltree.Expr
	positions, keyAt := map[string]int{}, make([]int, len(keys))
	for i, e := range keys {
		key := NewScalar(e)
		// A constant in the SELECT list keeps the loose type of a literal, which a column has not.
		if key.Expands || len(key.Refs) == 0 && !key.Volatile && len(s.GroupSets) > 1 || key.collates && len(s.GroupSets) > 1 {
			refuse("it groups by an unnest, or has grouping sets with a constant or a collation")
		}
		if _, seen := positions[key.Text]; !seen {
			positions[key.Text], distinct = len(distinct), append(distinct, e)
		} else if len(s.GroupSets) > 1 {
			refuse("its grouping sets write one key in two ways")
		}
		keyAt[i] = positions[key.Text]
	}
	a.Keys = b.project(distinct)
	for i, e := range distinct {
		if key := NewScalar(e); len(key.Refs) > 0 || key.Volatile {
			b.keys[key.Text], b.computesKeys = a.Keys[i], b.computesKeys || AsColumn(e) != a.Keys[i]
		}
	}
	if len(s.GroupSets) > 1 {
		for _, set := range s.GroupSets {
			indexes := make([]int, len(set))
			for i, key := range set {
				indexes[i] = keyAt[key]
			}
			a.Sets = append(a.Sets, indexes)
		}
	}
	return a
}

// keysOfAll returns what GROUP BY ALL stands for.
func (b *block) keysOfAll() (keys []sqltree.Expr) {
	aggregates := false
	for _, item := range b.items {
		switch scalar := NewScalar(item.bound); {
		case scalar.Volatile || b.contains(item.bound, isWindow) || !b.node.Output().Covers(scalar.Refs):
			refuse("it has GROUP BY ALL with a window, a subquery, a random value or a column of an outer query")
		case b.contains(item.bound, isAggregate):
			aggregates = true
		case len(scalar.Refs) > 0:
			keys = append(keys, item.bound)
		}
	}
	if !aggregates && len(keys) == 0 {
		refuse("it has GROUP BY ALL with nothing to group by")
	}
	return keys
}

// contains looks for a node in e, and in the values that e compares with subqueries.
func (b *block) contains(e sqltree.Expr, is func(sqltree.Node) bool) (found bool) {
	b.replace(e, func(n sqltree.Node) sqltree.Node {
		found = found || is(n)
		return nil
	})
	return found
}

// replace puts what with returns in place of the outermost nodes for which that
// is not nil: in e, and in the values that e compares with subqueries.
func (b *block) replace(e sqltree.Expr, with func(sqltree.Node) sqltree.Node) sqltree.Expr {
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		if replacement := with(n); replacement != nil {
			return replacement
		}
		if apply := b.subqueries[AsColumn(n)]; apply != nil && apply.Value.Expr != nil {
			apply.Value.Expr = visit(apply.Value.Expr).(sqltree.Expr)
		}
		return sqltree.Map(n, visit)
	}
	return visit(e).(sqltree.Expr)
}

// aggregate adds the block's Aggregate, if it has one, and makes the late
// expressions refer to its columns.
func (b *block) aggregate(a *Aggregate, late []*sqltree.Expr, hasHaving bool) {
	if a == nil {
		if !hasHaving && !slices.ContainsFunc(late, func(e *sqltree.Expr) bool { return b.contains(*e, isAggregate) }) {
			return
		}
		a = &Aggregate{}
	}
	toKey := func(n sqltree.Node) sqltree.Node {
		if _, isExpr := n.(sqltree.Expr); isExpr && b.computesKeys {
			if key := b.keys[textOf(n)]; key != 0 {
				return key.Ref()
			}
		}
		return nil
	}
	calls := map[string]Column{}
	for _, e := range late {
		*e = b.replace(*e, func(n sqltree.Node) sqltree.Node {
			if !isAggregate(n) {
				return toKey(n)
			}
			text := textOf(n)
			if calls[text] == 0 || NewScalar(n.(sqltree.Expr)).Volatile {
				item := b.aggregateCall(n.(sqltree.Expr), toKey)
				calls[text], a.Items = item.Column, append(a.Items, item)
			}
			return calls[text].Ref()
		})
	}
	a.Input, b.node = b.node, a
}

func (b *block) aggregateCall(e sqltree.Expr, toKey func(sqltree.Node) sqltree.Node) Item {
	call, isCall := e.(*sqltree.Call)
	if !isCall {
		if len(e.(*sqltree.Form).Args) == 0 {
			refuse("it has GROUPING() without arguments")
		}
		return Item{b.Typed(b.Label(e), "BIGINT"), NewScalar(b.replace(e, toKey))}
	}
	scalar := NewScalar(call)
	if refs := b.reach(scalar.Refs); scalar.Expands || !b.node.Output().Covers(refs) && len(refs.Intersect(b.node.Output())) == 0 {
		refuse("it has an aggregate of an unnest, or of the columns of an outer query")
	}
	b.provide(scalar.Refs)
	if !call.Distinct {
		return b.Compute(call)
	}
	// What is made distinct may become a key, so it needs columns of its own:
	// a grouping set would blank a real key, and two values may be equal keys.
	project := &Project{Input: b.node}
	own := func(e sqltree.Expr) sqltree.Expr {
		value := NewScalar(e)
		if len(value.Refs) == 0 && !value.Volatile {
			return e
		}
		if c := b.distinctValues[value.Text]; c == 0 || value.Volatile {
			project.Items = append(project.Items, b.Compute(e))
			b.distinctValues[value.Text] = project.Items[len(project.Items)-1].Column
		}
		return b.distinctValues[value.Text].Ref()
	}
	if b.distinctValues == nil {
		b.distinctValues = map[string]Column{}
	}
	call = sqltree.Map(call, func(n sqltree.Node) sqltree.Node { return own(n.(sqltree.Expr)) })
	if len(project.Items) > 0 {
		b.node = project
	}
	return b.Compute(call)
}

// windows adds a Window for each PARTITION BY among the late expressions.
func (b *block) windows(late []*sqltree.Expr) {
	var windows []*Window
	for _, e := range late {
		*e = b.replace(*e, func(n sqltree.Node) sqltree.Node {
			if !isWindow(n) {
				return nil
			}
			var partition []Scalar
			for _, key := range n.(*sqltree.Call).Over.PartitionBy {
				partition = append(partition, NewScalar(key))
			}
			w := slices.IndexFunc(windows, func(w *Window) bool {
				return slices.EqualFunc(w.Partition, partition, func(a, b Scalar) bool { return a.Text == b.Text })
			})
			if w < 0 {
				w, windows = len(windows), append(windows, &Window{Partition: partition})
			}
			text := textOf(n)
			i := slices.IndexFunc(windows[w].Items, func(item Item) bool { return item.Text == text && !item.Volatile })
			if i < 0 {
				i, windows[w].Items = len(windows[w].Items), append(windows[w].Items, b.Compute(n.(sqltree.Expr)))
			}
			return windows[w].Items[i].Column.Ref()
		})
	}
	for _, w := range windows {
		if slices.ContainsFunc(w.Items, func(item Item) bool { return item.Expands }) || len(windows) > 1 && w.Streams() {
			refuse("it has a window over an unnest, or one that counts on the order of rows beside another")
		}
		b.provide(w.Uses())
		w.Input, b.node = b.node, w
	}
}
