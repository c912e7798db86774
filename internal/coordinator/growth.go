package coordinator

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/warehouse"
)

// An input is one table as a view's stored rows have it.
type input struct {
	// Snapshot spares a look at the files if it is still the table's.
	Snapshot string `json:"snapshot"`
	// Files has a fileDigest of each, one after another.
	Files []byte `json:"files"`
	// Version is that of a managed table, whose history also tells what a compaction has hidden.
	Version int64 `json:"version,omitempty"`
}

type fileDigest [12]byte

func digestOf(split *clusterpb.Split) fileDigest {
	sum := sha256.Sum256([]byte(split.Identity()))
	return fileDigest(sum[:])
}

// managed returns nil unless a table is one of the warehouse, as it is now.
func managed(ctx context.Context, table catalog.Table) *warehouse.Table {
	if r, ok := table.Table.(*warehouse.Relation); ok && table.At == (connector.Moment{}) {
		opened, _ := r.Open(ctx) // its history only saves work
		return opened
	}
	return nil
}

func inputOf(ctx context.Context, table catalog.Table, snapshot *connector.Snapshot) input {
	in := input{Snapshot: snapshot.ID}
	for _, split := range snapshot.Scan.Splits {
		if digest := digestOf(split); split.FirstRow == 0 {
			in.Files = append(in.Files, digest[:]...)
		}
	}
	if t := managed(ctx, table); t != nil {
		in.Version = t.Version()
	}
	return in
}

// since reports whether a table has only grown. added is nil if it has not even done that, and old may be nil.
func (in input) since(ctx context.Context, table catalog.Table, now *connector.Snapshot) (old, added *connector.Snapshot, ok bool) {
	if now.ID == in.Snapshot {
		return now, nil, true
	}
	had, kept := map[fileDigest]bool{}, map[fileDigest]bool{}
	for digest := range slices.Chunk(in.Files, len(fileDigest{})) {
		had[fileDigest(digest)] = true
	}
	added = now.Only(func(split *clusterpb.Split) bool {
		digest := digestOf(split)
		if had[digest] && split.Settled {
			kept[digest] = true
		}
		return !kept[digest]
	})
	if ok = len(kept) == len(had); ok {
		old = now.Only(func(split *clusterpb.Split) bool { return kept[digestOf(split)] })
	} else if t := managed(ctx, table); t != nil && in.Version != 0 {
		old, added, _ = t.Since(ctx, in.Version) // as in managed
		ok = added != nil
	}
	if ok && len(added.Scan.Splits) == 0 {
		added = nil
	}
	return old, added, ok
}
