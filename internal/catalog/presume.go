package catalog

import (
	"context"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/storage"
)

// A presumption is what a name stood for the last time.
type presumption struct {
	path     []string
	table    Table
	snapshot *connector.Snapshot
}

// Presume returns a lookup that takes the remote tables among paths to be as they last
// were, so that a query can start while they are listed. Nothing may come of that query
// unless holds, which uses l, says that they are. The lookup is nil if there is no such table.
func (l *Lookup) Presume(ctx context.Context, paths [][]string) (hasty *Lookup, holds func() bool) {
	var presumed []presumption
	for _, path := range paths {
		last, known := l.found.Get(l.spelling(path))
		if !known || !l.reads(last.value) || !storage.Remote(last.value.Location()) || last.value.Options().MaxStaleness > 0 {
			continue
		}
		if snapshot := l.Latest(last.value.Location()); snapshot != nil {
			presumed = append(presumed, presumption{path, last.value, snapshot})
		}
	}
	if presumed == nil {
		return nil, nil
	}
	hasty = l.Lookup(ctx, l.current, l.own, l.Rights)
	hasty.presumed = map[spelled]Table{}
	for _, p := range presumed {
		hasty.presumed[l.spelling(p.path)] = p.table
		hasty.pins[p.table.Key()] = pin{p.table, func() (*connector.Snapshot, error) { return p.snapshot, nil }}
		l.Begin(p.table)
	}
	return hasty, func() bool {
		for _, p := range presumed {
			if !l.Holds(p.path, connector.Moment{}, p.table.Location(), p.snapshot.ID) {
				return false
			}
		}
		return true
	}
}

// Holds reports whether a name still stands for this snapshot of the table at this location.
func (l *Lookup) Holds(path []string, at connector.Moment, location, snapshotID string) bool {
	table, err := l.Table(path)
	if table.At = at; err != nil || table.Location() != location {
		return false
	}
	snapshot, err := l.Pin(table)
	return err == nil && snapshot.ID == snapshotID
}
