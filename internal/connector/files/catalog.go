// Package files makes tables of the files in folders and buckets. It finds them and
// pins their snapshots, on the coordinator; package reader reads the splits.
package files

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// DefaultSplitBytes is large enough that a split's overhead does not matter, and
// small enough that a table of a gigabyte spreads evenly.
const DefaultSplitBytes = 32 << 20

// A Source is a folder, a file or a place in a bucket whose tables appear in a schema.
type Source struct{ Schema, Path string }

// Config describes a Catalog.
type Config struct {
	// DefaultSchema is there even if nothing is in it.
	DefaultSchema string
	Sources       []Source
	Configured    []connector.Configured
	// Roots has what storage.FindRoot gave for each source and each configured location.
	Roots      map[string]*clusterpb.Root
	SplitBytes int64
	// Reader reads footers. Its byte cache keeps the summaries that were costly to get.
	Reader *reader.Reader
	// Delegate has a worker summarize a file that must be read whole.
	Delegate func(context.Context, *clusterpb.SummaryRequest) (*clusterpb.Summary, error)
	Iceberg  *iceberg.Connector
}

// A Catalog implements connector.Catalog.
type Catalog struct {
	Config
	schemas []string

	// Each key holds the versions that its value came from.
	summaries *cache.Memory[summaryKey, remembered[*format.Summary]]
	snapshots *cache.Memory[tableKey, *connector.Snapshot]
	// sealed is by folder, and icebergs has the tables that were in that format when last listed.
	sealed   *cache.Memory[sealedKey, remembered[[]file]]
	icebergs *cache.Memory[string, bool]
}

// remembered is a value with the location of its table.
type remembered[V any] struct {
	table string
	value V
}

// New does not look at the sources.
func New(config Config) *Catalog {
	c := &Catalog{
		Config:    config,
		schemas:   []string{config.DefaultSchema},
		summaries: cache.NewMemory[summaryKey, remembered[*format.Summary]](256 << 20),
		snapshots: cache.NewMemory[tableKey, *connector.Snapshot](256 << 20),
		sealed:    cache.NewMemory[sealedKey, remembered[[]file]](128 << 20),
		icebergs:  cache.NewMemory[string, bool](4 << 20),
	}
	for _, source := range config.Sources {
		c.addSchema(source.Schema)
	}
	for _, configured := range config.Configured {
		c.addSchema(configured.Schema)
	}
	return c
}

func (c *Catalog) addSchema(name string) {
	if c.spelled(name) == "" {
		c.schemas = append(c.schemas, name)
	}
}

func (c *Catalog) spelled(schema string) string {
	if i := slices.IndexFunc(c.schemas, func(s string) bool { return sqltext.Fold(s) == sqltext.Fold(schema) }); i >= 0 {
		return c.schemas[i]
	}
	return ""
}

// Close implements connector.Catalog.
func (*Catalog) Close() {}

// Schemas implements connector.Catalog.
func (c *Catalog) Schemas(context.Context) ([]string, error) { return slices.Clone(c.schemas), nil }

// Find implements connector.Catalog. A table with a location hides any of its name in a source.
func (c *Catalog) Find(_ context.Context, schema, name string) (connector.Table, error) {
	for _, configured := range c.Configured {
		if configured.Location != "" && configured.Is(schema, name) {
			return c.located(configured), nil
		}
	}
	return nil, nil
}

func (c *Catalog) located(configured connector.Configured) *table {
	root := c.Roots[configured.Location]
	t := c.table(c.spelled(configured.Schema), configured.Name, root.Path, root.IsFile || storage.Remote(root.Path) && hasEnding(root.Path))
	t.given = configured.Location
	return t
}

// Tables implements connector.Catalog.
func (c *Catalog) Tables(ctx context.Context, schema string) (tables []connector.Table, err error) {
	for _, source := range c.Sources {
		if c.spelled(source.Schema) != schema {
			continue
		}
		found, err := c.tablesIn(ctx, schema, source.Path)
		if err != nil {
			return nil, err
		}
		for _, t := range found {
			if t.options.Location == "" {
				tables = append(tables, t)
			}
		}
	}
	for _, configured := range c.Configured {
		if configured.Location != "" && c.spelled(configured.Schema) == schema {
			tables = append(tables, c.located(configured))
		}
	}
	return tables, nil
}

func (c *Catalog) tablesIn(ctx context.Context, schema, given string) (tables []*table, err error) {
	root := c.Roots[given]
	if err := c.checkRoot(given); err != nil {
		return nil, err
	}
	at := func(path string, isFile bool) *table { return c.table(schema, tableName(path), path, isFile) }
	if root.IsFile {
		return []*table{at(root.Path, true)}, nil
	}
	whole := at(root.Path, false)
	top, err := whole.read(ctx, root.Path, nil)
	switch {
	case err != nil:
		return nil, err
	case top.isOneTable():
		return []*table{whole}, nil
	case top.empty && storage.Remote(root.Path) && strings.Count(root.Path, "/") > 2:
		object, err := c.object(ctx, root.Path)
		if object == nil {
			return nil, err
		}
		return []*table{at(root.Path, true)}, nil
	}
	for _, e := range slices.Concat(top.folders, top.files) {
		t := at(root.Path+"/"+e.name, !e.isFolder)
		t.direct, tables = !e.isLink && t.options.MaxStaleness == 0, append(tables, t)
	}
	return tables, nil
}

// checkRoot is for a link that is turned elsewhere. The kernels' sandboxes are fixed, so it cannot be followed.
func (c *Catalog) checkRoot(given string) error {
	was := c.Roots[given]
	if storage.Remote(was.Path) {
		return nil
	}
	now, err := storage.FindRoot(given)
	if err == nil && now.Path == was.Path {
		return nil
	}
	return fault.External.Errorf("%w", cmp.Or(err, fault.External.Errorf("source %s led to %s when Roost started, and now leads to %s; restart the coordinator", given, was.Path, now.GetPath())))
}

// Lists reports whether listing a local root would come to the resolved path.
func Lists(root *clusterpb.Root, path string) bool {
	relative, inside := storage.Within(root, path)
	return inside && (relative == "." || !slices.ContainsFunc(strings.Split(relative, "/"), isSkipped))
}
