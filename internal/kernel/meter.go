package kernel

import (
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// A Meter shows other goroutines how far a statement has come. It is for one statement at a time.
type Meter struct {
	mu      sync.Mutex // keeps Read apart from the end of the connection
	running *connection
}

// Read returns the kernel's own figure, from 0 to 1. It is 0 between statements, and if the kernel cannot tell.
func (m *Meter) Read() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == nil {
		return 0
	}
	progress := duckdb.QueryProgress(m.running.handle)
	percent, _, _ := duckdb.QueryProgressTypeMembers(&progress)
	if percent > 0 { // and so not NaN
		return min(percent/100, 1)
	}
	return 0
}

func (m *Meter) attach(c *connection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running = c
}

func (m *Meter) detach(c *connection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running == c {
		m.running = nil
	}
}
