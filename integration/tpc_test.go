package integration

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/tpc"
)

// tpcLake generates a suite's tables, each in files of about fileBytes.
func tpcLake(t *testing.T, suite tpc.Suite, scale float64, fileBytes int64) (l *lake, queries []string) {
	dir := filepath.Join(must(filepath.EvalSymlinks(t.TempDir())), "lake")
	check(t, suite.Generate(t.Context(), dir, scale, fileBytes))
	l = lakeIn(t, dir)
	l.define()
	l.settle()
	return l, must(suite.Queries(t.Context()))
}

func (l *lake) bytesOf(table string) (bytes int64) {
	for _, file := range must(os.ReadDir(l.path(table))) {
		bytes += must(file.Info()).Size()
	}
	return bytes
}

var scanLine = regexp.MustCompile(`scan roost\.main\.(\w+) (whole|divided)`)

// undivided says why a plan does not divide its largest table, or returns "".
func (l *lake) undivided(plan string) string {
	if tierOf(plan) == "whole" {
		return strings.SplitN(plan, "\n", 2)[0]
	}
	scans := scanLine.FindAllStringSubmatch(plan, -1)
	largest := slices.MaxFunc(scans, func(a, b []string) int { return int(l.bytesOf(a[1]) - l.bytesOf(b[1])) })[1]
	if slices.ContainsFunc(scans, func(scan []string) bool { return scan[1] == largest && scan[2] == "whole" }) {
		return "reads " + largest + " whole"
	}
	return ""
}

var everySize = flag.Bool("every-size", false, "run TPC-DS on one and two workers too")

func TestBenchmarkQueriesEqualOneKernel(t *testing.T) {
	for _, suite := range []struct {
		name    string
		suite   tpc.Suite
		queries int
		// undivided are the queries that need not divide their largest table on five workers, with the reason.
		undivided map[int]string
	}{
		{"TPC-H", tpc.H, 22, map[int]string{}},
		{"TPC-DS", tpc.DS, 99, map[int]string{41: "its one table, item, is within the broadcast limit"}},
	} {
		t.Run(suite.name, func(t *testing.T) {
			l, queries := tpcLake(t, suite.suite, 0.1, 2<<20)
			if len(queries) != suite.queries {
				t.Fatalf("found %d queries", len(queries))
			}
			expected := make([]*answer.Answer, len(queries))
			for i, sql := range queries {
				expected[i] = must(l.answer(t.Context(), sql))
			}
			pass := func(c *client, state string) (cache, source int64) {
				return c.reads(func() {
					for i, sql := range queries {
						got, err := c.try(sql)
						if err == nil {
							err = got.Diff(expected[i], true)
						}
						if err != nil {
							t.Errorf("Q%d, %s: %v", i+1, state, err)
						}
					}
				})
			}

			// The data is a thirtieth of the benchmark's, and so are the sizes at which plans change.
			for workers, broadcast := range map[int]string{1: "8MB", 2: "8MB", 5: "512KB"} {
				if suite.suite == tpc.DS && workers < 5 && !*everySize {
					continue
				}
				env := []string{"ROOST_SPLIT_SIZE=512KB", "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=" + broadcast, "ROOST_THREADS=1"}
				c := startCluster(t, l, workers, env...).client()
				if _, source := pass(c, fmt.Sprintf("%d workers, cold and while the cache fills", workers)); source == 0 {
					t.Error("the first pass read nothing from the source")
				}
				c.awaitFills()
				if cache, source := pass(c.withoutReuse(), fmt.Sprintf("%d workers, warm", workers)); cache == 0 || source > cache/10 {
					t.Errorf("the warm pass on %d workers read %d splits from the cache and %d from the source", workers, cache, source)
				}
				if workers < 5 {
					continue
				}
				for i, sql := range queries {
					if why := l.undivided(c.explain(sql)); why != "" && suite.undivided[i+1] == "" {
						t.Errorf("Q%d does not divide its largest table: %s", i+1, why)
					} else if why != "" {
						t.Logf("Q%d %s: %s", i+1, why, suite.undivided[i+1])
					}
				}
			}
		})
	}
}

var readLine = regexp.MustCompile(`(?m)^ +(?:worker (\S+):|read roost\.main\.(\w+): ([\d,]+) rows)`)

func TestLargeJoinsShareOutBothTables(t *testing.T) {
	l, queries := tpcLake(t, tpc.H, 0.1, 256<<10)
	limit := fmt.Sprint("ROOST_BROADCAST_SIZE=", l.bytesOf("orders")/2)
	c := startCluster(t, l, 4, limit, "ROOST_DIVIDE_SIZE=256KB", "ROOST_THREADS=1").client().withoutReuse()
	rows := map[string]int64{}
	for _, table := range []string{"lineitem", "orders"} {
		rows[table] = number(textOf(c.query("SELECT count(*) FROM " + table)))
	}
	for _, q := range []int{3, 9, 18, 21} {
		l.agree(c, queries[q-1])
		// A query may scan a table more than once, each time in the same shares.
		worker, scans := "", 0
		for _, line := range readLine.FindAllStringSubmatch(c.explain("ANALYZE "+queries[q-1]), -1) {
			if line[1] != "" {
				worker = line[1]
			} else if all := rows[line[2]]; all > 0 {
				if scans++; 10*number(strings.ReplaceAll(line[3], ",", "")) > 4*all {
					t.Errorf("Q%d: worker %s read %s of the %d rows of %s", q, worker, line[3], all, line[2])
				}
			}
		}
		if scans < 8 {
			t.Errorf("Q%d has only %d scans of lineitem and orders", q, scans)
		}
	}

	// What a worker has cached of a table is what it loses when that is flushed.
	c.awaitFills()
	for table := range rows {
		before := c.figures("cache_bytes")
		c.query("CALL system.flush('" + table + "')")
		cached, all := c.figures("cache_bytes"), int64(0)
		for worker, after := range cached {
			cached[worker] = before[worker] - after
			all += cached[worker]
		}
		if most := slices.Max(slices.Collect(maps.Values(cached))); all == 0 || 10*most > 4*all {
			t.Errorf("the workers cached these bytes of %s: %v", table, cached)
		}
	}
}
