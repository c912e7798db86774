// Package predicate decides from minimum and maximum values whether a set of
// rows can hold a match for a filter. It errs only towards "it can".
package predicate

import (
	"encoding/binary"
	"math"
	"slices"
)

// A Key is a value encoded so that byte order is the kernel's order. Keys
// compare only within one column type. A string is its own key.
type Key string

// Int128 is the key of an integer, a date, a timestamp or an unscaled decimal.
func Int128(high int64, low uint64) Key {
	var b [16]byte
	binary.BigEndian.PutUint64(b[:8], uint64(high)^(1<<63))
	binary.BigEndian.PutUint64(b[8:], low)
	return Key(b[:])
}

// Int is Int128 for a value that fits in 64 bits.
func Int(v int64) Key { return Int128(v>>63, uint64(v)) }

// Float is the key of a float. As in the kernel, the two zeros are equal and
// NaN is above every number.
func Float(v float64) Key {
	if math.IsNaN(v) {
		return Int(math.MaxInt64)
	}
	magnitude := int64(math.Float64bits(math.Abs(v)))
	if v < 0 {
		magnitude = -magnitude
	}
	return Int(magnitude)
}

// A Range is what is known of one column in a set of rows. The zero Range
// knows nothing.
type Range struct {
	Min, Max Key
	Bounded  bool // every value lies in [Min, Max]
	NoNulls  bool
	AllNull  bool
}

// Exactly is the range of a column that holds one value.
func Exactly(k Key) Range { return Range{Min: k, Max: k, Bounded: true, NoNulls: true} }

// Union is the range of the rows of r and o together.
func (r Range) Union(o Range) Range {
	noNulls := r.NoNulls && o.NoNulls
	switch {
	case r.AllNull:
		r = o
	case !o.AllNull:
		r = Range{Min: min(r.Min, o.Min), Max: max(r.Max, o.Max), Bounded: r.Bounded && o.Bounded}
	}
	r.NoNulls = noNulls
	return r
}

// A Filter is a condition on the columns of a table.
type Filter interface {
	// MayMatch reports whether a row within ranges, one for each column, could pass.
	MayMatch(ranges []Range) bool
}

// Op is a comparison.
type Op int

// The comparisons.
const (
	Equal Op = iota
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

type (
	// All passes a row that passes each filter. An empty All passes every row.
	All []Filter
	// Any passes a row that passes one of the filters. An empty Any passes none.
	Any []Filter
	// Compare passes a row whose column stands in a relation to a constant.
	Compare struct {
		Column int
		Op     Op
		Value  Key
	}
	// Null passes a row whose column is NULL or, when Not is set, is not.
	Null struct {
		Column int
		Not    bool
	}
)

// MayMatch implements Filter.
func (f All) MayMatch(ranges []Range) bool {
	return !slices.ContainsFunc(f, func(part Filter) bool { return !part.MayMatch(ranges) })
}

// MayMatch implements Filter.
func (f Any) MayMatch(ranges []Range) bool {
	return slices.ContainsFunc(f, func(part Filter) bool { return part.MayMatch(ranges) })
}

// MayMatch implements Filter.
func (f Null) MayMatch(ranges []Range) bool {
	if f.Not {
		return !ranges[f.Column].AllNull
	}
	return !ranges[f.Column].NoNulls
}

// MayMatch implements Filter.
func (f Compare) MayMatch(ranges []Range) bool {
	r := ranges[f.Column]
	if r.AllNull || !r.Bounded {
		return !r.AllNull
	}
	switch f.Op {
	case Equal:
		return r.Min <= f.Value && f.Value <= r.Max
	case NotEqual:
		return r.Min != f.Value || r.Max != f.Value
	case Less:
		return r.Min < f.Value
	case LessOrEqual:
		return r.Min <= f.Value
	case Greater:
		return r.Max > f.Value
	default:
		return r.Max >= f.Value
	}
}

type among struct {
	column int
	sorted []Key
}

// Among passes a row whose column has one of these values. It sorts them.
func Among(column int, values []Key) Filter {
	slices.Sort(values)
	return among{column, values}
}

func (f among) MayMatch(ranges []Range) bool {
	r := ranges[f.column]
	if r.AllNull || !r.Bounded {
		return !r.AllNull && len(f.sorted) > 0
	}
	i, _ := slices.BinarySearch(f.sorted, r.Min)
	return i < len(f.sorted) && f.sorted[i] <= r.Max
}
