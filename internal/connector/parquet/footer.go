package parquet

import (
	"context"
	"fmt"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/predicate"
)

type fileKey struct{ path, version string }

// A footer is what a snapshot needs of one version of one file.
type footer struct {
	layout      *clusterpb.Layout
	rows        int64
	columnBytes []int64
	runs        []run
	// The kernel cuts a file by a pseudo-column, which a real column would hide.
	indivisible bool
}

// A run is the consecutive row groups that make one split.
type run struct {
	firstRow, rows, bytes int64
	ranges                []predicate.Range // by position in the layout
}

func (c *Connector) footer(ctx context.Context, f file) (*footer, error) {
	key := fileKey{f.path, f.Version}
	if known, ok := c.footers.Get(key); ok {
		return known, nil
	}
	read, err := c.readFooter(ctx, f)
	if changed := CheckVersion(f.path, f.Version); changed != nil {
		return nil, changed
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, fault.External.Errorf("cannot read %s: %w", f.path, err)
	}
	if f.Settled {
		c.footers.Put(key, read, int64(len(read.runs)*len(read.layout.Columns))*rangeBytes)
	}
	return read, nil
}

// rangeBytes is about what one predicate.Range takes.
const rangeBytes = 80

// CheckVersion fails if a file is no longer the one that a query pinned.
func CheckVersion(path, version string) error {
	if !fileversion.Is(path, version) {
		return fault.Conflict.Errorf("%s changed while it was being read; run the query again", path)
	}
	return nil
}

func (c *Connector) readFooter(ctx context.Context, f file) (_ *footer, err error) {
	defer func() {
		// The decoder, and the indexing below, trust the counts in the footer.
		if p := recover(); p != nil {
			err = fmt.Errorf("its footer is damaged (%v)", p)
		}
	}()
	meta, err := readMetadata(ctx, f)
	if err != nil {
		return nil, err
	}
	layout, err := c.layout(ctx, f, meta)
	if err != nil {
		return nil, err
	}
	ft := &footer{layout: layout, columnBytes: make([]int64, len(layout.Columns)), indivisible: hasColumn(layout, rowNumberColumn)}
	for g, group := range meta.raw.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		next := run{firstRow: ft.rows, rows: group.NumRows, ranges: make([]predicate.Range, len(layout.Columns))}
		for leaf, chunk := range group.Columns {
			field := meta.leaves[leaf].field
			next.bytes += chunk.MetaData.TotalCompressedSize
			ft.columnBytes[field] += chunk.MetaData.TotalCompressedSize
			next.ranges[field] = meta.chunkRange(g, leaf, layout.Columns[field].Type)
		}
		ft.rows += next.rows
		if last := len(ft.runs) - 1; last >= 0 && (ft.runs[last].bytes < c.splitBytes || ft.indivisible) {
			ft.runs[last].extend(next)
		} else {
			ft.runs = append(ft.runs, next)
		}
	}
	// A short tail is not worth a split of its own.
	if n := len(ft.runs); n > 1 && ft.runs[n-1].bytes < c.splitBytes/2 {
		ft.runs[n-2].extend(ft.runs[n-1])
		ft.runs = ft.runs[:n-1]
	}
	return ft, nil
}

func (r *run) extend(next run) {
	r.rows += next.rows
	r.bytes += next.bytes
	for i := range r.ranges {
		r.ranges[i] = r.ranges[i].Union(next.ranges[i])
	}
}
