package warehouse

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	ice "github.com/apache/iceberg-go"
	icetable "github.com/apache/iceberg-go/table"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
)

// A draft is all that a transaction does to one table, which becomes one Iceberg snapshot. It is never changed.
type draft struct {
	// created is the first metadata of a table that is new.
	created icetable.Metadata
	// layout, if set, is the table's new schema. writtenUnder is the committed one that the draft began with.
	layout       *ice.Schema
	writtenUnder *ice.Schema
	// lastID is the highest that it has given a field.
	lastID int
	// Snapshots that were replaced before expireBefore go.
	expireBefore time.Time
	// properties are set, or removed by "".
	properties map[string]string

	snapshotID int64
	added      []ice.DataFile
	// claims has the data files that it deletes from, by path.
	claims map[string][]claim
	// removed has those that go altogether, and with them their lists of deletes.
	removed map[string]bool
	// changesRows is false as long as rows are only moved between files.
	changesRows bool
}

// A claim is on some rows of a file, as they were at a sequence number.
type claim struct{ first, last, sequence int64 }

func newDraft(layout *ice.Schema) *draft {
	return &draft{writtenUnder: layout, snapshotID: 1 + rand.Int64N(math.MaxInt64), properties: map[string]string{}}
}

func (d *draft) isNew() bool { return d != nil && d.created != nil }

// targetOf returns the one data file that a list of deleted positions is for, or "".
func targetOf(file ice.DataFile) string {
	if file.ContentType() != ice.EntryContentPosDeletes {
		return ""
	}
	if low := file.LowerBoundValues()[connector.DeletedPathID]; string(low) == string(file.UpperBoundValues()[connector.DeletedPathID]) {
		return string(low)
	}
	return ""
}

// spanOf returns the first and the last position that a delete file may have.
func spanOf(file ice.DataFile) (first, last int64) {
	low, high := file.LowerBoundValues()[connector.DeletedPositionID], file.UpperBoundValues()[connector.DeletedPositionID]
	if len(low) != 8 || len(high) != 8 {
		return 0, math.MaxInt64
	}
	return int64(binary.LittleEndian.Uint64(low)), int64(binary.LittleEndian.Uint64(high))
}

func (d *draft) removes(e ice.ManifestEntry) bool {
	return len(d.removed) > 0 && (d.removed[e.DataFile().FilePath()] || d.removed[targetOf(e.DataFile())])
}

// checkDraft looks at what others have committed since the draft's statements read the table.
func (t *Table) checkDraft() error {
	d := t.draft
	if !d.writtenUnder.Equals(t.layout) {
		return conflict(t.schema, t.name, "had its columns changed")
	}
	if len(d.claims) == 0 {
		return nil
	}
	missing := maps.Clone(d.claims)
	for _, file := range d.added {
		delete(missing, file.FilePath())
	}
	for _, e := range t.entries {
		file := e.DataFile()
		if file.ContentType() == ice.EntryContentData {
			delete(missing, file.FilePath())
			continue
		}
		claims := d.claims[targetOf(file)]
		if targetOf(file) == "" {
			claims = slices.Concat(slices.Collect(maps.Values(d.claims))...)
		}
		first, last := spanOf(file)
		if slices.ContainsFunc(claims, func(c claim) bool { return e.SequenceNum() > c.sequence && first <= c.last && c.first <= last }) {
			return conflict(t.schema, t.name, "had the same rows, or rows between them, changed by another")
		}
	}
	if len(missing) > 0 {
		return conflict(t.schema, t.name, "had the same rows changed or compacted by another")
	}
	return nil
}

// revise puts a copy of a table's draft in its place, for the caller to change.
func (t *Txn) revise(table *Table) *draft {
	d := newDraft(table.layout)
	if table.draft != nil {
		*d = *table.draft
	}
	d.properties, d.claims, d.removed, d.added = copyOf(d.properties), copyOf(d.claims), copyOf(d.removed), slices.Clip(d.added)
	t.edit(table.key).draft = d
	return d
}

func copyOf[V any](m map[string]V) map[string]V {
	c := make(map[string]V, len(m))
	maps.Copy(c, m)
	return c
}

// An Edit is one statement's change to a table's files.
type Edit struct {
	// Written are data files, and lists of deleted positions.
	Written []*clusterpb.WrittenFile
	// Removed are data files, as in Table.Paths.
	Removed []string
	// Compacts says that the table's rows stay the same.
	Compacts bool
}

// Apply adds an edit to the transaction. table must be as the transaction has it now.
func (t *Txn) Apply(table *Table, edit Edit) error {
	if len(edit.Written)+len(edit.Removed) == 0 {
		return nil
	}
	files, err := table.describe(edit.Written)
	if err != nil {
		return err
	}
	d, sequence := t.revise(table), table.base.LastSequenceNumber()
	d.added, d.changesRows = append(d.added, files...), d.changesRows || !edit.Compacts
	deleted := map[string]int64{}
	for _, file := range files {
		if target := targetOf(file); target != "" {
			first, last := spanOf(file)
			d.claims[target], deleted[target] = append(slices.Clip(d.claims[target]), claim{first, last, sequence}), deleted[target]+file.Count()
		}
	}
	removed := slices.Clip(edit.Removed)
	for i := 0; i < len(table.entries) && len(deleted) > 0; i++ {
		if file := table.entries[i].DataFile(); deleted[file.FilePath()] == file.Count() {
			removed = append(removed, file.FilePath())
		}
	}
	for _, path := range removed {
		d.claims[path], d.removed[path] = append(slices.Clip(d.claims[path]), claim{0, math.MaxInt64, sequence}), true
	}
	return nil
}

// SetProperties also fails the transaction if another commits to the table first.
func (t *Txn) SetProperties(table *Table, properties map[string]string) {
	maps.Copy(t.revise(table).properties, properties)
	t.edit(table.key).strict = true
}

// unpartitioned returns the spec that new files are under.
func (t *Table) unpartitioned() (ice.PartitionSpec, error) {
	for _, spec := range t.base.PartitionSpecs() {
		if spec.NumFields() == 0 {
			return spec, nil
		}
	}
	return ice.PartitionSpec{}, fault.Unsupported.Errorf("%s.%s is partitioned, and Roost does not write partitions", t.schema, t.name)
}

func (t *Table) describe(written []*clusterpb.WrittenFile) (files []ice.DataFile, err error) {
	spec, err := t.unpartitioned()
	if err != nil {
		return nil, err
	}
	for _, w := range written {
		sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
		lows, highs := map[int][]byte{}, map[int][]byte{}
		for _, m := range w.Columns {
			id := int(m.Id)
			if sizes[id] = m.Bytes; m.Nulls != nil {
				values[id], nulls[id] = w.Rows, *m.Nulls
			}
			if m.Low != nil && m.High != nil {
				lows[id], highs[id] = m.Low, m.High
			}
			if m.NoNans {
				nans[id] = 0
			}
		}
		content := ice.EntryContentData
		if w.Target != "" {
			content, lows[connector.DeletedPathID], highs[connector.DeletedPathID] = ice.EntryContentPosDeletes, []byte(w.Target), []byte(w.Target)
		}
		file, err := ice.NewDataFileBuilder(spec, content, w.Path, ice.ParquetFile, nil, nil, nil, w.Rows, w.Size)
		if err != nil {
			return nil, fmt.Errorf("describing %s: %w", w.Path, err)
		}
		files = append(files, file.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).LowerBoundValues(lows).UpperBoundValues(highs).Build())
	}
	return files, nil
}

// SnapshotOf returns one of the data files among some that were written for the table, whether or not they are in it.
func (t *Table) SnapshotOf(ctx context.Context, written []*clusterpb.WrittenFile) (*connector.Snapshot, error) {
	files, err := t.describe(slices.DeleteFunc(slices.Clone(written), func(f *clusterpb.WrittenFile) bool { return f.Target != "" }))
	if err != nil {
		return nil, err
	}
	snapshot, err := t.assemble(ctx, t.entriesOf(files))
	if err == nil {
		for _, split := range snapshot.Scan.Splits {
			split.Settled = false // so that no cache keeps them
		}
	}
	return snapshot, err
}
