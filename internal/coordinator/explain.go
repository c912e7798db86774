package coordinator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/planner"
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

// planShown plans a query as it would run if its own result were not cached, and names the stored rows that it reads.
func (c *Coordinator) planShown(ctx context.Context, call invocation) (plan *planner.Plan, work scheduler.Query, uses []string, err error) {
	q, bound, err := c.bindWith(ctx, call.query, call)
	if err == nil {
		err = call.checkTransparent(q)
	}
	if err != nil {
		return nil, work, nil, err
	}
	call.resultKey = c.identify(ctx, q, bound, call.session).etag
	plan, use := c.fromEarlier(ctx, q, bound, call)
	if call.resultKey = ""; plan != nil {
		var workers []scheduler.Member
		workers, err = c.scheduler.Await(ctx)
		q, work = q.using(use), c.work(plan, workers, q, bound, call)
	} else {
		q, bound = c.ontoViews(ctx, q, bound, call)
		plan, work, err = c.planBound(ctx, q, bound, call)
	}
	for _, use := range q.uses {
		uses = append(uses, "Uses "+use)
	}
	return plan, work, uses, err
}

func (c *Coordinator) explain(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	plan, _, uses, err := c.planShown(ctx, call)
	if err != nil {
		return nil, err
	}
	return rowsOfLines(slices.Insert(plan.Explain(nil), 1, uses...)), nil
}

func (c *Coordinator) explainAnalyze(ctx context.Context, call invocation) ([][]sqltree.Expr, error) {
	plan, q, uses, err := c.planShown(ctx, call)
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
	return rowsOfLines(append(slices.Insert(lines, 1, uses...), total)), nil
}

func duration(micros int64) string { return fmt.Sprintf("%.1f ms", float64(micros)/1000) }

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func describeRun(s *stage.Stage, report scheduler.StageReport) (lines []string) {
	for slot, input := range s.Inputs {
		if pruned, filtered := report.PrunedSplits[slot]; filtered && input.Scan.Read.Foreign == nil {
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
	case input.Scan != nil && input.Scan.Read.Foreign != nil:
		return fmt.Sprintf("read %s: %s, in %d splits", input.Scan.Table, amount, read.SplitsFromSource)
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
