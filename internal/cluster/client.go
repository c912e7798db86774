package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// The schemes of Flight locations.
const (
	PlainScheme = "grpc"
	TLSScheme   = "grpc+tls"
)

// A Dialer connects to other nodes.
type Dialer struct {
	Secret string
	// TLS verifies the nodes whose location says that they use it.
	TLS *tls.Config
}

func (d Dialer) dial(location string) (*grpc.ClientConn, error) {
	address, err := url.Parse(location)
	if err != nil || address.Port() == "" {
		return nil, fault.User.Errorf("%q is not a location of the form grpc://HOST:PORT", location)
	}
	transport := insecure.NewCredentials()
	if address.Scheme == TLSScheme {
		transport = credentials.NewTLS(d.TLS)
	}
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, HeartbeatInterval
	return grpc.NewClient("passthrough:///"+address.Host,
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(nodeCredentials{nodeSigner(d.Secret)}),
		grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: HeartbeatTimeout / 2}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: HeartbeatTimeout, Timeout: 2 * HeartbeatTimeout}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(wire.Codec()), grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
}

// nodeTokenLifetime allows for clocks that differ between machines.
const nodeTokenLifetime = 10 * time.Minute

const nodeTokenHeader = "roost-node"

func nodeSigner(secret string) auth.Signer { return auth.NewSigner(secret, "cluster secret", nil) }

type nodeCredentials struct{ signer auth.Signer }

func (c nodeCredentials) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token, err := c.signer.Sign(auth.Claims("node", nodeTokenLifetime))
	return map[string]string{nodeTokenHeader: token}, err
}

func (nodeCredentials) RequireTransportSecurity() bool { return false }

// A RemoteCoordinator is a Coordinator in another process.
type RemoteCoordinator struct {
	remoteNode
	client clusterpb.CoordinatorClient
}

// Coordinator connects lazily.
func (d Dialer) Coordinator(location string) (*RemoteCoordinator, error) {
	conn, err := d.dial(location)
	if err != nil {
		return nil, err
	}
	return &RemoteCoordinator{remoteNode{conn}, clusterpb.NewCoordinatorClient(conn)}, nil
}

// Heartbeat implements Coordinator.
func (c *RemoteCoordinator) Heartbeat(ctx context.Context, request *clusterpb.HeartbeatRequest) (*clusterpb.HeartbeatReply, error) {
	reply, err := c.client.Heartbeat(ctx, request)
	return reply, fault.FromStatus(err)
}

// LogIn implements Coordinator.
func (c *RemoteCoordinator) LogIn(ctx context.Context, request *clusterpb.LogInRequest) (*clusterpb.Identity, error) {
	identity, err := c.client.LogIn(ctx, request)
	return identity, fault.FromStatus(err)
}

// Outdated implements Coordinator.
func (c *RemoteCoordinator) Outdated(ctx context.Context, versions *clusterpb.Versions) (*clusterpb.Versions, error) {
	outdated, err := c.client.Outdated(ctx, versions)
	return outdated, fault.FromStatus(err)
}

func outcome(_ *clusterpb.Empty, err error) error { return fault.FromStatus(err) }

// A RemoteWorker is a Worker in another process.
type RemoteWorker struct {
	remoteNode
	client clusterpb.WorkerClient
}

// Worker connects lazily.
func (d Dialer) Worker(location string) (*RemoteWorker, error) {
	conn, err := d.dial(location)
	if err != nil {
		return nil, err
	}
	return &RemoteWorker{remoteNode{conn}, clusterpb.NewWorkerClient(conn)}, nil
}

// Run implements Worker.
func (w *RemoteWorker) Run(ctx context.Context, task *clusterpb.Task, began func()) (last *clusterpb.Report, err error) {
	stream, err := w.client.Run(ctx, task)
	for err == nil {
		var report *clusterpb.Report
		if report, err = stream.Recv(); err == nil {
			began()
			last = report
		}
	}
	if errors.Is(err, io.EOF) {
		return last, nil
	}
	return nil, fault.FromStatus(err)
}

// Start implements Worker.
func (w *RemoteWorker) Start(ctx context.Context, task *clusterpb.Task) (*clusterpb.Report, error) {
	report, err := w.client.Start(ctx, task)
	return report, fault.FromStatus(err)
}

// Release implements Worker.
func (w *RemoteWorker) Release(ctx context.Context, queryID string) error {
	return outcome(w.client.Release(ctx, &clusterpb.QueryRef{Id: queryID}))
}

// Read implements Worker.
func (w *RemoteWorker) Read(ctx context.Context, taskID string, send func(*wire.Frame) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := w.client.Read(ctx, &clusterpb.TaskRef{Id: taskID})
	if err != nil {
		return fault.FromStatus(err)
	}
	return passFrames(stream, send)
}

func passFrames(stream interface{ RecvMsg(any) error }, send func(*wire.Frame) error) error {
	for {
		frame := &wire.Frame{}
		if err := stream.RecvMsg(frame); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.FromStatus(err)
		}
		if err := send(frame); err != nil {
			return err
		}
	}
}

// Watch implements Worker.
func (w *RemoteWorker) Watch(ctx context.Context, taskID string, wait time.Duration) (*clusterpb.Progress, error) {
	progress, err := w.client.Watch(ctx, &clusterpb.WatchRequest{TaskId: taskID, WaitMicros: wait.Microseconds()})
	return progress, fault.FromStatus(err)
}

// Cancel implements Worker.
func (w *RemoteWorker) Cancel(ctx context.Context, taskID string) error {
	return outcome(w.client.Cancel(ctx, &clusterpb.TaskRef{Id: taskID}))
}

// Warm implements Worker.
func (w *RemoteWorker) Warm(ctx context.Context, scan *clusterpb.Scan) error {
	return outcome(w.client.Warm(ctx, scan))
}

// Summarize implements Worker.
func (w *RemoteWorker) Summarize(ctx context.Context, request *clusterpb.SummaryRequest) (*clusterpb.Summary, error) {
	summary, err := w.client.Summarize(ctx, request)
	return summary, fault.FromStatus(err)
}

// Flush implements Worker.
func (w *RemoteWorker) Flush(ctx context.Context, tableLocation string) error {
	return outcome(w.client.Flush(ctx, &clusterpb.TableRef{Location: tableLocation}))
}

// Kept implements Worker.
func (w *RemoteWorker) Kept(ctx context.Context, resultKey string) (int64, error) {
	report, err := w.client.Kept(ctx, &clusterpb.ResultRef{Key: resultKey})
	return report.GetBytes(), fault.FromStatus(err)
}

// Reading implements Worker.
func (w *RemoteWorker) Reading(ctx context.Context) ([]string, error) {
	reply, err := w.client.Reading(ctx, &clusterpb.Empty{})
	return reply.GetPaths(), fault.FromStatus(err)
}

// Status implements Worker.
func (w *RemoteWorker) Status(ctx context.Context) (*clusterpb.NodeStatus, error) {
	status, err := w.client.Status(ctx, &clusterpb.Empty{})
	return status, fault.FromStatus(err)
}
