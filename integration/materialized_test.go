package integration

import (
	"fmt"
	"strings"
	"testing"
)

// uses checks a query's answer against the oracle's, and that its plan names this, or with "" nothing.
func (c *client) uses(l *lake, sql, use string) {
	c.t.Helper()
	if plan := c.explain(sql); use == "" && strings.Contains(plan, "Uses ") || !strings.Contains(plan, use) {
		c.t.Errorf("%s\nshould use %q:\n%s", sql, use, plan)
	}
	l.agree(c, sql)
}

func salesLake(t *testing.T) *lake {
	l := newLake(t)
	l.sales(0)
	l.write("shops/1.parquet", "SELECT range::INTEGER AS shop, 'city ' || range % 2 AS city FROM range(4)")
	l.settle()
	return l
}

func (l *lake) sales(part int) {
	l.write(fmt.Sprintf("sales/%d.parquet", part), fmt.Sprintf(`SELECT DATE '2024-01-01' + (range %% 9)::INTEGER AS day, nullif(range %% 5, 2)::INTEGER AS shop,
		(nullif(range %% 13, 0) / 4)::DECIMAL(9,2) AS amount, TIMESTAMPTZ '2024-01-01 23:30Z' AS seen FROM range(%d, %d)`, 500*part, 500*(part+1)))
}

func TestRewritingOntoViews(t *testing.T) {
	t.Parallel()
	l := salesLake(t)
	c := serve(t, l.dir, "--result-cache-size=0")
	const view = "view roost.main.v"
	for definition, queries := range map[string]map[string]bool{
		"SELECT day, shop, avg(amount), count(DISTINCT amount) FROM sales WHERE day > '2024-01-02' GROUP BY ALL": {
			"SELECT shop, avg(amount) FROM sales WHERE day >= DATE '2024-01-03' AND shop IS NULL GROUP BY 1":                 true,
			"SELECT month(day), sum(amount), max(shop), count(DISTINCT shop) FROM sales WHERE '2024-01-04' < day GROUP BY 1": true,
			"SELECT count(DISTINCT amount), shop FROM sales WHERE day IN ('2024-01-05', '2024-01-06') GROUP BY day, shop":    true,
			"SELECT avg(a) FROM (SELECT avg(amount) AS a FROM sales WHERE day > '2024-01-02' GROUP BY shop)":                 true,
			"SELECT sum(amount) FROM sales WHERE day = '2024-01-05' OR day > '2024-01-07' AND shop = 1":                      true,
			"SELECT sum(amount) FROM sales WHERE day = '2024-01-05' OR shop = 1":                                             false,
			"SELECT count(amount) FROM sales WHERE day > '2030-01-01'":                                                       true,
			"SELECT shop, avg(amount) FROM sales WHERE day >= '2024-01-02' GROUP BY 1":                                       false,
			"SELECT count(DISTINCT amount) FROM sales WHERE day > '2024-01-02' GROUP BY shop":                                false,
			"SELECT sum(amount) FROM sales WHERE day > '2024-01-02' AND amount > 1":                                          false,
			"SELECT count(*) FROM sales WHERE day > '2024-01-02'":                                                            false,
		},
		"SELECT city, s.shop, count(*) FROM sales AS s JOIN shops USING (shop) GROUP BY ALL HAVING count(*) > 1000": {
			"SELECT city, count(*) FROM shops, sales WHERE shops.shop = sales.shop AND shops.shop < 2 GROUP BY ROLLUP (1)": true,
			"SELECT city, count(*) FROM sales LEFT JOIN shops USING (shop) GROUP BY 1":                                     false,
			"SELECT city, count(*) FROM sales, shops GROUP BY 1":                                                           false,
		},
		"SELECT day, amount * 2 FROM sales WHERE amount BETWEEN 1 AND 2": {
			"SELECT max(amount * 2 + 1) FROM sales WHERE amount >= 1 AND amount <= 2 GROUP BY day": true,
			"SELECT amount FROM sales WHERE amount BETWEEN 1 AND 2":                                false,
			"SELECT day FROM sales WHERE amount BETWEEN 1 AND 1.5":                                 false,
		},
		"SELECT DISTINCT day, rank() OVER (ORDER BY day) FROM sales ORDER BY 1 DESC": {
			"select distinct s.day, rank() over (order by day) from sales s order by 1 desc": true,
			"SELECT DISTINCT day, rank() OVER (ORDER BY day) FROM sales ORDER BY 1":          false,
		},
	} {
		c.exec("CREATE OR REPLACE MATERIALIZED VIEW v AS " + definition)
		for sql, used := range queries {
			c.uses(l, sql, map[bool]string{true: view}[used])
		}
		if err := c.query("FROM v").Diff(must(l.answer(t.Context(), definition)), strings.Contains(definition, "ORDER BY 1")); err != nil {
			t.Errorf("%s: %v", definition, err)
		}
	}
	if plan := connect(t, c.location, nil).withoutReuse().explain("FROM v"); strings.Contains(plan, "Uses") {
		t.Error(plan)
	}
}

func TestMaterializedViewsFollowTheirTables(t *testing.T) {
	t.Parallel()
	l := salesLake(t)
	c := serve(t, l.dir, "--result-cache-size=0", "--cache-size=0")
	const rollup = "SELECT shop, avg(amount) FROM sales GROUP BY 1"
	state := func(view, want string) {
		t.Helper()
		for _, row := range c.query("SHOW MATERIALIZED VIEWS").Rows {
			if row[1] == view && !strings.HasPrefix(row[2], want) {
				t.Errorf("%s is %s, want %s", view, row[2], want)
			}
		}
	}
	refreshReads := func(view string, want int64) {
		t.Helper()
		if _, read := c.reads(func() { c.exec("REFRESH MATERIALIZED VIEW " + view) }); read != want {
			t.Errorf("refreshing %s read %d splits, want %d", view, read, want)
		}
		state(view, "fresh")
	}
	l.sales(1)
	l.sales(2)
	c.exec("CREATE MATERIALIZED VIEW v AS "+rollup, "CREATE MATERIALIZED VIEW large AS FROM sales WHERE amount > 2.9",
		"CREATE MATERIALIZED VIEW lazy WITH (max_staleness = '1h') AS SELECT count(*), now() > '2020-01-01' FROM sales")
	refreshReads("v", 0)
	l.sales(3)
	state("v", "behind")
	c.uses(l, rollup, "with 500 rows that its tables have gained")
	c.want("FROM lazy", "1500,true")
	c.want("SELECT count(*) FROM sales", "2000")
	refreshReads("v", 2) // the new file, and the stored groups
	refreshReads("large", 1)
	c.want("SELECT count(*) FROM large", "153")
	l.write("sales/0.parquet", "FROM read_parquet('"+l.path("sales/1.parquet")+"') LIMIT 7")
	state("v", "stale")
	c.uses(l, rollup, "")
	c.want("SELECT count(*) FROM large", "116")
	refreshReads("v", 4)
	c.exec("REFRESH MATERIALIZED VIEW lazy")
	c.want("FROM lazy", "1507,true")

	// A new row on which a view fails must not fail the queries that guard against it.
	c.exec("CREATE TABLE dirty AS SELECT range AS zone_id, '1' AS s, to_seconds(range)::VARCHAR AS took FROM range(3)",
		"CREATE MATERIALIZED VIEW parsed AS SELECT zone_id, s::INTEGER FROM dirty", "INSERT INTO dirty (zone_id, s) VALUES (9, 'x')",
		"CREATE MATERIALIZED VIEW waits AS SELECT epoch(max(took::INTERVAL)) FROM dirty")
	c.want("SELECT sum(TRY(s::INTEGER)) FROM dirty", "3")
	c.want("SELECT sum(s::INTEGER) FROM dirty WHERE zone_id % 9 > 0", "2")
	c.want("FROM waits", "2")

	// A compaction does not hide that a table has only grown.
	c.exec("CREATE TABLE m AS SELECT 1 AS n", "INSERT INTO m VALUES (2)", "CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM m", "INSERT INTO m VALUES (4)", "OPTIMIZE m")
	state("total", "behind")
	c.want("FROM total", "7")
	c.exec("ALTER TABLE m RENAME n TO old", "ALTER TABLE m ADD n INTEGER DEFAULT 1")
	c.want("FROM total", "3")
	c.exec("DROP TABLE m")
	state("total", "broken")
	c.refuses("FROM total", `"m" not found`)

	c.exec("CREATE MATERIALIZED VIEW days AS SELECT DISTINCT day(seen) FROM sales")
	c.setOption("time_zone", "Asia/Tokyo")
	c.want("FROM days", "2")
	c.uses(l, rollup, "view roost.main.v")

	c.refuses("CREATE MATERIALIZED VIEW bad AS SELECT now()", "max_staleness")
	c.refuses("CREATE MATERIALIZED VIEW bad WITH (max_staleness = '1h') AS SELECT current_user", "all sessions share")
	c.refuses("CREATE MATERIALIZED VIEW bad WITH (sealed = ['x']) AS SELECT 1", "only the option")
	c.refuses("DELETE FROM v", "is a materialized view")
	c.exec("DROP MATERIALIZED VIEW v")
	c.uses(l, rollup, "")
}

func TestRewritingOntoCachedResults(t *testing.T) {
	t.Parallel()
	l := salesLake(t)
	l.sales(1)
	l.settle()
	cluster := startCluster(t, l, 2, "ROOST_DIVIDE_SIZE=0")
	c := cluster.client()
	const use = "Uses the cached result of SELECT day, shop"
	c.query("SELECT day, shop, sum(amount), count(amount), count(*) FROM sales WHERE shop < 4 GROUP BY ALL")
	if cache, source := c.reads(func() {
		c.uses(l, "SELECT shop, avg(amount) FROM sales WHERE shop IN (0, 3) GROUP BY 1 ORDER BY 1", use)
		c.uses(l, "SELECT count(*) FROM sales WHERE shop <= 3 AND day = '2024-01-02'", use)
	}); cache+source > 0 {
		t.Errorf("they read %d splits", cache+source)
	}
	c.uses(l, "SELECT count(*) FROM sales WHERE shop <= 4", "")
	c.query("SELECT amount, day FROM sales WHERE amount > 1")
	c.uses(l, "SELECT median(amount) FROM sales WHERE amount > 2", "Uses the cached result of SELECT amount")

	// An endpoint that rests on a result outlives the workers that had that.
	bare := dial(t, cluster.coordinator.Location)
	started := ask(t, bare, "SELECT count(*) FROM sales WHERE shop = 0")
	for _, worker := range cluster.workers {
		worker.Kill()
	}
	cluster.addWorker()
	if rows := textOf(started.rows(t, bare)); rows != "200" {
		t.Errorf("got %s", rows)
	}
	c.uses(l, "SELECT count(*) FROM sales WHERE shop = 1", "")
}
