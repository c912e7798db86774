package node

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/storage"
)

// checkStateIsApart keeps Roost from writing where it would be listed as a
// table. Hidden folders, such as ~/.cache below a source ~, are not.
func (n *Node) checkStateIsApart() error {
	roots, err := n.config.lake().Roots()
	if err != nil {
		return err
	}
	for location, root := range roots {
		for _, dir := range []string{n.dirs.Data, n.dirs.Cache} {
			if dir = resolveExisting(dir); !root.Unlisted && files.Lists(root, dir) {
				return fmt.Errorf("the state folder %s is inside the source %s; choose another with --state", dir, location)
			}
		}
	}
	return nil
}

// resolveExisting follows the symbolic links in as much of path as exists.
func resolveExisting(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil || path == filepath.Dir(path) {
		return resolved
	}
	return filepath.Join(resolveExisting(filepath.Dir(path)), filepath.Base(path))
}

// openWarehouse makes a local one if it is not there.
func (n *Node) openWarehouse() (*clusterpb.Root, error) {
	location := cmp.Or(n.config.Warehouse, filepath.Join(n.dirs.Data, "warehouse"))
	sources, err := n.config.lake().Roots()
	if err != nil {
		return nil, err
	}
	path, err := storage.Clean(strings.Split(location, "?")[0])
	if err != nil {
		return nil, fmt.Errorf("--warehouse: %w", err)
	} else if !storage.Remote(path) {
		path, _ = storage.Clean(location)
		path = resolveExisting(path)
	}
	for given, source := range sources {
		isListed := !source.Unlisted && storage.Below(source.Path, path) && files.Lists(source, path)
		if isListed || !source.Unlisted && storage.Below(path, source.Path) {
			return nil, fmt.Errorf("the warehouse %s overlaps the source %s, and Roost never writes into a source; choose another with --warehouse", path, strings.Split(given, "?")[0])
		}
	}
	if err = os.MkdirAll(n.dirs.Data, 0o700); err == nil && !storage.Remote(path) {
		err = storage.MakeFolder(path)
	}
	if err != nil {
		return nil, err
	}
	root, err := storage.FindRoot(location)
	if err != nil {
		return nil, fmt.Errorf("--warehouse: %w", err)
	}
	root.Warehouse = true
	return root, nil
}
