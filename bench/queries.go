//go:build duckdb_arrow

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/tpc"
)

// A suite is a benchmark's queries with embedded DuckDB's answers to them.
type suite struct {
	queries  []string
	duckdb   *embedded
	expected []*answer.Answer
}

// openSuite runs each query once, which also brings the files into the page cache.
func (b *bench) openSuite(ctx context.Context) (_ *suite, err error) {
	s := &suite{}
	if s.queries, err = b.suite.Queries(ctx); err != nil {
		return nil, err
	}
	if s.duckdb, err = openEmbedded(ctx, b.lake); err != nil {
		return nil, err
	}
	for i := range s.queries {
		r, err := s.run(ctx, s.duckdb, i)
		if err != nil {
			return nil, err
		}
		s.expected = append(s.expected, r.answer())
	}
	return s, nil
}

// unseen makes a query new to anything that remembers its text or its tree, by
// adding a CTE that nothing uses.
func unseen(sql string) string {
	return fmt.Sprintf("WITH unused AS (SELECT '%s') FROM (%s)", rand.Text(), sql)
}

// A result holds on to its batches, so that checking them is not timed.
type result struct {
	took    time.Duration
	batches []arrow.RecordBatch
}

func collect(ctx context.Context, e engine, query string) (r result, err error) {
	r.took, err = timed(ctx, e, query, func(batch arrow.RecordBatch) {
		batch.Retain()
		r.batches = append(r.batches, batch)
	})
	return r, err
}

func (s *suite) run(ctx context.Context, e engine, i int) (result, error) {
	r, err := collect(ctx, e, unseen(s.queries[i]))
	if err != nil {
		err = fmt.Errorf("query %d: %w", i+1, err)
	}
	return r, err
}

func (r result) answer() *answer.Answer {
	a := &answer.Answer{Schema: arrow.NewSchema(nil, nil)}
	for _, batch := range r.batches {
		a.Schema = batch.Schema()
		a.Add(batch)
		batch.Release()
	}
	return a
}

func (s *suite) check(i int, r result) error {
	// Rows that tie under ORDER BY may come in either order.
	if err := r.answer().Diff(s.expected[i], false); err != nil {
		return fmt.Errorf("query %d differs from DuckDB's answer: %w", i+1, err)
	}
	return nil
}

// passes runs all the queries n times with no pause, and returns each pass's time.
func (s *suite) passes(ctx context.Context, e engine, n int) (times []time.Duration, err error) {
	results := make([]result, n*len(s.queries))
	for k := range results {
		if results[k], err = s.run(ctx, e, k%len(s.queries)); err != nil {
			return nil, err
		}
	}
	times = make([]time.Duration, n)
	for k, r := range results {
		times[k/len(s.queries)] += r.took
		err = errors.Join(err, s.check(k%len(s.queries), r))
	}
	return times, err
}

// cold measures the way from empty caches to warm, with no help from the user.
func (b *bench) cold(ctx context.Context) error {
	s, err := b.openSuite(ctx)
	if err != nil {
		return err
	}
	defer s.duckdb.close()
	var baseline, first, sixth, warm []time.Duration
	for range b.rounds {
		duckdb, err := s.passes(ctx, s.duckdb, 1)
		if err != nil {
			return err
		}
		unaided, warmed, err := b.coldRound(ctx, s)
		if err != nil {
			return err
		}
		fmt.Printf("DuckDB %s; Roost's passes %.2f s, and after system.warm %s\n", brief(duckdb[0]), seconds(unaided), brief(warmed))
		baseline, first, sixth, warm = append(baseline, duckdb[0]), append(first, unaided[0]), append(sixth, unaided[5]), append(warm, warmed)
	}
	b.report.share("TPC-H, first pass against DuckDB", median(first), median(baseline), target{atMost: 1.25})
	b.report.share("TPC-H, sixth pass against a warm one", median(sixth), median(warm), target{atMost: 1.1})
	return nil
}

func (b *bench) coldRound(ctx context.Context, s *suite) (unaided []time.Duration, warmed time.Duration, err error) {
	roost, err := b.startRoost(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer roost.close()
	if unaided, err = s.passes(ctx, roost, 6); err != nil {
		return nil, 0, err
	}
	if err := b.warmAll(ctx, s, roost); err != nil {
		return nil, 0, err
	}
	warm, err := s.passes(ctx, roost, 3)
	if err != nil {
		return nil, 0, err
	}
	return unaided, median(warm), nil
}

// warmAll ends with one pass, which loads the segments into memory.
func (b *bench) warmAll(ctx context.Context, s *suite, roost *server) error {
	tables, err := tablesOf(b.lake)
	if err = errors.Join(err, roost.warm(ctx, tables...)); err == nil {
		_, err = s.passes(ctx, roost, 1)
	}
	return err
}

func seconds(times []time.Duration) (s []float64) {
	for _, t := range times {
		s = append(s, t.Seconds())
	}
	return s
}

// openBoth opens the suite, and starts Roost beside it.
func (b *bench) openBoth(ctx context.Context) (s *suite, roost *server, closeBoth func(), err error) {
	if s, err = b.openSuite(ctx); err != nil {
		return nil, nil, nil, err
	}
	if roost, err = b.startRoost(ctx); err != nil {
		s.duckdb.close()
		return nil, nil, nil, err
	}
	return s, roost, func() { roost.close(); s.duckdb.close() }, nil
}

func (b *bench) warm(ctx context.Context) error {
	s, roost, closeBoth, err := b.openBoth(ctx)
	if err != nil {
		return err
	}
	defer closeBoth()
	times, err := b.takeTurns(ctx, s, roost)
	if err != nil {
		return err
	}
	theirs, ours := times[0], times[1]
	for i := range ours {
		fmt.Printf("Q%-2d  Roost %8s  DuckDB %8s  %.1fx\n", i+1, brief(ours[i]), brief(theirs[i]), theirs[i].Seconds()/ours[i].Seconds())
	}
	b.report.speedup("TPC-H warm, geometric mean against DuckDB", geometricMean(ours), geometricMean(theirs), target{atLeast: 2.2})
	b.report.speedup("TPC-H warm, total against DuckDB", total(ours), total(theirs), target{})
	return nil
}

// tpcds has many short queries on small data, where planning is much of the time.
func (b *bench) tpcds(ctx context.Context) (err error) {
	if b, err = b.on(ctx, "tpcds", tpc.DS, 1); err != nil {
		return err
	}
	s, roost, closeBoth, err := b.openBoth(ctx)
	if err != nil {
		return err
	}
	defer closeBoth()
	first, err := s.passes(ctx, roost, 1)
	if err != nil {
		return err
	}
	times, err := b.takeTurns(ctx, s, roost)
	if err != nil {
		return err
	}
	theirs, ours := times[0], times[1]
	b.report.share("TPC-DS SF1, first pass against DuckDB", first[0], total(theirs), target{})
	b.report.speedup("TPC-DS SF1 warm, geometric mean against DuckDB", geometricMean(ours), geometricMean(theirs), target{})
	return nil
}

// takeTurns warms the servers, and returns each query's time on DuckDB and then on
// each of them. They alternate query by query, so that all meet the same noise.
func (b *bench) takeTurns(ctx context.Context, s *suite, servers ...*server) ([][]time.Duration, error) {
	engines := []engine{s.duckdb}
	for _, roost := range servers {
		if err := b.warmAll(ctx, s, roost); err != nil {
			return nil, err
		}
		engines = append(engines, roost)
	}
	medians := make([][]time.Duration, len(engines))
	for i := range s.queries {
		times := make([][]time.Duration, len(engines))
		for range b.rounds {
			for k, e := range engines {
				r, err := s.run(ctx, e, i)
				if err = errors.Join(err, s.check(i, r)); err != nil {
					return nil, err
				}
				times[k] = append(times[k], r.took)
			}
		}
		for k := range engines {
			medians[k] = append(medians[k], median(times[k]))
		}
	}
	return medians, nil
}
