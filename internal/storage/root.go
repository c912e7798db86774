// Package storage reaches the places where source files are: local folders, and
// buckets of S3, GCS and Azure. It knows files by their versions, and nothing of
// what is in them. It writes only in the warehouse.
package storage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gocloud.dev/blob/azureblob"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
)

// schemes has, for each way that a bucket's URL may begin, the one that Roost uses.
var schemes = map[string]string{
	"s3": "s3", "s3a": "s3", "s3n": "s3",
	"gs": "gs", "gcs": "gs",
	"azblob": "azblob", "abfs": "azblob", "abfss": "azblob", "wasb": "azblob", "wasbs": "azblob",
}

// Remote reports whether a path that Clean returned is in a bucket.
func Remote(path string) bool { return !strings.HasPrefix(path, "/") }

// Clean spells a location as Roost does: a local path, or SCHEME://BUCKET/KEY. Like
// Hadoop and Iceberg, it takes a key as it is written, with no escapes.
func Clean(location string) (string, error) {
	if path, isFile := strings.CutPrefix(location, "file:"); isFile {
		return filepath.Abs("/" + path)
	}
	scheme, rest, isURL := strings.Cut(location, "://")
	if !isURL {
		return filepath.Abs(location)
	}
	bucket, key, _ := strings.Cut(rest, "/")
	switch scheme = schemes[strings.ToLower(scheme)]; {
	case scheme == "":
		return "", fault.Unsupported.Errorf("a URL must begin with one of %s", strings.Join(slices.Sorted(maps.Keys(schemes)), ", "))
	case scheme == "azblob":
		bucket, _, _ = strings.Cut(bucket, "@") // CONTAINER@ACCOUNT
	case strings.ContainsAny(bucket, "@:"):
		return "", fault.User.Errorf("a URL cannot hold keys; give them to each process in its environment")
	}
	if bucket == "" {
		return "", fault.User.Errorf("the URL names no bucket")
	}
	return strings.TrimRight(scheme+"://"+bucket+"/"+key, "/"), nil
}

// cutBucket returns SCHEME://BUCKET and the key.
func cutBucket(path string) (bucket, key string) {
	scheme, rest, _ := strings.Cut(path, "://")
	bucket, key, _ = strings.Cut(rest, "/")
	return scheme + "://" + bucket, key
}

// FindRoot resolves a location that a user gave. It does not call a bucket.
func FindRoot(location string) (*clusterpb.Root, error) {
	if strings.Contains(location, "://") && !strings.HasPrefix(location, "file:") {
		return bucketRoot(location)
	}
	absolute, err := Clean(location)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.User.Errorf("source %s: no such folder or file", location)
	} else if err != nil {
		return nil, fmt.Errorf("source %s: %w", location, err)
	}
	info, err := os.Stat(absolute)
	if err != nil {
		return nil, err
	}
	return &clusterpb.Root{Path: absolute, IsFile: !info.IsDir()}, nil
}

func bucketRoot(location string) (*clusterpb.Root, error) {
	location, query, _ := strings.Cut(location, "?")
	path, err := Clean(location)
	if err != nil {
		scheme, _, _ := strings.Cut(location, "://")
		return nil, fmt.Errorf("source %s://...: %w", scheme, err) // the rest may be a secret
	}
	parameters, err := url.ParseQuery(query)
	if err != nil {
		return nil, fault.User.Errorf("source %s: what follows the ? is not KEY=VALUE&KEY=VALUE", path)
	}
	if parameters.Has("prefix") || parameters.Has("key") {
		return nil, fault.User.Errorf("source %s: a prefix or a key goes in the path, not after the ?", path)
	}
	if account := accountOf(location); account != "" {
		parameters.Set(accountParameter, account)
	}
	return &clusterpb.Root{Path: path, Parameters: parameters.Encode()}, nil
}

const accountParameter = "storage_account"

// accountOf returns the ACCOUNT of SCHEME://CONTAINER@ACCOUNT.DOMAIN/KEY, if it has one.
func accountOf(location string) string {
	bucket, _ := cutBucket(location)
	_, host, _ := strings.Cut(bucket, "@")
	account, _, _ := strings.Cut(host, ".")
	return account
}

// Clean is the function Clean for a location that is about to be read. A path does not keep an
// Azure account, so it refuses any but the one in which the container would be opened.
func (s *Stores) Clean(location string) (string, error) {
	path, err := Clean(location)
	named := accountOf(location)
	if err != nil || !Remote(path) || named == "" {
		return path, err
	}
	container, _ := cutBucket(path)
	parameters, _ := url.ParseQuery(s.parameters[container]) // bucketRoot encoded them
	if used := cmp.Or(parameters.Get(accountParameter), azureblob.NewDefaultServiceURLOptions().AccountName); !strings.EqualFold(named, used) {
		return "", fault.User.Errorf("%s is read from the account %q, not %q; name the account in the container's configured URL", container, used, named)
	}
	return path, nil
}

// Sandbox returns the local folders and files that a kernel needs for reading roots.
func Sandbox(roots []*clusterpb.Root) (dirs, files []string) {
	for _, root := range roots {
		if root.IsFile {
			files = append(files, root.Path, EscapeGlob(root.Path))
		} else if !Remote(root.Path) {
			dirs = append(dirs, root.Path, EscapeGlob(root.Path))
		}
	}
	return dirs, files
}

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// EscapeGlob returns the kernel's pattern for one path.
func EscapeGlob(path string) string { return globEscaper.Replace(path) }

// Within returns a resolved local path as seen from root, if it is inside.
func Within(root *clusterpb.Root, path string) (relative string, inside bool) {
	relative, err := filepath.Rel(root.Path, path)
	return relative, err == nil && filepath.IsLocal(relative)
}

func inRoots(roots []*clusterpb.Root, path string) bool {
	return slices.ContainsFunc(roots, func(root *clusterpb.Root) bool { return Below(root.Path, path) })
}

// Below reports whether a clean path is folder or lies in it.
func Below(folder, path string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(folder, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// Direct reports whether the kernel may open a file itself. Its sandbox is fixed, so
// a local file that was admitted later is fetched as an object is.
func (s *Stores) Direct(path string) bool { return !Remote(path) && inRoots(s.roots, path) }

// Admit lets Resolve lead to a resolved local path, and below it.
func (s *Stores) Admit(path string) { s.admitted.Store(path, true) }

func (s *Stores) isAdmitted(path string) bool {
	_, admitted := s.admitted.Load(path)
	return admitted || path != "/" && s.isAdmitted(filepath.Dir(path))
}

// Resolve follows the links in a local path. It explains in advance what the kernel's sandbox would refuse.
func (s *Stores) Resolve(path string) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	switch {
	case err != nil:
		return "", Unreadable(err)
	case inRoots(s.roots, target) || s.isAdmitted(target):
		return target, nil
	case target == path:
		return "", fault.External.Errorf("%s is outside the sources and warehouses; add its folder to them", path)
	}
	return "", fault.External.Errorf("%s links to %s, which is outside the sources; add that as a source too", path, target)
}

// Unreadable classifies an error of the local file system.
func Unreadable(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fault.External.Errorf("the source is missing: %w", err)
	}
	return fault.External.Errorf("cannot read the source: %w", err)
}
