// Package delimited reads text whose columns and separators are declared, as Hive's are. Unlike
// package text it infers nothing, and each line is a row.
package delimited

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
)

const batchBytes = 4 << 20

// A parser makes a row of each line.
type parser struct {
	*federation.Text
	columns []*column
	// fields is used again for each line.
	fields [][]byte
}

// ToParquet writes a file's rows with their declared types.
func ToParquet(ctx context.Context, f text.File, how *federation.Text, out io.Writer) error {
	if len(how.Separators) == 0 || len(how.Columns) == 0 {
		return errors.New("its table declares no separator or no columns")
	}
	p, fields := &parser{Text: how}, make([]arrow.Field, len(how.Columns))
	for j, declared := range how.Columns {
		c, err := p.columnOf(coltype.Parse(declared.Name, declared.Type), 1)
		if err != nil {
			return fmt.Errorf("the column %q: %w", declared.Name, err)
		}
		p.columns, fields[j] = append(p.columns, c), c.Field
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer builder.Release()
	return parquet.Write(out, builder.Schema(), func(add func(arrow.RecordBatch) error) error {
		pending := 0
		flush := func() error {
			batch := builder.NewRecordBatch()
			defer batch.Release()
			pending = 0
			return add(batch)
		}
		err := p.eachLine(ctx, f, func(line []byte) error {
			if err := p.appendRow(builder.Fields(), line); err != nil {
				return err
			} else if pending += len(line) + len(fields); pending > batchBytes {
				return flush()
			}
			return nil
		})
		if err != nil || pending == 0 {
			return err
		}
		return flush()
	})
}

// eachLine leaves out the header and the footer.
func (p *parser) eachLine(ctx context.Context, f text.File, take func([]byte) error) error {
	var held [][]byte
	number := 0
	return f.Lines(ctx, p.Encoding, func(line []byte) error {
		if number++; number <= p.HeaderLines {
			return nil
		}
		if p.FooterLines > 0 {
			if held = append(held, bytes.Clone(line)); len(held) <= p.FooterLines {
				return nil
			}
			line, held = held[0], held[1:]
		}
		if err := take(line); err != nil {
			return fmt.Errorf("line %d: %w", number-p.FooterLines, err)
		}
		return nil
	})
}

func (p *parser) appendRow(builders []array.Builder, line []byte) (err error) {
	if p.Quote == 0 {
		p.fields = p.members(p.fields[:0], line, 0, len(p.columns))
		p.appendMembers(p.columns, func(j int) array.Builder { return builders[j] }, p.fields)
		return nil
	}
	if p.fields, err = p.unquote(p.fields[:0], line); err != nil {
		return err
	}
	for j, c := range p.columns {
		switch {
		case j < len(p.fields) && c.parse(builders[j], p.fields[j]):
		case j >= len(p.fields) || len(p.fields[j]) == 0:
			builders[j].AppendNull()
		default: // Hive would show it as text, so NULL would lose it
			return fmt.Errorf("%q is not a value for the column %q, which is %s", p.fields[j], c.Name, p.Columns[j].Type)
		}
	}
	return nil
}
