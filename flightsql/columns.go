package flightsql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/roost-sql/roost/internal/catalog"
)

// tableColumns adds to a table's schema what Flight SQL says of a column. types are the columns' in SQL.
func tableColumns(place catalog.Place, table string, schema *arrow.Schema, types []string) *arrow.Schema {
	fields := schema.Fields()
	for i, field := range fields {
		about := flightsql.NewColumnMetadataBuilder().
			CatalogName(place.Catalog).SchemaName(place.Schema).TableName(table).TypeName(types[i])
		if d, ok := field.Type.(arrow.DecimalType); ok {
			about.Precision(d.GetPrecision()).Scale(d.GetScale())
		}
		added := about.Metadata()
		fields[i].Metadata = arrow.NewMetadata(slices.Concat(field.Metadata.Keys(), added.Keys()), slices.Concat(field.Metadata.Values(), added.Values()))
	}
	return arrow.NewSchema(fields, nil)
}
