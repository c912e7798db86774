//go:build duckdb_arrow

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/util"
	"github.com/zeebo/xxh3"
)

// Six million rows of lineitem are about 1 GB as Arrow.
const (
	gigabyteQuery = "SELECT * FROM lineitem WHERE l_orderkey <= 6000000"
	wholeQuery    = "SELECT * FROM lineitem"
)

// transfer measures a large result on its way to the client.
func (b *bench) transfer(ctx context.Context) error {
	stock, err := b.startStock(ctx)
	if err != nil {
		return err
	}
	defer stock.close()
	uncached, err := b.startRoost(ctx, "--cache-size", "0")
	if err != nil {
		return err
	}
	defer uncached.close()
	roost, err := b.startRoost(ctx)
	if err != nil {
		return err
	}
	defer roost.close()
	if err := roost.warm(ctx, "lineitem"); err != nil {
		return err
	}
	servers := []*server{stock, uncached, roost}
	if err := sameDigests(ctx, servers); err != nil {
		return err
	}

	whole, first := map[*server][]time.Duration{}, map[*server][]time.Duration{}
	for range 2*b.rounds - 1 {
		for _, s := range servers {
			began, batches := time.Now(), 0
			took, err := timed(ctx, s, gigabyteQuery, func(arrow.RecordBatch) {
				if batches++; batches == 1 {
					first[s] = append(first[s], time.Since(began))
				}
			})
			if err != nil {
				return err
			}
			whole[s] = append(whole[s], took)
		}
	}
	fmt.Printf("stock %.2f s, first batch %s\n", seconds(whole[stock]), brief(median(first[stock])))
	fmt.Printf("Roost %.2f s; with no cache %.2f s\n", seconds(whole[roost]), seconds(whole[uncached]))
	b.report.speedup("1 GB to the client, warm, against stock", median(whole[roost]), median(whole[stock]), target{atLeast: 1.4})
	b.report.speedup("1 GB to the client, no cache, against stock", median(whole[uncached]), median(whole[stock]), target{})
	b.report.share("1 GB, first batch against the whole", median(first[roost]), median(whole[roost]), target{atMost: 0.05})
	if err := b.transferMemory(ctx, roost, uncached, stock); err != nil {
		return err
	}
	return b.transferAgain(ctx, roost, stock)
}

// transferAgain measures what keeping a large result costs, and what it saves.
func (b *bench) transferAgain(ctx context.Context, roost, stock *server) error {
	var off, missed, second, repeated, theirs []time.Duration
	for round := range 2*b.rounds - 1 {
		// Order keys come eight in a row and then skip 24, so each of these is new but has the same rows.
		sql := fmt.Sprint(gigabyteQuery, " AND l_orderkey <> ", 8+round%24)
		for _, turn := range []struct {
			server *server
			reuse  bool
			times  *[]time.Duration
		}{{stock, false, &theirs}, {roost, false, &off}, {roost, true, &missed}, {roost, true, &second}, {roost, true, &repeated}} {
			reuseErr := turn.server.allowReuse(turn.reuse)
			took, err := timed(ctx, turn.server, sql, ignore)
			if err = errors.Join(err, reuseErr); err != nil {
				return err
			}
			*turn.times = append(*turn.times, took)
		}
	}
	fmt.Printf("stock %.2f s; Roost with reuse off %.2f s, and with it on %.2f s, %.2f s and %.2f s\n", seconds(theirs), seconds(off), seconds(missed), seconds(second), seconds(repeated))
	b.report.speedup("1 GB from the result cache, against stock", median(repeated), median(theirs), target{atLeast: 2.8})
	b.report.share("1 GB, the first time against reuse off", median(missed), median(off), target{atMost: 1.05})
	b.report.share("1 GB, the second time, which keeps it, against reuse off", median(second), median(off), target{})
	return sameDigests(ctx, []*server{stock, roost, roost, roost})
}

// transferMemory compares the peaks for 1 GB and for all of lineitem. The warm
// server has read the table before, since its memory tier grows with the table.
func (b *bench) transferMemory(ctx context.Context, roost, uncached, stock *server) error {
	if err := roost.query(ctx, "SELECT max(hash(COLUMNS(*))) FROM lineitem", ignore); err != nil {
		return err
	}
	for _, m := range []struct {
		name   string
		server *server
		target target
	}{{"warm", roost, target{atMost: 1.1}}, {"no cache", uncached, target{}}, {"stock", stock, target{}}} {
		small, smallErr := peakMemory(m.server, func() error { return m.server.query(ctx, gigabyteQuery, ignore) })
		large, largeErr := peakMemory(m.server, func() error { return m.server.query(ctx, wholeQuery, ignore) })
		if err := errors.Join(smallErr, largeErr); err != nil {
			return err
		}
		b.report.rows = append(b.report.rows, row{
			"Peak memory, all lineitem against 1 GB, " + m.name,
			fmt.Sprintf("%.0f MB", large/1e6), fmt.Sprintf("%.0f MB", small/1e6), large / small, m.target,
		})
	}
	return nil
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func peakMemory(s *server, work func() error) (bytes float64, err error) {
	proc := "/proc/" + strconv.Itoa(s.PID())
	const resetPeak = "5"
	if err := errors.Join(os.WriteFile(proc+"/clear_refs", []byte(resetPeak), 0), work()); err != nil {
		return 0, err
	}
	status, err := os.ReadFile(proc + "/status")
	if err != nil {
		return 0, err
	}
	kilobytes, err := strconv.ParseFloat(string(peakLine.FindSubmatch(status)[1]), 64)
	return 1024 * kilobytes, err
}

// sameDigests checks every value, in a way that ignores the order of rows.
func sameDigests(ctx context.Context, servers []*server) error {
	var want uint64
	for i, s := range servers {
		var digest uint64
		var rows, bytes int64
		err := s.query(ctx, gigabyteQuery, func(batch arrow.RecordBatch) {
			rows, bytes = rows+batch.NumRows(), bytes+util.TotalRecordSize(batch)
			for row := range int(batch.NumRows()) {
				hash := uint64(0)
				for _, column := range batch.Columns() {
					hash = xxh3.HashSeed(valueBytes(column, row), hash)
				}
				digest += hash
			}
		})
		if err != nil {
			return err
		}
		if i == 0 {
			want = digest
			fmt.Printf("%d rows, %.2f GB\n", rows, float64(bytes)/1e9)
		} else if digest != want {
			return errors.New("the rows differ from the stock server's")
		}
	}
	return nil
}

func valueBytes(column arrow.Array, row int) []byte {
	if text, ok := column.(*array.String); ok {
		return []byte(text.Value(row))
	}
	width := column.DataType().(arrow.FixedWidthDataType).Bytes()
	return column.Data().Buffers()[1].Bytes()[(column.Data().Offset()+row)*width:][:width]
}
