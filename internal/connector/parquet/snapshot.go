package parquet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// snapshotAttempts is how often a listing is tried while files change under it.
const snapshotAttempts = 3

// A table is one file, or every data file below one folder.
type table struct {
	*Connector
	name, path string
	isFile     bool
}

func (c *Connector) table(path string, isFile bool) *table {
	// Spark gives its folders the suffix too.
	return &table{c, parquetSuffix.ReplaceAllString(filepath.Base(path), ""), path, isFile}
}

func (t *table) Name() string { return t.name }

func (t *table) Location() string { return t.path }

func (t *table) Forget() {
	if last, ok := t.snapshots.Get(t.path); ok {
		for _, split := range last.Scan.Splits {
			t.footers.Remove(fileKey{split.Path, split.Version})
		}
	}
	t.snapshots.Remove(t.path)
}

func (t *table) Snapshot(ctx context.Context) (snapshot *connector.Snapshot, err error) {
	for range snapshotAttempts {
		snapshot, err = t.snapshot(ctx)
		if fault.ClassOf(err) != fault.Conflict && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return snapshot, err
}

func (t *table) snapshot(ctx context.Context) (*connector.Snapshot, error) {
	files, err := t.list()
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, fault.NotFound.Errorf("%s holds no Parquet files", t.path)
	}
	slices.SortFunc(files, func(a, b file) int { return strings.Compare(a.path, b.path) })
	digest, settled := sha256.New(), true
	for _, f := range files {
		digest.Write([]byte(f.path + "\x00" + f.Version + "\x00"))
		settled = settled && f.Settled
	}
	id := fmt.Sprintf("%x-%t", digest.Sum(nil)[:16], settled)
	if last, ok := t.snapshots.Get(t.path); ok && last.ID == id {
		return last, nil
	}

	footers := make([]*footer, len(files))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, f := range files {
		group.Go(func() (err error) {
			if err = groupCtx.Err(); err == nil {
				footers[i], err = t.footer(groupCtx, f)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	snapshot, err := t.assemble(ctx, files, footers)
	if err != nil {
		return nil, err
	}
	snapshot.ID = id
	if settled {
		t.snapshots.Put(t.path, snapshot, int64(len(snapshot.Ranges)*(len(snapshot.Scan.Columns)+4))*rangeBytes)
	}
	return snapshot, nil
}

func (t *table) assemble(ctx context.Context, files []file, footers []*footer) (*connector.Snapshot, error) {
	var numbered Layouts
	layoutOf := make([]int32, len(footers))
	for i, ft := range footers {
		layoutOf[i] = numbered.Add(ft.layout)
	}
	layouts := numbered.Distinct
	columns, err := t.unify(ctx, layouts)
	if err != nil {
		return nil, fault.External.Errorf("the files of %s have columns that do not fit together: %w", t.path, err)
	}
	partitions, inFiles := partitionsOf(t.path, files), positions(columns)
	for _, column := range partitions.columns {
		// Where every file has the column too, it has the true type, which a folder's name has lost.
		i, inSome := inFiles[sqltext.Fold(column.Name)]
		if !inSome {
			columns = append(columns, column)
		} else if slices.ContainsFunc(layouts, func(l *clusterpb.Layout) bool { return !hasColumn(l, column.Name) }) {
			columns[i] = column
		}
	}
	stored := make([][]int, len(layouts))
	for i, layout := range layouts {
		stored[i] = storedAt(columns, layout)
	}

	snapshot := &connector.Snapshot{Scan: &clusterpb.Scan{Location: t.path, Columns: columns, Layouts: layouts}}
	for i, f := range files {
		ft, at := footers[i], stored[layoutOf[i]]
		for j, column := range columns {
			switch {
			case at[j] < 0:
			case !column.Partition:
				column.Bytes += ft.columnBytes[at[j]]
				column.MixedZones = column.MixedZones || mixesZones(ft.layout.Columns[at[j]].Type, column.Type)
			case !partitions.names(i, column.Name):
				return nil, fault.External.Errorf("%s has a column %s, but is outside the %[2]s=... folders that give the other files theirs; move it into one", f.path, column.Name)
			}
		}
		for _, r := range ft.runs {
			ranges := make([]predicate.Range, len(columns))
			for j, column := range columns {
				switch {
				case column.Partition:
					ranges[j] = partitions.rangeOf(i, column.Name)
				case at[j] < 0:
					ranges[j].AllNull = true
				case ft.layout.Columns[at[j]].Type == column.Type:
					ranges[j] = r.ranges[at[j]]
				}
			}
			snapshot.Ranges = append(snapshot.Ranges, ranges)
			snapshot.Scan.Splits = append(snapshot.Scan.Splits, &clusterpb.Split{
				Path: f.path, Version: f.Version, Settled: f.Settled,
				FirstRow: r.firstRow, Rows: r.rows, FileRows: ft.rows, Bytes: r.bytes,
				Layout: layoutOf[i], Partition: partitions.values[i], Indivisible: ft.indivisible,
			})
		}
	}
	return snapshot, nil
}

func mixesZones(from, to string) bool {
	return from != to && (strings.Contains(from+to, "TIME ZONE") || strings.Contains(from+to, "TZ"))
}
