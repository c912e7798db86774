package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Memory keeps the most recently used values within a byte budget. It is safe
// for concurrent use.
type Memory[K comparable, V any] struct {
	mu sync.Mutex
	// A value moves from fresh to proven when it is asked for, if there is a budget for that.
	fresh, proven shelf[K, V]
	budget        int64
	provenBudget  int64
	dropped       func(V)
}

type shelf[K comparable, V any] struct {
	*simplelru.LRU[K, sized[V]]
	used int64
}

type sized[V any] struct {
	value V
	bytes int64
}

// entryOverhead keeps a flood of tiny entries within the budget too.
const entryOverhead = 256

// NewMemory returns an empty cache.
func NewMemory[K comparable, V any](budget int64) *Memory[K, V] {
	m := &Memory[K, V]{budget: budget}
	for _, s := range []*shelf[K, V]{&m.fresh, &m.proven} {
		// The only error is for a count below one.
		s.LRU, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e sized[V]) { s.used -= e.bytes })
	}
	return m
}

// NewSegmented returns a cache in which values that were never asked for again
// cannot push out those that were, up to half the budget. dropped, if set, is
// told of each value that is evicted or removed, but not of one that is replaced.
func NewSegmented[K comparable, V any](budget int64, dropped func(V)) *Memory[K, V] {
	m := NewMemory[K, V](budget)
	m.provenBudget, m.dropped = budget/2, dropped
	return m
}

func (s *shelf[K, V]) add(key K, e sized[V]) {
	s.Add(key, e)
	s.used += e.bytes
}

// Get returns the value of key, if it is there.
func (m *Memory[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e, ok := m.proven.Get(key); ok {
		return e.value, true
	}
	e, ok := m.fresh.Get(key)
	if ok && e.bytes <= m.provenBudget {
		m.fresh.Remove(key)
		m.prove(key, e)
	}
	return e.value, ok
}

func (m *Memory[K, V]) prove(key K, e sized[V]) {
	for m.proven.add(key, e); m.proven.used > m.provenBudget; {
		oldest, e, _ := m.proven.RemoveOldest()
		m.fresh.add(oldest, e)
	}
}

// Peek is Get that does not count as a use.
func (m *Memory[K, V]) Peek(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.proven.Peek(key)
	if !ok {
		e, ok = m.fresh.Peek(key)
	}
	return e.value, ok
}

// Put stores a value of about this many bytes, unless it exceeds the whole budget.
func (m *Memory[K, V]) Put(key K, value V, bytes int64) {
	m.dropping(func() (evicted []V) {
		m.fresh.Remove(key)
		switch e, wasProven := (sized[V]{value, bytes + entryOverhead}), m.proven.Remove(key); {
		case e.bytes > m.budget:
			return []V{value}
		case wasProven:
			m.prove(key, e)
		default:
			m.fresh.add(key, e)
		}
		for m.fresh.used+m.proven.used > m.budget {
			_, e, _ := m.fresh.RemoveOldest()
			evicted = append(evicted, e.value)
		}
		return evicted
	})
}

// Remove forgets key.
func (m *Memory[K, V]) Remove(key K) {
	m.dropping(func() (removed []V) {
		for _, s := range []*shelf[K, V]{&m.fresh, &m.proven} {
			if e, ok := s.Peek(key); ok && s.Remove(key) {
				removed = append(removed, e.value)
			}
		}
		return removed
	})
}

// RemoveWhere forgets the values that are unwanted.
func (m *Memory[K, V]) RemoveWhere(unwanted func(V) bool) {
	m.dropping(func() (removed []V) {
		for _, s := range []*shelf[K, V]{&m.fresh, &m.proven} {
			for _, key := range s.Keys() {
				if e, _ := s.Peek(key); unwanted(e.value) && s.Remove(key) {
					removed = append(removed, e.value)
				}
			}
		}
		return removed
	})
}

// dropping makes a change under the lock, and tells of what that dropped outside it.
func (m *Memory[K, V]) dropping(change func() []V) {
	m.mu.Lock()
	dropped := change()
	m.mu.Unlock()
	for _, value := range dropped {
		if m.dropped != nil {
			m.dropped(value)
		}
	}
}

// Values returns all that are there.
func (m *Memory[K, V]) Values() (values []V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range append(m.fresh.Values(), m.proven.Values()...) {
		values = append(values, e.value)
	}
	return values
}

// Used is how many bytes of the budget are taken.
func (m *Memory[K, V]) Used() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fresh.used + m.proven.used
}
