package integration

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

var mixSteps = flag.Int("steps", 300, "how many queries, changes and faults to mix, on each cluster")

// A mix changes a lake and its cluster between queries.
type mix struct {
	*rand.Rand
	lake, spare *lake
	cluster     *cluster
	client      *client
	// present has, by table and folder, the spare that is there now. Moving a folder leaves
	// its file old enough to be cached at once, which writing one would not.
	present [][]int
	// counts has each kind of step, and what the caches of the workers that were killed had saved.
	counts map[string]int64
	// views are the definitions of v0, v1 and so on, and last is the last query that was near one.
	views [mixViews]rollup
	last  rollup
}

const mixFolders, mixSpares = 5, 12

func TestAnswersSurviveChangesAndFaults(t *testing.T) {
	t.Parallel()
	for _, workers := range []int{1, 3} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			m := newMix(t, workers)
			for step := 0; step < *mixSteps && !t.Failed(); step++ {
				m.step(step)
			}
			m.countReuse()
			t.Log(m.counts)
			if queries := m.counts["query"]; m.counts["results_reused"] < queries/20 || m.counts["splits_from_fragments"] < queries/20 {
				t.Error("too little came from the caches")
			}
			for _, use := range mixUses {
				if m.counts[use] <= m.counts["near a view"]/100 {
					t.Errorf("too few plans said %q", use)
				}
			}
		})
	}
}

func newMix(t *testing.T, workers int) *mix {
	m := &mix{Rand: rand.New(rand.NewPCG(*firstSeed, uint64(workers))), lake: newLake(t), spare: newLake(t), counts: map[string]int64{}}
	m.lake.writeGeneratedTables()
	for i, table := range generatedTables[:3] {
		m.present = append(m.present, slices.Repeat([]int{-1}, mixFolders))
		for spare := range mixSpares {
			m.spare.write(fmt.Sprintf("%s%d/data.parquet", table.name, spare), generatedRows(i, table.files+spare))
		}
	}
	m.spare.settle()
	m.lake.define()
	// The result cache is small enough to evict.
	m.cluster = startCluster(t, m.lake, workers, "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=1500", "ROOST_THREADS=1", "ROOST_RESULT_CACHE_SIZE=1500KB")
	m.client = m.cluster.client()
	m.createManaged()
	return m
}

func (m *mix) step(number int) {
	table, folder, kind := m.IntN(len(m.present)), m.IntN(mixFolders), "query"
	name := generatedTables[table].name
	switch chance := m.IntN(1000); {
	case chance < 40:
		kind = "append or replace"
		m.remove(table, folder)
		if spare := m.IntN(mixSpares); !slices.Contains(m.present[table], spare) {
			m.present[table][folder] = spare
			check(m.lake.t, os.Rename(m.spare.path(fmt.Sprint(name, spare)), m.lake.path(fmt.Sprint(name, "/", folder))))
		}
	case chance < 55:
		kind = "delete"
		m.remove(table, folder)
	case chance < 65:
		kind = "overwrite"
		m.lake.write(fmt.Sprintf("%s/part-%d.parquet", name, folder%3), generatedRows(table, m.IntN(20)))
	case chance < 72:
		kind = "flush"
		m.client.query("CALL system.flush('" + name + "')")
	case chance < 78:
		kind = "lost worker"
		m.countReuse()
		lost := m.IntN(len(m.cluster.workers))
		m.cluster.workers[lost].Kill()
		if m.cluster.workers = slices.Delete(m.cluster.workers, lost, lost+1); len(m.cluster.workers) > 0 {
			m.query(number)
		}
		m.cluster.addWorker()
		m.uncountReuse()
	case chance < 81:
		kind = "restart"
		m.countReuse()
		m.cluster.restart()
		m.client = m.cluster.client()
	case chance < 190:
		kind = m.write()
	case chance < 600:
		kind = "near a view"
		m.nearView(number)
	default:
		m.query(number)
	}
	m.counts[kind]++
}

func (m *mix) remove(table, folder int) {
	if name, spare := generatedTables[table].name, m.present[table][folder]; spare >= 0 {
		check(m.lake.t, os.Rename(m.lake.path(fmt.Sprint(name, "/", folder)), m.spare.path(fmt.Sprint(name, spare))))
		m.present[table][folder] = -1
	}
}

var reuseCounters = []string{"results_reused", "splits_from_fragments"}

func (m *mix) countReuse() {
	for _, counter := range reuseCounters {
		m.counts[counter] += m.client.total(counter)
	}
}

// uncountReuse takes off what the surviving workers will report again.
func (m *mix) uncountReuse() {
	for _, counter := range reuseCounters {
		m.counts[counter] -= m.client.total(counter)
	}
}

// query asks one of a few random queries that change slowly, or one of a dashboard's.
func (m *mix) query(step int) {
	sql, ordered := generate(*firstSeed + uint64(step/10+m.IntN(8)))
	if m.IntN(3) == 0 {
		low := 12*m.IntN(3) + m.IntN(2)
		window := fmt.Sprintf("id %s %d AND id %s %d", []string{">", ">="}[m.IntN(2)], low, []string{"<", "<="}[m.IntN(2)], low+60*(1+m.IntN(2)))
		sql, ordered = []string{
			"SELECT s, count(*), sum(v), avg(k), max(t) FROM a WHERE " + window + " GROUP BY s",
			"SELECT c.s, count(*), sum(a.v * c.v) FROM (FROM a WHERE " + window + ") AS a LEFT JOIN c USING (k) GROUP BY 1",
			"SELECT count(*), min(v) FROM b WHERE " + window + " AND k IN (SELECT k FROM c WHERE v > 3)",
		}[m.IntN(3)], false
	}
	if valid, err := m.lake.compare(m.client, sql, ordered); valid && err != nil {
		m.lake.t.Errorf("step %d: %s\n%v", step, sql, err)
	} else if !valid {
		m.counts["invalid"]++
	}
}
