// Package metastore is a client for the few Thrift calls of a Hive metastore that Roost needs. It knows nothing of files or types.
package metastore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"time"

	"github.com/apache/thrift/lib/go/thrift"
)

const (
	dialTimeout = 10 * time.Second
	// maxIdle is small because each connection holds one of the server's threads.
	maxIdle = 8
)

// A Client is safe for concurrent use.
type Client struct {
	addresses []string
	timeout   time.Duration
	idle      chan net.Conn
}

// New does not connect. Each call goes to the first address that answers it within timeout.
func New(addresses []string, timeout time.Duration) *Client {
	return &Client{addresses, timeout, make(chan net.Conn, maxIdle)}
}

// Close must follow the last call.
func (c *Client) Close() {
	for len(c.idle) > 0 {
		_ = (<-c.idle).Close()
	}
}

// An Exception is one that a call declares.
type Exception struct {
	Message string `thrift:"1"`
}

func (e *Exception) Error() string { return "the metastore says: " + e.Message }

// A reply has a call's result, or one of its exceptions in the order of their declaration.
type reply[T any] struct {
	Result T          `thrift:"0"`
	First  *Exception `thrift:"1"`
	Second *Exception `thrift:"2"`
	Third  *Exception `thrift:"3"`
	Fourth *Exception `thrift:"4"`
}

// Call runs a method whose arguments are the fields of a struct. If a connection breaks, it may run twice.
func Call[T any](ctx context.Context, c *Client, method string, arguments any) (T, error) {
	r, err := call[T](ctx, c, method, arguments)
	return r.Result, err
}

func call[T any](ctx context.Context, c *Client, method string, arguments any) (r reply[T], err error) {
	try := func(conn net.Conn) bool {
		r = reply[T]{}
		err = c.exchange(ctx, conn, method, arguments, &r)
		return err == nil
	}
	answered := false
	select {
	case conn := <-c.idle: // the server may have closed it since
		answered = try(conn)
	default:
	}
	for i := 0; i < len(c.addresses) && !answered; i++ {
		var conn net.Conn
		if conn, err = (&net.Dialer{Timeout: min(dialTimeout, c.timeout)}).DialContext(ctx, "tcp", c.addresses[i]); err == nil {
			answered = try(conn)
		}
	}
	if exception := cmp.Or(r.First, r.Second, r.Third, r.Fourth); answered && exception != nil {
		return r, exception
	}
	return r, err
}

// exchange takes over the connection.
func (c *Client) exchange(ctx context.Context, conn net.Conn, method string, arguments, into any) error {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	err := conn.SetDeadline(time.Now().Add(c.timeout))
	if err == nil {
		err = codec{thrift.NewTBinaryProtocolConf(thrift.NewStreamTransportRW(conn), nil)}.exchange(context.WithoutCancel(ctx), method, arguments, into)
	}
	if stop() && err == nil {
		select {
		case c.idle <- conn:
			return nil
		default:
		}
	}
	_ = conn.Close()
	if errors.Is(err, io.EOF) {
		err = errors.New("it hung up; one that asks for Kerberos, TLS, HTTP or framed transport is not supported")
	}
	if err != nil {
		return fmt.Errorf("calling %s at %s: %w", method, conn.RemoteAddr(), err)
	}
	return nil
}

func (c codec) exchange(ctx context.Context, method string, arguments, into any) error {
	if err := cmp.Or(c.WriteMessageBegin(ctx, method, thrift.CALL, 0), c.write(ctx, reflect.ValueOf(arguments)), c.Flush(ctx)); err != nil {
		return err
	}
	name, kind, _, err := c.ReadMessageBegin(ctx)
	switch {
	case err != nil:
		return err
	case kind == thrift.EXCEPTION:
		undeclared := &Exception{}
		return cmp.Or(c.readStruct(ctx, reflect.ValueOf(undeclared).Elem()), error(undeclared))
	case kind != thrift.REPLY || name != method:
		return errors.New("its answer is not a metastore's")
	}
	return c.readStruct(ctx, reflect.ValueOf(into).Elem())
}
