//go:build heavy

package hive

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/federation/suite"
	"github.com/roost-sql/roost/internal/localhive"
	"github.com/roost-sql/roost/internal/process"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A lake is a metastore, with its warehouse.
type lake struct {
	*localhive.Server
	*warehouse
	// unreachable is the URL of a port on which nothing listens.
	unreachable string
}

func TestHeavyMetastore(t *testing.T) {
	server, err := localhive.Start(t.Context(), cmp.Or(os.Getenv("HIVE_JARS"), "../../bin/hive"))
	check(t, err)
	defer server.Close()
	closed, err := process.FreePorts(1)
	check(t, err)
	l := &lake{server, warehouseIn(t, server.Warehouse), "thrift://127.0.0.1:" + closed[0]}
	t.Run("it listens only on 127.0.0.1", func(t *testing.T) {
		// One that took every address would have this one too.
		listener, err := net.Listen("tcp", strings.Replace(strings.TrimPrefix(l.URL, "thrift://"), "127.0.0.1", "127.0.0.2", 1))
		check(t, err)
		check(t, listener.Close())
	})
	t.Run("formats", l.testFormats)
	t.Run("many partitions", l.testManyPartitions)
	t.Run("a bucket", l.testBucket)
	t.Run("the suite on Parquet", func(t *testing.T) { l.runSuite(t, false) })
	t.Run("the suite on text", func(t *testing.T) { l.runSuite(t, true) })
}

// runSuite makes the last two columns keys, so that the random conditions prune partitions.
func (l *lake) runSuite(t *testing.T, asText bool) {
	const keys = 2
	types := []string{"BIGINT", "VARCHAR", "TINYINT", "SMALLINT", "INTEGER", "FLOAT", "DOUBLE", "DECIMAL(9,2)", "DECIMAL(38,6)", "BLOB", "TIMESTAMP", "DATE", "BOOLEAN"}
	storage := func(location string, columns []federation.Column) metastore.Storage {
		stored := inHivesWords(columns[:len(columns)-keys])
		if asText {
			return localhive.Text("file:"+location, stored, metastore.SimpleSerDe, map[string]string{"field.delim": "\t", "escape.delim": `\`})
		}
		return localhive.Parquet("file:"+location, stored)
	}
	suite.Run(t, suite.Source{
		Connector: Connector, Schema: localhive.Database, Types: types,
		Config: fmt.Sprintf("{url: %q, warehouse: %q}", l.URL, l.Warehouse), Unreachable: "url: " + l.unreachable,
		Create: func(table string, columns []federation.Column) error {
			return l.Create(t.Context(), metastore.Table{Name: table, Storage: storage(l.at(table), columns), Keys: inHivesWords(columns[len(columns)-keys:])})
		},
		Add: func(table string, columns []federation.Column, rows [][]*string) error {
			stored, byKeys := len(columns)-keys, map[[keys]string][][]*string{}
			for _, row := range rows {
				key := [keys]string{*cmp.Or(row[stored], new(metastore.NullValue)), *cmp.Or(row[stored+1], new(metastore.NullValue))}
				byKeys[key] = append(byKeys[key], row[:stored])
			}
			var partitions []metastore.Partition
			for key, rows := range byKeys {
				folder := filepath.Join(table, "at"+key[0]+key[1])
				path := filepath.Join(folder, fmt.Sprint(time.Now().UnixNano(), "_0"))
				if asText {
					l.put(t, path, string(linesOf(columns, rows)))
				} else {
					l.putParquet(t, path, queryOf(columns, rows))
				}
				partitions = append(partitions, metastore.Partition{Values: key[:], Storage: storage(l.at(folder), columns)})
			}
			return l.AddPartitions(t.Context(), table, partitions...)
		},
	})
}

func inHivesWords(columns []federation.Column) (declared []metastore.Column) {
	for _, column := range columns {
		declared = append(declared, metastore.Column{Name: column.Name, Type: strings.NewReplacer("varchar", "string", "integer", "int", "blob", "binary").Replace(strings.ToLower(column.Type))})
	}
	return declared
}

func queryOf(columns []federation.Column, rows [][]*string) string {
	var items, values []string
	for j, column := range columns[:len(rows[0])] {
		item := sqltext.Cast(fmt.Sprint("#", j+1), column.Type)
		if column.Type == "BLOB" {
			item = fmt.Sprintf("from_hex(#%d::VARCHAR)", j+1)
		}
		items = append(items, item+" AS "+strings.ToUpper(column.Name))
	}
	for _, row := range rows {
		texts := slices.Repeat([]string{"NULL"}, len(row))
		for j, value := range row {
			if value != nil {
				texts[j] = sqltext.String(*value)
			}
		}
		values = append(values, "("+strings.Join(texts, ", ")+")")
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM (VALUES " + strings.Join(values, ", ") + ")"
}

func linesOf(columns []federation.Column, rows [][]*string) (lines []byte) {
	spelled := strings.NewReplacer(`\`, `\\`, "\t", "\\\t", "\n", `\n`, "+Inf", "Infinity", "-Inf", "-Infinity")
	for _, row := range rows {
		fields := slices.Repeat([]string{`\N`}, len(row))
		for j, value := range row {
			if value != nil && columns[j].Type == "BLOB" {
				raw, _ := hex.DecodeString(*value)
				fields[j] = base64.StdEncoding.EncodeToString(raw)
			} else if value != nil {
				fields[j] = spelled.Replace(*value)
			}
		}
		lines = fmt.Appendln(lines, strings.Join(fields, "\t"))
	}
	return lines
}
