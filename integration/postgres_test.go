//go:build drivers

package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/roost-sql/roost/internal/localpg"
	"github.com/roost-sql/roost/internal/process"
)

func configFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "roost.yaml")
	check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestServersPostgres(t *testing.T) {
	t.Parallel()
	server := must(localpg.Start(t.Context(), "../bin/postgres/bin"))
	defer server.Close()
	pg := func(sql string) { t.Helper(); _, err := server.Exec(t.Context(), sql); check(t, err) }
	l := newLake(t)
	config := configFile(t, `catalogs:
  pg: {type: postgres, url: "${PG_URL}", split_size: 64KiB}
  wide: {type: postgres, url: "${PG_URL}", numeric: VARCHAR}
  wrong: {type: postgres, url: "`+strings.Replace(server.URL, localpg.Password, "hunter2", 1)+`"}`)
	cluster := startCluster(t, l, 3, "ROOST_CONFIG="+config, "PG_URL="+server.URL, "ROOST_DIVIDE_SIZE=0")
	c := cluster.client()
	c.exec("USE pg.public")

	t.Run("types", func(t *testing.T) {
		c := c.in(t)
		pg("CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN prices AS price[]")
		for i, test := range []struct{ pgType, value, sqlType, text string }{
			{"numeric", "12345678901234567890.000000000001", "DECIMAL(38,12)", "12345678901234567890.000000000001"},
			{"numeric(3,-2)", "12300", "DECIMAL(5,0)", "12300"}, {"numeric(2,5)", "-0.00012", "DECIMAL(5,5)", "-.00012"},
			{"price", "1.5", "DECIMAL(6,2)", "1.50"}, {"prices", "{1.5,NULL}", "DECIMAL(6,2)[]", "[1.50, NULL]"},
			{"char(5)", "ab", "VARCHAR", "ab"}, {"mood", "glad", "VARCHAR", "glad"}, {"mood[]", "{sad}", "VARCHAR[]", "[sad]"}, {"inet", "10.0.0.0/8", "VARCHAR", "10.0.0.0/8"},
			{"date", "infinity", "DATE", "infinity"}, {"date", "0044-03-15 BC", "DATE", "0044-03-15 (BC)"}, {"timestamp", "-infinity", "TIMESTAMP", "-infinity"},
			{"timestamptz", "2020-01-01 00:00+02", "TIMESTAMP WITH TIME ZONE", "2019-12-31 22:00:00+00"}, {"time", "24:00:00", "TIME", "24:00:00"},
			{"timetz", "01:00+02", "VARCHAR", "01:00:00+02"}, {"interval", "-1 year 2 days -00:00:01.5", "INTERVAL", "-1 year 2 days -00:00:01.5"},
			{"jsonb", `{"a": [1, "é"]}`, "JSON", `{"a": [1, "é"]}`}, {"json", `[1,  2]`, "JSON", `[1,  2]`}, {"int[]", "{}", "INTEGER[]", "[]"},
			{"text[]", `{"a\\b","\"",NULL,"NULL"}`, "VARCHAR[]", `['a\\b', '"', NULL, 'NULL']`}, {"bytea[]", `{"\\x00ff"}`, "BLOB[]", `['\\x00\\xFF']`},
			{"uuid[]", "{80000000-0000-0000-0000-000000000001}", "UUID[]", "[80000000-0000-0000-0000-000000000001]"}, {"int[][]", "{{1},{2}}", "VARCHAR", "{{1},{2}}"},
			{"int4range", "[1,5)", "VARCHAR", "[1,5)"},
		} {
			table := fmt.Sprint("typed", i)
			pg(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES (NULL), ($$%[3]s$$)", table, test.pgType, test.value))
			c.exec(fmt.Sprintf("INSERT INTO %s FROM %[1]s", table))
			c.want("SELECT typeof(v), v::VARCHAR, count(*) FROM "+table+" WHERE v IS NOT NULL GROUP BY ALL", test.sqlType+","+test.text+",2")
		}
		pg("CREATE TABLE odd AS SELECT 1 / 3.0 AS third, 'NaN'::numeric(5) AS nan, ARRAY[[1], [2]] AS deep, 1 AS fine")
		c.refuses("SELECT third FROM odd", `"third"`, "set the catalog's option numeric")
		c.refuses("SELECT nan FROM odd", "NaN")
		c.refuses("SELECT deep FROM odd", "several dimensions")
		c.want("SELECT fine, third FROM wide.public.odd", "1,0.33333333333333333333")
		pg(`CREATE TABLE "it's ""odd""" ("a ""b""; --" text); INSERT INTO "it's ""odd""" VALUES ('x''); --'), ('y')`)
		c.want(`SELECT count(*) FROM "it's ""odd""" WHERE "a ""b""; --" = 'x''); --'`, "1")
	})

	t.Run("splits share one snapshot", func(t *testing.T) {
		c := c.in(t)
		pg(`CREATE TABLE accounts (id int, balance int, padding text) PARTITION BY HASH (id);
			CREATE TABLE even PARTITION OF accounts FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE uneven PARTITION OF accounts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
			INSERT INTO accounts SELECT i, 10, repeat('x', 100) FROM generate_series(1, 6000) i; ANALYZE accounts; CREATE VIEW totals AS SELECT sum(balance) AS total FROM accounts`)
		const sql = "SELECT count(*), count(DISTINCT id), sum(balance), (SELECT sum(balance) FILTER (id <= 3000) FROM accounts) + (SELECT sum(balance) FROM accounts WHERE id > 3000) FROM accounts"
		if plan := c.explain(sql); !strings.Contains(plan, "divided by split") {
			t.Errorf("the plan is:\n%s", plan)
		}
		var writing sync.WaitGroup
		done := make(chan struct{})
		writing.Go(func() {
			for i := 0; ; i++ {
				select {
				case <-done:
					return
				default:
				}
				statement := fmt.Sprintf("UPDATE accounts SET balance = balance + CASE WHEN id <= 3000 THEN 1 ELSE -1 END WHERE id %% 100 = %d", i%100)
				if i%40 == 39 && i < 200 { // it moves every row
					statement = "VACUUM FULL accounts"
				}
				if _, err := server.Exec(t.Context(), statement); err != nil {
					t.Error(err)
				}
			}
		})
		answered := 0
		for range 25 {
			if a, err := c.try(sql); err != nil {
				wantError(t, err, "changed while the query ran")
			} else if answered++; textOf(a) != "6000,6000,60000,60000" {
				t.Errorf("beside transfers the accounts are %s", textOf(a))
			}
		}
		close(done)
		if writing.Wait(); answered < 10 {
			t.Errorf("only %d queries were answered", answered)
		}

		// A snapshot from before a TRUNCATE sees none of the rows that come after it.
		pg("CREATE TABLE saved AS TABLE accounts; BEGIN; TRUNCATE accounts; INSERT INTO accounts TABLE saved")
		writing.Go(func() { c.want("FROM totals", "60000") })
		eventually(t, "the query waits for the table", func() bool {
			var waiting int
			check(t, server.QueryRow(t.Context(), "SELECT count(*) FROM pg_locks WHERE NOT granted").Scan(&waiting))
			return waiting > 0
		})
		pg("COMMIT")
		writing.Wait()
	})

	t.Run("insert", func(t *testing.T) {
		c := c.in(t)
		pg("CREATE TABLE items (id serial PRIMARY KEY, name text NOT NULL UNIQUE, big bigint)")
		if count := must(c.update("INSERT INTO items (name, big) VALUES ('a', 9007199254740993), ('b', 1e0)")); count != 2 {
			t.Errorf("the count is %d", count)
		}
		must(c.tryWith("INSERT INTO items (name) VALUES (?)", texts("it's")))
		c.exec("INSERT INTO items BY NAME SELECT 'n' || range AS name FROM range(30000)")
		c.refuses("INSERT INTO items (name) SELECT 'm' || range FROM range(30000) UNION ALL SELECT 'a'", "the catalog pg", "duplicate key")
		c.refuses("INSERT INTO items (name, big) SELECT 'm' || range, CASE WHEN range < 299999 THEN '1' ELSE 'x' END FROM range(300000)", "Conversion Error")
		c.refuses("BEGIN; INSERT INTO items (name) VALUES ('t')", "cannot be part of a transaction")
		c.refuses("DELETE FROM items", "read-only")
		pg("CREATE TABLE exact (id int GENERATED ALWAYS AS IDENTITY, n numeric)")
		c.refuses("INSERT INTO exact VALUES (77, 1)", "GENERATED ALWAYS")
		c.exec("INSERT INTO exact (n) VALUES (0.1234567890123456789), (1e-15)")
		c.want("SELECT n FROM wide.public.exact ORDER BY id", "0.1234567890123456789;0.000000000000001")
		c.want("SELECT count(*), max(big), max(id) FILTER (name = 'it''s') FROM items", "30003,9007199254740993,3")
	})

	t.Run("connections", func(t *testing.T) {
		c := c.in(t)
		pg("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'roost'")
		c.want("SELECT count(*) FROM accounts", "6000")
		c.refuses("SHOW SCHEMAS FROM wrong", "the catalog wrong", "password authentication failed")
		c.refuses("FROM wrong.information_schema.tables", "the catalog wrong")
		c.want("SELECT table_catalog FROM information_schema.tables WHERE table_name = 'items' ORDER BY 1", "pg;wide")
		c.refuses("FROM pg.pg_catalog.pg_authid", "not found")
		eventually(t, "no snapshot is held", func() bool {
			var open int
			check(t, server.QueryRow(t.Context(), "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'roost' AND state <> 'idle'").Scan(&open))
			return open == 0
		})
		if _, err := c.try("FROM wrong.public.items"); strings.Contains(err.Error()+cluster.coordinator.Log(), "hunter2") {
			t.Errorf("the password is in the log or in %v", err)
		}
	})

	for content, want := range map[string]string{
		"{type: postgres, url: 'postgres://a:hunter2@:bad'}": "url must be like", "{type: postgres, urll: x}": `did you mean "url"`,
		"{type: postgress}": "no connector of type", "{url: x}": "with a type", "{type: postgres, url: '${NOT_SET}'}": "is not set",
	} {
		out, err := roost(t, nil, "serve", "--config", configFile(t, "catalogs: {pg: "+content+"}"))
		if wantError(t, err, "catalogs: pg", want); strings.Contains(out, "hunter2") {
			t.Errorf("the password is in %s", out)
		}
	}
}

// The example is built in a module of its own, which can use none of Roost's internal packages.
func TestServersWithAnOutsideConnector(t *testing.T) {
	t.Parallel()
	dir, root := t.TempDir(), must(filepath.Abs(".."))
	_, requirements, _ := strings.Cut(string(must(os.ReadFile("../go.mod"))), "\n")
	for name, content := range map[string]string{
		"go.mod": "module example.org/own\n" + requirements + "require github.com/roost-sql/roost v0.0.0\nreplace github.com/roost-sql/roost => " + root + "\n",
		"go.sum": string(must(os.ReadFile("../go.sum"))), "main.go": string(must(os.ReadFile("../federation/example/main.go"))),
	} {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	if out, err := exec.Command("go", "build", "-C", dir, "-o", "own").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	config := configFile(t, "catalogs: {calendar: {type: calendar, from: 2020, to: 2030}}")
	server := must(process.Start(nil, filepath.Join(dir, "own"), "serve", "--workers", "2", "--listen", "127.0.0.1:0", "--state", t.TempDir(), "--config", config))
	defer server.Kill()
	connect(t, server.Location, nil).want("SELECT count(*), min(day) FROM calendar.days WHERE weekday = 'Friday' AND day(day) = 13", "18,2020-03-13")
}
