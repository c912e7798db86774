package warehouse

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// A write is the files in a table's folder that have an id in their names, or with no id all of them.
type write struct{ folder, id string }

// stampLength is how much of a data file's name is the time. Files are read in the order of their names.
const stampLength = 13

// NewWrite says where workers are to put rows for a table, whose columns values gives. If the
// rows are from files of the table, after is the path of the first, whose place they take.
func (t *Txn) NewWrite(table *Table, columns []Column, values []string, after string) (*clusterpb.Write, error) {
	if err := table.checkWritable(); err != nil {
		return nil, err
	}
	stamp, id := fmt.Sprintf("%0*x", stampLength, time.Now().UnixMicro()), strings.ToLower(rand.Text()[:16])
	if name := after[strings.LastIndex(after, "/")+1:]; len(name) > stampLength && strings.Trim(name[:stampLength], "0123456789abcdef") == "" {
		stamp = name[:stampLength]
	}
	t.writes = append(t.writes, write{table.folder(), id})
	fields, items := make([]parquet.Field, len(values)), make([]string, len(values))
	for i, value := range values {
		fields[i], items[i] = columns[i].Field, value+" AS "+sqltext.Ident(columns[i].Name)
	}
	return &clusterpb.Write{Folder: table.folder() + "/data", Prefix: stamp + "-" + id, Values: strings.Join(items, ", "), FieldIds: "{" + fieldIDs(fields) + "}"}, nil
}

func (t *Table) checkWritable() error {
	switch {
	case !t.warehouse.Stores.Writable(t.folder()):
		return fault.User.Errorf("%s.%s is in %s, outside the warehouse, so it can only be read; copy it with CREATE TABLE AS", t.schema, t.name, t.folder())
	case t.base.Version() != 2:
		return fault.Unsupported.Errorf("%s.%s is of Iceberg's format version %d, and Roost writes only version 2", t.schema, t.name, t.base.Version())
	}
	_, err := t.unpartitioned()
	return err
}

// fieldIDKey stands, in the kernel's FIELD_IDS, for a nested field itself.
const fieldIDKey = "__duckdb_field_id"

func fieldIDs(fields []parquet.Field) string {
	parts := make([]string, len(fields))
	for i, f := range fields {
		if parts[i] = fmt.Sprintf("%s: %d", sqltext.String(f.Name), f.ID); f.Children != nil {
			parts[i] = fmt.Sprintf("%s: {%s: %d, %s}", sqltext.String(f.Name), fieldIDKey, f.ID, fieldIDs(f.Children))
		}
	}
	return strings.Join(parts, ", ")
}

// Undo removes the files of a statement that has failed.
func (t *Txn) Undo(ctx context.Context) { t.discard(ctx, t.writes[t.inherited:]) }

// Rollback removes those of the whole transaction.
func (t *Txn) Rollback(ctx context.Context) { t.discard(ctx, t.writes) }

// Discard removes those of a table from Scratch.
func (t *Txn) Discard(ctx context.Context, scratch *Table) {
	t.discard(ctx, []write{{folder: scratch.folder()}})
}

// discardTime bounds what a client waits for. What is left goes in a later sweep.
const discardTime = 10 * time.Second

func (t *Txn) discard(ctx context.Context, writes []write) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTime)
	defer cancel()
	ids := map[string][]string{}
	for _, w := range writes {
		ids[w.folder] = append(ids[w.folder], w.id)
	}
	for folder, ids := range ids {
		paths, _ := t.Stores.Walk(ctx, folder)
		for _, path := range paths {
			if slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(path[len(folder):], id) }) {
				_ = t.Stores.Remove(ctx, path)
			}
		}
		if slices.Contains(ids, "") {
			removeEmpty(folder)
		}
	}
}

func removeEmpty(folder string) {
	if !storage.Remote(folder) {
		for _, below := range []string{"/data", "/metadata", ""} {
			_ = os.Remove(folder + below) // it fails if anything is in it
		}
	}
}
