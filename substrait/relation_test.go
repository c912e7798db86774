package substrait_test

import (
	"strings"
	"testing"
)

func joined(kind, condition string, parts ...string) string {
	return pair("join", l, r, append(parts, `"type": "JOIN_TYPE_`+kind+`"`, `"expression": `+condition)...)
}

func setOf(op string, inputs ...string) string {
	return plan(`{"set": {"op": "SET_OP_` + op + `", "inputs": ` + list(inputs...) + `}}`)
}

func numbers(texts ...string) string {
	rows := make([]string, len(texts))
	for i, text := range texts {
		if rows[i] = `{"fields": [{"i32": ` + text + `}]}`; text == "NULL" {
			rows[i] = `{"fields": [{"null": {"i32": {}}}]}`
		}
	}
	return `{"read": {` + schema("x", "i32") + `, "virtualTable": {"values": ` + list(rows...) + `}}}`
}

func reference(ordinal string) string { return `{"reference": {"subtreeOrdinal": ` + ordinal + `}}` }

var (
	sameKey = call("equal:any_any", ref(0), ref(3))
	keyPair = `"keys": [{"left": {"directReference": {"structField": {}}}, "right": {"directReference": {"structField": {}}}, "comparison": {"simple": "SIMPLE_COMPARISON_TYPE_EQ"}}]`
	grouped = rel("aggregate", r, `"groupings": [{"groupingExpressions": `+list(ref(0))+`}]`, `"measures": `+list(measure("max", ref(1))))
	byValue = sorted(l, by(ref(1), "DESC_NULLS_FIRST"))
)

var readSamples = []sample{
	{plan(read("l", schema("s,k", "string", "i64"))), "SELECT s, k::BIGINT FROM l"},
	{plan(read("l", schema("k,v,s", "i32", "i32", "string"), `"filter": `+call("gt", ref(1), i32(10)), `"bestEffortFilter": `+call("lt", ref(1), i32(60)),
		`"projection": {"select": {"structItems": [{"field": 2}, {"field": 0}]}}`, emit(1, 0, 1))), "SELECT k, s, k FROM l WHERE v > 10 AND v < 60"},
	{planOf("", root(read("n", schema("st,y y,m,x", `{"struct": `+types(`{"struct": `+types("decimal 9 3")+`}`, "i64")+`}`)), "a,b,c,d")),
		"SELECT CASE WHEN st IS NOT NULL THEN {'b': {'c': 1.5::DECIMAL(9,3)}, 'd': 1::BIGINT} END FROM n"},
	{planOf("", root(read("n", schema("ls,p,q", `{"list": {"type": {"struct": `+types("i32", "i32")+`}}}`),
		`"projection": {"maintainSingularStruct": true, "select": {"structItems": [{"child": {"list": {"child": {"struct": {"structItems": [{"field": 1}]}}}}}]}}`), "a,b")),
		"SELECT CASE WHEN ls IS NOT NULL THEN [{'b': 2}] END FROM n"},
	{plan(read("n", schema("u,j,ma", `{"i8": {"typeVariationReference": 1}}`, "string", `{"map": {"key": {"string": {}}, "value": {"i64": {}}}}`))),
		"SELECT u, j::VARCHAR, ma::MAP(VARCHAR, BIGINT) FROM n"},
	{plan(read("n", schema("u", "i8"))), "!out of range"},
	{plan(numbers("1", "NULL", "3")), "VALUES (1), (NULL), (3)"},
	{plan(numbers()), "SELECT 1 WHERE false"},
	{plan(measures(`{"read": {"virtualTable": {"expressions": [{}, {}, {}]}}}`, measure("count"))), "SELECT 3::BIGINT"},
	{plan(`{"read": {"virtualTable": {"expressions": [{"fields": [` + call("add", i32(1), i32(2)) + `, ` + str("it's") + `]}]}}}`), "SELECT 3, 'it''s'"},

	{plan(read("l", schema("kk", "i32"))), `!has no column "kk", at plan.relations[0].rel.read.base_schema`},
	{plan(read("l", schema("s", "i32"))), `!column "s" of l is VARCHAR, which cannot be read as INTEGER`},
	{plan(read("money", schema("small", "decimal 15 1"))), "!cannot be read as DECIMAL(15,1)"},
	{plan(read("l", schema("k,v", "i32"))), "!2 names for 1 fields"},
	{plan(read("missing", schema("k", "i32"))), "!not found, at plan.relations[0].rel.read"},
	{plan(`{"read": {"localFiles": {"items": [{"uriFile": "file:///data/l.parquet", "parquet": {}}]}}}`), "!reaches only the catalog's tables"},
	{plan(strings.Replace(numbers("1"), `{"i32": 1}`, `{"string": "1"}`, 1)), "!field 0 of row 0 is VARCHAR"},
}

var orderSamples = []sample{
	{plan(pick(byValue, 0)), "SELECT k FROM l ORDER BY v DESC NULLS FIRST -- ordered"},
	{plan(project(filter(sorted(l, by(call("negate", ref(0)), "ASC_NULLS_FIRST")), call("gt", ref(1), i32(10))), i32(7))),
		"SELECT *, 7 FROM l WHERE v > 10 ORDER BY -k NULLS FIRST -- ordered"},
	{plan(sorted(l, by(i32(2), "ASC_NULLS_LAST"), by(ref(0), "DESC_NULLS_LAST"))), "FROM l ORDER BY k DESC NULLS LAST -- ordered"},
	{plan(rel("fetch", pick(byValue, 0), `"offset": 1, "count": 2`)), "VALUES (6), (NULL) -- ordered"},
	{plan(pick(filter(rel("fetch", byValue, `"countExpr": `+lit("i64", 3)), call("gt", ref(0), i32(0))), 0)), "VALUES (3), (6) -- ordered"},
	{plan(rel("fetch", rel("fetch", byValue, `"count": 4`), `"offsetExpr": `+i32(2), `"countExpr": `+null("i64"), emit(1))), "VALUES (50), (20) -- ordered"},
	{plan(rel("fetch", l, `"count": -1`)), "FROM l"},
	{plan(rel("fetch", l, `"count": 0`)), "FROM l LIMIT 0"},
	{plan(rel("fetch", l)), "FROM l"},
	{planBy("ibis-substrait", 54, rel("fetch", l)), "FROM l LIMIT 0"},
	{plan(rel("topN", l, `"sorts": `+list(by(ref(1), "ASC_NULLS_LAST")), `"count": `+i32(1), `"mode": "FETCH_MODE_ROWS_ONLY"`)), "SELECT 1, 10, 'a'"},
	{planOf("", root(pick(byValue, 0, 1), "c1,c1")), "SELECT k, v FROM l ORDER BY v DESC NULLS FIRST -- ordered"},
	{plan(rel("fetch", l, `"offset": -1`)), "!cannot be negative"},
	{plan(sorted(l, by(ref(0), "UNSPECIFIED"))), "!a sort needs a direction"},
}

var joinSamples = []sample{
	{plan(joined("INNER", sameKey, emit(4, 0))), "SELECT w, l.k FROM l JOIN r ON l.k = r.k"},
	{plan(joined("LEFT", sameKey, `"postJoinFilter": `+call("is_null", ref(4)))), "FROM l LEFT JOIN r ON l.k = r.k WHERE w IS NULL"},
	{plan(joined("RIGHT", sameKey)), "FROM l RIGHT JOIN r ON l.k = r.k"},
	{plan(pair("join", filter(l, call("gt", ref(1), i32(10))), filter(r, call("gt", ref(1), i32(200))), `"type": "JOIN_TYPE_OUTER"`, `"expression": `+sameKey)),
		"FROM (FROM l WHERE v > 10) l FULL JOIN (FROM r WHERE w > 200) r ON l.k = r.k"},
	{plan(pair("join", l, project(r, i32(1)), `"type": "JOIN_TYPE_LEFT"`, `"expression": `+sameKey)), "FROM l LEFT JOIN (SELECT *, 1 FROM r) r ON l.k = r.k"},
	{plan(joined("LEFT_SEMI", sameKey)), "FROM l WHERE k IN (2, 3)"},
	{plan(joined("ANTI", sameKey)), "FROM l WHERE k IS NULL OR k IN (1, 6)"},
	{plan(joined("RIGHT_SEMI", sameKey, `"postJoinFilter": `+call("gt", ref(1), i32(200)))), "FROM r WHERE k = 3"},
	{plan(joined("RIGHT_ANTI", sameKey)), "FROM r WHERE k IS NULL OR k = 4"},
	{plan(joined("LEFT_MARK", sameKey)), "SELECT *, k IN (SELECT k FROM r) FROM l"},
	{plan(joined("RIGHT_MARK", call("and", sameKey, call("lt", ref(1), i32(30))))),
		"SELECT *, true IN (SELECT l.k = r.k AND v < 30 FROM l) FROM r"},
	{plan(joined("LEFT_MARK", call("gt", ref(0), ref(3)))), "SELECT *, k > ANY (SELECT k FROM r) FROM l"},
	{planBy("datafusion", 85, joined("LEFT_MARK", sameKey)), "SELECT *, coalesce(k IN (2, 3), false) FROM l"},
	{plan(joined("LEFT_SINGLE", call("and", sameKey, call("lt", ref(4), i32(301))))), "FROM l LEFT JOIN r ON l.k = r.k AND w < 301"},
	{plan(joined("RIGHT_SINGLE", call("and", sameKey, call("gt", ref(0), i32(2))))), "FROM l RIGHT JOIN r ON l.k = r.k AND l.k > 2"},
	{plan(joined("LEFT_SINGLE", sameKey)), "!More than one row"},
	{plan(pair("cross", rel("fetch", byValue, `"count": 1`), pair("cross", r, r))), "FROM (FROM l WHERE v IS NULL), r, r AS again"},
	{plan(pair("hashJoin", l, r, keyPair, `"type": "JOIN_TYPE_RIGHT_SEMI"`)), "FROM r WHERE k IN (2, 3)"},
	{plan(pair("mergeJoin", l, r, keyPair, `"type": "JOIN_TYPE_LEFT"`, `"residualExpression": `+call("gt", ref(4), i32(300)))), "FROM l LEFT JOIN r ON l.k = r.k AND w > 300"},
	{plan(pair("nestedLoopJoin", l, r, `"type": "JOIN_TYPE_LEFT_ANTI"`, `"expression": `+call("lt", ref(0), ref(3)))), "FROM l WHERE k IS NULL OR k = 6"},
	{plan(pair("lateralJoin", l, measures(filter(r, call("equal", ref(0), outer(0, `"relReference": 7`))), measure("max", ref(1))),
		`"common": {"relAnchor": 7}`, `"type": "JOIN_TYPE_INNER"`)), "SELECT *, (SELECT max(w) FROM r WHERE r.k = l.k) FROM l"},
	{plan(pair("join", l, project(grouped, call("divide", ref(1), i32(20))), `"type": "JOIN_TYPE_LEFT_ANTI"`, `"expression": `+call("and", sameKey, call("lt", ref(5), ref(1))))),
		"FROM l WHERE k IS DISTINCT FROM 2"},
	{plan(pair("join", filter(l, call("gt", ref(1), i32(10))), filter(grouped, call("gt", ref(0), i32(2))), `"type": "JOIN_TYPE_LEFT_SEMI"`, `"expression": `+call("and", sameKey, call("gt", ref(4), ref(0))))),
		"FROM l WHERE false"},
	{plan(pair("join", l, grouped, `"type": "JOIN_TYPE_LEFT_SEMI"`, `"expression": `+call("and", sameKey, call("gt", ref(4), ref(1))))), "FROM l WHERE k = 2"},
	{plan(pair("join", l, project(grouped, window("count")), `"type": "JOIN_TYPE_LEFT_SEMI"`, `"expression": `+call("and", sameKey, call("gt", ref(5), ref(0))))),
		"FROM l WHERE k IN (2, 3)"},
	{plan(joined("UNSPECIFIED", sameKey)), "!a join needs a type"},
	{plan(joined("INNER", ref(0))), "!a condition must be BOOLEAN, not INTEGER, at plan.relations[0].rel.join.expression"},
}

var (
	primary, second, third = numbers("1", "2", "2", "3", "3", "3", "4", "4", "NULL"), numbers("1", "2", "3", "3", "5", "NULL"), numbers("2", "3", "3", "6")
	twoSets                = `"groupingExpressions": ` + list(ref(0), ref(2)) + `, "groupings": [{"expressionReferences": [1]}, {"expressionReferences": [0, 1]}, {}]`
)

var groupSamples = []sample{
	{setOf("UNION_ALL", second, third, numbers("9")), "SELECT unnest([1, 2, 3, 3, 5, NULL, 2, 3, 3, 6, 9])"},
	{setOf("UNION_DISTINCT", primary, second, third), "SELECT unnest([1, 2, 3, 4, 5, 6, NULL])"},
	{setOf("MINUS_PRIMARY", primary, second, third), "SELECT 4"},
	{setOf("MINUS_PRIMARY_ALL", primary, second, numbers("2")), "SELECT unnest([3, 4, 4])"},
	{setOf("MINUS_MULTISET", primary, second, third), "SELECT unnest([1, 4, 4, NULL])"},
	{setOf("INTERSECTION_PRIMARY", primary, second, third), "SELECT unnest([1, 2, 3, NULL])"},
	{setOf("INTERSECTION_MULTISET", primary, second, third), "SELECT unnest([2, 3])"},
	{setOf("INTERSECTION_MULTISET_ALL", primary, second, third), "SELECT unnest([2, 3, 3])"},
	{setOf("UNION_ALL", pick(rel("fetch", byValue, `"count": 1`), 0), project(one, lit("i64", 8))), "VALUES (3::BIGINT), (8)"},
	{setOf("UNION_ALL", l, r), "!it has 2 fields, but the first input has 3, at plan.relations[0].rel.set.inputs[1]"},
	{setOf("UNION_ALL", pick(l, 2), pick(l, 0)), "!VARCHAR and INTEGER have no type in common"},

	{plan(rel("aggregate", l, twoSets, `"measures": `+list(measure("sum", ref(1))))),
		"SELECT k, s, sum(v)::BIGINT, [1, -1, 0, 2][grouping(k, s) + 1] FROM l GROUP BY GROUPING SETS (s, (k, s), ())"},
	{plan(rel("aggregate", l, `"groupings": [{"groupingExpressions": `+list(ref(2), ref(0))+`}, {"groupingExpressions": `+list(ref(0))+`}]`)),
		"SELECT s, k, grouping(s)::INTEGER FROM l GROUP BY GROUPING SETS ((s, k), k)"},
	{plan(rel("aggregate", l, `"groupingExpressions": `+list(ref(0), ref(0)), `"groupings": [{"expressionReferences": [0]}, {"expressionReferences": [1]}]`)),
		"SELECT DISTINCT k, NULL::INTEGER, 0 FROM l UNION ALL SELECT DISTINCT NULL, k, 1 FROM l"},
	{planBy("datafusion", 85, rel("aggregate", l, twoSets, `"measures": `+list(measure("count", i32(1))))),
		"SELECT s, k, grouping(s, k), count(*) FROM l GROUP BY GROUPING SETS (s, (k, s), ())"},
	{plan(rel("aggregate", filter(l, lit("boolean", false)), `"groupings": [{"groupingExpressions": `+list(i32(1))+`}]`, `"measures": `+list(measure("count")))),
		"SELECT 1, 0::BIGINT WHERE false"},
	{plan(project(pick(measures(l, measure("count"))), i32(1))), "SELECT 1"},
	{plan(measures(l, measure("count", ref(0), `"invocation": "AGGREGATION_INVOCATION_DISTINCT"`),
		`{"measure": `+invoke("avg", ref(1), ">i32")+`, "filter": `+call("lt", ref(0), i32(3))+`}`,
		measure("string_agg", ref(2), str("-"), `"sorts": `+list(by(ref(1), "DESC_NULLS_LAST"))), measure("count", null("i32")))),
		"SELECT 4::BIGINT, 16, 'a-b-b-a-c', 0::BIGINT"},
	{plan(measures(byValue, measure("array_agg", ref(0)))), "SELECT [3, 6, NULL, 2, 2, 1]"},
	{plan(measures(numbers(), measure("sum0", ref(0)), measure("sum", ref(0)), measure("product", ref(0)), measure("avg", ref(0), ">decimal 10 2"))),
		"SELECT 0::BIGINT, NULL::BIGINT, 1::BIGINT, NULL::DECIMAL(10,2)"},
	{plan(measures(numbers("2147483647", "NULL", "2147483645"), measure("product", ref(0)), measure("sum", ref(0), ">i32"), measure("median", "EXACT", ref(0), ">i32"))),
		"SELECT 2147483647::BIGINT * 2147483645, 4294967292, 2147483646"},
	{plan(measures(primary, measure("quantile", "BOTH", "EXACT", i32(2), ref(0)), measure("mode", ref(0)), measure("avg", ref(0)),
		measure("variance", ref(0), "distribution=POPULATION"), measure("variance", "SAMPLE", ref(0)))),
		"SELECT [1, 3, 4], 3, 2.75::DOUBLE, 0.9375::DOUBLE, 7.5 / 7"},
	{plan(measures(l, measure("sum", ref(0), `"phase": "AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE"`))), "!INITIAL_TO_INTERMEDIATE is not supported"},
	{plan(rel("aggregate", l, `"groupingExpressions": `+list(ref(0)), `"groupings": [{}]`)), "!must be in some grouping"},
}

const frame = `"lowerBound": {"preceding": {"offset": 1}}, "upperBound": {"currentRow": {}}`

var (
	byKey         = `"sorts": ` + list(by(ref(0), "ASC_NULLS_FIRST"))
	windowSamples = []sample{
		{plan(project(l, window("sum", ref(1), byKey, frame), window("sum", ref(1), byKey, frame, `"boundsType": "BOUNDS_TYPE_RANGE"`), window("count", byKey))),
			"SELECT *, (sum(v) OVER (w ROWS 1 PRECEDING))::BIGINT, (sum(v) OVER (w RANGE 1 PRECEDING))::BIGINT, 6::BIGINT FROM l WINDOW w AS (ORDER BY k NULLS FIRST)"},
		{plan(rel("window", l, byKey, `"partitionExpressions": `+list(ref(2)), emit(0, 3, 4, 5, 6), `"windowFunctions": `+list(invoke("rank"), invoke("lag", ref(0), i32(1), lit("i64", -1)),
			invoke("ntile", i32(2), ">i32"), invoke("last_value", ref(1), `"upperBound": {"following": {"offsetExpr": `+i32(1)+`}}`)))),
			"SELECT k, rank() OVER w, lag(k, 1, -1) OVER w, (ntile(2) OVER w)::INTEGER, last_value(v) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING) FROM l WINDOW w AS (PARTITION BY s ORDER BY k)"},
		{plan(filter(project(rel("fetch", byValue, `"count": 2`), window("count")), call("gt", ref(0), i32(3)))), "SELECT 6, 60, 'a', 2::BIGINT"},
	}
)

var (
	matching         = filter(r, call("equal", ref(0), outer(0, `"stepsOut": 1`)))
	referenceSamples = []sample{
		{planOf("", `{"rel": `+filter(l, call("gt", ref(1), i32(10)))+`}`, root(pair("cross", pick(reference("0"), 0), pick(reference("0"), 2)), "a,b")),
			"WITH c AS (FROM l WHERE v > 10) SELECT x.k, y.s FROM c AS x, c AS y"},
		{planOf("", root(reference("2"), "k"), `{"rel": `+byValue+`}`, `{"rel": `+pick(reference("1"), 0)+`}`), "SELECT k FROM l ORDER BY v DESC NULLS FIRST -- ordered"},
		{planOf("", `{"rel": `+matching+`}`, root(filter(pick(l, 0), subquery("setPredicate", `"predicateOp": "PREDICATE_OP_EXISTS", "tuples": `+reference("0"))), "k")),
			"VALUES (2), (2), (3)"},
		{planOf("", `{"rel": `+reference("0")+`}`, root(reference("0"), "a")), "!relations[0] refers to itself"},
		{planOf("", `{"rel": `+r+`}`, root(l, "a,b,c")), "!the root does not use relations[0]"},
		{plan(reference("4")), "!there is no relation 4"},
	}
)

var dialectSamples = []sample{
	{planOf(`"version": {"producer": "DuckDB"},`, root(project(l, ref(2)), "s")), "SELECT s FROM l"},
	{planOf(`"version": {"producer": "DuckDB"},`, root(project(r, i32(1)), "k,w,one")), "SELECT *, 1 FROM r"},
	{planOf("", root(project(l, ref(2)), "s")), "!there are 1 names for 4 fields"},
	{planBy("datafusion", 85, project(one, call("concat", str("a"), null("string")), call("greatest", i32(1), null("i32")), call("substring", str("abc"), i32(-1), i32(3)),
		call("like", str("ab"), str(`a\%`), null("string")), cast(lit("fp64", 1.9), "i32"))), "SELECT 'a', 1, 'a', false, 1"},
	{values(call("concat", str("a"), null("string")), call("greatest", i32(1), null("i32")), call("substring", str("abc"), i32(-1), i32(3)), call("like", str(`a\b`), str(`a\%`))),
		"SELECT NULL::VARCHAR, NULL::INTEGER, 'c', true"},
}

func TestRelations(t *testing.T) {
	for name, samples := range map[string][]sample{
		"read": readSamples, "order": orderSamples, "join": joinSamples, "group": groupSamples,
		"window": windowSamples, "reference": referenceSamples, "dialect": dialectSamples,
	} {
		t.Run(name, func(t *testing.T) { newBench(t).check(samples) })
	}
}
