// Package flightsql is Roost's protocol: the Flight SQL handlers, who may call
// them, sessions, tickets, and results on the wire. It plans and runs nothing.
//
// A coordinator's server answers everything. A worker's answers only what a
// driver sends to an endpoint's location.
package flightsql

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// service puts our own calls in front of arrow-go's routing of Flight SQL commands.
type service struct {
	flight.FlightServer
	gate *Gate
	read func(ctx context.Context, t ticket, send func(*wire.Frame) error) error
	kept cluster.Fetcher
}

// DoExchange is for other nodes alone.
func (s service) DoExchange(stream flight.FlightService_DoExchangeServer) error {
	return cluster.ServeExchange(stream, s.kept)
}

// Handshake does nothing: the gate has checked the caller and issued the token.
func (service) Handshake(flight.FlightService_HandshakeServer) error { return nil }

// DoGet sends frames as the worker encoded them. arrow-go's would hold back the
// schema until the first batch, and copy each batch twice.
func (s service) DoGet(request *flight.Ticket, stream flight.FlightService_DoGetServer) error {
	if isFlightSQL(request.Ticket) {
		return s.FlightServer.DoGet(request, stream)
	}
	t, err := s.gate.readTicket(stream.Context(), request.Ticket)
	if err != nil {
		return err
	}
	return s.read(stream.Context(), t, func(frame *wire.Frame) error { return stream.SendMsg(frame) })
}

// isFlightSQL tells a packed Flight SQL message, whose type comes after a tag
// and a length, from plain SQL and from our tickets.
func isFlightSQL(message []byte) bool {
	return len(message) > 2 && message[0] == 0x0a && bytes.HasPrefix(message[2:], []byte("type.googleapis.com/"))
}

// Options configures a coordinator's service.
type Options struct {
	// Proxy makes its endpoints name no worker.
	Proxy bool
	// Transactions makes it offer those of Flight SQL. BEGIN works either way.
	Transactions bool
	Log          *zap.Logger
}

// handlers are the Flight SQL commands of a coordinator.
type handlers struct {
	flightsql.BaseServer
	gate        *Gate
	coordinator *coordinator.Coordinator
	Options
	bound   *boundParameters
	sqlInfo map[flightsql.SqlInfo]any
	polls   *polls
}

type coordinatorService struct {
	service
	handlers *handlers
}

// A CoordinatorService must be closed after its server has stopped, and before its coordinator.
type CoordinatorService interface {
	flight.FlightServer
	// Close cancels the statements that are being polled for, and waits for them.
	Close()
}

func (s coordinatorService) Close() { s.handlers.polls.close() }

// NewCoordinatorService returns a coordinator's Flight service, for a server
// behind gate.
func NewCoordinatorService(ctx context.Context, c *coordinator.Coordinator, gate *Gate, options Options) (CoordinatorService, error) {
	h := &handlers{gate: gate, coordinator: c, Options: options, bound: newBoundParameters()}
	h.Alloc, h.polls = memory.DefaultAllocator, newPolls(options.Log)
	if err := h.registerSQLInfo(ctx); err != nil {
		return nil, err
	}
	read := func(ctx context.Context, t ticket, send func(*wire.Frame) error) error {
		if t.Count != nil {
			return sendCount(*t.Count, send)
		}
		return c.Relay(ctx, t.Worker, t.Task, send)
	}
	return coordinatorService{service{flightsql.NewFlightServer(h), gate, read, c}, h}, nil
}

// NewWorkerService returns a worker's Flight service, for a server behind gate.
func NewWorkerService(w cluster.Worker, gate *Gate) flight.FlightServer {
	read := func(ctx context.Context, t ticket, send func(*wire.Frame) error) error {
		return w.Read(ctx, t.Task, send)
	}
	return workerService{service{flightsql.NewFlightServer(&workerHandlers{}), gate, read, w}}
}

type workerService struct{ service }

var errNotCoordinator = fault.User.Errorf("this is a worker; send queries to the coordinator")

func (workerService) GetFlightInfo(context.Context, *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return nil, errNotCoordinator
}

func (workerService) PollFlightInfo(context.Context, *flight.FlightDescriptor) (*flight.PollInfo, error) {
	return nil, errNotCoordinator
}

// workerHandlers put up with the session calls that JDBC repeats at each worker.
type workerHandlers struct{ flightsql.BaseServer }

func (*workerHandlers) SetSessionOptions(context.Context, *flight.SetSessionOptionsRequest) (*flight.SetSessionOptionsResult, error) {
	return &flight.SetSessionOptionsResult{}, nil
}

func (*workerHandlers) CloseSession(context.Context, *flight.CloseSessionRequest) (*flight.CloseSessionResult, error) {
	return &flight.CloseSessionResult{Status: flight.CloseSessionResultClosed}, nil
}

func (*workerHandlers) CreatePreparedStatement(context.Context, flightsql.ActionCreatePreparedStatementRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return flightsql.ActionCreatePreparedStatementResult{}, errNotCoordinator
}

func (*workerHandlers) CreatePreparedSubstraitPlan(context.Context, flightsql.ActionCreatePreparedSubstraitPlanRequest) (flightsql.ActionCreatePreparedStatementResult, error) {
	return flightsql.ActionCreatePreparedStatementResult{}, errNotCoordinator
}
