// Package coordinator takes a statement from its text to tasks running on
// workers: it parses, resolves names, pins snapshots, binds, plans and
// schedules, and it commits what they write. It knows nothing of Flight. Open
// transactions are all that a client would miss after a restart.
package coordinator

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/auth"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/planner"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/stats"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/warehouse"
	"github.com/roost-sql/roost/internal/wire"
	"github.com/roost-sql/roost/scheduler"
)

// Options configures a Coordinator.
type Options struct {
	Lake
	// SplitBytes is where large files are cut. The default is files.DefaultSplitBytes.
	SplitBytes int64
	Limits     planner.Limits
	// MaxQueryTime, if set, ends a query that runs longer.
	MaxQueryTime time.Duration
	// WorkerTimeout is how long a silent worker stays in the cluster. The default is cluster.HeartbeatTimeout.
	WorkerTimeout time.Duration
	// Warehouse is where tables are created, and Catalog the database that lists them.
	Warehouse *clusterpb.Root
	Catalog   string
	// Retention is as in warehouse.Sweep.
	Retention time.Duration
	// StatisticsDir keeps what ANALYZE finds.
	StatisticsDir string
	// MetadataDir is a cache folder that is the coordinator's alone.
	MetadataDir   string
	Administrator auth.Administrator
	OIDC          auth.OIDC
	// Secret is the cluster secret.
	Secret string
	// Dial reaches the workers that join.
	Dial scheduler.Dial
	Log  *zap.Logger
}

// A Coordinator is safe for concurrent use.
type Coordinator struct {
	options    Options
	settings   *clusterpb.Settings
	kernel     *kernel.Kernel
	catalogs   *catalog.Catalogs
	stores     *storage.Stores
	metadata   *cache.Bytes
	scheduler  *scheduler.Scheduler
	binder     *binder
	statements *cache.Memory[Statement, *statement]
	plans      *cache.Memory[planKey, *planner.Plan]
	verdicts   *cache.Memory[question, verdict]
	repeats    *cache.Memory[repeatKey, *identity]
	// trials has, by a view and the snapshots of its tables, whether it can take their new rows.
	trials *cache.Memory[string, bool]
	// starting has, by etag, the *turn of the query that is starting.
	starting sync.Map
	analyses *stats.Store
	// earlier has recent queries by the snapshots that they read.
	earlier *cache.Memory[string, []*earlier]

	warehouse    *warehouse.Warehouse
	transactions *transactions
	changing     warehouse.Locks
	// barriers has the tables to which only the holder may commit.
	barriers    warehouse.Locks
	housekeeper housekeeper

	logins   logins
	sessions *changedSessions

	relayedBytes atomic.Int64
	traffic      reader.Traffic
}

var _ cluster.Coordinator = (*Coordinator)(nil)

// planningMemory is for a kernel that sees no rows.
const planningMemory = 1 << 30

// heartbeatsPerTimeout is how many heartbeats in a row a worker must miss to be lost.
const heartbeatsPerTimeout = 10

// New returns a coordinator with no workers.
func New(ctx context.Context, options Options) (*Coordinator, error) {
	if options.SplitBytes == 0 {
		options.SplitBytes = files.DefaultSplitBytes
	}
	options.WorkerTimeout = cmp.Or(options.WorkerTimeout, cluster.HeartbeatTimeout)
	settings := &clusterpb.Settings{
		HeartbeatMicros:  min(options.WorkerTimeout/heartbeatsPerTimeout, cluster.HeartbeatInterval).Microseconds(),
		Release:          release.Version,
		PasswordRequired: options.Administrator.Password != "",
		TokenSalt:        options.Administrator.Salt(options.Secret),
	}
	roots, err := options.Roots()
	if err != nil {
		return nil, err
	}
	for _, location := range slices.Sorted(maps.Keys(roots)) {
		settings.Roots = append(settings.Roots, roots[location])
	}
	settings.Roots = append(settings.Roots, options.Warehouse)
	dirs, paths := storage.Sandbox(settings.Roots)
	dirs = append(dirs, options.MetadataDir, storage.EscapeGlob(options.MetadataDir))
	// One thread means none of its own: each statement runs on its caller's.
	k, err := kernel.Open(ctx, kernel.Options{Threads: 1, Memory: planningMemory, Dirs: dirs, Files: paths, Planning: true})
	if err != nil {
		return nil, err
	}
	c := &Coordinator{
		options:    options,
		settings:   settings,
		kernel:     k,
		catalogs:   catalog.New(),
		scheduler:  scheduler.New(scheduler.NewMembership(options.Dial, options.WorkerTimeout, options.Log)),
		binder:     newBinder(k),
		statements: cache.NewMemory[Statement, *statement](64 << 20),
		plans:      cache.NewMemory[planKey, *planner.Plan](128 << 20),
		verdicts:   cache.NewMemory[question, verdict](32 << 20),
		repeats:    cache.NewSegmented[repeatKey, *identity](64<<20, nil),
		trials:     cache.NewMemory[string, bool](1 << 20),
		earlier:    cache.NewMemory[string, []*earlier](64 << 20),
		logins:     logins{auth.NewPasswords(), auth.NewThrottle(), auth.Provider{OIDC: options.OIDC}},
		analyses:   stats.NewStore(options.StatisticsDir),
	}
	if err := c.openCatalogs(ctx, roots); err != nil {
		c.Close()
		return nil, err
	}
	c.keepHouse()
	return c, nil
}

// Close hangs up on the workers.
func (c *Coordinator) Close() {
	c.housekeeper.close()
	if c.warehouse != nil {
		c.warehouse.Close()
	}
	c.scheduler.Close()
	c.catalogs.Close()
	if c.stores != nil {
		c.stores.Close()
	}
	c.kernel.Close()
}

// Settings are those that workers must share.
func (c *Coordinator) Settings() *clusterpb.Settings { return c.settings }

// Heartbeat implements cluster.Coordinator.
func (c *Coordinator) Heartbeat(ctx context.Context, report *clusterpb.HeartbeatRequest) (*clusterpb.HeartbeatReply, error) {
	want, has := c.settings, report.Applied
	if has.GetRelease() == want.Release && has.PasswordRequired == want.PasswordRequired && has.HeartbeatMicros == want.HeartbeatMicros &&
		slices.Equal(has.TokenSalt, want.TokenSalt) && slices.EqualFunc(has.Roots, want.Roots, clusterpb.SameRoot) {
		return &clusterpb.HeartbeatReply{Joined: true, Ended: c.scheduler.Ended(report.Queries)}, c.scheduler.Heartbeat(ctx, report)
	}
	settings := proto.CloneOf(want)
	for _, root := range settings.Roots {
		// Looked up now, since a folder may have been replaced. A file has none,
		// because renaming a new one over it is routine.
		if info, err := fileversion.Stat(root.Path); err == nil && !root.IsFile && !storage.Remote(root.Path) {
			root.Inode = info.Inode
		}
	}
	return &clusterpb.HeartbeatReply{Settings: settings}, nil
}

// Relay passes on a task's result, for a client that does not go to the worker.
func (c *Coordinator) Relay(ctx context.Context, workerID, taskID string, send func(*wire.Frame) error) error {
	return c.scheduler.Read(ctx, workerID, taskID, func(frame *wire.Frame) error {
		c.relayedBytes.Add(int64(frame.Len()))
		return send(frame)
	})
}

// Fetch implements cluster.Coordinator.
func (c *Coordinator) Fetch(ctx context.Context, request *clusterpb.FetchRequest, send func(*wire.Frame) error) error {
	return c.scheduler.Fetch(ctx, request, send)
}
