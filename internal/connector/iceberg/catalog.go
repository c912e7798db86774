package iceberg

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
)

// Config describes a Catalog. Its strings may be secrets.
type Config struct {
	// URL is http or https for a REST catalog, and sqlite or postgresql for a SQL one.
	URL string `yaml:"url"`
	// Warehouse is where the tables' files are. A local one must be given, for the kernels' sandboxes.
	Warehouse string `yaml:"warehouse"`
	// Name is the catalog's in a SQL database that holds several.
	Name string `yaml:"name"`
	// Properties are for a REST catalog, by the names that Iceberg's clients use.
	Properties map[string]string `yaml:"properties"`
}

// A directory is a service that knows each table's current metadata. Nested namespaces are joined by dots.
type directory interface {
	namespaces(ctx context.Context) ([]string, error)
	tables(ctx context.Context, namespace string) ([]string, error)
	// current returns the location of the metadata, and the metadata too if it comes with that.
	current(ctx context.Context, namespace, name string) (string, icetable.Metadata, error)
	close()
	// String says where it is, with no secret.
	fmt.Stringer
}

var errNoTable = errors.New("it is not in its catalog")

// callTime is how long a directory may take to answer.
const callTime = 30 * time.Second

// A Catalog implements connector.Catalog.
type Catalog struct {
	*Connector
	name       string
	directory  directory
	configured []connector.Configured
	// existing has the locations of the tables that were there at the last look.
	existing sync.Map
}

// Catalog does not connect, so one that is down fails only the queries that use it.
func (c *Connector) Catalog(name string, config Config, configured []connector.Configured) (_ *Catalog, err error) {
	catalog := &Catalog{Connector: c, name: name, configured: configured}
	scheme, _, _ := strings.Cut(config.URL, ":")
	switch driver, _, _ := strings.Cut(scheme, "+"); driver { // SQLAlchemy writes postgresql+psycopg2
	case "http", "https":
		// The client's errors quote its URL.
		if parsed, parseErr := url.Parse(config.URL); parseErr != nil || parsed.User != nil || strings.Contains(config.URL, "@") {
			return nil, errors.New("url must be https://HOST/PATH; a token or a credential goes under properties")
		}
		catalog.directory = &restDirectory{name: name, config: config}
	case "sqlite", "postgres", "postgresql":
		catalog.directory, err = openSQL(name, driver, strings.TrimPrefix(config.URL, scheme), config.Name)
	default:
		err = errors.New("url must begin with https://, http://, postgresql:// or sqlite:///")
	}
	return catalog, err
}

// Close implements connector.Catalog.
func (c *Catalog) Close() { c.directory.close() }

func (c *Catalog) ask(ctx context.Context, call func(context.Context) error) error {
	callCtx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	switch err := call(callCtx); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errNoTable):
		return fault.User.Errorf("%w", err)
	default:
		return fault.External.Errorf("catalog %s, at %s: %w", c.name, c.directory, err)
	}
}

// Schemas implements connector.Catalog.
func (c *Catalog) Schemas(ctx context.Context) (names []string, err error) {
	err = c.ask(ctx, func(ctx context.Context) (err error) {
		names, err = c.directory.namespaces(ctx)
		return err
	})
	return names, err
}

// Tables implements connector.Catalog.
func (c *Catalog) Tables(ctx context.Context, schema string) (tables []connector.Table, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		names, err := c.directory.tables(ctx, schema)
		for _, name := range names {
			tables = append(tables, table{c, schema, name})
		}
		return err
	})
	return tables, err
}

// Find implements connector.Catalog. If the table has gone, its snapshot says so.
func (c *Catalog) Find(ctx context.Context, schema, name string) (connector.Table, error) {
	t := table{c, schema, name}
	if _, existed := c.existing.Load(t.Location()); existed {
		return t, nil
	}
	switch _, _, err := t.current(ctx); {
	case err == nil:
		return t, nil
	case errors.Is(err, errNoTable):
		return nil, nil
	default:
		return nil, err
	}
}

type table struct {
	catalog      *Catalog
	schema, name string
}

func (t table) Schema() string { return t.schema }

func (t table) Name() string { return t.name }

func (t table) Location() string {
	return fmt.Sprintf("iceberg://%s/%s/%s", url.PathEscape(t.catalog.name), url.PathEscape(t.schema), url.PathEscape(t.name))
}

func (t table) Options() connector.Options {
	return connector.OptionsFor(t.catalog.configured, t.schema, t.name)
}

func (table) Unseal() {}

func (t table) Forget() { t.catalog.Forget(t) }

func (t table) current(ctx context.Context) (location string, metadata icetable.Metadata, err error) {
	err = t.catalog.ask(ctx, func(ctx context.Context) (err error) {
		location, metadata, err = t.catalog.directory.current(ctx, t.schema, t.name)
		return err
	})
	if err == nil {
		t.catalog.existing.Store(t.Location(), true)
	} else {
		t.catalog.existing.Delete(t.Location())
	}
	return location, metadata, err
}

func (t table) Snapshot(ctx context.Context, at connector.Moment) (*connector.Snapshot, error) {
	location, metadata, err := t.current(ctx)
	if err != nil {
		return nil, err
	} else if metadata != nil {
		return t.catalog.pin(ctx, t, metadata, at)
	}
	return t.catalog.SnapshotOf(ctx, t, &clusterpb.File{Path: location}, at)
}
