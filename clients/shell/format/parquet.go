package format

import (
	"bufio"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/format/parquet"
)

func writeParquet(out *bufio.Writer, rows array.RecordReader) error {
	fields := rows.Schema().Fields()
	conversions := make([]func(arrow.Array) arrow.Array, len(fields))
	for j, name := range distinctNames(rows.Schema()) {
		fields[j].Name = name
		fields[j].Type, conversions[j] = storedAs(fields[j].Type)
	}
	schema := arrow.NewSchema(fields, nil)
	return parquet.Write(out, schema, func(add func(arrow.RecordBatch) error) error {
		for rows.Next() {
			columns := make([]arrow.Array, len(fields))
			for j, column := range rows.RecordBatch().Columns() {
				columns[j] = conversions[j](column)
			}
			if err := add(array.NewRecordBatch(schema, columns, rows.RecordBatch().NumRows())); err != nil {
				return err
			}
		}
		return rows.Err()
	})
}

// storedAs returns a type that Parquet holds exactly, and the way to it. Failing all else that is CSV's text.
func storedAs(t arrow.DataType) (arrow.DataType, func(arrow.Array) arrow.Array) {
	switch {
	case lacksParquetType(t):
		return arrow.BinaryTypes.String, asText
	case arrow.TypeEqual(t, &arrow.TimestampType{Unit: arrow.Second}):
		return &arrow.TimestampType{Unit: arrow.Microsecond}, inMicroseconds
	}
	return t, func(column arrow.Array) arrow.Array { return column }
}

func lacksParquetType(t arrow.DataType) bool {
	switch t := t.(type) {
	case *arrow.MonthDayNanoIntervalType, arrow.UnionType: // Parquet's own interval is unsigned, and in milliseconds
		return true
	case arrow.NestedType:
		return slices.ContainsFunc(t.Fields(), func(f arrow.Field) bool { return lacksParquetType(f.Type) })
	}
	return false
}

func asText(column arrow.Array) arrow.Array {
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range column.Len() {
		if isNull(column, i) {
			texts.AppendNull()
		} else {
			texts.Append(text(column, i))
		}
	}
	return texts.NewArray()
}

// inMicroseconds keeps the infinities, on which the library's own change of unit overflows.
func inMicroseconds(column arrow.Array) arrow.Array {
	moments := array.NewTimestampBuilder(memory.DefaultAllocator, &arrow.TimestampType{Unit: arrow.Microsecond})
	for i, ticks := range column.(*array.Timestamp).Values() {
		switch {
		case column.IsNull(i):
			moments.AppendNull()
		case infinity(int64(ticks), math.MaxInt64) != "":
			moments.Append(ticks)
		default:
			moments.Append(ticks * 1e6)
		}
	}
	return moments.NewArray()
}
