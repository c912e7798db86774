package flightsql

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

// restoreIntegers makes a parameter that could be any number a BIGINT, if all its values are whole.
func restoreIntegers(parts []arrow.RecordBatch) error {
	for j := 0; len(parts) > 0 && j < int(parts[0].NumCols()); j++ {
		fields := parts[0].Schema().Fields()
		if fields[j].Type.ID() != arrow.FLOAT64 || fields[j].Metadata.FindKey(coordinator.AnyNumberKey) < 0 {
			continue
		}
		columns, err := asIntegers(parts, j)
		if err != nil {
			return err
		}
		fields[j].Type = arrow.PrimitiveTypes.Int64
		for k, column := range columns {
			all := slices.Clone(parts[k].Columns())
			all[j] = column
			parts[k] = array.NewRecordBatch(arrow.NewSchema(fields, nil), all, parts[k].NumRows())
		}
	}
	return nil
}

// asIntegers returns a column of each part, or none if some value is not an integer.
func asIntegers(parts []arrow.RecordBatch, j int) (columns []arrow.Array, _ error) {
	for _, part := range parts {
		doubles, integers := part.Column(j).(*array.Float64), array.NewInt64Builder(memory.DefaultAllocator)
		for i, value := range doubles.Float64Values() {
			switch size := math.Abs(value); {
			case doubles.IsNull(i):
				integers.AppendNull()
			case value != math.Trunc(value) || size > 1<<63:
				return nil, nil
			case size >= 1<<53:
				return nil, fault.User.Errorf("parameter %d may have been rounded, as its type is open; write ?::BIGINT or ?::DOUBLE", j+1)
			default:
				integers.Append(int64(value))
			}
		}
		columns = append(columns, integers.NewArray())
	}
	return columns, nil
}
