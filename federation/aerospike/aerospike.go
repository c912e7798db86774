// Package aerospike is the connector for Aerospike. A catalog is one cluster, whose
// namespaces are schemas, whose sets are tables and whose bins are columns.
package aerospike

import (
	"github.com/roost-sql/roost/federation"
)

// Connector has the type aerospike.
var Connector = federation.Connector{Type: "aerospike", Open: open}

type catalog struct {
	config
	cluster *cluster
	samples samples
}

var (
	_ federation.Inserter  = (*catalog)(nil)
	_ federation.Forgetter = (*catalog)(nil)
)

func open(decode func(any) error) (federation.Catalog, error) {
	c := &catalog{config: defaults()}
	if err := decode(&c.config); err != nil {
		return nil, err
	} else if err := c.validate(); err != nil {
		return nil, err
	}
	c.cluster = &cluster{config: &c.config}
	return c, nil
}

func (c *catalog) Close() { c.cluster.close() }
