package worker

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// An engine is a kernel with the segments that are attached to it. The kernel's
// buffer pool is the column cache's memory tier.
type engine struct {
	kernel  *kernel.Kernel
	roots   []*clusterpb.Root
	tempDir string
	// reader is nil for an engine that builds a segment.
	reader *reader.Reader

	mu       sync.Mutex
	attached map[string]bool
}

// segmentTable is the one table in a segment.
const segmentTable = "rows"

func (w *Worker) openEngine(ctx context.Context, roots []*clusterpb.Root, memory int64) (*engine, error) {
	dirs, files := storage.Sandbox(roots)
	k, err := kernel.Open(ctx, kernel.Options{
		Threads:  w.options.Threads,
		Memory:   memory,
		SpillDir: filepath.Join(w.options.TempDir, "spill-"+rand.Text()),
		Dirs:     append(dirs, w.options.TempDir, w.options.CacheDir, w.options.BytesDir, storage.EscapeGlob(w.options.BytesDir)),
		Files:    files,
	})
	if err != nil {
		return nil, err
	}
	return &engine{kernel: k, roots: roots, tempDir: w.options.TempDir, attached: map[string]bool{}}, nil
}

func (e *engine) close() {
	e.kernel.Close()
	e.reader.Stores.Close()
}

// attach makes a segment readable, on first use: each costs a file descriptor.
func (e *engine) attach(ctx context.Context, s *cache.Segment) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.attached[s.Name] {
		return nil
	}
	// Not cut short, so that attached never differs from the kernel's state.
	err := e.kernel.Exec(context.WithoutCancel(ctx),
		"ATTACH "+sqltext.String(s.Path)+" AS "+sqltext.Ident(s.Name)+" (TYPE duckdb, READ_ONLY)")
	if err == nil {
		e.attached[s.Name] = true
	}
	return err
}

func (w *Worker) detach(s *cache.Segment) {
	e := w.engine.Load()
	if e == nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.attached[s.Name] {
		return
	}
	delete(e.attached, s.Name)
	if err := e.kernel.Exec(context.Background(), "DETACH "+sqltext.Ident(s.Name)); err != nil {
		w.options.Log.Warn("cannot detach a segment", zap.String("segment", s.Path), zap.Error(err))
	}
}
