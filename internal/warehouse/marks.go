package warehouse

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Mark records that a session has begun a transaction, so that it can be told if a restart loses that.
func (w *Warehouse) Mark(ctx context.Context, session string) error {
	return w.run(ctx, func(s *script) {
		s.exec("INSERT INTO roost_transactions VALUES ($1, $2) ON CONFLICT DO NOTHING", session, time.Now().UnixMicro())
	})
}

// Unmark undoes Mark.
func (w *Warehouse) Unmark(ctx context.Context, session string) error {
	return w.run(ctx, func(s *script) { s.exec("DELETE FROM roost_transactions WHERE session = $1", session) })
}

// Marked returns the sessions that have been marked since a time, and forgets the others.
func (w *Warehouse) Marked(ctx context.Context, since time.Time) ([]string, error) {
	// A full disk must not keep the server from starting.
	_ = w.run(ctx, func(s *script) { s.exec("DELETE FROM roost_transactions WHERE since < $1", since.UnixMicro()) })
	marked, err := w.times(ctx, "SELECT session, since FROM roost_transactions")
	return slices.Collect(maps.Keys(marked)), err
}
