package format

import (
	"bufio"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// writeJSON writes an array with an object on each line.
func writeJSON(out *bufio.Writer, rows array.RecordReader) error {
	names, separator := distinctNames(rows.Schema()), "[\n"
	var line []byte
	err := eachRow(out, rows, func(columns []arrow.Array, i int) {
		line = append(append(line[:0], separator...), '{')
		for j, column := range columns {
			line = appendMember(line, j, names[j], column, i)
		}
		line, separator = append(line, '}'), ",\n"
		_, _ = out.Write(line)
	})
	if err != nil {
		return err
	} else if line == nil {
		fmt.Fprint(out, "[")
	}
	fmt.Fprint(out, "\n]\n")
	return nil
}

func appendMember(out []byte, position int, name string, column arrow.Array, i int) []byte {
	if position > 0 {
		out = append(out, ',')
	}
	return appendJSON(append(appendString(out, name), ':'), column, i)
}

// appendJSON gives numbers all their digits. A map is a list of entries, as its keys may be of any type.
func appendJSON(out []byte, column arrow.Array, i int) []byte {
	if isNull(column, i) {
		return append(out, "null"...)
	}
	switch a := column.(type) {
	case array.ListLike:
		out = append(out, '[')
		start, end := a.ValueOffsets(i)
		for j := start; j < end; j++ {
			if j > start {
				out = append(out, ',')
			}
			out = appendJSON(out, a.ListValues(), int(j))
		}
		return append(out, ']')
	case *array.Struct:
		out = append(out, '{')
		for j := range a.NumField() {
			out = appendMember(out, j, a.DataType().(*arrow.StructType).Field(j).Name, a.Field(j), i)
		}
		return append(out, '}')
	case *array.SparseUnion:
		member := a.ChildID(i)
		return append(appendMember(append(out, '{'), 0, a.UnionType().Fields()[member].Name, a.Field(member), i), '}')
	}
	value := text(column, i)
	// JSON has no number for NaN or Infinity.
	if column.DataType().ID() == arrow.BOOL || isNumber(column.DataType()) && !strings.ContainsAny(value, "NI") {
		return append(out, value...)
	}
	return appendString(out, value)
}

// appendString escapes more than encoding/json does: all that could speak to a terminal.
func appendString(out []byte, s string) []byte {
	out = append(out, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case isControl(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = append(out, string(r)...)
		}
	}
	return append(out, '"')
}
