//go:build drivers

// These tests need SeaweedFS and pyiceberg, which "make check" installs.

package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/localstore"
)

const weed = "../bin/conda/bin/weed"

// A bucket is a local lake, for the oracle, and its copy in a store, at a place and behind a proxy of its own.
type bucket struct {
	*lake
	*localstore.Proxy
	store  *localstore.Server
	prefix string
}

func (b *bucket) push(name string) {
	b.t.Helper()
	check(b.t, b.store.Upload(b.t.Context(), b.path(name), filepath.Join(b.prefix, name)))
}

func (b *bucket) put(name, query string, options ...string) {
	b.write(name, query, options...)
	b.push(name)
}

func (b *bucket) remove(name string) {
	check(b.t, os.Remove(b.path(name)))
	check(b.t, b.store.Delete(b.t.Context(), b.prefix+"/"+name))
}

func (b *bucket) cluster(workers int, env ...string) *cluster {
	return startCluster(b.t, &lake{dir: b.URL(b.prefix)}, workers, append(env, localstore.Env...)...)
}

func (b *bucket) config(yaml string) string {
	return "ROOST_CONFIG=" + strings.TrimPrefix(configured(b.t, yaml), "--config=")
}

// during returns what reaches the store while do runs.
func (b *bucket) during(do func()) localstore.Counts {
	b.Take()
	do()
	return b.Take()
}

func (b *bucket) wantNoReads(what string, do func()) {
	b.t.Helper()
	if counts := b.during(do); counts.Reads != 0 {
		b.t.Errorf("%s read %v", what, counts.ByKey)
	}
}

// wide writes a table whose columns are of about equal size, in several row groups, with Bloom filters for v.
func (b *bucket) wide(table string, files int) {
	for i := range files {
		b.put(fmt.Sprintf("%s/%d.parquet", table, i), fmt.Sprintf(
			"SELECT range + %d AS id, hash(range) AS a, hash(range + 1) AS b, hash(range + 2) AS c, range %% 100 * 2 AS v FROM range(60000)", i*60000), "ROW_GROUP_SIZE 20480")
	}
}

func TestServers(t *testing.T) {
	store := must(localstore.Start(t.Context(), must(filepath.Abs(weed)), t.TempDir()))
	t.Cleanup(store.Stop)
	for name, test := range map[string]func(*testing.T, *bucket){
		"changes": nextQuerySeesEveryChange, "pages": listingOfSeveralPages, "ranges": readsOnlyWhatIsNeeded,
		"faults": faultsOfTheStore, "races": changesUnderAQuery, "staleness": optInStaleness, "damage": damagedByteCache,
		"quota": quotasAndFlush, "peers": sharedTier, "formats": formatsInABucket, "pyiceberg": whatPyIcebergWrote,
		"writes to a folder": func(t *testing.T, b *bucket) { whatRoostWrote(t, b, t.TempDir()) },
		"writes to a bucket": func(t *testing.T, b *bucket) { whatRoostWrote(t, b, b.URL("warehouse")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := store.Proxy(time.Millisecond)
			t.Cleanup(proxy.Close)
			test(t, &bucket{newLake(t), proxy, store, name})
		})
	}
}

func nextQuerySeesEveryChange(t *testing.T, b *bucket) {
	constant := func(name string, value int) {
		b.put(name, fmt.Sprintf("SELECT %d AS v, range AS id FROM range(1000)", value), "COMPRESSION uncompressed")
	}
	for i := range 4 {
		constant(fmt.Sprintf("t/%d.parquet", i), 100+i)
	}
	client := b.cluster(2).client()
	queries := []string{"FROM t", "SELECT sum(v), count(*) FROM t", "SELECT count(*) FROM t WHERE v = 222"}
	for _, change := range []func(){
		func() { constant("t/1.parquet", 222) }, // at the same size, and within the same second
		func() { constant("t/1.parquet", 333) },
		func() { b.remove("t/0.parquet") },
		func() { constant("t/sub/9.parquet", 222) },
		func() { b.put("t/7.parquet", "SELECT 1.5::DOUBLE AS v, 'new' AS extra") },
		func() { constant("u/0.parquet", 1) },
	} {
		client.query("CALL system.warm('t')")
		b.wantNoReads("a warm query", func() { b.agree(client, queries...) })
		change()
		b.agree(client, queries...)
	}
	b.agree(client, "FROM u", "SELECT column_name, column_type FROM (DESCRIBE t)")
	for _, name := range []string{"1", "2", "3", "sub/9"} {
		b.remove("t/" + name + ".parquet")
	}
	client.want("FROM t", "1.5,new")
	b.remove("u/0.parquet")
	if _, err := client.try("FROM u"); err == nil {
		t.Error("a table outlasted its files")
	}

}

func listingOfSeveralPages(t *testing.T, b *bucket) {
	const files = 2100
	b.write("one.parquet", "SELECT 1 AS x")
	var uploads errgroup.Group
	uploads.SetLimit(8)
	for i := range files {
		uploads.Go(func() error {
			return b.store.Upload(t.Context(), b.path("one.parquet"), fmt.Sprintf("%s/t/k=%d/%d.parquet", b.prefix, i%7, i))
		})
	}
	check(t, uploads.Wait())
	client := b.cluster(1).client()
	client.want("SELECT sum(x), count(DISTINCT k) FROM t", fmt.Sprint(files, ",7"))
	if counts := b.during(func() { client.want("SELECT count(*) FROM t WHERE k = 6", "300") }); counts.Lists != 1+3 || counts.Reads != 0 {
		t.Errorf("the second query took %d listings and %d reads", counts.Lists, counts.Reads)
	}
}

func readsOnlyWhatIsNeeded(t *testing.T, b *bucket) {
	b.wide("t", 4)
	c := b.cluster(1, "ROOST_CACHE_SIZE=0", "ROOST_SPLIT_SIZE=400KB")
	client := c.client().withoutReuse()
	client.query("DESCRIBE t")
	if counts := b.during(func() { client.query("FROM t LIMIT 10") }); len(counts.ByKey) != 1 {
		t.Errorf("LIMIT 10 read %v", counts.ByKey)
	}
	client.query("CALL system.flush('t')")
	client.query("DESCRIBE t")

	const footers = 4 * 64 << 10
	column := number(textOf(must(b.answer(t.Context(), "SELECT sum(total_compressed_size)::BIGINT FROM parquet_metadata('"+b.dir+"/t/*') WHERE path_in_schema = 'a'"))))
	if counts := b.during(func() { b.agree(client, "SELECT bit_xor(a) FROM t") }); counts.Bytes > column*11/10+footers {
		t.Errorf("a column of %d bytes took %d", column, counts.Bytes)
	}
	// The kernel looks at Bloom filters, and at the row groups beside a split.
	queries := []string{
		"SELECT count(*) FROM t", "SELECT count(*) FROM t WHERE v = 8", "SELECT count(*) FROM t WHERE v IN (7, 10) AND id > 100000",
		"SELECT c FROM t WHERE id = 81000", "SELECT b FROM t WHERE id % 100000 = 99999 LIMIT 2", "SELECT id FROM t WHERE id % 100000 = 99999 LIMIT 5",
		"SELECT id FROM t LIMIT 3 OFFSET 130000", "SELECT id, b FROM t ORDER BY a, id LIMIT 3",
	}
	b.agree(client, queries...)
	c.restart()
	b.wantNoReads("a query after a restart", func() { b.agree(c.client().withoutReuse(), queries...) })
}

func faultsOfTheStore(t *testing.T, b *bucket) {
	b.wide("t", 2)
	client := b.cluster(1, "ROOST_CACHE_SIZE=0", "ROOST_BYTE_CACHE_SIZE=0").client().withoutReuse()
	// Each distinct request meets every fault in turn before it gets through.
	var tries sync.Map
	b.Intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		count, _ := tries.LoadOrStore(r.URL.String()+r.Header.Get("Range"), new(atomic.Int64))
		switch count.(*atomic.Int64).Add(1) {
		case 1:
			http.Error(w, "<Error><Code>SlowDown</Code></Error>", http.StatusServiceUnavailable)
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			pass.ServeHTTP(cutShort{w}, r)
		default:
			pass.ServeHTTP(w, r)
		}
	})
	b.agree(client, "SELECT bit_xor(a), sum(v) FROM t")

	for status, message := range map[int]string{http.StatusForbidden: "check the credentials", http.StatusInternalServerError: "500"} {
		b.Intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
			if localstore.IsList(r) {
				pass.ServeHTTP(w, r)
			} else {
				w.WriteHeader(status)
			}
		})
		client.refuses("SELECT bit_xor(a) FROM t", "cannot read s3://lake/faults/t/", message)
	}
	b.Intercept(nil)
	b.agree(client, "SELECT bit_xor(a) FROM t")
	if kept := client.figures("byte_cache_bytes")[client.workerIDs()[0]]; kept != 0 {
		t.Errorf("a cache of size 0 keeps %d bytes", kept)
	}

	_, err := roost(t, localstore.Env, "serve", strings.Replace(b.URL(""), "/lake/", "/no-such-bucket/", 1))
	wantError(t, err, "cannot list s3://no-such-bucket")
}

// cutShort hangs up in the middle of a body.
type cutShort struct{ http.ResponseWriter }

func (c cutShort) Write(content []byte) (int, error) {
	_, _ = c.ResponseWriter.Write(content[:len(content)/2])
	c.ResponseWriter.(http.Flusher).Flush()
	panic(http.ErrAbortHandler)
}

func changesUnderAQuery(t *testing.T, b *bucket) {
	version := 0
	rewrite := func() {
		version++
		b.put("t/0.parquet", fmt.Sprintf("SELECT range * 1000 + %d AS a, hash(range) AS b, range * 1000 + %[1]d AS c FROM range(200000)", version), "COMPRESSION uncompressed")
	}
	rewrite()
	b.wide("u", 2)
	client := b.cluster(2, "ROOST_CACHE_SIZE=0", "ROOST_BYTE_CACHE_SIZE=0", "ROOST_DIVIDE_SIZE=0").client().withoutReuse()
	for _, honoursConditions := range []bool{true, false} {
		changeAtFirstRead := func() {
			client.query("DESCRIBE t")
			var once sync.Once
			b.Intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
				if strings.HasSuffix(r.URL.Path, "t/0.parquet") {
					if once.Do(rewrite); r.Header.Get("If-Match") == "" {
						t.Error("a read names no version")
					}
					if !honoursConditions {
						b.store.Get(w, r)
						return
					}
				}
				pass.ServeHTTP(w, r)
			})
		}
		// Once its endpoints are out, a query can only fail. Before that it begins again.
		changeAtFirstRead()
		client.refuses("SELECT a, c FROM t", "t/0.parquet changed while it was being read")
		changeAtFirstRead()
		const sql = "SELECT max(a % 1000), min(c % 1000) FROM t"
		if got := textOf(client.query(sql)); got != fmt.Sprint(version, ",", version) {
			t.Errorf("got %s from version %d", got, version)
		}
		b.Intercept(nil)
	}
}

func optInStaleness(t *testing.T, b *bucket) {
	row := func(name string, n int) { b.put(name, fmt.Sprintf("SELECT %d AS n, 'x' AS s", n)) }
	for _, name := range []string{"lazy/1", "lazy/2", "brief/1", "days/y=2023/m=1/1", "days/y=2023/m=2/1", "days/y=2024/m=1/1", "days/y=2024/m=2/1"} {
		row(name+".parquet", 1)
	}
	client := b.cluster(1, "ROOST_CACHE_SIZE=0", "ROOST_BYTE_CACHE_SIZE=0",
		b.config("tables: {lazy: {max_staleness: 1h}, brief: {max_staleness: 300ms}, days: {sealed: [y=2023, y=2024/m=1]}}")).client().withoutReuse()

	client.want("SELECT sum(n) FROM lazy", "2")
	row("lazy/3.parquet", 10)
	if counts := b.during(func() { client.want("SELECT sum(n) FROM lazy", "2") }); counts.Lists != 0 {
		t.Errorf("a table with max_staleness was listed %d times", counts.Lists)
	}
	// A file that has gone shows that the listing is old.
	b.remove("lazy/1.parquet")
	client.want("SELECT sum(n) FROM lazy", "11")
	row("lazy/4.parquet", 100)
	client.query("CALL system.flush('lazy')")
	client.want("SELECT sum(n) FROM lazy", "111")

	client.want("SELECT sum(n) FROM brief", "1")
	row("brief/2.parquet", 1)
	<-time.After(300 * time.Millisecond) // the bound itself is what is tested
	client.want("SELECT sum(n) FROM brief", "2")

	client.want("SELECT sum(n) FROM days", "4")
	row("days/y=2023/m=1/2.parquet", 1000)
	row("days/y=2024/m=2/2.parquet", 10)
	row("days/y=2025/m=1/1.parquet", 100)
	b.Intercept(func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		if prefix := r.URL.Query().Get("prefix"); strings.Contains(prefix, "y=2023") || strings.Contains(prefix, "y=2024/m=1") {
			t.Errorf("%s is sealed, and was listed", prefix)
		}
		pass.ServeHTTP(w, r)
	})
	client.want("SELECT sum(n) FROM days", "114")
	b.Intercept(nil)
	b.remove("days/y=2023/m=2/1.parquet")
	client.want("SELECT sum(n) FROM days", "1113")
}

func damagedByteCache(t *testing.T, b *bucket) {
	// In plain pages, a hole or a changed byte reads as other numbers.
	b.put("t/0.parquet", "SELECT range * 7 AS n FROM range(200000)", "COMPRESSION uncompressed")
	c := b.cluster(1, "ROOST_CACHE_SIZE=0")
	overwrite := func(content []byte) func(string) error {
		return func(path string) error {
			file := must(os.OpenFile(path, os.O_WRONLY, 0))
			must(file.WriteAt(content, must(file.Stat()).Size()/2))
			return file.Close()
		}
	}
	for _, damage := range []func(string) error{
		overwrite([]byte{0xff}), overwrite(make([]byte, 8192)), func(path string) error { return os.Truncate(path, 100) }, os.Remove,
		func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
		func(path string) error {
			defer c.restart()
			return overwrite([]byte("x"))(strings.TrimSuffix(path, "mirror") + "index")
		},
	} {
		b.agree(c.client().withoutReuse(), "SELECT sum(n) FROM t")
		for _, path := range must(filepath.Glob(c.state + "/cache/*/bytes/*.mirror")) {
			check(t, damage(path))
		}
		client := c.client().withoutReuse()
		if counts := b.during(func() { b.agree(client, "SELECT sum(n) FROM t") }); counts.Reads == 0 {
			t.Error("a damaged cache was used")
		}
		b.wantNoReads("a mended cache", func() { b.agree(client, "SELECT sum(n) FROM t") })
	}
}

func quotasAndFlush(t *testing.T, b *bucket) {
	b.wide("large", 5)
	b.wide("small", 1)
	client := b.cluster(1, "ROOST_CACHE_SIZE=0", "ROOST_BYTE_CACHE_SIZE=6MB", b.config("tables: {large: {cache_quota: 2MB}}")).client().withoutReuse()
	scan := func(table string) func() {
		return func() { b.agree(client, "SELECT bit_xor(a), bit_xor(b), bit_xor(c) FROM "+table) }
	}
	scan("small")()
	alone := client.figures("byte_cache_bytes")[client.workerIDs()[0]]
	scan("large")()
	if added := client.figures("byte_cache_bytes")[client.workerIDs()[0]] - alone; added <= 0 || added > 2e6 {
		t.Errorf("a table with a quota of 2 MB added %d bytes", added)
	}
	client.query("CALL system.flush('large')")
	b.wantNoReads("the other table", scan("small"))
	client.query("CALL system.flush('small')")
	if left := client.total("byte_cache_bytes"); left != 0 {
		t.Errorf("%d bytes outlasted the flush", left)
	}
}

func sharedTier(t *testing.T, b *bucket) {
	b.wide("t", 12)
	b.wide("u", 4)
	c := b.cluster(2, "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=0", "ROOST_CACHE_SIZE=0")
	client := c.client().withoutReuse()
	scan := func(table string) func() { return func() { b.agree(client, "SELECT bit_xor(a) FROM "+table) } }
	scan("t")()
	c.addWorker()
	c.addWorker()
	b.wantNoReads("workers that joined", scan("t"))
	if shared := client.total("bytes_from_peers"); shared == 0 {
		t.Error("no bytes came from peers")
	}

	compute := c.workers
	c.addWorker("--cache-only")
	scan("u")()
	for _, worker := range compute {
		check(t, worker.Stop())
	}
	c.addWorker("--state", t.TempDir())
	b.wantNoReads("a new worker beside a cache node", scan("u"))

	// A peer that is gone costs only time.
	c.workers[len(compute)].Kill()
	b.agree(client, "SELECT bit_xor(b) FROM u")
}

func formatsInABucket(t *testing.T, b *bucket) {
	b.save("sheet.csv", "Report\n\nn;day\n1,5;23.02.2024\n")
	b.save("logs/day=1/a b+c%__0x2f__.jsonl", `{"n": 2}`)
	b.save("delta/_delta_log/0.json", "{}")
	b.save("athena/README", "not data")
	b.write("athena/20240101_000000_00001_abcde_bucket-0", "SELECT 3 AS n")
	b.write("athena/other", "SELECT 4 AS n")
	b.push("")
	check(t, b.store.Put(t.Context(), b.prefix+"/athena/sub/", strings.NewReader("")))
	c := b.cluster(2)
	const sql = "SELECT (SELECT n FROM sheet), (SELECT n + day FROM logs), (SELECT sum(n) FROM athena)"
	c.client().want(sql, "1.5,3,7")
	c.client().refuses("FROM delta", "Delta format")
	c.client().awaitFills()
	c.restart()
	b.wantNoReads("a query after a restart", func() { c.client().withoutReuse().want(sql, "1.5,3,7") })

	out, err := roost(t, localstore.Env, "sql", "-c", "SELECT n FROM sheet", b.URL(b.prefix+"/sheet.csv//"))
	if check(t, err); !strings.Contains(out, "1.5") {
		t.Errorf("one object as a source gave %q", out)
	}
}

func whatPyIcebergWrote(t *testing.T, b *bucket) {
	env := append([]string{
		"ROOST_BINARY=" + binary, "S3_ENDPOINT=" + b.store.Endpoint, "S3_WAREHOUSE=" + b.URL(b.prefix),
	}, localstore.Env...)
	t.Log(run(t, env, python, "-B", "-m", "pytest", "-q", "--tb=short", "python/test_iceberg.py"))
}

func whatRoostWrote(t *testing.T, b *bucket, warehouse string) {
	c := startCluster(t, b.lake, 2, slices.Concat(administrator, localstore.Env, []string{"ROOST_WAREHOUSE=" + warehouse})...)
	transactional := start(t, append([]string{"ROOST_STATE=" + t.TempDir()}, administrator...), "serve", "--transactions")
	env := append([]string{
		"ROOST_URI=" + c.coordinator.Location, "ROOST_URI_WITH_TRANSACTIONS=" + transactional.Location,
		"ROOST_CATALOG_FILE=" + filepath.Join(c.state, "data", "catalog.db"), "S3_ENDPOINT=" + b.store.Endpoint,
	}, localstore.Env...)
	t.Log(run(t, env, python, "-B", "-m", "pytest", "-q", "--tb=short", "python/test_writes.py"))
}
