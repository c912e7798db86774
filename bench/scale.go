//go:build duckdb_arrow

package main

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/util"
	"github.com/dustin/go-humanize"
)

// scale measures what a second worker adds. One worker with two threads shares
// all its memory and has no stages, so it shows the most that the machine allows.
func (b *bench) scale(ctx context.Context) error {
	s, err := b.openSuite(ctx)
	if err != nil {
		return err
	}
	defer s.duckdb.close()
	if err := s.duckdb.query(ctx, "SET threads = 2", ignore); err != nil {
		return err
	}
	var clusters []*server
	for _, size := range []struct{ workers, threads int }{{1, 1}, {2, 1}, {1, 2}} {
		cluster, err := b.startCluster(ctx, size.workers, fmt.Sprint("--threads=", size.threads), "--memory=5GB")
		if err != nil {
			return err
		}
		defer cluster.close()
		clusters = append(clusters, cluster)
	}
	times, err := b.takeTurns(ctx, s, clusters...)
	if err != nil {
		return err
	}
	duckdb, one, two, shared := times[0], times[1], times[2], times[3]
	for i := range one {
		fmt.Printf("Q%-2d  one worker %8s  two %8s  %.2fx   one with two threads %8s  DuckDB %8s\n",
			i+1, brief(one[i]), brief(two[i]), one[i].Seconds()/two[i].Seconds(), brief(shared[i]), brief(duckdb[i]))
	}
	b.report.speedup("TPC-H warm, two one-thread workers against one", geometricMean(two), geometricMean(one), target{atLeast: 1.6})
	b.report.speedup("TPC-H warm, the same in total time", total(two), total(one), target{})
	b.report.speedup("TPC-H warm, one worker with two threads against one thread", geometricMean(shared), geometricMean(one), target{})
	b.report.speedup("TPC-H warm, two one-thread workers against DuckDB", geometricMean(two), geometricMean(duckdb), target{atLeast: 1.8})
	return nil
}

const (
	spillMemory = 256 << 20
	// wideRows has one row for each of lineitem's. Its keys are in no order, so all rows move.
	wideRows = "(SELECT hash(l_orderkey, l_linenumber) AS h, l_orderkey, l_linenumber, l_extendedprice, l_comment FROM lineitem)"
)

// spill sorts and joins rows that are several times the size of a worker's memory.
func (b *bench) spill(ctx context.Context) error {
	roost, err := b.startCluster(ctx, 2, "--threads=1", fmt.Sprint("--memory=", spillMemory), "--cache-size=0")
	if err != nil {
		return err
	}
	defer roost.close()
	var rows, bytes, misplaced, joined int64
	var last uint64
	sorting, err := timed(ctx, roost, "FROM "+wideRows+" ORDER BY h", func(batch arrow.RecordBatch) {
		rows, bytes = rows+batch.NumRows(), bytes+util.TotalRecordSize(batch)
		for _, h := range batch.Column(0).(*array.Uint64).Uint64Values() {
			if h < last {
				misplaced++
			}
			last = h
		}
	})
	if err != nil {
		return err
	}
	joining, err := timed(ctx, roost, "SELECT count(*) FROM "+wideRows+" AS a JOIN "+wideRows+" AS b ON a.h = b.h "+
		"WHERE (a.l_orderkey, a.l_linenumber, a.l_extendedprice, a.l_comment) = (b.l_orderkey, b.l_linenumber, b.l_extendedprice, b.l_comment)",
		func(batch arrow.RecordBatch) { joined = batch.Column(0).(*array.Int64).Value(0) })
	if err != nil {
		return err
	}
	if misplaced > 0 || joined != rows {
		return fmt.Errorf("of %d rows, %d are out of order and %d were joined", rows, misplaced, joined)
	}
	for _, what := range []string{"sort finished in " + brief(sorting), "self-join finished in " + brief(joining)} {
		b.report.rows = append(b.report.rows, row{
			what + ": its rows against --memory", humanize.IBytes(uint64(bytes)), humanize.IBytes(spillMemory), float64(bytes) / spillMemory, target{atLeast: 4},
		})
	}
	return nil
}
