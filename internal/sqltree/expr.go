package sqltree

// An Expr is a scalar, aggregate or window expression.
type Expr interface {
	Node
	expr()
}

// A LiteralKind says how a Literal's text is to be read.
type LiteralKind int

// The kinds of literal.
const (
	NullLiteral LiteralKind = iota
	BoolLiteral
	NumberLiteral
	StringLiteral
	HexLiteral
	BitLiteral
)

type (
	// A Literal keeps its text, so that the kernel gives it the type it would have.
	Literal struct {
		Kind LiteralKind
		Text string
	}
	// A Column is a possibly qualified column, or a field of one.
	Column struct{ Path []string }
	// A Position is #N, a column by its place in FROM.
	Position struct{ Index int }
	// A Parameter is $name. Positional ones are named "1", "2" and so on.
	Parameter struct{ Name string }
	// A Star is * or COLUMNS(...), with its modifiers.
	Star struct {
		Relation string
		Exclude  [][]string
		Replace  []Item
		Rename   []Rename
		Columns  bool
		Pattern  Expr // the argument of COLUMNS, unless that is the star itself
	}
	// A Call applies a function. It is a window function when it has Over.
	Call struct {
		Path        []string // the function's name last
		Args        []Item
		Distinct    bool
		OrderBy     []Order
		Nulls       string // "", "IGNORE NULLS" or "RESPECT NULLS"
		Filter      Expr
		ExportState bool
		Over        *Window
	}
	// A Window is an OVER clause.
	Window struct {
		PartitionBy []Expr
		OrderBy     []Order
		Unit        string // "ROWS", "RANGE" or "GROUPS"
		Start, End  Bound
		Exclude     string // "", "CURRENT ROW", "GROUP" or "TIES"
	}
	// An Infix joins two or more operands by one operator, such as "+", "<" or "AND".
	Infix struct {
		Operator string
		Operands []Expr
	}
	// A Prefix is an operator such as "-" or "NOT" before its operand.
	Prefix struct {
		Operator string
		Operand  Expr
	}
	// A Postfix is "IS NULL" or "IS NOT NULL" after its operand.
	Postfix struct {
		Operator string
		Operand  Expr
	}
	// A Form looks like a call but is syntax: COALESCE, GROUPING, TRY, UNPACK or ARRAY.
	Form struct {
		Keyword string
		Args    []Expr
	}
	// In tests a value against a list.
	In struct {
		Value Expr
		List  []Expr
	}
	// Between tests a value against two bounds.
	Between struct{ Value, Low, High Expr }
	// A Case always has conditions; the parser rewrites CASE x WHEN.
	Case struct {
		Whens []When
		Else  Expr
	}
	// A Cast is CAST or TRY_CAST.
	Cast struct {
		Value Expr
		To    *Type
		Try   bool
	}
	// A Type is a type's name with its parameters, which are types or literals.
	Type struct {
		Path   []string
		Params []Item
	}
	// Collate gives a string a collation.
	Collate struct {
		Value     Expr
		Collation string
	}
	// A Subscript is value[i] or, with more than one index, a slice.
	Subscript struct {
		Value   Expr
		Indexes []Expr
	}
	// A Field is (value).name.
	Field struct {
		Value Expr
		Name  string
	}
	// A Lambda is lambda x: body. The arrow form is an Infix, as it may also be JSON's.
	Lambda struct {
		Params []string
		Body   Expr
	}
	// A Subquery is scalar, or EXISTS, or, when it has a Value, "value Operator ANY".
	Subquery struct {
		Exists   bool
		Value    Expr
		Operator string
		Query    *Query
	}
	// A Gap prints as a slot of the Template, for a value that each task fills in.
	// About, if set, is what that value will refer to.
	Gap struct {
		Slot  int
		About Expr
	}
	// A TypedNull is NULL of a type as the kernel wrote it. No user's text decodes to one.
	TypedNull struct{ Type string }
)

// A Rename is one entry of * RENAME.
type Rename struct {
	From []string
	To   string
}

// A When is one branch of a Case.
type When struct{ Condition, Result Expr }

// A Bound is one end of a window frame: Keywords such as "PRECEDING", after Offset if any.
type Bound struct {
	Offset   Expr
	Keywords string
}

func (*Literal) expr()   {}
func (*Column) expr()    {}
func (*Position) expr()  {}
func (*Parameter) expr() {}
func (*Star) expr()      {}
func (*Call) expr()      {}
func (*Infix) expr()     {}
func (*Prefix) expr()    {}
func (*Postfix) expr()   {}
func (*Form) expr()      {}
func (*In) expr()        {}
func (*Between) expr()   {}
func (*Case) expr()      {}
func (*Cast) expr()      {}
func (*Type) expr()      {}
func (*Collate) expr()   {}
func (*Subscript) expr() {}
func (*Field) expr()     {}
func (*Lambda) expr()    {}
func (*Subquery) expr()  {}
func (*Gap) expr()       {}
func (*TypedNull) expr() {}
