package integration

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func texts(values ...string) arrow.RecordBatch {
	fields := make([]arrow.Field, len(values))
	for i := range fields {
		fields[i] = arrow.Field{Name: fmt.Sprint(i), Type: arrow.BinaryTypes.String}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for i, value := range values {
		builder.Field(i).(*array.StringBuilder).Append(value)
	}
	return builder.NewRecordBatch()
}

func TestFindingOnesWay(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 2, 10)
	l.write("it's \"odd\".parquet", `SELECT 1.5 AS "a b", [1] AS list`)
	l.save("broken.parquet", "not Parquet")
	outside := newLake(t)
	outside.save("x.csv", "a;b\n1;NA\n")
	c := serve(t, l.dir)
	c.query(`CREATE SCHEMA sales; CREATE TABLE sales.orders (id BIGINT NOT NULL, price DECIMAL(9,2) DEFAULT 1.5, note VARCHAR);
		CREATE VIEW sales.v (n) AS SELECT count(*) FROM t;
		CREATE MATERIALIZED VIEW sales.m WITH (max_staleness = '1h') AS SELECT file, sum(id) AS s FROM t GROUP BY 1;
		CREATE EXTERNAL TABLE sales.x LOCATION '` + outside.path("x.csv") + `' WITH (delimiter = ';', nulls = ['NA'], types = {'a': 'DOUBLE'})`)

	c.want("SHOW CATALOGS", "roost")
	c.want("SHOW SCHEMAS", "main;sales")
	c.want("SHOW SCHEMAS FROM roost LIKE 's%'", "sales")
	c.want("SHOW TABLES", `broken;it's "odd";t`)
	c.want("SHOW TABLES IN roost.sales LIKE '_'", "m;v;x")
	c.want(`SHOW TABLES LIKE '!_' ESCAPE '!'`, "")
	c.want("SELECT count(*) FROM (SHOW TABLES FROM sales)", "4")
	c.want("SHOW TABLES FROM information_schema LIKE '%s' ", "columns;referential_constraints;table_constraints;tables;views")
	c.want("SHOW COLUMNS FROM sales.orders", "id,BIGINT,NO,NULL;price,DECIMAL(9,2),YES,1.5;note,VARCHAR,YES,NULL")
	c.want("SHOW COLUMNS IN sales.v", "n,BIGINT,YES,NULL")
	c.want("SELECT column_name, column_type FROM (DESCRIBE sales.m)", "file,INTEGER;s,HUGEINT")
	c.want("SELECT count(*) FROM (DESCRIBE information_schema.tables)", "5")
	c.want("SHOW MATERIALIZED VIEWS LIKE 'x'", "")
	if got := textOf(c.query("SHOW FUNCTIONS LIKE 'lower'")); !strings.HasPrefix(got, "lower,scalar,VARCHAR,VARCHAR,") {
		t.Errorf("lower is shown as %q", got)
	}
	c.want("SHOW FUNCTIONS LIKE 'read_%'", "")
	c.want("SHOW FUNCTIONS LIKE 'trail'", "trail,scalar,s, n,NULL,As in Presto")
	if all := len(c.query("SHOW FUNCTIONS").Rows); all < 1000 {
		t.Errorf("there are %d forms of functions", all)
	}
	c.refuses("SHOW TABLES FROM sale", `did you mean "sales"`)
	c.refuses("SHOW ALL", "expected CATALOGS")
	c.refuses("FROM information_schema.table_", `did you mean "tables"`)

	c.want("FROM information_schema.schemata", "roost,main;roost,sales")
	c.want("SELECT table_name, table_type, is_insertable_into FROM roost.INFORMATION_SCHEMA.Tables WHERE table_schema = 'sales'",
		"m,MATERIALIZED VIEW,NO;orders,BASE TABLE,YES;v,VIEW,NO;x,BASE TABLE,NO")
	c.want("SELECT view_definition FROM information_schema.views WHERE table_name = 'v'", "SELECT count(*) FROM t")
	c.want("FROM information_schema.columns WHERE table_name = 'orders' AND ordinal_position < 3",
		"roost,sales,orders,id,1,NULL,NO,BIGINT,NULL,64,2,0;roost,sales,orders,price,2,1.5,YES,DECIMAL(9,2),NULL,9,10,2")
	c.want("SELECT table_name, count(*) FROM information_schema.columns WHERE table_schema = 'main' GROUP BY 1 ORDER BY 1", `it's "odd",2;t,3`)
	c.want("SELECT count(*) FROM information_schema.table_constraints JOIN information_schema.key_column_usage USING (constraint_name)", "0")
	if got := textOf(must(c.tryWith("SELECT data_type FROM information_schema.columns WHERE table_name = ?", texts(`it's "odd"`)))); got != "DECIMAL(2,1);INTEGER[]" {
		t.Errorf("with a parameter, the types are %q", got)
	}
	// A filter that is used to skip tables gives what it gives on a copy.
	c.query("CREATE TABLE main.copy AS FROM information_schema.columns LIMIT 0; INSERT INTO main.copy FROM information_schema.columns")
	for _, query := range []string{
		"FROM @ WHERE table_name = 't' OR table_name = 'x'", "FROM @ WHERE table_name NOT IN ('t')", "FROM @ WHERE table_name IN ('t', 'v') AND table_name = 'v'",
		"FROM @ WHERE table_name = 'T' COLLATE nocase", "FROM @ a, @ b WHERE a.table_name = 't' AND b.table_name = 'x'",
		"FROM @ a LEFT JOIN @ b USING (column_name) WHERE b.table_name = 'm'", "FROM @ c(table_name, s, n) WHERE table_name = 'roost'",
		"FROM @ a JOIN (SELECT 't' AS table_name) b ON true WHERE b.table_name = 't'", "FROM @ a POSITIONAL JOIN range(2) WHERE a.table_name = 'x' AND range IS NULL",
	} {
		count := func(table string) string { return "SELECT count(*) " + strings.ReplaceAll(query, "@", table) }
		c.want(count("information_schema.columns"), textOf(c.query(count("main.copy"))))
	}

	// What SHOW CREATE gives makes the same thing again.
	for name, kind := range map[string]string{"orders": "TABLE", "v": "VIEW", "m": "MATERIALIZED VIEW", "x": "TABLE"} {
		show := "SHOW CREATE " + kind + " sales." + name
		statement, columns := textOf(c.query(show)), textOf(c.query("SHOW COLUMNS FROM sales."+name))
		c.query("DROP " + kind + " sales." + name + "; " + statement)
		c.want(show, statement)
		c.want("SHOW COLUMNS FROM sales."+name, columns)
	}
	c.want("FROM sales.x", "1,NULL")
	c.want(`SHOW CREATE TABLE "it's ""odd"""`, "CREATE TABLE \"roost\".\"main\".\"it's \"\"odd\"\"\" (\n  \"a b\" DECIMAL(2,1),\n  \"list\" INTEGER[]\n)")
}

func TestUseAndSet(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, newLake(t), 1)
	c, other := cluster.client(), cluster.client()
	c.query("CREATE SCHEMA Sales; CREATE TABLE sales.t AS SELECT 1; CREATE TABLE t AS SELECT 2")
	c.query("USE sales")
	c.want("SELECT *, current_schema FROM t", "1,Sales")
	other.want("FROM t", "2")
	c.query("SET SESSION time_zone = 'Asia/Tokyo'")
	c.want("SELECT (TIMESTAMPTZ '2020-01-01 00:00Z')::VARCHAR", "2020-01-01 09:00:00+09")
	c.want("SHOW SESSION", "catalog,roost,roost;schema,Sales,main;time_zone,Asia/Tokyo,UTC")
	c.refuses("USE nowhere", `schema "nowhere" not found`)
	c.refuses("SET TIME ZONE 'Mars/Olympus'", "Mars/Olympus")
	c.refuses("SET threads = 1", `no session option "threads"`)
	c.query("RESET timezone; USE roost.main")
	c.want("SHOW SESSION", "catalog,roost,roost;schema,main,main;time_zone,UTC,UTC")

	// Go ADBC misses the headers of an update, and the change must also outlast a restart.
	statement := must(c.NewStatement())
	check(t, statement.SetSqlQuery("USE sales"))
	must(statement.ExecuteUpdate(t.Context()))
	cluster.coordinator.Kill()
	cluster.coordinator = start(t, cluster.env, "coordinator", "--listen", cluster.coordinator.Address(), cluster.lake)
	eventually(t, "the cluster is back", func() bool { _, err := other.try("SELECT 1"); return err == nil })
	eventually(t, "the client is back", func() bool { _, err := c.try("SELECT 1"); return err == nil })
	c.want("FROM t", "1")

	// A plain Flight client keeps the token that it first got, or has none.
	plain := dial(t, cluster.coordinator.Location)
	ctx := must(plain.Client.AuthenticateBasicToken(t.Context(), "ada", ""))
	read := func(info *flight.FlightInfo) string { return textOf(must(fetch(ctx, plain, info.Endpoint[0].Ticket))) }
	must(plain.Execute(ctx, "USE sales"))
	if got := read(must(plain.Execute(ctx, "FROM t"))) + read(must(plain.Execute(t.Context(), "USE sales; FROM t"))); got != "11" {
		t.Errorf("the plain client read %q", got)
	}
	// Of two changes at once, neither is lost unawares.
	var both sync.WaitGroup
	changes, failures := []string{"USE main", "SET TIME ZONE 'Asia/Tokyo'"}, make([]error, 2)
	for i, sql := range changes {
		both.Go(func() { _, failures[i] = plain.Execute(ctx, sql) })
	}
	both.Wait()
	options := read(must(plain.Execute(ctx, "SHOW SESSION")))
	for i, kept := range []string{"schema,main,", "Asia/Tokyo"} {
		if strings.Contains(options, kept) != (failures[i] == nil) {
			t.Errorf("%s gave %v, and the session has %s", changes[i], failures[i], options)
		}
	}
	_, err := plain.Execute(t.Context(), "USE sales")
	wantError(t, err, "log in first")
	_, err = plain.Execute(t.Context(), "BEGIN; INSERT INTO t VALUES (3)")
	wantError(t, err, "rolled back")
	must(plain.Execute(t.Context(), "BEGIN; INSERT INTO t VALUES (4); COMMIT"))
	other.want("FROM t ORDER BY 1", "2;4")
}

func TestScripts(t *testing.T) {
	t.Parallel()
	c := serve(t)
	c.want("CREATE TABLE t (s VARCHAR);; -- a; comment\nINSERT INTO t VALUES ('a;b'), ($$;$$); SELECT 1; FROM t ORDER BY 1; /* ; */", ";;a;b")
	c.refuses("DELETE FROM t; SELEC 1", "statement 2 of 2", "Parser Error")
	c.refuses("DELETE FROM t; SELECT 'open", "statement 2 of 2")
	c.refuses("DELETE FROM t; SELECT ?", "cannot have parameters")
	c.want("SELECT count(*) FROM t", "2")
	c.refuses("INSERT INTO t VALUES ('c'); SELECT s::INT FROM t; DELETE FROM t", "statement 2 of 3", "Conversion Error")
	c.want("SELECT count(*) FROM t", "3")

	c.refuses("BEGIN; DELETE FROM t; FROM nowhere; COMMIT", "statement 3 of 4")
	c.refuses("BEGIN; INSERT INTO t VALUES ('d'); SELECT s::INT FROM t", "statement 3 of 3")
	c.refuses("COMMIT", "no transaction")
	c.query("BEGIN; DELETE FROM t")
	c.want("SELECT count(*) FROM t", "0")
	c.want("ROLLBACK; SELECT count(*) FROM t", "3")
}

func TestPivotFindsItsValues(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i := range 3 {
		l.write(fmt.Sprintf("t/%d.parquet", i), fmt.Sprintf(`SELECT range %% 4 AS g, ['a', 'it''s', NULL, 'B'][1 + range %% 7] AS k, range %% 3 * 5 AS y,
			DATE '2020-01-01' + (range %% 2)::INT AS d, range %% 2 / 4 AS f, range AS x FROM range(%d, %d)`, i*50, i*50+50))
	}
	c := startCluster(t, l, 2, "ROOST_DIVIDE_SIZE=0").client()
	l.define()
	for _, sql := range []string{
		"PIVOT t ON k USING sum(x) GROUP BY g", "PIVOT t ON y, d USING max(x) AS most, count(*) GROUP BY g ORDER BY g LIMIT 2", "PIVOT (SELECT f, g FROM t) ON f",
		"PIVOT t ON CASE WHEN y IN (0, 5) THEN 'x' ELSE 'y' END USING max(x) GROUP BY g", `PIVOT (SELECT a.k, 1 AS pivot FROM t a JOIN t b ON a.x = b.x) ON k USING count(*)`,
		"PIVOT t ON k IN ('a'), y + 1 USING min(x) GROUP BY g", "PIVOT (SELECT k, g, x FROM t WHERE x < 0) ON k USING max(x)",
		"WITH p AS (PIVOT (SELECT g, k, x FROM t WHERE y = 5) ON k USING max(x)) SELECT p.g, p.a, q.\"10\" FROM p JOIN (PIVOT t ON y USING min(x) GROUP BY g) q ON p.g = q.g",
		"PIVOT (PIVOT t ON k USING max(y) GROUP BY g) ON a USING max(g)", "PIVOT t JOIN range(2) r ON g = r.range ON k USING max(x) GROUP BY g",
	} {
		check(t, l.kernel.Exec(t.Context(), "CREATE OR REPLACE TABLE pivoted AS "+sql))
		if err := c.query(sql).Diff(must(l.answer(t.Context(), "FROM pivoted")), false); err != nil {
			t.Errorf("%s\n%v", sql, err)
		}
	}
	c.query("CREATE TABLE own AS SELECT 'a' AS k, 1 AS x; CREATE VIEW v AS PIVOT own ON k USING max(x)")
	c.want("FROM v", "1")
	c.query("INSERT INTO own VALUES ('b', 2)")
	c.want("WITH a AS (FROM own), b AS (PIVOT a ON k USING max(x)) PIVOT b ON a USING max(b)", "2")
	c.want("FROM v", "1,2")
	if got := textOf(must(c.tryWith("PIVOT (FROM own WHERE k = ?) ON k USING max(x)", texts("b")))); got != "2" {
		t.Errorf("with a parameter: %q", got)
	}
	c.refuses("PIVOT range(10001) ON range", "more than 10000 values")
}
