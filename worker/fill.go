package worker

import (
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
	"github.com/roost-sql/roost/internal/connector/parquet"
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
				Split: cacheKey(split), Bytes: split.Bytes, Source: source{split, scan.Layouts[split.Layout]},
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
	w.results.Flush(tableLocation)
	w.fragments.Flush(tableLocation)
	return nil
}

// buildSegment writes a segment with a kernel of its own, so that it can run at
// another priority than queries do, and cannot push their data out of memory.
func (w *Worker) buildSegment(ctx context.Context, job cache.Job[source]) (order []cache.Split, err error) {
	build := func() { order, err = w.writeSegment(ctx, job) }
	if job.Urgent {
		build()
	} else {
		atLowPriority(build)
	}
	return order, err
}

func (w *Worker) writeSegment(ctx context.Context, job cache.Job[source]) ([]cache.Split, error) {
	e, err := w.openEngine(ctx, w.Settings().GetRoots(), w.options.Memory/fillMemoryShare)
	if err != nil {
		return nil, err
	}
	defer e.kernel.Close()

	if err := w.attachAll(ctx, e, job.Reuse); err != nil {
		return nil, err
	}
	scan := scanOf(job)
	stretches, _ := arrange(job.Reuse, scan.Splits, maxBuildStretches)
	if err := e.kernel.Exec(ctx, "ATTACH "+sqltext.String(job.Path)+" AS built (TYPE duckdb)"); err != nil {
		return nil, err
	}
	// The kernel keeps the order of the rows, which is how splits are found again.
	written, err := e.kernel.Rows(ctx, kernel.Settings{},
		"CREATE TABLE "+sqltext.Path("built", segmentTable)+" AS "+connector.Rows(scan, partsOf(scan, stretches)))
	if err != nil {
		w.discardDamaged(err, job.Reuse)
		return nil, parquet.Blame(ctx, e.kernel, scan, err)
	}
	var order []cache.Split
	var rows int64
	for _, p := range slices.Concat(stretches...) {
		order, rows = append(order, p.key), rows+p.key.Rows
	}
	if written[0][0] != strconv.FormatInt(rows, 10) {
		return nil, fmt.Errorf("the files have %s rows, but their footers say %d", written[0][0], rows)
	}
	return order, e.kernel.Exec(ctx, "CHECKPOINT built; DETACH built")
}

// scanOf puts together splits that may have come in different scans.
func scanOf(job cache.Job[source]) *clusterpb.Scan {
	scan := &clusterpb.Scan{}
	for _, column := range job.Columns {
		scan.Columns = append(scan.Columns, &clusterpb.Column{Name: column.Name, Type: column.Type, Partition: column.Partition})
	}
	scan.Needed = scan.AllColumns()
	var layouts parquet.Layouts
	for _, fresh := range job.Fresh {
		split := proto.CloneOf(fresh.Source.split)
		split.Layout, split.SkipHead, split.SkipTail = layouts.Add(fresh.Source.layout), 0, 0
		scan.Splits = append(scan.Splits, split)
	}
	scan.Layouts = layouts.Distinct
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
