// Package sqltree is the typed tree of a query: how it is read from the
// kernel's parser, checked, walked and printed. It does no I/O and knows no
// catalog.
//
// The types here are the allow-list of syntax. What the kernel's parser accepts
// but the tree cannot hold, such as a COPY inside a CTE, is refused by Decode,
// and the kernel only ever runs what Print wrote.
//
// A tree is never changed once built, so queries may share it; Map copies.
package sqltree

// A Node is a *Query, a Body, a Relation or an Expr.
type Node interface{ print(*printer) }

// A Query is a complete SELECT-shaped statement, at the top or nested.
type Query struct {
	With          []CTE
	Body          Body
	OrderBy       []Order
	Limit, Offset Expr
	LimitPercent  bool
}

// A CTE is one entry of a WITH clause.
type CTE struct {
	Name    string
	Columns []string
	// Key is the USING KEY list of a recursive CTE.
	Key []Item
	// Materialized is "", "MATERIALIZED" or "NOT MATERIALIZED".
	Materialized string
	// Recursive says that Query is a UNION whose last operand may name this CTE.
	Recursive bool
	Query     *Query
}

// An Item is an expression with an optional name.
type Item struct {
	Expr Expr
	Name string
}

// An Order is one sort key.
type Order struct {
	Expr      Expr
	Direction string // "", "ASC" or "DESC"
	Nulls     string // "", "NULLS FIRST" or "NULLS LAST"
}

// A Body is what a Query sorts and limits: a *Select or a *SetOp.
type Body interface {
	Node
	body()
}

// A Select is one SELECT block.
type Select struct {
	Distinct   bool
	DistinctOn []Expr
	Items      []Item
	From       Relation // nil when there is no FROM
	Where      Expr
	GroupBy    []Expr
	// GroupSets index GroupBy. A plain GROUP BY is one set of all its keys.
	GroupSets  [][]int
	GroupByAll bool
	Having     Expr
	Qualify    Expr
	Sample     *Sample
}

// A SetOp joins two or more queries by one operator, such as "UNION ALL BY NAME".
type SetOp struct {
	Operator string
	Operands []*Query
}

func (*Select) body() {}
func (*SetOp) body()  {}

// A Sample is a TABLESAMPLE or USING SAMPLE clause.
type Sample struct {
	Method  string
	Size    float64
	Percent bool
	Seed    *int64
}

// A Relation is an item of a FROM clause.
type Relation interface {
	Node
	relation()
}

// An Alias names a relation and, from the left, its columns.
type Alias struct {
	Name    string
	Columns []string
}

type (
	// A Table is a table or CTE, by the name that the user wrote.
	Table struct {
		Path   []string
		Alias  Alias
		Sample *Sample
		// At, if set, is the version to read, or with AtTime the time.
		At     Expr
		AtTime bool
		// Query, if set, makes it CATALOG.query(...), whose text is in that catalog's own language.
		Query Expr
		// IsTarget is for the table that a statement changes, which no CTE hides.
		IsTarget bool
	}
	// A Scan is a Table resolved. It prints as a slot of the Template.
	Scan struct {
		Slot   int
		Alias  Alias
		Sample *Sample
	}
	// A Derived is a subquery in FROM.
	Derived struct {
		Query  *Query
		Alias  Alias
		Sample *Sample
	}
	// A TableFunction is a call in FROM.
	TableFunction struct {
		Call       *Call
		Ordinality bool
		Alias      Alias
		Sample     *Sample
	}
	// Values is a list of rows. It is always the FROM of a SELECT *.
	Values struct{ Rows [][]Expr }
	// A Join combines two relations.
	Join struct {
		Left, Right Relation
		// Operator is "," or the keywords between the relations, such as "ASOF LEFT JOIN".
		Operator string
		On       Expr
		Using    []string
		Nearest  *Nearest
		// RankBy is the expression that Nearest ranks by.
		RankBy Expr
	}
	// A Pivot turns rows into columns or, when it has Values, columns into rows.
	Pivot struct {
		Source       Relation
		Aggregates   []Item
		Values       []string
		IncludeNulls bool
		For          []PivotAxis
		GroupBy      []string
		Alias        Alias
	}
	// A Describe is DESCRIBE or SUMMARIZE. It is always the FROM of a SELECT *.
	Describe struct {
		Summarize bool
		Query     *Query
	}
	// ShowTables is SHOW TABLES. It is always the FROM of a SELECT *.
	ShowTables struct{ From []string }
)

// Nearest is the NEAREST clause of a join.
type Nearest struct {
	Count              int64
	Approx, Similarity bool
}

// OpenPivot is a name to write after the IN of a PIVOT whose values are still to be found.
const OpenPivot = "roost$open"

// A PivotAxis is one FOR ... IN (...) of a Pivot. It has Keys or, to unpivot, Names. An open one has no In.
type PivotAxis struct {
	Keys  []Expr
	Names []string
	In    []Item
}

func (*Table) relation()         {}
func (*Scan) relation()          {}
func (*Derived) relation()       {}
func (*TableFunction) relation() {}
func (*Values) relation()        {}
func (*Join) relation()          {}
func (*Pivot) relation()         {}
func (*Describe) relation()      {}
func (*ShowTables) relation()    {}
