package clients

import (
	"context"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// readAhead is how many batches of each endpoint may wait for the caller.
const readAhead = 2

// A lane is a queue that closes when all the endpoints that feed it have ended.
type lane struct {
	batches chan arrow.RecordBatch
	feeders sync.WaitGroup
}

// endpoints reads them all at once. Those of an ordered result have a lane each,
// and are passed on one after another. Others share one, so that none waits for a slow worker.
func (c *Client) endpoints(info *flight.FlightInfo) source {
	return func(ctx context.Context, emit func(arrow.RecordBatch) error) error {
		ctx, fail := context.WithCancelCause(ctx)
		var running sync.WaitGroup
		defer running.Wait()
		defer fail(nil)

		perLane := max(len(info.Endpoint), 1)
		if info.Ordered {
			perLane = 1
		}
		var lanes []*lane
		for group := range slices.Chunk(info.Endpoint, perLane) {
			l := &lane{batches: make(chan arrow.RecordBatch, readAhead*len(group))}
			lanes = append(lanes, l)
			for _, endpoint := range group {
				l.feeders.Go(func() {
					if err := c.read(ctx, endpoint, l.batches); err != nil {
						fail(err)
					}
				})
			}
			running.Go(func() {
				l.feeders.Wait()
				close(l.batches)
			})
		}
		for _, l := range lanes {
			for batch := range l.batches {
				if ctx.Err() != nil {
					break
				} else if err := emit(batch); err != nil {
					return err
				}
			}
		}
		return context.Cause(ctx)
	}
}

// read tries an endpoint's locations until one has the result. The coordinator
// comes last, and can make again what a worker has lost.
func (c *Client) read(ctx context.Context, endpoint *flight.FlightEndpoint, queue chan<- arrow.RecordBatch) (err error) {
	locations := endpoint.Location
	if len(locations) == 0 {
		locations = []*flight.Location{{Uri: flight.LocationReuseConnection}}
	}
	for _, location := range locations {
		var retry bool
		if retry, err = c.readAt(ctx, location.Uri, endpoint.Ticket, queue); !retry {
			break
		}
	}
	return err
}

// readAt also reports whether another location may be tried, which after the first batch would repeat rows.
func (c *Client) readAt(ctx context.Context, location string, ticket *flight.Ticket, queue chan<- arrow.RecordBatch) (retry bool, err error) {
	connection, err := c.connection(location)
	if err != nil {
		return true, err
	}
	reader, err := connection.DoGet(ctx, ticket)
	if err != nil {
		return true, err
	}
	defer reader.Release()
	begun := false
	for ; reader.Next(); begun = true {
		reader.RecordBatch().Retain()
		if err := send(ctx, queue, reader.RecordBatch()); err != nil {
			return false, err
		}
	}
	code := status.Code(reader.Err())
	return !begun && (code == codes.Unavailable || code == codes.DataLoss), reader.Err()
}
