package coordinator

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/spelling"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

const informationSchema = "information_schema"

// An informationTable has rows for each schema, or for each table, or none. They begin with the names of that.
type informationTable struct {
	columns  []sqltree.RowColumn
	ofSchema bool
	ofTable  func(*names, catalog.Table) [][]string
}

// informationColumns are text, unless a type follows the name.
func informationColumns(list string) []sqltree.RowColumn {
	columns := columnsOf(strings.Split(list, ", ")...)
	for i := range columns {
		if columns[i].Type == "" {
			columns[i].Type = "VARCHAR"
		}
	}
	return columns
}

func informationTables() map[string]*informationTable {
	const table, constraint = "table_catalog, table_schema, table_name, ", "constraint_catalog, constraint_schema, constraint_name, "
	return map[string]*informationTable{
		"schemata": {columns: informationColumns("catalog_name, schema_name"), ofSchema: true},
		"tables":   {columns: informationColumns(table + "table_type, is_insertable_into"), ofTable: (*names).aboutTable},
		"views":    {columns: informationColumns(table + "view_definition"), ofTable: (*names).aboutView},
		"columns": {columns: informationColumns(table + "column_name, ordinal_position INTEGER, column_default, is_nullable, data_type, " +
			"character_maximum_length INTEGER, numeric_precision INTEGER, numeric_precision_radix INTEGER, numeric_scale INTEGER"), ofTable: (*names).aboutColumns},

		// Tables have no keys, but tools ask.
		"table_constraints":       {columns: informationColumns(constraint + table + "constraint_type")},
		"key_column_usage":        {columns: informationColumns(constraint + table + "column_name, ordinal_position INTEGER, position_in_unique_constraint INTEGER")},
		"referential_constraints": {columns: informationColumns(constraint + "unique_constraint_catalog, unique_constraint_schema, unique_constraint_name, match_option, update_rule, delete_rule")},
	}
}

func inInformationSchema(path []string) bool {
	return (len(path) == 2 || len(path) == 3) && sqltext.Fold(path[len(path)-2]) == informationSchema
}

// informationTableAt returns nil for any other name.
func informationTableAt(path []string) *informationTable {
	if !inInformationSchema(path) {
		return nil
	}
	return informationTables()[sqltext.Fold(path[len(path)-1])]
}

// listing notes that the query lists tables, and returns the names as its caller has them, even within a view.
func (n *names) listing() *names {
	n.q.unrepeatable, n.q.lists = true, true
	own := *n
	own.invocation = n.asCaller()
	return &own
}

// information resolves a name in that schema to its rows. They are of all catalogs, unless the name has one.
func (n *names) information(name *sqltree.Table) (found planner.Table, err error) {
	about, last := informationTableAt(name.Path), name.Path[len(name.Path)-1]
	if about == nil || name.At != nil {
		return found, fault.User.Errorf("table %q not found in %s%s", last, informationSchema, spelling.Hint(last, slices.Sorted(maps.Keys(informationTables()))))
	}
	found, n = planner.Table{Catalog: n.session.Catalog, Schema: informationSchema, Name: last}, n.listing()
	catalogs := n.lookup.Names()
	if len(name.Path) == 3 {
		if found.Catalog, err = n.lookup.Named(name.Path[0]); err != nil {
			return found, err
		}
		catalogs = []string{found.Catalog}
	}
	var rows [][]sqltree.Expr
	if !n.describes && (about.ofSchema || about.ofTable != nil) {
		rows, err = n.informationRows(about, catalogs, n.wantedOf(name))
	}
	found.View = &planner.Resolved{Query: sqltree.Rows(about.columns, rows)}
	return found, err
}

func (n *names) informationRows(about *informationTable, catalogs []string, wanted func(column, value string) bool) (rows [][]sqltree.Expr, _ error) {
	unwanted := func(position int) func(string) bool {
		return func(value string) bool { return !wanted(about.columns[position].Name, value) }
	}
	catalogs = slices.DeleteFunc(catalogs, unwanted(0))
	for _, name := range catalogs {
		// One that cannot be reached does not hide the others, unless it alone was asked for.
		schemas, err := n.lookup.Schemas(name)
		if err != nil && len(catalogs) == 1 {
			return nil, err
		}
		for _, schema := range slices.DeleteFunc(slices.Clone(schemas), unwanted(1)) {
			if about.ofSchema {
				rows = append(rows, textRow(name, schema))
				continue
			}
			tables, err := n.distinctTables(catalog.Place{Catalog: name, Schema: schema})
			if err != nil {
				return nil, err
			}
			for _, table := range slices.DeleteFunc(tables, func(t catalog.Table) bool { return unwanted(2)(t.Name()) }) {
				for _, rest := range about.ofTable(n, table) {
					rows = append(rows, textRow(append(table.Path(), rest...)...))
				}
			}
		}
	}
	return rows, context.Cause(n.ctx)
}

func (n *names) aboutTable(table catalog.Table) [][]string {
	kind := typeOf(table)
	if kind == tableType {
		kind = "BASE TABLE"
	}
	return [][]string{{kind, yesOrNo(isManaged(table))}}
}

func (n *names) aboutView(table catalog.Table) [][]string {
	switch r := asView(table); {
	case r == nil:
		return nil
	case n.seesInside(r):
		return [][]string{{r.Definition().SQL}}
	}
	return [][]string{{""}}
}

// aboutColumns gives an unreadable table none, so that it does not hide the others from a tool.
func (n *names) aboutColumns(table catalog.Table) (rows [][]string) {
	columns, _ := n.declaredColumns(n.ctx, n.invocation, table)
	for j, column := range columns {
		digits := []string{"", "", ""}
		if precision, scale, ok := sqltext.Decimal(column.sqlType); ok {
			digits = []string{strconv.Itoa(precision), "10", strconv.Itoa(scale)}
		} else if bits := binaryDigits[column.sqlType]; bits != "" {
			digits = []string{bits, "2", "0"}
		}
		rows = append(rows, append([]string{column.name, strconv.Itoa(j + 1), column.initial, yesOrNo(!column.required), column.sqlType, ""}, digits...))
	}
	return rows
}

// binaryDigits are as the kernel's own information_schema has them.
var binaryDigits = map[string]string{"TINYINT": "8", "SMALLINT": "16", "INTEGER": "32", "BIGINT": "64", "HUGEINT": "128", "FLOAT": "24", "DOUBLE": "53"}

// wantedOf returns a test that only fails for values which the query's WHERE would drop anyway,
// so that asking for one table's columns does not open all tables.
func (n *names) wantedOf(table *sqltree.Table) func(column, value string) bool {
	allowed := map[string][]string{}
	sqltree.Inspect(n.tree, func(node sqltree.Node) bool {
		block, ok := node.(*sqltree.Select)
		if !ok || block.Sample != nil || table.Sample != nil || table.Alias.Columns != nil || !joinsPlainly(block.From, table) {
			return true
		}
		for _, condition := range algebra.Operands(block.Where, "AND") {
			column, values := n.listedValues(condition)
			if column == nil {
				continue
			}
			alias := table.Alias.Name
			if alias == "" {
				alias = table.Path[len(table.Path)-1]
			}
			if path := column.Path; len(path) == 1 && block.From == table || len(path) == 2 && sqltext.Fold(path[0]) == sqltext.Fold(alias) {
				allowed[sqltext.Fold(path[len(path)-1])] = values
			}
		}
		return true
	})
	return func(column, value string) bool {
		return allowed[column] == nil || slices.Contains(allowed[column], value)
	}
}

// joinsPlainly reports whether a FROM has a table, and keeps or drops each of its rows apart from the others.
func joinsPlainly(from sqltree.Relation, table *sqltree.Table) bool {
	join, ok := from.(*sqltree.Join)
	if !ok {
		return from == table
	}
	plain := join.Nearest == nil && slices.Contains([]string{",", "JOIN", "LEFT JOIN", "CROSS JOIN"}, join.Operator)
	return plain && (joinsPlainly(join.Left, table) || joinsPlainly(join.Right, table))
}

// listedValues reads column = 'a' and column IN ('a', 'b'). For anything else the column is nil.
func (n *names) listedValues(condition sqltree.Expr) (column *sqltree.Column, values []string) {
	var operands []sqltree.Expr
	if in, ok := condition.(*sqltree.In); ok {
		operands = append([]sqltree.Expr{in.Value}, in.List...)
	} else if infix, ok := condition.(*sqltree.Infix); ok && infix.Operator == "=" {
		operands = infix.Operands
	} else {
		return nil, nil
	}
	for _, operand := range operands[1:] {
		value, ok := n.text(operand)
		if values = append(values, value); !ok {
			return nil, nil
		}
	}
	column, _ = operands[0].(*sqltree.Column)
	return column, values
}
