package integration

import (
	"context"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/answer"
)

// A poller is a bare client that polls.
type poller struct {
	*flightsql.Client
	t *testing.T
}

// until polls on until a report is enough, and checks what must hold from one report to the next.
func (p poller) until(report *flight.PollInfo, enough func(*flight.PollInfo) bool) *flight.PollInfo {
	p.t.Helper()
	eventually(p.t, "a poll's report is as wanted", func() bool {
		if enough(report) {
			return true
		} else if isComplete(report) {
			p.t.Fatalf("the poll ended with %v", report)
		}
		next := must(p.Client.Client.PollFlightInfo(p.t.Context(), report.FlightDescriptor))
		if next.GetProgress() < report.GetProgress() || len(next.Info.Endpoint) < len(report.Info.Endpoint) ||
			isComplete(next) != (next.GetProgress() == 1) || !report.ExpirationTime.AsTime().After(time.Now()) {
			p.t.Errorf("%v was followed by %v", report, next)
		}
		report = next
		return false
	})
	return report
}

func isComplete(report *flight.PollInfo) bool { return report.FlightDescriptor == nil }

func (p poller) begin(sql string) *flight.PollInfo {
	return must(p.ExecutePoll(p.t.Context(), sql, nil))
}

func (p poller) rows(info *flight.FlightInfo) *answer.Answer {
	all := &answer.Answer{}
	for _, endpoint := range info.Endpoint {
		all.Rows = append(all.Rows, must(fetch(p.t.Context(), p.Client, endpoint.Ticket)).Rows...)
	}
	return all
}

func (p poller) cancel(ctx context.Context, info *flight.FlightInfo) (flight.CancelStatus, error) {
	result, err := p.CancelFlightInfo(ctx, &flight.CancelFlightInfoRequest{Info: info})
	return result.GetStatus(), err
}

func (p poller) wantCancel(info *flight.FlightInfo, want flight.CancelStatus) {
	p.t.Helper()
	if got, err := p.cancel(p.t.Context(), info); got != want {
		p.t.Errorf("cancelling gave %v, %v; want %v", got, err, want)
	}
}

// slowAggregate gets through the rows of table t slowly, and at an even pace.
const slowAggregate = "SELECT max(hash(n))::VARCHAR AS top FROM (SELECT unnest(range(m, m + 100)) AS n FROM (SELECT unnest(range(id, id + 150)) AS m FROM t))"

func TestPollingAndCancelling(t *testing.T) {
	t.Parallel()
	l := newLake(t)
	l.numbered("t", 9, 20000)
	l.settle()
	c := startCluster(t, l, 3, "ROOST_SPOOL_SIZE=4MB", "ROOST_THREADS=1", "ROOST_DIVIDE_SIZE=0")
	observer, bare := c.client(), dial(t, c.coordinator.Location)
	awaitIdle := func(t *testing.T) {
		t.Helper()
		eventually(t, "the work stops", func() bool { return observer.total("running_tasks")+observer.total("queued_tasks") == 0 })
	}

	t.Run("a quick query needs one poll, whatever its descriptor", func(t *testing.T) {
		p, ctx := poller{bare, t}, t.Context()
		prepared := must(p.Prepare(ctx, "SELECT ? + 1"))
		prepared.SetParameters(row(arrow.PrimitiveTypes.Int64, "6"))
		plan := flightsql.SubstraitPlan{Plan: []byte(`{"relations": [{"root": {"names": ["n"], "input": {"read": {
			"baseSchema": {"names": ["n"], "struct": {"types": [{"i32": {"nullability": "NULLABILITY_REQUIRED"}}]}},
			"virtualTable": {"expressions": [{"fields": [{"literal": {"i32": 7}}]}]}}}}}]}`)}
		for name, begin := range map[string]func() (*flight.PollInfo, error){
			"SQL":       func() (*flight.PollInfo, error) { return p.ExecutePoll(ctx, "SELECT 7", nil) },
			"prepared":  func() (*flight.PollInfo, error) { return prepared.ExecutePoll(ctx, nil) },
			"Substrait": func() (*flight.PollInfo, error) { return p.ExecuteSubstraitPoll(ctx, plan, nil) },
			"plain SQL": func() (*flight.PollInfo, error) {
				return bare.Client.PollFlightInfo(ctx, &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte("SELECT 7")})
			},
		} {
			var report *flight.PollInfo
			// A busy machine can make any query slow.
			eventually(t, name+" is complete at once", func() bool { report = must(begin()); return isComplete(report) })
			if got := textOf(p.rows(report.Info)); got != "7" || report.GetProgress() != 1 {
				t.Errorf("%s gave %q and %v", name, got, report)
			}
		}
	})

	t.Run("progress rises until the statement is cancelled", func(t *testing.T) {
		p := poller{bare, t}
		for sql, hasEndpoints := range map[string]bool{
			"SELECT count(*) FROM range(100000000000) WHERE hash(range) = 1": true,
			slowAggregate:                            false,
			"CREATE TABLE never AS " + slowAggregate: false,
		} {
			first := p.until(p.begin(sql), func(r *flight.PollInfo) bool { return r.GetProgress() > 0 })
			second := p.until(first, func(r *flight.PollInfo) bool { return r.GetProgress() > first.GetProgress() })
			if second.GetProgress() > 0.9 || len(second.Info.Endpoint) > 0 != hasEndpoints {
				t.Errorf("%s: got %v", sql, second)
			}
			p.wantCancel(first.Info, flight.CancelStatusCancelled)
			_, err := bare.Client.PollFlightInfo(t.Context(), second.FlightDescriptor)
			wantError(t, err, "Canceled")
			awaitIdle(t)
		}
		observer.refuses("FROM never", "not found")
	})

	t.Run("a result above the spool can be read after the poll", func(t *testing.T) {
		p := poller{bare, t}
		if rows := len(p.rows(p.until(p.begin(bigQuery), isComplete).Info).Rows); rows != 180000 {
			t.Errorf("got %d rows", rows)
		}
	})

	t.Run("a failure is the poll's error", func(t *testing.T) {
		report, err := bare.ExecutePoll(t.Context(), "SELECT error('late ' || count(*)) FROM range(1000)", nil)
		for err == nil && !isComplete(report) {
			report, err = bare.Client.PollFlightInfo(t.Context(), report.FlightDescriptor)
		}
		wantError(t, err, "late 1000")
	})

	t.Run("a change is made once", func(t *testing.T) {
		p := poller{bare, t}
		observer.query("CREATE TABLE once (n BIGINT)")
		// With the workers frozen, it cannot end within the first poll.
		signal := func(s syscall.Signal) {
			for _, worker := range c.workers {
				check(t, worker.Signal(s))
			}
		}
		signal(syscall.SIGSTOP)
		first := p.begin("INSERT INTO once SELECT id FROM t WHERE id < 5")
		signal(syscall.SIGCONT)
		for range 2 {
			if last := p.until(first, isComplete); isComplete(first) || textOf(p.rows(last.Info)) != "5" {
				t.Errorf("%v ended with %v", first, last)
			}
			p.wantCancel(first.Info, flight.CancelStatusNotCancellable)
		}
		observer.want("SELECT count(*) FROM once", "5")
	})

	t.Run("leaving the first poll cancels", func(t *testing.T) {
		ctx, leave := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer leave()
		_, err := bare.ExecutePoll(ctx, endless, nil)
		wantError(t, err, "DeadlineExceeded")
		began := time.Now()
		if awaitIdle(t); time.Since(began) > 15*time.Second {
			t.Error("the query ran until it expired")
		}
	})

	t.Run("cancelling ends a stream at its worker", func(t *testing.T) {
		info := must(bare.Execute(t.Context(), endless))
		reader := must(dial(t, info.Endpoint[0].Location[0].Uri).DoGet(t.Context(), info.Endpoint[0].Ticket))
		defer reader.Release()
		if result := must(bare.CancelQuery(t.Context(), info)); result != flightsql.CancelResultCancelled { //nolint:staticcheck // older clients send it
			t.Errorf("CancelQuery gave %v", result)
		}
		_, err := answer.Read(reader)
		wantError(t, err, "cancelled")
		_, err = fetch(t.Context(), bare, info.Endpoint[0].Ticket)
		wantError(t, err, "cancelled")
		awaitIdle(t)
	})

	t.Run("an endpoint is renewed until it is read", func(t *testing.T) {
		old := must(bare.Execute(t.Context(), "SELECT 7")).Endpoint[0]
		renew := func() (*flight.FlightEndpoint, error) {
			return bare.RenewFlightEndpoint(t.Context(), &flight.RenewFlightEndpointRequest{Endpoint: old})
		}
		var renewed *flight.FlightEndpoint
		eventually(t, "the endpoint lasts longer", func() bool {
			renewed = must(renew())
			return renewed.ExpirationTime.AsTime().After(old.ExpirationTime.AsTime())
		})
		if got := textOf(must(fetch(t.Context(), dial(t, renewed.Location[0].Uri), renewed.Ticket))); got != "7" || slices.Equal(old.Ticket.Ticket, renewed.Ticket.Ticket) {
			t.Errorf("got %q from %v", got, renewed)
		}
		_, err := renew()
		wantError(t, err, "read already")
	})

	t.Run("only its owner polls, cancels or renews", func(t *testing.T) {
		p := poller{bare, t}
		report := p.until(p.begin(endless), func(r *flight.PollInfo) bool { return len(r.Info.Endpoint) > 0 })
		other := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Basic Ym9iOg==") // bob
		_, err := bare.Client.PollFlightInfo(other, report.FlightDescriptor)
		wantError(t, err, "no such query")
		_, err = p.cancel(other, &flight.FlightInfo{FlightDescriptor: report.FlightDescriptor})
		wantError(t, err, "no such query")
		_, err = p.cancel(other, report.Info)
		wantError(t, err, "another user's")
		_, err = bare.RenewFlightEndpoint(other, &flight.RenewFlightEndpointRequest{Endpoint: report.Info.Endpoint[0]})
		wantError(t, err, "another user's")
		must(bare.Client.PollFlightInfo(t.Context(), report.FlightDescriptor))
		p.wantCancel(report.Info, flight.CancelStatusCancelled)
	})

	t.Run("ADBC takes partitions incrementally", func(t *testing.T) {
		statement := must(observer.NewStatement())
		defer statement.Close()
		check(t, statement.SetOption(adbc.OptionKeyIncremental, adbc.OptionValueEnabled))
		check(t, statement.SetSqlQuery("SELECT id FROM t WHERE levenshtein(text, repeat(id::VARCHAR, 20)) > 0"))
		rows := 0
		for more := true; more; {
			_, partitions, _, err := statement.ExecutePartitions(t.Context())
			check(t, err)
			more = partitions.NumPartitions > 0
			for _, partition := range partitions.PartitionIDs {
				reader := must(observer.ReadPartition(t.Context(), partition))
				rows += len(must(answer.Read(reader)).Rows)
				reader.Release()
			}
		}
		if rows != 180000 {
			t.Errorf("got %d rows", rows)
		}
	})
}
