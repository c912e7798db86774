package cache

import (
	"maps"
	"time"
)

// A Demand is what one query had to read from one table's source. S is
// whatever the Builder needs in order to read a split.
type Demand[S any] struct {
	Table string
	// Schema has every column of the table, with its share of the table's bytes.
	Schema  map[Column]float64
	Columns []Column
	Splits  []Sourced[S]
}

// A Sourced is a split that is to be read from its source.
type Sourced[S any] struct {
	Split
	// Bytes is the size of all its columns there.
	Bytes  int64
	Source S
}

func keysOf[S any](sourced []Sourced[S]) []Split {
	splits := make([]Split, len(sourced))
	for i, s := range sourced {
		splits[i] = s.Split
	}
	return splits
}

func (d Demand[S]) bytes() (bytes float64) {
	for _, split := range d.Splits {
		bytes += float64(split.Bytes)
	}
	return bytes * shareOf(d.Schema, d.Columns)
}

func shareOf(schema map[Column]float64, columns []Column) (share float64) {
	for _, column := range columns {
		share += schema[column]
	}
	return share
}

// A backlog is the demands on one table that are still to be filled.
type backlog[S any] struct {
	table   string
	schema  map[Column]float64
	columns map[Column]bool
	splits  map[place]Sourced[S]
	bytes   int64 // of splits, with all their columns

	// since is when the first of these queries began. What has been used from
	// then on is wanted as much as the backlog is, and is not evicted for it.
	since time.Time
	// rent is the time that queries have spent on reading these from the source.
	rent time.Duration
	// cost is how long the fill is expected to take.
	cost time.Duration
	// earned says that the fill may compete with queries.
	earned bool
}

// A place is a split of any version.
type place struct {
	path     string
	firstRow int64
}

func (s Split) place() place { return place{s.Path, s.FirstRow} }

func newBacklog[S any](table string, since time.Time) *backlog[S] {
	return &backlog[S]{table: table, columns: map[Column]bool{}, splits: map[place]Sourced[S]{}, since: since, cost: jobOverhead}
}

func (b *backlog[S]) add(d Demand[S]) {
	b.schema = d.Schema
	maps.Copy(b.columns, setOf(d.Columns))
	maps.DeleteFunc(b.columns, func(column Column, _ bool) bool {
		_, exists := b.schema[column]
		return !exists
	})
	for _, split := range d.Splits {
		at := split.place()
		b.bytes += split.Bytes - b.splits[at].Bytes
		b.splits[at] = split
	}
}

// remove takes out the splits that were tried, but for those that are left.
func (b *backlog[S]) remove(tried, left []Sourced[S]) {
	keep := map[Split]bool{}
	for _, split := range left {
		keep[split.Split] = true
	}
	for _, split := range tried {
		if at := split.place(); !keep[split.Split] && b.splits[at].Split == split.Split {
			b.bytes -= split.Bytes
			delete(b.splits, at)
		}
	}
}

func (b *backlog[S]) demand() Demand[S] {
	d := Demand[S]{Table: b.table, Schema: b.schema}
	for column := range b.columns {
		d.Columns = append(d.Columns, column)
	}
	for _, split := range b.splits {
		d.Splits = append(d.Splits, split)
	}
	return d
}

// neededBytes is the size in the source of what is to be filled. That includes
// the columns of segments, which are built again along with a new column.
func (b *backlog[S]) neededBytes(segments []*Segment) (bytes float64) {
	columns := maps.Clone(b.columns)
	for _, s := range segments {
		maps.Copy(columns, setOf(s.Columns))
	}
	for column := range columns {
		bytes += b.schema[column] * float64(b.bytes)
	}
	return bytes
}
