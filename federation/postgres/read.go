package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/roost-sql/roost/federation"
)

func (*catalog) Push(table *federation.Table, filter []federation.Condition) (pushed, left []federation.Condition) {
	h := handleOf(table)
	return federation.Divide(filter, func(c federation.Condition) bool {
		stored := h.Columns[c.Column]
		switch isText := kinds[stored.OID].name == "text"; {
		case c.Op == federation.IsNull || c.Op == federation.IsNotNull:
			return true
		case stored.IsArray || !kinds[stored.OID].compares:
			return false
		case isText: // PostgreSQL has no NUL, and another encoding may lack a character
			return stored.SortsByBytes && !slices.ContainsFunc(c.Values, func(value string) bool { return strings.Contains(value, "\x00") })
		}
		return true
	})
}

// A statement has every value as a parameter.
type statement struct {
	*federation.Scan
	handle
	parameters [][]byte
}

func (s *statement) bind(value, typeName string) string {
	s.parameters = append(s.parameters, []byte(value))
	return fmt.Sprintf("$%d::%s", len(s.parameters), typeName)
}

// value is a column as it is read. The cast also gives an error, or the promised type, if the column's has just changed.
func (s *statement) value(j int) string {
	return pgx.Identifier{s.Table.Columns[j].Name}.Sanitize() + "::" + s.handle.Columns[j].typeName()
}

func (s *statement) test(c federation.Condition) string {
	stored, value := s.handle.Columns[c.Column], s.value(c.Column)
	// Equality keeps a column's own collation where that is the same, or its index would be of no use.
	isEquality := c.Op == federation.In || c.Op == federation.NotEqual
	if stored.typeName() == "text" && (!isEquality || !stored.EqualByBytes) {
		value += ` COLLATE "C"`
	}
	switch {
	case len(c.Values) == 0:
		return value + " " + string(c.Op)
	case c.Op != federation.In:
		return value + " " + string(c.Op) + " " + s.bind(c.Values[0], stored.typeName())
	case len(c.Values) == 1:
		return value + " = " + s.bind(c.Values[0], stored.typeName())
	}
	quoted := make([]string, len(c.Values))
	for i, element := range c.Values {
		quoted[i] = quoteElement(element)
	}
	return value + " = ANY (" + s.bind("{"+strings.Join(quoted, ",")+"}", stored.typeName()+"[]") + ")"
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoteElement(text string) string { return `"` + elementEscapes.Replace(text) + `"` }

// looksUp reports whether an index will find the rows, which each split would do again.
func (s *statement) looksUp() bool {
	const selective = 20
	return slices.ContainsFunc(s.Filter, func(c federation.Condition) bool {
		stored := s.handle.Columns[c.Column]
		return c.Op == federation.In && stored.Indexed && !stored.Cast && float64(len(c.Values))*selective < stored.Distinct
	})
}

// sql returns "" if another split has this one's rows.
func (s *statement) sql(split string) string {
	var values, conditions []string
	for _, j := range s.Scan.Columns {
		values = append(values, s.value(j))
	}
	if len(s.Filter) > 0 {
		conditions = append(conditions, federation.Where(s.Filter, s.test))
	}
	switch first, end := pagesOf(split); {
	case split == "", s.looksUp() && first == "0":
	case s.looksUp():
		return ""
	default:
		if conditions = append(conditions, "ctid >= "+s.bind("("+first+",0)", "tid")); end != "" {
			conditions = append(conditions, "ctid < "+s.bind("("+end+",0)", "tid"))
		}
	}
	sql := "SELECT " + strings.Join(values, ", ") + " FROM " + pgx.Identifier{s.Table.Schema, s.Table.Name}.Sanitize()
	if conditions != nil {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	if s.Limit > 0 {
		sql += " LIMIT " + s.bind(strconv.FormatInt(s.Limit, 10), "int8")
	}
	return sql
}

func (c *catalog) Read(ctx context.Context, scan *federation.Scan, split string, emit func(arrow.RecordBatch) error) error {
	s := &statement{Scan: scan, handle: handleOf(scan.Table)}
	sql := s.sql(split)
	if sql == "" {
		return nil
	}
	// SET takes no parameter. The name is the server's own. The settings are for what is read as text.
	begin := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET TRANSACTION SNAPSHOT '" + strings.ReplaceAll(scan.Pin, "'", "''") + "'; " +
		"SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL extra_float_digits = 3"
	tx, err := c.pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin})
	if err != nil {
		return err
	}
	defer end(tx)
	err = s.run(ctx, tx.Conn().PgConn(), sql, emit)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code == "42P01" || e.Code == "42703") { // no such table, or column
		return fmt.Errorf("%w: it %w", err, federation.ErrChanged)
	} else if err != nil {
		return err
	}
	// The table is locked by now. Had it been rewritten, the snapshot might see none of its rows, or the splits overlap.
	var files string
	var oid uint32
	err = tx.QueryRow(ctx, family+"SELECT "+filesOfFamily+", $2::text::regclass::oid FROM family", s.OID, pgx.Identifier{s.Table.Schema, s.Table.Name}.Sanitize()).Scan(&files, &oid)
	if err == nil && (files != s.Files || oid != s.OID) {
		return fmt.Errorf("%s.%s %w", s.Table.Schema, s.Table.Name, federation.ErrChanged)
	}
	return err
}

func (s *statement) run(ctx context.Context, conn *pgconn.PgConn, sql string, emit func(arrow.RecordBatch) error) (err error) {
	types := make([]arrow.DataType, len(s.Scan.Columns))
	for i, j := range s.Scan.Columns {
		types[i] = s.handle.Columns[j].arrowType()
	}
	rows := federation.NewRows(types, emit)
	defer rows.Release()
	readers := make([]func([]byte) error, len(types))
	for i, j := range s.Scan.Columns {
		readers[i] = s.handle.Columns[j].reader(rows.Field(i))
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	result := conn.ExecParams(ctx, sql, s.parameters, nil, nil, []int16{pgtype.BinaryFormatCode})
	for err == nil && result.NextRow() {
		bytes := 0
		for i, value := range result.Values() {
			if bytes += len(value); value == nil {
				rows.Field(i).AppendNull()
			} else if err = readers[i](value); err != nil {
				err = fmt.Errorf("the column %q of %s.%s: %w", s.Table.Columns[s.Scan.Columns[i]].Name, s.Table.Schema, s.Table.Name, err)
				break
			}
		}
		if err == nil {
			err = rows.EndRow(bytes)
		}
	}
	if err != nil {
		stop() // or closing would read the rest
	}
	if _, closeErr := result.Close(); err != nil || closeErr != nil {
		return cmp.Or(err, closeErr)
	}
	return rows.Flush()
}
