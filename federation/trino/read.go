package trino

import (
	"context"
	"database/sql/driver"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/federation"
)

func (c *catalog) Read(ctx context.Context, scan *federation.Scan, _ string, emit func(arrow.RecordBatch) error) error {
	h, types := handleOf(scan.Table), make([]arrow.DataType, len(scan.Columns))
	for i, j := range scan.Columns {
		types[i] = h.Columns[j].Type.mapping().arrow
	}
	rows := federation.NewRows(types, emit)
	defer rows.Release()
	appenders := make([]appender, len(types))
	for i, j := range scan.Columns {
		appenders[i] = h.Columns[j].Type.appender(rows.Field(i))
	}
	err := c.run(ctx, statement{
		sql: h.sql(scan),
		begin: func(result driver.Rows) error {
			if !h.isUnchanged(scan, result.(driver.RowsColumnTypeDatabaseTypeName).ColumnTypeDatabaseTypeName(len(types))) {
				return fmt.Errorf("the type of a column %w", federation.ErrChanged)
			}
			return nil
		},
		row: func(values []driver.Value) error {
			total := 0
			for i, add := range appenders {
				bytes, err := add(values[i])
				if total += bytes; err != nil {
					return fmt.Errorf("the column %q: %w", scan.Table.Columns[scan.Columns[i]].Name, err)
				}
			}
			return rows.EndRow(total)
		},
	})
	if isRefusal(err, "TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND", "COLUMN_NOT_FOUND", "MISMATCHED_COLUMN_ALIASES", "TYPE_MISMATCH") {
		return fmt.Errorf("%w: the table %w", err, federation.ErrChanged)
	} else if err != nil {
		return err
	}
	return rows.Flush()
}
