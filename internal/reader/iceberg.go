package reader

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The fields of a file of deleted positions, with the ids that Iceberg reserves for them.
var positionFields = []parquet.Field{
	{ID: 2147483546, Type: "VARCHAR", Aliases: []string{"file_path"}},
	{ID: 2147483545, Type: "BIGINT", Aliases: []string{"pos"}},
}

// stageByID is stage for a data file of an Iceberg table.
func (s *Staged) stageByID(ctx context.Context, w want, splits []*clusterpb.Split) (v view, err error) {
	footer, err := s.footer(ctx, w)
	if err != nil {
		return v, err
	}
	if rows := footer.Rows(); rows != splits[0].FileRows {
		return v, fmt.Errorf("it has %d rows, but its table says %d", rows, splits[0].FileRows)
	}
	var encoded []string
	for _, j := range s.scan.Needed {
		encoded = append(encoded, s.scan.Columns[j].Field)
	}
	fields, err := decodeFields(encoded)
	if err != nil {
		return v, err
	}
	if !footer.Numbered() && len(fields) > 0 && !splits[0].Mapped {
		return v, errors.New("its columns have no field ids, and the table has no property schema.name-mapping.default to give them any")
	}
	p := &parquet.Projection{Footer: footer, Constants: splits[0].Partition}
	v = view{call: readParquet, values: valuesOf(p, sourceAlias, fields), aliases: footer.Aliases()}
	// Files are read together by the names of the first one's columns.
	if v.schema, err = footer.SchemaKey(); v.schema == "" {
		v.schema = w.Path
	}
	if err == nil {
		v.where, err = s.survives(ctx, w, p, splits[0].Deletes)
	}
	if err = errors.Join(err, p.Err); err == nil {
		v.path, err = s.chunks(ctx, w, footer, p.Used, spansOf(splits))
	}
	return v, err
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

// survives returns the condition that no delete applies to a row of the data file that p reads.
func (s *Staged) survives(ctx context.Context, data want, p *parquet.Projection, deletes []*clusterpb.Delete) (string, error) {
	// Deletes that compare the same values make one subquery.
	var compared [][]string
	var listed [][]string
	for _, d := range deletes {
		w := data
		w.File = d.File
		own, list, err := s.stageDelete(ctx, w, p, d)
		if err != nil {
			return "", w.explain(ctx, err)
		}
		i := slices.IndexFunc(compared, func(other []string) bool { return slices.Equal(other, own) })
		if i < 0 {
			i, compared, listed = len(compared), append(compared, own), append(listed, nil)
		}
		listed[i] = append(listed[i], list)
	}
	conditions := make([]string, len(compared))
	for i, own := range compared {
		var names, matches []string
		for k, value := range own {
			names = append(names, fmt.Sprint("k", k))
			matches = append(matches, fmt.Sprintf("deleted.k%d IS NOT DISTINCT FROM %s", k, value))
		}
		conditions[i] = fmt.Sprintf("NOT EXISTS (FROM (%s) AS deleted(%s) WHERE %s)",
			strings.Join(listed[i], " UNION ALL "), strings.Join(names, ", "), strings.Join(matches, " AND "))
	}
	return strings.Join(conditions, " AND "), nil
}

// stageDelete returns expressions on the data file, and a query for those values of them that are deleted.
func (s *Staged) stageDelete(ctx context.Context, w want, data *parquet.Projection, d *clusterpb.Delete) (own []string, list string, err error) {
	own, fields := []string{sourceAlias + "." + parquet.RowNumberColumn}, positionFields
	switch {
	case len(d.Fields) > 0:
		if fields, err = decodeFields(d.Fields); err != nil {
			return nil, "", err
		}
		own = valuesOf(data, sourceAlias, fields)
	case len(data.Named(map[string]bool{parquet.RowNumberColumn: true})) > 0:
		return nil, "", errors.New("it deletes by position from a file with a column " + parquet.RowNumberColumn + ", which is not supported")
	case d.Length > 0:
		path, err := s.fromBitmap(ctx, w, d)
		return own, "FROM " + readParquet.on([]string{path}), err
	}
	footer, err := s.footer(ctx, w)
	if err != nil {
		return nil, "", err
	}
	p := &parquet.Projection{Footer: footer}
	values, where := valuesOf(p, "d", fields), ""
	if p.Err == nil && len(p.Used) < len(fields) {
		p.Err = errors.New("it lacks a column that it deletes by")
	}
	if p.Err != nil {
		return nil, "", p.Err
	}
	if len(d.Fields) == 0 {
		values, where = values[1:], " WHERE "+values[0]+" = "+sqltext.String(d.Target)
	}
	path, err := s.chunks(ctx, w, footer, p.Used, []sqltext.Span{{End: footer.Rows()}})
	return own, "SELECT " + strings.Join(values, ", ") + " FROM " + readParquet.on([]string{path}) + " AS d" + footer.Aliases() + where, err
}

// fromBitmap writes out the positions in a deletion vector.
func (s *Staged) fromBitmap(ctx context.Context, w want, d *clusterpb.Delete) (string, error) {
	blob := cache.Extent{Offset: d.Offset, Length: d.Length}
	if blob.Offset < 0 || blob.Length > w.Size-blob.Offset {
		return "", errors.New("a deletion vector lies outside it")
	}
	return s.derive(ctx, w, fmt.Sprint(blob), func(original *hold, out io.Writer) error {
		content, err := original.read(ctx, w, blob, blob)
		if err != nil {
			return err
		}
		bitmap, err := dv.DeserializeDV(content, d.Rows)
		if err != nil {
			return err
		}
		schema := arrow.NewSchema([]arrow.Field{{Name: "pos", Type: arrow.PrimitiveTypes.Int64}}, nil)
		builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
		defer builder.Release()
		for position := range bitmap.Positions() {
			builder.Field(0).(*array.Int64Builder).Append(int64(position))
		}
		batch := builder.NewRecordBatch()
		defer batch.Release()
		return parquet.Write(out, schema, func(add func(arrow.RecordBatch) error) error { return add(batch) })
	})
}
