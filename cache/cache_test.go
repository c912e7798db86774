package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost-sql/roost/internal/fileversion"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

const (
	columnBytes = 1 << 20
	columnNames = "abcd"
)

// A rig is a cache over source files, each of which is one split of one row
// whose value is the file's content. Segments are JSON, padded to a size.
type rig struct {
	t       *testing.T
	sources string
	options Options
	*Columns
	filler *Filler[string]
	// swelling is how many columns' worth more the column d takes in a segment.
	swelling int
	// during runs in the middle of each build.
	during func(context.Context, Job[string]) error
}

func newRig(t *testing.T, budget int64) *rig {
	r := &rig{t: t, sources: t.TempDir(), options: Options{Dir: t.TempDir(), Budget: budget, Format: "test"}}
	r.open()
	return r
}

func (r *rig) open() {
	r.Columns = must(OpenColumns(r.options))
	r.filler = NewFiller(r.Columns, FillerOptions[string]{Build: r.build, Outdated: outdated, BytesPerSecond: columnBytes})
}

func outdated(_ context.Context, _ string, splits []Split) map[Split]bool {
	return setOf(slices.DeleteFunc(slices.Clone(splits), func(s Split) bool { return fileversion.Is(s.Path, s.Version) }))
}

func (r *rig) write(file int, value string) {
	path := filepath.Join(r.sources, fmt.Sprint(file))
	check(os.WriteFile(path+".new", []byte(value), 0o600))
	check(os.Rename(path+".new", path))
}

func (r *rig) build(ctx context.Context, job Job[string]) (order []Split, counts []int64, err error) {
	var values []string
	for _, hit := range job.Reuse {
		for _, i := range hit.Wanted {
			order, values = append(order, hit.Splits[i]), append(values, read(hit.Segment)[i])
		}
	}
	if r.during != nil {
		if err := r.during(ctx, job); err != nil {
			return nil, nil, err
		}
	}
	for _, split := range job.Fresh {
		order, values = append(order, split.Split), append(values, string(must(os.ReadFile(split.Source))))
	}
	check(os.WriteFile(job.Path, must(json.Marshal(values)), 0o600))
	columns := len(job.Columns)
	if slices.Contains(job.Columns, Column{Name: "d"}) {
		columns += r.swelling
	}
	return order, slices.Repeat([]int64{1}, len(order)), os.Truncate(job.Path, int64(len(order)*columns)*columnBytes)
}

func read(s *Segment) (values []string) {
	file := must(os.Open(s.Path))
	defer file.Close()
	check(json.NewDecoder(file).Decode(&values))
	return values
}

// query checks what the cache gives, and returns what it missed.
func (r *rig) query(table, columns string, files ...int) (missed Demand[string], hits int) {
	r.t.Helper()
	missed = Demand[string]{Table: table, Schema: map[Column]float64{}}
	for _, name := range columnNames {
		column := Column{Name: string(name)}
		if missed.Schema[column] = 1.0 / float64(len(columnNames)); strings.ContainsRune(columns, name) {
			missed.Columns = append(missed.Columns, column)
		}
	}
	var splits []Split
	for _, file := range files {
		path := filepath.Join(r.sources, fmt.Sprint(file))
		if info, err := fileversion.Stat(path); err == nil {
			splits = append(splits, Split{Path: path, Version: info.Version, Rows: 1})
		}
	}
	lease := r.Acquire(table, missed.Columns, splits)
	defer lease.Release()
	var served []Split
	for _, hit := range lease.Hits {
		for _, i := range hit.Wanted {
			served = append(served, hit.Splits[i])
			if got, want := read(hit.Segment)[i], string(must(os.ReadFile(hit.Splits[i].Path))); got != want || !containsAll(hit.Columns, missed.Columns) {
				r.t.Fatalf("the cache gave %q in columns %v, want %q in %s", got, hit.Columns, want, columns)
			}
		}
	}
	for _, i := range lease.Missed {
		served = append(served, splits[i])
		missed.Splits = append(missed.Splits, Sourced[string]{splits[i], int64(len(columnNames)) * columnBytes, splits[i].Path})
	}
	if len(served) != len(splits) || len(setOf(served)) != len(splits) {
		r.t.Fatalf("asked for %v and got %v", splits, served)
	}
	return missed, len(lease.Hits)
}

func (r *rig) warm(table, columns string, files ...int) error {
	missed, _ := r.query(table, columns, files...)
	return r.filler.Warm(r.t.Context(), missed)
}

func (r *rig) onDisk() (bytes int64) {
	for _, path := range must(filepath.Glob(filepath.Join(r.options.Dir, "*"+segmentSuffix))) {
		bytes += must(os.Stat(path)).Size()
	}
	return bytes
}

func upTo(n int) (files []int) {
	for file := range n {
		files = append(files, file)
	}
	return files
}

func TestRandomUseIsNeverStaleOrOverBudget(t *testing.T) {
	const files, budget = 12, 60 * columnBytes
	random, r := rand.New(rand.NewPCG(1, 1)), newRig(t, budget)
	// The values grow, so that no version comes back however coarse the clock.
	value := ""
	change := func() {
		value += "x"
		r.write(random.IntN(files), value)
	}
	r.during = func(context.Context, Job[string]) error {
		if random.IntN(10) == 0 {
			change()
		}
		return nil
	}
	served := 0
	for range 3000 {
		table, first := fmt.Sprint(random.IntN(2)), random.IntN(len(columnNames))
		columns, wanted := columnNames[first:first+1+random.IntN(len(columnNames)-first)], random.Perm(files)[:1+random.IntN(files)]
		switch step := random.IntN(100); {
		case step < 10:
			change()
		case step < 12:
			_ = os.Remove(filepath.Join(r.sources, fmt.Sprint(random.IntN(files))))
		case step < 14:
			r.filler.Sweep(t.Context())
		case step < 15:
			r.filler.Flush(table)
		case step < 17:
			r.Close()
			r.open()
		case step < 19 && len(r.segmentsOf(table)) > 0:
			check(os.Truncate(r.segmentsOf(table)[0].Path, 3))
			r.query(table, columns, wanted...)
			r.Close()
			r.open()
		case step < 50:
			if err := r.warm(table, columns, wanted...); err != nil && !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
		default:
			_, hits := r.query(table, columns, wanted...)
			served += hits
		}
		if bytes := r.onDisk(); bytes > budget || bytes != r.Stats().Bytes {
			t.Fatalf("%d bytes are on disk, and the cache counts %d", bytes, r.Stats().Bytes)
		}
	}
	if served < 1000 {
		t.Errorf("only %d hits were checked", served)
	}
}

func TestAppendsKeepFewSegmentsForLittleCopying(t *testing.T) {
	r, copied := newRig(t, 1<<40), 0
	r.during = func(_ context.Context, job Job[string]) error {
		for _, hit := range job.Reuse {
			copied += len(hit.Wanted)
		}
		return nil
	}
	const files = 200
	for file := range files {
		r.write(file, "v")
		check(r.warm("t", "a", upTo(file+1)...))
		if missed, hits := r.query("t", "a", upTo(file+1)...); len(missed.Splits) > 0 || hits > 4 || int64(hits) != r.Stats().Segments {
			t.Fatalf("%d files are in %d of %d segments", file+1, hits, r.Stats().Segments)
		}
	}
	if copied > 10*files {
		t.Errorf("each row was copied %d times", copied/files)
	}
}

func TestGlanceAtAllColumnsDoesNotWidenTheTable(t *testing.T) {
	r := newRig(t, 1<<40)
	for file := range 20 {
		r.write(file, "v")
	}
	check(r.warm("t", columnNames, 0))
	check(r.warm("t", "a", upTo(20)...))
	if columns := r.Stats().Bytes / columnBytes; columns != 4+19 {
		t.Errorf("%d columns of splits are cached", columns)
	}
}

func TestColumnThatSwellsMisleadsOnlyAboutItself(t *testing.T) {
	r := newRig(t, 50*columnBytes)
	r.swelling = 19
	for file := range 10 {
		r.write(file, "v")
	}
	if err := r.warm("t", "d", upTo(10)...); !errors.Is(err, ErrFull) || r.Stats().Bytes != 40*columnBytes {
		t.Errorf("got %v, with %+v cached", err, r.Stats())
	}
	check(r.warm("t", "a", upTo(10)...))
}

func TestLeasedSegmentOutlivesItsDrop(t *testing.T) {
	r := newRig(t, 1<<40)
	r.write(0, "v")
	check(r.warm("t", "a", 0))
	s := r.segments()[0]
	lease := r.Acquire("t", s.Columns, s.Splits)
	r.filler.Flush("t")
	if !slices.Equal(read(s), []string{"v"}) || r.Stats().Segments != 0 {
		t.Error("the reader lost its segment, or the cache kept it")
	}
	if lease.Release(); len(must(os.ReadDir(r.options.Dir))) != 0 {
		t.Error("the files outlived the lease")
	}
}

func TestAnotherFormatIsDropped(t *testing.T) {
	r := newRig(t, 1<<40)
	r.write(0, "v")
	check(r.warm("t", "a", 0))
	r.options.Format = "next"
	if r.open(); len(must(os.ReadDir(r.options.Dir))) != 0 {
		t.Error("a segment of another format was kept")
	}
}

func TestQueriesGoFirstUntilTheFillIsEarned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1<<40)
		for file := range 10 {
			r.write(file, "v")
		}
		var mu sync.Mutex
		var attempts []string
		r.during = func(ctx context.Context, job Job[string]) error {
			mu.Lock()
			attempts = append(attempts, fmt.Sprintf("%d:%v", len(job.Fresh), job.Urgent))
			mu.Unlock()
			if !job.Urgent && len(job.Fresh) > 0 {
				<-ctx.Done() // it gets no processor time
			}
			return context.Cause(ctx)
		}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() { r.filler.Run(ctx) })

		// The fill is expected to take a little over ten seconds.
		missed, _ := r.query("t", "a", upTo(10)...)
		run := func(seconds time.Duration, complete bool, pause time.Duration, want string) {
			t.Helper()
			ended := r.filler.Missing([]Demand[string]{missed})
			time.Sleep(seconds * time.Second)
			ended(complete)
			time.Sleep(pause)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			if got := strings.Join(attempts, " "); got != want {
				t.Fatalf("the attempts are %q, want %q", got, want)
			}
		}
		run(20, false, time.Second, "")
		run(4, true, quietTime/2, "")
		run(4, true, time.Second, "10:false")
		run(4, true, 0, "10:false 10:true")

		// Deleting files causes no miss, but the sweep rewrites the segment.
		for file := range 5 {
			check(os.Remove(filepath.Join(r.sources, fmt.Sprint(file))))
		}
		time.Sleep(2 * sweepInterval)
		if stats := r.Stats(); stats.Segments != 1 || stats.Bytes != 5*columnBytes || r.filler.Pending() != 0 {
			t.Errorf("the cache is %+v", stats)
		}
	})
}

func TestMemoryKeepsTheRecentWithinItsBudget(t *testing.T) {
	m := NewMemory[int, int](3 * (1000 + entryOverhead))
	for key := range 10 {
		m.Put(key, key, 1000)
		m.Put(key, -key, 1000)
		m.Get(0)
	}
	m.Put(99, 99, 1<<20)
	for key, want := range map[int]bool{0: true, 7: false, 8: true, 9: true, 99: false} {
		if value, ok := m.Get(key); ok != want || ok && value != -key {
			t.Errorf("key %d gave %d, %v", key, value, ok)
		}
	}
}
