package worker

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"go.uber.org/goleak"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/files"
	"github.com/roost-sql/roost/internal/fileversion"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/release"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/storage"
	"github.com/roost-sql/roost/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newWorker returns a worker, and a scan of a table with the columns a and b.
func newWorker(t *testing.T) (*Worker, *clusterpb.Scan) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	roots := []*clusterpb.Root{{Path: dir}}
	k := must(kernel.Open(t.Context(), kernel.Options{Dirs: []string{dir}}))
	defer k.Close()
	must(0, k.Exec(t.Context(), "COPY (SELECT hash(range) AS a, range AS b FROM range(500000)) TO "+sqltext.String(dir+"/t.parquet")))
	mirrors := must(cache.OpenBytes(t.TempDir(), 0))
	catalog := files.New(files.Config{
		DefaultSchema: "main", Sources: []files.Source{{Schema: "main", Path: dir}}, Roots: map[string]*clusterpb.Root{dir: roots[0]},
		SplitBytes: files.DefaultSplitBytes, Reader: reader.New(reader.Options{Stores: must(storage.New(roots)), Bytes: mirrors, Kernel: k}),
	})
	scan := must(must(catalog.Tables(t.Context(), "main"))[0].Snapshot(t.Context(), connector.Moment{})).Scan
	scan.Splits[0].Settled, scan.Cacheable, scan.Needed = true, 1, []int32{0}
	scan.Shown = scan.AllColumns()

	w := must(New(Options{ID: "w", CacheDir: t.TempDir(), BytesDir: t.TempDir(), ResultDir: t.TempDir(), TempDir: t.TempDir(), Threads: 2, Memory: 1 << 30, CacheBytes: 1 << 30, SpoolBytes: 1 << 20}))
	t.Cleanup(w.Close)
	must(0, w.apply(t.Context(), &clusterpb.Settings{Release: release.Version, Roots: roots}))
	return w, scan
}

// start begins a task that selects one BIGINT.
func start(t *testing.T, w *Worker, item string, scan *clusterpb.Scan) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	must(w.Start(t.Context(), &clusterpb.Task{
		Id: "task", Text: []string{"SELECT " + item + " FROM (", ")"}, Slots: []int32{0}, Inputs: []*clusterpb.Input{{Scan: scan}},
		Schema: flight.SerializeSchema(schema, memory.DefaultAllocator), TimeZone: kernel.DefaultTimeZone,
	}))
}

func read(t *testing.T, w *Worker) error {
	return w.Read(t.Context(), "task", func(frame *wire.Frame) error {
		frame.Free()
		return nil
	})
}

// right fails unless it sees every row of a.
const right = "CASE WHEN bit_xor(a) = (SELECT bit_xor(hash(range)) FROM range(500000)) THEN count(*) ELSE error('wrong rows') END"

func TestDamageThatOnlyChecksumsShow(t *testing.T) {
	w, scan := newWorker(t)
	must(0, w.Warm(t.Context(), scan))
	lease := w.columns.Acquire(scan.Location, neededColumns(scan), []cache.Split{cacheKey(scan.Splits[0])})
	segment := lease.Hits[0].Segment
	lease.Release()
	content := must(os.ReadFile(segment.Path))
	content[len(content)/2] ^= 1
	must(0, os.WriteFile(segment.Path, content, 0o600))
	segment.FileVersion = must(fileversion.Stat(segment.Path)).Version

	start(t, w, right, scan)
	if err := read(t, w); err != nil || w.splitsFromSource.Load() != 1 || w.columns.Stats().Segments != 0 {
		t.Errorf("got %v, with %+v left in the cache", err, w.columns.Stats())
	}
}

func TestColumnThatWasNotAskedForIsStillRead(t *testing.T) {
	w, scan := newWorker(t)
	scan.Needed = []int32{1}
	start(t, w, right, scan)
	if err := read(t, w); err != nil {
		t.Error(err)
	}
}

func TestUnreadTaskStopsAndRunsAgainForALateReader(t *testing.T) {
	w, scan := newWorker(t)
	scan.Needed = []int32{1}
	start(t, w, "b", scan)
	for deadline := time.Now().Add(time.Minute); w.spools.Used() == 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	held := w.spools.Used()
	w.stopUnread(func(string, *run) bool { return true })
	if running, _, _ := w.queue.Load(); held == 0 || running != 0 || w.spools.Used() != 0 {
		t.Errorf("of %d bytes held, %d still are, and %d tasks run", held, w.spools.Used(), running)
	}

	gone := errors.New("the reader went away")
	if err := w.Read(t.Context(), "task", func(*wire.Frame) error { return gone }); !errors.Is(err, gone) {
		t.Errorf("got %v", err)
	}
	before := w.resultBytes.Load()
	if err := read(t, w); err != nil || w.resultBytes.Load()-before < 8*500000 {
		t.Errorf("got %d bytes and %v", w.resultBytes.Load()-before, err)
	}
}
