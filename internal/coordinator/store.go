package coordinator

import (
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A target is a table that is written to.
type target struct {
	*warehouse.Table
	columns []warehouse.Column
}

// position returns -1 for a name that is not a column's.
func (t target) position(name string) int { return positionIn(t.columns, name) }

func positionIn(columns []warehouse.Column, name string) int {
	return slices.IndexFunc(columns, func(c warehouse.Column) bool { return sqltext.Fold(c.Name) == sqltext.Fold(name) })
}

// positions finds each of some columns, or all for nil.
func (t target) positions(names []string) ([]int, error) { return t.positionsFor(names, -1) }

// positionsFor is positions for so many values.
func (t target) positionsFor(names []string, values int) ([]int, error) {
	return positionsIn(t.Schema()+"."+t.Name(), t.columns, names, values)
}

// positionsIn takes any number of values for a count below 0.
func positionsIn(table string, columns []warehouse.Column, names []string, values int) (positions []int, err error) {
	all := make([]string, len(columns))
	for j, column := range columns {
		all[j] = column.Name
	}
	if names == nil {
		names = all
	}
	seen := map[int]bool{}
	for _, name := range names {
		j := positionIn(columns, name)
		if j < 0 {
			return nil, fault.User.Errorf("%s has no column %q%s", table, name, spelling.Hint(name, all))
		} else if seen[j] {
			return nil, fault.User.Errorf("the column %q is given twice", name)
		}
		positions, seen[j] = append(positions, j), true
	}
	if values >= 0 && values != len(positions) {
		return nil, fault.User.Errorf("the insert into %s is for %d columns, but has %d values", table, len(positions), values)
	}
	return positions, nil
}

// relation is nil for the zero target.
func (t target) relation() *warehouse.Relation {
	if t.Table == nil {
		return nil
	}
	return t.Relation
}

func (t target) inCatalog() catalog.Table {
	return catalog.Table{Catalog: catalog.Default, Table: t.Relation}
}

// A load is a bound query whose rows are to be stored.
type load struct {
	*query
	bound *binding
	// fields are its columns, with the types in which they leave it.
	fields []parquet.Field
}

func (w *writer) load(from source, given snapshotsByNode) (l load, err error) {
	call := w.call
	call.given = given
	if l.query, l.bound, err = w.bindWith(w.ctx, from, call); err != nil {
		return l, err
	}
	for _, table := range l.tables {
		if r, ok := table.Table.(*warehouse.Relation); ok {
			w.txn.Copy(r)
		}
	}
	l.query, l.bound = w.ontoViews(w.ctx, l.query, l.bound, call)
	return w.loadOf(l.query, l.bound)
}

func (w *writer) loadOf(q *query, bound *binding) (l load, err error) {
	l = load{query: q, bound: bound}
	_, types, err := w.binder.describe(w.ctx, q, bound.Before, bound.After)
	for i, t := range types {
		l.fields = append(l.fields, coltype.Parse(bound.Schema.Field(i).Name, t))
	}
	return l, err
}

// A feed has, by a table's column, the query's columns that give its values. One that is not in it takes its default.
type feed map[int][]int

// inOrder feeds the columns at some positions from a query's, one for one.
func inOrder(positions []int) feed {
	f := feed{}
	for i, j := range positions {
		f[j] = []int{i}
	}
	return f
}

func (t target) fedInOrder() feed {
	positions, _ := t.positions(nil) // they are all there
	return inOrder(positions)
}

// newWrite describes files for the table's columns. With a nil feed it describes none.
func (w *writer) newWrite(t target, fields []parquet.Field, f feed, after string) (*clusterpb.Write, error) {
	var values []string
	for j := 0; j < len(t.columns) && f != nil; j++ {
		from, isFed := f[j]
		sources := make([]coltype.Source, len(from))
		for k, i := range from {
			sources[k] = coltype.Source{Name: connector.StoredName(i), Type: fields[i]}
		}
		value, err := coltype.Exact(t.columns[j].Field, sources...)
		if !isFed && t.columns[j].Initial != "" {
			value, err = w.defaultValue(t.columns[j])
		}
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	write, err := w.txn.NewWrite(t.Table, t.columns, values, after)
	if err == nil {
		write.Columns = int32(len(fields))
	}
	return write, err
}

func (w *writer) defaultOf(column warehouse.Column) (sqltree.Expr, error) {
	if column.Initial == "" {
		return sqltree.Null(), nil
	}
	var tree *sqltree.Query
	s, err := w.parseStored(w.ctx, "SELECT ("+column.Initial+"\n)")
	if err == nil {
		tree, err = s.query(nil)
	}
	if err != nil {
		return nil, fmt.Errorf("the default of %q: %w", column.Name, err)
	}
	if block, ok := tree.Body.(*sqltree.Select); ok {
		return block.Items[0].Expr, nil
	}
	return nil, fault.User.Errorf("the default of %q is not an expression", column.Name)
}

// defaultValue returns SQL for a column's default, which must read no table.
func (w *writer) defaultValue(column warehouse.Column) (string, error) {
	e, err := w.defaultOf(column)
	if err != nil {
		return "", err
	}
	q, _, err := w.bind(w.ctx, fixed(sqltree.SelectFrom(nil, e)), w.call)
	if err == nil && len(q.tables) > 0 {
		err = fault.User.Errorf("it reads a table")
	}
	var types []string
	if err == nil {
		_, types, err = w.binder.describe(w.ctx, q, "", "")
	}
	if err != nil {
		return "", fmt.Errorf("the default of %q: %w", column.Name, err)
	}
	// The list has it evaluated once for each row, however often the conversion looks at it.
	value, err := coltype.Exact(column.Field, coltype.Source{Name: "initial", Type: coltype.Parse("", types[0])})
	return fmt.Sprintf("list_transform([%s], lambda initial: %s)[1]", sqltree.Print(q.Query.Body.(*sqltree.Select).Items[0].Expr).Fill(nil), value), err
}

// store runs a load as the workers are told to write it, and returns the files and how many rows it had.
func (w *writer) store(l load, write *clusterpb.Write) (files []*clusterpb.WrittenFile, rows int64, err error) {
	call := w.call
	call.reuse = false
	_, q, err := w.planBound(w.ctx, l.query, l.bound, call)
	if err != nil {
		return nil, 0, err
	}
	if q.Write = write; q.Context == nil {
		q.Context = call.session.context()
	}
	reports, err := w.scheduler.Measure(w.ctx, q)
	if err != nil {
		return nil, 0, err
	}
	for _, task := range reports[len(reports)-1].Tasks {
		files, rows = append(files, task.Files...), rows+task.Rows
	}
	return files, rows, nil
}

// storeAs is store for a load that feeds a table.
func (w *writer) storeAs(t target, l load, f feed, after string) ([]*clusterpb.WrittenFile, int64, error) {
	write, err := w.newWrite(t, l.fields, f, after)
	if err != nil {
		return nil, 0, err
	}
	return w.store(l, write)
}

// add appends a load's rows to a table.
func (w *writer) add(t target, l load, f feed, returning sqlwrite.Returning) error {
	files, rows, err := w.storeAs(t, l, f, "")
	if err != nil {
		return err
	}
	if w.count += rows; returning.Result != nil {
		err = w.returning(t, files, returning)
	}
	if err != nil {
		return err
	}
	return w.apply(t, warehouse.Edit{Written: files})
}

// returning starts a query on the files that a statement has written. It first runs it
// to its end, since an error in it must not come after the commit.
func (w *writer) returning(t target, files []*clusterpb.WrittenFile, r sqlwrite.Returning) error {
	snapshot, err := t.SnapshotOf(w.ctx, files)
	if err != nil {
		return err
	}
	call := w.call
	call.given, call.reuse, call.session.Client = snapshotsByNode{r.Written: {t.inCatalog(), snapshot}}, false, w.client
	if err = w.dryRun(w.ctx, fixed(r.Result), call); err == nil {
		w.abandon(w.returned)
		w.returned, err = w.start(w.ctx, fixed(r.Result), call)
	}
	return err
}

// newColumns returns those of a table that is to hold these fields.
func newColumns(fields []parquet.Field) (columns []warehouse.Column, err error) {
	columns = make([]warehouse.Column, len(fields))
	for i := 0; i < len(fields) && err == nil; i++ {
		columns[i].Field, err = coltype.Stored(fields[i], false)
	}
	return columns, err
}

// declared returns a column as a statement describes it.
func (w *writer) declared(c sqlwrite.Column) (column warehouse.Column, err error) {
	sql := sqltree.Print(sqltree.SelectFrom(nil, &sqltree.Cast{Value: sqltree.Null(), To: c.Type})).Fill(nil)
	_, types, err := w.kernel.Columns(w.ctx, kernel.Settings{}, sql)
	if err == nil {
		column.Field, err = coltype.Stored(coltype.Parse(c.Name, types[0]), true)
	}
	if column.Required, column.Initial = c.NotNull, c.Default; err != nil {
		return column, err
	}
	return column, w.checkDefault(column)
}

func (w *writer) checkDefault(column warehouse.Column) error {
	if column.Initial == "" {
		return nil
	}
	value, err := w.defaultValue(column)
	if err == nil {
		ctx, cancel := withBindTimeout(w.ctx)
		defer cancel()
		_, err = w.kernel.Rows(ctx, kernel.Settings{TimeZone: w.call.session.TimeZone, Context: w.call.session.context()}, "SELECT "+value+" IS NULL")
	}
	return err
}
