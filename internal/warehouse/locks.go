package warehouse

import (
	"context"
	"slices"
	"sync"
)

// Locks has a mutex for every name. The zero value is ready.
type Locks struct{ held sync.Map }

// Lock takes several in a fixed order, unless ctx ends first.
func (l *Locks) Lock(ctx context.Context, names ...string) (unlock func(), err error) {
	var taken []string
	released := make(chan struct{})
	unlock = func() {
		for _, name := range taken {
			l.held.Delete(name)
		}
		close(released)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		for other, busy := l.held.LoadOrStore(name, released); busy; other, busy = l.held.LoadOrStore(name, released) {
			select {
			case <-other.(chan struct{}):
			case <-ctx.Done():
				unlock()
				return nil, context.Cause(ctx)
			}
		}
		taken = append(taken, name)
	}
	return unlock, nil
}
