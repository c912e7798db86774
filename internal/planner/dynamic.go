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
		if scan == nil || l.nullsMatch || p.right.Rows > stage.MaxKeys || p.right.Rows >= p.left.Rows || !d.Repeatable(right) ||
			stats.Matching(p.left.Column(c), p.right.Of(l.right)) > maxReducedShare {
			continue
		}
		position, as := scan.Positions[slices.Index(scan.Columns, c)], d.keyType(l.left, l.right)
		keyed := as == "BIGINT" || as == d.Info(c).Type && slices.Contains([]string{"VARCHAR", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"}, as)
		if !keyed || d.tables[scan.Slot].Overlap(int(position)) > maxOverlap {
			continue
		}
		key := d.Compute(&sqltree.Cast{Value: l.right.Expr, To: typeNamed(as)})
		w := d.over(&algebra.Project{Items: []algebra.Item{key}}, 0, d.complete(p.right, false))
		w = d.over(&algebra.Aggregate{Keys: []algebra.Column{key.Column}}, p.right.Rows*groupCost, w)
		w = d.over(&algebra.Sort{Limit: sqltree.Int(stage.MaxKeys + 1)}, 0, w)
		w.varies = false // with too many keys, none is used
		keys := d.keep(w, p.right.Estimate, algebra.Set{key.Column}, nil)
		if d.DivideBytes == 0 || keys.cost < maxFilterCost*(d.scanCost(scan)+missCost*d.estimator.Of(scan).Rows) {
			d.filters[scan] = append(d.filters[scan], dynamicFilter{position, keys})
		}
	}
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
