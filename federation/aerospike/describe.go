package aerospike

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A handle says where a table's values are.
type handle struct {
	// Set is "" for the records that are in none.
	Set     string
	Columns []column
	// Inferred says that the columns are meant to be all the bins.
	Inferred bool
	// KeyIsGuessed says that there are records, and nothing tells the type of their keys.
	KeyIsGuessed bool
}

// A column is the key or a bin. The name of that need not be UTF-8.
type column struct {
	Bin   []byte
	IsKey bool
	Kind  kind
	// Lossy says that the sample had values which INSERT would store as something else.
	Lossy bool
}

func handleOf(table *federation.Table) (h handle) {
	_ = json.Unmarshal(table.Handle, &h) // Describe wrote it
	return h
}

func (c *catalog) Schemas(ctx context.Context) ([]string, error) {
	all, err := c.cluster.inventory(ctx)
	return slices.Sorted(maps.Keys(all)), err
}

func (c *catalog) Tables(ctx context.Context, schema string) (names []string, _ error) {
	all, err := c.cluster.inventory(ctx)
	if err != nil || all[schema] == nil {
		return nil, err
	}
	definitions, err := c.readDefinitions()
	for table := range definitions {
		if table.schema == schema {
			names = append(names, table.name)
		}
	}
	for set, state := range all[schema] {
		if set != "" {
			names = append(names, set)
		} else if math.Round(state.records) > 0 {
			names = append(names, c.DefaultSet)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

type tableName struct{ schema, name string }

func (c *catalog) Describe(ctx context.Context, schema, name string) (*federation.Table, error) {
	all, err := c.cluster.inventory(ctx)
	if err != nil {
		return nil, err
	}
	definitions, err := c.readDefinitions()
	if err != nil {
		return nil, err
	}
	defined, set := definitions[tableName{schema, name}], name
	if _, isSet := all[schema][name]; !isSet && name == c.DefaultSet {
		set = ""
	}
	state, exists := all[schema][set]
	if all[schema] == nil || name == "" || !exists && defined == nil {
		return nil, fmt.Errorf("%s.%s %w", schema, name, federation.ErrNotFound)
	}
	d := &description{
		Table:  federation.Table{Schema: schema, Name: name, Rows: max(int64(math.Round(state.records)), 1)},
		handle: handle{Set: set, Inferred: defined == nil},
	}
	for _, own := range defined {
		d.add(federation.Column{Name: own.Name, Hidden: own.Hidden}, column{Bin: []byte(own.Name), IsKey: own.Name == c.KeyColumn, Kind: kindNamed(own.Type)})
	}
	if !slices.ContainsFunc(d.handle.Columns, func(stored column) bool { return stored.IsKey }) {
		sample, err := c.sampleOf(ctx, tableName{schema, name}, set, state)
		if err != nil {
			return nil, err
		}
		if d.Inferred {
			d.addBins(sample, c.KeyColumn)
		}
		d.KeyIsGuessed = sample.records > 0 && sample.key.count == 0 && c.KeyType == ""
		d.addSampled(federation.Column{Name: c.KeyColumn, Hidden: c.KeyHidden}, column{IsKey: true, Kind: sample.key.kindOr(kindNamed(cmp.Or(c.KeyType, "VARCHAR")))}, &sample.key)
	}
	d.Handle, err = json.Marshal(d.handle)
	return &d.Table, err
}

// unknownKeyType is an error since 1 and '1' are the keys of different records.
func unknownKeyType(table *federation.Table) error {
	return fmt.Errorf("no sampled record of %s.%s has its key stored, so the type of its keys is unknown; set key_type, or list the key column in a definition file", table.Schema, table.Name)
}

// A description is a table in the making.
type description struct {
	federation.Table
	handle
}

func (d *description) add(shown federation.Column, stored column) {
	if shown.Type = kinds[stored.Kind].sqlType; stored.IsKey {
		shown.Distinct = float64(d.Rows)
	}
	d.Table.Columns, d.handle.Columns = append(d.Table.Columns, shown), append(d.handle.Columns, stored)
}

// addSampled is for a type that nobody chose, to which INSERT must therefore not bend a value.
func (d *description) addSampled(shown federation.Column, stored column, seen *observed) {
	if stored.Lossy = stored.Kind == anything || seen.hasForeign; stored.Kind == bigint {
		shown.Takes = "VARCHAR" // a cast to any DECIMAL rounds the smallest fractions away, and gives whole DOUBLEs false ones
	}
	d.add(shown, stored)
}

// addBins gives a name that SQL cannot tell from another, as it cannot Name from name, to neither bin.
// Otherwise one odd record could change what a query means.
func (d *description) addBins(s *sample, keyColumn string) {
	claims := map[string]int{"": 1, sqltext.Fold(keyColumn): 1}
	for bin := range s.bins {
		claims[sqltext.Fold(bin)]++
	}
	for _, bin := range slices.Sorted(maps.Keys(s.bins)) {
		name := strings.ToValidUTF8(bin, "_")
		if claims[sqltext.Fold(bin)] > 1 {
			name = fmt.Sprint(name, "_", capitals(bin))
		}
		if name != bin {
			for claims[sqltext.Fold(name)] > 0 {
				name += "_"
			}
			claims[sqltext.Fold(name)]++
		}
		seen := s.bins[bin]
		shown := federation.Column{Name: name, Nulls: 1 - float64(seen.count)/float64(s.records), Width: float64(seen.bytes) / float64(s.records)}
		d.addSampled(shown, column{Bin: []byte(bin), Kind: seen.kindOr(anything)}, seen)
	}
}

// capitals has a bit for each of a name's. Unlike a rank, it stays the same when another spelling turns up.
func capitals(name string) (bits int) {
	for i, letter := range []byte(name) {
		if letter >= 'A' && letter <= 'Z' {
			bits |= 1 << i
		}
	}
	return bits
}
