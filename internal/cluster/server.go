package cluster

import (
	"context"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// IsNodeCall reports whether a gRPC method is one that nodes call on each other.
func IsNodeCall(method string) bool {
	return strings.HasPrefix(method, "/roost.cluster.") || method == exchangeMethod
}

// Authenticate checks that a call comes from a node that knows the secret.
func Authenticate(ctx context.Context, secret string) error {
	tokens := metadata.ValueFromIncomingContext(ctx, nodeTokenHeader)
	if len(tokens) != 1 || nodeSigner(secret).Verify(tokens[0], &jwt.RegisteredClaims{}) != nil {
		return fault.Unauthenticated.Errorf("the nodes must have the same ROOST_CLUSTER_SECRET, and clocks within %v of each other", nodeTokenLifetime)
	}
	return nil
}

// ServeCoordinator offers c to other processes. The server must call Authenticate.
func ServeCoordinator(server grpc.ServiceRegistrar, c Coordinator) {
	clusterpb.RegisterCoordinatorServer(server, coordinatorService{coordinator: c})
}

type coordinatorService struct {
	clusterpb.UnimplementedCoordinatorServer
	coordinator Coordinator
}

func (s coordinatorService) Heartbeat(ctx context.Context, request *clusterpb.HeartbeatRequest) (*clusterpb.HeartbeatReply, error) {
	return s.coordinator.Heartbeat(ctx, request)
}

func (s coordinatorService) LogIn(ctx context.Context, request *clusterpb.LogInRequest) (*clusterpb.Identity, error) {
	return s.coordinator.LogIn(ctx, request)
}

func (s coordinatorService) Outdated(ctx context.Context, versions *clusterpb.Versions) (*clusterpb.Versions, error) {
	return s.coordinator.Outdated(ctx, versions)
}

// ServeWorker offers w to other processes. The server must call Authenticate.
func ServeWorker(server grpc.ServiceRegistrar, w Worker) {
	clusterpb.RegisterWorkerServer(server, workerService{worker: w})
}

type workerService struct {
	clusterpb.UnimplementedWorkerServer
	worker Worker
}

func (s workerService) Run(task *clusterpb.Task, stream grpc.ServerStreamingServer[clusterpb.Report]) error {
	// If the first report cannot be sent, neither can the last.
	report, err := s.worker.Run(stream.Context(), task, func() { _ = stream.Send(&clusterpb.Report{}) })
	if err != nil {
		return err
	}
	return stream.Send(report)
}

func (s workerService) Start(ctx context.Context, task *clusterpb.Task) (*clusterpb.Report, error) {
	return s.worker.Start(ctx, task)
}

func (s workerService) Release(ctx context.Context, query *clusterpb.QueryRef) (*clusterpb.Empty, error) {
	return &clusterpb.Empty{}, s.worker.Release(ctx, query.Id)
}

func (s workerService) Read(task *clusterpb.TaskRef, stream grpc.ServerStreamingServer[clusterpb.Frame]) error {
	return s.worker.Read(stream.Context(), task.Id, func(frame *wire.Frame) error { return stream.SendMsg(frame) })
}

func (s workerService) Watch(ctx context.Context, request *clusterpb.WatchRequest) (*clusterpb.Progress, error) {
	return s.worker.Watch(ctx, request.TaskId, time.Duration(request.WaitMicros)*time.Microsecond)
}

func (s workerService) Cancel(ctx context.Context, task *clusterpb.TaskRef) (*clusterpb.Empty, error) {
	return &clusterpb.Empty{}, s.worker.Cancel(ctx, task.Id)
}

func (s workerService) Warm(ctx context.Context, scan *clusterpb.Scan) (*clusterpb.Empty, error) {
	return &clusterpb.Empty{}, s.worker.Warm(ctx, scan)
}

func (s workerService) Summarize(ctx context.Context, request *clusterpb.SummaryRequest) (*clusterpb.Summary, error) {
	return s.worker.Summarize(ctx, request)
}

func (s workerService) Flush(ctx context.Context, table *clusterpb.TableRef) (*clusterpb.Empty, error) {
	return &clusterpb.Empty{}, s.worker.Flush(ctx, table.Location)
}

func (s workerService) Status(ctx context.Context, _ *clusterpb.Empty) (*clusterpb.NodeStatus, error) {
	return s.worker.Status(ctx)
}

func (s workerService) Kept(ctx context.Context, result *clusterpb.ResultRef) (*clusterpb.Report, error) {
	bytes, err := s.worker.Kept(ctx, result.Key)
	return &clusterpb.Report{Bytes: bytes}, err
}

func (s workerService) Reading(ctx context.Context, _ *clusterpb.Empty) (*clusterpb.Paths, error) {
	paths, err := s.worker.Reading(ctx)
	return &clusterpb.Paths{Paths: paths}, err
}
