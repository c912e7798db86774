package connector

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/strictyaml"
)

// Options are what the config says of one table. The zero value is the default.
type Options struct {
	// Location makes a table of a file, a folder or a place in a bucket that is in no source.
	Location string `yaml:"location"`
	// Format is a key of Formats. By default the files' names decide.
	Format string `yaml:"format"`
	// MaxStaleness is for how long a snapshot is used without a look at the source.
	MaxStaleness time.Duration `yaml:"max_staleness"`
	// Sealed has patterns for the folders below the table's that never change once they are there.
	Sealed []string `yaml:"sealed"`
	// Quota is how much of each worker's byte cache the table may take.
	Quota int64        `yaml:"-"`
	Text  text.Options `yaml:",inline"`
}

// Formats has the values of Options.Format.
var Formats = map[string]clusterpb.Format{
	"parquet": clusterpb.Format_PARQUET, "csv": clusterpb.Format_CSV, "tsv": clusterpb.Format_CSV, "json": clusterpb.Format_JSON,
	"jsonl": clusterpb.Format_JSON, "arrow": clusterpb.Format_ARROW, "iceberg": clusterpb.Format_ICEBERG,
}

// ReadOptions decodes and validates a table's.
func ReadOptions(node *yaml.Node) (Options, error) {
	var table struct {
		Options `yaml:",inline"`
		Quota   string `yaml:"cache_quota"`
	}
	if err := strictyaml.Decode(node, &table); err != nil {
		return Options{}, err
	}
	if table.Quota != "" {
		bytes, err := humanize.ParseBytes(table.Quota)
		if err != nil {
			return Options{}, errors.New("cache_quota takes a size, such as 512MB or 10GiB")
		}
		table.Options.Quota = max(int64(min(bytes, math.MaxInt64)), 1) // there, 0 is no quota
	}
	return table.Options, table.Validate()
}

// Validate reports the first option that makes no sense.
func (o Options) Validate() error {
	if _, known := Formats[o.Format]; !known && o.Format != "" {
		return fmt.Errorf("format must be one of %s", strings.Join(slices.Sorted(maps.Keys(Formats)), ", "))
	}
	if o.MaxStaleness < 0 {
		return fmt.Errorf("max_staleness cannot be negative")
	}
	for _, pattern := range o.Sealed {
		if _, err := path.Match(pattern, ""); err != nil || strings.Trim(pattern, "/") == "" {
			return fmt.Errorf("sealed: %q is not a pattern for folders, such as year=2024 or day=2024-*", pattern)
		}
	}
	return o.Text.Validate()
}

// Unchecked reports whether a snapshot of the table may be behind its source.
func (o Options) Unchecked() bool { return o.MaxStaleness > 0 || len(o.Sealed) > 0 }

// A Configured table is one that the config names.
type Configured struct {
	Schema, Name string
	Options
}

// OptionsFor finds a table's among those of its catalog.
func OptionsFor(configured []Configured, schema, name string) Options {
	for _, c := range configured {
		if c.Is(schema, name) {
			return c.Options
		}
	}
	return Options{}
}

// Is compares names as a query does.
func (c Configured) Is(schema, name string) bool {
	return strings.EqualFold(c.Name, name) && sqltext.Fold(c.Schema) == sqltext.Fold(schema)
}
