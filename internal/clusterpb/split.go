// Package clusterpb is the protocol between a coordinator and its workers. Its
// Split, Column and Scan are also what connectors and the planner work with, so
// that a query's inputs are never converted on their way to a worker.
package clusterpb

import (
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/fault"
)

// Location names a split's place, whatever the file's version.
func (s *Split) Location() string { return s.Path + "#" + strconv.FormatInt(s.FirstRow, 10) }

// Identity is the same for two splits only if their files give the same rows.
func (s *Split) Identity() string { return s.Path + " " + s.Version + " " + s.Reading }

// File is the one that the split is in.
func (s *Split) File() *File { return &File{Path: s.Path, Version: s.Version, Size: s.FileBytes} }

// Span returns the rows of its file that a task reads: from first up to end.
func (s *Split) Span() (first, end int64) {
	return s.FirstRow + s.SkipHead, s.FirstRow + s.Rows - s.SkipTail
}

// TotalBytes is the size of splits in their source.
func TotalBytes(splits []*Split) (bytes int64) {
	for _, split := range splits {
		bytes += split.Bytes
	}
	return bytes
}

// Settled reports whether the versions of all the splits can be trusted.
func Settled(splits []*Split) bool {
	return !slices.ContainsFunc(splits, func(s *Split) bool { return !s.Settled })
}

// With returns a scan of the same table that reads other splits.
func (s *Scan) With(splits []*Split, cacheable int) *Scan {
	return &Scan{
		Location: s.Location, Columns: s.Columns, Layouts: s.Layouts, Needed: s.Needed, Shown: s.Shown, Quota: s.Quota, Foreign: s.Foreign,
		Splits: splits, Cacheable: int32(cacheable),
	}
}

// TableBytes is the size of the whole table in its source, whichever splits are read.
func (s *Scan) TableBytes() (bytes int64) {
	for _, column := range s.Columns {
		bytes += column.Bytes
	}
	return bytes
}

// NeededBytes is about how much of the source the scan reads.
func (s *Scan) NeededBytes() int64 {
	var needed, bytes float64
	for _, j := range s.Needed {
		needed += float64(s.Columns[j].Bytes)
	}
	for _, split := range s.Splits {
		first, end := split.Span()
		bytes += float64(split.Bytes) * float64(end-first) / float64(max(split.Rows, 1))
	}
	return int64(bytes * needed / float64(max(s.TableBytes(), 1)))
}

// Problem is the reason why a needed column cannot be read, if there is one.
func (s *Scan) Problem() error {
	for _, j := range s.Needed {
		if problem := s.Columns[j].Problem; problem != "" {
			return fault.External.Errorf("%s", problem)
		}
	}
	return nil
}

// AllColumns returns the position of every column.
func (s *Scan) AllColumns() []int32 {
	all := make([]int32, len(s.Columns))
	for i := range all {
		all[i] = int32(i)
	}
	return all
}

// SameRoot reports whether two roots give a kernel the same sandbox, and lead to the same bucket.
func SameRoot(a, b *Root) bool {
	return a.Path == b.Path && a.IsFile == b.IsFile && a.Parameters == b.Parameters && a.Warehouse == b.Warehouse
}
