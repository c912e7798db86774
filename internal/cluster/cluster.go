// Package cluster is where coordinator and worker meet. Each sees the other only
// through an interface here, whose calls are those of cluster.proto: over gRPC
// between processes, and directly within one.
package cluster

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/wire"
)

const (
	// HeartbeatInterval is how often a worker reports when nothing changes, at most.
	HeartbeatInterval = time.Second
	// HeartbeatTimeout is how long a silent worker stays in the cluster by default.
	HeartbeatTimeout = 10 * time.Second
	// TicketLifetime is how long a client has to begin reading an endpoint.
	TicketLifetime = time.Hour
)

// A Fetcher gives the rows that a task of an earlier stage has kept, or the bytes that a worker has cached.
type Fetcher interface {
	// Fetch is like Worker.Read. Batches of rows are for kernel.Import.
	Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error
}

// A Coordinator is what a worker needs of one. It is safe for concurrent use.
type Coordinator interface {
	// Fetcher is for the rows of a worker that has no location of its own.
	Fetcher
	Heartbeat(context.Context, *clusterpb.HeartbeatRequest) (*clusterpb.HeartbeatReply, error)
	LogIn(context.Context, *clusterpb.LogInRequest) (*clusterpb.Identity, error)
	Outdated(context.Context, *clusterpb.Versions) (*clusterpb.Versions, error)
}

// Batches passes at least one batch to add, which must retain one that it keeps.
type Batches func(add func(arrow.RecordBatch) error) error

// A Worker is what a coordinator needs of one. It is safe for concurrent use.
// Neither side changes a message once it is passed.
type Worker interface {
	Fetcher
	// Run calls began when the task leaves the queue.
	Run(ctx context.Context, task *clusterpb.Task, began func()) (*clusterpb.Report, error)
	Start(context.Context, *clusterpb.Task) (*clusterpb.Report, error)
	Ingest(ctx context.Context, task *clusterpb.Task, rows Batches) (*clusterpb.Report, error)
	Release(ctx context.Context, queryID string) error
	// Read passes a task's frames on to send, the schema first. It returns nil
	// only when it has sent the complete result.
	Read(ctx context.Context, taskID string, send func(*wire.Frame) error) error
	Watch(ctx context.Context, taskID string, wait time.Duration) (*clusterpb.Progress, error)
	Cancel(ctx context.Context, taskID string) error
	Warm(context.Context, *clusterpb.Scan) error
	Summarize(context.Context, *clusterpb.SummaryRequest) (*clusterpb.Summary, error)
	Flush(ctx context.Context, tableLocation string) error
	Kept(ctx context.Context, resultKey string) (bytes int64, err error)
	Reading(context.Context) (paths []string, err error)
	Status(context.Context) (*clusterpb.NodeStatus, error)
}
