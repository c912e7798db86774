package format

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// writeCSV writes NULL as nothing and the empty string as "", which encoding/csv cannot.
func writeCSV(out *bufio.Writer, rows array.RecordReader) error {
	cells := make([]string, rows.Schema().NumFields())
	for j, field := range rows.Schema().Fields() {
		cells[j] = csvCell(field.Name)
	}
	fmt.Fprintln(out, strings.Join(cells, ","))
	return eachRow(out, rows, func(columns []arrow.Array, i int) {
		for j, column := range columns {
			if cells[j] = ""; !isNull(column, i) {
				cells[j] = csvCell(text(column, i))
			}
		}
		fmt.Fprintln(out, strings.Join(cells, ","))
	})
}

func csvCell(value string) string {
	if value != "" && !strings.ContainsAny(value, ",\"\r\n") && strings.TrimSpace(value) == value {
		return value
	}
	return `"` + strings.ReplaceAll(value, `"`, `""`) + `"`
}
