package federated

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
)

// Options are what a Catalog needs of its coordinator.
type Options struct {
	Connectors Connectors
	Kernel     *kernel.Kernel
	Configured []connector.Configured
	// Files reads the tables that are described by theirs.
	Files *files.Catalog
}

// A Catalog implements connector.Catalog.
type Catalog struct {
	Options
	name   string
	config Config
	source federation.Catalog
	// types has the kernel's spelling of each that the source has named.
	types *cache.Memory[string, string]
}

// Open does not contact the source.
func Open(name string, config Config, options Options) (*Catalog, error) {
	source, err := options.Connectors.open(config.Type, config.Options)
	return &Catalog{options, name, config, source, cache.NewMemory[string, string](1 << 20)}, err
}

// Close implements connector.Catalog.
func (c *Catalog) Close() { c.source.Close() }

// Schemas implements connector.Catalog.
func (c *Catalog) Schemas(ctx context.Context) ([]string, error) {
	names, err := c.source.Schemas(ctx)
	return names, blame(ctx, c.name, err)
}

// Tables implements connector.Catalog.
func (c *Catalog) Tables(ctx context.Context, schema string) (tables []connector.Table, _ error) {
	names, err := c.source.Tables(ctx, schema)
	for _, name := range names {
		tables = append(tables, &Table{catalog: c, schema: schema, name: name})
	}
	return tables, blame(ctx, c.name, err)
}

// Find implements connector.Catalog. A name in another case takes a listing.
func (c *Catalog) Find(ctx context.Context, schema, name string) (connector.Table, error) {
	t := &Table{catalog: c, schema: schema, name: name}
	if connector.OptionsFor(c.Configured, schema, name).MaxStaleness > 0 {
		return nil, nil
	}
	described, err := c.source.Describe(ctx, schema, name)
	if errors.Is(err, federation.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, blame(ctx, c.name, err)
	}
	t.found.Store(described)
	return t, nil
}

// Query returns the table that is the result of a query in the source's own language.
func (c *Catalog) Query(text string) (connector.Table, error) {
	if _, can := c.source.(federation.Querier); !can {
		return nil, fault.Unsupported.Errorf("the catalog %s takes no queries of its own", c.name)
	}
	return &Table{catalog: c, name: "query", query: &text}, nil
}

// A Table implements connector.Table.
type Table struct {
	catalog      *Catalog
	schema, name string
	// query is set in place of a name.
	query *string
	// found is what Find has learnt, until the first snapshot takes it.
	found atomic.Pointer[federation.Table]
}

// Schema implements connector.Table.
func (t *Table) Schema() string { return t.schema }

// Name implements connector.Table.
func (t *Table) Name() string { return t.name }

// Location implements connector.Table. It begins like a local path, since no one has its bytes to share.
func (t *Table) Location() string {
	if t.query != nil {
		return fmt.Sprintf("/@%q query %x", t.catalog.name, sha256.Sum256([]byte(*t.query)))
	}
	return fmt.Sprintf("/@%q.%q.%q", t.catalog.name, t.schema, t.name)
}

// Options implements connector.Table.
func (t *Table) Options() connector.Options {
	if t.query != nil {
		return connector.Options{}
	}
	return connector.OptionsFor(t.catalog.Configured, t.schema, t.name)
}

// Unseal implements connector.Table.
func (*Table) Unseal() {}

// Forget implements connector.Table.
func (t *Table) Forget() {
	t.inFiles(nil, nil).Forget()
	if keeper, ok := t.catalog.source.(federation.Forgetter); ok {
		keeper.Forget(t.schema, t.name)
	}
}

func (t *Table) describe(ctx context.Context) (described *federation.Table, err error) {
	if t.query != nil {
		described, err = t.catalog.source.(federation.Querier).DescribeQuery(ctx, *t.query)
	} else if described = t.found.Swap(nil); described == nil {
		described, err = t.catalog.source.Describe(ctx, t.schema, t.name)
	}
	return described, blame(ctx, t.catalog.name, err)
}
