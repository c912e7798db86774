//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/roost-sql/roost/internal/localstore"
	"github.com/roost-sql/roost/internal/process"
	"github.com/roost-sql/roost/internal/sqltext"
)

const requestDelay = 30 * time.Millisecond

// A bucketBench has the suite's files in a store, behind a proxy that delays each request.
type bucketBench struct {
	*bench
	suite *suite
	proxy *localstore.Proxy
}

func (b *bench) bucket(ctx context.Context) error {
	return b.inBucket(ctx, func(b bucketBench) error {
		for _, step := range []func(context.Context) error{b.firstQueries, b.warmPasses, b.joining} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *bench) inBucket(ctx context.Context, measure func(bucketBench) error) error {
	s, err := b.openSuite(ctx)
	if err != nil {
		return err
	}
	defer s.duckdb.close()
	dir, err := os.MkdirTemp(filepath.Dir(b.lake), "store-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	weed, err := filepath.Abs("bin/conda/bin/weed")
	if err != nil {
		return err
	}
	store, err := localstore.Start(ctx, weed, dir)
	if err != nil {
		return err
	}
	defer store.Stop()
	if err := store.Upload(ctx, b.lake, "tpch"); err != nil {
		return err
	}
	in := bucketBench{new(*b), s, store.Proxy(requestDelay)}
	defer in.proxy.Close()
	in.source, in.env = in.proxy.URL("tpch"), localstore.Env
	return measure(in)
}

func (b bucketBench) firstQueries(ctx context.Context) error {
	sum, err := collect(ctx, b.suite.duckdb, "SELECT sum(total_compressed_size)::BIGINT FROM parquet_metadata("+sqltext.String(b.lake+"/lineitem/*")+
		") WHERE path_in_schema IN ('l_shipdate', 'l_discount', 'l_quantity', 'l_extendedprice')")
	if err != nil {
		return err
	}
	columnBytes, _ := strconv.ParseInt(sum.answer().Rows[0][0], 10, 64)
	roost, err := b.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()
	b.proxy.Take()
	const q6 = 5
	r, err := b.suite.run(ctx, roost, q6)
	if err = errors.Join(err, b.suite.check(q6, r), roost.awaitFills(ctx)); err != nil {
		return err
	}
	counts := b.proxy.Take()
	fmt.Printf("cold Q6: %s, %d listings and %d reads\n", brief(r.took), counts.Lists, counts.Reads)
	b.report.bytes("Bucket, cold Q6 against its columns", counts.Bytes, columnBytes, target{atMost: 1.2})

	for _, glance := range []struct {
		table, what string
		target      target
	}{{"lineitem", "footers known", target{atMost: 1}}, {"orders", "first query on the table", target{}}} {
		took, err := timed(ctx, roost, "SELECT * FROM "+glance.table+" LIMIT 10", ignore)
		if err != nil {
			return err
		}
		counts = b.proxy.Take()
		b.report.count("Bucket, files that LIMIT 10 touches, "+glance.what, len(counts.ByKey), fmt.Sprint(brief(took), ", ", size(counts.Bytes)), glance.target)
	}
	return nil
}

func (b bucketBench) warmPasses(ctx context.Context) error {
	uncached, err := b.startRoost(ctx, "--cache-size=0", "--byte-cache-size=0")
	if err != nil {
		return err
	}
	defer uncached.close()
	roost, err := b.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()
	first, err := b.suite.passes(ctx, roost, 1)
	if err = errors.Join(err, b.warmAll(ctx, b.suite, roost), roost.awaitFills(ctx)); err != nil {
		return err
	}
	var warm, off []time.Duration
	var fetched int64
	for range b.rounds {
		slow, err := b.suite.passes(ctx, uncached, 1)
		if err != nil {
			return err
		}
		b.proxy.Take()
		fast, err := b.suite.passes(ctx, roost, 1)
		if err != nil {
			return err
		}
		warm, off, fetched = append(warm, fast[0]), append(off, slow[0]), fetched+b.proxy.Take().Bytes
	}
	b.report.speedup("Bucket, a warm pass against caches off", median(warm), median(off), target{atLeast: 5})
	b.report.share("Bucket, the first pass against caches off", first[0], median(off), target{})
	b.report.count("Bucket, bytes that warm passes fetch", int(fetched), "", target{none: true})

	if err := roost.Stop(); err != nil {
		return err
	}
	restarted, err := b.startRoostOn(ctx, roost.state)
	if err != nil {
		return err
	}
	defer restarted.close()
	b.proxy.Take()
	again, err := b.suite.passes(ctx, restarted, 1)
	if err != nil {
		return err
	}
	b.report.count("Bucket, bytes that a pass fetches after a restart", int(b.proxy.Take().Bytes), brief(again[0]), target{none: true})
	return nil
}

// joining adds a third worker to two that have filled their caches unaided.
func (b bucketBench) joining(ctx context.Context) error {
	roost, err := b.startCluster(ctx, 2, "--threads=1")
	if err != nil {
		return err
	}
	defer roost.close()
	pass := func() error {
		_, err := b.suite.passes(ctx, roost, 1)
		return errors.Join(err, roost.awaitFills(ctx))
	}
	if err := pass(); err != nil {
		return err
	}
	worker, err := process.Start(roost.env, b.roost, "worker", "--join", roost.Address(), "--threads=1")
	if err != nil {
		return err
	}
	roost.workers = append(roost.workers, worker)
	if err := pass(); err != nil {
		return err
	}
	// The youngest worker is the last.
	fromPeers, err := roost.figures(ctx, "bytes_from_peers")
	if err != nil {
		return err
	}
	fromStore, err := roost.figures(ctx, "bytes_from_store")
	if err == nil {
		b.report.bytes("Bucket, a new worker's bytes from peers against all", fromPeers[3], fromPeers[3]+fromStore[3], target{atLeast: 0.9})
	}
	return err
}

// figures returns a column of system.status().
func (s *server) figures(ctx context.Context, column string) (figures []int64, err error) {
	r, err := collect(ctx, s, "CALL system.status()")
	if err != nil {
		return nil, err
	}
	status := r.answer()
	for _, row := range status.Rows {
		figure, _ := strconv.ParseInt(row[status.Schema.FieldIndices(column)[0]], 10, 64)
		figures = append(figures, figure)
	}
	return figures, nil
}

func (s *server) awaitFills(ctx context.Context) error {
	for ; ; time.Sleep(200 * time.Millisecond) {
		if pending, err := s.figures(ctx, "pending_fills"); err != nil || slices.Max(pending) == 0 {
			return err
		}
	}
}
