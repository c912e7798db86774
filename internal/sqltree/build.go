package sqltree

import (
	"encoding/json"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltext"
)

// Null returns the literal NULL.
func Null() Expr { return &Literal{Kind: NullLiteral} }

// String returns a string literal.
func String(value string) Expr { return &Literal{Kind: StringLiteral, Text: value} }

// Int returns an integer literal.
func Int(value int64) Expr { return &Literal{Kind: NumberLiteral, Text: strconv.FormatInt(value, 10)} }

// True returns the literal true.
func True() Expr { return &Literal{Kind: BoolLiteral, Text: "true"} }

// Binary returns left operator right.
func Binary(left Expr, operator string, right Expr) Expr {
	return &Infix{Operator: operator, Operands: []Expr{left, right}}
}

// And returns the conjunction of conditions, or nil if there are none.
func And(conditions ...Expr) Expr { return chain("AND", conditions) }

// Or returns the disjunction of conditions, or nil if there are none.
func Or(conditions ...Expr) Expr { return chain("OR", conditions) }

func chain(operator string, operands []Expr) Expr {
	switch len(operands) {
	case 0:
		return nil
	case 1:
		return operands[0]
	}
	return &Infix{Operator: operator, Operands: operands}
}

// Coalesce returns COALESCE(values...).
func Coalesce(values ...Expr) Expr { return &Form{Keyword: "COALESCE", Args: values} }

// Unless returns an expression that is value, but fails with a message where the condition holds.
func Unless(condition Expr, message string, value Expr) Expr {
	allowed := &Case{Whens: []When{{condition, CastTo(String(sqltext.RefusalPrefix+message), "BOOLEAN")}}, Else: True()}
	return &Case{Whens: []When{{allowed, value}}}
}

// Integer returns the value of an integer literal. That may be cast to an
// integer type, as the value of a parameter is.
func Integer(e Expr) (value int64, ok bool) {
	if cast, isCast := e.(*Cast); isCast {
		return Integer(cast.Value)
	}
	literal, isLiteral := e.(*Literal)
	if !isLiteral {
		return 0, false
	}
	value, err := strconv.ParseInt(literal.Text, 10, 64)
	return value, err == nil
}

// NewCall returns a call with positional arguments.
func NewCall(function string, args ...Expr) *Call {
	return &Call{Path: []string{function}, Args: unnamed(args)}
}

// NewType returns a type with positional parameters.
func NewType(name string, params ...Expr) *Type {
	return &Type{Path: []string{name}, Params: unnamed(params)}
}

// CastTo returns value cast to a type that has no parameters.
func CastTo(value Expr, typeName string) *Cast { return &Cast{Value: value, To: NewType(typeName)} }

// CastLike returns value cast to a type as the kernel wrote it.
func CastLike(value Expr, kernelType string) Expr {
	return NewCall("cast_to_type", value, &TypedNull{kernelType})
}

// RowNumber returns row_number() OVER (PARTITION BY ...).
func RowNumber(partitionBy ...Expr) *Call {
	number := NewCall("row_number")
	number.Over = &Window{PartitionBy: partitionBy, Unit: "RANGE", Start: Bound{Keywords: "UNBOUNDED PRECEDING"}, End: Bound{Keywords: "CURRENT ROW"}}
	return number
}

func unnamed(exprs []Expr) []Item {
	items := make([]Item, len(exprs))
	for i, e := range exprs {
		items[i].Expr = e
	}
	return items
}

// SelectFrom returns SELECT values FROM from. from may be nil.
func SelectFrom(from Relation, values ...Expr) *Query {
	return &Query{Body: &Select{Items: unnamed(values), From: from}}
}

// SelectAll returns SELECT * FROM from.
func SelectAll(from Relation) *Query { return SelectFrom(from, &Star{}) }

// A RowColumn is a column of Rows. Type has no parameters.
type RowColumn struct{ Name, Type string }

// Rows returns a query whose result is these rows of literals, of which there may be none.
func Rows(columns []RowColumn, rows [][]Expr) *Query {
	// One text of JSON is parsed far sooner than as many values, and has no limit on tokens.
	texts := make([][]*string, len(rows))
	for i, row := range rows {
		texts[i] = make([]*string, len(row))
		for j, value := range row {
			if literal := value.(*Literal); literal.Kind != NullLiteral {
				texts[i][j] = &literal.Text
			}
		}
	}
	encoded, _ := json.Marshal(texts) // they have nothing that JSON lacks
	unpacked := NewCall("unnest", NewCall("from_json", String(string(encoded)), String(`[["VARCHAR"]]`)))
	block := &Select{From: &Derived{Query: &Query{Body: &Select{Items: []Item{{unpacked, "row"}}}}}}
	for j, column := range columns {
		value := NewCall("list_extract", &Position{1}, Int(int64(j+1)))
		block.Items = append(block.Items, Item{CastTo(value, column.Type), column.Name})
	}
	return &Query{Body: block}
}
