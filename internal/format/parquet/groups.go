package parquet

import (
	"errors"
	"slices"
	"strings"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// RowNumberColumn is the kernel's pseudo-column by which a file is cut. A real column would hide it.
const RowNumberColumn = "file_row_number"

// Summarize cuts a file, whose columns the kernel reads as layout, at the first row group boundary after each splitBytes.
func (m *Footer) Summarize(layout *clusterpb.Layout, splitBytes int64) *format.Summary {
	s := &format.Summary{Layout: layout, ColumnBytes: make([]int64, len(layout.Columns)), Indivisible: connector.HasColumn(layout, RowNumberColumn)}
	for g, group := range m.raw.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		next := format.Run{FirstRow: s.Rows, Rows: group.NumRows, Ranges: make([]predicate.Range, len(layout.Columns))}
		for leaf, chunk := range group.Columns {
			field := m.leaves[leaf].field
			next.Bytes += chunk.MetaData.TotalCompressedSize
			s.ColumnBytes[field] += chunk.MetaData.TotalCompressedSize
			next.Ranges[field] = m.chunkRange(g, leaf, layout.Columns[field].Type)
		}
		s.Rows += next.Rows
		if last := len(s.Runs) - 1; last >= 0 && (s.Runs[last].Bytes < splitBytes || s.Indivisible) {
			extend(&s.Runs[last], next)
		} else {
			s.Runs = append(s.Runs, next)
		}
	}
	// A short tail is not worth a split of its own.
	if n := len(s.Runs); n > 1 && s.Runs[n-1].Bytes < splitBytes/2 {
		extend(&s.Runs[n-2], s.Runs[n-1])
		s.Runs = s.Runs[:n-1]
	}
	return s
}

func extend(r *format.Run, next format.Run) {
	r.Rows += next.Rows
	r.Bytes += next.Bytes
	for i := range r.Ranges {
		r.Ranges[i] = r.Ranges[i].Union(next.Ranges[i])
	}
}

// Rows is how many the file has.
func (m *Footer) Rows() (rows int64) {
	for _, group := range m.raw.RowGroups {
		rows += group.NumRows
	}
	return rows
}

// Extents returns all before the footer that the kernel may read for some top-level fields
// of some rows: whole column chunks, and the Bloom filters by which it skips any row group.
func (m *Footer) Extents(fields []int, rows []sqltext.Span) (extents []cache.Extent, err error) {
	// Each part ends where the next begins, at the latest. Old writers gave no size for a
	// filter, and left a dictionary's header out of a chunk's.
	starts := []int64{m.Offset}
	for _, group := range m.raw.RowGroups {
		for _, chunk := range group.Columns {
			c := chunk.MetaData
			starts = append(starts, firstPage(c.DataPageOffset, c.GetDictionaryPageOffset()), c.GetBloomFilterOffset(), chunk.GetColumnIndexOffset(), chunk.GetOffsetIndexOffset())
		}
	}
	slices.Sort(starts)
	add := func(offset, length, slack int64) {
		if offset <= 0 || offset >= m.Offset || length < 0 || length > m.Offset-offset {
			err = errors.New("its footer is damaged (a column lies outside the file)")
			return
		}
		next, _ := slices.BinarySearch(starts, offset+1)
		extents = append(extents, cache.Extent{Offset: offset, Length: max(length, min(starts[next]-offset, length+slack))})
	}
	const headerBytes = 100
	wanted := make([]bool, len(m.Fields))
	for _, field := range fields {
		wanted[field] = true
	}
	var first int64
	for _, group := range m.raw.RowGroups {
		end := first + group.NumRows
		read := slices.ContainsFunc(rows, func(s sqltext.Span) bool { return s.Start < end && first < s.End })
		for leaf, chunk := range group.Columns {
			c := chunk.MetaData
			if !wanted[m.leaves[leaf].field] || group.NumRows == 0 {
				continue
			}
			if read {
				add(firstPage(c.DataPageOffset, c.GetDictionaryPageOffset()), c.TotalCompressedSize, headerBytes)
			}
			if length := int64(c.GetBloomFilterLength()); length > 0 {
				add(c.GetBloomFilterOffset(), length, 0)
			} else if c.GetBloomFilterOffset() > 0 {
				add(c.GetBloomFilterOffset(), 0, m.Offset)
			}
		}
		first = end
	}
	return extents, err
}

// firstPage allows for writers that give a dictionary which is not there the offset 0.
func firstPage(data, dictionary int64) int64 {
	if dictionary >= int64(len(Magic)) && (dictionary < data || data <= 0) {
		return dictionary
	}
	return data
}

// Named returns the positions of the top-level fields that the kernel may call by
// one of these names, which are folded. It renames those whose names collide.
func (m *Footer) Named(names map[string]bool) (fields []int) {
	seen, renames := map[string]bool{}, false
	for i, n := range m.Fields {
		name := sqltext.Fold(m.name(n))
		if renames = renames || seen[name] || name == ""; renames || names[name] {
			fields = append(fields, i)
		}
		seen[name] = true
	}
	return fields
}

// Has reports whether a top-level field has this name, in any case.
func (m *Footer) Has(name string) bool {
	return slices.ContainsFunc(m.Fields, func(n *Node) bool { return strings.EqualFold(m.name(n), name) })
}

func (m *Footer) name(n *Node) string { return m.raw.FileMetaData.Schema[n.element].Name }
