// Package reader puts source files where the kernel can read them, and writes the
// SQL that does. A local Parquet file is read in place. Of an object it mirrors what
// is needed in the byte cache, from peers or else from the store, and of a file that
// the kernel cannot read as it is, it makes a copy there. It knows no catalog or plan.
package reader

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/storage"
)

// Options configures a Reader.
type Options struct {
	Stores *storage.Stores
	Bytes  *cache.Bytes
	// Kernel must be allowed to read the local sources and the byte cache.
	Kernel *kernel.Kernel
	// Peers reaches the workers other than Self. Neither is set on a coordinator.
	Peers cluster.Fetcher
	Self  string
	// Threads is how many files are parsed at once.
	Threads int
	// Traffic is counted into.
	Traffic *Traffic
}

// Traffic is how many bytes have been fetched.
type Traffic struct{ FromStore, FromPeers atomic.Int64 }

// A Reader is safe for concurrent use.
type Reader struct {
	Options
	// Each key holds the version, or the content, that its value came from.
	footers *cache.Memory[string, *parquet.Footer]
	layouts *cache.Memory[string, *clusterpb.Layout]
	// silent has the peers that have failed lately.
	silent silentPeers
	// parsers holds a token for each file that is being parsed.
	parsers chan struct{}
}

// New returns a reader with empty memories.
func New(options Options) *Reader {
	return &Reader{
		Options: options,
		parsers: make(chan struct{}, options.Threads),
		footers: cache.NewMemory[string, *parquet.Footer](128 << 20),
		layouts: cache.NewMemory[string, *clusterpb.Layout](16 << 20),
	}
}

func (r *Reader) direct(path string) bool { return r.Stores.Direct(path) || r.Bytes.Holds(path) }

func (r *Reader) parsing(ctx context.Context, do func() error) error {
	select {
	case r.parsers <- struct{}{}:
		defer func() { <-r.parsers }()
		return do()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// A want is a file, and on whose behalf it is read.
type want struct {
	*clusterpb.File
	table string
	quota int64
	peers []*clusterpb.Peer
	// keep adds it to the byte cache. settled says that its version can be trusted.
	keep, settled bool
}

func (w want) key() string { return fmt.Sprintf("%q %q %d", w.Path, w.Version, w.Size) }

func (w want) object(key string) cache.Object {
	return cache.Object{Key: key, Table: w.table, Quota: w.quota, Keep: w.keep && w.settled}
}

// explain names the file in an error of reading it, and classifies that.
func (w want) explain(ctx context.Context, err error) error {
	if changed := storage.CheckVersion(w.Path, w.Version); changed != nil {
		return changed
	}
	_, fromKernel := errors.AsType[*kernel.Error](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, cache.ErrDisk):
		return fault.Resources.Errorf("%s must be on the worker's disk while it is read: %w", w.Path, err)
	case fault.ClassOf(err) != fault.Internal && !fromKernel:
		return err
	}
	return fault.External.Errorf("%w", &unreadableFile{w.Path, err})
}

type unreadableFile struct {
	path  string
	cause error
}

func (u *unreadableFile) Error() string { return "cannot read " + u.path + ": " + u.cause.Error() }
