package spool

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/roost-sql/roost/internal/wire"
)

const frameBytes = 10_000

func frame(n int) *wire.Frame {
	f, _ := wire.ReadFrame(bytes.NewReader(bytes.Repeat([]byte{byte(n)}, frameBytes)), 0, frameBytes)
	return f
}

type content []byte

func (c *content) WriteAt(p []byte, _ int64) (int, error) {
	*c = append(*c, p...)
	return len(p), nil
}

// fill writes frames in the background, and then finishes with end.
func fill(ctx context.Context, writers *sync.WaitGroup, s *Spool, frames int, end error) {
	writers.Go(func() {
		for n := range frames {
			if err := s.Write(ctx, frame(n)); err != nil {
				end = err
				break
			}
		}
		s.Finish(end)
	})
}

func wantFrames(t *testing.T, s *Spool, frames int, end error, between func()) {
	t.Helper()
	for n := range frames {
		f, err := s.Next(t.Context())
		var got content
		if err != nil || f.WriteAt(&got, 0) != nil || !bytes.Equal(got, bytes.Repeat([]byte{byte(n)}, frameBytes)) {
			t.Fatalf("frame %d is wrong; error %v", n, err)
		}
		f.Free()
		between()
	}
	if _, err := s.Next(t.Context()); !errors.Is(err, end) {
		t.Errorf("the stream ended with %v, want %v", err, end)
	}
	s.Close()
}

// The last stream is read first, while the others hold all the shared room.
func TestFullPoolBlocksNoReader(t *testing.T) {
	for _, dir := range []string{t.TempDir(), filepath.Join(t.TempDir(), "missing")} {
		synctest.Test(t, func(t *testing.T) {
			const budget = 40 * frameBytes
			pool, random := NewPool(dir, budget), rand.New(rand.NewPCG(1, 1))
			var writers sync.WaitGroup
			var stalled atomic.Int64
			spools := make([]*Spool, 3)
			for i := range spools {
				spools[i] = pool.New(func(is bool) { stalled.Add(map[bool]int64{true: 1, false: -1}[is]) })
				fill(t.Context(), &writers, spools[i], 200, nil)
				time.Sleep(time.Second)
			}
			if _, err := os.Stat(dir); stalled.Load() != 3 || (pool.Used() == budget) != (err == nil) {
				t.Errorf("%d writers are stalled, with %d bytes held", stalled.Load(), pool.Used())
			}
			for i := range spools {
				wantFrames(t, spools[len(spools)-1-i], 200, io.EOF, func() {
					if time.Sleep(time.Duration(random.IntN(3)) * stallTime); pool.Used() > budget+frameBytes {
						t.Fatalf("%d bytes are held", pool.Used())
					}
				})
			}
			writers.Wait()
			if left, _ := os.ReadDir(dir); pool.Used() != 0 || stalled.Load() != 0 || len(left) != 0 {
				t.Errorf("%d bytes, %d stalled writers and %v are left", pool.Used(), stalled.Load(), left)
			}
		})
	}
}

func TestSteadyReaderUsesOnlyTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, failure := NewPool(t.TempDir(), 40*frameBytes), errors.New("failure")
		s := pool.New(func(bool) { t.Error("the writer stalled") })
		var writers sync.WaitGroup
		fill(t.Context(), &writers, s, 100, failure)
		wantFrames(t, s, 100, failure, func() {
			if time.Sleep(stallTime / 2); pool.Used() != 0 {
				t.Fatalf("%d bytes are beyond the window", pool.Used())
			}
		})
	})
}

func TestAbandonedSpoolFreesItsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := NewPool(t.TempDir(), 40*frameBytes)
		s := pool.New(func(bool) {})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		var writers sync.WaitGroup
		fill(ctx, &writers, s, 1000, nil)
		writers.Wait()
		held := pool.Used()
		if s.Close(); held == 0 || pool.Used() != 0 {
			t.Errorf("%d bytes were held, and %d are after closing", held, pool.Used())
		}
	})
}
