//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"

	"github.com/roost-sql/roost/internal/sqltext"
)

// repeat times queries that Roost has answered before. It checks their tables' files each time.
func (b *bench) repeat(ctx context.Context) error {
	s, roost, closeBoth, err := b.openBoth(ctx)
	if err != nil {
		return err
	}
	defer closeBoth()
	plans, err := b.plansBy(ctx, "DataFusion")
	if err = errors.Join(err, b.warmAll(ctx, s, roost), roost.allowReuse(true)); err != nil {
		return err
	}
	var theirs, asSQL, asPlans []time.Duration
	for i, sql := range s.queries {
		duckdb, _, duckdbErr := again(ctx, s.duckdb, sql, b.rounds)
		text, last, textErr := again(ctx, roost, sql, 5*b.rounds)
		plan, lastOfPlan, planErr := again(ctx, planRunner{roost}, string(plans[i].Encoded()), 5*b.rounds)
		if err := errors.Join(duckdbErr, textErr, planErr); err != nil {
			return err
		}
		if err := errors.Join(s.check(i, last), lastOfPlan.answer().DiffValues(s.expected[i], false)); err != nil {
			return fmt.Errorf("query %d: %w", i+1, err)
		}
		fmt.Printf("Q%-2d  SQL %8s  Substrait %8s  DuckDB %8s\n", i+1, brief(text), brief(plan), brief(duckdb))
		theirs, asSQL, asPlans = append(theirs, duckdb), append(asSQL, text), append(asPlans, plan)
	}
	b.report.speedup("TPC-H repeated as SQL, geometric mean against DuckDB", geometricMean(asSQL), geometricMean(theirs), target{atLeast: 100})
	b.report.speedup("TPC-H repeated as Substrait, geometric mean against DuckDB", geometricMean(asPlans), geometricMean(theirs), target{atLeast: 100})
	return nil
}

// again returns the median time of n runs after the first, and the last result.
func again(ctx context.Context, e engine, query string, n int) (_ time.Duration, last result, err error) {
	var times []time.Duration
	for range 1 + n {
		if last, err = collect(ctx, e, query); err != nil {
			return 0, last, err
		}
		times = append(times, last.took)
	}
	return median(times[1:]), last, nil
}

// appends times the first run of a known query after each of several files has joined lineitem.
func (b *bench) appends(ctx context.Context) error {
	growing := *b
	var err error
	if growing.lake, err = b.linkLake(); err != nil {
		return err
	}
	defer os.RemoveAll(growing.lake)
	s, roost, closeBoth, err := growing.openBoth(ctx)
	if err != nil {
		return err
	}
	defer closeBoth()
	if err := errors.Join(growing.warmAll(ctx, s, roost), roost.allowReuse(true)); err != nil {
		return err
	}
	targets := map[int]float64{1: 15, 6: 15, 12: 8, 14: 8}
	numbers, ours, theirs := []int{1, 6, 12, 14}, map[int][]time.Duration{}, map[int][]time.Duration{}
	for round := range 2*b.rounds + 2 {
		if round > 0 {
			if err := growing.appendPercent(ctx, s.duckdb, round); err != nil {
				return err
			}
		}
		// Each query takes its turn at being the one that finds the new file. Roost goes
		// last, or its reading of that file into the cache would slow DuckDB.
		answers := map[int]result{}
		for _, e := range []engine{s.duckdb, roost} {
			for k := range numbers {
				n := numbers[(k+round)%len(numbers)]
				r, err := collect(ctx, e, s.queries[n-1])
				if err == nil && e == engine(roost) {
					ours[n], theirs[n] = append(ours[n], r.took), append(theirs[n], answers[n].took)
					err = r.answer().Diff(answers[n].answer(), false)
				}
				if answers[n] = r; err != nil {
					return fmt.Errorf("query %d: %w", n, err)
				}
			}
		}
	}
	for _, n := range numbers {
		fmt.Printf("Q%-2d  Roost %.3f s  DuckDB %.3f s\n", n, seconds(ours[n]), seconds(theirs[n]))
		b.report.speedup(fmt.Sprintf("Q%d after adding 1%% to lineitem, against DuckDB", n), median(ours[n][1:]), median(theirs[n][1:]), target{atLeast: targets[n]})
	}
	return nil
}

// linkLake returns a lake that has the same files, and may be added to.
func (b *bench) linkLake() (string, error) {
	lake, err := os.MkdirTemp(filepath.Dir(b.lake), "growing-")
	files, globErr := filepath.Glob(filepath.Join(b.lake, "*", "*.parquet"))
	for _, file := range files {
		table := filepath.Join(lake, filepath.Base(filepath.Dir(file)))
		err = errors.Join(err, os.MkdirAll(table, 0o700), os.Link(file, filepath.Join(table, filepath.Base(file))))
	}
	return lake, errors.Join(err, globErr)
}

// appendPercent adds again the lines of the nth hundredth of the orders, and waits until that file can be cached.
func (b *bench) appendPercent(ctx context.Context, duckdb engine, n int) error {
	path := filepath.Join(b.lake, "lineitem", fmt.Sprintf("new_%02d.parquet", n))
	err := duckdb.query(ctx, fmt.Sprintf("COPY (FROM lineitem WHERE 100 * l_orderkey // (SELECT max(o_orderkey) FROM orders) = %d) TO %s", n, sqltext.String(path)), ignore)
	if err != nil {
		return err
	}
	return awaitSettled(path)
}

// miss compares queries that find nothing to reuse with the same queries under no-cache.
// Each round is in another time zone, which is part of every key.
func (b *bench) miss(ctx context.Context) error {
	s, roost, closeBoth, err := b.openBoth(ctx)
	if err != nil {
		return err
	}
	defer closeBoth()
	if err := b.warmAll(ctx, s, roost); err != nil {
		return err
	}
	zones := min(2*b.rounds, 12)
	medians := map[bool][]time.Duration{}
	for i := range s.queries {
		times := map[bool][]time.Duration{}
		for round := range zones {
			zoneErr := roost.setOption(adbcflightsql.OptionSessionOptionPrefix+"time_zone", fmt.Sprint("Etc/GMT+", round+1))
			for _, reuse := range []bool{round%2 == 0, round%2 != 0} {
				reuseErr := roost.allowReuse(reuse)
				r, err := s.run(ctx, roost, i)
				if err = errors.Join(zoneErr, reuseErr, err, s.check(i, r)); err != nil {
					return err
				}
				times[reuse] = append(times[reuse], r.took)
			}
		}
		missed, off := median(times[true]), median(times[false])
		fmt.Printf("Q%-2d  miss %8s  reuse off %8s  %.2f\n", i+1, brief(missed), brief(off), missed.Seconds()/off.Seconds())
		medians[true], medians[false] = append(medians[true], missed), append(medians[false], off)
	}
	b.report.share("TPC-H, misses against reuse off, geometric mean", geometricMean(medians[true]), geometricMean(medians[false]), target{atMost: 1.05})
	b.report.share("TPC-H, misses against reuse off, total", total(medians[true]), total(medians[false]), target{atMost: 1.05})
	return nil
}
