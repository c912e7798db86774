// Package connector says what a source of tables must provide. It knows nothing
// of queries or workers.
package connector

import (
	"context"
	"math"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
)

// A Source holds tables. Its methods, and its tables', are safe for concurrent use.
type Source interface {
	// Tables lists what may be a table now. It reads no data, so a table that it
	// lists may still turn out to be empty or unreadable.
	Tables(ctx context.Context) ([]Table, error)
}

// A Table is a name for data that may change.
type Table interface {
	Name() string
	// Location says where the data is, and names the table in caches.
	Location() string
	// Snapshot pins the table as it is now: it reflects every change that was
	// finished before the call.
	Snapshot(ctx context.Context) (*Snapshot, error)
	// Forget drops what the connector remembers of the table.
	Forget()
}

// A Snapshot is one state of a table. It is shared, and never changed.
type Snapshot struct {
	// ID differs between snapshots that differ in their splits.
	ID string
	// Scan reads the whole table, but names no needed columns.
	Scan *clusterpb.Scan
	// Ranges[i][j] is what is known of column j in split i.
	Ranges [][]predicate.Range
}

// Largest bounds the magnitude of a numeric column's values. It is +Inf if some split has no bounds.
func (s *Snapshot) Largest(column int) float64 {
	all := predicate.Range{AllNull: true}
	for _, ranges := range s.Ranges {
		all = all.Union(ranges[column])
	}
	scale := predicate.ScaleOf(s.Scan.Columns[column].Type)
	if !all.Bounded || !scale.Numeric() {
		return math.Inf(1)
	}
	return max(-scale.Number(all.Min), scale.Number(all.Max))
}
