package reader

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/storage"
)

// A hold is the mirrors that one piece of work has open. It is safe for concurrent use.
type hold struct {
	*Reader
	mu   sync.Mutex
	held map[string]*held // by key
}

type held struct {
	*cache.Mirror
	source string
	// extents are those that the work relies on.
	extents []cache.Extent
}

func (r *Reader) newHold() *hold { return &hold{Reader: r, held: map[string]*held{}} }

func (h *hold) open(w want, key string) *held {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held[key] == nil {
		object := w.object(key)
		if !w.settled {
			object.Key += rand.Text()
		}
		h.held[key] = &held{Mirror: h.Bytes.Open(object), source: w.Path}
	}
	return h.held[key]
}

func (h *hold) relyOn(m *held, extents []cache.Extent) {
	h.mu.Lock()
	defer h.mu.Unlock()
	m.extents = append(m.extents, extents...)
}

// Release lets the mirrors go.
func (h *hold) Release() {
	for _, m := range h.held {
		m.Release()
	}
	clear(h.held)
}

// ErrDamaged is for a mirror that was damaged or deleted while it was in use. A new attempt mends it.
var ErrDamaged = errors.New("was damaged while it was being read; run the query again")

func (h *hold) checkMirrors() error {
	for _, m := range h.held {
		if missing, _ := m.Read(m.extents, nil); len(missing) > 0 {
			return fault.Conflict.Errorf("the cached copy of %s %w", m.source, ErrDamaged)
		}
	}
	return nil
}

// local returns the path of a local file that has these extents of w, which is w itself if the kernel can open that.
func (h *hold) local(ctx context.Context, w want, extents ...cache.Extent) (string, error) {
	if h.direct(w.Path) {
		return w.Path, nil
	}
	m, cut := h.open(w, w.key()), pieces(extents...)
	if err := m.Fill(ctx, w.Size, cut, h.fetcher(ctx, w)); err != nil {
		return "", err
	}
	h.relyOn(m, cut)
	return m.Path, nil
}

func (h *hold) whole(ctx context.Context, w want) (string, error) {
	return h.local(ctx, w, cache.Extent{Length: w.Size})
}

// read returns some bytes of w, which must lie within the extents.
func (h *hold) read(ctx context.Context, w want, part cache.Extent, within ...cache.Extent) (_ []byte, err error) {
	path := w.Path
	if storage.Remote(path) {
		if path, err = h.local(ctx, w, within...); err != nil {
			return nil, err
		}
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content := make([]byte, part.Length)
	_, err = file.ReadAt(content, part.Offset)
	return content, err
}

// derive returns the path of a file that is made of w in a way that variant names. The original is needed only to make it.
func (h *hold) derive(ctx context.Context, w want, variant string, produce func(original *hold, out io.Writer) error) (string, error) {
	m := h.open(w, w.key()+" "+release.Version+" "+variant)
	extents, err := m.Make(ctx, func(out io.Writer) error {
		original := h.newHold()
		defer original.Release()
		err := produce(original, out)
		return errors.Join(storage.CheckVersion(w.Path, w.Version), original.checkMirrors(), err)
	})
	h.relyOn(m, extents)
	return m.Path, err
}

// tailBytes holds most footers, and so saves a request for the footer's length.
const tailBytes = 64 << 10

// tailOf returns the extents that hold so many of a file's last bytes, the shortest last.
func tailOf(size, length int64) []cache.Extent {
	usual := cache.Extent{Offset: max(size-tailBytes, 0), Length: min(size, tailBytes)}
	if length <= usual.Length {
		return []cache.Extent{usual}
	}
	return []cache.Extent{{Offset: size - length, Length: length - usual.Length}, usual}
}

func (h *hold) readFooter(ctx context.Context, w want) (*parquet.Footer, error) {
	return parquet.ReadFooter(ctx, w.Size, func(length int64) ([]byte, error) {
		return h.read(ctx, w, cache.Extent{Offset: w.Size - length, Length: length}, tailOf(w.Size, length)...)
	})
}

// decodedGrowth is about how much larger a footer is in memory.
const decodedGrowth = 6

func (h *hold) footer(ctx context.Context, w want) (*parquet.Footer, error) {
	if known, ok := h.footers.Get(w.key()); ok {
		return known, nil
	}
	footer, err := h.readFooter(ctx, w)
	if err == nil && w.settled {
		h.footers.Put(w.key(), footer, decodedGrowth*(w.Size-footer.Offset))
	}
	return footer, err
}

// withFooter adds to some extents of a Parquet file those that the kernel needs to open it.
func withFooter(extents []cache.Extent, footer *parquet.Footer, size int64) []cache.Extent {
	return slices.Concat(extents, tailOf(size, size-footer.Offset))
}
