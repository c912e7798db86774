package trino

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/federation"
)

// quote is the only way in which a value enters SQL. The client's parameters would be no
// safer: it writes them into the text too, and sends the statement in a header.
func quote(value string) string { return "'" + strings.ReplaceAll(value, "'", "''") + "'" }

// used returns the columns whose types a scan relies on.
func (h handle) used(scan *federation.Scan) (columns []stored) {
	positions := slices.Concat(scan.Columns, testedColumns(scan.Filter))
	slices.Sort(positions)
	for _, j := range slices.Compact(positions) {
		columns = append(columns, h.Columns[j])
	}
	return columns
}

// sql selects a scan's columns, and then a witness: a NULL whose type shows what the used columns' types are now.
//
//	SELECT CAST(day AS varchar), IF(false, ROW(true, id, day)) FROM t WHERE id > CAST('5' AS bigint)
func (h handle) sql(scan *federation.Scan) string {
	var values []string
	for _, j := range scan.Columns {
		values = append(values, h.Columns[j].Type.sent(h.Columns[j].Reference))
	}
	witnessed := []string{"true"} // a row needs a field
	for _, column := range h.used(scan) {
		witnessed = append(witnessed, column.Reference)
	}
	sql := "SELECT " + strings.Join(append(values, "IF(false, ROW("+strings.Join(witnessed, ", ")+"))"), ", ") + " FROM " + h.From
	if len(scan.Filter) > 0 {
		sql += " WHERE " + federation.Where(scan.Filter, h.test)
	}
	if scan.Limit > 0 {
		sql += " LIMIT " + strconv.FormatInt(scan.Limit, 10)
	}
	return sql
}

// isUnchanged reports whether the type of a result's witness is still the one that was described.
func (h handle) isUnchanged(scan *federation.Scan, witness string) bool {
	types := []string{"boolean"}
	for _, column := range h.used(scan) {
		types = append(types, column.Spelled)
	}
	plain := func(spelled string) string { return strings.ToUpper(strings.ReplaceAll(spelled, " ", "")) }
	return plain(witness) == plain("row("+strings.Join(types, ",")+")")
}

// maxListed is where a list goes as one string, since Trino's planner is slow with many expressions.
const maxListed = 500

func (h handle) test(c federation.Condition) string {
	column := h.Columns[c.Column]
	tested := column.Reference + " " + string(c.Op)
	switch {
	case len(c.Values) == 0:
		return tested
	case len(c.Values) > maxListed:
		return tested + " (SELECT " + column.cast("v") + " FROM UNNEST(CAST(json_parse(" + quote(column.jsonArray(c.Values)) + ") AS array(varchar))) u(v))"
	}
	literals := make([]string, len(c.Values))
	for i, value := range c.Values {
		literals[i] = column.cast(quote(column.written(value)))
	}
	switch passesNaN := c.Op == federation.NotEqual || c.Op == federation.Greater || c.Op == federation.GreaterOrEqual; {
	case c.Op == federation.In:
		return tested + " (" + strings.Join(literals, ", ") + ")"
	case passesNaN && column.Type.isFloat():
		return "(" + tested + " " + literals[0] + " OR is_nan(" + column.Reference + "))"
	}
	return tested + " " + literals[0]
}

// cast gives text the column's type. A string stays as it is, or varchar(n) would cut it.
func (s stored) cast(text string) string {
	if s.Type.Name == "varchar" {
		return text
	}
	return "CAST(" + text + " AS " + s.Spelled + ")"
}

// written returns a condition's value as Trino reads it.
func (s stored) written(value string) string {
	if s.Type.Name == "timestamp with time zone" {
		return strings.TrimSuffix(value, "+00") + " UTC"
	}
	return value
}

func (s stored) jsonArray(values []string) string {
	if s.Type.isInteger() { // without quotes more of them fit
		return "[" + strings.Join(values, ",") + "]"
	}
	written := make([]string, len(values))
	for i, value := range values {
		written[i] = s.written(value)
	}
	encoded, _ := json.Marshal(written) // strings cannot fail
	return string(encoded)
}
