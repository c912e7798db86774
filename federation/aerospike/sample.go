package aerospike

import (
	"context"
	"sync"
	"time"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// A sample is what the first records of a set have. It is not changed once it is taken.
type sample struct {
	records int
	key     observed
	bins    map[string]*observed

	taken time.Time
	state setState
}

// observed sums up the values of one bin, or of the key.
type observed struct {
	count, bytes int
	kind         kind
	// hasLargeInteger says that a DOUBLE could not hold them all.
	hasLargeInteger bool
	// hasForeign says that SQL has no type for one of them, or for a part of it.
	hasForeign bool
}

func (o *observed) add(value any) {
	next := kindOf(value)
	if n, isInteger := value.(int); isInteger && !fitsDouble(n) {
		o.hasLargeInteger = true
	}
	o.hasForeign = o.hasForeign || !survivesSQL(value)
	isNumber := func(k kind) bool { return k == bigint || k == double }
	switch o.count, o.bytes = o.count+1, o.bytes+sizeOf(value); {
	case o.count == 1 || o.kind == next:
		o.kind = next
	case isNumber(o.kind) && isNumber(next) && !o.hasLargeInteger:
		o.kind = double
	default:
		o.kind = anything
	}
}

func (o *observed) kindOr(unseen kind) kind {
	if o.count == 0 {
		return unseen
	}
	return o.kind
}

// samples holds a *sample for each tableName.
type samples struct{ sync.Map }

func (c *catalog) Forget(schema, name string) { c.samples.Delete(tableName{schema, name}) }

// fits reports whether a sample can still stand for its set. One that was all of it is taken again when that grows or shrinks.
func (c *catalog) fits(s *sample, now setState) bool {
	wasWhole := s.records < c.SampleSize
	return time.Since(s.taken) < c.SampleTTL && s.state.truncated == now.truncated && (!wasWhole || s.state.records == now.records)
}

func (c *catalog) sampleOf(ctx context.Context, table tableName, set string, state setState) (*sample, error) {
	if kept, ok := c.samples.Load(table); ok && c.fits(kept.(*sample), state) {
		return kept.(*sample), nil
	}
	s := &sample{bins: map[string]*observed{}, taken: time.Now(), state: state}
	err := c.cluster.scan(ctx, selection{namespace: table.schema, set: set, allBins: true, leavesPacked: true}, split{0, 1}, func(record *as.Record) (more bool, _ error) {
		if key := keyOf(record); key != nil {
			s.key.add(key)
		}
		for bin, value := range record.Bins {
			if s.bins[bin] == nil {
				s.bins[bin] = &observed{}
			}
			s.bins[bin].add(value)
		}
		s.records++
		return s.records < c.SampleSize, nil
	})
	if err != nil {
		return nil, err
	}
	c.samples.Store(table, s)
	return s, nil
}
