package coordinator

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/federated"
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
	// lookups are all that resolving took from the catalog, unless it is unrepeatable.
	lookups []namedTable
	// unrepeatable says that the same lookups may give another query.
	unrepeatable bool
	// lists says that it reads a listing, which depends on who asks.
	lists bool
	// uses names the stored rows that stand for some of its work.
	uses []string
}

// A pinned table is some snapshot of it.
type pinned struct {
	table    catalog.Table
	snapshot *connector.Snapshot
}

// snapshotsByNode has tables that are not looked up.
type snapshotsByNode map[*sqltree.Table]pinned

// slotOf adds a slot if there is none for these rows. A nil snapshot is the one that the lookup will give.
func (q *query) slotOf(p pinned) int {
	for slot, table := range q.tables {
		if snapshot := q.snapshots[slot]; table.Key() == p.table.Key() && (snapshot == p.snapshot || snapshot != nil && p.snapshot != nil && snapshot.ID == p.snapshot.ID) {
			return slot
		}
	}
	q.tables, q.snapshots = append(slices.Clip(q.tables), p.table), append(slices.Clip(q.snapshots), p.snapshot)
	return len(q.tables) - 1
}

// using returns a copy of q that is to read some stored rows.
func (q *query) using(use string) *query {
	other := *q
	other.uses = append(slices.Clip(q.uses), use)
	return &other
}

// with returns q as another tree over its slots, without those that are of no more use.
func (q *query) with(tree *sqltree.Query) *query {
	other := *q
	other.tables, other.snapshots = nil, nil
	tree = sqltree.Renumber(tree, func(slot int) int { return other.slotOf(pinned{q.tables[slot], q.snapshots[slot]}) })
	other.Resolved, other.template = q.With(tree), sqltree.Print(tree)
	return &other
}

// A source gives a query's tree. That of a Substrait plan depends on its tables' columns.
type source func(substrait.Catalog) (*sqltree.Query, error)

func fixed(tree *sqltree.Query) source {
	return func(substrait.Catalog) (*sqltree.Query, error) { return tree, nil }
}

func (c *Coordinator) resolve(ctx context.Context, from source, call invocation) (*query, error) {
	n := &names{Coordinator: c, ctx: ctx, invocation: call, q: &query{settings: kernel.Settings{
		TimeZone: call.session.TimeZone, Client: call.session.Client, Context: call.session.context(),
	}}}
	for _, path := range call.mentioned {
		n.lookup.Expect(path)
	}
	tree, err := from(n.describe)
	if err != nil {
		return nil, err
	}
	q := n.q
	n.tree = tree
	if q.Resolved, err = planner.Resolve(tree, n, call.values); err == nil {
		err = sqltree.CheckSize(q.Query)
	}
	if err != nil {
		return nil, err
	}
	if !q.ReadsContext {
		q.settings.Context = nil
	}
	for slot := 0; slot < len(q.tables) && err == nil; slot++ {
		if q.snapshots[slot] == nil {
			q.snapshots[slot], err = n.lookup.Pin(q.tables[slot])
		}
	}
	if err != nil {
		return nil, err
	}
	for _, looked := range n.found {
		snapshot, err := n.lookup.Pin(looked.table)
		if err != nil {
			return nil, err
		}
		q.lookups = append(q.lookups, namedTable{n.owner, looked.table.Object(), access.Select, n.lookup.Current(), looked.path, looked.table.At, looked.table.Location(), snapshot.ID})
	}
	if len(n.embedded) > 0 { // a table that a view reads too has had two slots
		q = q.with(q.Query)
	} else {
		q.template = sqltree.Print(q.Query)
	}
	return c.fillPivots(ctx, q, call)
}

// names implements planner.Names for one query.
type names struct {
	*Coordinator
	invocation
	ctx  context.Context
	tree *sqltree.Query
	// q is what is known so far.
	q     *query
	found []lookedUp
	// embedded has each view's query, in the slots of q.
	embedded map[*query]*planner.Resolved
}

type lookedUp struct {
	path  []string
	table catalog.Table
}

func (n *names) find(path []string, at connector.Moment) (catalog.Table, error) {
	if i := slices.IndexFunc(n.found, func(l lookedUp) bool { return slices.Equal(l.path, path) && l.table.At == at }); i >= 0 {
		return n.found[i].table, nil
	}
	table, err := n.lookup.Table(path)
	if table.At = at; err == nil {
		n.found = append(n.found, lookedUp{path, table})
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
	if r := asView(table); r != nil {
		columns, err := n.columnsOfView(n.ctx, r, n.invocation)
		return substrait.Table{Path: table.Path(), Columns: columns, Largest: func(int) float64 { return math.Inf(1) }}, err
	}
	snapshot, err := n.lookup.Pin(table)
	if err != nil {
		return substrait.Table{}, err
	}
	return substrait.Table{Path: table.Path(), Columns: snapshot.Scan.Columns, Largest: snapshot.Largest}, nil
}

func (n *names) Table(name *sqltree.Table) (_ planner.Table, err error) {
	p, isGiven := n.given[name]
	if name.Query != nil {
		return n.passThrough(name)
	} else if !isGiven && inInformationSchema(name.Path) {
		return n.information(name)
	}
	if !isGiven {
		at, err := n.moment(name)
		if err == nil {
			p.table, err = n.find(name.Path, at)
		}
		if err != nil {
			return planner.Table{}, err
		}
	}
	found := planner.Table{Catalog: p.table.Catalog, Schema: p.table.Schema(), Name: p.table.Name()}
	r := asView(p.table)
	if r == nil || isGiven || name.At != nil { // its snapshot refuses AT
		found.Slot = n.q.slotOf(p)
		if _, isFederated := p.table.Table.(*federated.Table); isFederated {
			found.Hidden, err = n.hiddenOf(p.table)
		}
		return found, err
	}
	view, err := n.expand(n.ctx, r, n.invocation)
	if err == nil {
		found.View = n.embed(view)
	}
	return found, err
}

func (n *names) embed(view *query) *planner.Resolved {
	if n.embedded == nil {
		n.embedded = map[*query]*planner.Resolved{}
	}
	if q := n.q; n.embedded[view] == nil {
		n.embedded[view] = new(view.Resolved)
		n.embedded[view].Query = sqltree.Renumber(view.Query, func(slot int) int { return q.slotOf(pinned{view.tables[slot], view.snapshots[slot]}) })
		if view.hidesTables(n.lookup.Rights) {
			n.embedded[view].Query = shielded(n.embedded[view].Query)
		}
		for _, looked := range view.lookups {
			if !slices.ContainsFunc(q.lookups, looked.isLike) {
				q.lookups = append(q.lookups, looked)
			}
		}
		q.lists = q.lists || view.lists
		q.uses, q.unrepeatable = slices.Compact(append(q.uses, view.uses...)), q.unrepeatable || view.unrepeatable
	}
	return n.embedded[view]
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
	rows, err := n.kernel.Rows(ctx, n.q.settings, sqltree.Print(sqltree.SelectFrom(nil, sqltree.Coalesce(value, sqltree.String("")))).Fill(nil))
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
	return n.listing().tableNames(schemaPath)
}

func (n *names) ColumnName(expression string) (string, error) {
	return n.kernel.ColumnName(n.ctx, expression)
}
