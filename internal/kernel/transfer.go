package kernel

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// textInTransit has the types that even the lossless export cannot hold. Import casts them back.
var textInTransit = map[duckdb.Type]replacement{duckdb.TypeInterval: {"INTERVAL", "VARCHAR"}}

func inTransit(column string, t duckdb.LogicalType) string {
	return replacing(column, t, textInTransit)
}

// Export is Query for rows that another kernel will Import. No value changes on the way.
func (k *Kernel) Export(ctx context.Context, sql string) (_ *Stream, err error) {
	conn, err := k.connect(ctx, Settings{lossless: true})
	if err != nil {
		return nil, err
	}
	s := &Stream{conn: conn}
	if s.statement, err = conn.prepare(sql); err == nil {
		_, types := columnsOf(s.statement)
		defer destroyTypes(types)
		if before, after := castsAround(types, inTransit); before == "" {
			err = s.execute(nil)
		} else {
			duckdb.DestroyPrepare(&s.statement)
			err = s.start(before+sql+after, nil)
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Import adds to a table the batches of an Export that fill passes to add. The
// table must have the types that the exported query had, or ones that the batches cast to.
func (k *Kernel) Import(ctx context.Context, database, table string, fill func(add func(arrow.RecordBatch) error) error) error {
	conn, err := k.connect(ctx, Settings{})
	if err != nil {
		return err
	}
	defer conn.close()
	var appender duckdb.Appender
	defer duckdb.AppenderDestroy(&appender)
	check := func(state duckdb.State) error {
		if state == duckdb.StateError {
			defer duckdb.AppenderClear(appender)
			return conn.failure(duckdb.AppenderError(appender))
		}
		return nil
	}
	if err := check(duckdb.AppenderCreateExt(conn.handle, database, "main", table, &appender)); err != nil {
		return err
	}
	var schema importedSchema
	defer func() { schema.destroy() }()
	err = fill(func(batch arrow.RecordBatch) (err error) {
		if schema.handle == nil {
			if schema, err = conn.importSchema(batch.Schema()); err != nil {
				return err
			}
		}
		// A larger chunk fails if a column has to be cast.
		for row, size := int64(0), int64(duckdb.VectorSize()); row < batch.NumRows() && err == nil; row += size {
			var part arrow.RecordBatch
			if part, err = partOf(batch, row, min(row+size, batch.NumRows())); err == nil {
				err = conn.withChunk(part, schema, func(chunk duckdb.DataChunk) error { return check(duckdb.AppendDataChunk(appender, chunk)) })
				part.Release()
			}
		}
		return err
	})
	if err != nil {
		duckdb.AppenderClear(appender)
		return err
	}
	return check(duckdb.AppenderFlush(appender))
}
