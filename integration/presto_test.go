package integration

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// asText is a query whose columns are the kernel's text for those of a SELECT list.
func asText(list string) string { return "SELECT COLUMNS(*)::VARCHAR FROM (SELECT " + list + ")" }

func TestPrestoFunctions(t *testing.T) {
	t.Parallel()
	c := serve(t, newLake(t).dir)
	for section := range strings.SplitSeq(strings.TrimSpace(prestoAnswers), "\n\n") {
		lines := strings.Split(section, "\n")
		t.Run(strings.TrimPrefix(lines[0], "# "), func(t *testing.T) {
			for i := 1; i < len(lines); i += 2 {
				want := strings.TrimPrefix(lines[i+1], "\t")
				if reason, fails := strings.CutPrefix(want, "fails: "); fails {
					c.in(t).refuses(asText(lines[i]), reason)
				} else {
					c.in(t).want(asText(lines[i]), want)
				}
			}
		})
	}
}

func TestPrestoFunctionsInTheDialect(t *testing.T) {
	t.Parallel()
	c := serve(t, newLake(t).dir)
	t.Run("what would differ from Presto is refused", func(t *testing.T) {
		for call, reason := range map[string]string{
			"from_unixtime(0, 'Asia/Tokyo')":                     "only be called as from_unixtime(seconds)",
			"approx_percentile(1, 2, 0.5)":                       "only be called as approx_percentile(x, fraction)",
			"transform([1], 2)":                                  "f is a lambda",
			"map_filter(MAP {1: 2}, k -> true)":                  "must have 2 parameters",
			"array_max(DISTINCT [1])":                            "not an aggregate",
			"_distinct([1])":                                     "does not exist",
			"date_format(now(), f) FROM (VALUES ('%Y')) AS t(f)": "must be a string in quotes",
			"date_format(now(), '100%')":                         "ends in %",
			"format_datetime(now(), 'yyyy z')":                   "z is not supported",
			"format_datetime(now(), 'yyyy ''at')":                "not closed",
			"parse_datetime('20', 'yy')":                         "printed but not read",
			"date_parse('13 AM', '%H %p')":                       "AM or PM",
			"date_parse('1 Feb', '%m %b')":                       "a field twice",
			"date_parse('Mon 2020-02-29', '%a %Y-%m-%d')":        "is not a Mon",
			"json_extract_scalar('[1]', '$[*]')":                 "the JSON path $[*] is not",
			"json_extract_scalar('[1]', '$[-1]')":                "the JSON path $[-1] is not",
			"regexp_split('ab', 'x*')":                           "matched an empty string",
			"bitwise_left_shift(1, -1)":                          "negative",
			`from_utf8('\xFF'::BLOB)`:                            "UTF",
		} {
			c.in(t).refuses("SELECT "+call, reason)
		}
	})
	t.Run("the kernel's forms of shared names stay", func(t *testing.T) {
		c.in(t).want(asText(`reduce([1, 2], lambda a, b: a + b), filter([5, 6], lambda x, i: i = 2), s.replace('a', 'b'), bit_count(3),
			date_add(DATE '2020-01-01', 1), strpos(s, 'a'), '{"a": 1}'::JSON -> 'a' FROM (SELECT 'aa' AS s)`), "3,[6],bb,2,2020-01-02,1,1")
	})
	t.Run("names and scopes", func(t *testing.T) {
		c := c.in(t)
		c.want(asText(`transform(['{"a": 7}'::JSON], x -> x -> 'a'), transform([1], lambda x: x + 1), a.array_max() FROM (SELECT [1, 3] AS a)`), "[7],[2],3")
		// These columns are named like the variables of the definitions.
		c.want(asText("map_filter(MAP {1: 2}, (k, v) -> v = e), array_remove([1, 2], x) FROM (SELECT 2 AS e, 1 AS x)"), "{1=2},[2]")
		c.want(asText("array_remove([1, 2], (SELECT 1)), array_max([sum(range), 1]) FROM range(4)"), "[2],6")
		c.want("SELECT array_max([range % 2]), count(*) FROM range(3) GROUP BY array_max([range % 2]) ORDER BY 1", "0,2;1,1")
		if name := c.query("SELECT bitwise_and(1, 2)").Schema.Field(0).Name; name != "bitwise_and(1, 2)" {
			t.Errorf("the column is called %s", name)
		}
	})
	t.Run("an argument is computed once", func(t *testing.T) {
		c := c.in(t)
		c.want("SELECT count(array_max([CASE WHEN random() < 0.5 THEN 1 END, 0]) = 0 OR NULL) FROM range(1000)", "0")
		c.want("SELECT "+strings.Repeat("array_max([", 40)+"range"+strings.Repeat("])", 40)+" FROM range(7, 8)", "7")
	})
	t.Run("long lists take linear room", func(t *testing.T) {
		c.in(t).want("SELECT cardinality(multimap_agg(range, 1)), len(ngrams(list(range), 2)) FROM range(50000)", "50000,49999")
	})
	t.Run("limits", func(t *testing.T) {
		c := c.in(t)
		c.refuses("SELECT "+strings.Repeat("transform([1], x -> ", 25)+"x"+strings.Repeat(")", 25), "nests lambdas too deeply")
		c.refuses("SELECT "+strings.Repeat("ip_prefix('::', 1), ", 1000), "with Presto's functions written out")
	})
	t.Run("parameters", func(t *testing.T) {
		text := arrow.Field{Name: "p", Type: arrow.BinaryTypes.String, Nullable: true}
		for sql, bound := range map[string]struct{ value, want string }{
			"SELECT date_format(DATE '2020-03-04', ?)":                {`"%e.%c."`, "4.3."},
			"SELECT format_datetime(DATE '2020-03-04', ?)":            {"null", "NULL"},
			"SELECT date_parse('2020', ?)::VARCHAR":                   {`"%Y"`, "2020-01-01 00:00:00"},
			"SELECT url_extract_host(?)":                              {`"http://example.com/"`, "example.com"},
			`SELECT json_extract_scalar('{"a": 1}', ?)`:               {`"$.a"`, "1"},
			"SELECT array_join(transform(['a'], x -> x || $1), $1)":   {`"b"`, "ab"},
			"SELECT array_join(array_remove(['a', 'b', 'c'], ?), '')": {`"b"`, "ac"},
		} {
			row, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{text}, nil), strings.NewReader(`[{"p": `+bound.value+`}]`))
			check(t, err)
			if got, err := c.tryWith(sql, row); err != nil || textOf(got) != bound.want {
				t.Errorf("%s gave %v, %v", sql, got, err)
			}
		}
	})
	t.Run("the session's time zone", func(t *testing.T) {
		c := connect(t, c.location, nil)
		c.setOption("time_zone", "America/St_Johns")
		c.want(asText("from_unixtime(0), to_unixtime(TIMESTAMP '1970-01-01'), to_iso8601(from_iso8601_timestamp('2020-07-01T12:00Z')), format_datetime(TIMESTAMP '2020-01-01', 'HH Z')"),
			"1969-12-31 20:30:00,12600.0,2020-07-01T09:30:00.000-02:30,00 -0330")
	})
}

func TestPrestoFunctionsOnACluster(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 6, 1000)
	l.settle()
	servers := startCluster(t, l, 3, spreadOut...)
	c := servers.client().withoutReuse()

	t.Run("plans are spread", func(t *testing.T) {
		for list, want := range map[string]string{
			"approx_distinct(file), approx_distinct(file) FILTER (id < 2000), approx_distinct(DISTINCT file), approx_distinct(id, 0.01), every(id < 6000), bitwise_or_agg(file) FROM t":    "6,2,6,6000,true,7",
			"approx_percentile(DISTINCT file, 1), approx_percentile(file, [0, 1]), approx_most_frequent(2, least(file, 2), 9)[2] FROM t":                                                   "5,[0, 5],4000",
			"array_sort(set_agg(file)), map_agg(id, file)[4321], len(multimap_agg(file, id)[2]), map_union_sum(MAP {file: 1})[3], len(set_union([id % 7, 9])) FROM t":                      "[0, 1, 2, 3, 4, 5],4,1000,1000,8",
			"date_format(from_unixtime(id * 30), '%d') AS day, count(*) FROM t GROUP BY 1 ORDER BY 1":                                                                                      "01,2880;02,2880;03,240",
			"url_extract_parameter('/?f=' || file, 'f'), reduce(sequence(1, 3), id, (s, x) -> s + x, s -> s) FROM t WHERE any_match([4000], x -> x = id)":                                  "4,4006",
			"count(*) FROM t AS a JOIN t AS b ON a.id = bitwise_xor(b.id, 1) AND is_subnet_of('10.0.0.0/23', '10.0.' || a.file || '.1')":                                                   "2000",
			"min(n), max(m) FROM (SELECT approx_distinct(file) OVER (PARTITION BY id % 5) AS n, cardinality(map_agg(file, id) OVER (PARTITION BY id % 5)) AS m FROM t WHERE id % 100 < 5)": "6,6",
		} {
			c.in(t).want(asText(list), want)
			if plan := c.explain("SELECT " + list); tierOf(plan) == "whole" {
				t.Errorf("%s\n%s", list, plan)
			}
		}
	})
	t.Run("sketches are merged", func(t *testing.T) {
		const sql = "SELECT approx_distinct(id), approx_percentile(id, 0.9e0) FROM t"
		row := c.query(sql).Rows[0]
		if math.Abs(float64(number(row[0])-6000)) > 600 || math.Abs(float64(number(row[1])-5400)) > 60 {
			t.Errorf("got %v", row)
		}
		if plan := c.explain(sql); !strings.Contains(plan, "combine_aggr(approx_count_distinct") || !strings.Contains(plan, "combine_aggr(approx_quantile") {
			t.Errorf("the states do not travel:\n%s", plan)
		}
	})
	t.Run("writes and views", func(t *testing.T) {
		c := servers.client().in(t)
		c.exec(
			"CREATE TABLE hits (url VARCHAR, host VARCHAR DEFAULT url_extract_host('//none'), seen BIGINT)",
			"INSERT INTO hits (url, seen) SELECT 'http://h' || file || '/', to_unixtime(date_add('day', id, DATE '1970-01-01')) FROM t WHERE id % 1000 = 1",
			"UPDATE hits SET host = url_extract_host(url) WHERE regexp_like(url, 'h[0-3]')",
			"DELETE FROM hits WHERE any_match(['h0', 'h1'], h -> h = host)",
			"CREATE VIEW days AS SELECT host, transform([seen], s -> date_format(from_unixtime(s), '%Y'))[1] AS year FROM hits",
			"CREATE MATERIALIZED VIEW hosts AS SELECT trail(host, 1) AS last, approx_distinct(url), set_agg(seen) FROM hits GROUP BY 1")
		c.want("FROM days ORDER BY year", "h2,1975;h3,1978;none,1980;none,1983")
		const sql = "SELECT approx_distinct(url) FROM hits GROUP BY trail(host, 1) ORDER BY 1"
		if plan := c.explain(sql); !strings.Contains(plan, "view roost.main.hosts") {
			t.Errorf("the view is not used:\n%s", plan)
		}
		c.want(sql, "1;1;2")
		c.refuses("UPDATE hits SET seen = approx_distinct(url)", "cannot call approx_distinct")
	})
	t.Run("results are reused unless random", func(t *testing.T) {
		bare := dial(t, c.location)
		const sql = "SELECT max(array_max([id, %s])) FROM t"
		wantCache(t, bare, "miss", fmt.Sprintf(sql, "1"))
		wantCache(t, bare, "hit", fmt.Sprintf(sql, "1"))
		for _, random := range []string{"rand()", "random(5)", "shuffle([1, 2])[1]"} {
			for range 2 {
				wantCache(t, bare, "miss", fmt.Sprintf(sql, random))
			}
		}
	})
}

// prestoAnswers has SELECT lists, each followed by its rows or by why it fails. Presto 0.284 gives
// the same values, in its own notation and order of map entries, and fails for the same lists.
const prestoAnswers = `
# Lambda
transform(ARRAY[1, NULL, 3], x -> x * 2)
	[2, NULL, 6]
transform(CAST(NULL AS INT ARRAY), x -> x)
	NULL
transform(ARRAY[ARRAY[1, 2], ARRAY[3]], x -> transform(x, x -> x + 1))
	[[2, 3], [4]]
filter(ARRAY[1, NULL, 3, 4], x -> x > 1 AND x < 4 OR x = 1)
	[1, 3]
reduce(ARRAY[1, 2, 3], 10, (s, x) -> s + x, s -> s * 2)
	32
reduce(ARRAY['a', 'bcd'], 0, (s, x) -> s + length(x), s -> s)
	4
reduce(filter(ARRAY[1], x -> false), 5, (s, x) -> s + x, s -> s)
	5
reduce(CAST(NULL AS INT ARRAY), 0, (s, x) -> s + x, s -> coalesce(s, 7))
	NULL
reduce(ARRAY[1, NULL], 0, (s, x) -> s + x, s -> coalesce(s, 7))
	7
any_match(ARRAY[1, NULL], x -> x = 1), any_match(ARRAY[1, NULL], x -> x = 2), any_match(ARRAY[1], x -> x = 2), any_match(ARRAY[], x -> true)
	true,NULL,false,false
all_match(ARRAY[1, NULL], x -> x = 1), all_match(ARRAY[1, NULL], x -> x = 2), all_match(ARRAY[1], x -> x = 1), all_match(ARRAY[], x -> false)
	NULL,false,true,true
none_match(ARRAY[1, NULL], x -> x = 1), none_match(ARRAY[1, NULL], x -> x = 2), none_match(ARRAY[], x -> true), none_match(CAST(NULL AS INT ARRAY), x -> true)
	false,NULL,true,NULL
find_first(ARRAY[1, 2, 3], x -> x > 1), find_first(ARRAY[1], x -> x > 1), find_first_index(ARRAY[NULL, 5, 6], x -> x > 1), find_first_index(ARRAY[1], x -> x > 1)
	2,NULL,2,NULL
find_first(ARRAY[1, NULL], x -> x IS NULL)
	fails: find_first() found NULL
zip_with(ARRAY[1, 2], ARRAY[10], (a, b) -> a + coalesce(b, 0)), zip_with(ARRAY[1], CAST(NULL AS INT ARRAY), (a, b) -> a)
	[11, 2],NULL
zip_with(ARRAY[1, 2], ARRAY[3, 4], (a, b) -> zip_with(ARRAY[a], ARRAY[b], (b, e) -> a * 100 + b * 10 + e))
	[[113], [224]]
array_max_by(ARRAY['a', 'bb', 'cc'], x -> length(x)), array_min_by(ARRAY['a', 'b', 'cc'], x -> length(x)), array_max_by(ARRAY[1, NULL], x -> x)
	cc,a,NULL
map_filter(MAP(ARRAY[1, 2, 3], ARRAY['a', NULL, 'c']), (k, v) -> v > 'a'), map_filter(MAP(ARRAY[1], ARRAY[2]), (k, v) -> false)
	{3=c},{}
transform_values(MAP(ARRAY[1, 2], ARRAY[10, NULL]), (k, v) -> k + v), transform_keys(MAP(ARRAY[1, 2], ARRAY[10, 20]), (k, v) -> k + v)
	{1=11, 2=NULL},{11=10, 22=20}
transform_keys(MAP(ARRAY[1, 2], ARRAY[10, 20]), (k, v) -> 1)
	fails: Map keys must be unique.
transform_keys(MAP(ARRAY[1], ARRAY[10]), (k, v) -> nullif(k, 1))
	fails: Map keys can not be NULL.
map_zip_with(MAP(ARRAY[1, 2], ARRAY[10, 20]), MAP(ARRAY[2, 3], ARRAY[1, 2]), (k, a, b) -> coalesce(a, 0) + coalesce(b, 0) + k)
	{1=11, 2=23, 3=5}
all_keys_match(MAP(ARRAY[1, 2], ARRAY[1, NULL]), k -> k > 1), any_keys_match(MAP(ARRAY[1, 2], ARRAY[1, NULL]), k -> k > 1), no_keys_match(MAP(ARRAY[1], ARRAY[2]), k -> k > 1)
	false,true,true
any_values_match(MAP(ARRAY[1, 2], ARRAY[1, NULL]), v -> v > 1), no_values_match(MAP(ARRAY[1], ARRAY[2]), v -> v > 1)
	NULL,false

# Array
array_max(ARRAY[1, 3, 2]), array_min(ARRAY['b', 'a']), array_max(ARRAY[1, NULL]), array_min(ARRAY[1, NULL]), array_max(ARRAY[]), array_max(NULL)
	3,a,NULL,NULL,NULL,NULL
array_sum(ARRAY[1, NULL, 2]), array_sum(CAST(ARRAY[] AS INT ARRAY)), array_sum(CAST(NULL AS INT ARRAY)), array_average(ARRAY[1, NULL, 2]), array_average(CAST(ARRAY[] AS INT ARRAY))
	3,0,NULL,1.5,NULL
array_sort_desc(ARRAY[1, NULL, 2]), array_top_n(ARRAY[1, NULL, 3, 2], 2), array_top_n(ARRAY[1], 0), array_top_n(ARRAY[1, NULL], 5)
	[2, 1, NULL],[3, 2],[],[1, NULL]
array_top_n(ARRAY[1], -1)
	fails: the number of elements to keep is negative
array_sort(shuffle(ARRAY[3, NULL, 1, 2]))
	[1, 2, 3, NULL]
slice(ARRAY[1, 2, 3, 4], 2, 2), slice(ARRAY[1, 2, 3, 4], -2, 9), slice(ARRAY[1, 2], 3, 1), slice(ARRAY[1, 2], -3, 2), slice(ARRAY[1, 2], 1, 0), slice(ARRAY[1], 1, NULL)
	[2, 3],[3, 4],[],[],[],NULL
slice(ARRAY[1], 0, 1)
	fails: slice() counts from 1 or -1, and its length cannot be negative
slice(ARRAY[1], 1, -1)
	fails: slice() counts from 1 or -1, and its length cannot be negative
trim_array(ARRAY[1, 2, 3], 1), trim_array(ARRAY[1, 2], 2), ngrams(ARRAY[1, 2, 3], 2), ngrams(ARRAY[1, 2], 3)
	[1, 2],[],[[1, 2], [2, 3]],[[1, 2]]
trim_array(ARRAY[1], 2)
	fails: trim_array() removes from 0 to all elements
remove_nulls(ARRAY[NULL, 1]), array_remove(ARRAY[1, NULL, 2, 1], 1), array_remove(ARRAY[1], NULL)
	[1],[NULL, 2],NULL
array_union(ARRAY[3, NULL, 3], ARRAY[1, NULL, 3]), array_union(ARRAY[1], NULL), array_except(ARRAY[3, NULL, 1, 3, 2], ARRAY[2]), array_except(ARRAY[NULL, 1], ARRAY[NULL])
	[3, NULL, 1],NULL,[3, NULL, 1],[1]
arrays_overlap(ARRAY[1, NULL], ARRAY[1]), arrays_overlap(ARRAY[1, NULL], ARRAY[2]), arrays_overlap(ARRAY[1], ARRAY[2]), arrays_overlap(ARRAY[1, NULL], ARRAY[])
	true,NULL,false,false
array_frequency(ARRAY['a', NULL, 'b', 'a']), array_frequency(CAST(ARRAY[NULL] AS INT ARRAY))
	{a=2, b=1},{}
array_sort(array_duplicates(ARRAY[3, NULL, 1, 2, 1, NULL, 3])), array_has_duplicates(ARRAY[1, NULL, NULL]), array_has_duplicates(ARRAY[1, NULL, 2])
	[1, 3, NULL],true,false
array_join(ARRAY[NULL, 1, NULL, 2], ', '), array_join(ARRAY['a', NULL, ''], '-', '?'), array_join(ARRAY[], '-'), array_join(ARRAY[1], NULL)
	1, 2,a-?-,,NULL
zip(ARRAY[1, 2], ARRAY[3]), zip(ARRAY[1], ARRAY[2], ARRAY[3]), zip(ARRAY[1], CAST(NULL AS INT ARRAY))
	[(1, 3), (2, NULL)],[(1, 2, 3)],NULL
sequence(1, 3), sequence(1, -1), sequence(2, 2), sequence(1, 8, 3), sequence(5, 0, -2), sequence(1, NULL), sequence(1, 10000)[10000]
	[1, 2, 3],[1, 0, -1],[2],[1, 4, 7],[5, 3, 1],NULL,10000
sequence(9223372036854775805, 9223372036854775807, 2), sequence(2147483640, 2147483647, 5)
	[9223372036854775805, 9223372036854775807],[2147483640, 2147483645]
sequence(DATE '2020-03-01', DATE '2020-02-28'), sequence(DATE '2020-01-31', DATE '2020-04-30', INTERVAL '1' MONTH)
	[2020-03-01, 2020-02-29, 2020-02-28],[2020-01-31, 2020-02-29, 2020-03-31, 2020-04-30]
transform(sequence(TIMESTAMP '2020-01-01 23:00:00', TIMESTAMP '2020-01-02 02:00:00', INTERVAL '90' MINUTE), t -> date_format(t, '%d.%H%i'))
	[01.2300, 02.0030, 02.0200]
sequence(1, 10001)
	fails: sequence() makes at most 10000 elements
sequence(0, 1000000000000, 2)
	fails: sequence() makes at most 10000 elements
sequence(1, 5, -1)
	fails: the step of sequence() must lead from its start to its stop
sequence(1, 5, 0)
	fails: the step of sequence() must lead from its start to its stop
sequence(DATE '2020-01-01', DATE '2020-01-02', INTERVAL '1' HOUR)
	fails: a sequence() of dates takes steps of whole days

# Map
map_remove_null_values(MAP(ARRAY[1, 2], ARRAY[NULL, 5])), map_subset(MAP(ARRAY[1, 2], ARRAY[NULL, 5]), ARRAY[1, 7]), map_normalize(MAP(ARRAY['a', 'b', 'c'], ARRAY[1e0, 3e0, NULL]))
	{2=5},{1=NULL},{a=0.25, b=0.75, c=NULL}
map_top_n(MAP(ARRAY[1, 2, 3], ARRAY[7, NULL, 5]), 2), map_top_n_keys(MAP(ARRAY[1, 2, 3], ARRAY[7, NULL, 5]), 2), map_top_n_values(MAP(ARRAY[1, 2, 3], ARRAY[7, NULL, 5]), 3)
	{1=7, 3=5},[3, 2],[7, 5, NULL]
map_top_n(MAP(ARRAY[1, 2, 3], ARRAY[5, 5, 1]), 1), map_top_n(MAP(ARRAY[3, 2, 1], ARRAY[5, 5, 1]), 1)
	{1=5},{3=5}
multimap_from_entries(ARRAY[(1, 'a'), (2, NULL), (1, 'c')])
	{1=[a, c], 2=[NULL]}
split_to_map('a=1,b=,', ',', '='), split_to_map('', ',', '='), split_to_multimap('a=1;b=2;a=3', ';', '=')
	{a=1, b=''},{},{a=[1, 3], b=[2]}
split_to_map('a=1,a=2', ',', '=')
	fails: Map keys must be unique.
split_to_map('a=1=2', ',', '=')
	fails: the delimiter between key and value must be in each entry once
split_to_map('a', ',', ',')
	fails: the two delimiters must differ, and not be empty

# Time
day_of_week(DATE '2021-01-03'), dow(DATE '2021-01-04'), day_of_month(TIMESTAMP '2021-01-03 10:00:00'), day_of_year(DATE '2020-12-31'), doy(DATE '2021-02-01')
	7,1,3,366,32
week_of_year(DATE '2021-01-03'), year_of_week(DATE '2021-01-03'), yow(DATE '2019-12-30'), last_day_of_month(TIMESTAMP '2020-02-03 10:00:00')
	53,2020,2020,2020-02-29
date_add('month', 1, DATE '2020-01-31'), date_add('WEEK', -1, DATE '2020-01-01'), date_add('quarter', 1, DATE '2020-11-30'), date_add('year', 1, DATE '2020-02-29'), date_add('day', NULL, DATE '2020-01-01')
	2020-02-29,2019-12-25,2021-02-28,2021-02-28,NULL
date_add('hour', 25, TIMESTAMP '2020-01-01 00:00:00'), date_add('millisecond', -1, TIMESTAMP '2020-01-01 00:00:00'), date_add('minute', 90, TIME '23:00:00'), date_add('second', 61, TIME '01:00:00')
	2020-01-02 01:00:00,2019-12-31 23:59:59.999,00:30:00,01:01:01
date_add('hour', 1, DATE '2020-01-01')
	fails: date_add() has no unit hour for a DATE
date_add('fortnight', 1, DATE '2020-01-01')
	fails: date_add() has no unit fortnight for a DATE
from_unixtime(1600000000), from_unixtime(1.2345), from_unixtime(-0.0005), from_unixtime(-1.5), from_unixtime(NULL)
	2020-09-13 12:26:40,1970-01-01 00:00:01.235,1970-01-01 00:00:00,1969-12-31 23:59:58.5,NULL
to_unixtime(TIMESTAMP '1970-01-02 00:00:00.250'), to_unixtime(DATE '1970-01-02'), to_unixtime(from_iso8601_timestamp('1970-01-01T05:30:01+05:30'))
	86400.25,86400.0,1.0
date_format(TIMESTAMP '2021-01-03 15:04:05.678', '%a %b %c %d %e %f %H %h %I %i %j %k %l %M %m %p %r %S %s %T %v %W %x %Y %y %% %q %%T')
	Sun Jan 1 03 3 678000 15 03 03 04 003 15 3 January 01 PM 03:04:05 PM 05 05 15:04:05 53 Sunday 2020 2021 21 % q %T
date_format(DATE '2021-01-03', '%Y-%m-%d %l%p'), date_format(CAST(NULL AS TIMESTAMP), '%Y'), date_format(DATE '2021-01-03', NULL), date_format(DATE '2021-01-03', 'it''s 100%%')
	2021-01-03 12AM,NULL,NULL,it's 100%
date_format(DATE '2021-01-03', '%U')
	fails: date_format() cannot take the format "%U": %U is not supported
format_datetime(TIMESTAMP '2021-01-03 15:04:05.678', 'yyyy YY M MM MMM MMMM d dd E EEEE e D DDD ww xxxx H HH h hh a m mm s ss SSS Z ZZ')
	2021 21 1 01 Jan January 3 03 Sun Sunday 7 3 003 53 2020 15 15 3 03 PM 4 04 5 05 678 +0000 +00:00
format_datetime(TIMESTAMP '2021-01-03 15:04:05', 'yyyy-MM-dd''T''HH ''o''''clock'' '''' %d')
	2021-01-03T15 o'clock ' %3
date_parse('2020-2-29 1:02:03', '%Y-%m-%d %H:%i:%s'), date_parse('20200229', '%Y%m%d'), date_parse('03:04', '%H:%i'), date_parse(NULL, '%Y'), date_parse('2020', NULL)
	2020-02-29 01:02:03,2020-02-29 00:00:00,1970-01-01 03:04:00,NULL,NULL
date_parse('69', '%y'), date_parse('70', '%y'), date_parse('12:30:00 am', '%r'), date_parse('12 PM', '%h %p'), date_parse('1.23456', '%s.%f'), date_parse('1.5', '%s.%f')
	2069-01-01 00:00:00,1970-01-01 00:00:00,1970-01-01 00:30:00,1970-01-01 12:00:00,1970-01-01 00:00:01.234,1970-01-01 00:00:01.5
date_parse('Sat, 29 february 2020', '%a, %d %M %Y'), date_parse('29/Feb/2020', '%d/%b/%Y')
	2020-02-29 00:00:00,2020-02-29 00:00:00
date_parse('2021-02-29', '%Y-%m-%d')
	fails: Date out of range: 2021-2-29
date_parse('2021-02-01 ', '%Y-%m-%d')
	fails: "2021-02-01 " is not a time in the format given
date_parse('24:00', '%H:%i')
	fails: "24:00" is not a time in the format given
date_parse('12', '%H%i')
	fails: "12" is not a time in the format given
try(date_parse('soon', '%Y'))
	NULL
to_iso8601(parse_datetime('2020-01-02 03:04:05.6', 'yyyy-MM-dd HH:mm:ss.SSS')), to_unixtime(parse_datetime('1970-01-01 00:00 -01:30', 'yyyy-MM-dd HH:mm Z'))
	2020-01-02T03:04:05.600Z,5400.0
to_iso8601(DATE '2020-01-02'), to_iso8601(TIMESTAMP '2020-01-02 03:04:05'), from_iso8601_date('2020-01-02'), from_iso8601_date('2020-03'), from_iso8601_date(NULL)
	2020-01-02,2020-01-02T03:04:05.000Z,2020-01-02,2020-03-01,NULL
to_iso8601(from_iso8601_timestamp('2020-01-02')), to_iso8601(from_iso8601_timestamp('2020-01-02T03:04:05.6789Z')), to_iso8601(from_iso8601_timestamp('2020-01-02T03'))
	2020-01-02T00:00:00.000Z,2020-01-02T03:04:05.678Z,2020-01-02T03:00:00.000Z
from_iso8601_date('2020-01-02T03:04')
	fails: "2020-01-02T03:04" is not a time in the format given
from_iso8601_timestamp('2020-01-02 03:04:05')
	fails: "2020-01-02 03:04:05" is not a time in the format given
to_unixtime(TIMESTAMP '1970-01-01 00:00:00' + parse_duration('1.5 h')), to_unixtime(TIMESTAMP '1970-01-01 00:00:00' + parse_duration('1500us')), parse_duration(NULL)
	5400.0,0.002,NULL
parse_duration('1 week')
	fails: parse_duration() takes a number and one of ns, us, ms, s, m, h and d

# JSON
json_extract_scalar('{"a": {"b": [1, "x\"y"]}}', '$.a.b[1]'), json_extract_scalar('{"a b": true}', '$["a b"]'), json_extract_scalar('{"a/~": 1}', '$[''a/~'']'), json_extract_scalar('7', '$')
	x"y,true,1,7
json_extract_scalar('{"a": [1]}', '$.a'), json_extract_scalar('{"a": null}', '$.a'), json_extract_scalar('{}', '$.a'), json_extract_scalar('not json', '$.a'), json_extract_scalar('{}', NULL)
	NULL,NULL,NULL,NULL,NULL
json_extract_scalar('{"s": "1 \" 2", "a": 1.50}', '$.a'), json_extract_scalar('[1e2, "3"]', '$[0]'), json_extract_scalar('[123456789012345678901234567890]', '$[0]'), json_extract_scalar('[-0]', '$[0]')
	1.50,1e2,123456789012345678901234567890,-0
json_extract_scalar('[5, 6]', '$.1'), json_extract_scalar('{"1": 5}', '$[1]'), json_extract_scalar(json_parse('{"k": "v"}'), '$.' || 'k')
	6,5,v
json_size('{"a": [1, [2, 3]]}', '$.a'), json_size('{"a": 1, "b": 2}', '$'), json_size('{"a": null}', '$.a'), json_size('{}', '$.a'), json_size('x', '$')
	2,2,0,NULL,NULL
json_format(json_parse('{"b": 1.50, "a": [true, null]}')), json_format(json_extract('{"a": {"z": 1, "b": 2}}', '$.a')), is_json_scalar('null'), is_json_scalar('[1]')
	{"a":[true,null],"b":1.5},{"z":1,"b":2},true,false
json_parse('{"a"')
	fails: Malformed JSON
json_array_contains('[1, "2"]', 1), json_array_contains('[1, "2"]', 2), json_array_contains('[1, "2"]', '2'), json_array_contains('[1.0]', 1), json_array_contains('[1.50]', 1.5), json_array_contains('[true]', true)
	true,false,true,false,true,true
json_array_contains('{}', 1), json_array_contains('x', 1), json_array_contains('[null, [1]]', 1), json_array_contains('[]', 1)
	NULL,NULL,false,false

# String
codepoint('é'), length(normalize('e' || chr(769))), trail('abcé', 2), trail('ab', 5), replace('banana', 'an')
	233,1,cé,ab,ba
codepoint(CAST('ab' AS VARCHAR))
	fails: codepoint() takes one character
replace_first('a.b.c', '.', '$0'), replace_first('abc', 'x', 'y'), replace_first('abc', '', 'y'), replace_first('abc', 'x', NULL)
	a$0b.c,abc,yabc,NULL
strpos('aaa', 'aa', 2), strpos('aaa', 'aa', 3), strrpos('baba', 'b'), strrpos('aaa', 'aa', 2), strrpos('abc', 'x'), strrpos('abc', ''), strrpos(NULL, 'a')
	2,0,3,1,0,1,NULL
strpos('a', 'a', 0)
	fails: instances of a substring are counted from 1
levenshtein_distance('kitten', 'sitting'), levenshtein_distance('café', 'cafe'), levenshtein_distance('', '日本'), hamming_distance('日本a', '日木b'), hamming_distance('', ''), hamming_distance('a', NULL)
	3,1,2,2,0,NULL
hamming_distance('a', 'ab')
	fails: hamming_distance() takes strings of one length
regexp_like('a1b', '\d'), regexp_like('ab', '^b'), regexp_like(NULL, 'a'), regexp_split('1a2bb3c', '[a-z]+'), regexp_split('a', NULL)
	true,false,NULL,[1, 2, 3, ''],NULL
regexp_replace('a1b22', '\d'), split('a,b,c', ',', 2), split('a,b', ',', 1), split('a,b', ',', 5), split('a', ',', NULL), split(NULL, ',', 2), if(1 < 2, 'y'), if(1 > 2, 'y')
	ab,[a, 'b,c'],['a,b'],[a, b],NULL,NULL,y,NULL
split('a', ',', 0)
	fails: split() takes a delimiter that is not empty, and a positive limit

# Binary
to_hex(to_utf8('é')), from_utf8(from_hex('C3A9')), to_base64url(from_hex('FBFF')), to_hex(from_base64url('-_8=')), to_hex(from_base64url('-_8'))
	C3A9,é,-_8=,FBFF,FBFF
from_base64url('+/8=')
	fails: from_base64url() takes - and _ in place of + and /
to_hex(to_big_endian_32(-2)), to_hex(to_big_endian_64(258)), from_big_endian_32(from_hex('FFFFFFFE')), from_big_endian_64(from_hex('8000000000000000'))
	FFFFFFFE,0000000000000102,-2,-9223372036854775808
from_big_endian_64(from_hex('01'))
	fails: from_big_endian_64() takes 8 bytes
to_hex(hmac_md5(to_utf8('data'), to_utf8('key'))), to_hex(hmac_sha1(to_utf8(''), to_utf8('key')))
	9D5C73EF85594D34EC4438B7C97E51D8,F42BB0EEB018EBBD4597AE7213711EC60760843F
to_hex(hmac_sha256(to_utf8('data'), to_utf8(rpad('k', 65, 'k'))))
	A79B53D0BF1CB4BB00C301979E6E60EF792A435CAFABD76AB9E8989BBDEF2DFF

# Bitwise
bitwise_and(12, -6), bitwise_or(12, 3), bitwise_xor(12, 10), bitwise_not(0), bitwise_and(1, NULL), bit_count(-7, 8), bit_count(-7, 64)
	8,15,6,-1,NULL,6,62
bit_count(128, 8)
	fails: the number given to bit_count() does not fit in its bits
bitwise_left_shift(1, 31), bitwise_left_shift(CAST(1 AS BIGINT), 63), bitwise_left_shift(1, 32), bitwise_left_shift(CAST(1 AS TINYINT), 7)
	-2147483648,-9223372036854775808,0,-128
bitwise_right_shift(-8, 1), bitwise_right_shift(CAST(-8 AS BIGINT), 1), bitwise_right_shift(-8, 33), bitwise_right_shift_arithmetic(-8, 1), bitwise_right_shift_arithmetic(-8, 65)
	2147483644,9223372036854775804,0,-4,-1
bitwise_shift_left(7, 2, 4), bitwise_shift_left(-1, 1, 64), bitwise_logical_shift_right(-8, 1, 5), bitwise_logical_shift_right(-8, 64, 64), bitwise_arithmetic_shift_right(-8, 2)
	12,-2,12,-8,-2
bitwise_shift_left(1, -1, 8)
	fails: the shift is negative
bitwise_shift_left(1, 1, 65)
	fails: the number of bits must be from 2 to 64

# Math
e(), infinity(), is_nan(nan()), is_finite(1), is_infinite(-infinity()), rand() < 1, random(1), rand(1)
	2.718281828459045,inf,true,true,true,true,0,0
random(0)
	fails: the bound of random() must be positive
truncate(-1.9e0), truncate(1.567, 2), truncate(0.29e0, 2), truncate(-1.567e0, 1), truncate(1.9)
	-1.0,1.560,0.29,-1.5,1
from_base('ff', 16), from_base('-101', 2), from_base('-8000000000000000', 16), from_base('+Z', 36), from_base(NULL, 2)
	255,-5,-9223372036854775808,35,NULL
from_base('12', 2)
	fails: from_base() takes a radix from 2 to 36, and digits below it
from_base('', 10)
	fails: from_base() takes a radix from 2 to 36, and digits below it
from_base('8000000000000000', 16)
	fails: Overflow in multiplication
width_bucket(3.14, 0, 4, 3), width_bucket(-1, 0, 4, 3), width_bucket(4, 0, 4, 3), width_bucket(1, 4, 0, 4), width_bucket(5, ARRAY[1e0, 5e0, 9e0]), width_bucket(0, ARRAY[1e0])
	3,0,4,3,2,0
width_bucket(1, 2, 2, 3)
	fails: width_bucket() takes a number, two different finite bounds and a positive count

# URL
url_extract_protocol('https://u:p@example.com:8443/a%20b?x=1#top'), url_extract_host('https://u:p@example.com:8443/a'), url_extract_port('https://example.com:8443'), url_extract_port('https://example.com')
	https,example.com,8443,NULL
url_extract_path('https://example.com/a%20b+c?x'), url_extract_query('https://example.com?x=%41&y#f'), url_extract_fragment('/a#b%43'), url_extract_fragment('/a')
	/a b+c,x=A&y,bC,
url_extract_parameter('/?a=1&b=x=y&a=2', 'a'), url_extract_parameter('/?a=1&b=x=y', 'b'), url_extract_parameter('/?a&b', 'a'), url_extract_parameter('/?ab=1', 'a'), url_extract_parameter('/?a=x%26y', 'a')
	1,x=y,,NULL,x
url_extract_host('example.com/a'), url_extract_host('http://a_b.example/'), url_extract_host('http://[::1]:80'), url_extract_path('mailto:a@example.com'), url_extract_protocol('mailto:a@example.com')
	,,[::1],,mailto
url_extract_host('http://example.com/a b'), url_extract_host('http://example.com/%zz'), url_extract_host('http://example.com/?a|b'), url_extract_host('http://'), url_extract_host(NULL)
	NULL,NULL,NULL,NULL,NULL

# IP
ip_prefix('192.0.2.77', 26), ip_prefix('192.0.2.77', 0), ip_prefix('2001:DB8:0:ffff::1', 52), ip_prefix('::ffff:192.0.2.77', 32), ip_prefix('1:0:0:2:0:0:0:3', 128), ip_prefix('1:0:2:3:4:5:6:7', 128), ip_prefix('::1', 0)
	192.0.2.64/26,0.0.0.0/0,2001:db8:0:f000::/52,192.0.2.77/32,1:0:0:2::3/128,1:0:2:3:4:5:6:7/128,::/0
ip_subnet_min(ip_prefix('192.0.2.77', 26)), ip_subnet_max(ip_prefix('192.0.2.77', 26)), ip_subnet_max(ip_prefix('2001:db8::', 112)), ip_subnet_range(ip_prefix('192.0.2.77', 31))
	192.0.2.64,192.0.2.127,2001:db8::ffff,[192.0.2.76, 192.0.2.77]
is_subnet_of(ip_prefix('192.0.2.0', 24), ip_subnet_max(ip_prefix('192.0.2.9', 30))), is_subnet_of(ip_prefix('192.0.2.0', 24), ip_prefix('192.0.2.0', 23)), is_subnet_of(ip_prefix('192.0.2.0', 24), ip_prefix('192.0.2.128', 25))
	true,false,true
ip_prefix('192.0.2.1', NULL), ip_prefix(CAST(NULL AS VARCHAR), 8)
	NULL,NULL
ip_prefix('192.0.2.1', 33)
	fails: a prefix has 0 to 32 bits in IPv4, and 0 to 128 in IPv6
ip_prefix('192.0.2.256', 8)
	fails: "192.0.2.256" is not an IP address
ip_prefix('1::2::3', 8)
	fails: "1::2::3" is not an IP address

# Aggregate
approx_distinct(x), approx_distinct(x, 0.01), approx_distinct(x) FILTER (WHERE x > 1), approx_percentile(x, 0.5), approx_percentile(x, ARRAY[0e0, 1e0]) FROM (VALUES (1), (2), (NULL), (2), (3)) t(x)
	3,3,2,2,[1, 3]
approx_distinct(x), approx_percentile(x, 0.5), set_agg(x), map_agg(x, x), multimap_agg(x, x), set_union(ARRAY[x]), approx_most_frequent(2, x, 9), every(x > 0) FROM (VALUES (1)) t(x) WHERE false
	0,NULL,NULL,NULL,NULL,NULL,NULL,NULL
approx_distinct(x, 0.5) FROM (VALUES (1)) t(x)
	fails: approx_distinct() takes an error from 0.0040625 to 0.26
approx_most_frequent(2, x, 9), every(x > 1), bitwise_and_agg(x), bitwise_or_agg(x), bitwise_xor_agg(x) FROM (VALUES (3), (3), (3), (1), (1), (7), (NULL)) t(x)
	{3=3, 1=2},false,1,7,4
set_agg(k ORDER BY k), map_agg(k, v ORDER BY v), multimap_agg(k, v ORDER BY v DESC), set_union(ARRAY[k, 9] ORDER BY v) FROM (VALUES (1, 10), (NULL, 20), (1, 30), (2, 40)) t(k, v)
	[1, 2, NULL],{1=10, 2=40},{2=[40], 1=[30, 10]},[1, 9, NULL, 2]
map_agg(k, 1), set_agg(k), set_union(CAST(NULL AS INT ARRAY)), map_union(CASE WHEN k > 0 THEN MAP(ARRAY[1], ARRAY[1]) END) FROM (VALUES (CAST(NULL AS INT))) t(k)
	NULL,[NULL],[],NULL
map_union(m ORDER BY i), map_union_sum(m) FROM (VALUES (1, MAP(ARRAY[1, 2], ARRAY[NULL, 3])), (2, MAP(ARRAY[1, 2, 3], ARRAY[NULL, 4, 5])), (3, NULL)) t(i, m)
	{1=NULL, 2=3, 3=5},{1=0, 2=7, 3=5}
approx_distinct(x) OVER (ORDER BY i), array_sort(set_agg(x) OVER (ORDER BY i ROWS 1 PRECEDING)) FROM (VALUES (1, 5), (2, 5), (3, 6)) t(i, x) ORDER BY i
	1,[5];1,[5];2,[5, 6]
`
