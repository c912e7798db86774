//go:build heavy

package hive

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/internal/localhive"
	"github.com/roost-sql/roost/internal/localstore"
)

// hiveColumns is columnsOf for Hive's types.
func hiveColumns(text string) (columns []metastore.Column) {
	for _, column := range columnsOf(text) {
		columns = append(columns, metastore.Column{Name: column.Name, Type: column.Type})
	}
	return columns
}

func (l *lake) start(t *testing.T, more string) cluster {
	return startCluster(t, Connector, fmt.Sprintf("{url: '%s, %s', warehouse: %q, %s}", l.unreachable, l.URL, l.dir, more))
}

func (l *lake) testFormats(t *testing.T) {
	c, columns := l.start(t, ""), hiveColumns("ID int; tags map<string,array<decimal(3,1)>>; who struct<Name:char(4),age:int>")
	check(t, l.Create(t.Context(), metastore.Table{
		Name: "Mixed", Storage: localhive.Parquet(l.at("mixed"), columns), Keys: hiveColumns("k string"), Parameters: map[string]string{"skip.header.line.count": "1"},
	}))
	c.want(t, "SELECT column_name, column_type FROM (DESCRIBE @mixed)", `id|INTEGER;tags|MAP(VARCHAR, DECIMAL(3,1)[]);who|STRUCT("Name" VARCHAR, age INTEGER);k|VARCHAR`)
	c.want(t, "FROM @mixed", "")
	l.putParquet(t, "mixed/k=a%2Fb%3A c/000000_0", "SELECT 1 AS Id, MAP {'x': [1.5]} AS tags")
	l.put(t, "simple/000000_0", "header\n2\x01y\x032.5\x043\x01Al  \x0230\n")
	l.put(t, "csv/a.csv", "header\n'3';later\n")
	check(t, l.AddPartitions(t.Context(), "mixed",
		metastore.Partition{Values: []string{"a/b: c"}, Storage: localhive.Parquet("", columns)},
		metastore.Partition{Values: []string{metastore.NullValue}, Storage: localhive.Text(l.at("simple"), columns, metastore.SimpleSerDe, map[string]string{"serialization.format": "1"})},
		metastore.Partition{Values: []string{"old"}, Storage: localhive.Text(l.at("csv"), columns[:1], metastore.CSVSerDe, map[string]string{"separatorChar": ";", "quoteChar": "'"})}))
	c.want(t, "SELECT COLUMNS(*)::VARCHAR FROM @MIXED ORDER BY id", "1|{x=[1.5]}|NULL|a/b: c;2|{y=[2.5, 3.0]}|{'Name': Al, 'age': 30}|NULL;3|NULL|NULL|old")

	orc := metastore.Storage{Columns: columns, InputFormat: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat", SerDe: metastore.SerDe{Class: "org.apache.hadoop.hive.ql.io.orc.OrcSerde"}}
	check(t, l.AddPartitions(t.Context(), "mixed", metastore.Partition{Values: []string{"new"}, Storage: orc}))
	c.wantError(t, "FROM @mixed", `the partition ["new"]: it is stored by org.apache.hadoop.hive.ql.io.orc`)
	check(t, l.Create(t.Context(), metastore.Table{Name: "v", Type: "VIRTUAL_VIEW", Storage: metastore.Storage{Columns: columns}}))
	c.wantError(t, "FROM @v", "it is a view")
	c.want(t, "SELECT count(*) FROM h.information_schema.tables WHERE table_name = 'mixed'", "1")
}

func (l *lake) testManyPartitions(t *testing.T) {
	const count = 650
	c, columns := l.start(t, ""), hiveColumns("id int")
	check(t, l.Create(t.Context(), metastore.Table{Name: "many", Storage: localhive.Text(l.at("many"), columns, metastore.SimpleSerDe, nil), Keys: hiveColumns("k int")}))
	var partitions []metastore.Partition
	for k := range count {
		if k%10 == 0 {
			l.put(t, fmt.Sprint("many/k=", k, "/0"), fmt.Sprintln(k))
		}
		partitions = append(partitions, metastore.Partition{Values: []string{fmt.Sprint(k)}, Storage: localhive.Text("", columns, metastore.SimpleSerDe, nil)})
	}
	check(t, l.AddPartitions(t.Context(), "many", partitions...))
	c.want(t, "SELECT count(DISTINCT k) FROM @many WHERE id = k", fmt.Sprint(count/10))
	c.wantPart(t, "EXPLAIN ANALYZE FROM @many WHERE k = 640", "1 splits kept, 64 pruned")
}

func (l *lake) testBucket(t *testing.T) {
	weed, err := filepath.Abs("../../bin/conda/bin/weed")
	check(t, err)
	store, err := localstore.Start(t.Context(), weed, t.TempDir())
	check(t, err)
	defer store.Stop()
	proxy := store.Proxy(0)
	defer proxy.Close()
	for _, variable := range localstore.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	l.putParquet(t, "upload/t/k=1/000000_0", "SELECT 1 AS id")
	l.putParquet(t, "upload/t/k=10/000000_0", "SELECT 10 AS id")
	l.put(t, "upload/elsewhere/0", "2\n")
	check(t, store.Upload(t.Context(), l.at("upload"), "hive"))
	const root = "s3a://" + localstore.Bucket + "/hive/"
	columns := hiveColumns("id int")
	check(t, l.Create(t.Context(), metastore.Table{Name: "remote", Storage: localhive.Parquet(root+"t", columns), Keys: hiveColumns("k int")}))
	check(t, l.AddPartitions(t.Context(), "remote",
		metastore.Partition{Values: []string{"1"}, Storage: localhive.Parquet(root+"t/k=1", columns)},
		metastore.Partition{Values: []string{"10"}, Storage: localhive.Parquet(root+"t/k=10/", columns)},
		metastore.Partition{Values: []string{"3"}, Storage: localhive.Parquet(root+"t/k=3", columns)},
		metastore.Partition{Values: []string{"2"}, Storage: localhive.Text(root+"elsewhere", columns, metastore.SimpleSerDe, nil)}))
	c := l.start(t, fmt.Sprintf("locations: [%q]", proxy.URL("hive")))
	c.want(t, "FROM @remote ORDER BY id", "1|1;2|2;10|10")
	check(t, store.Put(t.Context(), "hive/elsewhere/0", strings.NewReader("4\n")))
	c.want(t, "FROM @remote ORDER BY id", "1|1;4|2;10|10")
}
