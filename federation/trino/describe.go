package trino

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A handle is all that Read needs of a table or a pass-through.
type handle struct {
	// From is what follows that word.
	From    string
	Columns []stored
}

type stored struct {
	// Reference is the column in SQL, and Spelled its type as Trino writes that.
	Reference, Spelled string
	Type               trinoType
}

func handleOf(table *federation.Table) (h handle) {
	_ = json.Unmarshal(table.Handle, &h) // describe wrote it
	return h
}

func (c *catalog) Describe(ctx context.Context, schema, name string) (*federation.Table, error) {
	missing := fmt.Errorf("%s.%s %w", schema, name, federation.ErrNotFound)
	if schema == "" || name == "" || strings.ToLower(schema+name) != schema+name { // Trino's names are in lower case, and it would take any
		return nil, missing
	}
	var known estimates
	var asking sync.WaitGroup
	asking.Go(func() { known = c.estimate(ctx, schema, name) })
	from := sqltext.Path(c.Catalog, schema, name)
	columns, err := c.columnsOf(ctx, from)
	if asking.Wait(); isRefusal(err, "TABLE_NOT_FOUND", "SCHEMA_NOT_FOUND") {
		c.Forget(schema, name)
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	references := make([]string, len(columns))
	for j, column := range columns {
		references[j] = sqltext.Ident(column.Name)
	}
	table, err := tableOf(from, columns, references)
	if err != nil {
		return nil, err
	}
	table.Schema, table.Name = schema, name
	known.apply(table)
	return table, nil
}

func (c *catalog) DescribeQuery(ctx context.Context, text string) (*federation.Table, error) {
	from, err := subquery(text)
	if err != nil {
		return nil, err
	}
	columns, err := c.columnsOf(ctx, from)
	if err != nil {
		return nil, err
	}
	references := make([]string, len(columns))
	for j := range columns { // some may have no name to go by
		references[j] = "c" + strconv.Itoa(j)
	}
	return tableOf(from+" q("+strings.Join(references, ", ")+")", columns, references)
}

// columnsOf runs nothing, since Trino's planner drops all that is below LIMIT 0. DESCRIBE OUTPUT would need the text in a header, which is limited.
func (c *catalog) columnsOf(ctx context.Context, from string) ([]resultColumn, error) {
	var columns atomic.Pointer[[]resultColumn]
	err := c.run(ctx, statement{sql: "SELECT * FROM " + from + " LIMIT 0", columns: func(sent []resultColumn) { columns.Store(&sent) }})
	if err != nil {
		return nil, err
	} else if columns.Load() == nil {
		return nil, errors.New("the server did not send the columns' types")
	}
	return *columns.Load(), nil
}

func tableOf(from string, columns []resultColumn, references []string) (table *federation.Table, err error) {
	table, h := &federation.Table{}, handle{From: from}
	for j, column := range columns {
		t, err := column.TypeSignature.decode()
		if err != nil {
			return nil, fmt.Errorf("the column %q: %w", column.Name, err)
		}
		table.Columns = append(table.Columns, federation.Column{Name: column.Name, Type: t.mapping().roost})
		h.Columns = append(h.Columns, stored{references[j], column.Type, t})
	}
	table.Handle, err = json.Marshal(h)
	return table, err
}
