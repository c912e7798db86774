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

func (n *names) Table(path []string) (planner.Table, error) {
	path = append([]string{"main"}, path...)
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

// Each case in a golden file is a query, then how it runs, then what it resolves to.
func TestGoldenPlans(t *testing.T) {
	k, err := kernel.Open(t.Context(), kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	for _, path := range []string{"testdata/names.txt", "testdata/division.txt"} {
		golden, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		var cases []string
		for want := range strings.SplitSeq(strings.TrimSpace(string(golden)), "\n\n") {
			sql, _, _ := strings.Cut(want, "\n")
			got := sql + "\n" + describe(t, k, sql)
			if cases = append(cases, got); got != want && !*rewrite {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		}
		if *rewrite {
			if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func describe(t *testing.T, k *kernel.Kernel, sql string) string {
	syntax, err := k.Parse(t.Context(), sql)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := sqltree.Decode(syntax)
	if err != nil {
		t.Fatal(err)
	}
	n := &names{ctx: t.Context(), kernel: k}
	resolved, err := planner.Resolve(tree, n, map[string]sqltree.Expr{"1": sqltree.Int(7)})
	if err != nil {
		t.Fatal(err)
	}
	tables := slices.Repeat([]planner.Source{{Snapshot: &connector.Snapshot{Scan: &clusterpb.Scan{}}}}, len(n.slots))
	plan := planner.New(planner.Request{
		Resolved: resolved, Template: sqltree.Print(resolved.Query), Tables: tables, Workers: 2, Limits: planner.Limits{DivideBytes: 1},
	})
	how := plan.Tier()
	if plan.Ordered {
		how += ", ordered"
	}
	if resolved.ReadsContext {
		how += ", with the context"
	}
	return fmt.Sprintf("  %s\n  %s", how, sqltree.Print(resolved.Query).Fill(n.slots))
}
