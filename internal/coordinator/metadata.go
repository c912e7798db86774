package coordinator

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
)

// Catalogs lists the catalogs.
func (c *Coordinator) Catalogs() []string { return c.catalogs.Names() }

func (c *Coordinator) browse(ctx context.Context, session Session, do func(invocation) error) error {
	return c.read(ctx, invocation{statement: &statement{}, session: session.WithDefaults()}, do)
}

// Schemas lists those of a catalog that Catalogs returned.
func (c *Coordinator) Schemas(ctx context.Context, session Session, catalogName string) (names []string, err error) {
	err = c.browse(ctx, session, func(call invocation) (err error) {
		names, err = call.lookup.Schemas(catalogName)
		return err
	})
	return names, err
}

// A Listed table has one of TableTypes.
type Listed struct{ Name, Type string }

// TableTypes returns those that a table can have, in order.
func TableTypes() []string { return []string{"MATERIALIZED VIEW", "TABLE", "VIEW"} }

// Tables lists a schema's.
func (c *Coordinator) Tables(ctx context.Context, session Session, place catalog.Place) (listed []Listed, err error) {
	err = c.browse(ctx, session, func(call invocation) error {
		tables, err := call.lookup.Tables(place)
		for _, table := range tables {
			if listed = append(listed, Listed{table.Name(), "TABLE"}); asView(table) != nil {
				listed[len(listed)-1].Type = strings.ToUpper(string(asView(table).Kind()))
			}
		}
		return err
	})
	return slices.Compact(listed), err
}

// TableSchema returns the schema of SELECT * on a table, and each column's SQL type.
func (c *Coordinator) TableSchema(ctx context.Context, session Session, place catalog.Place, table string) (schema *arrow.Schema, types []string, err error) {
	err = c.browse(ctx, session, func(call invocation) error {
		q, bound, err := c.bind(ctx, fixed(sqltree.SelectAll(&sqltree.Table{Path: []string{place.Catalog, place.Schema, table}})), call)
		if err != nil {
			return err
		}
		if schema = bound.Schema; len(call.views) > 0 {
			_, types, err = c.binder.describe(ctx, q, "", "")
			return err
		}
		for _, column := range q.snapshots[0].Scan.Columns {
			types = append(types, column.Type)
		}
		return nil
	})
	return schema, types, err
}

// Keywords lists the words that must be quoted to be used as names.
func (c *Coordinator) Keywords(ctx context.Context) ([]string, error) {
	rows, err := c.kernel.Rows(ctx, kernel.Settings{},
		"SELECT upper(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved' ORDER BY 1")
	return slices.Concat(rows...), err
}
