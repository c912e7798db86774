package worker

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/storage"
)

// A Membership is a worker's tie to its coordinator.
type Membership struct {
	Coordinator cluster.Coordinator
	// Accept, if set, may refuse the coordinator's settings.
	Accept func(*clusterpb.Settings) error
}

// Settings are the coordinator's, or nil before the worker has any.
func (w *Worker) Settings() *clusterpb.Settings { return w.settings.Load() }

// Join returns when the worker is in the cluster. It waits for a coordinator
// that is not up yet, and fails if the two cannot work together.
func (w *Worker) Join(ctx context.Context, m Membership) error {
	w.membership.Store(&m)
	for attempt := 0; ; attempt++ {
		err := w.heartbeat(ctx, m)
		if class := fault.ClassOf(err); err == nil || class != fault.Unavailable && class != fault.Timeout {
			return err
		}
		if attempt%50 == 5 {
			w.options.Log.Warn("waiting for the coordinator", zap.Error(err))
		}
		select {
		case <-time.After(cluster.HeartbeatInterval / 5):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Stay keeps the worker in the cluster until ctx ends, and then takes it out.
// It rejoins a coordinator that has restarted.
func (w *Worker) Stay(ctx context.Context, m Membership) {
	for lost := false; ; {
		select {
		case <-time.After(time.Duration(w.Settings().HeartbeatMicros) * time.Microsecond):
		case <-w.queue.Flipped():
		case <-ctx.Done():
			w.sayLeaving(context.WithoutCancel(ctx), m)
			return
		}
		err := w.heartbeat(ctx, m)
		switch {
		case ctx.Err() != nil:
		case err != nil && !lost:
			w.options.Log.Warn("lost the coordinator; trying again", zap.Error(err))
		case err == nil && lost:
			w.options.Log.Info("rejoined the coordinator")
		}
		lost = err != nil
	}
}

func (w *Worker) sayLeaving(ctx context.Context, m Membership) {
	w.leaving.Store(true)
	ctx, cancel := context.WithTimeout(ctx, cluster.HeartbeatInterval)
	defer cancel()
	// If this is lost, the coordinator notices the silence.
	_, _ = m.Coordinator.Heartbeat(ctx, w.report())
}

// quietTime is how long a draining worker must have had nothing to do. Queries
// that were planned before it said so may still bring tasks, or their readers.
const quietTime = 300 * time.Millisecond

// Drain asks for no more queries, and returns when those that the worker has a
// part in are over, or ctx is. Stay must go on meanwhile. A result that no one
// has begun to read is left behind: the coordinator can make it again.
func (w *Worker) Drain(ctx context.Context, m Membership) {
	w.sayLeaving(ctx, m)
	for lastBusy := time.Now(); ctx.Err() == nil && time.Since(lastBusy) < quietTime; time.Sleep(quietTime / 10) {
		w.mu.Lock()
		if w.calls > 0 || len(w.scratches) > 0 {
			lastBusy = time.Now()
		}
		w.mu.Unlock()
	}
}

func (w *Worker) report() *clusterpb.HeartbeatRequest {
	running, waiting, busy := w.queue.Load()
	return &clusterpb.HeartbeatRequest{
		WorkerId: w.options.ID, Incarnation: w.incarnation, Location: w.options.Location,
		RunningTasks: int32(running + waiting), Busy: busy, Leaving: w.leaving.Load(), Applied: w.Settings(), Queries: w.queries(),
		CacheOnly: w.options.CacheOnly, Spent: w.takeSpent(),
	}
}

// heartbeat takes a second round when the coordinator has new settings.
func (w *Worker) heartbeat(ctx context.Context, m Membership) error {
	ctx, cancel := context.WithTimeout(ctx, cluster.HeartbeatTimeout)
	defer cancel()
	for {
		reply, err := m.Coordinator.Heartbeat(ctx, w.report())
		for _, queryID := range reply.GetEnded() {
			_ = w.Release(ctx, queryID) // it cannot fail
		}
		if err != nil || reply.Joined {
			return err
		}
		if m.Accept != nil {
			if err := m.Accept(reply.Settings); err != nil {
				return err
			}
		}
		if err := w.apply(ctx, reply.Settings); err != nil {
			return err
		}
	}
}

func (w *Worker) apply(ctx context.Context, settings *clusterpb.Settings) error {
	if settings.Release != release.Version {
		return fault.User.Errorf("the coordinator is Roost %s and this worker is %s; they must be the same", settings.Release, release.Version)
	}
	// A locked kernel cannot be given new folders, so new roots need a new one.
	if old := w.engine.Load(); old == nil || !slices.EqualFunc(old.roots, settings.Roots, clusterpb.SameRoot) {
		e, err := w.engineFor(ctx, settings.Roots)
		if err != nil {
			return err
		}
		if w.engine.Store(e); old != nil {
			old.close()
		}
	}
	for _, root := range settings.Roots {
		if err := w.checkRoot(ctx, root); err != nil {
			return err
		}
	}
	w.settings.Store(settings)
	return nil
}

func (w *Worker) engineFor(ctx context.Context, roots []*clusterpb.Root) (*engine, error) {
	stores, err := storage.New(roots)
	if err != nil {
		return nil, err
	}
	memory := w.options.Memory
	if w.options.CacheBytes > 0 {
		memory -= memory / fillMemoryShare
	}
	e, err := w.openEngine(ctx, roots, memory)
	if err == nil {
		e.reader = reader.New(reader.Options{
			Stores: stores, Bytes: w.mirrors, Kernel: e.kernel, Peers: w.options.Peers, Self: w.options.ID, Threads: w.options.Threads, Traffic: &w.traffic,
		})
	}
	return e, err
}

func (w *Worker) checkRoot(ctx context.Context, root *clusterpb.Root) error {
	switch remote := storage.Remote(root.Path); {
	case remote && root.Unlisted, !remote && w.options.CacheOnly:
		return nil
	case remote:
		// Not a timeout, which would look like that of the coordinator.
		probeCtx, cancel := context.WithTimeoutCause(ctx, cluster.HeartbeatTimeout*4/5, fault.External.Errorf("%s does not answer", root.Path))
		defer cancel()
		return w.engine.Load().reader.Stores.Probe(probeCtx, root.Path)
	}
	info, err := fileversion.Stat(root.Path)
	if root.Warehouse && (err != nil || info.Inode != root.Inode) {
		return fault.User.Errorf("this worker cannot see the coordinator's warehouse %s; give the coordinator a --warehouse in a bucket, or in a folder that all nodes mount at one path", root.Path)
	}
	if err != nil {
		return fault.User.Errorf("this worker cannot see the coordinator's source (%w); mount it at the same path", err)
	}
	if root.Inode != 0 && info.Inode != root.Inode {
		return fault.User.Errorf("this worker's %s is not the coordinator's, but a copy; both must mount one shared file system", root.Path)
	}
	return nil
}
