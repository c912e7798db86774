//go:build duckdb_arrow

package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/duckdb/duckdb-go/v2"

	"github.com/roost-sql/roost/internal/process"
	"github.com/roost-sql/roost/internal/sqltext"
)

// An engine passes each batch of a query's result to visit.
type engine interface {
	query(ctx context.Context, sql string, visit func(arrow.RecordBatch)) error
}

func timed(ctx context.Context, e engine, sql string, visit func(arrow.RecordBatch)) (time.Duration, error) {
	began := time.Now()
	err := e.query(ctx, sql, visit)
	return time.Since(began), err
}

func ignore(arrow.RecordBatch) {}

func drain(reader array.RecordReader, visit func(arrow.RecordBatch)) error {
	defer reader.Release()
	for reader.Next() {
		visit(reader.RecordBatch())
	}
	return reader.Err()
}

func tablesOf(lake string) (tables []string, err error) {
	entries, err := os.ReadDir(lake)
	for _, entry := range entries {
		tables = append(tables, entry.Name())
	}
	return tables, err
}

// embedded is DuckDB with its default settings, and a view on each table's files.
type embedded struct {
	connector  *duckdb.Connector
	connection driver.Conn
	arrow      *duckdb.Arrow
}

func openEmbedded(ctx context.Context, lake string) (_ *embedded, err error) {
	e := &embedded{}
	if e.connector, err = duckdb.NewConnector("", nil); err != nil {
		return nil, err
	}
	if e.connection, err = e.connector.Connect(ctx); err != nil {
		return nil, err
	}
	if e.arrow, err = duckdb.NewArrowFromConn(e.connection); err != nil {
		return nil, err
	}
	tables, err := tablesOf(lake)
	for _, table := range tables {
		files := sqltext.String(filepath.Join(lake, table, "*.parquet"))
		if first, _ := filepath.Glob(filepath.Join(lake, table, "*.csv")); len(first) > 0 {
			files = sqltext.String(filepath.Join(lake, table, "*.csv"))
		}
		err = errors.Join(err, e.query(ctx, "CREATE VIEW "+sqltext.Ident(table)+" AS FROM "+files, ignore))
	}
	return e, err
}

func (e *embedded) query(ctx context.Context, sql string, visit func(arrow.RecordBatch)) error {
	reader, err := e.arrow.QueryContext(ctx, sql)
	if err != nil {
		return err
	}
	return drain(reader, visit)
}

func (e *embedded) close() {
	_ = e.connection.Close()
	_ = e.connector.Close()
}

// A server is another process, queried through Go ADBC, at first with "cache-control: no-cache".
type server struct {
	*process.Server
	database   adbc.Database
	connection adbc.Connection
	state      string
	env        []string
	workers    []*process.Server
}

// startRoost starts one worker on all cores, with empty caches.
func (b *bench) startRoost(ctx context.Context, flags ...string) (*server, error) {
	state, err := os.MkdirTemp(b.workDir, "state-")
	if err != nil {
		return nil, err
	}
	return b.startRoostOn(ctx, state, flags...)
}

func (b *bench) startRoostOn(ctx context.Context, state string, flags ...string) (*server, error) {
	return startServer(ctx, state, b.env, b.roost, append([]string{"serve", cmp.Or(b.source, b.lake), "--listen", "127.0.0.1:0", "--state", state}, flags...)...)
}

// startCluster starts a coordinator and workers, each a process, with empty caches.
func (b *bench) startCluster(ctx context.Context, workers int, workerFlags ...string) (*server, error) {
	state, err := os.MkdirTemp(b.workDir, "state-")
	if err != nil {
		return nil, err
	}
	env := append([]string{"ROOST_CLUSTER_SECRET=" + rand.Text(), "ROOST_STATE=" + state, "ROOST_LISTEN=127.0.0.1:0"}, b.env...)
	s, err := startServer(ctx, state, env, b.roost, "coordinator", cmp.Or(b.source, b.lake))
	if err != nil {
		return nil, err
	}
	for range workers {
		worker, err := process.Start(env, b.roost, append([]string{"worker", "--join", s.Address()}, workerFlags...)...)
		if err != nil {
			s.close()
			return nil, err
		}
		s.workers = append(s.workers, worker)
	}
	return s, nil
}

func (b *bench) startStock(ctx context.Context) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return startServer(ctx, "", nil, self, "-stock", b.lake)
}

func startServer(ctx context.Context, state string, env []string, program string, args ...string) (_ *server, err error) {
	s := &server{state: state, env: env}
	if s.Server, err = process.Start(env, program, args...); err != nil {
		return nil, err
	}
	if err = s.connect(ctx, "", ""); err == nil {
		err = s.allowReuse(false)
	}
	if err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// connect takes the place of any earlier connection. It allows reuse.
func (s *server) connect(ctx context.Context, user, password string) (err error) {
	options := map[string]string{adbc.OptionKeyURI: s.Location}
	if user != "" {
		options[adbc.OptionKeyUsername], options[adbc.OptionKeyPassword] = user, password
		s.disconnect()
	}
	if s.database, err = adbcflightsql.NewDriver(memory.DefaultAllocator).NewDatabase(options); err == nil {
		s.connection, err = s.database.Open(ctx)
	}
	return err
}

func (s *server) disconnect() {
	_ = s.connection.Close()
	_ = s.database.Close()
}

// allowReuse drops the header, or puts it back.
func (s *server) allowReuse(allowed bool) error {
	return s.setOption(adbcflightsql.OptionRPCCallHeaderPrefix+"cache-control", map[bool]string{false: "no-cache"}[allowed])
}

func (s *server) setOption(name, value string) error {
	return s.connection.(adbc.PostInitOptions).SetOption(name, value)
}

func (s *server) query(ctx context.Context, sql string, visit func(arrow.RecordBatch)) error {
	return s.execute(ctx, func(statement adbc.Statement) error { return statement.SetSqlQuery(sql) }, visit)
}

func (s *server) execute(ctx context.Context, set func(adbc.Statement) error, visit func(arrow.RecordBatch)) error {
	statement, err := s.connection.NewStatement()
	if err != nil {
		return err
	}
	defer statement.Close()
	if err := set(statement); err != nil {
		return err
	}
	reader, _, err := statement.ExecuteQuery(ctx)
	if err != nil {
		return err
	}
	return drain(reader, visit)
}

func (s *server) warm(ctx context.Context, tables ...string) (err error) {
	for _, table := range tables {
		err = errors.Join(err, s.query(ctx, "CALL system.warm("+sqltext.String(table)+")", ignore))
	}
	return err
}

func (s *server) close() {
	s.disconnect()
	for _, p := range append(s.workers, s.Server) {
		p.Kill()
	}
	_ = os.RemoveAll(s.state)
}
