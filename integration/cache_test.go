package integration

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
)

func TestNextQuerySeesEveryChange(t *testing.T) {
	l := newLake(t)
	constant := func(name string, value int) {
		l.write(name, fmt.Sprintf("SELECT %d AS v, range AS id FROM range(1000)", value), "COMPRESSION uncompressed")
	}
	for i := range 6 {
		constant(fmt.Sprintf("t/%d.parquet", i), 100+i)
	}
	client := startCluster(t, l, 3).client()
	queries := []string{"FROM t", "SELECT sum(v), count(*) FROM t", "SELECT count(*) FROM t WHERE v = 222", "SELECT id FROM t WHERE v > 200"}
	afterWarming := func(change func()) {
		t.Helper()
		client.query("CALL system.warm('t')")
		if _, source := client.reads(func() { l.agree(client, queries...) }); source != 0 {
			t.Errorf("%d splits were not cached", source)
		}
		change()
		l.agree(client, queries...)
	}

	// In place, at the same size, with the modification time put back, and then again at once.
	afterWarming(func() {
		path := l.path("t/1.parquet")
		old := must(os.Stat(path))
		for _, value := range []int{111, 222, 333, 222} {
			constant("t/1.parquet", value)
			check(t, os.Chtimes(path, old.ModTime(), old.ModTime()))
			if now := must(os.Stat(path)); now.Size() != old.Size() || !os.SameFile(now, old) {
				t.Fatal("the file was not overwritten in place at the same size")
			}
			l.agree(client, queries...)
		}
	})
	afterWarming(func() { constant("t/6.parquet", 222) })
	afterWarming(func() { check(t, os.Remove(l.path("t/1.parquet"))) })
	afterWarming(func() { check(t, os.Rename(l.path("t/6.parquet"), l.path("t/2.parquet"))) })
	afterWarming(func() { l.write("t/7.parquet", "SELECT 1.5::DOUBLE AS v, 'new' AS extra") })
}

func segmentsIn(state string) []string {
	return must(filepath.Glob(filepath.Join(state, "cache/*/columns/*.segment")))
}

func TestDamagedCacheCostsOnlyTime(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 3, 30000)
	c := startCluster(t, l, 1)
	client := c.client().withoutReuse()
	scribble := func(path string) error {
		content := must(os.ReadFile(path))
		for i := len(content) / 3; i < len(content); i += 101 {
			content[i] ^= 1
		}
		return os.WriteFile(path, content, 0o600)
	}
	for _, damage := range []func(segment string) error{
		scribble,
		func(segment string) error { return os.Truncate(segment, 300000) },
		os.Remove,
		func(segment string) error { return os.RemoveAll(filepath.Dir(segment)) },
		func(segment string) error {
			check(t, c.workers[0].Stop())
			defer c.addWorker()
			return scribble(segment[:len(segment)-len("segment")] + "manifest")
		},
	} {
		client.query("CALL system.warm('t')")
		client.wantReads("SELECT max(id) FROM t", 3, 0)
		check(t, damage(segmentsIn(c.state)[0]))
		if cache, _ := client.reads(func() { l.agree(client, "FROM t") }); cache != 0 {
			t.Errorf("%d splits came from a damaged cache", cache)
		}
	}
}

func TestCacheFillsWithTheColumnsInUse(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 4, 50000)
	l.settle()
	client := serve(t, l.dir).withoutReuse()

	client.wantReads("SELECT sum(id) FROM t", 0, 4)
	client.awaitFills()
	client.wantReads("SELECT max(id) FROM t WHERE id > 60000", 3, 0)
	narrow := client.total("cache_bytes")

	client.wantReads("SELECT max(text) FROM t", 0, 4)
	client.awaitFills()
	client.wantReads("SELECT id, text FROM t", 4, 0)
	if segments, wide := client.total("cache_segments"), client.total("cache_bytes"); segments != 1 || wide < 3*narrow {
		t.Errorf("%d segments of %d bytes replaced one of %d", segments, wide, narrow)
	}

	client.want("CALL system.flush('main.t')", "roost.main.t")
	if bytes := client.total("cache_bytes"); bytes != 0 {
		t.Errorf("%d bytes outlasted the flush", bytes)
	}
	client.wantReads("SELECT sum(id) FROM t", 0, 4)
}

func TestAppendsAreCompacted(t *testing.T) {
	l, spare := newLake(t), newLake(t)
	spare.numbered("t", 12, 1000)
	// Linking a folder in leaves the file in it old enough to be cached at once.
	for i := range 12 {
		check(t, os.Mkdir(spare.path(fmt.Sprint(i)), 0o755))
		check(t, os.Rename(spare.path(fmt.Sprintf("t/part-%03d.parquet", i)), spare.path(fmt.Sprintf("%d/data.parquet", i))))
	}
	spare.settle()
	check(t, os.Mkdir(l.path("t"), 0o755))
	client := serve(t, l.dir).withoutReuse()
	for i := range 12 {
		check(t, os.Rename(spare.path(fmt.Sprint(i)), l.path(fmt.Sprintf("t/%d", i))))
		client.wantReads("SELECT sum(id) FROM t", int64(i), 1)
		client.awaitFills()
		client.wantReads("SELECT count(*) FROM t", int64(i+1), 0)
		l.agree(client, "SELECT id FROM t", "SELECT id FROM t WHERE id BETWEEN 2500 AND 4500 OR id = 9000")
		if segments := client.total("cache_segments"); segments > 2 {
			t.Fatalf("%d appends left %d segments", i+1, segments)
		}
	}
}

func TestCacheStaysWithinItsBudget(t *testing.T) {
	l := newLake(t)
	for _, table := range []string{"a", "b", "c"} {
		l.numbered(table, 2, 50000)
	}
	l.numbered("huge", 10, 50000)
	const budget = 10_000_000
	c := startCluster(t, l, 1, fmt.Sprint("ROOST_CACHE_SIZE=", budget))
	client := c.client().withoutReuse()
	withinBudget := func() {
		t.Helper()
		client.awaitFills()
		var onDisk int64
		for _, segment := range segmentsIn(c.state) {
			onDisk += must(os.Stat(segment)).Size()
		}
		if onDisk == 0 || onDisk > budget {
			t.Errorf("the segments take %d bytes", onDisk)
		}
	}
	for _, table := range []string{"a", "b", "c", "a"} {
		client.query("CALL system.warm('" + table + "')")
		client.wantReads("SELECT max(text) FROM "+table, 2, 0)
		withinBudget()
	}
	client.refuses("CALL system.warm('huge')", "does not fit", "--cache-size")
	l.agree(client, "SELECT max(text), sum(id) FROM huge")
	withinBudget()
}

// Splits end up in segments in any order, and are then wanted in any subset.
func TestPartsOfSegments(t *testing.T) {
	l := newLake(t)
	l.write("t/big.parquet", "SELECT range AS id, range // 2048 AS part, hash(range) AS h, range AS rowid FROM range(2048 * 100)", "ROW_GROUP_SIZE 2048")
	client := startCluster(t, l, 2, "ROOST_SPLIT_SIZE=1KB").client().withoutReuse()
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 2 {
		for _, wanted := range []int{1, 3, 40, 90} {
			parts := ""
			for _, part := range random.Perm(100)[:wanted] {
				parts += fmt.Sprint(part, ",")
			}
			where := " FROM t WHERE part IN (" + parts + ")"
			cache, source := client.reads(func() {
				l.agree(client, "SELECT id, h"+where+" AND id % 100 = 0", "SELECT count(*), sum(rowid), bit_xor(h)"+where)
			})
			if cache+source != int64(2*wanted) || round == 1 && source != 0 {
				t.Errorf("two queries on %d splits read %d from the cache and %d from the source", wanted, cache, source)
			}
		}
		client.want("CALL system.warm('t')", "roost.main.t,100,204800")
	}
}

func TestRowsKeepTheirFilesOrder(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 40, 3)
	client := serve(t, l.dir).withoutReuse()
	rewrite := func(every int) {
		client.query("CALL system.warm('t')")
		for i := 1; i < 40; i += every {
			l.write(fmt.Sprintf("t/part-%03d.parquet", i), fmt.Sprintf("SELECT -%d::BIGINT AS id, 1 AS extra", i))
		}
	}
	rewrite(20)
	l.write("t/first.parquet", "SELECT 1000::BIGINT AS id")
	inOrder := []string{"SELECT id FROM t LIMIT 7 OFFSET 2", "SELECT id, row_number() OVER () FROM t"}
	coldAndWarm(l, client, inOrder...)
	rewrite(2) // too many changes of place to keep the order, unless it matters
	l.agree(client, "SELECT id, range FROM t POSITIONAL JOIN range(200)")
}

func TestOtherFailuresSpareTheCache(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 2, 1000)
	c := startCluster(t, l, 1, "ROOST_MEMORY=100MB", "ROOST_THREADS=2")
	client := c.client().withoutReuse()
	client.query("CALL system.warm('t')")
	const spills = "SELECT count(DISTINCT hash(id, range)) FROM t, range(4000)"
	temp := filepath.Join(c.state, "cache/worker-0/tmp")
	check(t, os.RemoveAll(temp))
	check(t, os.WriteFile(temp, nil, 0o600))
	client.refuses(spills, "IO Error")
	check(t, os.Remove(temp))
	client.wantReads(spills, 2, 0)
}

func TestPartlyCachedTableNeedsNoMoreMemory(t *testing.T) {
	l := newLake(t)
	l.write("big/1.parquet", "SELECT range AS id, hash(range) / 7 AS f FROM range(6000000)")
	client := serve(t, l.dir, "--memory", "150MB", "--threads", "2", "--cache-size", "40MB", "--split-size", "8MB")
	client.refuses("CALL system.warm('big')", "does not fit")
	client.want("SELECT count(DISTINCT id), count(DISTINCT f) > 0 FROM big", "6000000,true")
}
