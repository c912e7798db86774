package worker

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A scratch is the rows that one query has on this worker: what its earlier
// stages kept, and what its tasks fetched. They are tables of a database in the
// kernel's memory, so they count towards its limit and spill as it does. Each
// query has its own, since dropping a table frees nothing while any older
// statement on its database still runs.
type scratch struct {
	queryID, database string
	engine            *engine
	attach            func() error

	// These are under Worker.mu.
	kept     map[string]bool // by task
	holders  int
	released bool
}

func (s *scratch) table(name string) string { return sqltext.Path(s.database, name) }

func (w *Worker) newScratch(queryID string) *scratch {
	s := &scratch{queryID: queryID, database: "q" + rand.Text(), engine: w.engine.Load(), kept: map[string]bool{}}
	s.attach = sync.OnceValue(func() error {
		return s.engine.kernel.Exec(context.Background(), "ATTACH ':memory:' AS "+sqltext.Ident(s.database))
	})
	return s
}

// hold returns a query's scratch, which stays until letGo.
func (w *Worker) hold(queryID string) (*scratch, error) {
	w.mu.Lock()
	s := w.scratches[queryID]
	if s == nil {
		s = w.newScratch(queryID)
		w.scratches[queryID] = s
	}
	s.holders++
	w.mu.Unlock()
	if err := s.attach(); err != nil {
		w.letGo(s)
		return nil, err
	}
	return s, nil
}

// holdKept is hold for a task's kept rows. It returns nil if they are not here.
func (w *Worker) holdKept(queryID, taskID string) *scratch {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.scratches[queryID]
	if s == nil || !s.kept[taskID] {
		return nil
	}
	s.holders++
	return s
}

func (w *Worker) letGo(s *scratch) {
	w.mu.Lock()
	s.holders--
	unused := s.holders == 0 && s.released
	w.mu.Unlock()
	if unused {
		w.drop(s)
	}
}

// Release implements cluster.Worker.
func (w *Worker) Release(_ context.Context, queryID string) error {
	w.mu.Lock()
	s := w.scratches[queryID]
	delete(w.scratches, queryID)
	unused := s != nil && s.holders == 0
	if s != nil {
		s.released = true
	}
	w.mu.Unlock()
	if unused {
		w.drop(s)
	}
	return nil
}

func (w *Worker) drop(s *scratch) {
	err := s.engine.kernel.Exec(context.Background(), "DETACH DATABASE IF EXISTS "+sqltext.Ident(s.database))
	if err != nil && s.engine == w.engine.Load() && w.ctx.Err() == nil {
		w.options.Log.Warn("cannot drop a query's rows", zap.String("query_id", s.queryID), zap.Error(err))
	}
}

// queries lists those that have not been released.
func (w *Worker) queries() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.scratches))
}
