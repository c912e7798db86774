package sqltext_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

func query(t *testing.T, k *kernel.Kernel, sql string) []string {
	t.Helper()
	rows, err := k.Rows(t.Context(), kernel.Settings{}, sql)
	if err != nil {
		t.Fatalf("%q: %v", sql, err)
	}
	return slices.Concat(rows...)
}

func TestAgainstTheKernel(t *testing.T) {
	k, err := kernel.Open(t.Context(), kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	random := rand.New(rand.NewPCG(1, 1))

	t.Run("text stays text", func(t *testing.T) {
		pieces := []string{"'", `"`, `\`, "--", "/*", "$$", ";", "\n", "\x00", "é", "\u00a0", "\u200b", "e", " "}
		for range 300 {
			text := "x"
			for range random.IntN(6) {
				text += pieces[random.IntN(len(pieces))]
			}
			name := strings.ReplaceAll(text, "\x00", "")
			sql := fmt.Sprintf("SELECT %s, alias(%s) FROM (SELECT 1 AS %[2]s)", sqltext.String(text), sqltext.Ident(name))
			if got := query(t, k, sql); !slices.Equal(got, []string{text, name}) {
				t.Errorf("%q came back as %q", text, got)
			}
		}
	})

	t.Run("spans select their rows", func(t *testing.T) {
		for _, density := range []int{2, 3, 50} {
			var spans []sqltext.Span
			var want []string
			for row := range int64(400) {
				if random.IntN(density) == 0 {
					spans, want = sqltext.AppendSpan(spans, row, row+1), append(want, strconv.FormatInt(row, 10))
				}
			}
			if got := query(t, k, "FROM range(400) WHERE "+sqltext.InSpans("range", spans)+" ORDER BY 1"); !slices.Equal(got, want) {
				t.Errorf("%d spans selected %v, want %v", len(spans), got, want)
			}
		}
	})
}

func TestStatements(t *testing.T) {
	for script, want := range map[string][]string{
		"a; b":                        {"a", " b"},
		";; a;-- b;\n/* ; /* ; */ */": {" a", ""},
		`'a;''b' "c;""" e'\';'; $1;`:  {`'a;''b' "c;""" e'\';'`, " $1", ""},
		`'\'; $x$ ; $$ $x$; a$$;`:     {`'\'`, " $x$ ; $$ $x$", " a$$", ""},
		"a; 'open;":                   {"a", " 'open;"},
		"a; /* open;":                 {"a", " /* open;"},
	} {
		if statements, rest := sqltext.Statements(script); !slices.Equal(append(statements, rest), want) {
			t.Errorf("%q gave %q and %q", script, statements, rest)
		}
	}
}
