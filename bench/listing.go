//go:build duckdb_arrow

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// manyTables returns a lake of so many tables, no two of which have the same columns.
func (b *bench) manyTables(ctx context.Context, count int) (string, error) {
	dir, err := filepath.Abs(filepath.Join(b.workDir, fmt.Sprint("tables-", count)))
	if tables, _ := tablesOf(dir); err != nil || len(tables) == count {
		return dir, err
	}
	k, err := kernel.Open(ctx, kernel.Options{Dirs: []string{dir}, Threads: 1})
	if err != nil {
		return "", err
	}
	defer k.Close()
	var path string
	for i := 0; i < count && err == nil; i++ {
		path = filepath.Join(dir, fmt.Sprintf("table_%05d", i), "part.parquet")
		if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
			err = k.Exec(ctx, fmt.Sprintf("COPY (SELECT 1 AS id_%d, 'a' AS name, 1.5 AS price, DATE '2020-01-01' AS day, true AS flag) TO %s", i, sqltext.String(path)))
		}
	}
	if err != nil {
		return "", err
	}
	return dir, awaitSettled(path)
}

// awaitSettled waits until a file is old enough to be cached.
func awaitSettled(path string) error {
	for ; ; time.Sleep(100 * time.Millisecond) {
		if version, err := fileversion.Stat(path); err != nil || version.Settled {
			return err
		}
	}
}

// objects returns how many tables ADBC's GetObjects has.
func (s *server) objects(ctx context.Context, depth adbc.ObjectDepth) (tables int64, _ error) {
	reader, err := s.connection.GetObjects(ctx, depth, nil, nil, nil, nil, nil)
	if err != nil {
		return 0, err
	}
	err = drain(reader, func(catalogs arrow.RecordBatch) {
		schemas := catalogs.Column(1).(*array.List).ListValues().(*array.Struct)
		tables += int64(schemas.Field(1).(*array.List).ListValues().Len())
	})
	return tables, err
}

// listing times each way of listing tables on a lake ten times as large.
func (b *bench) listing(ctx context.Context) error {
	const few, many = 1000, 10_000
	servers := map[int]*server{}
	for _, count := range []int{few, many} {
		on := *b
		var err error
		if on.lake, err = b.manyTables(ctx, count); err == nil {
			servers[count], _, err = on.startForAnalyst(ctx)
		}
		if err != nil {
			return err
		}
		defer servers[count].close()
	}
	rowsOf := func(sql string) func(*server) (int64, error) {
		return func(s *server) (rows int64, err error) {
			err = s.query(ctx, sql, func(batch arrow.RecordBatch) { rows += batch.NumRows() })
			return rows, err
		}
	}
	for _, way := range []struct {
		name string
		list func(*server) (int64, error)
	}{
		{"GetTables", func(s *server) (int64, error) { return s.objects(ctx, adbc.ObjectDepthTables) }},
		{"GetTables with columns", func(s *server) (int64, error) { return s.objects(ctx, adbc.ObjectDepthColumns) }},
		{"SHOW TABLES", rowsOf("SHOW TABLES")},
		{"information_schema.tables", rowsOf("FROM information_schema.tables")},
		{"information_schema.columns", rowsOf("FROM information_schema.columns WHERE ordinal_position = 1")},
	} {
		times := map[int][]time.Duration{}
		for range 1 + 2*b.rounds {
			for count, s := range servers {
				began := time.Now()
				if listed, err := way.list(s); err != nil || listed != int64(count) {
					return fmt.Errorf("%s listed %d of %d tables: %w", way.name, listed, count, err)
				}
				times[count] = append(times[count], time.Since(began))
			}
		}
		b.report.share(way.name+", the first time, 10,000 tables against 1,000", times[many][0], times[few][0], target{atMost: 15})
		b.report.share(way.name+", again", median(times[many][1:]), median(times[few][1:]), target{atMost: 15})
	}
	return nil
}
