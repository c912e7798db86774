package planner_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/sqltree"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden files")

// names has every table, in the schema that its name gives or else in main.
type names struct {
	ctx    context.Context
	kernel *kernel.Kernel
	slots  []string
}

func (n *names) Table(written *sqltree.Table) (planner.Table, error) {
	path := append([]string{"main"}, written.Path...)
	table := planner.Table{Catalog: "roost", Schema: path[len(path)-2], Name: path[len(path)-1]}
	name := "<" + table.Schema + "." + table.Name + ">"
	if table.Slot = slices.Index(n.slots, name); table.Slot < 0 {
		table.Slot, n.slots = len(n.slots), append(n.slots, name)
	}
	return table, nil
}

func (n *names) TableNames([]string) ([]string, error) { return []string{"t"}, nil }

func (n *names) ColumnName(expression string) (string, error) {
	return n.kernel.ColumnName(n.ctx, expression)
}

// golden compares each case of a file, which is a query and then what describe makes of it.
func golden(t *testing.T, path string, describe func(*names, planner.Resolved) string) {
	k := must(kernel.Open(t.Context(), kernel.Options{}))
	defer k.Close()
	var cases []string
	for want := range strings.SplitSeq(strings.TrimSpace(string(must(os.ReadFile(path)))), "\n\n") {
		sql, _, _ := strings.Cut(want, "\n")
		n := &names{ctx: t.Context(), kernel: k}
		tree := must(sqltree.Decode(must(k.Parse(t.Context(), sql))))
		got := sql + "\n" + describe(n, must(planner.Resolve(tree, n, map[string]sqltree.Expr{"1": sqltree.Int(7)})))
		if cases = append(cases, got); got != want && !*rewrite {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
	if *rewrite {
		must(0, os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// These show how a query of small tables runs, and what it resolves to.
func TestGoldenResolutions(t *testing.T) {
	for _, path := range []string{"testdata/names.txt", "testdata/division.txt"} {
		golden(t, path, func(n *names, resolved planner.Resolved) string {
			small := &connector.Snapshot{Scan: &clusterpb.Scan{Columns: []*clusterpb.Column{{Name: "x"}}}}
			plan := must(planner.New(planner.Request{
				Resolved: resolved, Template: sqltree.Print(resolved.Query), Workers: 2, Limits: planner.Limits{DivideBytes: 1},
				Tables: slices.Repeat([]planner.Source{{Snapshot: small}}, len(n.slots)),
			}))
			how := plan.Tier()
			if plan.Ordered {
				how += ", ordered"
			}
			if resolved.ReadsContext {
				how += ", with the context"
			}
			return fmt.Sprintf("  %s\n  %s", how, sqltree.Print(resolved.Query).Fill(n.slots))
		})
	}
}
