// Package planner turns a query's tree into work for the scheduler. It is a pure
// function of the tree, the snapshots and what the kernel said of them, and does
// no I/O. It rearranges relations, and leaves scalar expressions to the kernel.
package planner

import (
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// unorderedBytes is the size from which a scan gives up its files' order for speed.
const unorderedBytes = 64 << 20

// A Plan is one stage that runs a whole query.
type Plan struct {
	// Scans are by slot.
	Scans []*clusterpb.Scan
	// Divisible says that there is one scan, and that running the query on parts
	// of it gives parts of the result.
	Divisible bool
	// Ordered says that the result's order means something.
	Ordered bool
	// Unordered says that the kernel need not keep the order of the scan.
	Unordered bool
	// Positional says that the result depends on the order of each table's rows.
	Positional bool
	// EarlyStopRows, if set, is the LIMIT at which the one scan stops.
	EarlyStopRows int64
}

// New plans a query. By slot, snapshots are its tables and reads are the scans of
// them in the kernel's own plan. A table with no reads is given in full.
func New(q Resolved, snapshots []*connector.Snapshot, reads [][]kernel.Scan) Plan {
	form := shapeOf(q.Query)
	plan := Plan{Divisible: form == rowwise && !q.ReadsOwnClock, Ordered: sorts(q.Query)}
	sqltree.Inspect(q.Query, func(n sqltree.Node) bool {
		join, ok := n.(*sqltree.Join)
		plan.Positional = plan.Positional || ok && join.Operator == "POSITIONAL JOIN"
		return true
	})
	if form == preview {
		plan.EarlyStopRows = constantLimit(q.Query)
	}
	for slot, snapshot := range snapshots {
		scan := narrow(snapshot, reads[slot], !q.ReadsOwnClock)
		if scan.Shown = q.Shown(slot, scan); len(reads[slot]) == 0 {
			scan.Needed = scan.Shown
		}
		// A glance at a table is no reason to convert all of it.
		if form == preview && plan.EarlyStopRows == 0 {
			scan.Cacheable = 0
		}
		plan.Scans = append(plan.Scans, scan)
	}
	plan.Unordered = plan.Divisible && clusterpb.TotalBytes(plan.Scans[0].Splits) >= unorderedBytes
	return plan
}

// constantLimit returns the query's own LIMIT, or 0 if that is not plain or not its only one.
func constantLimit(q *sqltree.Query) (rows int64) {
	limit := q.Limit
	if cast, ok := limit.(*sqltree.Cast); ok { // a parameter
		limit = cast.Value
	}
	inner := *q
	inner.Limit, inner.Offset = nil, nil
	if literal, ok := limit.(*sqltree.Literal); ok && shapeOf(&inner) == rowwise {
		rows, _ = strconv.ParseInt(literal.Text, 10, 64)
	}
	return rows
}

func sorts(q *sqltree.Query) bool {
	if block, ok := q.Body.(*sqltree.Select); ok && q.OrderBy == nil {
		if inner, ok := block.From.(*sqltree.Derived); ok {
			return sorts(inner.Query)
		}
	}
	return q.OrderBy != nil
}

// narrow keeps the columns that some read uses and the splits that one may match.
func narrow(snapshot *connector.Snapshot, reads []kernel.Scan, prune bool) *clusterpb.Scan {
	all := snapshot.Scan
	if len(reads) == 0 {
		return all.With(all.Splits, 0)
	}
	var needed []int32
	var wanted predicate.Any
	for _, read := range reads {
		for _, column := range read.Columns {
			needed = append(needed, int32(column))
		}
		wanted = append(wanted, read.Filter)
	}
	var splits []*clusterpb.Split
	for i, split := range all.Splits {
		if !prune || wanted.MayMatch(snapshot.Ranges[i]) {
			splits = append(splits, split)
		}
	}
	scan := all.With(splits, len(splits))
	slices.Sort(needed)
	scan.Needed = slices.Compact(needed)
	return scan
}
