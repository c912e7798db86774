package stats

import (
	"math"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// The share of rows that a condition passes, where the figures do not say.
const (
	equalShare   = 0.05
	patternShare = 0.1
	otherShare   = 0.4
	// minShare is for a condition that seems to pass nothing: figures may be wrong.
	minShare = 0.001
)

// filtered narrows the columns as it goes, so that two bounds on one column make a range.
func (e Estimate) filtered(conditions []algebra.Scalar) Estimate {
	if len(conditions) == 0 {
		return e
	}
	narrowed, share := e.copied(), 1.0
	for _, condition := range conditions {
		share *= narrowed.narrow(condition.Expr)
	}
	return narrowed.With(max(e.Rows*share, min(e.Rows, 1)))
}

// share is narrow for a condition that need not hold.
func (e Estimate) share(condition sqltree.Expr) float64 {
	scratch := Estimate{e.Rows, map[algebra.Column]Column{}}
	for _, c := range algebra.NewScalar(condition).Refs {
		scratch.columns[c] = e.Column(c)
	}
	return scratch.narrow(condition)
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<=", "=": "=", "<>": "<>"}

// narrow returns the share of the rows that pass, and changes the columns to describe those.
func (e Estimate) narrow(condition sqltree.Expr) float64 {
	switch c := condition.(type) {
	case *sqltree.Prefix:
		return max(1-e.share(c.Operand), minShare)
	case *sqltree.Postfix:
		nulls := max(e.Column(algebra.AsColumn(c.Operand)).Nulls, minShare)
		if c.Operator == "IS NULL" {
			return nulls
		}
		return max(1-nulls, minShare)
	case *sqltree.Between:
		return e.compare(c.Value, ">=", c.Low) * e.compare(c.Value, "<=", c.High)
	case *sqltree.In:
		return e.among(c.Value, float64(len(c.List)))
	case *sqltree.Infix:
		return e.narrowInfix(c)
	}
	return otherShare
}

func (e Estimate) narrowInfix(c *sqltree.Infix) float64 {
	share := 1.0
	switch c.Operator {
	case "AND":
		for _, operand := range c.Operands {
			share *= e.narrow(operand)
		}
		return share
	case "OR":
		for _, operand := range c.Operands {
			share *= 1 - e.share(operand)
		}
		if refs := algebra.NewScalar(c).Refs; len(refs) == 1 {
			column := e.Column(refs[0])
			column.Distinct = max(column.Distinct*(1-share), 1)
			e.columns[refs[0]] = column
		}
		return 1 - share
	case "~~", "~~*":
		return patternShare
	case "!~~", "!~~*":
		return 1 - patternShare
	}
	left, right := c.Operands[0], c.Operands[1]
	switch {
	case mirrored[c.Operator] == "":
		return otherShare
	case isConstant(left):
		return e.compare(right, mirrored[c.Operator], left)
	}
	return e.compare(left, c.Operator, right)
}

func isConstant(e sqltree.Expr) bool { return len(algebra.NewScalar(e).Refs) == 0 }

// among is for a value that must be one of so many.
func (e Estimate) among(value sqltree.Expr, count float64) float64 {
	c := algebra.AsColumn(value)
	column, known := e.columns[c]
	if !known {
		return min(count*equalShare, 1)
	}
	share := min(count/max(column.Distinct, 1), 1) * (1 - column.Nulls)
	column.Distinct, column.Nulls = min(column.Distinct, count), 0
	e.columns[c] = column
	return share
}

func (e Estimate) compare(value sqltree.Expr, operator string, bound sqltree.Expr) float64 {
	c := algebra.AsColumn(value)
	column := e.columns[c]
	number, isNumber := numberOf(bound)
	switch {
	case operator == "<>":
		return max(1-e.share(sqltree.Binary(value, "=", bound)), otherShare)
	case operator == "=" && !isConstant(bound):
		return equalShare
	case operator == "=":
		if column.Range.Bounded && isNumber {
			column.Range.Min, column.Range.Max = column.Scale.Key(number), column.Scale.Key(number)
			e.columns[c] = column
		}
		return e.among(value, 1)
	case !column.Range.Bounded || !isNumber:
		return otherShare
	}

	low, high := column.bounds()
	step := column.Scale.Step()
	before := high - low + step
	if len(operator) == 1 && step != 0 { // x < 5 is x <= 4
		number += map[string]float64{"<": -step, ">": step}[operator]
	}
	if operator[0] == '<' && number < high {
		high, column.Range.Max = number, max(column.Scale.Key(number), column.Range.Min)
	} else if operator[0] == '>' && number > low {
		low, column.Range.Min = number, min(column.Scale.Key(number), column.Range.Max)
	}
	share := (high - low + step) / before
	if math.IsNaN(share) || math.IsInf(share, 0) {
		return otherShare
	}
	if share = max(share, min(minShare, 1/max(column.Distinct, 1))); column.Guessed {
		share = max(share, minShare)
	}
	passed := share * (1 - column.Nulls)
	column.Distinct, column.Nulls = max(column.Distinct*share, 1), 0
	e.columns[c] = column
	return passed
}

// intervalDays are the functions that the parser makes of INTERVAL n unit.
var intervalDays = map[string]float64{"to_years": 365.25, "to_months": 30.44, "to_weeks": 7, "to_days": 1, "to_hours": 1.0 / 24}

// numberOf works out the constants that conditions usually have.
func numberOf(e sqltree.Expr) (number float64, ok bool) {
	switch e := e.(type) {
	case *sqltree.Literal:
		return predicate.ParseNumber(e.Text)
	case *sqltree.Cast:
		return numberOf(e.Value)
	case *sqltree.Call:
		if len(e.Args) == 1 && (e.Name() == "trunc" || intervalDays[e.Name()] != 0) {
			number, ok = numberOf(e.Args[0].Expr)
			if days := intervalDays[e.Name()]; days != 0 {
				number *= days
			}
		}
	case *sqltree.Infix:
		if sign := map[string]float64{"+": 1, "-": -1}[e.Operator]; sign != 0 {
			x, xOK := numberOf(e.Operands[0])
			y, yOK := numberOf(e.Operands[1])
			return x + sign*y, xOK && yOK
		}
	}
	return number, ok
}
