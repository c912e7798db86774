package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
)

// Tier names how far a plan goes: "whole", "divided" or "partitioned".
func (p *Plan) Tier() string {
	if p.WhyWhole != "" {
		return "whole"
	}
	for _, s := range p.Stages {
		if slices.ContainsFunc(s.Inputs, func(in stage.Input) bool {
			return in.Ranges != nil || in.Exchange != nil && in.Exchange.Route == stage.Bucket
		}) {
			return "partitioned"
		}
	}
	return "divided"
}

// Explain describes the plan in lines of text. after, if set, adds lines to each stage.
func (p *Plan) Explain(after func(*stage.Stage) []string) []string {
	lines := []string{"Tier: " + p.Tier()}
	if p.WhyWhole != "" {
		lines[0] += ", because " + p.WhyWhole
	}
	for i, s := range p.Stages {
		where := "one worker"
		if s.Spread {
			where = "each worker"
		}
		if s.Fragment != nil {
			where += ", kept as a fragment by the splits of " + s.Inputs[s.Fragment.Slot].Scan.Table
		}
		lines = append(lines, fmt.Sprintf("Stage %d, on %s", s.Number, where))
		lines = append(lines, indented(p.outlines[i]())...)
		if after != nil {
			lines = append(lines, indented(after(s))...)
		}
	}
	return lines
}

func indented(lines []string) []string {
	result := make([]string, len(lines))
	for i, line := range lines {
		result[i] = "  " + line
	}
	return result
}

func outlineOfScans(scans []*stage.Scan) (lines []string) {
	for _, scan := range scans {
		lines = append(lines, describeScan(scan, scan.Division))
	}
	return lines
}

func describeScan(scan *stage.Scan, division stage.Division) string {
	var rows int64
	for _, split := range scan.Read.Splits {
		rows += split.Rows
	}
	how := map[stage.Division]string{stage.Whole: "whole", stage.BySplit: "divided by split", stage.ByRows: "divided by rows"}[division]
	if isForeign(scan) {
		return fmt.Sprintf("scan %s %s: %d splits, about %s rows%s", scan.Table, how, len(scan.Kept), humanize.Comma(rows), describeForeign(scan))
	}
	return fmt.Sprintf("scan %s %s: %d splits kept, %d pruned, %s rows",
		scan.Table, how, len(scan.Kept), len(scan.Snapshot.Scan.Splits)-len(scan.Kept), humanize.Comma(rows))
}

func about(rows float64) string { return " (about " + humanize.Comma(int64(rows+0.5)) + " rows)" }

// outline returns a stage's operators, each above its inputs.
func (c *cutter) outline(kept *draft) []string {
	var tree func(n algebra.Node) []string
	tree = func(n algebra.Node) (lines []string) {
		for _, input := range n.Inputs() {
			lines = append(lines, tree(input)...)
		}
		line := c.describe(n)
		if line == "" {
			return lines
		}
		// What the planner added, such as a partial aggregate, has no estimate of its own.
		if origin := c.origins[n]; origin != nil && origin.Inputs()[0] != nil {
			line += about(c.estimator.Of(origin).Rows)
		}
		return append([]string{line}, indented(lines)...)
	}
	head := "output"
	if kept.keys != nil {
		values := make([]algebra.Scalar, len(kept.keys))
		for i, key := range kept.keys {
			values[i] = key.values[0]
		}
		head += map[bool]string{false: " by hash of ", true: " by range of "}[kept.keys[0].by.sorted] + c.list(values, ", ")
	}
	return append([]string{head + about(kept.Rows)}, indented(tree(kept.node))...)
}

func (c *cutter) list(scalars []algebra.Scalar, separator string) string {
	labels := make([]string, len(scalars))
	for i, s := range scalars {
		labels[i] = strings.ReplaceAll(c.Label(s.Expr), "(?)", "this task")
		if gap, ok := s.Expr.(*sqltree.Gap); ok {
			labels[i] = c.Label(gap.About) + " in this task's ranges"
			if c.questions[gap.Slot-firstQuestionSlot].asks == stage.Stray {
				labels[i] = c.Label(gap.About) + " in another task's ranges"
			}
		}
	}
	return strings.Join(labels, separator)
}

func (c *cutter) calls(items []algebra.Item) string {
	scalars := make([]algebra.Scalar, len(items))
	for i, item := range items {
		scalars[i] = item.Scalar
	}
	return c.list(scalars, ", ")
}

func (c *cutter) describe(n algebra.Node) string {
	with := func(keyword, text string) string {
		if text == "" {
			return ""
		}
		return " " + keyword + text
	}
	switch n := n.(type) {
	case *tableRead:
		line := describeScan(c.scans[n.Slot], n.division)
		for _, filter := range c.filters[n.Scan] {
			line += fmt.Sprintf("; dynamic filter on %s from stage %d", c.scans[n.Slot].Read.Columns[filter.position].Name, c.stages[filter.keys].Number)
		}
		return line
	case *exchange:
		which := map[stage.Route]string{stage.All: "all", stage.Own: "this task's own part", stage.Bucket: "this task's bucket"}[n.route]
		return fmt.Sprintf("read %s of stage %d", which, c.stages[n.from].Number)
	case *algebra.Generated:
		return "generate rows"
	case *algebra.Filter:
		return "filter " + c.list(n.Conditions, " AND ")
	case *algebra.Window:
		return "window " + c.calls(n.Items)
	case *algebra.Join:
		return strings.ToLower(string(n.Kind)) + with("on ", c.list(n.On, " AND "))
	case *algebra.Apply:
		return c.describeApply(n)
	case *algebra.Aggregate:
		return "aggregate" + with("", c.calls(n.Items)) + with("by ", c.list(scalarsOf(n.Keys), ", "))
	case *algebra.Sort:
		line := "sort" + with("by ", c.list(scalarsOf(n.Uses()), ", "))
		if len(n.Keys) == 0 {
			line = "take"
		}
		if limit, ok := sqltree.Integer(n.Limit); ok && !n.Percent {
			line += fmt.Sprintf(", limit %d", limit)
		}
		return line
	case *algebra.SetOp:
		return strings.ToLower(n.Operator)
	}
	return ""
}

func (c *cutter) describeApply(n *algebra.Apply) string {
	line := "scalar subquery"
	if n.Result == 0 {
		line = "exists"
	} else if n.Operator != "" {
		line = c.Label(n.Value.Expr) + " " + n.Operator + " any"
	}
	if n.Not {
		line = "not " + line
	}
	if n.As == 0 {
		line = "filter " + line
	}
	return line
}
