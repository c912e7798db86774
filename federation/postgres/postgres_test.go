//go:build drivers

package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/suite"
	"github.com/roost-sql/roost/internal/localpg"
	"github.com/roost-sql/roost/internal/process"
)

func TestServersPassTheSuite(t *testing.T) {
	server, err := localpg.Start(t.Context(), "../../bin/postgres/bin")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	closed, err := process.FreePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	spelled := strings.NewReplacer("BLOB", "bytea", "DOUBLE", "float8", "FLOAT", "float4").Replace
	suite.Run(t, suite.Source{
		Connector: Connector, Schema: "public", Filters: true, Inserts: true, Secret: localpg.Password,
		Config: "{split_size: 64KiB, url: '" + server.URL + "'}", Unreachable: "url: postgres://roost:" + localpg.Password + "@127.0.0.1:" + closed[0],
		Types: []string{
			"BIGINT", "VARCHAR", "VARCHAR", "BOOLEAN", "SMALLINT", "INTEGER", "FLOAT", "DOUBLE", "DECIMAL(9,2)", "DECIMAL(38,6)", "BLOB", "DATE", "TIME",
			"TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "UUID",
		},
		Create: func(table string, columns []federation.Column) error {
			definitions := make([]string, len(columns))
			for j, column := range columns {
				definitions[j] = column.Name + " " + spelled(column.Type)
			}
			definitions[0], definitions[3] = definitions[0]+" PRIMARY KEY", definitions[3]+" COLLATE loose"
			_, err := server.Exec(t.Context(), "CREATE COLLATION IF NOT EXISTS loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false); "+
				"CREATE TABLE "+table+" ("+strings.Join(definitions, ", ")+")")
			return err
		},
		Add: func(table string, columns []federation.Column, rows [][]*string) error {
			items, arrays := make([]string, len(columns)), make([]any, len(columns))
			for j, column := range columns {
				if items[j] = fmt.Sprintf("unnest($%d::text[])::%s", j+1, spelled(column.Type)); column.Type == "BLOB" {
					items[j] = fmt.Sprintf("decode(unnest($%d::text[]), 'hex')", j+1)
				}
				values := make([]*string, len(rows))
				for i, row := range rows {
					values[i] = row[j]
				}
				arrays[j] = values
			}
			_, err := server.Exec(t.Context(), "INSERT INTO "+table+" SELECT "+strings.Join(items, ", "), arrays...)
			if err == nil {
				_, err = server.Exec(t.Context(), "ANALYZE "+table)
			}
			return err
		},
	})
}
