// Package iceberg pins snapshots of Iceberg tables, from their metadata alone: it opens
// no data file. It finds the tables in SQL and REST catalogs, and never writes to one.
// Package warehouse reads its own tables' metadata through it.
package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/storage"
)

// A Connector holds what all Iceberg tables share. It is safe for concurrent use.
type Connector struct {
	// reader's byte cache keeps the metadata files that are in buckets.
	reader *reader.Reader
	// No file of a table ever changes, so its path is key enough.
	parsed    *cache.Memory[fileKey, parsed]
	snapshots *cache.Memory[snapshotKey, *connector.Snapshot]
}

type fileKey struct{ table, path, version string }

type parsed struct {
	table string
	value any
}

// New returns a connector with empty caches.
func New(r *reader.Reader) *Connector {
	return &Connector{
		reader:    r,
		parsed:    cache.NewMemory[fileKey, parsed](512 << 20),
		snapshots: cache.NewMemory[snapshotKey, *connector.Snapshot](256 << 20),
	}
}

// Forget drops all that is cached of a table.
func (c *Connector) Forget(t connector.Table) {
	c.parsed.RemoveWhere(func(p parsed) bool { return p.table == t.Location() })
	c.snapshots.RemoveWhere(func(s *connector.Snapshot) bool { return s.Scan.Location == t.Location() })
	c.reader.Bytes.Flush(t.Location())
}

// SnapshotOf pins the table that a metadata file describes. The file's version may be empty if its name is never reused.
func (c *Connector) SnapshotOf(ctx context.Context, t connector.Table, file *clusterpb.File, at connector.Moment) (*connector.Snapshot, error) {
	metadata, err := c.Metadata(ctx, t.Location(), file)
	if err != nil {
		return nil, err
	}
	return c.pin(ctx, t, metadata, at)
}

// Metadata reads a metadata file of the table at a location.
func (c *Connector) Metadata(ctx context.Context, table string, file *clusterpb.File) (icetable.Metadata, error) {
	return load(ctx, c, fileKey{table, file.Path, file.Version}, func(content []byte) (icetable.Metadata, int64, error) {
		if unpacked, err := gzip.NewReader(bytes.NewReader(content)); err == nil {
			if content, err = io.ReadAll(unpacked); err != nil {
				return nil, 0, err
			}
		}
		metadata, err := icetable.ParseMetadataBytes(content)
		return metadata, 3 * int64(len(content)), err
	})
}

// resolve spells a path in a table's metadata as Roost does.
func (c *Connector) resolve(location string) (string, error) {
	path, err := c.reader.Stores.Clean(location)
	if err != nil {
		return "", fmt.Errorf("%s: %w", location, err)
	} else if storage.Remote(path) {
		return path, nil
	}
	return c.reader.Stores.Resolve(path)
}

// load reads and parses a metadata file, unless it has before.
func load[V any](ctx context.Context, c *Connector, key fileKey, parse func([]byte) (value V, size int64, err error)) (value V, err error) {
	if known, ok := c.parsed.Get(key); ok {
		return known.value.(V), nil
	}
	path, err := c.resolve(key.path)
	if err != nil {
		return value, err
	}
	var size int64
	isParsed := false
	check := func(content []byte, err error) ([]byte, error) {
		if err != nil {
			return nil, err
		}
		if value, size, err = parse(content); err != nil {
			return nil, fault.External.Errorf("cannot read %s: %w", path, err)
		}
		isParsed = true
		return content, nil
	}
	var content []byte
	if storage.Remote(path) {
		// Only what can be parsed is kept, so that a file which is put right is read again.
		kept := cache.Object{Key: fmt.Sprintf("%q", key), Table: key.table, Keep: true}
		content, err = c.reader.Bytes.Remember(ctx, kept, func() ([]byte, error) { return check(c.reader.Stores.ReadAll(ctx, path)) })
	} else if content, err = os.ReadFile(path); err != nil {
		err = storage.Unreadable(err)
	}
	if !isParsed {
		_, err = check(content, err)
	}
	if err != nil {
		return value, err
	}
	c.parsed.Put(key, parsed{key.table, value}, size)
	return value, nil
}

// A Manifest has its live files, with their sequence numbers. They are shared, and never changed.
type Manifest struct {
	ice.ManifestFile
	Entries []ice.ManifestEntry
}

// Entries puts together those of some manifests.
func Entries(manifests []Manifest) (entries []ice.ManifestEntry) {
	for _, manifest := range manifests {
		entries = append(entries, manifest.Entries...)
	}
	return entries
}

// Manifests reads those of a snapshot, which may be nil.
func (c *Connector) Manifests(ctx context.Context, table string, metadata icetable.Metadata, snapshot *icetable.Snapshot) ([]Manifest, error) {
	if snapshot == nil {
		return nil, nil
	}
	uuid := metadata.TableUUID().String()
	if snapshot.ManifestList == "" {
		return nil, fault.Unsupported.Errorf("its snapshot %d has no manifest list, which is not supported", snapshot.SnapshotID)
	}
	manifests, err := load(ctx, c, fileKey{table, snapshot.ManifestList, uuid}, func(content []byte) ([]ice.ManifestFile, int64, error) {
		manifests, err := ice.ReadManifestList(bytes.NewReader(content))
		if err == nil && len(manifests) == 0 && snapshot.Summary != nil && snapshot.Summary.Properties.GetInt("total-records", 0) > 0 {
			err = errors.New("it is cut short: it lists no manifest for a snapshot that has rows")
		}
		return manifests, 1024 * int64(len(manifests)), err
	})
	if err != nil {
		return nil, err
	}
	read := make([]Manifest, len(manifests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(storage.MaxRequests / 4)
	for i, manifest := range manifests {
		// An entry inherits its numbers from the list.
		key := fileKey{table, manifest.FilePath(), fmt.Sprint(uuid, " ", manifest.SequenceNum(), manifest.SnapshotID())}
		group.Go(func() (err error) {
			read[i].ManifestFile = manifest
			read[i].Entries, err = load(ctx, c, key, func(content []byte) ([]ice.ManifestEntry, int64, error) {
				entries, err := ice.ReadManifest(manifest, bytes.NewReader(content), true)
				// Avro does not notice an end between two blocks.
				if listed := int(manifest.AddedDataFiles() + manifest.ExistingDataFiles()); err == nil && len(entries) < listed {
					err = fmt.Errorf("it is cut short: it has %d of its %d files", len(entries), listed)
				}
				size := int64(0)
				for _, entry := range entries {
					size += 1024 + 400*int64(len(entry.DataFile().ColumnSizes()))
				}
				return entries, size, err
			})
			return err
		})
	}
	return read, group.Wait()
}
