package worker

import "sync"

// A load counts the tasks that want processor time. One that waits for its
// reader does not, so slow clients never make a worker busy.
type load struct {
	capacity int
	// flipped has a value when the worker has become busy or free since the last heartbeat.
	flipped chan struct{}

	mu      sync.Mutex
	running int
}

// Each task uses all of a worker's threads, so a few are enough to fill it.
func newLoad(threads int) *load {
	return &load{capacity: 2 + threads, flipped: make(chan struct{}, 1)}
}

func (l *load) add(tasks int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	wasBusy := l.running >= l.capacity
	l.running += tasks
	if wasBusy != (l.running >= l.capacity) {
		select {
		case l.flipped <- struct{}{}:
		default:
		}
	}
}

func (l *load) stalled(is bool) {
	if is {
		l.add(-1)
	} else {
		l.add(1)
	}
}

func (l *load) read() (running int, busy bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.running, l.running >= l.capacity
}
