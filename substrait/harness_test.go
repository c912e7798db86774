package substrait_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/substrait"
)

const tables = `
CREATE TABLE l AS FROM (VALUES (1, 10, 'a'), (2, 20, 'b'), (2, 20, 'b'), (3, NULL, 'c'), (NULL, 50, NULL), (6, 60, 'a')) AS v(k, v, s);
CREATE TABLE r AS FROM (VALUES (2, 200), (3, 300), (3, 301), (4, NULL), (NULL, 500)) AS v(k, w);
CREATE TABLE n AS SELECT * FROM (VALUES
	({'x': 1, 'y y': {'z': 'deep', 'm': 1.5::DECIMAL(4,1)}}, [10, 20, 30], MAP {'one': 1}, [{'p': 1, 'q': 2}], 200::UTINYINT, '{"a":1}'::JSON),
	(NULL, NULL, NULL, NULL, NULL, NULL)) AS v(st, li, ma, ls, u, j);
CREATE TABLE odd AS SELECT 1 AS x, 2 AS "X", TIMESTAMP '2024-01-31 23:59:59.999' AS whole, TIMESTAMP '2024-01-31 23:59:59.999999' AS fine;
CREATE TABLE money AS FROM (VALUES (9999999999999.99::DECIMAL(15,2), 0.07::DECIMAL(15,2))) AS v(large, small)`

// A bench runs plans on one kernel.
type bench struct {
	testing.TB
	kernel *kernel.Kernel
	tables map[string]substrait.Table
}

func newBench(t testing.TB) *bench {
	k, err := kernel.Open(t.Context(), kernel.Options{Threads: 1, Memory: 1 << 30})
	if err == nil {
		t.Cleanup(k.Close)
		err = k.Exec(t.Context(), tables)
	}
	b := &bench{t, k, map[string]substrait.Table{}}
	for _, name := range []string{"l", "r", "n", "odd", "money"} {
		names, types, describeErr := k.Columns(t.Context(), kernel.Settings{}, "FROM "+name)
		table := substrait.Table{Path: []string{name}, Largest: func(column int) float64 { return []float64{math.Inf(1), 0.07}[min(column, 1)] }}
		for j := range names {
			table.Columns = append(table.Columns, &clusterpb.Column{Name: names[j], Type: types[j]})
		}
		b.tables[name], err = table, errors.Join(err, describeErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func (b *bench) catalog(path []string) (substrait.Table, error) {
	if table, ok := b.tables[sqltext.Fold(path[len(path)-1])]; ok {
		return table, nil
	}
	return substrait.Table{}, fault.User.Errorf("table %q not found", path)
}

func (b *bench) sql(plan []byte) (string, error) {
	decoded, err := substrait.Decode(plan)
	if err != nil {
		return "", err
	}
	tree, err := decoded.Query(b.catalog)
	if err != nil {
		return "", err
	}
	return sqltree.Print(tree).Fill(nil), nil
}

// settings have a zone that no plan should notice.
var settings = kernel.Settings{TimeZone: "Pacific/Chatham", Context: &clusterpb.Context{UnixMicros: 1_700_000_000_123_456}}

func (b *bench) query(ctx context.Context, sql string) (*answer.Answer, error) {
	return answer.OfKernel(ctx, b.kernel, settings, sql)
}

func (b *bench) run(plan []byte) (*answer.Answer, error) {
	sql, err := b.sql(plan)
	if err != nil {
		return nil, err
	}
	return b.query(b.Context(), sql)
}

// A sample is a plan with the SQL that has its rows and types, or with "!" and a part of its error.
type sample struct{ plan, want string }

func (b *bench) check(samples []sample) {
	b.Helper()
	for _, s := range samples {
		got, err := b.run([]byte(s.plan))
		if part, refused := strings.CutPrefix(s.want, "!"); refused {
			if err == nil || !strings.Contains(err.Error(), part) || fault.ClassOf(err) == fault.Internal {
				b.Errorf("got the error %.600v, want one with %q", err, part)
			}
			continue
		}
		want, wantErr := b.query(b.Context(), s.want)
		if err = errors.Join(err, wantErr); err == nil && got.Schema.NumFields() == want.Schema.NumFields() {
			for j, field := range want.Schema.Fields() {
				if own := got.Schema.Field(j).Type; own.String() != field.Type.String() {
					err = errors.Join(err, fmt.Errorf("field %d is %v, want %v", j, own, field.Type))
				}
			}
		}
		if err == nil {
			err = got.DiffValues(want, strings.HasSuffix(s.want, "-- ordered"))
		}
		if err != nil {
			sql, _ := b.sql([]byte(s.plan))
			b.Errorf("%s\n%v\n%.1500s", s.want, err, sql)
		}
	}
}

// The rest writes plans as JSON. A function's name stands for its anchor until plan declares it.

var functionName = regexp.MustCompile(`"@([\w:]*)"`)

func planOf(extra string, relations ...string) string {
	var names, declarations []string
	body := functionName.ReplaceAllStringFunc(join(relations), func(match string) string {
		if !slices.Contains(names, match) {
			names = append(names, match)
			declarations = append(declarations, fmt.Sprintf(`{"extensionFunction": {"functionAnchor": %d, "name": "%s}}`, len(names), match[2:]))
		}
		return strconv.Itoa(slices.Index(names, match) + 1)
	})
	return `{` + extra + `"extensions": [` + join(declarations) + `], "relations": [` + body + `]}`
}

// plan leaves the result's fields unnamed.
func plan(rel string) string { return planOf("", `{"rel": `+rel+`}`) }

func planBy(producer string, minor int, rel string) string {
	return planOf(fmt.Sprintf(`"version": {"producer": %q, "minorNumber": %d},`, producer, minor), `{"rel": `+rel+`}`)
}

func root(rel, names string) string {
	return `{"root": {"input": ` + rel + `, "names": ` + quoted(names) + `}}`
}

func join(parts []string) string { return strings.Join(parts, ", ") }

func list(parts ...string) string { return "[" + join(parts) + "]" }

func quoted(names string) string { return `["` + strings.ReplaceAll(names, ",", `", "`) + `"]` }

// typ writes "i32", "decimal 15 2", "precisionTimestamp 3" or JSON as JSON.
func typ(written string) string {
	switch words := strings.Fields(written); {
	case written[0] == '{':
		return written
	case len(words) == 3:
		return fmt.Sprintf(`{"decimal": {"precision": %s, "scale": %s}}`, words[1], words[2])
	case len(words) == 2:
		return fmt.Sprintf(`{%q: {"precision": %s}}`, words[0], words[1])
	}
	return `{"` + written + `": {}}`
}

func types(written ...string) string {
	all := make([]string, len(written))
	for i := range written {
		all[i] = typ(written[i])
	}
	return `{"types": ` + list(all...) + `}`
}

func schema(names string, written ...string) string {
	return `"baseSchema": {"names": ` + quoted(names) + `, "struct": ` + types(written...) + `}`
}

func read(table string, parts ...string) string {
	return `{"read": {"namedTable": {"names": ["` + table + `"]}, ` + join(parts) + `}}`
}

var (
	l = read("L", schema("K,V,S", "i32", "i32", "string"))
	r = read("r", schema("k,w", "i32", "i32"))
	// one is a row without fields.
	one = `{"read": {"virtualTable": {"expressions": [{}]}}}`
)

// rel writes a relation of one input.
func rel(kind, input string, parts ...string) string {
	return `{"` + kind + `": {` + join(append(parts, `"input": `+input)) + `}}`
}

func pair(kind, left, right string, parts ...string) string {
	return `{"` + kind + `": {` + join(append(parts, `"left": `+left, `"right": `+right)) + `}}`
}

func emit(fields ...int) string {
	return `"common": {"emit": {"outputMapping": ` + strings.ReplaceAll(fmt.Sprint(fields), " ", ",") + `}}`
}

func project(input string, exprs ...string) string {
	return rel("project", input, `"expressions": `+list(exprs...))
}

func pick(input string, fields ...int) string { return rel("project", input, emit(fields...)) }

func filter(input, condition string) string { return rel("filter", input, `"condition": `+condition) }

func by(e, direction string) string {
	return `{"expr": ` + e + `, "direction": "SORT_DIRECTION_` + direction + `"}`
}

func sorted(input string, keys ...string) string {
	return rel("sort", input, `"sorts": `+list(keys...))
}

func values(exprs ...string) string { return plan(project(one, exprs...)) }

func ref(field int) string {
	return fmt.Sprintf(`{"selection": {"directReference": {"structField": {"field": %d}}, "rootReference": {}}}`, field)
}

func outer(field int, reference string) string {
	return strings.Replace(ref(field), `"rootReference": {}`, `"outerReference": {`+reference+`}`, 1)
}

func lit(kind string, value any) string { return fmt.Sprintf(`{"literal": {%q: %v}}`, kind, value) }

func i32(n int) string { return lit("i32", n) }

func str(s string) string { return lit("string", strconv.Quote(s)) }

func null(written string) string { return lit("null", typ(written)) }

func cast(e, to string) string { return `{"cast": {"input": ` + e + `, "type": ` + typ(to) + `}}` }

// as is a constant of a type, from its text.
func as(to, text string) string { return cast(str(text), to) }

// invoke takes expressions, ENUMS, option=VALUES, >types and "raw": "fields".
func invoke(name string, parts ...string) string {
	fields := []string{`"functionReference": "@` + name + `"`}
	var args, options []string
	for _, part := range parts {
		switch option, choices, isOption := strings.Cut(part, "="); {
		case part[0] == '{':
			args = append(args, `{"value": `+part+`}`)
		case part[0] == '"':
			fields = append(fields, part)
		case part[0] == '>':
			fields = append(fields, `"outputType": `+typ(part[1:]))
		case isOption:
			options = append(options, `{"name": "`+option+`", "preference": `+quoted(choices)+`}`)
		default:
			args = append(args, `{"enum": "`+part+`"}`)
		}
	}
	return `{` + join(append(fields, `"arguments": `+list(args...), `"options": `+list(options...))) + `}`
}

func call(name string, parts ...string) string {
	return `{"scalarFunction": ` + invoke(name, parts...) + `}`
}

func window(name string, parts ...string) string {
	return `{"windowFunction": ` + invoke(name, parts...) + `}`
}

func measure(name string, parts ...string) string {
	return `{"measure": ` + invoke(name, parts...) + `}`
}

func measures(input string, all ...string) string {
	return rel("aggregate", input, `"measures": `+list(all...))
}

func subquery(kind, body string) string { return `{"subquery": {"` + kind + `": {` + body + `}}}` }
