package coordinator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/rewrite"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A materialized view is one as a statement finds it.
type materialized struct {
	*warehouse.Relation
	// definition reads the view's tables as they are now.
	definition   *query
	bound        *binding
	maxStaleness time.Duration
	// layout is nil for a view whose result is stored as it is, which only the whole query can use.
	lowered rewrite.Query
	layout  *rewrite.Layout
	// record is nil unless the stored rows were computed by this same query, from the same columns.
	record *record
	// zone is that of the stored rows, whether or not they are of use.
	zone string
}

// A record says what a view's stored rows were computed from. It is a property of their table.
type record struct {
	Signature string    `json:"signature"`
	TimeZone  string    `json:"time_zone"`
	AsOf      time.Time `json:"as_of"`
	// Inputs are by slot.
	Inputs []input `json:"inputs"`
}

const (
	recordProperty = "roost.refreshed"
	// tablesProperty has the locations of the inputs as JSON, so that a query on others need read no more.
	tablesProperty = "roost.tables"
)

func (c *Coordinator) materialized(ctx context.Context, r *warehouse.Relation, call invocation) (m *materialized, err error) {
	m, call.reuse = &materialized{Relation: r}, false // a view that it reads counts as its definition
	options, err := optionsOf(r.Definition())
	if m.maxStaleness = options.MaxStaleness; err == nil {
		m.definition, m.bound, err = c.definitionOf(ctx, r, call)
	}
	if err != nil {
		return nil, err
	}
	if m.repeatable() {
		if m.lowered, err = c.lower(ctx, m.definition, m.bound); err == nil {
			m.layout = m.lowered.Layout()
		}
		// The view's own columns may fit a table though its hidden ones, such as an INTERVAL to sort by, do not.
		if m.layout != nil && slices.ContainsFunc(m.layout.Types, func(t string) bool { _, err := coltype.Stored(coltype.Parse("", t), false); return err != nil }) {
			m.layout = nil
		}
	}
	if !r.IsStored() {
		return m, nil
	}
	properties, err := r.Properties(ctx)
	var last record
	if json.Unmarshal([]byte(properties[recordProperty]), &last) == nil && last.Signature == m.signature() {
		m.record = &last
	}
	m.zone = last.TimeZone
	return m, err
}

func (c *Coordinator) lower(ctx context.Context, q *query, bound *binding) (rewrite.Query, error) {
	return rewrite.Lower(q.Query, q.rewriteTables(), c.planningKernel(ctx, q, bound))
}

func (q *query) rewriteTables() []rewrite.Table {
	tables := make([]rewrite.Table, len(q.tables))
	for slot, snapshot := range q.snapshots {
		tables[slot] = rewrite.Table{ID: q.tables[slot].Location() + " " + snapshot.ID, Columns: snapshot.Scan.Columns}
	}
	return tables
}

// repeatable reports whether the view's rows depend on nothing but its tables and the time zone.
func (m *materialized) repeatable() bool {
	return m.definition.deterministic() && !m.definition.ReadsContext && !m.definition.unrepeatable
}

// signature changes with anything but the tables' rows that the stored rows depend on, this release's choice of them too.
func (m *materialized) signature() string {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %v", m.definition.template.Text, m.definition.template.Slots)
	for slot, snapshot := range m.definition.snapshots {
		fmt.Fprintf(digest, " %q %q", m.definition.tables[slot].Location(), snapshot.Signature())
	}
	if m.layout != nil {
		fmt.Fprintf(digest, " %q", sqltree.Print(m.lowered.Print(m.layout.Relation, nil, rewrite.Leaves{})).Text)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// zoned matches the types, and the functions, by which a time zone can come into a query.
var zoned = regexp.MustCompile(`(?i)tz|zone|to_timestamp|strptime|uuid_extract_timestamp|variant|json_transform|from_json`)

func (m *materialized) dependsOnZone() bool {
	q := m.definition
	for slot, snapshot := range q.snapshots {
		for _, j := range q.Shown(slot, snapshot.Scan) {
			if column := snapshot.Scan.Columns[j]; column.MixedZones || zoned.MatchString(column.Type) {
				return true
			}
		}
	}
	depends := q.ReadsContext
	sqltree.Inspect(q.Query, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Call:
			depends = depends || zoned.MatchString(n.Name())
		case *sqltree.Type, *sqltree.TypedNull:
			depends = depends || zoned.MatchString(sqltree.Print(n).Fill(nil))
		}
		return !depends
	})
	return depends
}

// A standing is how a view's stored rows relate to its tables now.
type standing struct {
	stored *connector.Snapshot
	// These are by slot. added is nil for a table that is as it was.
	old, added []*connector.Snapshot
}

func (s *standing) grew() bool {
	return slices.ContainsFunc(s.added, func(added *connector.Snapshot) bool { return added != nil })
}

// standing returns nil if the stored rows, with any that are new, do not give the view's. lenient lets max_staleness count.
func (c *Coordinator) standing(ctx context.Context, m *materialized, call invocation, lenient bool) (_ *standing, err error) {
	if m.record == nil || m.record.TimeZone != call.session.TimeZone && m.dependsOnZone() {
		return nil, nil
	}
	s := &standing{}
	if age := time.Since(m.record.AsOf); !lenient || age < 0 || age >= m.maxStaleness {
		if !m.repeatable() {
			return nil, nil
		}
		for slot, was := range m.record.Inputs {
			old, added, ok := was.since(ctx, m.definition.tables[slot], m.definition.snapshots[slot])
			if s.old, s.added = append(s.old, old), append(s.added, added); !ok {
				return nil, nil
			}
		}
		if s.grew() && !m.absorbs(s) {
			return nil, nil
		}
	}
	s.stored, err = call.lookup.Pin(m.storage())
	return s, err
}

// absorbs reports whether the rows for what was added can be put beside those that are stored.
func (m *materialized) absorbs(s *standing) bool {
	if m.layout == nil {
		return false
	}
	var grown []int
	for i, scan := range m.layout.Scans {
		if s.added[scan.Slot] != nil {
			if grown = append(grown, scan.Slot); !m.layout.Grows[i] {
				return false
			}
		}
	}
	return grown != nil && !slices.ContainsFunc(grown[:len(grown)-1], func(slot int) bool { return s.old[slot] == nil })
}

func (m *materialized) storage() catalog.Table {
	return catalog.Table{Catalog: catalog.Default, Table: m.Relation}
}

// stored returns a query, in the slots of q, for some of the stored columns with the types that they were computed in.
func (m *materialized) stored(q *query, s *standing, positions []int, types []string) *sqltree.Query {
	names, kept := make([]string, len(positions)), make([]string, len(positions))
	for i, position := range positions {
		names[i], kept[i] = s.stored.Scan.Columns[position].Name, s.stored.Scan.Columns[position].Type
	}
	tree := rewrite.Select(&sqltree.Scan{Slot: q.slotOf(pinned{m.storage(), s.stored}), Alias: sqltree.Alias{Name: "source"}}, names)
	for i, position := range positions {
		if item := &tree.Body.(*sqltree.Select).Items[i]; kept[i] != types[position] {
			item.Expr = sqltree.CastLike(item.Expr, types[position])
		}
	}
	return tree
}

// increments returns queries, in the slots of q, whose rows together are those that the view's tables have added to it.
//
//	(a + A) x (b + B) = a x b + A x (b + B) + a x B
func (m *materialized) increments(q *query, s *standing, positions []int) (queries []*sqltree.Query) {
	relation := algebra.Relation{Node: m.layout.Node}
	for _, position := range positions {
		relation.Columns = append(relation.Columns, m.layout.Columns[position])
	}
	for i, grown := range m.layout.Scans {
		if !s.grew() || s.added[grown.Slot] == nil {
			continue
		}
		queries = append(queries, m.lowered.Print(relation, nil, rewrite.Leaves{Slot: func(scan *algebra.Scan) int {
			snapshot := m.definition.snapshots[scan.Slot]
			if scan == grown {
				snapshot = s.added[scan.Slot]
			} else if slices.Index(m.layout.Scans, scan) < i && s.added[scan.Slot] != nil {
				snapshot = s.old[scan.Slot]
			}
			return q.slotOf(pinned{m.definition.tables[scan.Slot], snapshot})
		}}))
	}
	return queries
}

// newRows returns the increments, with all the stored columns.
func (m *materialized) newRows(s *standing) *query {
	q := new(*m.definition)
	return q.with(unionAll(m.increments(q, s, firstPositions(len(m.layout.Columns)))))
}

func firstPositions(n int) []int {
	positions := make([]int, n)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

func unionAll(queries []*sqltree.Query) *sqltree.Query {
	if len(queries) == 1 {
		return queries[0]
	}
	return &sqltree.Query{Body: &sqltree.SetOp{Operator: algebra.UnionAll, Operands: queries}}
}

// answer returns q, lowered as it is, with the view's rows in place of what they stand for in a relation. It is nil if that is nothing.
func (m *materialized) answer(q *query, lowered rewrite.Query, r algebra.Relation, names []string, s *standing) *query {
	r, used := lowered.Onto(r, m.layout.Stored, s.grew())
	if !used {
		return nil
	}
	q = q.using(m.describeUse(s))
	return q.with(lowered.Print(r, names, rewrite.Leaves{Rows: func(positions []int) *sqltree.Query {
		return unionAll(append([]*sqltree.Query{m.stored(q, s, positions, m.layout.Types)}, m.increments(q, s, positions)...))
	}}))
}

// whole returns q as the stored result of a view that has no layout.
func (c *Coordinator) whole(ctx context.Context, m *materialized, q *query, names []string, s *standing) (*query, error) {
	_, types, err := c.binder.describe(ctx, m.definition, "", "")
	if err != nil {
		return nil, err
	}
	q = q.using(m.describeUse(s))
	tree := m.stored(q, s, firstPositions(len(types)), types)
	for i, name := range names {
		tree.Body.(*sqltree.Select).Items[i].Name = name
	}
	if m.definition.Ordered() {
		tree.OrderBy = []sqltree.Order{{Expr: &sqltree.Column{Path: []string{"source", s.stored.Scan.Columns[len(types)].Name}}}}
	}
	return q.with(tree), nil
}

func (m *materialized) describeUse(s *standing) string {
	use, rows := "the materialized view "+m.storage().String(), int64(0)
	for _, added := range s.added {
		if added != nil {
			rows += added.Rows()
		}
	}
	if s.grew() {
		return fmt.Sprintf("%s, with %s rows that its tables have gained", use, humanize.Comma(rows))
	}
	return use
}

func (b *binding) names() []string {
	names := make([]string, b.Schema.NumFields())
	for i, field := range b.Schema.Fields() {
		names[i] = field.Name
	}
	return names
}

// readMaterialized returns the query that stands for a view that is read by its name.
func (c *Coordinator) readMaterialized(ctx context.Context, r *warehouse.Relation, call invocation) (*query, error) {
	m, err := c.materialized(ctx, r, call)
	if err != nil {
		return nil, err
	}
	q := new(*m.definition)
	q.unrepeatable = q.unrepeatable || m.maxStaleness > 0
	switch s, err := c.standing(ctx, m, call, true); {
	case s == nil || err != nil:
		return q, err
	case m.layout == nil:
		q.Resolved = planner.Resolved{} // whatever it called has been evaluated
		return c.whole(ctx, m, q, m.bound.names(), s)
	default:
		return cmp.Or(m.answer(q, m.lowered, m.lowered.Relation, m.bound.names(), s), q), nil
	}
}
