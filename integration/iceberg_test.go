package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/hadoop"
	"github.com/apache/iceberg-go/table"
)

// pyiceberg writes no delete files, so the Go library writes these tables.
func newIceberg(t *testing.T, l *lake, name, version string) *table.Table {
	warehouse := must(hadoop.NewCatalog("test", l.dir, nil))
	_ = warehouse.CreateNamespace(t.Context(), table.Identifier{"db"}, nil) // it may be there
	schema := iceberg.NewSchema(0,
		iceberg.NestedField{ID: 1, Name: "id", Type: iceberg.PrimitiveTypes.Int64},
		iceberg.NestedField{ID: 2, Name: "k", Type: iceberg.PrimitiveTypes.String})
	return must(warehouse.CreateTable(t.Context(), table.Identifier{"db", name}, schema,
		catalog.WithProperties(iceberg.Properties{"format-version": version, table.WriteDeleteModeKey: table.WriteModeMergeOnRead})))
}

func batchFor(schema *iceberg.Schema, rows []string) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, must(table.SchemaToArrowSchema(schema, nil, true, false)), strings.NewReader("["+strings.Join(rows, ",")+"]"))
	return must(batch, err)
}

func appendRows(t *testing.T, to *table.Table, rows ...string) *table.Table {
	batch := batchFor(to.Schema(), rows)
	return must(to.Append(t.Context(), must(array.NewRecordReader(batch.Schema(), []arrow.RecordBatch{batch})), nil))
}

func TestIcebergDeleteFiles(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	tables := map[string]*table.Table{"v2": newIceberg(t, l, "v2", "2"), "v3": newIceberg(t, l, "v3", "3")}
	c := startCluster(t, lakeIn(t, l.path("db")), 2, "ROOST_DIVIDE_SIZE=0").client()
	for name, written := range tables {
		type row struct {
			id int
			k  string // as JSON
		}
		var model []row
		random, next, history := rand.New(rand.NewPCG(2, 3)), 0, map[int64]string{}
		key := func() string { return []string{`"a"`, `"b"`, `"c"`, `"d"`, `"e"`, "null"}[random.IntN(6)] }
		c.want("SELECT count(*) FROM "+name, "0")
		for step := range 16 {
			switch step % 4 {
			case 0, 2:
				var rows []string
				for range 40 {
					model, next = append(model, row{next, key()}), next+1
					rows = append(rows, fmt.Sprintf(`{"id": %d, "k": %s}`, next-1, model[len(model)-1].k))
				}
				written = appendRows(t, written, rows...)
			case 1:
				low := random.IntN(next - 10)
				between := iceberg.NewAnd(iceberg.GreaterThanEqual(iceberg.Reference("id"), int64(low)), iceberg.LessThan(iceberg.Reference("id"), int64(low+10)))
				written = must(written.Delete(t.Context(), between, nil))
				model = slices.DeleteFunc(model, func(r row) bool { return r.id >= low && r.id < low+10 })
			case 3:
				k, change := []string{"null", `"a"`, `"b"`, `"a"`}[step/4], written.NewTransaction()
				deleted := batchFor(must(written.Schema().Select(true, "k")), []string{`{"k": ` + k + `}`})
				check(t, change.CommitEqualityDeletes(t.Context(), []int{2}, func(yield func(arrow.RecordBatch, error) bool) { yield(deleted, nil) }, nil))
				written, model = must(change.Commit(t.Context())), slices.DeleteFunc(model, func(r row) bool { return r.k == k })
			}
			var ids []string
			for _, r := range model {
				ids = append(ids, fmt.Sprint(r.id))
			}
			history[written.CurrentSnapshot().SnapshotID] = strings.Join(ids, ";")
			for range 1 + step%3/2 {
				c.want("SELECT id FROM "+name+" ORDER BY id", strings.Join(ids, ";"))
				c.want("SELECT count(*) FROM "+name, fmt.Sprint(len(ids)))
				// Some of a segment's splits, which it finds by their counts.
				c.want(fmt.Sprintf("SELECT count(*) FROM %s WHERE id >= %d", name, next-40), fmt.Sprint(len(slices.DeleteFunc(slices.Clone(model), func(r row) bool { return r.id < next-40 }))))
				if step%3 == 2 {
					c.query("CALL system.warm('" + name + "')")
				}
			}
		}
		for id, want := range history {
			c.want(fmt.Sprintf("SELECT id FROM %s AT (VERSION => %d) ORDER BY id", name, id), want)
		}

		// A delete goes by its column even after that is dropped.
		change := written.NewTransaction()
		check(t, change.UpdateSchema(true, true).DeleteColumn([]string{"k"}).Commit())
		must(change.Commit(t.Context()))
		c.want("FROM "+name+" ORDER BY id", history[written.CurrentSnapshot().SnapshotID])
	}
	if vectors := must(filepath.Glob(l.path("db/v3/data/*.puffin"))); len(vectors) == 0 {
		t.Error("no deletion vector was written")
	}
}

func TestIcebergDefaultsAndRefusals(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	written := appendRows(t, newIceberg(t, l, "t", "3"), `{"id": 1, "k": "a"}`)
	change := written.NewTransaction()
	check(t, change.UpdateSchema(true, false).
		AddColumn([]string{"n"}, iceberg.PrimitiveTypes.Int64, "", false, iceberg.Int64Literal(7)).
		AddColumn([]string{"v"}, iceberg.PrimitiveTypes.TimestampTzNs, "", false, nil).Commit())
	written = must(change.Commit(t.Context()))
	l.write("db/plain.parquet", "SELECT 1")
	c := serve(t, l.path("db"))
	c.want("SELECT id, n FROM t WHERE n = 7", "1,7")
	c.refuses("FROM t", `column "v"`, "timestamptz_ns is not supported")
	c.want("FROM t AT (TIMESTAMP => now())", "1,a")
	c.refuses("FROM t AT (TIMESTAMP => '2001-01-01')", "no snapshot from 2001-01-01")
	c.refuses("FROM t AT (VERSION => 1)", `no snapshot, branch or tag "1"`)
	c.refuses("FROM t AT (VERSION => (FROM plain))", "AT takes a constant")
	c.refuses("FROM plain AT (VERSION => 1)", "only Iceberg tables")
	version := batchFor(iceberg.NewSchema(0, iceberg.NestedField{ID: 1, Name: "p", Type: iceberg.PrimitiveTypes.String}), []string{fmt.Sprintf(`{"p": "%d"}`, written.CurrentSnapshot().SnapshotID)})
	if got := textOf(must(c.tryWith("SELECT k FROM t AT (VERSION => ?)", version))); got != "a" {
		t.Errorf("got %s with the version as a parameter", got)
	}

	// Its files are read only inside the sources.
	moved := newLake(t)
	check(t, os.CopyFS(moved.path("t"), os.DirFS(l.path("db/t"))))
	serve(t, moved.dir).refuses("SELECT id FROM t", "outside the sources")
}

func TestIcebergManyDeletesNeedLittleMemory(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	written := newIceberg(t, l, "t", "2")
	change := written.NewTransaction()
	check(t, change.UpdateSpec(true).AddIdentity("id").Commit())
	var rows []string
	for id := range 200 {
		rows = append(rows, fmt.Sprintf(`{"id": %d, "k": "%d"}`, id, id%20), fmt.Sprintf(`{"id": %d, "k": "kept"}`, id))
	}
	written = appendRows(t, must(change.Commit(t.Context())), rows...)
	change = written.NewTransaction()
	check(t, change.UpdateSpec(true).RemoveField("id").Commit())
	written = must(change.Commit(t.Context()))
	for k := range 10 {
		change = written.NewTransaction()
		deleted := batchFor(must(written.Schema().Select(true, "k")), []string{fmt.Sprintf(`{"k": "%d"}`, k)})
		check(t, change.CommitEqualityDeletes(t.Context(), []int{2}, func(yield func(arrow.RecordBatch, error) bool) { yield(deleted, nil) }, nil))
		written = must(change.Commit(t.Context()))
	}
	// A commit that is under way leaves such a file.
	l.save("db/t/metadata/0f8fad5b-d9cb-469f-a165-70867728950e.metadata.json", "{")
	c := serve(t, l.path("db"), "--memory=300MB")
	c.want("SELECT count(*), min(id) FILTER (k <> 'kept') FROM t", "300,10")

	manifest := strings.TrimPrefix(must(written.CurrentSnapshot().Manifests(must(written.FS(t.Context()))))[0].FilePath(), "file://")
	content := must(os.ReadFile(manifest))
	marker := content[len(content)-16:] // which ends each block of an Avro file
	check(t, os.Truncate(manifest, int64(bytes.Index(content, marker)+len(marker))))
	c.query("CALL system.flush('t')")
	c.refuses("FROM t", manifest, "cut short")
}
