package coordinator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/rewrite"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// refresh counts the rows that it writes.
func (w *writer) refresh(path []string) error {
	began := time.Now()
	r, err := w.existing(path, sqlwrite.MaterializedKind, false)
	if err != nil {
		return err
	}
	m, err := w.materialized(w.ctx, r, w.call)
	if err == nil && m.zone != "" && m.zone != w.call.session.TimeZone {
		w.call.session.TimeZone = m.zone
		if err = w.look(); err == nil {
			m, err = w.materialized(w.ctx, r, w.call)
		}
	}
	if err == nil {
		err = cmp.Or(w.checkStorable(m), w.settle(m.definition))
	}
	if err != nil {
		return err
	}
	s, err := w.standing(w.ctx, m, w.call, false)
	if err != nil {
		return err
	}
	var t target
	if s != nil && !s.grew() {
		t, err = open(w.ctx, r)
	} else {
		t, err = w.recompute(m, s, path)
	}
	if err != nil {
		return err
	}
	made, locations := record{Signature: m.signature(), TimeZone: w.call.session.TimeZone, AsOf: began}, []string{}
	for slot, table := range m.definition.tables {
		made.Inputs, locations = append(made.Inputs, inputOf(w.ctx, table, m.definition.snapshots[slot])), append(locations, table.Location())
	}
	encoded, _ := json.Marshal(made) // they have nothing that JSON lacks
	tables, _ := json.Marshal(locations)
	w.txn.SetProperties(t.Table, map[string]string{recordProperty: string(encoded), tablesProperty: string(tables)})
	return nil
}

// lossyTypes would not come back from a table as they went in.
var lossyTypes = regexp.MustCompile(`\bVARIANT\b`)

func (w *writer) checkStorable(m *materialized) error {
	q := m.definition
	collates, namesSession := false, false
	sqltree.Inspect(q.Query, func(n sqltree.Node) bool {
		var name string
		switch n := n.(type) {
		case *sqltree.Collate:
			collates = true
		case *sqltree.Call:
			name = n.Name()
		case *sqltree.Column:
			name = sqltext.Fold(strings.Join(n.Path, "."))
		}
		isColumn := slices.ContainsFunc(q.snapshots, func(s *connector.Snapshot) bool { _, has := connector.Positions(s.Scan.Columns)[name]; return has })
		_, isCall := n.(*sqltree.Call)
		namesSession = namesSession || kernel.ReadsContext(name) && !kernel.ReadsClock(name) && (isCall || !isColumn)
		return true
	})
	_, types, err := w.binder.describe(w.ctx, q, "", "")
	switch {
	case err != nil:
		return err
	case collates:
		return fault.Unsupported.Errorf("a materialized view cannot have COLLATE, since a table does not keep it")
	case slices.ContainsFunc(types, lossyTypes.MatchString):
		return fault.Unsupported.Errorf("a materialized view cannot have a VARIANT; cast it to JSON")
	case namesSession || q.lists:
		return fault.User.Errorf("a materialized view cannot ask for the user or the schema, or list tables, since all sessions share its rows")
	case !m.repeatable() && m.maxStaleness == 0:
		return fault.User.Errorf("this view reads the clock, a random value, the offset of a TIMETZ or a table without versions, so its stored rows would always be stale; allow that WITH (max_staleness = '1h')")
	}
	return nil
}

// settle waits until the versions of a query's files can be trusted. Files that come meanwhile are left for later.
func (w *writer) settle(q *query) error {
	q.snapshots = slices.Clone(q.snapshots)
	for slot, first := range q.snapshots {
		if clusterpb.Settled(first.Scan.Splits) {
			continue
		}
		wanted := map[string]bool{}
		for _, split := range first.Scan.Splits {
			wanted[split.Identity()] = true
		}
		later, err := w.settled(w.ctx, q.tables[slot], first, func(split *clusterpb.Split) bool { return wanted[split.Identity()] })
		if err != nil {
			return err
		} else if len(later.Scan.Splits) != len(first.Scan.Splits) || later.Signature() != first.Signature() {
			return fault.Conflict.Errorf("%s changed while it was being read; run the statement again", q.tables[slot])
		}
		q.snapshots[slot] = later
	}
	return nil
}

// recompute writes a view's rows: from those that are stored and those that are new if s is set, and else from all.
func (w *writer) recompute(m *materialized, s *standing, path []string) (t target, err error) {
	q, appends := w.storedRows(m, s)
	bound, err := w.binder.bind(w.ctx, q)
	if err != nil {
		return t, err
	}
	l, err := w.loadOf(q, bound)
	if err != nil {
		return t, err
	}
	visible := m.bound.names()
	if m.layout != nil {
		visible = visible[:m.layout.Visible]
	}
	taken := map[string]bool{}
	for i := range l.fields {
		if l.fields[i].Name = fmt.Sprint("_roost_", i+1); i < len(visible) && !taken[sqltext.Fold(visible[i])] && !strings.HasPrefix(visible[i], "_roost_") {
			l.fields[i].Name, taken[sqltext.Fold(visible[i])] = visible[i], true
		}
	}
	if m.record != nil {
		t, err = open(w.ctx, m.Relation)
	} else if t.columns, err = newColumns(l.fields); err == nil {
		t, err = w.create(path, t.columns, m.Definition())
	}
	if err != nil {
		return t, err
	}
	var edit warehouse.Edit
	if !appends {
		edit.Removed = t.Paths()
	}
	if edit.Written, w.count, err = w.storeAs(t, l, t.fedInOrder(), ""); err == nil {
		err = w.apply(t, edit)
	}
	if err != nil {
		return t, err
	}
	r, err := w.txn.Relation(t.Schema(), t.Name())
	if err != nil {
		return t, err
	}
	return open(w.ctx, r)
}

// storedRows returns the query for a view's table, and whether its rows go beside those that are there.
func (w *writer) storedRows(m *materialized, s *standing) (_ *query, appends bool) {
	q := new(*m.definition)
	switch {
	case m.layout == nil && q.Ordered():
		return q.with(sqltree.SelectFrom(&sqltree.Derived{Query: q.Query}, &sqltree.Star{}, sqltree.RowNumber())), false
	case m.layout == nil:
		return q, false
	case s != nil && !m.layout.Grouped():
		return m.newRows(s), true
	case s != nil:
		if merged := m.answer(q, m.lowered, m.layout.Relation, nil, s); merged != nil {
			return merged, false
		}
	}
	return q.with(m.lowered.Print(m.layout.Relation, nil, rewrite.Leaves{})), false
}

var showMaterializedCommand = &command{
	columnsOf("schema VARCHAR", "name VARCHAR", "state VARCHAR", "refreshed_at TIMESTAMPTZ", "stored_rows BIGINT", "max_staleness VARCHAR", "time_zone VARCHAR", "definition VARCHAR"),
	(*Coordinator).showMaterialized,
}

func (c *Coordinator) showMaterialized(ctx context.Context, call invocation) (rows [][]sqltree.Expr, err error) {
	views, err := call.txn.Relations("", warehouse.Materialized)
	for _, r := range slices.DeleteFunc(views, call.hides) {
		null := sqltree.Null()
		row := []sqltree.Expr{sqltree.String(r.Schema()), sqltree.String(r.Name()), null, null, null, null, null, sqltree.String(r.Definition().SQL)}
		state, err := c.describeMaterialized(ctx, r, call, row)
		if err != nil {
			state = "broken: " + err.Error()
		}
		if !call.seesInside(r) {
			row[4], row[7] = null, null
		}
		row[2], rows = sqltree.String(state), append(rows, row)
	}
	return rows, err
}

func (c *Coordinator) describeMaterialized(ctx context.Context, r *warehouse.Relation, call invocation, row []sqltree.Expr) (state string, err error) {
	m, err := c.materialized(ctx, r, call)
	if err != nil {
		return "", err
	}
	stored, err := call.lookup.Pin(m.storage())
	if err != nil {
		return "", err
	}
	if row[4] = sqltree.Int(stored.Rows()); m.record != nil {
		row[3] = sqltree.String(m.record.AsOf.UTC().Format("2006-01-02 15:04:05.999999Z"))
	}
	if m.maxStaleness > 0 {
		row[5] = sqltree.String(m.maxStaleness.String())
	}
	if m.dependsOnZone() {
		row[6] = sqltree.String(m.zone)
	}
	switch s, err := c.standing(ctx, m, call, false); {
	case s == nil:
		return "stale", err
	case s.grew():
		return "behind", err
	default:
		return "fresh", err
	}
}
