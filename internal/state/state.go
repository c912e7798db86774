// Package state lays out the folders that Roost keeps on a machine, and shares
// them between the processes that run there.
package state

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// Dirs are where state lives. Data must be kept; Cache can be deleted.
type Dirs struct{ Data, Cache string }

// Locate returns the folders under root or, if that is empty, the user's own.
func Locate(root string) (Dirs, error) {
	if root != "" {
		root, err := filepath.Abs(root)
		return Dirs{Data: filepath.Join(root, "data"), Cache: filepath.Join(root, "cache")}, err
	}
	data, dataErr := userDataDir()
	cache, cacheErr := os.UserCacheDir()
	if err := errors.Join(dataErr, cacheErr); err != nil {
		return Dirs{}, fmt.Errorf("finding a folder for Roost's state (give one with --state): %w", err)
	}
	return Dirs{Data: filepath.Join(data, "roost"), Cache: filepath.Join(cache, "roost")}, nil
}

func userDataDir() (string, error) {
	if runtime.GOOS == "darwin" {
		return os.UserConfigDir()
	}
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}

// Secret returns a cluster secret for a server that was given none. It is kept,
// so that clients' tokens outlast a restart.
func (d Dirs) Secret() (string, error) {
	if err := os.MkdirAll(d.Data, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(d.Data, "secret.lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	return readOrCreate(filepath.Join(d.Data, "secret"), rand.Text()+rand.Text())
}

// readOrCreate returns the word in a file, after writing fresh if there is none like it.
func readOrCreate(path, fresh string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	kept := strings.TrimSpace(string(content))
	if len(kept) == len(fresh) && !strings.ContainsFunc(kept, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return kept, nil
	}
	return fresh, os.WriteFile(path, []byte(fresh+"\n"), 0o600)
}

// A Slot is one node's id and folders, locked for as long as the node runs.
type Slot struct {
	// WorkerID begins with the time it was made, so ids sort by age.
	WorkerID                               string
	CacheDir, BytesDir, ResultDir, TempDir string
	lock                                   *flock.Flock
}

// TakeSlot locks the first free slot for a kind of node, such as "worker". Nodes that restart thus find the ids and
// caches that they, or their neighbours, had before.
func (d Dirs) TakeSlot(kind string) (*Slot, error) {
	for n := 0; ; n++ {
		dir := filepath.Join(d.Cache, kind+"-"+strconv.Itoa(n))
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); err != nil {
			return nil, err
		} else if !locked {
			continue
		}
		slot := &Slot{lock: lock}
		if err := slot.prepare(dir); err != nil {
			slot.Release()
			return nil, err
		}
		return slot, nil
	}
}

func (s *Slot) prepare(dir string) (err error) {
	// The kernel's sandbox compares resolved paths.
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	s.CacheDir, s.ResultDir, s.TempDir = filepath.Join(dir, "columns"), filepath.Join(dir, "results"), filepath.Join(dir, "tmp")
	s.BytesDir = filepath.Join(dir, "bytes")
	fresh := fmt.Sprintf("%013x-%s", time.Now().UnixMicro(), strings.ToLower(rand.Text()[:8]))
	if s.WorkerID, err = readOrCreate(filepath.Join(dir, "id"), fresh); err != nil {
		return err
	}
	if err := os.RemoveAll(s.TempDir); err != nil {
		return err
	}
	return os.Mkdir(s.TempDir, 0o700)
}

// Release unlocks the slot. So does the end of the process.
func (s *Slot) Release() { _ = s.lock.Close() }
