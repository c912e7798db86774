// Package strictyaml reads settings whose keys must all be known.
package strictyaml

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/roost-sql/roost/internal/spelling"
)

// Decode refuses a key that into has no field for.
func Decode(node *yaml.Node, into any) error {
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
