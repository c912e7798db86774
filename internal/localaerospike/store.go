package localaerospike

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const partitions, digestBytes = 4096, 20

// A bin's value is as the wire has it.
type bin struct {
	name     string
	particle byte
	value    string
}

// A record is never changed once it is stored. Its key, if that was sent, begins with its particle type.
type record struct {
	digest, set, key string
	bins             []bin
}

func (r *record) find(name string) int {
	return slices.IndexFunc(r.bins, func(b bin) bool { return b.name == name })
}

type setStatistics struct{ objects, truncated int64 }

// A store keeps each partition in the order of its digests, by which a scan resumes.
type store struct {
	mu         sync.RWMutex
	partitions [partitions][]*record
	// sets has the setless records under "".
	sets map[string]setStatistics
}

func partitionOf(digest string) int { return (int(digest[0]) | int(digest[1])<<8) % partitions }

func search(records []*record, digest string) (int, bool) {
	return slices.BinarySearchFunc(records, digest, func(r *record, digest string) int { return strings.Compare(r.digest, digest) })
}

// change replaces a record with what next makes of it. Either is nil if there is none.
func (s *store) change(digest string, next func(*record) *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := &s.partitions[partitionOf(digest)]
	var old *record
	i, found := search(*records, digest)
	if found {
		old = (*records)[i]
	}
	switch changed := next(old); {
	case found && changed != nil:
		(*records)[i] = changed
	case found:
		*records = slices.Delete(*records, i, i+1)
		s.count(old.set, -1)
	case changed != nil:
		*records = slices.Insert(*records, i, changed)
		s.count(changed.set, 1)
	}
}

func (s *store) count(set string, more int64) {
	if s.sets == nil {
		s.sets = map[string]setStatistics{}
	}
	s.sets[set] = setStatistics{s.sets[set].objects + more, s.sets[set].truncated}
}

// after appends the records of a partition that follow a digest, which may be "".
func (s *store) after(into []*record, partition int, digest string) []*record {
	s.mu.RLock()
	defer s.mu.RUnlock()
	i, found := search(s.partitions[partition], digest)
	if found {
		i++
	}
	return append(into, s.partitions[partition][i:]...)
}

func (s *store) truncate(set string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, records := range &s.partitions {
		s.partitions[i] = slices.DeleteFunc(records, func(r *record) bool { return set == "" || r.set == set })
	}
	for name := range s.sets {
		if set == "" || name == set {
			s.sets[name] = setStatistics{truncated: time.Now().UnixNano()}
		}
	}
}

func (s *store) statistics() map[string]setStatistics {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return maps.Clone(s.sets)
}
