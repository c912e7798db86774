package federated

import (
	"slices"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/files"
)

// Locations returns the folders and buckets that a catalog's config lets Roost read. Open reports what is wrong with that config.
func (all Connectors) Locations(config Config) (locations []string) {
	if i := slices.IndexFunc(all, func(c federation.Connector) bool { return c.Type == config.Type }); i >= 0 && all[i].Locations != nil {
		locations, _ = all[i].Locations(decoder(config.Options))
	}
	return locations
}

// inFiles returns the table as one of the lake. The arguments are needed only for a snapshot.
func (t *Table) inFiles(described *federation.Table, written []federation.Column) connector.Table {
	return t.catalog.Files.Declared(t, files.Declaration{Table: described, Padded: files.Padded(written), NoPruning: t.catalog.config.NoPushdown})
}
