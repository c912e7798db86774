package coordinator

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"

	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/kernel"
)

// annotated adds to a result's columns what JDBC and ODBC report of them, and take from nowhere else. It is
// part of the binding, so that it is made once and each stream has the very schema that was promised.
func annotated(schema *arrow.Schema, client kernel.Client) *arrow.Schema {
	fields := schema.Fields()
	for i, field := range fields {
		about := field.Metadata.ToMap()
		about[flightsql.IsReadOnlyKey], about[flightsql.IsSearchableKey] = "1", "1"
		// JDBC decodes each key three times for a query, and never reads this one.
		if t, err := coltype.OfArrow(field); err == nil && t.Children == nil && client == kernel.AnyClient {
			about[flightsql.TypeNameKey] = t.Type
		}
		precision, scale := SizeOf(field.Type)
		if precision > 0 {
			about[flightsql.PrecisionKey] = strconv.Itoa(precision)
		}
		if scale > 0 || arrow.IsDecimal(field.Type.ID()) {
			about[flightsql.ScaleKey] = strconv.Itoa(scale)
		}
		if field.Type.ID() == arrow.STRING {
			about[flightsql.IsCaseSensitiveKey] = "1"
		}
		fields[i].Metadata = arrow.MetadataFrom(about)
	}
	return arrow.NewSchema(fields, nil)
}

// precisions are decimal digits, or for a date its characters.
var precisions = map[arrow.Type]int{
	arrow.BOOL: 1, arrow.FLOAT32: 7, arrow.FLOAT64: 15, arrow.DATE32: len("2024-02-29"),
	arrow.INT8: 3, arrow.INT16: 5, arrow.INT32: 10, arrow.INT64: 19,
	arrow.UINT8: 3, arrow.UINT16: 5, arrow.UINT32: 10, arrow.UINT64: 20,
}

// SizeOf returns a type's precision and scale as JDBC defines them. The precision is 0 for a type that has no bound.
func SizeOf(t arrow.DataType) (precision, scale int) {
	withFraction := func(whole string, unit arrow.TimeUnit) (precision, scale int) {
		scale = 3 * int(unit-arrow.Second)
		return len(whole) + min(scale, 1) + scale, scale
	}
	switch t := t.(type) {
	case arrow.DecimalType:
		return int(t.GetPrecision()), int(t.GetScale())
	case *arrow.Time64Type:
		return withFraction("23:59:59", t.Unit)
	case *arrow.TimestampType:
		return withFraction("2024-02-29 23:59:59", t.Unit)
	}
	return precisions[t.ID()], 0
}
