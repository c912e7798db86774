package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A dynamicFilter prunes a scan's splits by the keys that a stage finds.
type dynamicFilter struct {
	position int32
	keys     *draft
}

const (
	// maxOverlap is where a column's values are too scattered over the splits to prune any.
	maxOverlap = 0.5
	// A filter may cost this share of the scan that it prunes, since it may prune nothing.
	maxFilterCost = 0.1
)

// pruneBy gives the scans below the left side of a pairing dynamic filters, where
// the right side is small and selective. A left row that matches no right row must
// not matter to the result.
func (d *distributor) pruneBy(left algebra.Node, p pairing, right algebra.Node) {
	for _, l := range p.links {
		c := algebra.AsColumn(l.left.Expr)
		scan := scanOf(left, c)
		if scan == nil || isForeign(d.scans[scan.Slot]) || l.nullsMatch || p.right.Rows > stage.MaxKeys || p.right.Rows >= p.left.Rows || !d.Repeatable(right) || d.readsForeign(right) ||
			stats.Matching(p.left.Column(c), p.right.Of(l.right)) > maxReducedShare {
			continue
		}
		position := scan.Positions[slices.Index(scan.Columns, c)]
		if !d.isKeyed(l, c) || d.tables[scan.Slot].Overlap(int(position)) > maxOverlap {
			continue
		}
		keys := d.keysOf(l, p.right, d.complete(p.right, false), stage.MaxKeys)
		if d.DivideBytes == 0 || keys.cost < maxFilterCost*(d.scanCost(scan)+missCost*d.estimator.Of(scan).Rows) {
			d.filters[scan] = append(d.filters[scan], dynamicFilter{position, keys})
		}
	}
}

// isKeyed reports whether a link compares a column as it is, in a type that the scheduler can make keys of.
func (d *distributor) isKeyed(l link, c algebra.Column, otherTypes ...string) bool {
	as := d.keyType(l.left, l.right)
	return as == "BIGINT" || as == d.Info(c).Type && slices.Contains(append(otherTypes, "VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"), as)
}

// keysOf drafts the stage that finds a link's keys in the right side's rows, or one more than the limit of them.
func (d *distributor) keysOf(l link, right *ways, rows *way, limit int64) *draft {
	key := d.Compute(&sqltree.Cast{Value: l.right.Expr, To: typeNamed(d.keyType(l.left, l.right))})
	w := d.over(&algebra.Project{Items: []algebra.Item{key}}, 0, rows)
	w = d.over(&algebra.Aggregate{Keys: []algebra.Column{key.Column}}, right.Rows*groupCost, w)
	w = d.over(&algebra.Sort{Limit: sqltree.Int(limit + 1)}, 0, w)
	w.varies = false // with too many keys, none is used
	return d.keep(w, right.Estimate, algebra.Set{key.Column}, nil)
}

func scanOf(n algebra.Node, c algebra.Column) *algebra.Scan {
	scan, _ := leafOf(n, c).(*algebra.Scan)
	return scan
}

// leafOf returns the leaf that a column of n comes from, if dropping rows of
// that leaf drops only the rows of n that have the same values in the column.
func leafOf(n algebra.Node, c algebra.Column) algebra.Node {
	if !n.Output().Has(c) {
		return nil
	}
	switch n := n.(type) {
	case *algebra.Scan, *tableRead:
		return n
	case *algebra.Filter, *algebra.Project, *algebra.Apply:
		return leafOf(n.Inputs()[0], c)
	case *algebra.Aggregate:
		if n.Sets == nil {
			return leafOf(n.Input, c)
		}
	case *algebra.Join:
		if n.Kind == algebra.Inner && n.Right.Output().Has(c) && !n.Lateral() {
			return leafOf(n.Right, c)
		} else if n.Kind != algebra.Full {
			return leafOf(n.Left, c)
		}
	}
	return nil
}
