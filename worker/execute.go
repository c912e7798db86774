package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/zap"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/parquet"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/wire"
)

// execute runs a task to its end. If the cache lets it down before a row has
// left, it begins again on the source.
func (w *Worker) execute(ctx context.Context, t *task, emit func(*wire.Frame) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			w.options.Log.Error("a task panicked", zap.Any("panic", p), zap.Stack("stack"))
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	// It may have been deleted to free space. Without it, only spilling fails.
	_ = os.MkdirAll(w.options.TempDir, 0o700)
	e := w.engine.Load()
	inputs := make([]*input, len(t.Scans))
	var hits []cache.Hit
	for i, scan := range t.Scans {
		inputs[i] = w.cachedInput(ctx, e, t, scan)
		defer inputs[i].release()
		hits = append(hits, inputs[i].hits()...)
	}

	var rows int64
	ended := w.filler.Missing(demandsOf(inputs))
	defer func() { ended(err == nil && (t.EarlyStopRows == 0 || rows < t.EarlyStopRows)) }()

	emitted := false
	rows, err = e.run(ctx, t, inputs, func(frame *wire.Frame) error {
		emitted = true
		return emit(frame)
	})
	// Reading from several places at once takes more memory than reading from one.
	outOfMemory := len(hits) > 0 && fault.ClassOf(err) == fault.Resources
	notLoaded := err != nil && strings.Contains(err.Error(), connector.NotLoaded)
	if (w.discardDamaged(err, hits) || outOfMemory || notLoaded) && !emitted {
		w.options.Log.Warn("running a task again on the source", zap.Error(err))
		for i, scan := range t.Scans {
			if scan = scan.With(scan.Splits, 0); notLoaded {
				scan.Needed = scan.Shown
			}
			inputs[i] = sourceInput(scan)
		}
		rows, err = e.run(ctx, t, inputs, emit)
	}
	for _, in := range inputs {
		w.splitsFromSource.Add(int64(len(in.missed.Splits)))
		w.splitsFromCache.Add(int64(len(in.scan.Splits) - len(in.missed.Splits)))
	}
	return err
}

func (e *engine) run(ctx context.Context, t *task, inputs []*input, emit func(*wire.Frame) error) (rows int64, err error) {
	relations := make([]string, len(inputs))
	for i, in := range inputs {
		relations[i] = connector.Relation(in.scan, in.parts)
	}
	encoder := wire.NewEncoder(memory.DefaultAllocator, emit)
	defer encoder.Release()
	err = e.stream(ctx, t, sqltree.Template{Text: t.Text, Slots: t.Slots}.Fill(relations), encoder)
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	// A file that changed explains any error, and spoils any result.
	for _, in := range inputs {
		if changed := in.checkVersions(); changed != nil {
			return 0, changed
		}
	}
	if err == nil {
		return encoder.Rows(), encoder.Flush()
	}
	for _, in := range inputs {
		err = parquet.Blame(ctx, e.kernel, in.missed, err)
	}
	return 0, err
}

func (e *engine) stream(ctx context.Context, t *task, sql string, encoder *wire.Encoder) error {
	stream, err := e.kernel.Query(ctx, kernel.Settings{TimeZone: t.TimeZone, Unordered: t.Unordered, Context: t.Context}, sql)
	if err != nil {
		return err
	}
	defer stream.Close()
	if !sameTypes(stream.Schema(), t.schema) {
		return fmt.Errorf("the result is not of the promised types: %v instead of %v", stream.Schema(), t.schema)
	}
	for {
		batch, err := stream.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = encoder.Add(batch)
		batch.Release()
		if err != nil {
			return err
		}
	}
}

// sameTypes ignores the columns' names, which the client takes from the promise.
func sameTypes(a, b *arrow.Schema) bool {
	if a.NumFields() != b.NumFields() {
		return false
	}
	for i := range a.NumFields() {
		if !arrow.TypeEqual(a.Field(i).Type, b.Field(i).Type) {
			return false
		}
	}
	return true
}
