// Package federated makes tables of the catalogs of package federation. On the coordinator it
// describes them and says what to push down, and on a worker it reads them.
package federated

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/strictyaml"
)

// A Config is one catalog's, as the config file has it.
type Config struct {
	Type string
	// Pushdown is off if this is set.
	NoPushdown bool
	// Options has the connector's own keys, as YAML. It may hold secrets.
	Options []byte
}

// Connectors are those that a program was built with.
type Connectors []federation.Connector

func (all Connectors) open(connectorType string, options []byte) (federation.Catalog, error) {
	i := slices.IndexFunc(all, func(c federation.Connector) bool { return c.Type == connectorType })
	if i < 0 {
		types := []string{"iceberg"}
		for _, c := range all {
			types = append(types, c.Type)
		}
		slices.Sort(types)
		return nil, fmt.Errorf("this program has no connector of type %q; it has %s", connectorType, strings.Join(types, ", "))
	}
	return all[i].Open(decoder(options))
}

func decoder(options []byte) func(into any) error {
	return func(into any) error {
		var document yaml.Node
		if err := yaml.Unmarshal(options, &document); err != nil {
			return err
		}
		return strictyaml.Decode(document.Content[0], into)
	}
}

// blame names the catalog in an error of its connector. That must never pass for the failure of a worker.
func blame(ctx context.Context, catalog string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, federation.ErrChanged):
		return fault.Conflict.Errorf("the catalog %s: %w", catalog, err)
	}
	return fault.External.Errorf("the catalog %s: %w", catalog, err)
}
