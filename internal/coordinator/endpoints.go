package coordinator

import (
	"context"

	"github.com/roost-sql/roost/scheduler"
)

// A Tracker says how far a statement has come.
type Tracker = scheduler.Tracker

// Track returns a context in which to execute one statement, and its tracker.
func Track(ctx context.Context) (context.Context, *Tracker) {
	tracker := &Tracker{}
	return scheduler.WithTracker(ctx, tracker), tracker
}

// LaterWorkers returns the ids of all but the first few, in an order that changes only with the cluster.
func (c *Coordinator) LaterWorkers(first int) (ids []string) {
	workers := c.scheduler.Live()
	for _, worker := range workers[min(first, len(workers)):] {
		ids = append(ids, worker.ID)
	}
	return ids
}

// CancelEndpoint stops an endpoint's work and ends its streams.
func (c *Coordinator) CancelEndpoint(ctx context.Context, workerID, taskID string) error {
	return c.scheduler.Stop(ctx, workerID, taskID)
}

// RenewEndpoint keeps what an endpoint needs for as long as a new ticket lasts.
func (c *Coordinator) RenewEndpoint(ctx context.Context, workerID, taskID string) error {
	return c.scheduler.Renew(ctx, workerID, taskID)
}
