package iceberg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/storage"
)

// A snapshotKey is all that a table's rows depend on.
type snapshotKey struct {
	table, uuid, manifests, mapping string
	schema                          int
}

func (c *Connector) pin(ctx context.Context, t connector.Table, metadata icetable.Metadata, at connector.Moment) (*connector.Snapshot, error) {
	snapshot, schema, err := choose(metadata, at)
	if err != nil {
		return nil, err
	}
	key := snapshotKey{table: t.Location(), uuid: metadata.TableUUID().String(), mapping: metadata.Properties()[icetable.DefaultNameMappingKey], schema: schema.ID}
	if snapshot != nil {
		key.manifests = fmt.Sprint(snapshot.SnapshotID, snapshot.ManifestList)
	}
	if known, ok := c.snapshots.Get(key); ok {
		return known, nil
	}
	manifests, err := c.Manifests(ctx, key.table, metadata, snapshot)
	if err != nil {
		return nil, err
	}
	b := &builder{Connector: c, metadata: metadata, schema: schema}
	pinned, err := b.build(ctx, Entries(manifests))
	if err != nil {
		return nil, err
	}
	// With the schema itself, since an old table may have no UUID to tell it from another of its name.
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v %s", key, schema))
	pinned.ID, pinned.Scan.Location, pinned.Scan.Quota = fmt.Sprintf("%x", sum[:16]), t.Location(), t.Options().Quota
	c.snapshots.Put(key, pinned, pinned.Size())
	return pinned, nil
}

// Assemble makes a snapshot of any files of a table, which need not be committed, under any schema.
func (c *Connector) Assemble(ctx context.Context, table string, metadata icetable.Metadata, schema *ice.Schema, entries []ice.ManifestEntry) (*connector.Snapshot, error) {
	b := &builder{Connector: c, metadata: metadata, schema: schema}
	snapshot, err := b.build(ctx, slices.Clone(entries))
	if err == nil {
		snapshot.Scan.Location = table
		snapshot.Identify()
	}
	return snapshot, err
}

// choose returns a nil snapshot for a table that has never had rows. As the
// specification has it, a branch has the current schema, and the past has its own.
func choose(metadata icetable.Metadata, at connector.Moment) (snapshot *icetable.Snapshot, schema *ice.Schema, err error) {
	schema = metadata.CurrentSchema()
	switch id, notNumber := strconv.ParseInt(at.Version, 10, 64); {
	case at == connector.Moment{}:
		return metadata.CurrentSnapshot(), schema, nil
	case at.ByTime:
		for entry := range metadata.SnapshotLogs() {
			if entry.TimestampMs*1000 <= at.UnixMicros {
				snapshot = metadata.SnapshotByID(entry.SnapshotID)
			}
		}
		if snapshot == nil {
			return nil, nil, fault.User.Errorf("it has no snapshot from %s or before", time.UnixMicro(at.UnixMicros).UTC().Format(time.RFC3339Nano))
		}
	case notNumber == nil && metadata.SnapshotByID(id) != nil:
		snapshot = metadata.SnapshotByID(id)
	default:
		if snapshot = metadata.SnapshotByName(at.Version); snapshot == nil {
			return nil, nil, fault.User.Errorf("it has no snapshot, branch or tag %q", at.Version)
		}
		for name, ref := range metadata.Refs() {
			if name == at.Version && ref.SnapshotRefType == icetable.BranchRef {
				return snapshot, schema, nil
			}
		}
	}
	for _, old := range metadata.Schemas() {
		if snapshot.SchemaID != nil && old.ID == *snapshot.SchemaID {
			schema = old
		}
	}
	return snapshot, schema, nil
}

// A builder makes one snapshot.
type builder struct {
	*Connector
	metadata icetable.Metadata
	schema   *ice.Schema
	// fields and columns are the schema's, and columnOf has the column of each id at any depth.
	fields   []ice.NestedField
	columns  []*clusterpb.Column
	columnOf map[int]int
}

func (b *builder) build(ctx context.Context, entries []ice.ManifestEntry) (*connector.Snapshot, error) {
	if err := b.describe(ctx); err != nil {
		return nil, err
	}
	deletes, err := b.indexDeletes(entries)
	if err != nil {
		return nil, err
	}
	entries = DataFiles(entries)
	snapshot := &connector.Snapshot{Scan: &clusterpb.Scan{Columns: b.columns, Layouts: []*clusterpb.Layout{{Format: clusterpb.Format_ICEBERG}}}}
	mapped, copies := b.metadata.NameMapping() != nil, 0
	hidesRowNumbers := slices.ContainsFunc(b.metadata.Schemas(), func(s *ice.Schema) bool {
		_, has := s.FindFieldByNameCaseInsensitive(parquet.RowNumberColumn)
		return has
	})
	for i, entry := range entries {
		data := entry.DataFile()
		file, err := b.fileOf(entry, ice.ParquetFile)
		if err != nil {
			return nil, err
		}
		split := &clusterpb.Split{
			Path: file.Path, Version: file.Version, FileBytes: file.Size, Bytes: file.Size, Settled: true,
			Rows: data.Count(), FileRows: data.Count(), Mapped: mapped, Number: int64(i), Deletes: deletes.applyingTo(entry),
		}
		// A file that was added twice has its rows twice.
		if copies++; i == 0 || entries[i-1].DataFile().FilePath() != data.FilePath() {
			copies = 0
		}
		if split.Indivisible = hidesRowNumbers || len(split.Deletes) > 0; len(split.Deletes) > 0 || copies > 0 {
			split.Reading = digestOf(split.Deletes, copies)
		}
		ranges := rangesOf(data, b.fields)
		if split.Partition, err = b.partition(data, ranges); err != nil {
			return nil, err
		}
		b.weigh(data)
		snapshot.Scan.Splits, snapshot.Ranges = append(snapshot.Scan.Splits, split), append(snapshot.Ranges, ranges)
	}
	return snapshot, nil
}

// DataFiles returns the entries that become splits, by their Number. It reuses the slice.
func DataFiles(entries []ice.ManifestEntry) []ice.ManifestEntry {
	entries = slices.DeleteFunc(entries, func(e ice.ManifestEntry) bool {
		return e.DataFile().ContentType() != ice.EntryContentData || e.DataFile().Count() == 0
	})
	slices.SortStableFunc(entries, func(x, y ice.ManifestEntry) int { return cmp.Compare(x.DataFile().FilePath(), y.DataFile().FilePath()) })
	return entries
}

func (b *builder) fileOf(entry ice.ManifestEntry, formats ...ice.FileFormat) (*clusterpb.File, error) {
	data := entry.DataFile()
	if !slices.Contains(formats, ice.FileFormat(strings.ToUpper(string(data.FileFormat())))) {
		return nil, fault.Unsupported.Errorf("%s is in %s format, and only Parquet is supported in Iceberg tables", data.FilePath(), data.FileFormat())
	}
	if len(data.KeyMetadata()) > 0 {
		return nil, fault.Unsupported.Errorf("%s is encrypted, which is not supported", data.FilePath())
	}
	path, err := b.resolve(data.FilePath())
	origin := fmt.Sprint(b.metadata.TableUUID(), "/", entry.SnapshotID())
	return &clusterpb.File{Path: path, Version: storage.ImmutableVersion(origin), Size: data.FileSizeBytes()}, err
}

// weigh adds a file's bytes to its columns', evenly if the writer did not say.
func (b *builder) weigh(data ice.DataFile) {
	sizes := data.ColumnSizes()
	for id, size := range sizes {
		if j, live := b.columnOf[id]; live {
			b.columns[j].Bytes += size
		}
	}
	for j := 0; j < len(b.columns) && len(sizes) == 0; j++ {
		b.columns[j].Bytes += data.FileSizeBytes() / int64(len(b.columns))
	}
}
