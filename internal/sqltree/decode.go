package sqltree

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
)

var writingNode = regexp.MustCompile(`"type":"([A-Z]+)_QUERY_NODE"`)

// Decode reads the tree of one statement from the kernel's JSON form.
func Decode(kernelJSON []byte) (*Query, error) {
	var parsed struct {
		Error      bool
		Statements []*syntax
	}
	in := json.NewDecoder(bytes.NewReader(kernelJSON))
	in.DisallowUnknownFields()
	if err := in.Decode(&parsed); err != nil {
		if verb := writingNode.FindSubmatch(kernelJSON); verb != nil {
			return nil, fault.User.Errorf("%s is not allowed inside a query", verb[1])
		}
		return nil, fault.User.Errorf("the query uses syntax that Roost does not support (%w)", err)
	}
	if len(parsed.Statements) != 1 {
		return nil, fault.User.Errorf("expected one statement, found %d", len(parsed.Statements))
	}
	d := &decoder{}
	query := d.query(parsed.Statements[0].Node)
	if d.err != nil {
		return nil, d.err
	}
	return query, nil
}

// A decoder keeps its first error and goes on, which spares each step a check.
type decoder struct{ err error }

func (d *decoder) refuse(what string) {
	if d.err == nil {
		d.err = fault.User.Errorf("%s is not supported", what)
	}
}

// keyword translates one of the kernel's enum names to SQL.
func (d *decoder) keyword(keywords map[string]string, name string) string {
	keyword, known := keywords[name]
	if !known {
		d.refuse(name)
	}
	return keyword
}

func each[T any](nodes []*syntax, decode func(*syntax) T) []T {
	if len(nodes) == 0 {
		return nil
	}
	decoded := make([]T, len(nodes))
	for i, n := range nodes {
		decoded[i] = decode(n)
	}
	return decoded
}

var (
	materializations = map[string]string{
		"CTE_MATERIALIZE_DEFAULT": "", "CTE_MATERIALIZE_ALWAYS": "MATERIALIZED", "CTE_MATERIALIZE_NEVER": "NOT MATERIALIZED",
	}
	setOperators = map[string]string{"UNION": "UNION", "UNION_BY_NAME": "UNION", "EXCEPT": "EXCEPT", "INTERSECT": "INTERSECT"}
	directions   = map[string]string{"ORDER_DEFAULT": "", "ASCENDING": "ASC", "DESCENDING": "DESC"}
	nullOrders   = map[string]string{"ORDER_DEFAULT": "", "NULLS FIRST": "NULLS FIRST", "NULLS LAST": "NULLS LAST"}
	samplers     = map[string]string{"System": "system", "Bernoulli": "bernoulli", "Reservoir": "reservoir"}
)

func (d *decoder) query(n *syntax) *Query {
	q := &Query{}
	for _, entry := range n.CTEMap.Map {
		cte := entry.Value
		q.With = append(q.With, CTE{
			Name:         entry.Key,
			Columns:      cte.Aliases,
			Key:          each(cte.KeyTargets, d.item),
			Materialized: d.keyword(materializations, cte.Materialized),
			Recursive:    cte.QueryNode.Type == "RECURSIVE_CTE_NODE",
			Query:        d.query(cte.QueryNode),
		})
	}
	switch n.Type {
	case "SELECT_NODE":
		q.Body = d.selectBlock(n)
	case "SET_OPERATION_NODE":
		q.Body = d.setOp(n.SetOpType, n.SetOpAll, n.Children)
	case "RECURSIVE_CTE_NODE":
		q.Body = d.setOp("UNION", n.UnionAll, []*syntax{n.Left, n.Right})
	default:
		d.refuse(n.Type)
	}
	for _, m := range n.Modifiers {
		d.modify(q, m)
	}
	if block, ok := q.Body.(*Select); ok && len(block.GroupSets) > 1 {
		return Map(q, func(n Node) Node { return spellOutGrouping(n, block.GroupBy) })
	}
	return q
}

// spellOutGrouping gives GROUPING() its implied arguments, because printing the
// grouping sets may bring the keys into another order.
func spellOutGrouping(n Node, keys []Expr) Node {
	switch n := n.(type) {
	case *Query:
		return n
	case *Form:
		if n.Keyword == "GROUPING" && len(n.Args) == 0 {
			return &Form{Keyword: n.Keyword, Args: keys}
		}
	}
	return Map(n, func(child Node) Node { return spellOutGrouping(child, keys) })
}

func (d *decoder) modify(q *Query, m *syntax) {
	block, isSelect := q.Body.(*Select)
	limited := q.Limit != nil || q.Offset != nil
	switch {
	case m.Type == "DISTINCT_MODIFIER" && isSelect:
		block.Distinct, block.DistinctOn = true, each(m.DistinctOn, d.expr)
	case m.Type == "ORDER_MODIFIER" && q.OrderBy == nil && !limited:
		q.OrderBy = each(m.Orders, d.order)
	case m.Type == "LIMIT_MODIFIER" && !limited:
		q.Limit, q.Offset, q.LimitPercent = d.expr(m.Limit), d.expr(m.Offset), m.LimitType == "PERCENTAGE"
	default:
		d.refuse("a second ORDER BY or LIMIT on one query, without a SELECT ... FROM around the first,")
	}
}

func (d *decoder) order(n *syntax) Order {
	return Order{Expr: d.expr(n.Expression), Direction: d.keyword(directions, n.Type), Nulls: d.keyword(nullOrders, n.NullOrder)}
}

func (d *decoder) item(n *syntax) Item { return Item{Expr: d.expr(n), Name: n.Alias} }

func (d *decoder) setOp(kind string, all bool, operands []*syntax) *SetOp {
	operator := d.keyword(setOperators, kind)
	if all {
		operator += " ALL"
	}
	if kind == "UNION_BY_NAME" {
		operator += " BY NAME"
	}
	return &SetOp{Operator: operator, Operands: each(operands, d.query)}
}

func (d *decoder) selectBlock(n *syntax) *Select {
	return &Select{
		Items:      each(n.SelectList, d.item),
		From:       d.relation(n.FromTable),
		Where:      d.expr(n.WhereClause),
		GroupBy:    each(n.GroupExpressions, d.expr),
		GroupSets:  n.GroupSets,
		GroupByAll: n.AggregateHandling == "FORCE_AGGREGATES",
		Having:     d.expr(n.Having),
		Qualify:    d.expr(n.Qualify),
		Sample:     d.sample(n.Sample),
	}
}

func (d *decoder) sample(n *sampleSyntax) *Sample {
	if n == nil {
		return nil
	}
	s := &Sample{Method: d.keyword(samplers, n.Method), Size: n.Size.Value, Percent: n.IsPercentage}
	if n.Seed >= 0 {
		s.Seed = &n.Seed
	}
	return s
}

func (d *decoder) relation(n *syntax) Relation {
	alias, sample := Alias{Name: n.Alias, Columns: n.ColumnAliases}, d.sample(n.Sample)
	switch n.Type {
	case "EMPTY":
		return nil
	case "BASE_TABLE":
		table := &Table{Path: n.QualifiedName.Path, Alias: alias, Sample: sample}
		if at := n.AtClause; at != nil {
			table.At, table.AtTime = d.expr(at.Expr), strings.EqualFold(at.Unit, "TIMESTAMP")
		}
		return table
	case "SUBQUERY":
		return &Derived{Query: d.query(n.Subquery.Node), Alias: alias, Sample: sample}
	case "TABLE_FUNCTION":
		f := &TableFunction{Call: d.call(n.Function), Ordinality: n.WithOrdinality == "WITH_ORDINALITY", Alias: alias, Sample: sample}
		if call := f.Call; call != nil && len(call.Path) == 2 && call.Name() == "query" && len(call.Args) == 1 && !f.Ordinality {
			return &Table{Path: call.Path, Query: call.Args[0].Expr, Alias: alias, Sample: sample}
		}
		return f
	case "EXPRESSION_LIST":
		values := &Values{}
		for _, row := range n.Values {
			values.Rows = append(values.Rows, each(row, d.expr))
		}
		return values
	case "JOIN":
		return d.join(n)
	case "PIVOT":
		return d.pivot(n, alias)
	case "SHOW_REF":
		return d.show(n)
	}
	d.refuse(n.Type)
	return nil
}

var (
	joinStyles = map[string]string{
		"REGULAR": "", "NEAREST": "", "NATURAL": "NATURAL ", "ASOF": "ASOF ", "CROSS": "CROSS ", "POSITIONAL": "POSITIONAL ",
	}
	joinTypes = map[string]string{
		"INNER": "JOIN", "LEFT": "LEFT JOIN", "RIGHT": "RIGHT JOIN", "FULL": "FULL JOIN", "SEMI": "SEMI JOIN", "ANTI": "ANTI JOIN",
		"MARK": "JOIN BY (TYPE MARK)", "SINGLE": "JOIN BY (TYPE SINGLE)",
	}
)

func (d *decoder) join(n *syntax) *Join {
	j := &Join{
		Left:     d.relation(n.Left),
		Right:    d.relation(n.Right),
		Operator: d.keyword(joinStyles, n.RefType) + d.keyword(joinTypes, n.JoinType),
		On:       d.expr(n.Condition),
		Using:    n.UsingColumns,
	}
	if n.IsImplicit {
		j.Operator = ","
	}
	if n.RefType == "NEAREST" {
		j.Nearest = &Nearest{Count: n.NearestCount, Approx: n.NearestApprox, Similarity: n.NearestOrder == "DESCENDING"}
		j.RankBy = d.expr(n.Ranking)
	}
	return j
}

func (d *decoder) pivot(n *syntax, alias Alias) *Pivot {
	if n.Sample != nil {
		d.refuse("TABLESAMPLE on a PIVOT")
	}
	axis := func(n *syntax) PivotAxis {
		if n.PivotEnum != "" && n.PivotEnum != OpenPivot {
			d.refuse("PIVOT over an enum type")
		}
		return PivotAxis{
			Keys:  each(n.PivotExpressions, d.expr),
			Names: n.UnpivotNames,
			In:    each(n.Entries, func(e *syntax) Item { return Item{Expr: d.expr(e.StarExpr), Name: e.Alias} }),
		}
	}
	return &Pivot{
		Source:       d.relation(n.Source),
		Aggregates:   each(n.Aggregates, d.item),
		Values:       n.UnpivotNames,
		IncludeNulls: n.IncludeNulls,
		For:          each(n.Pivots, axis),
		GroupBy:      n.Groups,
		Alias:        alias,
	}
}

func (d *decoder) show(n *syntax) Relation {
	path := n.QualifiedName.Path
	switch {
	case n.Query != nil:
		return &Describe{Summarize: n.ShowType == "SUMMARY", Query: d.query(n.Query)}
	case n.ShowType == "SHOW_FROM":
		return &ShowTables{From: columnSyntax{Catalog: n.CatalogName, Schema: n.SchemaName}.path()}
	case len(path) == 1 && strings.EqualFold(path[0], `"tables"`):
		return &ShowTables{}
	}
	d.refuse("this form of SHOW")
	return nil
}
