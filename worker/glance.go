package worker

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/wire"
)

const (
	// The first glance is at less than a usual row group, and each later one at glanceGrowth times as much.
	firstGlanceRows = 50_000
	glanceGrowth    = 16
	// maxGlanceBytes bounds the rows that are held back until it is known that they are enough.
	maxGlanceBytes = 64 << 20
)

// glance is execute for a query that stops at its LIMIT. The kernel would read a local
// file only as far as it must, but what is fetched or converted has to be there in
// advance. So the query is tried on the start of its table, and on more until that is enough.
func (w *Worker) glance(ctx context.Context, t *task, report *clusterpb.Report, emit func(*wire.Frame) error) error {
	if t.EarlyStopRows == 0 || t.Write != nil || t.scan(0) == nil || !w.mustStage(t.scan(0)) {
		return w.execute(ctx, t, report, emit)
	}
	for rows := max(t.EarlyStopRows, firstGlanceRows); rows > 0; rows *= glanceGrowth {
		part := new(*t)
		if part.narrowed = headOf(t.scan(0), rows); part.narrowed == nil {
			break
		}
		var held []*wire.Frame
		room, trial := maxGlanceBytes, &clusterpb.Report{Inputs: []*clusterpb.InputReport{{}}}
		err := w.execute(ctx, part, trial, func(frame *wire.Frame) error {
			if held, room = append(held, frame), room-frame.Len(); room < 0 {
				return errTooLarge
			}
			return nil
		})
		enough := err == nil && trial.Rows == t.EarlyStopRows
		for _, frame := range held {
			if enough && err == nil {
				err = emit(frame)
			} else {
				frame.Free()
			}
		}
		if enough && report != nil {
			report.Rows, report.Inputs = trial.Rows, trial.Inputs
		}
		if errors.Is(err, errTooLarge) {
			break
		} else if enough || err != nil {
			return err
		}
	}
	return w.execute(ctx, t, report, emit)
}

func (w *Worker) mustStage(scan *clusterpb.Scan) bool {
	if w.engine.Load().reader.InPlace(scan) {
		return false
	}
	lease := w.columns.Acquire(scan.Location, neededColumns(scan), cacheKeys(scan.Splits))
	defer lease.Release()
	return len(lease.Missed) > 0
}

// headOf returns a scan of about so many of the first rows, or nil if that is all of them.
func headOf(scan *clusterpb.Scan, rows int64) *clusterpb.Scan {
	for i, split := range scan.Splits {
		head := slices.Clone(scan.Splits[:i+1])
		switch {
		case split.Rows > rows && !split.Indivisible:
			head[i] = proto.CloneOf(split)
			head[i].SkipTail = split.Rows - rows
		// A first file that is smaller than a glance may well be enough too.
		case i+1 == len(scan.Splits), split.Rows < rows && (i > 0 || rows > firstGlanceRows):
			rows -= split.Rows
			continue
		}
		return scan.With(head, min(i+1, int(scan.Cacheable)))
	}
	return nil
}
