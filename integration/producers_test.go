//go:build drivers

package integration

import (
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/roost-sql/roost/internal/tpc"
)

// smallThresholds make every tier run on little data.
var smallThresholds = []string{"ROOST_SPLIT_SIZE=512KB", "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=4MB", "ROOST_THREADS=1"}

func TestDriversSendBenchmarkPlansOfRealProducers(t *testing.T) {
	l, _ := tpcLake(t, tpc.H, 0.1, 2<<20)
	c := startCluster(t, l, 3, smallThresholds...).client()
	for producer, count := range map[string]int{"datafusion": 22, "ibis": 20} {
		plans, err := tpc.Produce(t.Context(), python, "python/producers.py", producer, l.dir, filepath.Join(t.TempDir(), "plans"))
		if check(t, err); len(plans) != count {
			t.Errorf("%s made %d plans, want %d", producer, len(plans), count)
		}
		for _, p := range plans {
			got, err := c.tryPlan(p.Encoded(), nil)
			if err == nil {
				err = got.DiffValues(must(l.answer(t.Context(), p.SQL)), true)
			}
			if err != nil {
				t.Errorf("%s, %s: %v", producer, p.Name, err)
			} else if why := l.undivided(c.explain("SUBSTRAIT '" + base64.StdEncoding.EncodeToString(p.Encoded()) + "'")); why != "" {
				t.Errorf("%s, %s: %s", producer, p.Name, why)
			}
		}
	}
}

func TestDriversSendPlansOfRealProducers(t *testing.T) {
	l := newLake(t)
	for part, rows := range []string{"range(0, 40)", "range(40, 80)", "range(80, 120)"} {
		l.write("t/"+string(rune('a'+part))+".parquet", `SELECT range AS id, nullif(range % 7 - 2, 4)::INTEGER AS a, (range % 5)::UINTEGER AS u,
			['ab', ' Bc%', NULL, 'éa_'][range % 4 + 1] AS s, DATE '2023-12-20' + range::INTEGER AS d, (range * 1.37 - 20)::DECIMAL(15,2) AS m,
			range / 8 - 3 AS f, TIMESTAMP '2024-02-28 22:30:15.25' + to_hours(range) AS ts, [range, 1] AS l, {'x': range % 3} AS st FROM `+rows)
	}
	l.write("o/a.parquet", "SELECT nullif(range % 4, 3)::INTEGER AS k, range AS w FROM range(6)")
	pytest(t, startCluster(t, l, 3, append(smallThresholds, administrator...)...), "python/test_substrait.py")
}
