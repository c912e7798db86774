package integration

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/flight"
)

// update runs a statement as drivers run updates, and returns its count.
func (c *client) update(sql string) (int64, error) {
	statement := must(c.NewStatement())
	defer statement.Close()
	check(c.t, statement.SetSqlQuery(sql))
	return statement.ExecuteUpdate(context.WithoutCancel(c.t.Context()))
}

func (c *client) exec(statements ...string) {
	c.t.Helper()
	for _, sql := range statements {
		if _, err := c.update(sql); err != nil {
			c.t.Fatalf("%.300s\n%v", sql, err)
		}
	}
}

// in is the client for a subtest.
func (c *client) in(t *testing.T) *client { return &client{t, c.location, c.Connection} }

// filesIn returns those below a folder whose names end so.
func filesIn(folder, ending string) (paths []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && strings.HasSuffix(path, ending) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func (c *cluster) warehouse() string { return filepath.Join(c.state, "data", "warehouse") }

func TestWrites(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("src", 6, 1000)
	l.settle()
	cluster := startCluster(t, l, 2, "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=4KB")
	shared := cluster.client()
	for name, test := range map[string]func(*testing.T, *client){
		"as one kernel": func(t *testing.T, c *client) { testStatementsAgree(t, c, l) },
		"exactly":       testValuesAreExact,
		"types":         testTypesComeBack,
		"columns":       testAlter,
		"names":         testNames,
		"views":         testViews,
		"external":      testExternalTables,
		"transactions":  testTransactions,
		"batches":       testBatches,
		"ingest":        testIngest,
	} {
		t.Run(name, func(t *testing.T) { test(t, shared.in(t)) })
	}
	shared.exec("CREATE TABLE kept AS FROM src", "CREATE VIEW kept_view AS SELECT max(id) FROM kept", "CREATE MATERIALIZED VIEW kept_rows AS SELECT sum(id) FROM kept")
	if files := filesIn(cluster.warehouse(), ".parquet"); len(filesIn(must(filepath.Glob(cluster.warehouse() + "/main.kept-*"))[0], ".parquet")) != 2 {
		t.Errorf("two workers did not each write a part: %v", files)
	}
	// The client dials again by itself, and must not go on as if it had never begun.
	shared.exec("BEGIN", "DELETE FROM kept")
	address := cluster.coordinator.Address()
	cluster.coordinator.Kill()
	cluster.coordinator = start(t, append(cluster.env, "ROOST_LISTEN="+address), "coordinator", l.dir)
	eventually(t, "the client is back", func() bool {
		_, err := shared.update("DROP TABLE kept")
		return strings.Contains(fmt.Sprint(err), "no longer open")
	})
	c := shared
	c.exec("ROLLBACK")
	c.want("FROM kept_view, kept_rows", "5999,17997000")
	if plan := c.explain("SELECT sum(id) FROM kept"); !strings.Contains(plan, "view roost.main.kept_rows") {
		t.Error(plan)
	}
}

func testStatementsAgree(t *testing.T, c *client, l *lake) {
	l.define()
	for _, sql := range []string{
		"CREATE TABLE a (id BIGINT NOT NULL, n INTEGER DEFAULT 7, s VARCHAR DEFAULT 'x' || 'y')",
		"INSERT INTO a VALUES (1, 2, 'it''s'), (2, DEFAULT, NULL), (3, '4', '007'), (4, 1 + 1, DEFAULT)",
		"INSERT INTO a (s, id) VALUES ('; DROP TABLE a', 5) RETURNING *, n * 2 AS twice",
		"INSERT INTO a BY NAME SELECT 'named' AS s, 6 AS id",
		"INSERT INTO a SELECT id + 100, file, text FROM src",
		"WITH w AS (SELECT 9000 AS id) INSERT INTO a (id) FROM w",
		"INSERT INTO a (SELECT file + 10000, count(*), max(text) FROM src GROUP BY file)",
		"INSERT INTO a FROM a WHERE false",
		"UPDATE a SET n = n + 1, s = upper(s) WHERE id % 7 = 0",
		"UPDATE a AS x SET (n, s) = (DEFAULT, x.n) WHERE x.id IS NOT DISTINCT FROM 2 RETURNING id, n, s",
		"UPDATE a SET n = src.file * 10 FROM src, range(2) WHERE src.id = a.id AND src.id < 300",
		"UPDATE a SET n = (SELECT max(n) FROM a AS b WHERE b.id < a.id) WHERE id IN (SELECT id FROM a WHERE id < 6)",
		"DELETE FROM a WHERE id BETWEEN 500 AND 3000 AND n <> 1",
		"DELETE FROM a USING src WHERE src.text = a.s AND src.file = 4",
		"DELETE FROM main.a WHERE main.a.id = 1 RETURNING s",
		"DELETE FROM a WHERE id < 0",
		"WITH a AS (SELECT 100 AS id) INSERT INTO a (id) VALUES (77777) RETURNING id",
		"UPDATE a SET id = id + 1",
		"ALTER TABLE a ADD COLUMN d DECIMAL(5,2) DEFAULT 1.5",
		"ALTER TABLE a RENAME COLUMN s TO text",
		"ALTER TABLE a DROP COLUMN n",
		"ALTER TABLE a ADD COLUMN n BIGINT",
		"ALTER TABLE a ALTER d TYPE DECIMAL(20,2)",
		"INSERT INTO a VALUES (1, 'after', 123456789.25, 1)",
		"CREATE OR REPLACE TABLE a AS SELECT id, id, text FROM a WHERE id % 2 = 1",
		"TRUNCATE a",
	} {
		got := c.query(sql)
		want := must(l.kernel.Rows(t.Context(), kernelDefaults, sql))
		if !strings.HasPrefix(sql, "CREATE") && !strings.HasPrefix(sql, "ALTER") && fmt.Sprint(got.Rows) != strings.ReplaceAll(fmt.Sprint(want), "(null)", "\x00NULL") {
			t.Errorf("%s gave %q, want %q", sql, got.Rows, want)
		}
		if err := c.query("FROM a").Diff(must(l.answer(t.Context(), "FROM a")), false); err != nil {
			t.Fatalf("after %s: %v", sql, err)
		}
	}
}

func testValuesAreExact(_ *testing.T, c *client) {
	for i, column := range []struct {
		kernelType string
		held       map[string]string
		refused    []string
	}{
		{"INTEGER", map[string]string{"2.0": "2", "' 12 '": "12", "'1e2'": "100", "true": "1"}, []string{"1.5", "'1.5'", "'1e-1'", "2147483648", "0.5::DOUBLE", "'x'", "[1]", "DATE '2020-01-01'"}},
		{"BIGINT", map[string]string{"9007199254740993": "9007199254740993"}, []string{"'9007199254740993.01'", "1e30"}},
		{"DECIMAL(5,2)", map[string]string{"0.1::DOUBLE": "0.10", "1.230": "1.23", "'1.5'": "1.50"}, []string{"1.234", "'1.234'", "1 / 3", "1000", "'nan'::DOUBLE"}},
		{"DOUBLE", map[string]string{"0.1": "0.1", "0.30000000000000004": "0.30000000000000004", "'nan'": "nan"}, []string{"9007199254740993", "'9007199254740993'", "'1e999'", "'1e-400'"}},
		{"FLOAT", map[string]string{"0.1": "0.1", "0.1::DOUBLE": "0.1", "'inf'::DOUBLE": "inf"}, []string{"16777217", "pi()", "1e300", "'0.123456789'"}},
		{"BOOLEAN", map[string]string{"1": "true", "'no'": "false"}, []string{"2"}},
		{"DATE", map[string]string{"TIMESTAMP '2020-01-02'": "2020-01-02", "'2020-01-02 00:00:00'": "2020-01-02"}, []string{"TIMESTAMP '2020-01-02 01:00'", "'2020-01-02 12:00'", "'infinity'", "5", "'2020-01-02 or so'"}},
		{"TIME", map[string]string{"'01:02:03.5'": "01:02:03.5"}, []string{"'01:02:03.0000001'", "TIMESTAMP '2020-01-02 01:00'", "'24:00:00'", "'03:04:05 PM'", "'2020-01-02 01:00:00'"}},
		{"TIMESTAMP", map[string]string{"'2020-01-02T03:04:05Z'": "2020-01-02 03:04:05", "DATE '2020-01-02'": "2020-01-02 00:00:00"}, []string{"'2020-01-02 03:04:05+02'", "'2020-01-02 03:04:05 PM'", "'2020-01-02 03:04:05 PST'", "TIMESTAMP_NS '2020-01-02 00:00:00.000000001'", "'2020-01-02 00:00:00.1234567'"}},
		{"INTEGER[]", map[string]string{"[1.0, NULL]": "[1, NULL]", "'[1, 2]'": "[1, 2]", "[]": "[]"}, []string{"[1.5]", "'[1.5]'", "1"}},
		{"STRUCT(a INTEGER, b DATE)", map[string]string{"{'b': '2020-01-02'}": "{'a': NULL, 'b': 2020-01-02}", "(1, NULL)": "{'a': 1, 'b': NULL}"}, []string{"{'a': 1.5}", "{'a': 1, 'c': 2}"}},
		{"MAP(VARCHAR, INTEGER)", map[string]string{"MAP {1: 2.0}": "{1=2}"}, []string{"MAP {'a': 0.5}"}},
		{"INTEGER NOT NULL", nil, []string{"NULL", "DEFAULT"}},
	} {
		table := fmt.Sprint("exact", i)
		c.exec("CREATE TABLE " + table + " (v " + column.kernelType + ")")
		for _, value := range column.refused {
			c.refuses("INSERT INTO "+table+" VALUES ("+value+")", `column "v"`)
		}
		var values, wanted []string
		for value, text := range column.held {
			values, wanted = append(values, "("+value+")"), append(wanted, text)
		}
		if values != nil {
			c.exec("INSERT INTO " + table + " VALUES " + strings.Join(values, ", "))
		}
		c.want("SELECT v::VARCHAR FROM "+table, strings.Join(wanted, ";"))
	}
	c.refuses("UPDATE exact0 SET v = v / 8", "cannot hold")
	c.want("SELECT sum(v) FROM exact0", "115")
	for _, kernelType := range []string{"INTERVAL", "JSON", "HUGEINT", "TIMESTAMP_NS", "ENUM('a')", "UNION(a INT)", "BIT", "STRUCT(a INTERVAL)[]"} {
		c.refuses("CREATE TABLE unheld (v "+kernelType+")", "cannot hold the type")
	}
	c.refuses("CREATE TABLE unheld (v INTEGER DEFAULT 1.5)", "cannot hold 1.5")
	c.refuses("CREATE TABLE unheld (v INTEGER PRIMARY KEY)", "PRIMARY is not supported")
	c.refuses("CREATE TABLE unheld AS SELECT TIMESTAMP_NS '2020-01-02 00:00:00.000000001' AS v", "cannot hold")
	c.refuses("FROM unheld", "not found")
}

func testTypesComeBack(t *testing.T, c *client) {
	const rows = `SELECT i % 2 = 0 AS "a b", (i - 1)::INTEGER AS "'", i * -1.5::FLOAT AS f, ['nan', '-0.0', 'inf'][i + 1]::DOUBLE AS d,
		(i - 1.25)::DECIMAL(4,2) AS small, (i * 1e30 - 1e30)::DECIMAL(38,3) AS large, DATE '1969-12-31' + i::INTEGER AS day, TIME '01:02:03.000004' AS t,
		TIMESTAMP '1500-01-01' + to_hours(i) AS ts, TIMESTAMPTZ '2020-01-01 00:00+05' AS tz, ['', repeat('é', 300), NULL][i + 1] AS s,
		'00000000-0000-0000-0000-00000000000f'::UUID AS u, '\x00\xFF'::BLOB AS b, [{'x': [i], 'y z': NULL::DATE}, NULL] AS l, MAP {'k': {'v': i}} AS m FROM range(3) AS r(i)`
	c.exec("CREATE TABLE typed AS "+rows, "UPDATE typed SET f = f WHERE \"a b\"")
	if err := c.query("FROM typed").Diff(c.query(rows), false); err != nil {
		t.Error(err)
	}
	// The bounds in the manifests must not prune what is there.
	for _, condition := range []string{"s = ''", "s > 'z'", "d = 'nan'", "d = 0", "f < -2", "small < -1", "large < 0", "day < '1970-01-01'", "ts = '1500-01-01'", "s IS NULL"} {
		c.want("SELECT count(*) FROM typed WHERE "+condition, "1")
	}
	c.exec("CREATE TABLE widened AS SELECT 1::TINYINT AS a, 2::UINTEGER AS b, 3::UBIGINT AS c, sum(4) AS d, NULL AS e, [1]::INTEGER[1] AS f")
	c.want("SELECT column_type FROM (DESCRIBE widened)", "INTEGER;BIGINT;DECIMAL(20,0);DECIMAL(38,0);INTEGER;INTEGER[]")
	c.exec("CREATE TABLE fresh (id UUID DEFAULT uuid(), made TIMESTAMPTZ DEFAULT now(), n INTEGER)", "INSERT INTO fresh (n) FROM range(100)", "INSERT INTO fresh DEFAULT VALUES")
	c.want("SELECT count(DISTINCT id), count(DISTINCT made) FROM fresh", "101,2")
}

func testAlter(_ *testing.T, c *client) {
	c.exec("CREATE TABLE altered (a INTEGER, b FLOAT)", "INSERT INTO altered VALUES (1, NULL)")
	c.refuses("ALTER TABLE altered ALTER b SET NOT NULL", "has NULLs")
	c.refuses("ALTER TABLE altered ADD c INTEGER NOT NULL", "has NULLs")
	c.refuses("ALTER TABLE altered ALTER a TYPE VARCHAR", "cannot go from INTEGER to VARCHAR")
	c.refuses("ALTER TABLE altered RENAME a TO B", "two columns")
	c.refuses("ALTER TABLE altered DROP aa", `no column "aa"`)
	c.exec("ALTER TABLE altered ADD c INTEGER NOT NULL DEFAULT 3", "ALTER TABLE altered ALTER a TYPE BIGINT", "ALTER TABLE altered ALTER b SET DEFAULT 0.5",
		"ALTER TABLE altered ADD IF NOT EXISTS c DATE", "ALTER TABLE IF EXISTS absent DROP c", "INSERT INTO altered (a) VALUES (1e15)", "ALTER TABLE altered RENAME TO Moved")
	c.want("FROM moved ORDER BY a", "1,NULL,3;1000000000000000,0.5,3")
	c.refuses("UPDATE moved SET c = NULL", "cannot hold NULL")
	c.refuses("FROM altered", "not found")
	// A column that came and went in one transaction must not show through a later one.
	c.exec("BEGIN", "ALTER TABLE moved ADD gone INTEGER DEFAULT 9", "ALTER TABLE moved DROP gone", "COMMIT", "ALTER TABLE moved ADD later INTEGER")
	c.want("SELECT count(later) FROM moved", "0")
}

func testNames(_ *testing.T, c *client) {
	c.exec(`CREATE SCHEMA "Sales ../x"`, `CREATE TABLE "sales ../X"."a'""/.." AS SELECT 1 AS "'"`, `CREATE SCHEMA IF NOT EXISTS roost."SALES ../x"`)
	c.want(`FROM "Sales ../x"."a'""/.."`, "1")
	c.exec("CREATE TABLE hidden AS FROM range(3)", "WITH hidden AS (SELECT 2) DELETE FROM hidden WHERE range IN (FROM hidden)")
	c.want("FROM hidden", "0;1")
	c.refuses(`DROP SCHEMA "Sales ../x"`, "CASCADE")
	c.exec(`DROP SCHEMA "Sales ../x" CASCADE`, "DROP SCHEMA IF EXISTS absent", "DROP TABLE IF EXISTS absent.t", "CREATE TABLE IF NOT EXISTS src AS FROM absent")
	for sql, message := range map[string]string{
		`SHOW TABLES FROM "Sales ../x"`:                                 "not found",
		"CREATE TABLE absent.t (a INT)":                                 `schema "absent" not found`,
		"CREATE TABLE src (a INT)":                                      "exists already",
		"DROP SCHEMA main":                                              "cannot be dropped",
		"DROP TABLE src":                                                "never changes a source",
		"INSERT INTO src VALUES (1, 1, '')":                             "never changes a source",
		"DELETE FROM src":                                               "never changes a source",
		"CREATE TEMP TABLE t (a INT)":                                   "no temporary tables",
		"CREATE INDEX i ON src (id)":                                    "there is no INDEX",
		"CREATE TABLE t AS FROM read_csv('/etc/passwd')":                "not allowed",
		"CREATE TABLE t (a VARCHAR DEFAULT current_setting('threads'))": "not allowed",
		"CREATE VIEW v AS DELETE FROM src":                              "expected a query",
		"CREATE TABLE t AS\n  SELECT 1 +* FROM":                         "line 2",
		"DELETE FROM src WHERE true) OR (false":                         "do not match",
		"UPDATE src SET id = unnest([1, 2])":                            "cannot call unnest",
		"DELETE FROM src WHERE COLUMNS(*) IS NULL":                      "must name each column",
		"INSERT INTO src VALUES (1) ON CONFLICT DO NOTHING":             "no keys",
	} {
		c.refuses(sql, message)
	}
}

func testViews(_ *testing.T, c *client) {
	c.exec("CREATE SCHEMA vs", "CREATE TABLE base AS SELECT 1 AS k, 2 AS v", "CREATE VIEW vs.inner_view (key) AS WITH c AS (FROM base) FROM c -- note",
		"CREATE VIEW outer_view AS WITH c AS (FROM vs.inner_view) SELECT c.key + d.v AS total FROM c, vs.inner_view AS d")
	for range 2 {
		c.want("WITH c AS (SELECT 10), base AS (SELECT 20) FROM outer_view, c, base", "3,10,20")
	}
	c.exec("CREATE OR REPLACE VIEW vs.inner_view AS SELECT 5 AS key, v FROM base")
	c.want("WITH c AS (SELECT 10), base AS (SELECT 20) FROM outer_view, c, base", "7,10,20")
	c.refuses("CREATE OR REPLACE VIEW vs.inner_view AS FROM outer_view", "reads itself")
	c.refuses("INSERT INTO outer_view VALUES (1)", "is a view")
	c.refuses("DROP TABLE outer_view", "is a view")
	// The view's v must not come to mean the outer query's.
	c.exec("ALTER TABLE base DROP v")
	c.refuses("SELECT (SELECT max(key) FROM vs.inner_view) FROM (SELECT 1 AS v)", "the view vs.inner_view", `"v"`)
	c.exec("DROP VIEW outer_view", "CREATE VIEW doubled0 AS SELECT 1 AS n")
	for i := 1; ; i++ {
		if _, err := c.update(fmt.Sprintf("CREATE VIEW doubled%d AS SELECT a.n FROM doubled%d AS a, doubled%[2]d AS b", i, i-1)); err != nil {
			wantError(c.t, err, "views written out")
			break
		}
	}
}

func testExternalTables(t *testing.T, c *client) {
	outside := newLake(t)
	outside.numbered("parts", 2, 10)
	check(t, os.WriteFile(outside.path("dates.txt"), []byte("day;n\n03/02/2024;1\n"), 0o600))
	c.exec("CREATE EXTERNAL TABLE parts LOCATION '"+outside.path("parts")+"'", "CREATE EXTERNAL TABLE dates STORED AS CSV LOCATION '"+outside.path("dates.txt")+"'")
	c.want("SELECT count(*), max(text) FROM parts", "20,eccbc87e4b5ce2fe28308fd9f2a7baf3")
	outside.write("parts/part-000.parquet", "SELECT 100::BIGINT AS id")
	c.want("SELECT sum(id) FROM parts", "245")
	c.refuses("FROM dates", "date_order", "CREATE EXTERNAL TABLE")
	c.exec("CREATE OR REPLACE EXTERNAL TABLE dates LOCATION '" + outside.path("dates.txt") + "' WITH (format = 'csv', date_order = 'dmy', types = {'n': 'VARCHAR'})")
	c.want("SELECT day, n || '!' FROM dates", "2024-02-03,1!")
	c.refuses("INSERT INTO parts FROM parts", "is an external table")
	c.refuses("CREATE EXTERNAL TABLE e LOCATION '"+outside.dir+"' WITH (delimter = ';')", `did you mean "delimiter"`)
	c.refuses("CREATE EXTERNAL TABLE e LOCATION '"+outside.path("absent")+"'", "no such folder")
	c.exec("DROP TABLE parts", "DROP TABLE dates", "VACUUM RETAIN 0 HOURS")
	if c.refuses("FROM parts", "not found"); len(filesIn(outside.dir, "")) != 3 {
		t.Error("dropping took files away")
	}
}

func testTransactions(t *testing.T, c *client) {
	other := connect(t, c.location, nil)
	c.exec("CREATE TABLE accounts AS SELECT range AS id, 100 AS money FROM range(4)", "BEGIN", "UPDATE accounts SET money = money - 10 WHERE id = 0",
		"CREATE TABLE journal AS SELECT 1 AS n", "INSERT INTO journal VALUES (2)", "DELETE FROM journal WHERE n = 1")
	c.refuses("INSERT INTO journal VALUES (3), (3.5)", "cannot hold")
	other.exec("INSERT INTO accounts VALUES (4, 1)", "UPDATE accounts SET money = 0 WHERE id = 3")
	c.want("SELECT sum(money), (SELECT sum(n) FROM journal) FROM accounts", "291,2")
	other.want("SELECT sum(money) FROM accounts", "301")
	other.refuses("FROM journal", "not found")
	c.exec("COMMIT")
	other.want("SELECT sum(money), (SELECT sum(n) FROM journal) FROM accounts", "291,2")

	c.exec("BEGIN", "DROP TABLE journal", "DELETE FROM accounts")
	c.refuses("VACUUM", "cannot be undone")
	c.refuses("BEGIN", "open already")
	c.exec("ROLLBACK")
	c.want("SELECT count(*) FROM accounts, journal", "5")
	c.refuses("COMMIT", "no transaction")

	for _, interference := range []string{"UPDATE accounts SET money = money + 1 WHERE id = 1", "ALTER TABLE accounts ADD note VARCHAR", "CREATE OR REPLACE TABLE accounts AS FROM accounts"} {
		c.exec("BEGIN", "INSERT INTO journal VALUES (5)", "UPDATE accounts SET money = money + 50 WHERE id = 1")
		other.exec(interference)
		c.refuses("COMMIT", "while this statement or transaction ran")
		c.want("SELECT money, (SELECT sum(n) FROM journal) FROM accounts WHERE id = 1", "101,2")
	}
	// A copy must not take the place of a table that has since gained a row.
	c.exec("BEGIN", "CREATE TABLE copy AS FROM accounts")
	other.exec("INSERT INTO accounts (id) VALUES (5)")
	c.exec("DROP TABLE accounts", "ALTER TABLE copy RENAME TO accounts")
	c.refuses("COMMIT", "was changed by another")
	c.want("SELECT max(id) FROM accounts", "5")

	// This client keeps neither tokens nor cookies.
	bare := dial(t, c.location)
	plain := func(sql string) error {
		_, err := bare.Client.GetFlightInfo(t.Context(), &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(sql)})
		return err
	}
	wantError(t, plain("BEGIN"), "has no session")
	check(t, plain("INSERT INTO journal VALUES (1)"))
	_, err := bare.BeginTransaction(t.Context())
	wantError(t, err, "--transactions")

	out, err := roost(t, nil, "sql", "--server", c.location, "-c", "BEGIN; DELETE FROM journal; ROLLBACK; SELECT sum(n) + 7000 FROM journal")
	if check(t, err); !strings.Contains(out, "7003") {
		t.Error(out)
	}
}
