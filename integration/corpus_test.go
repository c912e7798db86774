//go:build drivers && corpus

package integration

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/tpc"
)

func corpus(t *testing.T, name string) string {
	root := os.Getenv("ROOST_CORPUS")
	if !filepath.IsAbs(root) {
		t.Fatal("set ROOST_CORPUS to the absolute path of the outside test data")
	}
	return filepath.Join(root, name)
}

func TestParquetCorpus(t *testing.T) {
	pytest(t, startCluster(t, lakeIn(t, corpus(t, "parquet")), 2, administrator...), "python/test_corpus.py")
}

// unlikeTheirSQL are the plans that must not give their SQL's answer, with the reason.
var unlikeTheirSQL = map[string]string{
	"duckdb/function/datetime/add_intervals": "its constant is six hours of microseconds cut to 32 bits",
	"datafusion/relation/fetch/fetch":        "it lacks the FETCH of its SQL",
}

func TestSubstraitCorpus(t *testing.T) {
	type site struct {
		*lake
		client *client
	}
	sites := map[bool]site{}
	for small, scale := range map[bool]float64{false: 0.1, true: 0.0001} {
		l, _ := tpcLake(t, tpc.H, scale, 2<<20)
		l.write("t/rows.parquet", "SELECT nullif(range % 7, 6) AS a, nullif(range % 5, 4) AS b, [true, false, NULL][range % 3 + 1] AS c, [true, false, NULL][range // 3 % 3 + 1] AS d FROM range(60)")
		l.define()
		sites[small] = site{l, startCluster(t, l, 3, smallThresholds...).client()}
	}
	passed, benchmarks := 0, 0
	for _, producer := range []string{"isthmus", "duckdb", "datafusion"} {
		for _, p := range must(tpc.ReadPlans(corpus(t, "substrait/"+producer+".jsonl"))) {
			name := producer + "/" + p.Name
			s := sites[slices.ContainsFunc(slices.Collect(maps.Values(p.Tables)), func(data string) bool { return strings.HasSuffix(data, "_small") })]
			want, err := s.answer(t.Context(), strings.ReplaceAll(p.SQL, "approx_distinct(", "approx_count_distinct("))
			if err != nil {
				t.Errorf("%s: its SQL: %v", name, err)
				continue
			}
			got, err := s.client.tryPlan(p.Encoded(), nil)
			if err == nil {
				err = got.DiffValues(want, strings.Contains(strings.ToUpper(p.SQL), "ORDER BY"))
			}
			switch reason := unlikeTheirSQL[name]; {
			case err == nil && reason != "":
				t.Errorf("%s gives its SQL's answer, but is listed because %s", name, reason)
			case err != nil && reason == "":
				t.Errorf("%s: %v", name, err)
			case err == nil:
				passed++
				if strings.Contains(name, "isthmus/integration/tpch") {
					benchmarks++
				}
			}
		}
	}
	if t.Logf("%d plans give their SQL's answer", passed); benchmarks != 21 {
		t.Errorf("%d of Isthmus's 21 TPC-H plans passed", benchmarks)
	}
}
