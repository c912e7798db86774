package coordinator

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/warehouse"
)

// maxChangedSessions is for all users together.
const maxChangedSessions = 100_000

// changedSessions keeps what USE and SET have done until the client shows that it carries that.
// Go's drivers miss the headers of an update, and pyarrow never takes a new token.
type changedSessions struct {
	warehouse  *warehouse.Warehouse
	saving, mu sync.Mutex
	// saved is by Session.key.
	saved map[string]warehouse.SavedSession
}

func (s Session) key() string { return s.ID + " " + s.User }

func openSessions(w *warehouse.Warehouse) (*changedSessions, error) {
	saved, err := w.SavedSessions()
	return &changedSessions{warehouse: w, saved: saved}, err
}

var errNoSession = fault.User.Errorf("this client sends back neither the server's token nor its cookie, so it has no session for this to last in; log in first, with any name if there is no password")

// save refuses a change that was not made to the latest version, as another's would be lost.
func (cs *changedSessions) save(ctx context.Context, session Session, basedOn int) error {
	if session.ID == "" {
		return nil
	}
	cs.saving.Lock()
	defer cs.saving.Unlock()
	cs.mu.Lock()
	last, known := cs.saved[session.key()]
	full := !known && len(cs.saved) >= maxChangedSessions
	cs.mu.Unlock()
	var other Session
	if full {
		return fault.Resources.Errorf("%d sessions have changed their options and gone silent, which is the limit", maxChangedSessions)
	} else if known && json.Unmarshal([]byte(last.Options), &other) == nil && other.Version > basedOn {
		return fault.Conflict.Errorf("another call changed the session's options meanwhile, so this one's USE or SET was not kept")
	}
	options, _ := json.Marshal(session) // it has nothing that JSON lacks
	saved := warehouse.SavedSession{Options: string(options), Since: time.Now()}
	if err := cs.warehouse.SaveSession(ctx, session.key(), saved); err != nil {
		return err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.saved[session.key()] = saved
	return nil
}

// latest returns a session as it was last changed.
func (cs *changedSessions) latest(ctx context.Context, carried Session) Session {
	cs.mu.Lock()
	saved, known := cs.saved[carried.key()]
	cs.mu.Unlock()
	changed := Session{Login: carried.Login}
	if !known {
		return carried
	} else if json.Unmarshal([]byte(saved.Options), &changed) == nil && changed.Version > carried.Version {
		return changed
	}
	cs.forget(ctx, map[string]warehouse.SavedSession{carried.key(): saved})
	return carried
}

// forget spares those that have been saved again meanwhile.
func (cs *changedSessions) forget(ctx context.Context, sessions map[string]warehouse.SavedSession) {
	cs.mu.Lock()
	maps.DeleteFunc(sessions, func(key string, saved warehouse.SavedSession) bool { return cs.saved[key] != saved })
	for key := range sessions {
		delete(cs.saved, key)
	}
	cs.mu.Unlock()
	if len(sessions) > 0 {
		_ = cs.warehouse.ForgetSessions(ctx, sessions) // one that stays is outranked by the client's own
	}
}

// expire forgets those whose tokens have expired.
func (cs *changedSessions) expire(ctx context.Context) {
	cs.mu.Lock()
	old := maps.Clone(cs.saved)
	cs.mu.Unlock()
	maps.DeleteFunc(old, func(_ string, saved warehouse.SavedSession) bool { return time.Since(saved.Since) < forgetAfter })
	cs.forget(ctx, old)
}

// Resume checks that a session's user still is one, and returns the session with any change that its client has missed.
func (c *Coordinator) Resume(ctx context.Context, session Session) (Session, error) {
	session = c.sessions.latest(ctx, session)
	return session, c.confirm(ctx, session)
}
