package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/metadata"
)

func (c *cluster) tryAs(user, password string) (*client, error) {
	return tryConnect(c.t, c.coordinator.Location, map[string]string{adbc.OptionKeyUsername: user, adbc.OptionKeyPassword: password})
}

func (c *cluster) administrator() *client { return must(c.tryAs("ada", password)) }

func passwordOf(user string) string { return "secret of " + user }

// newUser creates one and logs in.
func (c *cluster) newUser(name string) *client {
	c.administrator().exec(fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, passwordOf(name)))
	return must(c.tryAs(name, passwordOf(name)))
}

func TestUsersAndRoles(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 1, 3)
	c := startCluster(t, l, 1, administrator...)
	admin, bob := c.administrator(), c.newUser("Bob")
	bob.want("SELECT current_user", "bob")
	admin.exec("CREATE ROLE readers; CREATE ROLE staff; GRANT readers TO staff; GRANT ROLE staff TO USER bob; GRANT SELECT ON t TO ROLE readers",
		`CREATE USER "eve@example.org"`, "CREATE USER IF NOT EXISTS bob PASSWORD 'other'", "DROP USER IF EXISTS nobody")
	bob.want("SELECT count(*) FROM t", "3")
	admin.want("SHOW USERS", "bob,password,staff;eve@example.org,token or certificate,NULL")
	bob.want("SHOW USERS", "bob,password,staff")
	bob.want("SHOW ROLES", "public,NULL;readers,NULL;staff,readers")
	bob.want("SHOW GRANTS", "readers,SELECT,roost,main,t")
	admin.want(`SHOW GRANTS FOR "eve@example.org"`, "")
	bob.refuses(`SHOW GRANTS FOR "eve@example.org"`, "whose grants bob may see")

	for sql, want := range map[string]string{
		"CREATE USER bob": "exists already", "CREATE ROLE bob": "the user bob exists", "DROP ROLE bob": `no role "bob"`, "CREATE USER ADA": "is the administrator",
		"DROP ROLE public": "built in", "GRANT staff TO readers": "member of itself", "GRANT bob TO staff": "no role", "GRANT SELECT ON t TO nobody": "no user or role",
		"GRANT SELECT ON nothing TO bob": "not found", "GRANT CREATE ON t TO bob": "on a schema", "GRANT SELECT (id) ON t TO bob": "no grants on columns",
		"REVOKE readers FROM bob": "only through another role", "CREATE USER eve@example.org": "double quotes", "CREATE USER x PASSWORD ''": "1 to 72 bytes",
	} {
		admin.refuses(sql, want)
	}
	for _, sql := range []string{
		"CREATE USER x", "DROP USER bob", "GRANT administrators TO bob", "GRANT ALL ON t TO bob", `ALTER USER "eve@example.org" PASSWORD 'x'`,
		"ALTER USER bob PASSWORD NULL", "VACUUM", "CALL system.status()", "CREATE EXTERNAL TABLE x LOCATION '" + l.path("t") + "'",
	} {
		bob.refuses(sql, "only an administrator", "PermissionDenied")
	}
	for _, sql := range []string{"CREATE USER x PASSWORD hunter2", "CREATE USER x PASSWORD \"hunter2\"", "CREATE USER x 'hunter2'", "ALTER USER x PASSWORD 'hunter2' now", "CREATE USER x; CREATE USER x PASSWORD 'hunter2'"} {
		if _, err := admin.try(sql); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", sql, err)
		}
	}

	// A grant that is rolled back was never made.
	admin.exec("BEGIN; GRANT administrators TO bob")
	bob.refuses("CREATE ROLE r", "only an administrator")
	admin.exec("ROLLBACK; GRANT administrators TO staff")
	bob.exec("CREATE ROLE r", "BEGIN; GRANT administrators TO bob")
	admin.exec("REVOKE administrators FROM staff")
	bob.refuses("SHOW USERS", "not an administrator")
	bob.refuses("COMMIT", "not an administrator")
	bob.refuses("ALTER USER bob PASSWORD 'x'; SELECT 1", "by itself")
	bob.refuses("DROP ROLE r", "only an administrator")

	elsewhere := must(c.tryAs("bob", passwordOf("Bob")))
	must(bob.tryWith("ALTER USER bob PASSWORD ?", texts("it's new")))
	bob.want("SELECT count(*) FROM t", "3")
	elsewhere.refuses("SELECT 1", "log in again")
	c.restart()
	_, err := c.tryAs("bob", passwordOf("Bob"))
	wantError(t, err, "wrong user or password")
	_, err = c.tryAs("eve@example.org", "")
	wantError(t, err, "wrong user or password")
	admin, bob = c.administrator(), must(c.tryAs("BOB", "it's new"))
	bob.want("SELECT count(*) FROM t", "3")
	admin.exec("ALTER USER bob PASSWORD 'third'")
	bob.refuses("SELECT 1", "log in again")
	bob = must(c.tryAs("bob", "third"))
	admin.exec("DROP USER bob; CREATE USER bob PASSWORD 'third'")
	bob.refuses("SELECT 1", "log in again")
	must(c.tryAs("bob", "third")).refuses("FROM t", "not found")

	stored := c.coordinator.Log() + c.workers[0].Log()
	for _, path := range must(filepath.Glob(filepath.Join(c.state, "data", "catalog.db*"))) {
		stored += string(must(os.ReadFile(path)))
	}
	if !strings.Contains(stored, "eve@example.org") || strings.Contains(stored, "third") || strings.Contains(stored, "it's new") {
		t.Error("the catalog lacks a user, or it or a log has a password")
	}
	_, err = roost(t, []string{"ROOST_STATE=" + c.state}, "serve")
	wantError(t, err, "ROOST_PASSWORD must be set")
	serve(t).refuses("CREATE USER x", "would not be enforced")
}

func TestPrivileges(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("source", 1, 3)
	c := startCluster(t, l, 1, administrator...)
	admin, bob, eve := c.administrator(), c.newUser("bob"), c.newUser("eve")
	ingest := func(table, mode string) error {
		row := texts("7")
		_, err := bob.ingest(table, mode, must(array.NewRecordReader(row.Schema(), []arrow.RecordBatch{row})))
		return err
	}
	run := func(sql string) func() error { return func() error { _, err := bob.try(sql); return err } }

	// Each of these works with all of its privileges, and with all others but without any one of them does not.
	for name, test := range map[string]struct {
		do    func() error
		needs string
	}{
		"select": {run("FROM t"), "SELECT"}, "describe": {run("DESCRIBE t"), "SELECT"}, "stats": {run("SHOW STATS FOR t"), "SELECT"},
		"insert": {run("INSERT INTO t VALUES ('2')"), "INSERT"}, "returning": {run("INSERT INTO t VALUES ('2') RETURNING *"), "INSERT SELECT"},
		"update": {run(`UPDATE t SET "0" = '3'`), "UPDATE SELECT"}, "delete": {run("DELETE FROM t"), "DELETE SELECT"}, "truncate": {run("TRUNCATE t"), "DELETE SELECT"},
		"alter": {run("ALTER TABLE t ADD x INT"), "ALTER SELECT"}, "rename": {run("ALTER TABLE t RENAME TO u"), "ALTER SELECT CREATE"},
		"optimize": {run("OPTIMIZE t"), "ALTER SELECT"}, "analyze": {run("ANALYZE t"), "ALTER SELECT"}, "flush": {run("CALL system.flush('t')"), "ALTER SELECT"},
		"drop": {run("DROP TABLE IF EXISTS t"), "DROP"}, "replace": {run("CREATE OR REPLACE TABLE t AS SELECT 1"), "CREATE DROP"},
		"create": {run("CREATE TABLE u (x INT)"), "CREATE"}, "copy": {run("CREATE TABLE u AS FROM t"), "CREATE SELECT"}, "view": {run("CREATE VIEW u AS FROM t"), "CREATE SELECT"},
		"batch":         {func() error { _, err := bob.tryWith("INSERT INTO t VALUES (?)", texts("2")); return err }, "INSERT"},
		"ingest":        {func() error { return ingest("t", "append") }, "INSERT"},
		"ingest anew":   {func() error { return ingest("u", "create") }, "CREATE"},
		"ingest on top": {func() error { return ingest("t", "replace") }, "CREATE DROP"},
	} {
		admin.exec(`DROP SCHEMA IF EXISTS s CASCADE; CREATE SCHEMA s; CREATE TABLE s.t AS SELECT '1' AS "0"; GRANT ALL ON SCHEMA s TO bob`)
		bob.exec("USE s")
		for lacking := range strings.FieldsSeq(test.needs) {
			admin.exec("GRANT ALL ON SCHEMA s TO bob; REVOKE " + lacking + " ON SCHEMA s FROM bob")
			if err := test.do(); err == nil || !strings.Contains(err.Error(), "bob lacks "+lacking) && !strings.Contains(err.Error(), "not granted") && !strings.Contains(err.Error(), "may not ingest") {
				t.Errorf("%s without %s: %v", name, lacking, err)
			}
		}
		admin.want("FROM s.t", "1")
		admin.exec("REVOKE ALL ON CATALOG roost FROM bob; GRANT " + strings.ReplaceAll(test.needs, " ", ", ") + " ON SCHEMA s TO bob")
		if err := test.do(); err != nil {
			t.Errorf("%s with %s: %v", name, test.needs, err)
		}
	}

	// A creator has all on what it creates. Grants follow a table, and end with it.
	admin.exec("REVOKE ALL ON CATALOG roost FROM bob; GRANT CREATE ON SCHEMA main TO bob")
	bob.exec("USE main; DROP TABLE IF EXISTS mine; BEGIN; CREATE TABLE mine (x INT); INSERT INTO mine VALUES (1); UPDATE mine SET x = 2; COMMIT")
	admin.exec("GRANT SELECT ON TABLE mine TO eve")
	bob.exec("ALTER TABLE mine RENAME TO ours; CREATE OR REPLACE TABLE Ours AS FROM ours; CREATE TABLE mine AS SELECT 3")
	eve.want("FROM ours", "2")
	eve.refuses("FROM mine", "not found")
	bob.exec("DROP TABLE ours; CREATE TABLE ours AS SELECT 4")
	eve.refuses("FROM ours", "not found")
	bob.exec("BEGIN; CREATE TABLE passing (x INT); DROP TABLE passing")
	admin.exec("CREATE TABLE passing AS SELECT 5; GRANT SELECT ON passing TO eve")
	bob.refuses("COMMIT", "by another")
	eve.want("FROM passing", "5")
	admin.exec("DROP TABLE passing")
	bob.refuses("CREATE TABLE source (x INT)", "exists already")
	bob.refuses("CREATE SCHEMA more", "lacks CREATE on the catalog")

	admin.exec("GRANT SELECT ON CATALOG roost TO public")
	eve.want("FROM ours", "4")
	admin.refuses("REVOKE SELECT ON ours FROM public", "revoke it there")
	admin.exec("REVOKE SELECT ON CATALOG roost FROM public; GRANT SELECT ON source TO eve")
	check(t, os.Rename(l.path("source"), l.path("elsewhere")))
	admin.exec("REVOKE ALL ON source FROM eve")
	eve.want("SHOW GRANTS", "")
}

func TestWhatIsHiddenLooksMissing(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("open", 1, 3)
	c := startCluster(t, l, 1, administrator...)
	admin, bob := c.administrator(), c.newUser("bob")
	admin.exec("GRANT SELECT ON open TO bob")
	plain := dial(t, c.coordinator.Location)
	ctx := must(plain.Client.AuthenticateBasicToken(t.Context(), "bob", passwordOf("bob")))
	seen := func() (all []string) {
		for _, sql := range []string{
			"SHOW SCHEMAS", "SHOW TABLES", "FROM (SHOW TABLES)", "SHOW MATERIALIZED VIEWS", "SHOW TABLES FROM vault", "USE vault", "USE vaults", "SET schema = 'vault'",
			"FROM information_schema.schemata", "FROM information_schema.tables", "FROM information_schema.columns", "FROM information_schema.views",
			"EXPLAIN SELECT file, count(*) FROM open GROUP BY 1", "DROP SCHEMA vault", "DROP SCHEMA IF EXISTS vault", "CREATE TABLE vault.x (x INT)",
		} {
			a, err := bob.try(sql)
			if err != nil {
				all = append(all, sql+": "+err.Error())
			} else {
				all = append(all, sql+": "+textOf(a))
			}
		}
		for _, name := range []string{"files", "file", "salaries", "salarie", "vault.gold", "roost.vault.gol", "counts"} {
			for _, mode := range []string{"append", "create", "create_append", "replace"} {
				row := texts("7")
				_, err := bob.ingest(name, mode, must(array.NewRecordReader(row.Schema(), []arrow.RecordBatch{row})))
				all = append(all, fmt.Sprint(mode, ": ", err))
			}
			for _, sql := range []string{
				"FROM @", "FROM @ AT (VERSION => 1)", "DESCRIBE @", "SHOW COLUMNS FROM @", "SHOW CREATE TABLE @", "SHOW STATS FOR @", "ANALYZE @", "CALL system.warm('@')",
				"INSERT INTO @ (nothing) VALUES (1)", "UPDATE @ SET nothing = 1", "DROP VIEW @", "ALTER TABLE @ DROP nothing", "REFRESH MATERIALIZED VIEW @", "GRANT ALL ON @ TO bob",
			} {
				sql = strings.ReplaceAll(sql, "@", name)
				_, err := bob.try(sql)
				_, prepareErr := plain.Prepare(ctx, sql)
				all = append(all, fmt.Sprint(sql, ": ", err, prepareErr))
			}
		}
		for _, info := range []*flight.FlightInfo{must(plain.GetDBSchemas(ctx, &flightsql.GetDBSchemasOpts{})), must(plain.GetTables(ctx, &flightsql.GetTablesOpts{IncludeSchema: true}))} {
			all = append(all, textOf(must(fetch(ctx, plain, info.Endpoint[0].Ticket))))
		}
		return all
	}
	l.settle()
	admin.query("CALL system.warm('open')")
	before := seen()
	l.numbered("files", 1, 3)
	l.numbered("Files", 1, 3)
	admin.exec("CREATE TABLE salaries AS SELECT 1 AS pay; CREATE SCHEMA vault; CREATE TABLE vault.gold (x INT); CREATE MATERIALIZED VIEW counts AS SELECT file, count(*) FROM open GROUP BY 1")
	for i, after := range seen() {
		if after != before[i] {
			t.Errorf("before there was anything to hide:\n%s\nand after:\n%s", before[i], after)
		}
	}
	bob.want("SELECT table_name FROM information_schema.tables", "open")
}

func TestViewsReadByTheirOwnersRights(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i := range 2 {
		l.write(fmt.Sprintf("cards/%d.parquet", i), "FROM (VALUES ('eve', 'card of eve'), ('bob', '1')) v(holder, card)")
	}
	c := startCluster(t, l, 2, append(administrator, "ROOST_DIVIDE_SIZE=0")...)
	admin, bob, eve := c.administrator(), c.newUser("bob"), c.newUser("eve")
	admin.exec(`CREATE VIEW own AS FROM cards WHERE reverse(holder) = reverse(current_user); CREATE VIEW holders AS SELECT holder FROM cards;
		CREATE VIEW joined AS SELECT cards.* FROM cards JOIN (SELECT 'bob' FROM range(1) UNION SELECT 'x') p(who) ON md5(holder) = md5(who);
		CREATE MATERIALIZED VIEW large AS SELECT card, count(*) AS n FROM cards GROUP BY card HAVING min(holder) = 'bob';
		GRANT SELECT ON VIEW own TO public; GRANT SELECT ON holders TO bob; GRANT SELECT ON joined TO bob; GRANT SELECT ON large TO bob; GRANT CREATE ON SCHEMA main TO bob`)
	for range 2 {
		bob.want("SELECT DISTINCT card FROM own", "1")
		eve.want("SELECT DISTINCT card FROM own", "card of eve")
		bob.want("SELECT count(*) FROM holders", "4")
		bob.refuses("FROM cards", "not found")
		// Were these casts made before the views' own conditions, their errors would show eve's card.
		bob.want("SELECT count(*) FROM own WHERE card::INT = 1", "2")
		bob.want("SELECT count(*) FROM joined WHERE card::INT = 1", "2")
		bob.want("SELECT count(*) FROM joined JOIN range(2) ON card::INT = range", "2")
		bob.want("SELECT n FROM large WHERE card::INT = 1", "2")
		admin.query("CALL system.warm('cards')")
	}
	for _, sql := range []string{"SHOW STATS FOR own", "EXPLAIN FROM own", "EXPLAIN ANALYZE FROM holders"} {
		bob.refuses(sql, "needs SELECT on all")
	}

	bob.refuses("SHOW CREATE VIEW own", "lacks ALTER")
	bob.want("SELECT count(view_definition), count(*) FROM information_schema.views", "0,4")
	admin.exec("CREATE VIEW inventory AS SELECT table_name FROM information_schema.tables; GRANT SELECT ON inventory TO eve")
	eve.want("FROM inventory ORDER BY 1", "inventory;own")
	bob.refuses("CREATE MATERIALIZED VIEW listed WITH (max_staleness = '1h') AS FROM information_schema.tables", "list tables")

	// A view gives no more than its owner has now.
	bob.exec("CREATE VIEW passed AS FROM holders; CREATE MATERIALIZED VIEW kept WITH (max_staleness = '1h') AS FROM holders")
	admin.exec("GRANT SELECT ON passed TO eve")
	eve.want("SELECT count(*) FROM passed", "4")
	admin.exec("REVOKE SELECT ON holders FROM bob")
	bob.refuses("SELECT count(*) FROM passed", `"holders" not found`)
	bob.refuses("FROM kept", `"holders" not found`)
	eve.refuses("SELECT count(*) FROM passed", "no longer works")
	admin.exec("DROP USER bob; CREATE USER bob; GRANT SELECT ON holders TO bob")
	eve.refuses("SELECT count(*) FROM passed", "no longer works")
}

func TestRevokeLeavesNothing(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 4, 1000)
	l.settle()
	c := startCluster(t, l, 2, append(administrator, "ROOST_DIVIDE_SIZE=0")...)
	admin, bob := c.administrator(), c.newUser("bob")
	const groups, overall = "SELECT file, max(id) AS s FROM t GROUP BY file", "SELECT max(id) FROM t"
	admin.exec("GRANT SELECT ON t TO bob; GRANT CREATE ON SCHEMA main TO bob")
	admin.query(groups + " /* the administrator's own words */")
	if plan := bob.explain(overall); !strings.Contains(plan, "cached result") || strings.Contains(plan, "own words") {
		t.Errorf("bob's plan is:\n%s", plan)
	}
	bob.exec("CREATE VIEW v AS " + groups + "; CREATE MATERIALIZED VIEW m AS " + groups)

	plain := dial(t, c.coordinator.Location)
	ctx := must(plain.Client.AuthenticateBasicToken(t.Context(), "bob", passwordOf("bob")))
	prepared := must(plain.Prepare(ctx, groups))
	var about struct {
		ETag, Cache string
		NotModified bool `json:"not_modified"`
	}
	check(t, json.Unmarshal(must(plain.Execute(ctx, groups)).AppMetadata, &about))
	conditional := metadata.AppendToOutgoingContext(ctx, "if-none-match", about.ETag)
	check(t, json.Unmarshal(must(plain.Execute(conditional, groups)).AppMetadata, &about))
	if !about.NotModified {
		t.Fatal("the etag was of no use to begin with")
	}
	execute := func(ctx context.Context, sql string) func() error {
		return func() error { _, err := plain.Execute(ctx, sql); return err }
	}
	ways := map[string]func() error{
		"the cached result": execute(ctx, groups), "another text for it": execute(ctx, strings.ToLower(groups)), "a result that it contains": execute(ctx, overall),
		"its etag": execute(conditional, groups), "a view": execute(ctx, "FROM v"), "a materialized view": execute(ctx, "FROM m"), "a copy": execute(ctx, "CREATE OR REPLACE TABLE copy AS FROM m"),
		"a refresh": execute(ctx, "REFRESH MATERIALIZED VIEW m"), "statistics": execute(ctx, "SHOW STATS FOR m"), "an analysis": execute(ctx, "ANALYZE m"),
		"a prepared statement": func() error { _, err := prepared.Execute(ctx); return err },
		"its schema":           func() error { _, err := prepared.GetSchema(ctx); return err },
	}
	for range 2 {
		for name, way := range ways {
			if err := way(); err != nil {
				t.Fatalf("%s, while it is granted: %v", name, err)
			}
		}
	}
	admin.exec("REVOKE SELECT ON t FROM bob")
	admin.query(groups)
	for name, way := range ways {
		if err := way(); err == nil || !strings.Contains(err.Error(), `table "t" not found`) {
			t.Errorf("%s, after REVOKE: %v", name, err)
		}
	}
}
