package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// layout asks the kernel for a file's names and types, once for each distinct schema.
func (c *Connector) layout(ctx context.Context, f file, meta *fileMetadata) (*clusterpb.Layout, error) {
	key, err := meta.schemaKey()
	if err != nil {
		return nil, err
	}
	if known, ok := c.layouts.Get(key); ok {
		return known, nil
	}
	columns, err := c.describe(ctx, "SELECT * FROM "+readFiles([]string{f.path}))
	if err != nil {
		return nil, err
	}
	if meta.fields != len(columns) {
		return nil, fmt.Errorf("its footer lists %d columns, but the kernel reads %d", meta.fields, len(columns))
	}
	for _, column := range columns {
		// A field with no name has a type that SQL cannot spell.
		if !strings.Contains(column.Type, `""`) {
			continue
		}
		if _, err := c.describe(ctx, connector.NullRow([]*clusterpb.Column{column})); err != nil {
			return nil, fmt.Errorf("its column %q has the unsupported type %s", column.Name, column.Type)
		}
	}
	layout := &clusterpb.Layout{Columns: columns}
	// The kernel opened the file anew, and must not have seen another version.
	if key != "" && f.Settled && fileversion.Is(f.path, f.Version) {
		c.layouts.Put(key, layout, 3*int64(len(key)))
	}
	return layout, nil
}

func (c *Connector) describe(ctx context.Context, query string) ([]*clusterpb.Column, error) {
	rows, err := c.kernel.Rows(ctx, kernel.Settings{}, "DESCRIBE "+query)
	if err != nil {
		return nil, err
	}
	columns := make([]*clusterpb.Column, len(rows))
	for i, row := range rows {
		columns[i] = &clusterpb.Column{Name: row[0], Type: row[1]}
	}
	return columns, nil
}

// positions indexes columns by name, which the kernel matches in any case.
func positions(columns []*clusterpb.Column) map[string]int {
	index := make(map[string]int, len(columns))
	for i, column := range columns {
		index[sqltext.Fold(column.Name)] = i
	}
	return index
}

func hasColumn(layout *clusterpb.Layout, name string) bool {
	return slices.ContainsFunc(layout.Columns, func(c *clusterpb.Column) bool { return strings.EqualFold(c.Name, name) })
}

// storedAt returns where in layout each of a table's columns is, or -1.
func storedAt(columns []*clusterpb.Column, layout *clusterpb.Layout) []int {
	inFile := positions(layout.Columns)
	at := slices.Repeat([]int{-1}, len(columns))
	for j, column := range columns {
		if i, present := inFile[sqltext.Fold(column.Name)]; present {
			at[j] = i
		}
	}
	return at
}

// Layouts numbers the distinct layouts among those added. The zero value is empty.
type Layouts struct {
	Distinct  []*clusterpb.Layout
	byContent map[string]int32
	byPointer map[*clusterpb.Layout]int32
}

// Add returns the position of layout, or its equal, in Distinct.
func (l *Layouts) Add(layout *clusterpb.Layout) int32 {
	if index, seen := l.byPointer[layout]; seen {
		return index
	}
	if l.Distinct == nil {
		l.byContent, l.byPointer = map[string]int32{}, map[*clusterpb.Layout]int32{}
	}
	content := connector.NullRow(layout.Columns)
	index, seen := l.byContent[content]
	if !seen {
		index, l.Distinct = int32(len(l.Distinct)), append(l.Distinct, layout)
	}
	l.byContent[content], l.byPointer[layout] = index, index
	return index
}

// unify matches columns by name and leaves the common type to the kernel.
func (t *table) unify(ctx context.Context, layouts []*clusterpb.Layout) ([]*clusterpb.Column, error) {
	if len(layouts) == 1 {
		columns := make([]*clusterpb.Column, len(layouts[0].Columns))
		for i, column := range layouts[0].Columns {
			columns[i] = &clusterpb.Column{Name: column.Name, Type: column.Type}
		}
		return columns, nil
	}
	rows := make([]string, len(layouts))
	for i, layout := range layouts {
		rows[i] = connector.NullRow(layout.Columns)
	}
	return t.describe(ctx, strings.Join(rows, " UNION ALL BY NAME "))
}
