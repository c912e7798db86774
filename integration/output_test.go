package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/process"
	"github.com/roost-sql/roost/internal/sqltext"
)

// awkwardValues are by type. Each also gets a NULL.
var awkwardValues = map[string][]string{
	"VARCHAR":         {`''`, `'NULL'`, `' a, "b" '`, `e'x\r\ny\x1b[2J\\'`, `'日本' || chr(155)`},
	"BLOB":            {`''`, `'\x00\xFFA\x5Cx41\x22,'`},
	"BOOLEAN":         {"true", "false"},
	"BIGINT":          {"'-9223372036854775808'", "9007199254740993"},
	"UBIGINT":         {"18446744073709551615"},
	"DECIMAL(38,0)":   {"'-99999999999999999999999999999999999999'"},
	"DECIMAL(38,37)":  {"'1.0000000000000000000000000000000000001'", "'-0.0000000000000000000000000000000000001'"},
	"DOUBLE":          {"'NaN'", "'inf'", "'-inf'", "'-0.0'", "5e-324", "1.7976931348623157e308", "'0.30000000000000004'"},
	"FLOAT":           {"0.1", "16777216", "'NaN'"},
	"DATE":            {"'infinity'", "'-infinity'", "'0044-03-15 (BC)'", "'5877641-06-25'"},
	"TIME":            {"'24:00:00'", "'00:00:00.000001'"},
	"TIME_NS":         {"'23:59:59.999999999'"},
	"TIMESTAMP":       {"'infinity'", "'0001-01-01 00:00:00.000001'", "'290000-01-01'"},
	"TIMESTAMP_S":     {"'2024-01-02 03:04:05'", "'infinity'", "'-infinity'"},
	"TIMESTAMP_NS":    {"'1969-12-31 23:59:59.999999999'", "'infinity'"},
	"TIMESTAMPTZ":     {"'1800-01-01 00:00:00+00'", "'2024-06-01 12:00:00.5+02'"},
	"INTERVAL":        {"'-14 months 2 days -30:00:00.000001'", "'0 seconds'"},
	"BIGINT[]":        {"[]", "[NULL, 9007199254740993]"},
	"INTEGER[2]":      {"[1, NULL]", "[3, 4]"},
	"INTEGER[2][]":    {"[NULL, [1, 2]]"},
	"DOUBLE[][]":      {"[['NaN'], [], NULL]"},
	"STRUCT(a INT[])": {"{a: NULL}", "{a: [1]}"},
}

func TestShellOutput(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	server := serve(t, "--workers", "2")
	shell := func(args ...string) (string, error) {
		out, err := process.Command(t.Context(), nil, binary, append([]string{"sql", "--server", server.location}, args...)...).Output()
		if failed, ok := errors.AsType[*exec.ExitError](err); ok {
			err = fmt.Errorf("%w: %s", err, failed.Stderr)
		}
		return string(out), err
	}

	t.Run("every type comes back from every file", func(t *testing.T) {
		var columns, types []string
		for name, values := range awkwardValues {
			list := "[" + strings.Join(values, "::"+name+", ") + "::" + name + "]"
			// The NULL is between other values, and comes again after them.
			columns = append(columns, fmt.Sprintf("list_concat([NULL], %s)[range %% %d + 1] AS %s", list, len(values)+1, sqltext.Ident(name)))
			types = append(types, sqltext.String(name)+": 'VARCHAR'")
		}
		query, asText := "SELECT range AS i, "+strings.Join(columns, ", ")+" FROM range(3000)", "{i: 'INT', "+strings.Join(types, ", ")+"}"
		check(t, l.kernel.Exec(t.Context(), "CREATE TABLE want AS "+query))
		for file, reader := range map[string]string{
			"all.csv":     "read_csv(%s, header = true, auto_detect = false, allow_quoted_nulls = false, quote = '\"', escape = '\"', columns = " + asText + ")",
			"all.json":    "read_json(%s, columns = " + asText + ")",
			"all.parquet": "read_parquet(%s)",
		} {
			if _, err := shell("-c", query, "-o", l.path(file)); err != nil {
				t.Errorf("%s: %v", file, err)
				continue
			}
			if file == "all.json" { // the kernel, like most readers, would take a long fraction for a double
				quoted := regexp.MustCompile(`-?\d\.\d{37}`).ReplaceAll(must(os.ReadFile(l.path(file))), []byte(`"$0"`))
				check(t, os.WriteFile(l.path(file), quoted, 0o600))
			}
			check(t, l.kernel.Exec(t.Context(), "CREATE OR REPLACE TABLE got AS FROM "+fmt.Sprintf(reader, sqltext.String(l.path(file)))))
			for name := range awkwardValues {
				// As text, -0.0 differs from 0.
				differing, err := l.answer(t.Context(), fmt.Sprintf(
					"SELECT want.%[1]s::VARCHAR AS w, got.%[1]s::%[2]s::VARCHAR AS g FROM want FULL JOIN got USING (i) WHERE w IS DISTINCT FROM g LIMIT 3",
					sqltext.Ident(name), name))
				if err != nil {
					t.Errorf("%s in %s: %v", name, file, err)
				} else if len(differing.Rows) > 0 {
					t.Errorf("%s in %s changed: %q", name, file, differing.Rows)
				}
			}
		}
	})

	t.Run("nested values and repeated names", func(t *testing.T) {
		const query = `SELECT MAP {1: ''} AS a, union_value(t := 1.50) AS A, [INTERVAL 1 DAY] AS a_1, NULL AS n, chr(155) AS c`
		for format, want := range map[string]string{
			"json": `[` + "\n" + `{"a":[{"key":1,"value":""}],"A_2":{"t":1.50},"a_1":["0 months 1 days 00:00:00"],"n":null,"c":"\u009b"}` + "\n]\n",
			"csv":  "a,A,a_1,n,c\n" + `"[{""key"":1,""value"":""""}]","{""t"":1.50}","[""0 months 1 days 00:00:00""]",,` + "\u009b\n",
		} {
			// A change prints nothing among the data.
			if got, err := shell("--format", format, "-c", "DROP TABLE IF EXISTS none; "+query); err != nil || got != want {
				t.Errorf("got %v and\n%s", err, got)
			}
		}
		_, err := shell("-c", query, "-o", l.path("nested.parquet"))
		check(t, err)
		if got := textOf(must(l.answer(t.Context(), "SELECT a[1], A_2, a_1, n FROM "+fmt.Sprintf("read_parquet(%s)", sqltext.String(l.path("nested.parquet")))))); got != `,{"t":1.50},["0 months 1 days 00:00:00"],NULL` {
			t.Errorf("Parquet holds %s", got)
		}
		if got := must(shell("--format", "json", "-c", "SELECT 1 WHERE false")); got != "[\n]\n" {
			t.Errorf("no rows are %q", got)
		}
	})

	t.Run("a failure leaves no file, and keeps the old one", func(t *testing.T) {
		const failsLate = "SELECT CASE WHEN range = 1500000 THEN error('late') ELSE range END AS n FROM range(2000000)"
		folder := t.TempDir()
		check(t, os.WriteFile(folder+"/old.csv", []byte("old"), 0o600))
		for file, script := range map[string]string{
			"old.csv": failsLate, "new.parquet": failsLate, "second.json": "SELECT 1; SELECT nope", "two.parquet": "SELECT 1; SELECT 2",
			"unknown.csv.gz": "SELECT 1",
		} {
			if _, err := shell("-c", script, "-o", folder+"/"+file); err == nil {
				t.Errorf("%s: the exit status was 0", file)
			}
		}
		if left := must(os.ReadDir(folder)); len(left) != 1 || string(must(os.ReadFile(folder+"/old.csv"))) != "old" {
			t.Errorf("the folder holds %v", left)
		}
		if out, err := shell("--format", "json", "-c", failsLate); err == nil || json.Valid([]byte(out)) {
			t.Errorf("a failed query printed whole JSON: %v", err)
		}
		if _, err := shell("-c", "SELECT 1", "-o", "/dev/full"); err == nil {
			t.Error("a full disk went unnoticed")
		}
	})

	t.Run("standard output is not replaced when it is named", func(t *testing.T) {
		log := must(os.Create(l.path("log")))
		defer log.Close()
		must(log.WriteString("before\n"))
		command := process.Command(t.Context(), nil, binary, "sql", "--server", server.location, "--format", "csv", "-o", "/dev/stdout", "-c", "SELECT 1 AS n")
		command.Stdout = log
		check(t, command.Run())
		if got := string(must(os.ReadFile(log.Name()))); got != "before\nn\n1\n" {
			t.Errorf("the file holds %q", got)
		}
	})

	t.Run("errors and timing", func(t *testing.T) {
		out, err := roost(t, nil, "sql", "--server", server.location, "--timing", "-c", "SELECT 6 * 7; SELECT 6 * 7; SELECT error(chr(27) || '[2J')")
		if wantError(t, err, "s, cache miss", "s, cache hit", `\x1b[2J`); strings.Contains(out, "\x1b") {
			t.Errorf("an escape got through: %q", out)
		}
	})
}
