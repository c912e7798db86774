package sqltree

import "encoding/json"

// syntax is any node of the kernel's JSON syntax tree. Decoding refuses a field
// that is not listed here, so a kernel that learns new syntax cannot have it
// silently dropped.
type syntax struct {
	Class, Type, Alias string

	// Queries and their modifiers.
	Node      *syntax
	Modifiers []*syntax
	CTEMap    struct {
		Map []struct {
			Key   string
			Value syntax
		}
	} `json:"cte_map"`
	QueryNode         *syntax `json:"query_node"`
	Aliases           []string
	Materialized      string
	KeyTargets        []*syntax `json:"key_targets"`
	UnionAll          bool      `json:"union_all"`
	SetOpType         string    `json:"setop_type"`
	SetOpAll          bool      `json:"setop_all"`
	SelectList        []*syntax `json:"select_list"`
	FromTable         *syntax   `json:"from_table"`
	WhereClause       *syntax   `json:"where_clause"`
	GroupExpressions  []*syntax `json:"group_expressions"`
	GroupSets         [][]int   `json:"group_sets"`
	AggregateHandling string    `json:"aggregate_handling"`
	Having, Qualify   *syntax
	Sample            *sampleSyntax
	Orders            []*syntax
	NullOrder         string `json:"null_order"`
	Limit, Offset     *syntax
	LimitType         string    `json:"limit_type"`
	DistinctOn        []*syntax `json:"distinct_on_targets"`

	// Relations.
	QualifiedName struct{ Path []string } `json:"qualified_name"`
	ColumnAliases []string                `json:"column_name_alias"`
	AtClause      *struct {
		Unit string
		Expr *syntax
	} `json:"at_clause"`
	Left, Right      *syntax
	Condition        *syntax
	JoinType         string   `json:"join_type"`
	RefType          string   `json:"ref_type"`
	UsingColumns     []string `json:"using_columns"`
	IsImplicit       bool     `json:"is_implicit"`
	Ranking          *syntax  `json:"ranking_expression"`
	NearestCount     int64    `json:"nearest_count"`
	NearestOrder     string   `json:"nearest_order_type"`
	NearestApprox    bool     `json:"nearest_approx"`
	Subquery         *syntax
	Function         *syntax
	WithOrdinality   string `json:"with_ordinality"`
	Values           [][]*syntax
	Query            *syntax
	ShowType         string `json:"show_type"`
	CatalogName      string `json:"catalog_name"`
	SchemaName       string `json:"schema_name"`
	Source           *syntax
	Aggregates       []*syntax
	Groups           []string
	IncludeNulls     bool `json:"include_nulls"`
	Pivots, Entries  []*syntax
	UnpivotNames     []string  `json:"unpivot_names"`
	PivotExpressions []*syntax `json:"pivot_expressions"`
	PivotEnum        string    `json:"pivot_enum"`
	StarExpr         *syntax   `json:"star_expr"`

	// Expressions.
	Literal             struct{ Kind, Text string }
	ColumnNames         []string `json:"column_names"`
	Index               int
	Identifier          string
	Children            []*syntax
	Child, Expr         *syntax
	Input, Lower, Upper *syntax
	Arguments           []*syntax
	Name                string
	Expression          *syntax
	Filter              *syntax
	OrderBys            *syntax `json:"order_bys"`
	Distinct            bool
	IsOperator          bool `json:"is_operator"`
	ExportState         bool `json:"export_state"`
	Partitions          []*syntax
	Start, End          string
	StartExpr           *syntax   `json:"start_expr"`
	EndExpr             *syntax   `json:"end_expr"`
	FilterExpr          *syntax   `json:"filter_expr"`
	IgnoreNulls         bool      `json:"ignore_nulls"`
	HasIgnoreNulls      bool      `json:"has_ignore_nulls"`
	ExcludeClause       string    `json:"exclude_clause"`
	ArgOrders           []*syntax `json:"arg_orders"`
	CaseChecks          []*syntax `json:"case_checks"`
	WhenExpr            *syntax   `json:"when_expr"`
	ThenExpr            *syntax   `json:"then_expr"`
	ElseExpr            *syntax   `json:"else_expr"`
	TryCast             bool      `json:"try_cast"`
	TypeExpr            *syntax   `json:"type_expr"`
	Collation           string
	LHS                 *syntax
	SyntaxType          string `json:"syntax_type"`
	SubqueryType        string `json:"subquery_type"`
	ComparisonType      string `json:"comparison_type"`
	RelationName        string `json:"relation_name"`
	Columns             bool
	ExcludeList         []string       `json:"exclude_list"`
	QualifiedExcludes   []columnSyntax `json:"qualified_exclude_list"`
	ReplaceList         []struct {
		Key   string
		Value *syntax
	} `json:"replace_list"`
	RenameList []struct {
		Key   columnSyntax
		Value string
	} `json:"rename_list"`

	// These repeat other fields, or are set only by the binder.
	Location          ignored `json:"query_location"`
	LocationLength    ignored `json:"query_location_length"`
	Catalog, Schema   ignored
	TableName         ignored `json:"table_name"`
	FunctionName      ignored `json:"function_name"`
	TypeName          ignored `json:"type_name"`
	CTEName           ignored `json:"cte_name"`
	NamedParams       ignored `json:"named_param_map"`
	PayloadAggregates ignored `json:"payload_aggregates"`
	DelimFlipped      ignored `json:"delim_flipped"`
	DuplicateColumns  ignored `json:"duplicate_eliminated_columns"`
	ExpectedNames     ignored `json:"expected_names"`
	ExpectedTypes     ignored `json:"expected_types"`
}

// ignored records only that a field was there.
type ignored bool

func (i *ignored) UnmarshalJSON([]byte) error {
	*i = true
	return nil
}

type sampleSyntax struct {
	Size struct {
		Type   json.RawMessage
		IsNull bool `json:"is_null"`
		Value  float64
	} `json:"sample_size"`
	IsPercentage bool `json:"is_percentage"`
	Method       string
	Seed         int64
	Repeatable   bool
	Rate         ignored `json:"sample_rate"`
}

type columnSyntax struct{ Catalog, Schema, Table, Column string }

func (c columnSyntax) path() (path []string) {
	for _, part := range []string{c.Catalog, c.Schema, c.Table, c.Column} {
		if part != "" {
			path = append(path, part)
		}
	}
	return path
}
