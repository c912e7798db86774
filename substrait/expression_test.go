package substrait_test

import (
	"strings"
	"testing"
)

var (
	nested = read("n", schema("st,x,y y,z,li,ma", `{"struct": `+types("i32", `{"struct": `+types("string")+`}`)+`}`,
		`{"list": {"type": {"i32": {}}}}`, `{"map": {"key": {"string": {}}, "value": {"i32": {}}}}`))
	money = read("money", schema("large,small", "decimal 15 2", "decimal 15 2"))
)

func into(field, child string) string {
	return `{"selection": {"directReference": {"structField": {"field": ` + field + `, "child": ` + child + `}}}}`
}

func lambda(body string) string {
	return `{"lambda": {"parameters": ` + types("i32") + `, "body": ` + body + `}}`
}

var element = strings.Replace(ref(0), "rootReference", "lambdaParameterReference", 1)

var literalSamples = []sample{
	{values(lit("i8", -128), lit("i16", 300), lit("i64", `"-9223372036854775808"`), lit("fp32", 0.1), lit("fp64", `"-Infinity"`), lit("fp64", `"NaN"`), lit("boolean", true)),
		"SELECT (-128)::TINYINT, 300::SMALLINT, '-9223372036854775808'::BIGINT, 0.1::FLOAT, '-inf'::DOUBLE, 'nan'::DOUBLE, true"},
	{values(lit("string", `"'; --\u0000"`), lit("varChar", `{"value": "é", "length": 9}`), lit("binary", `"AP8="`), lit("uuid", `"AAECAwQFBgcICQoLDA0ODw=="`),
		lit("decimal", `{"value": "hf///////////////////w==", "precision": 20, "scale": 4}`)),
		`SELECT '''; --' || chr(0), 'é', '\x00\xFF'::BLOB, '00010203-0405-0607-0809-0a0b0c0d0e0f'::UUID, -0.0123::DECIMAL(20,4)`},
	{values(lit("date", -1000000), lit("date", 3000000), lit("time", 1), lit("timestamp", -1), lit("timestampTz", 1), lit("precisionTimestamp", `{"value": "-70000000000"}`),
		lit("precisionTimestamp", `{"precision": 3, "value": 1500}`), lit("precisionTimestampTz", `{"precision": 9, "value": 1}`), lit("precisionTime", `{"precision": 9, "value": 1}`)),
		`SELECT DATE '1970-01-01' - 1000000, DATE '1970-01-01' + 3000000, TIME '00:00:00.000001', make_timestamp(-1), make_timestamptz(1), make_timestamp(-70000000000000000)::TIMESTAMP_S,
			'1970-01-01 00:00:01.5'::TIMESTAMP_MS, '1970-01-01 00:00:00.000000001+00'::TIMESTAMPTZ_NS, '00:00:00.000000001'::TIME_NS`},
	{values(lit("intervalYearToMonth", `{"years": 1, "months": -2}`), lit("intervalCompound", `{"intervalYearToMonth": {"months": 1}, "intervalDayToSecond": {"days": 2, "seconds": 3, "precision": 9, "subseconds": 4000}}`)),
		"SELECT INTERVAL 10 MONTH, INTERVAL '1 month 2 days 3.000004 seconds'"},
	{values(lit("list", `{"values": [{"i8": 1}, {"null": {"i8": {}}}]}`), lit("emptyList", `{"type": {"date": {}}}`), lit("struct", `{"fields": [{"i32": 1}, {"string": "a"}]}`),
		lit("map", `{"keyValues": [{"key": {"string": "k"}, "value": {"i64": 1}}]}`), lit("emptyMap", `{"key": {"i32": {}}, "value": {"bool": {}}}`), null(`{"struct": `+types("i8")+`}`)),
		"SELECT [1, NULL]::TINYINT[], []::DATE[], {'f0': 1, 'f1': 'a'}, MAP {'k': 1::BIGINT}, MAP {}::MAP(INTEGER, BOOLEAN), NULL::STRUCT(f0 TINYINT)"},
	{strings.Replace(values(lit("userDefined", `{"typeReference": 4, "struct": {"fields": [{"string": "18446744073709551615"}]}}`), cast(i32(7), `{"userDefined": {"typeReference": 4}}`),
		`{"literal": {"i64": -1, "typeVariationReference": 1}}`), `"extensions": [`, `"extensions": [{"extensionType": {"typeAnchor": 4, "name": "u64"}}`, 1),
		"SELECT 18446744073709551615::UBIGINT, 7::UBIGINT, 18446744073709551615::UBIGINT"},
	{values(lit("i8", 128)), "!128 is out of the range of TINYINT"},
	{values(lit("intervalDayToSecond", `{"precision": 9, "subseconds": 1}`)), "!a part of a microsecond is not supported"},
	{values(lit("precisionTimestamp", `{"precision": 12}`)), "!12 digits after the second is not supported"},
}

var castSamples = []sample{
	{values(as("i32", "12"), cast(i32(5), "decimal 4 2"), cast(as("decimal 5 3", "9.995"), "decimal 4 2"), cast(str("é"), "binary"), cast(lit("binary", `"w6k="`), "string"),
		as(`{"varchar": {"length": 2}}`, "abc"), as(`{"fixedChar": {"length": 9}}`, "abc")),
		`SELECT 12, 5::DECIMAL(4,2), 10::DECIMAL(4,2), '\xC3\xA9'::BLOB, 'é', 'ab', 'abc'`},
	{values(as("precisionTimestamp 0", "1960-01-01 00:00:00.9"), as("precisionTime 2", "10:00:00.129"), cast(lit("precisionTimestamp", `{"precision": 9, "value": 1999}`), "timestamp")),
		"SELECT '1960-01-01'::TIMESTAMP_S, TIME '10:00:00.12', make_timestamp(1)"},
	{values(`{"cast": {"input": `+str("x")+`, "type": {"i32": {}}, "failureBehavior": "FAILURE_BEHAVIOR_RETURN_NULL"}}`,
		`{"cast": {"input": `+i32(1000)+`, "type": `+typ("decimal 3 1")+`, "failureBehavior": "FAILURE_BEHAVIOR_RETURN_NULL"}}`), "SELECT NULL::INTEGER, NULL::DECIMAL(3,1)"},
	{plan(rel("project", nested, emit(3, 4), `"expressions": `+list(cast(ref(0), `{"struct": `+types("string", `{"struct": `+types("binary")+`}`)+`}`), cast(ref(1), `{"list": {"type": `+typ("decimal 5 1")+`}}`)))),
		"SELECT CASE WHEN st IS NOT NULL THEN {'f0': '1', 'f1': {'f0': 'deep'::BLOB}} END, li::DECIMAL(5,1)[] FROM n"},
	{values(cast(lit("precisionTimestamp", `{"precision": 9, "value": -1}`), "date"), cast(lit("timestamp", 1), "precisionTime 9")), "SELECT DATE '1969-12-31', '00:00:00.000001'::TIME_NS"},
	{plan(read("odd", schema("whole", "precisionTimestamp 3"))), "SELECT '2024-01-31 23:59:59.999'::TIMESTAMP_MS"},
	{plan(read("odd", schema("fine", "precisionTimestamp 3"))), "!more digits than the base_schema allows"},
	{plan(read("odd", schema("X", "i32"))), `!"X" may be the column "x" or "X_1"`},
	{plan(measures(l, measure("max", `{"literal": {"null": {}}}`, ">i32"))), "SELECT NULL::INTEGER"},
	{plan(rel("project", money, emit(2), `"expressions": `+list(call("multiply", window("lag", ref(1), i32(1), i32(1000000)), ref(1))))), "SELECT 70000::DECIMAL(31,4)"},
	{values(cast(cast(i32(300), "i8"), "i64")), "!Could not convert"},
	{values(as("i32", "x")), "!Could not convert"},
	{values(cast(i32(1000), "decimal 3 1")), "!Could not convert"},
	{values(cast(i32(1), `{"list": {"type": {"i32": {}}}}`)), "!INTEGER cannot be converted to LIST(INTEGER)"},
}

var formSamples = []sample{
	{plan(rel("project", nested, emit(3, 4, 5, 6, 7), `"expressions": `+list(into("0", `{"structField": {"field": 1, "child": {"structField": {}}}}`), into("1", `{"listElement": {}}`),
		into("1", `{"listElement": {"offset": -1}}`), into("1", `{"listElement": {"offset": 3}}`), into("2", `{"mapKey": {"mapKey": {"string": "one"}}}`)))),
		"VALUES ('deep', 10, 30, NULL::INTEGER, 1), (NULL, NULL, NULL, NULL, NULL)"},
	{plan(project(l, `{"ifThen": {"ifs": [{"if": `+call("gt", ref(0), i32(2))+`, "then": `+ref(1)+`}], "else": `+lit("i64", 0)+`}}`,
		`{"switchExpression": {"match": `+ref(2)+`, "ifs": [{"if": {"string": "a"}, "then": `+str("A")+`}]}}`,
		`{"singularOrList": {"value": `+ref(0)+`, "options": `+list(i32(1), null("i32"), ref(1))+`}}`, `{"singularOrList": {"value": `+ref(0)+`}}`,
		`{"multiOrList": {"value": `+list(ref(0), ref(1))+`, "options": [{"fields": `+list(i32(2), i32(20))+`}, {"fields": `+list(i32(3), i32(0))+`}]}}`)),
		"SELECT *, CASE WHEN k > 2 THEN v ELSE 0::BIGINT END, CASE s WHEN 'a' THEN 'A' END, k IN (1, NULL, v), false, k = 2 AND v = 20 OR k = 3 AND v = 0 FROM l"},
	{plan(project(r, `{"nested": {"struct": {"fields": `+list(ref(0), str("a"))+`}}}`, `{"nested": {"list": {"values": `+list(ref(0), ref(1))+`}}}`,
		`{"nested": {"map": {"keyValues": [{"key": `+str("w")+`, "value": `+ref(1)+`}]}}}`)), "SELECT *, {'f0': k, 'f1': 'a'}, [k, w], MAP {'w': w} FROM r"},
	{plan(rel("project", nested, emit(3, 4, 5, 6), `"expressions": `+list(call("transform", ref(1), lambda(call("divide", element, i32(20)))),
		call("filter", ref(1), lambda(call("gt", element, i32(10)))), call("any_match", ref(1), lambda(call("equal", element, null("i32")))),
		call("all_match", ref(1), lambda(call("gt", element, i32(0))))))), "VALUES ([0, 1, 1], [20, 30], NULL::BOOLEAN, true), (NULL, NULL, NULL, NULL)"},
	{planOf(`"parameterBindings": [{"parameterAnchor": 3, "value": {"i32": 20}}],`, `{"rel": `+filter(l, call("equal", ref(1), `{"dynamicParameter": {"parameterReference": 3, "type": {"i64": {}}}}`))+`}`),
		"FROM l WHERE v = 20"},
	{values(`{"executionContextVariable": {"currentTimestamp": {"precision": 3}}}`), "SELECT make_timestamptz(1700000000123000)"},
	{plan(project(l, ref(3))), "!there is no field 3 among 3 fields, at plan.relations[0].rel.project.expressions[0].selection"},
	{plan(project(l, into("0", `{"listElement": {}}`))), "!INTEGER has no list_element"},
	{plan(pick(l, 0, -1)), "!there is no field -1 among 3 fields, at plan.relations[0].rel.project.common.emit"},
}

func compared(comparison, reduction, right string) string {
	return subquery("setComparison", `"comparisonOp": "COMPARISON_OP_`+comparison+`", "reductionOp": "REDUCTION_OP_`+reduction+`", "left": `+ref(0)+`, "right": `+right)
}

var subquerySamples = []sample{
	{plan(project(l, subquery("scalar", `"input": `+measures(matching, measure("count"))), subquery("scalar", `"input": `+measures(r, measure("sum", outer(1, `"stepsOut": 1`)))))),
		"SELECT *, (SELECT count(*) FROM r WHERE r.k = l.k), 5::BIGINT * v FROM l"},
	{plan(project(l, subquery("scalar", `"input": `+pick(rel("fetch", sorted(matching, by(ref(1), "DESC_NULLS_LAST")), `"count": 1`), 1)))), "SELECT *, (SELECT max(w) FROM r WHERE r.k = l.k) FROM l"},
	{plan(project(l, subquery("inPredicate", `"needles": `+list(ref(0))+`, "haystack": `+pick(r, 0)), subquery("inPredicate", `"needles": `+list(ref(0), call("multiply", ref(1), i32(10)))+`, "haystack": `+r))),
		"SELECT *, k IN (SELECT k FROM r), true IN (SELECT l.k = r.k AND v * 10 = w FROM r) FROM l"},
	{plan(project(l, compared("GT", "ALL", pick(r, 0)), compared("LE", "ANY", third), compared("NE", "ALL", pick(matching, 1)))),
		"SELECT *, k > ALL (SELECT k FROM r), k <= 6, true FROM l"},
	{plan(project(l, subquery("setPredicate", `"predicateOp": "PREDICATE_OP_UNIQUE", "tuples": `+pick(matching, 0)))), "SELECT *, k IS DISTINCT FROM 3 FROM l"},
	{plan(filter(l, subquery("setPredicate", `"predicateOp": "PREDICATE_OP_EXISTS", "tuples": `+filter(r, call("equal", ref(1),
		subquery("scalar", `"input": `+project(one, call("multiply", outer(1, `"stepsOut": 2`), i32(10))))))))), "FROM l WHERE v IN (20, 50)"},
	{plan(project(l, subquery("scalar", `"input": `+pick(r, 0)))), "!More than one row"},
	{plan(project(l, subquery("scalar", `"input": `+r))), "!the subquery has 2 fields where 1 are needed"},
	{plan(project(l, outer(0, `"stepsOut": 1`))), "!goes 1 steps out of 0 subqueries"},
}

var numberSamples = []sample{
	{values(call("divide", i32(-7), i32(2)), call("divide", i32(7), i32(2), ">fp64"), call("modulus", i32(-7), i32(2), "division_type=FLOOR"), call("modulus", i32(-6), i32(2), "division_type=FLOOR"),
		call("add", lit("i8", 127), lit("i8", 1), "overflow=SILENT"), call("multiply", lit("i8", -13), lit("i8", -10), "overflow=UNHEARD_OF,SATURATE"), call("add", lit("i8", 127), lit("i8", 1), ">i16"),
		call("power", lit("i64", 3), lit("i64", 39)), call("shift_left", i32(3), i32(31)), call("exp", lit("fp32", 100))),
		"SELECT -3, 3.5::DOUBLE, 1, 0, (-128)::TINYINT, 127::TINYINT, 128::SMALLINT, 4052555153018976267, (-2147483648)::INTEGER, 'inf'::FLOAT"},
	{plan(rel("project", money, emit(2, 3, 4, 5, 6), `"expressions": `+list(call("multiply", ref(0), ref(0)), call("multiply", ref(1), ref(1)), call("add", ref(0), i32(1)),
		call("divide", ref(0), ref(1)), call("divide", ref(1), i32(3), ">decimal 10 4")))),
		"SELECT 99999999999999800000000000.0001::DECIMAL(31,4), 0.0049::DECIMAL(31,4), 10000000000000.99::DECIMAL(16,2), '142857142857142.714285714'::DECIMAL(38,10) + 0.0000000003::DECIMAL(10,10), 0.0233::DECIMAL(10,4)"},
	{values(call("multiply", as("decimal 38 18", "-12345678901234.5"), as("decimal 38 18", "1000000000000.000001")), call("modulus", as("decimal 5 2", "7.25"), as("decimal 2 1", "0.5"))),
		"SELECT '-12345678901234500012345678.901235'::DECIMAL(38,6), 0.25::DECIMAL(3,2)"},
	{plan(measures(pair("cross", money, r), measure("sum", ref(0), ">decimal 15 2"), measure("avg", call("add", ref(1), ref(2)), ">decimal 38 2"), measure("avg", ref(1)))),
		"SELECT 49999999999999.95::DECIMAL(38,2), 3.07::DECIMAL(38,2), 0.07::DECIMAL(19,6)"},
	{values(call("round", lit("fp64", -2.5), i32(0)), call("round", lit("fp64", -2.5), i32(0), "rounding=TIE_UP"), call("round", lit("fp64", 2.5), i32(0), "rounding=TIE_TO_EVEN"),
		call("round", as("decimal 3 2", "-9.91"), i32(1), "rounding=FLOOR"), call("round", i32(101), i32(-2), "rounding=CEILING"), call("log1p", lit("fp64", 1e-20)), call("logb", lit("fp64", 8), lit("fp64", 2))),
		"SELECT -3::DOUBLE, -2::DOUBLE, 2::DOUBLE, -10::DECIMAL(4,2), 200, 1e-20, 3::DOUBLE"},
	{values(call("add", i32(2147483647), i32(1))), "!Overflow"},
	{values(call("divide", i32(1), i32(0))), "!Division by zero"},
	{plan(project(money, call("multiply", ref(0), ref(0), ">decimal 20 4"))), "!DECIMAL(20,4)"},
	{values(call("add", i32(1), str("a"), ">i32")), "!add(any, any, string?) cannot take (INTEGER, VARCHAR)"},
	{values(call("add", i32(1), i32(1), ">string")), "!add() gives INTEGER, but its output_type is VARCHAR"},
	{values(call("add", lit("fp64", 1), lit("fp64", 1), "rounding=FLOOR")), "!add() with rounding set to FLOOR is not supported"},
	{values(call("abs", i32(1), "colour=RED")), `!the option "colour" of abs() is not supported`},
	{values(call("not", call("sqrtt:fp64", i32(1)))), `!"sqrtt" is not supported here; did you mean "sqrt"?, at plan.relations[0].rel.project.expressions[0].scalar_function.arguments[0].value.scalar_function`},
}

var (
	sunday = as("date", "2023-01-01")
	// Summer time began in Paris eleven hours later.
	eve  = lit("timestampTz", `"1679752800000000"`)
	day  = lit("intervalDayToSecond", `{"days": 1}`)
	noon = as("timestamp", "2023-05-17 12:07:30")
)

var textAndTimeSamples = []sample{
	{values(call("add", lit("precisionTimestamp", `{"precision": 9, "value": -1}`), day), call("subtract", lit("precisionTimestampTz", `{"precision": 9, "value": 1}`), day),
		cast(lit("precisionTimestampTz", `{"precision": 9, "value": -1}`), "timestampTz"), cast(lit("precisionTime", `{"precision": 9, "value": 1999}`), "time"),
		call("extract", "SUBSECOND", lit("precisionTimestamp", `{"precision": 9, "value": 999999999}`)), call("extract", "YEAR", lit("precisionTimestamp", `{"precision": 9, "value": -1}`))),
		"SELECT make_timestamp_ns(86399999999999), '1969-12-31 00:00:00.000000001Z'::TIMESTAMPTZ_NS, make_timestamptz(-1), TIME '00:00:00.000001', 999999::BIGINT, 1969::BIGINT"},
	{values(call("center", str("ab"), i32(5), str("*")), call("initcap", str("éa bC-d")), call("swapcase", str("aÉ")), call("upper", str("aé"), "char_set=ASCII_ONLY"),
		call("replace_slice", str("abcd"), i32(2), i32(2), str("X")), call("count_substring", str("aAaa"), str("aa"), "case_sensitivity=CASE_INSENSITIVE"),
		call("replace", str("a.A."), str("a."), str(`\1`), "case_sensitivity=CASE_INSENSITIVE"), call("lpad", str("a"), i32(3), str("")), call("like", str("a%"), str("a!%"), str("!"))),
		`SELECT '*ab**', 'Éa Bc-D', 'Aé', 'Aé', 'aXd', 2::BIGINT, '\1\1', 'a', true`},
	{values(call("regexp_replace", str("a1b2"), str(`\d`), str("#")), call("regexp_replace", str("1a1b2"), str(`\d`), str("#"), i32(2), i32(1)),
		call("regexp_match_substring", str("a1b2"), str(`([A-Z])\d`), i32(1), i32(2), i32(1), "case_sensitivity=CASE_INSENSITIVE"), call("regexp_match_substring", str("a"), str("b")),
		call("index_in", i32(2), lit("list", `{"values": [{"i32": 1}, {"i32": 2}]}`))), "SELECT 'a#b#', '1a#b2', 'b', NULL::VARCHAR, 1::BIGINT"},
	{values(call("extract", "SUNDAY_DAY_OF_WEEK", "ONE", sunday), call("extract", "MONDAY_DAY_OF_WEEK", "ZERO", sunday), call("extract", "MONDAY_WEEK", "ONE", sunday), call("extract", "SUNDAY_WEEK", "ONE", sunday),
		call("extract", "US_YEAR", sunday), call("extract", "ISO_YEAR", sunday), call("extract", "HOUR", eve, str("Europe/Paris")), call("extract", "TIMEZONE_OFFSET", eve, str("Europe/Paris")),
		call("extract", "UNIX_TIME", lit("timestamp", -1)), call("extract_boolean", "IS_LEAP_YEAR", sunday)),
		"SELECT COLUMNS(*)::BIGINT, false FROM (VALUES (1, 6, 52, 1, 2023, 2022, 15, 3600, -1))"},
	{values(call("add", eve, day), call("add", eve, day, str("Europe/Paris")), call("subtract", sunday, day, ">date"), call("multiply", i32(2), day),
		call("assume_timezone", sunday, str("Asia/Tokyo")), call("local_timestamp", eve, str("Asia/Tokyo")), call("strftime", eve, str("%d %H"), str("UTC")),
		call("strptime_date", str("02/03/2020"), str("%d/%m/%Y")), call("strptime_timestamp", str("2020 09"), str("%Y %H"), str("Asia/Tokyo"))),
		`SELECT TIMESTAMPTZ '2023-03-26 14:00:00Z', TIMESTAMPTZ '2023-03-26 13:00:00Z', DATE '2022-12-31', INTERVAL 2 DAY, TIMESTAMPTZ '2022-12-31 15:00:00Z',
			TIMESTAMP '2023-03-25 23:00', '25 14', DATE '2020-03-02', TIMESTAMPTZ '2020-01-01 00:00:00Z'`},
	{values(call("round_temporal", noon, "ROUND_TIE_UP", "MINUTE", i32(15), cast(sunday, "timestamp")), call("round_temporal", noon, "ROUND_TIE_DOWN", "MINUTE", i32(15), cast(sunday, "timestamp")),
		call("round_temporal", sunday, "FLOOR", "MONTH", i32(2), as("date", "2023-06-15")), call("date_trunc", str("month"), noon)),
		"SELECT TIMESTAMP '2023-05-17 12:15', TIMESTAMP '2023-05-17 12:00', DATE '2022-12-15', TIMESTAMP '2023-05-01'"},
}

func TestExpressions(t *testing.T) {
	for name, samples := range map[string][]sample{
		"literal": literalSamples, "cast": castSamples, "form": formSamples, "subquery": subquerySamples, "number": numberSamples, "text and time": textAndTimeSamples,
	} {
		t.Run(name, func(t *testing.T) { newBench(t).check(samples) })
	}
}

func TestSmallDecimalsAreNotWidened(t *testing.T) {
	b := newBench(t)
	for column, widened := range []bool{true, false} {
		sql, err := b.sql([]byte(plan(measures(money, measure("sum", call("multiply", ref(column), ref(column)))))))
		// The result's own cast is one.
		if err != nil || strings.Count(sql, "(38, ") > 1 != widened {
			t.Errorf("column %d: %v\n%s", column, err, sql)
		}
	}
}
