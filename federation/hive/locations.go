package hive

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/storage"
)

// roots are where a catalog's files may be. Whoever can make a table could otherwise read all that a node's credentials can.
type roots []string

// rootsOf has a local folder both as it is written and with its links followed. The node reports one that is wrong.
func rootsOf(locations []string) (r roots) {
	for _, location := range locations {
		if location == "" {
			continue
		}
		if root, err := storage.FindRoot(location); err == nil {
			r = append(r, root.Path)
		}
		if path, err := storage.Clean(location); err == nil && !storage.Remote(path) {
			r = append(r, path)
		}
	}
	return r
}

// check passes what is no path at all, which Roost refuses with the cause if it has to read it.
func (r roots) check(location string) error {
	path, err := storage.Clean(location)
	if location == "" || err != nil {
		return nil //nolint:nilerr // see above
	}
	if strings.Contains(path+"/", "/../") || !slices.ContainsFunc(r, func(root string) bool { return storage.Below(root, path) }) {
		return fmt.Errorf("%s is not below the catalog's warehouse or locations; to read it, add it to the key locations", location)
	}
	return nil
}
