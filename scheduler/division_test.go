package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/stage"
)

func TestRunsOfRowsCoverEachRowOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		scan, total, indivisible := &clusterpb.Scan{}, int64(0), random.IntN(3) == 0
		for range random.IntN(6) {
			split := &clusterpb.Split{FirstRow: total, Rows: 1 + random.Int64N(20), Indivisible: indivisible && random.IntN(2) == 0}
			scan.Splits, total = append(scan.Splits, split), total+split.Rows
		}
		n, next := 1+random.IntN(9), int64(0)
		for _, run := range runsOfRows(scan, n) {
			start := next
			for _, split := range run.Splits {
				first, end := split.Span()
				if first != next || end <= first || split.Indivisible && end-first != split.Rows {
					t.Fatalf("after row %d of %v comes %v", next, scan, split)
				}
				next = end
			}
			if rows := next - start; !indivisible && (rows < total/int64(n) || rows > total/int64(n)+1) {
				t.Fatalf("one of %d runs has %d of %d rows", n, rows, total)
			}
		}
		if next != total {
			t.Fatalf("the runs have %d of %d rows", next, total)
		}
	}
}

func TestKeyMapGivesEachValueToOneTask(t *testing.T) {
	k, err := kernel.Open(t.Context(), kernel.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	random := rand.New(rand.NewPCG(5, 6))
	for range 60 {
		const tasks = 3
		var splits []territory
		inShare := slices.Repeat([]string{"false"}, tasks)
		for range 2 + random.IntN(6) {
			low, task := random.Int64N(30)-10, random.IntN(tasks)
			high := low + random.Int64N(12)
			splits = append(splits, territory{predicate.Int(low), task, predicate.Int(high)})
			inShare[task] += fmt.Sprintf(" OR v BETWEEN %d AND %d", low, high)
		}
		m := newKeyMap(splits, "INTEGER")
		var rules []string
		for task := range tasks {
			is := func(question stage.Question) string { return "((" + m.answer(question, "v", task) + ") IS TRUE)" }
			rules = append(rules,
				fmt.Sprintf("%s = (%s = %d)", is(stage.Owned), m.answer(stage.Owner, "v", task), task),
				fmt.Sprintf("((%s) IS NOT TRUE OR %s AND %s <> %s)", inShare[task], is(stage.Covered), is(stage.Stray), is(stage.Owned)))
		}
		broken, err := k.Rows(t.Context(), kernel.Settings{}, "FROM (FROM range(-15, 35) UNION ALL SELECT NULL) AS t(v) WHERE ("+strings.Join(rules, " AND ")+") IS NOT TRUE")
		if err != nil || len(broken) > 0 {
			t.Fatalf("the values %v break %q: %v", broken, rules, err)
		}
	}
}
