package cache

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// Memory keeps the most recently used values within a byte budget. It is safe
// for concurrent use.
type Memory[K comparable, V any] struct {
	mu           sync.Mutex
	entries      *simplelru.LRU[K, sized[V]]
	used, budget int64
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
	// The only error is for a count below one.
	m.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e sized[V]) { m.used -= e.bytes })
	return m
}

// Get returns the value of key, if it is there.
func (m *Memory[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, ok := m.entries.Get(key)
	return e.value, ok
}

// Put stores a value of about this many bytes, unless it exceeds the whole budget.
func (m *Memory[K, V]) Put(key K, value V, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Remove(key)
	if bytes += entryOverhead; bytes > m.budget {
		return
	}
	m.entries.Add(key, sized[V]{value, bytes})
	for m.used += bytes; m.used > m.budget; {
		m.entries.RemoveOldest()
	}
}

// Remove forgets key.
func (m *Memory[K, V]) Remove(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.entries.Remove(key)
}
