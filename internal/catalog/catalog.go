// Package catalog maps the names in a query to the tables of the sources. It
// lists the sources anew for each query, so it is never behind them.
package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The one catalog, and the schema that always exists.
const (
	Name          = "roost"
	DefaultSchema = "main"
)

// A Catalog is a set of schemas, each of which shows the tables of some sources.
// It is safe for concurrent use once all sources are added.
type Catalog struct{ schemas []*schema }

type schema struct {
	name    string
	sources []connector.Source
}

// A Table is a table with its place in the catalog.
type Table struct {
	Schema string
	connector.Table
}

func (t Table) String() string { return Name + "." + t.Schema + "." + t.Name() }

// New returns a catalog with an empty default schema.
func New() *Catalog { return &Catalog{schemas: []*schema{{name: DefaultSchema}}} }

// Add shows the tables of source in a schema, which it creates if need be.
func (c *Catalog) Add(schemaName string, source connector.Source) {
	s := c.find(schemaName)
	if s == nil {
		s = &schema{name: schemaName}
		c.schemas = append(c.schemas, s)
	}
	s.sources = append(s.sources, source)
}

func (c *Catalog) find(name string) *schema {
	for _, s := range c.schemas {
		if sqltext.Fold(s.name) == sqltext.Fold(name) {
			return s
		}
	}
	return nil
}

// Schemas returns the names of the schemas, in order.
func (c *Catalog) Schemas() []string {
	names := make([]string, len(c.schemas))
	for i, s := range c.schemas {
		names[i] = s.name
	}
	slices.Sort(names)
	return names
}

// Schema resolves a schema, a catalog or catalog.schema to a schema's own
// spelling. An empty path is the current schema.
func (c *Catalog) Schema(current string, path ...string) (string, error) {
	isCatalog := len(path) > 0 && sqltext.Fold(path[0]) == Name
	switch {
	case len(path) == 0:
		return current, nil
	case len(path) == 1 && isCatalog && c.find(path[0]) == nil:
		return current, nil
	case len(path) > 2 || len(path) == 2 && !isCatalog:
		return "", fault.User.Errorf("catalog %q not found; the only catalog is %q", strings.Join(path[:len(path)-1], "."), Name)
	}
	name := path[len(path)-1]
	if s := c.find(name); s != nil {
		return s.name, nil
	}
	return "", fault.User.Errorf("schema %q not found in %s%s", name, Name, spelling.Hint(name, c.Schemas()))
}

// Tables lists a schema that Schema or Schemas returned, in order of name.
func (c *Catalog) Tables(ctx context.Context, schemaName string) ([]Table, error) {
	s := c.find(schemaName)
	if s == nil {
		return nil, fault.User.Errorf("schema %q not found in %s", schemaName, Name)
	}
	var tables []Table
	for _, source := range s.sources {
		found, err := source.Tables(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing %s.%s: %w", Name, s.name, err)
		}
		for _, table := range found {
			tables = append(tables, Table{s.name, table})
		}
	}
	slices.SortFunc(tables, func(a, b Table) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Location(), b.Location()))
	})
	// The same source may have been given twice.
	return slices.CompactFunc(tables, func(a, b Table) bool { return a.Location() == b.Location() }), nil
}

// A Lookup resolves the names of one query, listing each schema at most once.
type Lookup struct {
	catalog *Catalog
	current string
	listed  map[string][]Table
}

// Lookup starts resolving names for a session whose current schema is given.
func (c *Catalog) Lookup(current string) *Lookup { return &Lookup{c, current, map[string][]Table{}} }

// Table resolves a table name of one to three parts. Case matters only between
// tables that differ in nothing else.
func (l *Lookup) Table(ctx context.Context, path []string) (Table, error) {
	name := path[len(path)-1]
	schemaName, err := l.catalog.Schema(l.current, path[:len(path)-1]...)
	if err != nil {
		return Table{}, err
	}
	tables, listed := l.listed[schemaName]
	if !listed {
		if tables, err = l.catalog.Tables(ctx, schemaName); err != nil {
			return Table{}, err
		}
		l.listed[schemaName] = tables
	}

	var exact, folded []Table
	names := make([]string, len(tables))
	for i, table := range tables {
		if names[i] = table.Name(); names[i] == name {
			exact = append(exact, table)
		} else if strings.EqualFold(names[i], name) {
			folded = append(folded, table)
		}
	}
	matches := exact
	if len(matches) == 0 {
		matches = folded
	}
	switch len(matches) {
	case 0:
		return Table{}, fault.User.Errorf("table %q not found in %s.%s%s", name, Name, schemaName, spelling.Hint(name, names))
	case 1:
		return matches[0], nil
	}
	return Table{}, fault.User.Errorf("table %q is ambiguous: both %s and %s have that name", name, matches[0].Location(), matches[1].Location())
}
