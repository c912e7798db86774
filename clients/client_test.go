package clients

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// These tests need a server that misbehaves, or lays out results as Roost does not. Those on real clusters are in integration.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var numbers = arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64}}, nil)

// A scripted server gives every statement the same endpoints.
type scripted struct {
	flight.BaseFlightServer
	endpoints []*flight.FlightEndpoint
	ordered   bool
	onInfo    func(context.Context) error
	get       func(ctx context.Context, ticket string, send func(...int64) error) error
	gets      atomic.Int64
}

func (*scripted) Handshake(flight.FlightService_HandshakeServer) error { return nil }

func (s *scripted) GetFlightInfo(ctx context.Context, _ *flight.FlightDescriptor) (_ *flight.FlightInfo, err error) {
	if s.onInfo != nil {
		err = s.onInfo(ctx)
	}
	return &flight.FlightInfo{Schema: flight.SerializeSchema(numbers, memory.DefaultAllocator), Endpoint: s.endpoints, Ordered: s.ordered}, err
}

func (s *scripted) DoGet(ticket *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	s.gets.Add(1)
	writer := flight.NewRecordWriter(stream, ipc.WithSchema(numbers))
	defer writer.Close()
	return s.get(stream.Context(), string(ticket.Ticket), func(values ...int64) error {
		column := array.NewInt64Builder(memory.DefaultAllocator)
		column.AppendValues(values, nil)
		return writer.Write(array.NewRecordBatch(numbers, []arrow.Array{column.NewArray()}, int64(len(values))))
	})
}

func listen(t *testing.T, s flight.FlightServer, options ...grpc.ServerOption) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(options...)
	flight.RegisterFlightServiceServer(server, s)
	go server.Serve(listener) //nolint:errcheck // the test's calls would fail
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func endpointAt(ticket string, locations ...string) *flight.FlightEndpoint {
	endpoint := &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: []byte(ticket)}}
	for _, location := range locations {
		endpoint.Location = append(endpoint.Location, &flight.Location{Uri: location})
	}
	return endpoint
}

func connect(t *testing.T, location string, options Options) *Client {
	c, err := Connect(t.Context(), location, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// readAll calls each of after once a batch has come.
func readAll(t *testing.T, c *Client, after ...func()) (values []int64, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	result, err := c.Query(ctx, "any")
	if err != nil {
		return nil, err
	}
	defer result.Release()
	for i := 0; result.Next(); i++ {
		if values = append(values, result.RecordBatch().Column(0).(*array.Int64).Values()...); i < len(after) {
			after[i]()
		}
	}
	return values, result.Err()
}

func TestALateEndpointIsWaitedForOnlyIfOrdered(t *testing.T) {
	for ordered, want := range map[bool][]int64{true: {1, 2}, false: {2, 1}} {
		released := make(chan struct{})
		s := &scripted{ordered: ordered, endpoints: []*flight.FlightEndpoint{endpointAt("late"), endpointAt("early")}}
		s.get = func(ctx context.Context, ticket string, send func(...int64) error) error {
			if ticket == "early" {
				if ordered {
					defer close(released)
				}
				return send(2)
			}
			select {
			case <-released:
			case <-ctx.Done():
			}
			return send(1)
		}
		got, err := readAll(t, connect(t, listen(t, s), Options{}), func() {
			if !ordered {
				close(released)
			}
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("ordered = %v gave %v, %v", ordered, got, err)
		}
	}
}

func TestAnotherLocationIsTriedOnlyBeforeTheFirstBatch(t *testing.T) {
	for _, begun := range []bool{false, true} {
		worker := &scripted{get: func(_ context.Context, _ string, send func(...int64) error) error {
			if begun {
				_ = send(1)
			}
			return status.Error(codes.Unavailable, "going down")
		}}
		coordinator := &scripted{
			endpoints: []*flight.FlightEndpoint{endpointAt("", "grpc://"+listen(t, worker), flight.LocationReuseConnection)},
			get:       func(_ context.Context, _ string, send func(...int64) error) error { return send(1, 2) },
		}
		got, err := readAll(t, connect(t, listen(t, coordinator), Options{}))
		if begun && (status.Code(err) != codes.Unavailable || coordinator.gets.Load() > 0) || !begun && (err != nil || !slices.Equal(got, []int64{1, 2})) {
			t.Errorf("begun = %v gave %v, %v", begun, got, err)
		}
	}
}

func TestCredentialsStayOffPlaintext(t *testing.T) {
	// httptest has a certificate for loopback.
	web := httptest.NewTLSServer(nil)
	web.Close()
	trusted := x509.NewCertPool()
	trusted.AddCert(web.Certificate())

	rows := func(_ context.Context, _ string, send func(...int64) error) error { return send(7) }
	worker := &scripted{get: rows}
	exposed := "grpc://" + listen(t, worker)
	read := func(locations ...string) ([]int64, error) {
		coordinator := &scripted{get: rows, endpoints: []*flight.FlightEndpoint{endpointAt("", locations...)}}
		address := listen(t, coordinator, grpc.Creds(credentials.NewServerTLSFromCert(&web.TLS.Certificates[0])))
		return readAll(t, connect(t, address, Options{Token: "secret", TLS: &tls.Config{RootCAs: trusted}}))
	}
	if got, err := read(exposed, flight.LocationReuseConnection); err != nil || !slices.Equal(got, []int64{7}) {
		t.Errorf("with a fallback: %v, %v", got, err)
	}
	if _, err := read(exposed); err == nil || !strings.Contains(err.Error(), "has no TLS") {
		t.Errorf("with no fallback: %v", err)
	}
	if worker.gets.Load() > 0 {
		t.Error("the plaintext worker was called")
	}
}

func TestTheSessionIsAdoptedFromAnyReply(t *testing.T) {
	carried := make(chan string, 3)
	renew := func(ctx context.Context, name string) error {
		return grpc.SetHeader(ctx, metadata.Pairs("authorization", "Bearer "+name, "set-cookie", "s="+name+"; Path=/"))
	}
	s := &scripted{endpoints: []*flight.FlightEndpoint{endpointAt("")}}
	s.get = func(ctx context.Context, _ string, _ func(...int64) error) error { return renew(ctx, "stream") }
	s.onInfo = func(ctx context.Context) error {
		headers, _ := metadata.FromIncomingContext(ctx)
		if carried <- strings.Join(slices.Concat(headers["authorization"], headers["cookie"]), " "); len(carried) == 1 {
			return errors.Join(renew(ctx, "failure"), errors.New("failed"))
		}
		return nil
	}
	c := connect(t, listen(t, s), Options{Token: "first"})
	for range cap(carried) {
		_, _ = readAll(t, c)
	}
	for _, want := range []string{"Bearer first", "Bearer failure s=failure", "Bearer stream s=stream"} {
		if got := <-carried; got != want {
			t.Errorf("a call carried %q, want %q", got, want)
		}
	}
}

// A committing server finishes its statement just as the client gives up.
type committing struct {
	scripted
	giveUp func()
}

func (c *committing) PollFlightInfo(context.Context, *flight.FlightDescriptor) (*flight.PollInfo, error) {
	c.giveUp()
	return &flight.PollInfo{Info: &flight.FlightInfo{}}, nil
}

func (*committing) DoAction(_ *flight.Action, stream flight.FlightService_DoActionServer) error {
	body, err := proto.Marshal(&flight.CancelFlightInfoResult{Status: flight.CancelStatusNotCancellable})
	return errors.Join(err, stream.Send(&flight.Result{Body: body}))
}

func TestACancellationThatCameTooLateSaysSo(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := connect(t, listen(t, &committing{giveUp: cancel}), Options{})
	if _, err := c.Run(ctx, Request{SQL: "any", Progress: func(float64) {}}); !errors.Is(err, ErrTooLate) {
		t.Errorf("got %v", err)
	}
}

func TestASlowReaderHoldsTheServerBack(t *testing.T) {
	const batchValues, windowBatches = 1 << 17, 48 // a MiB each; gRPC's own window grows to 16
	var sent atomic.Int64
	stopped := make(chan struct{})
	s := &scripted{endpoints: []*flight.FlightEndpoint{endpointAt("")}}
	s.get = func(_ context.Context, _ string, send func(...int64) error) error {
		defer close(stopped)
		for send(make([]int64, batchValues)...) == nil {
			sent.Add(1)
		}
		return nil
	}
	result, err := connect(t, listen(t, s), Options{}).Query(t.Context(), "endless")
	if err != nil {
		t.Fatal(err)
	}
	pace := time.NewTicker(10 * time.Millisecond)
	defer pace.Stop()
	for read := range int64(60) {
		if <-pace.C; !result.Next() || sent.Load()-read > windowBatches {
			t.Errorf("%d batches were sent and %d read: %v", sent.Load(), read, result.Err())
			break
		}
	}
	result.Release()
	<-stopped
	if result.Next() || result.Err() == nil {
		t.Error("a released result looks complete")
	}
}
