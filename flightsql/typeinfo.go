package flightsql

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	pb "github.com/apache/arrow-go/v18/arrow/flight/gen/flight"

	"github.com/roost-sql/roost/internal/coordinator"
)

// A scalarType is one that SQL can name. Its values leave as arrow.
type scalarType struct {
	name  string
	code  pb.XdbcDataType
	arrow arrow.DataType
}

var (
	int128 = &arrow.Decimal128Type{Precision: 38}

	scalarTypes = []scalarType{
		{"BOOLEAN", pb.XdbcDataType_XDBC_BIT, arrow.FixedWidthTypes.Boolean},
		{"TINYINT", pb.XdbcDataType_XDBC_TINYINT, arrow.PrimitiveTypes.Int8},
		{"UTINYINT", pb.XdbcDataType_XDBC_TINYINT, arrow.PrimitiveTypes.Uint8},
		{"SMALLINT", pb.XdbcDataType_XDBC_SMALLINT, arrow.PrimitiveTypes.Int16},
		{"USMALLINT", pb.XdbcDataType_XDBC_SMALLINT, arrow.PrimitiveTypes.Uint16},
		{"INTEGER", pb.XdbcDataType_XDBC_INTEGER, arrow.PrimitiveTypes.Int32},
		{"UINTEGER", pb.XdbcDataType_XDBC_INTEGER, arrow.PrimitiveTypes.Uint32},
		{"BIGINT", pb.XdbcDataType_XDBC_BIGINT, arrow.PrimitiveTypes.Int64},
		{"UBIGINT", pb.XdbcDataType_XDBC_BIGINT, arrow.PrimitiveTypes.Uint64},
		{"DECIMAL", pb.XdbcDataType_XDBC_DECIMAL, &arrow.Decimal128Type{Precision: 38, Scale: 38}},
		{"HUGEINT", pb.XdbcDataType_XDBC_DECIMAL, int128},
		{"UHUGEINT", pb.XdbcDataType_XDBC_DECIMAL, int128},
		{"FLOAT", pb.XdbcDataType_XDBC_REAL, arrow.PrimitiveTypes.Float32},
		{"DOUBLE", pb.XdbcDataType_XDBC_DOUBLE, arrow.PrimitiveTypes.Float64},
		{"VARCHAR", pb.XdbcDataType_XDBC_VARCHAR, arrow.BinaryTypes.String},
		{"BLOB", pb.XdbcDataType_XDBC_VARBINARY, arrow.BinaryTypes.Binary},
		{"DATE", pb.XdbcDataType_XDBC_DATE, arrow.FixedWidthTypes.Date32},
		{"TIME", pb.XdbcDataType_XDBC_TIME, arrow.FixedWidthTypes.Time64us},
		{"TIME_NS", pb.XdbcDataType_XDBC_TIME, arrow.FixedWidthTypes.Time64ns},
		{"TIMESTAMP", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_us},
		{"TIMESTAMP_S", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_s},
		{"TIMESTAMP_MS", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_ms},
		{"TIMESTAMP_NS", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_ns},
		{"TIMESTAMP WITH TIME ZONE", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_us},
		{"TIMESTAMPTZ_NS", pb.XdbcDataType_XDBC_TIMESTAMP, arrow.FixedWidthTypes.Timestamp_ns},
		{"INTERVAL", pb.XdbcDataType_XDBC_INTERVAL, arrow.FixedWidthTypes.MonthDayNanoInterval},
		// ODBC has no code for these. A tool that looks for its text type takes the first with that code, so they must not have it.
		{"BIGNUM", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
		{"BIT", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
		{"GEOMETRY", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.Binary},
		{"JSON", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
		{"TIME WITH TIME ZONE", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
		{"UUID", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
		{"VARIANT", pb.XdbcDataType_XDBC_UNKNOWN_TYPE, arrow.BinaryTypes.String},
	}
)

// A typeRow is a row of schema_ref.XdbcTypeInfo. What is left out is NULL.
type typeRow struct {
	Name          string          `json:"type_name"`
	Code          pb.XdbcDataType `json:"data_type"`
	Size          int             `json:"column_size,omitzero"`
	Prefix        string          `json:"literal_prefix,omitzero"`
	Suffix        string          `json:"literal_suffix,omitzero"`
	Parameters    []string        `json:"create_params,omitzero"`
	Nullable      pb.Nullable     `json:"nullable"`
	CaseSensitive bool            `json:"case_sensitive"`
	Searchable    pb.Searchable   `json:"searchable"`
	Unsigned      *bool           `json:"unsigned_attribute,omitzero"`
	Money         bool            `json:"fixed_prec_scale"`
	AutoIncrement *bool           `json:"auto_increment,omitzero"`
	MinScale      *int            `json:"minimum_scale,omitzero"`
	MaxScale      *int            `json:"maximum_scale,omitzero"`
	Family        pb.XdbcDataType `json:"sql_data_type"`
	Subcode       int             `json:"datetime_subcode,omitzero"`
	Radix         int             `json:"num_prec_radix,omitzero"`
}

var datetimeSubcodes = map[pb.XdbcDataType]int{pb.XdbcDataType_XDBC_DATE: 1, pb.XdbcDataType_XDBC_TIME: 2, pb.XdbcDataType_XDBC_TIMESTAMP: 3}

func (t scalarType) row() typeRow {
	size, scale := coordinator.SizeOf(t.arrow)
	row := typeRow{Name: t.name, Code: t.code, Family: t.code, Size: size, Nullable: pb.Nullable_NULLABILITY_NULLABLE, Searchable: pb.Searchable_SEARCHABLE_BASIC}
	id := t.arrow.ID()
	if arrow.IsInteger(id) || arrow.IsDecimal(id) || arrow.IsFloating(id) {
		row.Unsigned, row.AutoIncrement, row.Radix = new(arrow.IsUnsignedInteger(id) || t.name == "UHUGEINT"), new(false), 10
	} else if id != arrow.BOOL {
		row.Prefix, row.Suffix = t.name+" '", "'"
	}
	if row.Subcode = datetimeSubcodes[t.code]; row.Subcode != 0 {
		row.Family = pb.XdbcDataType_XDBC_DATETIME
	}
	if arrow.IsInteger(id) || arrow.IsDecimal(id) || row.Subcode != 0 {
		row.MinScale, row.MaxScale = &scale, &scale
	}
	switch t.name {
	case "DECIMAL":
		row.Parameters, row.MinScale = []string{"precision", "scale"}, new(0)
	case "VARCHAR":
		row.Prefix, row.CaseSensitive, row.Searchable = "'", true, pb.Searchable_SEARCHABLE_FULL
	}
	return row
}

func (h *handlers) GetFlightInfoXdbcTypeInfo(_ context.Context, _ flightsql.GetXdbcTypeInfo, d *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return h.listing(d, schema_ref.XdbcTypeInfo)
}

func (h *handlers) DoGetXdbcTypeInfo(_ context.Context, command flightsql.GetXdbcTypeInfo) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	rows := []typeRow{}
	for _, t := range scalarTypes {
		if wanted := command.GetDataType(); wanted == nil || *wanted == int32(t.code) {
			rows = append(rows, t.row())
		}
	}
	slices.SortFunc(rows, func(a, b typeRow) int { return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Name, b.Name)) })
	encoded, err := json.Marshal(rows)
	if err != nil {
		return nil, nil, err
	}
	batch, _, err := array.RecordFromJSON(h.Alloc, schema_ref.XdbcTypeInfo, bytes.NewReader(encoded))
	if err != nil {
		return nil, nil, err
	}
	chunks := make(chan flight.StreamChunk, 1)
	chunks <- flight.StreamChunk{Data: batch}
	close(chunks)
	return schema_ref.XdbcTypeInfo, chunks, nil
}
