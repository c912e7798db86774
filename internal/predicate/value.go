package predicate

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// A Scale places the keys of one type on a line, for estimates and for display.
// Dates and times share one, in days.
type Scale struct {
	family string
	// unit is how many of the key's steps make 1 on the line.
	unit   float64
	digits int
}

const secondsPerDay = 24 * 60 * 60

// ScaleOf returns the scale of a kernel type. That of a string, for one, is not Numeric.
func ScaleOf(kernelType string) Scale {
	family, parameters, _ := strings.Cut(kernelType, "(")
	s := Scale{family: family}
	switch family {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT", "DATE", "BOOLEAN", "FLOAT", "DOUBLE":
		s.unit = 1
	case "DECIMAL":
		_, scale, _ := strings.Cut(strings.TrimSuffix(parameters, ")"), ",")
		s.digits, _ = strconv.Atoi(scale)
		s.unit = math.Pow10(s.digits)
	case "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
		s.unit = secondsPerDay * 1e6
	case "TIMESTAMP_NS":
		s.unit = secondsPerDay * 1e9
	}
	return s
}

// Numeric reports whether the type's keys have a place on the line.
func (s Scale) Numeric() bool { return s.unit != 0 }

func (s Scale) floating() bool { return s.family == "FLOAT" || s.family == "DOUBLE" }

// Step is the distance between neighbouring values, or 0 for floating-point numbers.
func (s Scale) Step() float64 {
	if s.floating() {
		return 0
	}
	return 1 / s.unit
}

func (k Key) integer() *big.Int {
	n := new(big.Int).SetBytes([]byte(k))
	return n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 127))
}

func (k Key) float() float64 {
	bits := k.Int64()
	return math.Copysign(math.Float64frombits(uint64(max(bits, -bits))), float64(bits))
}

// Number returns a key's place on the line.
func (s Scale) Number(k Key) float64 {
	if s.floating() {
		return k.float()
	}
	steps, _ := k.integer().Float64()
	return steps / s.unit
}

// Key returns the key that is nearest to a place on the line, within 64 bits.
func (s Scale) Key(number float64) Key {
	if s.floating() {
		return Float(number)
	}
	const limit = 1 << 62
	return Int(int64(min(max(math.Round(number*s.unit), -limit), limit)))
}

// Writable reports whether Text gives a key in a form that the kernel reads back.
// Dates before year 1, and infinite ones, have another.
func (s Scale) Writable(k Key) bool {
	const year1, year9999 = -719162, 2932896
	if s.family != "DATE" && !strings.HasPrefix(s.family, "TIMESTAMP") {
		return true
	}
	days := s.Number(k)
	return year1 <= days && days <= year9999 && k < Int(math.MaxInt64) && k > Int(-math.MaxInt64)
}

// Text returns a key as SQL would show its value, with times in UTC.
func (s Scale) Text(k Key) string {
	const timeLayout = "2006-01-02 15:04:05.999999999"
	switch s.family {
	case "FLOAT":
		return strconv.FormatFloat(k.float(), 'g', -1, 32)
	case "DOUBLE":
		return strconv.FormatFloat(k.float(), 'g', -1, 64)
	case "BOOLEAN":
		return strconv.FormatBool(k != Int(0))
	case "DATE":
		return time.Unix(k.integer().Int64()*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case "TIMESTAMP":
		return time.UnixMicro(k.integer().Int64()).UTC().Format(timeLayout)
	case "TIMESTAMP WITH TIME ZONE":
		return time.UnixMicro(k.integer().Int64()).UTC().Format(timeLayout) + "+00"
	case "TIMESTAMP_NS":
		return time.Unix(0, k.integer().Int64()).UTC().Format(timeLayout)
	}
	return new(big.Rat).SetFrac(k.integer(), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(s.digits)), nil)).FloatString(s.digits)
}

// ParseNumber returns the place on the line of a number, a date or a time.
func ParseNumber(text string) (number float64, ok bool) {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number, !math.IsNaN(number) && !math.IsInf(number, 0)
	}
	for _, layout := range []string{time.DateOnly, time.DateTime, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return float64(t.Unix()) / secondsPerDay, true
		}
	}
	return 0, false
}
