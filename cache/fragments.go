package cache

import (
	"slices"
	"sync"
)

// Fragments keeps what computations gave for sets of splits. It is for those
// whose rows for two sets, put together, stand for their rows for both. It is
// safe for concurrent use.
//
// A computation is first kept in one piece, since cutting it up costs time that
// one that never comes back would not repay. When a split of a piece changes or is
// no longer wanted, the rest is computed again in several pieces.
type Fragments struct {
	// pieces is keyed by all that a computation depends on, apart from the splits.
	pieces *Memory[string, fragment]
	// maxBytes is for one computation.
	maxBytes int64
	changing sync.Mutex
}

type fragment struct {
	tables []string
	// pieces has the oldest first. It is never changed.
	pieces []*Piece
}

// A Piece is the rows for some splits. It is never changed.
type Piece struct {
	Splits []Split
	Frames [][]byte
}

const (
	// finerPieces is how many a broken piece is cut into.
	finerPieces = 8
	// maxPieces is where putting pieces together would cost more than making them anew as one.
	maxPieces = 512
)

// NewFragments returns an empty cache in memory.
func NewFragments(budget int64) *Fragments {
	return &Fragments{pieces: NewSegmented[string, fragment](budget, nil), maxBytes: budget / 8}
}

// A Cover is how to get a computation's rows for some splits.
type Cover struct {
	// Kept are the pieces to use, and Missing the sets of splits to compute, by their positions.
	Kept    []*Piece
	Missing [][]int
	// Recurs says that the computation has been asked for before.
	Recurs bool
}

// Cover accounts for each of the splits exactly once.
func (f *Fragments) Cover(key string, splits []Split) (c Cover) {
	known, recurs := f.pieces.Get(key)
	uncovered := make(map[Split]bool, len(splits))
	for _, split := range splits {
		uncovered[split] = true
	}
	broken := map[Split]bool{}
	for _, piece := range slices.Backward(known.pieces) {
		if slices.ContainsFunc(piece.Splits, func(s Split) bool { return !uncovered[s] }) {
			for _, split := range piece.Splits {
				broken[split] = true
			}
			continue
		}
		for _, split := range piece.Splits {
			delete(uncovered, split)
		}
		c.Kept = append(c.Kept, piece)
	}
	var again, fresh []int
	for i, split := range splits {
		if uncovered[split] && broken[split] {
			again = append(again, i)
		} else if uncovered[split] {
			fresh = append(fresh, i)
		}
	}
	c.Recurs, c.Missing = recurs, slices.Collect(slices.Chunk(again, max((len(again)+finerPieces-1)/finerPieces, 1)))
	if len(fresh) > 0 {
		c.Missing = append(c.Missing, fresh)
	}
	return c
}

// MaxBytes is the size of the largest piece that is kept.
func (f *Fragments) MaxBytes() int64 { return f.maxBytes }

// Keep adds a piece in place of those that share a split with it. With nil, it
// only notes that the computation was asked for.
func (f *Fragments) Keep(key string, tables []string, piece *Piece) {
	f.changing.Lock()
	defer f.changing.Unlock()
	known, _ := f.pieces.Peek(key)
	pieces := known.pieces
	if piece != nil && piece.bytes() <= f.maxBytes {
		replaced := make(map[Split]bool, len(piece.Splits))
		for _, split := range piece.Splits {
			replaced[split] = true
		}
		pieces = append(slices.DeleteFunc(slices.Clone(pieces), func(other *Piece) bool {
			return slices.ContainsFunc(other.Splits, func(s Split) bool { return replaced[s] })
		}), piece)
	}
	var bytes int64
	for i, p := range slices.Backward(pieces) {
		if bytes+p.bytes() > f.maxBytes || len(pieces)-i > maxPieces {
			pieces = pieces[i+1:]
			break
		}
		bytes += p.bytes()
	}
	f.pieces.Put(key, fragment{tables, pieces}, bytes)
}

func (p *Piece) bytes() int64 {
	const splitBytes = 192
	return bytesOf(p.Frames) + splitBytes*int64(len(p.Splits))
}

// Bytes is how much memory the pieces take.
func (f *Fragments) Bytes() int64 { return f.pieces.Used() }

// Flush drops what was made from a table.
func (f *Fragments) Flush(table string) {
	f.pieces.RemoveWhere(func(kept fragment) bool { return slices.Contains(kept.tables, table) })
}
