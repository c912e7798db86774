package kernel

import (
	"maps"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// A Client is a kind of reader of results. Each kind misreads what those before it do, and more.
type Client int

const (
	// AnyClient reads Arrow as it is specified.
	AnyClient Client = iota
	// JDBC is the Arrow Flight SQL driver.
	JDBC
	// JDBCTool reads timestamps by that driver's getObject, which shifts them outside UTC, and throws for zoned ones.
	JDBCTool
)

var (
	// The kernel's Arrow export gets these wrong, or has no form for them.
	forAnyClient = map[duckdb.Type]replacement{
		duckdb.TypeHugeInt:  {"HUGEINT", "DECIMAL(38,0)"}, // the cast checks the range; the export does not
		duckdb.TypeUHugeInt: {"UHUGEINT", "DECIMAL(38,0)"},
		duckdb.TypeBigNum:   {"BIGNUM", "VARCHAR"},
		duckdb.TypeBit:      {"BIT", "VARCHAR"},
		duckdb.TypeTimeTZ:   {"TIMETZ", "VARCHAR"}, // the export drops the offset
		duckdb.TypeVariant:  {"VARIANT", "JSON"},
		duckdb.TypeInvalid:  {"TYPE", "VARCHAR"}, // the C API has no id for it
	}
	forJDBC = adding(forAnyClient, map[duckdb.Type]replacement{
		// The driver reads 4000000000 as -294967296.
		duckdb.TypeUTinyInt:  {"UTINYINT", "SMALLINT"},
		duckdb.TypeUSmallInt: {"USMALLINT", "INTEGER"},
		duckdb.TypeUInteger:  {"UINTEGER", "BIGINT"},
		duckdb.TypeUBigInt:   {"UBIGINT", "DECIMAL(20,0)"},
		// Every getter shifts a time by the JVM's offset, and cuts it to the millisecond.
		duckdb.TypeTime:   {"TIME", "VARCHAR"},
		duckdb.TypeTimeNS: {"TIME_NS", "VARCHAR"},
	})
	forJDBCTool = adding(forJDBC, map[duckdb.Type]replacement{
		duckdb.TypeTimestamp:     {"TIMESTAMP", "VARCHAR"},
		duckdb.TypeTimestampS:    {"TIMESTAMP_S", "VARCHAR"},
		duckdb.TypeTimestampMS:   {"TIMESTAMP_MS", "VARCHAR"},
		duckdb.TypeTimestampNS:   {"TIMESTAMP_NS", "VARCHAR"},
		duckdb.TypeTimestampTZ:   {"TIMESTAMPTZ", "VARCHAR"},
		duckdb.TypeTimestampTZNS: {"TIMESTAMPTZ_NS", "VARCHAR"},
	})
	// In a list, struct or map the driver gives dates and timestamps as numbers.
	forNestedJDBC = adding(forJDBCTool, map[duckdb.Type]replacement{duckdb.TypeDate: {"DATE", "VARCHAR"}})
)

func adding(base, more map[duckdb.Type]replacement) map[duckdb.Type]replacement {
	maps.Copy(more, base)
	return more
}

// readable returns a column of type t in a form that the client reads correctly.
func (c Client) readable(column string, t duckdb.LogicalType) string {
	children := childTypes(t)
	defer destroyTypes(children)
	switch {
	case c == AnyClient:
		return replacing(column, t, forAnyClient)
	case holds(t, duckdb.TypeUnion): // the driver throws for some members, such as a decimal
		return column + "::VARCHAR"
	case children != nil:
		return replacing(column, t, forNestedJDBC)
	case c == JDBCTool:
		return replacing(column, t, forJDBCTool)
	}
	return replacing(column, t, forJDBC)
}
