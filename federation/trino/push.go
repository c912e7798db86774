package trino

import (
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/federation"
)

// maxTests keeps a filter within what Trino compiles into one method.
const maxTests = 200

// Push takes conditions while the statement stays within Trino's limits. Of a list that is too long it takes the two ends.
func (c *catalog) Push(table *federation.Table, filter []federation.Condition) (pushed, left []federation.Condition) {
	h := handleOf(table)
	same, left := federation.Divide(filter, func(test federation.Condition) bool { return h.Columns[test.Column].Type.meansTheSame(test) })
	all := make([]int, len(h.Columns))
	for j := range all {
		all[j] = j
	}
	room, tests := c.MaxQueryLength-len(h.sql(&federation.Scan{Columns: all, Limit: math.MaxInt64})), 0
	take := func(conditions ...federation.Condition) bool {
		length, count := len(" WHERE ")+len(federation.Where(conditions, h.test)), len(testedColumns(conditions))
		if length > room || tests+count > maxTests {
			return false
		}
		pushed, room, tests = append(pushed, conditions...), room-length, tests+count
		return true
	}
	for _, condition := range same {
		if take(condition) {
			continue
		}
		left = append(left, condition)
		if t := h.Columns[condition.Column].Type; condition.Op == federation.In && t.mapping().compares == inOrder {
			take(federation.Condition{Op: federation.GreaterOrEqual, Column: condition.Column, Values: []string{slices.MinFunc(condition.Values, t.compare)}},
				federation.Condition{Op: federation.LessOrEqual, Column: condition.Column, Values: []string{slices.MaxFunc(condition.Values, t.compare)}})
		}
	}
	return pushed, left
}

// testedColumns has an entry for each test.
func testedColumns(filter []federation.Condition) (columns []int) {
	for _, c := range filter {
		if columns = append(columns, testedColumns(c.Parts)...); c.Parts == nil {
			columns = append(columns, c.Column)
		}
	}
	return columns
}

func (t trinoType) meansTheSame(c federation.Condition) bool {
	needs := inOrder
	switch c.Op {
	case federation.IsNull, federation.IsNotNull:
		needs = onlyNulls
	case federation.In, federation.NotEqual:
		needs = onlyEquality
	}
	return t.mapping().compares >= needs && !slices.ContainsFunc(c.Values, t.isDoubtful)
}

func (t trinoType) isFloat() bool { return t.Name == "real" || t.Name == "double" }

func (t trinoType) isInteger() bool { return t.Name == "integer" || strings.HasSuffix(t.Name, "int") }

// isDoubtful reports a value that Trino would compare otherwise.
func (t trinoType) isDoubtful(value string) bool {
	switch {
	case t.isFloat(): // its ranges and sets may tell -0 from 0
		number, err := strconv.ParseFloat(value, 64)
		return err != nil || number == 0 || math.IsNaN(number) || math.IsInf(number, 0)
	case strings.HasPrefix(t.Name, "timestamp"): // as a value of the column's type it would be rounded
		_, fraction, _ := strings.Cut(strings.TrimSuffix(value, "+00"), ".")
		return len(fraction) > t.Numbers[0]
	}
	return false
}

// compare orders two values of a condition. All but numbers are in the order of their text.
func (t trinoType) compare(a, b string) int {
	if t.isInteger() || t.isFloat() || t.Name == "decimal" {
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		return x.Cmp(y)
	}
	return strings.Compare(a, b)
}
