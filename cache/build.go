package cache

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// maxGrowth is beyond any real ratio of a segment's size to its source's.
const maxGrowth = 100

// fill builds one segment for the demand, and returns the splits still to do.
func (f *Filler[S]) fill(ctx context.Context, a *attempt[S], demand Demand[S]) ([]Sourced[S], error) {
	f.mu.Lock()
	p := &plan[S]{cache: f.cache, demand: demand, since: a.since, growth: max(f.growth[demand.Table], 1)}
	f.mu.Unlock()
	p.Urgent = a.urgent
	err := p.choose()
	defer p.lease.Release()
	if err != nil || p.empty() {
		return nil, err
	}
	began := time.Now()
	err = f.build(ctx, p)
	if f.options.Done != nil {
		f.options.Done(demand.Table, p.Job, time.Since(began), err)
	}
	return p.demand.Splits, err
}

func (f *Filler[S]) build(ctx context.Context, p *plan[S]) error {
	// The cache's folder may have been deleted to free space.
	if err := os.MkdirAll(f.cache.options.Dir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(f.cache.options.Dir, "building-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	began, s := time.Now(), f.cache.newSegment()
	p.Path, s.Table, s.Columns = filepath.Join(dir, "new"+segmentSuffix), p.demand.Table, p.Columns
	if s.Splits, err = f.options.Build(ctx, p.Job); err != nil {
		return err
	}
	// The rows may be those of a later version than the one they would be filed under.
	if slices.ContainsFunc(p.Fresh, func(s Sourced[S]) bool { return !s.current() }) {
		p.demand.Splits = append(p.demand.Splits, p.Fresh...)
		return nil
	}
	built, err := os.Stat(p.Path)
	if err != nil {
		return err
	}
	f.learn(p, built.Size(), time.Since(began))

	superseded := slices.DeleteFunc(slices.Clone(f.cache.segmentsOf(s.Table)), func(old *Segment) bool { return !p.supersedes(old) })
	extra := built.Size()
	for _, old := range superseded {
		extra -= old.Bytes
	}
	if !f.cache.makeRoom(extra, func(old *Segment) bool { return p.expendable(old) && !slices.Contains(superseded, old) }) {
		if built.Size() < p.bytes+p.bytes/8 || p.growth > maxGrowth {
			return ErrFull
		}
		// With the estimate corrected, a smaller segment may fit.
		p.demand.Splits = append(p.demand.Splits, p.Fresh...)
		return nil
	}
	if err := f.cache.publish(s, p.Path); err != nil {
		return err
	}
	f.cache.Drop(superseded...)
	return nil
}

// learn corrects the estimates of size and speed by a finished build.
func (f *Filler[S]) learn(p *plan[S], bytes int64, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if bytes > p.bytes {
		f.growth[p.demand.Table] = p.growth * float64(bytes) / float64(p.bytes)
	}
	if p.Urgent && took > 20*jobOverhead {
		f.bytesPerSecond = (f.bytesPerSecond + float64(p.bytes)/p.growth/took.Seconds()) / 2
	}
}
