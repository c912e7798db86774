package scheduler

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/wire"
)

// A Placement is a task of the last stage that has been started.
type Placement struct {
	TaskID string
	Member Member
	// Reused says that its rows are not computed for it.
	Reused bool
}

// An endpoint is what it takes to start such a task again.
type endpoint struct {
	*execution
	task *task
	// at is where the task is now. It can be read while another endpoint is being made again.
	at *atomic.Pointer[Placement]
}

// Start runs the earlier stages of a query, and starts the last.
func (s *Scheduler) Start(ctx context.Context, q Query) ([]Placement, error) {
	x := s.newExecution(q, false)
	if err := x.attempt(ctx, nil); err != nil {
		return nil, err
	}
	if x.Stages = stage.WithoutTables(x.Stages); q.ResultKey != "" {
		s.results.Put(q.ResultKey, x.clone(), x.size())
	}
	return x.publish(), nil
}

// publish makes endpoints of the last stage's tasks, which have all started.
func (x *execution) publish() []Placement {
	tasks, size := x.of(x.last()).tasks, x.size()
	placements := make([]Placement, len(tasks))
	for i, t := range tasks {
		placements[i] = Placement{t.id, t.worker, t.report.Reused}
	}
	for i, t := range tasks {
		e := endpoint{x, t, &atomic.Pointer[Placement]{}}
		e.at.Store(&placements[i])
		x.endpoints.Put(t.id, e, size/int64(len(tasks)))
	}
	return placements
}

// size is about the memory that an execution keeps alive.
func (x *execution) size() (bytes int64) {
	const taskBytes, splitBytes = 512, 256
	for i, p := range x.progress {
		for _, text := range x.Stages[i].SQL.Text {
			bytes += int64(len(text))
		}
		for _, t := range p.tasks {
			bytes += taskBytes
			for _, scan := range t.scans {
				bytes += splitBytes * int64(len(scan.GetSplits()))
			}
		}
	}
	return bytes + int64(len(x.Schema))
}

// Cancel stops a task that Start placed, and whose result no one will read.
func (s *Scheduler) Cancel(taskID string) {
	if e, known := s.endpoints.Get(taskID); known {
		s.endpoints.Remove(taskID)
		at := e.at.Load()
		e.cleanUp(func(ctx context.Context) error { return at.Member.Cancel(ctx, at.TaskID) })
	}
}

// Heartbeat also drops what it would take to make a worker's spent endpoints again.
func (s *Scheduler) Heartbeat(ctx context.Context, report *clusterpb.HeartbeatRequest) error {
	for _, taskID := range report.Spent {
		// One that was made again elsewhere is still needed, whatever became of the first.
		if e, known := s.endpoints.Peek(taskID); known && e.at.Load().TaskID == taskID {
			s.endpoints.Remove(taskID)
		}
	}
	return s.Membership.Heartbeat(ctx, report)
}

// Stop is Cancel at a client's request, so it waits for the worker.
func (s *Scheduler) Stop(ctx context.Context, workerID, taskID string) error {
	at, err := s.locate(workerID, taskID)
	if s.endpoints.Remove(taskID); err == nil {
		err = s.call(ctx, []Member{at.Member}, func(ctx context.Context) error { return at.Member.Cancel(ctx, at.TaskID) })
	}
	if isLoss(err) || fault.ClassOf(err) == fault.Unavailable {
		return nil // the task went with its worker
	}
	return err
}

// Renew keeps a task that Start placed for another cluster.TicketLifetime. It fails if the result cannot be read.
func (s *Scheduler) Renew(ctx context.Context, workerID, taskID string) error {
	at, err := s.locate(workerID, taskID)
	if err == nil {
		_, err = s.watch(ctx, at, 0)
	}
	if _, known := s.endpoints.Get(taskID); known && canRunAgain(err) {
		return nil
	}
	return err
}

// locate finds a task that Start placed, which may since have been made again elsewhere.
func (s *Scheduler) locate(workerID, taskID string) (Placement, error) {
	if e, known := s.endpoints.Get(taskID); known {
		return *e.at.Load(), nil
	}
	member, err := s.find(workerID)
	return Placement{TaskID: taskID, Member: member}, err
}

// canRunAgain reports whether a task failed for a reason that Read gets around.
func canRunAgain(err error) bool { return isLoss(err) || fault.ClassOf(err) == fault.Lost }

// Read passes on the result of a task that Start placed. If its worker is lost
// before a row has been passed on, the task runs again elsewhere.
func (s *Scheduler) Read(ctx context.Context, workerID, taskID string, send func(*wire.Frame) error) error {
	e, known := s.endpoints.Get(taskID)
	if !known {
		member, err := s.find(workerID)
		if err != nil {
			return err
		}
		return member.Read(ctx, taskID, send)
	}
	sent := 0
	var sendErr error
	for attempts := 1; ; attempts++ {
		at, received := *e.at.Load(), 0
		err := s.call(ctx, []Member{at.Member}, func(ctx context.Context) error {
			err := at.Member.Read(ctx, at.TaskID, func(frame *wire.Frame) error {
				if received++; received <= sent { // the schema, a second time
					frame.Free()
					return nil
				}
				sent, sendErr = sent+1, send(frame)
				return sendErr
			})
			if sendErr != nil {
				return nil // the client's trouble is not the worker's
			}
			return err
		})
		switch {
		case err == nil && sendErr == nil:
			s.endpoints.Remove(taskID)
			return nil
		case sendErr != nil:
			return sendErr
		case sent > 1 || attempts == maxAttempts || !canRunAgain(err):
			return err
		}
		if err := e.startAgain(ctx, at, err); err != nil {
			return err
		}
	}
}

func (e endpoint) startAgain(ctx context.Context, failed Placement, cause error) error {
	select {
	case e.turn <- struct{}{}:
		defer func() { <-e.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if e.at.Load().TaskID != failed.TaskID {
		return nil // another reader of the ticket has done it
	}
	if e.Instead != nil {
		at, err := e.Instead(ctx)
		if err == nil {
			e.at.Store(&at)
		}
		return err
	}
	earlier := e.Stages[:len(e.Stages)-1]
	if len(e.of(e.last()).tasks) > 1 && (e.Pin != nil || slices.ContainsFunc(earlier, func(s *stage.Stage) bool { return s.Varies })) {
		return fault.Unavailable.Errorf("%s; its part of the result cannot be made again to fit the other parts, so run the query again", cause.Error())
	}
	if e.task.worker = failed.Member; isLoss(cause) {
		if err := e.task.killed(e.last(), cause); !isLoss(err) {
			return err
		}
	}
	e.startOver() // the workers dropped the earlier stages' rows when the last had started
	if err := e.attempt(ctx, e.task); err != nil {
		return err
	}
	e.at.Store(&Placement{TaskID: e.task.id, Member: e.task.worker})
	return nil
}

// A StageReport says how a stage's tasks went.
type StageReport struct {
	Tasks []TaskReport
	// PrunedSplits is, by slot, how many dynamic filters took out.
	PrunedSplits map[int]int
}

// A TaskReport is of the run of a task that counted.
type TaskReport struct {
	WorkerID string
	*clusterpb.Report
}

// Measure runs all of a query, drops its result or writes it, and returns a report for each stage.
func (s *Scheduler) Measure(ctx context.Context, q Query) ([]StageReport, error) {
	x := s.newExecution(q, true)
	if err := x.attempt(ctx, nil); err != nil {
		return nil, err
	}
	reports := make([]StageReport, len(x.progress))
	for i, p := range x.progress {
		reports[i].PrunedSplits = p.prunedSplits
		for _, t := range p.tasks {
			if t.report != nil {
				reports[i].Tasks = append(reports[i].Tasks, TaskReport{t.worker.ID, t.report})
			}
		}
	}
	return reports, nil
}
