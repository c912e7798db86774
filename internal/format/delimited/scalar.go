package delimited

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/roost-sql/roost/internal/sqltext"
)

// scalar returns no type for one that text cannot hold.
func (p *parser) scalar(sqlType string) (arrow.DataType, parse) {
	switch family, bound, _ := strings.Cut(strings.TrimSuffix(sqlType, ")"), "("); family {
	case "BOOLEAN":
		return arrow.FixedWidthTypes.Boolean, parseWith(boolean)
	case "TINYINT":
		return arrow.PrimitiveTypes.Int8, p.exact(parseWith(integer[int8]), fitsScale(0))
	case "SMALLINT":
		return arrow.PrimitiveTypes.Int16, p.exact(parseWith(integer[int16]), fitsScale(0))
	case "INTEGER":
		return arrow.PrimitiveTypes.Int32, p.exact(parseWith(integer[int32]), fitsScale(0))
	case "BIGINT":
		return arrow.PrimitiveTypes.Int64, p.exact(parseWith(integer[int64]), fitsScale(0))
	case "FLOAT":
		return arrow.PrimitiveTypes.Float32, p.exact(parseWith(float[float32](32)), fitsFloat(32))
	case "DOUBLE":
		return arrow.PrimitiveTypes.Float64, p.exact(parseWith(float[float64](64)), fitsFloat(64))
	case "DECIMAL":
		if precision, scale, ok := sqltext.Decimal(sqlType); ok {
			return &arrow.Decimal128Type{Precision: int32(precision), Scale: int32(scale)}, p.exact(parseWith(decimal(precision, scale)), fitsScale(scale))
		}
	case "DATE":
		return arrow.FixedWidthTypes.Date32, p.exact(parseWith(date), fitsDate)
	case "TIMESTAMP":
		return &arrow.TimestampType{Unit: arrow.Microsecond}, p.exact(parseWith(timestamp), fitsTimestamp)
	case "BLOB":
		return arrow.BinaryTypes.Binary, parseWith(binary)
	case "VARCHAR", "CHAR":
		length, _ := strconv.Atoi(bound)
		return arrow.BinaryTypes.String, func(b array.Builder, field []byte) bool {
			field = p.unescape(field)
			value := characters(field, length)
			if family == "CHAR" {
				field, value = bytes.TrimRight(field, " "), bytes.TrimRight(value, " ")
			}
			if p.lossless() && !bytes.Equal(value, field) {
				return false
			}
			b.(*array.StringBuilder).BinaryBuilder.Append(value)
			return true
		}
	}
	return nil, nil
}

func parseWith[T any](convert func([]byte) (T, bool)) parse {
	return func(b array.Builder, field []byte) bool {
		value, ok := convert(field)
		if ok {
			b.(interface{ Append(T) }).Append(value)
		}
		return ok
	}
}

// characters returns valid UTF-8, and only so many of them if length is set.
func characters(field []byte, length int) []byte {
	if utf8.Valid(field) && (length == 0 || len(field) <= length) {
		return field
	}
	runes := bytes.Runes(field)
	if length > 0 {
		runes = runes[:min(length, len(runes))]
	}
	return []byte(string(runes))
}

func boolean(field []byte) (value, ok bool) {
	value = bytes.EqualFold(field, []byte("true"))
	return value, value || bytes.EqualFold(field, []byte("false"))
}

// integer drops a fraction.
func integer[T int8 | int16 | int32 | int64](field []byte) (T, bool) {
	whole, fraction, _ := bytes.Cut(field, []byte("."))
	if len(fraction) > 0 && (len(whole) == 0 || string(whole) == "-" || string(whole) == "+") {
		whole = []byte("0")
	}
	n, err := strconv.ParseInt(string(whole), 10, 64)
	return T(n), err == nil && int64(T(n)) == n && len(bytes.Trim(fraction, "0123456789")) == 0
}

// float takes Java's spellings, and not Go's.
func float[T float32 | float64](bits int) func([]byte) (T, bool) {
	return func(field []byte) (T, bool) {
		text := string(bytes.TrimSpace(field))
		switch unsigned := strings.TrimLeft(text, "+-"); {
		case unsigned == "NaN" || unsigned == "Infinity":
		case unsigned == "" || unsigned[0] > '9' || strings.Contains(text, "_"):
			return 0, false
		case strings.IndexByte("fFdD", text[len(text)-1]) >= 0:
			text = text[:len(text)-1]
		}
		value, err := strconv.ParseFloat(text, bits)
		return T(value), err == nil || errors.Is(err, strconv.ErrRange)
	}
}

var decimalText = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?$`)

// decimal rounds halves away from zero.
func decimal(precision, scale int) func([]byte) (decimal128.Num, bool) {
	return func(field []byte) (decimal128.Num, bool) {
		text := string(bytes.TrimSpace(field))
		// Most need no rounding, and fit in 64 bits.
		if whole, fraction, _ := strings.Cut(text, "."); len(fraction) <= scale && len(whole)+scale <= 18 && strings.Trim(whole, "+-") != "" {
			if n, err := strconv.ParseInt(whole+fraction, 10, 64); err == nil {
				value := decimal128.FromI64(n).IncreaseScaleBy(int32(scale - len(fraction)))
				return value, value.FitsInPrecision(int32(precision))
			}
		}
		if !decimalText.MatchString(text) {
			return decimal128.Num{}, false
		}
		exact, _ := new(big.Rat).SetString(text)
		digits := strings.Replace(exact.FloatString(scale), ".", "", 1)
		if len(strings.TrimLeft(digits, "-0")) > precision {
			return decimal128.Num{}, false
		}
		unscaled, _ := new(big.Int).SetString(digits, 10)
		return decimal128.FromBigInt(unscaled), true
	}
}

var leadingDate = regexp.MustCompile(`^\s*(\d{1,4})(-\d\d?-\d\d?)(?:\D|$)`)

// date ignores what follows one.
func date(field []byte) (arrow.Date32, bool) {
	const daySeconds = 24 * 60 * 60
	day, err := time.Parse(time.DateOnly, string(field))
	if err != nil {
		if match := leadingDate.FindSubmatch(field); match != nil {
			day, err = time.Parse("2006-1-2", fmt.Sprintf("%04s%s", match[1], match[2]))
		}
	}
	return arrow.Date32(day.Unix() / daySeconds), err == nil
}

// timestamp, like Hive, takes neither a date alone nor a zone.
func timestamp(field []byte) (arrow.Timestamp, bool) {
	for _, layout := range []string{"2006-1-2 15:4:5", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if t, err := time.Parse(layout, string(bytes.TrimSpace(field))); err == nil {
			return arrow.Timestamp(t.UnixMicro()), true
		}
	}
	return 0, false
}

// binary takes what is not Base64 as it is.
func binary(field []byte) ([]byte, bool) {
	if decoded, err := base64.RawStdEncoding.AppendDecode(nil, bytes.TrimRight(field, "=")); err == nil {
		return decoded, true
	}
	return field, true
}
