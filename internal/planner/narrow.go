package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A Source is a table as one query sees it.
type Source struct {
	Name     string
	Snapshot *connector.Snapshot
	// Reads are the scans of it in the kernel's own plan. With none, it is given in full. They are nil if that plan is not known.
	Reads []kernel.Scan
	// Analysis is nil for a table that has not been analyzed.
	Analysis *stats.Analysis
}

func (r Request) narrowAll() []*stage.Scan {
	scans := make([]*stage.Scan, len(r.Tables))
	for slot := range scans {
		scans[slot] = r.narrow(slot)
	}
	return scans
}

// narrow keeps the columns that some read uses and the splits that one may match.
func (r Request) narrow(slot int) *stage.Scan {
	table := r.Tables[slot]
	var needed []int32
	var wanted predicate.Any
	for _, read := range table.Reads {
		for _, column := range read.Columns {
			needed = append(needed, int32(column))
		}
		wanted = append(wanted, read.Filter)
	}
	scan := &stage.Scan{Table: table.Name, Snapshot: table.Snapshot, Large: table.Snapshot.Scan.TableBytes() > r.BroadcastBytes}
	var splits []*clusterpb.Split
	// Tools learn a table's columns by WHERE false, and a foreign one would be copied whole before the kernel ignored it.
	isUnread := isForeign(scan) && table.Reads != nil && len(table.Reads) == 0 && !r.ReadsOwnClock
	for i, split := range table.Snapshot.Scan.Splits {
		if isUnread {
			break
		} else if len(wanted) == 0 || r.ReadsOwnClock || wanted.MayMatch(table.Snapshot.Ranges[i]) {
			scan.Kept, splits = append(scan.Kept, i), append(splits, split)
		}
	}
	scan.Read = table.Snapshot.Scan.With(splits, len(splits))
	slices.Sort(needed)
	scan.Read.Needed, scan.Read.Shown = slices.Compact(needed), r.Shown(slot, scan.Read)
	if len(wanted) == 0 {
		scan.Read.Needed, scan.Read.Cacheable = scan.Read.Shown, 0
	}
	var limit int64
	if scan.Wanted = wanted; len(wanted) == 0 || r.ReadsOwnClock {
		scan.Wanted = predicate.All{}
	} else if len(wanted) == 1 {
		limit = table.Reads[0].Limit
	}
	if isForeign(scan) {
		scan.Read.Foreign, scan.Large = table.Snapshot.Live.Push(scan.Wanted, limit), false // no worker caches it
	}
	return scan
}
