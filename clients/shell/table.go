package shell

import (
	"bufio"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// measuredRows is how many rows are held back to find the columns' widths.
// Later ones stream, so a result of any size can be printed.
const measuredRows = 1000

// A table prints a result in aligned columns.
type table struct {
	out     *bufio.Writer
	header  []string
	numeric []bool
	widths  []int // nil until the header is printed
	held    [][]string
	rows    int64
}

func (t *table) Begin(schema *arrow.Schema) error {
	for _, field := range schema.Fields() {
		id := field.Type.ID()
		t.header = append(t.header, printable(field.Name))
		t.numeric = append(t.numeric, arrow.IsInteger(id) || arrow.IsFloating(id) || arrow.IsDecimal(id))
	}
	return nil
}

func (t *table) Write(batch arrow.RecordBatch) error {
	for i := range int(batch.NumRows()) {
		row := make([]string, batch.NumCols())
		for j, column := range batch.Columns() {
			row[j] = printable(text(column, i))
		}
		t.held = append(t.held, row)
	}
	if t.rows += batch.NumRows(); t.rows < measuredRows {
		return nil
	}
	return t.flush()
}

// end prints the count only for a complete result.
func (t *table) end(complete bool) error {
	if !complete && t.rows == 0 {
		return nil
	}
	if err := t.flush(); err != nil || !complete {
		return err
	}
	fmt.Fprintf(t.out, "(%d %s)\n", t.rows, map[bool]string{true: "row", false: "rows"}[t.rows == 1])
	return t.out.Flush()
}

func (t *table) flush() error {
	if t.widths == nil {
		t.widths = make([]int, len(t.header))
		rule := make([]string, len(t.header))
		for j, name := range t.header {
			t.widths[j] = utf8.RuneCountInString(name)
			for _, row := range t.held {
				t.widths[j] = max(t.widths[j], utf8.RuneCountInString(row[j]))
			}
			const widest = 120
			t.widths[j] = min(t.widths[j], widest)
			rule[j] = strings.Repeat("-", t.widths[j])
		}
		t.print(t.header)
		t.print(rule)
	}
	for _, row := range t.held {
		t.print(row)
	}
	t.held = nil
	return t.out.Flush()
}

func (t *table) print(row []string) {
	for j, cell := range row {
		width := t.widths[j]
		if !t.numeric[j] {
			width = -width
			if j == len(row)-1 {
				width = 0
			}
		}
		fmt.Fprintf(t.out, "%*s%s", width, cell, map[bool]string{true: "\n", false: "  "}[j == len(row)-1])
	}
}

// printable keeps data from breaking lines, or speaking to the terminal.
func printable(s string) string {
	if !strings.ContainsFunc(s, unicode.IsControl) {
		return s
	}
	quoted := strconv.Quote(s)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}

// infinities are the kernel's, among dates and among timestamps.
var infinities = map[int64]string{math.MaxInt32: "infinity", -math.MaxInt32: "-infinity", math.MaxInt64: "infinity", -math.MaxInt64: "-infinity"}

func text(column arrow.Array, i int) string {
	if column.DataType().ID() == arrow.NULL || column.IsNull(i) {
		return "NULL"
	}
	switch a := column.(type) {
	case *array.String:
		return strings.Clone(a.Value(i))
	case *array.Binary:
		return fmt.Sprintf(`\x%X`, a.Value(i))
	case *array.Float64:
		return float(a.Value(i), 64)
	case *array.Float32:
		return float(float64(a.Value(i)), 32)
	case *array.Decimal128:
		return a.Value(i).ToString(a.DataType().(*arrow.Decimal128Type).Scale)
	case *array.MonthDayNanoInterval:
		return fmt.Sprintf("%d months %d days %v", a.Value(i).Months, a.Value(i).Days, time.Duration(a.Value(i).Nanoseconds))
	case *array.Date32:
		if name, infinite := infinities[int64(a.Value(i))]; infinite {
			return name
		}
	case *array.Timestamp:
		if ticks := int64(a.Value(i)); max(ticks, -ticks) == math.MaxInt64 {
			return infinities[ticks]
		}
		// Arrow's own text marks even a timestamp with no zone as UTC.
		if t := a.DataType().(*arrow.TimestampType); t.TimeZone == "" {
			return a.Value(i).ToTime(t.Unit).Format("2006-01-02 15:04:05.999999999")
		}
	}
	return column.ValueStr(i)
}

// float uses an exponent only for the very large and the very small.
func float(v float64, bits int) string {
	if size := max(v, -v); size >= 1e-4 && size < 1e16 {
		return strconv.FormatFloat(v, 'f', -1, bits)
	}
	return strconv.FormatFloat(v, 'g', -1, bits)
}
