package algebra

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

func words(text string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(text) {
		set[word] = true
	}
	return set
}

var (
	volatileFunctions = words("random rand shuffle uuid uuidv4 uuidv7 gen_random_uuid error assert_true")
	// namingFunctions take names from their arguments, which Lower renames.
	namingFunctions = words("struct_pack struct_insert struct_update union_value unpivot_list alias")

	comparisons    = words("= <> < <= > >= ~~ !~~ ~~* !~~*")
	exactOperators = words("+ - * AND OR")
	exactFunctions = words("sum min max abs nullif")
	exactTypes     = words("boolean tinyint smallint int integer bigint hugeint decimal numeric date varchar")
	counts         = words("count count_star count_if countif rank dense_rank row_number")

	// steadyAggregates give the same value for the same rows in any order, and
	// summingAggregates do unless they add floating-point numbers.
	steadyAggregates = words("count count_star count_if countif min max bool_and bool_or bit_and bit_or bit_xor " +
		"median quantile quantile_cont quantile_disc approx_count_distinct histogram regr_count")
	summingAggregates = words("sum avg mean")
	rankings          = words("rank dense_rank rank_dense percent_rank cume_dist")
)

// Volatile reports whether a query has a call whose value may differ each time.
func Volatile(q *sqltree.Query) (found bool) {
	sqltree.Inspect(q, func(n sqltree.Node) bool {
		call, ok := n.(*sqltree.Call)
		found = found || ok && volatileFunctions[call.Name()]
		return !found
	})
	return found
}

// isAggregate reports whether n is an aggregate of a GROUP BY, not of a window.
func isAggregate(n sqltree.Node) bool {
	switch n := n.(type) {
	case *sqltree.Call:
		return n.Over == nil && n.Is(sqltree.AggregateFunction)
	case *sqltree.Form:
		return n.Keyword == "GROUPING"
	}
	return false
}

func isWindow(n sqltree.Node) bool {
	call, ok := n.(*sqltree.Call)
	return ok && call.Over != nil
}

// callVaries reports whether an aggregate or window call depends on the order
// of rows that its ORDER BY leaves tied.
func (s *Space) callVaries(item Item) bool {
	call, isCall := item.Expr.(*sqltree.Call)
	switch {
	case !isCall:
		return false
	case item.Volatile || s.Collated(item.Scalar):
		return true
	case rankings[call.Name()]:
		return len(call.OrderBy) > 0
	case call.Over != nil && call.Over.Unit == "ROWS" && !spansPartition(call.Over):
		return true
	case summingAggregates[call.Name()]:
		return len(call.Args) != 1 || !s.exact(call.Args[0].Expr)
	case call.Name() == "combine_aggr":
		return !s.Info(AsColumn(call.Args[0].Expr)).steady
	}
	return !steadyAggregates[call.Name()]
}

func spansPartition(w *sqltree.Window) bool {
	return w.Start.Keywords == "UNBOUNDED PRECEDING" && w.End.Keywords == "UNBOUNDED FOLLOWING"
}

// Streams reports whether the window has a call that counts on the order in
// which rows arrive, such as row_number() OVER ().
func (n *Window) Streams() bool {
	return len(n.Partition) == 0 && slices.ContainsFunc(n.Items, func(item Item) bool {
		call := item.Expr.(*sqltree.Call)
		wholeFrame := call.Over.Unit != "ROWS" || spansPartition(call.Over)
		return len(call.Over.OrderBy) == 0 && (!wholeFrame || !steadyAggregates[call.Name()] && !summingAggregates[call.Name()])
	})
}
