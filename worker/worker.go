// Package worker runs tasks on the kernel and serves their results. It reads
// each split from its column cache if it can and from the source if not, and
// fills the cache with what it missed. It keeps the rows of earlier stages for the
// workers that read them. It knows no catalog or plan: a task brings all that it needs.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/admission"
	"github.com/roost-sql/roost/internal/cluster"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector/federated"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/spool"
)

// Options configures a Worker. Only Location, CacheOnly, MaxRunning, Connectors and Log may be left out.
type Options struct {
	// ID places splits on this worker, so it must last as long as CacheDir does.
	ID string
	// Location is where clients and the coordinator reach the worker. It is empty
	// for one that is reached through a coordinator in the same process.
	Location string
	// CacheDir holds the column cache, BytesDir the byte cache, ResultDir the result cache,
	// and TempDir the spool and spills. All are the worker's alone.
	CacheDir, BytesDir, ResultDir, TempDir string
	// Threads is how many threads run queries.
	Threads int
	// Memory, in bytes, is shared between queries and filling the cache.
	Memory int64
	// CacheBytes bounds the column cache. Zero turns it off.
	CacheBytes int64
	// MirrorBytes bounds what the byte cache keeps once no query uses it.
	MirrorBytes int64
	// CacheOnly makes a worker that runs no tasks, and fetches and keeps bytes for those that do.
	CacheOnly bool
	// ResultBytes bounds the results on disk. Small results and fragments each get
	// a sixteenth as much memory. Zero turns all three off.
	ResultBytes int64
	// SpoolBytes bounds the results that wait for their readers.
	SpoolBytes int64
	// MaxRunning is how many tasks run at once. Each uses all of Threads, so the
	// default is just two more than that. MaxQueued is how many of one user's queries may wait.
	MaxRunning, MaxQueued int
	// Peers reaches the other workers.
	Peers cluster.Fetcher
	// Connectors read other systems.
	Connectors federated.Connectors
	// Log is silent by default.
	Log *zap.Logger
}

// Validate reports the first option that is missing.
func (o Options) Validate() error {
	switch {
	case o.ID == "" || o.CacheDir == "" || o.BytesDir == "" || o.ResultDir == "" || o.TempDir == "":
		return errors.New("a worker needs an id, its cache folders and a temporary folder")
	case o.Threads < 1 || o.Memory < 1:
		return errors.New("a worker needs threads and memory")
	}
	return nil
}

// fillMemoryShare is the part of Options.Memory that building a segment may use.
const fillMemoryShare = 4

// reuseMemoryShare is the part of Options.ResultBytes, and at most of Options.Memory, that is for each cache in memory.
const reuseMemoryShare = 16

// trialTime is how long a task may run out of turn, in case it is short.
const trialTime = time.Second

// A Worker implements cluster.Worker. It takes tasks once it has joined.
type Worker struct {
	options     Options
	incarnation string
	columns     *cache.Columns
	mirrors     *cache.Bytes
	traffic     reader.Traffic
	foreign     federated.Reader
	filler      *cache.Filler[source]
	results     *cache.Results
	fragments   *cache.Fragments
	spools      *spool.Pool
	tasks       *cache.Memory[string, *task]
	schemas     *cache.Memory[string, *resultSchema]
	queue       *admission.Queue
	engine      atomic.Pointer[engine]
	settings    atomic.Pointer[clusterpb.Settings]
	membership  atomic.Pointer[Membership]

	// ctx ends at Close, which then waits for the goroutines in running.
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu sync.Mutex
	// These are by task. withInputs has those of the last stage that hold a scratch,
	// and meters those of the other stages that are watched.
	unread     map[string]*run
	withInputs map[string]*task
	pinned     map[string]pin
	meters     map[string]*kernel.Meter
	scratches  map[string]*scratch   // by query
	recordings map[string]*recording // by result key
	// keeping has, by fragment key, a channel that is closed when its pieces are in the cache.
	keeping map[string]chan struct{}
	// spent is as in clusterpb.HeartbeatRequest.
	spent []string
	// calls counts the tasks that someone waits for, and the streams that are open.
	calls   int
	leaving atomic.Bool

	resultBytes, exchangeBytes, splitsFromCache, splitsFromSource, splitsFromFragments, resultsReused atomic.Int64
}

var _ cluster.Worker = (*Worker)(nil)

// segmentFormat changes when segments of earlier releases must be rebuilt.
const segmentFormat = "2"

// New opens the column cache and starts filling it.
func New(options Options) (*Worker, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if options.Log == nil {
		options.Log = zap.NewNop()
	}
	w := &Worker{
		options:     options,
		foreign:     federated.Reader{Connectors: options.Connectors},
		incarnation: rand.Text(),
		spools:      spool.NewPool(options.TempDir, options.SpoolBytes),
		tasks:       cache.NewMemory[string, *task](256 << 20),
		schemas:     cache.NewMemory[string, *resultSchema](8 << 20),
		queue:       admission.New(admission.Options{Slots: cmp.Or(options.MaxRunning, 2+options.Threads), MaxWaiting: options.MaxQueued, TrialTime: trialTime}),
		withInputs:  map[string]*task{},
		scratches:   map[string]*scratch{},
		unread:      map[string]*run{},
		meters:      map[string]*kernel.Meter{},
		pinned:      map[string]pin{},
		recordings:  map[string]*recording{},
		keeping:     map[string]chan struct{}{},
	}
	inMemory := min(options.ResultBytes/reuseMemoryShare, options.Memory/reuseMemoryShare)
	w.fragments = cache.NewFragments(inMemory)
	var err error
	if w.results, err = cache.OpenResults(options.ResultDir, inMemory, options.ResultBytes); err != nil {
		return nil, err
	}
	if w.mirrors, err = cache.OpenBytes(options.BytesDir, options.MirrorBytes); err != nil {
		return nil, err
	}
	w.columns, err = cache.OpenColumns(cache.Options{
		Dir:    options.CacheDir,
		Budget: options.CacheBytes,
		Format: segmentFormat + "/" + kernel.Version(),
		Closed: w.detach,
	})
	if err != nil {
		return nil, err
	}
	w.filler = cache.NewFiller(w.columns, cache.FillerOptions[source]{
		Build:          w.buildSegment,
		Outdated:       w.outdated,
		BytesPerSecond: fillBytesPerThread * float64(options.Threads),
		Done:           w.logFill,
	})
	w.ctx, w.stop = context.WithCancel(context.Background())
	w.running.Go(func() { w.filler.Run(w.ctx) })
	w.running.Go(w.stopUnreadRuns)
	return w, nil
}

// ID is the worker's lasting name.
func (w *Worker) ID() string { return w.options.ID }

// Close fails the tasks that still run, and waits for them.
func (w *Worker) Close() {
	w.mu.Lock()
	w.stop() // under the lock, so that no run begins after it
	w.mu.Unlock()
	w.running.Wait()
	w.columns.Close()
	w.foreign.Close()
	if e := w.engine.Load(); e != nil {
		e.close()
	}
}

// Status implements cluster.Worker.
func (w *Worker) Status(context.Context) (*clusterpb.NodeStatus, error) {
	cached := w.columns.Stats()
	running, waiting, _ := w.queue.Load()
	return &clusterpb.NodeStatus{
		Incarnation:      w.incarnation,
		RunningTasks:     int64(running),
		QueuedTasks:      int64(waiting),
		ExchangeBytes:    w.exchangeBytes.Load(),
		OpenQueries:      int64(len(w.queries())),
		ResultBytes:      w.resultBytes.Load(),
		SpoolBytes:       w.spools.Used(),
		CacheBytes:       cached.Bytes,
		CacheSegments:    cached.Segments,
		PendingFills:     int64(w.filler.Pending()),
		SplitsFromCache:  w.splitsFromCache.Load(),
		SplitsFromSource: w.splitsFromSource.Load(),

		ResultCacheBytes:    w.results.Bytes(),
		ResultsReused:       w.resultsReused.Load(),
		FragmentCacheBytes:  w.fragments.Bytes(),
		SplitsFromFragments: w.splitsFromFragments.Load(),

		ByteCacheBytes: w.mirrors.Used(),
		BytesFromStore: w.traffic.FromStore.Load(),
		BytesFromPeers: w.traffic.FromPeers.Load(),
	}, nil
}
