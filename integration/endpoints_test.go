package integration

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/metadata"
)

func TestScansComeStraightFromEachWorker(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 9, 5000)
	c := startCluster(t, l, 3)
	client, coordinator := c.client(), dial(t, c.coordinator.Location)

	info := must(coordinator.Execute(t.Context(), "SELECT id, upper(text) FROM t WHERE id % 2 = 0"))
	var locations, workers []string
	for i, endpoint := range info.Endpoint {
		locations, workers = append(locations, endpoint.Location[0].Uri), append(workers, c.workers[i].Location)
		if len(endpoint.Location) != 2 || endpoint.Location[1].Uri != flight.LocationReuseConnection {
			t.Errorf("the locations are %v", endpoint.Location)
		}
	}
	if len(locations) != 3 || !slices.Equal(slices.Sorted(slices.Values(locations)), slices.Sorted(slices.Values(workers))) {
		t.Errorf("the endpoints are at %v, want one at each of three workers", locations)
	}

	l.agree(client, "SELECT id, upper(text) FROM t WHERE id % 2 = 0", "WITH c AS (FROM t) SELECT unnest([id, -id]) FROM (FROM c)")
	for node, bytes := range client.figures("result_bytes") {
		if (node == "coordinator") != (bytes == 0) {
			t.Errorf("%s sent %d result bytes", node, bytes)
		}
	}

	for sql, ordered := range map[string]bool{"FROM t ORDER BY id": true, "SELECT count(*) FROM t": false, "FROM t LIMIT 3": false} {
		if info := must(coordinator.Execute(t.Context(), sql)); len(info.Endpoint) != 1 || info.Ordered != ordered {
			t.Errorf("%s has %d endpoints, ordered = %v", sql, len(info.Endpoint), info.Ordered)
		}
	}
	for i, row := range client.query("SELECT id, id::HUGEINT FROM t ORDER BY id DESC").Rows {
		if number(row[0]) != int64(44999-i) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
}

func TestPlainSQLDescriptors(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 6, 100)
	coordinator := dial(t, serve(t, l.dir, "--workers", "3").location)
	descriptor := &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte("\nSELECT id FROM t")}

	info := must(coordinator.Client.GetFlightInfo(t.Context(), descriptor))
	if rows := len(must(fetch(t.Context(), coordinator, info.Endpoint[0].Ticket)).Rows); len(info.Endpoint) != 1 || rows != 600 {
		t.Errorf("got %d endpoints, and %d rows from the first", len(info.Endpoint), rows)
	}
	ctx := metadata.AppendToOutgoingContext(t.Context(), "roost-endpoints", "all", "cache-control", "no-cache")
	info = must(coordinator.Client.GetFlightInfo(ctx, descriptor))
	var about map[string]any
	check(t, json.Unmarshal(info.AppMetadata, &about))
	if len(info.Endpoint) != 3 || about["cache"] != "bypass" || about["query_id"] == "" {
		t.Errorf("got %d endpoints and %s", len(info.Endpoint), info.AppMetadata)
	}
}

// A door forwards connections to a worker, until it is shut to all but the coordinator's.
type door struct {
	net.Listener
	target atomic.Value
	shut   atomic.Bool
}

func openDoor(t *testing.T) *door {
	d := &door{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for in, err := d.Accept(); err == nil; in, err = d.Accept() {
			out, err := net.Dial("tcp", d.target.Load().(string))
			if err != nil || d.shut.Load() {
				in.Close()
				continue
			}
			forwarding.Go(func() { _, _ = io.Copy(in, out); in.Close() })
			forwarding.Go(func() { _, _ = io.Copy(out, in); out.Close() })
		}
	})
	t.Cleanup(func() { d.Close(); forwarding.Wait() })
	return d
}

// hideWorkers adds three workers that the coordinator can reach but clients cannot.
func hideWorkers(t *testing.T, c *cluster) {
	for range 3 {
		d, port := openDoor(t), must(net.Listen("tcp", "127.0.0.1:0"))
		d.target.Store(port.Addr().String())
		port.Close()
		c.addWorker("--listen", port.Addr().String(), "--advertise", d.Addr().String())
		d.shut.Store(true)
	}
}

func TestOnlyTheCoordinatorIsReachable(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 6, 20000)
	c := startCluster(t, l, 0)
	hideWorkers(t, c)
	client := c.client()
	l.agree(client, "FROM t")
	if relayed := client.figures("result_bytes")["coordinator"]; relayed < 120000*32 {
		t.Errorf("the coordinator relayed only %d bytes", relayed)
	}
	out, err := roost(t, nil, "sql", "--server", c.coordinator.Location, "-c", "SELECT id FROM t WHERE id % 20000 = 0")
	if err != nil || !strings.Contains(out, "(6 rows)") {
		t.Errorf("the shell printed %q, %v", out, err)
	}
}

func TestProxyAndLoneWorkerNameNoAddress(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 4, 100)
	for endpoints, client := range map[int]*client{1: serve(t, l.dir), 2: startCluster(t, l, 2, "ROOST_PROXY=true").client()} {
		info := must(dial(t, client.location).Execute(t.Context(), "FROM t"))
		if len(info.Endpoint) != endpoints || slices.ContainsFunc(info.Endpoint, func(e *flight.FlightEndpoint) bool { return len(e.Location) > 0 }) {
			t.Errorf("the endpoints are %v", info.Endpoint)
		}
		l.agree(client, "FROM t")
	}
}

// bigQuery is about 130 MB from a lake of 9 files with 20,000 rows each.
const bigQuery = "SELECT id, repeat(text, 22) AS text FROM t"

func TestResultTenTimesTheSpool(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 9, 20000)
	client := startCluster(t, l, 3, "ROOST_SPOOL_SIZE=4MB").client()
	reader := must(client.open(t.Context(), bigQuery))
	defer reader.Release()
	// Unread streams fill their spools and wait, and others still get through.
	eventually(t, "the workers wait for the reader", func() bool { return client.total("running_tasks") == 0 })
	if held := client.total("spool_bytes"); held == 0 || held > 3*4e6 {
		t.Errorf("the spools hold %d bytes", held)
	}
	client.want("SELECT count(*) FROM t", "180000")

	var sum, bytes int64
	for reader.Next() {
		for _, id := range reader.RecordBatch().Column(0).(*array.Int64).Int64Values() {
			sum += id
		}
		bytes += int64(len(reader.RecordBatch().Column(1).(*array.String).ValueBytes()))
	}
	check(t, reader.Err())
	if sum != 180000*179999/2 || bytes != 180000*22*32 {
		t.Errorf("the ids sum to %d, and the text has %d bytes", sum, bytes)
	}
}

func TestBatchesAreLimitedByBytes(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 1, 3000)
	client := serve(t, l.dir)
	// ADBC refuses a message above 16 MiB, and the bare client one above 4 MiB.
	const wide = `SELECT id, repeat(text, 600) AS text, [id, NULL] AS list, {'a': id, 'b': [text]} AS struct, MAP {id: text} AS map,
		array_value(id, 1) AS fixed, CASE WHEN id % 3 = 0 THEN id::UNION(n BIGINT, s VARCHAR) ELSE text::UNION(n BIGINT, s VARCHAR) END AS either,
		nullif(id % 2, 0) = 1 AS flag FROM t`
	l.agree(client, wide, strings.Replace(wide, "600", "1", 1)+" WHERE id % 7 = 0")
	coordinator := dial(t, client.location)
	if rows := len(must(fetch(t.Context(), coordinator, must(coordinator.Execute(t.Context(), wide)).Endpoint[0].Ticket)).Rows); rows != 3000 {
		t.Errorf("got %d rows", rows)
	}
}

const endless = "SELECT count(*) FROM range(1000000000000) WHERE hash(range) = 1"

func TestAbandonedStreamStopsTheWork(t *testing.T) {
	client := serve(t, t.TempDir())
	coordinator := dial(t, client.location)
	ctx, abandon := context.WithCancel(t.Context())
	// DoGet returns once it has the schema, which must not wait for a row.
	reader := must(coordinator.DoGet(ctx, must(coordinator.Execute(ctx, endless)).Endpoint[0].Ticket))
	defer reader.Release()
	if running := client.total("running_tasks"); running != 1 {
		t.Errorf("%d tasks are running", running)
	}
	abandon()
	eventually(t, "the task stops", func() bool { return client.total("running_tasks") == 0 })
}

func TestLimitStopsTheWork(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 30, 3000)
	l.settle()
	client := serve(t, l.dir, "--threads", "1").withoutReuse()
	client.want("SELECT range FROM range(1000000000000) LIMIT 2", "0;1")
	// Reading the last file would raise the error.
	client.want("SELECT CASE WHEN file < 29 THEN id ELSE error('read too far') END FROM t LIMIT 2", "0;1")
	if pending := client.total("pending_fills") + client.total("cache_segments"); pending != 0 {
		t.Error("a glance at the table made it be cached")
	}
	// Tools add a LIMIT to everything. One that is not reached saved no reading.
	const lookup = "SELECT id FROM t WHERE text = md5('7') LIMIT 200"
	client.want(lookup, "7")
	client.awaitFills()
	if cache, source := client.reads(func() { client.want(lookup, "7") }); cache == 0 || source != 0 {
		t.Errorf("the lookup read %d splits from the cache and %d from the source", cache, source)
	}
}

func TestNoShortResults(t *testing.T) {
	l := newLake(t)
	l.numbered("t", 9, 20000)
	c := startCluster(t, l, 1, "ROOST_SPOOL_SIZE=4MB")
	client := c.client()
	client.refuses("SELECT CASE WHEN range < 3000000 THEN range ELSE error('late failure') END FROM range(4000000)", "late failure")

	for _, disturb := range []struct {
		do   func()
		want string
	}{
		{func() { l.write("t/part-000.parquet", "SELECT 1::BIGINT AS id, 0 AS file, 'x' AS text") }, "changed while it was being read"},
		{c.workers[0].Kill, "Unavailable"},
	} {
		reader := must(client.open(t.Context(), bigQuery))
		reader.Next()
		disturb.do()
		for reader.Next() {
			continue
		}
		wantError(t, reader.Err(), disturb.want)
		reader.Release()
	}
}

func TestOverTwentyLocations(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 48, 3000)
	client := serve(t, l.dir, "--workers", "24", "--threads", "1", "--cache-size", "0", "--spool-size", "4MB").withoutReuse()
	if endpoints := len(must(dial(t, client.location).Execute(t.Context(), "FROM t")).Endpoint); endpoints != 24 {
		t.Fatalf("there are %d endpoints", endpoints)
	}
	stalled := must(client.open(t.Context(), "SELECT unnest(range(id, id + 150)) FROM t"))
	defer stalled.Release()
	eventually(t, "the workers wait for the reader", func() bool { return client.total("result_bytes") > 24e6 && client.total("running_tasks") == 0 })
	l.agree(client, "SELECT id FROM t WHERE id % 3000 = 0")
	var rows int64
	for stalled.Next() {
		rows += stalled.RecordBatch().NumRows()
	}
	if check(t, stalled.Err()); rows != 48*3000*150 {
		t.Errorf("got %d rows", rows)
	}
}
