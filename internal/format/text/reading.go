package text

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	arrowarray "github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Reading is how the files with one layout are read.
type Reading struct {
	Options Options
	// Verbatim says that the kernel reads the file itself, and otherwise it reads a copy.
	Verbatim    bool
	Compression string
	Dialect     Dialect
	Framing     string
	// Longest is set if a record is longer than the kernel expects.
	Longest int64
	// Forms are by column.
	Forms []form

	layout *clusterpb.Layout
}

const kernelRecordBytes = 8 << 20

// ReadingOf decodes that of a layout from Unify.
func ReadingOf(layout *clusterpb.Layout) (*Reading, error) {
	r := &Reading{layout: layout}
	return r, json.Unmarshal(layout.Reading, r)
}

// Call returns the kernel's function for a file that it reads verbatim, or for a
// copy from Rewrite, and the arguments after the paths.
func (r *Reading) Call() (function, arguments string) {
	columns := make([]string, len(r.layout.Columns))
	for i, column := range r.layout.Columns {
		columns[i] = sqltext.String(column.Name) + ": " + sqltext.String(column.Type)
	}
	if len(columns) == 0 {
		columns = []string{"none: 'JSON'"} // its records are all {}
	}
	compression := "none"
	if r.Verbatim {
		compression = r.Compression
	}
	arguments = fmt.Sprintf("auto_detect = false, columns = {%s}, compression = %s, ", strings.Join(columns, ", "), sqltext.String(compression))
	if r.layout.Format == clusterpb.Format_JSON {
		return "read_json", arguments + fmt.Sprintf("format = %s, records = true, maximum_object_size = %d",
			sqltext.String(r.Framing), 2*max(r.Longest, kernelRecordBytes))
	}
	return "read_csv", arguments + fmt.Sprintf(`delim = %s, quote = '"', escape = '"', comment = '', header = %t, strict_mode = true`,
		sqltext.String(r.Dialect.Delimiter), orElse(r.Options.HeaderRows, 1) > 0)
}

// TidyLayout is that of the batches that Tidy gives: text, which the kernel can cast to the columns' types.
func (r *Reading) TidyLayout() (*clusterpb.Layout, *arrow.Schema) {
	layout, fields := &clusterpb.Layout{}, make([]arrow.Field, len(r.layout.Columns))
	for i, column := range r.layout.Columns {
		layout.Columns = append(layout.Columns, &clusterpb.Column{Name: column.Name, Type: textType})
		fields[i] = arrow.Field{Name: column.Name, Type: arrow.BinaryTypes.String, Nullable: true}
	}
	return layout, arrow.NewSchema(fields, nil)
}

const tidyBatchBytes = 4 << 20

// Tidy passes on the rows of a CSV file.
func (r *Reading) Tidy(ctx context.Context, f File, add func(arrow.RecordBatch) error) error {
	in, err := f.open(ctx, r.Options.Encoding)
	if err != nil {
		return err
	}
	defer in.close()
	s, err := openSheet(in, r.Dialect, r.Options)
	if err != nil {
		return err
	}
	_, schema := r.TidyLayout()
	builder := arrowarray.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	flush := func() error {
		batch := builder.NewRecordBatch()
		defer batch.Release()
		return add(batch)
	}
	for flushed := int64(0); ; {
		next, err := s.next()
		if errors.Is(err, io.EOF) {
			return flush()
		} else if err != nil {
			return err
		}
		for j, f := range r.Forms {
			if value, ok := tidy(next.cells[j], f); ok {
				builder.Field(j).(*arrowarray.StringBuilder).Append(value)
			} else {
				builder.Field(j).AppendNull()
			}
		}
		if in.bytes-flushed > tidyBatchBytes {
			if flushed, err = in.bytes, flush(); err != nil {
				return err
			}
		}
	}
}
