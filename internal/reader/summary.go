package reader

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/storage"
)

// Summarize reads a Parquet file's footer, or all of any other file. With keep,
// what it fetches or converts stays in the byte cache for the query that follows.
func (r *Reader) Summarize(ctx context.Context, request *clusterpb.SummaryRequest, keep bool) (*format.Summary, error) {
	h := r.newHold()
	defer h.Release()
	w := want{File: request.File, table: request.Table, quota: request.Quota, peers: request.Peers, keep: keep, settled: request.Settled}
	summary, err := h.summarize(ctx, w, request)
	return summary, w.explain(ctx, cmp.Or(h.checkMirrors(), err))
}

func (h *hold) summarize(ctx context.Context, w want, request *clusterpb.SummaryRequest) (*format.Summary, error) {
	switch request.Format {
	case clusterpb.Format_PARQUET:
		return h.summarizeParquet(ctx, w, request.SplitBytes)
	case clusterpb.Format_ARROW:
		path, err := h.fromArrow(ctx, w)
		if err != nil {
			return nil, err
		}
		return h.summarizeCopy(ctx, path, request)
	}
	var options text.Options
	if err := json.Unmarshal(request.Options, &options); err != nil {
		return nil, err
	}
	if options.Declared != nil {
		path, err := h.fromDelimited(ctx, w, options.Declared)
		if err != nil {
			return nil, err
		}
		return h.summarizeCopy(ctx, path, request)
	}
	path, err := h.whole(ctx, w)
	if err != nil {
		return nil, err
	}
	read := text.SurveyCSV
	if request.Format == clusterpb.Format_JSON {
		read = text.SurveyJSON
	}
	var survey *text.Survey
	err = h.parsing(ctx, func() (err error) {
		survey, err = read(ctx, text.File{Name: w.Path, Local: path}, options)
		return err
	})
	if err != nil {
		return nil, err
	}
	return format.OfText(survey, w.Size), nil
}

// summarizeCopy takes the path of what convert has made.
func (h *hold) summarizeCopy(ctx context.Context, path string, request *clusterpb.SummaryRequest) (*format.Summary, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	converted := &clusterpb.File{Path: path, Version: storage.ImmutableVersion(""), Size: info.Size()}
	summary, err := h.summarizeParquet(ctx, want{File: converted, settled: request.Settled}, request.SplitBytes)
	if err == nil {
		summary.Layout = &clusterpb.Layout{Columns: summary.Layout.Columns, Format: request.Format}
	}
	return summary, err
}

func (h *hold) fromArrow(ctx context.Context, w want) (string, error) {
	return h.convert(ctx, w, "parquet", func(path string, out io.Writer) error { return parquet.FromArrow(ctx, path, out) })
}

// convert is derive for a copy that write makes of the whole of w, which is at path.
func (h *hold) convert(ctx context.Context, w want, variant string, write func(path string, out io.Writer) error) (string, error) {
	return h.derive(ctx, w, variant, func(original *hold, out io.Writer) error {
		path, err := original.whole(ctx, w)
		if err != nil {
			return err
		}
		return h.parsing(ctx, func() error { return write(path, out) })
	})
}

func (h *hold) summarizeParquet(ctx context.Context, w want, splitBytes int64) (*format.Summary, error) {
	footer, err := h.readFooter(ctx, w)
	if err != nil {
		return nil, err
	}
	layout, err := h.layout(ctx, w, footer)
	if err != nil {
		return nil, err
	}
	return footer.Summarize(layout, splitBytes), nil
}

// layout asks the kernel for a file's names and types, once for each distinct schema.
func (h *hold) layout(ctx context.Context, w want, footer *parquet.Footer) (*clusterpb.Layout, error) {
	key, err := footer.SchemaKey()
	if err != nil {
		return nil, err
	}
	if known, ok := h.layouts.Get(key); ok {
		return known, nil
	}
	path, err := h.local(ctx, w, withFooter(nil, footer, w.Size)...)
	if err != nil {
		return nil, err
	}
	columns, err := connector.Describe(ctx, h.Kernel, "SELECT * FROM "+readParquet.on([]string{path}))
	if err != nil {
		return nil, err
	}
	if len(footer.Fields) != len(columns) {
		return nil, fmt.Errorf("its footer lists %d columns, but the kernel reads %d", len(footer.Fields), len(columns))
	}
	for _, column := range columns {
		// A field with no name has a type that SQL cannot spell.
		if !strings.Contains(column.Type, `""`) {
			continue
		}
		if _, err := connector.Describe(ctx, h.Kernel, connector.NullRow([]*clusterpb.Column{column})); err != nil {
			return nil, fmt.Errorf("its column %q has the unsupported type %s", column.Name, column.Type)
		}
	}
	layout := &clusterpb.Layout{Columns: columns}
	// The kernel opened the file anew, and must not have seen another version.
	if key != "" && w.settled && storage.CheckVersion(w.Path, w.Version) == nil {
		h.layouts.Put(key, layout, 3*int64(len(key)))
	}
	return layout, nil
}

// Encode is for a summary that goes to another node or to disk.
func Encode(summary *format.Summary) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(summary)
	return encoded.Bytes(), err
}

// Decode undoes Encode.
func Decode(encoded []byte) (*format.Summary, error) {
	summary := &format.Summary{}
	return summary, gob.NewDecoder(bytes.NewReader(encoded)).Decode(summary)
}
