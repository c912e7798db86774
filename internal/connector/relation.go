package connector

import (
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
)

// NotLoaded is the error that a query gets for using a column it was not given.
const NotLoaded = sqltext.RefusalPrefix + "a column was not loaded"

// A Part is one place that some of a scan's rows come from.
type Part struct {
	From, Where string
	// Values has an expression for each needed column, of that column's type.
	Values []string
}

// StoredName names the column at a position in Rows and in tables made from it.
// Users' names stay out, so that none can hide a pseudo-column.
func StoredName(position int) string { return "c" + strconv.Itoa(position) }

// NullRow returns a query for one row of NULLs with these columns.
func NullRow(columns []*clusterpb.Column) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = sqltext.Cast("NULL", column.Type) + " AS " + sqltext.Ident(column.Name)
	}
	return "SELECT " + strings.Join(items, ", ")
}

// Rows returns a query for the needed columns of all parts, in order.
func Rows(scan *clusterpb.Scan, parts []Part) string { return union(scan, parts, StoredName, "") }

// union names the needed columns by their position among them, and adds extra after them.
func union(scan *clusterpb.Scan, parts []Part, name func(int) string, extra string) string {
	if len(parts) == 0 {
		none := Part{From: "range(0)", Where: "false"}
		for _, j := range scan.Needed {
			none.Values = append(none.Values, sqltext.Cast("NULL", scan.Columns[j].Type))
		}
		parts = []Part{none}
	}
	selects := make([]string, len(parts))
	for i, part := range parts {
		var items []string
		if len(scan.Needed) == 0 {
			items = append(items, "true") // the optimizer keeps one column of a union, used or not
		}
		for k, value := range part.Values {
			items = append(items, value+" AS "+name(k))
		}
		selects[i] = "SELECT " + strings.Join(items, ", ") + extra + " FROM " + part.From
		if part.Where != "" {
			selects[i] += " WHERE " + part.Where
		}
	}
	return strings.Join(selects, " UNION ALL ")
}

// Relation returns the query that stands for a table. It has every shown column,
// needed or not, because names would otherwise bind differently. One that was
// not loaded is a cast that must fail, which the optimizer drops if it is unused.
func Relation(scan *clusterpb.Scan, parts []Part) string {
	if slices.Equal(scan.Needed, scan.Shown) {
		return union(scan, parts, func(k int) string { return sqltext.Ident(scan.Columns[scan.Needed[k]].Name) }, "")
	}
	items := make([]string, len(scan.Shown))
	for i, j := range scan.Shown {
		items[i] = "stored.unloaded::" + scan.Columns[j].Type
		if k, needed := slices.BinarySearch(scan.Needed, j); needed {
			items[i] = "stored." + StoredName(k)
		}
		items[i] += " AS " + sqltext.Ident(scan.Columns[j].Name)
	}
	unloaded := ", " + sqltext.String(NotLoaded) + "::INTEGER::VARCHAR AS unloaded"
	return "SELECT " + strings.Join(items, ", ") + " FROM (" + union(scan, parts, StoredName, unloaded) + ") AS stored"
}
