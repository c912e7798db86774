// Package localaerospike gives tests and benchmarks an Aerospike to talk to. That is one node in
// this process, with its records in memory, which speaks as much of the wire protocol as they
// need. It is written from the Go client's source, and knows nothing of the connector.
package localaerospike

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
)

// Namespace is the only one that it has.
const Namespace = "test"

// Variable names the environment variable with the HOST:PORT of a real server, which must have Namespace.
const Variable = "ROOST_TEST_AEROSPIKE"

// Options are for the tests that a real server cannot take part in.
type Options struct {
	// Listen is a loopback address. The default has a free port.
	Listen string
	// User, if set, must log in with Password.
	User, Password string
	// TLS, if set, is required of clients.
	TLS *tls.Config
	// BeforeScanned, if set, is called before a scan sends each record. An error breaks the connection.
	BeforeScanned func() error
}

// A Server is running until Close.
type Server struct {
	// Address is HOST:PORT.
	Address string

	options Options
	store   store
	gate    *gate
	stop    context.CancelFunc
	serving sync.WaitGroup
}

// Start returns the real server that Variable names, or else a new one.
func Start() (*Server, error) {
	if address := os.Getenv(Variable); address != "" {
		return &Server{Address: address, stop: func() {}}, nil
	}
	return Simulate(Options{})
}

// Simulate starts a new server, whatever Variable says.
func Simulate(options Options) (*Server, error) {
	gate, err := newGate(options.User, options.Password)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", cmp.Or(options.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	if options.TLS != nil {
		listener = tls.NewListener(listener, options.TLS)
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{Address: listener.Addr().String(), options: options, gate: gate, stop: stop}
	context.AfterFunc(ctx, func() { listener.Close() })
	s.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.serving.Go(func() {
				defer conn.Close()
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				_ = s.serve(conn) // the client sees that the connection has ended
			})
		}
	})
	return s, nil
}

// Close breaks all connections, and may be called again. It leaves a real server as it is.
func (s *Server) Close() {
	s.stop()
	s.serving.Wait()
}

func (s *Server) serve(conn net.Conn) error {
	in, admitted := bufio.NewReader(conn), s.gate == nil
	for {
		kind, body, err := readFrame(in)
		if err != nil {
			return err
		}
		out := newReply(conn, kind)
		switch {
		case kind == adminFrame:
			admitted = s.gate.admit(body, out)
		case !admitted && kind == infoFrame:
			out.bytes = append(out.bytes, "ERROR:80:not authenticated\n"...)
		case admitted && kind == infoFrame:
			s.answerInfo(string(body), out)
		case admitted && kind == messageFrame:
			err = s.answerMessage(body, out)
		default:
			err = fmt.Errorf("a frame of type %d is not expected", kind)
		}
		if err == nil {
			err = out.flush()
		}
		if err != nil {
			return err
		}
	}
}
