// Package catalog maps the names in a query to the tables of the connectors, and pins
// their snapshots. It asks the connectors anew for each query, so it is never behind
// them, unless a table allows that by its max_staleness. What a user may not read is
// not found, listed or suggested, exactly as if it did not exist.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The catalog and the schema that always exist.
const (
	Default       = "roost"
	DefaultSchema = "main"
)

// A Place is a schema of a catalog.
type Place struct{ Catalog, Schema string }

func (p Place) String() string { return p.Catalog + "." + p.Schema }

// Object is the schema as grants name it.
func (p Place) Object() access.Object { return access.Object{Catalog: p.Catalog, Schema: p.Schema} }

// A Table is a table with the name of its catalog, at some moment.
type Table struct {
	Catalog string
	connector.Table
	At connector.Moment
}

// Path is the table's full name.
func (t Table) Path() []string { return []string{t.Catalog, t.Schema(), t.Name()} }

func (t Table) String() string { return t.Catalog + "." + t.Schema() + "." + t.Name() }

// Object is the table as grants name it.
func (t Table) Object() access.Object {
	return access.Object{Catalog: t.Catalog, Schema: t.Schema(), Table: t.Name()}
}

// A Key is the same for tables that have the same rows.
type Key struct {
	location string
	at       connector.Moment
}

// Key returns the table's.
func (t Table) Key() Key { return Key{t.Location(), t.At} }

// Catalogs is all of a coordinator's. It is safe for concurrent use once all are added.
type Catalogs struct {
	byName map[string]connector.Catalog
	// found has what a name last stood for, and taken each table's last snapshot, by location.
	found *cache.Memory[spelled, dated[Table]]
	taken *cache.Memory[string, dated[*connector.Snapshot]]
}

// spelled is a table's name as a query wrote it.
type spelled struct {
	current Place
	path    string
}

// A dated value was true at some time after since.
type dated[V any] struct {
	value V
	since time.Time
}

// New returns an empty set.
func New() *Catalogs {
	return &Catalogs{
		byName: map[string]connector.Catalog{},
		found:  cache.NewMemory[spelled, dated[Table]](16 << 20),
		taken:  cache.NewMemory[string, dated[*connector.Snapshot]](512 << 20),
	}
}

// Add takes over a catalog, whose name must be new.
func (c *Catalogs) Add(name string, catalog connector.Catalog) { c.byName[name] = catalog }

// Close closes each.
func (c *Catalogs) Close() {
	for _, catalog := range c.byName {
		catalog.Close()
	}
}

// Has reports whether there is a catalog of this name, whoever may know of it.
func (c *Catalogs) Has(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.byName)), func(known string) bool { return sqltext.Fold(known) == sqltext.Fold(name) })
}

// Snapshot pins a table, or returns the last snapshot if the table allows one of that age.
func (c *Catalogs) Snapshot(ctx context.Context, table Table) (*connector.Snapshot, error) {
	now, isCurrent := time.Now(), table.At == connector.Moment{}
	if last, ok := c.taken.Get(table.Location()); ok && isCurrent && now.Sub(last.since) < table.Options().MaxStaleness && clusterpb.Settled(last.value.Scan.Splits) {
		return last.value, nil
	}
	snapshot, err := table.Snapshot(ctx, table.At)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", table, err)
	}
	if isCurrent {
		c.taken.Put(table.Location(), dated[*connector.Snapshot]{snapshot, now}, snapshot.Size())
	}
	return snapshot, nil
}

// Latest returns the last snapshot that was taken of the table at a location, or nil.
func (c *Catalogs) Latest(location string) *connector.Snapshot {
	last, _ := c.taken.Peek(location)
	return last.value
}

// Doubt makes the next query look at a table's source, whatever its options say.
func (c *Catalogs) Doubt(table Table) {
	table.Unseal()
	c.taken.Remove(table.Location())
	c.found.RemoveWhere(func(d dated[Table]) bool { return d.value.Location() == table.Location() })
}
