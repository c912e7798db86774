package admission

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A floor runs tasks that take a set time, and records when each ended.
type floor struct {
	*Queue
	ctx   context.Context
	began time.Time
	all   sync.WaitGroup

	mu     sync.Mutex
	order  []string
	ended  map[string]time.Duration
	starts map[string]int
}

func onFloor(t *testing.T, slots int, test func(*floor)) {
	synctest.Test(t, func(t *testing.T) {
		f := &floor{
			Queue: New(Options{Slots: slots, MaxWaiting: 3, TrialTime: time.Second}), ctx: t.Context(), began: time.Now(),
			ended: map[string]time.Duration{}, starts: map[string]int{},
		}
		test(f)
		f.all.Wait()
		if running, waiting, _ := f.Load(); running+waiting+len(f.users) > 0 || f.trial != nil {
			t.Errorf("%d tasks still run and %d wait", running, waiting)
		}
	})
}

// add starts a task of the user whose name is the first letter of its own.
func (f *floor) add(name string, takes time.Duration, long bool, first func(context.Context, *Place)) {
	place := f.Join(name[:1], name, long)
	f.all.Go(func() {
		_ = place.Run(f.ctx, func(ctx context.Context) error {
			f.mu.Lock()
			f.starts[name]++
			f.mu.Unlock()
			if first != nil {
				first(ctx, place)
			}
			select {
			case <-time.After(takes):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			f.mu.Lock()
			defer f.mu.Unlock()
			f.order, f.ended[name] = append(f.order, name), time.Since(f.began)
			return nil
		})
	})
	synctest.Wait()
}

func TestUsersTakeTurns(t *testing.T) {
	onFloor(t, 1, func(f *floor) {
		for name := range strings.FieldsSeq("a1 a2 a3 a4 b1 b2 c1") {
			f.add(name, time.Minute, true, nil)
		}
		if f.all.Wait(); !slices.Equal(f.order, strings.Fields("a1 b1 c1 a2 b2 a3 a4")) {
			t.Errorf("the order was %v", f.order)
		}
	})
}

func TestShortTaskWaitsForOneTrialAtMost(t *testing.T) {
	onFloor(t, 2, func(f *floor) {
		for i := range 20 {
			f.add("a"+string(rune('A'+i)), time.Hour, false, nil)
		}
		f.add("a-short", time.Second/2, false, nil)
		if f.all.Wait(); f.ended["a-short"] != 3*time.Second/2 || len(f.order) != 21 {
			t.Errorf("it ended after %v, and %d tasks did", f.ended["a-short"], len(f.order))
		}
		for name, starts := range f.starts {
			if starts > 2 {
				t.Errorf("%s began %d times", name, starts)
			}
		}
	})
}

func TestTrialThatHasSentRowsWaitsWhereItIs(t *testing.T) {
	onFloor(t, 1, func(f *floor) {
		f.add("a1", time.Hour, true, nil)
		f.add("a2", time.Minute, false, func(ctx context.Context, p *Place) {
			_ = p.Commit(ctx)
			time.Sleep(2 * time.Second)
			_ = p.Commit(ctx)
		})
		f.add("a3", time.Second/2, false, nil)
		if f.all.Wait(); f.starts["a2"] != 1 || f.ended["a2"] != time.Hour+time.Minute || f.ended["a3"] != 3*time.Second/2 {
			t.Errorf("the tasks began %v times and ended after %v", f.starts, f.ended)
		}
	})
}

func TestStalledTaskLendsItsSlot(t *testing.T) {
	onFloor(t, 1, func(f *floor) {
		f.add("a1", time.Hour, true, func(_ context.Context, p *Place) { p.Stalled(true) })
		f.add("a2", time.Minute, true, nil)
		if f.all.Wait(); f.ended["a2"] != time.Minute {
			t.Errorf("the second task ended after %v", f.ended["a2"])
		}
	})
}

func TestOneUserCannotFillTheQueue(t *testing.T) {
	onFloor(t, 1, func(f *floor) {
		var cancel context.CancelFunc
		f.ctx, cancel = context.WithCancel(f.ctx)
		defer cancel()
		accepted := map[string]int{}
		for query := range strings.FieldsSeq("a1 a2 a3 a4 a5 a2 b1 b2 b3 b4 c1") {
			if f.Check(query[:1], query) == nil {
				accepted[query[:1]]++
				f.add(query, time.Hour, true, nil)
			}
		}
		if accepted["a"] != 5 || accepted["b"] != 3 || accepted["c"] != 0 {
			t.Errorf("accepted %v", accepted)
		}
	})
}
