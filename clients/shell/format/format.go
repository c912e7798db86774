// Package format writes results as a table for people, or as CSV, JSON or Parquet
// that loses nothing. It knows Arrow, and nothing of servers or files.
package format

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/sqltext"
)

// A Format is a way to write a result. It is also a flag's value.
type Format string

// The formats.
const (
	Table   Format = "table"
	CSV     Format = "csv"
	JSON    Format = "json"
	Parquet Format = "parquet"
)

// A writer leaves out the result's ending if the rows fail. Errors of out are found by flushing it.
var writers = map[Format]func(out *bufio.Writer, rows array.RecordReader) error{
	Table: writeTable, CSV: writeCSV, JSON: writeJSON, Parquet: writeParquet,
}

// Set takes a format's name.
func (f *Format) Set(name string) error {
	named := Format(strings.ToLower(name))
	if writers[named] == nil {
		return fmt.Errorf("the format must be one of %v", slices.Sorted(maps.Keys(writers)))
	}
	*f = named
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type names the value in a command's help.
func (*Format) Type() string { return "FORMAT" }

// OfFile returns the format that a file's extension names, or "".
func OfFile(path string) (f Format) {
	_ = f.Set(strings.TrimPrefix(filepath.Ext(path), "."))
	return f
}

// Write streams rows to out.
func (f Format) Write(out io.Writer, rows array.RecordReader) error {
	buffered := bufio.NewWriterSize(out, 64<<10)
	err := writers[f](buffered, rows)
	return cmp.Or(err, buffered.Flush())
}

// eachRow flushes after each batch, so that rows show as they come and a full disk stops the query.
func eachRow(out *bufio.Writer, rows array.RecordReader, write func(columns []arrow.Array, row int)) error {
	for rows.Next() {
		for i := range int(rows.RecordBatch().NumRows()) {
			write(rows.RecordBatch().Columns(), i)
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// distinctNames numbers the columns that repeat a name, which a reader of JSON or Parquet would lose.
func distinctNames(schema *arrow.Schema) []string {
	taken := map[string]bool{}
	for _, field := range schema.Fields() {
		taken[sqltext.Fold(field.Name)] = true
	}
	var names []string
	seen := map[string]bool{}
	for _, field := range schema.Fields() {
		name := field.Name
		for n := 1; seen[sqltext.Fold(field.Name)] && taken[sqltext.Fold(name)]; n++ {
			name = field.Name + "_" + strconv.Itoa(n)
		}
		names, seen[sqltext.Fold(field.Name)], taken[sqltext.Fold(name)] = append(names, name), true, true
	}
	return names
}
