package aerospike

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A definition is one file's.
type definition struct {
	SchemaName string          `json:"schemaName"`
	TableName  string          `json:"tableName"`
	Columns    []definedColumn `json:"columns"`
}

type definedColumn struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Hidden bool   `json:"hidden"`
}

const maxBinName = 15

// readDefinitions reads the files each time, so that a change needs no restart.
func (c *catalog) readDefinitions() (map[tableName][]definedColumn, error) {
	if c.Definitions == "" {
		return nil, nil
	}
	entries, err := os.ReadDir(c.Definitions)
	if err != nil {
		return nil, fmt.Errorf("definitions: %w", err)
	}
	tables := map[tableName][]definedColumn{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		d, err := c.readDefinition(filepath.Join(c.Definitions, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("the definition %s: %w", entry.Name(), err)
		}
		name := tableName{d.SchemaName, d.TableName}
		if tables[name] != nil {
			return nil, fmt.Errorf("the definition %s: another file defines %s.%s too", entry.Name(), d.SchemaName, d.TableName)
		}
		tables[name] = d.Columns
	}
	return tables, nil
}

func (c *catalog) readDefinition(path string) (d definition, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return d, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&d); err != nil {
		return d, err
	} else if decoder.More() || d.SchemaName == "" || d.TableName == "" || len(d.Columns) == 0 {
		return d, errors.New("expected one object with schemaName, tableName and columns")
	}
	seen := map[string]bool{}
	for _, own := range d.Columns {
		switch isKey := own.Name == c.KeyColumn; {
		case own.Name == "" || own.Type == "":
			return d, errors.New("each column needs a name and a type")
		case seen[sqltext.Fold(own.Name)]:
			return d, fmt.Errorf("the column %q is there twice", own.Name)
		case isKey && !kinds[kindNamed(own.Type)].isKey:
			return d, fmt.Errorf("the key column %q must be an integer, VARCHAR or BLOB", own.Name)
		case !isKey && len(own.Name) > maxBinName:
			return d, fmt.Errorf("%q cannot be a bin, whose name has at most %d bytes", own.Name, maxBinName)
		}
		seen[sqltext.Fold(own.Name)] = true
	}
	return d, nil
}
