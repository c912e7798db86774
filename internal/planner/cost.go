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
	scanCost, keepCost, fetchCost = 0.15, 2.5, 4
	// rowBytes is what a row costs besides its columns.
	rowBytes = 8

	// These are for each row.
	expressionCost = 2
	patternCost    = 50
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
	if isForeign(d.scans[n.Slot]) {
		return e.Rows * foreignCost
	}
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

// filterCost is for one row. The kernel tests the cheap conditions first, and the others on fewer rows.
func filterCost(conditions []algebra.Scalar) float64 {
	const laterShare = 0.25
	first := math.Inf(1)
	for _, c := range conditions {
		first = min(first, expressionsCost(c))
	}
	return first + laterShare*(expressionsCost(conditions...)-first)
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

// wholeCost is for running a node that has been planned on one worker instead.
func (d *distributor) wholeCost(n algebra.Node) (cost float64) {
	rows, inputs := func(n algebra.Node) float64 { return d.estimator.Of(n).Rows }, n.Inputs()
	for _, input := range inputs {
		cost += d.wholeCost(input)
	}
	switch n := n.(type) {
	case *algebra.Scan:
		if d.isLarge(n.Slot) {
			return overLimit(d.scanCost(n)) * 1e3 // above any plan that divides at all
		}
		return d.scanCost(n)
	case *algebra.Shared:
		return d.ctes[n.CTE].wholeCost
	case *algebra.Filter:
		return cost + rows(n.Input)*filterCost(n.Conditions)
	case *algebra.Project:
		return cost + rows(n.Input)*itemsCost(n.Items)
	case *algebra.Aggregate:
		return cost + aggregateCost(n, rows(n.Input), rows(n))
	case *algebra.Window:
		return cost + windowCost(n, rows(n.Input))
	case *algebra.Sort:
		return cost + sortingCost(rows(n.Input), rows(n))
	case *algebra.Join:
		return cost + joinCost(rows(n.Left), rows(n.Right), rows(n), len(n.On) > 0)
	case *algebra.Apply:
		return cost + joinCost(rows(n.Input), rows(n.Subquery), rows(n.Input), true)
	}
	return cost
}

func windowCost(n *algebra.Window, rows float64) float64 {
	return rows * (sortCost + itemsCost(n.Items))
}

// sortingCost is for keeping the first of the rows.
func sortingCost(rows, kept float64) float64 { return rows*expressionCost + min(rows, kept)*sortCost }
