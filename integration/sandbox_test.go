package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/fileversion"
)

func TestQueriesReachOnlyTheCatalog(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t/x.parquet", "SELECT 1 AS i")
	l.write("_hidden/p.parquet", "SELECT 'private' AS s")
	hidden, data := l.path("_hidden/p.parquet"), l.path("t/x.parquet")
	before := must(fileversion.Stat(data)).Version
	client := serve(t, l.dir)

	for sql, why := range map[string]string{
		"WITH a AS (COPY (SELECT 99) TO '" + data + "') FROM a":                                   "COPY is not allowed",
		"WITH a AS (COPY t TO '" + l.path("new.parquet") + "') SELECT 1":                          "COPY is not allowed",
		"WITH a AS (INSERT INTO t VALUES (1) RETURNING *) FROM a":                                 "INSERT is not allowed",
		"FROM (WITH a AS (DELETE FROM t RETURNING *) FROM a)":                                     "DELETE is not allowed",
		"COPY t TO '" + data + "'":                                                                "not supported",
		"ATTACH '" + l.path("x.db") + "'":                                                         "not supported",
		"SET search_path = 'x'":                                                                   "not found",
		"SET VARIABLE context = 1":                                                                "Parser Error",
		"CALL dbgen(sf = 0)":                                                                      "no procedure",
		"CALL system.status(); COPY t TO '" + data + "'":                                          "not supported",
		"CALL system.warm('t; FROM read_text(''" + hidden + "'')')":                               "not found",
		"FROM '" + hidden + "'":                                                                   "not found",
		`FROM "` + hidden + `"`:                                                                   "not found",
		`FROM "` + strings.TrimSuffix(hidden, ".parquet") + `".parquet`:                           "not found",
		"DESCRIBE '" + hidden + "'":                                                               "not found",
		"SUMMARIZE '" + hidden + "'":                                                              "not found",
		fmt.Sprintf(`WITH "%s" AS (FROM "%[1]s") FROM "%[1]s"`, hidden):                           "not found",
		fmt.Sprintf(`FROM (WITH "%s" AS (SELECT 1) SELECT 1), "%[1]s"`, hidden):                   "not found",
		fmt.Sprintf(`WITH RECURSIVE "%s" AS (FROM "%[1]s" UNION SELECT '') FROM "%[1]s"`, hidden): "not found",
		"FROM t PIVOT (max((FROM '" + hidden + "')) FOR i IN (1))":                                "not found",
		"SELECT * REPLACE ((FROM '" + hidden + "') AS i) FROM t":                                  "not found",
		"FROM _hidden":                           "not found",
		"FROM duckdb_views":                      "not found",
		"FROM pg_views":                          "not found",
		"FROM sqlite_master":                     "not found",
		"FROM information_schema.character_sets": "not found",
		"FROM (SHOW ALL TABLES)":                 "not supported",
		"SELECT rowid FROM t":                    "not found",
		"SELECT filename FROM t":                 "not found",
		"SELECT ('sq').nextval()":                "not allowed",
		"SELECT system.main.stats(i) FROM t":     "not allowed",
		"FROM t ORDER BY (SELECT sum(i) OVER (ORDER BY sleep_ms(1)))": "not allowed",
	} {
		client.refuses(sql, why)
	}
	for name := range strings.FieldsSeq(`read_text read_blob read_parquet read_csv read_json glob read_duckdb query query_table
		json_execute_serialized_sql histogram histogram_values pragma_storage_info duckdb_table_sample duckdb_settings duckdb_tables
		duckdb_views sql_auto_complete dbgen dsdgen checkpoint force_checkpoint truncate_duckdb_logs parquet_metadata sniff_csv
		which_secret seq_scan arrow_scan enable_logging enable_profiling create_external_resource`) {
		client.refuses(fmt.Sprintf("FROM %s('%s')", name, hidden), "not allowed")
	}
	for name := range strings.FieldsSeq(`nextval setval currval setseed write_log sleep_ms pg_sleep current_setting stats json_serialize_plan
		pg_get_viewdef get_block_size getvariable current_query in_search_path current_schemas pg_get_constraintdef format_type`) {
		client.refuses(fmt.Sprintf("SELECT %s('x')", name), "not allowed")
	}
	if must(fileversion.Stat(data)).Version != before || len(must(os.ReadDir(l.dir))) != 2 {
		t.Error("the lake was written to")
	}
	client.want("FROM t", "1")
}

func TestBadInputLeavesTheServerRunning(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.write("t/x.parquet", "SELECT 1 AS i")
	l.write("extreme/x.parquet", "SELECT 1::DECIMAL(38,0) AS d", "COMPRESSION uncompressed", "DICTIONARY_SIZE_LIMIT 0")
	// No SQL can write -2^127 as a DECIMAL(38,0), so it is patched in.
	one, lowest := strings.Repeat("\x00", 15)+"\x01", "\x80"+strings.Repeat("\x00", 15)
	check(t, os.WriteFile(l.path("extreme/x.parquet"), []byte(strings.ReplaceAll(string(must(os.ReadFile(l.path("extreme/x.parquet")))), one, lowest)), 0o600))
	client := serve(t, l.dir, "--memory", "500MB")
	n := strings.Repeat
	nest := func(open, core, end string, depth int) string { return n(open, depth) + core + n(end, depth) }

	for _, c := range []struct{ sql, why string }{
		{" -- nothing", "one statement"},
		{"SELEC 1", `syntax error at or near "SELEC" (line 1, column 1)`},
		{"SELECT nope FROM t", `"nope" not found`},
		{"SELECT dd FROM extreme", `Candidate bindings: "d"`},
		{"SELECT uppr('a')", `did you mean "upper"`},
		{"SELECT 'a\x00b'", "NUL"},
		{"SELECT 'x'::INTEGER", "Could not convert"},
		{"SELECT $1", "1 parameters, but 0 values"},
		{nest("select * from (", "select 1", ")", 100_000), "tokens"},
		{"select " + n("(", 4000), "deep"},
		{"select " + nest("(", "1", ")", 10_000), "deep"},
		{"select " + n("[", 900), "deep"},
		{"select\u00a0$a$'$a$, " + nest("(", "1", ")", 150), "deep"},
		{"select case '" + n("x", 100_000) + "'" + n(" when '' then 1", 500) + " end", "CASE"},
		{"select 1 from t group by cube ('" + n("x", 100_000) + "' || i, i + 1, i + 2, i + 3, i + 4, i + 5, i + 6, i + 7, i + 8, i + 9, i)", "written out"},
		{"select repeat(repeat('x', 10000), 30000)", "repeat() may not build"},
		{"select range(DATE '2000-01-01', TIMESTAMP '2001-01-01', INTERVAL 1 MILLISECOND)", "range() may not build"},
		{"select " + nest("nullif(", "i", ", 2)", 17) + " from t", "copies"},
		{"select " + nest("case ", "i", " when 1 then 1 when 2 then 2 end", 40) + " from t", "CASE"},
		{"select " + nest("case when true then ", "1", " end", 100_000), "tokens"},
		{"select " + nest("case when true then ", "1", " end", 5000), "depth"},
		{"select " + nest("(select ", "1", ")", 100_000), "tokens"},
		{"select " + nest("abs(", "1", ")", 100_000), "tokens"},
		{"select " + n("not ", 40_000) + "true", "depth"},
		{"from t where i = len(range(200000000))", "range() may not build"},
		{"select repeat('x', 1000000000 + i) from t", "repeat() may not build"},
		{"from t where i = 0" + n(" or i = 1", 10_000), "ANDs and ORs"},
		{"from t where i = 0" + n(" or i = 1", 100_000), "tokens"},
		{"select 1" + n(" union all select 1", 4000), "set operations"},
		{"from t where i in (1" + n(",1", 100_000) + ")", "tokens"},
		{"values (1)" + n(",(1)", 500_000), "tokens"},
		{"select '" + n("x", 10<<20) + "'", "longer than"},
		{"select v::timestamp_s from (values (timestamp_ms '294247-01-10 04:00:54.775')) t(v)", "Error"},
		{"select d::varchar from extreme", "Error"},
		{"select 170141183460469231731687303715884105727::HUGEINT", "DECIMAL(38,0)"},
		{"select to_hours(3000000)", "292 years"},
		{"select {'a': [NULL, -to_hours(3000000)]}", "292 years"},
		{"select (1, map {1: array_value(to_hours(3000000))})", "292 years"},
		{"select list(range) from range(200000000)", "Out of Memory"},
	} {
		client.refuses(c.sql, c.why)
		client.want("FROM t", "1")
	}
	client.want("from t where i in (1"+n(",2", 16_000)+")", "1")
	client.want("select "+nest("(", "i", ")", 90)+n(" + i", 300)+" from t", "301")
}
