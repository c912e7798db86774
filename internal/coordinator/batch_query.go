package coordinator

import (
	"fmt"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/substrait"
)

// maxQueryRows is the limit on set operations, since each row of parameters becomes an operand.
const maxQueryRows = 1000

// forBatch returns a query with the rows that s gives for each row of parameters, one after
// another, and its values. As one query it reads one snapshot, and has one schema.
func (s *statement) forBatch(batch *Batch) (*statement, map[string]sqltree.Expr, error) {
	switch {
	case s.write != nil || s.command != nil:
		return nil, nil, fault.User.Errorf("this statement takes one row of parameters at a time")
	case batch.Rows == 0 || batch.Rows > maxQueryRows:
		return nil, nil, fault.User.Errorf("a query takes from 1 to %d rows of parameters, but %d were bound; ingest more into a table, and join that", maxQueryRows, batch.Rows)
	}
	all, values := &statement{mentioned: s.mentioned}, map[string]sqltree.Expr{}
	for row := range batch.Rows {
		given, err := batch.Values(row)
		if err != nil {
			return nil, nil, fmt.Errorf("row %d of the batch: %w", row+1, err)
		}
		matched, err := s.match(given)
		if err != nil {
			return nil, nil, err
		}
		for _, name := range s.parameters {
			all.parameters, values[nameInRow(name, row)] = append(all.parameters, nameInRow(name, row)), matched[name]
		}
	}
	all.query = func(tables substrait.Catalog) (*sqltree.Query, error) {
		one, err := s.query(tables)
		if err != nil {
			return nil, err
		}
		return concatenate(one, batch.Rows), nil
	}
	return all, values, nil
}

// nameInRow leaves the first row's names, from which the result's columns take theirs.
func nameInRow(parameter string, row int) string {
	if row == 0 {
		return parameter
	}
	return fmt.Sprintf("%s roost$%d", parameter, row)
}

// concatenate repeats a query with other parameters, and keeps the order within each.
//
//	SELECT * EXCLUDE (row, position) FROM (
//	  SELECT *, 0 AS row, row_number() OVER () AS position FROM (q with $1) UNION ALL
//	  SELECT *, 1 AS row, row_number() OVER () AS position FROM (q with "$1 roost$1")
//	) ORDER BY row, position
func concatenate(q *sqltree.Query, rows int) *sqltree.Query {
	const rowColumn, positionColumn = "roost$row", "roost$position"
	union := &sqltree.SetOp{Operator: "UNION ALL"}
	for row := range rows {
		var rename func(sqltree.Node) sqltree.Node
		rename = func(n sqltree.Node) sqltree.Node {
			if p, ok := n.(*sqltree.Parameter); ok {
				return &sqltree.Parameter{Name: nameInRow(p.Name, row)}
			}
			return sqltree.Map(n, rename)
		}
		position := sqltree.Int(0)
		if len(q.OrderBy) > 0 {
			position = sqltree.RowNumber()
		}
		union.Operands = append(union.Operands, &sqltree.Query{Body: &sqltree.Select{
			Items: []sqltree.Item{{Expr: &sqltree.Star{}}, {Expr: sqltree.Int(int64(row)), Name: rowColumn}, {Expr: position, Name: positionColumn}},
			From:  &sqltree.Derived{Query: sqltree.Map(q, rename)},
		}})
	}
	all := sqltree.SelectFrom(&sqltree.Derived{Query: &sqltree.Query{Body: union}}, &sqltree.Star{Exclude: [][]string{{rowColumn}, {positionColumn}}})
	all.OrderBy = []sqltree.Order{{Expr: &sqltree.Column{Path: []string{rowColumn}}}, {Expr: &sqltree.Column{Path: []string{positionColumn}}}}
	return all
}
