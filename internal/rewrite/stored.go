package rewrite

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Stored describes the rows of a block, or of its groups, by what they hold. It is never changed.
type Stored struct {
	// Types has those of the columns, as the query that made them had them.
	Types []string

	// tables has the ID of each scan's.
	tables     []string
	outerJoins string
	equal      classes
	conditions []sqltree.Expr
	grouped    bool
	keys       []string
	// values has the position of each expression over the block, and aggregates that of each call.
	values, aggregates map[string]int
}

// core returns the aggregate, if any, and the block that a node only sorts and adds columns to.
func (q Query) core(n algebra.Node) (*algebra.Aggregate, *block) {
	if b := q.flatten(n); b != nil {
		return nil, b
	}
	switch n := n.(type) {
	case *algebra.Sort:
		if n.Limit == nil && n.Offset == nil {
			return q.core(n.Input)
		}
	case *algebra.Project:
		if !slices.ContainsFunc(n.Items, func(item algebra.Item) bool { return item.Expands }) {
			return q.core(n.Input)
		}
	case *algebra.Aggregate:
		if n.Sets == nil {
			return n, q.flatten(n.Input)
		}
	}
	return nil, nil
}

// Describe returns nil if no other query could be answered from a relation's rows.
func (q Query) Describe(r algebra.Relation) *Stored {
	aggregate, b := q.core(r.Node)
	if b == nil {
		return nil
	}
	_, types, err := q.Kernel.Columns(q.Prototype(r.Columns))
	if err != nil {
		return nil
	}
	n := q.name(b, b.scans)
	n.equal = n.equalities()
	s := &Stored{Types: types, outerJoins: n.outerJoins(b.scans), equal: n.equal, grouped: aggregate != nil, values: map[string]int{}, aggregates: map[string]int{}}
	for _, scan := range b.scans {
		s.tables = append(s.tables, q.Tables[scan.Slot].ID)
	}
	for _, condition := range b.conditions {
		s.conditions = append(s.conditions, n.write(condition))
	}
	for position, c := range r.Columns {
		inBlock := n.names[c] != 0 || b.computed[c] != nil
		if value := n.write(c.Ref()); inBlock && len(algebra.NewScalar(value).Refs) > 0 {
			s.values[textOf(value)] = position
		}
	}
	if aggregate != nil {
		s.keys = n.keyTexts(aggregate.Keys)
		for _, item := range aggregate.Items {
			if position := slices.Index(r.Columns, item.Column); position >= 0 && b.inline(q, item.Scalar) != nil {
				s.aggregates[n.text(item.Expr)] = position
			}
		}
	}
	return s
}

func (n naming) keyTexts(keys []algebra.Column) (texts []string) {
	for _, key := range keys {
		texts = append(texts, n.text(key.Ref()))
	}
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// A Layout is what to store of a view so that it, and queries like it, can be answered.
type Layout struct {
	algebra.Relation
	*Stored
	// Visible is how many of its columns, from the first, are the view's own. It is 0 if its rows are not the view's.
	Visible int
	// Scans are its block's. Grows is false for one whose new rows could change rows that are stored.
	Scans []*algebra.Scan
	Grows []bool
}

// Grouped reports whether the rows are groups.
func (s *Stored) Grouped() bool { return s.grouped }

// Layout returns nil for a view that can only be stored as it is.
func (q Query) Layout() *Layout {
	l, merges := &Layout{}, true
	var b *block
	if aggregate, whole := q.core(q.Node); aggregate == nil && whole != nil {
		l.Relation, l.Visible, b = algebra.Relation{Node: unsorted(q.Node), Columns: q.Columns}, len(q.Columns), whole
		algebra.Walk(q.Node, func(n algebra.Node) {
			if sort, ok := n.(*algebra.Sort); ok {
				l.hide(sort.Uses())
			}
		})
	} else if b, merges = q.layOutGroups(l, whole != nil); b == nil {
		return nil
	}
	if l.Stored, l.Scans = q.Describe(l.Relation), b.scans; l.Stored == nil {
		return nil
	}
	for _, scan := range b.scans {
		l.Grows = append(l.Grows, merges && !slices.ContainsFunc(b.padded, func(s side) bool { return slices.Contains(s.scans, scan) }))
	}
	return l
}

func (l *Layout) hide(columns []algebra.Column) {
	for _, c := range columns {
		if !slices.Contains(l.Columns, c) {
			l.Columns = append(slices.Clip(l.Columns), c)
		}
	}
}

func unsorted(n algebra.Node) algebra.Node {
	if sort, ok := n.(*algebra.Sort); ok {
		return unsorted(sort.Input)
	}
	return algebra.MapInputs(n, unsorted)
}

// layOutGroups stores the lowest aggregate, with the parts of those calls that can be merged.
func (q Query) layOutGroups(l *Layout, oneForOne bool) (b *block, merges bool) {
	var aggregate *algebra.Aggregate
	for n := q.Node; b == nil; n = n.Inputs()[0] {
		if len(n.Inputs()) != 1 {
			return nil, false
		}
		if aggregate, _ = n.(*algebra.Aggregate); aggregate != nil {
			b = q.flatten(aggregate.Input)
		}
	}
	wide, merges := &algebra.Aggregate{Input: aggregate.Input, Keys: aggregate.Keys}, true
	add := func(item algebra.Item) {
		if !slices.ContainsFunc(wide.Items, func(other algebra.Item) bool { return other.Text == item.Text }) {
			wide.Items = append(wide.Items, item)
		}
	}
	if aggregate.Sets == nil {
		wide.Items = slices.Clone(aggregate.Items)
	}
	for _, item := range aggregate.Items {
		phases, ok := q.Split(&algebra.Aggregate{Keys: aggregate.Keys, Items: []algebra.Item{item}}, q.typeOf)
		if ok = ok && phases.AsValues(); ok {
			for _, part := range phases.Partial.Items {
				add(part)
			}
		}
		merges = merges && ok
	}
	if l.Node = wide; !merges && aggregate.Sets != nil {
		return nil, false
	}
	if oneForOne {
		l.Relation, l.Visible = algebra.Relation{Node: unsorted(replaceNode(q.Node, aggregate, wide)), Columns: q.Columns}, len(q.Columns)
	}
	l.hide(wide.Output())
	return b, merges && len(l.Columns) > 0
}

func replaceNode(root, old, replacement algebra.Node) algebra.Node {
	if root == old {
		return replacement
	}
	return algebra.MapInputs(root, func(n algebra.Node) algebra.Node { return replaceNode(n, old, replacement) })
}
