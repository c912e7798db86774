package warehouse

import (
	"maps"
	"path"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/access"
)

// A Kind is what a name stands for, in the words of SQL.
type Kind string

// The kinds.
const (
	Managed      Kind = "table"
	External     Kind = "external table"
	View         Kind = "view"
	Materialized Kind = "materialized view"
)

// A Definition describes anything but a managed table. It is stored as JSON.
type Definition struct {
	Kind Kind `json:"kind"`
	// A view's names are looked up from Catalog and Schema. Columns rename its first ones.
	SQL     string   `json:"sql,omitempty"`
	Catalog string   `json:"catalog,omitempty"`
	Schema  string   `json:"schema,omitempty"`
	Columns []string `json:"columns,omitempty"`
	// Owner is by whose rights a view reads its tables.
	Owner access.Owner `json:"owner,omitzero"`
	// An external table's Location is resolved. Options are JSON, with the keys of the config file.
	Location string `json:"location,omitempty"`
	IsFile   bool   `json:"is_file,omitempty"`
	Options  string `json:"options,omitempty"`
}

// An entry is one name in the catalog. It is never changed.
type entry struct {
	schema, name string
	// metadata is the path of a table's current Iceberg metadata.
	metadata string
	// definition is nil for a managed table, and encoded is its JSON.
	definition *Definition
	encoded    string
}

// folder holds all of a table's files, and so tells it from another of its name.
func (e *entry) folder() string {
	if e.metadata == "" {
		return ""
	}
	folder, _ := path.Split(e.metadata)
	return strings.TrimSuffix(folder, "/metadata/")
}

// sameThing reports whether two entries, which may be nil, differ only by commits to one table.
func sameThing(a, b *entry) bool {
	return a == b || a != nil && b != nil && a.folder() == b.folder() && a.encoded == b.encoded
}

// A key is a name without its case.
type key struct{ schema, name string }

func keyOf(schema, name string) key { return key{strings.ToLower(schema), strings.ToLower(name)} }

// exactKey is for a table that another engine has named like an earlier one, but for case.
func exactKey(schema, name string) key {
	return key{strings.ToLower(schema), "\x00" + schema + "\x00" + name}
}

// A state is the whole catalog after some commit, so a statement sees all of a commit or none. It is never changed.
type state struct {
	generation int64
	// A transaction that began before fence cannot commit, since a sweep may have taken its files.
	fence time.Time
	// schemas has each one's own spelling, by its name in lower case.
	schemas map[string]string
	entries map[key]*entry
	policy  *access.Policy
}

func (s *state) add(e *entry) {
	k := keyOf(e.schema, e.name)
	if other := s.entries[k]; other != nil && (other.schema != e.schema || other.name != e.name) {
		k = exactKey(e.schema, e.name)
	} else if other != nil {
		e.metadata = other.metadata // the definition of a materialized view
	}
	if s.entries[k] = e; s.schemas[k.schema] == "" {
		s.schemas[k.schema] = e.schema
	}
}

func (s *state) clone() *state {
	return &state{s.generation, s.fence, maps.Clone(s.schemas), maps.Clone(s.entries), s.policy}
}
