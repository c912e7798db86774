package aerospike

import (
	"cmp"
	"math"
	"slices"

	as "github.com/aerospike/aerospike-client-go/v8"
	particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"

	"github.com/roost-sql/roost/federation"
)

// A server refuses an expression of more than 1 MiB. A scan adds a little of its own, and a test has less than bytesPerTest besides its values.
const maxFilterBytes, bytesPerTest = 1<<20 - 1024, 256

// Push counts a test as exact if the only other records that it passes are those that fail the query.
func (c *catalog) Push(table *federation.Table, filter []federation.Condition) (pushed, left []federation.Condition) {
	h := handleOf(table)
	isExact := func(test federation.Condition) bool {
		stored := h.Columns[test.Column]
		return c.Strict && !kinds[stored.Kind].converts && !stored.IsKey // a lookup gives unstored keys, which the server cannot test
	}
	room := maxFilterBytes
	for _, condition := range filter {
		bytes := 0
		takes := h.isLookup(condition) || holdsForAll(condition, func(test federation.Condition) bool {
			stored := h.Columns[test.Column]
			bytes += bytesPerTest + stored.listBytes(test.Values)
			return bytes <= room && c.expresses(stored, test)
		})
		if takes {
			pushed, room = append(pushed, condition), room-bytes
		}
		if exact := c.Strict && h.isLookup(condition) || holdsForAll(condition, isExact); !takes || !exact {
			left = append(left, condition)
		}
	}
	return pushed, left
}

// holdsForAll asks of each test on one column.
func holdsForAll(condition federation.Condition, holds func(federation.Condition) bool) bool {
	_, others := federation.Divide([]federation.Condition{condition}, holds)
	return others == nil
}

// isLookup reports whether a condition lists keys.
func (h handle) isLookup(condition federation.Condition) bool {
	if condition.Op != federation.In {
		return false
	}
	stored := h.Columns[condition.Column]
	return stored.IsKey && kinds[stored.Kind].isKey && stored.Kind != blob
}

func (c *catalog) expresses(stored column, test federation.Condition) bool {
	switch {
	case stored.IsKey && !kinds[stored.Kind].isKey:
		return false
	case test.Op == federation.IsNull: // the server cannot tell all that a loose schema reads as NULL
		return c.Strict
	case test.Op == federation.IsNotNull:
		return true
	case stored.Kind == boolean:
		return test.Op == federation.NotEqual || test.Op == federation.In
	case stored.Kind == double && slices.Contains(test.Values, "NaN"):
		return false
	}
	return kinds[stored.Kind].compared != as.ExpTypeNIL
}

// needsBin reports whether a record must have one of some columns' bins for its expression to pass.
func (h handle) needsBin(condition federation.Condition, columns []int) bool {
	needs := func(part federation.Condition) bool { return h.needsBin(part, columns) }
	switch condition.Op {
	case federation.And:
		return slices.ContainsFunc(condition.Parts, needs)
	case federation.Or:
		return !slices.ContainsFunc(condition.Parts, func(part federation.Condition) bool { return !needs(part) })
	}
	return condition.Op != federation.IsNull && !h.Columns[condition.Column].IsKey && slices.Contains(columns, condition.Column)
}

// expression passes each record that a condition does. It also passes those with a value
// of another type than its column's, for Read to convert or to complain of.
func (h handle) expression(condition federation.Condition) *as.Expression {
	if condition.Parts == nil {
		if stored := h.Columns[condition.Column]; !stored.IsKey {
			return stored.testBin(condition)
		}
		return h.Columns[condition.Column].testKey(condition)
	}
	parts := make([]*as.Expression, len(condition.Parts))
	for i, part := range condition.Parts {
		parts[i] = h.expression(part)
	}
	if condition.Op == federation.And {
		return joined(as.ExpAnd, parts)
	}
	return joined(as.ExpOr, parts)
}

// joined is nil for no parts.
func joined(connective func(...*as.Expression) *as.Expression, parts []*as.Expression) *as.Expression {
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return parts[0]
	}
	return connective(parts...)
}

var binReaders = map[as.ExpType]func(string) *as.Expression{
	as.ExpTypeINT: as.ExpIntBin, as.ExpTypeFLOAT: as.ExpFloatBin, as.ExpTypeBOOL: as.ExpBoolBin, as.ExpTypeSTRING: as.ExpStringBin,
}

func (c column) testBin(test federation.Condition) *as.Expression {
	name := string(c.Bin)
	hasType := func(particle int64) *as.Expression { return as.ExpEq(as.ExpBinType(name), as.ExpIntVal(particle)) }
	var native []*as.Expression
	for _, particle := range kinds[c.Kind].particles {
		native = append(native, hasType(particle))
	}
	passes := as.ExpBoolVal(test.Op == federation.IsNotNull)
	if len(test.Values) > 0 {
		passes = c.compare(binReaders[kinds[c.Kind].compared](name), test)
	}
	return as.ExpCond(joined(as.ExpOr, native), passes, hasType(particle.NULL), as.ExpBoolVal(test.Op == federation.IsNull), as.ExpBoolVal(true))
}

// testKey passes keys that were not stored, for Read to judge. It cannot ask for a key's type.
// But a key that is read as another is unknown, and so not even equal to itself.
func (c column) testKey(test federation.Condition) *as.Expression {
	passes := []*as.Expression{as.ExpNot(as.ExpKeyExists())}
	own := cmp.Or(kinds[c.Kind].compared, as.ExpTypeBLOB)
	if test.Op == federation.IsNotNull {
		return as.ExpBoolVal(true)
	} else if test.Op != federation.IsNull {
		passes = append(passes, c.compare(as.ExpKey(own), test))
	}
	for _, other := range []as.ExpType{as.ExpTypeINT, as.ExpTypeSTRING, as.ExpTypeBLOB} {
		if other != own {
			passes = append(passes, as.ExpEq(as.ExpKey(other), as.ExpKey(other)))
		}
	}
	return as.ExpOr(passes...)
}

var comparisons = map[federation.Op]func(a, b *as.Expression) *as.Expression{
	federation.NotEqual: as.ExpNotEq, federation.Less: as.ExpLess, federation.LessOrEqual: as.ExpLessEq,
	federation.Greater: as.ExpGreater, federation.GreaterOrEqual: as.ExpGreaterEq,
}

func (c column) compare(value *as.Expression, test federation.Condition) (passes *as.Expression) {
	if constants := c.constants(test.Values); test.Op == federation.In {
		passes = among(value, constants)
	} else {
		passes = comparisons[test.Op](value, expressionOf(constants[0]))
	}
	if c.Kind != double || test.Op != federation.Greater && test.Op != federation.GreaterOrEqual {
		return passes
	}
	// In SQL NaN is above every number. For the server it is neither above nor below.
	return as.ExpOr(passes, as.ExpNot(as.ExpLessEq(value, as.ExpFloatVal(math.Inf(1)))))
}
