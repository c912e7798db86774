// Package hive is the connector for a Hive metastore. It says where a table's files are and how
// they are written, and Roost reads them. A catalog is one metastore, and a schema one of its databases.
package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/hive/metastore"
)

// Connector has the type hive.
var Connector = federation.Connector{Type: "hive", Open: open, Locations: locations}

type config struct {
	// URL is as hive.metastore.uris has it.
	URL       string   `yaml:"url"`
	Warehouse string   `yaml:"warehouse"`
	Locations []string `yaml:"locations"`
	// Timeout bounds each call.
	Timeout time.Duration `yaml:"timeout"`
}

func locations(decode func(any) error) ([]string, error) {
	var c config
	err := decode(&c)
	return append(c.Locations, c.Warehouse), err
}

type catalog struct {
	federation.OnlyFiles
	client *metastore.Client
	roots  roots
}

const defaultPort = "9083"

func open(decode func(any) error) (federation.Catalog, error) {
	c := config{Timeout: time.Minute}
	if err := decode(&c); err != nil {
		return nil, err
	} else if c.Timeout <= 0 {
		return nil, errors.New("timeout must be positive, such as 30s")
	}
	var addresses []string
	for one := range strings.SplitSeq(c.URL, ",") {
		u, err := url.Parse(strings.TrimSpace(one))
		if err != nil || u.Scheme != "thrift" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || strings.Trim(u.Path, "/") != "" {
			return nil, errors.New("url must be like thrift://HOST:PORT, or several of those with commas between them")
		}
		addresses = append(addresses, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)))
	}
	return &catalog{client: metastore.New(addresses, c.Timeout), roots: rootsOf(append(c.Locations, c.Warehouse))}, nil
}

func (c *catalog) Close() { c.client.Close() }

func (c *catalog) Schemas(ctx context.Context) ([]string, error) { return c.client.Databases(ctx) }

func (c *catalog) Tables(ctx context.Context, schema string) ([]string, error) {
	return c.client.Tables(ctx, schema)
}

// attempts is how often a table is fetched while its partitions change.
const attempts = 3

func (c *catalog) Describe(ctx context.Context, schema, name string) (table *federation.Table, err error) {
	for range attempts {
		if table, err = c.describe(ctx, schema, name); !errors.Is(err, metastore.ErrUnsteady) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s.%s: %w", schema, name, err)
	}
	return table, nil
}

func (c *catalog) describe(ctx context.Context, schema, name string) (*federation.Table, error) {
	if schema == "" || name == "" || schema[0] == '@' { // which would pick one of the metastore's own catalogs
		return nil, federation.ErrNotFound
	}
	stored, err := c.client.Table(ctx, schema, name)
	if err != nil {
		return nil, err
	} else if stored == nil || stored.Database != schema || stored.Name != name {
		return nil, federation.ErrNotFound
	} else if err := checkKind(stored); err != nil {
		return nil, err
	}
	partitions := []metastore.Partition{{Storage: stored.Storage}}
	if len(stored.Keys) > 0 {
		if partitions, err = c.client.Partitions(ctx, stored); err != nil {
			return nil, err
		}
	}
	return c.tableOf(stored, partitions)
}

func (c *catalog) tableOf(stored *metastore.Table, partitions []metastore.Partition) (*federation.Table, error) {
	if err := c.roots.check(stored.Storage.Location); err != nil {
		return nil, err
	}
	table := &federation.Table{Schema: stored.Database, Name: stored.Name, Files: &federation.Files{Location: stored.Storage.Location, Keys: len(stored.Keys)}}
	for _, column := range slices.Concat(stored.Storage.Columns, stored.Keys) {
		sqlType, err := typeOf(column.Type)
		if err != nil {
			return nil, fmt.Errorf("the column %q: %w", column.Name, err)
		}
		table.Columns = append(table.Columns, federation.Column{Name: column.Name, Type: sqlType})
	}
	for _, partition := range partitions {
		folder, err := folderOf(stored, partition, table.Columns[:len(stored.Storage.Columns)])
		if err = cmp.Or(err, c.roots.check(folder.Location)); err != nil && len(stored.Keys) > 0 {
			return nil, fmt.Errorf("the partition %q: %w", partition.Values, err)
		} else if err != nil {
			return nil, err
		}
		unpad(folder.Values, table.Columns[len(stored.Storage.Columns):])
		table.Files.Folders = append(table.Files.Folders, folder)
	}
	return table, nil
}
