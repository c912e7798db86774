package files

import (
	"cmp"
	"context"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/storage"
)

// maxFolderDepth also ends a loop of symbolic links.
const maxFolderDepth = 32

// A file is one data file as the listing saw it, or an Iceberg table's metadata.
type file struct {
	*clusterpb.File
	settled bool
	format  clusterpb.Format
	// folder is set in a declared table.
	folder *declaredFolder
}

func (t *table) list(ctx context.Context) (files []file, err error) {
	if t.declared != nil {
		return t.listDeclared(ctx)
	}
	remote := storage.Remote(t.path)
	if t.given != "" {
		err = t.checkRoot(t.given)
	}
	if !remote && !t.direct && err == nil {
		_, err = t.Reader.Stores.Resolve(t.path)
	}
	if err != nil {
		return nil, err
	}
	ways := []func(context.Context) ([]file, error){t.asFolder, t.asFile}
	if t.isFile {
		slices.Reverse(ways)
	}
	if files, err = ways[0](ctx); len(files) == 0 && err == nil && remote && strings.Count(t.path, "/") > 2 {
		return ways[1](ctx)
	}
	return files, err
}

func (t *table) asFile(ctx context.Context) (_ []file, err error) {
	var e entry
	if storage.Remote(t.path) {
		if e.object, err = t.object(ctx, t.path); e.object == nil {
			return nil, err
		}
	}
	if e.format, _ = formatOf(t.path); t.options.Format != "" {
		e.format = connector.Formats[t.options.Format]
	}
	return appendFile(nil, t.path, e)
}

func (t *table) asFolder(ctx context.Context) ([]file, error) {
	if _, was := t.icebergs.Get(t.location); was || t.options.Format == "iceberg" {
		// That saves listing its data.
		if files, err := t.asIceberg(ctx, nil); len(files) > 0 && err == nil || t.options.Format != "" {
			return files, err
		}
		t.icebergs.Remove(t.location)
	}
	return t.below(ctx, nil, nil)
}

// hadoopVersion is how a table that has no catalog names its metadata. The file's appearing is the commit.
var hadoopVersion = regexp.MustCompile(`^v(\d+)(\.gz)?\.metadata\.json(\.gz)?$`)

var catalogVersion = regexp.MustCompile(`^\d{5,7}-`)

func (t *table) asIceberg(ctx context.Context, listed tree) ([]file, error) {
	versions, err := t.icebergVersions(ctx, t.path, listed)
	if len(versions) == 0 {
		return nil, err
	}
	newest, number := entry{}, -1
	for _, e := range versions {
		if match := hadoopVersion.FindStringSubmatch(e.name); match != nil {
			if n, _ := strconv.Atoi(match[1]); n > number {
				newest, number = e, n
			}
		}
	}
	if number < 0 || slices.ContainsFunc(versions, func(e entry) bool { return catalogVersion.MatchString(e.name) }) {
		return nil, fault.User.Errorf("%s is in Iceberg format, and only its catalog knows which metadata is current; add that under catalogs in the --config file, or give one .metadata.json file as a table's location", t.path)
	}
	t.icebergs.Put(t.location, true, int64(len(t.location)))
	newest.format = clusterpb.Format_ICEBERG
	return appendFile(nil, t.path+"/"+metadataFolder+"/"+newest.name, newest)
}

type sealedKey struct{ table, folder string }

// sealing compares a folder below the table's with the patterns: it may be sealed, or lead to some that are.
func (t *table) sealing(names []string) (is, leads bool) {
	for _, pattern := range t.options.Sealed {
		parts := strings.Split(strings.Trim(pattern, "/"), "/")
		if len(parts) < len(names) {
			continue
		}
		matches := func(pattern, name string) bool {
			ok, _ := path.Match(pattern, name) // the patterns have been checked
			return ok
		}
		if slices.EqualFunc(parts[:len(names)], names, matches) {
			is, leads = is || len(parts) == len(names), true
		}
	}
	return is, leads && !is
}

// below returns the files under the folder that names lead to from the table's. listed is nil unless it has them all.
func (t *table) below(ctx context.Context, names []string, listed tree) (files []file, err error) {
	folder := strings.Join(append([]string{t.path}, names...), "/")
	isSealed, leadsToSealed := t.sealing(names)
	if isSealed {
		if known, ok := t.sealed.Get(sealedKey{t.location, folder}); ok {
			return known.value, nil
		}
	}
	// In a bucket, one listing of everything takes far fewer requests than one of each folder.
	if listed == nil && storage.Remote(folder) && !leadsToSealed {
		if listed, err = t.listTree(ctx, folder, true); err != nil {
			return nil, err
		}
	}
	if files, err = t.descend(ctx, folder, names, listed); err != nil {
		return nil, err
	}
	if isSealed && len(files) > 0 && !slices.ContainsFunc(files, func(f file) bool { return !f.settled }) {
		t.sealed.Put(sealedKey{t.location, folder}, remembered[[]file]{t.location, files}, int64(len(files)*(len(folder)+256)))
	}
	return files, nil
}

func (t *table) descend(ctx context.Context, path string, names []string, listed tree) (files []file, err error) {
	folder, err := t.read(ctx, path, listed)
	switch {
	case err != nil:
		return nil, err
	case folder.owner != "" && (folder.owner != icebergOwner || t.declared != nil):
		return nil, unsupportedOwner(path, folder.owner)
	case folder.owner == icebergOwner && len(names) == 0:
		return t.asIceberg(ctx, listed)
	case folder.owner == icebergOwner:
		return nil, fault.User.Errorf("%s is a table in Iceberg format, and cannot be a part of another; give the folder that holds it as a source", path)
	case len(names) > maxFolderDepth:
		return nil, fault.External.Errorf("%s is more than %d folders deep; is there a loop of symbolic links?", path, maxFolderDepth)
	}
	for _, e := range slices.Concat(folder.files, folder.folders) {
		if e.isLink {
			_, err = t.Reader.Stores.Resolve(path + "/" + e.name)
		}
		if err == nil && !e.isFolder {
			files, err = appendFile(files, path+"/"+e.name, e)
		}
		if err != nil {
			return nil, err
		}
	}
	found := make([][]file, len(folder.folders))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(storage.MaxRequests)
	for i, e := range folder.folders {
		visit := func() (err error) {
			found[i], err = t.below(groupCtx, append(slices.Clip(names), e.name), listed)
			return err
		}
		if storage.Remote(path) && listed == nil {
			group.Go(visit)
		} else if err = visit(); err != nil {
			break
		}
	}
	if err = cmp.Or(group.Wait(), err); err != nil {
		return nil, err
	}
	return append(files, slices.Concat(found...)...), nil
}

func unsupportedOwner(path, owner string) error {
	return fault.User.Errorf("%s is in %s format, which is not supported; reading it as plain Parquet would give wrong rows", path, owner)
}

func appendFile(files []file, path string, e entry) ([]file, error) {
	if e.object != nil {
		return append(files, file{File: e.object, settled: true, format: e.format}), nil
	}
	if !utf8.ValidString(path) {
		return nil, fault.External.Errorf("the name of %q is not valid UTF-8", path)
	}
	info, err := fileversion.Stat(path)
	if err != nil {
		return nil, storage.Unreadable(err)
	}
	return append(files, file{File: &clusterpb.File{Path: path, Version: info.Version, Size: info.Size}, settled: info.Settled, format: e.format}), nil
}
