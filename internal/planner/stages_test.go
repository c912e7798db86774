package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A column has the values from 1 to highest. In a sorted one, each split has its part of them.
type column struct {
	name    string
	highest int64
	sorted  bool
}

func snapshotOf(rows, splits int64, columns ...column) *connector.Snapshot {
	s := &connector.Snapshot{Scan: &clusterpb.Scan{}}
	for _, c := range columns {
		s.Scan.Columns = append(s.Scan.Columns, &clusterpb.Column{Name: c.name, Type: "BIGINT", Bytes: 4 * rows})
	}
	for i := range splits {
		var ranges []predicate.Range
		for _, c := range columns {
			low, high := int64(1), c.highest
			if c.sorted {
				low, high = max(i*c.highest/splits, 1), (i+1)*c.highest/splits
			}
			ranges = append(ranges, predicate.Range{Min: predicate.Int(low), Max: predicate.Int(high), Bounded: true, NoNulls: true})
		}
		s.Ranges = append(s.Ranges, ranges)
		s.Scan.Splits = append(s.Scan.Splits, &clusterpb.Split{Rows: rows / splits, Bytes: s.Scan.TableBytes() / splits})
	}
	return s
}

// Sales and visits are above the broadcast limit.
var shop = map[string]*connector.Snapshot{
	"<main.sales>": snapshotOf(400e6, 100,
		column{"ticket", 10e6, true}, column{"day", 1000, true}, column{"buyer", 20e6, false}, column{"shop", 50, false}, column{"price", 1000, false}),
	"<main.visits>":  snapshotOf(100e6, 40, column{"buyer", 20e6, false}, column{"page", 5000, false}),
	"<main.tickets>": snapshotOf(10e6, 10, column{"ticket", 10e6, true}, column{"till", 10, false}),
	"<main.shops>":   snapshotOf(50, 1, column{"shop", 50, false}, column{"city", 5, false}),
	"<main.days>":    snapshotOf(1000, 1, column{"day", 1000, false}, column{"week", 143, false}),
}

func (n *names) Columns(sql string) (names, types []string, err error) {
	return n.kernel.Columns(n.ctx, kernel.Settings{}, sql)
}

func (n *names) Conforms(sql string) error {
	_, _, err := n.Columns(sql)
	return err
}

func (n *names) Values(sql string) (values []string, err error) {
	rows, err := n.kernel.Rows(n.ctx, kernel.Settings{}, sql)
	return slices.Concat(rows...), err
}

func TestGoldenStages(t *testing.T) {
	for _, topic := range []string{"aggregates", "joins", "subqueries"} {
		golden(t, fmt.Sprintf("testdata/%s.txt", topic), func(n *names, resolved planner.Resolved) string {
			request := planner.Request{
				Resolved: resolved, Template: sqltree.Print(resolved.Query), Workers: 8, Kernel: n,
				Limits: planner.Limits{DivideBytes: planner.DefaultDivideBytes, BroadcastBytes: planner.DefaultBroadcastBytes},
			}
			for _, name := range n.slots {
				request.Tables = append(request.Tables, planner.Source{Name: strings.Trim(name[len("<main."):], ">"), Snapshot: shop[name]})
			}
			return "  " + strings.Join(must(planner.New(request)).Explain(nil), "\n  ")
		})
	}
}
