package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/wire"
)

// firstPieceRows is the most that is kept of a fragment that may never be asked for again.
const firstPieceRows = 20_000

// A portion is some splits that have one key, which is empty if their rows must not be kept.
type portion struct {
	key    string
	splits []int
	recurs bool
}

// assemble makes a task's rows of the pieces that are kept, and computes and keeps the others.
func (w *Worker) assemble(ctx context.Context, t *task) error {
	scan := t.Inputs[t.Fragment.Slot].Scan
	kept, missing := w.cover(ctx, scan, t.Fragment.Keys)
	if len(missing) == 0 {
		missing = []portion{{}} // only the kernel can make a table of the right types
	}
	reused := int64(len(scan.Splits))
	for i, p := range missing {
		part := t.reading(scan, p.splits)
		part.appends, reused = i > 0, reused-int64(len(p.splits))
		before := t.report.Rows
		if err := w.execute(ctx, part, t.report, nil); err != nil {
			return err
		}
		if p.key != "" {
			w.keepLater(part, p, before, t.report.Rows-before)
		}
	}
	w.splitsFromFragments.Add(reused)
	t.report.Inputs[t.Fragment.Slot].SplitsFromFragments = reused
	if len(kept) == 0 {
		return nil
	}
	return t.scratch.engine.kernel.Import(ctx, t.scratch.database, t.Id, func(add func(arrow.RecordBatch) error) error {
		return wire.Decode(framesOf(kept), func(batch arrow.RecordBatch) error {
			t.report.Rows += batch.NumRows()
			return add(batch)
		})
	})
}

func (w *Worker) cover(ctx context.Context, scan *clusterpb.Scan, keys []string) (kept []*cache.Piece, missing []portion) {
	var classes []portion
	positions := map[string]int{}
	for i, key := range keys {
		if _, known := positions[key]; !known {
			positions[key], classes = len(classes), append(classes, portion{key: key})
		}
		classes[positions[key]].splits = append(classes[positions[key]].splits, i)
	}
	for _, class := range classes {
		if class.key == "" {
			missing = append(missing, class)
			continue
		}
		w.awaitKeeping(ctx, class.key)
		cover := w.fragments.Cover(class.key, spansOf(scan, class.splits))
		kept = append(kept, cover.Kept...)
		for _, set := range cover.Missing {
			p := portion{key: class.key, recurs: cover.Recurs}
			for _, i := range set {
				p.splits = append(p.splits, class.splits[i])
			}
			missing = append(missing, p)
		}
	}
	return kept, missing
}

// spansOf names the very rows that a task reads of some splits.
func spansOf(scan *clusterpb.Scan, positions []int) []cache.Split {
	spans := make([]cache.Split, len(positions))
	for i, position := range positions {
		split := scan.Splits[position]
		first, end := split.Span()
		spans[i] = cacheKey(split)
		spans[i].FirstRow, spans[i].Rows = first, end-first
	}
	return spans
}

// reading returns the task with only some splits of its fragment's scan.
func (t *task) reading(scan *clusterpb.Scan, positions []int) *task {
	part, narrowed := new(*t), scan.With(nil, 0)
	for _, i := range positions {
		if narrowed.Splits = append(narrowed.Splits, scan.Splits[i]); i < int(scan.Cacheable) {
			narrowed.Cacheable++
		}
	}
	part.narrowed = narrowed
	return part
}

var errTooLarge = errors.New("the rows are too many to keep")

// keepLater holds up only the next query for the same fragment, not this one.
func (w *Worker) keepLater(part *task, p portion, firstRow, rows int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier, done := w.keeping[p.key], make(chan struct{})
	w.keeping[p.key] = done
	part.scratch.holders++
	w.running.Go(func() {
		defer w.letGo(part.scratch)
		if earlier != nil {
			<-earlier
		}
		w.keepPiece(w.ctx, part, p, firstRow, rows)
		w.mu.Lock()
		defer w.mu.Unlock()
		if close(done); w.keeping[p.key] == done {
			delete(w.keeping, p.key)
		}
	})
}

func (w *Worker) awaitKeeping(ctx context.Context, key string) {
	w.mu.Lock()
	done := w.keeping[key]
	w.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// keepPiece keeps the rows that a part has added to its table. It is no loss if it cannot.
func (w *Worker) keepPiece(ctx context.Context, part *task, p portion, firstRow, rows int64) {
	var piece *cache.Piece
	// A row takes a few bytes at the least.
	if rows <= firstPieceRows || p.recurs && rows*8 <= w.fragments.MaxBytes() {
		piece = &cache.Piece{Splits: spansOf(part.Inputs[part.Fragment.Slot].Scan, p.splits)}
		room := w.fragments.MaxBytes()
		sql := fmt.Sprintf("FROM %s WHERE rowid >= %d AND rowid < %d", part.scratch.table(part.Id), firstRow, firstRow+rows)
		exported, err := part.scratch.export(ctx, sql, func(frame *wire.Frame) error {
			defer frame.Free()
			piece.Frames = append(piece.Frames, bytes.Clone(frame.Bytes()))
			if room -= int64(frame.Len()); room < 0 {
				return errTooLarge
			}
			return nil
		})
		if err != nil || exported != rows {
			piece = nil
		}
	}
	w.fragments.Keep(p.key, part.Tables, piece)
}

// framesOf reads pieces as one stream. Each begins with the same schema.
func framesOf(pieces []*cache.Piece) func(send func(*wire.Frame) error) error {
	return func(send func(*wire.Frame) error) error {
		for i, piece := range pieces {
			for _, content := range piece.Frames[min(i, 1):] {
				if err := send(wire.FrameOf(content)); err != nil {
					return err
				}
			}
		}
		return nil
	}
}
