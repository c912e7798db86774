package trino

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/roost-sql/roost/federation"
)

// described has columns as Trino sends them.
func described(t *testing.T) *federation.Table {
	var columns []resultColumn
	check(t, json.Unmarshal([]byte(`[
		{"name": "k", "type": "bigint", "typeSignature": {"rawType": "bigint"}},
		{"name": "s", "type": "varchar(2)", "typeSignature": {"rawType": "varchar", "arguments": [{"kind": "LONG", "value": 2}]}},
		{"name": "f", "type": "real", "typeSignature": {"rawType": "real"}},
		{"name": "z", "type": "timestamp(3) with time zone", "typeSignature": {"rawType": "timestamp with time zone", "arguments": [{"kind": "LONG", "value": 3}]}},
		{"name": "c", "type": "char(3)", "typeSignature": {"rawType": "char", "arguments": [{"kind": "LONG", "value": 3}]}},
		{"name": "a", "type": "array(row(Day date))", "typeSignature": {"rawType": "array", "arguments": [{"kind": "TYPE", "value": {"rawType": "row", "arguments": [
			{"kind": "NAMED_TYPE", "value": {"fieldName": {"name": "Day"}, "typeSignature": {"rawType": "date"}}}]}}]}}]`), &columns))
	table, err := tableOf("t", columns, []string{"k", "s", "f", "z", "c", "a"})
	check(t, err)
	return table
}

func TestTypes(t *testing.T) {
	table := described(t)
	for j, want := range []string{"BIGINT", "VARCHAR", "FLOAT", "TIMESTAMP WITH TIME ZONE", "VARCHAR", `STRUCT("Day" DATE)[]`} {
		if got := table.Columns[j].Type; got != want {
			t.Errorf("column %d is %s, not %s", j, got, want)
		}
	}
	for digits, want := range map[int]string{0: "TIMESTAMP", 6: "TIMESTAMP", 7: "TIMESTAMP_NS", 9: "TIMESTAMP_NS", 10: "VARCHAR"} {
		if got := (trinoType{Name: "timestamp", Numbers: []int{digits}}).mapping().roost; got != want {
			t.Errorf("timestamp(%d) is %s, not %s", digits, got, want)
		}
	}
	const want = "SELECT transform(a, e -> IF(e IS NOT NULL, ROW(CAST(e[1] AS varchar)))), k, IF(false, ROW(true, k, a)) FROM t LIMIT 3"
	if got := handleOf(table).sql(&federation.Scan{Columns: []int{5, 0}, Limit: 3}); got != want {
		t.Errorf("the statement is %s", got)
	}
}

func TestPush(t *testing.T) {
	table, c := described(t), &catalog{config: config{MaxQueryLength: 1000}}
	var many []string
	for k := range 1000 {
		many = append(many, strconv.Itoa(k+9))
	}
	for _, test := range []struct {
		column int
		op     federation.Op
		values []string
		want   string
		isLeft bool
	}{
		{1, federation.In, []string{`it's\`, "?"}, `s IN ('it''s\', '?')`, false},
		{2, federation.Greater, []string{"1.5"}, "(f > CAST('1.5' AS real) OR is_nan(f))", false},
		{2, federation.Less, []string{"1.5"}, "f < CAST('1.5' AS real)", false},
		{2, federation.In, []string{"1", "-0"}, "", true},
		{2, federation.Less, []string{"NaN"}, "", true},
		{3, federation.Less, []string{"2020-01-01 00:00:00.5+00"}, "z < CAST('2020-01-01 00:00:00.5 UTC' AS timestamp(3) with time zone)", false},
		{3, federation.Less, []string{"2020-01-01 00:00:00.0005+00"}, "", true},
		{4, federation.In, []string{"a"}, "", true},
		{5, federation.IsNull, nil, "a IS NULL", false},
		{0, federation.In, many, "k >= CAST('9' AS bigint) AND k <= CAST('1008' AS bigint)", true},
		{1, federation.In, []string{strings.Repeat("x", 1000)}, "", true},
	} {
		pushed, left := c.Push(table, []federation.Condition{{Op: test.op, Column: test.column, Values: test.values}})
		if got := federation.Where(pushed, handleOf(table).test); got != test.want || (left != nil) != test.isLeft {
			t.Errorf("column %d %s %.20v gave %q, and left %d", test.column, test.op, test.values, got, len(left))
		}
	}
}

func TestSubquery(t *testing.T) {
	for text, want := range map[string]string{
		"select ';' -- )":                     "(select ';')",
		"/* /* */ TABLE \"a)\" ;":             "(/* /* */ TABLE \"a)\")",
		"SELECT * FROM TABLE(sequence(1, 2))": "(SELECT * FROM TABLE(sequence(1, 2)))",
		`VALUES 'table(x.y(\', 'it''s'`:       `(VALUES 'table(x.y(\', 'it''s')`,
	} {
		if got, err := subquery(text); got != want {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
	for _, input := range []string{"orders", `tpch."a(b".orders`, "SELECT count(*) FROM orders", "VALUES (1)", "(SELECT 1)"} {
		text := "SELECT * FROM TABLE(exclude_columns(input => TABLE(" + input + "), columns => DESCRIPTOR(clerk)))"
		if got, err := subquery(text); got != "("+text+")" {
			t.Errorf("%s gave %s, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"", ";", "-- SELECT", "DELETE FROM t", "SELECT 1; SELECT 2", "SELECT 1) a, (SELECT 2", "SELECT (1", "SELECT 'a", "SELECT 1 /*",
		"SELECT * FROM table /**/ (pg.system.query('x'))", "SELECT * FROM TABLE(sequence.system.procedure('x'))", "SELECT * FROM -- \rTABLE(\"query\"('x'))",
		"SELECT * FROM TABLE(exclude_columns(TABLE(system.query('x')), DESCRIPTOR(a)))", `SELECT * FROM TABLE("a""b".system.query('x'))`,
		"SELECT * FROM TABLE(exclude_columns(TABLE(SELECT * FROM TABLE(system.query('x'))), DESCRIPTOR(a)))",
	} {
		if got, err := subquery(text); err == nil {
			t.Errorf("%q was taken as %s", text, got)
		}
	}
}
