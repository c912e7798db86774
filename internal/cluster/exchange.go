package cluster

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// exchangeMethod carries rows between workers. Its one request has a FetchRequest as its command.
const exchangeMethod = "/arrow.flight.protocol.FlightService/DoExchange"

// ServeExchange answers a DoExchange. The server must call Authenticate.
func ServeExchange(stream flight.FlightService_DoExchangeServer, kept Fetcher) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	request := &clusterpb.FetchRequest{}
	if err := proto.Unmarshal(first.GetFlightDescriptor().GetCmd(), request); err != nil {
		return err
	}
	return kept.Fetch(stream.Context(), request, func(frame *wire.Frame) error { return stream.SendMsg(frame) })
}

// A remoteNode is the connection to another process.
type remoteNode struct{ conn *grpc.ClientConn }

// Close hangs up.
func (n remoteNode) Close() error { return n.conn.Close() }

// Fetch implements Fetcher.
func (n remoteNode) Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error {
	command, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := n.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, exchangeMethod)
	if err == nil {
		err = stream.SendMsg(&flight.FlightData{FlightDescriptor: &flight.FlightDescriptor{Type: flight.DescriptorCMD, Cmd: command}})
	}
	if err != nil && !errors.Is(err, io.EOF) { // after io.EOF, receiving tells why
		return fault.FromStatus(err)
	}
	return passFrames(stream, send)
}

// Peers is a Fetcher that goes to whichever worker has the rows.
type Peers struct {
	Dialer Dialer
	// Coordinator reaches the workers that have no location.
	Coordinator Fetcher

	mu    sync.Mutex
	known map[string]peer // by worker id
}

type peer struct {
	remoteNode
	location string
}

// Fetch implements Fetcher.
func (p *Peers) Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error {
	output := request.Output
	if output.Location == "" {
		return p.Coordinator.Fetch(ctx, request, send)
	}
	node, err := p.connect(output.WorkerId, output.Location)
	if err != nil {
		return err
	}
	return node.Fetch(ctx, request, send)
}

// connect keeps one connection for each worker, so a restart on another port leaves none behind.
func (p *Peers) connect(workerID, location string) (remoteNode, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old, known := p.known[workerID]
	if known && old.location == location {
		return old.remoteNode, nil
	}
	conn, err := p.Dialer.dial(location)
	if err != nil {
		return remoteNode{}, err
	}
	if known {
		_ = old.Close() // it fails only if closed already
	} else if p.known == nil {
		p.known = map[string]peer{}
	}
	p.known[workerID] = peer{remoteNode{conn}, location}
	return remoteNode{conn}, nil
}

// Close hangs up on all.
func (p *Peers) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, old := range p.known {
		_ = old.Close()
	}
	clear(p.known)
}
