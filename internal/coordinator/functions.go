package coordinator

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/presto"
	"github.com/roost-sql/roost/internal/sqltree"
)

// signatures has each form of each of the kernel's functions. A macro's parameters have no types.
const signatures = `
SELECT DISTINCT function_name, function_type LIKE 'table%',
	array_to_string(list_filter(list_append(list_transform(parameters, lambda name, i: coalesce(parameter_types[i], name)), varargs || '...'), lambda p: p IS NOT NULL), ', '),
	coalesce(return_type, ''), coalesce(description, '')
FROM duckdb_functions() WHERE function_type <> 'pragma'`

// showFunctions has a row for each form of each function that a query may call.
func (c *Coordinator) showFunctions(ctx context.Context, _ invocation) (rows [][]sqltree.Expr, err error) {
	known, err := c.kernel.Rows(ctx, kernel.Settings{}, signatures)
	if err != nil {
		return nil, err
	}
	type function struct {
		name    string
		isTable bool
	}
	forms := map[function][][]string{}
	for _, row := range known {
		f := function{row[0], row[1] == "true"}
		forms[f] = append(forms[f], row[2:])
	}
	var listed [][]string
	for _, kind := range []sqltree.FunctionKind{sqltree.ScalarFunction, sqltree.AggregateFunction, sqltree.WindowFunction, sqltree.RelationFunction} {
		for _, name := range sqltree.Functions(kind) {
			own := forms[function{name, kind == sqltree.RelationFunction}]
			for _, signature := range presto.Signatures(name) {
				own = append(slices.Clip(own), []string{strings.TrimSuffix(strings.TrimPrefix(signature, name+"("), ")"), "", "As in Presto"})
			}
			if own == nil { // the parser knows it
				own = [][]string{{"", "", ""}}
			}
			for _, form := range own {
				listed = append(listed, append([]string{name, strings.Trim(string(kind), "[]")}, form...))
			}
		}
	}
	slices.SortFunc(listed, func(a, b []string) int { return slices.CompareFunc(a, b, cmp.Compare) })
	for _, row := range listed {
		rows = append(rows, textRow(row...))
	}
	return rows, nil
}
