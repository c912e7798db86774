// Package suite tests a connector, Roost's or anyone's, through a cluster of two workers in the
// test's own process. The oracle is one kernel with the same rows.
package suite

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Source is a running system and the connector for it.
type Source struct {
	Connector federation.Connector
	// Config is the catalog's keys as YAML, without its type. It should give even a small table several splits.
	// Unreachable is the same for a loopback port on which nothing listens. Secret, if set, is in both.
	Config, Unreachable, Secret string
	// Schema is where Create makes tables.
	Schema string
	// Types are those of Samples that it has. BIGINT and VARCHAR must be among them.
	Types []string
	// Lacks, if set, reports the samples that it cannot store.
	Lacks func(sqlType, value string) bool
	// Create makes a table by the source's own client, and Add adds rows to it. Values are as in
	// Samples, or nil for NULL. The first column, id, is a BIGINT that is unique and never NULL.
	Create func(table string, columns []federation.Column) error
	Add    func(table string, columns []federation.Column, rows [][]*string) error
	// Filters says that it takes a condition on id. Inserts says that it takes INSERT.
	Filters, Inserts bool
	// Key, if set, is a hidden column that an INSERT must give id's value.
	Key string
	// Queries is how many random conditions are tried. The default is 150.
	Queries int
}

// A cluster has the source as the catalogs pushed, plain, kept and down.
type cluster struct {
	Source
	client *clients.Client
	oracle *kernel.Kernel
	// table has all types. Its name is new in each run, so that a real server can be used again.
	table   string
	columns []federation.Column
}

// Run tests the source.
func Run(t *testing.T, source Source) {
	c := &cluster{Source: source, table: "t" + strings.ToLower(rand.Text()[:8])}
	config := func(options string, noPushdown bool) federated.Config {
		return federated.Config{Type: source.Connector.Type, Options: []byte(options), NoPushdown: noPushdown}
	}
	n, err := node.StartCoordinator(t.Context(), node.Config{
		Listen: "127.0.0.1:0", State: filepath.Join(t.TempDir(), "state"), Workers: 2, Threads: 2, Memory: 1 << 30, MaxQueued: node.DefaultMaxQueued,
		CacheBytes: 1 << 30, ResultBytes: 1 << 30, SpoolBytes: 1 << 30, Limits: planner.Limits{BroadcastBytes: planner.DefaultBroadcastBytes},
		Connectors: federated.Connectors{source.Connector},
		Federated: map[string]federated.Config{
			"pushed": config(source.Config, false), "plain": config(source.Config, true), "kept": config(source.Config, false), "down": config(source.Unreachable, false),
		},
		Tables: map[string]connector.Options{"kept." + source.Schema + "." + c.table + "_fresh": {MaxStaleness: time.Hour}},
	})
	check(t, err)
	defer n.Close()
	c.client, err = clients.Connect(t.Context(), n.Location, clients.Options{})
	check(t, err)
	defer c.client.Close()
	c.oracle, err = kernel.Open(t.Context(), kernel.Options{Threads: 1})
	check(t, err)
	defer c.oracle.Close()

	c.columns = []federation.Column{{Name: "id", Type: "BIGINT"}}
	for i, sqlType := range source.Types {
		c.columns = append(c.columns, federation.Column{Name: fmt.Sprintf("v%02d", i), Type: sqlType})
	}
	c.create(t, c.table, c.rows(0, tableRows))
	for _, test := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"tables are listed", c.testListing}, {"values are exact", c.testValues}, {"pushdown changes no answer", c.testRandomConditions},
		{"pushdown saves reading", c.testSavings}, {"rows are never stale unasked", c.testFreshness}, {"insert", c.testInsert}, {"a source that is down", c.testUnreachable},
	} {
		t.Run(test.name, test.run)
	}
}

const tableRows = 3000

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// create makes a table in the source and in the oracle.
func (c *cluster) create(t *testing.T, table string, rows [][]*string) {
	t.Helper()
	check(t, c.Create(table, c.columns))
	definitions := make([]string, len(c.columns))
	for j, column := range c.columns {
		definitions[j] = column.Name + " " + column.Type
	}
	check(t, c.oracle.Exec(t.Context(), "CREATE TABLE "+table+" ("+strings.Join(definitions, ", ")+")"))
	c.add(t, table, rows)
}

func (c *cluster) add(t *testing.T, table string, rows [][]*string) {
	t.Helper()
	check(t, c.Add(table, c.columns, rows))
	check(t, c.oracle.Exec(t.Context(), "INSERT INTO "+table+" "+c.values(rows)))
}

func (c *cluster) values(rows [][]*string) string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		values := make([]string, len(row))
		for j, value := range row {
			if values[j] = "NULL"; value != nil {
				values[j] = literal(c.columns[j].Type, *value)
			}
		}
		texts[i] = "(" + strings.Join(values, ", ") + ")"
	}
	return "VALUES " + strings.Join(texts, ", ")
}

func (c *cluster) try(t *testing.T, sql string) (*answer.Answer, error) {
	result, err := c.client.Query(t.Context(), sql)
	if err != nil {
		return nil, err
	}
	return answer.Read(result)
}

// text returns a result with commas between values, and semicolons between rows.
func (c *cluster) text(t *testing.T, sql string) string {
	t.Helper()
	a, err := c.try(t, sql)
	if err != nil {
		t.Fatalf("%.500s\n%v", sql, err)
	}
	rows := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		rows[i] = strings.Join(row, ",")
	}
	return strings.Join(rows, ";")
}

// in writes out each @ of a query as the beginning of the name of a table in a catalog.
func (c *cluster) in(catalog, sql string) string {
	return strings.ReplaceAll(sql, "@", sqltext.Path(catalog, c.Schema)+"."+c.table)
}

// agree checks a query's answer in some catalogs, in any order.
func (c *cluster) agree(t *testing.T, sql string, catalogs ...string) {
	t.Helper()
	want, err := answer.OfKernel(t.Context(), c.oracle, kernel.Settings{}, strings.ReplaceAll(sql, "@", c.table))
	check(t, err)
	for _, catalog := range catalogs {
		got, err := c.try(t, c.in(catalog, sql))
		if err == nil {
			err = got.Diff(want, false)
		}
		if err != nil {
			t.Errorf("%.1000s\n%v", c.in(catalog, sql), err)
		}
	}
}

func (c *cluster) testListing(t *testing.T) {
	if got := c.text(t, "SHOW SCHEMAS FROM pushed"); !slices.Contains(strings.Split(got, ";"), c.Schema) {
		t.Errorf("the schemas are %s", got)
	}
	if got := c.text(t, "SHOW TABLES FROM "+sqltext.Path("pushed", c.Schema)+" LIKE "+sqltext.String(c.table)); got != c.table {
		t.Errorf("the tables are %s", got)
	}
	c.agree(t, "SELECT column_name, column_type FROM (DESCRIBE @)", "pushed")
	if got := c.text(t, "SELECT count(*) FROM pushed."+sqltext.Ident(strings.ToUpper(c.Schema))+"."+strings.ToUpper(c.table)); got != fmt.Sprint(tableRows) {
		t.Errorf("in upper case the table has %s rows", got)
	}
	for _, name := range []string{c.table + "x", `"it's ""odd""; --"`} {
		if _, err := c.try(t, "FROM "+sqltext.Path("pushed", c.Schema)+"."+name); err == nil || !strings.Contains(err.Error(), "not found") {
			t.Errorf("a table that is not there gave %v", err)
		}
	}
}

func (c *cluster) testValues(t *testing.T) {
	for _, sql := range []string{
		"FROM @", "SELECT count(*) FROM @", "SELECT v01, id FROM @ ORDER BY id LIMIT 7 OFFSET 3", "SELECT id % 7, count(v00), max(id) FROM @ GROUP BY 1",
		"SELECT a.id, b.v00 FROM @ a JOIN @ b ON a.id = b.id + 1 WHERE a.id < 50", "SELECT count(*) FROM (FROM @ WHERE id > 2000 LIMIT 2000)",
		"SELECT count(*) FROM (FROM @ WHERE id > 100 AND id % 100 = 0 LIMIT 20 OFFSET 5)", "SELECT count(*) FROM (FROM @ LIMIT 20 OFFSET 2990)",
		"SELECT count(*) FROM @ WHERE id NOT IN (SELECT id + 5 FROM @ WHERE id < 10)", "SELECT count(*), count(b.id) FROM range(2990, 3010) LEFT JOIN @ b ON range = b.id",
	} {
		c.agree(t, sql, "pushed", "plain")
	}
	for _, catalog := range []string{"pushed", "plain"} {
		for sql, rows := range map[string]int{"SELECT 1 + id - id FROM @ LIMIT 3": 3, "SELECT id // id FROM @ WHERE id > 2997 LIMIT 5": 2, "SELECT id FROM @ LIMIT 0": 0} {
			if got := c.text(t, c.in(catalog, sql)); got != strings.Join(slices.Repeat([]string{"1"}, rows), ";") {
				t.Errorf("%s gave %s", c.in(catalog, sql), got)
			}
		}
	}
}

func (c *cluster) testRandomConditions(t *testing.T) {
	for seed := range uint64(cmp.Or(c.Queries, 150)) {
		c.agree(t, c.randomQuery(seed), "pushed", "plain")
	}
}

// rowsRead returns how many rows of the source a query takes, and its plan.
func (c *cluster) rowsRead(t *testing.T, catalog, sql string) (rows int, plan string) {
	plan = c.text(t, "EXPLAIN ANALYZE "+c.in(catalog, sql))
	for _, line := range strings.Split(plan, ";") {
		if _, rest, found := strings.Cut(line, "read "+catalog+"."); found {
			var read int
			_, rest, _ = strings.Cut(rest, ": ")
			_, err := fmt.Sscanf(strings.ReplaceAll(rest, ",", ""), "%d rows", &read)
			check(t, err)
			rows += read
		}
	}
	return rows, plan
}

func (c *cluster) testSavings(t *testing.T) {
	if !c.Filters {
		t.Skip("the source takes no conditions")
	}
	check(t, c.oracle.Exec(t.Context(), "CREATE TABLE few AS SELECT range * 100 AS k FROM range(20)"))
	c.text(t, "CREATE TABLE few AS SELECT range * 100 AS k FROM range(20)")
	for sql, most := range map[string]int{"FROM @ LIMIT 3": tableRows / 10, "FROM @ LIMIT 0": 0, "FROM @ WHERE 1 = 0": 0} {
		if rows, _ := c.rowsRead(t, "pushed", sql); rows > most {
			t.Errorf("%s read %d rows", sql, rows)
		}
	}
	for sql, most := range map[string]int{
		"SELECT v00 FROM @ WHERE id >= 100 AND id < 130": 30, "FROM @ WHERE id IN (1, 500, 9999)": 2, "SELECT count(*) FROM (FROM @ WHERE id > 10 LIMIT 5)": tableRows / 10,
		"SELECT v01 FROM @ JOIN few ON id = k WHERE k > 1000": 9, "SELECT v01 FROM @ WHERE id IN (FROM few)": 20, "SELECT k, v01 FROM few LEFT JOIN @ ON id = k + 2000": 10,
	} {
		c.agree(t, sql, "pushed")
		if rows, plan := c.rowsRead(t, "pushed", sql); rows == 0 || rows > most || !strings.Contains(plan, "pushed down") {
			t.Errorf("%s read %d rows, and needs %d:\n%s", sql, rows, most, strings.ReplaceAll(plan, ";", "\n"))
		}
		if rows, _ := c.rowsRead(t, "plain", sql); rows != tableRows {
			t.Errorf("with pushdown off, %s read %d rows", sql, rows)
		}
	}
}

func (c *cluster) testFreshness(t *testing.T) {
	const sql = "SELECT count(*) FROM @_fresh"
	c.create(t, c.table+"_fresh", c.rows(0, 100))
	// A file's version is not trusted in its first seconds.
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		result, err := c.client.Query(t.Context(), c.in("kept", sql))
		check(t, err)
		_, err = answer.Read(result)
		if check(t, err); result.Cache == "hit" {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("with max_staleness the result is never reused")
		}
	}
	c.agree(t, sql, "pushed", "pushed")
	c.add(t, c.table+"_fresh", c.rows(100, 101))
	c.agree(t, sql, "pushed")
	if got := c.text(t, c.in("kept", sql)); got != "100" {
		t.Errorf("within its max_staleness the table has %s rows", got)
	}
	c.text(t, "CALL system.flush("+sqltext.String(c.in("kept", "@_fresh"))+")")
	c.agree(t, sql, "kept")
}

func (c *cluster) testInsert(t *testing.T) {
	c.create(t, c.table+"_new", c.rows(0, 100))
	names, key := make([]string, len(c.columns)), ""
	for j, column := range c.columns {
		names[j] = column.Name
	}
	if c.Key != "" {
		names, key = append(names, c.Key), ", #1"
	}
	for _, rows := range []string{"FROM @ WHERE id >= 200", "FROM (" + c.values(c.rows(100, 200)) + ")"} {
		_, err := c.client.Exec(t.Context(), c.in("pushed", "INSERT INTO @_new ("+strings.Join(names, ", ")+") SELECT *"+key+" "+rows))
		if !c.Inserts {
			if err == nil || !strings.Contains(err.Error(), "read-only") {
				t.Errorf("an INSERT gave %v", err)
			}
			return
		}
		check(t, err)
		check(t, c.oracle.Exec(t.Context(), strings.ReplaceAll("INSERT INTO @_new "+rows, "@", c.table)))
	}
	c.agree(t, "FROM @_new", "pushed")
}

func (c *cluster) testUnreachable(t *testing.T) {
	for _, sql := range []string{c.in("down", "FROM @"), "SHOW SCHEMAS FROM down", c.in("pushed", "FROM @ a, ") + c.in("down", "@ b")} {
		_, err := c.try(t, sql)
		if err == nil || !strings.Contains(err.Error(), "catalog down") || c.Secret != "" && strings.Contains(err.Error(), c.Secret) {
			t.Errorf("%s gave %v", sql, err)
		}
	}
	c.agree(t, "SELECT count(*) FROM @", "pushed")
	tables, err := c.client.Tables(t.Context())
	if check(t, err); !slices.ContainsFunc(tables, func(table clients.Table) bool { return table.Name == c.table }) {
		t.Errorf("the other catalogs' tables are %v", tables)
	}
}
