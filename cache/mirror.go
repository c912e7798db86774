package cache

import (
	"bufio"
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"
)

// An Extent is some consecutive bytes of a file.
type Extent struct{ Offset, Length int64 }

// End is the offset after its last byte.
func (e Extent) End() int64 { return e.Offset + e.Length }

// A Mirror is a local file with some of an object's bytes, each at its own offset,
// and holes between them. Nothing notices if a hole or a damaged byte is read, so
// each extent is checked against its checksum whenever it is asked for.
type Mirror struct {
	// Path is never reused.
	Path  string
	cache *Bytes
	// filling holds a token while the file is written.
	filling chan struct{}

	// Guarded by Bytes.mu. Extents is replaced, never changed.
	index
	bytes             int64
	users             int
	keep              bool
	amongAll, inTable *list.Element
}

type index struct {
	Key, Table string
	Size       int64
	// Extents are in order of offset, and may overlap.
	Extents []summed
}

type summed struct {
	Extent
	Sum uint64
}

func (x index) bytes() int64 {
	bytes := int64(mirrorOverhead)
	for _, e := range x.Extents {
		bytes += e.Length
	}
	return bytes
}

// maxOverlap is how many extents are searched for one that covers another. Beyond that, it is fetched again.
const maxOverlap = 8

// holder returns an extent that has all of e.
func (x index) holder(e Extent) (summed, bool) {
	after, _ := slices.BinarySearchFunc(x.Extents, e.Offset+1, func(s summed, offset int64) int { return cmp.Compare(s.Offset, offset) })
	for _, s := range slices.Backward(x.Extents[max(after-maxOverlap, 0):after]) {
		if s.End() >= e.End() {
			return s, true
		}
	}
	return summed{}, false
}

// ErrDisk marks a failure to write a mirror.
var ErrDisk = errors.New("cannot write to the byte cache")

func onDisk(err error) error {
	if err != nil {
		return fmt.Errorf("%w: %w", ErrDisk, err)
	}
	return nil
}

func (m *Mirror) indexPath() string { return strings.TrimSuffix(m.Path, mirrorSuffix) + indexSuffix }

func (m *Mirror) current() index {
	m.cache.mu.Lock()
	defer m.cache.mu.Unlock()
	return m.index
}

// Release lets the mirror be evicted.
func (m *Mirror) Release() {
	_ = os.Chtimes(m.indexPath(), time.Time{}, time.Now()) // at worst it is evicted early after a restart
	m.release()
}

func (m *Mirror) release() {
	b := m.cache
	var evicted []*Mirror
	b.mu.Lock()
	if m.users--; m.users == 0 && m.keep && m.bytes > 0 && b.mirrors[m.Key] == m {
		m.amongAll, m.inTable = b.all.idle.PushBack(m), b.table(m).idle.PushBack(m)
		evicted = b.trim(b.table(m))
	} else if m.users == 0 {
		b.forget(m)
		evicted = append(evicted, m)
	}
	b.mu.Unlock()
	removeMirrors(evicted)
}

// Read passes to use those of the extents that are here and whole, by their
// position, and returns the others. If use is nil it only checks them.
func (m *Mirror) Read(extents []Extent, use func(i int, content []byte) error) (missing []Extent, err error) {
	known := m.current()
	file, err := os.Open(m.Path)
	if err != nil {
		return extents, nil
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != known.Size {
		return extents, nil
	}
	var buffer []byte
	var last summed
	for i, e := range extents {
		s, ok := known.holder(e)
		if ok && s != last {
			_, err := file.ReadAt(reusing(&buffer)(int(s.Length)), s.Offset)
			ok = err == nil && xxh3.Hash(buffer) == s.Sum
		}
		if !ok {
			missing, last = append(missing, e), summed{}
		} else if last = s; use != nil {
			if err := use(i, buffer[e.Offset-s.Offset:][:e.Length]); err != nil {
				return nil, err
			}
		}
	}
	return missing, nil
}

// A Fetch passes each of the extents to put, in any order and from any goroutine.
type Fetch func(extents []Extent, put func(Extent, []byte) error) error

// Fill returns when the file has this size and holds these extents, each of which
// must be small enough for memory. What was fetched before a failure is kept.
func (m *Mirror) Fill(ctx context.Context, size int64, extents []Extent, fetch Fetch) error {
	missing, _ := m.Read(extents, nil)
	if len(missing) == 0 && size > 0 {
		return nil
	}
	return m.write(ctx, func(file *os.File, put func(Extent, []byte) error) error {
		if missing, _ = m.Read(missing, nil); len(missing) == 0 { // another reader has fetched them meanwhile
			return nil
		}
		m.change(func(x *index) {
			damaged := map[summed]bool{}
			for _, e := range missing {
				if s, held := x.holder(e); held {
					damaged[s] = true
				}
			}
			x.Size, x.Extents = size, slices.DeleteFunc(slices.Clone(x.Extents), func(s summed) bool { return damaged[s] })
		})
		if err := file.Truncate(size); err != nil {
			return onDisk(err)
		}
		return fetch(missing, put)
	})
}

// madeExtentBytes is how a made file is cut for its checksums.
const madeExtentBytes = 1 << 20

// Make returns when the file is all that produce writes, which it calls only if need be.
// The extents that it returns cover the file.
func (m *Mirror) Make(ctx context.Context, produce func(io.Writer) error) ([]Extent, error) {
	if extents, whole := m.made(); whole {
		return extents, nil
	}
	var extents []Extent
	err := m.write(ctx, func(file *os.File, put func(Extent, []byte) error) error {
		var whole bool
		if extents, whole = m.made(); whole {
			return nil
		}
		m.change(func(x *index) { x.Size, x.Extents = 0, nil })
		cutter := &cutter{put: put}
		buffered := bufio.NewWriterSize(cutter, madeExtentBytes)
		if err := produce(buffered); err != nil {
			return err
		}
		if err := cmp.Or(buffered.Flush(), onDisk(file.Truncate(cutter.size))); err != nil {
			return err
		}
		extents = cutter.extents
		m.change(func(x *index) { x.Size = cutter.size }) // a size says that it is complete
		return nil
	})
	return extents, err
}

func (m *Mirror) made() (extents []Extent, whole bool) {
	known := m.current()
	for _, s := range known.Extents {
		extents = append(extents, s.Extent)
	}
	missing, _ := m.Read(extents, nil)
	return extents, known.Size > 0 && len(missing) == 0
}

// A cutter makes extents of what is written.
type cutter struct {
	put     func(Extent, []byte) error
	extents []Extent
	size    int64
}

func (c *cutter) Write(content []byte) (int, error) {
	for piece := range slices.Chunk(content, madeExtentBytes) {
		e := Extent{c.size, int64(len(piece))}
		if err := c.put(e, piece); err != nil {
			return 0, err
		}
		c.extents, c.size = append(c.extents, e), e.End()
	}
	return len(content), nil
}

// write lets one writer at a time at the file, and saves the index after it.
func (m *Mirror) write(ctx context.Context, do func(*os.File, func(Extent, []byte) error) error) error {
	select {
	case m.filling <- struct{}{}:
		defer func() { <-m.filling }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	// The folder may have been deleted to free space.
	if err := os.MkdirAll(m.cache.dir, 0o700); err != nil {
		return onDisk(err)
	}
	file, err := os.OpenFile(m.Path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return onDisk(err)
	}
	var added []summed
	err = do(file, func(e Extent, content []byte) error {
		if _, err := file.WriteAt(content, e.Offset); err != nil {
			return onDisk(err)
		}
		sum := xxh3.Hash(content)
		m.cache.mu.Lock()
		defer m.cache.mu.Unlock()
		added = append(added, summed{e, sum})
		return nil
	})
	m.change(func(x *index) {
		x.Extents = slices.Concat(x.Extents, added)
		slices.SortFunc(x.Extents, func(a, b summed) int { return cmp.Compare(a.Offset, b.Offset) })
	})
	_ = writeChecked(m.indexPath(), m.current()) // without it, the mirror only does not outlast the process
	return cmp.Or(err, onDisk(file.Close()))
}

// change also makes room for what it adds.
func (m *Mirror) change(do func(*index)) {
	b := m.cache
	b.mu.Lock()
	do(&m.index)
	b.resize(m, m.index.bytes())
	evicted := b.trim(b.table(m))
	b.mu.Unlock()
	removeMirrors(evicted)
}
