//go:build duckdb_arrow

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

// latency measures the round trip of a query that does no work.
func (b *bench) latency(ctx context.Context) error {
	stock, err := b.startStock(ctx)
	if err != nil {
		return err
	}
	defer stock.close()
	roost, err := b.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()

	for _, m := range []struct {
		what   string
		number func(i int) int
		target target
	}{
		{"SELECT 1 against stock", func(int) int { return 1 }, target{atMost: 2}},
		{"SELECT n, a new n each time, against stock", func(i int) int { return i + 2 }, target{}},
	} {
		times := map[*server][]time.Duration{}
		for i := range 500 * b.rounds {
			want := strconv.Itoa(m.number(i))
			for _, s := range []*server{stock, roost} {
				got := ""
				took, err := timed(ctx, s, "SELECT "+want, func(batch arrow.RecordBatch) { got = batch.Column(0).ValueStr(0) })
				if err != nil {
					return err
				}
				if got != want {
					return fmt.Errorf("SELECT %s gave %q", want, got)
				}
				times[s] = append(times[s], took)
			}
		}
		b.report.share(m.what, median(times[roost]), median(times[stock]), m.target)
	}
	return nil
}
