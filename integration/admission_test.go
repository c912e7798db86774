package integration

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
)

// occupy starts a query that runs until ctx ends.
func occupy(ctx context.Context, t *testing.T, c *client) {
	t.Cleanup(must(c.open(ctx, endless)).Release)
}

func TestShortQueriesPassLongOnesAndTheQueueIsBounded(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 2, 100)
	location := serve(t, l.dir, "--threads=1", "--max-running=1", "--max-queued=3").location
	as := func(user string) *client {
		return connect(t, location, map[string]string{adbc.OptionKeyUsername: user, adbc.OptionKeyPassword: "any"}).withoutReuse()
	}
	greedy, other := as("greedy"), as("other")
	ctx, abandon := context.WithCancel(t.Context())
	defer abandon()
	for range 3 {
		occupy(ctx, t, greedy)
	}
	greedy.want("SELECT count(*) FROM t", "200")
	occupy(ctx, t, greedy)
	greedy.refuses("SELECT 1", "the queue is full", "--max-queued")
	other.want("SELECT count(*) FROM t", "200")
	if running, queued := other.total("running_tasks"), other.total("queued_tasks"); running != 1 || queued != 3 {
		t.Errorf("%d tasks run and %d wait", running, queued)
	}
	abandon()
	eventually(t, "the queue is empty", func() bool { return other.total("running_tasks")+other.total("queued_tasks") == 0 })
}

func TestBurstIsServedAsFarAsTheQueueAllows(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 3, append(spreadOut, "ROOST_MAX_RUNNING=1", "ROOST_MAX_QUEUED=3")...)
	var burst sync.WaitGroup
	var served atomic.Int32
	for range 10 {
		client := c.client().withoutReuse()
		burst.Go(func() {
			if _, err := client.try("SELECT count(*) FROM (" + ordersWithBuyers + ")"); err == nil {
				served.Add(1)
			} else {
				wantError(t, err, "the queue is full")
			}
		})
	}
	if burst.Wait(); served.Load() < 3 {
		t.Errorf("%d queries were served", served.Load())
	}
}

func TestQueryTimeIsLimitedInEveryStage(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 2, append(spreadOut, "ROOST_MAX_QUERY_TIME=1s")...).client()
	c.refuses(endless, "more than 1s", "--max-query-time")
	c.refuses("SELECT count(*) FROM orders WHERE id > "+slowly(1e12), "more than 1s", "--max-query-time")
	c.refuses("EXPLAIN ANALYZE "+endless, "more than 1s", "--max-query-time")
	eventually(t, "the workers are idle", func() bool { return c.total("running_tasks")+c.total("open_queries") == 0 })
	if workers := c.workerIDs(); len(workers) != 2 {
		t.Errorf("the workers are %v", workers)
	}
}

func TestExchangesLargerThanMemorySpill(t *testing.T) {
	const files, rows = 8, 150_000
	l := newLake(t)
	for i := range files {
		l.write(fmt.Sprintf("t/part-%d.parquet", i),
			fmt.Sprintf("SELECT hash(range) AS k, repeat(md5(range::VARCHAR), 6) AS text FROM range(%d, %d)", i*rows, (i+1)*rows))
	}
	// The table is 240 MB in memory, and each side of the join is all of it.
	c := startCluster(t, l, 2, append(spreadOut, "ROOST_MEMORY=100MB", "ROOST_CACHE_SIZE=0")...).client()
	c.want("SELECT count(*) FROM t AS a JOIN t AS b USING (k) WHERE a.text <= b.text", fmt.Sprint(files*rows))
	if fetched := c.total("exchange_bytes"); fetched < 200e6 {
		t.Errorf("only %d bytes were exchanged", fetched)
	}
	c.refuses("SELECT len(list(text)) FROM t", "Out of Memory", "--memory")
	c.want("SELECT count(DISTINCT k) FROM t", fmt.Sprint(files*rows))
}
