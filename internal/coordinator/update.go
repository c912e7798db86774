package coordinator

import (
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// changeRows runs an UPDATE or a DELETE as one query, for the addresses of the rows that
// go and the rows that take their place. staged is set for a batch of parameters.
//
//	UPDATE t SET a = a + 1 WHERE b
//
//	SELECT a + 1, t.b, t.file, t.row FROM t WHERE b
func (w *writer) changeRows(s *sqlwrite.Change, staged *stagedRows) error {
	t, err := w.table(s.Path)
	if err != nil {
		return err
	}
	snapshot, err := t.Snapshot(w.ctx, connector.Moment{})
	if err != nil {
		return err
	}
	tree, err := w.changedRows(t, s, staged)
	if err != nil {
		return err
	}
	given := snapshotsByNode{s.Table: {t.inCatalog(), snapshot.WithAddresses()}}
	if staged != nil {
		given[staged.node] = staged.pinned
	}
	l, err := w.load(fixed(tree), given)
	if err != nil {
		return err
	}
	var f feed
	if s.Columns != nil || s.Result != nil {
		f = t.fedInOrder()
	}
	write, err := w.newWrite(t, l.fields, f, "")
	if err != nil {
		return err
	}
	write.Deletes, write.Targets = true, t.Paths()
	files, rows, err := w.store(l, write)
	if err == nil && s.Result != nil {
		err = w.returning(t, files, s.Returning)
	}
	if err != nil {
		return err
	}
	if w.count += rows; s.Columns == nil {
		files = slices.DeleteFunc(files, func(f *clusterpb.WrittenFile) bool { return f.Target == "" }) // they were only to be returned
	}
	return w.apply(t, warehouse.Edit{Written: files})
}

// overlapMessage is the refusal of a batch in which two rows of parameters update one row.
const overlapMessage = "a row is updated twice"

func (w *writer) changedRows(t target, s *sqlwrite.Change, staged *stagedRows) (*sqltree.Query, error) {
	own := func(name string) sqltree.Expr { return &sqltree.Column{Path: []string{s.Alias, name}} }
	tree, block := new(*s.Query), new(*s.Query.Body.(*sqltree.Select))
	if t.position(s.Alias) < 0 && mentions(tree, func(c *sqltree.Column) bool {
		return len(c.Path) == 1 && sqltext.Fold(c.Path[0]) == sqltext.Fold(s.Alias)
	}) { // it would show the address
		return nil, fault.Unsupported.Errorf("%s would stand for a whole row here; name its columns, or give the table another alias", s.Alias)
	}
	var values []sqltree.Expr
	for j := 0; j < len(t.columns) && (s.Columns != nil || s.Result != nil); j++ {
		values = append(values, own(t.columns[j].Name))
	}
	if s.Columns != nil {
		positions, err := t.positions(s.Columns)
		for i := 0; i < len(positions) && err == nil; i++ {
			if values[positions[i]] = block.Items[i].Expr; sqlwrite.IsDefault(block.Items[i].Expr) {
				values[positions[i]], err = w.defaultOf(t.columns[positions[i]])
			}
		}
		if err != nil {
			return nil, err
		}
	}
	address := []sqltree.Expr{own(connector.FileColumn), own(connector.RowColumn)}
	block.Items = nil
	for i, value := range append(values, address...) {
		block.Items = append(block.Items, sqltree.Item{Expr: value, Name: fmt.Sprint("roost$", i)})
	}
	if tree.Body = block; s.Joins || staged != nil {
		number := sqltree.RowNumber(address...)
		if block.Qualify = sqltree.Binary(number, "=", sqltree.Int(1)); staged != nil && staged.pass > 0 {
			number.Over.OrderBy = []sqltree.Order{{Expr: &sqltree.Column{Path: []string{stagedAlias, stagedNumber}}}}
			block.Qualify = sqltree.Binary(number, "=", sqltree.Int(staged.pass))
		} else if staged != nil && s.Columns != nil {
			block.Qualify = sqltree.Unless(sqltree.Binary(number, ">", sqltree.Int(1)), overlapMessage, sqltree.True())
		}
	}
	if staged != nil {
		return staged.joinTo(tree), nil
	}
	return tree, nil
}

func mentions(root sqltree.Node, is func(*sqltree.Column) bool) (found bool) {
	sqltree.Inspect(root, func(n sqltree.Node) bool {
		column, ok := n.(*sqltree.Column)
		found = found || ok && is(column)
		return !found
	})
	return found
}
