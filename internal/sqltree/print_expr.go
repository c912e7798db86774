package sqltree

import (
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// operand prints e so that no operator around it can take a part of it.
func (p *printer) operand(e Expr) {
	loose := false
	switch e := e.(type) {
	case *Infix, *Prefix, *Postfix, *In, *Between, *Collate, *Lambda:
		loose = true
	case *Subquery:
		loose = e.Value != nil
	case *Star:
		loose = !e.Columns
	case *Literal:
		loose = e.Kind == NumberLiteral && strings.HasPrefix(e.Text, "-")
	}
	if loose {
		p.enclosed("(", e, ")")
	} else {
		e.print(p)
	}
}

func (l *Literal) print(p *printer) {
	switch l.Kind {
	case NullLiteral:
		p.text("NULL")
	case BoolLiteral, NumberLiteral:
		p.text(l.Text)
	case StringLiteral:
		p.text(sqltext.String(l.Text))
	case HexLiteral:
		p.text("x", sqltext.String(l.Text))
	case BitLiteral:
		p.text("b", sqltext.String(l.Text))
	}
}

func (c *Column) print(p *printer) { p.text(sqltext.Path(c.Path...)) }

func (n *Position) print(p *printer) { p.text("#", strconv.Itoa(n.Index)) }

func (n *Parameter) print(p *printer) {
	if _, err := strconv.Atoi(n.Name); err == nil {
		p.text("$", n.Name)
	} else {
		p.text("$", sqltext.Ident(n.Name))
	}
}

func (s *Star) print(p *printer) {
	p.textIf(s.Columns, "COLUMNS(")
	if s.Pattern != nil {
		s.Pattern.print(p)
	} else {
		p.textIf(s.Relation != "", sqltext.Ident(s.Relation), ".")
		p.text("*")
	}
	list(p, " EXCLUDE (", s.Exclude, ")", func(path []string) { p.text(sqltext.Path(path...)) })
	list(p, " REPLACE (", s.Replace, ")", p.item)
	list(p, " RENAME (", s.Rename, ")", func(r Rename) { p.text(sqltext.Path(r.From...), " AS ", sqltext.Ident(r.To)) })
	p.textIf(s.Columns, ")")
}

func (c *Call) print(p *printer) {
	p.text(sqltext.Path(c.Path...), "(")
	p.textIf(c.Distinct, "DISTINCT ")
	list(p, "", c.Args, "", func(arg Item) {
		p.textIf(arg.Name != "", sqltext.Ident(arg.Name), " := ")
		arg.Expr.print(p)
	})
	list(p, " ORDER BY ", c.OrderBy, "", p.order)
	p.textIf(c.Nulls != "", " ", c.Nulls)
	p.text(")")
	if c.Filter != nil {
		p.enclosed(" FILTER (WHERE ", c.Filter, ")")
	}
	p.textIf(c.ExportState, " EXPORT_STATE")
	if c.Over != nil {
		p.enclosed(" OVER (", c.Over, ")")
	}
}

func (w *Window) print(p *printer) {
	bound := func(keyword string, b Bound) {
		p.text(keyword)
		if b.Offset != nil {
			p.operand(b.Offset)
		}
		p.text(" ", b.Keywords)
	}
	list(p, "PARTITION BY ", w.PartitionBy, " ", p.expr)
	list(p, "ORDER BY ", w.OrderBy, " ", p.order)
	bound(w.Unit+" BETWEEN ", w.Start)
	bound(" AND ", w.End)
	p.textIf(w.Exclude != "", " EXCLUDE ", w.Exclude)
}

func (n *Infix) print(p *printer) {
	for i, operand := range n.Operands {
		p.textIf(i > 0, " ", n.Operator, " ")
		// A chain such as a + b + c stays flat: each bracket costs the parser depth.
		if left, ok := operand.(*Infix); ok && i == 0 && left.Operator == n.Operator && chains[n.Operator] {
			operand.print(p)
		} else {
			p.operand(operand)
		}
	}
}

var chains = map[string]bool{"+": true, "-": true, "*": true, "||": true}

func (n *Prefix) print(p *printer) {
	p.text(n.Operator, " ")
	p.operand(n.Operand)
}

func (n *Postfix) print(p *printer) {
	p.operand(n.Operand)
	p.text(" ", n.Operator)
}

func (f *Form) print(p *printer) {
	open, end := "(", ")"
	if f.Keyword == "ARRAY" {
		open, end = "[", "]"
	}
	p.text(f.Keyword, open)
	list(p, "", f.Args, "", p.expr)
	p.text(end)
}

func (n *In) print(p *printer) {
	p.operand(n.Value)
	list(p, " IN (", n.List, ")", p.expr)
}

func (b *Between) print(p *printer) {
	p.operand(b.Value)
	p.text(" BETWEEN ")
	p.operand(b.Low)
	p.text(" AND ")
	p.operand(b.High)
}

func (c *Case) print(p *printer) {
	p.text("CASE")
	for _, when := range c.Whens {
		p.clause(" WHEN ", when.Condition)
		p.clause(" THEN ", when.Result)
	}
	p.clause(" ELSE ", c.Else)
	p.text(" END")
}

func (c *Cast) print(p *printer) {
	p.textIf(c.Try, "TRY_")
	p.enclosed("CAST(", c.Value, " AS ")
	p.enclosed("", c.To, ")")
}

func (t *Type) print(p *printer) {
	name := sqltext.Path(t.Path...)
	switch {
	case name == `"list"` && len(t.Params) == 1:
		p.enclosed("", t.Params[0].Expr, "[]")
		return
	case name == `"array"` && len(t.Params) == 2:
		p.expr(t.Params[0].Expr)
		p.enclosed("[", t.Params[1].Expr, "]")
		return
	case len(t.Params) > 0 && typesWithSyntax[sqltext.Fold(name)]:
		name = t.Path[0]
	}
	p.text(name)
	list(p, "(", t.Params, ")", func(param Item) {
		p.textIf(param.Name != "", sqltext.Ident(param.Name), " ")
		param.Expr.print(p)
	})
}

// typesWithSyntax take types as parameters only when written as keywords.
var typesWithSyntax = map[string]bool{`"struct"`: true, `"union"`: true, `"map"`: true, `"tuple"`: true, `"geometry"`: true}

func (c *Collate) print(p *printer) {
	p.operand(c.Value)
	p.text(" COLLATE ", sqltext.Path(strings.Split(c.Collation, ".")...))
}

func (s *Subscript) print(p *printer) {
	p.enclosed("(", s.Value, ")[")
	for i, index := range s.Indexes {
		p.textIf(i > 0, ":")
		p.operand(index)
	}
	p.text("]")
}

func (f *Field) print(p *printer) { p.enclosed("(", f.Value, ")."+sqltext.Ident(f.Name)) }

func (l *Lambda) print(p *printer) {
	list(p, "lambda ", l.Params, ": ", p.ident)
	l.Body.print(p)
}

func (s *Subquery) print(p *printer) {
	p.textIf(s.Exists, "EXISTS ")
	if s.Value != nil {
		p.operand(s.Value)
		p.text(" ", s.Operator, " ANY ")
	}
	if s.Value != nil && s.Operator != "=" { // the kernel makes it a join that keeps all rows
		p.enclosed("(FROM (", s.Query, ")"+rowsUnknown+")")
		return
	}
	p.enclosed("(", s.Query, ")")
}

func (g *Gap) print(p *printer) { p.gap(g.Slot) }

func (n *TypedNull) print(p *printer) { p.text(sqltext.Cast("NULL", n.Type)) }
