package worker

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/wire"
)

// selectionSQL reads a part of a table of kept rows.
func selectionSQL(table string, selection *clusterpb.Selection) string {
	columns := "true"
	if len(selection.GetColumns()) > 0 {
		columns = sqltext.Idents(selection.Columns)
	}
	sql := "SELECT " + columns + " FROM " + table
	if selection.GetBucketColumn() != "" {
		sql += " WHERE " + sqltext.Ident(selection.BucketColumn) + " = " + strconv.Itoa(int(selection.Bucket))
	}
	return sql
}

// Fetch implements cluster.Fetcher. It takes no slot, so tasks cannot wait for each other in a circle.
func (w *Worker) Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error {
	if request.Bytes != nil {
		return w.serveBytes(ctx, request.Bytes, send)
	}
	output := request.GetOutput()
	if output.GetResultKey() != "" {
		return w.serveKept(ctx, output.ResultKey, send)
	}
	s := w.holdKept(output.GetQueryId(), output.GetTaskId())
	if s == nil {
		return errNotKept
	}
	defer w.letGo(s)
	_, err := s.export(ctx, selectionSQL(s.table(output.TaskId), request.Selection), send)
	return err
}

// export sends the rows of a query on the scratch as frames for kernel.Import, the schema first.
func (s *scratch) export(ctx context.Context, sql string, send func(*wire.Frame) error) (rows int64, err error) {
	stream, err := s.engine.kernel.Export(ctx, sql)
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	schema, err := wire.SchemaFrame(stream.Schema())
	if err == nil {
		err = send(schema)
	}
	if err != nil {
		return 0, err
	}
	encoder := newEncoder(send)
	defer encoder.Release()
	if err := stream.Each(encoder.Add); err != nil {
		return 0, err
	}
	return encoder.Rows(), encoder.Flush()
}

var errNotKept = fault.Lost.Errorf("the worker does not have these rows")

// A lostInput is the failure to get rows from a worker.
type lostInput struct {
	workerID string
	error
}

// maxFetches bounds the streams that one task reads at once.
const maxFetches = 8

// gather brings the task's rows from other workers and systems, and writes the SQL for
// each input that is not a table of files.
func (w *Worker) gather(ctx context.Context, t *task) error {
	t.relations, t.report.Inputs = make([]string, len(t.Inputs)), make([]*clusterpb.InputReport, len(t.Inputs))
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(maxFetches)
	for slot, input := range t.Inputs {
		t.report.Inputs[slot] = &clusterpb.InputReport{}
		if t.relations[slot] = input.Expression; input.Exchange != nil {
			t.relations[slot] = w.gatherOne(ctx, t, input.Exchange, t.report.Inputs[slot], fetches)
		} else if input.Foreign != nil {
			t.relations[slot] = w.gatherForeign(ctx, t, input.Foreign, t.report.Inputs[slot], fetches)
		}
	}
	return fetches.Wait()
}

// gatherOne starts the fetches of one input. The rows that are on this worker already are not copied.
func (w *Worker) gatherOne(ctx context.Context, t *task, exchange *clusterpb.Exchange, report *clusterpb.InputReport, fetches *errgroup.Group) string {
	s, empty, table := t.scratch, exchange.Prototype+" LIMIT 0", "f"+rand.Text()
	create := sync.OnceValue(func() error {
		return s.engine.kernel.ExecWith(ctx, t.settings(), "CREATE TABLE "+s.table(table)+" AS "+empty)
	})
	var parts []string
	remote := false
	for _, output := range exchange.Outputs {
		if output.WorkerId == w.options.ID && output.ResultKey == "" {
			if held := w.holdKept(output.QueryId, output.TaskId); held == nil {
				fetches.Go(func() error { return lostInput{output.WorkerId, errNotKept} })
			} else {
				w.letGo(held)
			}
			parts = append(parts, selectionSQL(s.table(output.TaskId), exchange.Selection))
			continue
		}
		remote = true
		fetches.Go(func() error {
			if err := create(); err != nil {
				return err
			}
			return w.fetch(ctx, s, table, exchange, output, report)
		})
	}
	if remote {
		parts, t.fetched = append(parts, "FROM "+s.table(table)), append(t.fetched, table)
	} else if parts == nil {
		return empty
	}
	return strings.Join(parts, " UNION ALL ")
}

func (w *Worker) fetch(ctx context.Context, s *scratch, table string, exchange *clusterpb.Exchange, output *clusterpb.Output, report *clusterpb.InputReport) error {
	request := &clusterpb.FetchRequest{Output: output, Selection: exchange.Selection}
	read := func(send func(*wire.Frame) error) error {
		if request.Output.ResultKey != "" {
			return w.readKept(ctx, request, exchange.Schema, send)
		}
		err := w.options.Peers.Fetch(ctx, request, func(frame *wire.Frame) error {
			atomic.AddInt64(&report.Bytes, int64(frame.Len()))
			w.exchangeBytes.Add(int64(frame.Len()))
			return send(frame)
		})
		if class := fault.ClassOf(err); ctx.Err() == nil && (class == fault.Unavailable || class == fault.Lost || class == fault.Canceled) {
			return lostInput{request.Output.WorkerId, fmt.Errorf("fetching rows from %s: %w", request.Output.Location, err)}
		}
		return err
	}
	return s.engine.kernel.Import(ctx, s.database, table, func(add func(arrow.RecordBatch) error) error {
		return wire.Decode(read, func(batch arrow.RecordBatch) error {
			atomic.AddInt64(&report.Rows, batch.NumRows())
			return add(batch)
		})
	})
}

// bulkyFetch is the size from which fetched rows are dropped with their task, not with their query.
const bulkyFetch = 1 << 20

func (t *task) dropFetched() {
	var bytes int64
	for slot, input := range t.Inputs {
		if input.Exchange != nil || input.Foreign != nil {
			bytes += t.report.Inputs[slot].Bytes
		}
	}
	for _, table := range t.fetched {
		if bytes >= bulkyFetch {
			_ = t.scratch.engine.kernel.Exec(context.Background(), "DROP TABLE IF EXISTS "+t.scratch.table(table)) // else it goes later
		}
	}
	t.fetched = nil
}

func (t *task) settings() kernel.Settings {
	return kernel.Settings{TimeZone: t.TimeZone, Unordered: t.Unordered, Context: t.Context, Meter: t.meter}
}
