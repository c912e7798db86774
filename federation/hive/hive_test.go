package hive

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/internal/localhive"
	"go.yaml.in/yaml/v3"
)

func TestTypes(t *testing.T) {
	for written, want := range map[string]string{
		"INT": "INTEGER", "decimal": "DECIMAL(10,0)", "decimal(9, 2)": "DECIMAL(9,2)", "array<array<char(2)>>": "CHAR(2)[][]",
		"struct<`a,b`:decimal(3,1), c:map<string,struct<d:int>>>": `STRUCT("a,b" DECIMAL(3,1), "c" MAP(VARCHAR, STRUCT("d" INTEGER)))`,
		"uniontype<int,string>":                                   "", "void": "", "struct<>": "", "map<int>": "", "array<int": "",
	} {
		if got, err := typeOf(written); got != want || (err == nil) != (want != "") {
			t.Errorf("%s gave %q, %v", written, got, err)
		}
	}
}

func TestWhatWouldBeMisreadIsRefused(t *testing.T) {
	for property, want := range map[string]string{
		"transactional=TRUE": "ACID", "table_type=ICEBERG": "Iceberg", "spark.sql.sources.provider=delta": "Delta", "spark.sql.sources.provider=hudi": "Hudi",
		"spark.sql.sources.provider=csv": "only Spark", "storage_handler=HBase": "HBase", "projection.enabled=true": "partitions",
		"timestamp.formats=millis": "timestamp.formats", "field.delim=þ": "ASCII", "line.delim=;": "line feed", "skip.header.line.count=-1": "number of lines",
	} {
		name, value, _ := strings.Cut(property, "=")
		table := &metastore.Table{Storage: localhive.Text("/t", nil, metastore.SimpleSerDe, nil), Parameters: map[string]string{name: value}}
		if err := checkKind(table); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", property, err)
		}
	}
}

func TestLocationsMustBeConfigured(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/real", 0o755))
	check(t, os.Symlink(dir+"/real", dir+"/link"))
	opened, err := open(func(into any) error {
		return yaml.Unmarshal([]byte("{url: 'thrift://unused', warehouse: 's3://lake/warehouse?region=x', locations: ['"+dir+"/link', 'gs://more']}"), into)
	})
	check(t, err)
	defer opened.Close()
	for location, allowed := range map[string]bool{
		"s3a://lake/warehouse/t": true, "gs://more/t": true, "file:" + dir + "/link/t": true, dir + "/real/t": true,
		"s3://payroll/": false, "s3://lake": false, "s3://lake/warehouse2": false, "s3://lake/warehouse/../t": false, "gs://lake/warehouse": false, dir: false,
	} {
		for _, pair := range [][2]string{{location, "gs://more/t/k=1"}, {"gs://more/t", location}} {
			table := &metastore.Table{Storage: localhive.Parquet(pair[0], nil), Keys: []metastore.Column{{Name: "k", Type: "int"}}}
			_, err := opened.(*catalog).tableOf(table, []metastore.Partition{{Values: []string{"1"}, Storage: localhive.Parquet(pair[1], nil)}})
			if (err == nil) != allowed || err != nil && !strings.Contains(err.Error(), "add it to the key locations") {
				t.Errorf("%s gave %v", pair, err)
			}
		}
	}
}

func TestServerThatIsNoMetastore(t *testing.T) {
	for want, serve := range map[string]func(net.Conn, context.CancelFunc){
		"timeout": func(net.Conn, context.CancelFunc) {},
		"closed":  func(_ net.Conn, cancel context.CancelFunc) { cancel() },
		"hung up": func(conn net.Conn, _ context.CancelFunc) { _ = conn.(*net.TCPConn).CloseWrite() },
		"calling": func(conn net.Conn, _ context.CancelFunc) {
			_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			if conn, err := listener.Accept(); err == nil {
				defer conn.Close()
				_, _ = conn.Read(make([]byte, 1))
				serve(conn, cancel)
				_, _ = io.Copy(io.Discard, conn)
			}
		}()
		timeout := map[bool]string{true: "100ms", false: "1m"}[want == "timeout"]
		catalog, err := open(func(into any) error {
			return yaml.Unmarshal([]byte("{timeout: "+timeout+", url: 'thrift://"+listener.Addr().String()+"'}"), into)
		})
		check(t, err)
		if _, err := catalog.Schemas(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("in place of %q: %v", want, err)
		}
		cancel()
		check(t, listener.Close())
	}
}
