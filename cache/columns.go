package cache

import (
	"cmp"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/fileversion"
)

// Options configures the column cache.
type Options struct {
	// Dir is the cache's own folder. Whatever else is in it is deleted.
	Dir string
	// Budget bounds the size of the segments in bytes. Zero keeps none.
	Budget int64
	// Format names the way that segments are written. Those of another are dropped.
	Format string
	// Closed, if set, is told of a segment that no one will read again.
	Closed func(*Segment)
}

// Columns is the index of the segments on one worker's disk. It is safe for
// concurrent use. A Filler adds to it.
type Columns struct {
	options Options

	mu     sync.Mutex
	tables map[string][]*Segment
	bytes  int64
}

// Stats is the size of the column cache at one moment.
type Stats struct{ Bytes, Segments int64 }

// OpenColumns finds the segments that an earlier process left in the folder.
func OpenColumns(options Options) (*Columns, error) {
	c := &Columns{options: options, tables: map[string][]*Segment{}}
	err := adopt(options.Dir, manifestSuffix, segmentSuffix, func(name string, info fs.FileInfo) bool {
		s := c.segment(name)
		if readChecked(s.manifestPath(), &s.manifest) != nil || s.Format != options.Format || !s.intact() {
			return false
		}
		s.lastUsed = info.ModTime()
		c.add(s)
		return true
	})
	c.makeRoom(0, func(*Segment) bool { return true }) // the budget may have shrunk
	return c, err
}

// Close records when each segment was last used, for the next process.
func (c *Columns) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.all() {
		_ = os.Chtimes(s.manifestPath(), s.lastUsed, s.lastUsed) // at worst it is evicted early
	}
}

// Stats returns the cache's size.
func (c *Columns) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Stats{Bytes: c.bytes, Segments: int64(len(c.all()))}
}

// A Lease keeps the segments of its hits on disk until it is released.
type Lease struct {
	Hits []Hit
	// Missed are the positions of the splits that no hit holds.
	Missed []int
	cache  *Columns
}

// Acquire finds as few segments as will give these columns of these splits.
// Each split is in exactly one hit, or is missed.
func (c *Columns) Acquire(table string, columns []Column, splits []Split) *Lease {
	var candidates []Hit
	uncovered := setOf(splits)
	isUncovered := func(s Split) bool { return uncovered[s] }
	for _, s := range c.segmentsOf(table) {
		if !containsAll(s.Columns, columns) {
			continue
		}
		if hit := s.where(isUncovered); len(hit.Wanted) > 0 {
			candidates = append(candidates, hit)
		}
	}
	slices.SortStableFunc(candidates, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.rows(), a.rows()), cmp.Compare(len(a.Splits), len(b.Splits)))
	})

	lease := &Lease{cache: c}
	for _, candidate := range candidates {
		if hit := candidate.where(isUncovered); len(hit.Wanted) > 0 && lease.add(hit) {
			for _, i := range hit.Wanted {
				delete(uncovered, hit.Splits[i])
			}
		}
	}
	for i, split := range splits {
		if uncovered[split] {
			lease.Missed = append(lease.Missed, i)
		}
	}
	return lease
}

func (l *Lease) add(hit Hit) bool {
	if !hit.intact() {
		l.cache.Drop(hit.Segment)
		return false
	}
	l.cache.mu.Lock()
	defer l.cache.mu.Unlock()
	if hit.dropped {
		return false
	}
	hit.leases++
	hit.lastUsed = time.Now()
	l.Hits = append(l.Hits, hit)
	return true
}

// Release ends the lease.
func (l *Lease) Release() {
	var unused []*Segment
	l.cache.mu.Lock()
	for _, hit := range l.Hits {
		if hit.leases--; hit.leases == 0 && hit.dropped {
			unused = append(unused, hit.Segment)
		}
	}
	l.cache.mu.Unlock()
	l.Hits = nil
	l.cache.remove(unused)
}

// Drop takes segments out of the cache. Their current readers can finish.
func (c *Columns) Drop(segments ...*Segment) {
	var unused []*Segment
	c.mu.Lock()
	for _, s := range segments {
		if s.dropped {
			continue
		}
		s.dropped = true
		c.bytes -= s.Bytes
		// A new slice, because segmentsOf hands out the old one.
		c.tables[s.Table] = slices.DeleteFunc(slices.Clone(c.tables[s.Table]), func(other *Segment) bool { return other == s })
		if len(c.tables[s.Table]) == 0 {
			delete(c.tables, s.Table)
		}
		if s.leases == 0 {
			unused = append(unused, s)
		}
	}
	c.mu.Unlock()
	c.remove(unused)
}

// remove deletes the files of dropped segments. The next OpenColumns clears any that stay.
func (c *Columns) remove(segments []*Segment) {
	for _, s := range segments {
		if c.options.Closed != nil {
			c.options.Closed(s)
		}
		_ = os.Remove(s.manifestPath())
		_ = os.Remove(s.Path)
	}
}

// room is how many bytes could be had by dropping the expendable segments,
// which it returns with the least recently used first.
func (c *Columns) room(expendable func(*Segment) bool) (free, freeable int64, victims []*Segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	victims = slices.DeleteFunc(c.all(), func(s *Segment) bool { return !expendable(s) })
	slices.SortFunc(victims, func(a, b *Segment) int { return a.lastUsed.Compare(b.lastUsed) })
	for _, s := range victims {
		freeable += s.Bytes
	}
	return c.options.Budget - c.bytes, freeable, victims
}

// makeRoom drops expendable segments until bytes more fit, or drops none.
func (c *Columns) makeRoom(bytes int64, expendable func(*Segment) bool) bool {
	free, freeable, victims := c.room(expendable)
	if free+freeable < bytes {
		return false
	}
	for ; free < bytes; victims = victims[1:] {
		c.Drop(victims[0])
		free += victims[0].Bytes
	}
	return true
}

// publish moves a finished file into place as s.
func (c *Columns) publish(s *Segment, built string) error {
	if err := os.Rename(built, s.Path); err != nil {
		return err
	}
	info, err := fileversion.Stat(s.Path)
	if err == nil {
		s.Format, s.Bytes, s.FileVersion, s.lastUsed = c.options.Format, info.Size, info.Version, time.Now()
		err = writeChecked(s.manifestPath(), s.manifest)
	}
	if err != nil {
		c.remove([]*Segment{s})
		return err
	}
	c.add(s)
	return nil
}

func (c *Columns) add(s *Segment) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tables[s.Table] = append(slices.Clip(c.tables[s.Table]), s)
	c.bytes += s.Bytes
}

func (c *Columns) newSegment() *Segment { return c.segment("s" + strings.ToLower(rand.Text())) }

func (c *Columns) segment(name string) *Segment {
	return &Segment{Name: name, Path: filepath.Join(c.options.Dir, name+segmentSuffix)}
}

func (s *Segment) manifestPath() string {
	return strings.TrimSuffix(s.Path, segmentSuffix) + manifestSuffix
}

func (c *Columns) segmentsOf(table string) []*Segment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tables[table]
}

func (c *Columns) segments() []*Segment {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all()
}

// all needs c.mu.
func (c *Columns) all() (segments []*Segment) {
	for _, ofTable := range c.tables {
		segments = append(segments, ofTable...)
	}
	return segments
}
