package kernel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// A Stream is a running query. The kernel works only a few megabytes ahead of
// the reader. A Stream is for one goroutine, and must be closed.
type Stream struct {
	conn      *connection
	statement duckdb.PreparedStatement
	result    duckdb.Result
	options   duckdb.ArrowOptions
	schema    *arrow.Schema
	// withIntervals are the columns that hold intervals, at any depth.
	withIntervals []duckdb.IdxT
}

// Query starts one statement, with args for its parameters. Ending ctx stops it.
func (k *Kernel) Query(ctx context.Context, settings Settings, sql string, args ...string) (*Stream, error) {
	conn, err := k.connect(ctx, settings)
	if err != nil {
		return nil, err
	}
	s := &Stream{conn: conn}
	if err := s.start(sql, args); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) start(sql string, args []string) (err error) {
	if s.statement, err = s.conn.prepare(sql); err != nil {
		return err
	}
	return s.execute(args)
}

func (s *Stream) execute(args []string) (err error) {
	for i, arg := range args {
		if duckdb.BindVarcharLength(s.statement, duckdb.IdxT(i+1), arg, duckdb.IdxT(len(arg))) == duckdb.StateError {
			return fmt.Errorf("the kernel refused argument %d", i+1)
		}
	}
	if s.conn.patient {
		err = s.await()
	} else if duckdb.ExecutePreparedStreaming(s.statement, &s.result) == duckdb.StateError {
		err = s.conn.failure(duckdb.ResultError(&s.result))
	}
	if err != nil {
		return err
	}
	s.options = duckdb.ResultGetArrowOptions(&s.result)

	names := make([]string, duckdb.ColumnCount(&s.result))
	types := make([]duckdb.LogicalType, len(names))
	defer destroyTypes(types)
	for i := range names {
		names[i] = duckdb.ColumnName(&s.result, duckdb.IdxT(i))
		types[i] = duckdb.ColumnLogicalType(&s.result, duckdb.IdxT(i))
		if holds(types[i], duckdb.TypeInterval) {
			s.withIntervals = append(s.withIntervals, duckdb.IdxT(i))
		}
	}
	s.schema, err = s.conn.arrowSchema(names, types)
	return err
}

// await runs the statement to its end. It sleeps while other threads have all the work, for a small share of the time so far.
func (s *Stream) await() error {
	var pending duckdb.PendingResult
	defer duckdb.DestroyPending(&pending)
	if duckdb.PendingPrepared(s.statement, &pending) == duckdb.StateError {
		return s.conn.failure(duckdb.PendingError(pending))
	}
	for began := time.Now(); ; {
		switch duckdb.PendingExecuteTask(pending) {
		case duckdb.PendingStateError:
			return s.conn.failure(duckdb.PendingError(pending))
		case duckdb.PendingStateResultReady:
			if duckdb.ExecutePending(pending, &s.result) == duckdb.StateError {
				return s.conn.failure(duckdb.ResultError(&s.result))
			}
			return nil
		case duckdb.PendingStateNoTasksAvailable:
			if spent := time.Since(began); spent > 10*time.Millisecond {
				time.Sleep(min(spent/32, 2*time.Millisecond))
			}
		}
	}
}

// Schema is the schema of every batch.
func (s *Stream) Schema() *arrow.Schema { return s.schema }

// Next returns a batch for the caller to release, or io.EOF after the last.
func (s *Stream) Next() (arrow.RecordBatch, error) {
	chunk := duckdb.FetchChunk(s.result)
	if chunk.Ptr == nil {
		// The kernel signals the end and a failure alike.
		if message := duckdb.ResultError(&s.result); message != "" || s.conn.ctx.Err() != nil {
			return nil, s.conn.failure(message)
		}
		return nil, io.EOF
	}
	defer duckdb.DestroyDataChunk(&chunk)
	for _, column := range s.withIntervals {
		if !intervalsFit(duckdb.DataChunkGetVector(chunk, column), duckdb.DataChunkGetSize(chunk)) {
			return nil, errLongInterval
		}
	}
	return arrowBatch(s.options, chunk, s.schema)
}

// Each passes on the batches that are left, each of which is good only during its call.
func (s *Stream) Each(use func(arrow.RecordBatch) error) error {
	for {
		batch, err := s.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		err = use(batch)
		if batch.Release(); err != nil {
			return err
		}
	}
}

// Close stops the query if it still runs.
func (s *Stream) Close() {
	s.endResult()
	duckdb.DestroyPrepare(&s.statement)
	s.conn.close()
}

func (s *Stream) endResult() {
	duckdb.DestroyArrowOptions(&s.options)
	duckdb.DestroyResult(&s.result)
	s.result = duckdb.Result{}
}

// Rows runs a query with a small result and returns its values as text.
func (k *Kernel) Rows(ctx context.Context, settings Settings, sql string, args ...string) ([][]string, error) {
	stream, err := k.Query(ctx, settings, sql, args...)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	var rows [][]string
	err = stream.Each(func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			row := make([]string, batch.NumCols())
			for j, column := range batch.Columns() {
				row[j] = strings.Clone(column.ValueStr(i))
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// text runs a query that returns one value.
func (k *Kernel) text(ctx context.Context, settings Settings, sql string, args ...string) (string, error) {
	rows, err := k.Rows(ctx, settings, sql, args...)
	if err != nil {
		return "", err
	}
	return rows[0][0], nil
}

func destroyTypes(types []duckdb.LogicalType) {
	for i := range types {
		duckdb.DestroyLogicalType(&types[i])
	}
}
