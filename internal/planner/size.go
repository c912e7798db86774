package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
)

// MaxValueSize bounds the elements of a list, or the repetitions in a string,
// that one call may build.
const MaxValueSize = 50_000_000

// guardSize makes a call fail before it builds a huge value. The kernel does
// that outside its memory limit, in one step that cannot be interrupted.
//
//	repeat(s, n)
//
//	repeat(CASE WHEN CASE WHEN n > max THEN 'refused: ...'::BOOLEAN ELSE true END THEN s END, n)
//
// The guard goes on an argument because, around the call, it would not stop the
// optimizer from folding the call.
func guardSize(c *sqltree.Call) *sqltree.Call {
	size := sizeOf(c)
	// A string literal must stay bare, to be read as whichever type fits.
	guarded := slices.IndexFunc(c.Args, func(arg sqltree.Item) bool {
		literal, ok := arg.Expr.(*sqltree.Literal)
		return !ok || literal.Kind == sqltree.NumberLiteral
	})
	if size == nil || guarded < 0 {
		return c
	}
	refusal := fmt.Sprintf("%s%s() may not build a value of more than %d elements", kernel.RefusalPrefix, c.Name(), MaxValueSize)
	allowed := &sqltree.Case{
		Whens: []sqltree.When{{Condition: infix(size, ">", sqltree.Int(MaxValueSize)), Result: sqltree.CastTo(sqltree.String(refusal), "BOOLEAN")}},
		Else:  &sqltree.Literal{Kind: sqltree.BoolLiteral, Text: "true"},
	}
	c = new(*c)
	c.Args = slices.Clone(c.Args)
	c.Args[guarded].Expr = &sqltree.Case{Whens: []sqltree.When{{Condition: allowed, Result: c.Args[guarded].Expr}}}
	return c
}

// sizeOf returns an expression for the size of a call's value, or nil if that
// is plainly small.
func sizeOf(c *sqltree.Call) sqltree.Expr {
	args := c.Args
	switch c.Name() {
	case "repeat", "lpad", "rpad", "list_resize", "array_resize", "bitstring":
		// In s.repeat(n) the first argument is the qualifier.
		if len(c.Path) == 1 || len(args) > 2 || len(args) == 2 && c.Name() == "repeat" {
			args = args[min(1, len(args)):]
		}
		args = args[:min(1, len(args))]
	case "range", "generate_series":
	default:
		return nil
	}
	if !slices.ContainsFunc(args, mayBeLarge) {
		return nil
	}
	number := func(i int) sqltree.Expr {
		return &sqltree.Cast{Value: args[i].Expr, To: sqltree.NewType("DOUBLE"), Try: true}
	}
	switch len(args) {
	case 1:
		return number(0)
	case 2:
		return infix(number(1), "-", number(0))
	}
	step := sqltree.NewCall("nullif", number(2), sqltree.Int(0))
	return infix(infix(number(1), "-", number(0)), "/", step)
}

func mayBeLarge(arg sqltree.Item) bool {
	literal, ok := arg.Expr.(*sqltree.Literal)
	if !ok {
		return true
	}
	n, err := strconv.ParseFloat(literal.Text, 64)
	return err != nil || max(n, -n) > MaxValueSize/2
}

func infix(left sqltree.Expr, operator string, right sqltree.Expr) sqltree.Expr {
	return &sqltree.Infix{Operator: operator, Operands: []sqltree.Expr{left, right}}
}
