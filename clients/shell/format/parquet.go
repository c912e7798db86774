package format

import (
	"bufio"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/format/parquet"
)

// writeParquet gives a column that Parquet could not hold exactly the text that CSV would.
func writeParquet(out *bufio.Writer, rows array.RecordReader) error {
	fields := rows.Schema().Fields()
	for j, name := range distinctNames(rows.Schema()) {
		if fields[j].Name = name; lacksParquetType(fields[j].Type) {
			fields[j] = arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}
		}
	}
	schema := arrow.NewSchema(fields, nil)
	return parquet.Write(out, schema, func(add func(arrow.RecordBatch) error) error {
		for rows.Next() {
			columns := slices.Clone(rows.RecordBatch().Columns())
			for j, column := range columns {
				if lacksParquetType(column.DataType()) {
					columns[j] = asText(column)
				}
			}
			if err := add(array.NewRecordBatch(schema, columns, rows.RecordBatch().NumRows())); err != nil {
				return err
			}
		}
		return rows.Err()
	})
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
