// Package connector says what a source of tables must provide. It knows nothing
// of queries or workers.
package connector

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
)

// A Catalog holds schemas of tables. Its methods, and its tables', are safe for concurrent use.
type Catalog interface {
	Schemas(ctx context.Context) ([]string, error)
	// Tables lists what may be a table now, in a schema that Schemas gave. It reads no
	// data, so a table that it lists may still turn out to be empty or unreadable.
	Tables(ctx context.Context, schema string) ([]Table, error)
	// Find saves a listing where it can. It returns nil if only a listing can tell.
	Find(ctx context.Context, schema, name string) (Table, error)
	Close()
}

// A Querier is a Catalog that may take queries in a language of its own.
type Querier interface {
	Query(text string) (Table, error)
}

// A Table is a name for data that may change.
type Table interface {
	Schema() string
	Name() string
	// Location says where the data is and how it is read, and names the table in caches.
	Location() string
	Options() Options
	// Snapshot pins the table as it was at a moment. That of now reflects every change
	// that was finished before the call, but for those to sealed folders.
	Snapshot(ctx context.Context, at Moment) (*Snapshot, error)
	// Unseal makes the next snapshot look at sealed folders again.
	Unseal()
	// Forget drops all that the connector remembers of the table.
	Forget()
}

// A Moment is a point in a table's history. The zero value is now.
type Moment struct {
	// Version is the id of a snapshot, or the name of a branch or a tag.
	Version string
	// UnixMicros counts if ByTime is set.
	UnixMicros int64
	ByTime     bool
}

// A Snapshot is one state of a table. It is shared, and never changed.
type Snapshot struct {
	// ID differs between snapshots that differ in their splits.
	ID string
	// Scan reads the whole table, but names no needed columns.
	Scan *clusterpb.Scan
	// Ranges[i][j] is what is known of column j in split i.
	Ranges [][]predicate.Range
	// Live is set for another system's table. Its rows are those that it has when they are
	// read, and all figures are estimates. Spreads are then by column.
	Live    Live
	Spreads []Spread
}

// A Spread is what a source says of a column's values: how many differ, if it knows, and the share of NULLs.
type Spread struct{ Distinct, Nulls float64 }

// Live is a table that another system holds, and filters.
type Live interface {
	CatalogName() string
	// Push returns the Foreign of a scan for the rows that pass a filter. If limit is set, so many of those are enough.
	Push(filter predicate.Filter, limit int64) *clusterpb.Foreign
	// Takes returns the type in which a column's values are inserted.
	Takes(column int) string
	// Pin and Insert are as in package federation.
	Pin(ctx context.Context) (pin string, release func(), err error)
	Insert(ctx context.Context, columns []int, rows func(take func(arrow.RecordBatch) error) error) error
}

// RangeBytes is about the memory that one predicate.Range takes.
const RangeBytes = 96

// Size is about the memory that the snapshot keeps alive.
func (s *Snapshot) Size() int64 { return int64(len(s.Ranges)*(len(s.Scan.Columns)+4)) * RangeBytes }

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
