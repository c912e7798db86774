package hive

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/klauspost/compress/snappy"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/internal/localhive"
)

// declared is a catalog that answers with folders, and needs no server.
type declared struct {
	federation.OnlyFiles
	tables sync.Map
}

func (*declared) Close() {}

func (*declared) Schemas(context.Context) ([]string, error) { return []string{"default"}, nil }

func (*declared) Tables(context.Context, string) ([]string, error) { return nil, nil }

func (d *declared) Describe(_ context.Context, _, name string) (*federation.Table, error) {
	if table, ok := d.tables.Load(name); ok {
		return table.(*federation.Table), nil
	}
	return nil, federation.ErrNotFound
}

// columnsOf takes "NAME TYPE; NAME TYPE".
func columnsOf(text string) (columns []federation.Column) {
	for one := range strings.SplitSeq(text, "; ") {
		name, sqlType, _ := strings.Cut(one, " ")
		columns = append(columns, federation.Column{Name: name, Type: sqlType})
	}
	return columns
}

type filesTest struct {
	*warehouse
	cluster
	catalog *declared
}

func (f filesTest) declare(name, columns string, folders ...federation.Folder) {
	files := &federation.Files{Location: f.at(name), Folders: folders}
	if len(folders) > 0 {
		files.Keys = len(folders[0].Values)
	}
	f.catalog.tables.Store(name, &federation.Table{Name: name, Columns: columnsOf(columns), Files: files})
}

func (f filesTest) folder(name string, values ...*string) federation.Folder {
	return federation.Folder{Location: f.at(name), Values: values}
}

func TestTablesThatAreFolders(t *testing.T) {
	f := filesTest{warehouse: warehouseIn(t, t.TempDir()), catalog: &declared{}}
	f.cluster = startCluster(t, federation.Connector{
		Type: "declared", Open: func(func(any) error) (federation.Catalog, error) { return f.catalog, nil },
		Locations: func(func(any) error) ([]string, error) { return []string{f.dir}, nil },
	}, "{}")
	for name, test := range map[string]func(*testing.T){
		"partitions": f.testPartitions, "types": f.testTypes, "pruning": f.testPruning, "caches": f.testCaches,
		"text": f.testText, "properties": f.testProperties, "char keys": f.testCharKeys, "chars": f.testChars, "lossless CSV": f.testLosslessCSV, "compression": f.testCompression, "refusals": f.testRefusals,
	} {
		t.Run(name, test)
	}
}

func (f filesTest) testPartitions(t *testing.T) {
	f.putParquet(t, "p/k=9/000000_0", "SELECT 1 AS ID, 'stored' AS k")
	f.putParquet(t, "p/k=9/HIVE_UNION_SUBDIR_1/x.csv", "SELECT 2 AS id, 'new' AS note, 0 AS undeclared")
	f.putParquet(t, "p/unlisted/0", "SELECT 99 AS id")
	f.putParquet(t, "p/k=9/_temporary/0", "SELECT 99 AS id")
	f.putParquet(t, "lone", "SELECT 4 AS id")
	f.put(t, "p/k=9/empty", "")
	f.put(t, "p/bare/_SUCCESS", "")
	f.put(t, "elsewhere/0", "3,text\n")
	asText := federation.Folder{Location: "file:" + f.at("elsewhere"), Values: []*string{nil}, Text: &federation.Text{Columns: columnsOf("id BIGINT"), Separators: []byte(",")}}
	f.declare("p", "id BIGINT; note VARCHAR; k INTEGER",
		f.folder("p/k=9", new("01")), asText, f.folder("p/bare", new("5")), f.folder("p/missing/too", new("6")), f.folder("lone", new("7")))
	f.want(t, "FROM @p ORDER BY id", "1|NULL|1;2|new|1;3|NULL|NULL;4|NULL|7")
	f.want(t, "SELECT id FROM @p WHERE k IS NULL OR k > 5 ORDER BY id", "3;4")
	f.declare("none", "id BIGINT")
	f.want(t, "SELECT count(*), max(id) FROM @none", "0|NULL")
}

func (f filesTest) testTypes(t *testing.T) {
	f.putParquet(t, "t/0", `SELECT 1::INTEGER AS n, 0.1::FLOAT AS x, encode('é\') AS s, TIMESTAMPTZ '2020-01-01 00:00:00+00' AS "at", 1.5 AS d,
		[{'A': 1, 'gone': 2}, NULL] AS l, MAP {encode('é'): {'gone': 1}} AS m, 1.5::DOUBLE AS narrowed`)
	f.putParquet(t, "t/1", `SELECT 2::BIGINT AS n, 'ü' AS s, TIMESTAMP '2021-01-01' AS "at"`)
	f.put(t, "t/2", withInt96(t, 2440589, time.Hour))
	f.declare("t", "n BIGINT; x DOUBLE; s VARCHAR; at TIMESTAMP; d DECIMAL(9,2); l STRUCT(b VARCHAR, a BIGINT)[]; m MAP(VARCHAR, STRUCT(c INT)); narrowed INTEGER", f.folder("t"))
	_, err := f.Exec(t.Context(), "SET TimeZone = 'Asia/Tokyo'")
	check(t, err)
	f.want(t, "SELECT (COLUMNS(* EXCLUDE narrowed))::VARCHAR FROM @t ORDER BY n",
		`1|0.10000000149011612|é\|2020-01-01 00:00:00|1.50|[{'b': NULL, 'a': 1}, NULL]|{é={'c': NULL}};2|NULL|ü|2021-01-01 00:00:00|NULL|NULL|NULL;NULL|NULL|NULL|1970-01-02 01:00:00|NULL|NULL|NULL`)
	f.wantError(t, "SELECT narrowed FROM @t", "t/0 has it as DOUBLE")
	f.wantError(t, "SELECT count(*) FROM @t WHERE narrowed = 2", "t/0 has it as DOUBLE")
}

// withInt96 returns a file with one time in the column at.
func withInt96(t *testing.T, julianDay uint32, since time.Duration) string {
	root, err := schema.NewGroupNode("hive", parquet.Repetitions.Required, schema.FieldList{schema.NewInt96Node("at", parquet.Repetitions.Required, -1)}, -1)
	check(t, err)
	var out bytes.Buffer
	writer := file.NewParquetWriter(&out, root)
	group, err := writer.AppendRowGroupChecked()
	check(t, err)
	column, err := group.NextColumn()
	check(t, err)
	_, err = column.(*file.Int96ColumnChunkWriter).WriteBatch([]parquet.Int96{parquet.NewInt96([3]uint32{uint32(since), uint32(since >> 32), julianDay})}, nil, nil)
	check(t, err)
	check(t, writer.Close())
	return out.String()
}

func (f filesTest) testPruning(t *testing.T) {
	var folders []federation.Folder
	for k := range 10 {
		f.putParquet(t, fmt.Sprint("big/", k, "/0"), fmt.Sprintf("SELECT (range + %d)::INTEGER AS id FROM range(8192)", k*8192))
		folders = append(folders, f.folder(fmt.Sprint("big/", k), new(fmt.Sprint(k))))
	}
	f.declare("big", "id BIGINT; k INTEGER", folders...)
	f.want(t, "CREATE TABLE small AS SELECT range AS id, range // 5 AS tag FROM range(20000)", "20000")
	for sql, want := range map[string]int{
		"@big WHERE k = 3": 8192, "@big WHERE id = 9000": 2048, "@big JOIN small USING (id) WHERE tag = 1000": 2048, `plain."default".big WHERE k = 3`: 81920,
	} {
		plan, _, err := f.try(t, "EXPLAIN ANALYZE SELECT sum(id) FROM "+sql)
		check(t, err)
		read := 0
		for _, match := range regexp.MustCompile(`\.big: (\d+) rows`).FindAllStringSubmatch(strings.ReplaceAll(plan, ",", ""), -1) {
			rows, _ := strconv.Atoi(match[1])
			read += rows
		}
		if read != want {
			t.Errorf("%s read %d rows, not %d:\n%s", sql, read, want, plan)
		}
	}
}

func (f filesTest) testCaches(t *testing.T) {
	const sql = "SELECT k, count(*), min(a) FROM @c GROUP BY k ORDER BY k"
	f.putParquet(t, "c/0", "SELECT range AS a FROM range(5000)")
	f.declare("c", "a BIGINT; k VARCHAR", f.folder("c", new("x")), f.folder("c", new("y")))
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if _, cache, err := f.try(t, sql); cache == "hit" {
			break
		} else if err != nil || time.Now().After(deadline) {
			t.Fatal("the result is never reused", err)
		}
	}
	f.want(t, "SELECT k, count(*) FROM @c WHERE k = 'x' AND a < 10 OR k = 'y' AND a >= 4990 GROUP BY k ORDER BY k", "x|10;y|10")
	f.declare("c", "a BIGINT; k VARCHAR", f.folder("c", new("x")))
	_, _, err := f.try(t, "CALL system.warm('@c')")
	check(t, err)
	f.wantPart(t, "EXPLAIN ANALYZE SELECT max(a), max(k) FROM @c", "and 0 from the source")
	f.declare("c", "a BIGINT; k VARCHAR", f.folder("c", new("renamed")))
	f.want(t, sql, "renamed|5000|0")
	f.putParquet(t, "c/1", "SELECT -1 AS a")
	f.want(t, sql, "renamed|5001|-1")
	f.declare("c", "b BIGINT; k VARCHAR", f.folder("c", new("renamed")))
	f.want(t, "SELECT count(b) FROM @c", "0")
}

func (f filesTest) testText(t *testing.T) {
	nested := []byte(",:=/")
	for i, test := range []struct {
		columns       string
		text          federation.Text
		content, want string
	}{
		{"a INTEGER; b VARCHAR", federation.Text{}, "1,x,extra\r\n\\N,\\N\r2\n\n1.9,\"q\"\n 1,\xff\n2147483648,", "1|x;NULL|NULL;2|NULL;NULL|NULL;1|\"q\";NULL|\ufffd;NULL|"},
		{"a VARCHAR; b VARCHAR", federation.Text{Escape: '\\', LastTakesRest: true}, `a\,b\\\n,\\N,c`, "a,b\\\n|\\N,c"},
		{"a VARCHAR", federation.Text{HeaderLines: 2, FooterLines: 1, Encoding: "ISO-8859-1"}, "h\nh\n\xe9\nb\nf\n", "é;b"},
		{"a VARCHAR", federation.Text{HeaderLines: 1}, "only a header\n", ""},
		{"a CHAR(3); b VARCHAR(2); c BLOB", federation.Text{}, "a  ,ééé,YWI=\nabcd,,!", "a|éé|ab;abc||!"},
		{"a DECIMAL(4,2); b DOUBLE; c BOOLEAN", federation.Text{}, "-1.005,1e3,TRUE\n99.995,inf,1\n.5,-Infinity,false", "-1.01|1000.0|true;NULL|NULL|NULL;0.50|-inf|false"},
		{"a DATE; b TIMESTAMP", federation.Text{}, "1969-1-2 03:00:00,2020-01-02 03:04:05.123456789\nsoon,2020-01-02", "1969-01-02|2020-01-02 03:04:05.123456;NULL|NULL"},
		{"a INTEGER[]; m MAP(INTEGER, VARCHAR[])", federation.Text{}, "1:\\N:x,1=a/b:01=c:\\N=d:2\n,\n\\N,\\N", "[1, NULL, NULL]|{1=[a, b], 2=NULL};[]|{};NULL|NULL"},
		{"s STRUCT(a INTEGER, b VARCHAR)[]", federation.Text{}, "1=x:\\N:2", "[{'a': 1, 'b': x}, NULL, {'a': 2, 'b': NULL}]"},
		{"a VARCHAR; b INTEGER", federation.Text{Quote: '"', Escape: '\\'}, `"a,""b""\"",1` + "\n,\nc", `a,"b""|1;|NULL;c|NULL`},
	} {
		name := fmt.Sprint("text", i)
		f.put(t, name+"/0", test.content)
		test.text.Columns, test.text.Separators, test.text.Null = columnsOf(test.columns), nested, `\N`
		f.declare(name, test.columns, federation.Folder{Location: f.at(name), Text: &test.text})
		f.want(t, "SELECT COLUMNS(*)::VARCHAR FROM @"+name, test.want)
	}
}

func (f filesTest) testProperties(t *testing.T) {
	table := &metastore.Table{Storage: localhive.Text("", nil, metastore.SimpleSerDe,
		map[string]string{"field.delim": ";", "skip.header.line.count": "1", "serialization.null.format": "NULL"})}
	own := localhive.Text(f.at("overlaid"), nil, metastore.SimpleSerDe, map[string]string{"field.delim": ","})
	folder, err := folderOf(table, metastore.Partition{Values: []string{"7"}, Storage: own}, columnsOf("id INTEGER; name VARCHAR"))
	check(t, err)
	f.put(t, "overlaid/0", "id,name\n1,NULL\n")
	f.declare("overlaid", "id INTEGER; name VARCHAR; k INTEGER", folder)
	f.want(t, "SELECT count(*), count(name), min(id) FROM @overlaid", "1|0|1")
}

func (f filesTest) testLosslessCSV(t *testing.T) {
	declare := func(name, columns, content string) {
		f.put(t, name+"/0", content)
		f.declare(name, columns, federation.Folder{Location: f.at(name), Text: &federation.Text{Columns: columnsOf(columns), Separators: []byte(","), Quote: '"'}})
	}
	declare("whole", "a INTEGER; b DECIMAL(4,2); c VARCHAR(3); d CHAR(2); e DATE; f TIMESTAMP; g FLOAT",
		"19.00,1.500,ééé,ab   ,2020-01-02 00:00:00,2020-01-02 03:04:05.123456000,0.1\n-20,100e-4,a ,a,2020-1-2,2020-01-02 03:04:05,-Infinity\n0,0e-9,,,,,0e5\n")
	f.want(t, "SELECT COLUMNS(*)::VARCHAR FROM @whole",
		"19|1.50|ééé|ab|2020-01-02|2020-01-02 03:04:05.123456|0.1;-20|0.01|a |a|2020-01-02|2020-01-02 03:04:05|-inf;0|0.00|||NULL|NULL|0.0")
	for i, test := range [][2]string{
		{"INTEGER", "19.99"}, {"DECIMAL(4,2)", "1.005"}, {"DECIMAL(4,2)", "10e-4"}, {"VARCHAR(3)", "abcdef"}, {"CHAR(3)", "ab c"}, {"VARCHAR", "\xff"},
		{"DATE", "2020-01-02 23:00:00"}, {"TIMESTAMP", "2020-01-02 03:04:05.1234567"}, {"FLOAT", "1e39"}, {"DOUBLE", "1e-999"},
	} {
		name := fmt.Sprint("lossy", i)
		declare(name, "a "+test[0], test[1])
		f.wantError(t, "FROM @"+name, fmt.Sprintf(`%q is not a value for the column "a", which is %s`, test[1], test[0]))
	}
}

func (f filesTest) testCharKeys(t *testing.T) {
	f.putParquet(t, "keys/0", "SELECT 1 AS id")
	stored := &metastore.Table{
		Name: "keys", Storage: localhive.Parquet(f.at("keys"), []metastore.Column{{Name: "id", Type: "int"}}),
		Keys: []metastore.Column{{Name: "c", Type: "char(3)"}, {Name: "v", Type: "varchar(3)"}},
	}
	table, err := (&catalog{roots: roots{f.dir}}).tableOf(stored, []metastore.Partition{{Values: []string{"x  ", "x  "}, Storage: stored.Storage}})
	check(t, err)
	f.catalog.tables.Store("keys", table)
	f.want(t, "FROM @keys WHERE c = 'x'", "1|x|x  ")
}

func (f filesTest) testChars(t *testing.T) {
	const columns = "c CHAR(5); l STRUCT(c CHAR(3), v VARCHAR)[]"
	f.put(t, "chars/0/0", "ab   \n")
	f.putParquet(t, "chars/1/0", "SELECT 'ab   ' AS c, [{'c': encode('x  '), 'v': 'y '}] AS l")
	asText := federation.Folder{Location: f.at("chars/0"), Text: &federation.Text{Columns: columnsOf("c CHAR(5)"), Separators: []byte(",")}}
	f.declare("chars", "c VARCHAR", f.folder("chars/1"))
	f.want(t, "SELECT c FROM @chars", "ab   ")
	f.declare("chars", "c CHAR(5)", f.folder("chars/1"))
	f.want(t, "SELECT c FROM @chars", "ab")
	f.declare("chars", columns, asText, f.folder("chars/1"))
	f.want(t, "SELECT c, count(*), max(l[1].c), max(l[1].v) FROM @chars WHERE c = 'ab' GROUP BY c", "ab|2|x|y ")
}

func compressed[W io.WriteCloser](t *testing.T, newWriter func(io.Writer) W, content string) string {
	var out bytes.Buffer
	writer := newWriter(&out)
	_, err := io.WriteString(writer, content)
	check(t, err)
	check(t, writer.Close())
	return out.String()
}

func (f filesTest) testCompression(t *testing.T) {
	framed := binary.BigEndian.AppendUint32(nil, 4)
	for _, piece := range []string{"3\n", "4\n"} {
		encoded := snappy.Encode(nil, []byte(piece))
		framed = append(binary.BigEndian.AppendUint32(framed, uint32(len(encoded))), encoded...)
	}
	files := map[string]string{"0.gz": compressed(t, gzip.NewWriter, "1\n"), "0.deflate": compressed(t, zlib.NewWriter, "2\n"), "0.snappy": string(framed)}
	for name, content := range files {
		f.put(t, "z/"+name, content)
	}
	f.declare("z", "a INTEGER", federation.Folder{Location: f.at("z"), Text: &federation.Text{Columns: columnsOf("a INTEGER"), Separators: []byte(",")}})
	f.want(t, "FROM @z ORDER BY a", "1;2;3;4")
	for name, content := range files {
		f.put(t, "z/"+name, content[:len(content)-2])
		f.wantError(t, "FROM @z", name)
		f.put(t, "z/"+name, content)
	}
}

func (f filesTest) testRefusals(t *testing.T) {
	t.Setenv("AZURE_STORAGE_ACCOUNT", "prod")
	// Should the refusal fail, the request stays on this host.
	unused := httptest.NewServer(http.NotFoundHandler())
	defer unused.Close()
	t.Setenv("AZURE_STORAGE_DOMAIN", unused.Listener.Addr().String())
	t.Setenv("AZURE_STORAGE_PROTOCOL", "http")
	t.Setenv("AZURE_STORAGE_IS_LOCAL_EMULATOR", "true")
	t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sig=none")
	outside := t.TempDir()
	check(t, os.Symlink(outside, f.at("link")))
	f.put(t, "delta/_delta_log/0.json", "{}")
	f.put(t, "iceberg/metadata/v1.metadata.json", "{}")
	f.put(t, "orc/0", "ORC and so on")
	for location, want := range map[string]string{
		outside: "outside the sources", outside + "/missing": "outside the sources", f.at("link"): "outside the sources", f.dir + "/..": "outside the sources",
		"hdfs://127.0.0.1/t": "hdfs://127.0.0.1/t, but a URL must begin", "": "no location", f.at("delta"): "Delta", f.at("iceberg"): "Iceberg", f.at("orc"): "not Parquet",
		"abfss://data@dev.dfs.core.windows.net/t": `"prod", not "dev"`,
	} {
		f.declare("r", "a INTEGER", federation.Folder{Location: location})
		f.wantError(t, "FROM @r", want)
	}
	f.putParquet(t, "delta/k=1/0", "SELECT 1 AS a")
	for name, want := range map[string]string{"delta": "Delta", "r": `has "1.5"`} {
		f.declare(name, "a INTEGER; k INTEGER", f.folder("delta/k=1", new("1.5")))
		f.wantError(t, "FROM @"+name, want)
	}
	for content, want := range map[string]string{"1\n\"2\n3\"\n": "line 2: a quote is not closed", "one\n": `"one" is not a value`} {
		f.put(t, "csv/0", content)
		f.declare("r", "a INTEGER", federation.Folder{Location: f.at("csv"), Text: &federation.Text{Columns: columnsOf("a INTEGER"), Separators: []byte(","), Quote: '"'}})
		f.wantError(t, "FROM @r", want)
	}
}
