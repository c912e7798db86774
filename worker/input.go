package worker

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/parquet"
	"github.com/roost-sql/roost/internal/kernel"
)

// An input is how one run reads one scan: from segments where it can, and from
// the source for the rest.
type input struct {
	slot  int
	scan  *clusterpb.Scan
	lease *cache.Lease // nil when the cache was not asked
	// missed has the splits that come from the source.
	missed *clusterpb.Scan
	parts  []connector.Part
}

// maxQueryStretches bounds what a query pays for getting its rows in file order.
const maxQueryStretches = 16

func sourceInput(scan *clusterpb.Scan) *input {
	return &input{scan: scan, missed: scan.With(scan.Splits, 0), parts: parquet.Parts(scan)}
}

func (w *Worker) cachedInput(ctx context.Context, e *engine, t *task, scan *clusterpb.Scan) *input {
	// Segments are built in the default time zone.
	if t.TimeZone != kernel.DefaultTimeZone && slices.ContainsFunc(scan.Needed, func(j int32) bool { return scan.Columns[j].MixedZones }) {
		return sourceInput(scan)
	}
	in := &input{scan: scan, lease: w.acquire(ctx, e, scan), missed: scan.With(nil, 0)}
	for _, i := range in.lease.Missed {
		in.missed.Splits = append(in.missed.Splits, scan.Splits[i])
		if i < int(scan.Cacheable) {
			in.missed.Cacheable++
		}
	}
	stretches, inOrder := arrange(in.lease.Hits, in.missed.Splits, maxQueryStretches)
	if t.Positional && !inOrder {
		in.release()
		return sourceInput(scan)
	}
	in.parts = partsOf(scan, stretches)
	return in
}

// acquire leases the segments that hold the scan, and attaches them.
func (w *Worker) acquire(ctx context.Context, e *engine, scan *clusterpb.Scan) *cache.Lease {
	keys := make([]cache.Split, len(scan.Splits))
	for i, split := range scan.Splits {
		keys[i] = cacheKey(split)
	}
	// Each round that fails drops a segment, so there is a last one.
	for {
		lease := w.columns.Acquire(scan.Location, neededColumns(scan), keys)
		if w.attachAll(ctx, e, lease.Hits) == nil {
			return lease
		}
		lease.Release()
	}
}

func (w *Worker) attachAll(ctx context.Context, e *engine, hits []cache.Hit) error {
	for _, hit := range hits {
		if err := e.attach(ctx, hit.Segment); err != nil {
			w.discard(err, hit.Segment)
			return err
		}
	}
	return nil
}

func (in *input) hits() []cache.Hit {
	if in.lease == nil {
		return nil
	}
	return in.lease.Hits
}

func (in *input) release() {
	if in.lease != nil {
		in.lease.Release()
		in.lease = nil
	}
}

func (in *input) report() *clusterpb.InputReport {
	missed := len(in.missed.Splits)
	report := &clusterpb.InputReport{Bytes: in.scan.NeededBytes(), SplitsFromSource: int64(missed), SplitsFromCache: int64(len(in.scan.Splits) - missed)}
	for _, split := range in.scan.Splits {
		first, end := split.Span()
		report.Rows += end - first
	}
	return report
}

// checkVersions fails if a file changed while it was being read. What came from
// segments needs no check: it is the version that the query pinned.
func (in *input) checkVersions() error {
	for i, split := range in.missed.Splits {
		if i > 0 && split.Path == in.missed.Splits[i-1].Path {
			continue
		}
		if err := parquet.CheckVersion(split.Path, split.Version); err != nil {
			return err
		}
	}
	return nil
}

// discardDamaged drops the segments that err may come from, and reports whether any.
func (w *Worker) discardDamaged(err error, hits []cache.Hit) (dropped bool) {
	for _, hit := range hits {
		if kernel.MayBeDamageTo(err, hit.Path) {
			w.discard(err, hit.Segment)
			dropped = true
		}
	}
	return dropped
}

func (w *Worker) discard(cause error, s *cache.Segment) {
	w.options.Log.Warn("dropping a segment that may be damaged", zap.String("segment", s.Path), zap.Error(cause))
	w.columns.Drop(s)
}

func cacheKey(s *clusterpb.Split) cache.Split {
	return cache.Split{Path: s.Path, Version: s.Version, FirstRow: s.FirstRow, Rows: s.Rows}
}

func cacheColumn(c *clusterpb.Column) cache.Column {
	return cache.Column{Name: c.Name, Type: c.Type, Partition: c.Partition}
}

func neededColumns(scan *clusterpb.Scan) []cache.Column {
	columns := make([]cache.Column, len(scan.Needed))
	for i, position := range scan.Needed {
		columns[i] = cacheColumn(scan.Columns[position])
	}
	return columns
}
