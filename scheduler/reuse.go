package scheduler

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/stage"
)

// Reuse starts a query from the result of an earlier one with the same ResultKey,
// which its workers have kept or are still making. It reports false if any part is
// gone. Of q it needs only what differs between two such queries.
func (s *Scheduler) Reuse(ctx context.Context, q Query, oneEndpoint bool) ([]Placement, bool) {
	earlier, known := s.results.Get(q.ResultKey)
	if !known || oneEndpoint && len(earlier.of(earlier.last()).tasks) > 1 {
		return nil, false
	}
	x := earlier.clone()
	x.User, x.Began, x.Limit = q.User, q.Began, q.Limit
	tasks := x.of(x.last()).tasks
	for _, t := range tasks {
		// It may have restarted since, and still have the result on disk.
		member, err := s.find(t.worker.ID)
		if err != nil || !member.live() {
			return nil, false
		}
		t.worker, t.id = member, rand.Text()
	}
	err := together(len(tasks), func(i int) error {
		t := tasks[i]
		spec := x.identify(t)
		spec.Schema, spec.ResultKey = x.Schema, t.resultKey
		return s.call(ctx, []Member{t.worker}, func(ctx context.Context) (err error) {
			if t.report, err = t.worker.Start(ctx, spec); err == nil && !t.report.Reused {
				return errRestart
			}
			return err
		})
	})
	if err != nil {
		x.cancelStarted(nil)
		return nil, false
	}
	for _, t := range tasks {
		trackerOf(ctx).note(x, x.last(), t, false)
	}
	return x.publish(), true
}

// Kept says where the parts of a result are, and their size. It returns none if any is gone.
func (s *Scheduler) Kept(ctx context.Context, resultKey string) (parts []*clusterpb.Output, bytes int64) {
	x, known := s.results.Peek(resultKey)
	if !known {
		return nil, 0
	}
	for _, t := range x.of(x.last()).tasks {
		member, err := s.find(t.worker.ID)
		if err != nil || !member.live() {
			return nil, 0
		}
		err = s.call(ctx, []Member{member}, func(ctx context.Context) error {
			size, err := member.Kept(ctx, t.resultKey)
			bytes += size
			return err
		})
		if err != nil {
			return nil, 0
		}
		parts = append(parts, &clusterpb.Output{WorkerId: member.ID, Location: member.Location, ResultKey: t.resultKey})
	}
	return parts, bytes
}

// clone returns an execution that can make the same endpoints again by itself.
func (x *execution) clone() *execution {
	c := x.newExecution(x.Query, false)
	for i, p := range x.progress {
		p.tasks = slices.Clone(p.tasks)
		for k, t := range p.tasks {
			p.tasks[k] = new(*t)
		}
		c.progress[i] = p
	}
	return c
}

func digestOf(write func(io.Writer)) string {
	digest := sha256.New()
	write(digest)
	return hex.EncodeToString(digest.Sum(nil)[:20])
}

// fingerprint gives the tasks of a stage that has just been divided their keys.
func (r *round) fingerprint(s *stage.Stage) {
	tasks, scans := r.of(s).tasks, map[*clusterpb.Scan]string{}
	for _, t := range tasks {
		inputs := make([]string, len(s.Inputs))
		for slot := range inputs {
			inputs[slot] = r.inputKey(s, t, slot, scans)
		}
		if !s.ReadsContext {
			t.key = r.keyOf(s.SQL.Text, s.SQL.Slots, inputs)
		}
		if f := s.Fragment; f != nil {
			inputs[f.Slot] = scanKey(t.scans[f.Slot].With(nil, 0))
			t.fragment = splitKeys(f, r.keyOf(f.Text, s.SQL.Slots, inputs), t.scans[f.Slot])
		}
	}
	if s != r.last() || r.ResultKey == "" {
		return
	}
	// Parts fit together only if they were cut the same way.
	cut := digestOf(func(w io.Writer) {
		for _, t := range tasks {
			fmt.Fprintln(w, cmp.Or(t.key, rand.Text()))
		}
	})
	for _, t := range tasks {
		if t.resultKey = r.ResultKey; len(tasks) > 1 {
			t.resultKey = fmt.Sprintf("%s %s %d", r.ResultKey, cut, t.number)
		}
	}
}

// keyOf is the same for two tasks only if their rows are. It is empty if an input has no key.
func (r *round) keyOf(text []string, slots []int32, inputs []string) string {
	if slices.ContainsFunc(slots, func(slot int32) bool { return inputs[slot] == "" }) {
		return ""
	}
	return digestOf(func(w io.Writer) {
		fmt.Fprintf(w, "%q %q", r.TimeZone, text)
		for _, slot := range slots {
			fmt.Fprintf(w, " %q", inputs[slot])
		}
	})
}

func (r *round) inputKey(s *stage.Stage, t *task, slot int, scans map[*clusterpb.Scan]string) string {
	exchange := s.Inputs[slot].Exchange
	if scan := t.scans[slot]; scan != nil {
		if _, known := scans[scan]; !known {
			scans[scan] = scanKey(scan)
		}
		return scans[scan]
	} else if exchange == nil {
		return r.expression(s, t, slot)
	}
	key := fmt.Sprint(exchange.Columns, exchange.From.Columns, exchange.Route)
	if exchange.Route != stage.All {
		key += fmt.Sprint(" ", t.number)
	}
	for _, producer := range r.of(exchange.From).tasks {
		if exchange.From.Varies || producer.key == "" {
			return ""
		}
		key += fmt.Sprint(" ", producer.number, " ", producer.key)
	}
	return key
}

func scanKey(scan *clusterpb.Scan) string {
	if !clusterpb.Settled(scan.Splits) || scan.Foreign != nil {
		return ""
	}
	return digestOf(func(w io.Writer) {
		fmt.Fprintf(w, "%q %v %v", scan.Location, scan.Needed, scan.Shown)
		for _, j := range scan.Shown {
			fmt.Fprintf(w, " %q %q %t %q", scan.Columns[j].Name, scan.Columns[j].Type, scan.Columns[j].Partition, scan.Columns[j].Field)
		}
		for _, split := range scan.Splits {
			first, end := split.Span()
			fmt.Fprintf(w, " %q %d %d", split.Identity(), first, end)
		}
	})
}

// splitKeys adds to a fragment's key, for each split, the conditions that some of its rows may fail.
func splitKeys(f *stage.Fragment, base string, scan *clusterpb.Scan) *clusterpb.Fragment {
	if base == "" || len(scan.Splits) == 0 {
		return nil
	}
	keys, byConditions := make([]string, len(scan.Splits)), map[string]string{}
	for i, split := range scan.Splits {
		open, usable := "", split.Settled
		for _, c := range f.Conditions {
			if !c.Holds[split.Location()] {
				open, usable = open+fmt.Sprintf(" %q", c.Text), usable && !c.ReadsContext
			}
		}
		if usable && byConditions[open] == "" {
			byConditions[open] = digestOf(func(w io.Writer) { fmt.Fprint(w, base, open) })
		}
		if usable {
			keys[i] = byConditions[open]
		}
	}
	return &clusterpb.Fragment{Slot: int32(f.Slot), Keys: keys}
}
