package main

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/spelling"
)

func readTables(nodes map[string]yaml.Node) (map[string]connector.Options, error) {
	tables := map[string]connector.Options{}
	for name, node := range nodes {
		var table struct {
			connector.Options `yaml:",inline"`
			Quota             *size `yaml:"cache_quota"`
		}
		err := decodeStrictly(&node, &table)
		if err == nil {
			err = table.Validate()
		}
		if table.Quota != nil {
			table.Options.Quota = max(int64(*table.Quota), 1) // there, 0 is no quota
		}
		if err != nil {
			return nil, fmt.Errorf("tables: %s: %w", name, err)
		}
		tables[name] = table.Options
	}
	return tables, nil
}

var variable = regexp.MustCompile(`\$\{\w+\}`)

func readCatalogs(nodes map[string]yaml.Node) (map[string]iceberg.Config, error) {
	catalogs := map[string]iceberg.Config{}
	for name, node := range nodes {
		var catalog struct {
			Type           string `yaml:"type"`
			iceberg.Config `yaml:",inline"`
		}
		err := decodeStrictly(&node, &catalog)
		if err == nil && catalog.Type != "iceberg" {
			err = errors.New("type must be iceberg")
		}
		// So that secrets need not be in the file.
		expand := func(text string) string {
			return variable.ReplaceAllStringFunc(text, func(reference string) string {
				value, isSet := os.LookupEnv(reference[2 : len(reference)-1])
				if !isSet {
					err = fmt.Errorf("%s is not set", reference)
				}
				return value
			})
		}
		catalog.URL = expand(catalog.URL)
		for key, value := range catalog.Properties {
			catalog.Properties[key] = expand(value)
		}
		if err != nil {
			return nil, fmt.Errorf("catalogs: %s: %w", name, err)
		}
		catalogs[name] = catalog.Config
	}
	return catalogs, nil
}

// decodeStrictly refuses a key that into has no field for.
func decodeStrictly(node *yaml.Node, into any) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("expected KEY: VALUE pairs")
	}
	known := keysOf(reflect.TypeOf(into).Elem())
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0].Value; !slices.Contains(known, key) {
			return fmt.Errorf("unknown key %q%s", key, spelling.Hint(key, known))
		}
		for _, item := range pair[1].Content {
			if item.Kind == yaml.ScalarNode {
				item.Tag = "!!str" // NULL is a word here
			}
		}
		one := yaml.Node{Kind: yaml.MappingNode, Content: pair}
		if err := one.Decode(into); err != nil {
			return fmt.Errorf("line %d: %s does not take such a value; a time is like 90s or 24h, a size like 5GB, and a list like [a, b]", pair[0].Line, pair[0].Value)
		}
	}
	return nil
}

func keysOf(t reflect.Type) (keys []string) {
	for field := range t.Fields() {
		if key, flags, _ := strings.Cut(field.Tag.Get("yaml"), ","); flags == "inline" {
			keys = append(keys, keysOf(field.Type)...)
		} else if key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}
