package coordinator

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/sqltree"
)

// AnyNumberKey is in the metadata of a parameter that is a DOUBLE only because JDBC can send both
// integers and fractions as one. The driver sends the metadata back with the values.
const AnyNumberKey = "roost:any_number"

// A guess is a type for a parameter that the kernel leaves open.
type guess struct {
	// sample is not NULL, which round(x, ?) refuses.
	kernelType, sample string
	field              arrow.Field
}

// guesses are in the order in which they are tried.
var guesses = []guess{
	{"VARCHAR", "1", arrow.Field{Type: arrow.BinaryTypes.String}},
	{"DOUBLE", "1", arrow.Field{Type: arrow.PrimitiveTypes.Float64, Metadata: arrow.NewMetadata([]string{AnyNumberKey}, []string{"1"})}},
	{"INTEGER", "1", arrow.Field{Type: arrow.PrimitiveTypes.Int64}},
	{"TIMESTAMP", "2000-01-01", arrow.Field{Type: &arrow.TimestampType{Unit: arrow.Millisecond}}},
}

// guessOpen gives each parameter of no known type the first with which the statement binds, since JDBC
// refuses a value of another type than it was told. It returns the result's schema with those types, or nil.
func (c *Coordinator) guessOpen(ctx context.Context, call invocation, types []arrow.DataType, fields []arrow.Field) (result *arrow.Schema) {
	call.values = nullsFor(call.parameters)
	// settle tries every combination for the parameters at some positions, and keeps the first that binds.
	var settle func(positions []int) bool
	settle = func(positions []int) bool {
		if len(positions) == 0 {
			_, bound, err := c.bind(ctx, call.query, call)
			if err == nil {
				result = bound.Schema
			}
			return err == nil
		}
		i := positions[0]
		for _, g := range guesses {
			if call.values[call.parameters[i]] = sqltree.CastTo(sqltree.String(g.sample), g.kernelType); settle(positions[1:]) {
				fields[i].Type, fields[i].Metadata = g.field.Type, g.field.Metadata
				return true
			}
		}
		call.values[call.parameters[i]] = sqltree.Null()
		return false
	}
	var left []int
	for i, known := range types[:min(len(types), maxProbedParameters)] {
		if known == nil && !settle([]int{i}) {
			left = append(left, i)
		}
	}
	// A NULL in place of one can be as ambiguous as the parameter was, and so spoil every try for another.
	if 0 < len(left) && len(left) <= maxGuessedTogether {
		settle(left)
	}
	return result
}

const maxGuessedTogether = 3

func nullsFor(parameters []string) map[string]sqltree.Expr {
	nulls := map[string]sqltree.Expr{}
	for _, name := range parameters {
		nulls[name] = sqltree.Null()
	}
	return nulls
}
