package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/strictyaml"
)

func readTables(nodes map[string]yaml.Node) (map[string]connector.Options, error) {
	tables := map[string]connector.Options{}
	for name, node := range nodes {
		table, err := connector.ReadOptions(&node)
		if err != nil {
			return nil, fmt.Errorf("tables: %s: %w", name, err)
		}
		tables[name] = table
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
		err := strictyaml.Decode(&node, &catalog)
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
