package storage

import (
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
)

const immutablePrefix = "="

// ImmutableVersion is for a file that its table format never changes. Such a
// version is not checked, so origin must tell it from any other file at its path.
func ImmutableVersion(origin string) string { return immutablePrefix + origin }

func immutable(version string) bool { return strings.HasPrefix(version, immutablePrefix) }

// Watched reports whether CheckVersion can tell that a file has changed.
func Watched(path, version string) bool { return !Remote(path) && !immutable(version) }

// CheckVersion fails if a local file is no longer the one that a query pinned. An
// object needs no check, because each read of it names its version.
func CheckVersion(path, version string) error {
	if Watched(path, version) && !fileversion.Is(path, version) {
		return changed(path)
	}
	return nil
}

func changed(path string) error {
	return fault.Conflict.Errorf("%s changed while it was being read; run the query again", path)
}
