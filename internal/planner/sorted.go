package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
)

// An anchor is a column on which a large table is sorted. Rows can be shared out
// by its ranges instead of by hash, and that table then hardly moves: see stage.Ranges.
// The zero anchor is none.
type anchor struct {
	sorted   bool
	slot     int
	position int32
}

const (
	// maxStrays is the share of its rows that may be out of place in a table that counts as sorted.
	maxStrays = 0.25
	// strayShare is about how many of those really move: the splits that overlap may be one
	// task's, and are thinner there.
	strayShare = 0.25
	// maxAnchorSplits bounds the length of the expressions.
	maxAnchorSplits = 1000
)

// findAnchors notes the anchor of each column that has one, or that is compared with one that has.
func (d *distributor) findAnchors(root algebra.Node) {
	var pairs [][2]algebra.Column
	equalities := func(conditions []algebra.Scalar) {
		for _, c := range conditions {
			if sides := algebra.Operands(c.Expr, "="); len(sides) == 2 {
				pairs = append(pairs, [2]algebra.Column{algebra.AsColumn(sides[0]), algebra.AsColumn(sides[1])})
			}
		}
	}
	own := map[algebra.Column]anchor{}
	algebra.Walk(root, func(n algebra.Node) {
		switch n := n.(type) {
		case *algebra.Join:
			equalities(n.On)
		case *algebra.Filter:
			equalities(n.Conditions)
		case *algebra.Apply:
			pairs = append(pairs, [2]algebra.Column{algebra.AsColumn(n.Value.Expr), n.Result})
		case *algebra.Scan:
			for i, c := range n.Columns {
				if d.isLarge(n.Slot) && d.keyColumns.Has(c) && d.canAnchor(c) && len(d.scans[n.Slot].Kept) <= maxAnchorSplits &&
					d.tables[n.Slot].Strays(int(n.Positions[i])) <= maxStrays {
					own[c] = anchor{true, n.Slot, n.Positions[i]}
					d.anchors[c] = own[c]
				}
			}
		}
	})
	for _, pair := range pairs {
		for i, c := range pair {
			if other := pair[1-i]; c != 0 && own[other].sorted && !own[c].sorted && d.keyType(c.Scalar(), other.Scalar()) == d.keyType(other.Scalar(), other.Scalar()) {
				d.anchors[c] = own[other]
			}
		}
	}
}

func (d *distributor) canAnchor(c algebra.Column) bool {
	return !d.steady && (familyOf(d.Info(c).Type) == "integer" || d.Info(c).Type == "DATE")
}

// A question is a stage.Ranges in the making.
type question struct {
	anchor
	value string
	asks  stage.Question
}

// firstQuestionSlot is above the slots of any stage. The cutter gives each question a real one.
const firstQuestionSlot = 1 << 20

func (d *distributor) ask(asks stage.Question, key hashKey) sqltree.Expr {
	d.questions = append(d.questions, question{key.by, "(" + key.values[0].Text + ")", asks})
	return &sqltree.Gap{Slot: firstQuestionSlot + len(d.questions) - 1, About: key.values[0].Expr}
}

// byRanges adds the way to read a scan with each row in the task that an anchor
// gives its column. whole and divided are the plain ways.
func (d *distributor) byRanges(out *ways, n *algebra.Scan, c algebra.Column, whole, divided *way) {
	keys := []hashKey{{values: []algebra.Scalar{c.Scalar()}, as: d.keyType(c.Scalar(), c.Scalar()), by: d.anchors[c]}}
	position := n.Positions[slices.Index(n.Columns, c)]
	if keys[0].by != (anchor{true, n.Slot, position}) {
		// A small table that is sorted alike skips the row groups of the other tasks.
		if w := d.ownBucket(whole, out.Estimate, keys); !d.isLarge(n.Slot) && d.tables[n.Slot].Overlap(int(position)) <= maxOverlap {
			w.cost = (whole.cost + out.Rows*hashCost) / w.parts
			out.add(w)
		}
		return
	}

	w := new(*divided)
	if share := d.tables[n.Slot].Strays(int(position)); share > 0 {
		share *= strayShare
		passing := func(asks stage.Question) *way {
			return d.over(&algebra.Filter{Conditions: []algebra.Scalar{algebra.NewScalar(d.ask(asks, keys[0]))}}, 0, divided)
		}
		strays := passing(stage.Stray)
		strays.cost *= share
		all := algebra.Relation{Columns: n.Columns}
		// Through a union the kernel no longer drops unmatched rows within the scan.
		w = d.over(&algebra.SetOp{Operator: algebra.UnionAll, Operands: []algebra.Relation{all, all}, Columns: n.Columns}, out.Rows*probeCost,
			passing(stage.Owned), d.read(d.keep(strays, out.With(out.Rows*share), n.Output(), keys), stage.Bucket))
	}
	w.hashed = keys
	out.add(w)
}

// covering returns a way to compute, in each task, just the part of the right side
// that the task's splits of a sorted table can match. It is nil if there is none.
// Unlike the ways of byRanges it moves no row, and several tasks may have the same.
func (d *distributor) covering(p pairing, left *way) *way {
	if p.right.node == nil {
		return nil
	}
	for _, l := range p.links {
		own, other := algebra.AsColumn(l.left.Expr), algebra.AsColumn(l.right.Expr)
		by, scan := d.anchors[own], scanOf(p.right.node, other)
		read, _ := leafOf(left.node, own).(*tableRead)
		if !by.sorted || l.nullsMatch || read == nil || read.division != stage.BySplit || read.Slot != by.slot ||
			read.Positions[slices.Index(read.Columns, own)] != by.position || scan == nil || d.anchors[other] != by || d.isLarge(scan.Slot) ||
			d.tables[scan.Slot].Overlap(int(scan.Positions[slices.Index(scan.Columns, other)])) > maxOverlap {
			continue
		}
		share := min(1/left.parts+d.tables[by.slot].Strays(int(by.position)), 1)
		covered := &algebra.Filter{Conditions: []algebra.Scalar{algebra.NewScalar(d.ask(stage.Covered, hashKey{values: []algebra.Scalar{l.right}, by: by}))}}
		if w := d.part(p.right.node, other, covered, share); w != nil && w.copyable() {
			w.parts = 1 / share
			return w
		}
	}
	return nil
}

// part computes a node with a filter on the scan of one of its columns, which leaves a share of the rows.
func (d *distributor) part(n algebra.Node, c algebra.Column, filter *algebra.Filter, share float64) *way {
	rows := func(n algebra.Node) float64 { return d.estimator.Of(n).Rows }
	switch n := n.(type) {
	case *algebra.Scan:
		return d.over(filter, 0, &way{node: &tableRead{n, stage.Whole}, cost: share * (d.scanCost(n) + rows(n)*expressionCost), parts: 1})
	case *algebra.Filter:
		if w := d.part(n.Input, c, filter, share); w != nil {
			return d.over(n, share*rows(n.Input)*filterCost(n.Conditions), w)
		}
	case *algebra.Join:
		inputs, sizes := make([]*way, 2), make([]float64, 2)
		for i, input := range n.Inputs() {
			if sizes[i] = rows(input); input.Output().Has(c) {
				inputs[i], sizes[i] = d.part(input, c, filter, share), share*sizes[i]
			} else if ws := d.planned[input]; ws != nil {
				inputs[i] = d.complete(ws, true)
			}
		}
		if !slices.Contains(inputs, nil) {
			return d.over(n, joinCost(sizes[0], sizes[1], share*rows(n), len(n.On) > 0), inputs...)
		}
	}
	return nil
}
