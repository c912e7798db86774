package federation

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// An Op is the kind of a Condition, in the words of SQL.
type Op string

// The kinds. NULL passes none but IsNull.
const (
	In             Op = "IN"
	NotEqual       Op = "<>"
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
	IsNull         Op = "IS NULL"
	IsNotNull      Op = "IS NOT NULL"
	And            Op = "AND"
	Or             Op = "OR"
)

// A Condition tests one column of a row or, with And and Or, has at least two Parts.
//
// Strings compare by their bytes. NaN equals itself and is above every number, and -0 equals 0.
type Condition struct {
	Op     Op
	Column int
	// Values are of the column's own type. In has one or more, and the other comparisons one.
	// They are written as 12, 1.50, 1e+30, NaN, -Inf, true, 2020-01-31, 2020-01-31 23:59:59.5 or,
	// for a time zone, 2020-01-31 23:59:59.5+00. Years are from 1 to 9999. Strings and UUIDs are themselves.
	Values []string    `json:",omitempty"`
	Parts  []Condition `json:",omitempty"`
}

// Divide is Push for a connector that can tell of each test on one column whether it gives just the same rows.
func Divide(filter []Condition, takes func(Condition) bool) (pushed, left []Condition) {
	var refuses func(Condition) bool
	refuses = func(c Condition) bool {
		return c.Parts == nil && !takes(c) || slices.ContainsFunc(c.Parts, refuses)
	}
	for _, c := range filter {
		if refuses(c) {
			left = append(left, c)
		} else {
			pushed = append(pushed, c)
		}
	}
	return pushed, left
}

// Where joins conditions that must all hold in the manner of SQL. test writes each that is on one column.
func Where(filter []Condition, test func(Condition) string) string {
	return Condition{Op: And, Parts: filter}.join(test)
}

func (c Condition) join(test func(Condition) string) string {
	parts := make([]string, len(c.Parts))
	for i, part := range c.Parts {
		if part.Parts == nil {
			parts[i] = test(part)
		} else {
			parts[i] = "(" + part.join(test) + ")"
		}
	}
	return strings.Join(parts, " "+string(c.Op)+" ")
}

// Decimal reads a column's type. ok is false for one that is not a DECIMAL.
func (c Column) Decimal() (precision, scale int, ok bool) {
	if strings.HasSuffix(c.Type, "]") {
		return 0, 0, false
	}
	return sqltext.Decimal(c.Type)
}
