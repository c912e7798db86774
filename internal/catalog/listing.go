package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/connector"
)

// Schemas lists a catalog that Names or Named returned, in order.
func (l *Lookup) Schemas(catalog string) ([]string, error) {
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

// Tables lists a schema that Schemas returned, in order of name.
func (l *Lookup) Tables(place Place) ([]Table, error) {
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
