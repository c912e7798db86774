//go:build heavy

package trino

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/federation/suite"
	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/localtrino"
	"github.com/roost-sql/roost/internal/node"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/process"
)

// A rig is a real Trino, and a cluster that has its catalog memory as pushed and plain.
type rig struct {
	server *localtrino.Server
	client *clients.Client
}

func TestHeavyTrino(t *testing.T) {
	server, err := localtrino.Start(t.Context(), "../../bin/trino")
	check(t, err)
	defer server.Close()
	r := &rig{server: server}
	t.Run("suite", r.testSuite)

	options := []byte(r.config("memory"))
	n, err := node.StartCoordinator(t.Context(), node.Config{
		Listen: "127.0.0.1:0", State: filepath.Join(t.TempDir(), "state"), Workers: 2, Threads: 2, Memory: 1 << 30, MaxQueued: node.DefaultMaxQueued,
		CacheBytes: 1 << 30, ResultBytes: 1 << 30, SpoolBytes: 1 << 30, Limits: planner.Limits{BroadcastBytes: planner.DefaultBroadcastBytes},
		Connectors: federated.Connectors{Connector},
		Federated:  map[string]federated.Config{"pushed": {Type: "trino", Options: options}, "plain": {Type: "trino", Options: options, NoPushdown: true}},
	})
	check(t, err)
	defer n.Close()
	r.client, err = clients.Connect(t.Context(), n.Location, clients.Options{})
	check(t, err)
	defer r.client.Close()
	t.Run("types", r.testTypes)
	t.Run("narrow types", r.testNarrowTypes)
	t.Run("pass-through", r.testPassThrough)
	t.Run("long lists", r.testLongLists)
	t.Run("estimates", r.testEstimates)
	t.Run("changed table", r.testChanged)
	t.Run("cancel", r.testCancel)
}

func (r *rig) config(catalog string) string {
	return "{url: '" + r.server.URL + "', user: " + localtrino.User + ", catalog: " + catalog + "}"
}

// create makes a table of a query in Trino, and returns its name.
func (r *rig) create(t *testing.T, query string) string {
	t.Helper()
	name := "t" + strings.ToLower(rand.Text()[:8])
	r.exec(t, "CREATE TABLE "+name+" AS "+query)
	return name
}

func (r *rig) exec(t *testing.T, sql string) {
	t.Helper()
	_, err := r.server.ExecContext(t.Context(), sql)
	check(t, err)
}

// ask returns Roost's answer with commas between values, and semicolons between rows.
func (r *rig) ask(ctx context.Context, sql string) (string, error) {
	result, err := r.client.Query(ctx, sql)
	if err != nil {
		return "", err
	}
	a, err := answer.Read(result)
	rows := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		rows[i] = strings.Join(row, ",")
	}
	return strings.Join(rows, ";"), err
}

func (r *rig) expect(t *testing.T, sql, want string) {
	t.Helper()
	if got, err := r.ask(t.Context(), sql); err != nil || got != want {
		t.Errorf("%s\n got %q, %v\nwant %q", sql, got, err, want)
	}
}

func (r *rig) expectError(t *testing.T, sql, want string) {
	t.Helper()
	if got, err := r.ask(t.Context(), sql); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s gave %q, %v; want an error with %q", sql, got, err, want)
	}
}

func passed(query string) string { return "pushed.query(" + quote(query) + ")" }

func (r *rig) testSuite(t *testing.T) {
	closed, err := process.FreePorts(1)
	check(t, err)
	spelled := strings.NewReplacer("BLOB", "varbinary", "FLOAT", "real", "TIMESTAMP", "timestamp(6)", "TIME ZONE", "time zone", "TIME", "time(6)").Replace
	suite.Run(t, suite.Source{
		Connector: Connector, Schema: "default", Filters: true, Secret: secret,
		Config: r.config("memory"), Unreachable: "{url: 'https://127.0.0.1:" + closed[0] + "', catalog: memory, user: roost, password: " + secret + "}",
		Types: []string{
			"BIGINT", "VARCHAR", "VARCHAR", "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "FLOAT", "DOUBLE", "DECIMAL(9,2)", "DECIMAL(38,6)", "BLOB", "DATE", "TIME",
			"TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "UUID",
		},
		Create: func(table string, columns []federation.Column) error {
			definitions := make([]string, len(columns))
			for j, column := range columns {
				definitions[j] = column.Name + " " + spelled(column.Type)
			}
			_, err := r.server.ExecContext(t.Context(), "CREATE TABLE "+table+" ("+strings.Join(definitions, ", ")+")")
			return err
		},
		Add: func(table string, columns []federation.Column, rows [][]*string) error {
			items := make([]string, len(columns))
			for j, column := range columns {
				switch value := fmt.Sprintf("r[%d]", j+1); column.Type {
				case "BLOB":
					items[j] = "from_hex(" + value + ")"
				case "FLOAT", "DOUBLE":
					items[j] = "CAST(replace(" + value + ", 'Inf', 'Infinity') AS " + spelled(column.Type) + ")"
				case "TIMESTAMP WITH TIME ZONE": // two of the samples are the same hour there
					items[j] = "CAST(" + value + " || ':00' AS " + spelled(column.Type) + ") AT TIME ZONE 'Europe/Berlin'"
				default:
					items[j] = "CAST(" + value + " AS " + spelled(column.Type) + ")"
				}
			}
			for some := range slices.Chunk(rows, 1000) {
				encoded, err := json.Marshal(some)
				if err == nil {
					_, err = r.server.ExecContext(t.Context(), "INSERT INTO "+table+" SELECT "+strings.Join(items, ", ")+
						" FROM UNNEST(CAST(json_parse("+quote(string(encoded))+") AS array(array(varchar)))) u(r)")
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	})
}

func (r *rig) testTypes(t *testing.T) {
	const nines = "99999999999999999999999999999999999999"
	for _, c := range []struct{ trino, roostType, text string }{
		{"DECIMAL '-" + nines + "'", "DECIMAL(38,0)", "-" + nines},
		{"CAST('0." + nines + "' AS decimal(38,38))", "DECIMAL(38,38)", "." + nines},
		{"CAST('0.0000000001' AS decimal(20,10))", "DECIMAL(20,10)", "0.0000000001"},
		{"from_ieee754_32(X'15ae43fd')", "FLOAT", "7.038531e-26"},
		{"-0e0", "DOUBLE", "-0.0"},
		{"CAST('a' AS char(3))", "VARCHAR", "a  "},
		{"'a' || chr(0) || 'b'", "VARCHAR", "a\x00b"},
		{"X'00ff'", "BLOB", `\x00\xFF`},
		{`JSON '{"a":12345678901234567890123}'`, "JSON", `{"a":12345678901234567890123}`},
		{"DATE '-0001-02-03'", "DATE", "0002-02-03 (BC)"},
		{"DATE '12345-02-03'", "DATE", "12345-02-03"},
		{"TIME '01:02:03'", "TIME", "01:02:03"},
		{"TIME '23:59:59.9999999'", "VARCHAR", "23:59:59.9999999"},
		{"TIME '01:02:03.5+05:30'", "VARCHAR", "01:02:03.5+05:30"},
		{"TIMESTAMP '12345-01-02 03:04:05'", "TIMESTAMP", "12345-01-02 03:04:05"},
		{"TIMESTAMP '-0001-01-02 03:04:05.678'", "TIMESTAMP", "0002-01-02 (BC) 03:04:05.678"},
		{"TIMESTAMP '1969-12-31 23:59:59.999999999'", "TIMESTAMP_NS", "1969-12-31 23:59:59.999999999"},
		{"TIMESTAMP '2020-01-02 03:04:05.123456789012'", "VARCHAR", "2020-01-02 03:04:05.123456789012"},
		{"TIMESTAMP '2021-10-31 00:30:00.001 UTC' AT TIME ZONE 'Europe/Berlin'", "TIMESTAMP WITH TIME ZONE", "2021-10-31 00:30:00.001+00"},
		{"TIMESTAMP '2021-10-31 01:30:00.001 UTC' AT TIME ZONE 'Europe/Berlin'", "TIMESTAMP WITH TIME ZONE", "2021-10-31 01:30:00.001+00"},
		{"TIMESTAMP '2020-01-02 03:04:05.123456789 +01:00'", "VARCHAR", "2020-01-02 02:04:05.123456789 UTC"},
		{"INTERVAL '-14' MONTH", "VARCHAR", "-1-2"},
		{"INTERVAL '26' HOUR", "VARCHAR", "1 02:00:00.000"},
		{"IPADDRESS '::1'", "VARCHAR", "::1"},
		{"NULL", "VARCHAR", answer.Null},
		{"ARRAY[ARRAY[9007199254740993, NULL], NULL, ARRAY[]]", "BIGINT[][]", "[[9007199254740993, NULL], NULL, []]"},
		{"ARRAY[nan(), -infinity(), 0.1e0]", "DOUBLE[]", "[nan, -inf, 0.1]"},
		{"ARRAY[X'61', NULL]", "BLOB[]", "[a, NULL]"},
		{"ARRAY[ARRAY[DATE '2020-01-02']]", "DATE[][]", "[[2020-01-02]]"},
		{"ARRAY[MAP(ARRAY[1.50], ARRAY[ARRAY[REAL '0.1']]), NULL, MAP()]", "MAP(DECIMAL(3,2), FLOAT[])[]", "[{1.50=[0.1]}, NULL, {}]"},
		{"MAP(ARRAY[X'61'], ARRAY[CAST(NULL AS uuid)])", "MAP(BLOB, UUID)", "{a=NULL}"},
		{
			`CAST(ARRAY[ROW(1, DATE '2020-01-02'), NULL, ROW(NULL, NULL)] AS array(row("Odd, ""name" tinyint, b date)))`, `STRUCT("Odd, ""name" TINYINT, b DATE)[]`,
			`[{'Odd, "name': 1, 'b': 2020-01-02}, NULL, {'Odd, "name': NULL, 'b': NULL}]`,
		},
		{"ROW(true, ROW(X'61', JSON '1'))", "STRUCT(field0 BOOLEAN, field1 STRUCT(field0 BLOB, field1 JSON))", "{'field0': true, 'field1': {'field0': a, 'field1': 1}}"},
	} {
		r.expect(t, "SELECT typeof(v), v::VARCHAR FROM "+passed("SELECT "+c.trino+" AS v"), c.roostType+","+c.text)
	}
	r.expect(t, "SELECT typeof(v), octet_length(v) > 0 FROM "+passed("SELECT approx_set(1) AS v"), "BLOB,true")
	r.expectError(t, "FROM "+passed("SELECT TIMESTAMP '9999-01-01 00:00:00.123456789'"), "9999-01-01")
}

// testNarrowTypes compares with values that a cast to the column's type in Trino would change.
func (r *rig) testNarrowTypes(t *testing.T) {
	table := r.create(t, `SELECT CAST(s AS varchar(2)) AS s, CAST(s AS char(3)) AS c, CAST(m AS timestamp(3)) AS m, CAST(m AS timestamp(9)) AS n,
		CAST(m AS timestamp(0) with time zone) AS z, ARRAY[s] AS a FROM (VALUES ('ab', '2020-01-01 00:00:00.001'), ('a', '2020-01-01 00:00:01')) v(s, m)`)
	for condition, want := range map[string]string{
		"s < 'abc'": "2", "s <> 'abc'": "2", "s > 'a' || chr(0)": "1", "c = 'ab '": "1", "c = 'ab'": "0", "c > 'ab'": "1", "a IS NOT NULL": "2",
		"m < '2020-01-01 00:00:00.0011'": "1", "m > '2020-01-01 00:00:00.0009'": "2", "m = '2020-01-01 00:00:00.001'": "1",
		"n < '2020-01-01 00:00:00.001000001'": "1", "z < '2020-01-01 00:00:00.4+00'": "1", "z = '2020-01-01 02:00:01+02'": "1",
	} {
		r.expect(t, "SELECT count(*) FROM pushed.default."+table+" WHERE "+condition, want)
	}
}

func (r *rig) testPassThrough(t *testing.T) {
	table := r.create(t, "SELECT * FROM (VALUES 1, 2, 3) v(k)")
	r.expect(t, "SELECT _col1, Twice FROM "+passed("WITH w AS (TABLE default."+table+") SELECT k * 2 AS Twice, 'it''s ?' FROM w; -- done")+" WHERE Twice > 4", "it's ?,6")
	r.expect(t, "SELECT sum(k), count(*) FROM "+passed("SELECT regionkey FROM tpch.tiny.region")+" JOIN pushed.default."+table+" ON k = regionkey", "6,3")
	r.expect(t, "SELECT count(*) FROM "+passed("SELECT * FROM TABLE(sequence(start => 1, stop => 5))"), "5")
	for _, change := range []string{
		"INSERT INTO default.@ VALUES 4", "DROP TABLE default.@", "EXPLAIN ANALYZE INSERT INTO default.@ VALUES 4", "SELECT 1; DROP TABLE default.@",
		"WITH w AS (SELECT 4) INSERT INTO default.@ TABLE w", "(INSERT INTO default.@ VALUES 4)",
	} {
		r.expectError(t, "FROM "+passed(strings.ReplaceAll(change, "@", table)), "catalog pushed")
	}
	r.expect(t, "SELECT count(*) FROM pushed.default."+table, "3")

	failing := passed("SELECT count(*) AS n FROM tpch.sf1.lineitem WHERE IF(orderkey > 0, fail('it ran ' || comment), true)")
	r.expect(t, "SELECT column_name, column_type FROM (DESCRIBE FROM "+failing+")", "n,BIGINT")
	_, err := r.ask(t.Context(), "EXPLAIN FROM "+failing)
	check(t, err)
	r.expectError(t, "FROM "+failing, "it ran")
	r.expect(t, "SELECT max FROM (SUMMARIZE pushed.default."+table+")", "3")
	r.expect(t, "SELECT count(*) FROM (DESCRIBE pushed.default."+table+"), pushed.default."+table, "3")
}

func countRows(ctx context.Context, c federation.Catalog, scan *federation.Scan) (rows int64, err error) {
	err = c.Read(ctx, scan, "", func(batch arrow.RecordBatch) error { rows += batch.NumRows(); return nil })
	return rows, err
}

func (r *rig) testLongLists(t *testing.T) {
	c := opened(t, r.config("memory"))
	name := r.create(t, `SELECT k, format('it''s "é\ %07d', k) AS s, CAST(k AS decimal(9,2)) AS d, CAST(k AS real) AS f,
		date_add('second', k, TIMESTAMP '2020-01-01 00:00:00 UTC') AS z FROM TABLE(sequence(start => 1, stop => 300000)) q(k)`)
	table, err := c.Describe(t.Context(), "default", name)
	check(t, err)
	text := func(k int) string { return fmt.Sprintf(`it's "é\ %07d`, k) }
	moment := func(k int) string { return time.Date(2020, 1, 1, 0, 0, k, 0, time.UTC).Format(time.DateTime) + "+00" }
	for _, test := range []struct {
		column, values int
		value          func(int) string
		rows           int64
	}{
		{0, 100_000, strconv.Itoa, 100_000}, {1, 5000, text, 5000}, {2, 5000, strconv.Itoa, 5000}, {3, 5000, strconv.Itoa, 5000}, {4, 5000, moment, 5000},
		{4, maxListed, moment, maxListed}, {1, 100_000, text, 199_999},
	} {
		in := federation.Condition{Op: federation.In, Column: test.column}
		for k := test.values; k > 0; k-- {
			in.Values = append(in.Values, test.value(2*k))
		}
		pushed, left := c.Push(table, []federation.Condition{in})
		rows, err := countRows(t.Context(), c, &federation.Scan{Table: table, Columns: []int{0}, Filter: pushed})
		if err != nil || rows != test.rows || (left == nil) != (rows == int64(test.values)) {
			t.Errorf("%d values of column %d gave %d rows, %v, and left %d conditions", test.values, test.column, rows, err, len(left))
		}
	}
	either := federation.Condition{Op: federation.Or}
	for k := range maxTests {
		either.Parts = append(either.Parts, federation.Condition{Op: federation.In, Column: k % 2 * 2, Values: []string{strconv.Itoa(k + 1)}})
	}
	pushed, _ := c.Push(table, []federation.Condition{either})
	if rows, err := countRows(t.Context(), c, &federation.Scan{Table: table, Filter: pushed}); err != nil || rows != maxTests {
		t.Errorf("the most tests gave %d rows, %v", rows, err)
	}
	for _, catalog := range []string{"pushed", "plain"} {
		r.expect(t, "SELECT count(*), sum(d) FROM "+catalog+".default."+name+" WHERE k IN (SELECT range * 100 FROM range(2001))", "2000,200100000.00")
	}
}

func (r *rig) testEstimates(t *testing.T) {
	table, err := opened(t, r.config("tpch")).Describe(t.Context(), "tiny", "nation")
	if check(t, err); table.Rows != 25 || table.Columns[2].Distinct != 5 || table.Columns[1].Width == 0 {
		t.Errorf("nation has %d rows of %+v", table.Rows, table.Columns)
	}
	c, name := opened(t, r.config("memory")), r.create(t, "SELECT 1 AS k")
	expect := func(rows int64) {
		t.Helper()
		table, err := c.Describe(t.Context(), "default", name)
		if check(t, err); table.Rows != rows {
			t.Errorf("the estimate is %d rows, not %d", table.Rows, rows)
		}
	}
	expect(1)
	r.exec(t, "INSERT INTO "+name+" VALUES 2")
	expect(1)
	c.Forget("default", name)
	expect(2)
}

func (r *rig) testChanged(t *testing.T) {
	c, name := opened(t, r.config("memory")), r.create(t, "SELECT 1.5 AS d, TIMESTAMP '2020-01-01 00:00:00' AS m")
	table, err := c.Describe(t.Context(), "default", name)
	check(t, err)
	r.exec(t, "DROP TABLE "+name)
	for _, next := range []string{"1.25 AS d, TIMESTAMP '2020-01-01 00:00:00' AS m", "1.5 AS d, TIMESTAMP '2020-01-01 00:00:00.0000001' AS m", "1.5 AS d"} {
		r.exec(t, "CREATE TABLE "+name+" AS SELECT "+next)
		if _, err := countRows(t.Context(), c, &federation.Scan{Table: table, Columns: []int{0, 1}}); !errors.Is(err, federation.ErrChanged) {
			t.Errorf("after a change to %s, reading gave %v", next, err)
		}
		r.exec(t, "DROP TABLE "+name)
	}
}

// await waits until Trino has a query that holds mark and meets a condition.
func (r *rig) await(t *testing.T, mark, condition string) {
	t.Helper()
	sql := "SELECT count(*) FROM system.runtime.queries WHERE source = 'roost' AND strpos(query, '" + mark + "') > 0 AND query NOT LIKE '%LIMIT 0' AND " + condition
	for found, deadline := 0, time.Now().Add(time.Minute); found == 0; {
		if check(t, r.server.QueryRowContext(t.Context(), sql).Scan(&found)); time.Now().After(deadline) {
			t.Fatalf("no query came to have %s", condition)
		}
	}
}

func (r *rig) testCancel(t *testing.T) {
	const cancelled = "error_code = 'USER_CANCELED'"
	mark, ended := rand.Text(), make(chan error)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, err := r.ask(ctx, "FROM "+passed("SELECT max(comment) FROM tpch.sf1000.lineitem WHERE comment <> '"+mark+"'"))
		ended <- err
	}()
	r.await(t, mark, "state = 'RUNNING'")
	if cancel(); <-ended == nil {
		t.Error("the query succeeded")
	}
	r.await(t, mark, cancelled)

	c, mark, enough := opened(t, r.config("tpch")), rand.Text(), errors.New("enough")
	table, err := c.DescribeQuery(t.Context(), "SELECT orderkey FROM sf1000.lineitem WHERE comment <> '"+mark+"'")
	check(t, err)
	if err := c.Read(t.Context(), &federation.Scan{Table: table, Columns: []int{0}}, "", func(arrow.RecordBatch) error { return enough }); !errors.Is(err, enough) {
		t.Errorf("a read that was refused gave %v", err)
	}
	r.await(t, mark, cancelled)
}
