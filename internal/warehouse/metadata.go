package warehouse

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/connector/iceberg"
)

const (
	// maxSnapshots bounds a table's history, since every commit writes all of that again.
	maxSnapshots = 100
	// Manifests with fewer than smallManifest files are merged when there are maxSmallManifests.
	smallManifest, maxSmallManifests = 500, 8
)

// A version is a table's next metadata while it is made.
type version struct {
	*Table
	builder *icetable.MetadataBuilder
	id      string
	// files has the content of those that it adds, by path.
	files map[string][]byte
}

// writeMetadata returns the path of a table's metadata with its draft, and all files that are new in it.
func (t *Txn) writeMetadata(ctx context.Context, r *Relation) (path string, files []string, err error) {
	table, err := r.Open(ctx)
	if err == nil {
		err = table.checkWritable()
	}
	if err != nil {
		return "", nil, err
	}
	v := &version{Table: table, id: strings.ToLower(rand.Text()[:16]), files: map[string][]byte{}}
	if path, err = v.build(); err != nil {
		return "", nil, fmt.Errorf("making the metadata of %s.%s: %w", r.schema, r.name, err)
	}
	t.writes = append(t.writes, write{r.folder(), v.id})
	group, ctx := errgroup.WithContext(ctx)
	for path, content := range v.files {
		group.Go(func() error { return t.Stores.Put(ctx, path, content) })
	}
	files = slices.Collect(maps.Keys(v.files))
	for _, file := range r.draft.added {
		files = append(files, file.FilePath())
	}
	return path, files, group.Wait()
}

func (v *version) build() (path string, err error) {
	d, previous, number := v.draft, v.metadata, 0
	if d.isNew() {
		previous = ""
	} else {
		digits, _, _ := strings.Cut(previous[strings.LastIndex(previous, "/")+1:], "-")
		number, _ = strconv.Atoi(digits)
		number++
	}
	if v.builder, err = icetable.MetadataBuilderFromBase(v.base, previous); err != nil {
		return "", err
	}
	if d.layout != nil {
		// Files may have a column that the transaction added and dropped again, whose id must stay taken.
		if d.lastID > max(v.base.LastColumnID(), d.layout.HighestFieldID()) {
			err = v.builder.AddSchema(ice.NewSchema(0, ice.NestedField{ID: d.lastID, Name: "dropped", Type: ice.PrimitiveTypes.Int32}))
		}
		err = cmp.Or(err, v.builder.AddSchema(ice.NewSchema(0, d.layout.Fields()...)), v.builder.SetCurrentSchemaID(-1))
	}
	for name, value := range d.properties {
		if value == "" {
			err = cmp.Or(err, v.builder.RemoveProperties([]string{name}))
		} else {
			err = cmp.Or(err, v.builder.SetProperties(ice.Properties{name: value}))
		}
	}
	if err == nil && len(d.added)+len(d.removed) > 0 {
		err = v.addSnapshot()
	}
	if err = cmp.Or(err, v.builder.RemoveSnapshots(expired(v.base, d.expireBefore), false)); err != nil {
		return "", err
	}
	metadata, err := v.builder.Build()
	if err != nil {
		return "", err
	}
	path = fmt.Sprintf("%s/metadata/%05d-%s.metadata.json", v.folder(), number, uuid.New())
	v.files[path], err = json.Marshal(metadata)
	return path, err
}

// expired returns the snapshots that were replaced before a time, or are too many. A branch or a tag keeps its own.
func expired(metadata icetable.Metadata, before time.Time) (ids []int64) {
	snapshots := slices.SortedFunc(slices.Values(metadata.Snapshots()), func(a, b icetable.Snapshot) int { return cmp.Compare(a.SequenceNumber, b.SequenceNumber) })
	named := map[int64]bool{}
	for _, ref := range metadata.Refs() {
		named[ref.SnapshotID] = true
	}
	for i := 0; i+1 < len(snapshots); i++ {
		if (len(snapshots)-i >= maxSnapshots || !time.UnixMilli(snapshots[i+1].TimestampMs).After(before)) && !named[snapshots[i].SnapshotID] {
			ids = append(ids, snapshots[i].SnapshotID)
		}
	}
	return ids
}

// A shelf is the manifests that can be merged.
type shelf struct {
	spec    int
	content ice.ManifestContent
}

func shelfOf(file ice.DataFile) shelf {
	if file.ContentType() == ice.EntryContentData {
		return shelf{int(file.SpecID()), ice.ManifestContentData}
	}
	return shelf{int(file.SpecID()), ice.ManifestContentDeletes}
}

// manifestsFor returns the new snapshot's: those of the last that need no change, and new ones.
func (v *version) manifestsFor() (manifests []ice.ManifestFile, err error) {
	d, small, rewritten := v.draft, 0, map[shelf][]ice.ManifestEntry{}
	for _, m := range v.manifests {
		if len(m.Entries) < smallManifest {
			small++
		}
	}
	for _, m := range v.manifests {
		if len(m.Entries) > 0 && !slices.ContainsFunc(m.Entries, d.removes) && (len(m.Entries) >= smallManifest || small < maxSmallManifests) {
			manifests = append(manifests, m.ManifestFile)
			continue
		}
		for _, e := range m.Entries {
			rewritten[shelfOf(e.DataFile())] = append(rewritten[shelfOf(e.DataFile())], e)
		}
	}
	for _, e := range slices.DeleteFunc(v.entriesOf(d.added), d.removes) {
		rewritten[shelfOf(e.DataFile())] = append(rewritten[shelfOf(e.DataFile())], e)
	}
	for s, entries := range rewritten {
		manifest, err := v.writeManifest(s, entries)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

func (v *version) writeManifest(s shelf, entries []ice.ManifestEntry) (ice.ManifestFile, error) {
	var content bytes.Buffer
	writer, err := ice.NewManifestWriter(2, &content, *v.base.PartitionSpecByID(s.spec), v.builder.CurrentSchema(), v.draft.snapshotID, ice.WithManifestWriterContent(s.content))
	for i := 0; i < len(entries) && err == nil; i++ {
		switch e := entries[i]; {
		case e.SnapshotID() == v.draft.snapshotID:
			err = writer.Add(e)
		case v.draft.removes(e):
			err = writer.Delete(e)
		default:
			err = writer.Existing(e)
		}
	}
	if err == nil {
		err = writer.Close()
	}
	if err != nil {
		return nil, err
	}
	path := fmt.Sprintf("%s/metadata/%s-m%d.avro", v.folder(), v.id, len(v.files))
	v.files[path] = content.Bytes()
	return writer.ToManifestFile(path, int64(content.Len()))
}

func (v *version) addSnapshot() error {
	manifests, err := v.manifestsFor()
	if err != nil {
		return err
	}
	snapshot := &icetable.Snapshot{
		SnapshotID: v.draft.snapshotID, SequenceNumber: v.nextSequence(), TimestampMs: max(time.Now().UnixMilli(), v.base.LastUpdatedMillis()),
		ManifestList: fmt.Sprintf("%s/metadata/snap-%d-%s.avro", v.folder(), v.draft.snapshotID, v.id),
		SchemaID:     new(v.builder.CurrentSchema().ID), Summary: v.summary(),
	}
	if parent := v.base.CurrentSnapshot(); parent != nil {
		snapshot.ParentSnapshotID = &parent.SnapshotID
	}
	var list bytes.Buffer
	err = ice.WriteManifestList(2, &list, snapshot.SnapshotID, snapshot.ParentSnapshotID, &snapshot.SequenceNumber, 0, manifests)
	v.files[snapshot.ManifestList] = list.Bytes()
	return cmp.Or(err, v.builder.AddSnapshot(snapshot), v.builder.SetSnapshotRef(icetable.MainBranch, snapshot.SnapshotID, icetable.BranchRef))
}

func (v *version) summary() *icetable.Summary {
	counts := map[string]int64{}
	for _, total := range []string{"records", "files-size", "data-files", "delete-files", "position-deletes", "equality-deletes"} {
		counts["total-"+total] = 0
	}
	count := func(word string, file ice.DataFile) {
		files, rows := "-delete-files", "-position-deletes"
		switch file.ContentType() {
		case ice.EntryContentData:
			files, rows = "-data-files", "-records"
		case ice.EntryContentEqDeletes:
			rows = "-equality-deletes"
		}
		if counts[word+"-files-size"] += file.FileSizeBytes(); word == "removed" && file.ContentType() == ice.EntryContentData {
			word = "deleted"
		}
		counts[word+files]++
		counts[word+rows] += file.Count()
	}
	for _, e := range v.entries {
		if count("total", e.DataFile()); e.SnapshotID() == v.draft.snapshotID {
			count("added", e.DataFile())
		}
	}
	for _, e := range iceberg.Entries(v.manifests) {
		if v.draft.removes(e) {
			count("removed", e.DataFile())
		}
	}
	summary := &icetable.Summary{Operation: icetable.OpOverwrite, Properties: ice.Properties{}}
	switch {
	case !v.draft.changesRows:
		summary.Operation = icetable.OpReplace
	case len(v.draft.claims) == 0:
		summary.Operation = icetable.OpAppend
	case counts["added-data-files"] == 0:
		summary.Operation = icetable.OpDelete
	}
	for name, n := range counts {
		summary.Properties[name] = strconv.FormatInt(n, 10)
	}
	return summary
}
