package integration

import (
	"path/filepath"
	"testing"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/tpc"
)

func TestBenchmarkQueriesEqualOneKernel(t *testing.T) {
	for _, suite := range []struct {
		name    string
		suite   tpc.Suite
		scale   float64
		queries int
	}{
		{"TPC-H", tpc.H, 0.1, 22},
		{"TPC-DS", tpc.DS, 0.1, 99},
	} {
		t.Run(suite.name, func(t *testing.T) {
			dir := filepath.Join(must(filepath.EvalSymlinks(t.TempDir())), "lake")
			check(t, suite.suite.Generate(t.Context(), dir, suite.scale, 2<<20))
			l := lakeIn(t, dir)
			l.define()
			queries := must(suite.suite.Queries(t.Context()))
			if len(queries) != suite.queries {
				t.Fatalf("found %d queries", len(queries))
			}
			expected := make([]*answer.Answer, len(queries))
			for i, sql := range queries {
				expected[i] = must(l.answer(t.Context(), sql))
			}
			l.settle()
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

			uncached := startCluster(t, l, 3, "ROOST_SPLIT_SIZE=512KB", "ROOST_CACHE_SIZE=0").client()
			if cache, source := pass(uncached, "cold"); cache != 0 || source == 0 {
				t.Errorf("the cold pass read %d splits from the cache and %d from the source", cache, source)
			}
			c := startCluster(t, l, 3, "ROOST_SPLIT_SIZE=512KB").client()
			pass(c, "while the cache fills")
			c.awaitFills()
			if cache, source := pass(c, "warm"); cache == 0 || source != 0 {
				t.Errorf("the warm pass read %d splits from the cache and %d from the source", cache, source)
			}
		})
	}
}
