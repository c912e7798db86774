package rewrite

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Rows is a leaf that reads stored rows. Positions are those of its Columns among them.
type Rows struct {
	algebra.Leaf
	Positions []int
}

// Onto returns a relation with Rows in place of each part of it that they can answer, and
// whether there is any. With pieces, a group may be stored in several rows.
//
//	stored: SELECT day, shop, sum(v) AS s, count(v) AS n FROM t WHERE day >= 10 GROUP BY day, shop
//
//	SELECT shop, avg(v) FROM t WHERE day > 20 GROUP BY shop
//	SELECT shop, sum(s) / sum(n) FROM stored WHERE day > 20 GROUP BY shop
func (q Query) Onto(r algebra.Relation, s *Stored, pieces bool) (_ algebra.Relation, used bool) {
	ctes := map[*algebra.CTE]*algebra.CTE{}
	var visit func(n algebra.Node, need algebra.Set) algebra.Node
	visit = func(n algebra.Node, need algebra.Set) algebra.Node {
		if answer := q.answer(n, need, s, pieces); answer != nil {
			used = true
			return answer
		}
		if use, ok := n.(*algebra.Shared); ok {
			if ctes[use.CTE] == nil {
				ctes[use.CTE] = new(*use.CTE)
				ctes[use.CTE].Node = visit(use.CTE.Node, algebra.SetOf(use.CTE.Columns...).Intersect(use.CTE.Node.Output()))
			}
			return &algebra.Shared{Leaf: use.Leaf, CTE: ctes[use.CTE]}
		}
		needs := algebra.Needs(n, need)
		return algebra.MapInputs(n, func(input algebra.Node) algebra.Node {
			need, needs = needs[0], needs[1:]
			return visit(input, need)
		})
	}
	r.Node = visit(r.Node, algebra.SetOf(r.Columns...))
	return r, used
}

// maxPairings bounds the work on a query that reads one table many times.
const maxPairings = 24

// answer returns nil if the stored rows cannot stand for a node.
func (q Query) answer(n algebra.Node, need algebra.Set, s *Stored, pieces bool) algebra.Node {
	aggregate, isAggregate := n.(*algebra.Aggregate)
	if s.grouped && !isAggregate || !s.grouped && isAggregate && aggregate.Sets != nil {
		return nil
	} else if isAggregate {
		n = aggregate.Input
	}
	b := q.flatten(n)
	if b == nil || len(b.scans) != len(s.tables) {
		return nil
	}
	tried := 0
	var pair func(order []*algebra.Scan) algebra.Node
	pair = func(order []*algebra.Scan) (found algebra.Node) {
		if len(order) == len(b.scans) {
			tried++
			return (&match{naming: q.name(b, order), stored: s}).try(order, aggregate, need, pieces)
		}
		for i := 0; i < len(b.scans) && found == nil && tried < maxPairings; i++ {
			if scan := b.scans[i]; q.Tables[scan.Slot].ID == s.tables[len(order)] && !slices.Contains(order, scan) {
				found = pair(append(slices.Clip(order), scan))
			}
		}
		return found
	}
	ids := make([]string, len(b.scans))
	for i, scan := range b.scans {
		ids[i] = q.Tables[scan.Slot].ID
	}
	if slices.Sort(ids); !slices.Equal(ids, slices.Sorted(slices.Values(s.tables))) {
		return nil
	}
	return pair(nil)
}

// A match is one pairing of a block's scans with those of stored rows.
type match struct {
	naming
	stored *Stored
	rows   Rows
	// failed is set once something is needed that is not stored.
	failed bool
}

func (m *match) try(order []*algebra.Scan, aggregate *algebra.Aggregate, need algebra.Set, pieces bool) algebra.Node {
	own := m.equalities()
	for a, b := range m.stored.equal {
		if own.find(a) != own.find(b) {
			return nil
		}
	}
	if m.outerJoins(order) != m.stored.outerJoins {
		return nil
	}
	m.equal = m.stored.equal
	conditions := make([]sqltree.Expr, len(m.conditions))
	for i, condition := range m.conditions {
		conditions[i] = m.write(condition)
	}
	// This comes last, since it may take a call of the kernel.
	answer := m.build(m.remaining(conditions), aggregate, need, pieces)
	if answer == nil || slices.ContainsFunc(m.stored.conditions, func(held sqltree.Expr) bool { return !m.follows(held, conditions) }) {
		return nil
	}
	return answer
}

// build returns the answer, if the stored rows are all that the block has. rest are the conditions to apply to them.
func (m *match) build(rest []algebra.Scalar, aggregate *algebra.Aggregate, need algebra.Set, pieces bool) algebra.Node {
	if m.failed {
		return nil
	}
	// read returns the stored rows that pass those, with some columns computed.
	read := func(items []algebra.Item) algebra.Node {
		var input algebra.Node = &m.rows
		if len(rest) > 0 {
			input = &algebra.Filter{Input: input, Conditions: rest}
		}
		if m.failed {
			return nil
		}
		return &algebra.Project{Input: input, Items: items}
	}
	switch {
	case aggregate == nil:
		return read(m.values(need))
	case !m.stored.grouped:
		items := m.overValues(aggregate.Items)
		if input := read(m.values(aggregate.Keys)); input != nil {
			return &algebra.Aggregate{Input: input, Keys: aggregate.Keys, Items: items}
		}
		return nil
	case len(m.stored.keys) == 0 && len(rest)+len(aggregate.Keys) > 0:
		return nil // its one row is there even if the block has none
	case !pieces && aggregate.Sets == nil && slices.Equal(m.keyTexts(aggregate.Keys), m.stored.keys):
		if same := read(append(m.values(aggregate.Keys), m.calls(aggregate.Items)...)); same != nil {
			return same
		}
		m.failed = false
	}
	phases, ok := m.Split(aggregate, m.typeOf)
	if !ok || len(m.stored.keys) == 0 && len(phases.Partial.Keys) > 0 {
		return nil
	}
	partial := read(append(m.values(phases.Partial.Keys), m.calls(phases.Partial.Items)...))
	if partial == nil {
		return nil
	}
	return phases.Finish.With(phases.Final.With(partial))
}

// remaining returns those of the block's conditions that the stored rows have not passed.
func (m *match) remaining(own []sqltree.Expr) (rest []algebra.Scalar) {
	held := map[string]bool{}
	for _, condition := range m.stored.conditions {
		held[textOf(condition)] = true
	}
	for _, condition := range own {
		if text := textOf(condition); !held[text] {
			held[text], rest = true, append(rest, algebra.NewScalar(m.express(condition, true)))
		}
	}
	return rest
}

func (m *match) values(columns []algebra.Column) (items []algebra.Item) {
	for _, c := range columns {
		items = append(items, algebra.Item{Column: c, Scalar: algebra.NewScalar(m.express(m.write(c.Ref()), true))})
	}
	return items
}

// overValues returns calls whose arguments are read from rows that are not groups.
func (m *match) overValues(calls []algebra.Item) (items []algebra.Item) {
	for _, item := range calls {
		m.failed = m.failed || m.inline(m.Query, item.Scalar) == nil
		items = append(items, algebra.Item{Column: item.Column, Scalar: algebra.NewScalar(m.express(m.write(item.Expr), false))})
	}
	return items
}

func (m *match) calls(calls []algebra.Item) (items []algebra.Item) {
	for _, item := range calls {
		value := sqltree.Null()
		call, _ := item.Expr.(*sqltree.Call)
		switch position, isStored := m.stored.aggregates[m.text(item.Expr)]; {
		case isStored && !item.Volatile:
			value = m.column(position)
		case call != nil && (call.Name() == "min" || call.Name() == "max") && len(call.Args) == 1 && call.Filter == nil && !call.ExportState &&
			len(m.stored.keys) > 0 && m.inline(m.Query, item.Scalar) != nil:
			value = m.express(m.write(call.Args[0].Expr), true) // all of a group's rows have the same
		default:
			m.failed = true
		}
		items = append(items, algebra.Item{Column: item.Column, Scalar: algebra.NewScalar(value)})
	}
	return items
}

// express writes an expression of the shared form over the stored columns. compared
// says that nothing above it can tell apart values that are equal.
func (m *match) express(e sqltree.Expr, compared bool) sqltree.Expr {
	if position, isStored := m.stored.values[textOf(e)]; isStored && (compared || !m.stored.grouped || distinguishable(m.stored.Types[position])) {
		return m.column(position)
	} else if algebra.AsColumn(e) != 0 {
		m.failed = true
		return sqltree.Null()
	}
	comparison, _ := e.(*sqltree.Infix)
	compares := comparison != nil && slices.Contains([]string{"=", "<>", "<", "<="}, comparison.Operator)
	return sqltree.Map(e, func(child sqltree.Node) sqltree.Node { return m.express(child.(sqltree.Expr), compares) })
}

func (m *match) column(position int) sqltree.Expr {
	i := slices.Index(m.rows.Positions, position)
	if i < 0 {
		i = len(m.rows.Columns)
		m.rows.Positions, m.rows.Columns = append(m.rows.Positions, position), append(m.rows.Columns, m.Typed("stored", m.stored.Types[position]))
	}
	return m.rows.Columns[i].Ref()
}
