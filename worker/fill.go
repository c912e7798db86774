package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// fillBytesPerThread is about how much Parquet one thread converts in a second.
// The filler replaces it with what it measures.
const fillBytesPerThread = 25 << 20

// A source is what reading a split takes, apart from the scan that it came in.
type source struct {
	split  *clusterpb.Split
	layout *clusterpb.Layout
	table  string
	quota  int64
}

// maxBuildStretches bounds what a build pays for putting its rows in file order.
const maxBuildStretches = 256

// demandOf asks for the scan's needed columns of its cacheable splits.
func demandOf(scan *clusterpb.Scan) cache.Demand[source] {
	d := cache.Demand[source]{Table: scan.Location, Columns: neededColumns(scan), Schema: map[cache.Column]float64{}}
	total := 1.0
	for _, column := range scan.Columns {
		total += float64(column.Bytes)
	}
	for _, column := range scan.Columns {
		d.Schema[cacheColumn(column)] = float64(column.Bytes) / total
	}
	for _, split := range scan.Splits[:scan.Cacheable] {
		if split.Settled {
			d.Splits = append(d.Splits, cache.Sourced[source]{
				Split: cacheKey(split), Bytes: split.Bytes, Source: source{split, scan.Layouts[split.Layout], scan.Location, scan.Quota},
			})
		}
	}
	return d
}

// demandsOf asks for what a run's inputs missed.
func demandsOf(inputs []*input) (demands []cache.Demand[source]) {
	for _, in := range inputs {
		if in.missed.Cacheable == 0 || len(in.missed.Needed) == 0 {
			continue
		}
		if d := demandOf(in.missed); len(d.Splits) > 0 {
			demands = append(demands, d)
		}
	}
	return demands
}

// Warm implements cluster.Worker.
func (w *Worker) Warm(ctx context.Context, scan *clusterpb.Scan) error {
	err := w.filler.Warm(ctx, demandOf(scan))
	if errors.Is(err, cache.ErrFull) {
		return fault.Resources.Errorf("%s does not fit in the column cache of worker %s, which is %s; raise --cache-size",
			scan.Location, w.options.ID, humanize.IBytes(uint64(w.options.CacheBytes)))
	}
	return err
}

// Flush implements cluster.Worker.
func (w *Worker) Flush(_ context.Context, tableLocation string) error {
	w.filler.Flush(tableLocation)
	w.mirrors.Flush(tableLocation)
	w.results.Flush(tableLocation)
	w.fragments.Flush(tableLocation)
	return nil
}

// buildSegment writes a segment with a kernel of its own, so that it can run at
// another priority than queries do, and cannot push their data out of memory.
func (w *Worker) buildSegment(ctx context.Context, job cache.Job[source]) (order []cache.Split, counts []int64, err error) {
	build := func() { order, counts, err = w.writeSegment(ctx, job) }
	if job.Urgent {
		build()
	} else {
		atLowPriority(build)
	}
	return order, counts, err
}

func (w *Worker) writeSegment(ctx context.Context, job cache.Job[source]) (order []cache.Split, counts []int64, err error) {
	scan := scanOf(job)
	staged, err := w.engine.Load().reader.Stage(ctx, scan)
	if err != nil {
		return nil, nil, err
	}
	defer staged.Release()
	e, err := w.openEngine(ctx, w.Settings().GetRoots(), w.options.Memory/fillMemoryShare)
	if err != nil {
		return nil, nil, err
	}
	defer e.kernel.Close()
	if err := w.attachAll(ctx, e, job.Reuse); err != nil {
		return nil, nil, err
	}
	if err := e.kernel.Exec(ctx, "ATTACH "+sqltext.String(job.Path)+" AS built (TYPE duckdb)"); err != nil {
		return nil, nil, err
	}
	stretches, _ := arrange(job.Reuse, scan.Splits, maxBuildStretches)
	table := sqltext.Path("built", segmentTable)
	statement := "CREATE TABLE " + table + " AS "
	for _, batch := range batchesOf(slices.Concat(stretches...)) {
		// The kernel keeps the order of the rows, which is how splits are found again.
		written, err := e.kernel.Rows(ctx, kernel.Settings{}, statement+connector.Rows(scan, partsOf(scan, stretchesOf(batch), staged)))
		if err != nil {
			w.discardDamaged(err, job.Reuse)
			return nil, nil, staged.Blame(ctx, e.kernel, err)
		}
		statement = "INSERT INTO " + table + " "
		unexpected, _ := strconv.ParseInt(written[0][0], 10, 64)
		for _, p := range batch {
			order, counts, unexpected = append(order, p.key), append(counts, p.rows()), unexpected-p.rows()
		}
		if batch[0].hasDeletes() {
			counts[len(counts)-1] += unexpected
		} else if unexpected != 0 {
			return nil, nil, fmt.Errorf("the files have %+d rows beyond what their summaries say", unexpected)
		}
	}
	return order, counts, cmp.Or(staged.Check(), e.kernel.Exec(ctx, "CHECKPOINT built; DETACH built"))
}

// batchesOf gives each split with deletes a statement of its own. Only that tells
// how many rows it has, and the join that leaves the others out keeps no order.
func batchesOf(pieces []piece) (batches [][]piece) {
	start := 0
	for i := 1; i <= len(pieces); i++ {
		if i == len(pieces) || pieces[i].hasDeletes() || pieces[i-1].hasDeletes() {
			batches, start = append(batches, pieces[start:i]), i
		}
	}
	return batches
}

// scanOf puts together splits that may have come in different scans.
func scanOf(job cache.Job[source]) *clusterpb.Scan {
	scan := &clusterpb.Scan{}
	for _, column := range job.Columns {
		scan.Columns = append(scan.Columns, &clusterpb.Column{Name: column.Name, Type: column.Type, Partition: column.Partition, Field: column.Field})
	}
	scan.Needed = scan.AllColumns()
	var layouts connector.Layouts
	for _, fresh := range job.Fresh {
		split := proto.CloneOf(fresh.Source.split)
		split.Layout, split.SkipHead, split.SkipTail = layouts.Add(fresh.Source.layout), 0, 0
		scan.Splits, scan.Location, scan.Quota = append(scan.Splits, split), fresh.Source.table, fresh.Source.quota
	}
	scan.Layouts, scan.Cacheable = layouts.Distinct, int32(len(scan.Splits))
	return scan
}

func (w *Worker) logFill(table string, job cache.Job[source], took time.Duration, err error) {
	log := w.options.Log.With(zap.String("table", table), zap.Int("columns", len(job.Columns)),
		zap.Int("new_splits", len(job.Fresh)), zap.Int("merged_segments", len(job.Reuse)), zap.Duration("took", took))
	switch {
	case err == nil:
		log.Info("cached")
	case fault.ClassOf(err) == fault.Canceled:
		log.Debug("caching was interrupted", zap.Error(err))
	case errors.Is(err, cache.ErrFull):
		log.Info("not cached: the cache is full of what is in use")
	default:
		log.Warn("caching failed; queries go on reading the source", zap.Error(err))
	}
}
