package coltype

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
)

var kernelTypes = map[arrow.Type]string{
	arrow.NULL: nullType, arrow.BOOL: "BOOLEAN", arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE",
	arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INTEGER", arrow.INT64: "BIGINT",
	arrow.UINT8: "UTINYINT", arrow.UINT16: "USMALLINT", arrow.UINT32: "UINTEGER", arrow.UINT64: "UBIGINT",
	arrow.STRING: "VARCHAR", arrow.LARGE_STRING: "VARCHAR", arrow.BINARY: "BLOB", arrow.LARGE_BINARY: "BLOB", arrow.FIXED_SIZE_BINARY: "BLOB",
	arrow.DATE32: "DATE", arrow.DATE64: "DATE", arrow.TIME32: "TIME", arrow.TIME64: "TIME", arrow.TIMESTAMP: "TIMESTAMP",
}

const maxPrecision = 38

// OfArrow returns the type that holds all values of a field, whose encoding must be plain.
func OfArrow(field arrow.Field) (f parquet.Field, err error) {
	f = parquet.Field{Name: field.Name, Type: kernelTypes[field.Type.ID()]}
	var children []arrow.Field
	switch t := field.Type.(type) {
	case arrow.DecimalType:
		if t.GetPrecision() <= maxPrecision && 0 <= t.GetScale() && t.GetScale() <= t.GetPrecision() && t.ID() != arrow.DECIMAL256 {
			f.Type = fmt.Sprintf("DECIMAL(%d,%d)", t.GetPrecision(), t.GetScale())
		}
	case *arrow.TimestampType:
		f.Type = map[[2]bool]string{
			{false, false}: "TIMESTAMP", {false, true}: "TIMESTAMP_NS", {true, false}: zonedTimestamp, {true, true}: "TIMESTAMPTZ_NS",
		}[[2]bool{t.TimeZone != "", t.Unit == arrow.Nanosecond}]
	case *arrow.Time64Type:
		if t.Unit == arrow.Nanosecond {
			f.Type = "TIME_NS"
		}
	case arrow.ExtensionType:
		if t.ExtensionName() == "arrow.uuid" {
			f.Type = "UUID"
		}
	case *arrow.MapType:
		f.Type, children = parquet.Map, []arrow.Field{{Name: "key", Type: t.KeyType()}, {Name: "value", Type: t.ItemType()}}
	case *arrow.ListType, *arrow.LargeListType, *arrow.FixedSizeListType:
		f.Type, children = parquet.List, []arrow.Field{{Name: "element", Type: t.(arrow.ListLikeType).Elem()}}
	case *arrow.StructType:
		if children = t.Fields(); len(children) > 0 {
			f.Type = parquet.Struct
		}
	}
	if f.Type == "" {
		return f, fault.User.Errorf("column %q: a table cannot hold the type %s", field.Name, field.Type)
	}
	for _, child := range children {
		converted, err := OfArrow(child)
		if err != nil {
			return f, fault.User.Errorf("column %q: a table cannot hold the type %s", field.Name, field.Type)
		}
		f.Children = append(f.Children, converted)
	}
	return f, nil
}
