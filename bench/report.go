//go:build duckdb_arrow

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
)

// A report is the table that ends a run.
type report struct{ rows []row }

// A row compares a figure of Roost's with another.
type row struct {
	what, roost, other string
	ratio              float64
	target             target
}

// A target bounds a ratio. The zero value is for a row that only informs.
type target struct {
	atLeast, atMost float64
	// none is for a count that must be 0.
	none bool
}

func (t target) judge(ratio float64) string {
	verdict := map[bool]string{true: "met", false: "MISSED"}
	switch {
	case t.atLeast != 0:
		return fmt.Sprintf(">= %g\t%s", t.atLeast, verdict[ratio >= t.atLeast])
	case t.atMost != 0 || t.none:
		return fmt.Sprintf("<= %g\t%s", t.atMost, verdict[ratio <= t.atMost])
	}
	return "\t"
}

// speedup adds a row whose ratio is how many times faster Roost is.
func (r *report) speedup(what string, roost, other time.Duration, t target) {
	r.rows = append(r.rows, row{what + " (speed-up)", brief(roost), brief(other), other.Seconds() / roost.Seconds(), t})
}

// share adds a row whose ratio is Roost's time over the other.
func (r *report) share(what string, roost, other time.Duration, t target) {
	r.rows = append(r.rows, row{what + " (time ratio)", brief(roost), brief(other), roost.Seconds() / other.Seconds(), t})
}

// bytes adds a row whose ratio is that of two sizes.
func (r *report) bytes(what string, roost, other int64, t target) {
	r.rows = append(r.rows, row{what, size(roost), size(other), float64(roost) / float64(other), t})
}

// count adds a row with a number in place of a ratio.
func (r *report) count(what string, n int, remark string, t target) {
	r.rows = append(r.rows, row{what, remark, "", float64(n), t})
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

func (r *report) print(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nmeasure\tRoost\tagainst\tratio\ttarget\t")
	for _, row := range r.rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%.3g\t%s\n", row.what, row.roost, row.other, row.ratio, row.target.judge(row.ratio))
	}
	return table.Flush()
}

func brief(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", 1000*d.Seconds())
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func total(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum
}

func geometricMean(times []time.Duration) time.Duration {
	logs := 0.0
	for _, t := range times {
		logs += math.Log(float64(t))
	}
	return time.Duration(math.Exp(logs / float64(len(times))))
}
