package cache

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost-sql/roost/internal/fileversion"
)

// Results keeps whole results, each a list of frames that it does not look into.
// Small ones are in memory, and the others are files that outlive the process.
// A key must name all that the result depends on. It is safe for concurrent use.
type Results struct {
	dir          string
	memory, disk *Memory[string, *result]
	// maxInMemory and maxOnDisk are the sizes of the largest results. Each fits
	// beside any that have proved useful.
	maxInMemory, maxOnDisk int64
	// asked has the keys that results were begun for, kept or not.
	asked *Memory[string, struct{}]
	// publishing keeps two writers of one key apart.
	publishing sync.Mutex
}

// A result has frames or a path.
type result struct {
	label
	frames    [][]byte
	path      string
	fileBytes int64
	// checked is the version of the file when it was last known to be whole.
	checked atomic.Pointer[string]
	dropped atomic.Bool
}

// A label is the first record of a result's file.
type label struct {
	Key string
	// Tables are those that the result was made from.
	Tables []string
}

const (
	smallResultBytes = 1 << 20
	// cheapBytesPerSecond is what can be written for a few percent of a query's time.
	cheapBytesPerSecond = 25 << 20
	resultSuffix        = ".result"
)

// OpenResults finds the results in dir, which is its alone, and deletes all else there.
func OpenResults(dir string, memoryBytes, diskBytes int64) (*Results, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	r := &Results{
		dir: dir, maxInMemory: min(smallResultBytes, memoryBytes/4), maxOnDisk: diskBytes/2 - entryOverhead,
		asked:  NewMemory[string, struct{}](8 << 20),
		memory: NewSegmented[string, *result](memoryBytes, nil), disk: NewSegmented[string](diskBytes, (*result).delete),
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		found := &result{path: filepath.Join(dir, file.Name())}
		if filepath.Ext(found.path) != resultSuffix || found.readLabel() != nil {
			err = errors.Join(err, os.RemoveAll(found.path))
			continue
		}
		r.publish(found, file.Size())
	}
	return r, err
}

func (r *Results) publish(file *result, bytes int64) {
	file.fileBytes = bytes
	r.publishing.Lock()
	defer r.publishing.Unlock()
	r.disk.Remove(file.Key)
	r.disk.Put(file.Key, file, bytes)
}

// delete does not disturb a reader, which has the file open.
func (r *result) delete() {
	r.dropped.Store(true)
	_ = os.Remove(r.path)
}

// Bytes is how much the results take, in memory and on disk together.
func (r *Results) Bytes() int64 { return r.memory.Used() + r.disk.Used() }

// Flush drops the results that were made from a table.
func (r *Results) Flush(table string) {
	reads := func(kept *result) bool { return slices.Contains(kept.Tables, table) }
	r.memory.RemoveWhere(reads)
	r.disk.RemoveWhere(reads)
}

// A ResultReader reads one result to its end, even if that is evicted meanwhile.
type ResultReader struct {
	// Bytes is about the result's size.
	Bytes   int64
	frames  [][]byte
	records *records
	damaged func()
}

// Open returns nil if the result is not there, or is not whole.
func (r *Results) Open(key string) *ResultReader {
	if kept, ok := r.memory.Get(key); ok {
		return &ResultReader{Bytes: bytesOf(kept.frames), frames: kept.frames}
	}
	kept, ok := r.disk.Get(key)
	if !ok {
		return nil
	}
	reader := &ResultReader{Bytes: kept.fileBytes, damaged: func() { r.disk.RemoveWhere(func(other *result) bool { return other == kept }) }}
	var err error
	if reader.records, err = kept.open(); err != nil {
		reader.damaged()
		return nil
	}
	return reader
}

// open reads all of a file first if it may have been touched, since a stream cannot take back its rows.
func (r *result) open() (*records, error) {
	info, err := fileversion.Stat(r.path)
	if checked := r.checked.Load(); err == nil && (checked == nil || *checked != info.Version) {
		if err = verifyRecords(r.path); err == nil {
			r.checked.Store(&info.Version)
		}
	}
	if err != nil {
		return nil, err
	}
	records, found, err := openRecords(r.path)
	if err == nil && found.Key != r.Key {
		records.close()
		return nil, errDamaged
	}
	return records, err
}

// Next copies a frame into the buffer that room gives, or returns io.EOF after the last.
func (r *ResultReader) Next(room func(bytes int) []byte) error {
	if r.records != nil {
		err := r.records.next(room)
		if errors.Is(err, errDamaged) {
			r.damaged()
		}
		return err
	}
	if len(r.frames) == 0 {
		return io.EOF
	}
	copy(room(len(r.frames[0])), r.frames[0])
	r.frames = r.frames[1:]
	return nil
}

func bytesOf(frames [][]byte) (bytes int64) {
	for _, frame := range frames {
		bytes += int64(len(frame))
	}
	return bytes
}

// Close must be called once.
func (r *ResultReader) Close() {
	if r.records != nil {
		r.records.close()
	}
}

// A ResultWriter adds one result, which no one sees before Commit.
type ResultWriter struct {
	results *Results
	result  *result
	bytes   int64
	records *records
	ended   bool
	began   time.Time
	wanted  atomic.Bool
}

// Create begins a result. The writer must be committed or aborted. A large result that comes
// fast is kept only from its second time, since writing it costs about as much as making it.
func (r *Results) Create(key string, tables []string) *ResultWriter {
	w := &ResultWriter{results: r, result: &result{label: label{key, tables}}, began: time.Now()}
	if _, again := r.asked.Get(key); again {
		w.Want()
	}
	r.asked.Put(key, struct{}{}, int64(len(key)))
	return w
}

// Want says that the result has been asked for again. Any goroutine may call it.
func (w *ResultWriter) Want() { w.wanted.Store(true) }

func (w *ResultWriter) worthWriting() bool {
	cheap := smallResultBytes + int64(cheapBytesPerSecond*time.Since(w.began).Seconds())
	return w.bytes <= w.results.maxOnDisk && (w.wanted.Load() || w.bytes <= cheap)
}

// Add copies a frame. It reports false once the result is not going to be kept.
func (w *ResultWriter) Add(frame []byte) bool {
	kept := w.result
	switch w.bytes += int64(len(frame)); {
	case w.ended:
	case w.bytes <= w.results.maxInMemory:
		kept.frames = append(kept.frames, bytes.Clone(frame))
	case !w.worthWriting() || kept.dropped.Load() || w.write(frame) != nil:
		w.Abort()
	}
	return !w.ended
}

// write takes its room first, under the name of its file.
func (w *ResultWriter) write(frame []byte) (err error) {
	kept := w.result
	if w.records == nil {
		kept.path = filepath.Join(w.results.dir, rand.Text())
		if w.records, err = createRecords(kept.path, kept.label); err != nil {
			return err
		}
	}
	w.results.disk.Put(kept.path, kept, w.bytes)
	for _, frame := range append(kept.frames, frame) {
		err = errors.Join(err, w.records.add(frame))
	}
	kept.frames = nil
	return err
}

// Commit publishes a complete result.
func (w *ResultWriter) Commit() {
	defer w.Abort()
	kept := w.result
	if w.ended {
		return
	}
	if w.records == nil {
		w.results.memory.Put(kept.Key, kept, w.bytes)
		return
	}
	published := &result{label: kept.label, path: filepath.Join(w.results.dir, rand.Text()+resultSuffix)}
	if w.records.end() != nil || os.Rename(kept.path, published.path) != nil {
		return
	}
	if info, err := fileversion.Stat(published.path); err == nil {
		published.checked.Store(&info.Version)
	}
	w.results.disk.Remove(kept.path)
	w.results.publish(published, w.bytes)
}

// Abort does nothing after Commit.
func (w *ResultWriter) Abort() {
	if !w.ended && w.records != nil {
		w.records.close()
		w.results.disk.Remove(w.result.path)
		w.result.delete()
	}
	w.ended = true
}
