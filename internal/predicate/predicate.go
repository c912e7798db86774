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

// BigEndian is the key of a signed integer of up to 16 bytes, as files store decimals.
func BigEndian(raw []byte) (Key, bool) {
	var wide [16]byte
	if len(raw) == 0 || len(raw) > len(wide) {
		return "", false
	}
	for i := range wide {
		wide[i] = byte(int8(raw[0]) >> 7) // extend the sign
	}
	copy(wide[len(wide)-len(raw):], raw)
	return Int128(int64(binary.BigEndian.Uint64(wide[:8])), binary.BigEndian.Uint64(wide[8:])), true
}

// Int64 undoes Int.
func (k Key) Int64() int64 { return int64(binary.BigEndian.Uint64([]byte(k[8:]))) }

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
	// Sieve, if set, rules out more values than the bounds do.
	Sieve Sieve
}

// A Sieve knows of some values that a set of rows cannot have, as a hash partition does.
type Sieve interface{ MayHave(Key) bool }

func (r Range) mayHave(k Key) bool {
	return !r.AllNull && (!r.Bounded || r.Min <= k && k <= r.Max) && (r.Sieve == nil || r.Sieve.MayHave(k))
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
	if f.Op == Equal {
		return r.mayHave(f.Value)
	} else if r.AllNull || !r.Bounded {
		return !r.AllNull
	}
	switch f.Op {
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

// Keys is what Among returns.
type Keys struct {
	Column int
	Sorted []Key
}

// Among passes a row whose column has one of these values. It sorts them.
func Among(column int, values []Key) Filter {
	slices.Sort(values)
	return Keys{column, values}
}

// MayMatch implements Filter.
func (f Keys) MayMatch(ranges []Range) bool {
	r := ranges[f.Column]
	candidates := f.Sorted
	if r.Bounded {
		i, _ := slices.BinarySearch(candidates, r.Min)
		candidates = candidates[i:]
	}
	if r.Sieve == nil {
		candidates = candidates[:min(len(candidates), 1)]
	}
	return slices.ContainsFunc(candidates, r.mayHave)
}
