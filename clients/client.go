// Package clients is a small Go client for Roost. It reads a result from all its
// workers at once, and keeps results so that an unchanged one is not sent again.
// Any Flight SQL driver works as well. It needs no cgo.
package clients

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
)

// DefaultCacheBytes is the default of Options.CacheBytes.
const DefaultCacheBytes = 64 << 20

const (
	plainScheme, tlsScheme = "grpc", "grpc+tls"
	// silenceTime is how long a node may send nothing before it is pinged, and then
	// before it is given up. A frozen worker would otherwise hold its reader for ever.
	silenceTime = 10 * time.Second
	// farewellTime bounds the calls that only free something on the server.
	farewellTime = 2 * time.Second
)

// Options say how to log in, and how much to keep. The zero value suits an open cluster.
type Options struct {
	User, Password string
	// Token is a bearer token, such as an OIDC JWT. It outranks User and Password.
	Token string
	// TLS has the authorities to trust and a client certificate. The default trusts the system's.
	TLS *tls.Config
	// CacheBytes bounds the results that are kept by etag. A negative number keeps none.
	CacheBytes int64
}

// A Client is one session on a cluster. It is safe for concurrent use, but a
// USE or a BEGIN then counts for all its users.
type Client struct {
	tls         *tls.Config
	secure      bool // whether the coordinator is reached by TLS
	session     *session
	kept        *keptResults
	coordinator *flightsql.Client

	mu          sync.Mutex
	connections map[string]*flightsql.Client // by location; nil once closed
}

// Connect logs in at a coordinator, given as grpc://HOST:PORT or grpc+tls://HOST:PORT.
// A bare HOST:PORT uses TLS if options has a configuration for it.
func Connect(ctx context.Context, location string, options Options) (*Client, error) {
	if !strings.Contains(location, "://") {
		scheme := plainScheme
		if options.TLS != nil {
			scheme = tlsScheme
		}
		location = scheme + "://" + location
	}
	c := &Client{
		tls:         options.TLS,
		secure:      strings.HasPrefix(strings.ToLower(location), tlsScheme+"://"),
		session:     newSession(options),
		kept:        newKeptResults(cmp.Or(options.CacheBytes, DefaultCacheBytes)),
		connections: map[string]*flightsql.Client{},
	}
	var err error
	if c.coordinator, err = c.connection(location); err == nil {
		err = c.handshake(ctx)
	}
	if err != nil {
		c.disconnect()
		return nil, fmt.Errorf("connecting to %s: %w", location, plain(err))
	}
	return c, nil
}

// handshake trades the credentials for a session, which comes in the headers.
func (c *Client) handshake(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.coordinator.Client.Handshake(ctx)
	if err != nil {
		return err
	}
	if err := stream.CloseSend(); err != nil {
		return err
	}
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (c *Client) connection(location string) (*flightsql.Client, error) {
	if location == flight.LocationReuseConnection && c.coordinator != nil {
		return c.coordinator, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.connections == nil {
		return nil, errors.New("the client is closed")
	} else if known := c.connections[location]; known != nil {
		return known, nil
	}
	transport := insecure.NewCredentials()
	address, err := url.Parse(location)
	switch {
	case err != nil || address.Port() == "" || address.Scheme != plainScheme && address.Scheme != "grpc+tcp" && address.Scheme != tlsScheme:
		return nil, errors.New("the address should be grpc://HOST:PORT or grpc+tls://HOST:PORT")
	case address.Scheme == tlsScheme:
		transport = credentials.NewTLS(c.tls)
	case c.secure:
		return nil, fmt.Errorf("%s has no TLS, so it is not sent this session's credentials", location)
	}
	connection, err := flightsql.NewClient("passthrough:///"+address.Host, nil, nil,
		grpc.WithTransportCredentials(transport), grpc.WithPerRPCCredentials(c.session), grpc.WithStatsHandler(c.session),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: silenceTime, Timeout: silenceTime}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err == nil {
		c.connections[location] = connection
	}
	return connection, err
}

// Close ends the session, which rolls back a transaction that is still open.
func (c *Client) Close() {
	farewell(context.Background(), func(ctx context.Context) error {
		_, err := c.coordinator.CloseSession(ctx, &flight.CloseSessionRequest{})
		return err
	})
	c.disconnect()
}

func (c *Client) disconnect() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, connection := range c.connections {
		_ = connection.Close() // there is nothing to lose
	}
	c.connections = nil
}

// farewell frees something on the server, even if ctx has ended. What it fails to free expires.
func farewell(ctx context.Context, free func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTime)
	defer cancel()
	_ = free(ctx)
}
