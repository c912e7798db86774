package scheduler

import (
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
)

// home is where a table is read whole.
func home(scan *clusterpb.Scan, members []Member) preference {
	return prefer([]item{{location: scan.Location}}, ids(members))[0]
}

// shares divides a scan of the snapshot, and returns each worker's part.
func (s *Scheduler) shares(snapshot *connector.Snapshot, scan *clusterpb.Scan, members []Member) []*clusterpb.Scan {
	preferences := s.preferencesOf(snapshot, ids(members))
	own, borrowed := make([][]*clusterpb.Split, len(members)), make([][]*clusterpb.Split, len(members))
	for i, split := range scan.Splits {
		if w, cacheable := choose(preferences[split.Location()], members); cacheable && i < int(scan.Cacheable) {
			own[w] = append(own[w], split)
		} else {
			borrowed[w] = append(borrowed[w], split)
		}
	}
	shares := make([]*clusterpb.Scan, len(members))
	for w := range members {
		shares[w] = scan.With(append(own[w], borrowed[w]...), len(own[w]))
	}
	return shares
}

// preferencesOf places all of a table's splits, pruned or not, so that a split
// goes to the same worker in every query.
func (s *Scheduler) preferencesOf(snapshot *connector.Snapshot, workerIDs []string) map[string]preference {
	key := snapshot.ID + " " + strings.Join(workerIDs, " ")
	if known, ok := s.preferences.Get(key); ok {
		return known
	}
	items, bytes := make([]item, len(snapshot.Scan.Splits)), len(key)
	for i, split := range snapshot.Scan.Splits {
		items[i] = item{split.Location(), split.Bytes}
		bytes += len(items[i].location) + 128
	}
	byLocation := make(map[string]preference, len(items))
	for i, p := range prefer(items, workerIDs) {
		byLocation[items[i].location] = p
	}
	s.preferences.Put(key, byLocation, int64(bytes))
	return byLocation
}

func ids(members []Member) []string {
	ids := make([]string, len(members))
	for i, m := range members {
		ids[i] = m.ID
	}
	return ids
}

// runsOfRows cuts a scan into n that have about as many rows each.
func runsOfRows(scan *clusterpb.Scan, n int) []*clusterpb.Scan {
	var total int64
	for _, split := range scan.Splits {
		total += split.Rows
	}
	runs := make([]*clusterpb.Scan, n)
	for k := range runs {
		runs[k] = scan.With(nil, 0)
	}
	k, row := 0, int64(0)
	end := func(k int) int64 { return total/int64(n)*int64(k+1) + min(total%int64(n), int64(k+1)) }
	for i, split := range scan.Splits {
		for first := row; row < first+split.Rows; {
			for end(k) <= row {
				k++
			}
			part, next := split, first+split.Rows
			if !split.Indivisible && (row > first || end(k) < next) {
				part = proto.CloneOf(split)
				part.SkipHead, part.SkipTail = row-first, max(next-end(k), 0)
			}
			if runs[k].Splits, row = append(runs[k].Splits, part), next-part.SkipTail; i < int(scan.Cacheable) {
				runs[k].Cacheable++
			}
		}
	}
	return runs
}
