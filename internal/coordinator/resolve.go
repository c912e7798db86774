package coordinator

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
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

func (c *Coordinator) resolve(ctx context.Context, from source, call invocation) (*query, error) {
	session, values := call.session, call.values
	n := &names{Coordinator: c, ctx: ctx, lookup: call.lookup, describes: call.describes, settings: kernel.Settings{
		TimeZone: session.TimeZone, SignedOnly: session.SignedOnly,
		Context: &clusterpb.Context{UnixMicros: time.Now().UnixMicro(), User: session.User, Catalog: session.Catalog, Schema: session.Schema},
	}}
	for _, path := range call.mentioned {
		n.lookup.Expect(path)
	}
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
	if q.settings = n.settings; !resolved.ReadsContext {
		q.settings.Context = nil
	}
	for _, table := range n.tables {
		snapshot, err := n.lookup.Pin(table)
		if err != nil {
			return nil, err
		}
		q.snapshots = append(q.snapshots, snapshot)
	}
	q.listsTables = n.listed
	for _, looked := range n.lookups {
		snapshot, err := n.lookup.Pin(looked.table)
		if err != nil {
			return nil, err
		}
		q.lookups = append(q.lookups, namedTable{looked.path, looked.table.At, looked.table.Location(), snapshot.ID})
	}
	return q, nil
}

// names implements planner.Names for one query.
type names struct {
	*Coordinator
	ctx       context.Context
	settings  kernel.Settings
	lookup    *catalog.Lookup
	tables    []catalog.Table // by slot
	lookups   []lookedUp
	listed    bool
	describes bool
}

type lookedUp struct {
	path  []string
	table catalog.Table
}

func (n *names) find(path []string, at connector.Moment) (catalog.Table, error) {
	if i := slices.IndexFunc(n.lookups, func(l lookedUp) bool { return slices.Equal(l.path, path) && l.table.At == at }); i >= 0 {
		return n.lookups[i].table, nil
	}
	table, err := n.lookup.Table(path)
	if table.At = at; err == nil {
		n.lookups = append(n.lookups, lookedUp{path, table})
		n.lookup.Begin(table)
	}
	return table, err
}

// describe is a substrait.Catalog.
func (n *names) describe(path []string) (substrait.Table, error) {
	table, err := n.find(path, connector.Moment{})
	if err != nil {
		return substrait.Table{}, err
	}
	snapshot, err := n.lookup.Pin(table)
	if err != nil {
		return substrait.Table{}, err
	}
	return substrait.Table{Path: table.Path(), Columns: snapshot.Scan.Columns, Largest: snapshot.Largest}, nil
}

func (n *names) Table(name *sqltree.Table) (planner.Table, error) {
	at, err := n.moment(name)
	if err != nil {
		return planner.Table{}, err
	}
	table, err := n.find(name.Path, at)
	if err != nil {
		return planner.Table{}, err
	}
	slot := slices.IndexFunc(n.tables, func(t catalog.Table) bool { return t.Key() == table.Key() })
	if slot < 0 {
		slot, n.tables = len(n.tables), append(n.tables, table)
	}
	return planner.Table{Slot: slot, Catalog: table.Catalog, Schema: table.Schema(), Name: table.Name()}, nil
}

// moment works out a table's AT. A statement that has no value for it yet is described as of now.
func (n *names) moment(name *sqltree.Table) (at connector.Moment, err error) {
	if name.At == nil {
		return at, nil
	}
	value := sqltree.Expr(sqltree.CastTo(name.At, "VARCHAR"))
	if name.AtTime {
		value = sqltree.CastTo(sqltree.NewCall("epoch_us", sqltree.CastTo(name.At, "TIMESTAMPTZ")), "VARCHAR")
	}
	ctx, cancel := withBindTimeout(n.ctx)
	defer cancel()
	rows, err := n.kernel.Rows(ctx, n.settings, sqltree.Print(sqltree.SelectFrom(nil, sqltree.Coalesce(value, sqltree.String("")))).Fill(nil))
	switch {
	case n.describes && (err != nil || len(rows) != 1 || rows[0][0] == ""):
		return at, nil
	case err != nil:
		return at, err
	case len(rows) != 1 || rows[0][0] == "":
		return at, fault.User.Errorf("AT needs one version or one time, and not NULL")
	case !name.AtTime:
		return connector.Moment{Version: rows[0][0]}, nil
	}
	at.ByTime = true
	at.UnixMicros, err = strconv.ParseInt(rows[0][0], 10, 64)
	return at, err
}

func (n *names) TableNames(schemaPath []string) ([]string, error) {
	n.listed = true
	place, err := n.lookup.Schema(schemaPath...)
	if err != nil {
		return nil, err
	}
	return n.Coordinator.TableNames(n.ctx, place)
}

func (n *names) ColumnName(expression string) (string, error) {
	return n.kernel.ColumnName(n.ctx, expression)
}
