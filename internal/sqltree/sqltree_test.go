package sqltree_test

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/presto"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/tpc"
)

func openKernel(t *testing.T) *kernel.Kernel {
	k, err := kernel.Open(t.Context(), kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Close)
	return k
}

func withoutPositions(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range []string{"query_location", "query_location_length", "named_param_map", "is_implicit"} {
			delete(value, key)
		}
		for _, child := range value {
			withoutPositions(child)
		}
	case []any:
		for _, child := range value {
			withoutPositions(child)
		}
	}
	return value
}

// parse returns the tree, and the kernel's own form of it without positions.
func parse(t *testing.T, k *kernel.Kernel, sql string) (*sqltree.Query, any) {
	t.Helper()
	syntax, err := k.Parse(t.Context(), sql)
	if err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
	tree, err := sqltree.Decode(syntax)
	if err != nil {
		t.Fatalf("%s\n%v", sql, err)
	}
	var plain any
	if err := json.Unmarshal(syntax, &plain); err != nil {
		t.Fatal(err)
	}
	return tree, withoutPositions(plain)
}

const syntaxSamples = `
SELECT DISTINCT ON (a) a AS "x""y", 'it''s', -1, - a, 1.50, 1e3, x'4f', b'01', NULL, true, $1, #2 FROM t ORDER BY 1 DESC NULLS FIRST LIMIT 5 OFFSET 2
SELECT a - (b - c), (a - b) - c, a - -1, (-2) ^ 2, NOT (a AND b) OR c, (a = b) IS NULL, (a IN (1, 2)) = (b BETWEEN 1 AND c + 1), a NOT IN (1), a NOT LIKE 'x'
SELECT a IS DISTINCT FROM b, ~a, @a, a // b, a ** b, a -> 'x' ->> 'y', a <-> b, a ^@ b, (a COLLATE nocase.noaccent) || b, a GLOB b, a SIMILAR TO b, a!
SELECT t.* EXCLUDE (a, t.b) REPLACE (c + 1 AS c) RENAME (d AS e), COLUMNS('x.*'), COLUMNS(* EXCLUDE (a)), greatest(*COLUMNS(*)), COLUMNS(lambda c: c LIKE 'a%') FROM t
SELECT a[1], a[1:], a[:2:-1], (a + b).c, a.b.c, [1, 2], ARRAY[1], {'k': 1}, MAP {1: 2}, (1, 2), coalesce(a, b), TRY(a), a.upper(), list_reduce(l, lambda x, y: x + y)
SELECT a::DECIMAL(9,2), TRY_CAST(a AS INT[3][]), a::STRUCT("a b" INT, c MAP(TEXT, UNION(u DATE))), a::ENUM('x'), a::TIMESTAMP WITH TIME ZONE, INTERVAL 3 DAY, DATE '2020-01-01'
SELECT CASE a WHEN 1 THEN 2 END, count(*), count(DISTINCT a) FILTER (b), list(a ORDER BY b DESC), sum(a) EXPORT_STATE, extract(year FROM a), f(n := 1)
SELECT sum(a) OVER (PARTITION BY b ORDER BY c ROWS BETWEEN 1 + 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES), lag(a, 2 IGNORE NULLS) OVER w FROM t WINDOW w AS (ORDER BY c GROUPS CURRENT ROW) QUALIFY rank() OVER () = 1
SELECT (SELECT 1), EXISTS (FROM t), a > ALL (FROM t), a IN (FROM t), a NOT IN (FROM t), ARRAY(SELECT 1)
SELECT a, grouping(a) FROM t GROUP BY GROUPING SETS ((a, b), (a), ()) HAVING count(*) > 1
SELECT a FROM t GROUP BY ALL ORDER BY ALL LIMIT 10%
SELECT 1 FROM t GROUP BY ()
FROM a, b JOIN c ON true LEFT JOIN (d NATURAL FULL JOIN e) USING (x, y) ASOF JOIN f ON p >= q POSITIONAL JOIN g ANTI JOIN h ON true CROSS JOIN s.i j(k)
FROM t TABLESAMPLE 10% (bernoulli, 3), (VALUES (1, 2), (3, 4)) v(a), range(3) WITH ORDINALITY r USING SAMPLE 5 ROWS
FROM t JOIN u APPROX NEAREST 2 BY SIMILARITY t.x * u.x
FROM t PIVOT (sum(x) AS s, max(y) FOR a IN (1 AS one, 2) GROUP BY k) p
FROM t UNPIVOT INCLUDE NULLS (v FOR k IN (a, b AS c))
WITH RECURSIVE r(n) USING KEY (n) AS (SELECT 1 UNION SELECT n + 1 FROM recurring.r), m AS MATERIALIZED (FROM r) FROM m
(SELECT 1 LIMIT 1) UNION ALL BY NAME SELECT 2 INTERSECT ALL SELECT 3 EXCEPT SELECT 4 ORDER BY 1
SUMMARIZE SELECT 1
DESCRIBE t
SHOW TABLES FROM c.s`

// guards matches the joins that printing adds.
var guards = regexp.MustCompile(`(?:FROM (\(SELECT \* FROM "t"\)))? ANTI JOIN \(SELECT 1 OFFSET 1\) AS "roost\$guard" ON true`)

func TestPrintedSQLParsesToTheSameTree(t *testing.T) {
	k := openKernel(t)
	queries := strings.Split(strings.TrimSpace(syntaxSamples), "\n")
	samples := len(queries)
	for _, suite := range []tpc.Suite{tpc.H, tpc.DS} {
		more, err := suite.Queries(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		queries = append(queries, more...)
	}
	for i, sql := range queries {
		tree, want := parse(t, k, sql)
		printed := guards.ReplaceAllString(sqltree.Print(tree).Fill(nil), "$1")
		if _, got := parse(t, k, printed); !reflect.DeepEqual(got, want) {
			t.Errorf("%s\nbecame\n%s", sql, printed)
		}
		if err := sqltree.Check(tree); err != nil && i >= samples {
			t.Errorf("%s\n%v", sql, err)
		}
	}
}

func TestUnknownSyntaxIsRefused(t *testing.T) {
	syntax, err := openKernel(t).Parse(t.Context(), "SELECT a + 1 FROM t")
	if err != nil {
		t.Fatal(err)
	}
	for old, changed := range map[string]string{
		`"is_operator"`: `"new_clause":1,"is_operator"`, `"BASE_TABLE"`: `"NEW_TABLE"`, `"class":"CONSTANT"`: `"class":"NEW"`,
	} {
		if _, err := sqltree.Decode([]byte(strings.Replace(string(syntax), old, changed, 1))); err == nil {
			t.Errorf("a tree with %s was accepted", changed)
		}
	}
}

func TestMapCopiesOnlyWhatChanges(t *testing.T) {
	tree, _ := parse(t, openKernel(t), "SELECT a + $2, b FROM t WHERE c IN (SELECT sum($1) OVER (ROWS $3 PRECEDING))")
	before := sqltree.Print(tree).Fill(nil)
	var replace func(sqltree.Node) sqltree.Node
	replace = func(n sqltree.Node) sqltree.Node {
		if _, ok := n.(*sqltree.Parameter); ok {
			return sqltree.Int(7)
		}
		return sqltree.Map(n, replace)
	}
	changed := sqltree.Map(tree, replace)
	if names := sqltree.Parameters(tree); !slices.Equal(names, []string{"1", "2", "3"}) || sqltree.Print(tree).Fill(nil) != before {
		t.Errorf("the original changed, or its parameters are %v", names)
	}
	if len(sqltree.Parameters(changed)) != 0 || changed.Body.(*sqltree.Select).From != tree.Body.(*sqltree.Select).From {
		t.Errorf("got %s", sqltree.Print(changed).Fill(nil))
	}
}

// A scalar that is really an aggregate would let its query be divided.
func TestFunctionListAgreesWithTheKernel(t *testing.T) {
	rows, err := openKernel(t).Rows(t.Context(), kernel.Settings{},
		"SELECT lower(function_name), function_type, coalesce(macro_definition, '') FROM duckdb_functions() WHERE database_name = 'system' AND function_type <> 'table_macro'")
	if err != nil {
		t.Fatal(err)
	}
	kinds, definitions := map[string][]string{}, map[string]string{}
	for _, row := range rows {
		kinds[row[0]] = append(kinds[row[0]], row[1])
		definitions[row[0]] += row[2]
	}
	for kind, want := range map[sqltree.FunctionKind]string{
		sqltree.ScalarFunction: "scalar", sqltree.AggregateFunction: "aggregate", sqltree.WindowFunction: "window", sqltree.RelationFunction: "table",
	} {
		for _, name := range sqltree.Functions(kind) {
			bindersOwn := name == "unnest" || name == "unlist" || name == "date"
			if !slices.Contains(kinds[name], want) && !slices.Contains(kinds[name], "macro") && !bindersOwn && presto.Signatures(name) == nil {
				t.Errorf("%s is listed under %s, but the kernel has it as %v", name, kind, kinds[name])
			}
			for _, called := range regexp.MustCompile(`(\w+)"?\(`).FindAllStringSubmatch(definitions[name], -1) {
				inner := sqltree.NewCall(called[1])
				if kinds[inner.Name()] != nil && !inner.Is(sqltree.ScalarFunction) && (kind == sqltree.ScalarFunction || !inner.Is(sqltree.AggregateFunction)) {
					t.Errorf("the macro %s, listed under %s, calls %s", name, kind, called[1])
				}
			}
		}
	}
}

// A function that varies unnoticed would have its results reused.
func TestVaryingFunctionsAreKnown(t *testing.T) {
	rows, err := openKernel(t).Rows(t.Context(), kernel.Settings{},
		"SELECT lower(function_name), coalesce(stability::VARCHAR, 'CONSISTENT'), lower(coalesce(macro_definition, '')) FROM duckdb_functions() WHERE database_name = 'system'")
	if err != nil {
		t.Fatal(err)
	}
	varies := map[string]bool{"current_timestamp": true, "current_time": true, "localtime": true, "localtimestamp": true}
	for range 3 { // macros call macros
		for _, row := range rows {
			calls := slices.ContainsFunc(regexp.MustCompile(`\w+`).FindAllString(row[2], -1), func(word string) bool { return varies[word] })
			varies[row[0]] = varies[row[0]] || row[0] != "error" && (row[1] != "CONSISTENT" || calls)
		}
	}
	if !varies["ago"] {
		t.Fatal("the clock in a macro was not found")
	}
	for _, kind := range []sqltree.FunctionKind{sqltree.ScalarFunction, sqltree.AggregateFunction, sqltree.WindowFunction, sqltree.RelationFunction} {
		for _, name := range sqltree.Functions(kind) {
			query := &sqltree.Query{Body: &sqltree.Select{Items: []sqltree.Item{{Expr: sqltree.NewCall(name)}}}}
			if varies[name] && !algebra.Volatile(query) && !kernel.ReadsContext(name) {
				t.Errorf("%s varies", name)
			}
		}
	}
}
