package worker

import (
	"context"
	"crypto/rand"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/util"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
)

// gatherForeign starts copying another system's rows into the task's scratch. The kernel's threads
// then never wait for that system, and a slow client holds none of its connections.
func (w *Worker) gatherForeign(ctx context.Context, t *task, scan *clusterpb.Scan, report *clusterpb.InputReport, fetches *errgroup.Group) string {
	s, table := t.scratch, "f"+rand.Text()
	part := connector.Part{From: s.table(table)}
	var columns []*clusterpb.Column
	for k, j := range scan.Needed {
		columns, part.Values = append(columns, &clusterpb.Column{Name: connector.StoredName(k), Type: scan.Columns[j].Type}), append(part.Values, connector.StoredName(k))
	}
	if columns == nil {
		columns = []*clusterpb.Column{{Name: "counted", Type: "BOOLEAN"}}
	}
	t.fetched, report.SplitsFromSource = append(t.fetched, table), int64(len(scan.Splits))
	w.splitsFromSource.Add(report.SplitsFromSource)
	fetches.Go(func() error {
		if err := s.engine.kernel.ExecWith(ctx, t.settings(), "CREATE TABLE "+s.table(table)+" AS "+connector.NullRow(columns)+" LIMIT 0"); err != nil {
			return err
		}
		return w.foreign.Read(ctx, scan, max(w.options.Threads, 2), func(fill func(func(arrow.RecordBatch) error) error) error {
			return s.engine.kernel.Import(ctx, s.database, table, func(add func(arrow.RecordBatch) error) error {
				return fill(func(batch arrow.RecordBatch) error {
					atomic.AddInt64(&report.Rows, batch.NumRows())
					atomic.AddInt64(&report.Bytes, util.TotalRecordSize(batch))
					if batch.NumCols() == 0 {
						nulls := array.NewNull(int(batch.NumRows()))
						batch = array.NewRecordBatch(arrow.NewSchema([]arrow.Field{{Name: "counted", Type: arrow.Null, Nullable: true}}, nil), []arrow.Array{nulls}, batch.NumRows())
					}
					return add(batch)
				})
			})
		})
	})
	return connector.Relation(scan, []connector.Part{part})
}
