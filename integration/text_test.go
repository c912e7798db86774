package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

func (l *lake) save(name, content string) {
	check(l.t, os.MkdirAll(filepath.Dir(l.path(name)), 0o755))
	check(l.t, os.WriteFile(l.path(name), []byte(content), 0o600))
}

// configured returns the flag for a config file.
func configured(t testing.TB, yaml string) string {
	path := filepath.Join(t.TempDir(), "roost.yaml")
	check(t, os.WriteFile(path, []byte(yaml), 0o600))
	return "--config=" + path
}

func packed[W io.WriteCloser](content string, open func(io.Writer) W) string {
	var out bytes.Buffer
	writer := open(&out)
	must(io.WriteString(writer, content))
	must(0, writer.Close())
	return out.String()
}

// A sample is a file, its options, and either its columns and rows or a part of its error.
type sample struct{ ending, content, options, want, refusal string }

func checkSamples(t *testing.T, samples map[string]sample) {
	l, config := newLake(t), "tables:\n"
	for name, s := range samples {
		l.save(name+s.ending, s.content)
		config += fmt.Sprintf("  %q: {%s}\n", name, s.options)
	}
	l.settle()
	c := serve(t, l.dir, configured(t, config)).withoutReuse()
	for name, s := range samples {
		table := `"` + name + `"`
		if s.refusal != "" {
			c.refuses("FROM "+table, s.refusal, name+s.ending)
			continue
		}
		for _, state := range []string{"cold", "warm"} {
			columns, err := c.try("SELECT column_name || ' ' || column_type FROM (DESCRIBE " + table + ")")
			if err != nil {
				t.Errorf("%s: %v", name, err)
				break
			}
			if got := textOf(columns) + " = " + textOf(c.query("SELECT COLUMNS(*)::VARCHAR FROM "+table)); got != s.want {
				t.Errorf("%s, %s:\ngot  %q\nwant %q", name, state, got, s.want)
			}
			if state == "cold" {
				c.query("CALL system.warm('" + name + "')")
			}
		}
	}
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const (
		clean = "id,name,day,amount\n1,Zoë,2024-01-02,1234.5\n2,\"a, \"\"b\"\"\",2024-02-23,-20.25\n3,,,\n"
		rows  = `id BIGINT;name VARCHAR;day DATE;amount DOUBLE = 1,Zoë,2024-01-02,1234.5;2,a, "b",2024-02-23,-20.25;3,NULL,NULL,NULL`
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	same := func(content, options string) sample { return sample{".csv", content, options, rows, ""} }
	refused := func(content, refusal string) sample { return sample{".csv", content, "", "", refusal} }
	reads := func(content, options, want string) sample { return sample{".csv", content, options, want, ""} }
	european := with(", ", ", ", ",", ";", "1234.5", "1.234,5", "20.25", "20,25", "2024-01-02", "02.01.2024", "2024-02-23", "23.02.2024")
	body := strings.SplitN(clean, "\n", 2)[1]
	checkSamples(t, map[string]sample{
		"clean":          same(clean, ""),
		"excel":          same("\ufeff"+with("\n", "\r\n")+",,,\r\n,,,\r\n", ""),
		"mac":            same(with("\n", "\r"), ""),
		"mixed ends":     same(strings.Replace(clean, "\n", "\r\n", 2), ""),
		"blank lines":    same(with("\n2", "\n\n  \n2")+"\n\n", ""),
		"european":       same(european, ""),
		"hint":           same("sep=;\n"+european, ""),
		"spaced":         same(with(", ", ", ", ",", ", "), ""),
		"last delimiter": same(with("\n", ",\n"), ""),
		"title":          same("Sales report,,,\n,,,\n"+clean, ""),
		"notes":          same("Exported,2024-03-01\nBy,ada\n\n"+clean, ""),
		"comments":       same("# made by a script, today\n"+clean, ""),
		"joined":         same(with("\n2", "\nid,name,day,amount\n2"), ""),
		"accounting":     same(with("1234.5", `"$1,234.50 "`, "-20.25", "($20.25)", "3,,,", "3,,N/A,n/a"), ""),
		"typographic":    same(with("1234.5", "１２３４.５", "-20", "−20"), ""),
		"month first":    same(with("2024-01-02", "1/2/2024", "2024-02-23", "2/23/2024"), ""),
		"month names":    same(with("2024-01-02", "2 Jan 2024", "2024-02-23", `"February 23, 2024"`), ""),
		"utf-16":         {".tsv", must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with(", ", ", ", ",", "\t"))), "", rows, ""},
		"gzip":           {".csv.gz", packed(clean[:30], gzip.NewWriter) + packed(clean[30:], gzip.NewWriter), "", rows, ""},
		"zstd":           {".CSV.zst", packed(clean, func(w io.Writer) *zstd.Encoder { return must(zstd.NewWriter(w)) }), "", rows, ""},
		"lz4":            {".csv.lz4", packed(clean, lz4.NewWriter), "", rows, ""},

		"latin":             refused(must(charmap.Windows1252.NewEncoder().String(clean)), "set the option encoding"),
		"latin, told":       same(must(charmap.Windows1252.NewEncoder().String(clean)), "encoding: windows-1252"),
		"total":             refused(clean+"Total,,,1214.25\n", "footer_rows"),
		"total, told":       same(clean+"Total,,,1214.25\n", "footer_rows: 1"),
		"units":             refused(with("amount\n", "amount\nno.,,date,EUR\n"), "header_rows"),
		"units, told":       same(with("amount\n", "amount\nno.,,date,EUR\n"), "header_rows: 2"),
		"no header":         refused(body, "header_rows to 0"),
		"no header, told":   same(body, "header_rows: 0, names: [id, name, day, amount]"),
		"short row":         refused(with("3,,,", "3"), "line 4 has 1 fields"),
		"short row, told":   same(with("3,,,", "3"), "pad_rows: true"),
		"long row":          refused(with("Zoë", "Doe, Zoë"), "line 2 has 5 fields"),
		"open quote":        refused(with(`b"""`, `b`), "line 3"),
		"open loose quote":  refused("a,b\n5\" disk,x\ny,\"z\nw,v\n", "line 3"),
		"day or month":      refused("d\n03/02/2024\n", `"03/02/2024" (row 2`),
		"day and month":     refused("d\n23/02/2024\n02/23/2024\n", "some the month"),
		"day first, told":   reads("d\n03/02/2024\n", "date_order: dmy", "d DATE = 2024-02-03"),
		"by another column": reads("d,e\n03/02/2024,1/13/2024 3:05 PM\n", "", "d DATE;e TIMESTAMP = 2024-03-02,2024-01-13 15:05:00"),
		"short year":        refused("d\n23/02/99\n", "date_order"),
		"short year, told":  reads("d\n23/02/99\n1/2/03\n", "date_order: dmy", "d DATE = 1999-02-23;2003-02-01"),
		"thousand or one":   refused("k;n\na;1.234\nb;12\n", "the option decimal"),
		"thousand, told":    reads("k;n\na;1.234\nb;12\n", `decimal: ","`, "k VARCHAR;n BIGINT = a,1234;b,12"),
		"pair or fraction":  refused("k,n\na,\"1,2\"\n", "the option decimal"),
		"cell error":        refused(with("1234.5", "#DIV/0!"), "the option nulls"),
		"nulls, told":       reads("n,s\n#DIV/0!,NULL\n2,x\n", "nulls: ['#DIV/0!', NULL]", "n BIGINT;s VARCHAR = NULL,NULL;2,x"),
		"title or column":   refused("tags\na;b\nc;d\ne;f\n", "skip_rows"),
		"workbook":          refused("PK\x03\x04\x14\x00", "save the sheet as CSV"),
		"cut gzip":          {".csv.gz", packed(strings.Repeat(clean, 50), gzip.NewWriter)[:60], "", "", "unexpected EOF"},
		"xz":                {".csv.xz", "x", "", "", ".xz is not supported"},
		"empty":             refused("", "is empty"),

		"sparse header":    refused("name,,\nann,x,y\nbob,z,w\n", "skip_rows"),
		"two tables":       refused("k,v\na,b\n\nx,y,z\np,q,r\ns,t,u\n", "skip_rows"),
		"column of commas": {".csv", "amount\n1,5\n2,5\n3,75\n", "header_rows: 1", "", "skip_rows"},
		"one row":          refused("3,c\n", "looks like data"),
		"wide comment":     same("# by a, b, c, d\n"+clean, ""),
		"joined marks":     same(with("\n2", "\n\ufeffid,name,day,amount\n2"), ""),
		"table in a field": reads("id,body\n1,\"Order:\nitem;qty;unit\nnut;1;kg\nbolt;2;kg\"\n", "", "id BIGINT;body VARCHAR = 1,Order:\nitem;qty;unit\nnut;1;kg\nbolt;2;kg"),
		"null rows":        reads("a,b\n1,2\n,\n3,4\n,\n", "", "a BIGINT;b BIGINT = 1,2;NULL,NULL;3,4"),
		"null lines":       reads("x\n1\n\n3\n\"\"\n\n", "", "x BIGINT = 1;NULL;3;NULL"),
		"spark":            refused(with(`""b""`, `\"b\"`), "quotes to backslash"),
		"spark, told":      same(with(`""b""`, `\"b\"`), "quotes: backslash"),
		"unquoted":         refused("id\tt\tn\n1\t\"Hi\t5\n2\t5\"\t7\n", "quotes to backslash or none"),
		"unquoted, told":   reads("id\tt\tn\n1\t\"Hi\t5\n2\t5\"\t7\n", "quotes: none", `id BIGINT;t VARCHAR;n BIGINT = 1,"Hi,5;2,5",7`),
		"addresses":        reads("n;ip\n1,5;192.168.100.200\n", "", "n DOUBLE;ip VARCHAR = 1.5,192.168.100.200"),
		"orders, told":     reads("a,b\n01.02.2024,31-Jan-24\n", "date_order: mdy", "a DATE;b DATE = 2024-01-02,2024-01-31"),
		"postgres, told":   reads("a,b\nt,1.50\nf,2.10\n\\N,0.1\n", "types: {a: boolean, b: 'decimal(2,1)'}", "a BOOLEAN;b DECIMAL(2,1) = true,1.5;false,2.1;NULL,0.1"),

		"codes":       reads("zip,phone,country,v\n007,+4712345678,NA,2024.1.2\n12,+4787654321,NO,2024.2.1\n", "", "zip VARCHAR;phone VARCHAR;country VARCHAR;v VARCHAR = 007,+4712345678,NA,2024.1.2;12,+4787654321,NO,2024.2.1"),
		"codes, told": reads("zip,n\n007,1.50\n", "types: {zip: integer, n: 'decimal(4, 2)'}", "zip INTEGER;n DECIMAL(4,2) = 7,1.50"),
		"rounding":    {".csv", "n\n1.5\nx\n", "types: {n: bigint}", "", `"x" (row 3`},
		"long numbers": reads("a,b,c\n9223372036854775807,9223372036854775808,9007199254740993\n1,1,0.5\n", "",
			"a BIGINT;b DECIMAL(38,0);c DECIMAL(38,1) = 9223372036854775807,9223372036854775808,9007199254740993.0;1,1,0.5"),
		"times": reads("a,b,c,d\n2024-01-02T10:00:00+02:00,2024-01-02 10:00:00.123456789,9:05,12.5%\n2024-01-02 10:00Z,2024-01-03,23:59:59,7%\n", "",
			"a TIMESTAMP WITH TIME ZONE;b TIMESTAMP_NS;c TIME;d DOUBLE = 2024-01-02 08:00:00+00,2024-01-02 10:00:00.123456789,09:05:00,0.125;2024-01-02 10:00:00+00,2024-01-03 00:00:00,23:59:59,0.07"),
		"late text":   reads("n\n1\n2.50\nx\n", "", "n VARCHAR = 1;2.50;x"),
		"names":       reads(",a,A,2020,2021\n0,x,y,1,2\n", "", "column0 BIGINT;a VARCHAR;A_1 VARCHAR;2020 BIGINT;2021 BIGINT = 0,x,y,1,2"),
		"inches":      reads("item,n\n5\" disk,1\n\"a,b\",2\n", "", `item VARCHAR;n BIGINT = 5" disk,1;a,b,2`),
		"hash":        reads("k,n\n#1,1\n#2,2\n", "", "k VARCHAR;n BIGINT = #1,1;#2,2"),
		"header only": reads("a,b\n", "", "a VARCHAR;b VARCHAR = "),
	})
}

func TestJSONAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	const (
		first, second = `{"id": 1, "name": "Zoë", "day": "2024-01-02", "o": {"tags": ["a"]}}`, `{"name": "", "id": 2, "day": "2024-02-23", "o": {"n": 1.5}}`
		lines         = first + "\n" + second + "\n"
		rows          = `id BIGINT;name VARCHAR;day DATE;o STRUCT(tags VARCHAR[], n DOUBLE) = 1,Zoë,2024-01-02,{'tags': [a], 'n': NULL};2,,2024-02-23,{'tags': NULL, 'n': 1.5}`
	)
	same := func(content, options string) sample { return sample{".json", content, options, rows, ""} }
	refused := func(content, refusal string) sample { return sample{".json", content, "", "", refusal} }
	reads := func(content, options, want string) sample { return sample{".jsonl", content, options, want, ""} }
	dayFirst := strings.NewReplacer("2024-01-02", "02/01/2024", "2024-02-23", "23/02/2024")
	checkSamples(t, map[string]sample{
		"lines":        same(lines, ""),
		"array":        same("[\n"+first+",\n"+second+"\n]\n", ""),
		"notepad":      same("\ufeff"+strings.ReplaceAll(lines, "\n", "\r\n\r\n"), ""),
		"indented":     same(strings.ReplaceAll(lines, ", ", ",\n  "), ""),
		"powershell":   same(must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)), ""),
		"gzip":         {".ndjson.gz", packed(lines, gzip.NewWriter), "", rows, ""},
		"day first":    same(dayFirst.Replace("["+first+","+second+"]"), ""),
		"day or month": refused(`{"d": "01-02-2024"}`, "date_order"),
		"latin":        refused(must(charmap.Windows1252.NewEncoder().String(lines)), "set the option encoding"),
		"latin, told":  same(must(charmap.Windows1252.NewEncoder().String(lines)), "encoding: latin1"),
		"cut":          refused(lines[:len(lines)-9], "record 2"),
		"cut array":    refused("["+first, "not JSON"),
		"twice":        refused(`{"a": 1, "a": 2}`, "duplicate"),
		"case":         refused(`{"a": 1} {"A": 2}`, "ignore case"),
		"scalars":      refused("[1, 2]", "must be an object"),
		"mixed": reads(`{"a": 1, "b": 1, "c": {"k": 1}, "d": {}, "e": null} {"a": "x", "b": [1], "c": {"K": 2}}`, "",
			`a VARCHAR;b JSON;c JSON;d JSON;e VARCHAR = 1,1,{"k":1},{},NULL;x,[1],{"K":2},NULL,NULL`),
		"long numbers": reads(`{"a": 12345678901234567890123, "b": 12345678901234567.25, "c": 1e300}`, "",
			"a DECIMAL(38,0);b DECIMAL(38,2);c DOUBLE = 12345678901234567890123,12345678901234567.25,1e+300"),
		"strings":       reads(`{"a": "12", "b": "true", "c": {"d": "01-02-2024"}}`, "", "a VARCHAR;b VARCHAR;c STRUCT(d VARCHAR) = 12,true,{'d': 01-02-2024}"),
		"digits":        reads(`{"a": 1.50, "b": 9007199254740993.0} {"a": "x", "b": "-"} {}`, "types: {b: bigint}, nulls: ['-']", "a VARCHAR;b BIGINT = 1.50,9007199254740993;x,NULL;NULL,NULL"),
		"dotnet":        reads(`{"at": "2024-01-31T10:00:00.1234567Z"}`, "", "at TIMESTAMPTZ_NS = 2024-01-31 10:00:00.1234567+00"),
		"strings, told": reads(`{"a": "12"} {"a": ""} {"a": 3}`, "types: {a: bigint}", "a BIGINT = 12;NULL;3"),
	})
}

func TestTextFilesMakeOneTable(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.save("t/k=1/a.csv", "id,day,v\n1,03/02/2024,1.50\n")
	l.save("t/k=2/b.csv.gz", packed("V;ID;day;extra\n7;2;23/02/2024;x\n", gzip.NewWriter))
	l.save("t/k=2/empty.csv", "")
	l.save("big/a.jsonl", strings.Repeat(`{"n": 1, "at": "2024-01-02T10:00:00Z"}`+"\n", 100_000)+`{"n": 0.5, "late": true}`)
	c := startCluster(t, l, 2, "ROOST_DIVIDE_SIZE=0").client()
	both := func(sql, rows, table string) {
		t.Helper()
		c.want(sql, rows)
		c.query("CALL system.warm('" + table + "')")
		if _, source := c.withoutReuse().reads(func() { c.want(sql, rows) }); source != 0 {
			t.Errorf("%d splits were not cached", source)
		}
	}
	both("SELECT id, day::VARCHAR, v, extra, k FROM t ORDER BY id", "1,2024-02-03,1.5,NULL,1;2,2024-02-23,7,x,2", "t")
	both(`SELECT sum(n), count(late), max("at")::VARCHAR FROM big`, "100000.5,1,2024-01-02 10:00:00+00", "big")
	c.want("SELECT n FROM big LIMIT 2", "1;1")

	// Another file changes how those that are cached must be read.
	l.save("t/k=2/b.csv.gz", packed("id,day,v\n2,02/23/2024,x\n", gzip.NewWriter))
	both("SELECT day::VARCHAR, v FROM t ORDER BY id", "2024-03-02,1.50;2024-02-23,x", "t")
	check(t, os.RemoveAll(l.path("t/k=2")))
	c.refuses("SELECT day FROM t", `tables: {"t": {OPTION: VALUE}}`)
	c.want("SELECT id FROM t", "1")

	l.save("marks/1.csv", "id,v\n1,1.250\n")
	l.save("marks/2.csv", "id;v\n2;1,5\n")
	c.refuses("FROM marks", "the option decimal")
	l.save("parts/1.csv", "ann,oslo\nbob,rome\n")
	l.save("parts/2.csv", "cat,bern\n")
	c.refuses("FROM parts", "header_rows")
	l.save("big/b.jsonl", "{}\n")
	c.want("SELECT count(*), count(n) FROM big", "100002,100001")

	l.write("t/k=1/c.parquet", "SELECT 3 AS id")
	c.refuses("FROM t", "a table has one format")
}

// Whatever a writer quotes, the kernel's reading of a file and that of its tidied copy are the values that were written.
func TestRandomCSVKeepsItsValues(t *testing.T) {
	t.Parallel()
	l, random, wants := newLake(t), rand.New(rand.NewPCG(6, 6)), map[string]string{}
	for i := range 60 {
		pieces := []string{"a", "é", " ", ",", ";", `"`, "'", "#", `\`, "\t", "1", "NULL", "\n"}[:12+i%2]
		var content strings.Builder
		writer, rows := csv.NewWriter(&content), []string{}
		writer.Comma, writer.UseCRLF = []rune(",;\t")[i%3], i%5 == 0
		check(t, writer.Write([]string{"id", "s", "n", "at"}))
		for id := range 1 + random.IntN(30) {
			s := "x"
			for range random.IntN(6) {
				s = []string{s + "%s", "%s" + s}[random.IntN(2)]
				s = strings.Replace(s, "%s", pieces[random.IntN(len(pieces))], 1)
			}
			row := []string{fmt.Sprint(id), s, fmt.Sprint(random.Int64() - 1<<62), time.Unix(random.Int64N(1<<32), 0).UTC().Format(time.DateTime)}
			check(t, writer.Write(row))
			rows = append(rows, strings.Join(row, ","))
		}
		writer.Flush()
		l.save(fmt.Sprintf("t%d.csv", i), content.String())
		wants[fmt.Sprintf(`SELECT id, s, n + 0, ("at" + INTERVAL 0 DAY)::VARCHAR FROM t%d ORDER BY id`, i)] = strings.Join(rows, ";")
	}
	c := serve(t, l.dir)
	for sql, rows := range wants {
		c.want(sql, rows)
	}
}

func TestArrowFiles(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Uint64}, {Name: "s", Type: arrow.BinaryTypes.LargeString, Nullable: true},
		{Name: "at", Type: &arrow.TimestampType{Unit: arrow.Second, TimeZone: "UTC"}}, {Name: "l", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
	}, nil)
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"id": 1, "s": "a", "at": 60, "l": [1, null]}, {"id": 2, "at": 0}]`))
	check(t, err)
	defer batch.Release()
	var file, stream bytes.Buffer
	for _, writer := range []interface {
		Write(arrow.RecordBatch) error
		Close() error
	}{must(ipc.NewFileWriter(&file, ipc.WithSchema(schema), ipc.WithLZ4())), ipc.NewWriter(&stream, ipc.WithSchema(schema))} {
		check(t, writer.Write(batch))
		check(t, writer.Close())
	}
	l.save("t/a.feather", file.String())
	l.save("t/b.arrows", stream.String())
	l.save("cut.arrow", file.String()[:file.Len()-20])
	l.save("cut stream.arrows", stream.String()[:stream.Len()-20])
	c := serve(t, l.dir)
	for range 2 {
		c.want(`SELECT id, s, "at"::VARCHAR, l::VARCHAR, count(*) FROM t GROUP BY ALL ORDER BY id`, "1,a,1970-01-01 00:01:00+00,[1, NULL],2;2,NULL,1970-01-01 00:00:00+00,NULL,2")
		c.query("CALL system.warm('t')")
	}
	c.refuses("FROM cut", "cut.arrow", "truncated")
	c.refuses(`FROM "cut stream"`, "cut stream.arrows")
}

func TestTablesInTheConfig(t *testing.T) {
	t.Parallel()
	l, elsewhere := newLake(t), newLake(t)
	l.save("logs/000000_0", "1|a\n")
	l.save("logs/more.txt", "2|b\n")
	l.write("logs/other.parquet", "SELECT 3")
	elsewhere.save("export.dat", "n\n5\n")
	c := serve(t, l.dir, configured(t, fmt.Sprintf(`
tables:
  logs: {format: csv, header_rows: 0, names: [n, s]}
  sales.export: {location: %q, format: csv}
  sales.text: {location: %[1]q, format: csv, types: {n: varchar}}
`, elsewhere.path("export.dat"))))
	c.want("FROM logs ORDER BY n", "1,a;2,b")
	c.want("SELECT typeof(a.n), typeof(b.n) FROM sales.export a, sales.text b", "BIGINT,VARCHAR")
	c.want("SHOW TABLES FROM sales", "export;text")

	for config, message := range map[string]string{
		"tables: {t: {delimeter: ';'}}":                                      `did you mean "delimiter"?`,
		"tables: {t: {date_order: mdyy}}":                                    "date_order must be",
		"tables: {t: {location: /no/such/place}}":                            "no such folder",
		"tables: {ice.a.t: {max_staleness: 1s}}":                             `there is no catalog "ice"`,
		"catalogs: {roost: {type: iceberg, url: 'http://'}}":                 "is taken",
		"sources: ['s3://key:secret/more@bucket']":                           "cannot hold keys",
		"sources: ['s3://bucket?endpoint=http://127.0.0.1:1&access=secret']": "unknown query parameter",
		"catalogs: {c: {type: iceberg, url: 'http://u:secret%@host'}}":       "goes under properties",
		"tables: {t: {max_staleness: 1d}}":                                   "max_staleness does not take",
		"sources: ['s3://key:secret@bucket']":                                "cannot hold keys",
	} {
		_, err := roost(t, nil, "serve", configured(t, config))
		if wantError(t, err, message); strings.Contains(err.Error(), "secret") {
			t.Errorf("a secret is in %v", err)
		}
	}
}
