package connector

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// NullType is that of a column which has no values.
const NullType = `"NULL"`

// Describe returns the columns of a query, with their types as the kernel spells them.
func Describe(ctx context.Context, k *kernel.Kernel, query string) ([]*clusterpb.Column, error) {
	rows, err := k.Rows(ctx, kernel.Settings{}, "DESCRIBE "+query)
	if err != nil {
		return nil, err
	}
	columns := make([]*clusterpb.Column, len(rows))
	for i, row := range rows {
		columns[i] = &clusterpb.Column{Name: row[0], Type: row[1]}
	}
	return columns, nil
}

// Positions indexes columns by name, which the kernel matches in any case.
func Positions(columns []*clusterpb.Column) map[string]int {
	index := make(map[string]int, len(columns))
	for i, column := range columns {
		index[sqltext.Fold(column.Name)] = i
	}
	return index
}

// HasColumn ignores case.
func HasColumn(layout *clusterpb.Layout, name string) bool {
	return slices.ContainsFunc(layout.Columns, func(c *clusterpb.Column) bool { return strings.EqualFold(c.Name, name) })
}

// StoredAt returns where in layout each of a table's columns is, or -1.
func StoredAt(columns []*clusterpb.Column, layout *clusterpb.Layout) []int {
	inFile := Positions(layout.Columns)
	at := slices.Repeat([]int{-1}, len(columns))
	for j, column := range columns {
		if i, present := inFile[sqltext.Fold(column.Name)]; present {
			at[j] = i
		}
	}
	return at
}

// Digest is the same only for equal layouts.
func Digest(layout *clusterpb.Layout) string {
	sum := sha256.Sum256(fmt.Append(nil, NullRow(layout.Columns), layout.Format, string(layout.Reading)))
	return hex.EncodeToString(sum[:16])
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
	content := Digest(layout)
	index, seen := l.byContent[content]
	if !seen {
		index, l.Distinct = int32(len(l.Distinct)), append(l.Distinct, layout)
	}
	l.byContent[content], l.byPointer[layout] = index, index
	return index
}
