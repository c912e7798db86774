//go:build drivers

package integration

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestDriversOfOurOwnAndOfArrow15(t *testing.T) {
	t.Parallel()
	const rows = 60000
	l := newLake(t)
	l.numbered("t", 6, rows/6)
	// The notebook reads these columns of TPC-H.
	l.write("lineitem.parquet", "SELECT ['RAIL', 'AIR'][range % 2 + 1] AS l_shipmode, range AS l_quantity, range AS l_extendedprice, 0.05 AS l_discount FROM range(100)")
	l.write("orders.parquet", "SELECT '1-URGENT' AS o_orderpriority")
	l.settle()
	c := startSecuredCluster(t, l)

	t.Run("Python, pandas, Polars and the notebook", func(t *testing.T) {
		installed := t.TempDir()
		run(t, nil, python, "-m", "pip", "install", "--quiet", "--no-index", "--no-build-isolation", "--no-deps", "--target", installed, "../clients/python")
		env := append(c.node.env(), "PYTHONPATH="+installed, "ROOST_URI="+c.coordinator.Location, "ROOST_TLS_CA="+c.authority.certificate,
			"CAROL_CERT="+c.carol.certificate, "CAROL_KEY="+c.carol.key, "TOM_TOKEN="+c.token)
		if out := run(t, env, python, "-B", "-m", "pytest", "-q", "--tb=short", "../clients/python/tests"); !t.Failed() {
			t.Log(out)
		}
	})

	t.Run("Arrow 15 for Go", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "arrow15")
		run(t, nil, "go", "build", "-C", "arrow15", "-o", program, ".")
		want := make([]string, rows)
		for id := range want {
			want[id] = fmt.Sprintf("%d,x%[1]d,2024-01-02", id)
		}
		slices.Sort(want)
		for _, protocol := range []string{"flight", "flightsql"} {
			got := strings.Fields(run(t, nil, program, protocol, c.coordinator.Address(), c.authority.certificate, "SELECT id, 'x' || id, DATE '2024-01-02' FROM t"))
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Errorf("%s gave %d rows, beginning with %q", protocol, len(got), got[:min(len(got), 3)])
			}
		}
	})
}
