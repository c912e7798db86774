package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
)

// Names returns those of the catalogs, in order.
func (l *Lookup) Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.byName)), func(name string) bool { return !l.sees(Place{Catalog: name}) })
}

// sees is always true of where a session starts.
func (l *Lookup) sees(place Place) bool {
	return place.Catalog == Default && (place.Schema == "" || place.Schema == DefaultSchema) || l.Rights.Sees(place.Object())
}

// Named returns a catalog's own spelling of its name.
func (l *Lookup) Named(name string) (string, error) {
	for known := range l.byName {
		if sqltext.Fold(known) == sqltext.Fold(name) && l.sees(Place{Catalog: known}) {
			return known, nil
		}
	}
	return "", fault.User.Errorf("catalog %q not found%s", name, l.hint(name, l.Names()))
}

// hint is the same whether a name is missing or hidden.
func (l *Lookup) hint(name string, known []string) string {
	if l.Rights.Administrator {
		return spelling.Hint(name, known)
	}
	return ", or not granted" + spelling.Hint(name, known)
}

// once asks a connector only the first time, and returns what the rights cover. That must not be changed.
func once[K comparable, V any](known map[K][]V, key K, list func(K) ([]V, error), covered func(V) bool) ([]V, error) {
	all, listed := known[key]
	if !listed {
		var err error
		if all, err = list(key); err != nil {
			return nil, err
		}
		known[key] = all
	}
	if hidden := func(item V) bool { return !covered(item) }; slices.ContainsFunc(all, hidden) {
		return slices.DeleteFunc(slices.Clone(all), hidden), nil
	}
	return all, nil
}

// Schemas lists a catalog that Names or Named returned, in order. The list must not be changed.
func (l *Lookup) Schemas(catalog string) ([]string, error) {
	return once(l.schemas, catalog, l.allSchemas, func(schema string) bool { return l.sees(Place{catalog, schema}) })
}

func (l *Lookup) allSchemas(catalog string) ([]string, error) {
	names, err := l.byName[catalog].Schemas(l.ctx)
	if err == nil && catalog == Default {
		var own []string
		own, err = l.own.Schemas(l.ctx)
		for _, name := range own {
			if !slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) }) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names, err
}

// IsSource reports whether the sources or the config give the Default catalog a schema.
func (l *Lookup) IsSource(schema string) bool {
	names, _ := l.byName[Default].Schemas(l.ctx) // it reads nothing
	return slices.Contains(names, schema)
}

// Tables lists a schema that Schemas returned, in order of name. The list must not be changed.
func (l *Lookup) Tables(place Place) ([]Table, error) {
	return once(l.listed, place, l.allTables, l.reads)
}

func (l *Lookup) reads(table Table) bool { return l.Rights.Reads(table.Object()) }

func (l *Lookup) allTables(place Place) ([]Table, error) {
	found, err := l.byName[place.Catalog].Tables(l.ctx, place.Schema)
	if err == nil && place.Catalog == Default {
		var own []connector.Table
		own, err = l.own.Tables(l.ctx, place.Schema)
		hidden := map[string]bool{}
		for _, table := range own {
			hidden[strings.ToLower(table.Name())] = true
		}
		found = append(slices.DeleteFunc(found, func(t connector.Table) bool { return hidden[strings.ToLower(t.Name())] }), own...)
	}
	if err != nil {
		return nil, fmt.Errorf("listing %s: %w", place, err)
	}
	tables := make([]Table, len(found))
	for i, table := range found {
		tables[i] = Table{Catalog: place.Catalog, Table: table}
	}
	order := func(a, b Table) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Location(), b.Location()))
	}
	slices.SortFunc(tables, order)
	// The same source may have been given twice.
	return slices.CompactFunc(tables, func(a, b Table) bool { return order(a, b) == 0 }), nil
}
