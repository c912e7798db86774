package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// snapshotAttempts is how often a listing is tried while files change under it.
const snapshotAttempts = 3

func (t *table) Snapshot(ctx context.Context, at connector.Moment) (snapshot *connector.Snapshot, err error) {
	for range snapshotAttempts {
		snapshot, err = t.snapshot(ctx, at)
		if fault.ClassOf(err) != fault.Conflict && !errors.Is(err, fs.ErrNotExist) {
			break
		}
		t.Unseal()
	}
	return snapshot, err
}

func (t *table) snapshot(ctx context.Context, at connector.Moment) (*connector.Snapshot, error) {
	files, err := t.list(ctx)
	switch {
	case err != nil:
		return nil, err
	case t.declared != nil:
	case len(files) == 0:
		return nil, fault.NotFound.Errorf("%s holds no data files", t.path)
	case files[0].format == clusterpb.Format_ICEBERG:
		return t.Iceberg.SnapshotOf(ctx, t, files[0].File, at)
	case at != connector.Moment{}:
		return nil, fault.User.Errorf("only Iceberg tables have a history for AT to read")
	}
	slices.SortStableFunc(files, func(a, b file) int { return strings.Compare(a.Path, b.Path) })
	digest, settled := sha256.New(), true
	digest.Write([]byte(t.location))
	if d := t.declared; d != nil {
		fmt.Fprintf(digest, "%#v %d %q", d.Columns, d.Files.Keys, d.Padded)
	}
	for _, f := range files {
		if f.folder != nil {
			digest.Write(f.folder.values)
			digest.Write(f.folder.textOptions)
		} else if f.format != files[0].format {
			return nil, fault.External.Errorf("%s is %v and %s is %v, and a table has one format; set the option format to read only one kind, or begin the others' names with _%s",
				files[0].Path, files[0].format, f.Path, f.format, t.whereOptionsGo())
		}
		digest.Write([]byte("\x00" + f.Path + "\x00" + f.Version))
		settled = settled && f.settled
	}
	id := fmt.Sprintf("%x-%t", digest.Sum(nil)[:16], settled)
	// Two names for one location may differ in their quota, and in what messages call them.
	if last, ok := t.snapshots.Get(t.key()); ok && last.ID == id {
		return last, nil
	}
	summaries, err := t.summarize(ctx, files)
	if err != nil {
		return nil, err
	}
	snapshot, err := t.assemble(ctx, files, summaries)
	if err != nil {
		return nil, err
	}
	snapshot.ID = id
	if settled {
		t.snapshots.Put(t.key(), snapshot, snapshot.Size())
	}
	return snapshot, nil
}

// unify returns each file's layout. For text it also returns the table's columns, on which those depend.
func (t *table) unify(files []file, summaries []*format.Summary) (columns []*clusterpb.Column, layouts []*clusterpb.Layout, err error) {
	if summaries[0].Survey == nil {
		for _, summary := range summaries {
			layouts = append(layouts, summary.Layout)
		}
		return nil, layouts, nil
	}
	names, surveys := make([]string, len(files)), make([]*text.Survey, len(files))
	for i := range files {
		names[i], surveys[i] = files[i].Path, summaries[i].Survey
	}
	if columns, layouts, err = text.Unify(files[0].format, t.options.Text, names, surveys); err != nil {
		return nil, nil, t.withAdvice(fault.External.Errorf("%w", err))
	}
	for _, column := range columns {
		if column.Problem != "" {
			column.Problem = fmt.Sprintf("cannot read the column %q of %s: %s%s", column.Name, t.name, column.Problem, t.whereOptionsGo())
		}
	}
	return columns, layouts, nil
}

// unite matches columns by name and leaves the common type to the kernel.
func (t *table) unite(ctx context.Context, layouts []*clusterpb.Layout) ([]*clusterpb.Column, error) {
	if len(layouts) == 1 {
		columns := make([]*clusterpb.Column, len(layouts[0].Columns))
		for i, column := range layouts[0].Columns {
			columns[i] = &clusterpb.Column{Name: column.Name, Type: column.Type}
		}
		return columns, nil
	}
	rows := make([]string, len(layouts))
	for i, layout := range layouts {
		rows[i] = connector.NullRow(layout.Columns)
	}
	columns, err := connector.Describe(ctx, t.Reader.Kernel, strings.Join(rows, " UNION ALL BY NAME "))
	if err != nil {
		return nil, fault.External.Errorf("the files of %s have columns that do not fit together: %w", t.path, err)
	}
	return columns, nil
}

// An arrangement is a table's columns, and where each file has them.
type arrangement struct {
	columns    []*clusterpb.Column
	partitions partitioning
	layouts    connector.Layouts
	// layoutOf is by file.
	layoutOf []int32
}

func (a *arrangement) add(layout *clusterpb.Layout) {
	a.layoutOf = append(a.layoutOf, a.layouts.Add(layout))
}

func (t *table) arrange(ctx context.Context, files []file, summaries []*format.Summary) (*arrangement, error) {
	if t.declared != nil {
		return t.arrangeDeclared(files, summaries), nil
	}
	columns, ofFiles, err := t.unify(files, summaries)
	if err != nil {
		return nil, err
	}
	a := &arrangement{}
	for _, layout := range ofFiles {
		a.add(layout)
	}
	layouts := a.layouts.Distinct
	if columns == nil {
		if columns, err = t.unite(ctx, layouts); err != nil {
			return nil, err
		}
	}
	partitions, inFiles := partitionsOf(t.path, files), connector.Positions(columns)
	for _, column := range partitions.columns {
		// Where every file has the column too, it has the true type, which a folder's name has lost.
		i, inSome := inFiles[sqltext.Fold(column.Name)]
		if !inSome {
			columns = append(columns, column)
		} else if slices.ContainsFunc(layouts, func(l *clusterpb.Layout) bool { return len(l.Columns) > 0 && !connector.HasColumn(l, column.Name) }) {
			columns[i] = column
		}
	}
	a.columns, a.partitions = columns, partitions
	return a, nil
}

func (t *table) assemble(ctx context.Context, files []file, summaries []*format.Summary) (*connector.Snapshot, error) {
	a, err := t.arrange(ctx, files, summaries)
	if err != nil {
		return nil, err
	}
	columns, partitions, layouts, layoutOf, isDeclared := a.columns, a.partitions, a.layouts.Distinct, a.layoutOf, t.declared != nil
	stored, readings := make([][]int, len(layouts)), make([]string, len(layouts))
	for i, layout := range layouts {
		if stored[i] = connector.StoredAt(columns, layout); layout.Reading != nil {
			readings[i] = connector.Digest(layout)
		}
	}

	snapshot := &connector.Snapshot{Scan: &clusterpb.Scan{Location: t.location, Columns: columns, Layouts: layouts, Quota: t.options.Quota}}
	for i, f := range files {
		summary, layout, at, reading := summaries[i], layouts[layoutOf[i]], stored[layoutOf[i]], readings[layoutOf[i]]
		if isDeclared { // its path does not say what partition it is in
			reading += fmt.Sprintf("%q", partitions.values[i])
		}
		for j, column := range columns {
			switch {
			case at[j] < 0:
			case !column.Partition:
				column.Bytes += summary.ColumnBytes[at[j]]
				column.MixedZones = column.MixedZones || !isDeclared && mixesZones(layout.Columns[at[j]].Type, column.Type)
			case !isDeclared && !partitions.names(i, column.Name):
				return nil, fault.External.Errorf("%s has a column %s, but is outside the %[2]s=... folders that give the other files theirs; move it into one", f.Path, column.Name)
			}
		}
		for _, r := range summary.Runs {
			ranges := make([]predicate.Range, len(columns))
			for j, column := range columns {
				switch {
				case isDeclared && (t.declared.NoPruning || column.Problem != ""):
				case column.Partition:
					ranges[j] = partitions.rangeOf(i, column.Name)
				case at[j] < 0:
					ranges[j].AllNull = true
				case r.Ranges == nil, isDeclared && t.declared.Padded[column.Name] != "": // a stored range may be of padded values
				case layout.Columns[at[j]].Type == column.Type, isDeclared && parquet.KeepsRange(layout.Columns[at[j]].Type, column.Type):
					ranges[j] = r.Ranges[at[j]]
				}
			}
			snapshot.Ranges = append(snapshot.Ranges, ranges)
			snapshot.Scan.Splits = append(snapshot.Scan.Splits, &clusterpb.Split{
				Path: f.Path, Version: f.Version, Settled: f.settled, FileBytes: f.Size, Reading: reading,
				FirstRow: r.FirstRow, Rows: r.Rows, FileRows: summary.Rows, Bytes: r.Bytes,
				Layout: layoutOf[i], Partition: partitions.values[i], Indivisible: summary.Indivisible,
			})
		}
	}
	return snapshot, nil
}

func mixesZones(from, to string) bool {
	return from != to && (strings.Contains(from+to, "TIME ZONE") || strings.Contains(from+to, "TZ"))
}
