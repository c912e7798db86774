package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"

	"gocloud.dev/blob"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
)

// MaxRequests is how many requests one node has open at once.
const MaxRequests = 64

// Stores opens buckets as they are needed, with the credentials in the process's
// environment. It is safe for concurrent use.
type Stores struct {
	roots []*clusterpb.Root
	// parameters are by bucket. One that no root names gets none.
	parameters map[string]string
	requests   chan struct{}
	admitted   sync.Map

	mu      sync.Mutex
	buckets map[string]*bucket
}

// New returns the stores that hold roots.
func New(roots []*clusterpb.Root) (*Stores, error) {
	s := &Stores{roots: roots, parameters: map[string]string{}, requests: make(chan struct{}, MaxRequests), buckets: map[string]*bucket{}}
	for _, root := range roots {
		if root.Parameters == "" {
			continue
		}
		name, _ := cutBucket(root.Path)
		if other, seen := s.parameters[name]; seen && other != root.Parameters {
			return nil, fault.User.Errorf("%s is given twice with different parameters", name)
		}
		s.parameters[name] = root.Parameters
	}
	return s, nil
}

// Close hangs up.
func (s *Stores) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.buckets {
		_ = b.Close() // every write has ended
	}
	clear(s.buckets)
}

func (s *Stores) open(ctx context.Context, path string) (_ *bucket, key string, err error) {
	name, key := cutBucket(path)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buckets[name] == nil {
		// The bucket keeps the context, for renewing its credentials.
		opened, err := blob.OpenBucket(context.WithoutCancel(ctx), name+"?"+s.parameters[name])
		if err != nil {
			return nil, "", fault.External.Errorf("cannot open %s: %s", name, quotedQuery.ReplaceAllString(err.Error(), ""))
		}
		s.buckets[name] = newBucket(name, opened)
	}
	return s.buckets[name], key, nil
}

// pageSize is the most that S3 and GCS give at once.
const pageSize = 1000

// List returns the objects whose paths begin with prefix, in order. Unless deep is
// set it stops at the next slash, and gives the folders there, each ending in one.
func (s *Stores) List(ctx context.Context, prefix string, deep bool) (files []*clusterpb.File, folders []string, err error) {
	b, key, err := s.open(ctx, prefix)
	if err != nil {
		return nil, nil, err
	}
	options := &blob.ListOptions{Prefix: key, BeforeList: b.beforeList}
	if !deep {
		options.Delimiter = "/"
	}
	for token := blob.FirstPageToken; len(token) > 0; {
		var page []*blob.ListObject
		var next []byte
		err := s.request(ctx, func(ctx context.Context, _ func()) (err error) {
			page, next, err = b.ListPage(ctx, token, pageSize, options)
			return err
		})
		if err != nil {
			return nil, nil, failure(ctx, "list", prefix, err)
		}
		for _, object := range page {
			path := b.name + "/" + keyOf(object)
			if object.IsDir {
				folders = append(folders, path)
			} else if version := versionOf(object); version != "" {
				files = append(files, &clusterpb.File{Path: path, Version: version, Size: object.Size})
			} else if !strings.HasSuffix(path, "/") {
				return nil, nil, fault.External.Errorf("the store gives no ETag for %s, so a change to it could not be seen", path)
			}
		}
		token = next
	}
	return files, folders, nil
}

// Probe fails if a root in a bucket cannot be listed.
func (s *Stores) Probe(ctx context.Context, path string) error {
	b, key, err := s.open(ctx, path)
	if err != nil {
		return err
	}
	err = s.request(ctx, func(ctx context.Context, _ func()) error {
		_, _, err := b.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: strings.TrimPrefix(key+"/", "/"), BeforeList: b.beforeList})
		return err
	})
	if err != nil {
		return failure(ctx, "list", path, err)
	}
	return nil
}

var errOtherVersion = errors.New("the store sent another version")

// Read passes some bytes of exactly this version of an object to use, and then reuses their memory.
func (s *Stores) Read(ctx context.Context, file *clusterpb.File, offset, length int64, use func([]byte) error) error {
	if !Remote(file.Path) {
		return readLocal(file, offset, length, use)
	}
	b, key, err := s.open(ctx, file.Path)
	if err != nil {
		return err
	}
	version := file.Version
	if immutable(version) {
		version = ""
	}
	var useErr error
	err = s.request(ctx, func(ctx context.Context, progress func()) error {
		reader, err := b.NewRangeReader(ctx, key, offset, length, &blob.ReaderOptions{BeforeRead: b.beforeRead(key, version)})
		if err != nil {
			return err
		}
		defer reader.Close()
		// Not every compatible store honours the condition.
		if sent := sentVersion(reader); reader.Size() != file.Size || version != "" && sent != "" && sent != version {
			return errOtherVersion
		}
		content := buffers.Get(int(length))
		defer buffers.Put(content)
		if _, err := io.ReadFull(watched{reader, progress}, *content); err != nil {
			return err
		}
		useErr = use(*content)
		return nil
	})
	switch status := statusOf(err); {
	case err == nil:
		return useErr
	case errors.Is(err, errOtherVersion) && version == "":
		return fault.External.Errorf("%s does not have the %d bytes that its table says", file.Path, file.Size)
	case errors.Is(err, errOtherVersion), version != "" && (status == http.StatusPreconditionFailed || status == http.StatusNotFound || status == http.StatusRequestedRangeNotSatisfiable):
		return changed(file.Path)
	}
	return failure(ctx, "read", file.Path, err)
}

func readLocal(file *clusterpb.File, offset, length int64, use func([]byte) error) error {
	content := buffers.Get(int(length))
	defer buffers.Put(content)
	opened, err := os.Open(file.Path)
	if err == nil {
		defer opened.Close()
		_, err = opened.ReadAt(*content, offset)
	}
	if changed := CheckVersion(file.Path, file.Version); changed != nil {
		return changed
	} else if err != nil {
		return Unreadable(err)
	}
	return use(*content)
}

// ReadAll returns an object whose size is not known, and which never changes.
func (s *Stores) ReadAll(ctx context.Context, path string) (content []byte, err error) {
	b, key, err := s.open(ctx, path)
	if err != nil {
		return nil, err
	}
	err = s.request(ctx, func(ctx context.Context, progress func()) error {
		reader, err := b.NewReader(ctx, key, &blob.ReaderOptions{BeforeRead: b.beforeRead(key, "")})
		if err != nil {
			return err
		}
		defer reader.Close()
		content, err = io.ReadAll(watched{reader, progress})
		return err
	})
	if err != nil {
		return nil, failure(ctx, "read", path, err)
	}
	return content, nil
}

// quotedQuery may hold a secret that was put there by mistake.
var quotedQuery = regexp.MustCompile(`\?\S*[^\s:]`)

var blobPrefix = regexp.MustCompile(`^blob .*?\(code=\w+\): `)

// failure is never of the class Unavailable, which would count the worker as lost.
func failure(ctx context.Context, verb, path string, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		err = fmt.Errorf("%w; check the credentials in the environment of each Roost process", err)
	}
	return fault.External.Errorf("cannot %s %s: %s", verb, path, blobPrefix.ReplaceAllString(err.Error(), ""))
}
