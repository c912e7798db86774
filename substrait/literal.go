package substrait

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/roost-sql/roost/internal/sqltree"
)

func (c *converter) literals(literals []*pb.Expression_Literal) []value {
	values := make([]value, len(literals))
	for i, l := range literals {
		values[i] = c.literal(l)
	}
	return values
}

//nolint:staticcheck // most producers still send the times without a precision
func (c *converter) literal(l *pb.Expression_Literal) value {
	if l.GetLiteralType() == nil {
		c.invalid("a literal has no value")
	}
	defer c.nest(chosen(l))()
	switch v := l.LiteralType.(type) {
	case *pb.Expression_Literal_Null:
		if v.Null.Kind == nil {
			return nullOf(untyped)
		}
		return nullOf(c.typeOf(v.Null))
	case *pb.Expression_Literal_Boolean:
		return truth(&sqltree.Literal{Kind: sqltree.BoolLiteral, Text: strconv.FormatBool(v.Boolean)})
	case *pb.Expression_Literal_I8:
		return c.integerLiteral(int64(v.I8), c.integerType(i8, l.TypeVariationReference))
	case *pb.Expression_Literal_I16:
		return c.integerLiteral(int64(v.I16), c.integerType(i16, l.TypeVariationReference))
	case *pb.Expression_Literal_I32:
		return c.integerLiteral(int64(v.I32), c.integerType(i32, l.TypeVariationReference))
	case *pb.Expression_Literal_I64:
		return c.integerLiteral(v.I64, c.integerType(i64, l.TypeVariationReference))
	case *pb.Expression_Literal_Fp32:
		return floatLiteral(float64(v.Fp32), fp32)
	case *pb.Expression_Literal_Fp64:
		return floatLiteral(v.Fp64, fp64)
	case *pb.Expression_Literal_Decimal_:
		return c.decimalLiteral(v.Decimal)
	case *pb.Expression_Literal_String_, *pb.Expression_Literal_FixedChar, *pb.Expression_Literal_VarChar_:
		return textual(sqltree.String(cmp.Or(l.GetString_(), l.GetFixedChar(), l.GetVarChar().GetValue())))
	case *pb.Expression_Literal_Binary, *pb.Expression_Literal_FixedBinary:
		return dataType{kind: binary}.of(fn("from_hex", sqltree.String(hex.EncodeToString(slices.Concat(l.GetBinary(), l.GetFixedBinary())))))
	case *pb.Expression_Literal_Uuid:
		if len(v.Uuid) != 16 {
			c.invalid("a UUID has 16 bytes, not %d", len(v.Uuid))
		}
		return constant(hex.EncodeToString(v.Uuid), dataType{kind: uuid})
	case *pb.Expression_Literal_Date:
		return constant(dateText(time.Unix(int64(v.Date)*secondsPerDay, 0).UTC()), dataType{kind: date})
	case *pb.Expression_Literal_Time:
		return c.timeLiteral(timeOfDay, micros, v.Time)
	case *pb.Expression_Literal_Timestamp:
		return c.timeLiteral(timestamp, micros, v.Timestamp)
	case *pb.Expression_Literal_TimestampTz:
		return c.timeLiteral(instant, micros, v.TimestampTz)
	case *pb.Expression_Literal_PrecisionTime_:
		return c.timeLiteral(timeOfDay, v.PrecisionTime.Precision, v.PrecisionTime.Value)
	case *pb.Expression_Literal_PrecisionTimestamp_:
		return c.timeLiteral(timestamp, v.PrecisionTimestamp.Precision, v.PrecisionTimestamp.Value)
	case *pb.Expression_Literal_PrecisionTimestampTz:
		return c.timeLiteral(instant, v.PrecisionTimestampTz.Precision, v.PrecisionTimestampTz.Value)
	case *pb.Expression_Literal_IntervalYearToMonth_, *pb.Expression_Literal_IntervalDayToSecond_:
		return c.intervalLiteral(l.GetIntervalYearToMonth(), l.GetIntervalDayToSecond())
	case *pb.Expression_Literal_IntervalCompound_:
		return c.intervalLiteral(v.IntervalCompound.IntervalYearToMonth, v.IntervalCompound.IntervalDayToSecond)
	case *pb.Expression_Literal_Struct_:
		return c.pack(c.literals(v.Struct.Fields))
	case *pb.Expression_Literal_List_:
		return c.listOf(c.literals(v.List.Values))
	case *pb.Expression_Literal_Map_:
		var keys, values []value
		for _, entry := range v.Map.KeyValues {
			keys, values = append(keys, c.literal(entry.Key)), append(values, c.literal(entry.Value))
		}
		return c.mapOf(keys, values)
	case *pb.Expression_Literal_EmptyList:
		t := c.nested(list, c.typeOf(v.EmptyList.Type))
		return t.of(cast(fn("list_value"), t))
	case *pb.Expression_Literal_EmptyMap:
		t := c.nested(mapping, c.typeOf(v.EmptyMap.Key), c.typeOf(v.EmptyMap.Value))
		return t.of(cast(fn("map"), t))
	}
	return c.userLiteral(l.GetUserDefined())
}

// integerLiteral takes an unsigned integer as the signed one with the same bits.
func (c *converter) integerLiteral(n int64, t dataType) value {
	unused := 64 - integers[t.kind].bits
	written, fits := strconv.FormatInt(n, 10), n<<unused>>unused == n
	if !t.kind.isSigned() {
		bits := uint64(n) << unused >> unused
		written, fits = strconv.FormatUint(bits, 10), fits || bits == uint64(n)
	}
	if !fits {
		c.invalid("%d is out of the range of %s", n, t)
	}
	v := constant(written, t)
	v.digits = len(strings.TrimPrefix(written, "-"))
	return v
}

func floatLiteral(x float64, k kind) value {
	return constant(strings.TrimPrefix(strconv.FormatFloat(x, 'g', -1, 64), "+"), dataType{kind: k})
}

func (c *converter) decimalLiteral(d *pb.Expression_Literal_Decimal) value {
	t := c.decimalType(d.Precision, d.Scale)
	if len(d.Value) != 16 {
		c.invalid("a decimal has 16 bytes, not %d", len(d.Value))
	}
	bigEndian := slices.Clone(d.Value)
	slices.Reverse(bigEndian)
	unscaled := new(big.Int).SetBytes(bigEndian)
	if unscaled.Bit(127) == 1 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), 128))
	}
	digits := len(strings.TrimPrefix(unscaled.String(), "-"))
	exact, _ := new(big.Rat).SetString(fmt.Sprintf("%de-%d", unscaled, t.scale))
	if digits > t.precision {
		c.invalid("%s is out of the range of %s", exact.FloatString(t.scale), t)
	}
	return t.within(constant(exact.FloatString(t.scale), decimalOf(max(digits, t.scale), t.scale)).expr, digits)
}

const secondsPerDay = 24 * 60 * 60

func dateText(t time.Time) string {
	if t.Year() < 1 {
		return fmt.Sprintf("%04d-%s (BC)", 1-t.Year(), t.Format("01-02"))
	}
	return t.Format(time.DateOnly)
}

func (c *converter) timeLiteral(k kind, precision int32, ticks int64) value {
	t := c.timeType(k, precision)
	perSecond := int64(math.Pow10(t.precision))
	seconds := ticks / perSecond
	const latest = math.MaxInt64 / 1_000_000
	if seconds > latest || seconds < -latest || k == timeOfDay && (ticks < 0 || seconds >= secondsPerDay) {
		c.invalid("%d is out of the range of %s", ticks, t)
	}
	moment := time.Unix(seconds, ticks%perSecond*(1e9/perSecond)).UTC()
	written := moment.Format("15:04:05.999999999")
	if k != timeOfDay {
		written = dateText(moment) + " " + written
	}
	if k == instant {
		written += "+00"
	}
	return constant(written, t)
}

func (c *converter) intervalLiteral(long *pb.Expression_Literal_IntervalYearToMonth, short *pb.Expression_Literal_IntervalDayToSecond) value {
	fraction, precision := short.GetSubseconds(), int(short.GetPrecision())
	if precision < 0 || precision > 12 || math.Abs(float64(fraction)) >= math.Pow10(precision)*secondsPerDay {
		c.invalid("%d subseconds do not fit the precision %d", fraction, precision)
	}
	if finer := int64(math.Pow10(max(precision-micros, 0))); fraction%finer == 0 {
		fraction = fraction / finer * int64(math.Pow10(max(micros-precision, 0)))
	} else {
		c.unsupported("an interval with a part of a microsecond")
	}
	fraction += int64(short.GetSeconds())*1e6 + int64(short.GetMicroseconds()) //nolint:staticcheck // older producers send it

	// As the parser writes INTERVAL 3 DAY, which the planner's estimates understand.
	sum := fn("to_days", number(int(short.GetDays())))
	if months := 12*int64(long.GetYears()) + int64(long.GetMonths()); months != 0 {
		sum = op(fn("to_months", sqltree.Int(months)), "+", sum)
	}
	if fraction != 0 {
		sum = op(sum, "+", fn("to_microseconds", sqltree.Int(fraction)))
	}
	return dataType{kind: interval}.of(sum)
}

// userLiteral reads an unsigned integer as the specification writes it, or as Arrow does.
func (c *converter) userLiteral(u *pb.Expression_Literal_UserDefined) value {
	var t dataType
	if _, aliased := u.TypeAnchorType.(*pb.Expression_Literal_UserDefined_TypeAliasReference); aliased {
		t = c.aliasedType(u.GetTypeAliasReference())
	} else {
		t = c.userType(u.GetTypeReference())
	}
	if fields := u.GetStruct().GetFields(); len(fields) == 1 {
		return c.convert(c.literal(fields[0]), t)
	}
	if wrapped := new(wrapperspb.UInt64Value); u.GetValue().UnmarshalTo(wrapped) == nil && t.kind.isInteger() {
		return constant(strconv.FormatUint(wrapped.Value, 10), t)
	}
	return c.invalid("the value is not one of %s", t)
}
