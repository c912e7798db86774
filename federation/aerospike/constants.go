package aerospike

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	as "github.com/aerospike/aerospike-client-go/v8"
)

// constants returns a condition's values in ascending order, and each once.
func (c column) constants(texts []string) []any {
	switch kinds[c.Kind].compared {
	case as.ExpTypeINT:
		return sortedValues(texts, parseInteger)
	case as.ExpTypeFLOAT:
		return sortedValues(texts, parseDouble)
	case as.ExpTypeBOOL:
		var values []any
		for _, b := range []bool{false, true} {
			if slices.Contains(texts, strconv.FormatBool(b)) {
				values = append(values, b)
			}
		}
		return values
	}
	return sortedValues(texts, func(text string) string { return text })
}

func sortedValues[T cmp.Ordered](texts []string, parse func(string) T) (sorted []any) {
	values := make([]T, len(texts))
	for i, text := range texts {
		values[i] = parse(text)
	}
	slices.Sort(values)
	for _, value := range slices.Compact(values) {
		sorted = append(sorted, value)
	}
	return sorted
}

func parseInteger(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // a condition's values are of its column's type
	return n
}

func parseDouble(text string) float64 {
	f, _ := strconv.ParseFloat(text, 64) // likewise
	return f
}

func expressionOf(constant any) *as.Expression {
	switch v := constant.(type) {
	case int64:
		return as.ExpIntVal(v)
	case float64:
		return as.ExpFloatVal(v)
	case bool:
		return as.ExpBoolVal(v)
	}
	return as.ExpStringVal(constant.(string))
}

// A leaf has from half of valuesPerLeaf up, so that the tree above the leaves takes under a byte for each value.
const valuesPerLeaf = 128

// among tests for one of some constants.
func among(value *as.Expression, sorted []any) *as.Expression {
	if len(sorted) > 2 {
		return as.ExpLet(as.ExpDef("v", value), search(as.ExpVar("v"), sorted))
	}
	var equals []*as.Expression
	for _, constant := range sorted {
		equals = append(equals, as.ExpEq(value, expressionOf(constant)))
	}
	return joined(as.ExpOr, equals)
}

// search is a binary tree of short lists. The server would go through one long list for each
// record, and a tree of single values would be too large for it.
func search(value *as.Expression, sorted []any) *as.Expression {
	if middle := len(sorted) / 2; len(sorted) > valuesPerLeaf {
		return as.ExpCond(as.ExpLess(value, expressionOf(sorted[middle])), search(value, sorted[:middle]), search(value, sorted[middle:]))
	}
	if slices.Contains(sorted, any(0.0)) { // in case a list tells the zeros apart
		sorted = append(slices.Clip(sorted), 0.0, math.Copysign(0, -1))
	}
	return as.ExpGreater(as.ExpListGetByValue(as.ListReturnTypeCount, value, as.ExpListValueVal(sorted...)), as.ExpIntVal(0))
}

// listBytes is at least what among takes for some values.
func (c column) listBytes(texts []string) (bytes int) {
	if kinds[c.Kind].compared != as.ExpTypeSTRING {
		return 10 * len(texts)
	}
	longest := 0
	for _, text := range texts {
		bytes, longest = bytes+len(text)+3+min(len(text)/16, 4), max(longest, len(text))
	}
	return bytes + longest*(len(texts)/(valuesPerLeaf/2)) // the tree repeats a value for each leaf
}
