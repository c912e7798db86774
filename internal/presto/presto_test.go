package presto

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
)

func isPrivate(name string) bool { return strings.HasPrefix(name, "_") }

func TestNamesAgreeWithTheKernelAndTheAllowList(t *testing.T) {
	k, err := kernel.Open(t.Context(), kernel.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer k.Close()
	rows, err := k.Rows(t.Context(), kernel.Settings{}, "SELECT lower(function_name) FROM duckdb_functions()")
	if err != nil {
		t.Fatal(err)
	}
	for name, forms := range macros() {
		call := sqltree.NewCall(name)
		if allowed := call.Is(sqltree.ScalarFunction) || call.Is(sqltree.AggregateFunction); allowed == isPrivate(name) {
			t.Errorf("%s is allowed: %v", name, allowed)
		}
		inKernel := slices.ContainsFunc(rows, func(row []string) bool { return row[0] == name })
		for _, m := range forms {
			if m.overloads != inKernel || formFor(name, len(m.params)) != m {
				t.Errorf("%s hides the kernel's function, or repeats another form", m.signature())
			}
		}
	}
}

// The allow-list says that none copies an argument, and which are aggregates.
func TestExpansionsAreAsTheAllowListSays(t *testing.T) {
	for name, forms := range macros() {
		if isPrivate(name) {
			continue
		}
		for _, m := range forms {
			call := callWithMarkedArguments(m)
			e, err := new(Expander).Expand(call)
			if err != nil {
				t.Fatalf("%s: %v", m.signature(), err)
			}
			// Check multiplies the copies that the kernel's macros make, and refuses unknown functions.
			if err := sqltree.Check(sqltree.SelectFrom(nil, e)); err != nil {
				t.Errorf("%s: %v", m.signature(), err)
			}
			aggregates, marks := 0, map[string]int{}
			sqltree.Inspect(e, func(n sqltree.Node) bool {
				switch n := n.(type) {
				case *sqltree.Column:
					marks[n.Path[0]]++
				case *sqltree.Call:
					if n.Is(sqltree.AggregateFunction) {
						aggregates++
					}
				}
				return true
			})
			if aggregates > 1 || aggregates == 1 != call.Is(sqltree.AggregateFunction) {
				t.Errorf("%s has %d aggregates", m.signature(), aggregates)
			}
			for i, p := range m.params {
				if _, isFormat := timeFormats[p.typeName]; !isFormat && marks[fmt.Sprint(i)] != 1 {
					t.Errorf("%s has %s %d times", m.signature(), p.name, marks[fmt.Sprint(i)])
				}
			}
		}
	}
}

// callWithMarkedArguments puts in each argument a column that is named after its position.
func callWithMarkedArguments(m *macro) *sqltree.Call {
	args := make([]sqltree.Expr, len(m.params))
	for i, p := range m.params {
		args[i] = &sqltree.Column{Path: []string{fmt.Sprint(i)}}
		if _, isFormat := timeFormats[p.typeName]; isFormat {
			args[i] = sqltree.String("-")
		} else if p.typeName == lambdaType {
			arity := max(map[string]int{"map_filter": 2, "transform_keys": 2, "transform_values": 2, "zip_with": 2, "map_zip_with": 3}[m.name], 1)
			args[i] = &sqltree.Lambda{Params: []string{"a", "b", "c"}[:arity], Body: args[i]}
		}
	}
	return sqltree.NewCall(m.name, args...)
}
