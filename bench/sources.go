//go:build duckdb_arrow

package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/jackc/pgx/v5"

	"github.com/roost-sql/roost/federation/hive/metastore"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/localaerospike"
	"github.com/roost-sql/roost/internal/localhive"
	"github.com/roost-sql/roost/internal/localpg"
	"github.com/roost-sql/roost/internal/localtrino"
	"github.com/roost-sql/roost/internal/sqltext"
)

// eventOf makes a row of an i, in the SQL of each system.
const eventOf = "CAST(i AS bigint) AS id, CAST(i % 100 AS bigint) AS kind, 'event number ' || CAST(i AS varchar) AS name, CAST(i AS double precision) / 7 AS price"

type event struct {
	id, kind int64
	name     string
	price    float64
}

func startPostgres(ctx context.Context) (*source, error) {
	server, err := localpg.Start(ctx, "bin/postgres/bin")
	if err != nil {
		return nil, err
	}
	s := &source{config: "{type: postgres, url: '" + server.URL + "'}", table: "public.events", key: "id", rows: 3_000_000, close: server.Close}
	s.scan = func() (sum int64, err error) {
		var e event
		rows, _ := server.Query(ctx, "SELECT id, kind, name, price FROM events") // reading them gives its error
		_, err = pgx.ForEachRow(rows, []any{&e.id, &e.kind, &e.name, &e.price}, func() error { sum += e.id; return nil })
		return sum, err
	}
	if _, err = server.Exec(ctx, fmt.Sprintf("CREATE TABLE events AS SELECT %s FROM generate_series(0, %d) i; ALTER TABLE events ADD PRIMARY KEY (id)", eventOf, s.rows-1)); err == nil {
		_, err = server.Exec(ctx, "VACUUM ANALYZE events")
	}
	return s, err
}

// startAerospike uses a real server if the tests' variable names one.
func startAerospike(context.Context) (*source, error) {
	server, err := localaerospike.Start()
	if err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(server.Address)
	number, _ := strconv.Atoi(port)
	client, failed := as.NewClient(host, number)
	if failed != nil {
		server.Close()
		return nil, failed
	}
	set := "events" + rand.Text()[:8]
	s := &source{config: "{type: aerospike, hosts: ['" + server.Address + "']}", table: localaerospike.Namespace + "." + set, key: "__key", rows: 1_000_000}
	s.close = func() {
		_ = client.Truncate(nil, localaerospike.Namespace, set, nil) // it only frees memory
		client.Close()
		server.Close()
	}
	s.scan = func() (sum int64, _ error) {
		records, err := client.ScanAll(nil, localaerospike.Namespace, set)
		if err != nil {
			return 0, err
		}
		for result := range records.Results() {
			if result.Err != nil {
				return 0, result.Err
			}
			sum += int64(result.Record.Bins["id"].(int))
		}
		return sum, nil
	}
	policy := as.NewBatchWritePolicy()
	policy.SendKey = true
	const atOnce = 1000
	for first := int64(0); first < s.rows; first += atOnce {
		var writes []as.BatchRecordIfc
		for i := first; i < first+atOnce; i++ {
			key, _ := as.NewKey(localaerospike.Namespace, set, i) // an integer is always one
			writes = append(writes, as.NewBatchWrite(policy, key, as.PutOp(as.NewBin("id", i)), as.PutOp(as.NewBin("kind", i%100)),
				as.PutOp(as.NewBin("name", fmt.Sprint("event number ", i))), as.PutOp(as.NewBin("price", float64(i)/7))))
		}
		if err := client.BatchOperate(nil, writes); err != nil {
			return s, err
		}
	}
	return s, nil
}

func startTrino(ctx context.Context) (*source, error) {
	server, err := localtrino.Start(ctx, "bin/trino")
	if err != nil {
		return nil, err
	}
	s := &source{
		config: "{type: trino, url: '" + server.URL + "', user: " + localtrino.User + ", catalog: memory}",
		table:  `"default".events`, key: "id", rows: 1_000_000, close: server.Close,
	}
	s.scan = func() (sum int64, err error) {
		rows, err := server.QueryContext(ctx, "SELECT id, kind, name, price FROM events")
		if err != nil {
			return 0, err
		}
		defer rows.Close()
		for e := (event{}); err == nil && rows.Next(); sum += e.id {
			err = rows.Scan(&e.id, &e.kind, &e.name, &e.price)
		}
		return sum, errors.Join(err, rows.Err())
	}
	_, err = server.ExecContext(ctx, fmt.Sprintf("CREATE TABLE events AS SELECT %s FROM (SELECT a * 1000 + b AS i FROM UNNEST(sequence(0, %d)) x(a), UNNEST(sequence(0, 999)) y(b))", eventOf, s.rows/1000-1))
	return s, err
}

// startHive makes 50 partitions, each a file. The bare client is arrow-go's reader of those.
func startHive(ctx context.Context) (*source, error) {
	server, err := localhive.Start(ctx, "bin/hive")
	if err != nil {
		return nil, err
	}
	const partitions = 50
	s := &source{
		config: "{type: hive, url: '" + server.URL + "', warehouse: '" + server.Warehouse + "'}",
		table:  `"default".events`, key: "id", rows: 10_000_000, close: server.Close,
	}
	k, err := kernel.Open(ctx, kernel.Options{Dirs: []string{server.Warehouse}})
	if err != nil {
		return s, err
	}
	defer k.Close()
	folder := filepath.Join(server.Warehouse, "events")
	columns := []metastore.Column{{Name: "id", Type: "bigint"}, {Name: "kind", Type: "bigint"}, {Name: "name", Type: "string"}, {Name: "price", Type: "double"}}
	err = server.Create(ctx, metastore.Table{Name: "events", Storage: localhive.Parquet(folder, columns), Keys: []metastore.Column{{Name: "day", Type: "int"}}})
	var paths []string
	for day, each := int64(0), s.rows/partitions; day < partitions && err == nil; day++ {
		partition := filepath.Join(folder, fmt.Sprint("day=", day))
		paths = append(paths, filepath.Join(partition, "part.parquet"))
		err = errors.Join(os.MkdirAll(partition, 0o755),
			k.Exec(ctx, fmt.Sprintf("COPY (SELECT %s FROM range(%d, %d) r(i)) TO %s", eventOf, day*each, (day+1)*each, sqltext.String(paths[day]))),
			server.AddPartitions(ctx, "events", metastore.Partition{Values: []string{fmt.Sprint(day)}, Storage: localhive.Parquet(partition, columns)}))
	}
	s.scan = func() (sum int64, err error) {
		for i := 0; i < len(paths) && err == nil; i++ {
			err = readParquet(ctx, paths[i], func(ids *array.Int64) {
				for _, id := range ids.Int64Values() {
					sum += id
				}
			})
		}
		return sum, err
	}
	if err == nil {
		err = awaitSettled(paths[partitions-1])
	}
	return s, err
}

func readParquet(ctx context.Context, path string, visit func(first *array.Int64)) error {
	opened, err := file.OpenParquetFile(path, false)
	if err != nil {
		return err
	}
	defer opened.Close()
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{Parallel: true, BatchSize: 64 << 10}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(ctx, nil, nil)
	if err != nil {
		return err
	}
	return drain(batches, func(batch arrow.RecordBatch) { visit(batch.Column(0).(*array.Int64)) })
}
