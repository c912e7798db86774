package federated

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/plain"
)

// A Reader is a worker's. It opens each catalog when a task first brings its config. It is safe for concurrent use.
type Reader struct {
	Connectors Connectors

	mu sync.Mutex
	// open is by type and options.
	open map[[2]string]federation.Catalog
}

func (r *Reader) catalog(foreign *clusterpb.Foreign) (source federation.Catalog, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := [2]string{foreign.Type, string(foreign.Options)}
	if source = r.open[key]; source != nil {
		return source, nil
	}
	if source, err = r.Connectors.open(foreign.Type, foreign.Options); err != nil {
		return nil, err
	}
	if r.open == nil {
		r.open = map[[2]string]federation.Catalog{}
	}
	r.open[key] = source
	return source, nil
}

// Close closes the catalogs.
func (r *Reader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, source := range r.open {
		source.Close()
	}
	clear(r.open)
}

// A Sink calls fill with a function that takes one split's batches.
type Sink func(fill func(add func(arrow.RecordBatch) error) error) error

var errEnough = errors.New("there are enough rows")

// Read reads the needed columns of a scan's splits, so many at once.
func (r *Reader) Read(ctx context.Context, scan *clusterpb.Scan, parallel int, sink Sink) error {
	name, wanted := scan.Foreign.Catalog, &federation.Scan{}
	source, err := r.catalog(scan.Foreign)
	if err == nil {
		err = json.Unmarshal(scan.Foreign.Scan, wanted)
	}
	if err != nil {
		return blame(ctx, name, err)
	}
	for _, j := range scan.Needed {
		wanted.Columns = append(wanted.Columns, int(j))
	}
	if wanted.Pin = scan.Foreign.Pin; wanted.Limit > 0 && len(wanted.Filter) == 0 {
		parallel = 1 // the first split is likely to have enough
	}
	var rows atomic.Int64
	hasEnough := func() bool { return wanted.Limit > 0 && rows.Load() >= wanted.Limit }
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, split := range scan.Splits {
		group.Go(func() error {
			if hasEnough() || ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return sink(func(add func(arrow.RecordBatch) error) error {
				var refused error
				err := guarded(func() error {
					return source.Read(ctx, wanted, split.Reading, func(batch arrow.RecordBatch) error {
						if refused = take(batch, len(wanted.Columns), add); refused == nil && rows.Add(batch.NumRows()) >= wanted.Limit && wanted.Limit > 0 {
							refused = errEnough
						}
						return refused
					})
				})
				if errors.Is(refused, errEnough) {
					return nil
				} else if refused != nil {
					err = refused
				}
				return blame(ctx, name, err)
			})
		})
	}
	return group.Wait()
}

// take checks a batch, since the kernel trusts what it is given.
func take(batch arrow.RecordBatch, columns int, add func(arrow.RecordBatch) error) error {
	if int(batch.NumCols()) != columns {
		return fmt.Errorf("its connector gave %d columns for %d", batch.NumCols(), columns)
	} else if err := plain.Validate(batch); err != nil {
		return err
	}
	return add(batch)
}

// guarded keeps a connector's panic to its query.
func guarded(do func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("its connector panicked: %v", p)
		}
	}()
	return do()
}
