package integration

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/presto"
	"github.com/roost-sql/roost/internal/sqltree"
)

// agreeSpread is agree for queries that must run on several workers.
func (l *lake) agreeSpread(c *client, queries ...string) {
	l.t.Helper()
	c = connect(l.t, c.location, nil).withoutReuse() // or an earlier result may answer them
	l.agree(c, queries...)
	for _, sql := range queries {
		if plan := c.explain(sql); tierOf(plan) == "whole" {
			l.t.Errorf("%s\n%s", sql, plan)
		}
	}
}

// extremeValues has two values of each type, as far apart as it allows.
var extremeValues = [][2]string{
	{"(-170141183460469231731687303715884105727)::HUGEINT", "170141183460469231731687303715884105727::HUGEINT"},
	{"0::UHUGEINT", "340282366920938463463374607431768211455::UHUGEINT"},
	{"0::UBIGINT", "18446744073709551615::UBIGINT"},
	{"'-1e50'::DOUBLE::BIGNUM", "'123456789012345678901234567890123456789012345'::BIGNUM"},
	{"'nan'::FLOAT", "'-inf'::FLOAT"},
	{"0.1::DECIMAL(4,1)", "-999.9::DECIMAL(4,1)"},
	{"0::DECIMAL(38,10)", "'-9999999999999999999999999999.9999999999'::DECIMAL(38,10)"},
	{"true", "false"},
	{"'-infinity'::DATE", "'5877642-06-25 (BC)'::DATE"},
	{"'infinity'::TIMESTAMP", "'1677-09-22 00:00:00'::TIMESTAMP"},
	{"'2262-04-11 23:47:16.854775806'::TIMESTAMP_NS", "'1970-01-01'::TIMESTAMP_NS"},
	{"'2020-01-01 00:00:01'::TIMESTAMP_S", "'1900-01-01'::TIMESTAMP_S"},
	{"'2020-06-01 12:00:00+05'::TIMESTAMPTZ", "'-infinity'::TIMESTAMPTZ"},
	{"'24:00:00'::TIME", "'00:00:00.000001'::TIME"},
	{"'12:00:00+15:59'::TIMETZ", "'01:00:00-03'::TIMETZ"},
	{"to_microseconds(9223372036854775807)", "INTERVAL '-1 month 3 days -1 microsecond'"},
	{"'ffffffff-ffff-ffff-ffff-ffffffffffff'::UUID", "'00000000-0000-0000-0000-000000000001'::UUID"},
	{"'0101010101'::BIT", "'1'::BIT"},
	{`'\x00\xFF'::BLOB`, "''::BLOB"},
	{"'a' || chr(0) || '🦆'", "''"},
	{`'{"a": [1,  2]}'::JSON`, "'null'::JSON"},
	{"'z'::ENUM('z', 'a')", "'a'::ENUM('z', 'a')"},
	{"['z'::ENUM('z', 'a'), NULL]", "[]::ENUM('z', 'a')[]"},
	{"{'i': to_days(1), 'h': 1::HUGEINT}", "{'i': NULL::INTERVAL, 'h': NULL::HUGEINT}"},
	{"row(1, 'a')", "row(NULL::INTEGER, 'b')"},
	{"MAP {1: [1.5]}", "MAP {2: [NULL::DECIMAL(2,1)], 3: NULL}"},
	{"array_value(1, NULL)", "array_value(3, 4)"},
	{"1::UNION(n INTEGER, s VARCHAR)", "'x'::UNION(n INTEGER, s VARCHAR)"},
	{"1::VARIANT", "{'a': 'b'}::VARIANT"},
	{"'POINT (1 2)'::GEOMETRY", "'LINESTRING (0 0, 1 1)'::GEOMETRY"},
	{"NULL", "NULL"},
}

func TestEveryTypeCrossesBetweenWorkersExactly(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 10)
	c := startCluster(t, l, 3, spreadOut...).client()
	for _, values := range extremeValues {
		with := fmt.Sprintf("WITH c AS (SELECT id, file, CASE id %% 3 WHEN 0 THEN (SELECT %s) WHEN 1 THEN (SELECT %s) END AS v FROM t) ", values[0], values[1])
		if strings.HasPrefix(values[0], "array_value") { // CASE does not take arrays
			with = fmt.Sprintf("WITH c AS (SELECT id, file, [%s, %s][id %% 3] AS v FROM t) ", values[0], values[1])
		}
		l.agreeSpread(c,
			with+"SELECT id, v::VARCHAR, typeof(v), rank() OVER (PARTITION BY id % 7 ORDER BY v), lag(v) OVER (PARTITION BY id % 7 ORDER BY id)::VARCHAR FROM c",
			with+"SELECT min(v)::VARCHAR, arg_max(v, id)::VARCHAR, list(v ORDER BY id)::VARCHAR, count(DISTINCT v) FROM c",
			with+"SELECT v::VARCHAR, count(*) FROM c GROUP BY v")
	}
	// An interval is cast on its way, which the kernel does only for small batches.
	l.numbered("long", 3, 9000)
	l.agreeSpread(c, "WITH c AS (SELECT id, to_days(id::INT) AS v FROM long) SELECT sum(day(previous)) FROM (SELECT lag(v) OVER (PARTITION BY id % 7 ORDER BY id) AS previous FROM c)")
}

// A state that the kernel cannot export or merge would fail a query, or spoil it.
func TestEveryAggregateEqualsOneKernel(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 20)
	l.define()
	c := startCluster(t, l, 3, spreadOut...).client()
	// Each has one best value in any order, and no ties.
	arguments := []string{
		"", "id", "id::DOUBLE", "(id / 4)::DECIMAL(9,2)", "id::HUGEINT", "text", "id % 2 = 0", "DATE '2020-01-01' + id::INT", "to_days(id::INT)",
		"id, id * id", "id, 0.3", "id, 3", "id, [0.1, 0.9]", "text, id", "text, '-'", "id, 0, 200", "id, [10, 50]",
	}
	approximate := regexp.MustCompile(`^(approx_quantile|approx_top_k|reservoir_quantile|lttb)$`)
	orderless := regexp.MustCompile(`^(count|sum|avg|mean|min$|max$|stddev|var|regr|co[rv]|bit|bool|approx_count|kurt|skew|sem|geo|w|json|hist|f[as]|kahan|decimal)`)
	for _, name := range sqltree.Functions(sqltree.AggregateFunction) {
		if presto.Signatures(name) != nil { // one kernel does not have it
			continue
		}
		var calls []string
		for _, args := range arguments {
			call := name + "(" + args + " ORDER BY id)"
			if args == "" || orderless.MatchString(name) {
				call = name + "(" + args + ")"
			}
			if _, err := l.kernel.Rows(t.Context(), kernel.Settings{}, "SELECT "+call+" FROM t"); err != nil || name == "bitstring_agg" && args != "id, 0, 200" {
				continue
			}
			// Where the order of the input shows, only that there is a value is compared.
			switch {
			case approximate.MatchString(name) || strings.Contains(name, "_group_"):
				call += " IS NULL"
			case name == "skewness": // it is nearly 0, where rounding shows
				call += " + 1"
			}
			calls = append(calls, call)
		}
		if len(calls) == 0 && !slices.Contains([]string{"lttb"}, name) {
			t.Errorf("no arguments fit %s", name)
		}
		for chunk := range slices.Chunk(calls, 9) {
			list := strings.Join(chunk, ", ")
			l.agreeSpread(c, "SELECT id * id % 7, "+list+" FROM t GROUP BY 1", "SELECT "+list+" FROM t WHERE id + file < 0")
		}
	}
}

func TestNamesMeanWhatTheyDoInOneKernel(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.writeGeneratedTables()
	c := startCluster(t, l, 3, spreadOut...).client()
	l.agreeSpread(c,
		"SELECT -k AS k, count(*) FROM a GROUP BY k",
		"SELECT abs(k) AS k, count(*) FROM a GROUP BY k",
		"SELECT abs(k) AS m, count(*) FROM a GROUP BY m HAVING m > 1",
		"SELECT k, sum(v) AS v FROM a GROUP BY k HAVING v > 30",
		"SELECT k, -sum(v) AS v FROM a GROUP BY k HAVING sum(v) > 30",
		"SELECT -k AS k, count(*) FROM a GROUP BY a.k HAVING k > 0",
		"SELECT -id AS id FROM a ORDER BY id LIMIT 3",
		"SELECT -id AS id FROM a ORDER BY id + 0 LIMIT 3",
		"SELECT -id AS id FROM a ORDER BY a.id LIMIT 3",
		"SELECT b.id FROM a JOIN b ON a.k = b.k ORDER BY id DESC LIMIT 1",
		"SELECT k + 1 AS x, x * 2 AS y, count(*) AS n, n + 1 FROM a WHERE x > 0 GROUP BY x",
		"SELECT -k AS k, k AS original FROM a WHERE k > 0 UNION SELECT 1, 2",
		"SELECT -k AS k, id FROM a QUALIFY k > 0 AND rank() OVER (PARTITION BY k ORDER BY id) = 1",
		"SELECT count(*) FROM a WHERE EXISTS (SELECT 1 AS id FROM (SELECT k AS j FROM b) WHERE j = k)",
		"SELECT count(*) FROM a WHERE k IN (SELECT k FROM (SELECT id FROM b))",
		"SELECT * FROM a NATURAL JOIN (SELECT k, s, id AS other FROM b) ORDER BY ALL LIMIT 9",
		"SELECT k, a.k, c.k FROM a FULL JOIN c USING (k, s)",
		"SELECT a.*, * FROM a RIGHT JOIN c USING (id)",
		"SELECT DISTINCT * EXCLUDE (id, t) REPLACE (v > 5 AS v) RENAME (s AS word) FROM a",
		"SELECT x, count(*) FROM a AS r(y, x) GROUP BY ALL",
		"SELECT r.p.q, count(*) FROM (SELECT {'q': k} AS p FROM a) AS r GROUP BY 1",
		"SELECT list_transform([1, 2], lambda k: k + id), struct_pack(k, s)::JSON, s.upper() FROM a UNION ALL SELECT [], NULL, ''",
		"SELECT DISTINCT ON (k) k, id, v FROM a ORDER BY k, id DESC, v",
		"SELECT n, count(*) FROM a, unnest([k, id]) AS u(n) GROUP BY n",
		"SELECT a.id, m FROM a LEFT JOIN LATERAL (SELECT max(b.id) AS m FROM b WHERE b.k = a.k) ON true",
		"SELECT count(DISTINCT now()), count(DISTINCT current_date) FROM a",
		"SELECT list(DISTINCT 'x'), count(DISTINCT 1) FROM a WHERE id + k > 1000",
		// What can fail must not meet the rows that a join drops.
		"SELECT sum(w::INT) FROM (SELECT k, if(k = 1, '5', s) AS w FROM a) JOIN (SELECT DISTINCT k FROM b WHERE k + id = id + 1) USING (k)",
		// The inner filter keeps the cast from failing.
		"SELECT count(*) FROM (FROM (SELECT if(id % 2 = 0, id::VARCHAR, s) AS w, rank() OVER (PARTITION BY k ORDER BY v), id FROM a) WHERE id % 2 = 0) WHERE w::INT > 5",
		// The order of a subquery is kept where it may be meant.
		"SELECT k, list(id) FROM (FROM b ORDER BY id DESC) GROUP BY k",
		"SELECT id, row_number() OVER () FROM (SELECT id FROM b ORDER BY id DESC)",
		"SELECT sum(a.id) FROM a JOIN (FROM b LIMIT 7 OFFSET 3) AS first ON a.k = first.k",
	)
	for sql, reason := range map[string]string{
		"SELECT count(*) FROM a WHERE k IN (SELECT k AS v FROM (SELECT k FROM b) GROUP BY k HAVING sum(k * v) > 20)": "an alias or a column",
		"SELECT count(*) > 4 FROM (SELECT (random() * 3)::INT, (random() * 3)::INT FROM a GROUP BY 1, 2)":            "random expression twice",
		"SELECT GROUPING(k), count(*) FROM a GROUP BY ROLLUP (k, a.k)":                                               "in two ways",
		"SELECT sum(id) FROM (SELECT DISTINCT ON (k) id FROM (FROM b ORDER BY id DESC))":                             "order of a subquery",
		"SELECT sum(COLUMNS('id|k')) FROM a":                                                                         "COLUMNS",
		"SELECT count(*) FROM (SELECT unnest({'x': k, 'y': id}) FROM a)":                                             "unnests a struct",
		"SELECT max(n * id) FROM (SELECT id, row_number() OVER () AS n FROM b)":                                      "order of its table's rows",
		"SELECT (SELECT sum(a.k)) FROM a":                                                                            "outer query",
		"SELECT count(*) FROM a ASOF JOIN b ON a.id >= b.id":                                                         "ASOF",
		"WITH RECURSIVE r AS (SELECT 1 AS n UNION SELECT k FROM a, r) FROM r":                                        "recursive",
		`SELECT sum("(k + 1)") FROM (SELECT k + 1 FROM a)`:                                                           "made up",
		"SELECT count(*) FROM (SELECT k, k, id AS k_1 FROM a) WHERE k_1 IS NULL":                                     "made up",
		"SELECT count(DISTINCT a) FROM a":                                                                            "as a value",
		"FROM (SELECT k, s FROM a) PIVOT (count(*) FOR s IN ('ant', 'bee'))":                                         "PIVOT",
		"SELECT count(*) FROM (SELECT k FROM a UNION ALL BY NAME SELECT s FROM b)":                                   "BY NAME",
	} {
		l.agree(c, sql)
		if plan := c.explain(sql); tierOf(plan) != "whole" || !strings.Contains(strings.SplitN(plan, "\n", 2)[0], reason) {
			t.Errorf("%s\n%s", sql, plan)
		}
	}
}

// One kernel on its own finds no row for the first query.
func TestScalarSubqueryInsideACorrelatedNotIn(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t/part-0.parquet", "FROM (VALUES (1, 10), (2, NULL)) AS t(k, v)")
	l.write("t/part-1.parquet", "FROM (VALUES (3, 3), (4, 40)) AS t(k, v)")
	const sql = "SELECT k FROM t AS o WHERE k NOT IN (SELECT v FROM t WHERE k >= (%s) AND t.k = o.k) ORDER BY k"
	for _, c := range []*client{serve(t, l.dir), startCluster(t, l, 2, spreadOut...).client()} {
		c.want(fmt.Sprintf(sql, "SELECT k FROM t ORDER BY k LIMIT 1"), "1;4")
		c.want(fmt.Sprintf(sql, "SELECT min(k) FROM t"), "1;4")
		c.refuses(fmt.Sprintf(sql, "SELECT k FROM t"), "more than one row")
		c.refuses(fmt.Sprintf(sql, "random() - 1"), "may not call random()")
		c.want("WITH r AS (SELECT random() - 1 AS low) "+fmt.Sprintf(sql, "FROM r"), "1;4")
	}
}

// Each of these would double the planner's work at every step, if it followed the text.
func TestLongChainsArePlanned(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 3, 10)
	c := startCluster(t, l, 2, spreadOut...).client()
	columns, ctes := "SELECT id AS a, file AS b FROM t", "WITH c0 AS (SELECT id, count(*) AS n FROM t GROUP BY 1)"
	for i := range 30 {
		columns = "SELECT greatest(a, b) AS a, least(a, b) AS b FROM (" + columns + ")"
		ctes += fmt.Sprintf(", c%d AS MATERIALIZED (SELECT id, x.n FROM c%d AS x JOIN c%[2]d AS y USING (id))", i+1, i)
	}
	l.agreeSpread(c, "SELECT a, count(*) FROM ("+columns+") GROUP BY 1", ctes+" FROM c30")
}

func TestAverageOfEqualValuesIsThatValue(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i := range 2 {
		l.write(fmt.Sprintf("t/part-%d.parquet", i), `SELECT range % 300 AS g, (g / 100)::DECIMAL(10,2) AS price,
			price::DECIMAL(38,20) AS wide, nullif(g, 7)::SMALLINT AS n FROM range(13500)`)
	}
	c := startCluster(t, l, 2, spreadOut...).client()
	l.agreeSpread(c, "SELECT g, avg(n), avg(wide), avg(price) FROM t GROUP BY ROLLUP (g)")
	c.want("SELECT count(*) FROM (SELECT g FROM t GROUP BY g HAVING avg(price) <> min(price) OR avg(n) <> min(n))", "0")
}

// The kernel's optimizer fails on this with a segment's statistics, but not with a file's.
func TestQueryThatFailsOnlyOnSegments(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.writeGeneratedTables()
	c := serve(t, l.dir)
	c.query("CALL system.warm('a')")
	c.query("CALL system.warm('c')")
	const sql = `SELECT x.t FROM (SELECT t, sum(v) OVER (PARTITION BY k, v) AS total FROM a) AS x
		LEFT JOIN (SELECT t, max(k) AS k FROM a GROUP BY t) AS y ON x.t = y.t AND false FULL JOIN c ON -y.k + 0 = c.v WHERE c.id <> x.total`
	if _, source := c.reads(func() { l.agree(c, sql) }); source == 0 {
		t.Error("the kernel no longer fails on the segments, so this tests nothing")
	}
}

func TestTopRowsOfPartsOfSegments(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 4, 500)
	for _, workers := range []string{"--workers=1", "--workers=3"} {
		c := serve(t, l.dir, workers, "--divide-size=0")
		c.query("CALL system.warm('t')")
		l.agree(c, "FROM t ORDER BY id DESC LIMIT 3", "FROM t WHERE file <> 1 ORDER BY text LIMIT 3",
			"FROM t WHERE file = 2 LIMIT 3 OFFSET 400", "FROM t WHERE file = 2 LIMIT 100 OFFSET 300", "SELECT count(text) FROM (FROM t WHERE file = 2 USING SAMPLE 0 ROWS)")
	}
}

func TestValuesThatVaryAreComputedOnce(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 9, 100)
	c := startCluster(t, l, 3, "ROOST_DIVIDE_SIZE=0").client()
	for sql, want := range map[string]string{
		"SELECT count(DISTINCT r) FROM (SELECT (SELECT random()) AS r FROM t)":                                                 "1",
		"SELECT count(DISTINCT r) FROM t, (SELECT random() AS r)":                                                              "1",
		"SELECT count(*) FROM t WHERE id IN (SELECT id FROM t ORDER BY random() LIMIT 50)":                                     "50",
		"SELECT count(*) FROM t WHERE id IN (SELECT any_value(id) FROM t GROUP BY id % 50)":                                    "50",
		"WITH c AS (SELECT id, random() AS r FROM t) SELECT count(*) FROM c AS x JOIN c AS y USING (id, r)":                    "900",
		"SELECT count(*) FROM (SELECT (random() * 1e6)::INT AS r FROM t) LEFT JOIN (SELECT DISTINCT id FROM t) AS u ON r = id": "900",
	} {
		for range 3 {
			c.want(sql, want)
		}
	}
}

func TestDynamicFilterPrunesSplits(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for day := range 12 {
		l.write(fmt.Sprintf("sales/day=2024-01-%02d/part.parquet", day+1), "SELECT range AS amount FROM range(1000)")
	}
	l.write("days/part.parquet", "SELECT DATE '2024-01-01' + range::INT AS day, range % 7 AS weekday FROM range(14)")
	c := startCluster(t, l, 2, "ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=4KB").client()
	for _, sql := range []string{
		"SELECT sum(amount) FROM sales JOIN days USING (day) WHERE weekday = 3",
		"SELECT sum(amount) FROM sales WHERE day IN (SELECT day FROM days WHERE weekday = 3)",
		"SELECT day, sum(amount) FROM days LEFT JOIN sales USING (day) WHERE weekday = 3 GROUP BY 1",
	} {
		l.agree(c, sql)
		if plan := c.explain("ANALYZE " + sql); !strings.Contains(plan, "dynamic filters pruned 10 of 12 splits of roost.main.sales") {
			t.Errorf("%s\n%s", sql, plan)
		}
	}
	l.agreeSpread(c, "SELECT sum(amount) FROM sales LEFT JOIN (FROM days WHERE weekday = 3) USING (day)",
		"SELECT sum(amount) FROM sales ANTI JOIN (FROM days WHERE weekday = 3) USING (day)",
		"SELECT count(*) FROM sales JOIN days USING (day) WHERE weekday + 1 = 0")
}

func TestExplain(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 8, 1000)
	c := startCluster(t, l, 2, spreadOut...).client()
	sql := "SELECT text, count(*) FROM t WHERE id >= 2000 GROUP BY 1"
	contains := func(plan string, patterns ...string) {
		t.Helper()
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).MatchString(plan) {
				t.Errorf("no %q in\n%s", pattern, plan)
			}
		}
	}
	if cache, source := c.reads(func() {
		contains(c.explain(sql), "^Tier: partitioned\nStage 1, on each worker", "6 splits kept, 2 pruned, 6,000 rows", `filter id >= 2000 \(about 6,000 rows\)`)
	}); cache+source > 0 {
		t.Error("EXPLAIN ran the query")
	}
	c.query("CALL system.warm('t')")
	contains(c.explain("ANALYZE "+sql), `worker \S+: [\d.]+ ms after [\d.]+ ms in the queue, [\d,]+ rows, \d+ KiB`,
		`read roost.main.t: \d,000 rows, \d+ KiB, \d splits from the cache and 0 from the source`, `fetched stage 1: [\d,]+ rows`)
	contains(c.explain("FROM t LIMIT 3"), "^Tier: whole, because it stops at its LIMIT")

	parameter, _, err := array.RecordFromJSON(memory.DefaultAllocator, c.query("SELECT 1::BIGINT AS p").Schema, strings.NewReader(`[{"p": 7000}]`))
	check(t, err)
	defer parameter.Release()
	contains(textOf(must(c.tryWith("EXPLAIN SELECT count(*) FROM t WHERE id >= ?", parameter))), "1 splits kept, 7 pruned")
	c.refuses("EXPLAIN", "a query must follow")
	c.refuses("EXPLAIN CALL system.status()", "a query must follow")
	c.refuses("EXPLAIN\nSELECT FROM FROM", "line 2")
	c.refuses("EXPLAIN ANALYZE FROM read_text('/etc/hostname')", "not allowed")
	c.refuses("EXPLAIN SELECT nothing FROM t", "nothing")
}

func TestStatistics(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	for i := range 4 {
		l.write(fmt.Sprintf("t/part-%d.parquet", i), fmt.Sprintf(`SELECT range AS id, nullif(range %% 4, 0) AS k, 'w' || range %% 500 AS word,
			range / 2 AS f, DATE '2020-01-01' + (range %% 10)::INT AS day, [range] AS list FROM range(%d, %d)`, i*5000, (i+1)*5000))
	}
	c := startCluster(t, l, 2, spreadOut...)
	client := c.client()
	// figures returns a column of SHOW STATS, by the name of the table's column.
	figures := func(subject string, position int) map[string]string {
		byName := map[string]string{}
		for row := range strings.SplitSeq(textOf(client.query("SHOW STATS FOR "+subject)), ";") {
			values := strings.Split(row, ",")
			byName[values[0]] = values[position]
		}
		return byName
	}
	const distinct, nulls, rows, low, high = 2, 3, 4, 5, 6
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	near := func(got string, want float64) {
		t.Helper()
		if math.Abs(float64(number(got))/want-1) > 0.25 {
			t.Errorf("got %s, want about %g", got, want)
		}
	}
	want(figures("t", rows)["NULL"], "20000")
	want(figures("t", distinct)["word"], "NULL")
	want(figures("main.t", low)["day"]+" "+figures("t", high)["day"], "2020-01-01 2020-01-10")

	client.want("ANALYZE t", "roost.main.t,20000")
	c.coordinator.Kill()
	c.coordinator = start(t, c.env, "coordinator", l.dir, "--listen", c.coordinator.Address())
	client = c.client()
	want(figures("t", distinct)["k"]+" "+figures("t", nulls)["k"]+" "+figures("t", high)["f"], "3 0.25 9999.5")
	near(figures("t", distinct)["word"], 500)
	near(figures("t", distinct)["list"], 20000)
	near(figures("(FROM t WHERE word = 'w7')", rows)["NULL"], 40)
	near(figures("(SELECT word, count(*) FROM t GROUP BY 1)", rows)["NULL"], 500)
	near(figures("(FROM t AS a JOIN t AS b USING (word))", rows)["NULL"], 800000)
	want(figures("(FROM t WHERE id < 100)", high)["id"], "99")

	client.refuses("ANALYZE", "name of one table")
	client.refuses("ANALYZE t, t", "name of one table")
	client.refuses("SHOW STATS FOR u", `"u"`)
	client.refuses("SHOW STATS FOR (FROM t USING SAMPLE 3)", "no estimates", "sample")
}
