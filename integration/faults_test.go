package integration

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/answer"
)

var trials = flag.Int("trials", 12, "how often to kill or freeze a worker during a query")

// spreadOut makes every table large and every query worth dividing.
var spreadOut = []string{"ROOST_DIVIDE_SIZE=0", "ROOST_BROADCAST_SIZE=0", "ROOST_THREADS=1"}

func (l *lake) writeOrders() {
	for i := range 6 {
		l.write(fmt.Sprintf("orders/part-%d.parquet", i),
			fmt.Sprintf("SELECT range AS id, (hash(range) %% 20000)::INT AS buyer, range %% 97 AS amount FROM range(%d, %d)", i*20000, (i+1)*20000))
		l.write(fmt.Sprintf("buyers/part-%d.parquet", i), fmt.Sprintf("SELECT range AS buyer, md5(range::VARCHAR) AS name FROM range(%d, 20000, 6)", i))
	}
	l.settle()
	l.define()
}

const ordersWithBuyers = "SELECT id, left(name, 4) FROM orders JOIN buyers USING (buyer) WHERE amount < 20"

// A reader reads results as the drivers do, and knows how far each stream got.
type reader struct {
	t           *testing.T
	coordinator *flightsql.Client
	// direct says that it tries an endpoint's worker first, with a driver's fetch timeout.
	direct  bool
	workers map[string]*flightsql.Client
}

const fetchTimeout = 3 * time.Second

// read returns begun with an error that is allowed: one in a stream that had started.
func (r *reader) read(ctx context.Context, sql string) (_ *answer.Answer, begun bool, err error) {
	info, err := r.coordinator.Execute(ctx, sql)
	if err != nil {
		return nil, false, err
	}
	all := &answer.Answer{}
	for _, endpoint := range info.Endpoint {
		var part *answer.Answer
		if r.direct {
			if part, err = r.fromWorker(ctx, endpoint); part != nil && err != nil {
				return nil, true, err
			}
		}
		// The coordinator makes up for a loss even after the schema.
		if part == nil {
			if part, err = fetch(ctx, r.coordinator, endpoint.Ticket); err != nil {
				return nil, part != nil && len(part.Rows) > 0, err
			}
		}
		all.Schema, all.Rows = part.Schema, append(all.Rows, part.Rows...)
	}
	return all, false, nil
}

func (r *reader) fromWorker(ctx context.Context, endpoint *flight.FlightEndpoint) (*answer.Answer, error) {
	location := endpoint.Location[0].Uri
	if r.workers[location] == nil {
		r.workers[location] = dial(r.t, location)
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	return fetch(ctx, r.workers[location], endpoint.Ticket)
}

func TestWorkerKilledOrFrozenAtARandomMoment(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 3, append(spreadOut, "ROOST_WORKER_TIMEOUT=1s")...)
	client := c.client().withoutReuse()
	r := &reader{t: t, coordinator: dial(t, c.coordinator.Location), workers: map[string]*flightsql.Client{}}
	queries := []string{
		ordersWithBuyers,
		"SELECT left(name, 1), count(DISTINCT amount), sum(amount) FROM orders JOIN buyers USING (buyer) GROUP BY 1",
		"SELECT buyer, count(*) FROM orders WHERE amount > (SELECT avg(amount) FROM orders) GROUP BY 1",
		"SELECT id, amount FROM orders WHERE amount < 30",
		// The two halves make the whole only if both read the same run of c.
		`WITH c AS (SELECT buyer, amount, random() < 0.5 AS heads FROM orders)
		 SELECT buyer % 100, sum(amount) FROM (FROM c WHERE heads UNION ALL FROM c WHERE NOT heads) GROUP BY 1`,
	}
	var expected []*answer.Answer
	var took []time.Duration
	for _, sql := range queries {
		expected = append(expected, must(l.answer(t.Context(), sql)))
		client.query(sql)
		began := time.Now()
		client.query(sql)
		took = append(took, time.Since(began))
	}

	random, outcomes := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for trial := range *trials {
		q, victim, freeze := trial%len(queries), random.IntN(len(c.workers)), random.IntN(2) == 0
		worker, struck := c.workers[victim], make(chan struct{})
		r.direct = random.IntN(2) == 0
		time.AfterFunc(time.Duration(random.Float64()*float64(took[q])), func() {
			defer close(struck)
			if freeze {
				must(0, worker.Signal(syscall.SIGSTOP))
			} else {
				worker.Kill()
			}
		})
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		// Every third trial may be given what an earlier one left in the caches.
		if trial%3 > 0 {
			ctx = metadata.AppendToOutgoingContext(ctx, "cache-control", "no-cache")
		}
		got, begun, err := r.read(ctx, queries[q])
		if err == nil {
			err = got.Diff(expected[q], false)
		}
		switch {
		case err == nil:
			outcomes["right"]++
		case begun && ctx.Err() == nil:
			outcomes["error in a stream that had begun"]++
		default:
			t.Errorf("trial %d (query %d, frozen: %v, direct: %v): %v", trial, q, freeze, r.direct, err)
		}
		cancel()

		if <-struck; freeze {
			check(t, worker.Signal(syscall.SIGCONT))
		} else {
			c.workers = slices.Delete(c.workers, victim, victim+1)
			c.addWorker()
		}
		eventually(t, "the worker is back", func() bool { return len(client.workerIDs()) == 3 })
	}
	retries := strings.Count(c.coordinator.Log(), "running a part of a query again")
	if t.Log(outcomes, "with", retries, "retries"); retries < *trials/5 {
		t.Error("too few queries were hit")
	}
	eventually(t, "no worker holds rows of a query", func() bool { return client.total("open_queries") == 0 })
}

func TestDriverGetsALostEndpointFromTheCoordinator(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 3, spreadOut...)
	client := c.client().withoutReuse()
	statement := must(client.NewStatement())
	defer statement.Close()
	check(t, statement.SetSqlQuery(ordersWithBuyers))
	_, partitions, _, err := statement.ExecutePartitions(t.Context())
	if check(t, err); partitions.NumPartitions != 3 {
		t.Fatalf("the join has %d endpoints", partitions.NumPartitions)
	}
	// By then one endpoint has been read, and the stage that fed all three is gone.
	got := client.readAll(partitions, func() {
		c.workers[1].Kill()
		c.workers[2].Kill()
	})
	check(t, got.Diff(must(l.answer(t.Context(), ordersWithBuyers)), false))
}

func TestDriverWithAFetchTimeoutGetsPastAFrozenWorker(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 2, append(spreadOut, "ROOST_WORKER_TIMEOUT=1s")...)
	client := connect(t, c.coordinator.Location, map[string]string{adbcflightsql.OptionTimeoutFetch: "5"})
	l.agree(client, ordersWithBuyers) // so that it has a connection to each worker
	statement := must(client.NewStatement())
	defer statement.Close()
	check(t, statement.SetSqlQuery(ordersWithBuyers))
	_, partitions, _, err := statement.ExecutePartitions(t.Context())
	check(t, err)
	check(t, c.workers[0].Signal(syscall.SIGSTOP))
	check(t, client.readAll(partitions, func() {}).Diff(must(l.answer(t.Context(), ordersWithBuyers)), false))
}

// readAll reads partitions one by one, and calls then after each.
func (c *client) readAll(partitions adbc.Partitions, then func()) *answer.Answer {
	all := &answer.Answer{}
	for _, id := range partitions.PartitionIDs {
		stream := must(c.ReadPartition(c.t.Context(), id))
		part := must(answer.Read(stream))
		stream.Release()
		all.Schema, all.Rows = part.Schema, append(all.Rows, part.Rows...)
		then()
	}
	return all
}

// slowly is a number that takes one worker long to find.
func slowly(rows int64) string {
	return fmt.Sprintf("(SELECT count(*) - %d FROM range(%[1]d) WHERE random() < 2)", rows)
}

// runner returns the one worker process that runs a task.
func (c *cluster) runner(client *client) (position int) {
	position, seen := -1, time.Now()
	eventually(c.t, "one worker runs the task", func() bool {
		var locations []string
		for _, row := range client.query("CALL system.status()").Rows {
			if row[2] != "0" {
				locations = append(locations, row[1])
			}
		}
		for i, worker := range c.workers {
			if slices.Equal(locations, []string{worker.Location}) {
				if position != i {
					position, seen = i, time.Now()
				}
				return time.Since(seen) > 50*time.Millisecond // so it is not a short task before that one
			}
		}
		position = -1
		return false
	})
	return position
}

func TestTaskThatKillsTwoWorkersFailsItsQuery(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 4, spreadOut...)
	client, failed := c.client(), make(chan error)
	go func() {
		_, err := c.client().try("SELECT count(*) FROM orders WHERE id > " + slowly(1e12))
		failed <- err
	}()
	for range 2 {
		c.workers[c.runner(client)].Kill()
	}
	wantError(t, <-failed, "two workers were lost")
	l.agree(client, ordersWithBuyers)
}

func TestWorkerFinishesItsQueriesAfterSIGTERM(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 3, spreadOut...)
	client, done := c.client(), make(chan struct{})
	go func() {
		defer close(done)
		c.client().want("SELECT count(*) FROM orders JOIN buyers USING (buyer) WHERE id > "+slowly(3e8), "119999")
	}()
	leaving, stopped := c.workers[c.runner(client)], make(chan error)
	go func() { stopped <- leaving.Stop() }()
	eventually(t, "new queries go to the others", func() bool { return len(client.workerIDs()) == 2 })
	l.agree(client, ordersWithBuyers)
	<-done
	if check(t, <-stopped); strings.Contains(c.coordinator.Log(), "again") {
		t.Error("some work was done twice")
	}
}

func TestWorkersDropTheRowsOfADeadCoordinator(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := startCluster(t, l, 2, spreadOut...)
	client, failed := c.client(), make(chan error)
	go func() {
		_, err := c.client().try("SELECT count(*) FROM orders JOIN buyers USING (buyer) WHERE id > " + slowly(1e12))
		failed <- err
	}()
	eventually(t, "both workers hold rows", func() bool { return client.total("open_queries") == 2 })
	c.coordinator.Kill()
	if err := <-failed; err == nil {
		t.Error("the query outlived its coordinator")
	}
	c.coordinator = start(t, c.env, "coordinator", l.dir, "--listen", c.coordinator.Address())
	client = c.client()
	eventually(t, "the workers rejoin with nothing running", func() bool {
		return len(client.workerIDs()) == 2 && client.total("open_queries")+client.total("running_tasks") == 0
	})
}

func TestWorkersOutsideReachTheOneInsideACoordinator(t *testing.T) {
	l := newLake(t)
	l.writeOrders()
	c := &cluster{t: t, env: append([]string{secret, "ROOST_STATE=" + t.TempDir()}, spreadOut...)}
	c.coordinator = start(t, c.env, "serve", l.dir)
	c.addWorker()
	client := c.client()
	l.agree(client, ordersWithBuyers)
	for node, bytes := range client.figures("exchange_bytes") {
		if (node == "coordinator") != (bytes == 0) {
			t.Errorf("%s fetched %d bytes", node, bytes)
		}
	}
}
