package federated

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// These stand in for the estimates that a source does not give. Thinking a table large costs less than thinking it small.
const unknownRows, unknownWidth = 1_000_000, 8

// Snapshot implements connector.Table. Unless the table has Files, each has an id of its own, since nothing tells whether the rows have changed.
func (t *Table) Snapshot(ctx context.Context, at connector.Moment) (*connector.Snapshot, error) {
	if at != (connector.Moment{}) {
		return nil, fault.User.Errorf("only Iceberg tables have a history for AT to read")
	}
	written, err := t.describe(ctx)
	if err != nil {
		return nil, err
	}
	described, err := t.catalog.normalized(ctx, written)
	if err != nil {
		return nil, err
	} else if described.Files != nil {
		return t.inFiles(described, written.Columns).Snapshot(ctx, at)
	}
	splits, err := t.catalog.source.Splits(ctx, described)
	if err != nil {
		return nil, blame(ctx, t.catalog.name, err)
	} else if len(splits) == 0 {
		splits = []string{""}
	}
	rows := cmp.Or(described.Rows, unknownRows)
	snapshot := &connector.Snapshot{ID: rand.Text(), Scan: &clusterpb.Scan{Location: t.Location(), Layouts: []*clusterpb.Layout{{}}}, Live: &live{t.catalog, described}}
	for _, column := range described.Columns {
		bytes := int64(cmp.Or(column.Width, unknownWidth) * float64(rows))
		snapshot.Scan.Columns = append(snapshot.Scan.Columns, &clusterpb.Column{Name: column.Name, Type: column.Type, Bytes: bytes, Hidden: column.Hidden})
		snapshot.Spreads = append(snapshot.Spreads, connector.Spread{Distinct: column.Distinct, Nulls: column.Nulls})
	}
	count, unknown := int64(len(splits)), make([]predicate.Range, len(described.Columns))
	for i, split := range splits {
		snapshot.Ranges = append(snapshot.Ranges, unknown)
		snapshot.Scan.Splits = append(snapshot.Scan.Splits, &clusterpb.Split{
			Path: fmt.Sprint(t.Location(), " ", i), Version: snapshot.ID, Settled: true, Reading: split, Indivisible: true,
			Rows: max(rows/count, 1), Bytes: snapshot.Scan.TableBytes() / count,
		})
	}
	return snapshot, nil
}

// normalized returns a table with types that the kernel has spelled.
func (c *Catalog) normalized(ctx context.Context, described *federation.Table) (*federation.Table, error) {
	table, seen := new(*described), map[string]string{}
	table.Columns = slices.Clone(table.Columns)
	if !slices.ContainsFunc(table.Columns, func(column federation.Column) bool { return !column.Hidden }) {
		for j := range table.Columns { // or * would have none
			table.Columns[j].Hidden = false
		}
	}
	for j, column := range table.Columns {
		if other, taken := seen[sqltext.Fold(column.Name)]; taken || column.Name == "" {
			return nil, fault.External.Errorf("its columns %q and %q need names that are not empty, and differ in more than their case", other, column.Name)
		}
		seen[sqltext.Fold(column.Name)] = column.Name
		var err error
		if table.Columns[j].Type, err = c.spelled(ctx, column.Type); err != nil {
			return nil, fault.External.Errorf("the column %q has the type %q: %w", column.Name, column.Type, err)
		}
	}
	if len(table.Columns) == 0 {
		return nil, fault.External.Errorf("it has no columns")
	}
	return table, nil
}

// A live table implements connector.Live.
type live struct {
	*Catalog
	table *federation.Table
}

func (l *live) Pin(ctx context.Context) (pin string, release func(), err error) {
	pinner, can := l.source.(federation.Pinner)
	if !can {
		return "", func() {}, nil
	}
	pin, release, err = pinner.Pin(ctx)
	return pin, release, blame(ctx, l.name, err)
}

func (l *live) CatalogName() string { return l.name }

func (l *live) Takes(j int) string { return cmp.Or(l.table.Columns[j].Takes, l.table.Columns[j].Type) }

func (l *live) Insert(ctx context.Context, columns []int, rows func(take func(arrow.RecordBatch) error) error) error {
	inserter, can := l.source.(federation.Inserter)
	if !can {
		return fault.User.Errorf("the catalog %s is read-only", l.name)
	}
	var own error
	err := inserter.Insert(ctx, l.table, columns, func(take func(arrow.RecordBatch) error) error {
		var refused error
		err := rows(func(batch arrow.RecordBatch) error { refused = take(batch); return refused })
		if refused == nil {
			own = err
		}
		return err
	})
	if own != nil && err != nil { // it may say what has been written
		return fault.ClassOf(own).Errorf("%s", err.Error())
	}
	return blame(ctx, l.name, err)
}
