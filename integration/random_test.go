package integration

import (
	"flag"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	randomQueries = flag.Uint64("queries", 400, "how many random queries to compare")
	firstSeed     = flag.Uint64("seed", 0, "the seed of the first random query")
)

func TestGeneratedQueriesEqualOneKernel(t *testing.T) {
	l := newLake(t)
	l.writeGeneratedTables()
	l.settle()
	l.define()
	// Every table above the broadcast limit, some, and none.
	common := []string{"ROOST_DIVIDE_SIZE=0", "ROOST_THREADS=1", "ROOST_MAX_RUNNING=16"}
	locations := []string{
		startCluster(t, l, 3, append(common, "ROOST_BROADCAST_SIZE=0")...).coordinator.Location,
		startCluster(t, l, 2, append(common, "ROOST_BROADCAST_SIZE=1000")...).coordinator.Location,
		serve(t, l.dir, "--workers=5", "--proxy", "--divide-size=0", "--broadcast-size=600").location,
		serve(t, l.dir, "--workers=4", "--divide-size=0").location,
	}

	var mu sync.Mutex
	tiers := map[string]int{}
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
				tier := l.compareRandom(clients[seed%uint64(len(clients))], seed)
				mu.Lock()
				tiers[tier]++
				mu.Unlock()
			}
		})
	}
	running.Wait()
	t.Log(tiers)
	if all := int(*randomQueries); all >= 100 && (tiers["divided"]+tiers["partitioned"] < all/2 || tiers["partitioned"] < all/10 || tiers["invalid"] > all/20) {
		t.Error("too few queries ran on several workers")
	}
}

// compareRandom returns the tier that the query ran in, or "invalid" if one kernel refuses it.
func (l *lake) compareRandom(c *client, seed uint64) (tier string) {
	sql, ordered := generate(seed)
	want, err := l.answer(l.t.Context(), sql)
	if err != nil {
		l.t.Logf("seed %d is invalid: %.150v", seed, err)
		return "invalid"
	}
	plan, err := c.try("EXPLAIN " + sql)
	if err != nil {
		l.t.Errorf("seed %d: %s\n%v", seed, sql, err)
		return "failed"
	}
	got, err := c.try(sql)
	if err == nil {
		err = got.Diff(want, ordered)
	}
	if err != nil {
		l.t.Errorf("seed %d: %s\n%v\n%s", seed, sql, err, plan.Rows[0][0])
	}
	if tierOf(plan.Rows[0][0]) == "whole" {
		l.t.Logf("seed %d: %.200s", seed, plan.Rows[0][0])
	}
	return tierOf(plan.Rows[0][0])
}
