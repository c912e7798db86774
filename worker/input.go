package worker

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
)

// An input is how one run reads one scan: from segments where it can, and from
// the source for the rest.
type input struct {
	slot  int
	scan  *clusterpb.Scan
	lease *cache.Lease // nil when the cache was not asked
	// missed has the splits that come from the source.
	missed *clusterpb.Scan
	// stretches is nil if all come from there. stage sets staged and parts.
	stretches []stretch
	staged    *reader.Staged
	parts     []connector.Part
}

// maxQueryStretches bounds what a query pays for getting its rows in file order.
const maxQueryStretches = 16

func sourceInput(scan *clusterpb.Scan) *input {
	return &input{scan: scan, missed: scan.With(scan.Splits, 0)}
}

// stageAll gets what the inputs need of their sources ready, all at once.
func (e *engine) stageAll(ctx context.Context, inputs []*input) error {
	group, ctx := errgroup.WithContext(ctx)
	var inPlace error
	for _, in := range inputs {
		if e.reader.InPlace(in.missed) {
			inPlace = cmp.Or(inPlace, in.stage(ctx, e.reader))
		} else {
			group.Go(func() error { return in.stage(ctx, e.reader) })
		}
	}
	return cmp.Or(group.Wait(), inPlace)
}

func (in *input) stage(ctx context.Context, r *reader.Reader) (err error) {
	if in.staged, err = r.Stage(ctx, in.missed); err != nil {
		return err
	}
	if in.stretches == nil {
		in.parts = in.staged.Parts(in.scan.Splits)
	} else {
		in.parts = partsOf(in.scan, in.stretches, in.staged)
	}
	return nil
}

func (w *Worker) cachedInput(ctx context.Context, e *engine, t *task, scan *clusterpb.Scan) *input {
	// Segments are built in the default time zone.
	if t.TimeZone != kernel.DefaultTimeZone && slices.ContainsFunc(scan.Needed, func(j int32) bool { return scan.Columns[j].MixedZones }) {
		return sourceInput(scan)
	}
	if last := len(scan.Needed) - 1; last >= 0 && slices.Contains([]string{connector.FileColumn, connector.RowColumn}, scan.Columns[scan.Needed[last]].Field) {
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
	in.stretches = stretches
	return in
}

// acquire leases the segments that hold the scan, and attaches them.
func (w *Worker) acquire(ctx context.Context, e *engine, scan *clusterpb.Scan) *cache.Lease {
	keys := cacheKeys(scan.Splits)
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
	if in.staged != nil {
		in.staged.Release()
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
	return cache.Split{Path: s.Path, Version: s.Version, Reading: s.Reading, FirstRow: s.FirstRow, Rows: s.Rows}
}

func cacheKeys(splits []*clusterpb.Split) []cache.Split {
	keys := make([]cache.Split, len(splits))
	for i, split := range splits {
		keys[i] = cacheKey(split)
	}
	return keys
}

func cacheColumn(c *clusterpb.Column) cache.Column {
	return cache.Column{Name: c.Name, Type: c.Type, Partition: c.Partition, Field: c.Field}
}

func neededColumns(scan *clusterpb.Scan) []cache.Column {
	columns := make([]cache.Column, len(scan.Needed))
	for i, position := range scan.Needed {
		columns[i] = cacheColumn(scan.Columns[position])
	}
	return columns
}
