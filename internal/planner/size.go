package planner

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltree"
)

// MaxValueSize bounds the elements of a list, or the characters of a string,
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
	refusal := fmt.Sprintf("%s() may not build a value of more than %d elements", c.Name(), MaxValueSize)
	c = new(*c)
	c.Args = slices.Clone(c.Args)
	c.Args[guarded].Expr = sqltree.Unless(sqltree.Binary(size, ">", sqltree.Int(MaxValueSize)), refusal, c.Args[guarded].Expr)
	return c
}

// sizeOf returns an expression for the size of a call's value, or nil if that
// is plainly small.
func sizeOf(c *sqltree.Call) sqltree.Expr {
	args := c.Args
	switch c.Name() {
	case "range", "generate_series":
		return seriesSize(args)
	case "repeat":
		if len(args) == 2 {
			return repeatSize(args[0], args[1])
		}
	case "lpad", "rpad", "list_resize", "array_resize", "bitstring":
	default:
		return nil
	}
	// The size comes second, but in s.lpad(n, c) the first argument is the qualifier.
	if len(args) > 1 && (len(c.Path) == 1 || len(args) > 2) {
		args = args[1:]
	}
	if len(args) == 0 || !mayBeLarge(args[0]) {
		return nil
	}
	return tryCast(args[0], "DOUBLE")
}

func repeatSize(value, count sqltree.Item) sqltree.Expr {
	if text, ok := value.Expr.(*sqltree.Literal); ok && len(text.Text) <= 2 && !mayBeLarge(count) {
		return nil
	}
	return sqltree.Binary(sqltree.NewCall("strlen", tryCast(value, "VARCHAR")), "*", tryCast(count, "DOUBLE"))
}

func seriesSize(args []sqltree.Item) sqltree.Expr {
	if !slices.ContainsFunc(args, mayBeLarge) {
		return nil
	}
	// A series is of numbers, or of times in steps of an interval.
	number := func(i int, timeType string) sqltree.Expr {
		return sqltree.Coalesce(tryCast(args[i], "DOUBLE"), sqltree.NewCall("epoch", tryCast(args[i], timeType)))
	}
	if len(args) == 1 {
		return tryCast(args[0], "DOUBLE")
	}
	if len(args) == 2 {
		return sqltree.Binary(tryCast(args[1], "DOUBLE"), "-", tryCast(args[0], "DOUBLE"))
	}
	step := sqltree.NewCall("nullif", number(2, "INTERVAL"), sqltree.Int(0))
	return sqltree.Binary(sqltree.Binary(number(1, "TIMESTAMP"), "-", number(0, "TIMESTAMP")), "/", step)
}

func tryCast(arg sqltree.Item, typeName string) sqltree.Expr {
	return &sqltree.Cast{Value: arg.Expr, To: sqltree.NewType(typeName), Try: true}
}

func mayBeLarge(arg sqltree.Item) bool {
	literal, ok := arg.Expr.(*sqltree.Literal)
	if !ok {
		return true
	}
	n, err := strconv.ParseFloat(literal.Text, 64)
	return err != nil || max(n, -n) > MaxValueSize/2
}
