package cache

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// fill builds one segment for the demand, and returns the splits still to do.
func (f *Filler[S]) fill(ctx context.Context, a *attempt[S], demand Demand[S]) ([]Sourced[S], error) {
	p := &plan[S]{Job: Job[S]{Urgent: a.urgent}, cache: f.cache, demand: demand, since: a.since, growths: f.growths}
	splits := keysOf(demand.Splits)
	for _, s := range f.cache.segmentsOf(demand.Table) {
		splits = append(splits, s.Splits...)
	}
	p.outdated = f.options.Outdated(ctx, demand.Table, splits)
	began, err := time.Now(), p.choose()
	defer p.lease.Release()
	if p.empty() {
		return nil, err
	}
	if err == nil {
		err = f.build(ctx, p)
	}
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
	s.Splits, s.Counts, err = f.options.Build(ctx, p.Job)
	// The rows may be those of a later version than the one they would be filed under.
	if len(f.options.Outdated(ctx, s.Table, keysOf(p.Fresh))) > 0 {
		p.demand.Splits = append(p.demand.Splits, p.Fresh...)
		return nil
	} else if err != nil {
		return err
	}
	built, err := os.Stat(p.Path)
	if err != nil {
		return err
	}
	expectedMore := f.learn(p, built.Size(), time.Since(began))

	superseded := slices.DeleteFunc(slices.Clone(f.cache.segmentsOf(s.Table)), func(old *Segment) bool { return !p.supersedes(old) })
	extra := built.Size()
	for _, old := range superseded {
		extra -= old.Bytes
	}
	if !f.cache.makeRoom(extra, func(old *Segment) bool { return p.expendable(old) && !slices.Contains(superseded, old) }) {
		if !expectedMore || len(p.Fresh) < 2 {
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

// learn corrects the estimates of size and speed by a finished build. It reports
// whether the same job would now be expected to be clearly larger.
func (f *Filler[S]) learn(p *plan[S], bytes int64, took time.Duration) bool {
	needed := float64(p.sourceBytes) * shareOf(p.demand.Schema, p.Columns)
	if len(p.Reuse) > 0 || needed == 0 {
		return false
	}
	if p.Urgent && took > 20*jobOverhead {
		f.mu.Lock()
		f.bytesPerSecond = (f.bytesPerSecond + needed/took.Seconds()) / 2
		f.mu.Unlock()
	}
	// A small segment is mostly overhead, and would teach too large a growth.
	if bytes < 4*segmentOverhead {
		return false
	}
	shape := p.shape(p.Columns)
	f.growths.Put(shape, float64(bytes-segmentOverhead)/needed, int64(len(shape)))
	return bytes > p.bytes+p.bytes/8
}
