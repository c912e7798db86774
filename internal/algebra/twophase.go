package algebra

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltree"
)

// TwoPhases is an aggregate cut so that the first phase can run on parts of its
// input. The Input of each node is left for the caller to set.
type TwoPhases struct {
	Partial, Final *Aggregate
	// Finish gives Final's columns their names and types.
	Finish *Project
}

var (
	// mergedBy has the aggregates whose own results can be merged. The kernel's
	// optimizer knows these better than it knows states.
	mergedBy = map[string]string{
		"count": "sum", "count_star": "sum", "sum": "sum", "min": "min", "max": "max", "combine_aggr": "combine_aggr",
		"bool_and": "bool_and", "bool_or": "bool_or", "bit_and": "bit_and", "bit_or": "bit_or", "bit_xor": "bit_xor",
	}
	statistics = words("stddev stddev_pop stddev_samp variance var_pop var_samp corr covar_pop covar_samp")
	// holistic aggregates keep every value, or every distinct one, in their state.
	holistic = words("array_agg list group_concat listagg string_agg median quantile quantile_cont quantile_disc mad mode entropy histogram lttb")
)

// Split cuts an aggregate in two, unless one of its calls cannot be merged.
//
//	SELECT k, count(*), stddev(v), count(DISTINCT u) FROM t GROUP BY ROLLUP (k)
//
//	partial: SELECT k, u, count(*) AS n, stddev(v) EXPORT_STATE AS s FROM t GROUP BY k, u
//	final:   SELECT k, sum(n) AS m, combine_aggr(s) AS c, count(DISTINCT u) FROM partial GROUP BY ROLLUP (k)
//	finish:  SELECT k, coalesce(m, 0)::BIGINT, finalize(c), ...
//
// The state of a DISTINCT aggregate does not merge, so its columns join the keys.
// Both phases can be split again. typeOf may return "" for a type that is not known.
func (s *Space) Split(a *Aggregate, typeOf func(Scalar) string) (phases TwoPhases, ok bool) {
	partial, final, finish := &Aggregate{Keys: slices.Clone(a.Keys)}, &Aggregate{Keys: a.Keys, Sets: a.Sets}, &Project{}
	for _, item := range a.Items {
		call, isCall := item.Expr.(*sqltree.Call)
		switch {
		case !isCall: // GROUPING
			final.Items = append(final.Items, item)
			continue
		case item.Volatile || s.Collated(item.Scalar):
			return phases, false
		case call.Distinct:
			partial.Keys = append(partial.Keys, item.Refs.Minus(SetOf(partial.Keys...))...)
			final.Items = append(final.Items, item)
			continue
		}
		// merged adds a call to both phases, and returns the column of its result.
		merged := func(first sqltree.Call, by string) Column {
			part := s.Compute(&first)
			whole := s.Compute(sqltree.NewCall(by, part.Column.Ref()))
			s.Info(part.Column).steady, s.Info(whole.Column).steady = !s.callVaries(item), !s.callVaries(item)
			partial.Items, final.Items = append(partial.Items, part), append(final.Items, whole)
			return whole.Column
		}
		as := func(name string) sqltree.Call {
			return sqltree.Call{Path: []string{name}, Args: call.Args, Filter: call.Filter}
		}
		var result sqltree.Expr
		state := *call
		state.ExportState = true
		switch by := mergedBy[call.Name()]; {
		case by == "sum" && call.Name() != "sum":
			result = sqltree.CastTo(sqltree.Coalesce(merged(*call, by).Ref(), sqltree.Int(0)), "BIGINT")
		case by != "" && len(call.Args) == 1:
			result = merged(*call, by).Ref()
		case summingAggregates[call.Name()] && len(call.Args) == 1 && narrowNumber.MatchString(typeOf(NewScalar(call.Args[0].Expr))):
			sum, count := merged(as("sum"), "sum"), merged(as("count"), "sum")
			result = average(sum.Ref(), count.Ref(), typeOf(NewScalar(call.Args[0].Expr)), len(a.Keys) > 0)
		case stateTravels(state, typeOf):
			if result = merged(state, "combine_aggr").Ref(); !call.ExportState {
				result = sqltree.NewCall("finalize", result)
			}
		default:
			return phases, false
		}
		finish.Items = append(finish.Items, Item{item.Column, NewScalar(result)})
	}
	// Without keys the first phase makes a row even of no rows, in which a DISTINCT constant would count.
	return TwoPhases{partial, final, finish}, len(partial.Keys) > 0 || !slices.ContainsFunc(a.Items, isDistinct)
}

var (
	// narrowNumber has the types whose sum fits in 38 digits twice over its scale.
	narrowNumber = regexp.MustCompile(`^(U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\((1[0-8]|\d),(?P<scale>\d)\))$`)
	// converted are the types that travel as something else, which cannot be done within a state.
	converted = regexp.MustCompile(`^$|ENUM|INTERVAL|UNION|VARIANT|NULL`)
)

// average divides as the kernel mostly does, since comparisons show the last
// digit: exactly within groups, and otherwise by way of two DOUBLEs.
func average(sum, count sqltree.Expr, argumentType string, grouped bool) sqltree.Expr {
	if !grouped || argumentType == "FLOAT" || argumentType == "DOUBLE" {
		return sqltree.Binary(sqltree.CastTo(sum, "DOUBLE"), "/", sqltree.CastTo(count, "DOUBLE"))
	}
	signature := "BIGINT"
	if scale, _ := strconv.Atoi(narrowNumber.FindStringSubmatch(argumentType)[narrowNumber.SubexpIndex("scale")]); scale > 0 {
		sum, signature = sqltree.Binary(sum, "*", sqltree.Int(int64(math.Pow10(scale)))), fmt.Sprintf("DECIMAL(18,%d)", scale)
	}
	orZero := func(e sqltree.Expr, as string) sqltree.Expr {
		return sqltree.CastTo(sqltree.Coalesce(e, sqltree.Int(0)), as)
	}
	state := &sqltree.Call{Path: []string{"struct_pack"}, Args: []sqltree.Item{{Name: "count", Expr: orZero(count, "UBIGINT")}, {Name: "value", Expr: orZero(sum, "HUGEINT")}}}
	return sqltree.NewCall("finalize", sqltree.NewCall("to_aggregate_state", state, sqltree.String("avg"), sqltree.NewCall("list_value", sqltree.String(signature))))
}

// stateTravels asks the kernel, since macros have no state, nor do some forms of other aggregates.
func stateTravels(call sqltree.Call, typeOf func(Scalar) string) bool {
	if typeOf(NewScalar(&call)) != stateType {
		return false
	}
	values := exprsOfKeys(call.OrderBy)
	for _, arg := range call.Args {
		values = append(values, arg.Expr)
	}
	return !slices.ContainsFunc(values, func(e sqltree.Expr) bool {
		value := NewScalar(e)
		return len(value.Refs) > 0 && converted.MatchString(typeOf(value))
	})
}

func isDistinct(item Item) bool {
	call, ok := item.Expr.(*sqltree.Call)
	return ok && call.Distinct
}

// WithoutDistinct returns the final phase for an input in which each row of the
// partial phase occurs once, if its calls then need no DISTINCT: that is, if all
// are of the one column that the partial phase added to the keys.
func (p TwoPhases) WithoutDistinct() (final *Aggregate, ok bool) {
	added := p.Partial.Keys[len(p.Final.Keys):]
	if len(added) != 1 || p.Final.Sets != nil {
		return nil, false
	}
	final = new(*p.Final)
	final.Items = slices.Clone(final.Items)
	for i, item := range final.Items {
		if call, isCall := item.Expr.(*sqltree.Call); isCall && call.Distinct {
			if len(call.Args) != 1 || AsColumn(call.Args[0].Expr) != added[0] {
				return nil, false
			}
			plain := *call
			plain.Distinct = false
			final.Items[i].Scalar = NewScalar(&plain)
		}
	}
	return final, true
}

// AsValues reports whether the first phase gives plain values, under the aggregate's own keys.
func (p TwoPhases) AsValues() bool {
	return !slices.ContainsFunc(p.Final.Items, isDistinct) && !slices.ContainsFunc(p.Partial.Items, func(item Item) bool { return item.Expr.(*sqltree.Call).ExportState })
}

// OfPlainValues reports whether all calls are counts, sums, averages, minimums and
// maximums of a column, which no row can make fail. With ignoringNulls, count(*) is not.
func (a *Aggregate) OfPlainValues(ignoringNulls bool) bool {
	return !slices.ContainsFunc(a.Items, func(item Item) bool {
		call, ok := item.Expr.(*sqltree.Call)
		switch {
		case !ok || call.Distinct || call.Filter != nil || call.OrderBy != nil || mergedBy[call.Name()] == "" && !summingAggregates[call.Name()]:
			return true
		case len(call.Args) == 0:
			return ignoringNulls
		}
		return len(call.Args) > 1 || AsColumn(call.Args[0].Expr) == 0
	})
}

// IgnoresOrder reports whether the calls give the same values for the same rows in any order, up to rounding.
func (a *Aggregate) IgnoresOrder() bool {
	return !slices.ContainsFunc(a.Items, func(item Item) bool {
		call, ok := item.Expr.(*sqltree.Call)
		return ok && !steadyAggregates[call.Name()] && !summingAggregates[call.Name()] && !statistics[call.Name()]
	})
}

// Holistic counts the calls whose state grows with their input.
func (a *Aggregate) Holistic() (calls int) {
	for _, item := range a.Items {
		if call, ok := item.Expr.(*sqltree.Call); ok && holistic[call.Name()] {
			calls++
		}
	}
	return calls
}
