// Package federation is the interface by which Roost reads other systems. Each
// folder below it holds one connector, but for suite, which tests any.
//
// The coordinator and each worker open a catalog of their own from the same config.
// The coordinator lists, describes, splits and inserts; workers read. What passes
// between them is JSON, so a Table and a split must say all that Read needs.
//
// Roost applies every condition and limit again. So a connector may return more
// rows than it was asked for, but never fewer.
package federation

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
)

// A Connector makes the catalogs of one kind.
type Connector struct {
	// Type is what the config file calls it.
	Type string
	// Open checks a catalog's config. It must not contact the source, which may be down. decode
	// reads the config into a struct by its yaml tags, and refuses a key that has no field.
	Open func(decode func(into any) error) (Catalog, error)
	// Locations is for a connector whose tables have Files. It returns the local folders that
	// those may be in, and the URLs of the buckets that need parameters.
	Locations func(decode func(into any) error) ([]string, error)
}

// A Catalog is one source. Its methods are called concurrently, and must return soon after
// their context ends. Roost puts the catalog's name in their errors, which must hold no secret.
type Catalog interface {
	Schemas(ctx context.Context) ([]string, error)
	Tables(ctx context.Context, schema string) ([]string, error)
	// Describe is called for each query. Its error has ErrNotFound unless there is a table of exactly this name.
	Describe(ctx context.Context, schema, name string) (*Table, error)
	// Splits cuts a table into parts that can be read at once. They must have each of its
	// rows just once, also of those that come later. No split at all counts as one that is "".
	Splits(ctx context.Context, table *Table) ([]string, error)
	// Push divides conditions that must all hold. Read is given those that are pushed. The
	// others are left, and so is any that Read will apply only roughly. It does no I/O.
	Push(table *Table, filter []Condition) (pushed, left []Condition)
	// Read passes a split's rows to emit, which does not keep a batch. See Rows.
	Read(ctx context.Context, scan *Scan, split string, emit func(arrow.RecordBatch) error) error
	Close()
}

// A Pinner is a Catalog that can show all the reads of a query one state of the source.
type Pinner interface {
	// Pin returns what to put in each Scan. release is called when the last has been read.
	Pin(ctx context.Context) (pin string, release func(), err error)
}

// An Inserter is a Catalog that takes INSERT.
type Inserter interface {
	// Insert adds the batches that rows passes on, which have the columns at these
	// positions with the Arrow types in which a query's results leave. It is never tried again.
	Insert(ctx context.Context, table *Table, columns []int, rows func(take func(arrow.RecordBatch) error) error) error
}

// A Querier is a Catalog that runs queries in its own language, as CATALOG.query('...').
type Querier interface {
	// DescribeQuery returns a table with no name, without running the query. It must refuse one that changes anything.
	DescribeQuery(ctx context.Context, text string) (*Table, error)
}

// A Forgetter is a Catalog that remembers something of its tables.
type Forgetter interface {
	// Forget is called by system.flush.
	Forget(schema, name string)
}

var (
	// ErrNotFound is in the error for a table that does not exist.
	ErrNotFound = errors.New("does not exist")
	// ErrChanged is in the error of a Read whose Table no longer fits the source. Roost describes that again.
	ErrChanged = errors.New("changed while the query ran")
)

// A Table is never changed once Describe has returned it.
type Table struct {
	Schema, Name string
	Columns      []Column
	// Rows is an estimate, or 0 if there is none.
	Rows int64
	// Handle is the connector's own.
	Handle json.RawMessage `json:",omitempty"`
	// Files is set if the rows are in files that Roost can read.
	Files *Files `json:"-"`
}

// A Column is one of a Table's.
type Column struct {
	Name string
	// Type is written in Roost's SQL, such as BIGINT, DECIMAL(9,2), JSON or VARCHAR[].
	Type string
	// Takes, if set, is the type in which Insert is given its values, for a column that holds more than Type does.
	Takes string `json:"-"`
	// Hidden leaves it out of * and of listings. A query can still name it.
	Hidden bool `json:",omitempty"`
	// These are estimates, or 0: how many different values it has, the share of NULLs, and a value's bytes.
	Distinct, Nulls, Width float64 `json:"-"`
}

// A Scan is what a query wants of a table.
type Scan struct {
	// Table has its columns' types as the kernel spells them.
	Table *Table
	// Columns are positions in the table. There may be none, and then only the number of rows counts.
	Columns []int
	// Filter is what Push took.
	Filter []Condition
	// Limit, if set, is how many rows are enough. It is set only if no condition is left.
	Limit int64
	Pin   string
}
