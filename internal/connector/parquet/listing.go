package parquet

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
)

// maxFolderDepth also ends a loop of symbolic links.
const maxFolderDepth = 32

var (
	// parquetSuffix marks a file that must be Parquet. pandas suggests "x.parquet.gzip".
	parquetSuffix = regexp.MustCompile(`(?i)(\.(snappy|gzip|gz|zstd|zst|lz4|brotli|br))?\.(parquet|parq|pq)(\.(snappy|gzip|gz|zstd|zst|lz4|brotli|br))?$`)
	// bareName is how Hive, Trino and Athena name their files: the content decides.
	bareName = regexp.MustCompile(`^[^.]+(\.(c\d+|snappy|gz|zstd|lz4))*$`)
	// partName is how writers number the files of one table.
	partName = regexp.MustCompile(`(?i)^((part|data|chunk)[-_.]?\d|\d+(_\d+)?(\.|$)|\d{5}-\d+-|\d{8}_\d{6}_\d{5}_|[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})`)
)

type source struct {
	*Connector
	root *clusterpb.Root
	// path is how the user named root, perhaps through symbolic links.
	path string
}

// Source returns the tables of the root that FindRoot gave for path.
func (c *Connector) Source(root *clusterpb.Root, path string) connector.Source {
	return source{c, root, path}
}

// Tables implements connector.Source.
func (s source) Tables(context.Context) ([]connector.Table, error) {
	// The kernels' sandboxes are fixed, so a link that is turned elsewhere cannot be followed.
	if now, err := FindRoot(s.path); err != nil {
		return nil, fault.External.Errorf("%w", err)
	} else if now.Path != s.root.Path {
		return nil, fault.External.Errorf("source %s led to %s when Roost started, and now leads to %s; restart the coordinator", s.path, s.root.Path, now.Path)
	}
	whole := []connector.Table{s.table(s.root.Path, s.root.IsFile)}
	if s.root.IsFile {
		return whole, nil
	}
	folder, err := readFolder(s.root.Path)
	if err != nil {
		return nil, err
	}
	if folder.isOneTable() {
		return whole, nil
	}
	var tables []connector.Table
	for _, name := range folder.folders {
		tables = append(tables, s.table(filepath.Join(s.root.Path, name), false))
	}
	for _, name := range folder.files {
		tables = append(tables, s.table(filepath.Join(s.root.Path, name), true))
	}
	return tables, nil
}

// A folder is one level of a listing, without the names that are skipped.
type folder struct {
	files, folders []string
	links          []string // those of the above that are symbolic links
	format         string   // the table format that owns the folder, if any
}

func readFolder(path string) (folder, error) {
	var f folder
	entries, err := os.ReadDir(path)
	if err != nil {
		return f, unreadable(err)
	}
	for _, entry := range entries {
		name, mode := entry.Name(), entry.Type()
		if format := tableFormat(path, name); format != "" {
			f.format = format
		}
		if isSkipped(name) {
			continue
		}
		isLink := mode&fs.ModeSymlink != 0
		if isLink {
			mode = 0 // a broken link is an error when it is read, if it is named as data
			if target, err := os.Stat(filepath.Join(path, name)); err == nil {
				mode = target.Mode()
			}
		}
		switch {
		case mode.IsDir():
			f.folders = append(f.folders, name)
		case mode.IsRegular() && isData(path, name):
			f.files = append(f.files, name)
		default:
			continue
		}
		if isLink {
			f.links = append(f.links, name)
		}
	}
	return f, nil
}

func isSkipped(name string) bool { return name[0] == '.' || name[0] == '_' }

// tableFormat recognises the formats whose folders hold Parquet files that are
// no longer part of the table.
func tableFormat(folder, entry string) string {
	switch entry {
	case "_delta_log":
		return "Delta"
	case ".hoodie":
		return "Hudi"
	case "metadata":
		entries, _ := os.ReadDir(filepath.Join(folder, entry))
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.Contains(e.Name(), ".metadata.json") }) {
			return "Iceberg"
		}
	}
	return ""
}

func isData(folder, name string) bool {
	if parquetSuffix.MatchString(name) {
		return true
	}
	if !bareName.MatchString(name) {
		return false
	}
	file, err := os.Open(filepath.Join(folder, name))
	if err != nil {
		return true // to skip what cannot be read could lose rows silently
	}
	defer file.Close()
	start := make([]byte, len(magic))
	_, err = io.ReadFull(file, start)
	return err == nil && string(start) == magic
}

func (f folder) isOneTable() bool {
	notPartition := func(name string) bool { return !strings.Contains(name, "=") }
	notPart := func(name string) bool { return !partName.MatchString(name) }
	return f.format != "" ||
		len(f.files)+len(f.folders) > 0 && !slices.ContainsFunc(f.folders, notPartition) && !slices.ContainsFunc(f.files, notPart)
}

// A file is one data file as the listing saw it.
type file struct {
	path string
	fileversion.Info
}

func (t *table) list() ([]file, error) {
	if err := t.checkLink(t.path); err != nil {
		return nil, err
	}
	if t.isFile {
		return appendFile(nil, t.path)
	}
	return t.appendFiles(nil, t.path, 0)
}

func (t *table) appendFiles(files []file, path string, depth int) ([]file, error) {
	folder, err := readFolder(path)
	switch {
	case err != nil:
		return nil, err
	case folder.format != "":
		return nil, fault.User.Errorf("%s is in %s format, which is not supported; reading it as plain Parquet would give wrong rows", path, folder.format)
	case depth > maxFolderDepth:
		return nil, fault.External.Errorf("%s is more than %d folders deep; is there a loop of symbolic links?", path, maxFolderDepth)
	}
	for _, name := range folder.links {
		if err := t.checkLink(filepath.Join(path, name)); err != nil {
			return nil, err
		}
	}
	for _, name := range folder.files {
		if files, err = appendFile(files, filepath.Join(path, name)); err != nil {
			return nil, err
		}
	}
	for _, name := range folder.folders {
		if files, err = t.appendFiles(files, filepath.Join(path, name), depth+1); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func appendFile(files []file, path string) ([]file, error) {
	if !utf8.ValidString(path) {
		return nil, fault.External.Errorf("the name of %q is not valid UTF-8", path)
	}
	info, err := fileversion.Stat(path)
	if err != nil {
		return nil, unreadable(err)
	}
	return append(files, file{path, info}), nil
}

// checkLink explains in advance what the kernel's sandbox would refuse.
func (c *Connector) checkLink(path string) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return unreadable(err)
	}
	for _, root := range c.roots {
		if _, inside := within(root, target); inside {
			return nil
		}
	}
	return fault.External.Errorf("%s links to %s, which is outside the sources; add that as a source too", path, target)
}

func unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.External.Errorf("the source is missing: %w", err)
	}
	return fault.External.Errorf("cannot read the source: %w", err)
}
