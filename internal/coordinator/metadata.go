package coordinator

import (
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
)

func (c *Coordinator) browse(ctx context.Context, session Session, do func(invocation) error) error {
	return c.read(ctx, invocation{statement: &statement{}, session: session.WithDefaults()}, do)
}

// Catalogs lists those that the user may know of. So do the other listings.
func (c *Coordinator) Catalogs(ctx context.Context, session Session) (names []string, err error) {
	err = c.browse(ctx, session, func(call invocation) error {
		names = call.lookup.Names()
		return nil
	})
	return names, err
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
type Listed struct {
	Name, Type string
	// Schema is that of SELECT *, and SQLTypes are its columns'. They are nil for a table that cannot be read.
	Schema   *arrow.Schema
	SQLTypes []string
}

const tableType = "TABLE"

// TableTypes returns those that a table can have, in order.
func TableTypes() []string { return []string{"MATERIALIZED VIEW", tableType, "VIEW"} }

func typeOf(table catalog.Table) string {
	if r := asView(table); r != nil {
		return strings.ToUpper(string(r.Kind()))
	}
	return tableType
}

func isManaged(table catalog.Table) bool {
	r, ok := table.Table.(*warehouse.Relation)
	return ok && r.Kind() == warehouse.Managed
}

// distinctTables has only the first of those that share a name. A query on that says what is wrong.
func (call invocation) distinctTables(place catalog.Place) ([]catalog.Table, error) {
	tables, err := call.lookup.Tables(place)
	return slices.CompactFunc(slices.Clone(tables), func(a, b catalog.Table) bool { return a.Name() == b.Name() }), err
}

// Tables lists a schema's, with the columns of those that are wanted.
func (c *Coordinator) Tables(ctx context.Context, session Session, place catalog.Place, wanted func(Listed) bool) (listed []Listed, err error) {
	err = c.browse(ctx, session, func(call invocation) error {
		tables, err := call.distinctTables(place)
		fields := fieldsByType{}
		for _, table := range tables {
			one := Listed{Name: table.Name(), Type: typeOf(table)}
			if wanted(one) && ctx.Err() == nil {
				one.Schema, one.SQLTypes, _ = c.schemaOf(ctx, call, table, fields)
			}
			listed = append(listed, one)
		}
		return err
	})
	return listed, err
}

// fieldsByType has how each SQL type leaves, so that a listing asks the kernel once for each and not once for each table.
type fieldsByType map[string]arrow.Field

func (c *Coordinator) schemaOf(ctx context.Context, call invocation, table catalog.Table, known fieldsByType) (_ *arrow.Schema, types []string, err error) {
	columns, err := c.declaredColumns(ctx, call, table)
	if err != nil {
		return nil, nil, err
	}
	fields := make([]arrow.Field, len(columns))
	for j, column := range columns {
		if _, seen := known[column.sqlType]; !seen {
			_, bound, err := c.bind(ctx, fixed(sqltree.SelectFrom(nil, &sqltree.TypedNull{Type: column.sqlType})), call)
			if err != nil {
				return nil, nil, err
			}
			known[column.sqlType] = bound.Schema.Field(0)
		}
		fields[j], types = known[column.sqlType], append(types, column.sqlType)
		fields[j].Name = column.name
	}
	return arrow.NewSchema(fields, nil), types, nil
}

// Keywords lists the words that must be quoted to be used as names.
func (c *Coordinator) Keywords(ctx context.Context) ([]string, error) {
	rows, err := c.kernel.Rows(ctx, kernel.Settings{},
		"SELECT upper(keyword_name) FROM duckdb_keywords() WHERE keyword_category = 'reserved' ORDER BY 1")
	return slices.Concat(rows...), err
}
