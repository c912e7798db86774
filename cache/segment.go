package cache

import (
	"slices"
	"time"

	"github.com/roost-sql/roost/internal/fileversion"
)

// A Column is one column of a table. Its type is part of its identity, because
// a new file can widen the type that all of the table's files are read as.
type Column struct {
	Name, Type string
	// Partition says that the values come from the files' paths.
	Partition bool
	// Field is set where a name may pass from one column to another, and tells them apart.
	Field string
}

// A Split is a run of rows in one version of one file. Those rows never change,
// so it is all the key that they need.
type Split struct {
	Path, Version string
	// Reading stands for all else that the rows depend on.
	Reading        string
	FirstRow, Rows int64
}

// A Segment is an immutable file with some columns of some splits of one table.
// Its rows are those of Splits, in order. Few large segments read much faster
// than many small ones.
type Segment struct {
	manifest
	// Name is never reused.
	Name string
	Path string

	// Guarded by Columns.mu.
	leases   int
	dropped  bool
	lastUsed time.Time
}

// A Hit is the part of a segment that a reader wants.
type Hit struct {
	*Segment
	// Wanted are positions in Segment.Splits, in order.
	Wanted []int
}

func (h Hit) rows() (rows int64) {
	for _, i := range h.Wanted {
		rows += h.Splits[i].Rows
	}
	return rows
}

// share is the part of the segment's rows that is wanted.
func (h Hit) share() float64 {
	return float64(h.rows()) / float64(h.where(func(Split) bool { return true }).rows())
}

func (s *Segment) where(wanted func(Split) bool) Hit {
	hit := Hit{Segment: s}
	for i, split := range s.Splits {
		if wanted(split) {
			hit.Wanted = append(hit.Wanted, i)
		}
	}
	return hit
}

// intact reports whether nothing has written to the file since it was
// published. Damage below the file system is left to the file's own checksums.
func (s *Segment) intact() bool { return fileversion.Is(s.Path, s.FileVersion) }

func containsAll(columns, wanted []Column) bool {
	if len(wanted) > len(columns) {
		return false
	}
	have := setOf(columns)
	return !slices.ContainsFunc(wanted, func(c Column) bool { return !have[c] })
}

func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
