package sqltree

import (
	"regexp"
	"strings"
)

var (
	literalKinds = map[string]LiteralKind{
		"NULL_LITERAL": NullLiteral, "BOOLEAN": BoolLiteral, "INTEGER": NumberLiteral, "NUMERIC": NumberLiteral,
		"STRING": StringLiteral, "HEX": HexLiteral, "BIT": BitLiteral,
	}
	infixOperators = map[string]string{
		"COMPARE_EQUAL": "=", "COMPARE_NOTEQUAL": "<>",
		"COMPARE_LESSTHAN": "<", "COMPARE_LESSTHANOREQUALTO": "<=",
		"COMPARE_GREATERTHAN": ">", "COMPARE_GREATERTHANOREQUALTO": ">=",
		"COMPARE_DISTINCT_FROM": "IS DISTINCT FROM", "COMPARE_NOT_DISTINCT_FROM": "IS NOT DISTINCT FROM",
		"CONJUNCTION_AND": "AND", "CONJUNCTION_OR": "OR",
	}
	forms = map[string]string{
		"OPERATOR_COALESCE": "COALESCE", "GROUPING_FUNCTION": "GROUPING", "OPERATOR_TRY": "TRY",
		"OPERATOR_UNPACK": "UNPACK", "ARRAY_CONSTRUCTOR": "ARRAY",
	}
	exclusions = map[string]string{"NO_OTHER": "", "CURRENT_ROW": "CURRENT ROW", "GROUP": "GROUP", "TIES": "TIES"}
	bounds     = map[string]string{
		"UNBOUNDED_PRECEDING": "UNBOUNDED PRECEDING", "UNBOUNDED_FOLLOWING": "UNBOUNDED FOLLOWING",
		"CURRENT_ROW": "CURRENT ROW", "EXPR_PRECEDING": "PRECEDING", "EXPR_FOLLOWING": "FOLLOWING",
	}
	// symbolic is every operator that the kernel implements as a function.
	symbolic = regexp.MustCompile(`^([-+*/%&|^~@]|\*\*|//|&&|\|\||<<|>>|<->|<=>|<@|@>|\^@|->>|!?~~\*?|~~~)$`)
)

func (d *decoder) expr(n *syntax) Expr {
	if n == nil {
		return nil
	}
	switch n.Class {
	case "CONSTANT":
		if kind, known := literalKinds[n.Literal.Kind]; known {
			return &Literal{Kind: kind, Text: n.Literal.Text}
		}
	case "COLUMN_REF":
		return &Column{Path: n.ColumnNames}
	case "POSITIONAL_REFERENCE":
		return &Position{Index: n.Index}
	case "PARAMETER":
		return &Parameter{Name: n.Identifier}
	case "STAR":
		return d.star(n)
	case "FUNCTION":
		return d.function(n)
	case "WINDOW":
		return d.window(n)
	case "COMPARISON":
		return &Infix{Operator: d.keyword(infixOperators, n.Type), Operands: []Expr{d.expr(n.Left), d.expr(n.Right)}}
	case "CONJUNCTION":
		return &Infix{Operator: d.keyword(infixOperators, n.Type), Operands: each(n.Children, d.expr)}
	case "OPERATOR":
		return d.operator(n)
	case "BETWEEN":
		return &Between{Value: d.expr(n.Input), Low: d.expr(n.Lower), High: d.expr(n.Upper)}
	case "CASE":
		when := func(w *syntax) When { return When{Condition: d.expr(w.WhenExpr), Result: d.expr(w.ThenExpr)} }
		return &Case{Whens: each(n.CaseChecks, when), Else: d.expr(n.ElseExpr)}
	case "CAST":
		if to, isType := d.expr(n.TypeExpr).(*Type); isType {
			return &Cast{Value: d.expr(n.Child), To: to, Try: n.TryCast}
		}
	case "TYPE":
		return &Type{Path: n.QualifiedName.Path, Params: each(n.Children, d.item)}
	case "COLLATE":
		return &Collate{Value: d.expr(n.Child), Collation: n.Collation}
	case "LAMBDA":
		return d.lambda(n)
	case "SUBQUERY":
		s := &Subquery{Exists: n.SubqueryType == "EXISTS", Query: d.query(n.Subquery.Node)}
		if !s.Exists && n.SubqueryType != "SCALAR" {
			s.Value, s.Operator = d.expr(n.Child), d.keyword(infixOperators, n.ComparisonType)
		}
		return s
	}
	d.refuse("an expression of kind " + n.Type)
	return nil
}

func (d *decoder) star(n *syntax) *Star {
	s := &Star{Relation: n.RelationName, Columns: n.Columns, Pattern: d.expr(n.Expr)}
	for _, name := range n.ExcludeList {
		s.Exclude = append(s.Exclude, []string{name})
	}
	for _, column := range n.QualifiedExcludes {
		s.Exclude = append(s.Exclude, column.path())
	}
	for _, r := range n.ReplaceList {
		s.Replace = append(s.Replace, Item{Expr: d.expr(r.Value), Name: r.Key})
	}
	for _, r := range n.RenameList {
		s.Rename = append(s.Rename, Rename{From: r.Key.path(), To: r.Value})
	}
	return s
}

func (d *decoder) call(n *syntax) *Call {
	c := &Call{
		Path:        n.QualifiedName.Path,
		Args:        each(n.Arguments, func(arg *syntax) Item { return Item{Expr: d.expr(arg.Expression), Name: arg.Name} }),
		Distinct:    n.Distinct,
		Filter:      d.expr(n.Filter),
		ExportState: n.ExportState,
	}
	if n.OrderBys != nil {
		c.OrderBy = each(n.OrderBys.Orders, d.order)
	}
	return c
}

func (d *decoder) function(n *syntax) Expr {
	c := d.call(n)
	if !n.IsOperator || len(c.Path) != 1 || !symbolic.MatchString(c.Path[0]) {
		return c
	}
	switch len(c.Args) {
	case 1:
		return &Prefix{Operator: c.Path[0], Operand: c.Args[0].Expr}
	case 2:
		return &Infix{Operator: c.Path[0], Operands: []Expr{c.Args[0].Expr, c.Args[1].Expr}}
	}
	return c
}

func (d *decoder) window(n *syntax) *Call {
	w := &Window{
		PartitionBy: each(n.Partitions, d.expr),
		OrderBy:     each(n.Orders, d.order),
		Unit:        "RANGE",
		Exclude:     d.keyword(exclusions, n.ExcludeClause),
	}
	// The kernel keeps the unit in the name of each bound that has one.
	bound := func(name string, offset *syntax) Bound {
		for _, unit := range []string{"ROWS", "RANGE", "GROUPS"} {
			if rest, has := strings.CutSuffix(name, "_"+unit); has {
				name, w.Unit = rest, unit
			}
		}
		return Bound{Offset: d.expr(offset), Keywords: d.keyword(bounds, name)}
	}
	w.Start, w.End = bound(n.Start, n.StartExpr), bound(n.End, n.EndExpr)

	c := d.call(n)
	c.Over, c.Filter, c.OrderBy = w, d.expr(n.FilterExpr), each(n.ArgOrders, d.order)
	if n.IgnoreNulls {
		c.Nulls = "IGNORE NULLS"
	} else if n.HasIgnoreNulls {
		c.Nulls = "RESPECT NULLS"
	}
	return c
}

func (d *decoder) operator(n *syntax) Expr {
	args := each(n.Children, d.expr)
	switch n.Type {
	case "OPERATOR_NOT":
		return &Prefix{Operator: "NOT", Operand: args[0]}
	case "OPERATOR_IS_NULL":
		return &Postfix{Operator: "IS NULL", Operand: args[0]}
	case "OPERATOR_IS_NOT_NULL":
		return &Postfix{Operator: "IS NOT NULL", Operand: args[0]}
	case "COMPARE_IN":
		return &In{Value: args[0], List: args[1:]}
	case "COMPARE_NOT_IN":
		return &Prefix{Operator: "NOT", Operand: &In{Value: args[0], List: args[1:]}}
	case "ARRAY_EXTRACT", "ARRAY_SLICE":
		return &Subscript{Value: args[0], Indexes: args[1:]}
	case "STRUCT_EXTRACT":
		return &Field{Value: args[0], Name: n.Children[1].Literal.Text}
	}
	return &Form{Keyword: d.keyword(forms, n.Type), Args: args}
}

func (d *decoder) lambda(n *syntax) Expr {
	params, body := d.expr(n.LHS), d.expr(n.Expr)
	if n.SyntaxType != "LAMBDA_KEYWORD" {
		return &Infix{Operator: "->", Operands: []Expr{params, body}}
	}
	l := &Lambda{Body: body}
	if params != nil {
		Inspect(params, func(n Node) bool {
			if name, ok := n.(*Column); ok {
				l.Params = append(l.Params, name.Path[0])
			}
			return true
		})
	}
	return l
}
