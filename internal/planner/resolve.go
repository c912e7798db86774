package planner

import (
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/presto"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A Table is what a name resolved to.
type Table struct {
	// Slot is the same for every mention of one table in a query.
	Slot                  int
	Catalog, Schema, Name string
	// View, if set, stands for it instead of a slot. Its scans have the query's slots.
	View *Resolved
	// Hidden names the columns that * leaves out.
	Hidden []string
}

// Names answers what Resolve cannot work out from the tree.
type Names interface {
	// Table is given a name whose At, if it has one, is resolved and has no subquery.
	Table(name *sqltree.Table) (Table, error)
	// TableNames lists a schema, or the current one for an empty path.
	TableNames(schemaPath []string) ([]string, error)
	// ColumnName is the kernel's name for a column that has no alias.
	ColumnName(expression string) (string, error)
}

// A Resolved query has no name left that the kernel would look up in its own
// catalog or on disk, and gives the columns of the original the same names.
type Resolved struct {
	Query *sqltree.Query
	Mentions
	// ReadsContext says that the query may ask for the time, the user or the schema.
	ReadsContext bool
	// ReadsOwnClock says that it reads a clock that cannot be fixed, so two
	// kernels may disagree on what is constant in it.
	ReadsOwnClock bool
	// ReadsClock says that it may ask the context for the time.
	ReadsClock bool
	// Volatile says that it has a random function or a sample.
	Volatile bool
	// NamesZonedTime says that it has the type TIMETZ, or may.
	NamesZonedTime bool

	// randomInAny says that an IN, ANY or ALL subquery has a volatile call.
	randomInAny bool
	// hasLambdas says that it has a lambda, or may.
	hasLambdas bool
}

// Resolve replaces tables by scans, parameters by their values, and Presto's
// functions by the kernel's. Parameters that have no value stay.
//
//	WITH c AS (FROM t) SELECT main.u.x + $1 FROM c, main.u
//
//	WITH cte_1 AS (FROM <0> AS t)
//	SELECT u.x + 7 AS "(main.u.x + $1)" FROM cte_1 AS c, <1> AS u
//
// CTEs get new names. Should the kernel ever scope one differently from us, it
// then finds nothing, instead of a file or a system view of that name.
func Resolve(q *sqltree.Query, names Names, values map[string]sqltree.Expr) (Resolved, error) {
	r := &resolver{names: names, values: values, root: q}
	r.Query = r.query(q, scope{}, nil)
	if r.hasLambdas && r.err == nil {
		r.err = sqltree.CheckLambdas(r.Query)
	}
	if r.err != nil {
		return Resolved{}, r.err
	}
	r.Mentions = mentionsIn(r.Query)
	r.Volatile = r.Volatile || algebra.Volatile(r.Query)
	return r.Resolved, nil
}

// Include adds what a part of the query does.
func (r *Resolved) Include(part Resolved) {
	r.ReadsContext, r.ReadsOwnClock, r.ReadsClock = r.ReadsContext || part.ReadsContext, r.ReadsOwnClock || part.ReadsOwnClock, r.ReadsClock || part.ReadsClock
	r.Volatile, r.NamesZonedTime, r.randomInAny = r.Volatile || part.Volatile, r.NamesZonedTime || part.NamesZonedTime, r.randomInAny || part.randomInAny
	r.hasLambdas = r.hasLambdas || part.hasLambdas
}

// With returns a query that is written otherwise, but calls no more than r does.
func (r Resolved) With(tree *sqltree.Query) Resolved {
	r.Query, r.Mentions = tree, mentionsIn(tree)
	return r
}

// Ordered reports whether the order of the query's rows means something.
func (r Resolved) Ordered() bool { return sorts(r.Query) }

type resolver struct {
	Resolved
	names  Names
	values map[string]sqltree.Expr
	root   *sqltree.Query
	// hidden has, by scan, the hidden columns that it shows because the query names one.
	hidden   map[*sqltree.Scan][]string
	ctes     int
	expander presto.Expander
	// embedded counts the queries in the views that have been written out.
	embedded int
	err      error // the first
}

// A scope is what is visible at a point of the query, the innermost last.
type scope struct {
	ctes   []cte
	tables []visibleTable
}

type cte struct{ name, renamed string }

// A visibleTable has no alias, so its columns may be qualified by its schema.
type visibleTable struct {
	Table
	node  *sqltree.Table
	alias string
}

func (s scope) with(c cte) scope {
	s.ctes = append(slices.Clip(s.ctes), c)
	return s
}

func (s scope) findCTE(t *sqltree.Table) (renamed []string, found bool) {
	path := t.Path
	// "recurring.c" is the whole of a recursive CTE that has a key.
	if t.IsTarget || len(path) > 2 || len(path) == 2 && !sameName(path[0], "recurring") {
		return nil, false
	}
	last := len(path) - 1
	for _, c := range slices.Backward(s.ctes) {
		if sameName(c.name, path[last]) {
			return append(slices.Clone(path[:last]), c.renamed), true
		}
	}
	return nil, false
}

func sameName(a, b string) bool { return sqltext.Fold(a) == sqltext.Fold(b) }

func (r *resolver) keep(err error) {
	if r.err == nil {
		r.err = err
	}
}

// query resolves q. self is set when q is the definition of a recursive CTE.
func (r *resolver) query(q *sqltree.Query, s scope, self *cte) *sqltree.Query {
	with := slices.Clone(q.With)
	for i, definition := range with {
		r.ctes++
		c := cte{definition.Name, fmt.Sprintf("cte_%d", r.ctes)}
		var recursion *cte
		if definition.Recursive {
			recursion = &c
		}
		with[i].Name, with[i].Query = c.renamed, r.query(definition.Query, s, recursion)
		with[i].Key = slices.Clone(definition.Key)
		for k, key := range definition.Key {
			with[i].Key[k].Expr = r.node(key.Expr, s).(sqltree.Expr)
		}
		s = s.with(c)
	}
	if block, ok := q.Body.(*sqltree.Select); ok {
		s = r.enter(block.From, s)
	}

	rest := q
	if len(with) > 0 {
		rest = new(*q)
		rest.With = nil
	}
	rest = sqltree.Map(rest, func(child sqltree.Node) sqltree.Node {
		if union, ok := child.(*sqltree.SetOp); ok && self != nil {
			anchor, step := r.query(union.Operands[0], s, nil), r.query(union.Operands[1], s.with(*self), nil)
			return &sqltree.SetOp{Operator: union.Operator, Operands: []*sqltree.Query{anchor, step}}
		}
		return r.node(child, s)
	})
	if len(with) > 0 {
		rest.With = with
	}
	return rest
}

// enter adds the tables of a FROM clause to the scope.
func (r *resolver) enter(from sqltree.Relation, s scope) scope {
	var tables []visibleTable
	var collect func(sqltree.Relation)
	collect = func(relation sqltree.Relation) {
		switch relation := relation.(type) {
		case *sqltree.Join:
			collect(relation.Left)
			collect(relation.Right)
		case *sqltree.Table:
			if _, isCTE := s.findCTE(relation); !isCTE && relation.Alias.Name == "" && r.err == nil {
				tables = append(tables, visibleTable{r.lookUp(relation), relation, relation.Path[len(relation.Path)-1]})
			}
		}
	}
	collect(from)
	// FROM a.t, b.t is allowed, but two subqueries cannot both be called t.
	for i, t := range tables {
		if slices.ContainsFunc(tables, func(o visibleTable) bool {
			return sameName(o.Name, t.Name) && (o.Schema != t.Schema || o.Catalog != t.Catalog)
		}) {
			tables[i].alias = t.Catalog + "." + t.Schema + "." + t.Name
		}
	}
	s.tables = append(slices.Clip(s.tables), tables...)
	return s
}

func (r *resolver) node(n sqltree.Node, s scope) sqltree.Node {
	if r.err != nil {
		return n
	}
	children := func(child sqltree.Node) sqltree.Node { return r.node(child, s) }
	r.Volatile = r.Volatile || sqltree.Samples(n)
	switch n := n.(type) {
	case *sqltree.Type:
		name := sqltext.Fold(n.Path[len(n.Path)-1])
		r.NamesZonedTime = r.NamesZonedTime || name == "timetz" || name == "time with time zone"
	case *sqltree.Query:
		return r.query(n, s, nil)
	case *sqltree.Select:
		return r.hide(r.keepNames(n, sqltree.Map(n, children)))
	case *sqltree.Table:
		return r.table(n, s)
	case *sqltree.ShowTables:
		return r.showTables(n)
	case *sqltree.TableFunction:
		f := *n
		f.Call = sqltree.Map(n.Call, children)
		return &f
	case *sqltree.Parameter:
		if value := r.values[n.Name]; value != nil {
			return value
		}
	case *sqltree.Lambda:
		r.hasLambdas = true
	case *sqltree.Column:
		return r.column(n, s)
	case *sqltree.Subquery:
		r.randomInAny = r.randomInAny || n.Value != nil && algebra.Volatile(n.Query)
		return guardScalars(sqltree.Map(n, children), false)
	case *sqltree.Call:
		return r.call(n, children)
	}
	return sqltree.Map(n, children)
}

func (r *resolver) table(t *sqltree.Table, s scope) sqltree.Relation {
	alias := t.Alias
	if alias.Name == "" {
		alias.Name = t.Path[len(t.Path)-1]
	}
	if renamed, isCTE := s.findCTE(t); isCTE {
		if t.At != nil {
			r.keep(fault.User.Errorf("%s is a CTE, which has no history for AT to read", alias.Name))
		}
		return &sqltree.Table{Path: renamed, Alias: alias, Sample: t.Sample}
	}
	for _, visible := range s.tables {
		if visible.node == t {
			alias.Name = visible.alias
		}
	}
	found := r.lookUp(t)
	if found.View != nil {
		return &sqltree.Derived{Query: r.embed(found.View), Alias: alias, Sample: t.Sample}
	}
	return r.scan(&sqltree.Scan{Slot: found.Slot, Alias: alias, Sample: t.Sample}, found.Hidden)
}

const maxEmbedded = 2000

// embed gives a view's CTEs names that no other use of it has.
func (r *resolver) embed(view *Resolved) *sqltree.Query {
	r.Include(*view)
	r.ctes++
	suffix := fmt.Sprint("_", r.ctes)
	var visit func(n sqltree.Node) sqltree.Node
	visit = func(n sqltree.Node) sqltree.Node {
		switch n := sqltree.Map(n, visit).(type) {
		case *sqltree.Table:
			renamed := *n
			renamed.Path = slices.Clone(n.Path)
			renamed.Path[len(n.Path)-1] += suffix
			return &renamed
		case *sqltree.Query:
			if r.embedded++; r.embedded > maxEmbedded {
				r.keep(fault.User.Errorf("the query has more than %d subqueries with its views written out", maxEmbedded))
			}
			renamed := *n
			renamed.With = slices.Clone(n.With)
			for i := range renamed.With {
				renamed.With[i].Name += suffix
			}
			return &renamed
		default:
			return n
		}
	}
	return visit(view.Query).(*sqltree.Query)
}

func (r *resolver) lookUp(t *sqltree.Table) (table Table) {
	if t.At != nil {
		varies := algebra.Volatile(sqltree.SelectFrom(nil, t.At))
		sqltree.Inspect(t.At, func(n sqltree.Node) bool {
			_, isQuery := n.(*sqltree.Query)
			varies = varies || isQuery
			return true
		})
		if varies {
			r.keep(fault.User.Errorf("AT takes a constant, such as AT (VERSION => 123) or AT (TIMESTAMP => '2026-01-31 12:00')"))
		}
		t = &sqltree.Table{Path: t.Path, At: r.node(t.At, scope{}).(sqltree.Expr), AtTime: t.AtTime}
	}
	if t.Query != nil {
		t = &sqltree.Table{Path: t.Path, Query: r.node(t.Query, scope{}).(sqltree.Expr)}
	}
	if r.err == nil {
		table, r.err = r.names.Table(t)
	}
	return table
}

func (r *resolver) showTables(show *sqltree.ShowTables) sqltree.Relation {
	names, err := r.names.TableNames(show.From)
	r.keep(err)
	rows := make([][]sqltree.Expr, len(names))
	for i, name := range names {
		rows[i] = []sqltree.Expr{sqltree.String(name)}
	}
	return &sqltree.Derived{Query: sqltree.Rows([]sqltree.RowColumn{{Name: "name", Type: "VARCHAR"}}, rows)}
}

// column drops a catalog and schema, which a scan does not have.
func (r *resolver) column(c *sqltree.Column, s scope) sqltree.Expr {
	r.ReadsContext = r.ReadsContext || kernel.ReadsContext(sqltext.Fold(c.Path[len(c.Path)-1]))
	r.ReadsClock = r.ReadsClock || kernel.IsClockWord(sqltext.Fold(c.Path[len(c.Path)-1]))
	if len(c.Path) < 3 {
		return c
	}
	for _, t := range slices.Backward(s.tables) {
		for _, qualifier := range [][]string{{t.Catalog, t.Schema, t.Name}, {t.Catalog, t.Name}, {t.Schema, t.Name}} {
			if len(c.Path) > len(qualifier) && slices.EqualFunc(c.Path[:len(qualifier)], qualifier, sameName) {
				return &sqltree.Column{Path: append([]string{t.alias}, c.Path[len(qualifier):]...)}
			}
		}
	}
	return c
}

func (r *resolver) call(c *sqltree.Call, resolve func(sqltree.Node) sqltree.Node) sqltree.Expr {
	macro, err := presto.Recognize(c)
	if r.keep(err); macro != nil {
		expanded, err := r.expander.Expand(sqltree.Map(macro, resolve))
		r.keep(err)
		r.hasLambdas = true
		return expanded
	}
	c = sqltree.Map(c, resolve)
	name := c.Name()
	r.ReadsOwnClock = r.ReadsOwnClock || name == "age" && len(c.Args) < 2
	if kernel.ReadsContext(name) {
		r.ReadsContext, r.ReadsClock = true, r.ReadsClock || kernel.ReadsClock(name)
		if len(c.Path) > 1 && len(c.Args) == 0 && name != "ago" {
			return sqltree.NewCall(name) // a schema would get past the macro that hides it
		}
	}
	return guardSize(c)
}

// keepNames gives each column that resolving changed the name it would have had.
func (r *resolver) keepNames(before, after *sqltree.Select) *sqltree.Select {
	for i, item := range before.Items {
		if item.Name == "" && item.Expr != after.Items[i].Expr && namedAfterItsText(item.Expr) && r.err == nil {
			after.Items[i].Name, r.err = r.names.ColumnName(sqltree.Print(item.Expr).Fill(nil))
		}
	}
	return after
}

func namedAfterItsText(e sqltree.Expr) bool {
	if _, isColumn := e.(*sqltree.Column); isColumn {
		return false
	}
	expands := false
	sqltree.Inspect(e, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Star:
			expands = true
		case *sqltree.Form:
			return n.Keyword != "UNPACK"
		case *sqltree.Query:
			return false
		}
		return true
	})
	return !expands
}
