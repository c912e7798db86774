package warehouse

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
)

// A Txn is one statement's view of the catalog: what was committed when it first looked,
// with the changes of its transaction. No file that it can see is swept until it ends.
// It is for one goroutine at a time, except that any number may read its names.
type Txn struct {
	*Warehouse
	began time.Time
	state func() (*state, error)

	changes map[key]*change
	// schemas has those that it creates, and "" for those that it drops, by name in lower case.
	schemas map[string]string
	// copied has the committed tables whose rows it has stored elsewhere, as they first were.
	copied map[key]*entry
	// writes are those of the whole transaction, of which earlier statements made the first inherited.
	writes    []write
	inherited int
	// policy is the state's with the policyEdits made, or nil if nothing has asked for that yet.
	policyEdits []PolicyEdit
	policy      *access.Policy
	// parked is under Warehouse.mu.
	parked bool
}

// A change is what a transaction does to one name. It is never changed.
type change struct {
	// before is what the name stood for when it was first changed. Either may be nil.
	before, after *entry
	// strict says that no other commit to the table may come in between.
	strict bool
	draft  *draft
}

// Begin starts a statement, which goes on from an earlier one's changes unless that is nil.
func (w *Warehouse) Begin(ctx context.Context, earlier *Txn) *Txn {
	t := &Txn{Warehouse: w, began: time.Now(), changes: map[key]*change{}, schemas: map[string]string{}, copied: map[key]*entry{}}
	t.state = sync.OnceValues(func() (*state, error) { return w.current(ctx) })
	if earlier != nil {
		t.began, t.changes, t.schemas, t.policyEdits = earlier.began, maps.Clone(earlier.changes), maps.Clone(earlier.schemas), earlier.policyEdits
		t.writes, t.inherited, t.copied = slices.Clip(earlier.writes), len(earlier.writes), maps.Clone(earlier.copied)
	} else if fence := w.state.Load().fence; t.began.Before(fence) {
		t.began = fence // the clock has been set back
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open[t] = true
	return t
}

// TakeOver makes the files that another statement has written this one's.
func (t *Txn) TakeOver(other *Txn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.writes, other.writes = append(t.writes, other.writes[other.inherited:]...), other.writes[:other.inherited]; other.began.Before(t.began) {
		t.began = other.began
	}
}

// Park says that the statement is over, and that later ones will go on from it.
func (t *Txn) Park() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parked = true
}

// End must be called once the transaction is committed, given up, or taken over by a later statement.
func (t *Txn) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, t)
}

// Changed reports whether there is anything to commit.
func (t *Txn) Changed() bool { return len(t.changes)+len(t.schemas)+len(t.policyEdits) > 0 }

// Schemas implements catalog.Own.
func (t *Txn) Schemas(context.Context) ([]string, error) {
	s, err := t.state()
	if err != nil {
		return nil, err
	}
	all := maps.Clone(s.schemas)
	maps.Copy(all, t.schemas)
	return slices.DeleteFunc(slices.Collect(maps.Values(all)), func(name string) bool { return name == "" }), nil
}

// Relations returns those of a schema, or all for "", in order. Those that are wanted are of this kind, unless it is "".
func (t *Txn) Relations(schema string, kind Kind) (relations []*Relation, err error) {
	s, err := t.state()
	if err != nil {
		return nil, err
	}
	add := func(k key) {
		if r := t.relation(s, k); r != nil && (schema == "" || k.schema == strings.ToLower(schema)) {
			relations = append(relations, r)
		}
	}
	for k, e := range s.entries {
		if t.changes[k] == nil && (kind == "" || e.kind() == kind) {
			add(k)
		}
	}
	for k, c := range t.changes {
		if c.after != nil && (kind == "" || c.after.kind() == kind) {
			add(k)
		}
	}
	slices.SortFunc(relations, func(a, b *Relation) int { return cmp.Or(cmp.Compare(a.schema, b.schema), cmp.Compare(a.name, b.name)) })
	return relations, nil
}

// Tables implements catalog.Own.
func (t *Txn) Tables(_ context.Context, schema string) ([]connector.Table, error) {
	relations, err := t.Relations(schema, "")
	tables := make([]connector.Table, len(relations))
	for i, r := range relations {
		tables[i] = r
	}
	return tables, err
}

// Find implements catalog.Own. What it returns is a *Relation, unless it is an external table.
func (t *Txn) Find(_ context.Context, schema, name string) (connector.Table, error) {
	switch r, err := t.Relation(schema, name); {
	case r == nil:
		return nil, err
	case r.Kind() == External:
		return t.External(r.schema, r.name, r.definition)
	default:
		return r, nil
	}
}

// Relation returns nil if there is none of this name.
func (t *Txn) Relation(schema, name string) (*Relation, error) {
	s, err := t.state()
	if err != nil {
		return nil, err
	}
	return cmp.Or(t.relation(s, exactKey(schema, name)), t.relation(s, keyOf(schema, name))), nil
}

func (t *Txn) relation(s *state, k key) *Relation {
	r := &Relation{warehouse: t.Warehouse, key: k, entry: s.entries[k]}
	if c := t.changes[k]; c != nil {
		// Rows that the transaction has written are seen with those that others have committed since.
		if r.draft = c.draft; c.strict || c.after != c.before || !sameThing(r.entry, c.before) {
			r.entry = c.after
		}
	}
	if r.entry == nil {
		return nil
	}
	return r
}

// edit returns a copy of a name's change, which takes the place of the last.
func (t *Txn) edit(k key) *change {
	s, _ := t.state() // whoever has a name to change has read it
	c := &change{before: s.entries[k], after: s.entries[k]}
	if last := t.changes[k]; last != nil {
		*c = *last
		if !c.strict && c.after == c.before && sameThing(c.before, s.entries[k]) {
			c.before, c.after = s.entries[k], s.entries[k]
		}
	}
	t.changes[k] = c
	return c
}

// CreateSchema does nothing to one that is there.
func (t *Txn) CreateSchema(name string) { t.schemas[strings.ToLower(name)] = name }

// DropSchema is for one that has nothing in it.
func (t *Txn) DropSchema(name string) { t.schemas[strings.ToLower(name)] = "" }

// Define gives a name to a view or an external table.
func (t *Txn) Define(schema, name string, definition *Definition) {
	c := t.edit(keyOf(schema, name))
	c.after, c.draft = newEntry(schema, name, definition), nil
}

func newEntry(schema, name string, definition *Definition) *entry {
	e := &entry{schema: schema, name: name, definition: definition}
	if definition != nil {
		encoded, _ := json.Marshal(definition) // it has nothing that JSON lacks
		e.encoded = string(encoded)
	}
	return e
}

// Copy notes that a table's rows are read in order to be stored.
func (t *Txn) Copy(r *Relation) {
	if s, err := t.state(); err == nil && t.copied[r.key] == nil && r.Kind() == Managed {
		t.copied[r.key] = s.entries[r.key]
	}
}

// Drop takes a name out of the catalog. If the transaction has copied the table, it
// fails should another commit to that first, since the copy would lack those changes.
func (t *Txn) Drop(r *Relation) {
	c := t.edit(r.key)
	c.after, c.draft = nil, nil
	if was := t.copied[r.key]; was != nil && sameThing(was, c.before) {
		c.before, c.strict = was, true
	}
}

// Rename gives a relation a name that is free.
func (t *Txn) Rename(r *Relation, schema, name string) {
	t.edit(r.key).strict = true
	t.Drop(r)
	renamed := *r.entry
	renamed.schema, renamed.name = schema, name
	c := t.edit(keyOf(schema, name))
	c.after, c.draft, c.strict = &renamed, r.draft, true
}

func conflict(schema, name, what string) error {
	return fault.Conflict.Errorf("%s.%s %s while this statement or transaction ran; run it again", schema, name, what)
}
