package planner

import (
	"math"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
)

// Costs are in nanoseconds of one thread, as measured on cached TPC-H tables.
// Only their ratios matter.
const (
	// scanCost, keepCost and fetchCost are for each byte of a row in memory: read
	// from a table, kept as a stage's result, and brought from another worker.
	scanCost, keepCost, fetchCost = 0.2, 2.5, 4
	// rowBytes is what a row costs besides its columns.
	rowBytes = 8

	// These are for each row.
	expressionCost = 2
	patternCost    = 30
	hashCost       = 5
	buildCost      = 35
	probeCost      = 8
	// missCost is for a row that matches nothing, which the kernel drops within the scan.
	missCost  = 2
	groupCost = 70
	sortCost  = 80

	// stageCost is for each byte of Limits.DivideBytes. By default a stage is then 8 ms.
	stageCost = 8e6 / DefaultDivideBytes
)

// overLimit is the cost of reading whole what is above the broadcast limit. It is
// not infinite, since some queries leave no choice, and keeps such ways in order.
func overLimit(cost float64) float64 { return 1e12 + 1e3*cost }

func (d *distributor) scanCost(n *algebra.Scan) float64 {
	e := d.estimator.Of(n)
	return e.Rows * (e.Width(n.Columns) + 1) * scanCost
}

// expressionsCost is for one row.
func expressionsCost(scalars ...algebra.Scalar) (cost float64) {
	for _, s := range scalars {
		if cost += expressionCost; strings.Contains(s.Text, "~~") || strings.Contains(s.Text, "regexp_") {
			cost += patternCost
		}
	}
	return cost
}

func itemsCost(items []algebra.Item) (cost float64) {
	for _, item := range items {
		cost += expressionsCost(item.Scalar)
	}
	return cost
}

// joinCost is for one task, whose hash table is of the smaller side.
func joinCost(left, right, result float64, hasKeys bool) float64 {
	if !hasKeys {
		return left*right*expressionCost + result
	}
	return buildCost*min(left, right) + missCost*max(left, right) + probeCost*result
}

func aggregateCost(n *algebra.Aggregate, rows, groups float64) float64 {
	perRow := itemsCost(n.Items) + float64(n.Holistic())*sortCost + float64(len(n.Keys))*hashCost
	return rows*perRow*math.Max(float64(len(n.Sets)), 1) + groups*groupCost
}
