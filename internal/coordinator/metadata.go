package coordinator

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Schemas lists the catalog's schemas.
func (c *Coordinator) Schemas() []string { return c.catalog.Schemas() }

// TableNames lists a schema's tables.
func (c *Coordinator) TableNames(ctx context.Context, schema string) ([]string, error) {
	tables, err := c.catalog.Tables(ctx, schema)
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name()
	}
	return slices.Compact(names), err
}

// TableSchema returns the schema of SELECT * on a table, and each column's SQL type.
func (c *Coordinator) TableSchema(ctx context.Context, session Session, schema, table string) (*arrow.Schema, []string, error) {
	q, bound, err := c.bind(ctx, fixed(sqltree.SelectAll(&sqltree.Table{Path: []string{schema, table}})), session.WithDefaults(), nil)
	if err != nil {
		return nil, nil, err
	}
	var types []string
	for _, column := range q.snapshots[0].Scan.Columns {
		types = append(types, column.Type)
	}
	return bound.Schema, types, nil
}

// Keywords lists the words that must be quoted to be used as names.
func (c *Coordinator) Keywords(ctx context.Context) ([]string, error) {
	rows, err := c.kernel.Rows(ctx, kernel.Settings{},
		"SELECT upper(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved' ORDER BY 1")
	return slices.Concat(rows...), err
}
