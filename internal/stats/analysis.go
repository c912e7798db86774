package stats

import (
	"math"
	"slices"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// An Analysis is what ANALYZE measured of a table.
type Analysis struct {
	Rows    int64                     `json:"rows"`
	Columns map[string]ColumnAnalysis `json:"columns"`
}

// A ColumnAnalysis is of one column, as long as that keeps its Type.
type ColumnAnalysis struct {
	Type string `json:"type"`
	// Values counts those that are not NULL.
	Values   int64 `json:"values"`
	Distinct int64 `json:"distinct"`
	// Highest is for floating-point numbers, whose footers cannot say.
	Highest *float64 `json:"highest,omitempty"`
}

// FromSource returns what another system has measured of its table, or nil.
func FromSource(snapshot *connector.Snapshot) *Analysis {
	if snapshot.Spreads == nil {
		return nil
	}
	a := &Analysis{Rows: snapshot.Rows(), Columns: map[string]ColumnAnalysis{}}
	for j, spread := range snapshot.Spreads {
		if column := snapshot.Scan.Columns[j]; spread.Distinct > 0 {
			a.Columns[column.Name] = ColumnAnalysis{Type: column.Type, Values: int64((1 - spread.Nulls) * float64(a.Rows)), Distinct: int64(spread.Distinct)}
		}
	}
	return a
}

// sketches is how many estimates of a distinct count are averaged. One is off by
// 13% on average, as the kernel's has only 64 registers.
const sketches = 4

// Measures returns the aggregates that analyze a table with these columns.
func Measures(columns []*clusterpb.Column) []sqltree.Expr {
	measures := []sqltree.Expr{sqltree.NewCall("count_star")}
	for _, column := range columns {
		value, highest := &sqltree.Column{Path: []string{column.Name}}, sqltree.Null()
		if scale := predicate.ScaleOf(column.Type); scale.Numeric() && scale.Step() == 0 {
			highest = sqltree.NewCall("max", value)
		}
		measures = append(measures, sqltree.NewCall("count", value), highest)
		for salt := range int64(sketches) {
			sketch := sqltree.NewCall("approx_count_distinct", sqltree.NewCall("hash", value, sqltree.Int(salt)))
			sketch.Filter = &sqltree.Postfix{Operator: "IS NOT NULL", Operand: value}
			measures = append(measures, sketch)
		}
	}
	return measures
}

// AnalysisOf reads the values of Measures, with NaN for NULL.
func AnalysisOf(columns []*clusterpb.Column, figures []float64) Analysis {
	a := Analysis{Rows: int64(figures[0]), Columns: map[string]ColumnAnalysis{}}
	for i, own := range slices.Collect(slices.Chunk(figures[1:], 2+sketches)) {
		measured := ColumnAnalysis{Type: columns[i].Type, Values: int64(own[0])}
		if !math.IsNaN(own[1]) && !math.IsInf(own[1], 0) {
			measured.Highest = &own[1]
		}
		var sum float64
		for _, estimate := range own[2:] {
			sum += estimate
		}
		measured.Distinct = min(int64(math.Round(sum/sketches)), measured.Values)
		a.Columns[columns[i].Name] = measured
	}
	return a
}
