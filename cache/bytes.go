package cache

import (
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Bytes keeps parts of remote files on disk, and local files that were costly to
// make. Each is a Mirror. It is safe for concurrent use.
//
// The kernel can read nothing but local files, so a mirror stays for as long as it
// is open, whatever the budget. The cache shrinks back as mirrors are released.
type Bytes struct {
	dir    string
	budget int64

	mu      sync.Mutex
	mirrors map[string]*Mirror // by key
	all     shelfOfMirrors
	tables  map[string]*shelfOfMirrors
}

// A shelfOfMirrors is the size of some mirrors, and those of them that are not open, the least recently used first.
type shelfOfMirrors struct {
	bytes, quota int64
	// passing is the part of bytes that is not to be kept.
	passing int64
	idle    list.List
}

// An Object is something to mirror.
type Object struct {
	// Key names one content for ever.
	Key   string
	Table string
	// Quota bounds the bytes that are kept for Table, unless it is 0.
	Quota int64
	// Keep is false for a reader that may use the cache, but is not to add to it.
	Keep bool
}

const (
	mirrorSuffix = ".mirror"
	indexSuffix  = ".index"
	// mirrorOverhead is about what a mirror's two files take beyond their content.
	mirrorOverhead = 8 << 10
)

// Holds reports whether a path is that of one of the cache's files.
func (b *Bytes) Holds(path string) bool { return filepath.Dir(path) == b.dir }

// OpenBytes finds the mirrors in dir, which is its alone, and deletes all else there.
func OpenBytes(dir string, budget int64) (*Bytes, error) {
	b := &Bytes{dir: dir, budget: budget, mirrors: map[string]*Mirror{}, tables: map[string]*shelfOfMirrors{}}
	var found []*Mirror
	lastUsed := map[*Mirror]time.Time{}
	err := adopt(dir, indexSuffix, mirrorSuffix, func(name string, info fs.FileInfo) bool {
		m := b.newMirror(name)
		if readChecked(m.indexPath(), &m.index) != nil || b.mirrors[m.Key] != nil {
			return false
		}
		found, lastUsed[m], b.mirrors[m.Key] = append(found, m), info.ModTime(), m
		return true
	})
	slices.SortFunc(found, func(x, y *Mirror) int { return lastUsed[x].Compare(lastUsed[y]) })
	for _, m := range found {
		m.users, m.keep = 1, true
		b.resize(m, m.index.bytes())
		m.release() // the budget may have shrunk
	}
	return b, err
}

// adopt offers each file in dir that ends in suffix to take. It deletes all but
// those that are taken, and their companions.
func adopt(dir, suffix, companionSuffix string, take func(name string, info fs.FileInfo) bool) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	keep := map[string]bool{}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			if info, err := entry.Info(); err == nil && take(name, info) {
				keep[name+suffix], keep[name+companionSuffix] = true, true
			}
		}
	}
	for _, entry := range entries {
		if !keep[entry.Name()] {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func (b *Bytes) newMirror(name string) *Mirror {
	return &Mirror{cache: b, Path: filepath.Join(b.dir, name+mirrorSuffix), filling: make(chan struct{}, 1)}
}

// Used is the size of all mirrors.
func (b *Bytes) Used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.all.bytes
}

// Open returns an object's mirror, which is empty if it is new. It must be released.
func (b *Bytes) Open(o Object) *Mirror {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.mirrors[o.Key]
	if m == nil {
		m = b.newMirror(strings.ToLower(rand.Text()))
		m.Key, m.Table, b.mirrors[o.Key] = o.Key, o.Table, m
	}
	b.wake(m)
	if m.users++; o.Keep && !m.keep {
		m.keep = true
		b.table(m).passing -= m.bytes
	}
	if m.Table == o.Table {
		b.table(m).quota = o.Quota
	}
	return m
}

// Remember returns what produce gave for the object, now or earlier. Calls for one object wait for each other.
func (b *Bytes) Remember(ctx context.Context, o Object, produce func() ([]byte, error)) (content []byte, err error) {
	m := b.Open(o)
	defer m.Release()
	extents, err := m.Make(ctx, func(out io.Writer) (err error) {
		if content, err = produce(); err == nil {
			_, err = out.Write(content)
		}
		return err
	})
	if err != nil && !errors.Is(err, ErrDisk) {
		return nil, err
	} else if content != nil {
		return content, nil
	}
	missing, _ := m.Read(extents, func(_ int, piece []byte) error {
		content = append(content, piece...)
		return nil
	})
	if err != nil || len(missing) > 0 {
		return produce()
	}
	return content, nil
}

// These need b.mu.

func (b *Bytes) table(m *Mirror) *shelfOfMirrors {
	if b.tables[m.Table] == nil {
		b.tables[m.Table] = &shelfOfMirrors{}
	}
	return b.tables[m.Table]
}

func (b *Bytes) wake(m *Mirror) {
	if m.amongAll != nil {
		b.all.idle.Remove(m.amongAll)
		b.table(m).idle.Remove(m.inTable)
		m.amongAll, m.inTable = nil, nil
	}
}

func (b *Bytes) resize(m *Mirror, bytes int64) {
	b.all.bytes += bytes - m.bytes
	if b.table(m).bytes += bytes - m.bytes; !m.keep {
		b.table(m).passing += bytes - m.bytes
	}
	m.bytes = bytes
}

func (b *Bytes) forget(m *Mirror) {
	b.wake(m)
	b.resize(m, 0)
	if b.mirrors[m.Key] == m {
		delete(b.mirrors, m.Key)
	}
}

// trim forgets idle mirrors until all fit, and returns them.
func (b *Bytes) trim(table *shelfOfMirrors) (evicted []*Mirror) {
	shrink := func(shelf *shelfOfMirrors, limit int64) {
		for shelf.bytes > limit && shelf.idle.Len() > 0 {
			m := shelf.idle.Front().Value.(*Mirror)
			b.forget(m)
			evicted = append(evicted, m)
		}
	}
	if table.quota > 0 {
		shrink(table, table.quota+table.passing)
	}
	if b.all.bytes <= b.budget {
		return evicted
	}
	// What will go as soon as it is released pushes nothing else out.
	limit := b.budget
	for _, t := range b.tables {
		if limit += t.passing; t.quota > 0 {
			limit += max(t.bytes-t.passing-t.quota, 0)
		}
	}
	shrink(&b.all, limit)
	return evicted
}

// Flush drops a table's mirrors. Their current readers can finish.
func (b *Bytes) Flush(table string) {
	var unused []*Mirror
	b.mu.Lock()
	for key, m := range b.mirrors {
		if m.Table != table {
			continue
		}
		if delete(b.mirrors, key); m.users == 0 {
			b.forget(m)
			unused = append(unused, m)
		}
	}
	b.mu.Unlock()
	removeMirrors(unused)
}

// removeMirrors leaves any file that stays to the next OpenBytes.
func removeMirrors(mirrors []*Mirror) {
	for _, m := range mirrors {
		_ = os.Remove(m.indexPath())
		_ = os.Remove(m.Path)
	}
}
