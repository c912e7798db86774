package cluster

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/wire"
)

// Ingest implements Worker.
func (w *RemoteWorker) Ingest(ctx context.Context, task *clusterpb.Task, rows Batches) (*clusterpb.Report, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := w.client.Ingest(ctx)
	if err == nil {
		err = stream.SendMsg(task)
	}
	if err == nil {
		err = wire.Encode(rows, func(frame *wire.Frame) error { return stream.SendMsg(frame) })
	}
	if stream == nil || err != nil && !errors.Is(err, io.EOF) { // after io.EOF, receiving tells why
		return nil, fault.FromStatus(err)
	}
	report, err := stream.CloseAndRecv()
	return report, fault.FromStatus(err)
}

func (s workerService) Ingest(stream grpc.ClientStreamingServer[clusterpb.Frame, clusterpb.Report]) error {
	task := &clusterpb.Task{}
	if err := stream.RecvMsg(task); err != nil {
		return err
	}
	report, err := s.worker.Ingest(stream.Context(), task, func(add func(arrow.RecordBatch) error) error {
		return wire.Decode(func(send func(*wire.Frame) error) error { return passFrames(stream, send) }, add)
	})
	if err != nil {
		return err
	}
	return stream.SendAndClose(report)
}
