package warehouse

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
)

// A step is what a commit does to one name.
type step struct {
	key
	// was is what the name must still stand for. Either may be nil.
	was, next *entry
	// files are those that next is the first to refer to.
	files []string
}

var errOvertaken = fault.Conflict.Errorf("other processes kept committing to the same table; run the statement again")

// maxCommitAttempts is how often a commit is built anew on another process's.
const maxCommitAttempts = 50

// Commit makes all of the transaction's changes, or none. If it surely made none, it removes their files.
func (t *Txn) Commit(ctx context.Context) (err error) {
	if !t.Changed() {
		return nil
	}
	defer func() {
		if err != nil && !errors.Is(err, errDoubt) {
			t.Rollback(ctx)
		}
		t.writes, t.inherited = nil, 0
	}()
	var names []string
	for k := range t.changes {
		names = append(names, k.schema+"."+k.name)
	}
	unlock, err := t.committing.Lock(ctx, names...)
	if err != nil {
		return err
	}
	defer unlock()
	for range maxCommitAttempts {
		var steps []step
		if steps, err = t.prepare(ctx); err == nil {
			err = context.Cause(ctx)
		}
		if err == nil {
			err = t.store(ctx, steps)
		}
		if !errors.Is(err, errOvertaken) {
			break
		}
	}
	return err
}

// prepare writes each table's new metadata, on top of its latest.
func (t *Txn) prepare(ctx context.Context) (steps []step, err error) {
	s, err := t.current(ctx)
	if err != nil {
		return nil, err
	}
	for k, c := range t.changes {
		now := step{key: k, was: s.entries[k]}
		// Even a name that was only used in passing counts, since its grants have been cleared.
		switch named := cmp.Or(now.was, c.before); {
		case !sameThing(now.was, c.before):
			return nil, conflict(named.schema, named.name, "was created, dropped or replaced by another")
		case c.strict && now.was != nil && now.was.metadata != c.before.metadata:
			return nil, conflict(named.schema, named.name, "was changed by another")
		}
		if r := t.relation(s, k); r != nil {
			if now.next = r.entry; r.draft != nil {
				now.next = new(*r.entry)
				if now.next.metadata, now.files, err = t.writeMetadata(ctx, r); err != nil {
					return nil, err
				}
			}
		}
		steps = append(steps, now)
	}
	return steps, nil
}

func (t *Txn) store(ctx context.Context, steps []step) error {
	t.storing.Lock()
	defer t.storing.Unlock()
	var next *state
	err := t.transact(ctx, func(tx *sql.Tx) error {
		s, err := t.load(tx)
		if err != nil {
			return err
		}
		if t.began.Before(s.fence) && len(t.writes) > 0 {
			return fault.Conflict.Errorf("this transaction was open for longer than files are retained, so its own may be gone; run it again")
		}
		do := &script{tx: tx}
		next = s.clone()
		if err := cmp.Or(t.storeSteps(do, next, steps), t.storeSchemas(do, next), t.storePolicy(do, next), do.err); err != nil {
			return err
		}
		return tx.QueryRow("SELECT generation FROM roost_state").Scan(&next.generation)
	})
	if err == nil {
		t.Warehouse.state.Store(next)
	}
	return err
}

func (t *Txn) storeSteps(do *script, s *state, steps []step) error {
	for _, step := range steps {
		if now := s.entries[step.key]; !sameThing(now, step.was) || now != nil && now.metadata != step.was.metadata {
			return errOvertaken
		}
		if step.was != nil {
			do.remove(step.was)
			delete(s.entries, step.key)
		}
		if step.was != nil && !slices.ContainsFunc(steps, step.isKeptBy) && t.Stores.Writable(step.was.folder()) {
			do.note(step.was.folder(), step.was.folder())
		}
	}
	for _, step := range steps {
		if step.next == nil {
			continue
		}
		previous := ""
		if step.was != nil && step.isKeptBy(step) {
			previous = step.was.metadata
		}
		do.insert(step.next, previous)
		for _, path := range append(step.files, step.next.folder()) {
			do.unnote(path)
		}
		// Other engines list only the namespaces that are in the database.
		if s.entries[step.key] = step.next; s.schemas[step.schema] == "" && t.schemas[step.schema] == "" {
			addSchema(do, s, step.next.schema)
		}
	}
	return nil
}

func (s step) isKeptBy(other step) bool {
	return other.next != nil && other.next.folder() == s.was.folder()
}

func addSchema(do *script, s *state, name string) {
	do.exec("INSERT INTO iceberg_namespace_properties VALUES ('roost', $1, 'exists', 'true') ON CONFLICT DO NOTHING", name)
	s.schemas[strings.ToLower(name)] = name
}

func (t *Txn) storeSchemas(do *script, s *state) error {
	for folded, name := range t.schemas {
		switch was := s.schemas[folded]; {
		case name != "" && was == "":
			addSchema(do, s, name)
		case name != "" && name != was:
			return fault.Conflict.Errorf("the schema %s was created by another while this transaction was open; run it again", was)
		case name == "":
			for k, e := range s.entries {
				if k.schema == folded {
					return conflict(e.schema, e.name, "was created by another")
				}
			}
			do.exec("DELETE FROM iceberg_namespace_properties WHERE catalog_name = 'roost' AND namespace = $1", was)
			delete(s.schemas, folded)
		}
	}
	return nil
}
