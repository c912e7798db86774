package coordinator

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

func (w *writer) insert(s *sqlwrite.Insert) error {
	t, err := w.table(s.Path)
	if err != nil {
		return err
	}
	if s.Rows != nil {
		tree, f, err := w.valuesOf(t, s)
		if err != nil {
			return err
		}
		l, err := w.load(fixed(tree), nil)
		if err != nil {
			return err
		}
		return w.add(t, l, f, s.Returning)
	}
	l, err := w.load(fixed(s.Query), nil)
	if err != nil {
		return err
	}
	names := s.Columns
	for i := 0; i < len(l.fields) && s.ByName; i++ {
		names = append(names, l.fields[i].Name)
	}
	positions, err := t.positionsFor(names, len(l.fields))
	if err != nil {
		return err
	}
	return w.add(t, l, inOrder(positions), s.Returning)
}

// rowsOf returns an insert's values, with the parameters and defaults written out, and their columns' positions.
func (w *writer) rowsOf(t target, s *sqlwrite.Insert) (rows [][]sqltree.Expr, positions []int, err error) {
	if s.Rows[0] == nil {
		return s.Rows, nil, nil
	}
	defaults := map[int]sqltree.Expr{}
	for _, row := range s.Rows {
		if len(row) != len(positions) {
			if positions, err = t.positionsFor(s.Columns, len(row)); err != nil {
				return nil, nil, err
			}
		}
		row = slices.Clone(row)
		for i, value := range row {
			if p, ok := value.(*sqltree.Parameter); ok && w.call.values[p.Name] != nil {
				row[i] = w.call.values[p.Name]
			} else if sqlwrite.IsDefault(value) {
				if defaults[i] == nil {
					if defaults[i], err = w.defaultOf(t.columns[positions[i]]); err != nil {
						return nil, nil, err
					}
				}
				row[i] = defaults[i]
			}
		}
		rows = append(rows, row)
	}
	return rows, positions, nil
}

// valuesOf gives each type among a column's values a column of its own. In one column
// they would first go to a common type, and 9007199254740993 beside 1e0 would be rounded.
func (w *writer) valuesOf(t target, s *sqlwrite.Insert) (*sqltree.Query, feed, error) {
	rows, positions, err := w.rowsOf(t, s)
	if err != nil {
		return nil, nil, err
	}
	kinds, err := w.kindsOf(rows, s.With)
	if err != nil {
		return nil, nil, err
	}
	f, spread, width := feed{}, make([][]sqltree.Expr, len(rows)), 0
	for i, j := range positions {
		f[j] = nil
		for _, kind := range slices.Compact(slices.Sorted(slices.Values(kinds[i]))) {
			if kind == nullKind {
				continue
			}
			for r, row := range rows {
				if spread[r] = append(spread[r], row[i]); kinds[i][r] != kind {
					spread[r][width] = sqltree.Null()
				}
			}
			f[j], width = append(f[j], width), width+1
		}
		if width*len(rows) > maxSpreadValues {
			return nil, nil, fault.User.Errorf("the values have too many different types; cast those of each column to one")
		}
	}
	for r := 0; r < len(spread) && width == 0; r++ {
		spread[r] = []sqltree.Expr{sqltree.True()}
	}
	tree := sqltree.SelectAll(&sqltree.Values{Rows: spread})
	tree.With = s.With
	return tree, f, nil
}

const (
	maxSpreadValues = 250_000
	nullKind        = "null"
)

// kindsOf returns, by column and row, a word that two values share only if a list of both changes neither.
func (w *writer) kindsOf(rows [][]sqltree.Expr, with []sqltree.CTE) (kinds [][]string, err error) {
	var asked []sqltree.Expr
	var answers []*string
	kinds = make([][]string, len(rows[0]))
	for i := range kinds {
		kinds[i] = make([]string, len(rows))
		for r, row := range rows {
			if kinds[i][r] = kindOf(row[i]); kinds[i][r] == "" && len(rows) > 1 {
				asked, answers = append(asked, row[i]), append(answers, &kinds[i][r])
			}
		}
	}
	if asked == nil {
		return kinds, nil
	}
	question := sqltree.SelectAll(&sqltree.Values{Rows: [][]sqltree.Expr{asked}})
	question.With = with
	q, _, err := w.bindWith(w.ctx, fixed(question), w.call)
	if err != nil {
		return nil, err
	}
	_, types, err := w.binder.describe(w.ctx, q, "", "")
	for k := 0; k < len(answers) && err == nil; k++ {
		*answers[k] = types[k]
	}
	return kinds, err
}

// kindOf is "" if only the kernel can tell.
func kindOf(value sqltree.Expr) string {
	const exactDigits = 18
	switch value := value.(type) {
	case *sqltree.Cast:
		return sqltree.Print(value.To).Fill(nil)
	case *sqltree.Literal:
		_, fraction, _ := strings.Cut(value.Text, ".")
		switch {
		case value.Kind == sqltree.NullLiteral:
			return nullKind
		case value.Kind != sqltree.NumberLiteral:
			return fmt.Sprint("literal ", value.Kind)
		case len(value.Text) <= exactDigits && strings.Trim(value.Text, "-.0123456789") == "":
			return fmt.Sprint("number ", len(fraction))
		}
	}
	return ""
}
