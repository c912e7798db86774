package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A housekeeper compacts tables after commits, and sweeps the warehouse now and then.
type housekeeper struct {
	// waiting has the paths of the tables to look at, and wake a value if there may be any.
	waiting sync.Map
	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
}

// housekeeping is whom workers queue compactions for. No user has its stamp.
var housekeeping = Login{User: "housekeeping", Stamp: "internal"}

func (h *housekeeper) consider(paths [][]string) {
	for _, path := range paths {
		h.waiting.Store([3]string(path), true)
	}
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

func (h *housekeeper) close() {
	if h.stop != nil {
		h.stop()
		h.running.Wait()
	}
}

func (c *Coordinator) keepHouse() {
	h := &c.housekeeper
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	h.wake = make(chan struct{}, 1)
	every := func(first, period time.Duration, do func()) {
		h.running.Go(func() {
			for wait := first; ; wait = period {
				select {
				case <-time.After(wait):
					c.guarded(do)
				case <-ctx.Done():
					return
				}
			}
		})
	}
	const sweepsPerRetention = 24
	period := min(max(c.options.Retention/sweepsPerRetention, 100*time.Millisecond), time.Hour)
	every(time.Minute, time.Minute, func() { c.transactions.expire(ctx); c.sessions.expire(ctx) })
	every(min(period, time.Minute), period, func() {
		_, err := c.warehouse.Sweep(ctx, warehouse.Sweep{Retention: c.options.Retention, Reading: c.scheduler.Reading})
		c.logChore(ctx, "cannot sweep the warehouse", err)
	})
	every(0, 100*time.Millisecond, func() {
		select {
		case <-h.wake:
		case <-ctx.Done():
		}
		for key := range h.waiting.Range {
			h.waiting.Delete(key)
			path := key.([3]string)
			c.logChore(ctx, "cannot compact a table", c.tidy(ctx, path[:]))
		}
	})
}

// guarded keeps a panic to one chore, as a server does to one call.
func (c *Coordinator) guarded(do func()) {
	defer func() {
		if p := recover(); p != nil {
			c.options.Log.Error("housekeeping panicked", zap.Any("panic", p), zap.Stack("stack"))
		}
	}()
	do()
}

func (c *Coordinator) logChore(ctx context.Context, message string, err error) {
	if class := fault.ClassOf(err); err != nil && ctx.Err() == nil && class != fault.User && class != fault.Conflict {
		c.options.Log.Warn(message, zap.Error(err))
	}
}

func (c *Coordinator) tidy(ctx context.Context, path []string) error {
	call := invocation{statement: &statement{}, session: Session{Login: housekeeping}.WithDefaults(), began: time.Now()}
	_, err := c.change(ctx, call, change{lock: path, once: true, do: func(w *writer) error {
		if c.warehouse.Contested(path[1], path[2]) {
			return nil
		}
		return w.compact(path, true)
	}})
	return err
}

const (
	// smallFileBytes is a quarter of the size at which a worker cuts a file.
	smallFileBytes = 16 << 20
	// Unasked, files are compacted once there are manySmallFiles, or one has manyDeletes lists or has lost a deletedShare of its rows.
	manySmallFiles, manyDeletes, deletedShare = 16, 8, 5
	// maxCompactedBytes bounds for how long an unasked compaction holds up the table's updates.
	maxCompactedBytes = 256 << 20
)

// untidy returns the splits that are worth writing again.
func untidy(splits []*clusterpb.Split, unasked bool) (chosen []*clusterpb.Split) {
	var small []*clusterpb.Split
	for _, split := range splits {
		var deleted int64
		for _, d := range split.Deletes {
			deleted += d.Rows
		}
		if deleted > 0 && (!unasked || len(split.Deletes) >= manyDeletes || deleted*deletedShare >= split.Rows && split.Bytes > smallFileBytes/manySmallFiles) {
			chosen = append(chosen, split)
		} else if split.Bytes < smallFileBytes {
			small = append(small, split)
		}
	}
	if !unasked {
		if len(chosen)+len(small) > 1 {
			chosen = append(chosen, small...)
		}
		return chosen
	}
	// A file joins only others that are together of its order of size, so a row is written again only a few times.
	slices.SortFunc(small, func(a, b *clusterpb.Split) int { return cmp.Compare(a.Bytes, b.Bytes) })
	for len(small) > 0 && small[len(small)-1].Bytes > 4*clusterpb.TotalBytes(small[:len(small)-1]) {
		small = small[:len(small)-1]
	}
	if len(small) >= manySmallFiles || len(chosen) > 0 {
		chosen = append(chosen, small...)
	}
	for bytes := clusterpb.TotalBytes(chosen); bytes > maxCompactedBytes && len(chosen) > 1; chosen = chosen[:len(chosen)-1] {
		bytes -= chosen[len(chosen)-1].Bytes
	}
	return chosen
}

// compact counts the files that it replaces.
func (w *writer) compact(path []string, unasked bool) error {
	r, err := w.relation(path)
	if err != nil {
		return err
	} else if r.Kind() != warehouse.Managed && r.Kind() != warehouse.Materialized {
		return wrongKind(r, "table that Roost manages")
	}
	t, err := open(w.ctx, r)
	if err != nil {
		return err
	}
	snapshot, err := t.Snapshot(w.ctx, connector.Moment{})
	if err != nil {
		return err
	}
	chosen, paths := map[string]bool{}, t.Paths()
	for _, split := range untidy(snapshot.Scan.Splits, unasked) {
		chosen[paths[split.Number]] = true
	}
	if len(chosen) == 0 {
		return nil
	}
	snapshot = snapshot.Only(func(split *clusterpb.Split) bool { return chosen[paths[split.Number]] })
	w.call.oneEndpoint = clusterpb.TotalBytes(snapshot.Scan.Splits) <= maxCompactedBytes // or each worker would make a small file
	table := &sqltree.Table{Path: path}
	l, err := w.load(fixed(sqltree.SelectAll(table)), snapshotsByNode{table: {t.inCatalog(), snapshot}})
	if err != nil {
		return err
	}
	edit := warehouse.Edit{Removed: slices.Sorted(maps.Keys(chosen)), Compacts: true}
	if edit.Written, _, err = w.storeAs(t, l, t.fedInOrder(), edit.Removed[0]); err != nil {
		return err
	}
	w.count = int64(len(chosen))
	if unasked { // there may be more
		w.touched = append(w.touched, path)
	}
	return w.apply(t, edit)
}

// vacuum counts the files that it deletes.
func (c *Coordinator) vacuum(ctx context.Context, call invocation, s *sqlwrite.Vacuum) (*Result, error) {
	if c.transactions.find(call.session) != nil {
		return nil, fault.User.Errorf("VACUUM cannot be part of a transaction, since it cannot be undone")
	}
	sweep := warehouse.Sweep{Retention: *cmp.Or(s.Retain, &c.options.Retention), Reading: c.scheduler.Reading}
	_, err := c.change(ctx, call, change{do: func(w *writer) (err error) {
		if err = w.permit(s); err == nil && s.Path != nil {
			sweep.Only, err = w.relation(s.Path)
		}
		return err
	}})
	if err != nil {
		return nil, err
	}
	deleted, err := c.warehouse.Sweep(ctx, sweep)
	return &Result{Update: true, Count: deleted}, err
}
