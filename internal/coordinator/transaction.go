package coordinator

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/warehouse"
)

const (
	maxTransactions = 100_000
	// maxIdle is for a transaction that has changes, and so holds back sweeps.
	maxIdle = time.Hour
	// forgetAfter is longer than a token lasts.
	forgetAfter = 30 * 24 * time.Hour
)

// A transaction is one that a user has begun. Its statements take turns.
type transaction struct {
	// byDriver says that Flight SQL began it, and ofSession that its id is a session's.
	byDriver, ofSession bool
	turn                chan struct{}
	// These are for whoever has the turn. last is nil until a statement changes something.
	last    *warehouse.Txn
	touched [][]string
	used    time.Time
	// lost says that it was rolled back unasked. Its session must hear of that, or its next statements would each commit.
	lost, ended bool
}

// txn may be called on nil.
func (t *transaction) txn() *warehouse.Txn {
	if t == nil {
		return nil
	}
	return t.last
}

// adopt makes a statement's changes the transaction's, and reports whether it has taken over ending that.
func (t *transaction) adopt(txn *warehouse.Txn, touched [][]string) bool {
	if !txn.Changed() {
		return false
	}
	if txn.Park(); t.last != nil {
		t.last.End()
	}
	t.last, t.touched = txn, append(t.touched, touched...)
	return true
}

func (t *transaction) rollBack(ctx context.Context) {
	if t.last != nil {
		t.last.Rollback(ctx)
		t.last.End()
		t.last = nil
	}
}

// transactions are a coordinator's open ones.
type transactions struct {
	warehouse *warehouse.Warehouse
	mu        sync.Mutex
	// open is by Session.transactionKey.
	open map[string]*transaction
}

func (s Session) transactionKey() string { return cmp.Or(s.Transaction, s.ID) + " " + s.User }

// openTransactions finds those that a restart has lost.
func openTransactions(ctx context.Context, w *warehouse.Warehouse) (*transactions, error) {
	ts := &transactions{warehouse: w, open: map[string]*transaction{}}
	marked, err := w.Marked(ctx, time.Now().Add(-forgetAfter))
	for _, key := range marked {
		ts.open[key] = &transaction{ofSession: true, lost: true, turn: make(chan struct{}, 1), used: time.Now()}
	}
	return ts, err
}

// errLost is not a conflict, which would be tried again.
var errLost = fault.User.Errorf("the transaction is no longer open, because it was idle, its commit failed or the server restarted; roll it back, and run it again")

func (ts *transactions) find(session Session) *transaction {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.open[session.transactionKey()]
}

func (ts *transactions) begin(ctx context.Context, session Session, t *transaction) error {
	key := session.transactionKey()
	t.ofSession, t.turn, t.used = session.Transaction == "", make(chan struct{}, 1), time.Now()
	if t.ofSession && session.ID == "" {
		return errNoSession
	}
	ts.mu.Lock()
	other, count := ts.open[key], len(ts.open)
	if other == nil && count < maxTransactions {
		ts.open[key] = t
	}
	ts.mu.Unlock()
	switch {
	case other != nil:
		return fault.User.Errorf("a transaction is open already; end it with COMMIT or ROLLBACK")
	case count >= maxTransactions:
		return fault.Resources.Errorf("there are %d open transactions, which is the limit", maxTransactions)
	case !t.ofSession:
		return nil
	}
	err := ts.warehouse.Mark(ctx, key)
	if err != nil {
		ts.forget(ctx, key, t)
	}
	return err
}

func (ts *transactions) forget(ctx context.Context, key string, t *transaction) {
	if t.ofSession {
		_ = ts.warehouse.Unmark(ctx, key) // after a restart the session would be asked for one ROLLBACK too many
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.open, key)
}

// turnOf waits for the turn of a session's transaction, which may be lost. It is nil if there is none.
func (ts *transactions) turnOf(ctx context.Context, session Session) (t *transaction, release func(), err error) {
	for t = ts.find(session); t != nil; t = ts.find(session) {
		select {
		case t.turn <- struct{}{}:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
		if !t.ended {
			return t, func() { t.used = time.Now(); <-t.turn }, nil
		}
		<-t.turn
	}
	return nil, func() {}, nil
}

// enter is turnOf for a statement.
func (ts *transactions) enter(ctx context.Context, session Session) (t *transaction, release func(), err error) {
	if t, release, err = ts.turnOf(ctx, session); err == nil && (t == nil && session.Transaction != "" || t != nil && t.lost) {
		release()
		return nil, nil, errLost
	}
	return t, release, err
}

// expire rolls back those that have been idle for too long.
func (ts *transactions) expire(ctx context.Context) {
	ts.mu.Lock()
	open := maps.Clone(ts.open)
	ts.mu.Unlock()
	for key, t := range open {
		select {
		case t.turn <- struct{}{}:
		default:
			continue
		}
		idle := time.Since(t.used)
		if !t.ended && idle > maxIdle && t.last != nil {
			t.rollBack(ctx)
			t.lost = true
		}
		if !t.ended && (idle > forgetAfter || idle > maxIdle && !t.ofSession) {
			t.ended = true
			ts.forget(ctx, key, t)
		}
		<-t.turn
	}
}

// BeginTransaction is Flight SQL's, and returns the id for Session.Transaction. With
// ofSession, the statements of the session are in it even if they do not say so.
func (c *Coordinator) BeginTransaction(ctx context.Context, session Session, ofSession bool) (string, error) {
	if !ofSession || session.ID == "" {
		session.Transaction = rand.Text()
	}
	return cmp.Or(session.Transaction, session.ID), c.transactions.begin(ctx, session, &transaction{byDriver: true})
}

// HoldSession fails a session's statements until its driver rolls back, unless it has a transaction.
func (c *Coordinator) HoldSession(ctx context.Context, session Session) {
	_ = c.transactions.begin(ctx, session, &transaction{byDriver: true, lost: true})
}

// EndTransaction ends the session's, whether or not a commit succeeds.
func (c *Coordinator) EndTransaction(ctx context.Context, session Session, commit bool) error {
	t, release, err := c.transactions.turnOf(ctx, session)
	if err != nil {
		return err
	}
	defer release()
	if t != nil {
		t.ended = true
		defer c.transactions.forget(ctx, session.transactionKey(), t)
	}
	switch {
	case commit && (t == nil || t.lost):
		return fault.Conflict.Errorf("the transaction is no longer open, because it was idle or the server restarted; run it again")
	case t.txn() == nil:
	case commit:
		defer t.last.End()
		if err = t.last.Commit(ctx); err == nil {
			c.housekeeper.consider(t.touched)
		}
	default:
		t.rollBack(ctx)
	}
	return err
}

// control runs BEGIN, COMMIT or ROLLBACK.
func (c *Coordinator) control(ctx context.Context, session Session, verb string) error {
	switch t := c.transactions.find(session); {
	case session.Transaction != "" || t != nil && t.byDriver:
		return fault.User.Errorf("the driver has begun this transaction, so it must end it: call its commit or rollback")
	case verb == "BEGIN":
		return c.transactions.begin(ctx, session, &transaction{})
	case t == nil:
		return fault.User.Errorf("there is no transaction to %s; each statement has committed by itself", strings.ToLower(verb))
	}
	return c.EndTransaction(ctx, session, verb == "COMMIT")
}
