package clients

import (
	"context"
	"errors"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
)

// ErrTooLate is what a statement with a Progress function gives if it was cancelled after it had taken effect.
var ErrTooLate = errors.New("the statement had finished before it could be cancelled")

// poll follows a statement until its endpoints are ready. The server paces the calls.
func (c *Client) poll(ctx context.Context, descriptor *flight.FlightDescriptor, progress func(float64)) (*flight.FlightInfo, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// A call outlives ctx a little, since only its reply can name the statement to cancel.
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(farewellTime, abandon) })()

	report, err := c.coordinator.Client.PollFlightInfo(calls, descriptor)
	for err == nil && ctx.Err() == nil && report.FlightDescriptor != nil {
		progress(report.GetProgress())
		report, err = c.coordinator.Client.PollFlightInfo(calls, report.FlightDescriptor)
	}
	if err != nil || ctx.Err() == nil {
		return report.GetInfo(), err
	}
	reply, err := c.coordinator.CancelFlightInfo(calls, &flight.CancelFlightInfoRequest{Info: report.Info})
	if err == nil && reply.Status == flight.CancelStatusNotCancellable {
		return nil, ErrTooLate
	}
	return nil, context.Cause(ctx)
}
