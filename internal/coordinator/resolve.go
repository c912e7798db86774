package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/substrait"
)

// A query has its names resolved, its tables pinned and its clock fixed.
type query struct {
	planner.Resolved
	template  sqltree.Template
	tables    []catalog.Table       // by slot
	snapshots []*connector.Snapshot // by slot
	settings  kernel.Settings
	// lookups are all that resolving took from the catalog, unless it listed tables too.
	lookups     []namedTable
	listsTables bool
}

// A source gives a query's tree. That of a Substrait plan depends on its tables' columns.
type source func(substrait.Catalog) (*sqltree.Query, error)

func fixed(tree *sqltree.Query) source {
	return func(substrait.Catalog) (*sqltree.Query, error) { return tree, nil }
}

func (c *Coordinator) resolve(ctx context.Context, from source, session Session, values map[string]sqltree.Expr) (*query, error) {
	began := time.Now()
	n := &names{Coordinator: c, ctx: ctx, session: session, lookup: c.catalog.Lookup(session.Schema), pinned: map[string]*connector.Snapshot{}}
	tree, err := from(n.describe)
	if err != nil {
		return nil, err
	}
	resolved, err := planner.Resolve(tree, n, values)
	if err == nil {
		err = sqltree.CheckSize(resolved.Query)
	}
	if err != nil {
		return nil, err
	}
	q := &query{Resolved: resolved, tables: n.tables, template: sqltree.Print(resolved.Query)}
	q.settings = kernel.Settings{TimeZone: session.TimeZone, SignedOnly: session.SignedOnly}
	if resolved.ReadsContext {
		q.settings.Context = &clusterpb.Context{UnixMicros: began.UnixMicro(), User: session.User, Catalog: catalog.Name, Schema: session.Schema}
	}
	for _, table := range n.tables {
		snapshot, err := n.pin(table)
		if err != nil {
			return nil, err
		}
		q.snapshots = append(q.snapshots, snapshot)
	}
	q.lookups, q.listsTables = n.lookups, n.listed
	for i, looked := range q.lookups {
		q.lookups[i].snapshotID = n.pinned[looked.location].ID
	}
	return q, nil
}

func snapshotOf(ctx context.Context, table catalog.Table) (*connector.Snapshot, error) {
	snapshot, err := table.Snapshot(ctx)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", table, err)
	}
	return snapshot, nil
}

// names implements planner.Names for one query.
type names struct {
	*Coordinator
	ctx     context.Context
	session Session
	lookup  *catalog.Lookup
	tables  []catalog.Table                // by slot
	pinned  map[string]*connector.Snapshot // by location
	lookups []namedTable
	listed  bool
}

func (n *names) find(path []string) (catalog.Table, error) {
	table, err := n.lookup.Table(n.ctx, path)
	if err == nil && !slices.ContainsFunc(n.lookups, func(t namedTable) bool { return slices.Equal(t.path, path) }) {
		n.lookups = append(n.lookups, namedTable{path: path, location: table.Location()})
	}
	return table, err
}

// pin takes one snapshot of a table for the whole query.
func (n *names) pin(table catalog.Table) (snapshot *connector.Snapshot, err error) {
	if snapshot = n.pinned[table.Location()]; snapshot == nil {
		snapshot, err = snapshotOf(n.ctx, table)
		n.pinned[table.Location()] = snapshot
	}
	return snapshot, err
}

// describe is a substrait.Catalog.
func (n *names) describe(path []string) (substrait.Table, error) {
	table, err := n.find(path)
	if err != nil {
		return substrait.Table{}, err
	}
	snapshot, err := n.pin(table)
	if err != nil {
		return substrait.Table{}, err
	}
	return substrait.Table{Path: []string{catalog.Name, table.Schema, table.Name()}, Columns: snapshot.Scan.Columns, Largest: snapshot.Largest}, nil
}

func (n *names) Table(path []string) (planner.Table, error) {
	table, err := n.find(path)
	if err != nil {
		return planner.Table{}, err
	}
	slot := slices.IndexFunc(n.tables, func(t catalog.Table) bool { return t.Location() == table.Location() })
	if slot < 0 {
		slot, n.tables = len(n.tables), append(n.tables, table)
	}
	return planner.Table{Slot: slot, Catalog: catalog.Name, Schema: table.Schema, Name: table.Name()}, nil
}

func (n *names) TableNames(schemaPath []string) ([]string, error) {
	n.listed = true
	schema, err := n.catalog.Schema(n.session.Schema, schemaPath...)
	if err != nil {
		return nil, err
	}
	return n.Coordinator.TableNames(n.ctx, schema)
}

func (n *names) ColumnName(expression string) (string, error) {
	return n.kernel.ColumnName(n.ctx, expression)
}
