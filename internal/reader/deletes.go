package reader

import (
	"cmp"
	"context"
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
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The fields of a file of deleted positions.
var positionFields = []parquet.Field{
	{ID: connector.DeletedPathID, Type: "VARCHAR", Aliases: []string{"file_path"}},
	{ID: connector.DeletedPositionID, Type: "BIGINT", Aliases: []string{"pos"}},
}

var positionSchema = arrow.NewSchema([]arrow.Field{{Name: "pos", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)

// deletedRows returns the path of a file with the positions that all of a split's deletes
// come to. Any number of files can then be read with one join, whatever their deletes are.
func (s *Staged) deletedRows(ctx context.Context, data want, footer *parquet.Footer, split *clusterpb.Split) (string, error) {
	if footer.Has(parquet.RowNumberColumn) {
		return "", errors.New("it has deletes and a column " + parquet.RowNumberColumn + ", which together are not supported")
	}
	return s.derive(ctx, data, "deleted "+split.Reading, func(original *hold, out io.Writer) error {
		var lists []*deleteList
		var bitmaps []*dv.RoaringPositionBitmap
		for _, d := range split.Deletes {
			w := data
			var err error
			if w.File = d.File; d.Length > 0 {
				bitmaps, err = s.appendBitmap(ctx, bitmaps, w, d)
			} else {
				lists, err = s.addToLists(ctx, lists, w, d)
			}
			if err != nil {
				return w.explain(ctx, err)
			}
		}
		queries := make([]string, len(lists))
		for i, list := range lists {
			var err error
			if queries[i], err = list.positions(ctx, original, data, &parquet.Projection{Footer: footer, Constants: split.Partition}); err != nil {
				return err
			}
		}
		return s.parsing(ctx, func() error {
			return parquet.Write(out, positionSchema, func(add func(arrow.RecordBatch) error) (err error) {
				for _, bitmap := range bitmaps {
					err = errors.Join(err, addPositions(bitmap, add))
				}
				for i := 0; i < len(queries) && err == nil; i++ {
					err = s.addRows(ctx, queries[i], add)
				}
				return err
			})
		})
	})
}

// A deleteList is delete files that are read alike.
type deleteList struct {
	// fields is nil for positions.
	fields          []parquet.Field
	values          []string
	aliases, schema string
	target          string
	paths           []string
}

func (h *hold) addToLists(ctx context.Context, lists []*deleteList, w want, d *clusterpb.Delete) (_ []*deleteList, err error) {
	list, fields := &deleteList{target: d.Target}, positionFields
	if len(d.Fields) > 0 {
		if fields, err = decodeFields(d.Fields); err != nil {
			return nil, err
		}
		list.fields = fields
	}
	footer, err := h.footer(ctx, w)
	if err != nil {
		return nil, err
	}
	p := &parquet.Projection{Footer: footer}
	list.values, list.aliases, list.schema = valuesOf(p, "d", fields), footer.Aliases(), schemaOf(footer, w)+fmt.Sprint(d.Fields)
	if p.Err != nil || len(p.Used) < len(fields) {
		return nil, cmp.Or(p.Err, errors.New("it lacks a column that it deletes by"))
	}
	i := slices.IndexFunc(lists, func(other *deleteList) bool { return other.schema == list.schema })
	if i < 0 {
		i, lists = len(lists), append(lists, list)
	}
	path, err := h.chunks(ctx, w, footer, p.Used, []sqltext.Span{{End: footer.Rows()}})
	lists[i].paths = append(lists[i].paths, path)
	return lists, err
}

// positions returns a query for those that the list deletes from the data file that p reads.
func (l *deleteList) positions(ctx context.Context, h *hold, data want, p *parquet.Projection) (string, error) {
	deletes := readParquet.on(l.paths) + " AS d" + l.aliases
	if l.fields == nil {
		return fmt.Sprintf("SELECT %s FROM %s WHERE %s = %s AND %[1]s >= 0", l.values[1], deletes, l.values[0], sqltext.String(l.target)), nil
	}
	matches := valuesOf(p, sourceAlias, l.fields)
	for i := range matches {
		matches[i] += " IS NOT DISTINCT FROM " + l.values[i]
	}
	path, err := h.chunks(ctx, data, p.Footer, p.Used, []sqltext.Span{{End: p.Rows()}})
	return fmt.Sprintf("SELECT %s.%s FROM %s AS %[1]s%[4]s SEMI JOIN %s ON %s",
		sourceAlias, parquet.RowNumberColumn, readParquet.on([]string{path}), p.Aliases(), deletes, strings.Join(matches, " AND ")), cmp.Or(p.Err, err)
}

func (h *hold) addRows(ctx context.Context, query string, add func(arrow.RecordBatch) error) error {
	stream, err := h.Kernel.Query(ctx, kernel.Settings{}, query)
	if err != nil {
		return err
	}
	defer stream.Close()
	return stream.Each(func(batch arrow.RecordBatch) error {
		renamed := array.NewRecordBatch(positionSchema, batch.Columns(), batch.NumRows())
		defer renamed.Release()
		return add(renamed)
	})
}

func (h *hold) appendBitmap(ctx context.Context, bitmaps []*dv.RoaringPositionBitmap, w want, d *clusterpb.Delete) ([]*dv.RoaringPositionBitmap, error) {
	blob := cache.Extent{Offset: d.Offset, Length: d.Length}
	if blob.Offset < 0 || blob.Length > w.Size-blob.Offset {
		return nil, errors.New("a deletion vector lies outside it")
	}
	content, err := h.read(ctx, w, blob, blob)
	if err != nil {
		return nil, err
	}
	bitmap, err := dv.DeserializeDV(content, d.Rows)
	return append(bitmaps, bitmap), err
}

func addPositions(bitmap *dv.RoaringPositionBitmap, add func(arrow.RecordBatch) error) error {
	builder := array.NewRecordBuilder(memory.DefaultAllocator, positionSchema)
	defer builder.Release()
	for position := range bitmap.Positions() {
		builder.Field(0).(*array.Int64Builder).Append(int64(position))
	}
	batch := builder.NewRecordBatch()
	defer batch.Release()
	return add(batch)
}

// survives is the condition that a row is not deleted. deleted has, for each file of a read, its deletedRows or "".
func survives(deleted []string) string {
	var paths, offsets []string
	for i, path := range deleted {
		if path != "" {
			paths, offsets = append(paths, path), append(offsets, fmt.Sprint(int64(i)<<rowBits))
		}
	}
	row, positions := sourceAlias+"."+parquet.RowNumberColumn, "pos"
	switch {
	case len(paths) == 0:
		return ""
	case len(deleted) > 1:
		row += fmt.Sprintf(" + (%s.%s::BIGINT << %d)", sourceAlias, fileIndexColumn, rowBits)
		positions += fmt.Sprintf(" + [%s][d.%s::BIGINT + 1]", strings.Join(offsets, ", "), fileIndexColumn)
	}
	return fmt.Sprintf("%s NOT IN (SELECT %s FROM %s AS d WHERE pos < %d)", row, positions, readParquet.on(paths), int64(1)<<rowBits)
}

// rowBits is the room for a row's number beside that of its file.
const rowBits = 40
