package coordinator

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A writer is one attempt at a statement that changes things.
type writer struct {
	*Coordinator
	ctx  context.Context
	call invocation
	txn  *warehouse.Txn
	// count is how many rows it has changed, and returned is the result of its RETURNING.
	count    int64
	returned *Result
	// client is for RETURNING alone: what is stored must not depend on who wrote it.
	client kernel.Client
	// touched are the tables that may be worth compacting afterwards.
	touched [][]string
	// newStamp is as in Session.
	newStamp string
	// barred says that it holds a barrier.
	barred bool
}

// A change is how to run a writer.
type change struct {
	// lock, if set, is a table's name. Those who lock it take turns, and so do not fail each other.
	lock []string
	// once is for a statement whose input cannot be read again.
	once bool
	do   func(*writer) error
}

// maxChangeAttempts is how often a statement runs while other commits spoil it.
const maxChangeAttempts = 12

// change commits, unless the session has a transaction. A statement that fails has no effect either way.
func (c *Coordinator) change(ctx context.Context, call invocation, how change) (*writer, error) {
	within, release, err := c.transactions.enter(ctx, call.session)
	if err != nil {
		return nil, err
	}
	defer release()
	if how.lock != nil {
		unlock, err := c.changing.Lock(ctx, lockName(how.lock))
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	for attempt, barred := 1, false; ; attempt++ {
		// Inserts take no lock, and would spoil every attempt to alter or replace their table.
		if attempt == 2 && how.lock != nil && within == nil {
			lift, err := c.barriers.Lock(ctx, lockName(how.lock))
			if err != nil {
				return nil, err
			}
			defer lift()
			barred = true
		}
		w := &writer{Coordinator: c, ctx: ctx, call: call, txn: c.warehouse.Begin(ctx, within.txn()), barred: barred, client: call.session.Client}
		w.call.session.Client = kernel.AnyClient
		err := w.attempt(how.do, within)
		if err == nil {
			return w, nil
		} else if fault.ClassOf(err) != fault.Conflict || how.once || attempt == maxChangeAttempts || within != nil && attempt == maxAttempts || errors.Is(err, errUnsettled) {
			return nil, err
		}
		c.options.Log.Debug("running a statement again", zap.Error(err))
		time.Sleep(rand.N(time.Duration(attempt*attempt) * 5 * time.Millisecond))
	}
}

func lockName(path []string) string { return strings.ToLower(path[len(path)-1]) }

// passBarriers waits until nobody needs these tables to stay as they are.
func (c *Coordinator) passBarriers(ctx context.Context, tables [][]string) error {
	for _, path := range tables {
		lift, err := c.barriers.Lock(ctx, lockName(path))
		if err != nil {
			return err
		}
		lift()
	}
	return nil
}

func (w *writer) attempt(do func(*writer) error, within *transaction) (err error) {
	err = w.look()
	kept := false
	defer func() {
		if w.call.lookup.Close(); err != nil {
			w.abandon(w.returned)
		}
		if fault.ClassOf(err) == fault.Conflict {
			w.call.lookup.DoubtAll()
		}
		if !kept {
			w.txn.End()
		}
	}()
	if err == nil {
		err = do(w)
	}
	if err == nil && within == nil && !w.barred {
		err = w.passBarriers(w.ctx, w.touched)
	}
	if err != nil {
		w.txn.Undo(w.ctx)
		return err
	}
	if within != nil {
		kept = within.adopt(w.txn, w.touched)
		return nil
	}
	if err = w.txn.Commit(w.ctx); err == nil {
		w.housekeeper.consider(w.touched)
	}
	return err
}

// look lets the next query see what the statement has done so far.
func (w *writer) look() error {
	if w.call.lookup != nil {
		w.call.lookup.Close()
	}
	return w.see(w.ctx, &w.call, w.txn)
}

func (c *Coordinator) executeWrite(ctx context.Context, request Request, call invocation) (*Result, error) {
	switch s := call.write.(type) {
	case *sqlwrite.Control:
		return &Result{Update: true}, c.control(ctx, call.session, s.Verb)
	case *sqlwrite.Vacuum:
		return c.vacuum(ctx, call, s)
	case *sqlwrite.Use, *sqlwrite.Set:
		session, err := c.changeSession(ctx, request.Session, s)
		return &Result{Update: true, Session: &session}, err
	}
	how := change{lock: call.write.Target(), do: func(w *writer) error {
		if err := w.permit(call.write); err != nil {
			return err
		}
		if insert, ok := call.write.(*sqlwrite.Insert); ok {
			if t, err := w.foreignTarget(insert.Path); err != nil {
				return err
			} else if t != nil {
				return w.insertForeign(t, insert, request.Batch)
			}
		}
		if request.Batch != nil {
			return w.runBatch(call.write, request.Batch)
		}
		return w.run(call.write)
	}}
	if _, adds := call.write.(*sqlwrite.Insert); adds {
		how.lock = nil
	}
	w, err := c.change(ctx, call, how)
	if err != nil {
		return nil, err
	} else if w.returned != nil && !request.ForEffect {
		return w.returned, nil
	}
	c.abandon(w.returned)
	result := &Result{Update: true, Count: w.count}
	if session := request.Session; w.newStamp != "" && session.ID != "" {
		session.NewStamp, session.Version = w.newStamp, session.Version+1
		result.Session = &session
	}
	return result, nil
}

func (w *writer) run(s sqlwrite.Statement) error {
	switch s := s.(type) {
	case *sqlwrite.Insert:
		return w.insert(s)
	case *sqlwrite.Change:
		return w.changeRows(s, nil)
	case *sqlwrite.CreateSchema:
		return w.createSchema(s)
	case *sqlwrite.CreateTable:
		return w.createTable(s)
	case *sqlwrite.CreateView:
		return w.createView(s)
	case *sqlwrite.CreateExternal:
		return w.createExternal(s)
	case *sqlwrite.Drop:
		return w.drop(s)
	case *sqlwrite.Rename:
		return w.rename(s)
	case *sqlwrite.Alter:
		return w.alter(s)
	case *sqlwrite.Principal:
		return w.changePrincipal(s)
	case *sqlwrite.Grant:
		return w.grant(s)
	case *sqlwrite.Refresh:
		return w.refresh(s.Path)
	}
	return w.compact(s.(*sqlwrite.Optimize).Path, false)
}

// place returns the schema of a name, which must be one that Roost may write in.
func (w *writer) place(path []string) (catalog.Place, error) {
	place, err := w.call.lookup.Qualify(path[:len(path)-1])
	if err == nil && place.Catalog != catalog.Default {
		return place, fault.User.Errorf("the catalog %s is read-only but for INSERT, if it takes that; Roost keeps its own tables in the catalog %s", place.Catalog, catalog.Default)
	} else if err != nil {
		return place, err
	}
	return w.call.lookup.Schema(place.Catalog, place.Schema)
}

// relation returns what a user has created under a name. Its error has catalog.ErrNotFound if the name is free.
func (w *writer) relation(path []string) (*warehouse.Relation, error) {
	place, err := w.place(path)
	if err != nil {
		return nil, err
	}
	if r, err := w.txn.Relation(place.Schema, path[len(path)-1]); r != nil || err != nil {
		return r, err
	}
	// A source's table that is hidden from the user must not be taken for a free name.
	object, err := w.objectAt(place, path[len(path)-1])
	if errors.Is(err, catalog.ErrNotFound) {
		_, err = w.call.lookup.Table(path) // for a hint that tells of no other
		return nil, cmp.Or(err, fault.Conflict.Errorf("%s has just appeared; run the statement again", object))
	} else if err != nil {
		return nil, err
	}
	return nil, fault.User.Errorf("%s is %w, and Roost never changes a source; copy it with CREATE TABLE ... AS", object, errSource)
}

var errSource = errors.New("a table of a source")

func wrongKind(r *warehouse.Relation, wanted any) error {
	article := map[bool]string{false: "a", true: "an"}[r.Kind() == warehouse.External]
	return fault.User.Errorf("%s.%s is %s %s, and this statement is for a %s", r.Schema(), r.Name(), article, r.Kind(), wanted)
}

// table returns a managed table with its columns.
func (w *writer) table(path []string) (target, error) {
	r, err := w.relation(path)
	if err != nil {
		return target{}, err
	} else if r.Kind() != warehouse.Managed {
		return target{}, wrongKind(r, "table that Roost manages")
	}
	return open(w.ctx, r)
}

func open(ctx context.Context, r *warehouse.Relation) (t target, err error) {
	if t.Table, err = r.Open(ctx); err == nil {
		t.columns, err = t.Columns(ctx)
	}
	return t, err
}

func (w *writer) apply(t target, edit warehouse.Edit) error {
	if !edit.Compacts {
		w.touched = append(w.touched, []string{catalog.Default, t.Schema(), t.Name()})
	}
	return w.txn.Apply(t.Table, edit)
}
