// Package postgres is the connector for PostgreSQL. A catalog is one database.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/roost-sql/roost/federation"
)

// Connector has the type postgres.
var Connector = federation.Connector{Type: "postgres", Open: open}

type config struct {
	URL string `yaml:"url"`
	// Connections is the most that each node opens.
	Connections int32 `yaml:"connections"`
	// A table has a split for each SplitSize, up to MaxSplits.
	SplitSize string `yaml:"split_size"`
	MaxSplits int64  `yaml:"max_splits"`
	// Numeric is the type of a numeric column that has no precision, or more than a DECIMAL holds.
	Numeric string `yaml:"numeric"`
}

type catalog struct {
	config
	splitBytes int64
	pool       *pgxpool.Pool
	// pins bounds the connections that hold snapshots, so that some are left for an INSERT that waits for such a query, and the reverse.
	pins, inserts chan struct{}
}

var (
	_ federation.Pinner   = (*catalog)(nil)
	_ federation.Inserter = (*catalog)(nil)
)

var numericType = regexp.MustCompile(`^(DECIMAL\(\d+,\d+\)|DOUBLE|VARCHAR)$`)

const (
	connectTimeout = 10 * time.Second
	// pingTimeout is short, since each idle connection is tried in turn before a new one is made.
	pingTimeout    = time.Second
	minConnections = 4
)

func open(decode func(any) error) (federation.Catalog, error) {
	c := &catalog{config: config{Connections: 16, SplitSize: "32MiB", MaxSplits: 16, Numeric: "DECIMAL(38,12)"}}
	if err := decode(&c.config); err != nil {
		return nil, err
	}
	splitBytes, err := humanize.ParseBytes(c.SplitSize)
	switch c.splitBytes = int64(min(splitBytes, 1<<60)); {
	case err != nil || splitBytes == 0:
		return nil, errors.New("split_size takes a size, such as 64MiB")
	case c.Connections < minConnections || c.MaxSplits < 1:
		return nil, fmt.Errorf("connections must be at least %d, and max_splits at least 1", minConnections)
	case !numericType.MatchString(c.Numeric):
		return nil, errors.New("numeric must be DECIMAL(P,S), DOUBLE or VARCHAR")
	}
	pool, err := pgxpool.ParseConfig(c.URL)
	if err != nil || c.URL == "" { // the error may have the password
		return nil, errors.New("url must be like postgres://USER:PASSWORD@HOST:PORT/DATABASE, with known parameters")
	}
	pool.MaxConns, pool.ConnConfig.ConnectTimeout = c.Connections, cmp.Or(pool.ConnConfig.ConnectTimeout, connectTimeout)
	pool.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"
	pool.ConnConfig.RuntimeParams["application_name"] = cmp.Or(pool.ConnConfig.RuntimeParams["application_name"], "roost")
	pool.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return true } // so that a restart fails no query
	pool.PingTimeout = pingTimeout
	c.pins, c.inserts = make(chan struct{}, c.Connections/2), make(chan struct{}, c.Connections/4)
	c.pool, err = pgxpool.NewWithConfig(context.Background(), pool)
	return c, err
}

func (c *catalog) Close() { c.pool.Close() }

func (c *catalog) names(ctx context.Context, sql string, args ...any) ([]string, error) {
	rows, _ := c.pool.Query(ctx, sql, args...) // collecting gives its error
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// isUsersSchema is a condition on pg_namespace n. PostgreSQL's own schemas hold such as other sessions' queries.
const isUsersSchema = `n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' AND has_schema_privilege(n.oid, 'USAGE')`

// isTable is a condition on pg_class c.
const isTable = `c.relkind IN ('r', 'p', 'v', 'm', 'f')`

func (c *catalog) Schemas(ctx context.Context) ([]string, error) {
	return c.names(ctx, "SELECT nspname FROM pg_namespace n WHERE "+isUsersSchema)
}

func (c *catalog) Tables(ctx context.Context, schema string) ([]string, error) {
	return c.names(ctx, "SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1::text AND "+
		isTable+" AND NOT c.relispartition AND has_any_column_privilege(c.oid, 'SELECT, INSERT')", schema)
}

func enter(ctx context.Context, places chan struct{}) (leave func(), err error) {
	select {
	case places <- struct{}{}:
		return func() { <-places }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

var oneState = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// Pin exports a snapshot, which lasts while its transaction does.
func (c *catalog) Pin(ctx context.Context) (pin string, release func(), err error) {
	leave, err := enter(ctx, c.pins)
	if err != nil {
		return "", nil, err
	}
	tx, err := c.pool.BeginTx(ctx, oneState)
	if err != nil {
		leave()
		return "", nil, err
	}
	release = func() { defer leave(); end(tx) }
	// The server's own limit on idle transactions is for those that are forgotten.
	if err = tx.QueryRow(ctx, "SELECT pg_export_snapshot() FROM set_config('idle_in_transaction_session_timeout', '0', true)").Scan(&pin); err != nil {
		release()
	}
	return pin, release, err
}

// end rolls back, unless the transaction has been committed. A connection that fails at it is dropped.
func end(tx pgx.Tx) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	_ = tx.Rollback(ctx)
}
