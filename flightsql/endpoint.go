package flightsql

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/fault"
)

// endpointFor returns one without locations.
func (h *handlers) endpointFor(ctx context.Context, t ticket) (*flight.FlightEndpoint, error) {
	expires := time.Now().Add(cluster.TicketLifetime).Truncate(time.Second) // as the ticket's own time is, and no later
	signed, err := h.gate.writeTicket(ctx, t)
	return &flight.FlightEndpoint{Ticket: &flight.Ticket{Ticket: signed}, ExpirationTime: timestamppb.New(expires)}, err
}

// ownTicket reads a ticket that its holder wants to do more with than read. It must be
// the caller's even where there are no passwords.
func (h *handlers) ownTicket(ctx context.Context, endpoint *flight.FlightEndpoint) (ticket, error) {
	t, err := h.gate.readTicket(ctx, endpoint.GetTicket().GetTicket())
	if err == nil && t.Subject != sessionOf(ctx).User {
		err = fault.Denied.Errorf("the ticket is another user's")
	}
	return t, err
}

func (h *handlers) RenewFlightEndpoint(ctx context.Context, request *flight.RenewFlightEndpointRequest) (*flight.FlightEndpoint, error) {
	if isFlightSQL(request.GetEndpoint().GetTicket().GetTicket()) {
		return request.Endpoint, nil // that of a catalog call never expires
	}
	t, err := h.ownTicket(ctx, request.GetEndpoint())
	if err == nil && t.Count == nil {
		err = h.coordinator.RenewEndpoint(ctx, t.Worker, t.Task)
	}
	if err != nil {
		return nil, err
	}
	renewed, err := h.endpointFor(ctx, t)
	renewed.Location, renewed.AppMetadata = request.Endpoint.Location, request.Endpoint.AppMetadata
	return renewed, err
}

// CancelFlightInfo also answers CancelQuery. It takes a poll's info, with or without endpoints.
func (h *handlers) CancelFlightInfo(ctx context.Context, request *flight.CancelFlightInfoRequest) (flight.CancelFlightInfoResult, error) {
	status, err := h.cancel(ctx, request.GetInfo())
	return flight.CancelFlightInfoResult{Status: status}, err
}

func (h *handlers) cancel(ctx context.Context, info *flight.FlightInfo) (flight.CancelStatus, error) {
	id, isPoll := pollID(info.GetFlightDescriptor())
	if !isPoll {
		return h.cancelEndpoints(ctx, info.GetEndpoint())
	}
	p, err := h.polls.find(id, sessionOf(ctx).User)
	if err == nil {
		return h.cancelPoll(ctx, p)
	} else if len(info.Endpoint) > 0 { // they outlast their poll
		return h.cancelEndpoints(ctx, info.Endpoint)
	}
	return flight.CancelStatusUnspecified, err
}

// cancelEndpoints finds nothing to cancel in a catalog call, or in a change, which has been made by the time it has an endpoint.
func (h *handlers) cancelEndpoints(ctx context.Context, endpoints []*flight.FlightEndpoint) (flight.CancelStatus, error) {
	status := flight.CancelStatusNotCancellable
	for _, endpoint := range endpoints {
		if isFlightSQL(endpoint.GetTicket().GetTicket()) {
			continue
		}
		t, err := h.ownTicket(ctx, endpoint)
		if err == nil && t.Count == nil {
			status, err = flight.CancelStatusCancelled, h.coordinator.CancelEndpoint(ctx, t.Worker, t.Task)
		}
		if err != nil {
			return flight.CancelStatusUnspecified, err
		}
	}
	return status, nil
}
