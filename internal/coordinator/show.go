package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

var (
	showCatalogsCommand = &command{columnsOf("name VARCHAR"), (*Coordinator).showCatalogs}
	showCreateCommand   = &command{columnsOf("statement VARCHAR"), (*Coordinator).showCreate}
)

// showCommands are by sqlwrite.Show.Subject.
var showCommands = map[string]*command{
	"CATALOGS":  showCatalogsCommand,
	"DATABASES": showCatalogsCommand,
	"SCHEMAS":   {columnsOf("name VARCHAR"), (*Coordinator).showSchemas},
	"TABLES":    {columnsOf("name VARCHAR"), (*Coordinator).showTables},
	"COLUMNS":   {columnsOf("column_name VARCHAR", "column_type VARCHAR", "null VARCHAR", "default VARCHAR"), (*Coordinator).showColumns},
	"FUNCTIONS": {columnsOf("name VARCHAR", "kind VARCHAR", "parameters VARCHAR", "returns VARCHAR", "description VARCHAR"), (*Coordinator).showFunctions},
	"SESSION":   {columnsOf("name VARCHAR", "value VARCHAR", "default VARCHAR"), (*Coordinator).showSession},
	"USERS":     {columnsOf("name VARCHAR", "login VARCHAR", "roles VARCHAR"), (*Coordinator).showUsers},
	"ROLES":     {columnsOf("name VARCHAR", "roles VARCHAR"), (*Coordinator).showRoles},
	"GRANTS":    {columnsOf("grantee VARCHAR", "privileges VARCHAR", "catalog VARCHAR", "schema VARCHAR", "table VARCHAR"), (*Coordinator).showGrants},

	"MATERIALIZED VIEWS":       showMaterializedCommand,
	"CREATE TABLE":             showCreateCommand,
	"CREATE VIEW":              showCreateCommand,
	"CREATE MATERIALIZED VIEW": showCreateCommand,
}

func (s *statement) setShow(show *sqlwrite.Show) {
	s.write, s.command, s.table = nil, showCommands[show.Subject], show.Of
	if show.Like == nil {
		return
	}
	name := &sqltree.Column{Path: []string{"name"}}
	if show.Subject != "MATERIALIZED VIEWS" {
		name.Path[0] = s.command.columns[0].Name
	}
	s.filter = sqltree.NewCall("like_escape", name, sqltree.String(*show.Like), sqltree.String(*cmp.Or(show.Escape, new(""))))
}

// textRow has NULL for an empty value.
func textRow(values ...string) []sqltree.Expr {
	row := make([]sqltree.Expr, len(values))
	for i, value := range values {
		if row[i] = sqltree.String(value); value == "" {
			row[i] = sqltree.Null()
		}
	}
	return row
}

func (*Coordinator) showCatalogs(_ context.Context, call invocation) ([][]sqltree.Expr, error) {
	return rowsOfLines(call.lookup.Names()), nil
}

func (*Coordinator) showSchemas(_ context.Context, call invocation) ([][]sqltree.Expr, error) {
	name, err := call.lookup.Named(cmp.Or(strings.Join(call.table, "."), call.session.Catalog))
	if err != nil {
		return nil, err
	}
	schemas, err := call.lookup.Schemas(name)
	return rowsOfLines(schemas), err
}

func (*Coordinator) showTables(_ context.Context, call invocation) ([][]sqltree.Expr, error) {
	names, err := call.tableNames(call.table)
	return rowsOfLines(names), err
}

func (call invocation) tableNames(schemaPath []string) ([]string, error) {
	if inInformationSchema(append(slices.Clip(schemaPath), "")) {
		_, err := call.lookup.Qualify(schemaPath)
		return slices.Sorted(maps.Keys(informationTables())), err
	}
	place, err := call.lookup.Schema(schemaPath...)
	if err != nil {
		return nil, err
	}
	tables, err := call.lookup.Tables(place)
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name()
	}
	return slices.Compact(names), err
}

func (c *Coordinator) showColumns(ctx context.Context, call invocation) (rows [][]sqltree.Expr, err error) {
	if about := informationTableAt(call.table); about != nil {
		for _, column := range about.columns {
			rows = append(rows, textRow(column.Name, column.Type, "YES", ""))
		}
		return rows, nil
	}
	table, err := call.lookup.Table(call.table)
	if err != nil {
		return nil, err
	}
	columns, err := c.declaredColumns(ctx, call, table)
	for _, column := range columns {
		rows = append(rows, textRow(column.name, column.sqlType, yesOrNo(!column.required), column.initial))
	}
	return rows, err
}

func yesOrNo(holds bool) string {
	if holds {
		return "YES"
	}
	return "NO"
}

func (*Coordinator) showSession(_ context.Context, call invocation) (rows [][]sqltree.Expr, _ error) {
	options, defaults := call.session.Options(), Session{}.Options()
	for _, name := range slices.Sorted(maps.Keys(options)) {
		rows = append(rows, textRow(name, options[name], defaults[name]))
	}
	return rows, nil
}

// principals returns the users or the roles: all for an administrator, and else the user's own.
func (call invocation) principals(roles bool) (names []string, policy *access.Policy, err error) {
	if policy, err = call.txn.Policy(); err != nil {
		return nil, nil, err
	}
	names = slices.DeleteFunc(append(slices.Collect(maps.Keys(policy.Principals)), access.Administrators, access.Public), func(name string) bool {
		principal, _ := policy.Find(name)
		return principal.IsRole != roles || !call.knowsOf(name)
	})
	slices.Sort(names)
	return names, policy, nil
}

func (call invocation) knowsOf(principal string) bool {
	return call.lookup.Rights.Administrator || call.lookup.Rights.Includes(principal)
}

func (*Coordinator) showUsers(_ context.Context, call invocation) (rows [][]sqltree.Expr, _ error) {
	names, policy, err := call.principals(false)
	for _, name := range names {
		login := "password"
		if policy.Principals[name].PasswordHash == "" {
			login = "token or certificate"
		}
		rows = append(rows, textRow(name, login, strings.Join(policy.RolesOf(name), ", ")))
	}
	return rows, err
}

func (*Coordinator) showRoles(_ context.Context, call invocation) (rows [][]sqltree.Expr, _ error) {
	names, policy, err := call.principals(true)
	for _, name := range names {
		rows = append(rows, textRow(name, strings.Join(policy.RolesOf(name), ", ")))
	}
	return rows, err
}

func (*Coordinator) showGrants(_ context.Context, call invocation) (rows [][]sqltree.Expr, _ error) {
	policy, err := call.txn.Policy()
	if err != nil {
		return nil, err
	}
	shown := call.knowsOf
	if name := sqltext.Fold(strings.Join(call.table, ".")); name != "" {
		if _, exists := policy.Find(name); !exists || !call.knowsOf(name) {
			return nil, fault.User.Errorf("there is no user or role %q whose grants %s may see", name, call.session.User)
		}
		shown = policy.Rights(name).Includes
	}
	for _, g := range slices.SortedFunc(maps.Keys(policy.Grants), func(a, b access.Grant) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Catalog, b.Catalog), cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Table, b.Table))
	}) {
		if shown(g.Principal) {
			rows = append(rows, textRow(g.Principal, strings.Join(policy.Grants[g].Names(), ", "), g.Catalog, g.Schema, g.Table))
		}
	}
	return rows, nil
}
