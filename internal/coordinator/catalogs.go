package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A Lake is where the tables are.
type Lake struct {
	Sources []files.Source
	// Tables are by NAME, SCHEMA.NAME or CATALOG.SCHEMA.NAME.
	Tables   map[string]connector.Options
	Icebergs map[string]iceberg.Config
	// Federated are the other catalogs, each for one of the Connectors.
	Federated  map[string]federated.Config
	Connectors federated.Connectors
}

// Roots resolves each location that the lake names.
func (l Lake) Roots() (map[string]*clusterpb.Root, error) {
	roots := map[string]*clusterpb.Root{}
	var err error
	add := func(location string, unlisted bool) {
		if location != "" && roots[location] == nil && err == nil {
			if roots[location], err = storage.FindRoot(location); err == nil {
				roots[location].Unlisted = unlisted
			}
		}
	}
	for _, source := range l.Sources {
		add(source.Path, false)
	}
	for _, table := range l.Tables {
		add(table.Location, false)
	}
	for _, config := range l.Icebergs {
		add(config.Warehouse, true)
	}
	for _, config := range l.Federated {
		for _, location := range l.Connectors.Locations(config) {
			add(location, true)
		}
	}
	return roots, err
}

// configured sorts the tables' options by catalog.
func (l Lake) configured() (map[string][]connector.Configured, error) {
	byCatalog := map[string][]connector.Configured{}
	for _, key := range slices.Sorted(maps.Keys(l.Tables)) {
		in, path := catalog.Default, strings.Split(key, ".")
		table := connector.Configured{Schema: catalog.DefaultSchema, Name: path[len(path)-1], Options: l.Tables[key]}
		if len(path) > 2 {
			in, path = path[0], path[1:]
		}
		if len(path) > 1 {
			table.Schema = strings.Join(path[:len(path)-1], ".")
		}
		_, isIceberg := l.Icebergs[in]
		_, isFederated := l.Federated[in]
		switch onlyCaching := (connector.Options{MaxStaleness: table.MaxStaleness, Quota: table.Quota}); {
		case slices.Contains(path, ""):
			return nil, fault.User.Errorf("tables: %q is not NAME, SCHEMA.NAME or CATALOG.SCHEMA.NAME", key)
		case !isIceberg && !isFederated && in != catalog.Default:
			return nil, fault.User.Errorf("tables: %s: there is no catalog %q", key, in)
		case in != catalog.Default && !reflect.DeepEqual(table.Options, onlyCaching):
			return nil, fault.User.Errorf("tables: %s: a table of another catalog takes only max_staleness and cache_quota", key)
		case slices.ContainsFunc(byCatalog[in], func(other connector.Configured) bool { return other.Is(table.Schema, table.Name) }):
			return nil, fault.User.Errorf("tables: %s is given twice", key)
		}
		byCatalog[in] = append(byCatalog[in], table)
	}
	return byCatalog, nil
}

// metadataBytes bounds the summaries and Iceberg metadata on a coordinator's disk.
const metadataBytes = 2 << 30

func (c *Coordinator) openCatalogs(ctx context.Context, roots map[string]*clusterpb.Root) (err error) {
	lake := c.options.Lake
	configured, err := lake.configured()
	if err != nil {
		return err
	}
	if c.stores, err = storage.New(c.settings.Roots); err != nil {
		return err
	}
	if c.metadata, err = cache.OpenBytes(c.options.MetadataDir, metadataBytes); err != nil {
		return err
	}
	r := reader.New(reader.Options{Stores: c.stores, Bytes: c.metadata, Kernel: c.kernel, Threads: 1, Traffic: &c.traffic})
	icebergs := iceberg.New(r)
	sources := files.New(files.Config{
		DefaultSchema: catalog.DefaultSchema, Sources: lake.Sources, Configured: configured[catalog.Default], Roots: roots,
		SplitBytes: c.options.SplitBytes, Reader: r, Delegate: c.scheduler.Summarize, Iceberg: icebergs,
	})
	c.catalogs.Add(catalog.Default, sources)
	c.warehouse, err = warehouse.Open(ctx, warehouse.Options{
		Catalog: c.options.Catalog, Root: c.options.Warehouse.Path, Stores: c.stores, Iceberg: icebergs,
		External: func(schema, name string, definition *warehouse.Definition) (connector.Table, error) {
			options, err := optionsOf(definition)
			return sources.External(schema, name, definition.Location, definition.IsFile, options), err
		},
	})
	if err == nil {
		c.transactions, err = openTransactions(ctx, c.warehouse)
	}
	if err == nil {
		c.sessions, err = openSessions(c.warehouse)
	}
	if err == nil {
		err = c.checkClosed(ctx)
	}
	if err != nil {
		return err
	}
	add := func(name string, open func() (connector.Catalog, error)) error {
		if c.catalogs.Has(name) || name == "" || strings.Contains(name, ".") || slices.Contains(reservedSchemas, strings.ToLower(name)) {
			return fault.User.Errorf("catalogs: the name %q is taken, empty or has a dot", name)
		}
		opened, err := open()
		if err != nil {
			return fmt.Errorf("catalogs: %s: %w", name, err)
		}
		c.catalogs.Add(name, opened)
		return nil
	}
	for name, config := range lake.Icebergs {
		err = cmp.Or(err, add(name, func() (connector.Catalog, error) { return icebergs.Catalog(name, config, configured[name]) }))
	}
	for name, config := range lake.Federated {
		options := federated.Options{Connectors: lake.Connectors, Kernel: c.kernel, Configured: configured[name], Files: sources}
		err = cmp.Or(err, add(name, func() (connector.Catalog, error) { return federated.Open(name, config, options) }))
	}
	return err
}

// Outdated implements cluster.Coordinator. It does not look at the source.
func (c *Coordinator) Outdated(_ context.Context, versions *clusterpb.Versions) (*clusterpb.Versions, error) {
	outdated, latest := &clusterpb.Versions{}, c.catalogs.Latest(versions.Table)
	if latest == nil {
		return outdated, nil
	}
	current := map[string]bool{}
	for _, split := range latest.Scan.Splits {
		current[split.Identity()] = true
	}
	outdated.Identities = slices.DeleteFunc(slices.Clone(versions.Identities), func(id string) bool { return current[id] })
	return outdated, nil
}
