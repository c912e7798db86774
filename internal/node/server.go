package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"github.com/roost-sql/roost/flightsql"
	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

const (
	// maxRequestBytes is enough for a task with several hundred thousand splits.
	maxRequestBytes = 128 << 20
	// writeBufferBytes sends a batch in a few system calls; gRPC's default takes dozens.
	writeBufferBytes = 512 << 10
	// A worker's process has drained by the time its server stops, so it needs less grace.
	coordinatorGrace, workerGrace = 3 * time.Second, 200 * time.Millisecond
)

// A server is one port with its gRPC server.
type server struct {
	*grpc.Server
	listener net.Listener
	// location is where others reach it.
	location string
	// gate must be filled in before serve.
	gate *flightsql.Gate
	// health says "not serving" until it is resumed.
	health *health.Server
	// mutual makes other nodes show a certificate.
	mutual bool
	log    *zap.Logger
	done   chan struct{}
	// grace is how long open streams may go on once the server is told to stop.
	grace time.Duration
}

// listen takes the port at once, so that a busy one is the first error.
func (c Config) listen(address, advertise string) (*server, error) {
	s := &server{gate: &flightsql.Gate{Secret: c.Secret}, health: health.NewServer(), mutual: c.isMutual(), log: c.Log, grace: coordinatorGrace}
	if c.Join != "" {
		s.grace = workerGrace
	}
	options := []grpc.ServerOption{
		grpc.ForceServerCodecV2(wire.Codec()),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.WriteBufferSize(writeBufferBytes),
		grpc.NumStreamWorkers(uint32(2 * runtime.GOMAXPROCS(0))),
		grpc.WaitForHandlers(true),
		// Pings find the clients that vanished, whose streams would hold their tasks.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(s.unary),
		grpc.StreamInterceptor(s.stream),
	}
	scheme := cluster.PlainScheme
	if secure, err := c.serverTLS(); err != nil {
		return nil, err
	} else if secure != nil {
		scheme, options = cluster.TLSScheme, append(options, grpc.Creds(credentials.NewTLS(secure)))
	}

	var err error
	if s.listener, err = net.Listen("tcp", address); errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: the port is in use; choose another with --listen", address)
	} else if err != nil {
		return nil, fmt.Errorf("cannot listen on %s, which should be HOST:PORT: %w", address, err)
	}
	s.location = scheme + "://" + advertised(address, advertise, s.listener.Addr().(*net.TCPAddr))
	s.Server = grpc.NewServer(options...)
	s.health.Shutdown()
	healthpb.RegisterHealthServer(s, s.health)
	return s, nil
}

func advertised(listen, advertise string, bound *net.TCPAddr) string {
	if _, _, err := net.SplitHostPort(advertise); err == nil {
		return advertise
	}
	host := strings.Trim(advertise, "[]")
	if host == "" {
		host, _, _ = net.SplitHostPort(listen) // as written: a certificate may be for the name
		if bound.IP.IsUnspecified() {
			host, _ = os.Hostname()
		}
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port))
}

func (s *server) serve() {
	s.done = make(chan struct{})
	go func() {
		defer close(s.done)
		if err := s.Serve(s.listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			s.log.Error("the server stopped", zap.String("location", s.location), zap.Error(err))
		}
	}()
}

func (s *server) close() {
	s.health.Shutdown()
	force := time.AfterFunc(s.grace, s.Stop)
	defer force.Stop()
	s.GracefulStop()
	if s.done != nil {
		<-s.done
	}
	_ = s.listener.Close() // for a server that never served
}

// guard is around every call: it checks the caller, and keeps a panic to that call.
func (s *server) guard(ctx context.Context, method string, handle func(context.Context) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			s.log.Error("a call panicked", zap.String("method", method), zap.Any("panic", p), zap.Stack("stack"))
			err = fmt.Errorf("internal error: %v", p)
		}
		err = fault.ToStatus(err)
	}()
	switch {
	case strings.HasPrefix(method, "/"+healthpb.Health_ServiceDesc.ServiceName+"/"):
	case !cluster.IsNodeCall(method):
		ctx, err = s.gate.Admit(ctx, method)
	default:
		err = cluster.Authenticate(ctx, s.gate.Secret)
		if _, certified := auth.Certified(ctx); s.mutual && !certified {
			err = fault.Unauthenticated.Errorf("with --mutual-tls, a node must show a certificate from the other's --tls-ca that is also for client use")
		}
	}
	if err != nil {
		return err
	}
	return handle(ctx)
}

func (s *server) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	err = s.guard(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		reply, err = handler(ctx, request)
		return err
	})
	return reply, err
}

func (s *server) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return s.guard(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return handler(service, admittedStream{stream, ctx})
	})
}

type admittedStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s admittedStream) Context() context.Context { return s.ctx }
