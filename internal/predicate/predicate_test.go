package predicate

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestKeysSortAsTheKernelDoes(t *testing.T) {
	for _, ascending := range [][]Key{
		{Int128(math.MinInt64, 0), Int(math.MinInt64), Int(-1), Int(0), Int(1), Int(math.MaxInt64), Int128(0, math.MaxUint64), Int128(1, 0)},
		{Float(math.Inf(-1)), Float(-1), Float(-1e-320), Float(0), Float(1e-320), Float(2), Float(math.Inf(1)), Float(math.NaN())},
	} {
		if !slices.IsSorted(ascending) || len(slices.Compact(slices.Clone(ascending))) != len(ascending) {
			t.Errorf("%x is not in order", ascending)
		}
	}
	if Float(math.Copysign(0, -1)) != Float(0) {
		t.Error("the zeros differ")
	}
}

// A range must pass if one of its rows does. For a single row it is exact.
func TestRangesNeverHideAMatch(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	const null = 5
	for range 5000 {
		op, constant := Op(random.IntN(6)), random.Int64N(null)
		filter := Any{Compare{Op: op, Value: Int(constant)}}
		wantsNull := random.IntN(3) == 0
		if wantsNull {
			filter = append(filter, Null{})
		}
		var union Range
		rows, matches := 1+random.IntN(3), false
		for i := range rows {
			value, r := random.Int64N(null+1), Range{AllNull: true}
			if value == null {
				matches = matches || wantsNull
			} else {
				c := cmp.Compare(value, constant)
				r, matches = Exactly(Int(value)), matches || []bool{c == 0, c != 0, c < 0, c <= 0, c > 0, c >= 0}[op]
			}
			if i > 0 {
				r = union.Union(r)
			}
			union = r
		}
		if may := filter.MayMatch([]Range{union}); matches && !may || rows == 1 && may != matches {
			t.Fatalf("%+v on %+v: may match = %v, matches = %v", filter, union, may, matches)
		}
		if !filter.MayMatch([]Range{union.Union(Range{})}) {
			t.Fatalf("%+v ruled out rows of which nothing is known", filter)
		}
	}
}
