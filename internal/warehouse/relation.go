package warehouse

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/storage"
)

// A Relation is what a name stood for at one point of a statement. It implements
// connector.Table; a materialized view's snapshot is that of its stored rows.
type Relation struct {
	*entry
	warehouse *Warehouse
	key       key
	// draft is nil unless the transaction has changed the table.
	draft *draft
}

func (e *entry) kind() Kind {
	if e.definition == nil {
		return Managed
	}
	return e.definition.Kind
}

// Kind is what the relation is.
func (r *Relation) Kind() Kind { return r.kind() }

// IsStored reports whether it has an Iceberg table.
func (r *Relation) IsStored() bool { return r.metadata != "" }

// Definition is nil for a managed table.
func (r *Relation) Definition() *Definition { return r.definition }

// Schema implements connector.Table.
func (r *Relation) Schema() string { return r.schema }

// Name implements connector.Table.
func (r *Relation) Name() string { return r.name }

// Location implements connector.Table.
func (r *Relation) Location() string {
	if r.metadata == "" {
		return fmt.Sprintf("/#%x", sha256.Sum256([]byte(r.encoded)))
	}
	return r.folder()
}

// Options implements connector.Table.
func (*Relation) Options() connector.Options { return connector.Options{} }

// Unseal implements connector.Table.
func (*Relation) Unseal() {}

// Forget implements connector.Table.
func (r *Relation) Forget() { r.warehouse.Iceberg.Forget(r) }

// Snapshot implements connector.Table. That of a view has no columns.
func (r *Relation) Snapshot(ctx context.Context, at connector.Moment) (*connector.Snapshot, error) {
	switch isNow := at == (connector.Moment{}); {
	case !isNow && (r.Kind() != Managed || r.draft.isNew()):
		return nil, fault.User.Errorf("only Iceberg tables have a history for AT to read")
	case r.metadata == "":
		return &connector.Snapshot{Scan: &clusterpb.Scan{}}, nil
	case r.draft == nil || !isNow:
		r.admit()
		return r.warehouse.Iceberg.SnapshotOf(ctx, r, &clusterpb.File{Path: r.metadata}, at)
	}
	table, err := r.Open(ctx)
	if err != nil {
		return nil, err
	}
	return table.assemble(ctx, table.entries)
}

// admit keeps a table readable that was made in an earlier warehouse.
func (r *Relation) admit() {
	if folder, err := storage.Clean(r.folder()); err == nil && !storage.Remote(folder) && !r.warehouse.Stores.Direct(folder) {
		r.warehouse.Stores.Admit(folder)
	}
}

func (r *Relation) readMetadata(ctx context.Context) (icetable.Metadata, error) {
	if r.draft.isNew() {
		return r.draft.created, nil
	}
	r.admit()
	return r.warehouse.Iceberg.Metadata(ctx, r.Location(), &clusterpb.File{Path: r.metadata})
}

// Properties are those of the Iceberg table.
func (r *Relation) Properties(ctx context.Context) (map[string]string, error) {
	metadata, err := r.readMetadata(ctx)
	if err != nil {
		return nil, err
	}
	properties := map[string]string{}
	if maps.Copy(properties, metadata.Properties()); r.draft != nil {
		maps.Copy(properties, r.draft.properties)
	}
	return properties, nil
}

// A Table is a Relation whose Iceberg metadata has been read, with the transaction's changes applied.
type Table struct {
	*Relation
	base      icetable.Metadata
	layout    *ice.Schema
	manifests []iceberg.Manifest
	entries   []ice.ManifestEntry
}

// Open fails with a conflict if the transaction's changes no longer fit the table.
func (r *Relation) Open(ctx context.Context) (_ *Table, err error) {
	t := &Table{Relation: r}
	if t.base, err = r.readMetadata(ctx); err != nil {
		return nil, err
	}
	if t.manifests, err = r.warehouse.Iceberg.Manifests(ctx, r.Location(), t.base, t.base.CurrentSnapshot()); err != nil {
		return nil, err
	}
	if t.layout, t.entries = t.base.CurrentSchema(), iceberg.Entries(t.manifests); r.draft == nil {
		return t, nil
	}
	if err := t.checkDraft(); err != nil {
		return nil, err
	}
	if r.draft.layout != nil {
		t.layout = r.draft.layout
	}
	t.entries = slices.DeleteFunc(append(t.entries, t.entriesOf(r.draft.added)...), r.draft.removes)
	return t, nil
}

func (t *Table) nextSequence() int64 { return t.base.LastSequenceNumber() + 1 }

func (t *Table) entriesOf(files []ice.DataFile) []ice.ManifestEntry {
	entries, sequence, snapshotID := make([]ice.ManifestEntry, len(files)), t.nextSequence(), int64(0)
	if t.draft != nil {
		snapshotID = t.draft.snapshotID
	}
	for i, file := range files {
		entries[i] = ice.NewManifestEntry(ice.EntryStatusADDED, &snapshotID, &sequence, &sequence, file)
	}
	return entries
}

func (t *Table) assemble(ctx context.Context, entries []ice.ManifestEntry) (*connector.Snapshot, error) {
	return t.warehouse.Iceberg.Assemble(ctx, t.Location(), t.base, t.layout, entries)
}

// Paths returns those of the data files as the table spells them, by the Number of their splits.
func (t *Table) Paths() (paths []string) {
	for _, entry := range iceberg.DataFiles(slices.Clone(t.entries)) {
		paths = append(paths, entry.DataFile().FilePath())
	}
	return paths
}

// Version is the id of the Iceberg snapshot, or 0 if there is none that has just these rows.
func (t *Table) Version() int64 {
	if current := t.base.CurrentSnapshot(); current != nil && t.draft == nil {
		return current.SnapshotID
	}
	return 0
}

// Since returns the rows of an earlier Version and those that were added after it, even if they have been
// compacted since. They are nil unless the history shows that no row went. The old ones are nil if they have expired.
func (t *Table) Since(ctx context.Context, version int64) (old, added *connector.Snapshot, err error) {
	var appended []ice.ManifestEntry
	for id := t.Version(); id != version; {
		snapshot := t.base.SnapshotByID(id)
		if snapshot == nil || snapshot.ParentSnapshotID == nil || snapshot.Summary == nil ||
			snapshot.Summary.Operation != icetable.OpAppend && snapshot.Summary.Operation != icetable.OpReplace {
			return nil, nil, nil
		}
		if snapshot.Summary.Operation == icetable.OpAppend {
			manifests, err := t.warehouse.Iceberg.Manifests(ctx, t.Location(), t.base, snapshot)
			if err != nil {
				return nil, nil, err
			}
			appended = append(appended, slices.DeleteFunc(iceberg.Entries(manifests), func(e ice.ManifestEntry) bool { return e.SnapshotID() != id })...)
		}
		id = *snapshot.ParentSnapshotID
	}
	if snapshot := t.base.SnapshotByID(version); snapshot != nil {
		manifests, err := t.warehouse.Iceberg.Manifests(ctx, t.Location(), t.base, snapshot)
		if err == nil {
			old, err = t.assemble(ctx, iceberg.Entries(manifests))
		}
		if err != nil {
			return nil, nil, err
		}
	}
	added, err = t.assemble(ctx, appended)
	return old, added, err
}
