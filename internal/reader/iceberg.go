package reader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format/parquet"
)

// fileNumber stands for a split's number, until it is known which files share a read.
const fileNumber = "file number"

var addressValues = map[string]string{connector.FileColumn: fileNumber, connector.RowColumn: sourceAlias + "." + parquet.RowNumberColumn}

// stageByID is stage for a data file of an Iceberg table.
func (s *Staged) stageByID(ctx context.Context, w want, splits []*clusterpb.Split) (v view, err error) {
	footer, err := s.footer(ctx, w)
	if err != nil {
		return v, err
	}
	if rows := footer.Rows(); rows != splits[0].FileRows {
		return v, fmt.Errorf("it has %d rows, but its table says %d", rows, splits[0].FileRows)
	}
	var encoded, address []string
	for _, j := range s.scan.Needed {
		if value := addressValues[s.scan.Columns[j].Field]; value != "" {
			address = append(address, value) // they are the last columns
		} else {
			encoded = append(encoded, s.scan.Columns[j].Field)
		}
	}
	if address != nil && footer.Has(parquet.RowNumberColumn) {
		return v, errors.New("it has a column " + parquet.RowNumberColumn + ", so its rows cannot be deleted")
	}
	fields, err := decodeFields(encoded)
	if err != nil {
		return v, err
	}
	if !footer.Numbered() && len(fields)+len(splits[0].Deletes) > 0 && !splits[0].Mapped {
		return v, errors.New("its columns have no field ids, and the table has no property schema.name-mapping.default to give them any")
	}
	p := &parquet.Projection{Footer: footer, Constants: splits[0].Partition}
	v = view{call: readParquet, values: append(valuesOf(p, sourceAlias, fields), address...), aliases: footer.Aliases()}
	if v.schema, err = schemaOf(footer, w), p.Err; err == nil && len(splits[0].Deletes) > 0 {
		v.deleted, err = s.deletedRows(ctx, w, footer, splits[0])
	}
	if err == nil {
		v.path, err = s.chunks(ctx, w, footer, p.Used, spansOf(splits))
	}
	return v, err
}

// schemaOf is the same for files that can share a read, which goes by the first one's names.
func schemaOf(footer *parquet.Footer, w want) string {
	if key, err := footer.SchemaKey(); err == nil && key != "" && !footer.Has(fileIndexColumn) && !footer.Has(parquet.RowNumberColumn) {
		return key
	}
	return w.Path
}

func decodeFields(encoded []string) (fields []parquet.Field, err error) {
	err = json.Unmarshal([]byte("["+strings.Join(encoded, ",")+"]"), &fields)
	return fields, err
}

func valuesOf(p *parquet.Projection, alias string, fields []parquet.Field) []string {
	values := make([]string, len(fields))
	for i, field := range fields {
		values[i] = p.Value(alias, field)
	}
	return values
}
