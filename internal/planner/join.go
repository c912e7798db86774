package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A link says that a row of the left side depends only on the rows of the right
// side in which two values are equal.
type link struct {
	left, right algebra.Scalar
	// nullsMatch is for IS NOT DISTINCT FROM.
	nullsMatch bool
}

func linksOf(conditions []algebra.Scalar, left, right algebra.Set) (links []link) {
	for _, c := range conditions {
		if l, r, ok := algebra.Equated(c, left, right); ok {
			links = append(links, link{l, r, c.Expr.(*sqltree.Infix).Operator != "="})
		}
	}
	return links
}

// A pairing is a join or a subquery, as far as moving its two sides goes.
type pairing struct {
	left, right *ways
	links       []link
	// kind says which sides may be copied. A copy of a side whose unmatched rows
	// are kept would give those rows once for each task.
	kind algebra.JoinKind
	// combine returns the operator over one way for each side. What else it reads
	// must be in each task if everywhere is set.
	combine func(left, right *way, everywhere bool) *way
}

func (p pairing) mirrored() pairing {
	m := pairing{left: p.right, right: p.left, kind: p.kind}
	for _, l := range p.links {
		m.links = append(m.links, link{l.right, l.left, l.nullsMatch})
	}
	m.combine = func(left, right *way, everywhere bool) *way { return p.combine(right, left, everywhere) }
	return m
}

func (d *distributor) join(out *ways, n *algebra.Join, left *ways, rightNeed algebra.Set) {
	if n.Lateral() {
		d.correlated(out, n, left, rightNeed, nil, false)
		return
	}
	right := d.plan(n.Right, rightNeed, false)
	right.duplicatesIgnored = n.Kind == algebra.Semi || n.Kind == algebra.Anti
	sides := pairing{left: left, right: right, links: linksOf(n.On, n.Left.Output(), n.Right.Output())}
	if n.Kind != algebra.Full {
		d.lookUpBy(n.Right, sides.mirrored())
	}
	if n.Kind == algebra.Inner || n.Kind == algebra.Semi {
		d.lookUpBy(n.Left, sides)
	}
	p := d.pairJoin(out, n, left, right)
	if n.Kind != algebra.Full {
		d.pruneBy(n.Right, p.mirrored(), n.Left)
	}
	if n.Kind == algebra.Inner || n.Kind == algebra.Semi {
		d.pruneBy(n.Left, p, n.Right)
	}
}

func (d *distributor) pairJoin(out *ways, n *algebra.Join, left, right *ways) pairing {
	p := pairing{left: left, right: right, kind: n.Kind, links: linksOf(n.On, n.Left.Output(), n.Right.Output())}
	p.combine = func(l, r *way, _ bool) *way {
		w := d.over(n, 0, l, r)
		w.cost += joinCost(left.Rows/l.parts, rowsOf(r, right)/r.parts, out.Rows/w.parts, len(p.links) > 0)
		return w
	}
	if d.pair(out, p); n.Kind == algebra.Inner {
		d.pair(out, p.mirrored())
	}
	return p
}

// rowsOf is how many of the rows a way brings, which is fewer if it was reduced.
func rowsOf(w *way, ws *ways) float64 {
	if read, ok := w.node.(*exchange); ok {
		return read.from.Rows
	}
	return ws.Rows
}

// pair adds the ways in which each left row is in one task, with the right rows that it depends on.
func (d *distributor) pair(out *ways, p pairing) {
	add := func(l, r *way, everywhere bool) {
		w := p.combine(l, r, everywhere)
		w.hashed = d.hashedAfter(p, l)
		out.add(w)
	}
	for _, everywhere := range []bool{false, true} {
		add(d.complete(p.left, everywhere), d.complete(p.right, everywhere), everywhere)
	}
	if p.kind != algebra.Full {
		for _, l := range p.left.where(isSpread) {
			add(l, d.complete(p.right, true), true)
			if r := d.covering(p, l); r != nil {
				add(l, r, true)
			}
		}
	}

	for _, keys := range d.partitionings(p) {
		leftKeys, rightKeys := keys[0], keys[1]
		add(d.hashed(p.left, leftKeys), d.hashed(p.right, rightKeys), true)
		if by, share := d.reduction(p); share < maxReducedShare {
			// The left side is kept once, and read both for its keys and for its rows.
			kept := d.send(p.left, leftKeys)
			keys := d.keysIn(kept, by.left)
			add(d.read(kept, stage.Bucket), d.hashed(d.reduced(p.right, by, share, keys), rightKeys), true)
		}
	}
	if by, share := d.reduction(p); share < maxReducedShare {
		kept := d.send(p.left, nil)
		reduced := d.reduced(p.right, by, share, d.keysIn(kept, by.left))
		add(d.read(kept, stage.All), d.complete(reduced, false), false)
	}
}

// hashedAfter returns what the result of a pairing is shared out by. A side that
// may be filled with NULLs no longer has the values that it was hashed by.
func (d *distributor) hashedAfter(p pairing, left *way) []hashKey {
	if p.kind == algebra.Full {
		return nil
	}
	keys := slices.Clone(left.hashed)
	for k, key := range keys {
		for _, l := range p.links {
			if p.kind == algebra.Inner && key.has(l.left) && d.keyType(l.left, l.right) == key.as {
				keys[k] = keys[k].with(l.right)
			}
		}
	}
	return keys
}

// partitionings returns the keys of the two sides that are worth sharing out by:
// the best, and those that one side is shared out by already.
func (d *distributor) partitionings(p pairing) (found [][2][]hashKey) {
	values := make([]algebra.Scalar, len(p.links))
	for i, l := range p.links {
		values[i] = l.left
	}
	typeAt := func(i int) string { return d.keyType(p.links[i].left, p.links[i].right) }
	add := func(positions []int, by anchor) {
		var keys [2][]hashKey
		for _, i := range positions {
			for side, value := range []algebra.Scalar{p.links[i].left, p.links[i].right} {
				keys[side] = append(keys[side], hashKey{[]algebra.Scalar{value}, typeAt(i), by})
			}
		}
		if positions != nil && !slices.ContainsFunc(found, func(other [2][]hashKey) bool { return slices.EqualFunc(keys[0], other[0], hashKey.equal) }) {
			found = append(found, keys)
		}
	}
	add(d.pickKeys(p.left.Estimate, values, typeAt), anchor{})
	for _, w := range slices.Concat(p.left.all, p.right.all) {
		var positions []int
		for _, key := range w.hashed {
			for i, l := range p.links {
				if (key.has(l.left) || key.has(l.right)) && typeAt(i) == key.as {
					positions = append(positions, i)
					break
				}
			}
		}
		if w.hashed != nil && len(positions) == len(w.hashed) {
			add(positions, w.hashed[0].by)
		}
	}
	return found
}

// maxReducedShare is where dropping the unmatched rows before they move stops paying.
const maxReducedShare = 0.5

// reduction returns the link by which the left side's keys leave the least of the right side.
func (d *distributor) reduction(p pairing) (best link, share float64) {
	share = 1
	for _, l := range p.links {
		usable := p.kind != algebra.Full && !l.nullsMatch && algebra.AsColumn(l.left.Expr) != 0 && slices.ContainsFunc(p.right.all, isSpread)
		if matching := stats.Matching(p.right.Of(l.right), p.left.Of(l.left)); usable && matching < share {
			best, share = l, matching
		}
	}
	return best, share
}

// keysIn returns the way that reads one column of a stage whose cost is counted elsewhere.
func (d *distributor) keysIn(kept *draft, key algebra.Scalar) *way {
	narrow := *kept
	narrow.columns, narrow.keys = key.Refs, nil
	keys := d.read(&narrow, stage.All)
	keys.node.(*exchange).from = kept
	if keys.cost += kept.Rows*buildCost - kept.cost; keys.bulky {
		keys.cost += overLimit(kept.Rows)
	}
	return keys
}

// reduced returns the right side without the rows that match no left row. It is
// the dynamic filter of a side that has to move.
//
//	small LEFT JOIN large ON small.k = large.k
//
//	small LEFT JOIN (FROM large WHERE k IN (SELECT k FROM small)) AS large ON small.k = large.k
func (d *distributor) reduced(right *ways, by link, share float64, keys *way) *ways {
	reduced := &ways{Estimate: right.With(right.Rows * share), need: right.need, duplicatesIgnored: right.duplicatesIgnored}
	if d.groupedBy(right.node, by.right) {
		// Dropping rows before they are grouped spares making their groups.
		in := d.reduced(d.planned[right.node.Inputs()[0]], by, share, keys)
		switch n := right.node.(type) {
		case *algebra.Project:
			d.project(reduced, n, in)
		case *algebra.Filter:
			d.filter(reduced, n, in)
		case *algebra.Aggregate:
			d.aggregate(reduced, n, in, algebra.NoOrder)
		}
		return reduced
	}
	test := &algebra.Apply{Result: by.left.Refs[0], Value: by.right, Operator: "="}
	for _, w := range right.where(isSpread) {
		reduced.add(d.over(test, right.Rows*(missCost+share*probeCost), w, keys))
	}
	return reduced
}

// groupedBy reports whether n is an aggregate that has value among its keys, or only filters and computes above one.
func (d *distributor) groupedBy(n algebra.Node, value algebra.Scalar) bool {
	switch n := n.(type) {
	case *algebra.Project, *algebra.Filter:
		return !d.Varies(n) && d.groupedBy(n.Inputs()[0], value)
	case *algebra.Aggregate:
		key := algebra.AsColumn(value.Expr)
		return n.Sets == nil && slices.Contains(n.Keys, key) && !d.hasEqualValuesThatDiffer(key) &&
			algebra.OrderOf(n.Input) != algebra.SortOrder && slices.ContainsFunc(d.planned[n.Input].all, isSpread)
	}
	return false
}
