// Package parquet reads folders of Parquet files on a local file system. On the
// coordinator it finds tables and pins their snapshots; on a worker it writes
// the SQL that reads splits. It never writes into a source.
package parquet

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
)

// DefaultSplitBytes is large enough that a split's overhead does not matter, and
// small enough that a table of a gigabyte spreads evenly.
const DefaultSplitBytes = 32 << 20

// A Connector holds what the sources of one coordinator share.
type Connector struct {
	kernel     *kernel.Kernel
	roots      []*clusterpb.Root
	splitBytes int64

	// Each key holds the versions, or the content, that its value came from.
	footers   *cache.Memory[fileKey, *footer]
	layouts   *cache.Memory[string, *clusterpb.Layout]
	snapshots *cache.Memory[string, *connector.Snapshot]
}

// New returns a connector for roots, which k must be allowed to read. It cuts
// files at the first row group boundary after each splitBytes.
func New(k *kernel.Kernel, roots []*clusterpb.Root, splitBytes int64) *Connector {
	return &Connector{
		kernel:     k,
		roots:      roots,
		splitBytes: splitBytes,
		footers:    cache.NewMemory[fileKey, *footer](256 << 20),
		layouts:    cache.NewMemory[string, *clusterpb.Layout](16 << 20),
		snapshots:  cache.NewMemory[string, *connector.Snapshot](256 << 20),
	}
}

// FindRoot resolves a path that a user gave as a source.
func FindRoot(path string) (*clusterpb.Root, error) {
	if strings.Contains(path, "://") {
		return nil, fault.Unsupported.Errorf("source %s: only local folders and files are supported", path)
	}
	absolute, err := filepath.Abs(path)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.User.Errorf("source %s: no such folder or file", path)
	} else if err != nil {
		return nil, fmt.Errorf("source %s: %w", path, err)
	}
	info, err := os.Stat(absolute)
	if err != nil {
		return nil, err
	}
	return &clusterpb.Root{Path: absolute, IsFile: !info.IsDir()}, nil
}

// Sandbox returns the folders and files that a kernel needs for reading roots.
func Sandbox(roots []*clusterpb.Root) (dirs, files []string) {
	for _, root := range roots {
		if root.IsFile {
			files = append(files, root.Path, escapeGlob(root.Path))
		} else {
			dirs = append(dirs, root.Path, escapeGlob(root.Path))
		}
	}
	return dirs, files
}

// Lists reports whether listing root would come to the resolved path.
func Lists(root *clusterpb.Root, path string) bool {
	relative, inside := within(root, path)
	return inside && (relative == "." || !slices.ContainsFunc(strings.Split(relative, "/"), isSkipped))
}

func within(root *clusterpb.Root, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(root.Path, path)
	return relative, err == nil && filepath.IsLocal(relative)
}
