package flightsql

import (
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/util"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/plain"
	"github.com/roost-sql/roost/internal/sqltree"
)

// maxBatchBytes bounds the rows of parameters that one call may bind.
const maxBatchBytes = 256 << 20

// readBatch returns nil if there are no parameters. Their values are constant expressions
// of their own types. As constants they prune splits, and are bound as the kernel would bind them.
func readBatch(reader flight.MessageReader) (*coordinator.Batch, error) {
	batch := &coordinator.Batch{}
	var starts []int
	for reader.Next() {
		part := reader.RecordBatch()
		if batch.Bytes += util.TotalRecordSize(part); batch.Bytes > maxBatchBytes {
			return nil, fault.User.Errorf("a batch of parameters may have %d MiB; send more with bulk ingest", maxBatchBytes>>20)
		} else if err := plain.Validate(part); err != nil {
			return nil, fault.User.Errorf("the parameters are not valid Arrow: %w", err)
		} else if part.NumRows() > 0 {
			part.Retain() // and left to the garbage collector
			batch.Parts, starts, batch.Rows = append(batch.Parts, part), append(starts, batch.Rows), batch.Rows+int(part.NumRows())
		}
	}
	if err := reader.Err(); err != nil {
		return nil, fault.User.Errorf("reading the parameters: %w", err)
	} else if reader.Schema().NumFields() == 0 && batch.Rows <= 1 {
		return nil, nil
	} else if err := restoreIntegers(batch.Parts); err != nil {
		return nil, err
	}
	batch.Values = func(row int) (values []sqltree.Item, _ error) {
		k, isFirst := slices.BinarySearch(starts, row)
		if !isFirst {
			k--
		}
		c := &converter{}
		for i, column := range batch.Parts[k].Columns() {
			values = append(values, sqltree.Item{Expr: c.constant(column, row-starts[k]), Name: batch.Parts[k].ColumnName(i)})
			if c.err != nil {
				return nil, fault.User.Errorf("parameter %d: %w", i+1, c.err)
			}
		}
		return values, nil
	}
	return batch, nil
}

// withParameters adds a batch, which may be nil, to a request.
func withParameters(request coordinator.Request, batch *coordinator.Batch) (_ coordinator.Request, err error) {
	if batch != nil && batch.Rows == 1 {
		request.Values, err = batch.Values(0)
	} else {
		request.Batch = batch
	}
	return request, err
}

// A converter turns Arrow values into expressions, and keeps its first error.
type converter struct {
	count int
	err   error
}

func (c *converter) fail(format string, args ...any) sqltree.Expr {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
	return sqltree.Null()
}

// typeNames are for the types whose text the kernel reads back exactly.
var typeNames = map[arrow.Type]string{
	arrow.BOOL: "BOOLEAN",
	arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INTEGER", arrow.INT64: "BIGINT",
	arrow.UINT8: "UTINYINT", arrow.UINT16: "USMALLINT", arrow.UINT32: "UINTEGER", arrow.UINT64: "UBIGINT",
	arrow.FLOAT16: "FLOAT", arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE",
	arrow.DATE32: "DATE", arrow.DATE64: "DATE", arrow.TIME32: "TIME", arrow.TIME64: "TIME",
}

func (c *converter) constant(column arrow.Array, i int) sqltree.Expr {
	if c.count++; c.count > kernel.MaxTokens {
		return c.fail("more than %d values are bound", kernel.MaxTokens)
	}
	if column.DataType().ID() == arrow.NULL || column.IsNull(i) {
		return sqltree.Null()
	}
	if a, ok := column.(*array.Time64); ok && a.DataType().(*arrow.Time64Type).Unit == arrow.Nanosecond && a.Value(i)%1000 != 0 {
		return sqltree.CastTo(sqltree.String(a.ValueStr(i)), "TIME_NS")
	}
	if name, ok := typeNames[column.DataType().ID()]; ok {
		return sqltree.CastTo(sqltree.String(strings.TrimPrefix(column.ValueStr(i), "+")), name)
	}
	switch a := column.(type) {
	case interface{ Value(int) string }:
		if !utf8.ValidString(a.Value(i)) {
			return c.fail("the text is not valid UTF-8")
		}
		return sqltree.String(strings.Clone(a.Value(i)))
	case interface{ Value(int) []byte }:
		return sqltree.NewCall("from_hex", sqltree.String(hex.EncodeToString(a.Value(i))))
	case *array.Decimal128:
		return c.decimal(a, a.Value(i).BigInt())
	case *array.Decimal256:
		return c.decimal(a, a.Value(i).BigInt())
	case *array.Timestamp:
		return timestamp(a.DataType().(*arrow.TimestampType), a.Value(i))
	case *array.Duration:
		return c.interval(0, 0, int64(a.Value(i)), a.DataType().(*arrow.DurationType).Unit.Multiplier())
	case *array.MonthDayNanoInterval:
		return c.interval(a.Value(i).Months, a.Value(i).Days, a.Value(i).Nanoseconds, time.Nanosecond)
	case *array.Dictionary:
		return c.constant(a.Dictionary(), a.GetValueIndex(i))
	case *array.DenseUnion:
		return c.constant(a.Field(a.ChildID(i)), int(a.ValueOffset(i)))
	case *array.Map:
		return sqltree.NewCall("map_from_entries", c.list(a, i))
	case array.ListLike:
		return c.list(a, i)
	case *array.Struct:
		packed := sqltree.NewCall("struct_pack")
		for j, field := range a.DataType().(*arrow.StructType).Fields() {
			packed.Args = append(packed.Args, sqltree.Item{Expr: c.constant(a.Field(j), i), Name: field.Name})
		}
		return packed
	case array.ExtensionArray:
		if a.ExtensionType().ExtensionName() == "arrow.uuid" {
			return sqltree.CastTo(sqltree.String(a.ValueStr(i)), "UUID")
		}
		return c.constant(a.Storage(), i)
	}
	return c.fail("values of type %s cannot be bound", column.DataType())
}

func (c *converter) list(lists array.ListLike, i int) sqltree.Expr {
	var items []sqltree.Expr
	start, end := lists.ValueOffsets(i)
	for j := start; j < end && c.err == nil; j++ {
		items = append(items, c.constant(lists.ListValues(), int(j)))
	}
	return sqltree.NewCall("list_value", items...)
}

func (c *converter) decimal(column arrow.Array, unscaled *big.Int) sqltree.Expr {
	t := column.DataType().(arrow.DecimalType)
	precision, scale := int64(t.GetPrecision()), int64(t.GetScale())
	exact, ok := new(big.Rat).SetString(fmt.Sprintf("%de%d", unscaled, -scale))
	if !ok {
		return c.fail("a decimal cannot have the scale %d", scale)
	}
	return &sqltree.Cast{
		Value: sqltree.String(exact.FloatString(int(max(scale, 0)))),
		To:    sqltree.NewType("DECIMAL", sqltree.Int(max(precision-min(scale, 0), scale)), sqltree.Int(max(scale, 0))),
	}
}

func timestamp(t *arrow.TimestampType, value arrow.Timestamp) sqltree.Expr {
	moment := value.ToTime(t.Unit)
	text, name := moment.Format("2006-01-02 15:04:05.999999999"), "TIMESTAMP"
	if t.TimeZone != "" {
		text, name = text+"+00", "TIMESTAMPTZ"
	}
	if moment.Nanosecond()%int(time.Microsecond) != 0 {
		name += "_NS"
	}
	return sqltree.CastTo(sqltree.String(text), name)
}

func (c *converter) interval(months, days int32, ticks int64, tick time.Duration) sqltree.Expr {
	if tick == time.Nanosecond {
		if ticks%1000 != 0 {
			return c.fail("an interval cannot hold nanoseconds")
		}
		ticks, tick = ticks/1000, time.Microsecond
	}
	unit := map[time.Duration]string{time.Second: "seconds", time.Millisecond: "milliseconds", time.Microsecond: "microseconds"}[tick]
	return sqltree.CastTo(sqltree.String(fmt.Sprintf("%d months %d days %d %s", months, days, ticks, unit)), "INTERVAL")
}
