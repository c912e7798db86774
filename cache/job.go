package cache

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrFull reports that the budget has no room for something, short of evicting
// what is in use.
var ErrFull = errors.New("the column cache is full")

const (
	// maxSegmentBytes bounds the work that is lost when a segment must be rebuilt.
	maxSegmentBytes = 4 << 30
	// segmentOverhead is about the size of a segment with one row.
	segmentOverhead = 512 << 10
	// A new segment takes in those up to mergeRatio times its size. Sizes then
	// grow geometrically: a table has few segments, and a row is copied seldom.
	mergeRatio = 4
	// A segment is rewritten once less than minLiveShare of its rows are current.
	minLiveShare = 0.75
)

// A Job is one segment to build.
type Job[S any] struct {
	Columns []Column
	// The rows come from other segments, which all have Columns, and from the source.
	Reuse []Hit
	Fresh []Sourced[S]
	// Path is the file to create. Its folder is the job's own.
	Path string
	// Urgent says that someone waits for the segment, or has paid for it.
	// Otherwise it should take only processor time that no query wants.
	Urgent bool
}

// A plan is a Job in the making.
type plan[S any] struct {
	Job[S]
	cache  *Columns
	demand Demand[S]
	since  time.Time
	// growths has, for each shape that was built before, a segment's size over its source's.
	growths *Memory[string, float64]

	outdated map[Split]bool
	lease    *Lease
	included map[Split]bool
	rows     int64
	// sourceBytes is the size of Fresh, and bytes the expected size of the segment.
	sourceBytes, bytes int64
}

// choose picks the next segment to build for the demand, and leaves in the
// demand the splits that must wait for a later one. The job stays empty when
// there is nothing to do.
func (p *plan[S]) choose() error {
	p.lease, p.included, p.bytes = &Lease{cache: p.cache}, map[Split]bool{}, segmentOverhead
	missing := p.missing()
	if len(missing) > 0 {
		p.Columns = p.columnsFor(missing)
	}
	free, freeable, _ := p.cache.room(p.expendable)
	limit := min(maxSegmentBytes, p.cache.options.Budget/2, free+freeable)
	for factor := p.factor(p.Columns); len(missing) > 0; missing = missing[1:] {
		next := missing[0]
		bytes := p.bytes + int64(float64(next.Bytes)*factor)
		if len(p.Fresh) > 0 && bytes > limit {
			break
		}
		p.Fresh, p.included[next.Split] = append(p.Fresh, next), true
		p.rows, p.sourceBytes, p.bytes = p.rows+next.Rows, p.sourceBytes+next.Bytes, bytes
	}
	p.demand.Splits = missing
	p.absorb(limit)
	if !p.empty() && !p.cache.makeRoom(p.bytes, p.expendable) {
		return ErrFull
	}
	return nil
}

func (p *plan[S]) current(s Split) bool { return !p.outdated[s] }

func (p *plan[S]) empty() bool { return len(p.Fresh)+len(p.Reuse) == 0 }

// factor is the size of these columns in a segment, over that of all columns in the source.
func (p *plan[S]) factor(columns []Column) float64 {
	factor := shareOf(p.demand.Schema, columns)
	if growth, known := p.growths.Get(p.shape(columns)); known {
		return factor * growth
	}
	return factor
}

// shape names a set of columns: how much they grow depends on which they are.
func (p *plan[S]) shape(columns []Column) string { return fmt.Sprint(p.demand.Table, columns) }

// missing returns the demanded splits that are still current and not yet
// cached, in the order of their files, which keeps the rows of a table
// clustered as they are in the source.
func (p *plan[S]) missing() (missing []Sourced[S]) {
	splits := keysOf(p.demand.Splits)
	lease := p.cache.Acquire(p.demand.Table, p.demand.Columns, splits)
	defer lease.Release()
	for _, i := range lease.Missed {
		if len(p.demand.Columns) > 0 && p.current(splits[i]) {
			missing = append(missing, p.demand.Splits[i])
		}
	}
	slices.SortFunc(missing, func(a, b Sourced[S]) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.FirstRow, b.FirstRow))
	})
	return missing
}

// columnsFor adds to the demanded columns those that are cached for most of
// these files already. The new segment can then replace the old.
func (p *plan[S]) columnsFor(missing []Sourced[S]) []Column {
	places := map[place]bool{}
	for _, split := range missing {
		places[split.place()] = true
	}
	columns := slices.Clone(p.demand.Columns)
	for _, s := range p.cache.segmentsOf(p.demand.Table) {
		overlap := s.where(func(split Split) bool { return places[split.place()] })
		if 2*len(overlap.Wanted) >= len(missing) {
			columns = append(columns, slices.DeleteFunc(slices.Clone(s.Columns), p.obsolete)...)
		}
	}
	slices.SortFunc(columns, func(a, b Column) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(columns)
}

func (p *plan[S]) obsolete(column Column) bool {
	_, exists := p.demand.Schema[column]
	return !exists
}

// absorb adds the current rows of the segments that are worth merging in.
func (p *plan[S]) absorb(limit int64) {
	var candidates []Hit
	for _, s := range p.cache.segmentsOf(p.demand.Table) {
		candidates = append(candidates, s.where(p.current))
	}
	slices.SortFunc(candidates, func(a, b Hit) int { return cmp.Compare(a.rows(), b.rows()) })
	for _, live := range candidates {
		hit := Hit{live.Segment, slices.DeleteFunc(slices.Clone(live.Wanted), func(i int) bool { return p.included[live.Splits[i]] })}
		if len(hit.Wanted) == 0 || hit.rows() > mergeRatio*p.rows && live.share() >= minLiveShare || !p.canTake(hit) {
			continue
		}
		widening := float64(p.sourceBytes) * (p.factor(hit.Columns) - p.factor(p.Columns))
		bytes := p.bytes + int64(hit.share()*float64(hit.Bytes)+widening)
		if bytes > limit || !p.lease.add(hit) {
			continue
		}
		p.Columns, p.Reuse, p.rows, p.bytes = hit.Columns, append(p.Reuse, hit), p.rows+hit.rows(), bytes
		for _, i := range hit.Wanted {
			p.included[hit.Splits[i]] = true
		}
	}
}

// canTake reports whether the job has the hit's columns, or may grow to have
// them. It grows only for a larger segment: a glance at every column of one
// file is no reason to cache every column of the table.
func (p *plan[S]) canTake(hit Hit) bool {
	switch {
	case p.empty():
		return true
	case !containsAll(hit.Columns, p.Columns):
		return false
	case len(hit.Columns) == len(p.Columns):
		return true
	}
	return len(p.Reuse) == 0 && hit.rows() >= p.rows && !slices.ContainsFunc(hit.Columns, p.obsolete)
}

// supersedes reports whether the job's segment will hold all that s holds of value.
func (p *plan[S]) supersedes(s *Segment) bool {
	return s.Table == p.demand.Table && containsAll(p.Columns, s.Columns) &&
		!slices.ContainsFunc(s.Splits, func(split Split) bool { return !p.included[split] && p.current(split) })
}

// expendable reports whether s may be evicted for this job. Sparing what is in
// use keeps a scan of more than the budget from churning the cache to no gain.
// It runs under Columns.mu.
func (p *plan[S]) expendable(s *Segment) bool { return s.lastUsed.Before(p.since) }
