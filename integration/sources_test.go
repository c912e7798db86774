package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// coldAndWarm checks queries on the files of the table t, and again on the column cache.
func coldAndWarm(l *lake, c *client, queries ...string) {
	l.t.Helper()
	l.agree(c, queries...)
	c.query("CALL system.warm('t')")
	if _, source := c.withoutReuse().reads(func() { l.agree(c, queries...) }); source != 0 {
		l.t.Errorf("%d splits were not cached", source)
	}
}

func TestHivePartitions(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for _, folder := range []string{
		"day=2024-01-01/n=1/city=Oslo", "day=2024-01-01/n=-2/city=S%C3%A3o%20Paulo", "day=2024-01-02/n=10/city=it's",
		"day=2024-01-03/n=__HIVE_DEFAULT_PARTITION__/city=007",
	} {
		l.write("t/"+folder+"/0.parquet", "SELECT range AS id FROM range(10)")
	}
	client := startCluster(t, l, 2).client()
	for sql, splits := range map[string]int64{
		"FROM t WHERE day = '2024-01-01'":              2,
		"FROM t WHERE day > DATE '2024-01-01' + 1":     1,
		"FROM t WHERE n IS NULL":                       1,
		"FROM t WHERE n IN (1, 10) AND city <> 'Oslo'": 1,
		"FROM t WHERE city LIKE 'São%'":                1,
		"FROM t WHERE day > current_date":              0,
		"FROM t WHERE id > 9":                          0,
	} {
		if cache, source := client.reads(func() { client.query(sql) }); cache+source != splits {
			t.Errorf("%s read %d splits, want %d", sql, cache+source, splits)
		}
	}
	l.write("u/k=2/d=2024-1-5/s=NULL/0.parquet", "SELECT 1 AS x")
	l.write("u/k=10/d=NULL/s=a/0.parquet", "SELECT 2 AS x")
	l.write("u/k=NULL/d=2024-01-06/s=b/0.parquet", "SELECT 3 AS x")
	l.agree(client, "FROM u", "SELECT x FROM u WHERE k > 5 OR d = '2024-01-05'")
	l.write("u/old.parquet", "SELECT 4 AS x, 7 AS k")
	client.refuses("FROM u", "old.parquet has a column k, but is outside the k=... folders")
	check(t, os.RemoveAll(l.path("u")))

	// Polars keeps the column in the files too, with its type.
	for _, k := range []string{"1.5", "2.0", "10.0"} {
		l.write("polars.parquet/k="+k+"/0.parquet", "SELECT "+k+"::DOUBLE AS k, 1 AS file_index")
		l.write("indexed/k="+k+"/0.parquet", "SELECT 0 AS file_index")
	}
	client.want("SELECT max(k), count(*) FILTER (k = 2) FROM polars", "10,1")
	client.want("SELECT list(k ORDER BY k), sum(file_index) FROM indexed", `["1.5","10.0","2.0"],0`)
	check(t, os.RemoveAll(l.path("polars.parquet")))

	coldAndWarm(l, client, "FROM t", "SELECT city, sum(n) FROM t GROUP BY ALL", "FROM t WHERE n < 5", "FROM t WHERE day > '2030-01-01'")
}

func TestFilesWhoseColumnsDiffer(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t/1.parquet", "SELECT 1::INTEGER AS a, 'x' AS b, {'p': 1} AS s, 1.5::DECIMAL(4,1) AS d")
	l.write("t/2.parquet", "SELECT 'y' AS B, 5000000000 AS a, {'q': 'z', 'p': 2} AS s, 2.25::DECIMAL(8,2) AS d, [1] AS c")
	l.write("t/3.parquet", "SELECT 7 AS file_row_number, 8 AS file_index, 9 AS c0, 'f' AS filename")
	l.write("t/4.parquet", "SELECT 1 AS a WHERE false")
	client := startCluster(t, l, 2).client()
	client.want("SELECT a, b, s.p, s.q, d, file_index FROM t ORDER BY a", "1,x,1,NULL,1.50,NULL;5000000000,y,2,z,2.25,NULL;NULL,NULL,NULL,NULL,NULL,8")
	coldAndWarm(l, client, "FROM t", "SELECT b FROM t WHERE a > 1", "SELECT count(*) FROM t WHERE c IS NULL", "SELECT d FROM t WHERE d = 1.5")
}

func TestManyLayouts(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i := range 120 {
		mixed := []string{"1::INTEGER", "2.5::DOUBLE", "3::INTEGER", "'x'"}[i%4]
		l.write(fmt.Sprintf("t/%03d.parquet", i), fmt.Sprintf("SELECT %d AS id, %[1]d AS c%[1]d, %s AS mixed", i, mixed))
	}
	client := startCluster(t, l, 2).client()
	coldAndWarm(l, client, "FROM t", "SELECT count(*) FROM t", "SELECT mixed, c7 FROM t WHERE id < 3")
}

func TestTimestampsWithAndWithoutZone(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t/1.parquet", "SELECT TIMESTAMP '2024-01-01 12:00' AS at")
	l.write("t/2.parquet", "SELECT TIMESTAMPTZ '2024-01-01 13:00+00' AS at")
	client := serve(t, l.dir)
	client.setOption("time_zone", "Asia/Tokyo")
	for range 2 {
		client.want(`SELECT "at"::VARCHAR FROM t ORDER BY 1`, "2024-01-01 12:00:00+09;2024-01-01 22:00:00+09")
		client.query("CALL system.warm('t')")
	}
}

func TestHowSourcesBecomeTables(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	one := "SELECT 1 AS x"
	for _, name := range []string{
		"env=prod/lake/loose.parquet", "env=prod/lake/It's [a] *table?/x.parquet", "env=prod/lake/deep/a/b/x.parquet.gzip",
		"env=prod/lake/deep/000000_0", "env=prod/lake/deep/_tmp/x.parquet", "env=prod/lake/deep/.x.parquet", "env=prod/lake/deep/x.parquet.bak",
		"env=prod/lake/_skipped/x.parquet", "parts/part-0.parquet", "parts/part-1.parquet", "hive/k=1/x.parquet", "hive/k=2/x.parquet",
		"single/only.parquet", "single/private.parquet", "other/loose.parquet",
	} {
		l.write(name, one)
	}
	check(t, os.WriteFile(l.path("env=prod/lake/deep/README"), []byte("notes"), 0o600))
	check(t, os.Symlink(l.path("parts"), l.path("env=prod/lake/linked")))
	client := serve(t, l.path("env=prod/lake"), l.path("parts"), l.path("hive"), l.path("single/only.parquet"), "sales="+l.path("other"))

	client.want("SHOW TABLES", "It's [a] *table?;deep;hive;linked;loose;only;parts")
	client.want(`FROM "It's [a] *table?"`, "1")
	client.want("SELECT count(*) FROM DEEP", "2")
	client.want("SELECT count(*) FROM linked", "2")
	client.want("FROM roost.main.hive ORDER BY k", "1,1;1,2")
	client.want(`SELECT main.loose.x + roost.sales.loose.x + "only".x FROM loose, sales.loose, "only"`, "3")
	client.refuses("FROM private", "not found")
	client.refuses("FROM lose", `table "lose" not found in roost.main; did you mean "loose"?`)

	l.write("env=prod/lake/late.parquet", one)
	client.want("FROM late", "1")
	l.write("env=prod/lake/late/x.parquet", one)
	client.refuses("FROM late", "ambiguous")

	check(t, os.Symlink(l.path("single"), l.path("env=prod/lake/outside")))
	client.refuses("FROM outside", "outside the sources")
	for marker, format := range map[string]string{"_delta_log/0.json": "Delta", ".hoodie/x": "Hudi", "metadata/00001-a.metadata.json": "Iceberg"} {
		l.write(filepath.Join("env=prod/lake", format, "data/x.parquet"), one)
		l.write(filepath.Join("env=prod/lake", format, marker), one)
		client.refuses("FROM "+format, format+" format")
	}
}

func TestUnreadableSourcesAreNamed(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("good", 1, 10)
	l.numbered("t", 3, 5000)
	check(t, os.Mkdir(l.path("empty"), 0o755))
	client := serve(t, l.dir)
	path := l.path("t/part-001.parquet")
	whole := must(os.ReadFile(path))

	for _, content := range [][]byte{whole[:len(whole)/2], nil, []byte("PAR1"), append(whole[:len(whole)-200:len(whole)-200], whole[len(whole)-100:]...)} {
		check(t, os.WriteFile(path, content, 0o600))
		client.refuses("SELECT count(*) FROM t", path, "footer")
	}
	check(t, os.WriteFile(path, append(make([]byte, 2000), whole[2000:]...), 0o600))
	client.refuses("SELECT sum(id) FROM t", "cannot read "+path)
	client.refuses("CALL system.warm('t')", path)
	client.refuses("FROM empty", "no data files")
	client.want("SELECT count(*) FROM good", "10")

	check(t, os.Rename(l.dir, l.dir+"-away"))
	client.refuses("FROM good", "no such folder", l.dir)
	check(t, os.Rename(l.dir+"-away", l.dir))
	client.want("SELECT count(*) FROM good", "10")
}

func TestSourceThatIsALinkIsNeverStale(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("v1/t.parquet", "SELECT 1")
	l.write("v2/t.parquet", "SELECT 2")
	check(t, os.Symlink("v1", l.path("current")))
	client := serve(t, l.path("current"))
	client.want("FROM t", "1")
	check(t, os.Symlink("v2", l.path("next")))
	check(t, os.Rename(l.path("next"), l.path("current")))
	client.refuses("FROM t", "now leads to "+l.path("v2"))
}
