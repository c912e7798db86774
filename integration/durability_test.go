package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sys/unix"
)

var crashes = flag.Int("crashes", 8, "how often to kill a process during writes")

// A ledger is what one writer knows of its own rows, which come in batches of batchRows with one value.
type ledger struct {
	writer int
	// values is by batch. A write whose outcome is not known leaves what the batch would be in maybe: 0 if it would be gone.
	values, maybe map[int]int
	batches, done int
}

const batchRows = 20

// write makes one change to both tables at once, or to the first alone.
func (g *ledger) write(c *client, r *rand.Rand) (err error) {
	batch, value := g.batches+1, 1
	own := func(table string) string {
		return fmt.Sprintf("%s WHERE writer = %d AND batch = %d", table, g.writer, batch)
	}
	insert := fmt.Sprintf(" SELECT %d, %d, 1 FROM src WHERE id %% 100 = 0", g.writer, batch)
	var statements []string
	switch old := 1 + r.IntN(batch); r.IntN(5) {
	case 0:
		fields := []arrow.Field{field("writer", arrow.PrimitiveTypes.Int64), field("batch", arrow.PrimitiveTypes.Int64), field("value", arrow.PrimitiveTypes.Int64)}
		half := batchOf(fields, strings.Join(slices.Repeat([]string{fmt.Sprintf("%d|%d|1", g.writer, batch)}, batchRows/2), ";"))
		_, err = c.ingest("rows", "append", readerOf(half, half))
	case 1:
		statements = []string{"BEGIN", "INSERT INTO rows" + insert + " AND id < 1000", "INSERT INTO halves VALUES (1)", "INSERT INTO rows" + insert + " AND id >= 1000", "INSERT INTO halves VALUES (-1)", "COMMIT"}
	case 2:
		if g.values[old] > 0 {
			batch, value = old, g.values[old]+1
			statements = []string{"UPDATE " + own("rows SET value = value + 1")}
			break
		}
		fallthrough
	case 3:
		if g.values[old] > 0 {
			batch, value = old, 0
			statements = []string{"DELETE FROM " + own("rows")}
			break
		}
		fallthrough
	default:
		statements = []string{"INSERT INTO rows" + insert}
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = c.update(statements[i])
	}
	if g.batches = max(g.batches, batch); err != nil {
		g.maybe[batch] = value
	} else {
		g.values[batch], g.done = value, g.done+1
	}
	return err
}

func (g *ledger) check(c *client) {
	found := map[int]int{}
	for _, row := range c.query(fmt.Sprintf("SELECT batch, min(value), max(value), count(*) FROM rows WHERE writer = %d GROUP BY 1", g.writer)).Rows {
		if found[int(number(row[0]))] = int(number(row[1])); row[1] != row[2] || number(row[3]) != batchRows {
			c.t.Errorf("writer %d: a write is there in part: %v", g.writer, row)
		}
	}
	for batch := 1; batch <= g.batches; batch++ {
		if other, inDoubt := g.maybe[batch]; found[batch] != g.values[batch] && (!inDoubt || found[batch] != other) {
			c.t.Errorf("writer %d: batch %d has %d, want %d", g.writer, batch, found[batch], g.values[batch])
		}
	}
	g.values, g.maybe = found, map[int]int{}
}

func TestWritesSurviveKills(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("src", 4, 500)
	// Sweeps run all the time, and take what a crash leaves.
	cluster := startCluster(t, l, 2, "ROOST_THREADS=1", "ROOST_RETENTION=1s")
	cluster.client().exec("CREATE TABLE rows (writer INTEGER, batch INTEGER, value INTEGER)", "CREATE TABLE halves (n INTEGER)")
	var ledgers []*ledger
	for writer := range 3 {
		ledgers = append(ledgers, &ledger{writer: writer, values: map[int]int{}, maybe: map[int]int{}})
	}
	r := rand.New(rand.NewPCG(*firstSeed, 7))
	for crash := 0; crash < *crashes && !t.Failed(); crash++ {
		ctx, stop := context.WithCancel(t.Context())
		var writing sync.WaitGroup
		for _, g := range ledgers {
			c, own := cluster.client(), rand.New(rand.NewPCG(r.Uint64(), 0))
			writing.Go(func() {
				for ctx.Err() == nil && g.write(c, own) == nil { //nolint:revive // the condition is the work
				}
			})
		}
		time.Sleep(time.Duration(r.IntN(600)) * time.Millisecond) // the random moment
		switch crash % 3 {
		case 0:
			cluster.workers[r.IntN(2)].Kill()
			time.Sleep(time.Duration(r.IntN(200)) * time.Millisecond)
		case 1:
			cluster.coordinator.Kill()
		}
		cluster.restart()
		stop()
		writing.Wait()
		c := cluster.client()
		for _, g := range ledgers {
			g.check(c)
		}
		c.want("SELECT coalesce(sum(n), 0) FROM halves", "0")
	}
	if done := ledgers[0].done + ledgers[1].done + ledgers[2].done; done < *crashes {
		t.Errorf("only %d writes were acknowledged", done)
	} else {
		t.Log(done, "writes were acknowledged")
	}
	cluster.client().exec("DROP TABLE rows", "DROP TABLE halves")
	eventually(t, "the warehouse is empty", func() bool { return len(must(os.ReadDir(cluster.warehouse()))) == 0 })
}

func TestConcurrentWritersLoseNothing(t *testing.T) {
	t.Parallel()
	// Two servers share one catalog.
	state := "--state=" + t.TempDir()
	clients := []*client{serve(t, state), serve(t, state)}
	clients[0].exec("CREATE TABLE counter AS SELECT 0 AS n", "CREATE TABLE log (n INTEGER)")
	const writers, rounds = 4, 8
	var writing sync.WaitGroup
	for writer := range writers {
		c := connect(t, clients[writer%2].location, nil)
		writing.Go(func() {
			for round := range rounds {
				updated, updateErr := c.update("UPDATE counter SET n = n + 1")
				_, insertErr := c.update(fmt.Sprintf("INSERT INTO log VALUES (%d)", writer*rounds+round))
				_, ingestErr := c.ingest("made", "create_append", readerOf(batchOf([]arrow.Field{field("n", arrow.PrimitiveTypes.Int64)}, "1")))
				if updated != 1 || updateErr != nil || insertErr != nil || ingestErr != nil {
					t.Error(updated, updateErr, insertErr, ingestErr)
				}
			}
		})
	}
	writing.Wait()
	for _, c := range clients {
		c.want("SELECT (FROM counter), count(*), count(DISTINCT n), (SELECT sum(n) FROM made) FROM log", "32,32,32,32")
	}
	eventually(t, "small files are compacted unasked", func() bool {
		var splits int
		_, scan, _ := strings.Cut(clients[0].explain("FROM log"), "whole: ")
		must(fmt.Sscan(scan, &splits))
		return splits < writers*rounds/2+2
	})
}

func TestRewritingATableBesideInserts(t *testing.T) {
	t.Parallel()
	c := serve(t)
	c.exec("CREATE TABLE t AS SELECT -1 - range AS n FROM range(200000)")
	ctx, stop := context.WithCancel(t.Context())
	inserted, other := 0, connect(t, c.location, nil)
	var inserting sync.WaitGroup
	inserting.Go(func() {
		for ; ctx.Err() == nil; inserted++ {
			if _, err := other.update("INSERT INTO t (n) VALUES (1)"); err != nil {
				t.Error(err)
			}
		}
	})
	defer inserting.Wait()
	defer stop()
	for i := range 3 {
		c.exec("CREATE OR REPLACE TABLE t AS FROM t", fmt.Sprintf("ALTER TABLE t ADD c%d INTEGER DEFAULT 5", i), "VACUUM RETAIN 0 HOURS")
	}
	stop()
	inserting.Wait()
	c.want("SELECT count(*) FILTER (n > 0), count(*) = count(c2) FROM t", fmt.Sprint(inserted, ",true"))
}

func TestFullDiskLosesNothing(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	server := start(t, []string{"ROOST_STATE=" + state}, "serve")
	c := connect(t, server.Location, nil)
	c.exec("CREATE TABLE t AS SELECT range AS id, md5(range::VARCHAR) AS text FROM range(10)")
	// Beyond these sizes a write fails as on a full disk: that of a data file, of the catalog's log, and of a manifest.
	for limit, sql := range map[uint64]string{200_000: "INSERT INTO t SELECT range, md5(range::VARCHAR) FROM range(100000)", 20_000: "DROP TABLE t", 1500: "UPDATE t SET text = ''"} {
		check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: limit, Max: unix.RLIM_INFINITY}, nil))
		if _, err := c.update(sql); err == nil || !strings.Contains(err.Error(), "disk") {
			t.Errorf("%s: got error %v", sql, err)
		}
		c.want("SELECT count(*), count(DISTINCT text) FROM t", "10,10")
	}
	check(t, unix.Prlimit(server.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}, nil))
	c.exec("VACUUM RETAIN 0 HOURS")
	if left := filesIn(filepath.Join(state, "data", "warehouse"), ".parquet"); len(left) != 1 {
		t.Errorf("the failed writes left files: %v", left)
	}
	c.exec("DELETE FROM t WHERE id > 2")
	server.Kill()
	serve(t, "--state="+state).want("SELECT count(*) FROM t", "3")
}

func TestHousekeepingSparesRunningQueries(t *testing.T) {
	t.Parallel()
	state := t.TempDir()
	c := serve(t, "--state="+state, "--cache-size=0", "--spool-size=1MB", "--threads=1")
	other, warehouse := connect(t, c.location, nil), filepath.Join(state, "data", "warehouse")
	c.exec("CREATE TABLE t (id BIGINT)")
	for i := range 4 {
		c.exec(fmt.Sprintf("INSERT INTO t FROM range(%d, %d)", i*50000, (i+1)*50000))
	}
	c.exec("DELETE FROM t WHERE id = 199999")
	reader := must(c.open(t.Context(), "SELECT id, repeat('x', 500) FROM t"))
	defer reader.Release()
	reader.Next()
	rows := reader.RecordBatch().NumRows()
	other.exec("BEGIN", "INSERT INTO t VALUES (-1)")
	c.exec("OPTIMIZE t", "VACUUM RETAIN 0 HOURS")
	other.exec("COMMIT")
	c.exec("VACUUM t RETAIN 0 HOURS")
	for reader.Next() {
		rows += reader.RecordBatch().NumRows()
	}
	if check(t, reader.Err()); rows != 199999 {
		t.Errorf("got %d rows", rows)
	}
	c.exec("VACUUM RETAIN 0 HOURS")
	if files := filesIn(warehouse, ".parquet"); len(files) != 2 {
		t.Errorf("the table has the files %v", files)
	}
	c.want("SELECT count(*), min(id) FROM t", "200000,-1")
	c.refuses("FROM t AT (TIMESTAMP => now() - INTERVAL 1 HOUR)", "no snapshot")
}

func TestWarehouseIsChecked(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	_, err := roost(t, nil, "serve", l.dir, "--warehouse", l.path("tables"))
	wantError(t, err, "never writes into a source")

	// Tables stay readable when the warehouse moves on.
	state := "--state=" + t.TempDir()
	_, err = roost(t, nil, "sql", state, "-c", "CREATE TABLE t AS SELECT 41 AS n")
	check(t, err)
	c := serve(t, state, "--warehouse", l.path("tables"))
	c.want("FROM t", "41")
	c.refuses("DELETE FROM t", "outside the warehouse")
	c.exec("CREATE OR REPLACE TABLE t AS SELECT n + 1 FROM t")
	c.want("FROM t", "42")

	cluster := startCluster(t, newLake(t), 0)
	check(t, os.RemoveAll(cluster.warehouse()))
	_, err = roost(t, []string{secret}, "worker", "--join", cluster.coordinator.Address())
	wantError(t, err, "cannot see the coordinator's warehouse")
}
