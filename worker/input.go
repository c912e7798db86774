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
	"github.com/roost-sql/roost/internal/sqltext"
)

// An input is how one run reads one scan: from segments where it can, and from
// the source for the rest.
type input struct {
	scan  *clusterpb.Scan
	lease *cache.Lease // nil when the cache was not asked
	// missed has the splits that come from the source.
	missed *clusterpb.Scan
	parts  []connector.Part
}

// sourceInput reads every column of the scan from the source.
func sourceInput(scan *clusterpb.Scan) *input {
	scan = scan.With(scan.Splits, 0)
	scan.Needed = scan.AllColumns()
	in := &input{scan: scan, missed: scan}
	in.readSource()
	return in
}

func (w *Worker) cachedInput(ctx context.Context, e *engine, scan *clusterpb.Scan, timeZone string) *input {
	// Segments are built in the default time zone.
	if timeZone != kernel.DefaultTimeZone && parquet.DependsOnTimeZone(scan) {
		return sourceInput(scan)
	}
	in := &input{scan: scan}
	columns, keys := neededColumns(scan), make([]cache.Split, len(scan.Splits))
	for i, split := range scan.Splits {
		keys[i] = cacheKey(split)
	}
	// Each round that fails drops a segment, so there is a last one.
	for in.lease == nil {
		in.lease = w.columns.Acquire(scan.Location, columns, keys)
		for _, hit := range in.lease.Hits {
			if err := e.attach(ctx, hit.Segment); err != nil {
				w.discard(err, hit.Segment)
				in.release()
				break
			}
		}
	}
	for _, hit := range in.lease.Hits {
		in.parts = append(in.parts, segmentPart(hit, columns))
	}
	in.missed = scan.With(nil, 0)
	for _, i := range in.lease.Missed {
		in.missed.Splits = append(in.missed.Splits, scan.Splits[i])
		if i < int(scan.Cacheable) {
			in.missed.Cacheable++
		}
	}
	in.readSource()
	return in
}

func (in *input) readSource() {
	for _, read := range parquet.Reads(in.missed) {
		in.parts = append(in.parts, read.Part)
	}
}

func (in *input) segments() (segments []*cache.Segment) {
	if in.lease != nil {
		for _, hit := range in.lease.Hits {
			segments = append(segments, hit.Segment)
		}
	}
	return segments
}

func (in *input) release() {
	if in.lease != nil {
		in.lease.Release()
		in.lease = nil
	}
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

func (w *Worker) discard(cause error, segments ...*cache.Segment) {
	for _, s := range segments {
		w.options.Log.Warn("dropping a segment that may be damaged", zap.String("segment", s.Path), zap.Error(cause))
	}
	w.columns.Drop(segments...)
}

// segmentPart reads a hit. A whole segment gets no filter, which would slow it.
func segmentPart(hit cache.Hit, columns []cache.Column) connector.Part {
	part := connector.Part{From: sqltext.Path(hit.Name, "main", segmentTable) + " AS s"}
	for _, column := range columns {
		value := "s." + connector.StoredName(slices.Index(hit.Columns, column))
		if !kernel.Storable(column.Type) {
			value = sqltext.Cast(value, column.Type)
		}
		part.Values = append(part.Values, value)
	}
	if hit.Whole() {
		return part
	}
	var spans []sqltext.Span
	row, wanted := int64(0), hit.Wanted
	for i, split := range hit.Splits {
		if len(wanted) > 0 && wanted[0] == i {
			spans, wanted = sqltext.AppendSpan(spans, row, row+split.Rows), wanted[1:]
		}
		row += split.Rows
	}
	part.Where = sqltext.InSpans("rowid", spans)
	return part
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
