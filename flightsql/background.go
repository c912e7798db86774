package flightsql

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/coordinator"
	"github.com/roost-sql/roost/internal/fault"
)

// pollLifetime is how long a statement goes on after the last poll for it. ADBC pauses for up to five seconds.
const pollLifetime = 30 * time.Second

// polls owns the statements that run in the background while their clients poll.
type polls struct {
	log     *zap.Logger
	running sync.WaitGroup

	mu   sync.Mutex
	byID map[string]*poll
}

// A poll is one GetFlightInfo that outlasts the call that began it.
type poll struct {
	id, user string
	tracker  *coordinator.Tracker
	stop     context.CancelCauseFunc
	expiry   *time.Timer
	// cancelled says that its endpoints were.
	cancelled atomic.Bool

	// The rest may be read once done is closed.
	done chan struct{}
	info *flight.FlightInfo
	err  error
	heldMetadata
}

func newPolls(log *zap.Logger) *polls { return &polls{log: log, byID: map[string]*poll{}} }

var errNoPoll = fault.NotFound.Errorf("there is no such query of yours; one that is not polled for %v is cancelled", pollLifetime)

// start calls run with the values of ctx, but not its end.
func (ps *polls) start(ctx context.Context, user string, run func(context.Context) (*flight.FlightInfo, error)) *poll {
	p := &poll{id: rand.Text(), user: user, done: make(chan struct{})}
	ctx, p.tracker = coordinator.Track(grpc.NewContextWithServerTransportStream(context.WithoutCancel(ctx), &p.heldMetadata))
	ctx, p.stop = context.WithCancelCause(ctx)
	ps.mu.Lock()
	defer ps.mu.Unlock()
	ps.byID[p.id], p.expiry = p, time.AfterFunc(pollLifetime, func() { ps.forget(p) })
	ps.running.Go(func() {
		defer close(p.done)
		defer p.stop(nil) // as a call's context ends with it
		defer func() {
			if panicked := recover(); panicked != nil {
				ps.log.Error("a statement panicked", zap.Any("panic", panicked), zap.Stack("stack"))
				p.err = fmt.Errorf("internal error: %v", panicked)
			}
		}()
		p.info, p.err = run(ctx)
	})
	return p
}

// find does not tell another user's poll from none.
func (ps *polls) find(id, user string) (*poll, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byID[id]
	if p == nil || p.user != user {
		return nil, errNoPoll
	}
	return p, nil
}

// forget stops the statement if it has no endpoints yet. Workers stop those that no one reads or asks about.
func (ps *polls) forget(p *poll) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.byID, p.id)
	p.expiry.Stop()
	p.stop(errNoPoll)
}

func (ps *polls) close() {
	ps.mu.Lock()
	for _, p := range ps.byID {
		p.expiry.Stop()
		p.stop(fault.Unavailable.Errorf("the coordinator is shutting down"))
	}
	ps.mu.Unlock()
	ps.running.Wait()
}

// keepFor returns when the poll will expire.
func (p *poll) keepFor(lifetime time.Duration) time.Time {
	expires := time.Now().Add(lifetime)
	p.expiry.Reset(lifetime)
	return expires
}

// await reports whether the poll is done.
func (p *poll) await(ctx context.Context, wait time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return false
}

// heldMetadata is a grpc.ServerTransportStream that keeps what a handler sets, for a later call to send.
type heldMetadata struct{ header, trailer metadata.MD }

func (*heldMetadata) Method() string { return "/arrow.flight.protocol.FlightService/PollFlightInfo" }

func (h *heldMetadata) SetHeader(md metadata.MD) error {
	h.header = metadata.Join(h.header, md)
	return nil
}

func (h *heldMetadata) SendHeader(md metadata.MD) error { return h.SetHeader(md) }

func (h *heldMetadata) SetTrailer(md metadata.MD) error {
	h.trailer = metadata.Join(h.trailer, md)
	return nil
}
