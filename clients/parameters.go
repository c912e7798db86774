package clients

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/arrow/scalar"
)

// parameterRow returns nil if there are no values. The row is left to the garbage collector.
func parameterRow(values []any) (arrow.RecordBatch, error) {
	if len(values) == 0 {
		return nil, nil
	}
	fields, columns := make([]arrow.Field, len(values)), make([]arrow.Array, len(values))
	named := 0
	for i, value := range values {
		if argument, ok := value.(sql.NamedArg); ok {
			fields[i].Name, value, named = argument.Name, argument.Value, named+1
		}
		single, err := scalarOf(value)
		if err == nil {
			columns[i], err = scalar.MakeArrayFromScalar(single, 1, memory.DefaultAllocator)
		}
		if err != nil {
			return nil, fmt.Errorf("parameter %d: %w", i+1, err)
		}
		fields[i].Type, fields[i].Nullable = columns[i].DataType(), true
	}
	if named != 0 && named != len(values) {
		return nil, fmt.Errorf("%d of %d parameters have names; name all or none", named, len(values))
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, 1), nil
}

func scalarOf(value any) (scalar.Scalar, error) {
	switch v := value.(type) {
	case scalar.Scalar:
		return v, nil
	case uint64, float32:
		return scalar.MakeScalar(v), nil
	case time.Duration:
		return scalar.NewDurationScalar(arrow.Duration(v.Microseconds()), arrow.FixedWidthTypes.Duration_us), nil
	}
	// This follows pointers and asks a driver.Valuer, as database/sql does.
	value, err := driver.DefaultParameterConverter.ConvertValue(value)
	if err != nil {
		return nil, err
	} else if moment, ok := value.(time.Time); ok {
		return scalar.NewTimestampScalar(arrow.Timestamp(moment.UnixMicro()), arrow.FixedWidthTypes.Timestamp_us), nil
	}
	return scalar.MakeScalar(value), nil
}
