package flightsql

import (
	"sync"
	"time"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/coordinator"
)

// boundLifetime is how long the parameters of a prepared statement stay after their last use. JDBC closes few of its handles.
const boundLifetime = time.Hour

// boundParameters has those of prepared statements, by user and handle.
type boundParameters struct {
	mu      sync.Mutex
	entries *cache.Memory[string, *boundEntry]
	// sweep is set while there may be entries.
	sweep *time.Timer
}

type boundEntry struct {
	batch *coordinator.Batch
	used  time.Time
}

func newBoundParameters() *boundParameters {
	return &boundParameters{entries: cache.NewMemory[string, *boundEntry](maxBatchBytes + 1<<20)}
}

// bytesPerEntry is for the arrays and schema around a few values.
const bytesPerEntry = 4 << 10

func (b *boundParameters) put(key string, batch *coordinator.Batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries.Put(key, &boundEntry{batch, time.Now()}, batch.Bytes+bytesPerEntry)
	if b.sweep == nil {
		b.sweep = time.AfterFunc(sweepInterval, b.dropUnused)
	}
}

// get returns nil if there are none.
func (b *boundParameters) get(key string) *coordinator.Batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	e, known := b.entries.Get(key)
	if !known {
		return nil
	}
	e.used = time.Now()
	return e.batch
}

func (b *boundParameters) remove(key string) { b.entries.Remove(key) }

const sweepInterval = time.Minute

func (b *boundParameters) dropUnused() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.entries.RemoveWhere(func(e *boundEntry) bool { return time.Since(e.used) > boundLifetime })
	if b.sweep = nil; b.entries.Used() > 0 {
		b.sweep = time.AfterFunc(sweepInterval, b.dropUnused)
	}
}
