package stats

import (
	"maps"
	"math"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// An Estimate is of one relation. It is never changed once returned.
type Estimate struct {
	Rows    float64
	columns map[algebra.Column]Column
}

// Column returns the estimate of a column, which is a guess for one that is computed.
func (e Estimate) Column(c algebra.Column) Column {
	column, known := e.columns[c]
	if !known {
		column = Column{Distinct: e.Rows, Width: fixedWidth, domain: e.Rows, tableRows: e.Rows}
	}
	column.Distinct = min(column.Distinct, e.Rows)
	return column
}

// Of returns the estimate of an expression's values.
func (e Estimate) Of(s algebra.Scalar) Column {
	if c := algebra.AsColumn(s.Expr); c != 0 {
		return e.Column(c)
	}
	value := Column{Distinct: e.Groups(s.Refs), Width: fixedWidth, tableRows: e.Rows}
	for _, c := range s.Refs {
		value.Width = max(value.Width, e.Column(c).Width)
	}
	switch expr := s.Expr.(type) {
	case *sqltree.Case:
		const usualBranches = 8
		value.Distinct = min(value.Distinct, max(usualBranches, math.Sqrt(value.Distinct)))
	case *sqltree.Call:
		// A function often keeps only a part of its argument, such as the year.
		if value.Distinct = math.Ceil(math.Sqrt(value.Distinct)); s.Volatile || s.Expands || expr.Over != nil {
			value.Distinct = e.Rows
		}
	}
	value.domain = value.Distinct
	return value
}

// Groups is how many distinct combinations the columns have.
func (e Estimate) Groups(columns []algebra.Column) float64 {
	// The columns of one table have no more combinations than it has rows.
	byTable := map[float64]float64{}
	for _, c := range columns {
		column := e.Column(c)
		byTable[column.tableRows] = min(max(byTable[column.tableRows], 1)*max(column.Distinct, 1), max(column.tableRows, 1))
	}
	groups := 1.0
	for _, combinations := range byTable {
		groups *= combinations
	}
	return min(groups, max(e.Rows, 1))
}

// Width is the size in memory of these columns of one row.
func (e Estimate) Width(columns []algebra.Column) (bytes float64) {
	for _, c := range columns {
		bytes += e.Column(c).Width
	}
	return bytes
}

// With returns the estimate with another number of rows.
func (e Estimate) With(rows float64) Estimate { return Estimate{rows, e.columns} }

// copied returns an estimate whose columns may be changed.
func (e Estimate) copied() Estimate {
	c := Estimate{e.Rows, make(map[algebra.Column]Column, len(e.columns))}
	for id := range e.columns {
		c.columns[id] = e.Column(id)
	}
	return c
}

// An Estimator estimates the operators of one query.
type Estimator struct {
	tables []Table // by slot
	known  map[algebra.Node]Estimate
}

// NewEstimator returns an estimator for a query of these tables, by slot.
func NewEstimator(tables []Table) *Estimator {
	return &Estimator{tables, map[algebra.Node]Estimate{}}
}

// The usual figures, where there is nothing to go by.
const (
	generatedRows  = 100
	expansion      = 4
	subqueryShare  = 0.5
	usualGroupSize = 4
	// maxRows keeps the product of many cross joins a number.
	maxRows = 1e18
)

// Of returns the estimate of a node's rows.
func (e *Estimator) Of(n algebra.Node) Estimate {
	estimate, known := e.known[n]
	if !known {
		estimate = e.estimate(n)
		estimate.Rows = min(estimate.Rows, maxRows)
		e.known[n] = estimate
	}
	return estimate
}

func (e *Estimator) estimate(n algebra.Node) Estimate {
	switch n := n.(type) {
	case *algebra.Scan:
		return e.tables[n.Slot].Estimate(n.Columns, n.Positions)
	case *algebra.Generated:
		return Estimate{Rows: rowsOf(n)}
	case *algebra.Shared:
		return union(n.Columns, []algebra.Relation{n.CTE.Relation}, e)
	case *algebra.Filter:
		return e.Of(n.Input).filtered(n.Conditions)
	case *algebra.Project:
		return e.Of(n.Input).extended(n.Items)
	case *algebra.Window:
		return e.Of(n.Input).extended(n.Items)
	case *algebra.Join:
		return joined(n, e.Of(n.Left), e.Of(n.Right))
	case *algebra.Apply:
		return e.applied(n)
	case *algebra.Aggregate:
		return e.Of(n.Input).Grouped(n)
	case *algebra.Sort:
		input := e.Of(n.Input)
		if limit, ok := sqltree.Integer(n.Limit); ok && !n.Percent {
			return input.With(min(input.Rows, float64(limit)))
		}
		return input
	case *algebra.SetOp:
		if n.Operator == algebra.UnionAll {
			return union(n.Columns, n.Operands, e)
		}
		first := union(n.Columns, n.Operands[:1], e)
		if !strings.HasSuffix(n.Operator, "ALL") {
			first.Rows = first.Groups(n.Columns)
		}
		return first.With(first.Rows * subqueryShare)
	}
	return Estimate{}
}

// Estimate returns the estimate of a table whose columns at positions are these.
func (t Table) Estimate(columns []algebra.Column, positions []int32) Estimate {
	var allRows float64
	for _, split := range t.Snapshot.Scan.Splits {
		allRows += float64(split.Rows)
	}
	estimate := Estimate{float64(t.Rows()), map[algebra.Column]Column{}}
	for i, c := range columns {
		estimate.columns[c] = t.column(int(positions[i]), estimate.Rows, allRows)
	}
	return estimate
}

func rowsOf(n *algebra.Generated) float64 {
	switch relation := n.Relation.(type) {
	case nil:
		return 1
	case *sqltree.Values:
		return float64(len(relation.Rows))
	case *sqltree.TableFunction:
		if len(n.Arguments.Refs) > 0 {
			return expansion
		}
		if args := relation.Call.Args; len(args) == 1 {
			if count, ok := sqltree.Integer(args[0].Expr); ok {
				return float64(max(count, 0))
			}
		}
	}
	return generatedRows
}

func union(columns []algebra.Column, operands []algebra.Relation, e *Estimator) Estimate {
	all := Estimate{columns: map[algebra.Column]Column{}}
	for i, operand := range operands {
		part := e.Of(operand.Node)
		all.Rows += part.Rows
		for j, c := range columns {
			column := part.Column(operand.Columns[j])
			if before := all.columns[c]; i > 0 {
				column.Distinct, column.domain = max(column.Distinct, before.Distinct), max(column.domain, before.domain)
				column.tableRows, column.Analyzed = column.tableRows+before.tableRows, column.Analyzed && before.Analyzed
				if column.Range = column.Range.Union(before.Range); column.Scale != before.Scale {
					column.Range = predicate.Range{}
				}
			}
			all.columns[c] = column
		}
	}
	return all
}

func (e Estimate) extended(items []algebra.Item) Estimate {
	extended, factor := e.copied(), 1.0
	for _, item := range items {
		if extended.columns[item.Column] = e.Of(item.Scalar); item.Expands {
			factor = expansion
		}
	}
	return extended.With(e.Rows * factor)
}

// Grouped returns the estimate of an aggregate of these rows.
func (e Estimate) Grouped(n *algebra.Aggregate) Estimate {
	grouped := e.copied()
	// Footers cannot tell a column from a unique one, but few people group by that.
	if grouped.Rows = e.Groups(n.Keys); len(n.Keys) == 1 && len(n.Items) > 0 && !e.Column(n.Keys[0]).Analyzed {
		grouped.Rows = min(grouped.Rows, max(e.Rows/usualGroupSize, 1))
	}
	if n.Sets != nil {
		grouped.Rows = 0
	}
	for _, set := range n.Sets {
		keys := make([]algebra.Column, len(set))
		for i, k := range set {
			keys[i] = n.Keys[k]
		}
		grouped.Rows += e.Groups(keys)
	}
	for _, item := range n.Items {
		call, ok := item.Expr.(*sqltree.Call)
		if ok && strings.HasPrefix(call.Name(), "count") { // the counts add up to the rows, so few can differ
			grouped.columns[item.Column] = Column{Distinct: math.Sqrt(e.Rows), Width: fixedWidth, tableRows: grouped.Rows}
		}
		if !ok || len(call.Args) != 1 {
			continue
		}
		// The bounds of a sum say how few groups pass a HAVING.
		if value := e.Of(algebra.NewScalar(call.Args[0].Expr)); value.Range.Bounded && call.Name() == "sum" {
			low, high := value.bounds()
			size := max(e.Rows/grouped.Rows, 1)
			grouped.columns[item.Column] = Column{
				Distinct: grouped.Rows, Width: fixedWidth, Scale: predicate.ScaleOf("DOUBLE"), Guessed: true,
				Range: predicate.Range{Min: predicate.Float(min(low, low*size)), Max: predicate.Float(max(high, high*size)), Bounded: true},
			}
		}
	}
	return grouped
}

func (e *Estimator) applied(n *algebra.Apply) Estimate {
	input := e.Of(n.Input)
	if n.As != 0 {
		return input
	}
	share := subqueryShare
	if n.Operator == "=" && len(algebra.Free(n.Subquery)) == 0 {
		if share = Matching(input.Of(n.Value), e.Of(n.Subquery).Column(n.Result)); n.Not {
			share = max(1-share, 0.1)
		}
	}
	return input.With(input.Rows * share)
}

// Matching is the share of the rows of one column that have an equal in another.
func Matching(probe, keys Column) float64 {
	return min(keys.Distinct/max(commonDomain(probe, keys), 1), 1)
}

// commonDomain is how many values two joined columns are drawn from. Footers give
// only upper bounds, and the smaller table's column is usually the key.
func commonDomain(a, b Column) float64 {
	key := a
	if b.tableRows < a.tableRows {
		key = b
	}
	if a.domain == 0 || b.domain == 0 {
		return max(a.Distinct, b.Distinct)
	}
	return max(min(a.domain, b.domain), key.Distinct)
}

func joined(n *algebra.Join, left, right Estimate) Estimate {
	both := left.copied()
	maps.Copy(both.columns, right.copied().columns)
	combinations, keyRows, matching := 1.0, 1.0, 1.0
	var others []algebra.Scalar
	leftColumns, rightColumns := n.Left.Output(), n.Right.Output()
	for _, condition := range n.On {
		l, r, isKey := algebra.Equated(condition, leftColumns, rightColumns)
		if !isKey {
			others = append(others, condition)
			continue
		}
		x, y := left.Of(l), right.Of(r)
		combinations *= max(commonDomain(x, y), 1)
		keyRows, matching = max(keyRows, min(x.tableRows, y.tableRows), commonDomain(x, y)), min(matching, Matching(x, y))
		if a, b := algebra.AsColumn(l.Expr), algebra.AsColumn(r.Expr); a != 0 && b != 0 && n.Kind == algebra.Inner {
			x.Distinct, x.domain = min(x.Distinct, y.Distinct), commonDomain(x, y)
			y.Distinct, y.domain = x.Distinct, x.domain
			both.columns[a], both.columns[b] = x, y
		}
	}
	both = both.With(left.Rows * right.Rows / min(combinations, keyRows)).filtered(others)
	switch n.Kind {
	case algebra.Left:
		return both.With(max(both.Rows, left.Rows))
	case algebra.Full:
		return both.With(max(both.Rows, left.Rows, right.Rows))
	case algebra.Semi:
		return left.With(left.Rows * matching)
	case algebra.Anti:
		return left.With(left.Rows * max(1-matching, 0.1))
	}
	return both
}
