package coordinator

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
)

// A declaredColumn is one as CREATE TABLE would have it.
type declaredColumn struct {
	name, sqlType, initial string
	required               bool
}

func (c *Coordinator) declaredColumns(ctx context.Context, call invocation, table catalog.Table) (declared []declaredColumn, err error) {
	var columns []*clusterpb.Column
	if r := asView(table); r != nil {
		columns, err = c.columnsOfView(ctx, r, call)
	} else {
		var snapshot *connector.Snapshot
		if snapshot, err = call.lookup.Pin(table); err == nil {
			columns = snapshot.Scan.Columns
		}
	}
	for _, column := range columns {
		if !column.Hidden {
			declared = append(declared, declaredColumn{name: column.Name, sqlType: column.Type})
		}
	}
	if r, ok := table.Table.(*warehouse.Relation); ok && err == nil && r.Kind() == warehouse.Managed {
		var t target
		t, err = open(ctx, r)
		for j, column := range t.columns {
			declared[j].initial, declared[j].required = column.Initial, column.Required
		}
	}
	return declared, err
}

// showCreate gives a source's table as a managed one with its columns. So it does an external one, but to an administrator.
func (c *Coordinator) showCreate(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	table, err := call.lookup.Table(call.table)
	if err != nil {
		return nil, err
	}
	var definition warehouse.Definition
	if r, err := call.txn.Relation(table.Schema(), table.Name()); err == nil && r != nil && r.Definition() != nil && table.Catalog == catalog.Default {
		definition = *r.Definition()
	}
	name := sqltext.Path(table.Path()...)
	if definition.Columns != nil {
		name += " (" + sqltext.Idents(definition.Columns) + ")"
	}
	head := "CREATE " + strings.ToUpper(string(definition.Kind)) + " " + name
	switch {
	case definition.SQL != "" && !call.seesInside(asView(table)):
		return nil, call.need(access.Alter, table.Object(), table.String())
	case definition.SQL != "":
		return rowsOfLines([]string{head + withOptions(definition.Options) + " AS\n" + definition.SQL}), nil
	case definition.Kind == warehouse.External && call.lookup.Rights.Administrator:
		return rowsOfLines([]string{head + " LOCATION " + sqltext.String(definition.Location) + withOptions(definition.Options)}), nil
	}
	columns, err := c.declaredColumns(ctx, call, table)
	lines := make([]string, len(columns))
	for j, column := range columns {
		if lines[j] = "  " + sqltext.Ident(column.name) + " " + column.sqlType; column.required {
			lines[j] += " NOT NULL"
		}
		if column.initial != "" {
			lines[j] += " DEFAULT " + column.initial
		}
	}
	return rowsOfLines([]string{"CREATE TABLE " + name + " (\n" + strings.Join(lines, ",\n") + "\n)"}), err
}

// withOptions takes those of a definition.
func withOptions(encoded string) string {
	var options map[string]any
	if json.Unmarshal([]byte(encoded), &options) != nil || len(options) == 0 {
		return ""
	}
	return " WITH (" + pairsOf(options, func(key string) string { return key + " = " }) + ")"
}

func pairsOf(pairs map[string]any, before func(key string) string) string {
	var items []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		items = append(items, before(key)+optionValue(pairs[key]))
	}
	return strings.Join(items, ", ")
}

func optionValue(value any) string {
	switch value := value.(type) {
	case string:
		return sqltext.String(value)
	case float64:
		return fmt.Sprintf("%.0f", value)
	case map[string]any:
		return "{" + pairsOf(value, func(key string) string { return sqltext.String(key) + ": " }) + "}"
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = optionValue(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return fmt.Sprint(value)
}
