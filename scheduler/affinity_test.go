package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func randomTable(random *rand.Rand, splits int) []item {
	items := make([]item, splits)
	for i := range items {
		items[i] = item{fmt.Sprint(random.Uint64()), 900 + random.Int64N(200)}
	}
	return items
}

func randomWorkers(random *rand.Rand, count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = fmt.Sprintf("%03d-%x", i, random.Uint64())
	}
	return ids
}

func owners(items []item, workers []string) []string {
	owners := make([]string, len(items))
	for i, p := range prefer(items, workers) {
		owners[i] = workers[p.first]
	}
	return owners
}

func movedShare(before, after []string) float64 {
	moved := 0
	for i := range before {
		if before[i] != after[i] {
			moved++
		}
	}
	return float64(moved) / float64(len(before))
}

func TestNewWorkerTakesOnlyItsShare(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		items, workers := randomTable(random, 6+random.IntN(200)), randomWorkers(random, 4)
		before, after := owners(items, workers[:3]), owners(items, workers)
		for i := range items {
			if before[i] != after[i] && after[i] != workers[3] {
				t.Fatal("a split moved between two old workers")
			}
		}
		if moved := movedShare(before, after); moved == 0 || moved > 0.35 {
			t.Fatalf("%.0f%% of %d splits moved", 100*moved, len(items))
		}
	}
}

func TestSharesAreEven(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		items, workers := randomTable(random, 1+random.IntN(300)), randomWorkers(random, 2+random.IntN(12))
		loads, total := make([]int64, len(workers)), int64(0)
		for i, p := range prefer(items, workers) {
			loads[p.first] += items[i].bytes
			total += items[i].bytes
			if p.first == p.second {
				t.Fatal("both preferred workers are the same")
			}
		}
		if fair := total / int64(len(workers)); slices.Max(loads) > fair+2*1100 {
			t.Fatalf("the shares are %v, and a fair one is %d", loads, fair)
		}
	}
}

func TestPlacementSurvivesChange(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	var appended, lost float64
	const trials = 50
	for range trials {
		items, workers := randomTable(random, 202), randomWorkers(random, 5)
		before := owners(items[:200], workers)
		appended += movedShare(before, owners(items, workers)) / trials
		lost += movedShare(before, owners(items, workers[1:])) / trials
	}
	// The least possible are 0 and 0.2.
	if appended > 0.04 || lost > 0.3 {
		t.Errorf("two new files moved %.3f of the splits, and losing the oldest of five workers %.3f", appended, lost)
	}
}

func TestSmallTablesSpreadOut(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	workers := randomWorkers(random, 4)
	for _, bytes := range []int64{0, 1, 1000} {
		tables := map[string]int{}
		for range 400 {
			tables[owners([]item{{fmt.Sprint(random.Uint64()), bytes}}, workers)[0]]++
		}
		for _, worker := range workers {
			if tables[worker] < 60 {
				t.Errorf("of 400 tables of one split, the workers got %v", tables)
			}
		}
	}
}

func TestBusyFallback(t *testing.T) {
	free, loaded, busy := Member{}, Member{Running: 2}, Member{Running: 9, Busy: true}
	for _, c := range []struct {
		members   []Member
		worker    int
		cacheable bool
	}{
		{[]Member{loaded, free, free, free}, 0, true},
		{[]Member{busy, loaded, free, free}, 1, true},
		{[]Member{busy, busy, loaded, free}, 3, false},
		{[]Member{busy, busy, busy, {Running: 4, Busy: true}}, 0, true},
	} {
		if worker, cacheable := choose(preference{first: 0, second: 1}, c.members); worker != c.worker || cacheable != c.cacheable {
			t.Errorf("%+v: got worker %d, cacheable = %v", c.members, worker, cacheable)
		}
	}
}
