//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const dailyRevenue = `SELECT l_shipdate, l_returnflag, l_linestatus, sum(l_quantity) AS quantity,
	sum(l_extendedprice * (1 - l_discount)) AS revenue, avg(l_discount) AS discount, count(*) AS lines FROM lineitem GROUP BY ALL`

const segmentRevenue = `SELECT o_orderdate, c_mktsegment, sum(l_extendedprice * (1 - l_discount)) AS revenue, count(*) AS lines
	FROM lineitem JOIN orders ON l_orderkey = o_orderkey JOIN customer ON o_custkey = c_custkey GROUP BY ALL`

// rollUps do not name the views. Each takes a number of days.
var rollUps = []struct {
	of      string
	queries []string
}{
	{"one table", []string{
		`SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice * (1 - l_discount)), avg(l_discount), count(*)
			FROM lineitem WHERE l_shipdate <= DATE '1998-12-01' - %d GROUP BY ALL`,
		`SELECT date_trunc('month', l_shipdate), sum(l_extendedprice * (1 - l_discount)) FROM lineitem WHERE l_shipdate > DATE '1992-01-01' + %d GROUP BY 1`,
		`SELECT year(l_shipdate), avg(l_discount), count(*) FROM lineitem WHERE l_returnflag <> 'R' AND l_shipdate > DATE '1993-01-01' + %d GROUP BY 1`,
	}},
	{"three joined tables", []string{
		`SELECT c_mktsegment, sum(l_extendedprice * (1 - l_discount)) FROM customer, orders, lineitem
			WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey AND o_orderdate > DATE '1993-01-01' + %d GROUP BY 1`,
		`SELECT year(o_orderdate), count(*) FROM orders JOIN customer ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
			WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1998-01-01' - %d GROUP BY 1`,
	}},
}

// views times roll-ups that a materialized view answers, and its refresh. No query is sent twice.
func (b *bench) views(ctx context.Context) (err error) {
	growing := *b
	if growing.lake, err = b.linkLake(); err != nil {
		return err
	}
	defer os.RemoveAll(growing.lake)
	duckdb, err := openEmbedded(ctx, growing.lake)
	if err != nil {
		return err
	}
	defer duckdb.close()
	time.Sleep(2 * time.Second) // linking has made the files too young to trust
	roost, err := growing.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()

	const create = "CREATE OR REPLACE MATERIALIZED VIEW daily AS " + dailyRevenue
	first, err := timed(ctx, roost, create, ignore)
	if err = errors.Join(err, roost.warm(ctx, "lineitem"), roost.allowReuse(true)); err != nil {
		return err
	}
	if err := roost.query(ctx, "CREATE MATERIALIZED VIEW segments AS "+segmentRevenue, ignore); err != nil {
		return err
	}
	if err := errors.Join(roost.warm(ctx, "orders", "customer"), b.rollUps(ctx, roost, duckdb)); err != nil {
		return err
	}

	var refreshed, full []time.Duration
	for round := range 2*b.rounds + 1 {
		if err := growing.appendPercent(ctx, duckdb, round+1); err != nil {
			return err
		}
		took, refreshErr := timed(ctx, roost, "REFRESH MATERIALIZED VIEW daily", ignore)
		_, checkErr := inTurn(ctx, dailyRevenue, roost, duckdb)
		warmErr := roost.warm(ctx, "lineitem")
		whole, fullErr := timed(ctx, roost, create, ignore)
		if err := errors.Join(refreshErr, checkErr, warmErr, fullErr); err != nil {
			return err
		}
		refreshed, full = append(refreshed, took), append(full, whole)
	}
	fmt.Printf("refresh %.3f s; in full %.3f s\n", seconds(refreshed), seconds(full))
	b.report.share("Refresh after adding 1%, against a full one from the files", median(refreshed), first, target{atMost: 0.1})
	b.report.share("Refresh after adding 1%, against a full one from the column cache", median(refreshed), median(full), target{atMost: 0.1})
	return nil
}

func (b *bench) rollUps(ctx context.Context, roost, duckdb engine) error {
	for _, set := range rollUps {
		var ours, theirs []time.Duration
		for i, sql := range set.queries {
			var times [2][]time.Duration
			for days := range 5 * b.rounds {
				took, err := inTurn(ctx, fmt.Sprintf(sql, days), roost, duckdb)
				if err != nil {
					return err
				}
				times[0], times[1] = append(times[0], took[0]), append(times[1], took[1])
			}
			ours, theirs = append(ours, median(times[0])), append(theirs, median(times[1]))
			fmt.Printf("roll-up of %s  Roost %8s  DuckDB %8s\n", set.of, brief(ours[i]), brief(theirs[i]))
		}
		b.report.speedup("Roll-ups from a view of "+set.of+", geometric mean against DuckDB", geometricMean(ours), geometricMean(theirs), target{atLeast: 30})
	}
	return nil
}

// inTurn times a query on Roost and on DuckDB, and checks that they agree.
func inTurn(ctx context.Context, sql string, roost, duckdb engine) ([2]time.Duration, error) {
	ours, ourErr := collect(ctx, roost, sql)
	theirs, theirErr := collect(ctx, duckdb, sql)
	return [2]time.Duration{ours.took, theirs.took}, errors.Join(ourErr, theirErr, ours.answer().Diff(theirs.answer(), false))
}
