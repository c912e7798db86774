package files

import (
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/storage"
)

// An entry is one name in a folder.
type entry struct {
	name             string
	isFolder, isLink bool
	// object is set for a file in a bucket.
	object *clusterpb.File
	format clusterpb.Format
}

// A tree is all that is below a place in a bucket, by folder.
type tree map[string][]entry

func (c *Catalog) listTree(ctx context.Context, root string, deep bool) (tree, error) {
	objects, folders, err := c.Reader.Stores.List(ctx, root+"/", deep)
	t := tree{root: nil}
	var add func(path string, e entry)
	add = func(path string, e entry) {
		slash := strings.LastIndex(path, "/")
		parent := path[:slash]
		if _, known := t[parent]; !known {
			add(parent, entry{isFolder: true})
		}
		e.name = path[slash+1:]
		t[parent] = append(t[parent], e)
	}
	for _, folder := range folders {
		add(strings.TrimSuffix(folder, "/"), entry{isFolder: true})
		t[strings.TrimSuffix(folder, "/")] = nil
	}
	for _, object := range objects {
		add(object.Path, entry{object: object})
	}
	// Some tools stand for a folder by an empty object.
	for folder, entries := range t {
		t[folder] = slices.DeleteFunc(entries, func(e entry) bool {
			_, isFolder := t[folder+"/"+e.name]
			return !e.isFolder && (e.name == "" || isFolder && e.object.Size == 0)
		})
	}
	return t, err
}

// object returns nil if there is none at path.
func (c *Catalog) object(ctx context.Context, path string) (*clusterpb.File, error) {
	objects, _, err := c.Reader.Stores.List(ctx, path, false)
	if i := slices.IndexFunc(objects, func(o *clusterpb.File) bool { return o.Path == path }); i >= 0 {
		return objects[i], nil
	}
	return nil, err
}

// entries lists one folder, from listed unless that is nil.
func (c *Catalog) entries(ctx context.Context, path string, listed tree) (entries []entry, err error) {
	if storage.Remote(path) {
		if listed == nil {
			listed, err = c.listTree(ctx, path, false)
		}
		return listed[path], err
	}
	found, err := os.ReadDir(path)
	if err != nil {
		return nil, storage.Unreadable(err)
	}
	for _, f := range found {
		mode := f.Type()
		isLink := mode&fs.ModeSymlink != 0
		if isLink {
			mode = 0 // a broken link is an error when it is read, if it is named as data
			if target, err := os.Stat(path + "/" + f.Name()); err == nil {
				mode = target.Mode()
			}
		}
		if mode.IsDir() || mode.IsRegular() {
			entries = append(entries, entry{name: f.Name(), isFolder: mode.IsDir(), isLink: isLink})
		}
	}
	return entries, nil
}

// A folder is one level of a listing, without the names that are skipped.
type folder struct {
	files, folders []entry
	// owner is the table format, if any, for which the folder also holds files that are no longer part of its table.
	owner string
	empty bool
}

const (
	icebergOwner   = "Iceberg"
	metadataFolder = "metadata"
)

func (t *table) read(ctx context.Context, path string, listed tree) (f folder, err error) {
	entries, err := t.entries(ctx, path, listed)
	f.empty = len(entries) == 0
	for i := 0; i < len(entries) && err == nil; i++ {
		switch e := entries[i]; {
		case e.name == "_delta_log":
			f.owner = "Delta"
		case e.name == ".hoodie":
			f.owner = "Hudi"
		case isSkipped(e.name):
		case e.isFolder:
			if f.folders = append(f.folders, e); e.name == metadataFolder {
				var versions []entry
				if versions, err = t.icebergVersions(ctx, path, listed); len(versions) > 0 {
					f.owner = icebergOwner
				}
			}
		default:
			var isData bool
			if e.format, isData, err = t.classify(ctx, path, e); isData {
				f.files = append(f.files, e)
			}
		}
	}
	return f, err
}

func (t *table) icebergVersions(ctx context.Context, path string, listed tree) ([]entry, error) {
	entries, err := t.entries(ctx, path+"/"+metadataFolder, listed)
	return slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return !strings.Contains(e.name, ".metadata.json") || isSkipped(e.name) }), err
}

func (t *table) classify(ctx context.Context, folder string, e entry) (_ clusterpb.Format, isData bool, err error) {
	if t.folder != nil {
		return t.folder.format, true, nil
	}
	said, isSaid := connector.Formats[t.options.Format]
	format, known := formatOf(e.name)
	switch {
	case known:
		return format, format != clusterpb.Format_ICEBERG && (!isSaid || format == said), nil
	case (said == clusterpb.Format_CSV || said == clusterpb.Format_JSON) && vagueEnding.MatchString(e.name):
		return said, true, nil
	case !bareName.MatchString(e.name) || e.object != nil && e.object.Size < int64(len(parquet.Magic)) && !isSaid:
		return 0, false, nil
	case isSaid && said != clusterpb.Format_PARQUET, e.object != nil && partName.MatchString(e.name):
		return said, e.object == nil || e.object.Size > 0, nil
	}
	start, err := t.start(ctx, folder+"/"+e.name, e.object)
	return clusterpb.Format_PARQUET, start == parquet.Magic, err
}

// start returns a file's first bytes.
func (t *table) start(ctx context.Context, path string, object *clusterpb.File) (string, error) {
	start := make([]byte, len(parquet.Magic))
	if object != nil {
		kept := cache.Object{Key: "start " + path + " " + object.Version, Table: t.location, Keep: true}
		start, err := t.Reader.Bytes.Remember(ctx, kept, func() ([]byte, error) {
			return start, t.Reader.Stores.Read(ctx, object, 0, min(int64(len(start)), object.Size), func(content []byte) error {
				copy(start, content)
				return nil
			})
		})
		return string(start), err
	}
	file, err := os.Open(path)
	if err != nil {
		return parquet.Magic, nil //nolint:nilerr // to skip what cannot be read could lose rows silently
	}
	defer file.Close()
	n, _ := io.ReadFull(file, start)
	return string(start[:n]), nil
}

// isOneTable goes by the Parquet files alone if there are any, since others beside them are mostly notes.
func (f folder) isOneTable() bool {
	hasParquet := slices.ContainsFunc(f.files, func(e entry) bool { return e.format == clusterpb.Format_PARQUET })
	notPartition := func(e entry) bool { return !strings.Contains(e.name, "=") }
	notPart := func(e entry) bool {
		return !partName.MatchString(e.name) && (!hasParquet || e.format == clusterpb.Format_PARQUET)
	}
	return f.owner != "" ||
		len(f.files)+len(f.folders) > 0 && !slices.ContainsFunc(f.folders, notPartition) && !slices.ContainsFunc(f.files, notPart)
}
