package postgres

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/federation"
)

// Insert is one COPY, in a transaction that commits only once all the rows have come.
func (c *catalog) Insert(ctx context.Context, table *federation.Table, columns []int, rows func(take func(arrow.RecordBatch) error) error) error {
	leave, err := enter(ctx, c.inserts)
	if err != nil {
		return err
	}
	defer leave()
	tx, err := c.pool.Begin(ctx)
	if err != nil {
		return err
	}
	defer end(tx)
	plain, names := make([]string, len(columns)), make([]string, len(columns))
	for i, j := range columns {
		plain[i], names[i] = table.Columns[j].Name, pgx.Identifier{table.Columns[j].Name}.Sanitize()
	}
	name, differs := pgx.Identifier{table.Schema, table.Name}.Sanitize(), false
	err = tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = $1::text::regclass AND ev_type = '3')
		OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = $1::text::regclass AND attidentity = 'a' AND attname = ANY ($2::text[]))`, name, plain).Scan(&differs)
	if err != nil {
		return err
	} else if differs { // COPY would pass over both
		return fmt.Errorf("%s has a rule for INSERT, or one of these columns is GENERATED ALWAYS and must be left out", name)
	}
	lines, out := io.Pipe()
	var copying errgroup.Group
	copying.Go(func() error {
		_, err := tx.Conn().PgConn().CopyFrom(ctx, lines, "COPY "+name+" ("+strings.Join(names, ", ")+") FROM STDIN")
		_ = lines.CloseWithError(err) // it cannot fail
		return err
	})
	err = rows(func(batch arrow.RecordBatch) error {
		_, err := out.Write(copyText(batch))
		return err
	})
	_ = out.CloseWithError(err)
	if err := cmp.Or(err, copying.Wait()); err != nil {
		return err
	}
	return tx.Commit(context.WithoutCancel(ctx)) // so that its outcome is known
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

func copyText(batch arrow.RecordBatch) []byte {
	var text bytes.Buffer
	for row := range int(batch.NumRows()) {
		for i, column := range batch.Columns() {
			if i > 0 {
				text.WriteByte('\t')
			}
			if column.IsNull(row) {
				text.WriteString(`\N`)
			} else {
				_, _ = copyEscapes.WriteString(&text, textOf(column, row)) // a buffer takes all
			}
		}
		text.WriteByte('\n')
	}
	return text.Bytes()
}

// textOf writes a value as PostgreSQL reads it, whatever its settings.
func textOf(column arrow.Array, i int) string {
	switch a := column.(type) {
	case *array.Binary:
		return `\x` + hex.EncodeToString(a.Value(i))
	case *array.Decimal128:
		return fmt.Sprintf("%de-%d", a.Value(i).BigInt(), a.DataType().(*arrow.Decimal128Type).Scale)
	case *array.Date32:
		return timeText(int64(a.Value(i)), math.MaxInt32, time.Unix(int64(a.Value(i))*86400, 0), "-01-02")
	case *array.Timestamp:
		return timeText(int64(a.Value(i)), math.MaxInt64, time.UnixMicro(int64(a.Value(i))), "-01-02 15:04:05.999999+00")
	case *array.Time64:
		micros := int64(a.Value(i)) // 24:00:00 is a time too
		return fmt.Sprintf("%02d:%02d:%02d.%06d", micros/3600e6, micros/60e6%60, micros/1e6%60, micros%1e6)
	case *array.MonthDayNanoInterval:
		return fmt.Sprintf("%+d months %+d days %+d microseconds", a.Value(i).Months, a.Value(i).Days, a.Value(i).Nanoseconds/1000)
	case array.ListLike:
		var elements []string
		for start, end := a.ValueOffsets(i); start < end; start++ {
			if elements = append(elements, "NULL"); a.ListValues().IsValid(int(start)) {
				elements[len(elements)-1] = quoteElement(textOf(a.ListValues(), int(start)))
			}
		}
		return "{" + strings.Join(elements, ",") + "}"
	}
	return column.ValueStr(i)
}

func timeText(value, infinity int64, moment time.Time, afterYear string) string {
	switch moment = moment.UTC(); {
	case value == infinity:
		return "infinity"
	case value == -infinity:
		return "-infinity"
	case moment.Year() < 1:
		return fmt.Sprintf("%04d%s BC", 1-moment.Year(), moment.Format(afterYear))
	}
	return fmt.Sprintf("%04d%s", moment.Year(), moment.Format(afterYear))
}
