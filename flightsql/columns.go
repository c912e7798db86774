package flightsql

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/coordinator"
)

// tableColumns turns the schema of a table's rows into that of the table. An unreadable one has no
// columns, so that it does not hide the others from a tool. A query on it says what is wrong.
func tableColumns(place catalog.Place, table coordinator.Listed) *arrow.Schema {
	if table.Schema == nil {
		return arrow.NewSchema(nil, nil)
	}
	fields := table.Schema.Fields()
	for i, field := range fields {
		about := field.Metadata.ToMap()
		about[flightsql.CatalogNameKey], about[flightsql.SchemaNameKey], about[flightsql.TableNameKey] = place.Catalog, place.Schema, table.Name
		about[flightsql.TypeNameKey], about[flightsql.IsAutoIncrementKey] = table.SQLTypes[i], "0"
		delete(about, flightsql.IsReadOnlyKey) // a result always is, and a table need not be
		fields[i].Metadata = arrow.MetadataFrom(about)
	}
	return arrow.NewSchema(fields, nil)
}
