package scheduler

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/util"
	"golang.org/x/sync/errgroup"

	"github.com/roost-sql/roost/internal/clusterpb"
)

const (
	// loadBytes is how much Arrow a worker takes in before it writes. It makes a file of about a split's size.
	loadBytes = 128 << 20
	// loadsPerWorker lets a worker take in one load while it writes others, each on one thread.
	loadsPerWorker = 3
	// Loads are cut at leastLoadBytes while all ingests together have more under way than one may.
	leastLoadBytes = 8 << 20
)

// Ingest deals out a stream of batches to the workers, which each write their part as task
// says. next returns a batch for the caller to release, or io.EOF. A lost worker fails it.
func (s *Scheduler) Ingest(ctx context.Context, task *clusterpb.Task, next func() (arrow.RecordBatch, error)) (files []*clusterpb.WrittenFile, err error) {
	members, err := s.Await(ctx)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(loadsPerWorker * len(members))
	var reports []*clusterpb.Report
	var sizes []*atomic.Int64
	first := leastLoaded(members, 0)
	batch, err := next()
	for number := 0; err == nil && ctx.Err() == nil; number++ {
		member, load, report := members[(first+number)%len(members)], make(chan arrow.RecordBatch), &clusterpb.Report{}
		own := task.For(task)
		own.Id, own.Write = rand.Text(), task.Write.WithPrefix(fmt.Sprintf("%s-%05d", task.Write.Prefix, number))
		bytes := &atomic.Int64{}
		reports, sizes = append(reports, report), append(sizes, bytes)
		group.Go(func() error {
			defer func() { s.ingesting.Add(-bytes.Swap(0)) }()
			return s.call(ctx, []Member{member}, func(ctx context.Context) error {
				done, err := member.Ingest(ctx, own, func(add func(arrow.RecordBatch) error) error { return drain(ctx, load, add) })
				report.Files = done.GetFiles()
				return err
			})
		})
		for full := false; err == nil && !full && ctx.Err() == nil; {
			size := util.TotalRecordSize(batch)
			crowded := s.ingesting.Add(size) > int64(len(members))*loadsPerWorker*loadBytes
			full = bytes.Add(size) >= loadBytes || crowded && bytes.Load() >= leastLoadBytes
			select {
			case load <- batch:
				batch, err = next()
			case <-ctx.Done():
			}
		}
		close(load)
	}
	if err == nil {
		batch.Release()
		err = context.Cause(ctx)
	}
	if failed := group.Wait(); failed != nil || errors.Is(err, io.EOF) {
		err = failed
	}
	for i, report := range reports {
		s.ingesting.Add(-sizes[i].Load()) // a load that failed may have grown afterwards
		files = append(files, report.Files...)
	}
	return files, err
}

func drain(ctx context.Context, load <-chan arrow.RecordBatch, add func(arrow.RecordBatch) error) error {
	for {
		select {
		case batch, open := <-load:
			if !open {
				return nil
			}
			err := add(batch)
			if batch.Release(); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
