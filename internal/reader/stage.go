package reader

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
)

// A Staged scan has all that it needs in local files, until it is released.
type Staged struct {
	*hold
	scan  *clusterpb.Scan
	views map[string]view // by Split.Identity
}

// A view is how the kernel sees one source file.
type view struct {
	path string
	call
	// The columns go by their names in layout, unless there are values, which are
	// expressions for the needed ones in terms of aliases.
	layout  *clusterpb.Layout
	values  []string
	aliases string
	// deleted is set for a file that has deletedRows.
	deleted string
	// declared says that the table's types were not made from those of its files, so a cast may not do.
	declared bool
}

// InPlace reports whether a scan is read with nothing to fetch or to make first.
func (r *Reader) InPlace(scan *clusterpb.Scan) bool {
	return !slices.ContainsFunc(scan.Splits, func(split *clusterpb.Split) bool { return !r.inPlace(scan, split) })
}

func (r *Reader) inPlace(scan *clusterpb.Scan, split *clusterpb.Split) bool {
	return scan.Layouts[split.Layout].Format == clusterpb.Format_PARQUET && r.Stores.Direct(split.Path)
}

// Stage fetches and converts what the scan needs.
func (r *Reader) Stage(ctx context.Context, scan *clusterpb.Scan) (*Staged, error) {
	if err := scan.Problem(); err != nil {
		return nil, err
	}
	s := &Staged{hold: r.newHold(), scan: scan, views: map[string]view{}}
	files, keep := map[string][]*clusterpb.Split{}, map[string]bool{}
	var order []string
	for i, split := range scan.Splits {
		if r.inPlace(scan, split) {
			continue
		}
		id := split.Identity()
		if files[id] == nil {
			order = append(order, id)
		}
		files[id], keep[id] = append(files[id], split), keep[id] || i < int(scan.Cacheable)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(storage.MaxRequests)
	for _, id := range order {
		group.Go(func() error {
			first := files[id][0]
			w := want{File: first.File(), table: scan.Location, quota: scan.Quota, peers: peersOf(files[id]), keep: keep[id], settled: first.Settled}
			v, err := s.stage(groupCtx, w, files[id])
			s.mu.Lock()
			defer s.mu.Unlock()
			s.views[id] = v
			return w.explain(groupCtx, err)
		})
	}
	if err := group.Wait(); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

// peersOf puts together those of a file's splits, with each in its last place, as a cache node must be.
func peersOf(splits []*clusterpb.Split) (peers []*clusterpb.Peer) {
	for _, split := range splits {
		for _, peer := range split.Peers {
			peers = append(slices.DeleteFunc(peers, func(p *clusterpb.Peer) bool { return p.WorkerId == peer.WorkerId }), peer)
		}
	}
	return peers
}

func (s *Staged) viewOf(split *clusterpb.Split) view {
	if s.inPlace(s.scan, split) {
		return parquetView(split.Path, s.scan.Layouts[split.Layout])
	}
	return s.views[split.Identity()]
}

func (s *Staged) stage(ctx context.Context, w want, splits []*clusterpb.Split) (v view, err error) {
	v = parquetView("", s.scan.Layouts[splits[0].Layout])
	switch v.layout.Format {
	case clusterpb.Format_ICEBERG:
		return s.stageByID(ctx, w, splits)
	case clusterpb.Format_ARROW:
		v.path, err = s.fromArrow(ctx, w)
		return v, err
	case clusterpb.Format_CSV, clusterpb.Format_JSON:
		return s.stageText(ctx, w, v.layout)
	}
	footer, err := s.footer(ctx, w)
	if err != nil {
		return v, err
	}
	names := map[string]bool{}
	for _, j := range s.scan.Needed {
		names[sqltext.Fold(s.scan.Columns[j].Name)] = !s.scan.Columns[j].Partition
	}
	v.path, err = s.chunks(ctx, w, footer, footer.Named(names), spansOf(splits))
	return v, err
}

func spansOf(splits []*clusterpb.Split) (rows []sqltext.Span) {
	for _, split := range splits {
		first, end := split.Span()
		rows = sqltext.AppendSpan(rows, first, end)
	}
	return rows
}

// chunks returns the path of a local Parquet file that has some top-level fields of some rows of w.
func (h *hold) chunks(ctx context.Context, w want, footer *parquet.Footer, fields []int, rows []sqltext.Span) (string, error) {
	if h.direct(w.Path) {
		return w.Path, nil
	}
	extents, err := footer.Extents(fields, rows)
	if err != nil {
		return "", err
	}
	return h.local(ctx, w, withFooter(extents, footer, w.Size)...)
}

func (s *Staged) stageText(ctx context.Context, w want, layout *clusterpb.Layout) (v view, err error) {
	reading, err := text.ReadingOf(layout)
	if err != nil {
		return v, err
	}
	if how := reading.Options.Declared; how != nil {
		path, err := s.fromDelimited(ctx, w, how)
		return parquetView(path, layout), err
	}
	v.layout = layout
	v.function, v.arguments = reading.Call()
	if reading.Verbatim {
		v.path, err = s.whole(ctx, w)
		return v, err
	}
	write := reading.Rewrite
	if layout.Format == clusterpb.Format_CSV {
		var schema *arrow.Schema
		v.layout, schema = reading.TidyLayout()
		v.call, write = readParquet, func(ctx context.Context, f text.File, out io.Writer) error {
			return parquet.Write(out, schema, func(add func(arrow.RecordBatch) error) error { return reading.Tidy(ctx, f, add) })
		}
	}
	v.path, err = s.convert(ctx, w, connector.Digest(layout), func(path string, out io.Writer) error {
		return write(ctx, text.File{Name: w.Path, Local: path}, out)
	})
	return v, err
}

// Check fails if what the kernel has read may not be what the query pinned.
func (s *Staged) Check() error {
	for _, splits := range byFile(s.scan.Splits) {
		if err := storage.CheckVersion(splits[0].Path, splits[0].Version); err != nil {
			return err
		}
	}
	return s.checkMirrors()
}
