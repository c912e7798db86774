package command

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/federated"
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

// expand replaces each ${NAME} in a value, so that secrets need not be in the file.
func expand(node *yaml.Node) (err error) {
	if variable.MatchString(node.Value) && node.Style == 0 {
		node.Tag = "" // it may now be a number
	}
	node.Value = variable.ReplaceAllStringFunc(node.Value, func(reference string) string {
		value, isSet := os.LookupEnv(reference[2 : len(reference)-1])
		if !isSet {
			err = fmt.Errorf("%s is not set", reference)
		}
		return value
	})
	for _, child := range node.Content {
		err = cmp.Or(err, expand(child))
	}
	return err
}

func (s *settings) readCatalogs(nodes map[string]yaml.Node) error {
	s.Icebergs, s.Federated = map[string]iceberg.Config{}, map[string]federated.Config{}
	for name, node := range nodes {
		if err := s.readCatalog(name, &node); err != nil {
			return fmt.Errorf("catalogs: %s: %w", name, err)
		}
	}
	return nil
}

func (s *settings) readCatalog(name string, node *yaml.Node) error {
	var common struct {
		Type     string `yaml:"type"`
		Pushdown *bool  `yaml:"pushdown"`
	}
	if err := expand(node); err != nil {
		return err
	} else if node.Decode(&common) != nil || common.Type == "" {
		return errors.New("expected KEY: VALUE pairs, with a type, and with pushdown true or false if at all")
	}
	own := &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(node.Content, 2) {
		if key := pair[0].Value; key != "type" && (key != "pushdown" || common.Type == "iceberg") {
			own.Content = append(own.Content, pair...)
		}
	}
	if common.Type == "iceberg" {
		var config iceberg.Config
		err := strictyaml.Decode(own, &config)
		s.Icebergs[name] = config
		return err
	}
	options, err := yaml.Marshal(own)
	s.Federated[name] = federated.Config{Type: common.Type, NoPushdown: common.Pushdown != nil && !*common.Pushdown, Options: options}
	return err
}
