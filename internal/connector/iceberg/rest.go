package iceberg

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	ice "github.com/apache/iceberg-go"
	icecatalog "github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	icetable "github.com/apache/iceberg-go/table"
)

type restDirectory struct {
	name   string
	config Config

	mu     sync.Mutex
	client icecatalog.Catalog
	// levels has the namespaces that have been listed, since a level may hold a dot.
	levels sync.Map
}

func (d *restDirectory) String() string { return d.config.URL }

func (d *restDirectory) identifier(namespace string) icetable.Identifier {
	if levels, listed := d.levels.Load(namespace); listed {
		return slices.Clone(levels.(icetable.Identifier))
	}
	return strings.Split(namespace, ".")
}

func (d *restDirectory) connect(ctx context.Context) (icecatalog.Catalog, error) {
	d.mu.Lock()
	client := d.client
	d.mu.Unlock()
	if client != nil {
		return client, nil
	}
	properties := ice.Properties{"type": "rest", "uri": d.config.URL}
	maps.Copy(properties, d.config.Properties)
	// The client keeps its context for renewing tokens, so that ends only if connecting is cut short.
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	client, err := icecatalog.Load(lasting, d.name, properties)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.client = client
	return client, nil
}

func (*restDirectory) close() {}

func (d *restDirectory) namespaces(ctx context.Context) (names []string, err error) {
	client, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	for parents := []icetable.Identifier{nil}; len(parents) > 0; parents = parents[1:] {
		children, err := client.ListNamespaces(ctx, parents[0])
		// Below the top, a refusal means that the catalog has no nesting, or hides that part.
		refused := errors.Is(err, rest.ErrBadRequest) || errors.Is(err, rest.ErrForbidden) || errors.Is(err, icecatalog.ErrNoSuchNamespace)
		if err != nil && (parents[0] == nil || !refused) {
			return nil, err
		}
		for _, child := range children {
			if len(child) > len(parents[0]) && slices.Equal(child[:len(parents[0])], parents[0]) {
				names, parents = append(names, strings.Join(child, ".")), append(parents, child)
				d.levels.Store(names[len(names)-1], child)
			}
		}
	}
	return names, nil
}

func (d *restDirectory) tables(ctx context.Context, namespace string) (names []string, err error) {
	client, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	for identifier, err := range client.ListTables(ctx, d.identifier(namespace)) {
		if err != nil {
			return nil, err
		}
		names = append(names, identifier[len(identifier)-1])
	}
	return names, nil
}

func (d *restDirectory) current(ctx context.Context, namespace, name string) (string, icetable.Metadata, error) {
	client, err := d.connect(ctx)
	if err != nil {
		return "", nil, err
	}
	loaded, err := client.LoadTable(ctx, append(d.identifier(namespace), name))
	if errors.Is(err, icecatalog.ErrNoSuchTable) {
		return "", nil, errNoTable
	} else if err != nil {
		return "", nil, err
	}
	return loaded.MetadataLocation(), loaded.Metadata(), nil
}
