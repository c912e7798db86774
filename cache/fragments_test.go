package cache

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestCoverHasEachSplitOnce(t *testing.T) {
	const budget = 400_000
	random, fragments, reused := rand.New(rand.NewPCG(1, 2)), NewFragments(budget), 0
	versions := make([]int, 40)
	for range 3000 {
		versions[random.IntN(len(versions))] += random.IntN(2)
		key, first := fmt.Sprint(random.IntN(3)), random.IntN(4)
		var splits, covered []Split
		for i := first; i < first+36; i++ {
			splits = append(splits, Split{Path: fmt.Sprint(i), Version: fmt.Sprint(versions[i]), FirstRow: int64(i)})
		}
		cover := fragments.Cover(key, splits)
		for _, piece := range cover.Kept {
			if covered, reused = append(covered, piece.Splits...), reused+len(piece.Splits); string(piece.Frames[0]) != key {
				t.Fatalf("a piece of %s stood for %s", piece.Frames[0], key)
			}
		}
		for _, set := range cover.Missing {
			piece := &Piece{Frames: [][]byte{[]byte(key), make([]byte, random.IntN(3000))}}
			for _, i := range set {
				piece.Splits = append(piece.Splits, splits[i])
			}
			covered = append(covered, piece.Splits...)
			fragments.Keep(key, []string{"t"}, piece)
		}
		slices.SortFunc(covered, func(a, b Split) int { return int(a.FirstRow - b.FirstRow) })
		if !slices.Equal(covered, splits) || fragments.Bytes() > budget {
			t.Fatalf("%v stood for %v, in %d bytes", covered, splits, fragments.Bytes())
		}
	}
	if reused < 3000*36/2 {
		t.Errorf("only %d splits were reused", reused)
	}
}
