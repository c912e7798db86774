package aerospike

import (
	"encoding/hex"
	"strconv"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/suite"
	"github.com/roost-sql/roost/internal/localaerospike"
	"github.com/roost-sql/roost/internal/process"
)

func TestPassesTheSuite(t *testing.T) {
	const password = "not-for-errors"
	s := start(t)
	closed, err := process.FreePorts(1)
	check(t, err)
	suite.Run(t, suite.Source{
		Connector: Connector, Schema: localaerospike.Namespace, Filters: true, Inserts: true, Key: "__key", Queries: 100, Secret: password,
		Config: s.config("splits: 5"), Unreachable: "{hosts: ['127.0.0.1:" + closed[0] + "'], user: roost, password: " + password + "}",
		Types:  []string{"BIGINT", "VARCHAR", "DOUBLE", "BOOLEAN", "BLOB"},
		Create: func(string, []federation.Column) error { return nil }, // its first record makes a set
		Add: func(table string, columns []federation.Column, rows [][]*string) error {
			records := records{}
			for _, row := range rows {
				bins := as.BinMap{}
				for j, text := range row {
					if text != nil {
						bins[columns[j].Name] = sampled(t, columns[j].Type, *text)
					}
				}
				records[bins["id"]] = bins
			}
			return s.write(table, true, records)
		},
	})
}

func sampled(t *testing.T, sqlType, text string) (value any) {
	var err error
	switch value = text; sqlType {
	case "BIGINT":
		value, err = strconv.ParseInt(text, 10, 64)
	case "DOUBLE":
		value, err = strconv.ParseFloat(text, 64)
	case "BOOLEAN":
		value, err = strconv.ParseBool(text)
	case "BLOB":
		value, err = hex.DecodeString(text)
	}
	check(t, err)
	return value
}
