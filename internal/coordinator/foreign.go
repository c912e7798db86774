package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
	"github.com/roost-sql/roost/scheduler"
)

// pinning returns nil unless a query reads other systems.
func (q *query) pinning() scheduler.Pin {
	sources := map[string]connector.Live{}
	for _, snapshot := range q.snapshots {
		if snapshot.Live != nil {
			sources[snapshot.Live.CatalogName()] = snapshot.Live
		}
	}
	if len(sources) == 0 {
		return nil
	}
	return func(ctx context.Context) (pins map[string]string, releaseAll func(), err error) {
		var releases []func()
		pins, releaseAll = map[string]string{}, func() {
			for _, release := range releases {
				release()
			}
		}
		// In one order, or two queries could each hold the last connection that the other needs.
		for _, name := range slices.Sorted(maps.Keys(sources)) {
			var release func()
			if pins[name], release, err = sources[name].Pin(ctx); err != nil {
				releaseAll()
				return nil, nil, err
			}
			releases = append(releases, release)
		}
		return pins, releaseAll, nil
	}
}

// isUnversioned reports whether a query reads a table that may give other rows each time.
func (q *query) isUnversioned() bool {
	for slot, snapshot := range q.snapshots {
		if snapshot.Live != nil && q.tables[slot].Options().MaxStaleness == 0 {
			return true
		}
	}
	return false
}

// passThrough resolves CATALOG.query('...').
func (n *names) passThrough(name *sqltree.Table) (planner.Table, error) {
	text, ok := n.text(name.Query)
	if !ok {
		return planner.Table{}, fault.User.Errorf("%s.query() takes one string, which cannot be a parameter", name.Path[0])
	}
	table, err := n.lookup.Query(name.Path[0], text)
	if err != nil {
		return planner.Table{}, err
	}
	n.q.lookups = append(n.q.lookups, namedTable{object: access.Object{Catalog: table.Catalog}, needs: access.Query})
	return planner.Table{Catalog: table.Catalog, Name: table.Name(), Slot: n.q.slotOf(pinned{table: table})}, nil
}

func (n *names) hiddenOf(table catalog.Table) (hidden []string, _ error) {
	snapshot, err := n.lookup.Pin(table)
	if err != nil {
		return nil, err
	}
	for _, column := range snapshot.Scan.Columns {
		if column.Hidden {
			hidden = append(hidden, column.Name)
		}
	}
	return hidden, nil
}

// A foreignTarget is another system's table that an INSERT is for.
type foreignTarget struct {
	catalog.Table
	snapshot *connector.Snapshot
	columns  []warehouse.Column
}

// foreignTarget returns nil for a name in the catalog that Roost writes in itself.
func (w *writer) foreignTarget(path []string) (*foreignTarget, error) {
	place, err := w.call.lookup.Qualify(path[:len(path)-1])
	if err != nil || place.Catalog == catalog.Default {
		return nil, err
	}
	table, err := w.call.lookup.As(access.Unrestricted()).Table([]string{place.Catalog, place.Schema, path[len(path)-1]})
	object := access.Object{Catalog: place.Catalog, Schema: place.Schema, Table: path[len(path)-1]}
	if err == nil {
		object = table.Object()
	}
	if denied := w.call.need(access.Insert, object, place.String()+"."+path[len(path)-1]); denied != nil {
		return nil, denied
	} else if err != nil {
		_, hinted := w.call.lookup.Table(path) // for a hint that tells of no other
		return nil, cmp.Or(hinted, err)
	}
	t := &foreignTarget{Table: table}
	if table.Options().MaxStaleness > 0 { // values must be cast to the types that it has now
		w.catalogs.Doubt(table)
	}
	if t.snapshot, err = w.call.lookup.Pin(table); err != nil {
		return nil, err
	} else if t.snapshot.Live == nil {
		return nil, fault.User.Errorf("the catalog %s is read-only", place.Catalog)
	}
	for _, column := range t.snapshot.Scan.Columns {
		t.columns = append(t.columns, warehouse.Column{Field: parquet.Field{Name: column.Name, Type: column.Type}})
	}
	return t, nil
}

// positionsFor leaves the hidden columns out unless they are named.
func (t *foreignTarget) positionsFor(names []string, values int) ([]int, error) {
	if names == nil {
		for _, column := range t.snapshot.Scan.Columns {
			if !column.Hidden {
				names = append(names, column.Name)
			}
		}
	}
	return positionsIn(t.String(), t.columns, names, values)
}

// insertForeign passes the rows on from the coordinator, so that the source can take them in one transaction.
func (w *writer) insertForeign(t *foreignTarget, s *sqlwrite.Insert, batch *Batch) error {
	switch {
	case s.Result != nil:
		return fault.Unsupported.Errorf("an INSERT into the catalog %s cannot have RETURNING", t.Catalog)
	case w.transactions.find(w.call.session) != nil:
		return fault.User.Errorf("an INSERT into the catalog %s cannot be part of a transaction, since it cannot be undone", t.Catalog)
	case batch != nil && (len(s.Rows) == 0 || s.With != nil):
		return fault.Unsupported.Errorf("a batch for the catalog %s must be an INSERT of VALUES", t.Catalog)
	}
	trees, positions, err := w.foreignRows(t, s, batch)
	if err != nil {
		return err
	}
	defer w.catalogs.Doubt(t.Table)
	w.call.reuse = false
	err = t.snapshot.Live.Insert(w.ctx, positions, func(take func(arrow.RecordBatch) error) error {
		for _, tree := range trees {
			q, bound, err := w.bindWith(w.ctx, fixed(tree), w.call)
			if err == nil {
				err = w.collect(w.ctx, q, bound, w.call, func(rows arrow.RecordBatch) error {
					w.count += rows.NumRows()
					return take(rows)
				})
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if fault.ClassOf(err) == fault.Conflict && w.count > 0 { // which would be tried again, though some rows may be in
		w.call.lookup.DoubtAll()
		return fault.External.Errorf("%s", err.Error())
	}
	return err
}

// maxValuesAtOnce keeps a batch's statements far below the limits on size.
const maxValuesAtOnce = 10_000

// foreignRows returns queries whose columns have the types of the table's at these positions.
func (w *writer) foreignRows(t *foreignTarget, s *sqlwrite.Insert, batch *Batch) (trees []*sqltree.Query, positions []int, err error) {
	typed := func(values []sqltree.Expr) []sqltree.Expr {
		cast := make([]sqltree.Expr, len(values))
		for i, value := range values {
			cast[i] = sqltree.CastLike(value, t.snapshot.Live.Takes(positions[i]))
		}
		return cast
	}
	if s.Rows == nil {
		_, bound, err := w.bindWith(w.ctx, fixed(s.Query), w.call)
		if err != nil {
			return nil, nil, err
		}
		names, columns := s.Columns, make([]sqltree.Expr, bound.Schema.NumFields())
		if s.ByName {
			names = bound.names()
		}
		for i := range columns {
			columns[i] = &sqltree.Position{Index: i + 1}
		}
		if positions, err = t.positionsFor(names, len(columns)); err != nil {
			return nil, nil, err
		}
		return []*sqltree.Query{sqltree.SelectFrom(&sqltree.Derived{Query: s.Query}, typed(columns)...)}, positions, nil
	}
	if positions, err = t.positionsFor(s.Columns, len(s.Rows[0])); err != nil {
		return nil, nil, err
	}
	var rows [][]sqltree.Expr
	for _, row := range s.Rows {
		if len(row) != len(positions) || slices.ContainsFunc(row, sqlwrite.IsDefault) {
			return nil, nil, fault.User.Errorf("each row must have %d values; for a column's DEFAULT, leave it out of the list of columns", len(positions))
		}
		rows = append(rows, typed(row))
	}
	if batch != nil {
		if rows, err = w.forEach(batch, rows); err != nil {
			return nil, nil, err
		}
	}
	for part := range slices.Chunk(rows, max(maxValuesAtOnce/len(positions), 1)) {
		trees = append(trees, sqltree.SelectAll(&sqltree.Values{Rows: part}))
		trees[len(trees)-1].With = s.With
	}
	return trees, positions, nil
}

// forEach repeats some rows for each of a batch's, with the parameters written out.
func (w *writer) forEach(batch *Batch, rows [][]sqltree.Expr) (all [][]sqltree.Expr, _ error) {
	for i := range batch.Rows {
		given, err := batch.Values(i)
		var values map[string]sqltree.Expr
		if err == nil {
			values, err = w.call.match(given)
		}
		if err != nil {
			return nil, fmt.Errorf("row %d of the batch: %w", i+1, err)
		}
		all = append(all, withValues(&sqltree.Values{Rows: rows}, values).(*sqltree.Values).Rows...)
	}
	return all, nil
}
