package sqltree

import (
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A Template is SQL with a gap wherever a Scan or a Gap stood, so that each node can put
// in its own way of reading the table. Slots[i] comes after Text[i].
type Template struct {
	Text  []string
	Slots []int32
}

// Print writes a tree as SQL that the kernel parses back into the same tree.
func Print(n Node) Template {
	p := &printer{}
	n.print(p)
	p.Text = append(p.Text, p.sql.String())
	return p.Template
}

// Fill puts queries[slot] in each gap.
func (t Template) Fill(queries []string) string {
	var sql strings.Builder
	for i, slot := range t.Slots {
		sql.WriteString(t.Text[i])
		sql.WriteString(queries[slot])
	}
	sql.WriteString(t.Text[len(t.Slots)])
	return sql.String()
}

// Wrap returns the template with text before and after it.
func (t Template) Wrap(before, after string) Template {
	t.Text = append([]string(nil), t.Text...)
	t.Text[0] = before + t.Text[0]
	t.Text[len(t.Slots)] += after
	return t
}

type printer struct {
	Template
	sql strings.Builder
}

func (p *printer) text(parts ...string) {
	for _, part := range parts {
		p.sql.WriteString(part)
	}
}

func (p *printer) textIf(condition bool, parts ...string) {
	if condition {
		p.text(parts...)
	}
}

func (p *printer) enclosed(before string, n Node, after string) {
	p.text(before)
	n.print(p)
	p.text(after)
}

// clause prints an optional expression after its keyword.
func (p *printer) clause(keyword string, e Expr) {
	if e != nil {
		p.enclosed(keyword, e, "")
	}
}

// list prints nothing at all for no items.
func list[T any](p *printer, before string, items []T, after string, printItem func(T)) {
	for i, item := range items {
		p.text(before)
		before = ", "
		printItem(item)
		p.textIf(i == len(items)-1, after)
	}
}

func (p *printer) expr(e Expr) { e.print(p) }

func (p *printer) ident(name string) { p.text(sqltext.Ident(name)) }

func (p *printer) item(item Item) {
	item.Expr.print(p)
	p.textIf(item.Name != "", " AS ", sqltext.Ident(item.Name))
}

func (p *printer) order(o Order) {
	// ORDER BY ALL parses as COLUMNS(*), which sorts the same when printed so.
	o.Expr.print(p)
	p.textIf(o.Direction != "", " ", o.Direction)
	p.textIf(o.Nulls != "", " ", o.Nulls)
}

func (q *Query) print(p *printer) {
	with := "WITH "
	for _, cte := range q.With {
		if cte.Recursive {
			with = "WITH RECURSIVE "
		}
	}
	list(p, with, q.With, " ", func(cte CTE) {
		p.ident(cte.Name)
		list(p, "(", cte.Columns, ")", p.ident)
		list(p, " USING KEY (", cte.Key, ")", p.item)
		p.enclosed(" AS "+cte.Materialized+"(", cte.Query, ")")
	})
	q.Body.print(p)
	list(p, " ORDER BY ", q.OrderBy, "", p.order)
	if q.LimitPercent {
		p.enclosed(" LIMIT (", q.Limit, ") %")
	} else {
		p.clause(" LIMIT ", q.Limit)
	}
	p.clause(" OFFSET ", q.Offset)
}

func (s *SetOp) print(p *printer) {
	for i, operand := range s.Operands {
		p.textIf(i > 0, " ", s.Operator, " ")
		p.enclosed("(", operand, ")")
	}
}

func (s *Select) print(p *printer) {
	switch s.From.(type) {
	case *Values, *Describe, *ShowTables:
		s.From.print(p) // the parser supplies the SELECT * around these
		return
	}
	p.text("SELECT ")
	p.textIf(s.Distinct, "DISTINCT ")
	list(p, "ON (", s.DistinctOn, ") ", p.expr)
	list(p, "", s.Items, "", p.item)
	if s.From != nil {
		p.text(" FROM ")
		p.from(s.From)
	}
	p.clause(" WHERE ", s.Where)
	p.textIf(s.GroupByAll, " GROUP BY ALL")
	if len(s.GroupSets) == 1 && len(s.GroupBy) > 0 {
		list(p, " GROUP BY ", s.GroupBy, "", p.expr)
	} else {
		list(p, " GROUP BY GROUPING SETS (", s.GroupSets, ")", func(set []int) {
			p.text("(")
			list(p, "", set, "", func(key int) { s.GroupBy[key].print(p) })
			p.text(")")
		})
	}
	p.clause(" HAVING ", s.Having)
	p.clause(" QUALIFY ", s.Qualify)
	p.sample(" USING SAMPLE ", s.Sample)
}

func (p *printer) sample(keyword string, s *Sample) {
	if s == nil {
		return
	}
	unit := " ROWS)"
	if s.Percent {
		unit = " PERCENT)"
	}
	p.text(keyword, s.Method, "(", strconv.FormatFloat(s.Size, 'f', -1, 64), unit)
	if s.Seed != nil {
		p.text(" REPEATABLE (", strconv.FormatInt(*s.Seed, 10), ")")
	}
}

func (p *printer) alias(a Alias, s *Sample) {
	p.textIf(a.Name != "", " AS ", sqltext.Ident(a.Name))
	list(p, "(", a.Columns, ")", p.ident)
	p.sample(" TABLESAMPLE ", s)
}

func (t *Table) print(p *printer) {
	p.text(sqltext.Path(t.Path...))
	p.alias(t.Alias, t.Sample)
}

func (p *printer) gap(slot int) {
	p.text("(")
	p.Text, p.Slots = append(p.Text, p.sql.String()), append(p.Slots, int32(slot))
	p.sql.Reset()
	p.text(")")
}

func (s *Scan) print(p *printer) {
	p.gap(s.Slot)
	p.alias(s.Alias, s.Sample)
}

func (d *Derived) print(p *printer) {
	p.enclosed("(", d.Query, ")")
	p.alias(d.Alias, d.Sample)
}

func (f *TableFunction) print(p *printer) {
	f.Call.print(p)
	p.textIf(f.Ordinality, " WITH ORDINALITY")
	p.alias(f.Alias, f.Sample)
}

func (v *Values) print(p *printer) {
	list(p, "VALUES ", v.Rows, "", func(row []Expr) { list(p, "(", row, ")", p.expr) })
}

func (j *Join) print(p *printer) {
	p.enclosed("", j.Left, " "+j.Operator+" ")
	switch j.Right.(type) {
	case *Join, *Pivot:
		if j.Operator != "," {
			p.enclosed("(", j.Right, ")")
			break
		}
		j.Right.print(p)
	default:
		j.Right.print(p)
	}
	p.clause(" ON ", j.On)
	list(p, " USING (", j.Using, ")", p.ident)
	if n := j.Nearest; n != nil {
		p.textIf(n.Approx, " APPROX")
		measure := map[bool]string{false: "DISTANCE", true: "SIMILARITY"}[n.Similarity]
		p.clause(" NEAREST "+strconv.FormatInt(n.Count, 10)+" BY "+measure+" ", j.RankBy)
	}
}

func (v *Pivot) print(p *printer) {
	p.from(v.Source)
	if len(v.Values) > 0 {
		p.text(" UNPIVOT")
		p.textIf(v.IncludeNulls, " INCLUDE NULLS")
		list(p, " ((", v.Values, ")", p.ident)
	} else {
		list(p, " PIVOT (", v.Aggregates, "", p.item)
	}
	p.text(" FOR")
	for _, axis := range v.For {
		list(p, " (", axis.Names, ")", p.ident)
		list(p, " (", axis.Keys, ")", p.expr)
		list(p, " IN (", axis.In, ")", p.item)
	}
	list(p, " GROUP BY ", v.GroupBy, "", p.ident)
	p.text(")")
	p.alias(v.Alias, nil)
}

func (d *Describe) print(p *printer) {
	p.enclosed(map[bool]string{false: "DESCRIBE (", true: "SUMMARIZE ("}[d.Summarize], d.Query, ")")
}

func (s *ShowTables) print(p *printer) {
	p.text("SHOW TABLES")
	p.textIf(len(s.From) > 0, " FROM ", sqltext.Path(s.From...))
}
