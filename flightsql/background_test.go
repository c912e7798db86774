package flightsql

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

func TestAbandonedPollExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ps := newPolls(zap.NewNop())
		defer ps.close()
		call, hangUp := context.WithCancel(t.Context())
		p := ps.start(call, "ada", func(ctx context.Context) (*flight.FlightInfo, error) {
			<-ctx.Done()
			return nil, context.Cause(ctx)
		})
		hangUp()
		for range 3 {
			if p.await(t.Context(), pollLifetime-time.Second) {
				t.Fatalf("a statement that is polled for ended with %v", p.err)
			}
			p.keepFor(pollLifetime)
		}
		if !p.await(t.Context(), pollLifetime+time.Second) {
			t.Fatal("the statement outlived its poll")
		}
		if _, err := ps.find(p.id, "ada"); !errors.Is(err, errNoPoll) {
			t.Errorf("looking for it gave %v", err)
		}
	})
}

func TestPollPassesOnHeaders(t *testing.T) {
	h := &handlers{polls: newPolls(zap.NewNop())}
	defer h.polls.close()
	p := h.polls.start(t.Context(), "ada", func(ctx context.Context) (*flight.FlightInfo, error) {
		return &flight.FlightInfo{}, grpc.SetHeader(ctx, metadata.Pairs("set-cookie", "a=b"))
	})
	var sent heldMetadata
	report, err := h.report(grpc.NewContextWithServerTransportStream(t.Context(), &sent), p, time.Minute)
	if err != nil || report.FlightDescriptor != nil || !slices.Equal(sent.header.Get("set-cookie"), []string{"a=b"}) {
		t.Errorf("got %v, %v with the headers %v", report, err, sent.header)
	}
}
