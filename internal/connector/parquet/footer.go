package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/predicate"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
)

type fileKey struct{ path, version string }

// A footer is what a snapshot needs of one version of one file.
type footer struct {
	layout      *clusterpb.Layout
	rows        int64
	columnBytes []int64
	runs        []run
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
	meta, err := readMetadata(f)
	if err != nil {
		return nil, err
	}
	layout, err := c.layout(ctx, f, meta)
	if err != nil {
		return nil, err
	}
	// The kernel cuts a file by a pseudo-column, which a real column would hide.
	divisible := !hasColumn(layout, rowNumberColumn)

	ft := &footer{layout: layout, columnBytes: make([]int64, len(layout.Columns))}
	fields := fieldOfEachLeaf(meta)
	for g, group := range meta.RowGroups {
		if group.NumRows == 0 {
			continue
		}
		next := run{firstRow: ft.rows, rows: group.NumRows, ranges: make([]predicate.Range, len(layout.Columns))}
		for leaf, chunk := range group.Columns {
			field := fields[leaf]
			next.bytes += chunk.MetaData.TotalCompressedSize
			ft.columnBytes[field] += chunk.MetaData.TotalCompressedSize
			next.ranges[field] = chunkRange(meta, g, leaf, layout.Columns[field].Type)
		}
		ft.rows += next.rows
		if last := len(ft.runs) - 1; last >= 0 && (ft.runs[last].bytes < c.splitBytes || !divisible) {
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

func readMetadata(f file) (*metadata.FileMetaData, error) {
	in, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	const tailBytes = 8 // the footer's length, then the magic
	tail := make([]byte, tailBytes)
	if f.Size >= tailBytes {
		if _, err := in.ReadAt(tail, f.Size-tailBytes); err != nil {
			return nil, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errors.New("it is encrypted")
	case string(tail[4:]) != magic || length > f.Size-tailBytes:
		return nil, errors.New("it has no Parquet footer, so it is truncated, still being written, or not Parquet")
	}
	raw := make([]byte, length)
	if _, err := in.ReadAt(raw, f.Size-tailBytes-length); err != nil {
		return nil, err
	}
	meta, err := metadata.NewFileMetaData(raw, nil)
	if err != nil {
		return nil, fmt.Errorf("its footer is damaged (%w)", err)
	}
	return meta, nil
}

// fieldOfEachLeaf maps each stored column to the top-level column it is part of.
func fieldOfEachLeaf(meta *metadata.FileMetaData) []int {
	fields := make([]int, meta.Schema.NumColumns())
	for leaf := 1; leaf < len(fields); leaf++ {
		fields[leaf] = fields[leaf-1]
		if meta.Schema.ColumnRoot(leaf) != meta.Schema.ColumnRoot(leaf-1) {
			fields[leaf]++
		}
	}
	return fields
}
