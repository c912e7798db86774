package coordinator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/plain"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

// A Batch is several rows of parameters for one statement. A change has their effects in order, and commits once.
type Batch struct {
	// Parts have one schema, and Rows rows in all.
	Parts []arrow.RecordBatch
	Rows  int
	// Bytes is the size of the parts.
	Bytes int64
	// Values returns one row as in Request.Values.
	Values func(row int) ([]sqltree.Item, error)
}

// stagedRows is a batch's rows, as a table.
type stagedRows struct {
	pinned
	node *sqltree.Table
	// columns stands for each parameter.
	columns map[string]sqltree.Expr
	// pass, if set, has each row of the table updated only by the one that is this far along among those that match it.
	pass int64
}

const (
	stagedAlias  = "roost$batch"
	stagedNumber = "roost$number"
	// fewRows are run one by one.
	fewRows = 2
)

// runBatch runs the statement once, joined to its parameters, wherever that is the same as running it for each row.
func (w *writer) runBatch(s sqlwrite.Statement, batch *Batch) error {
	if batch.Rows <= fewRows || !joinsToBatch(s) {
		return w.runEach(s, batch)
	}
	staged, scratch, err := w.stage(s.Target(), batch)
	if fault.ClassOf(err) == fault.User { // a table cannot hold the parameters
		return w.runEach(s, batch)
	} else if err != nil {
		return err
	}
	defer w.txn.Discard(w.ctx, scratch.Table)
	return w.runStaged(s, batch, staged)
}

func (w *writer) runEach(s sqlwrite.Statement, batch *Batch) error {
	for row := range batch.Rows {
		values, err := batch.Values(row)
		if err == nil {
			w.call.values, err = w.call.match(values)
		}
		if err = cmp.Or(err, w.look()); err == nil {
			err = w.run(s)
		}
		if err != nil {
			return fmt.Errorf("row %d of the batch: %w", row+1, err)
		}
	}
	return nil
}

func (w *writer) runStaged(s sqlwrite.Statement, batch *Batch, staged stagedRows) (err error) {
	w.call.values = nil
	if err := w.look(); err != nil {
		return err
	}
	if isInsert(s) {
		err = w.insertStaged(s.(*sqlwrite.Insert), staged)
	} else {
		err = w.changeRows(s.(*sqlwrite.Change), &staged)
	}
	if e, ok := errors.AsType[*kernel.Error](err); ok && e.Kind == "Binder" { // a constant goes to types that a column does not
		return w.runEach(s, batch)
	} else if err == nil || !strings.HasSuffix(err.Error(), sqltext.RefusalPrefix+overlapMessage) {
		return err
	}
	// No pass changes which rows match, since the condition reads nothing that is set.
	for err, staged.pass = nil, 1; err == nil; staged.pass++ {
		before := w.count
		if err := w.look(); err != nil {
			return err
		}
		if err = w.changeRows(s.(*sqlwrite.Change), &staged); w.count == before {
			break
		}
	}
	return err
}

func isInsert(s sqlwrite.Statement) bool {
	_, is := s.(*sqlwrite.Insert)
	return is
}

// joinsToBatch reports whether no row of a batch can see what an earlier one did, unless both update the same row.
func joinsToBatch(s sqlwrite.Statement) bool {
	var parts []sqltree.Expr
	switch s := s.(type) {
	case *sqlwrite.Insert:
		if len(s.Rows) != 1 || s.Result != nil || s.With != nil {
			return false
		}
		parts = s.Rows[0]
	case *sqlwrite.Change:
		block := s.Query.Body.(*sqltree.Select)
		isSet := func(name string) bool {
			return slices.ContainsFunc(s.Columns, func(c string) bool { return strings.EqualFold(c, name) })
		}
		if s.Joins || s.Result != nil || s.Query.With != nil || block.Where == nil {
			return false
		}
		filtersBySet := false
		sqltree.Inspect(block.Where, func(n sqltree.Node) bool {
			switch n := n.(type) {
			case *sqltree.Column:
				filtersBySet = filtersBySet || slices.ContainsFunc(n.Path, isSet)
			case *sqltree.Call: // x.f() is f(x)
				filtersBySet = filtersBySet || slices.ContainsFunc(n.Path[:len(n.Path)-1], isSet)
			}
			return true
		})
		if parts = []sqltree.Expr{block.Where}; filtersBySet {
			return false
		}
		for _, item := range block.Items {
			parts = append(parts, item.Expr)
		}
	}
	rowwise := parts != nil
	sqltree.Inspect(&sqltree.Form{Args: parts}, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Query, *sqltree.Star, *sqltree.Position:
			rowwise = false
		case *sqltree.Call:
			rowwise = rowwise && n.Over == nil && !n.Is(sqltree.AggregateFunction) && !n.Expands()
		}
		return rowwise
	})
	return rowwise
}

// stage writes a batch, with its rows' numbers, into a table that has no name.
func (w *writer) stage(path []string, batch *Batch) (staged stagedRows, scratch target, err error) {
	given := batch.Parts[0].Schema().Fields()
	fields, items := []arrow.Field{{Name: stagedNumber, Type: arrow.PrimitiveTypes.Int64}}, make([]sqltree.Item, len(given))
	for i, field := range given {
		name := fmt.Sprint("roost$p", i)
		sent, err := coltype.OfArrow(plain.Field(field))
		if err != nil {
			return staged, scratch, err
		}
		// The table may have widened it.
		value := sqltree.CastLike(&sqltree.Column{Path: []string{stagedAlias, name}}, sent.KernelType())
		if items[i] = (sqltree.Item{Name: field.Name, Expr: value}); field.Type.ID() == arrow.NULL {
			items[i].Expr = sqltree.Null()
		}
		fields = append(fields, arrow.Field{Name: name, Type: field.Type, Nullable: true})
	}
	staged = stagedRows{node: &sqltree.Table{Path: path, Alias: sqltree.Alias{Name: stagedAlias}}}
	if staged.columns, err = w.call.match(items); err != nil {
		return staged, scratch, err
	}
	schema, parts, row := arrow.NewSchema(fields, nil), batch.Parts, int64(0)
	rows := Rows{Schema: schema, Next: func() (arrow.RecordBatch, error) {
		if len(parts) == 0 {
			return nil, io.EOF
		}
		part, numbers := parts[0], array.NewInt64Builder(memory.DefaultAllocator)
		for parts = parts[1:]; numbers.Len() < int(part.NumRows()); row++ {
			numbers.Append(row)
		}
		return array.NewRecordBatch(schema, append([]arrow.Array{numbers.NewArray()}, part.Columns()...), part.NumRows()), nil
	}}
	sent, err := fieldsOf(plain.Schema(schema))
	if err == nil {
		scratch, err = w.scratch("batch", sent)
	}
	if err != nil {
		return staged, scratch, err
	}
	files, err := w.receive(scratch, rows, scratch.fedInOrder())
	if staged.table = scratch.inCatalog(); err == nil {
		staged.snapshot, err = scratch.SnapshotOf(w.ctx, files)
	}
	return staged, scratch, err
}

// withValues puts values in place of the parameters.
func withValues(n sqltree.Node, values map[string]sqltree.Expr) sqltree.Node {
	if p, ok := n.(*sqltree.Parameter); ok {
		return values[p.Name]
	}
	return sqltree.Map(n, func(child sqltree.Node) sqltree.Node { return withValues(child, values) })
}

// joinTo returns a query for each of the staged rows, with its values as the parameters.
func (s stagedRows) joinTo(q *sqltree.Query) *sqltree.Query {
	block := new(*withValues(q.Body, s.columns).(*sqltree.Select))
	if block.From == nil {
		block.From = s.node
	} else {
		block.From = &sqltree.Join{Left: block.From, Right: s.node, Operator: ","}
	}
	return &sqltree.Query{Body: block}
}

func (w *writer) insertStaged(s *sqlwrite.Insert, staged stagedRows) error {
	t, err := w.table(s.Path)
	if err != nil {
		return err
	}
	rows, positions, err := w.rowsOf(t, s)
	if err != nil {
		return err
	}
	l, err := w.load(fixed(staged.joinTo(sqltree.SelectFrom(nil, rows[0]...))), snapshotsByNode{staged.node: staged.pinned})
	if err != nil {
		return err
	}
	return w.add(t, l, inOrder(positions), s.Returning)
}
