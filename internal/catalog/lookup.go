package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// A Lookup resolves the names of one query and pins its tables, asking for nothing
// twice. It is for one goroutine, and must be closed.
type Lookup struct {
	*Catalogs
	// Rights decide what it finds.
	Rights  access.Rights
	ctx     context.Context
	stop    context.CancelFunc
	running *sync.WaitGroup

	current Place
	// own has what users have created in the Default catalog. It hides the sources' tables.
	own     Own
	schemas map[string][]string
	listed  map[Place][]Table
	pins    map[Key]pin
	// presumed has the names that are not looked up.
	presumed map[spelled]Table
}

// Own is the part of a connector.Catalog that one statement needs. Find never needs a listing.
type Own interface {
	Schemas(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, schema string) ([]connector.Table, error)
	Find(ctx context.Context, schema, name string) (connector.Table, error)
}

// ErrNotFound is in the error for a schema or a table that does not exist.
var ErrNotFound = errors.New("not found")

type pin struct {
	table    Table
	snapshot func() (*connector.Snapshot, error)
}

// Lookup starts resolving names for a session.
func (c *Catalogs) Lookup(ctx context.Context, current Place, own Own, rights access.Rights) *Lookup {
	l := &Lookup{Catalogs: c, Rights: rights, current: current, own: own, running: &sync.WaitGroup{}, schemas: map[string][]string{}, listed: map[Place][]Table{}, pins: map[Key]pin{}}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// In returns the same lookup for names that are written in another schema.
func (l *Lookup) In(current Place) *Lookup {
	other := *l
	other.current = current
	return &other
}

// As returns the same lookup with other rights, such as those of a view's owner.
func (l *Lookup) As(rights access.Rights) *Lookup {
	other := *l
	other.Rights = rights
	return &other
}

// Current is the schema that names are looked up from.
func (l *Lookup) Current() Place { return l.current }

// Close stops the snapshots that turned out not to be needed.
func (l *Lookup) Close() {
	l.stop()
	l.running.Wait()
}

// Qualify completes a schema, a catalog or catalog.schema, without checking that the schema exists.
func (l *Lookup) Qualify(path []string) (place Place, err error) {
	switch place = l.current; len(path) {
	case 0:
	case 1:
		catalog, notCatalog := l.Named(path[0])
		if notCatalog != nil || l.mayBeSchema(path[0]) {
			place.Schema = path[0]
		} else if catalog != place.Catalog {
			place = Place{catalog, DefaultSchema}
		}
	default:
		place = Place{path[0], strings.Join(path[1:], ".")}
	}
	place.Catalog, err = l.Named(place.Catalog)
	return place, err
}

func (l *Lookup) mayBeSchema(name string) bool {
	_, err := l.Schema(l.current.Catalog, name)
	return fault.ClassOf(err) != fault.User
}

// Schema resolves a schema, a catalog or catalog.schema to its own spelling. An empty path is the current schema.
func (l *Lookup) Schema(path ...string) (Place, error) {
	place, err := l.Qualify(path)
	if err != nil {
		return place, err
	}
	names, err := l.Schemas(place.Catalog)
	if err != nil {
		return place, err
	}
	matches := matching(names, place.Schema, func(name string) string { return name })
	switch len(matches) {
	case 0:
		return place, fault.User.Errorf("schema %q %w in %s%s", place.Schema, ErrNotFound, place.Catalog, l.hint(place.Schema, names))
	case 1:
		return Place{place.Catalog, matches[0]}, nil
	}
	return place, fault.User.Errorf("schema %q is ambiguous: %s has both %q and %q", place.Schema, place.Catalog, matches[0], matches[1])
}

// matching lets case matter only between names that differ in nothing else.
func matching[T any](all []T, name string, nameOf func(T) string) (matches []T) {
	for _, item := range all {
		if strings.EqualFold(nameOf(item), name) {
			matches = append(matches, item)
		}
	}
	if exact := slices.DeleteFunc(slices.Clone(matches), func(item T) bool { return nameOf(item) != name }); len(exact) > 0 {
		return exact
	}
	return matches
}

func (l *Lookup) spelling(path []string) spelled { return spelled{l.current, sqltext.Path(path...)} }

// Table resolves a table's name.
func (l *Lookup) Table(path []string) (Table, error) {
	table, err := l.resolve(path)
	if l.Rights.Administrator || err == nil && l.reads(table) {
		return table, err
	}
	// What is said of a name that leads nowhere must not depend on what is hidden.
	place, placeErr := l.Schema(path[:len(path)-1]...)
	if placeErr != nil {
		return Table{}, placeErr
	}
	name := path[len(path)-1]
	if tables, listErr := l.Tables(place); err == nil || listErr == nil && matching(tables, name, Table.Name) == nil {
		err = l.notFound(place, name, tables)
	}
	return Table{}, err
}

// Query resolves CATALOG.query(text).
func (l *Lookup) Query(catalog, text string) (Table, error) {
	name, err := l.Named(catalog)
	if err != nil {
		return Table{}, err
	}
	querier, can := l.byName[name].(connector.Querier)
	switch {
	case !can:
		return Table{}, fault.Unsupported.Errorf("the catalog %s takes no queries of its own", name)
	case l.Rights.On(access.Object{Catalog: name})&access.Query == 0:
		return Table{}, fault.Denied.Errorf("%s.query() needs GRANT QUERY ON CATALOG %[1]s", name)
	}
	table, err := querier.Query(text)
	return Table{Catalog: name, Table: table}, err
}

func (l *Lookup) notFound(place Place, name string, tables []Table) error {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name()
	}
	return fault.User.Errorf("table %q %w in %s%s", name, ErrNotFound, place, l.hint(name, names))
}

func (l *Lookup) resolve(path []string) (Table, error) {
	now, key := time.Now(), l.spelling(path)
	if table, ok := l.presumed[key]; ok {
		return table, nil
	}
	place, err := l.Qualify(path[:len(path)-1])
	if err != nil {
		return Table{}, err
	}
	if place.Catalog == Default {
		if table, err := l.own.Find(l.ctx, place.Schema, path[len(path)-1]); table != nil || err != nil {
			l.found.Remove(key)
			return Table{Catalog: Default, Table: table}, err
		}
	}
	if last, ok := l.found.Get(key); ok && now.Sub(last.since) < last.value.Options().MaxStaleness {
		return last.value, nil
	}
	table, err := l.find(place, path[len(path)-1])
	if err != nil {
		l.found.Remove(key)
	} else if storage.Remote(table.Location()) || table.Options().MaxStaleness > 0 {
		l.found.Put(key, dated[Table]{table, now}, int64(len(key.path)+2*len(table.Location())))
	}
	return table, err
}

func (l *Lookup) find(place Place, name string) (_ Table, err error) {
	if table, err := l.byName[place.Catalog].Find(l.ctx, place.Schema, name); table != nil || err != nil {
		return Table{Catalog: place.Catalog, Table: table}, err
	}
	if place, err = l.Schema(place.Catalog, place.Schema); err != nil {
		return Table{}, err
	}
	tables, err := l.Tables(place)
	if err != nil {
		return Table{}, err
	}
	switch matches := matching(tables, name, Table.Name); len(matches) {
	case 0:
		return Table{}, l.notFound(place, name, tables)
	case 1:
		return matches[0], nil
	default:
		return Table{}, fault.User.Errorf("table %q is ambiguous: both %s and %s have that name", name, matches[0].Location(), matches[1].Location())
	}
}

// Expect begins the snapshot of the table that a name stood for the last time.
// Finding the table and listing its files then take one round trip together.
func (l *Lookup) Expect(path []string) {
	if last, ok := l.found.Get(l.spelling(path)); ok {
		l.Begin(last.value)
	}
}

// Begin starts on a snapshot that is slow to take, so that it overlaps with others.
func (l *Lookup) Begin(table Table) {
	if _, begun := l.pins[table.Key()]; begun {
		return
	}
	p := pin{table, sync.OnceValues(func() (*connector.Snapshot, error) { return l.Snapshot(l.ctx, table) })}
	if l.pins[table.Key()] = p; storage.Remote(table.Location()) {
		l.running.Go(func() {
			defer func() { _ = recover() }() // Pin panics with it again, in the query's own call
			_, _ = p.snapshot()
		})
	}
}

// Pin returns one snapshot of a table for the whole query.
func (l *Lookup) Pin(table Table) (*connector.Snapshot, error) {
	l.Begin(table)
	return l.pins[table.Key()].snapshot()
}

// DoubtAll is Doubt for the tables that have been pinned.
func (l *Lookup) DoubtAll() {
	for _, p := range l.pins {
		l.Doubt(p.table)
	}
}
