package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/roost-sql/roost/federation"
)

// A handle is what Describe keeps in a table's.
type handle struct {
	OID uint32
	// Files names the storage of the table and its partitions. A rewrite changes it, and moves the rows to other pages.
	Files string
	// Pages is the size of the largest of those, and Bytes of all. They are 0 if the table cannot be read by its pages.
	Pages, Bytes int64
	Columns      []column
}

func handleOf(table *federation.Table) (h handle) {
	_ = json.Unmarshal(table.Handle, &h) // Describe wrote it
	return h
}

// family has a table and all that inherit from it, or a view and all that it reads. Its parameter is the oid.
const family = `WITH RECURSIVE family(oid) AS (SELECT $1::oid UNION SELECT member FROM family, LATERAL (
	SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid
	UNION ALL SELECT d.refobjid FROM pg_class c JOIN pg_rewrite r ON r.ev_class = c.oid JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
		WHERE c.oid = family.oid AND c.relkind = 'v' AND d.refclassid = 'pg_class'::regclass) members(member)) `

const filesOfFamily = `coalesce(string_agg(pg_relation_filenode(oid)::text, ' ' ORDER BY oid), '')`

// Ranges of pages are read as such since version 14.
const aboutTable = family + `
SELECT ` + filesOfFamily + `,
	bool_and(relkind IN ('r', 'p', 'm') AND (relam = 0 OR relam = (SELECT oid FROM pg_am WHERE amname = 'heap'))) AND has_table_privilege($1::oid, 'SELECT')
		AND current_setting('server_version_num')::int >= 140000,
	coalesce(max(pg_relation_size(oid)), 0) / current_setting('block_size')::bigint, coalesce(sum(pg_relation_size(oid)), 0)::bigint,
	coalesce(sum(CASE WHEN relpages > 0 AND reltuples >= 0 THEN reltuples::float8 / relpages * pg_relation_size(oid) / current_setting('block_size')::int END), 0)::bigint
FROM family JOIN pg_class USING (oid)`

// aboutColumns goes down from a domain, or an array, to the type that is stored.
const aboutColumns = `
WITH RECURSIVE typed(attnum, type, modifier, is_array, depth) AS (
	SELECT attnum, atttypid, atttypmod, false, 0 FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT attnum, CASE WHEN typtype = 'd' THEN typbasetype ELSE typelem END, CASE WHEN typtype = 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd', depth + 1
	FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A' AND NOT is_array AND typname LIKE '\_%')
SELECT DISTINCT ON (a.attnum) a.attname, typed.type, typed.modifier, typed.is_array, a.attndims > 1,
	coalesce(o.collisdeterministic, true), current_setting('server_encoding') = 'UTF8',
	EXISTS (SELECT FROM pg_index i WHERE i.indrelid = a.attrelid AND i.indkey[0] = a.attnum AND i.indisvalid AND i.indpred IS NULL),
	coalesce(s.n_distinct, 0)::float8, coalesce(s.null_frac, 0)::float8, coalesce(s.avg_width, 0)::float8
FROM typed JOIN pg_attribute a ON a.attrelid = $1::oid AND a.attnum = typed.attnum
	LEFT JOIN pg_collation o ON o.oid = a.attcollation
	LEFT JOIN pg_stats s ON s.schemaname = $2::name AND s.tablename = $3::name AND s.attname = a.attname
ORDER BY a.attnum, depth DESC, s.inherited DESC`

// usualRowBytes gives a number of rows to a table that has not been analyzed.
const usualRowBytes = 100

func (c *catalog) Describe(ctx context.Context, schema, name string) (*federation.Table, error) {
	conn, err := c.pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Release()
	table, h := &federation.Table{Schema: schema, Name: name}, handle{}
	// As a name, a parameter would be cut short.
	err = conn.QueryRow(ctx, "SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1::text AND c.relname = $2::text AND "+
		isTable+" AND "+isUsersSchema, schema, name).Scan(&h.OID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, fmt.Errorf("%s.%s %w", schema, name, federation.ErrNotFound)
	} else if err != nil {
		return nil, err
	}
	var hasPages bool
	batch := &pgx.Batch{}
	batch.Queue(aboutTable, h.OID).QueryRow(func(row pgx.Row) error { return row.Scan(&h.Files, &hasPages, &h.Pages, &h.Bytes, &table.Rows) })
	batch.Queue(aboutColumns, h.OID, schema, name).Query(func(rows pgx.Rows) error {
		var own column
		var shown federation.Column
		var modifier int
		var isDeep bool
		_, err := pgx.ForEachRow(rows, []any{
			&shown.Name, &own.OID, &modifier, &own.IsArray, &isDeep, &own.EqualByBytes, &own.SortsByBytes, &own.Indexed, &shown.Distinct, &shown.Nulls, &shown.Width,
		}, func() error {
			stored, described := own, shown
			if described.Distinct < 0 { // a share of the rows
				described.Distinct *= -float64(table.Rows)
			}
			stored.Distinct, described.Type = described.Distinct, stored.settle(modifier, isDeep, c.Numeric)
			if stored.isWide { // PostgreSQL rounds as its column says, if at all
				described.Takes = "VARCHAR" + described.Type[len(strings.TrimSuffix(described.Type, "[]")):]
			}
			table.Columns, h.Columns = append(table.Columns, described), append(h.Columns, stored)
			return nil
		})
		return err
	})
	if err := conn.SendBatch(ctx, batch).Close(); err != nil {
		return nil, err
	}
	if table.Rows == 0 && hasPages {
		table.Rows = h.Bytes/usualRowBytes + 1
	}
	if !hasPages {
		h.Pages, h.Bytes = 0, 0
	}
	table.Handle, err = json.Marshal(h)
	return table, err
}

// Splits are ranges of pages, as FIRST-END. The last has no end, so it has the rows that come later.
func (c *catalog) Splits(_ context.Context, table *federation.Table) (splits []string, _ error) {
	h := handleOf(table)
	count := min(h.Bytes/c.splitBytes, c.MaxSplits, h.Pages)
	for i := int64(0); i < count && count > 1; i++ {
		end := strconv.FormatInt(h.Pages*(i+1)/count, 10)
		if i == count-1 {
			end = ""
		}
		splits = append(splits, fmt.Sprint(h.Pages*i/count, "-", end))
	}
	return splits, nil
}

func pagesOf(split string) (first, end string) {
	first, end, _ = strings.Cut(split, "-")
	return first, end
}
