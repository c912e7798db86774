// Package sqlwrite reads Roost's own statements: DDL, DML, transactions, grants, SET and SHOW. It finds
// their clauses by tokens, and leaves every query and expression in them to the kernel's parser.
// It does no I/O and knows no catalog.
package sqlwrite

import (
	"time"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A Statement is one of the pointer types below. It is never changed, so runs may share it.
type Statement interface {
	// Target is the name of what it changes, or nil.
	Target() []string
}

// Named is embedded by every statement.
type Named struct{ Path []string }

// Target implements Statement.
func (n Named) Target() []string { return n.Path }

// IfTaken says what CREATE does when the name is in use.
type IfTaken int

// The choices.
const (
	Fail IfTaken = iota
	Skip
	Replace
)

// The kinds of object, as DROP and ALTER name them.
const (
	SchemaKind       = "schema"
	TableKind        = "table"
	ViewKind         = "view"
	MaterializedKind = "materialized view"
)

// A Column is one that a statement declares.
type Column struct {
	Name    string
	Type    *sqltree.Type
	NotNull bool
	// Default is SQL.
	Default string
}

type (
	// CreateSchema is CREATE SCHEMA.
	CreateSchema struct {
		Named
		IfTaken
	}

	// CreateTable has Columns, or a Query whose first columns Names rename.
	CreateTable struct {
		Named
		IfTaken
		Columns []Column
		Names   []string
		Query   *sqltree.Query
	}

	// CreateView has its query as the user wrote it. Options are JSON.
	CreateView struct {
		Named
		IfTaken
		Materialized bool
		Names        []string
		SQL, Options string
	}

	// CreateExternal has Options as JSON, with the keys of the config file.
	CreateExternal struct {
		Named
		IfTaken
		Location, Options string
	}

	// Drop removes an object of a Kind.
	Drop struct {
		Named
		Kind              string
		IfExists, Cascade bool
	}

	// Rename is ALTER ... RENAME TO.
	Rename struct {
		Named
		Kind, To string
		IfExists bool
	}

	// Alter changes one column. Only the parts of Column that the action names are set.
	Alter struct {
		Named
		Action
		Column
		To string
		// Lenient is IF EXISTS, or IF NOT EXISTS, on the column.
		IfExists, Lenient bool
	}

	// Insert has Rows or a Query. With no Columns, the values go by position unless ByName is set.
	Insert struct {
		Named
		Returning
		Columns []string
		ByName  bool
		// With goes before Rows.
		With  []sqltree.CTE
		Rows  [][]sqltree.Expr
		Query *sqltree.Query
	}

	// Change is UPDATE or, with no Columns, DELETE. Its Query selects the new value of each of
	// Columns from the rows that change, and reads the table as Table, which it calls Alias.
	Change struct {
		Named
		Returning
		Columns []string
		Query   *sqltree.Query
		Table   *sqltree.Table
		Alias   string
		// Joins says that it has a FROM or a USING, so a row may match more than once.
		Joins bool
	}

	// Refresh is REFRESH MATERIALIZED VIEW.
	Refresh struct{ Named }

	// Optimize is OPTIMIZE.
	Optimize struct{ Named }

	// Vacuum has no Path for the whole warehouse, and no Retain for the default.
	Vacuum struct {
		Named
		Retain *time.Duration
	}

	// Control is BEGIN, COMMIT or ROLLBACK.
	Control struct {
		Named
		Verb string
	}
)

// Returning is a query on the rows that a statement wrote, which it reads as Written. Both may be nil.
type Returning struct {
	Result  *sqltree.Query
	Written *sqltree.Table
}

func (r Returning) returns() bool { return r.Result != nil }

// Returns reports whether a statement has RETURNING.
func Returns(s Statement) bool {
	r, ok := s.(interface{ returns() bool })
	return ok && r.returns()
}

// An Action is what Alter does.
type Action int

// The actions.
const (
	AddColumn Action = iota
	DropColumn
	RenameColumn
	SetType
	SetNotNull
	SetDefault
)

// defaultMarker is what the keyword DEFAULT is parsed as.
const defaultMarker = "DEFAULT inside an expression"

// IsDefault reports whether a value of an Insert or a Change is the keyword DEFAULT.
func IsDefault(e sqltree.Expr) bool {
	column, ok := e.(*sqltree.Column)
	return ok && column.Path[0] == defaultMarker
}

// Default returns that keyword.
func Default() sqltree.Expr { return &sqltree.Column{Path: []string{defaultMarker}} }
