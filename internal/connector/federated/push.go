package federated

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

func (l *live) Push(filter predicate.Filter, limit int64) *clusterpb.Foreign {
	scan := federation.Scan{Table: l.table}
	if !l.config.NoPushdown {
		t := &translation{columns: l.table.Columns, exact: true}
		var left []federation.Condition
		if scan.Filter, left = l.source.Push(l.table, t.conjuncts(filter)); t.exact && len(left) == 0 {
			scan.Limit = limit
		}
	}
	encoded, _ := json.Marshal(scan) // only a Handle that is not JSON could fail, as the worker will say
	return &clusterpb.Foreign{Catalog: l.name, Type: l.config.Type, Options: l.config.Options, Scan: encoded, Pushed: describe(scan)}
}

// A translation makes conditions of a filter. They pass every row that it does, and no other if exact stays set.
type translation struct {
	columns []federation.Column
	exact   bool
}

var operators = map[predicate.Op]federation.Op{
	predicate.Equal: federation.In, predicate.NotEqual: federation.NotEqual, predicate.Less: federation.Less,
	predicate.LessOrEqual: federation.LessOrEqual, predicate.Greater: federation.Greater, predicate.GreaterOrEqual: federation.GreaterOrEqual,
}

// conjuncts returns none for a filter that it cannot express.
func (t *translation) conjuncts(filter predicate.Filter) (all []federation.Condition) {
	switch f := filter.(type) {
	case predicate.All:
		for _, part := range f {
			all = append(all, t.conjuncts(part)...)
		}
		return all
	case predicate.Any:
		if len(f) == 1 {
			return t.conjuncts(f[0])
		}
		all = t.alternatives(f)
	case predicate.Null:
		all = []federation.Condition{{Op: map[bool]federation.Op{false: federation.IsNull, true: federation.IsNotNull}[f.Not], Column: f.Column}}
	case predicate.Compare:
		if value, ok := textOf(t.columns[f.Column].Type, f.Value); ok {
			all = []federation.Condition{{Op: operators[f.Op], Column: f.Column, Values: []string{value}}}
		}
	case predicate.Keys:
		all = t.keys(f)
	}
	t.exact = t.exact && all != nil
	return all
}

func (t *translation) alternatives(filters predicate.Any) []federation.Condition {
	var parts []federation.Condition
	for _, filter := range filters {
		all := t.conjuncts(filter)
		switch last := len(parts) - 1; {
		case all == nil:
			return nil
		case len(all) > 1:
			parts = append(parts, federation.Condition{Op: federation.And, Parts: all})
		case last >= 0 && parts[last].Op == federation.In && all[0].Op == federation.In && parts[last].Column == all[0].Column:
			parts[last].Values = append(parts[last].Values, all[0].Values...)
		default:
			parts = append(parts, all[0])
		}
	}
	if len(parts) < 2 {
		return parts
	}
	return []federation.Condition{{Op: federation.Or, Parts: parts}}
}

// integerRanges are for keys, which come as BIGINT whatever the column's type.
var integerRanges = map[string][2]int64{
	"TINYINT": {math.MinInt8, math.MaxInt8}, "SMALLINT": {math.MinInt16, math.MaxInt16}, "INTEGER": {math.MinInt32, math.MaxInt32},
	"UTINYINT": {0, math.MaxUint8}, "USMALLINT": {0, math.MaxUint16}, "UINTEGER": {0, math.MaxUint32}, "UBIGINT": {0, math.MaxInt64},
}

func (t *translation) keys(f predicate.Keys) []federation.Condition {
	in, kernelType := federation.Condition{Op: federation.In, Column: f.Column}, t.columns[f.Column].Type
	for _, key := range f.Sorted {
		if bounds, isNarrow := integerRanges[kernelType]; isNarrow && (key.Int64() < bounds[0] || key.Int64() > bounds[1]) {
			continue
		}
		value, ok := textOf(kernelType, key)
		if in.Values = append(in.Values, value); !ok {
			return nil
		}
	}
	if in.Values == nil { // no row has any of them
		return []federation.Condition{{Op: federation.IsNull, Column: f.Column}, {Op: federation.IsNotNull, Column: f.Column}}
	}
	return []federation.Condition{in}
}

func textOf(kernelType string, key predicate.Key) (text string, ok bool) {
	switch scale := predicate.ScaleOf(kernelType); {
	case kernelType == "VARCHAR":
		return string(key), utf8.ValidString(string(key))
	case kernelType == "UUID":
		id, err := uuid.FromBytes([]byte(key))
		return id.String(), err == nil
	case scale.Numeric() && !strings.HasSuffix(kernelType, "]") && scale.Writable(key):
		return scale.Text(key), true
	}
	return "", false
}

// maxShownValues is where EXPLAIN only counts them.
const maxShownValues = 8

func describe(scan federation.Scan) string {
	var parts []string
	if scan.Filter != nil {
		parts = append(parts, "WHERE "+federation.Where(scan.Filter, func(c federation.Condition) string {
			column, values := scan.Table.Columns[c.Column], slices.Clone(c.Values[:min(len(c.Values), maxShownValues)])
			for i := 0; i < len(values) && column.Type == "VARCHAR"; i++ {
				values[i] = sqltext.String(values[i])
			}
			switch {
			case len(c.Values) > maxShownValues:
				return fmt.Sprintf("%s IN (%s values)", column.Name, humanize.Comma(int64(len(c.Values))))
			case len(values) > 1:
				return column.Name + " IN (" + strings.Join(values, ", ") + ")"
			case c.Op == federation.In:
				c.Op = "="
			}
			return strings.Join(append([]string{column.Name, string(c.Op)}, values...), " ")
		}))
	}
	if scan.Limit > 0 {
		parts = append(parts, fmt.Sprint("LIMIT ", scan.Limit))
	}
	return strings.Join(parts, " ")
}
