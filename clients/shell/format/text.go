package format

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

func isNull(column arrow.Array, i int) bool {
	if union, ok := column.(*array.SparseUnion); ok { // which has no NULLs of its own
		return isNull(union.Field(union.ChildID(i)), i)
	}
	return column.DataType().ID() == arrow.NULL || column.IsNull(i)
}

func isNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID())
}

// text writes a value that is not NULL so that SQL casts it back to the same value. A nested one is JSON.
func text(column arrow.Array, i int) string {
	switch a := column.(type) {
	case array.ExtensionArray:
		return text(a.Storage(), i)
	case array.ListLike, *array.Struct, *array.SparseUnion:
		return string(appendJSON(nil, a, i))
	case interface{ Value(int) []byte }:
		return blob(a.Value(i))
	case *array.Float64:
		return float(a.Value(i), 64)
	case *array.Float32:
		return float(float64(a.Value(i)), 32)
	case *array.Decimal128:
		return decimal(a.Value(i).BigInt(), int(a.DataType().(*arrow.Decimal128Type).Scale))
	case *array.MonthDayNanoInterval:
		return fmt.Sprintf("%d months %d days %s", a.Value(i).Months, a.Value(i).Days, clock(time.Duration(a.Value(i).Nanoseconds)))
	case *array.Time64:
		return clock(time.Duration(a.Value(i)) * a.DataType().(*arrow.Time64Type).Unit.Multiplier())
	case *array.Date32:
		if name := infinity(int64(a.Value(i)), math.MaxInt32); name != "" {
			return name
		}
	case *array.Timestamp:
		return timestamp(a.DataType().(*arrow.TimestampType), a.Value(i))
	}
	return column.ValueStr(i)
}

// decimal only places the point. Arrow's own text goes by way of a float.
func decimal(unscaled *big.Int, scale int) string {
	digits, negative := strings.CutPrefix(unscaled.String(), "-")
	if scale > 0 {
		digits = strings.Repeat("0", max(scale+1-len(digits), 0)) + digits
		digits = digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
	}
	if negative {
		return "-" + digits
	}
	return digits
}

func blob(bytes []byte) string {
	var escaped strings.Builder
	for _, b := range bytes {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' || b == '"' {
			fmt.Fprintf(&escaped, `\x%02X`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String()
}

// float uses an exponent only for the very large and the very small.
func float(v float64, bits int) string {
	switch size := math.Abs(v); {
	case math.IsInf(v, 1):
		return "Infinity"
	case math.IsInf(v, -1):
		return "-Infinity"
	case v == 0 && math.Signbit(v):
		return "-0.0" // as "-0", readers of JSON take it for the integer 0
	case size >= 1e-4 && size < 1e16:
		return strconv.FormatFloat(v, 'f', -1, bits)
	}
	return strconv.FormatFloat(v, 'g', -1, bits)
}

// clock does not wrap at midnight, since 24:00:00 is a TIME, and an interval may be longer.
func clock(d time.Duration) string {
	sign := ""
	if d < 0 {
		sign, d = "-", -d
	}
	return fmt.Sprintf("%s%02d:%s", sign, d/time.Hour, time.Time{}.Add(d%time.Hour).Format("04:05.999999999"))
}

// infinity names the ticks that the kernel uses for one, given their type's limit.
func infinity(ticks, limit int64) string {
	switch ticks {
	case limit:
		return "infinity"
	case -limit:
		return "-infinity"
	}
	return ""
}

func timestamp(t *arrow.TimestampType, ticks arrow.Timestamp) string {
	if name := infinity(int64(ticks), math.MaxInt64); name != "" {
		return name
	}
	const layout = "2006-01-02 15:04:05.999999999"
	moment := ticks.ToTime(t.Unit)
	if t.TimeZone == "" {
		return moment.Format(layout)
	}
	// A zone that this machine lacks, or an old offset with seconds, leaves the moment in UTC.
	if zone, err := t.GetZone(); err == nil {
		if _, offset := moment.In(zone).Zone(); offset%60 == 0 {
			moment = moment.In(zone)
		}
	}
	return moment.Format(layout + "-07:00")
}
