package kernel

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/predicate"
)

// planningOptimizers are all that Options.Planning leaves on: those that bring
// filters to the scans and drop unused columns. The others take time, and some
// would drop scans because the tables are empty.
var planningOptimizers = []string{
	"expression_rewriter", "cte_inlining", "filter_pullup", "filter_pushdown", "cte_filter_pusher", "unused_columns",
}

// A Scan is one read of a table in an optimized plan.
type Scan struct {
	Table   string
	Columns []int
	// Filter passes every row that the plan needs, and maybe others.
	Filter predicate.Filter
	// Limit, if set, is how many rows that pass Filter are enough, whichever they are.
	Limit int64
}

// Scans lists the table reads in the plan of a query. It needs Options.Planning.
func (k *Kernel) Scans(ctx context.Context, settings Settings, sql string) ([]Scan, error) {
	reply, err := k.routine(ctx, settings,
		"SELECT json_serialize_plan($1::VARCHAR, optimize := true, skip_null := true, skip_default := true)", sql)
	if err != nil {
		return nil, err
	}
	if failure, failed := decodeFailure(reply); failed {
		return nil, classify(failure.Type, failure.Message)
	}
	var decoded struct{ Plans []operator }
	if err := json.Unmarshal([]byte(reply), &decoded); err != nil {
		return nil, fmt.Errorf("reading the kernel's plan: %w", err)
	}
	return appendScans(nil, decoded.Plans, 0), nil
}

type operator struct {
	Type         string
	Children     []operator
	Types        []struct{ ID string }  `json:"returned_types"`
	FunctionData struct{ Table string } `json:"function_data"`
	Columns      []struct {
		Index  uint64
		Fields []struct{} `json:"child_indexes"`
	} `json:"column_indexes"`
	TableFilters struct {
		Filters []struct {
			Key   int
			Value tableFilter
		}
	} `json:"table_filters"`
	Limit  bound `json:"limit_val"`
	Offset bound `json:"offset_val"`
	// FiltersByProjection says that a filter's key is a position in Columns.
	FiltersByProjection bool `json:"table_filters_by_projection"`
}

// A bound has no Type if it is not set.
type bound struct {
	Type string
	Rows int64 `json:"constant_integer"`
}

type tableFilter struct {
	Type       string        `json:"filter_type"`
	Comparison string        `json:"comparison_type"`
	Child      *tableFilter  `json:"child_filter"`
	Children   []tableFilter `json:"child_filters"`
	Constant   constant
	Values     []constant
}

type constant struct {
	Type  struct{ ID string }
	Value json.RawMessage
}

// appendScans is told how many of the operators' rows are enough, or 0 for all.
func appendScans(scans []Scan, operators []operator, enough int64) []Scan {
	for _, op := range operators {
		var below int64
		switch {
		case op.Type == "LOGICAL_GET" && op.FunctionData.Table != "":
			scans = append(scans, op.scan(enough))
		case op.Type == "LOGICAL_PROJECTION":
			below = enough
		case op.Type == "LOGICAL_LIMIT" && op.Limit.Type == "CONSTANT_VALUE" && slices.Contains([]string{"", "UNSET", "CONSTANT_VALUE"}, op.Offset.Type):
			below = max(op.Limit.Rows+op.Offset.Rows, 1)
		}
		scans = appendScans(scans, op.Children, below)
	}
	return scans
}

func (op operator) scan(enough int64) Scan {
	scan := Scan{Table: op.FunctionData.Table}
	for _, column := range op.Columns {
		if column.Index < uint64(len(op.Types)) { // beyond are the pseudo-columns
			scan.Columns = append(scan.Columns, int(column.Index))
		}
	}
	all, exact := predicate.All{}, true
	for _, f := range op.TableFilters.Filters {
		if !op.FiltersByProjection || f.Key >= len(op.Columns) {
			exact = false
		} else if column := op.Columns[f.Key]; column.Index < uint64(len(op.Types)) && len(column.Fields) == 0 {
			all = append(all, f.Value.on(int(column.Index), op.Types[column.Index].ID, &exact))
		} else {
			exact = false
		}
	}
	if scan.Filter = all; exact {
		scan.Limit = enough
	}
	return scan
}

var comparisons = map[string]predicate.Op{
	"COMPARE_EQUAL":                predicate.Equal,
	"COMPARE_NOTEQUAL":             predicate.NotEqual,
	"COMPARE_LESSTHAN":             predicate.Less,
	"COMPARE_LESSTHANOREQUALTO":    predicate.LessOrEqual,
	"COMPARE_GREATERTHAN":          predicate.Greater,
	"COMPARE_GREATERTHANOREQUALTO": predicate.GreaterOrEqual,
}

// on translates a filter on one column. What it does not know passes every row, and clears exact.
func (f tableFilter) on(column int, typeID string, exact *bool) predicate.Filter {
	compare := func(op predicate.Op, c constant) predicate.Filter {
		if key, ok := c.key(); ok && c.Type.ID == typeID {
			return predicate.Compare{Column: column, Op: op, Value: key}
		}
		*exact = false
		return predicate.All{}
	}
	var parts []predicate.Filter
	for _, child := range f.Children {
		parts = append(parts, child.on(column, typeID, exact))
	}
	for _, value := range f.Values {
		parts = append(parts, compare(predicate.Equal, value))
	}
	switch strings.TrimPrefix(f.Type, "LEGACY_") {
	case "CONSTANT_COMPARISON":
		if op, ok := comparisons[f.Comparison]; ok {
			return compare(op, f.Constant)
		}
	case "IS_NULL":
		return predicate.Null{Column: column}
	case "IS_NOT_NULL":
		return predicate.Null{Column: column, Not: true}
	case "CONJUNCTION_AND":
		return predicate.All(parts)
	case "CONJUNCTION_OR", "IN_FILTER":
		if len(parts) > 0 {
			return predicate.Any(parts)
		}
	case "OPTIONAL_FILTER":
		if f.Child != nil {
			*exact = false
			return f.Child.on(column, typeID, exact)
		}
	}
	*exact = false
	return predicate.All{}
}

func (c constant) key() (predicate.Key, bool) {
	text := string(c.Value)
	switch c.Type.ID {
	case "VARCHAR":
		// JSON cannot carry the broken UTF-8 that bounds a LIKE prefix.
		var s string
		ok := len(c.Value) > 0 && json.Unmarshal(c.Value, &s) == nil && !strings.ContainsRune(s, utf8.RuneError)
		return predicate.Key(s), ok
	case "FLOAT", "DOUBLE":
		bits := map[string]int{"FLOAT": 32, "DOUBLE": 64}[c.Type.ID]
		v, err := strconv.ParseFloat(text, bits)
		return predicate.Float(v), err == nil
	case "BOOLEAN":
		v, ok := map[string]int64{"false": 0, "true": 1}[text]
		return predicate.Int(v), ok
	}
	if v, err := strconv.ParseInt(text, 10, 64); err == nil {
		return predicate.Int(v), true
	}
	if v, err := strconv.ParseUint(text, 10, 64); err == nil {
		return predicate.Int128(0, v), true
	}
	var wide struct {
		Upper *int64
		Lower uint64
	}
	if json.Unmarshal(c.Value, &wide) != nil || wide.Upper == nil {
		return "", false
	}
	return predicate.Int128(*wide.Upper, wide.Lower), true
}
