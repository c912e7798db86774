package format

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dustin/go-humanize/english"
	"github.com/rivo/uniseg"
)

const (
	// measuredRows is how many rows are held back to find the columns' widths.
	// Later ones stream, so a result of any size can be printed.
	measuredRows = 1000
	// widest bounds the padding. A longer value is still printed whole.
	widest = 120
)

// A table prints a result in aligned columns.
type table struct {
	out    *bufio.Writer
	fields []arrow.Field
	widths []int // nil until the header is printed
	held   [][]string
}

func writeTable(out *bufio.Writer, rows array.RecordReader) error {
	t, count := &table{out: out, fields: rows.Schema().Fields()}, 0
	err := eachRow(out, rows, func(columns []arrow.Array, i int) {
		row := make([]string, len(columns))
		for j, column := range columns {
			if row[j] = "NULL"; !isNull(column, i) {
				row[j] = Printable(text(column, i))
			}
		}
		if t.held, count = append(t.held, row), count+1; count >= measuredRows {
			t.flush()
		}
	})
	if err == nil || count > 0 {
		t.flush()
	}
	if err == nil {
		fmt.Fprintf(out, "(%d %s)\n", count, english.PluralWord(count, "row", ""))
	}
	return err
}

func (t *table) flush() {
	if t.widths == nil {
		var header, rule []string
		for j, field := range t.fields {
			header = append(header, Printable(field.Name))
			width := uniseg.StringWidth(header[j])
			for _, row := range t.held {
				width = max(width, uniseg.StringWidth(row[j]))
			}
			t.widths = append(t.widths, min(width, widest))
			rule = append(rule, strings.Repeat("-", t.widths[j]))
		}
		t.print(header)
		t.print(rule)
	}
	for _, row := range t.held {
		t.print(row)
	}
	t.held = t.held[:0]
}

func (t *table) print(row []string) {
	for j, cell := range row {
		padding := strings.Repeat(" ", max(t.widths[j]-uniseg.StringWidth(cell), 0))
		if isNumber(t.fields[j].Type) {
			row[j] = padding + cell
		} else if j < len(row)-1 {
			row[j] = cell + padding
		}
	}
	fmt.Fprintln(t.out, strings.Join(row, "  "))
}
