package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// foreignCost is for each row that another system sends.
const foreignCost = 400

func isForeign(scan *stage.Scan) bool { return scan.Snapshot.Live != nil }

// foreignScan lets no two tasks read the same rows, since they might not find the same.
func (d *distributor) foreignScan(out *ways, n *algebra.Scan) {
	work, splits := d.scanCost(n), len(d.scans[n.Slot].Kept)
	out.add(&way{node: &tableRead{n, stage.Whole}, cost: work, parts: 1, varies: true})
	if parts := float64(min(splits, d.workers)); parts > 1 {
		out.add(&way{node: &tableRead{n, stage.BySplit}, cost: work / parts, spread: true, divides: true, parts: parts, varies: true})
	}
}

// readsForeign errs towards yes for a CTE.
func (d *distributor) readsForeign(root algebra.Node) (reads bool) {
	algebra.Walk(root, func(n algebra.Node) {
		scan, isScan := n.(*algebra.Scan)
		_, isShared := n.(*algebra.Shared)
		reads = reads || isScan && isForeign(d.scans[scan.Slot]) || isShared && slices.ContainsFunc(d.scans, isForeign)
	})
	return reads
}

// lookUpBy has a foreign table below the left side of a pairing read for just the keys that the right side has,
// where those are few. A left row that matches no right row must not matter to the result. The right side is
// then computed once, both for its keys and for its rows, so it must not have been used yet.
func (d *distributor) lookUpBy(left algebra.Node, p pairing) {
	// Too many keys cost little, as none is then sent, and estimates after a filter are often far too high.
	const doubt = 10
	for _, l := range p.links {
		c := algebra.AsColumn(l.left.Expr)
		scan := scanOf(left, c)
		if scan == nil || !isForeign(d.scans[scan.Slot]) || l.nullsMatch || l.right.Volatile || !d.isKeyed(l, c, "UUID") || !p.right.need.Covers(l.right.Refs) {
			continue
		}
		// Only the smaller side gives keys, or each might wait for the other's.
		rows := d.estimator.Of(scan).Rows
		if p.right.Rows >= p.left.Rows || p.right.Rows > doubt*stage.MaxForeignKeys || p.right.Rows > rows*maxReducedShare || p.right.Rows > stage.MaxKeys && stats.Matching(p.left.Column(c), p.right.Of(l.right)) > maxReducedShare {
			continue
		}
		if p.right.kept == nil {
			p.right.kept = d.send(p.right, nil)
			p.right.all, p.right.sent = []*way{d.read(p.right.kept, stage.All)}, map[string]*draft{"": p.right.kept}
		}
		d.filters[scan] = append(d.filters[scan], dynamicFilter{scan.Positions[slices.Index(scan.Columns, c)], d.keysOf(l, p.right, p.right.all[0], stage.MaxForeignKeys)})
		d.looksUp = true
	}
}

// describeForeign says what the source is asked for.
func describeForeign(scan *stage.Scan) string {
	var names []string
	for _, j := range scan.Read.Needed {
		names = append(names, scan.Read.Columns[j].Name)
	}
	return strings.TrimSpace("; pushed down: SELECT " + cmp.Or(strings.Join(names, ", "), "no column") + " " + scan.Read.Foreign.Pushed)
}
