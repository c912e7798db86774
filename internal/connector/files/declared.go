package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/storage"
)

// A Declaration is what another catalog says of a table: its columns, with types that the kernel has spelled, and its Files.
type Declaration struct {
	*federation.Table
	// Padded has, by name, the types that hold a CHAR(n), which the kernel spells as VARCHAR.
	Padded map[string]string
	// NoPruning hides what is known of the splits' values.
	NoPruning bool
}

var charType = regexp.MustCompile(`\bCHAR\(`)

// Padded takes columns as their connector wrote them.
func Padded(written []federation.Column) map[string]string {
	padded := map[string]string{}
	for _, column := range written {
		if charType.MatchString(column.Type) {
			padded[column.Name] = column.Type
		}
	}
	return padded
}

// A declaredFolder is one of a Declaration's.
type declaredFolder struct {
	federation.Folder
	format clusterpb.Format
	// textOptions are as in a table, and values is Values as JSON.
	textOptions, values []byte
}

// Declared returns a table that has the name and the place in the caches of another, and reads the declared files.
func (c *Catalog) Declared(of connector.Table, d Declaration) connector.Table {
	return &table{Catalog: c, schema: of.Schema(), name: of.Name(), location: of.Location(), options: of.Options(), declared: &d}
}

func (t *table) listDeclared(ctx context.Context) ([]file, error) {
	d := t.declared.Files
	if d.Keys < 0 || d.Keys > len(t.declared.Columns) || slices.ContainsFunc(d.Folders, func(f federation.Folder) bool { return len(f.Values) != d.Keys }) {
		return nil, fault.External.Errorf("its partitions do not each have a value for each key")
	}
	root, listed, err := t.listRoot(ctx)
	if err != nil {
		return nil, err
	}
	found := make([][]file, len(d.Folders))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(storage.MaxRequests)
	for i, folder := range d.Folders {
		group.Go(func() (err error) {
			found[i], err = t.listFolder(ctx, folder, root, listed)
			return err
		})
	}
	err = group.Wait()
	return slices.Concat(found...), err
}

// listRoot looks at the table's own folder, which may show that it is in a format with metadata. In a bucket it lists all below.
func (t *table) listRoot(ctx context.Context) (root string, listed tree, err error) {
	d := t.declared.Files
	root, info, unreachable := t.reach(d.Location)
	holds := func(f federation.Folder) bool { return storage.Below(d.Location, f.Location) }
	if unreachable != nil || !slices.ContainsFunc(d.Folders, holds) || !storage.Remote(root) && (info == nil || !info.IsDir()) {
		return "", nil, nil //nolint:nilerr // the partitions may all be elsewhere
	}
	if storage.Remote(root) {
		if listed, err = t.listTree(ctx, root, true); err != nil {
			return "", nil, err
		}
	}
	top, err := t.in(root, &declaredFolder{}).read(ctx, root, listed)
	if err == nil && top.owner != "" {
		err = unsupportedOwner(root, top.owner)
	}
	return root, listed, err
}

func (t *table) in(path string, folder *declaredFolder) *table {
	part := *t
	part.path, part.folder = path, folder
	return &part
}

// reach resolves a location. info is nil for one in a bucket, or missing.
func (t *table) reach(location string) (path string, info fs.FileInfo, err error) {
	if location == "" {
		return "", nil, fault.External.Errorf("it has no location")
	} else if path, err = t.Reader.Stores.Clean(location); err != nil {
		return "", nil, fault.Unsupported.Errorf("its files are in %s, but %w", withoutUser.ReplaceAllString(location, "//"), err)
	} else if storage.Remote(path) {
		return path, nil, nil
	}
	existing := path
	for _, err = os.Lstat(existing); errors.Is(err, fs.ErrNotExist); _, err = os.Lstat(existing) {
		existing = filepath.Dir(existing)
	}
	// A folder that is missing outside the warehouses is likely on another machine, and not empty.
	resolved, err := t.Reader.Stores.Resolve(existing)
	if err != nil && existing != path {
		return "", nil, fault.External.Errorf("%s is missing, and outside the sources and warehouses", path)
	} else if err != nil || existing != path {
		return path, nil, err
	}
	info, err = os.Stat(resolved)
	return resolved, info, err
}

// withoutUser finds the part of a URL that may hold keys.
var withoutUser = regexp.MustCompile(`//.*@`)

func (t *table) listFolder(ctx context.Context, declared federation.Folder, root string, listed tree) (files []file, err error) {
	path, info, err := t.reach(declared.Location)
	if err != nil || info == nil && !storage.Remote(path) {
		return nil, err
	}
	folder := &declaredFolder{Folder: declared}
	folder.values, _ = json.Marshal(declared.Values) // neither has anything that JSON lacks
	if declared.Text != nil {
		folder.format = clusterpb.Format_CSV
		folder.textOptions, _ = json.Marshal(text.Options{Declared: declared.Text})
	}
	if !storage.Below(root, path) {
		listed = nil
	}
	part := t.in(path, folder)
	if info == nil || info.IsDir() {
		files, err = part.below(ctx, nil, listed)
	}
	if err == nil && len(files) == 0 && (info != nil && !info.IsDir() || info == nil && strings.Count(path, "/") > 2) {
		files, err = part.asFile(ctx)
	}
	for i := range files {
		files[i].folder, files[i].format = folder, folder.format
	}
	return slices.DeleteFunc(files, func(f file) bool { return f.Size == 0 }), err
}

// arrangeDeclared leaves a Problem in each column that some file or folder has in a form that cannot be read as its type.
func (t *table) arrangeDeclared(files []file, summaries []*format.Summary) *arrangement {
	a := &arrangement{}
	for j, column := range t.declared.Columns {
		a.columns = append(a.columns, &clusterpb.Column{Name: column.Name, Type: column.Type, Hidden: column.Hidden, Partition: j >= len(t.declared.Columns)-t.declared.Files.Keys})
	}
	type variant struct {
		stored  *clusterpb.Layout
		options string
	}
	layouts := map[variant]*clusterpb.Layout{}
	for i, f := range files {
		v := variant{summaries[i].Layout, string(f.folder.textOptions)}
		if layouts[v] == nil {
			layouts[v] = reader.DeclaredLayout(v.stored.Columns, f.folder.textOptions, t.declared.Padded)
			t.checkTypes(a.columns, v.stored, f.Path)
		}
		a.add(layouts[v])
	}
	a.partitions = t.declaredPartitions(a.columns[len(a.columns)-t.declared.Files.Keys:], files)
	return a
}

func (t *table) checkTypes(columns []*clusterpb.Column, layout *clusterpb.Layout, path string) {
	for j, i := range connector.StoredAt(columns, layout) {
		column := columns[j]
		if i < 0 || column.Partition || layout.Columns[i].Type == column.Type {
			continue
		}
		if _, ok := parquet.AsDeclared("", coltype.Parse("", layout.Columns[i].Type), coltype.Parse("", column.Type)); !ok {
			t.spoil(column, fmt.Sprintf("%s has it as %s", path, layout.Columns[i].Type))
		}
	}
}

func (t *table) spoil(column *clusterpb.Column, cause string) {
	column.Problem = cmp.Or(column.Problem, fmt.Sprintf("cannot read the column %q of %s: it is declared as %s, but %s", column.Name, t.name, column.Type, cause))
}

func (t *table) declaredPartitions(keys []*clusterpb.Column, files []file) partitioning {
	p := partitioning{columns: keys, keys: map[string]func(string) (predicate.Key, bool){}}
	for _, column := range keys {
		p.keys[column.Name], column.MixedZones = keyOfDeclared(column.Type), mixesZones("VARCHAR", column.Type)
	}
	byFolder := map[*declaredFolder]map[string]string{}
	for _, f := range files {
		if byFolder[f.folder] == nil {
			byFolder[f.folder] = map[string]string{}
			for k, value := range f.folder.Values {
				if value == nil {
					continue
				}
				byFolder[f.folder][keys[k].Name] = *value
				if _, ok := p.keys[keys[k].Name](*value); !ok {
					t.spoil(keys[k], fmt.Sprintf("the partition in %s has %q", f.Path[:strings.LastIndex(f.Path, "/")], *value))
				}
			}
		}
		p.values = append(p.values, byFolder[f.folder])
	}
	return p
}
