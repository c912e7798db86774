package coordinator

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stats"
)

var (
	analyzeCommand   = &command{columnsOf("table VARCHAR", "rows BIGINT"), (*Coordinator).analyze}
	showStatsCommand = &command{columnsOf("column_name VARCHAR", "data_size BIGINT", "distinct_values_count BIGINT",
		"nulls_fraction DOUBLE", "row_count BIGINT", "low_value VARCHAR", "high_value VARCHAR"), (*Coordinator).showStats}
)

// analyze measures a table with a query like any other, so all workers share the work.
func (c *Coordinator) analyze(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	table, err := c.tableOf(ctx, call)
	if err != nil {
		return nil, err
	}
	snapshot, err := call.lookup.Pin(table)
	if err != nil {
		return nil, err
	}
	whole := &sqltree.Table{Path: table.Path()}
	call.given = snapshotsByNode{whole: {table, snapshot}}
	measures := stats.Measures(snapshot.Scan.Columns)
	for i, measure := range measures {
		measures[i] = sqltree.CastTo(measure, "DOUBLE")
	}
	q, bound, err := c.bindWith(ctx, fixed(sqltree.SelectFrom(whole, measures...)), call)
	if err != nil {
		return nil, err
	}
	var figures []float64
	err = c.collect(ctx, q, bound, call, func(batch arrow.RecordBatch) error {
		for _, column := range batch.Columns() {
			if figures = append(figures, math.NaN()); column.IsValid(0) {
				figures[len(figures)-1] = column.(*array.Float64).Value(0)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	analysis := stats.AnalysisOf(snapshot.Scan.Columns, figures)
	return [][]sqltree.Expr{{sqltree.String(table.String()), sqltree.Int(analysis.Rows)}}, c.analyses.Put(table.Location(), analysis)
}

// showStats has Presto's form: a row for each column, and then one for the number of rows.
func (c *Coordinator) showStats(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	tree := call.query
	if !call.aboutQuery {
		tree = fixed(sqltree.SelectAll(&sqltree.Table{Path: call.table}))
	}
	q, bound, err := c.bindWith(ctx, tree, call)
	if err == nil {
		err = call.checkTransparent(q)
	}
	if err != nil {
		return nil, err
	}
	count, columns, err := planner.Estimate(c.planRequest(ctx, q, bound))
	if _, refused := errors.AsType[algebra.Refusal](err); refused {
		return nil, fault.Unsupported.Errorf("there are no estimates for this query, because %w", err)
	} else if err != nil {
		return nil, err
	}

	null := sqltree.Null()
	whole := func(n float64) sqltree.Expr { return sqltree.Int(int64(math.Round(min(n, math.MaxInt64/2)))) }
	var rows [][]sqltree.Expr
	for i, column := range columns {
		row := []sqltree.Expr{sqltree.String(bound.Schema.Field(i).Name), null, null, null, null, null, null}
		if column.Stored > 0 {
			row[1] = whole(column.Stored * count)
		}
		if column.Analyzed {
			row[2] = whole(column.Distinct)
		}
		if column.Analyzed || column.Range.NoNulls || column.Range.AllNull {
			row[3] = sqltree.String(strconv.FormatFloat(column.Nulls, 'g', 6, 64))
		}
		if column.Range.Bounded && !column.Guessed {
			row[5], row[6] = sqltree.String(column.Scale.Text(column.Range.Min)), sqltree.String(column.Scale.Text(column.Range.Max))
		}
		rows = append(rows, row)
	}
	return append(rows, []sqltree.Expr{null, null, null, null, whole(count), null, null}), nil
}
