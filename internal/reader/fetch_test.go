package reader

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/roost-sql/roost/cache"
)

func TestMergingWastesLittle(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	for range 500 {
		var extents []cache.Extent
		var offset, wanted, read int64
		for range 1 + random.IntN(40) {
			e := cache.Extent{Offset: offset + random.Int64N(1<<random.IntN(22)), Length: 1 + random.Int64N(1<<random.IntN(24))}
			extents, offset, wanted = append(extents, e), e.End(), wanted+e.Length
		}
		cut := pieces(extents...)
		runs := merge(cut)
		for _, run := range runs {
			length := endOf(run) - run[0].Offset
			if read += length; length > pieceBytes {
				t.Fatalf("one request reads %d bytes", length)
			}
		}
		if !slices.Equal(slices.Concat(runs...), cut) || read > wanted+wanted/gapShare {
			t.Fatalf("%v became %v", cut, runs)
		}
	}
	if runs := merge([]cache.Extent{{Offset: 5000, Length: 1000}, {Offset: 0, Length: 1000}, {Offset: 1010, Length: 1000}}); len(runs) != 2 {
		t.Errorf("neighbours did not share a request: %v", runs)
	}
}
