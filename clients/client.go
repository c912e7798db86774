// Package clients is a small Go client for Roost. Any Flight SQL driver works as
// well; this one is what the shell and the demo use.
package clients

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Options are for a cluster that needs a password or uses TLS.
type Options struct {
	User, Password string
	// TLS is used for grpc+tls locations. The default trusts the system's authorities.
	TLS *tls.Config
}

// A Client is a session on one cluster. It is safe for concurrent use.
type Client struct {
	options       Options
	location      string
	authorization []string

	mu          sync.Mutex
	connections map[string]*flightsql.Client // by location
}

// Connect logs in at a coordinator, given as grpc://HOST:PORT, grpc+tls://HOST:PORT or HOST:PORT.
func Connect(ctx context.Context, location string, options Options) (*Client, error) {
	if !strings.Contains(location, "://") {
		location = "grpc://" + location
	}
	c := &Client{options: options, location: location, connections: map[string]*flightsql.Client{}}
	coordinator, err := c.connection(location)
	if err == nil {
		ctx, err = coordinator.Client.AuthenticateBasicToken(metadata.NewOutgoingContext(ctx, nil), options.User, options.Password)
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("connecting to %s: %w", location, plain(err))
	}
	headers, _ := metadata.FromOutgoingContext(ctx)
	for _, token := range headers.Get("authorization") {
		c.authorization = []string{"authorization", token}
	}
	return c, nil
}

// silenceTime is how long a node may send nothing before it is pinged, and then
// before it is given up. A frozen worker would otherwise hold its reader for ever.
const silenceTime = 10 * time.Second

func (c *Client) connection(location string) (*flightsql.Client, error) {
	if location == flight.LocationReuseConnection {
		location = c.location
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.connections[location]; known != nil {
		return known, nil
	}
	address, err := url.Parse(location)
	if err != nil || address.Port() == "" {
		return nil, errors.New("the address should be grpc://HOST:PORT")
	}
	transport := insecure.NewCredentials()
	if address.Scheme == "grpc+tls" {
		transport = credentials.NewTLS(c.options.TLS)
	}
	connection, err := flightsql.NewClient("passthrough:///"+address.Host, nil, nil,
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: silenceTime, Timeout: silenceTime}),
		grpc.WithTransportCredentials(transport), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err == nil {
		c.connections[location] = connection
	}
	return connection, err
}

// Close ends the client's connections.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.connections {
		_ = connection.Close() // there is nothing to lose
	}
	clear(c.connections)
}

// A Sink takes a result: its schema, and then its batches, which are valid only
// during the call unless retained.
type Sink interface {
	Begin(*arrow.Schema) error
	Write(arrow.RecordBatch) error
}

// Discard is a Sink that keeps nothing.
var Discard Sink = discard{}

type discard struct{}

func (discard) Begin(*arrow.Schema) error     { return nil }
func (discard) Write(arrow.RecordBatch) error { return nil }

// Query runs a statement, and reads its result from the workers that hold it. It
// returns nil only if the sink got all of it.
func (c *Client) Query(ctx context.Context, sql string, sink Sink) error {
	return c.run(ctx, sink, func(ctx context.Context, coordinator *flightsql.Client) (*flight.FlightInfo, error) {
		return coordinator.Execute(ctx, sql)
	})
}

// QuerySubstrait is Query for a Substrait plan, in protobuf's binary or JSON form.
func (c *Client) QuerySubstrait(ctx context.Context, plan []byte, sink Sink) error {
	return c.run(ctx, sink, func(ctx context.Context, coordinator *flightsql.Client) (*flight.FlightInfo, error) {
		return coordinator.ExecuteSubstrait(ctx, flightsql.SubstraitPlan{Plan: plan})
	})
}

func (c *Client) run(ctx context.Context, sink Sink, start func(context.Context, *flightsql.Client) (*flight.FlightInfo, error)) error {
	ctx, cancel := context.WithCancel(metadata.AppendToOutgoingContext(ctx, c.authorization...))
	defer cancel()
	coordinator, err := c.connection(c.location)
	if err != nil {
		return err
	}
	info, err := start(ctx, coordinator)
	if err != nil {
		return plain(err)
	}
	schema, err := flight.DeserializeSchema(info.Schema, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	if err := sink.Begin(schema); err != nil {
		return err
	}
	// All are opened first, so that the workers know that they have a reader.
	readers := make([]*flight.Reader, len(info.Endpoint))
	for i, endpoint := range info.Endpoint {
		if readers[i], err = c.open(ctx, endpoint); err != nil {
			return plain(err)
		}
		defer readers[i].Release()
	}
	for _, reader := range readers {
		for reader.Next() {
			if err := sink.Write(reader.RecordBatch()); err != nil {
				return err
			}
		}
		if err := reader.Err(); err != nil {
			return plain(err)
		}
	}
	return nil
}

// open tries an endpoint's locations until one has the result. The coordinator
// can make it again if a worker has lost it.
func (c *Client) open(ctx context.Context, endpoint *flight.FlightEndpoint) (reader *flight.Reader, err error) {
	locations := endpoint.Location
	if len(locations) == 0 {
		locations = []*flight.Location{{Uri: flight.LocationReuseConnection}}
	}
	for _, location := range locations {
		var connection *flightsql.Client
		if connection, err = c.connection(location.Uri); err != nil {
			continue
		}
		if reader, err = connection.DoGet(ctx, endpoint.Ticket); err == nil {
			break
		}
	}
	return reader, err
}

// A ServerError is an error that the cluster reported.
type ServerError struct {
	Code    codes.Code
	Message string
}

func (e *ServerError) Error() string { return e.Message }

// plain strips what gRPC and Arrow put around the server's own words.
func plain(err error) error {
	var fromServer interface{ GRPCStatus() *status.Status }
	if errors.As(err, &fromServer) {
		return &ServerError{fromServer.GRPCStatus().Code(), fromServer.GRPCStatus().Message()}
	}
	return err
}
