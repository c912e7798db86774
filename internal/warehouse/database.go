package warehouse

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"

	"github.com/roost-sql/roost/internal/fault"
)

// format is that of all that this package stores. A catalog of a later one is refused.
const format = 1

// The first two tables are those of Iceberg's SQL catalog, in which this one is called roost.
const tables = `
CREATE TABLE IF NOT EXISTS iceberg_tables (
	catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
	PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
	catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000) NOT NULL,
	PRIMARY KEY (catalog_name, namespace, property_key));
CREATE TABLE roost_definitions (schema_name TEXT NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL, PRIMARY KEY (schema_name, name));
CREATE TABLE roost_garbage (folder TEXT NOT NULL, path TEXT NOT NULL PRIMARY KEY, since BIGINT NOT NULL);
CREATE INDEX roost_garbage_by_folder ON roost_garbage (folder);
CREATE TABLE roost_transactions (session TEXT NOT NULL PRIMARY KEY, since BIGINT NOT NULL);
CREATE TABLE roost_sessions (session TEXT NOT NULL PRIMARY KEY, options TEXT NOT NULL, since BIGINT NOT NULL);
CREATE TABLE roost_principals (
	name TEXT NOT NULL PRIMARY KEY, id TEXT NOT NULL, spelling TEXT NOT NULL, is_role BOOLEAN NOT NULL, password_hash TEXT NOT NULL, stamp TEXT NOT NULL);
CREATE TABLE roost_memberships (member TEXT NOT NULL, role TEXT NOT NULL, PRIMARY KEY (member, role));
CREATE TABLE roost_grants (
	principal TEXT NOT NULL, catalog_name TEXT NOT NULL, schema_name TEXT NOT NULL, name TEXT NOT NULL, privileges BIGINT NOT NULL,
	PRIMARY KEY (principal, catalog_name, schema_name, name));
CREATE TABLE roost_state (format INTEGER NOT NULL, generation BIGINT NOT NULL, fence BIGINT NOT NULL);
INSERT INTO roost_state VALUES (1, 0, 0);`

func (w *Warehouse) openDatabase(ctx context.Context) (err error) {
	// SQLite does not wait for another process that is turning the journal on.
	lock := flock.New(w.Catalog + ".lock")
	if err := lock.Lock(); err != nil {
		return w.failure(err)
	}
	defer lock.Close()
	source := url.URL{Scheme: "file", Path: w.Catalog, RawQuery: "_pragma=busy_timeout(20000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_txlock=immediate"}
	if w.db, err = sql.Open("sqlite", source.String()); err != nil {
		return w.failure(err)
	}
	const connections = 8
	w.db.SetMaxOpenConns(connections)
	w.db.SetMaxIdleConns(connections)
	var found int
	if err = w.db.QueryRowContext(ctx, "SELECT count(*) FROM sqlite_master WHERE name = 'roost_state'").Scan(&found); err == nil && found == 0 {
		err = w.transact(ctx, create)
	}
	if err == nil {
		err = w.db.QueryRowContext(ctx, "SELECT format FROM roost_state").Scan(&found)
	}
	if err == nil && found > format {
		return fault.User.Errorf("the catalog %s is of format %d, from a later release of Roost; this one reads up to %d", w.Catalog, found, format)
	} else if err == nil {
		w.generation, err = w.db.PrepareContext(ctx, "SELECT generation FROM roost_state")
	}
	return w.failure(err)
}

// create also makes the triggers by which the commits of other engines are noticed.
func create(tx *sql.Tx) error {
	script := tables
	for _, table := range []string{"iceberg_tables", "iceberg_namespace_properties", "roost_definitions", "roost_principals", "roost_memberships", "roost_grants"} {
		for _, event := range []string{"insert", "update", "delete"} {
			script += fmt.Sprintf("CREATE TRIGGER roost_%s_%s AFTER %[2]s ON %[1]s BEGIN UPDATE roost_state SET generation = generation + 1; END;", table, event)
		}
	}
	_, err := tx.Exec(script)
	return err
}

// errDoubt is in the error of a commit that may have been made.
var errDoubt = errors.New("the change may or may not have been made")

// transact is not cut short, so that its outcome is known.
func (w *Warehouse) transact(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := w.db.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return w.failure(err)
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // the first error says more
		return w.failure(err)
	}
	if err = tx.Commit(); err != nil && !isFull(err) {
		err = fmt.Errorf("%w; %w", err, errDoubt)
	}
	return w.failure(err)
}

func isFull(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && e.Code() == sqlitecodes.SQLITE_FULL
}

func (w *Warehouse) failure(err error) error {
	switch {
	case err == nil || fault.ClassOf(err) != fault.Internal:
		return err
	case isFull(err):
		return fault.Resources.Errorf("the disk of the catalog %s is full", w.Catalog)
	}
	return fault.External.Errorf("the catalog %s: %w", w.Catalog, err)
}

// current returns a state that has every commit that was finished before the call.
func (w *Warehouse) current(ctx context.Context) (*state, error) {
	ctx = context.WithoutCancel(ctx) // watching it would cost more than the call
	var generation int64
	if err := w.generation.QueryRowContext(ctx).Scan(&generation); err != nil {
		return nil, w.failure(err)
	}
	if s := w.state.Load(); s.generation >= generation {
		return s, nil
	}
	w.storing.Lock()
	defer w.storing.Unlock()
	tx, err := w.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, w.failure(err)
	}
	defer func() { _ = tx.Rollback() }() // it has only read
	s, err := w.load(tx)
	return s, w.failure(err)
}

// load needs w.storing.
func (w *Warehouse) load(tx *sql.Tx) (*state, error) {
	s := &state{schemas: map[string]string{}, entries: map[key]*entry{}}
	var fence int64
	if err := tx.QueryRow("SELECT generation, fence FROM roost_state").Scan(&s.generation, &fence); err != nil {
		return nil, err
	} else if known := w.state.Load(); known.generation == s.generation {
		return known, nil
	}
	s.fence = time.UnixMicro(fence)
	rows, err := tx.Query(`
		SELECT 0, namespace, '', '' FROM iceberg_namespace_properties WHERE catalog_name = 'roost'
		UNION ALL SELECT 1, table_namespace, table_name, metadata_location FROM iceberg_tables
			WHERE catalog_name = 'roost' AND metadata_location IS NOT NULL AND coalesce(iceberg_type, 'TABLE') = 'TABLE'
		UNION ALL SELECT 2, schema_name, name, definition FROM roost_definitions ORDER BY 1, 2, 3`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		var part int
		var text string
		e := &entry{}
		switch err = rows.Scan(&part, &e.schema, &e.name, &text); part {
		case 0:
			s.schemas[strings.ToLower(e.schema)] = e.schema
			continue
		case 1:
			e.metadata = text
		case 2:
			e.encoded, err = text, json.Unmarshal([]byte(text), &e.definition)
		}
		s.add(e)
	}
	if err = cmp.Or(err, rows.Err()); err == nil {
		s.policy, err = loadPolicy(tx)
	}
	if err != nil {
		return nil, err
	}
	w.state.Store(s)
	return s, nil
}

// eachRow calls do after scanning each row of a query into some variables.
func eachRow(from interface {
	Query(string, ...any) (*sql.Rows, error)
}, query string, do func(), into ...any) error {
	rows, err := from.Query(query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		do()
	}
	return rows.Err()
}

// A script runs statements in a transaction, until one fails.
type script struct {
	tx  *sql.Tx
	err error
}

func (s *script) exec(statement string, args ...any) {
	if s.err == nil {
		_, s.err = s.tx.Exec(statement, args...)
	}
}

func (s *script) remove(e *entry) {
	s.exec("DELETE FROM iceberg_tables WHERE catalog_name = 'roost' AND table_namespace = $1 AND table_name = $2", e.schema, e.name)
	s.exec("DELETE FROM roost_definitions WHERE schema_name = $1 AND name = $2", e.schema, e.name)
}

func (s *script) insert(e *entry, previousMetadata string) {
	if e.metadata != "" {
		s.exec("INSERT INTO iceberg_tables VALUES ('roost', $1, $2, $3, nullif($4, ''), 'TABLE')", e.schema, e.name, e.metadata, previousMetadata)
	}
	if e.definition != nil {
		s.exec("INSERT INTO roost_definitions VALUES ($1, $2, $3)", e.schema, e.name, e.encoded)
	}
}

// note records that nothing refers to a file, or with path == folder to a whole table's folder.
func (s *script) note(folder, path string) {
	s.exec("INSERT INTO roost_garbage VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", folder, path, time.Now().UnixMicro())
}

func (s *script) unnote(path string) { s.exec("DELETE FROM roost_garbage WHERE path = $1", path) }

// run is for a change that no statement sees.
func (w *Warehouse) run(ctx context.Context, do func(*script)) error {
	return w.transact(ctx, func(tx *sql.Tx) error {
		s := &script{tx: tx}
		do(s)
		return s.err
	})
}
