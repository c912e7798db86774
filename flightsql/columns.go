package flightsql

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/catalog"
)

// tableColumns turns the schema of a table's rows into that of the table. types are the columns' in SQL.
func tableColumns(place catalog.Place, table string, schema *arrow.Schema, types []string) *arrow.Schema {
	fields := schema.Fields()
	for i, field := range fields {
		about := field.Metadata.ToMap()
		about[flightsql.CatalogNameKey], about[flightsql.SchemaNameKey], about[flightsql.TableNameKey] = place.Catalog, place.Schema, table
		about[flightsql.TypeNameKey], about[flightsql.IsAutoIncrementKey] = types[i], "0"
		delete(about, flightsql.IsReadOnlyKey) // a result always is, and a table need not be
		fields[i].Metadata = arrow.MetadataFrom(about)
	}
	return arrow.NewSchema(fields, nil)
}
