package coordinator

import (
	"cmp"
	"slices"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

func (w *writer) alter(s *sqlwrite.Alter) error {
	if r, err := w.existing(s.Path, sqlwrite.TableKind, s.IfExists); r == nil {
		return err
	}
	t, err := w.table(s.Path)
	if err != nil {
		return err
	}
	j := t.position(s.Name)
	switch adds := s.Action == sqlwrite.AddColumn; {
	case s.Lenient && adds == (j >= 0):
		return nil
	case adds:
		return w.addColumn(t, s)
	case j < 0:
		_, err := t.positions([]string{s.Name})
		return err
	}
	columns := slices.Clone(t.columns)
	switch column := &columns[j]; s.Action {
	case sqlwrite.DropColumn:
		columns = slices.Delete(columns, j, j+1)
	case sqlwrite.RenameColumn:
		column.Name = s.To
	case sqlwrite.SetType:
		err = w.widen(column, s.Column)
	case sqlwrite.SetDefault:
		column.Initial = s.Default
		err = w.checkDefault(*column)
	case sqlwrite.SetNotNull:
		if column.Required = s.NotNull; s.NotNull {
			err = w.checkNoNulls(s.Path, column.Name)
		}
	}
	if err != nil {
		return err
	}
	return w.txn.SetColumns(t.Table, columns)
}

// addColumn gives the rows that are there the default, as part of the same commit.
func (w *writer) addColumn(t target, s *sqlwrite.Alter) error {
	column, err := w.declared(s.Column)
	if column.Required = false; err == nil {
		err = w.txn.SetColumns(t.Table, append(slices.Clip(t.columns), column))
	}
	if err = cmp.Or(err, w.look()); err == nil && s.Default != "" {
		table := &sqltree.Table{Path: s.Path, Alias: sqltree.Alias{Name: "altered"}}
		fill := &sqlwrite.Change{Named: s.Named, Columns: []string{s.Name}, Query: sqltree.SelectFrom(table, sqlwrite.Default()), Table: table, Alias: table.Alias.Name}
		err = w.changeRows(fill, nil)
		w.count = 0
	}
	if err = cmp.Or(err, w.look()); err == nil && s.NotNull {
		return w.alter(&sqlwrite.Alter{Named: s.Named, Action: sqlwrite.SetNotNull, Column: s.Column})
	}
	return err
}

func (w *writer) checkNoNulls(path []string, name string) error {
	isNull := &sqltree.Postfix{Operator: "IS NULL", Operand: &sqltree.Column{Path: []string{name}}}
	check := sqltree.Unless(sqltree.NewCall("bool_or", isNull), "the column has NULLs, so it cannot be NOT NULL", sqltree.True())
	return w.dryRun(w.ctx, fixed(sqltree.SelectFrom(&sqltree.Table{Path: path}, check)), w.call)
}

// widen allows the changes under which Iceberg reads the files that are there.
func (w *writer) widen(column *warehouse.Column, to sqlwrite.Column) error {
	wider, err := w.declared(to)
	if err != nil {
		return err
	}
	from, into := column.KernelType(), wider.KernelType()
	oldDigits, oldScale, wasDecimal := sqltext.Decimal(from)
	digits, scale, isDecimal := sqltext.Decimal(into)
	switch {
	case from == into:
	case from == "INTEGER" && into == "BIGINT", from == "FLOAT" && into == "DOUBLE",
		column.Children == nil && wider.Children == nil && wasDecimal && isDecimal && oldScale == scale && oldDigits < digits:
		column.Type = into
	default:
		return fault.User.Errorf("column %q cannot go from %s to %s; only INTEGER to BIGINT, FLOAT to DOUBLE and more digits of a DECIMAL can be had in place, and others with CREATE OR REPLACE TABLE ... AS", column.Name, from, into)
	}
	return nil
}
