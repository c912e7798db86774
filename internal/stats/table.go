// Package stats estimates how many rows, and how many distinct values, each
// operator of a query makes. Its figures only choose between plans that give the
// same answer, so they may be old or wrong at no cost but time.
package stats

import (
	"cmp"
	"math"
	"slices"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/predicate"
)

// A Table is the splits of a snapshot that a query may read.
type Table struct {
	Snapshot *connector.Snapshot
	// Kept are positions among the snapshot's splits.
	Kept []int
	// Analysis may be nil.
	Analysis *Analysis
}

// Rows counts the rows of the kept splits.
func (t Table) Rows() (rows int64) {
	for _, i := range t.Kept {
		rows += t.Snapshot.Scan.Splits[i].Rows
	}
	return rows
}

// A Column is what is estimated of one column of a relation.
type Column struct {
	Distinct float64
	// Nulls is the share of the rows that are NULL.
	Nulls float64
	// Stored is the size of a value in the source, and Width in memory.
	Stored, Width float64
	// Range is on Scale. It is bounded only if that is numeric.
	Range predicate.Range
	Scale predicate.Scale
	// Analyzed says that Distinct and Nulls go back to ANALYZE, not to a guess.
	Analyzed bool
	// Guessed says that values may lie outside Range.
	Guessed bool

	// domain and tableRows are Distinct and the rows before any filter.
	domain, tableRows float64
}

// fixedWidth is the size of a number, and stringWidth that of a string apart from its text.
const fixedWidth, stringWidth = 8, 16

// column estimates from footers what ANALYZE has not measured.
func (t Table) column(j int, rows, allRows float64) Column {
	stored := t.Snapshot.Scan.Columns[j]
	c := Column{Scale: predicate.ScaleOf(stored.Type), Stored: float64(stored.Bytes) / max(allRows, 1), Width: fixedWidth, tableRows: rows}
	c.Range = predicate.Range{AllNull: true, NoNulls: true}
	partitions := map[string]bool{}
	for _, i := range t.Kept {
		if c.Range = c.Range.Union(t.Snapshot.Ranges[i][j]); stored.Partition {
			partitions[t.Snapshot.Scan.Splits[i].Partition[stored.Name]] = true
		}
	}
	const usualNulls, usualCompression = 0.02, 2
	if c.Range.AllNull {
		c.Nulls = 1
	} else if !c.Range.NoNulls {
		c.Nulls = usualNulls
	}
	if !c.Scale.Numeric() {
		c.Range.Bounded, c.Width = false, stringWidth+usualCompression*c.Stored
	}

	var measured ColumnAnalysis
	if t.Analysis != nil {
		measured = t.Analysis.Columns[stored.Name]
	}
	if c.Range.Bounded && c.Scale.Step() == 0 {
		if c.Range.Bounded = measured.Highest != nil; c.Range.Bounded {
			c.Range.Max = max(c.Range.Min, predicate.Float(*measured.Highest))
		}
	}
	switch c.Distinct = rows; {
	case measured.Type == stored.Type && t.Analysis.Rows > 0:
		// A column of nearly unique values keeps growing with its table.
		const uniqueShare = 0.1
		c.Analyzed, c.Distinct, c.Nulls = true, float64(measured.Distinct), 1-float64(measured.Values)/float64(t.Analysis.Rows)
		if c.Distinct > uniqueShare*float64(t.Analysis.Rows) {
			c.Distinct *= allRows / float64(t.Analysis.Rows)
		}
	case stored.Partition:
		c.Distinct = float64(len(partitions))
	case !c.Range.Bounded || c.Scale.Step() != 1:
		// A dictionary spends on each row the bits that tell its entries apart.
		c.Distinct = max(math.Exp2(min(8*c.Stored, 62)), 2)
	}
	c.Distinct = min(c.Distinct, rows, c.steps())
	c.domain = c.Distinct
	return c
}

func (c Column) bounds() (low, high float64) {
	return c.Scale.Number(c.Range.Min), c.Scale.Number(c.Range.Max)
}

// steps is how many values fit in the column's range.
func (c Column) steps() float64 {
	if !c.Range.Bounded || c.Scale.Step() == 0 {
		return math.Inf(1)
	}
	low, high := c.bounds()
	return math.Round((high-low)/c.Scale.Step()) + 1
}

// maxProbes bounds the work of Overlap, which is linear in the splits for each.
const maxProbes = 16

// Overlap is the share of the kept splits that may hold any one value of a
// column. It is near 0 for a table that is sorted or partitioned by it.
func (t Table) Overlap(j int) float64 {
	matches, trials := 0, 0
	for k := 0; k < len(t.Kept); k += len(t.Kept)/maxProbes + 1 {
		r := t.Snapshot.Ranges[t.Kept[k]][j]
		if r.AllNull {
			continue
		}
		// Not an end of the range: in data with no order, only few splits reach that.
		value := r.Min
		if scale := predicate.ScaleOf(t.Snapshot.Scan.Columns[j].Type); r.Bounded && scale.Numeric() && scale.Step() != 0 {
			value = scale.Key((scale.Number(r.Min) + scale.Number(r.Max)) / 2)
		} else if r.Min != r.Max {
			value = r.Min + "\xff"
		}
		for _, i := range t.Kept {
			if trials++; (predicate.Compare{Column: j, Op: predicate.Equal, Value: value}).MayMatch(t.Snapshot.Ranges[i]) {
				matches++
			}
		}
	}
	if trials == 0 {
		return 1
	}
	return float64(matches) / float64(trials)
}

// Strays is the share of the rows that lie at or beyond the lowest value of the
// next split, in the order of a numeric column. It is 1 if footers do not say.
func (t Table) Strays(j int) float64 {
	scale := predicate.ScaleOf(t.Snapshot.Scan.Columns[j].Type)
	ranges := make([]predicate.Range, len(t.Kept))
	for k, i := range t.Kept {
		if ranges[k] = t.Snapshot.Ranges[i][j]; !ranges[k].Bounded || !ranges[k].NoNulls || !scale.Writable(ranges[k].Min) || !scale.Writable(ranges[k].Max) {
			return 1
		}
	}
	if len(ranges) < 2 {
		return 1
	}
	slices.SortFunc(ranges, func(a, b predicate.Range) int { return cmp.Or(cmp.Compare(a.Min, b.Min), cmp.Compare(a.Max, b.Max)) })
	var strays float64
	for k, r := range ranges[:len(ranges)-1] {
		if next := ranges[k+1].Min; next <= r.Max {
			high := scale.Number(r.Max) + 1
			strays += max((high-scale.Number(next))/max(high-scale.Number(r.Min), 1), 1e-12) // more than 0, however the floats round
		}
	}
	return strays / float64(len(ranges))
}
