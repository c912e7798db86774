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

// A SavedSession is a session's options, until its client has taken them.
type SavedSession struct {
	Options string
	Since   time.Time
}

// SaveSession replaces what was saved for a session.
func (w *Warehouse) SaveSession(ctx context.Context, session string, saved SavedSession) error {
	return w.run(ctx, func(s *script) {
		s.exec("DELETE FROM roost_sessions WHERE session = $1", session)
		s.exec("INSERT INTO roost_sessions VALUES ($1, $2, $3)", session, saved.Options, saved.Since.UnixMicro())
	})
}

// ForgetSessions undoes SaveSession, but not a later one.
func (w *Warehouse) ForgetSessions(ctx context.Context, sessions map[string]SavedSession) error {
	return w.run(ctx, func(s *script) {
		for session, saved := range sessions {
			s.exec("DELETE FROM roost_sessions WHERE session = $1 AND options = $2", session, saved.Options)
		}
	})
}

// SavedSessions returns all that are saved.
func (w *Warehouse) SavedSessions() (map[string]SavedSession, error) {
	all := map[string]SavedSession{}
	var session, options string
	var since int64
	err := eachRow(w.db, "SELECT * FROM roost_sessions", func() { all[session] = SavedSession{options, time.UnixMicro(since)} }, &session, &options, &since)
	return all, w.failure(err)
}
