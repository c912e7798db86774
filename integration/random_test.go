package integration

import (
	"flag"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/kernel"
)

var (
	randomQueries = flag.Uint64("queries", 300, "how many random queries to compare")
	firstSeed     = flag.Uint64("seed", 0, "the seed of the first random query")
)

// planFeatures are the words by which EXPLAIN shows each way of spreading a query.
var planFeatures = []string{
	"divided by split", "divided by rows", "output by hash", "output by range", "in this task's ranges", "= this task",
	"read all of stage", "own part", "dynamic filter", "EXPORT_STATE",
}

func TestGeneratedQueriesEqualOneKernel(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.writeGeneratedTables()
	l.settle()
	l.define()
	// Every table above the broadcast limit, some, and none.
	common := []string{"ROOST_DIVIDE_SIZE=0", "ROOST_THREADS=1", "ROOST_MAX_RUNNING=16"}
	locations := []string{
		startCluster(t, l, 3, append(common, "ROOST_BROADCAST_SIZE=0")...).coordinator.Location,
		startCluster(t, l, 2, append(common, "ROOST_BROADCAST_SIZE=1500")...).coordinator.Location,
		serve(t, l.dir, "--workers=5", "--proxy", "--divide-size=0", "--broadcast-size=600").location,
		serve(t, l.dir, "--workers=4", "--divide-size=0").location,
	}

	// The last cluster reads parts of whole tables from its caches from the start.
	for _, table := range generatedTables {
		connect(t, locations[3], nil).query("CALL system.warm('" + table.name + "')")
	}

	var mu sync.Mutex
	tiers, features := map[string]int{}, map[string]int{}
	var next atomic.Uint64
	var running sync.WaitGroup
	for range 2 {
		var clients []*client
		for _, location := range locations {
			clients = append(clients, connect(t, location, nil))
		}
		running.Go(func() {
			for n := next.Add(1); n <= *randomQueries; n = next.Add(1) {
				seed := *firstSeed + n - 1
				plan := l.compareRandom(clients[seed%uint64(len(clients))], seed)
				mu.Lock()
				tiers[tierOf(plan)]++
				for _, feature := range planFeatures {
					if strings.Contains(plan, feature) {
						features[feature]++
					}
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	t.Log(tiers, features)
	if all := int(*randomQueries); all >= 100 && (tiers["divided"]+tiers["partitioned"] < all/2 || tiers["partitioned"] < all/10 || tiers["invalid"] > all/20) {
		t.Error("too few queries ran on several workers")
	} else if all >= 300 && len(features) < len(planFeatures) {
		t.Error("some kinds of plan did not occur")
	}
}

// compareRandom returns the query's plan. Its tier is "invalid" if one kernel refuses the query.
func (l *lake) compareRandom(c *client, seed uint64) (plan string) {
	sql, ordered := generate(seed)
	if valid, err := l.compare(c, sql, ordered); !valid {
		l.t.Logf("seed %d is invalid: %.150v", seed, err)
		return "Tier: invalid"
	} else if err != nil {
		l.t.Errorf("seed %d: %s\n%v", seed, sql, err)
		return "Tier: failed"
	}
	// Stages that the kernel refuses leave the answer right, but are a defect.
	if plan = c.explain(sql); strings.Contains(plan, "did not take") {
		l.t.Errorf("seed %d: %s\n%s", seed, sql, plan)
	}
	return plan
}

// compare returns how the cluster's answer differs from one kernel's, or why that kernel has none.
func (l *lake) compare(c *client, sql string, ordered bool) (valid bool, _ error) {
	want, err := l.answer(l.t.Context(), sql)
	if err != nil {
		return false, err
	}
	got, err := c.try(sql)
	if err == nil {
		if err = got.Diff(want, ordered); err != nil && l.optimizerIsWrong(sql, got, ordered) {
			l.t.Logf("one kernel agrees only with its optimizer off: %s", sql)
			err = nil
		}
	}
	return true, err
}

// optimizerIsWrong asks a second kernel, which does little but push filters down.
func (l *lake) optimizerIsWrong(sql string, got *answer.Answer, ordered bool) bool {
	plain := &lake{l.t, l.dir, must(kernel.Open(l.t.Context(), kernel.Options{Dirs: []string{l.dir}, Planning: true}))}
	defer plain.kernel.Close()
	plain.define()
	want, err := plain.answer(l.t.Context(), sql)
	return err == nil && got.Diff(want, ordered) == nil
}
