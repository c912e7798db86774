package scheduler

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"
)

// An item is something to place: a split, or a whole table.
type item struct {
	location string
	bytes    int64
}

// A preference is the two workers that may cache an item, as positions in the
// list of workers. With one worker, they are the same.
type preference struct {
	first, second int
	// former are those that it went to before younger ones joined, the oldest first.
	former []int
}

// holders are the workers that may have the item, the likeliest first.
func (p preference) holders() []int {
	holders := append(slices.Clone(p.former), p.first)
	slices.Reverse(holders)
	return append(holders, p.second)
}

// prefer gives each worker an even share of the items' bytes, by rendezvous
// hashing with a bound. It depends on nothing but its arguments, so placement
// outlives a coordinator.
//
// Workers are taken in the order of their ids, which is their age. Each one
// takes from those before it the items for which it outscores their holder by
// most, until it has its share. So a new worker moves only what it receives.
func prefer(items []item, workerIDs []string) []preference {
	hashes, workers := make([]uint64, len(items)), make([]uint64, len(workerIDs))
	loads, total := make([]int64, len(workers)), int64(0)
	weight := func(i int) int64 { return max(items[i].bytes, 1) }
	for i, it := range items {
		hashes[i] = xxh3.HashString(it.location)
		total += weight(i)
	}
	for w, id := range workerIDs {
		workers[w] = xxh3.HashString(id)
	}
	score := func(i, w int) int64 { return int64(mix(hashes[i]^workers[w]) >> 1) }

	type bid struct {
		item int
		lead int64
	}
	preferences, bids := make([]preference, len(items)), make([]bid, len(items))
	loads[0] = total
	for w := 1; w < len(workers); w++ {
		for i := range items {
			bids[i] = bid{i, score(i, w) - score(i, preferences[i].first)}
		}
		slices.SortFunc(bids, func(a, b bid) int { return cmp.Compare(b.lead, a.lead) })
		take := func(i int) {
			loads[preferences[i].first] -= weight(i)
			loads[w] += weight(i)
			preferences[i].first, preferences[i].former = w, append(preferences[i].former, preferences[i].first)
		}
		share := total / int64(w+1)
		for _, b := range bids {
			if half := weight(b.item) / 2; loads[w]+half < share && loads[preferences[b.item].first]-half > share {
				take(b.item)
			}
		}
		// With fewer items than workers nothing needs to move. Score alone decides
		// then, or every small table would stay on the oldest workers.
		if loads[w] == 0 && len(bids) > 0 && bids[0].lead > 0 {
			take(bids[0].item)
		}
	}

	for i := range preferences {
		p := &preferences[i]
		p.second = p.first
		for w := range workers {
			if w != p.first && (p.second == p.first || score(i, w) > score(i, p.second)) {
				p.second = w
			}
		}
	}
	return preferences
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// choose returns the worker for an item and whether it may cache it: the first
// preferred worker that is not busy, or else the least loaded one. If that one
// is busy too, moving the item would only add a cold read.
func choose(p preference, members []Member) (worker int, cacheable bool) {
	switch {
	case !members[p.first].Busy:
		return p.first, true
	case !members[p.second].Busy:
		return p.second, true
	}
	if idlest := leastLoaded(members, p.first); !members[idlest].Busy {
		return idlest, false
	}
	return p.first, true
}

// leastLoaded breaks ties in favour of the first worker from start on. All of a
// busy worker's items then go to one place.
func leastLoaded(members []Member, start int) int {
	best := start
	for i := range members {
		w := (start + i) % len(members)
		if m, b := members[w], members[best]; b.Busy && !m.Busy || b.Busy == m.Busy && m.Running < b.Running {
			best = w
		}
	}
	return best
}
