package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/zap"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/wire"
)

// execute runs a task to its end. If the cache lets it down before a row has
// left, it begins again on the source. It adds to report, unless that is nil.
func (w *Worker) execute(ctx context.Context, t *task, report *clusterpb.Report, emit func(*wire.Frame) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			w.options.Log.Error("a task panicked", zap.Any("panic", p), zap.Stack("stack"))
			err = fmt.Errorf("internal error: %v", p)
		}
	}()
	// It may have been deleted to free space. Without it, only spilling fails.
	_ = os.MkdirAll(w.options.TempDir, 0o700)
	e := w.engine.Load()
	var inputs []*input
	var hits []cache.Hit
	for slot := range t.Inputs {
		if scan := t.scan(slot); scan != nil {
			in := w.cachedInput(ctx, e, t, scan)
			defer in.release()
			in.slot, inputs, hits = slot, append(inputs, in), append(hits, in.hits()...)
		}
	}

	var rows int64
	ended := w.filler.Missing(demandsOf(inputs))
	defer func() { ended(err == nil && (t.EarlyStopRows == 0 || rows < t.EarlyStopRows)) }()

	emitted := false
	rows, err = e.run(ctx, t, inputs, func(frame *wire.Frame) error {
		emitted = true
		return emit(frame)
	})
	// Reading from several places at once takes more memory than reading from one, and
	// a segment's statistics take the kernel's optimizer down paths that a file's do not.
	_, fromKernel := errors.AsType[*kernel.Error](err)
	cacheToBlame := len(hits) > 0 && fromKernel && (fault.ClassOf(err) == fault.Resources || fault.ClassOf(err) == fault.Internal)
	notLoaded := err != nil && strings.Contains(err.Error(), connector.NotLoaded)
	if (w.discardDamaged(err, hits) || cacheToBlame || notLoaded || errors.Is(err, reader.ErrDamaged)) && !emitted {
		w.options.Log.Warn("running a task again on the source", zap.Error(err))
		for i, in := range inputs {
			scan := in.scan.With(in.scan.Splits, 0)
			if notLoaded {
				scan.Needed = scan.Shown
			}
			inputs[i] = sourceInput(scan)
			inputs[i].slot = in.slot
			defer inputs[i].release()
		}
		rows, err = e.run(ctx, t, inputs, emit)
	}
	for _, in := range inputs {
		read := in.report()
		w.splitsFromSource.Add(read.SplitsFromSource)
		w.splitsFromCache.Add(read.SplitsFromCache)
		if report != nil {
			sum := report.Inputs[in.slot]
			sum.Rows, sum.Bytes = sum.Rows+read.Rows, sum.Bytes+read.Bytes
			sum.SplitsFromCache, sum.SplitsFromSource = sum.SplitsFromCache+read.SplitsFromCache, sum.SplitsFromSource+read.SplitsFromSource
		}
	}
	if report != nil {
		report.Rows += rows
	}
	return err
}

func (e *engine) run(ctx context.Context, t *task, inputs []*input, emit func(*wire.Frame) error) (rows int64, err error) {
	if err := e.stageAll(ctx, inputs); err != nil {
		return 0, err
	}
	if t.Unchecked {
		if changed := check(inputs); changed != nil {
			return 0, changed
		}
	}
	relations, settings := slices.Clone(t.relations), t.settings()
	for _, in := range inputs {
		settings.FiltersRowNumbers = settings.FiltersRowNumbers || slices.ContainsFunc(in.parts, func(part connector.Part) bool { return part.Where != "" })
		relations[in.slot] = connector.Relation(in.scan, in.parts)
	}
	sql := sqltree.Template{Text: t.Text, Slots: t.Slots}.Fill(relations)
	encoder := newEncoder(emit)
	defer encoder.Release()
	switch {
	case t.Write != nil:
		rows, err = e.write(ctx, t, settings, sql)
	case t.schema == nil:
		rows, err = e.keep(ctx, t, settings, sql)
	default:
		err = e.stream(ctx, t, settings, sql, encoder)
		rows = encoder.Rows()
	}
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	// A file that changed explains any error, and spoils any result.
	if changed := check(inputs); changed != nil {
		return 0, changed
	}
	if err == nil {
		return rows, encoder.Flush()
	}
	for _, in := range inputs {
		err = in.staged.Blame(ctx, e.kernel, err)
	}
	return 0, err
}

// check fails if a file has changed. What came from segments needs no check: it is the version that the query pinned.
func check(inputs []*input) (err error) {
	for i := 0; i < len(inputs) && err == nil; i++ {
		err = inputs[i].staged.Check()
	}
	return err
}

// keep puts a task's rows in a table of its scratch.
func (e *engine) keep(ctx context.Context, t *task, settings kernel.Settings, sql string) (rows int64, err error) {
	table := t.scratch.table(t.Id)
	if len(t.Columns) > 0 {
		table += " (" + sqltext.Idents(t.Columns) + ")"
	}
	statement := "CREATE OR REPLACE TABLE " + table + " AS " + sql
	if t.appends {
		statement = "INSERT INTO " + table + " " + sql
	}
	written, err := e.kernel.Rows(ctx, settings, statement)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(written[0][0], 10, 64)
}

func (e *engine) stream(ctx context.Context, t *task, settings kernel.Settings, sql string, encoder *wire.Encoder) error {
	stream, err := e.kernel.Query(ctx, settings, sql)
	if err != nil {
		return err
	}
	defer stream.Close()
	if !wire.SameTypes(stream.Schema(), t.schema.Schema) {
		return fmt.Errorf("the result is not of the promised types: %v instead of %v", stream.Schema(), t.schema)
	}
	return stream.Each(encoder.Add)
}

func newEncoder(emit func(*wire.Frame) error) *wire.Encoder {
	return wire.NewEncoder(memory.DefaultAllocator, emit)
}
