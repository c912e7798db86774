package iceberg

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	icetable "github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite" // the driver
)

// A sqlDirectory reads the two tables that all of Iceberg's SQL and JDBC catalogs
// share. The library's own would fetch a table's metadata again for every query.
type sqlDirectory struct {
	db *sql.DB
	// name is the one that was configured, if any, and alias is Roost's.
	name, alias string
	place       string
}

// openSQL takes the URL from its colon on. As in SQLAlchemy, sqlite:///x is relative and sqlite:////x is absolute.
func openSQL(alias, driver, rest, name string) (directory, error) {
	d := &sqlDirectory{name: name, alias: alias}
	if driver != "sqlite" {
		config, err := pgx.ParseConfig("postgresql" + rest)
		if err != nil {
			return nil, errors.New("url is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE") // the cause may show the password
		}
		d.db, d.place = stdlib.OpenDB(*config), config.Host
		return d, nil
	}
	path, ok := strings.CutPrefix(rest, ":///")
	if !ok {
		return nil, errors.New("url must be sqlite:///RELATIVE/PATH or sqlite:////ABSOLUTE/PATH")
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: path, RawQuery: "mode=ro&_pragma=busy_timeout(20000)"}
	if d.db, err = sql.Open("sqlite", file.String()); err != nil {
		return nil, err
	}
	d.place = path
	d.db.SetMaxIdleConns(0) // an open one would go on reading a file that has been replaced
	return d, nil
}

func (d *sqlDirectory) String() string { return d.place }

func (d *sqlDirectory) close() { _ = d.db.Close() }

func (d *sqlDirectory) column(ctx context.Context, query string, args ...any) (values []string, err error) {
	rows, err := d.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// catalogName is the configured one, or Roost's own for it, or the only one there is.
func (d *sqlDirectory) catalogName(ctx context.Context) (string, error) {
	if d.name != "" {
		return d.name, nil
	}
	names, err := d.column(ctx, "SELECT catalog_name FROM iceberg_tables UNION SELECT catalog_name FROM iceberg_namespace_properties")
	switch {
	case err != nil || len(names) == 0 || slices.Contains(names, d.alias):
		return d.alias, err
	case len(names) > 1:
		return "", fmt.Errorf("its database holds the catalogs %s; set the option name to one of them", strings.Join(names, ", "))
	}
	return names[0], nil
}

func (d *sqlDirectory) namespaces(ctx context.Context) ([]string, error) {
	name, err := d.catalogName(ctx)
	if err != nil {
		return nil, err
	}
	return d.column(ctx, "SELECT table_namespace FROM iceberg_tables WHERE catalog_name = $1 UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1", name)
}

// locations returns those of a namespace's tables by name, or that of just one.
func (d *sqlDirectory) locations(ctx context.Context, condition string, args ...any) (map[string]string, error) {
	name, err := d.catalogName(ctx)
	if err != nil {
		return nil, err
	}
	// Only the later version of the table has the column that tells views apart.
	rows, err := d.db.QueryContext(ctx, "SELECT * FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2"+condition, append([]any{name}, args...)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	row, cells := map[string]*sql.NullString{"iceberg_type": {}, "table_name": {}, "metadata_location": {}}, make([]any, len(columns))
	for i, column := range columns {
		row[column] = &sql.NullString{}
		cells[i] = row[column]
	}
	locations := map[string]string{}
	for err == nil && rows.Next() {
		if err = rows.Scan(cells...); row["iceberg_type"].String != "VIEW" && row["metadata_location"].Valid {
			locations[row["table_name"].String] = row["metadata_location"].String
		}
	}
	return locations, errors.Join(err, rows.Err())
}

func (d *sqlDirectory) tables(ctx context.Context, namespace string) ([]string, error) {
	locations, err := d.locations(ctx, "", namespace)
	return slices.Collect(maps.Keys(locations)), err
}

func (d *sqlDirectory) current(ctx context.Context, namespace, name string) (string, icetable.Metadata, error) {
	locations, err := d.locations(ctx, " AND table_name = $3", namespace, name)
	if err == nil && locations[name] == "" {
		err = errNoTable
	}
	return locations[name], nil, err
}
