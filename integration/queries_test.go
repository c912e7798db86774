package integration

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNamesBindAsOnOneKernel(t *testing.T) {
	l := newLake(t)
	l.write("t/1.parquet", `SELECT range AS a, range % 3 AS b, 'u' || range AS "user", {'current_date': range} AS s FROM range(10)`)
	l.write("u/1.parquet", "SELECT range AS a, range AS c, range + 1 AS b FROM range(5)")
	client := serve(t, l.dir)
	queries := []string{
		"SELECT c FROM t NATURAL JOIN u",
		"SELECT a FROM t WHERE EXISTS (FROM u WHERE b = 5 AND c = t.a)",
		"SELECT (SELECT max(a) FROM u), a + (SELECT min(main.u.c) FROM main.u) FROM t",
		"SELECT to_json(x) FROM (SELECT (SELECT max(a) FROM u)) x",
		"SELECT t, t.s.current_date, user FROM t",
		"SELECT current_date FROM (SELECT unnest(s) FROM t)",
		"SELECT main.t.a, #2, COLUMNS('^[ab]$') + (SELECT 1 FROM u LIMIT 1) FROM main.t",
		"WITH t AS (SELECT a + 1 AS a FROM t), v AS (FROM t) SELECT (SELECT sum(a) FROM t), a FROM v",
		"WITH RECURSIVE u AS (SELECT a FROM u UNION SELECT a * 2 FROM u WHERE a < 20) FROM u",
		"WITH unused AS (FROM u) SELECT a FROM t",
		"SELECT x, y FROM t AS r(x, y) WHERE y = 1",
		"SELECT a, b, grouping() AS g, count(*) FROM u GROUP BY ROLLUP (a), ROLLUP (b)",
		"SELECT unnest(range(a)), repeat('x', b), lpad(user, a::INTEGER, '.') FROM t",
		"SELECT range(DATE '2000-01-01' + a::INTEGER, '2000-01-09', INTERVAL 2 DAY), range(a, 0, -2), repeat([a], b), repeat('a'::BLOB, b) FROM t",
		"SELECT u.to_json(), (SELECT count(*) FROM t WHERE t.a < c) FROM u",
		"SELECT (SELECT greatest(*COLUMNS(u.*)) FROM (SELECT 1)), (SELECT #1 FROM t LIMIT 1) FROM u",
		"SELECT a FROM u ORDER BY COLUMNS('c') DESC LIMIT 2",
		"SELECT s.* FROM t",
		"SELECT count(*) FROM t JOIN u USING (b)",
		`SELECT "0" FROM u PIVOT (count(*) FOR b IN (0, 1))`,
		"SELECT a AS b FROM u WHERE b = 1",
		"FROM t ASOF JOIN u USING (b) WHERE c < 0",
		"FROM (SELECT a, b FROM t) PIVOT (sum(a) FOR b IN (0, 1))",
		"FROM u UNPIVOT (v FOR k IN (a, c))",
		"SELECT count(*) FROM t, u",
		"FROM t WHERE false",
		"SELECT column_name, column_type FROM (DESCRIBE t)",
		"SELECT column_name, min, max FROM (SUMMARIZE u)",
	}
	l.settle()
	l.agree(client, queries...)
	client.awaitFills()
	l.agree(client, queries...)
}

func TestEveryWorkerSeesOneClock(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 1)
	client := startCluster(t, l, 3, "TZ=Asia/Tokyo").client()
	const clocks = "now(), current_timestamp, pg_catalog.now(), localtimestamp, current_time, ago(INTERVAL 1 DAY), current_user, current_schema"
	first := client.query("SELECT " + clocks + " FROM t").Rows
	for _, row := range first {
		if strings.Join(row, " ") != strings.Join(first[0], " ") {
			t.Errorf("one row has %v and another %v", first[0], row)
		}
	}
	if later := client.query("SELECT " + clocks + " FROM t").Rows; later[0][0] == first[0][0] {
		t.Error("the clock stood still")
	}
	client.want("SELECT TIMESTAMPTZ '2024-01-01 00:00'::VARCHAR, current_catalog, current_date = now()::DATE", "2024-01-01 00:00:00+00,roost,true")
}

func TestTypesThatArrowLacks(t *testing.T) {
	t.Parallel()
	serve(t, t.TempDir()).want(`SELECT sum(1), [1::UHUGEINT], 'b'::ENUM('a', 'b'), {'e': 'a'::ENUM('a')}, (1, 'a'::ENUM('a')), '101'::BIT,
		'12:00:00+02'::TIMETZ, 7::BIGNUM, {'a': 1}::VARIANT, NULL`,
		`1,["1"],b,{"e":"a"},{"element1":1,"element2":"a"},101,12:00:00+02,7,{"a":1},NULL`)
}

// A randomColumn makes values for a table and constants to compare them with.
type randomColumn struct {
	name  string
	value func(n string) string
}

var randomColumns = []randomColumn{
	{"i", func(n string) string { return "(" + n + ")::INTEGER" }},
	{"u", func(n string) string { return "((" + n + " + 50)::UBIGINT * 150000000000000000)" }},
	{"d", func(n string) string { return "((" + n + ") * 0.25)::DECIMAL(9,2)" }},
	{"w", func(n string) string { return "((" + n + ") * 100000000000000000000)::DECIMAL(30,2)" }},
	{"f", func(n string) string { return "(CASE WHEN " + n + " = 7 THEN 'NaN' ELSE (" + n + ") / 10 END)::FLOAT" }},
	{"s", func(n string) string {
		return "chr((CASE WHEN " + n + " > 0 THEN 1000 ELSE 110 END + " + n + ")::INTEGER)"
	}},
	{"day", func(n string) string { return "(DATE '1970-01-01' + (" + n + ")::INTEGER)" }},
	{"ms", func(n string) string { return "make_timestamp((" + n + ")::BIGINT * 1000)::TIMESTAMP_MS" }},
	{"ns", func(n string) string { return "make_timestamp_ns((" + n + ")::BIGINT)" }},
	{"tz", func(n string) string { return "to_timestamp(" + n + ")" }},
	{"b", func(n string) string { return "(" + n + " > 0)" }},
}

func randomCondition(random *rand.Rand, depth int) string {
	if depth > 0 && random.IntN(2) == 0 {
		operator := []string{" AND ", " OR ", " AND NOT "}[random.IntN(3)]
		return "(" + randomCondition(random, depth-1) + operator + randomCondition(random, depth-1) + ")"
	}
	column := randomColumns[random.IntN(len(randomColumns))]
	constant := func() string { return column.value(fmt.Sprint(random.IntN(60) - 30)) }
	switch random.IntN(8) {
	case 0:
		return column.name + []string{" IS NULL", " IS NOT NULL"}[random.IntN(2)]
	case 1:
		return column.name + " IN (" + constant() + ", " + constant() + ")"
	case 2:
		return column.name + " BETWEEN " + constant() + " AND " + constant()
	case 3:
		return fmt.Sprint("p", []string{" = ", " > ", " IS DISTINCT FROM "}[random.IntN(3)], random.IntN(3))
	}
	return column.name + []string{" = ", " <> ", " < ", " <= ", " > ", " >= ", " IS DISTINCT FROM "}[random.IntN(7)] + constant()
}

// Random filters on every type with statistics, over NULLs, duplicates, skew and
// empty files, find any split that is pruned, placed or cached wrongly.
func TestRandomQueriesEqualOneKernel(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(2027, 1))
	l := newLake(t)
	for file := range 16 {
		var items []string
		for _, column := range randomColumns {
			value := column.value(fmt.Sprintf("(range %% %d + %d)", 1+random.IntN(6), random.IntN(50)-25))
			switch random.IntN(8) {
			case 0:
				items = append(items, fmt.Sprintf("CASE WHEN range %% 3 > 0 THEN %s END AS %s", value, column.name))
			case 1:
				items = append(items, fmt.Sprintf("CASE WHEN range < 0 THEN %s END AS %s", value, column.name))
			case 2: // the file lacks the column
			default:
				items = append(items, value+" AS "+column.name)
			}
		}
		l.write(fmt.Sprintf("t/p=%d/%d.parquet", file%3, file),
			fmt.Sprintf("SELECT %d * 1000 + range AS id, %s FROM range(%d)", file, strings.Join(items, ", "), []int{0, 1, 7, 300}[random.IntN(4)]))
	}
	// Kept as a table, so that the oracle prunes by no Parquet statistics of its own.
	l.define()
	check(t, l.kernel.Exec(t.Context(), "ALTER VIEW t RENAME TO files; CREATE TABLE t AS FROM files"))
	l.settle()
	client := startCluster(t, l, 3).client()
	splits := number(client.query("CALL system.warm('t')").Rows[0][1])
	client.query("CALL system.flush('t')")

	shapes := []string{
		"SELECT * FROM t WHERE %s",
		"SELECT id, s FROM (SELECT * FROM t WHERE %s) WHERE id %% 2 = 0",
		"SELECT count(*), sum(id), min(f), max(f) FROM t WHERE %s",
		"SELECT p, count(i) FROM t WHERE id NOT IN (SELECT id FROM t WHERE %s) GROUP BY p",
		"SELECT a.id, b.id FROM (FROM t WHERE id %% 100 = 0) a LEFT JOIN (FROM t WHERE id %% 1000 < 3 AND %s) b USING (i)",
	}
	const rounds = 400
	cache, source := client.reads(func() {
		for round := range rounds {
			if round == rounds/2 {
				client.query("CALL system.warm('t')")
			}
			sql := fmt.Sprintf(shapes[random.IntN(len(shapes))], randomCondition(random, 2))
			if err := client.query(sql).Diff(must(l.answer(t.Context(), sql)), false); err != nil {
				t.Errorf("%s\n%v", sql, err)
			}
		}
	})
	if cache == 0 || source == 0 || cache+source > rounds*splits*9/10 {
		t.Errorf("of %d splits, %d came from the cache and %d from the source", rounds*splits, cache, source)
	}
}

// The kernel alone gets each of these wrong, once its statistics show that a side of a join is empty.
func TestJoinsThatKeepRowsBesideAnEmptySide(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("big/0.parquet", "SELECT range AS k, 9000000000000000000 AS v FROM range(100)")
	l.write("small/0.parquet", "SELECT range AS k, range AS v FROM range(3)")
	l.settle()
	for _, c := range []*client{serve(t, l.dir), serve(t, l.dir, "--workers=2", "--divide-size=0")} {
		c.query("CALL system.warm('big')")
		c.query("CALL system.warm('small')")
		for _, from := range []string{
			"big AS p LEFT JOIN small AS q ON p.k = q.k AND q.v > 100",
			"(FROM small WHERE v > 100) AS q RIGHT JOIN big AS p ON p.k < q.k",
			"range(1), big AS p FULL JOIN (FROM small WHERE v > 100) AS q USING (k)",
			"big AS p WHERE k > ALL (SELECT k FROM small WHERE v > 100)",
		} {
			c.want("SELECT count(*) FROM (SELECT p.v FROM "+from+" LIMIT 5)", "5")
			c.want("SELECT sum(p.v)::VARCHAR FROM "+from, "900000000000000000000")
			c.want("SELECT count(*) FROM small WHERE EXISTS (FROM "+from+")", "3")
		}
	}
}
