package stats

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/roost-sql/roost/cache"
)

// storeFormat changes when a stored analysis can no longer be read as it is.
const storeFormat = 1

// A Store keeps analyses in a folder, one file for each table. It is safe for concurrent use.
type Store struct {
	dir     string
	known   *cache.Memory[string, *Analysis]
	version atomic.Int64
}

type storedAnalysis struct {
	Format int    `json:"format"`
	Table  string `json:"table"`
	Analysis
}

// NewStore returns a store that makes its folder when it first needs it.
func NewStore(dir string) *Store {
	return &Store{dir: dir, known: cache.NewMemory[string, *Analysis](32 << 20)}
}

// Version changes with every Put.
func (s *Store) Version() int64 { return s.version.Load() }

func (s *Store) path(table string) string {
	return filepath.Join(s.dir, fmt.Sprintf("%x.json", sha256.Sum256([]byte(table))))
}

// Get returns the analysis of the table at a location. It is nil if there is
// none that can be read, since plans are right without one.
func (s *Store) Get(table string) *Analysis {
	if analysis, ok := s.known.Get(table); ok {
		return analysis
	}
	var analysis *Analysis
	var stored storedAnalysis
	content, err := os.ReadFile(s.path(table))
	if err == nil && json.Unmarshal(content, &stored) == nil && stored.Format == storeFormat {
		analysis = &stored.Analysis
	}
	s.known.Put(table, analysis, int64(len(content)))
	return analysis
}

// Put replaces a table's analysis.
func (s *Store) Put(table string, analysis Analysis) error {
	content, err := json.Marshal(storedAnalysis{storeFormat, table, analysis})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	draft := filepath.Join(s.dir, ".draft-"+rand.Text())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path(table)); err != nil {
		return err
	}
	s.known.Put(table, &analysis, int64(len(content)))
	s.version.Add(1)
	return nil
}
