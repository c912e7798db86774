package postgres

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/jackc/pgx/v5/pgtype"
)

// A column is how one is stored.
type column struct {
	// OID is the type of its values or its elements, below any domain, as they are read.
	OID     uint32
	IsArray bool
	// Cast says that they are cast to OID first, so an index is of no use.
	Cast bool
	// These are for text.
	EqualByBytes, SortsByBytes bool
	// Indexed says that an index begins with it, and Distinct is as in federation.Column.
	Indexed  bool
	Distinct float64
	// These are for a numeric.
	Precision, Scale int32
	// isWide says that it may hold numbers that its type in Roost does not.
	isWide bool
}

// A kind is a type that is read in PostgreSQL's binary form.
type kind struct {
	// name is PostgreSQL's, and sqlType is Roost's.
	name, sqlType string
	arrow         arrow.DataType
	// compares says that conditions on it mean the same in both.
	compares bool
	// reader returns the function that appends a value.
	reader func(array.Builder) func([]byte) error
}

func reading[B array.Builder](read func(B, []byte)) func(array.Builder) func([]byte) error {
	return func(builder array.Builder) func([]byte) error {
		typed := builder.(B)
		return func(value []byte) error { read(typed, value); return nil }
	}
}

func int32At(value []byte) int32 { return int32(binary.BigEndian.Uint32(value)) }

func int64At(value []byte) int64 { return int64(binary.BigEndian.Uint64(value)) }

// PostgreSQL counts from the year 2000. Both have the largest number for infinity, but the kernel has its negative for -infinity.
const epochDays, epochMicros = 10957, 10957 * 86400e6

func sinceUnixEpoch[T int32 | int64](value, epoch, largest T) (T, error) {
	switch {
	case value == largest:
		return largest, nil
	case value == -largest-1:
		return -largest, nil
	case value >= largest-epoch:
		return 0, errors.New("the time is too far in the future")
	}
	return value + epoch, nil
}

func readDate(builder array.Builder) func([]byte) error {
	return func(value []byte) error {
		days, err := sinceUnixEpoch[int32](int32At(value), epochDays, math.MaxInt32)
		builder.(*array.Date32Builder).Append(arrow.Date32(days))
		return err
	}
}

func readTimestamp(builder array.Builder) func([]byte) error {
	return func(value []byte) error {
		micros, err := sinceUnixEpoch[int64](int64At(value), epochMicros, math.MaxInt64)
		builder.(*array.TimestampBuilder).Append(arrow.Timestamp(micros))
		return err
	}
}

var (
	text     = arrow.BinaryTypes.String
	readText = reading(func(b *array.StringBuilder, v []byte) { b.BinaryBuilder.Append(v) })
)

var kinds = map[uint32]kind{
	pgtype.BoolOID: {"bool", "BOOLEAN", arrow.FixedWidthTypes.Boolean, true, reading(func(b *array.BooleanBuilder, v []byte) { b.Append(v[0] != 0) })},
	pgtype.Int2OID: {"int2", "SMALLINT", arrow.PrimitiveTypes.Int16, true, reading(func(b *array.Int16Builder, v []byte) { b.Append(int16(binary.BigEndian.Uint16(v))) })},
	pgtype.Int4OID: {"int4", "INTEGER", arrow.PrimitiveTypes.Int32, true, reading(func(b *array.Int32Builder, v []byte) { b.Append(int32At(v)) })},
	pgtype.Int8OID: {"int8", "BIGINT", arrow.PrimitiveTypes.Int64, true, reading(func(b *array.Int64Builder, v []byte) { b.Append(int64At(v)) })},
	pgtype.Float4OID: {"float4", "FLOAT", arrow.PrimitiveTypes.Float32, true, reading(func(b *array.Float32Builder, v []byte) {
		b.Append(math.Float32frombits(binary.BigEndian.Uint32(v)))
	})},
	pgtype.Float8OID: {"float8", "DOUBLE", arrow.PrimitiveTypes.Float64, true, reading(func(b *array.Float64Builder, v []byte) {
		b.Append(math.Float64frombits(binary.BigEndian.Uint64(v)))
	})},
	pgtype.NumericOID:     {name: "numeric", compares: true, reader: readDecimal},
	pgtype.TextOID:        {"text", "VARCHAR", text, true, readText},
	pgtype.VarcharOID:     {"text", "VARCHAR", text, true, readText},
	pgtype.ByteaOID:       {"bytea", "BLOB", arrow.BinaryTypes.Binary, false, reading((*array.BinaryBuilder).Append)},
	pgtype.DateOID:        {"date", "DATE", arrow.FixedWidthTypes.Date32, true, readDate},
	pgtype.TimestampOID:   {"timestamp", "TIMESTAMP", &arrow.TimestampType{Unit: arrow.Microsecond}, true, readTimestamp},
	pgtype.TimestamptzOID: {"timestamptz", "TIMESTAMPTZ", arrow.FixedWidthTypes.Timestamp_us, true, readTimestamp},
	pgtype.TimeOID:        {"time", "TIME", arrow.FixedWidthTypes.Time64us, false, reading(func(b *array.Time64Builder, v []byte) { b.Append(arrow.Time64(int64At(v))) })},
	pgtype.JSONOID:        {"json", "JSON", text, false, readText},
	pgtype.JSONBOID:       {"jsonb", "JSON", text, false, reading(func(b *array.StringBuilder, v []byte) { b.BinaryBuilder.Append(v[1:]) })},
	pgtype.UUIDOID: {"uuid", "UUID", text, true, reading(func(b *array.StringBuilder, v []byte) {
		var digits [32]byte
		hex.Encode(digits[:], v)
		b.BinaryBuilder.Append(digits[:])
	})},
	// Arrow's has nanoseconds, and so only 292 years of them.
	pgtype.IntervalOID: {"interval", "INTERVAL", text, false, reading(func(b *array.StringBuilder, v []byte) {
		b.Append(fmt.Sprintf("%d months %d days %d microseconds", int32At(v[12:]), int32At(v[8:]), int64At(v)))
	})},
}

// settle decides how a column is read, and returns its type. What has no counterpart is read as text, which loses nothing.
func (c *column) settle(modifier int, isDeep bool, wideNumeric string) (sqlType string) {
	k, known := kinds[c.OID]
	if sqlType = k.sqlType; c.OID == pgtype.NumericOID {
		// Since version 15 the scale may be below 0 or above the precision.
		c.Precision, c.Scale = int32((modifier-4)>>16), int32((modifier-4)&0x7ff^1024)-1024
		c.Precision, c.Scale = max(c.Precision-min(c.Scale, 0), c.Scale), max(c.Scale, 0)
		if sqlType = fmt.Sprintf("DECIMAL(%d,%d)", c.Precision, c.Scale); modifier < 0 || c.Precision > decimal128.MaxPrecision {
			sqlType, c.isWide = wideNumeric, !isDeep
			_, _ = fmt.Sscanf(sqlType, "DECIMAL(%d,%d)", &c.Precision, &c.Scale) // the other two need neither
		}
	}
	switch {
	case isDeep:
		c.OID, c.Cast, c.IsArray, sqlType = pgtype.TextOID, true, false, "VARCHAR"
	case !known || c.OID == pgtype.NumericOID && sqlType == "VARCHAR":
		c.OID, c.Cast, sqlType = pgtype.TextOID, true, "VARCHAR"
	case c.OID == pgtype.NumericOID && sqlType == "DOUBLE":
		c.OID, c.Cast = pgtype.Float8OID, true
	}
	if c.IsArray {
		return sqlType + "[]"
	}
	return sqlType
}

// typeName is that of its values as they are read.
func (c column) typeName() string {
	if c.IsArray {
		return kinds[c.OID].name + "[]"
	}
	return kinds[c.OID].name
}

func (c column) arrowType() arrow.DataType {
	t := kinds[c.OID].arrow
	if c.OID == pgtype.NumericOID {
		t = &arrow.Decimal128Type{Precision: c.Precision, Scale: c.Scale}
	}
	if c.IsArray {
		return arrow.ListOf(t)
	}
	return t
}

func (c column) reader(builder array.Builder) func([]byte) error {
	if !c.IsArray {
		return kinds[c.OID].reader(builder)
	}
	lists := builder.(*array.ListBuilder)
	readElement := kinds[c.OID].reader(lists.ValueBuilder())
	return func(value []byte) error {
		const header, dimension = 12, 8
		dimensions := int(int32At(value))
		if lists.Append(true); dimensions > 1 {
			return errors.New("the array has several dimensions, but its column was declared with one")
		}
		for value = value[header+dimensions*dimension:]; len(value) > 0; {
			length := int(int32At(value))
			if length < 0 {
				lists.ValueBuilder().AppendNull()
			} else if err := readElement(value[4 : 4+length]); err != nil {
				return err
			}
			value = value[4+max(length, 0):]
		}
		return nil
	}
}

// readDecimal takes digits in base 10,000, the first of which counts 10,000 to the power of the weight.
func readDecimal(builder array.Builder) func([]byte) error {
	decimals, t := builder.(*array.Decimal128Builder), builder.Type().(*arrow.Decimal128Type)
	errInexact := fmt.Errorf("the number does not fit DECIMAL(%d,%d) exactly; for a numeric with no precision, set the catalog's option numeric to another DECIMAL, to DOUBLE or to VARCHAR", t.Precision, t.Scale)
	return func(value []byte) error {
		const negative = 0x4000
		weight, sign := int32(int16(binary.BigEndian.Uint16(value[2:]))), binary.BigEndian.Uint16(value[4:])
		if sign&^negative != 0 {
			return errors.New("a DECIMAL cannot be NaN or infinite")
		}
		var sum decimal128.Num
		for i := 8; i < len(value); i, weight = i+2, weight-1 {
			digit, power := int64(binary.BigEndian.Uint16(value[i:])), 4*weight+t.Scale
			for ; power < 0 && digit%10 == 0 && digit != 0; power++ {
				digit /= 10
			}
			if digit == 0 {
				continue
			} else if room := t.Precision - power; power < 0 || room < 1 || room < 4 && digit >= int64(math.Pow10(int(room))) {
				return errInexact
			}
			sum = sum.Add(decimal128.FromI64(digit).Mul(decimal128.GetScaleMultiplier(int(power))))
		}
		if sign == negative {
			sum = sum.Negate()
		}
		decimals.Append(sum)
		return nil
	}
}
