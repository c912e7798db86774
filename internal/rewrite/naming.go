package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A naming calls a block's columns by a scan's number and a position in its table, so that
// two blocks whose scans are numbered alike write the same value alike.
type naming struct {
	Query
	*block
	names map[algebra.Column]algebra.Column
	// equal, if set, has the column that stands for each one that a join makes equal to it.
	equal classes
}

const maxPositions = 1 << 20

// name takes the block's scans in this order.
func (q Query) name(b *block, scans []*algebra.Scan) naming {
	n := naming{Query: q, block: b, names: map[algebra.Column]algebra.Column{}}
	for number, scan := range scans {
		for i, c := range scan.Columns {
			n.names[c] = algebra.Column(number*maxPositions + int(scan.Positions[i]) + 1)
		}
	}
	return n
}

// write returns an expression over the block's output in the shared form.
func (n naming) write(e sqltree.Expr) sqltree.Expr {
	e = replaceColumns(e, func(c algebra.Column) sqltree.Expr { return n.computed[c] })
	return normalize(replaceColumns(e, func(c algebra.Column) sqltree.Expr { return n.equal.find(n.names[c]).Ref() })).(sqltree.Expr)
}

func (n naming) text(e sqltree.Expr) string { return textOf(n.write(e)) }

// classes maps a column to one that it equals in every row. The nil map has every column alone.
type classes map[algebra.Column]algebra.Column

func (c classes) find(column algebra.Column) algebra.Column {
	for c[column] != 0 {
		column = c[column]
	}
	return column
}

// equalities counts only columns of one type, whose equal values cannot be told apart.
func (n naming) equalities() classes {
	equal := classes{}
	for _, condition := range n.conditions {
		sides := algebra.Operands(condition, "=")
		if len(sides) != 2 || algebra.AsColumn(sides[0]) == 0 || algebra.AsColumn(sides[1]) == 0 {
			continue
		}
		left, right := algebra.AsColumn(sides[0]), algebra.AsColumn(sides[1])
		if a, b := equal.find(n.names[left]), equal.find(n.names[right]); a != b && n.Info(left).Type == n.Info(right).Type && distinguishable(n.Info(left).Type) {
			equal[max(a, b)] = min(a, b)
		}
	}
	return equal
}

// distinguishable reports whether equal values of a type are the same, as 0 and -0 or 1 month and 30 days are not.
func distinguishable(kernelType string) bool {
	return kernelType != "" && !slices.ContainsFunc([]string{"FLOAT", "DOUBLE", "INTERVAL", "VARIANT", "TIME WITH"}, func(word string) bool { return strings.Contains(kernelType, word) })
}

// outerJoins is the same for two blocks that pad the same scans on the same conditions.
func (n naming) outerJoins(order []*algebra.Scan) string {
	n.equal = nil // they need not hold where a join's condition is tried
	var joins []string
	for _, s := range n.padded {
		var parts []string
		for _, scan := range s.scans {
			parts = append(parts, fmt.Sprint("scan ", slices.Index(order, scan)))
		}
		for _, condition := range s.on {
			parts = append(parts, n.text(condition))
		}
		joins = append(joins, fmt.Sprintf("%q", slices.Compact(slices.Sorted(slices.Values(parts)))))
	}
	return fmt.Sprint(slices.Sorted(slices.Values(joins)))
}
