package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/answer"
)

// A reply is a FlightInfo with what its app_metadata says.
type reply struct {
	*flight.FlightInfo `json:"-"`
	ETag, Cache        string
	NotModified        bool `json:"not_modified"`
}

func ask(t testing.TB, c *flightsql.Client, sql string, headers ...string) (r reply) {
	t.Helper()
	info, err := c.Execute(metadata.AppendToOutgoingContext(t.Context(), headers...), sql)
	check(t, err)
	check(t, json.Unmarshal(info.AppMetadata, &r))
	r.FlightInfo = info
	return r
}

func (r reply) rows(t testing.TB, c *flightsql.Client) *answer.Answer {
	all := &answer.Answer{}
	for _, endpoint := range r.Endpoint {
		part := must(fetch(t.Context(), c, endpoint.Ticket))
		all.Schema, all.Rows = part.Schema, append(all.Rows, part.Rows...)
	}
	return all
}

// wantCache reads a query's result to its end, and checks where it came from.
func wantCache(t testing.TB, c *flightsql.Client, want, sql string, headers ...string) (etag, rows string) {
	t.Helper()
	r := ask(t, c, sql, headers...)
	if r.Cache != want {
		t.Errorf("%s was a %s, want a %s", sql, r.Cache, want)
	}
	return r.ETag, textOf(r.rows(t, c))
}

func reuseLake(t *testing.T) *lake {
	l := newLake(t)
	l.numbered("t", 4, 20000)
	l.write("u/1.parquet", "SELECT 1 AS id, TIMESTAMPTZ '2024-01-01 23:00:00Z' AS at")
	l.settle()
	return l
}

func TestRepeatsAreRecognised(t *testing.T) {
	l := reuseLake(t)
	client := serve(t, l.dir, "--workers=2", "--divide-size=0")
	c := dial(t, client.location)
	const sql = "SELECT count(*) AS n FROM t WHERE id < 100"
	etag, _ := wantCache(t, c, "miss", sql)

	t.Run("in other words", func(t *testing.T) {
		cache, source := client.reads(func() {
			for _, same := range []string{sql, "select COUNT(*) as n\nfrom T -- note\nwhere id<100;", "SELECT count(*) AS n FROM roost.main.t AS x WHERE x.id < 100"} {
				if again, rows := wantCache(t, c, "hit", same); again != etag || rows != "100" {
					t.Errorf("%s has the etag %s and the rows %s", same, again, rows)
				}
			}
		})
		if cache+source != 0 {
			t.Errorf("repeats read %d splits", cache+source)
		}
	})
	t.Run("whatever the case of a date's part", func(t *testing.T) {
		wantCache(t, c, "miss", `SELECT extract(year FROM "at") AS y FROM u`)
		wantCache(t, c, "hit", `SELECT EXTRACT(YEAR FROM "at") AS y FROM u`)
	})
	t.Run("not near misses", func(t *testing.T) {
		for near, want := range map[string]string{
			strings.Replace(sql, "<", "<=", 1): "101", strings.Replace(sql, "AS n", "AS N", 1): "100", strings.Replace(sql, "FROM t", "FROM u", 1): "1",
			"SELECT 'a' FROM u": "a", "SELECT 'A' FROM u": "A",
		} {
			if other, rows := wantCache(t, c, "miss", near); other == etag || rows != want {
				t.Errorf("%s has the etag %s and the rows %s", near, other, rows)
			}
		}
	})
	t.Run("not in another zone", func(t *testing.T) {
		for range 2 {
			for zone, want := range map[string]string{"UTC": "1,1", "Asia/Tokyo": "2,1"} {
				zoned := connect(t, client.location, nil)
				zoned.setOption("time_zone", zone)
				zoned.want(`SELECT day("at"), count(*) FROM u GROUP BY 1`, want)
			}
		}
	})
	t.Run("not with another type of parameter", func(t *testing.T) {
		for range 2 {
			for dataType, want := range map[arrow.DataType]string{arrow.PrimitiveTypes.Int32: "1", arrow.PrimitiveTypes.Float64: "1.0"} {
				schema := arrow.NewSchema([]arrow.Field{{Name: "p", Type: dataType}}, nil)
				values, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"p": 1}]`))
				check(t, err)
				if got := textOf(must(client.tryWith("SELECT max(id * ?)::VARCHAR FROM u", values))); got != want {
					t.Errorf("a parameter of type %s gave %s", dataType, got)
				}
			}
		}
	})
	t.Run("not if they vary", func(t *testing.T) {
		for _, varying := range []string{
			"random()", "uuid()", "now()", "current_timestamp", "ago(INTERVAL 1 DAY)", "localtime", "(SELECT sum(id) FROM t USING SAMPLE 5)",
			"list_transform([1], lambda x: random())",
		} {
			sql := "SELECT max(" + varying + ")::VARCHAR FROM u"
			etag, rows := wantCache(t, c, "miss", sql)
			if again, other := wantCache(t, c, "miss", sql); again == etag || other == rows {
				t.Errorf("%s gave %s twice, or its etag", varying, rows)
			}
		}
		for _, slow := range []string{"current_date", "today()", "age(TIMESTAMP '2020-01-01')"} {
			wantCache(t, c, "miss", "SELECT "+slow+" FROM u")
			wantCache(t, c, "miss", "SELECT "+slow+" FROM u")
		}
	})
	t.Run("unless the client says so", func(t *testing.T) {
		if cache, source := client.reads(func() { wantCache(t, c, "bypass", sql, "cache-control", "no-cache") }); cache+source == 0 {
			t.Error("no-cache read no split")
		}
	})
	t.Run("by their etag, until the table changes", func(t *testing.T) {
		if r := ask(t, c, sql, "if-none-match", `"other", "`+etag+`"`); !r.NotModified || len(r.Endpoint) != 0 || r.ETag != etag {
			t.Errorf("got %+v", r)
		}
		l.write("t/more.parquet", "SELECT 5::BIGINT AS id")
		if again, rows := wantCache(t, c, "miss", sql, "if-none-match", etag); again == etag || rows != "101" {
			t.Errorf("got the etag %s and the rows %s", again, rows)
		}
	})
}

func TestQueriesInFlightRunOnce(t *testing.T) {
	l := reuseLake(t)
	for _, workers := range []string{"--workers=1", "--workers=2"} {
		client := serve(t, l.dir, workers, "--divide-size=0")
		for sql, want := range map[string]string{
			"SELECT count(DISTINCT hash(id, range)) FROM t, range(30)":      "2400000",
			"SELECT count(*) FROM t, range(200) WHERE hash(id, range) <> 1": "16000000",
		} {
			cache, source := client.reads(func() {
				var running sync.WaitGroup
				for range 6 {
					own := connect(t, client.location, nil)
					running.Go(func() { own.want(sql, want) })
				}
				running.Wait()
			})
			if cache+source != 4 {
				t.Errorf("%s: six times %s read %d splits", workers, sql, cache+source)
			}
		}
	}
}

func TestOneWaiterTakesOverFromAClientThatLeaves(t *testing.T) {
	l := reuseLake(t)
	const endless = "SELECT max(hash(id, range)) FROM t, range(1000000000000)"
	// On one worker they wait there, and on two in the coordinator.
	for workers := int64(1); workers <= 2; workers++ {
		client := serve(t, l.dir, fmt.Sprint("--workers=", workers), "--divide-size=0", "--max-running=8")
		c := dial(t, client.location)
		var running sync.WaitGroup
		var leave []context.CancelFunc
		for range 4 {
			ctx, cancel := context.WithCancel(t.Context())
			leave = append(leave, cancel)
			running.Go(func() {
				if info, err := c.Execute(ctx, endless); err == nil {
					_, _ = fetch(ctx, c, info.Endpoint[0].Ticket)
				}
			})
			eventually(t, "the query runs", func() bool { return client.total("running_tasks") > 0 })
		}
		for _, cancel := range leave {
			time.Sleep(300 * time.Millisecond) // for any stampede to show
			eventually(t, "the query runs once", func() bool { tasks := client.total("running_tasks"); return tasks > 0 && tasks <= workers })
			cancel()
		}
		running.Wait()
		eventually(t, "the work has stopped", func() bool { return client.total("running_tasks") == 0 })
	}
}

// JDBC cannot cancel before it has an endpoint.
func TestFragmentsDoNotHoldBackTheEndpoint(t *testing.T) {
	client := serve(t, reuseLake(t).dir, "--divide-size=0")
	const endless = "SELECT max(hash(id, range)) FROM t, range(1000000000000)"
	if plan := client.explain(endless); !strings.Contains(plan, "kept as a fragment") {
		t.Fatal(plan)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err := dial(t, client.location).Execute(ctx, endless)
	check(t, err)
}

func TestWindowsOnLocalTimes(t *testing.T) {
	l := newLake(t)
	// Oslo's clocks skip from 02:00 to 03:00 that night, so its 02:30 is after its 03:00.
	for i, minutes := range []string{"0, 60", "100, 150, 180", "300, 360"} {
		l.write(fmt.Sprintf("t/%d.parquet", i), "SELECT TIMESTAMP '2024-03-31' + to_minutes(unnest(["+minutes+"])) AS ts")
	}
	l.settle()
	client := serve(t, l.dir, "--divide-size=0")
	client.setOption("time_zone", "Europe/Oslo")
	client.want("SELECT count(ts) FROM t WHERE ts < TIMESTAMP '2024-04-01'", "7")
	client.wantReads("SELECT count(ts) FROM t WHERE ts < TIMESTAMP '2024-04-02'", 0, 0)
	client.want("SELECT count(ts) FROM t WHERE ts < TIMESTAMPTZ '2024-03-31 01:45:00Z'", "5")
	client.want("SELECT count(ts) FROM t WHERE ts < TIMESTAMPTZ '2024-03-31 01:15:00Z'", "4")
}

func TestOnlyWholeResultsAreReused(t *testing.T) {
	l := reuseLake(t)
	client := serve(t, l.dir, "--spool-size=1MB")
	for range 2 {
		client.refuses("SELECT CASE WHEN id < 79999 THEN text ELSE text::INTEGER::VARCHAR END FROM t", "Could not convert")
	}
	const large = "SELECT id, text FROM t, range(12)"
	ctx, abandon := context.WithCancel(t.Context())
	reader := must(client.open(ctx, large))
	reader.Next()
	abandon()
	reader.Release()
	for range 2 {
		if rows := len(client.query(large).Rows); rows != 960000 {
			t.Errorf("got %d rows after an abandoned read", rows)
		}
	}
}

func TestLargeResultsOutliveRestartsButNotDamage(t *testing.T) {
	l := reuseLake(t)
	cluster := startCluster(t, l, 1)
	c := dial(t, cluster.coordinator.Location)
	const sql = "FROM t ORDER BY id"
	_, want := wantCache(t, c, "miss", sql)
	ask(t, c, sql).rows(t, c) // a large result may be kept only from its second time
	cluster.restart()
	c = dial(t, cluster.coordinator.Location)
	for _, damage := range []func(path string) error{
		func(path string) error { return os.Truncate(path, must(os.Stat(path)).Size()-16) },
		func(path string) error {
			content := must(os.ReadFile(path))
			content[len(content)-1000] ^= 1
			return os.WriteFile(path, content, 0o600)
		},
		os.Remove,
	} {
		_, kept := wantCache(t, c, "hit", sql)
		check(t, damage(must(filepath.Glob(filepath.Join(cluster.state, "cache/*/results/*.result")))[0]))
		if _, again := wantCache(t, c, "miss", sql); kept != want || again != want {
			t.Error("the rows differ")
		}
		ask(t, c, sql).rows(t, c)
	}
}

func TestFloodSparesHotResults(t *testing.T) {
	l := reuseLake(t)
	client := serve(t, l.dir, "--result-cache-size=16MB")
	c := dial(t, client.location)
	hot := []string{"SELECT max(text) FROM t", "SELECT text FROM t"}
	for _, sql := range hot {
		wantCache(t, c, "miss", sql)
		ask(t, c, sql).rows(t, c)
		wantCache(t, c, "hit", sql)
	}
	flood := func(i int) string { return fmt.Sprintf("SELECT text FROM t WHERE id < %d", []int{4000, 25000}[i%2]+i) }
	for i := range 30 {
		wantCache(t, c, "miss", flood(i))
	}
	for _, sql := range hot {
		wantCache(t, c, "hit", sql)
	}
	wantCache(t, c, "miss", flood(0))
	wantCache(t, c, "miss", flood(1))
	client.query("CALL system.flush('t')")
	if bytes := client.total("result_cache_bytes") + client.total("fragment_cache_bytes"); bytes != 0 {
		t.Errorf("%d bytes outlasted the flush", bytes)
	}
}

func TestNewDataCostsOnlyItsShare(t *testing.T) {
	l, spare := newLake(t), newLake(t)
	l.numbered("t", 20, 1000)
	l.write("kinds/1.parquet", "SELECT range AS file, range % 3 AS kind FROM range(30)")
	for i := 20; i < 26; i++ {
		spare.write(fmt.Sprint(i, "/1.parquet"), fmt.Sprintf("SELECT 1000 * %[1]d + range AS id, %[1]d AS file, 'new' AS text FROM range(10)", i))
	}
	spare.settle()
	clients := []*client{serve(t, l.dir, "--divide-size=0"), serve(t, l.dir, "--divide-size=0", "--workers=2", "--broadcast-size=4KB")}
	// On two workers a split may move as the table grows, so only the usual cost is fixed.
	wantSplits := func(usual int64, rounds int, query func(round int) string) {
		t.Helper()
		read := make([][]int64, len(clients))
		for round := range rounds {
			sql := query(round)
			for i, client := range clients {
				cache, source := client.reads(func() { l.agree(client, sql) })
				read[i] = append(read[i], cache+source)
			}
		}
		if slices.Max(read[0][2:]) > usual || slices.Min(read[1][1:]) > usual {
			t.Errorf("%s read %v splits", query(0), read)
		}
	}
	wantSplits(4, 6, func(round int) string {
		return fmt.Sprintf("SELECT count(*), sum(id) FROM t WHERE id >= %d AND id < %d", 700+400*round, 15700+400*round)
	})
	// Each worker reads kinds.
	wantSplits(3, 7, func(round int) string {
		if round > 0 {
			check(t, os.Rename(spare.path(fmt.Sprint(19+round)), l.path(fmt.Sprint("t/z", round))))
		}
		return "SELECT kind, avg(id), max(text) FROM t JOIN kinds USING (file) GROUP BY 1"
	})
}

func TestQueryThatComesBackStaysOnOneWorker(t *testing.T) {
	l, spare := newLake(t), newLake(t)
	l.numbered("t", 8, 1000)
	for i := range 3 {
		spare.write(fmt.Sprint(i, "/1.parquet"), "SELECT range AS id, 8 AS file, 'new' AS text FROM range(10)")
	}
	spare.settle()
	client := serve(t, l.dir, "--divide-size=0", "--workers=3")
	const sql = "SELECT id % 7, avg(id), max(text) FROM t GROUP BY 1"
	l.agree(client, sql)
	for i, want := range []int64{9, 1, 1} {
		check(t, os.Rename(spare.path(fmt.Sprint(i)), l.path(fmt.Sprint("t/z", i))))
		if cache, source := client.reads(func() { l.agree(client, sql) }); cache+source != want {
			t.Errorf("after append %d, %d splits were read", i+1, cache+source)
		}
	}
}
