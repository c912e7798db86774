package coordinator

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Catalogs lists the catalogs.
func (c *Coordinator) Catalogs() []string { return c.catalogs.Names() }

// Schemas lists those of a catalog that Catalogs returned.
func (c *Coordinator) Schemas(ctx context.Context, catalogName string) ([]string, error) {
	return c.catalogs.Schemas(ctx, catalogName)
}

// TableNames lists a schema's tables.
func (c *Coordinator) TableNames(ctx context.Context, place catalog.Place) ([]string, error) {
	tables, err := c.catalogs.Tables(ctx, place)
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name()
	}
	return slices.Compact(names), err
}

// TableSchema returns the schema of SELECT * on a table, and each column's SQL type.
func (c *Coordinator) TableSchema(ctx context.Context, session Session, place catalog.Place, table string) (*arrow.Schema, []string, error) {
	call := invocation{statement: &statement{}, session: session.WithDefaults()}
	call.lookup = c.lookup(ctx, call.session)
	defer call.lookup.Close()
	q, bound, err := c.bind(ctx, fixed(sqltree.SelectAll(&sqltree.Table{Path: []string{place.Catalog, place.Schema, table}})), call)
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
