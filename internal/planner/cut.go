package planner

import (
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
)

// A cutter turns the chosen way into stages.
type cutter struct {
	*distributor
	plan   *Plan
	stages map[*draft]*stage.Stage
	err    error // the first
}

// cut has the kernel bind each stage, which both checks it and tells its types.
func (d *distributor) cut(last *draft, output kernel.Output) (*Plan, error) {
	c := &cutter{distributor: d, plan: &Plan{}, stages: map[*draft]*stage.Stage{}}
	s, sql := c.print(last, false)
	if c.err == nil {
		c.err = d.Kernel.Conforms(sql)
	}
	if c.err != nil {
		return nil, fmt.Errorf("the kernel did not take its stages: %w", c.err)
	}
	s.SQL = s.SQL.Wrap(output.Before, output.After)
	return c.plan, nil
}

func (c *cutter) earlier(kept *draft) *stage.Stage {
	if s := c.stages[kept]; s != nil {
		return s
	}
	s, sql := c.print(kept, c.reuses)
	s.Columns, c.stages[kept] = algebra.Names(kept.columns), s
	if c.err == nil {
		var types []string
		_, types, c.err = c.Kernel.Columns(sql)
		for i, column := range kept.columns[:min(len(types), len(kept.columns))] {
			c.Learn(column, types[i])
		}
	}
	return s
}

// print adds a stage to the plan, after those that it reads. It also returns the
// stage's SQL over prototypes of its inputs.
func (c *cutter) print(kept *draft, asFragment bool) (*stage.Stage, string) {
	s := &stage.Stage{Spread: kept.spread, Varies: kept.varies, Unordered: kept.spread, Inputs: []stage.Input{taskNumber: {}}}
	prototypes := []string{taskNumber: "0"}
	slots := map[*algebra.Scan]int{}
	q := algebra.Print(algebra.Relation{Node: kept.node, Columns: kept.columns}, func(leaf algebra.Node, need algebra.Set) (int, []algebra.Column) {
		var input stage.Input
		var columns, sources []algebra.Column
		switch leaf := leaf.(type) {
		case *tableRead:
			input.Scan, columns = c.scanInput(leaf, need)
			sources, slots[leaf.Scan] = columns, len(s.Inputs)
		case *exchange:
			from := c.earlier(leaf.from)
			for i, column := range leaf.Columns {
				if need.Has(column) {
					columns, sources = append(columns, column), append(sources, leaf.sources[i])
				}
			}
			input.Exchange = &stage.Exchange{From: from, Route: leaf.route, Columns: algebra.Names(sources), Prototype: c.Prototype(sources)}
		}
		s.Inputs, prototypes = append(s.Inputs, input), append(prototypes, c.Prototype(sources))
		return len(s.Inputs) - 1, columns
	})
	s.SQL, s.ReadsContext = sqltree.Print(guardScalars(q, false)), readsContext(q)
	if asFragment {
		s.Fragment = c.fragmentOf(kept, q, slots)
	}
	for i, slot := range s.SQL.Slots {
		if slot >= firstQuestionSlot {
			q := c.questions[slot-firstQuestionSlot]
			s.SQL.Slots[i], prototypes = int32(len(s.Inputs)), append(prototypes, "NULL")
			s.Inputs = append(s.Inputs, stage.Input{Ranges: &stage.Ranges{Scan: c.scans[q.slot], Column: int(q.position), Value: q.value, Question: q.asks}})
		}
	}
	// A LIMIT without an order takes the first rows, on which a spread stage does not count.
	algebra.Walk(kept.node, func(n algebra.Node) {
		switch n := n.(type) {
		case *algebra.Sort:
			s.Unordered = s.Unordered && n.Limit != nil && n == kept.node
		case *algebra.Window:
			s.Unordered = s.Unordered && !n.Streams()
		}
	})
	s.Number = len(c.plan.Stages) + 1
	c.plan.Stages = append(c.plan.Stages, s)
	c.plan.outlines = append(c.plan.outlines, func() []string { return c.outline(kept) })
	return s, s.SQL.Fill(prototypes)
}

func (c *cutter) scanInput(leaf *tableRead, need algebra.Set) (*stage.Scan, []algebra.Column) {
	scan := new(*c.scans[leaf.Slot])
	scan.Division, scan.Read = leaf.division, scan.Read.With(scan.Read.Splits, len(scan.Read.Splits))
	var columns []algebra.Column
	scan.Read.Needed = nil
	for i, column := range leaf.Columns {
		if need.Has(column) {
			columns, scan.Read.Needed = append(columns, column), append(scan.Read.Needed, leaf.Positions[i])
		}
	}
	scan.Read.Shown = slices.Clone(scan.Read.Needed)
	for _, filter := range c.filters[leaf.Scan] {
		scan.Filters = append(scan.Filters, stage.DynamicFilter{Column: int(filter.position), Keys: c.earlier(filter.keys)})
	}
	return scan, columns
}
