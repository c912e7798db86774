package integration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	adbcflightsql "github.com/apache/arrow-adbc/go/adbc/driver/flightsql"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/answer"
	"github.com/roost-sql/roost/internal/process"
)

const secret = "ROOST_CLUSTER_SECRET=only-for-tests"

// start runs a server on a free loopback port until the test ends.
func start(t testing.TB, env []string, args ...string) *process.Server {
	t.Helper()
	server, err := process.Start(append([]string{"ROOST_LISTEN=127.0.0.1:0"}, env...), binary, args...)
	check(t, err)
	t.Cleanup(func() {
		server.Kill()
		if t.Failed() {
			t.Logf("log of roost %s:\n%s", args[0], server.Log())
		}
	})
	return server
}

// roost runs a command to its end.
func roost(t testing.TB, env []string, args ...string) (string, error) {
	env = append([]string{"ROOST_STATE=" + t.TempDir(), "ROOST_LISTEN=127.0.0.1:0"}, env...)
	out, err := process.Command(t.Context(), env, binary, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return string(out), err
}

func serve(t testing.TB, args ...string) *client {
	t.Helper()
	return connect(t, start(t, []string{"ROOST_STATE=" + t.TempDir()}, append([]string{"serve"}, args...)...).Location, nil)
}

// A cluster is a coordinator and workers, each a process.
type cluster struct {
	t           testing.TB
	state, lake string
	env         []string
	coordinator *process.Server
	workers     []*process.Server
}

// startCluster gives env to every process.
func startCluster(t testing.TB, l *lake, workers int, env ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, state: t.TempDir(), lake: l.dir}
	c.env = append([]string{secret, "ROOST_STATE=" + c.state}, env...)
	c.coordinator = start(t, c.env, "coordinator", l.dir)
	for range workers {
		c.addWorker()
	}
	return c
}

func (c *cluster) addWorker(flags ...string) {
	c.t.Helper()
	c.workers = append(c.workers, start(c.t, c.env, append([]string{"worker", "--join", c.coordinator.Address()}, flags...)...))
}

func (c *cluster) client() *client { return connect(c.t, c.coordinator.Location, nil) }

// restart kills every process, and starts as many on the same state.
func (c *cluster) restart() {
	workers := c.workers
	for _, server := range append(workers, c.coordinator) {
		server.Kill()
	}
	c.coordinator, c.workers = start(c.t, c.env, "coordinator", c.lake), nil
	for range workers {
		c.addWorker()
	}
}

// A client is Go ADBC with its default options.
type client struct {
	t        testing.TB
	location string
	adbc.Connection
}

func connect(t testing.TB, location string, options map[string]string) *client {
	t.Helper()
	c, err := tryConnect(t, location, options)
	check(t, err)
	return c
}

func tryConnect(t testing.TB, location string, options map[string]string) (*client, error) {
	all := map[string]string{adbc.OptionKeyURI: location}
	maps.Copy(all, options)
	database := must(adbcflightsql.NewDriver(memory.DefaultAllocator).NewDatabase(all))
	t.Cleanup(func() { database.Close() })
	connection, err := database.Open(t.Context())
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { connection.Close() })
	return &client{t, location, connection}, nil
}

// withoutReuse makes every later query do all its work, for tests that look at that.
func (c *client) withoutReuse() *client {
	check(c.t, c.Connection.(adbc.PostInitOptions).SetOption(adbcflightsql.OptionRPCCallHeaderPrefix+"cache-control", "no-cache"))
	return c
}

// open starts a query.
func (c *client) open(ctx context.Context, sql string) (array.RecordReader, error) {
	return c.begin(ctx, func(s adbc.Statement) error { return s.SetSqlQuery(sql) }, nil)
}

func (c *client) begin(ctx context.Context, set func(adbc.Statement) error, parameters arrow.RecordBatch) (array.RecordReader, error) {
	statement := must(c.NewStatement())
	defer statement.Close()
	err := set(statement)
	if err == nil && parameters != nil {
		if err = statement.Prepare(ctx); err == nil {
			err = statement.Bind(ctx, parameters)
		}
	}
	if err != nil {
		return nil, err
	}
	reader, _, err := statement.ExecuteQuery(ctx)
	return reader, err
}

func (c *client) try(sql string) (*answer.Answer, error) { return c.tryWith(sql, nil) }

func (c *client) tryWith(sql string, parameters arrow.RecordBatch) (*answer.Answer, error) {
	return c.collect(func(s adbc.Statement) error { return s.SetSqlQuery(sql) }, parameters)
}

func (c *client) tryPlan(plan []byte, parameters arrow.RecordBatch) (*answer.Answer, error) {
	return c.collect(func(s adbc.Statement) error { return s.SetSubstraitPlan(plan) }, parameters)
}

func (c *client) collect(set func(adbc.Statement) error, parameters arrow.RecordBatch) (*answer.Answer, error) {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	reader, err := c.begin(ctx, set, parameters)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return answer.Read(reader)
}

func (c *client) query(sql string) *answer.Answer {
	c.t.Helper()
	a, err := c.try(sql)
	if err != nil {
		c.t.Fatalf("%.200s\n%v", sql, err)
	}
	return a
}

// want checks a result against rows written as "a,b;c,d".
func (c *client) want(sql, rows string) {
	c.t.Helper()
	if got := textOf(c.query(sql)); got != rows {
		c.t.Errorf("%.200s\ngot  %.400s\nwant %s", sql, got, rows)
	}
}

func textOf(a *answer.Answer) string {
	rows := make([]string, len(a.Rows))
	for i, row := range a.Rows {
		rows[i] = strings.ReplaceAll(strings.Join(row, ","), answer.Null, "NULL")
	}
	return strings.Join(rows, ";")
}

func (c *client) refuses(sql string, parts ...string) {
	c.t.Helper()
	_, err := c.try(sql)
	if err == nil {
		c.t.Errorf("%.200s was not refused", sql)
		return
	}
	wantError(c.t, err, parts...)
}

// explain returns the text of EXPLAIN, or of EXPLAIN ANALYZE if sql starts with ANALYZE.
func (c *client) explain(sql string) string {
	c.t.Helper()
	var text strings.Builder
	for _, row := range c.query("EXPLAIN " + sql).Rows {
		text.WriteString(row[0] + "\n")
	}
	return text.String()
}

// tierOf returns the word after "Tier:".
func tierOf(plan string) string { return strings.TrimSuffix(strings.Fields(plan)[1], ",") }

// figures returns a column of system.status() by node.
func (c *client) figures(column string) map[string]int64 {
	c.t.Helper()
	status := c.query("CALL system.status()")
	byNode := map[string]int64{}
	for _, row := range status.Rows {
		byNode[row[0]] = number(row[status.Schema.FieldIndices(column)[0]])
	}
	return byNode
}

func (c *client) total(column string) (sum int64) {
	c.t.Helper()
	for _, figure := range c.figures(column) {
		sum += figure
	}
	return sum
}

func (c *client) workerIDs() []string {
	c.t.Helper()
	ids := c.figures("result_bytes")
	delete(ids, "coordinator")
	return slices.Sorted(maps.Keys(ids))
}

// reads returns how many splits do took from the cache and from the source.
func (c *client) reads(do func()) (cache, source int64) {
	c.t.Helper()
	cache, source = c.total("splits_from_cache"), c.total("splits_from_source")
	do()
	return c.total("splits_from_cache") - cache, c.total("splits_from_source") - source
}

func (c *client) wantReads(sql string, cache, source int64) {
	c.t.Helper()
	if gotCache, gotSource := c.reads(func() { c.query(sql) }); gotCache != cache || gotSource != source {
		c.t.Errorf("%s read %d splits from the cache and %d from the source, want %d and %d", sql, gotCache, gotSource, cache, source)
	}
}

func (c *client) awaitFills() {
	c.t.Helper()
	eventually(c.t, "the cache is filled", func() bool { return c.total("pending_fills") == 0 })
}

// dial returns a bare Flight SQL client, for looking at endpoints and tickets.
func dial(t testing.TB, location string) *flightsql.Client {
	c := must(flightsql.NewClient(strings.TrimPrefix(location, "grpc://"), nil, nil, grpc.WithTransportCredentials(insecure.NewCredentials())))
	t.Cleanup(func() { c.Close() })
	return c
}

func fetch(ctx context.Context, c *flightsql.Client, ticket *flight.Ticket) (*answer.Answer, error) {
	reader, err := c.DoGet(ctx, ticket)
	if err != nil {
		return nil, err
	}
	defer reader.Release()
	return answer.Read(reader)
}

// placement returns the location that serves each value of t.file.
func placement(t testing.TB, coordinator *flightsql.Client) map[string]string {
	where := map[string]string{}
	for _, endpoint := range must(coordinator.Execute(metadata.AppendToOutgoingContext(t.Context(), "cache-control", "no-cache"), "SELECT file FROM t")).Endpoint {
		for _, row := range must(fetch(t.Context(), coordinator, endpoint.Ticket)).Rows {
			where[row[0]] = endpoint.Location[0].Uri
		}
	}
	return where
}
