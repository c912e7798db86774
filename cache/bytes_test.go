package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

const objectBytes = 64 << 10

func contentOf(object int) []byte {
	content := make([]byte, objectBytes)
	must(rand.NewChaCha8([32]byte{byte(object)}).Read(content))
	return content
}

func fetchOf(object int, fetched *int64) Fetch {
	return func(extents []Extent, put func(Extent, []byte) error) (err error) {
		for _, e := range extents {
			*fetched += e.Length
			err = errors.Join(err, put(e, contentOf(object)[e.Offset:e.End()]))
		}
		return err
	}
}

// use returns how many bytes had to be fetched.
func use(t *testing.T, b *Bytes, o Object, object int, extents ...Extent) (fetched int64) {
	o.Key = fmt.Sprint(object)
	m := b.Open(o)
	defer m.Release()
	check(m.Fill(t.Context(), objectBytes, extents, fetchOf(object, &fetched)))
	file := must(os.ReadFile(m.Path))
	for _, e := range extents {
		if !bytes.Equal(file[e.Offset:e.End()], contentOf(object)[e.Offset:e.End()]) {
			t.Errorf("object %d has other bytes at %v", object, e)
		}
	}
	return fetched
}

func TestMirrorsHoldWhatWasAskedFor(t *testing.T) {
	const budget = 200 << 10
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	b := must(OpenBytes(dir, budget))
	for range 100 {
		var users sync.WaitGroup
		for range 4 {
			object, extents := random.IntN(8), make([]Extent, 1+random.IntN(4))
			for i := range extents {
				extents[i].Offset = random.Int64N(objectBytes - 1)
				extents[i].Length = 1 + random.Int64N(min(objectBytes-extents[i].Offset, 9000))
			}
			o := Object{Table: fmt.Sprint(object % 2), Quota: int64(object%2) * 60 << 10, Keep: random.IntN(5) > 0}
			users.Go(func() { use(t, b, o, object, extents...) })
		}
		users.Wait()
		files := must(filepath.Glob(filepath.Join(dir, "*")))
		if b.Used() > budget || b.tables["1"] != nil && b.tables["1"].bytes > 60<<10 || len(files) > 2*len(b.mirrors) {
			t.Fatalf("%d bytes in %d files, for %d mirrors", b.Used(), len(files), len(b.mirrors))
		}
		switch random.IntN(6) {
		case 0:
			b = must(OpenBytes(dir, budget))
		case 1:
			b.Flush("0")
		case 2, 3:
			if len(files) > 0 {
				path := files[random.IntN(len(files))]
				content := must(os.ReadFile(path))
				clear(content[random.IntN(len(content)):])
				check(os.WriteFile(path, content, 0o600))
			}
		}
	}
}

func TestMirrorsThatWillNotStayEvictNothing(t *testing.T) {
	b, whole := must(OpenBytes(t.TempDir(), 2*objectBytes)), Extent{0, objectBytes}
	use(t, b, Object{Table: "kept", Keep: true}, 0, whole)
	use(t, b, Object{Table: "borrowed"}, 1, whole)
	use(t, b, Object{Table: "capped", Keep: true, Quota: 1000}, 2, whole)
	if fetched := use(t, b, Object{Table: "kept"}, 0, Extent{10, 10}); fetched != 0 {
		t.Errorf("%d bytes were fetched again", fetched)
	}
	use(t, b, Object{Table: "other", Keep: true}, 3, whole)
	if use(t, b, Object{Table: "kept"}, 0, whole) == 0 {
		t.Error("the cache keeps more than its budget")
	}
}

func TestHalfMadeFileIsMadeAgain(t *testing.T) {
	dir, want := t.TempDir(), bytes.Repeat([]byte("abc"), madeExtentBytes)
	m := must(OpenBytes(dir, 1<<30)).Open(Object{Key: "k", Keep: true})
	if _, err := m.Make(t.Context(), func(out io.Writer) error {
		must(out.Write(want))
		return io.ErrUnexpectedEOF
	}); err == nil {
		t.Fatal("the failure was lost")
	}
	m.Release()
	calls := 0
	for range 2 {
		got := must(must(OpenBytes(dir, 1<<30)).Remember(t.Context(), Object{Key: "k", Keep: true}, func() ([]byte, error) {
			calls++
			return want[:len(want)-5], nil
		}))
		if calls != 1 || !bytes.Equal(got, want[:len(want)-5]) {
			t.Errorf("got %d bytes after %d calls", len(got), calls)
		}
	}
}
