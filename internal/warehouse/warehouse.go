// Package warehouse keeps what users create: schemas, views, grants, and tables in Iceberg format.
// Its catalog is a SQLite database that other engines can open, and that several processes
// may share. It commits files that workers have written, and runs no query itself.
package warehouse

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
	"time"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/connector/iceberg"
	"github.com/roost-sql/roost/internal/storage"
)

// Options configures a Warehouse.
type Options struct {
	// Catalog is the path of the database, and Root where new tables go.
	Catalog, Root string
	Stores        *storage.Stores
	Iceberg       *iceberg.Connector
	// External makes the table that a definition describes.
	External func(schema, name string, definition *Definition) (connector.Table, error)
}

// A Warehouse is safe for concurrent use.
type Warehouse struct {
	Options
	db         *sql.DB
	generation *sql.Stmt
	state      atomic.Pointer[state]
	// storing is held while the state is loaded or changed.
	storing sync.Mutex
	// committing keeps this process's commits to one table from spoiling each other.
	committing Locks

	mu   sync.Mutex
	open map[*Txn]bool
}

// Open creates the catalog if there is none.
func Open(ctx context.Context, options Options) (*Warehouse, error) {
	w := &Warehouse{Options: options, open: map[*Txn]bool{}}
	w.state.Store(&state{generation: -1})
	return w, w.openDatabase(ctx)
}

// Close leaves what is not committed for a later sweep.
func (w *Warehouse) Close() {
	if w.db != nil {
		_ = w.db.Close() // every commit is on disk already
	}
}

// horizon is when the oldest open transaction began, or now.
func (w *Warehouse) horizon() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	oldest := time.Now()
	for txn := range w.open {
		if txn.began.Before(oldest) {
			oldest = txn.began
		}
	}
	return oldest
}

// Contested reports whether a transaction that waits for its next statement
// would be unable to commit if a table were compacted.
func (w *Warehouse) Contested(schema, name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for txn := range w.open {
		if !txn.parked {
			continue
		}
		if c := txn.changes[keyOf(schema, name)]; c != nil && (c.strict || c.draft != nil && len(c.draft.claims) > 0) {
			return true
		}
	}
	return false
}
