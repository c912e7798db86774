package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/scheduler"
)

var (
	explainCommand        = &command{columnsOf("plan VARCHAR"), (*Coordinator).explain}
	explainAnalyzeCommand = &command{columnsOf("plan VARCHAR"), (*Coordinator).explainAnalyze}
)

func rowsOfLines(lines []string) [][]sqltree.Expr {
	rows := make([][]sqltree.Expr, len(lines))
	for i, line := range lines {
		rows[i] = []sqltree.Expr{sqltree.String(line)}
	}
	return rows
}

func (c *Coordinator) explain(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	plan, _, err := c.plan(ctx, call.query, call)
	if err != nil {
		return nil, err
	}
	return rowsOfLines(plan.Explain(nil)), nil
}

func (c *Coordinator) explainAnalyze(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	plan, q, err := c.plan(ctx, call.query, call)
	if err != nil {
		return nil, err
	}
	planned := time.Now()
	reports, err := c.scheduler.Measure(ctx, q)
	if err != nil {
		return nil, err
	}
	total := fmt.Sprintf("Planned in %s and run in %s", duration(planned.Sub(call.began).Microseconds()), duration(time.Since(planned).Microseconds()))
	lines := plan.Explain(func(s *stage.Stage) []string { return describeRun(s, reports[s.Number-1]) })
	return rowsOfLines(append(lines, total)), nil
}

func duration(micros int64) string { return fmt.Sprintf("%.1f ms", float64(micros)/1000) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func describeRun(s *stage.Stage, report scheduler.StageReport) (lines []string) {
	for slot, input := range s.Inputs {
		if pruned, filtered := report.PrunedSplits[slot]; filtered {
			lines = append(lines, fmt.Sprintf("dynamic filters pruned %d of %d splits of %s", pruned, len(input.Scan.Kept), input.Scan.Table))
		}
	}
	for _, task := range report.Tasks {
		line := fmt.Sprintf("worker %s: %s after %s in the queue, %s rows", task.WorkerID, duration(task.Micros), duration(task.QueuedMicros), humanize.Comma(task.Rows))
		if task.Bytes > 0 {
			line += ", " + size(task.Bytes)
		}
		lines = append(lines, line)
		for slot, input := range s.Inputs {
			if text := describeInput(input, task.Inputs[slot]); text != "" {
				lines = append(lines, "  "+text)
			}
		}
	}
	return lines
}

func describeInput(input stage.Input, read *clusterpb.InputReport) string {
	amount := humanize.Comma(read.Rows) + " rows, " + size(read.Bytes)
	switch {
	case input.Scan != nil:
		line := fmt.Sprintf("read %s: %s, %d splits from the cache and %d from the source", input.Scan.Table, amount, read.SplitsFromCache, read.SplitsFromSource)
		if read.SplitsFromFragments > 0 {
			line += fmt.Sprintf("; fragments stood for %d more", read.SplitsFromFragments)
		}
		return line
	case input.Exchange != nil && read.Bytes > 0:
		return fmt.Sprintf("fetched stage %d: %s", input.Exchange.From.Number, amount)
	}
	return ""
}
