// Package spool holds a result's frames between the task that makes them and
// the client that reads them. It knows nothing of what is in a frame.
//
// Drivers open every stream of a result and then read one at a time. A spool
// lets the tasks behind the waiting streams run on, into memory and then onto
// disk. When both are full each spool still has a window of its own, so a
// stream that is being read always moves.
package spool

import (
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

const (
	maxWindowBytes = 4 << 20
	maxMemoryBytes = 64 << 20
	// stallTime is how long a reader must pause before the writer goes past the
	// window. Running ahead of one that keeps reading would only add copies.
	stallTime = 100 * time.Millisecond
)

// A Pool is the room that the spools of one worker share.
type Pool struct {
	dir          string
	window       int64
	memory, disk budget
}

type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(bytes int64) bool {
	if b.used.Add(bytes) > b.limit {
		b.used.Add(-bytes)
		return false
	}
	return true
}

// NewPool returns a pool of this many bytes, most of them in files in dir.
func NewPool(dir string, bytes int64) *Pool {
	p := &Pool{dir: dir, window: min(bytes/4, maxWindowBytes)}
	p.memory.limit = min(bytes/4, maxMemoryBytes)
	p.disk.limit = bytes - p.memory.limit
	return p
}

// Used is how many bytes the spools hold beyond their own windows.
func (p *Pool) Used() int64 { return p.memory.used.Load() + p.disk.used.Load() }

// A Spool is a queue with one writer and one reader.
type Spool struct {
	pool *Pool
	// stalled is told when the writer starts and stops waiting for an idle reader.
	stalled            func(bool)
	readable, writable chan struct{}

	mu          sync.Mutex
	queue       []entry
	windowBytes int64
	lastRead    time.Time
	end         error // io.EOF for a complete result
	file        *os.File
	fileBytes   int64
	onDisk      int
	hurried     bool
}

type entry struct {
	frame        *wire.Frame // nil when it is on disk
	offset, size int64
	inWindow     bool
}

// New returns an empty spool, which must be closed.
func (p *Pool) New(stalled func(bool)) *Spool {
	return &Spool{
		pool: p, stalled: stalled, lastRead: time.Now(),
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Write takes over a frame, waiting for room if it must.
func (s *Spool) Write(ctx context.Context, frame *wire.Frame) error {
	reported := false
	for {
		placed, readerIdle := s.place(frame)
		if placed {
			signal(s.readable)
			return nil
		}
		if readerIdle && !reported {
			reported = true
			s.stalled(true)
			defer s.stalled(false)
		}
		select {
		case <-s.writable:
		case <-time.After(stallTime): // the reader may have paused, or another spool emptied
		case <-ctx.Done():
			frame.Free()
			return context.Cause(ctx)
		}
	}
}

func (s *Spool) place(frame *wire.Frame) (placed, readerIdle bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := entry{frame: frame, size: int64(frame.Len())}
	switch {
	case s.windowBytes <= s.pool.window:
		e.inWindow = true
		s.windowBytes += e.size
	case !s.hurried && time.Since(s.lastRead) < stallTime:
		return false, false
	case s.pool.memory.take(e.size):
	case s.spill(&e):
	default:
		return false, true
	}
	s.queue = append(s.queue, e)
	return true, false
}

// spill moves a frame to disk. A disk that fails is treated as one that is full.
func (s *Spool) spill(e *entry) bool {
	if !s.pool.disk.take(e.size) {
		return false
	}
	if s.file == nil {
		if file, err := os.CreateTemp(s.pool.dir, "spool-"); err == nil {
			s.file = file
			_ = os.Remove(file.Name()) // so that it goes with the process, however that ends
		}
	}
	if s.file == nil || e.frame.WriteAt(s.file, s.fileBytes) != nil {
		s.pool.disk.used.Add(-e.size)
		return false
	}
	e.frame.Free()
	e.frame, e.offset = nil, s.fileBytes
	s.fileBytes += e.size
	s.onDisk++
	return true
}

// Hurry lets the writer run ahead of a reader that keeps reading, for others who wait for its end.
func (s *Spool) Hurry() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hurried = true
	signal(s.writable)
}

// Finish ends the result: as complete if err is nil.
func (s *Spool) Finish(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.end = err; err == nil {
		s.end = io.EOF
	}
	signal(s.readable)
}

// Next returns the next frame, or io.EOF after the last one of a complete result.
func (s *Spool) Next(ctx context.Context) (*wire.Frame, error) {
	for {
		if frame, err := s.take(); frame != nil || err != nil {
			signal(s.writable)
			return frame, err
		}
		select {
		case <-s.readable:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (s *Spool) take() (*wire.Frame, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastRead = time.Now()
	if len(s.queue) == 0 {
		return nil, s.end
	}
	e := s.queue[0]
	defer s.pop()
	if e.frame != nil {
		return e.frame, nil
	}
	frame, err := wire.ReadFrame(s.file, e.offset, int(e.size))
	if err != nil {
		// Not wrapped: an io.EOF from a short file must not pass for the end.
		return nil, fault.Resources.Errorf("reading the spool: %s", err.Error())
	}
	return frame, nil
}

func (s *Spool) pop() {
	e := s.queue[0]
	s.queue[0], s.queue = entry{}, s.queue[1:]
	switch {
	case e.inWindow:
		s.windowBytes -= e.size
	case e.frame != nil:
		s.pool.memory.used.Add(-e.size)
	default:
		s.onDisk--
	}
	if s.onDisk == 0 && s.file != nil {
		_ = s.file.Close() // nothing in it is wanted any more
		s.pool.disk.used.Add(-s.fileBytes)
		s.file, s.fileBytes = nil, 0
	}
}

// Close frees what was not read. The writer must have stopped.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 {
		if frame := s.queue[0].frame; frame != nil {
			frame.Free()
		}
		s.pop()
	}
}
