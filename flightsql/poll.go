package flightsql

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/fault"
)

const (
	// A poll call waits this long for its statement. The first waits longer, so that a quick query needs no second.
	firstPollWait, pollWait = 500 * time.Millisecond, 200 * time.Millisecond
	// almostDone is the most that an unfinished statement reports.
	almostDone = 0.99
	// pollPrefix begins the command of a descriptor that continues a poll. No SQL begins so.
	pollPrefix = "\x00poll "
)

func pollID(d *flight.FlightDescriptor) (id string, isPoll bool) {
	return strings.CutPrefix(string(d.GetCmd()), pollPrefix)
}

// PollFlightInfo takes any descriptor that GetFlightInfo does, and runs that once, in the background.
func (s coordinatorService) PollFlightInfo(ctx context.Context, d *flight.FlightDescriptor) (*flight.PollInfo, error) {
	h := s.handlers
	if id, continues := pollID(d); continues {
		p, err := h.polls.find(id, sessionOf(ctx).User)
		if err != nil {
			return nil, err
		}
		return h.report(ctx, p, pollWait)
	}
	p := h.polls.start(ctx, sessionOf(ctx).User, func(ctx context.Context) (*flight.FlightInfo, error) { return s.GetFlightInfo(ctx, d) })
	report, err := h.report(ctx, p, firstPollWait)
	if err != nil || ctx.Err() != nil {
		// The client cannot name the statement yet, so leaving is how it cancels. A worker may notice its deadline first.
		_, _ = h.cancelPoll(context.WithoutCancel(ctx), p)
	}
	if report.GetFlightDescriptor() == nil {
		h.polls.forget(p)
	}
	return report, err
}

// report returns within about wait. A statement is complete when its endpoints are ready to be
// read, which never depends on their being read. They are given out as soon as they are known.
func (h *handlers) report(ctx context.Context, p *poll, wait time.Duration) (*flight.PollInfo, error) {
	deadline := time.Now().Add(wait)
	info, lifetime := &flight.FlightInfo{TotalRecords: -1, TotalBytes: -1}, pollLifetime
	started := p.await(ctx, wait)
	if started {
		// The statement may have changed the session.
		if err := cmp.Or(grpc.SetHeader(ctx, p.header), grpc.SetTrailer(ctx, p.trailer), p.err); err != nil {
			return nil, err
		}
		info = proto.CloneOf(p.info)
	}
	fraction, ready, err := p.tracker.Progress(ctx, started, time.Until(deadline))
	switch {
	case p.cancelled.Load():
		return nil, errCancelled
	case err != nil:
		return nil, err
	case ready:
		p.keepFor(pollLifetime) // in case this reply is lost
		return &flight.PollInfo{Info: info, Progress: new(1.0)}, nil
	case started:
		lifetime = cluster.TicketLifetime // ADBC reads the endpoints before it polls again
	}
	// In the info too, since that is all that a cancellation sends.
	info.FlightDescriptor = &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: []byte(pollPrefix + p.id)}
	return &flight.PollInfo{
		Info: info, FlightDescriptor: info.FlightDescriptor,
		Progress: new(min(fraction, almostDone)), ExpirationTime: timestamppb.New(p.keepFor(lifetime)),
	}, nil
}

var errCancelled = fault.Canceled.Errorf("the query was cancelled")

// cancelPoll waits for the statement to stop, since a change may yet commit.
func (h *handlers) cancelPoll(ctx context.Context, p *poll) (status flight.CancelStatus, err error) {
	p.stop(errCancelled)
	select {
	case <-p.done:
	case <-ctx.Done():
		return flight.CancelStatusUnspecified, context.Cause(ctx)
	}
	if p.err != nil {
		return flight.CancelStatusCancelled, nil
	}
	if status, err = h.cancelEndpoints(ctx, p.info.Endpoint); status == flight.CancelStatusCancelled {
		p.cancelled.Store(true)
	}
	return status, err
}
