package warehouse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	icetable "github.com/apache/iceberg-go/table"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/storage"
)

// A Sweep deletes the files that nothing needs. It notes when it first finds that nothing refers to a file,
// and deletes it only once every statement from before then has ended and Retention has passed.
type Sweep struct {
	// Retention is also for how long a snapshot is kept once another has replaced it.
	Retention time.Duration
	// Only, if set, is the one table to sweep.
	Only *Relation
	// Reading returns the files that workers may still read for statements that have ended.
	Reading func(context.Context) (map[string]bool, error)
}

// Sweep returns how many files it deleted. It goes on after a table that it cannot read, and leaves that one's files alone.
func (w *Warehouse) Sweep(ctx context.Context, sweep Sweep) (deleted int64, err error) {
	folders, err := w.sweptFolders(ctx, sweep.Only)
	for _, folder := range folders {
		if failure := w.sweepFolder(ctx, sweep, folder, &deleted); failure != nil {
			err = errors.Join(err, fmt.Errorf("sweeping %s: %w", folder, failure))
		}
	}
	return deleted, err
}

func (w *Warehouse) sweptFolders(ctx context.Context, only *Relation) ([]string, error) {
	folders := map[string]bool{}
	if only != nil {
		folders[only.folder()] = true
	} else {
		s, err := w.current(ctx)
		if err != nil {
			return nil, err
		}
		for _, e := range s.entries {
			folders[e.folder()] = true
		}
		noted, err := w.noted(ctx, "path = folder")
		if err != nil {
			return nil, err
		}
		for folder := range noted {
			folders[folder] = true
		}
	}
	// Other engines may put several tables in one folder, or give one the whole warehouse.
	return slices.DeleteFunc(slices.Sorted(maps.Keys(folders)), func(folder string) bool {
		return !w.Stores.Writable(folder) || !ownFolder.MatchString(strings.TrimPrefix(folder, w.Root))
	}), nil
}

func (w *Warehouse) noted(ctx context.Context, condition string, args ...any) (map[string]time.Time, error) {
	return w.times(ctx, "SELECT path, since FROM roost_garbage WHERE "+condition, args...)
}

// times runs a query for names, each with a time.
func (w *Warehouse) times(ctx context.Context, query string, args ...any) (map[string]time.Time, error) {
	rows, err := w.db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, w.failure(err)
	}
	defer rows.Close()
	noted := map[string]time.Time{}
	for err == nil && rows.Next() {
		var path string
		var since int64
		err = rows.Scan(&path, &since)
		noted[path] = time.UnixMicro(since)
	}
	return noted, w.failure(cmp.Or(err, rows.Err()))
}

// tablesIn returns those whose files are in a folder. Another engine may have registered one twice.
func (w *Warehouse) tablesIn(ctx context.Context, folder string) (tables []*Relation, err error) {
	s, err := w.current(ctx)
	if err != nil {
		return nil, err
	}
	for k, e := range s.entries {
		if strings.Contains(e.metadata, folder) {
			tables = append(tables, &Relation{entry: e, warehouse: w, key: k})
		}
	}
	return tables, nil
}

func (w *Warehouse) expire(ctx context.Context, table *Relation, before time.Time) error {
	txn := w.Begin(ctx, nil)
	defer txn.End()
	r, err := txn.Relation(table.schema, table.name)
	if r == nil || r.folder() != table.folder() || w.Contested(r.schema, r.name) {
		return err
	}
	opened, err := r.Open(ctx)
	if err != nil || opened.checkWritable() != nil {
		return err
	}
	if expired(opened.base, before) != nil {
		txn.revise(opened).expireBefore = before
	}
	if err = txn.Commit(ctx); fault.ClassOf(err) == fault.Conflict {
		return nil // the next sweep will see to it
	}
	return err
}

// unneeded returns those of the paths that no table refers to now.
func (w *Warehouse) unneeded(ctx context.Context, folder string, paths []string) (_ []string, isDropped bool, err error) {
	tables, err := w.tablesIn(ctx, folder)
	needed := map[string]bool{}
	for i := 0; i < len(tables) && err == nil; i++ {
		err = tables[i].refer(ctx, func(location string) bool {
			path, _ := storage.Clean(location) // one that is not a path matches no file
			known := needed[path]
			needed[path] = true
			return !known
		})
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return needed[path] }), tables == nil, err
}

// refer calls need for all of a table's files. That reports whether one is new to it.
func (r *Relation) refer(ctx context.Context, need func(location string) bool) error {
	metadata, err := r.readMetadata(ctx)
	if err != nil {
		return err
	}
	need(r.metadata)
	for earlier := range metadata.PreviousFiles() {
		need(earlier.MetadataFile)
	}
	for file := range metadata.Statistics() {
		need(file.StatisticsPath)
	}
	for file := range metadata.PartitionStatistics() {
		need(file.StatisticsPath)
	}
	for _, snapshot := range metadata.Snapshots() {
		if err := r.referFrom(ctx, metadata, &snapshot, need); err != nil {
			return err
		}
	}
	return nil
}

func (r *Relation) referFrom(ctx context.Context, metadata icetable.Metadata, snapshot *icetable.Snapshot, need func(string) bool) error {
	need(snapshot.ManifestList)
	manifests, err := r.warehouse.Iceberg.Manifests(ctx, r.Location(), metadata, snapshot)
	for i := 0; i < len(manifests) && err == nil; i++ {
		if need(manifests[i].FilePath()) {
			for _, e := range manifests[i].Entries {
				need(e.DataFile().FilePath())
			}
		}
	}
	return err
}

func (w *Warehouse) sweepFolder(ctx context.Context, sweep Sweep, folder string, deleted *int64) error {
	tables, err := w.tablesIn(ctx, folder)
	var expiryErr error // a full disk prevents that, and is just when files must go
	for _, table := range tables {
		expiryErr = cmp.Or(expiryErr, w.expire(ctx, table, time.Now().Add(-sweep.Retention)))
	}
	var garbage map[string]time.Time
	if err == nil {
		garbage, err = w.noteGarbage(ctx, folder)
	}
	if err == nil && len(garbage) > 0 {
		err = w.collect(ctx, sweep, folder, garbage, deleted)
	}
	return cmp.Or(err, expiryErr)
}

// noteGarbage returns since when each file, and maybe the folder itself, has not been needed.
func (w *Warehouse) noteGarbage(ctx context.Context, folder string) (map[string]time.Time, error) {
	paths, err := w.Stores.Walk(ctx, folder)
	if err != nil {
		return nil, err
	}
	paths, isDropped, err := w.unneeded(ctx, folder, paths)
	if err != nil {
		return nil, err
	}
	noted, err := w.noted(ctx, "folder = $1", folder)
	if since, isGarbage := noted[folder]; err != nil || isDropped && !isGarbage {
		return nil, err // another engine has dropped it, maybe to register it elsewhere
	} else if isDropped {
		for _, path := range paths {
			noted[path] = since
		}
		return noted, nil
	}
	stale, fresh := maps.Clone(noted), []string(nil)
	for _, path := range paths {
		if _, known := noted[path]; !known {
			fresh = append(fresh, path)
		}
		delete(stale, path)
	}
	if len(stale)+len(fresh) == 0 {
		return noted, nil
	}
	err = w.run(ctx, func(s *script) {
		for path := range stale {
			s.unnote(path)
		}
		for _, path := range fresh {
			s.note(folder, path)
		}
	})
	if err != nil {
		return nil, err
	}
	return w.noted(ctx, "folder = $1", folder)
}

func (w *Warehouse) collect(ctx context.Context, sweep Sweep, folder string, garbage map[string]time.Time, deleted *int64) error {
	limit := slices.MinFunc([]time.Time{w.horizon(), time.Now().Add(-sweep.Retention)}, time.Time.Compare)
	var due []string
	var fence time.Time
	for path, since := range garbage {
		if since.Before(limit) {
			due, fence = append(due, path), slices.MaxFunc([]time.Time{fence, since}, time.Time.Compare)
		}
	}
	_, isDropped := garbage[folder]
	if due == nil {
		return nil
	}
	// Another process may have written them, and must not commit them from here on.
	err := w.run(ctx, func(s *script) {
		s.exec("UPDATE roost_state SET fence = max(fence, $1), generation = generation + 1", fence.UnixMicro()+1)
	})
	if err != nil {
		return err
	}
	due, stillDropped, err := w.unneeded(ctx, folder, due)
	if err != nil || isDropped != stillDropped {
		return err
	}
	reading, err := sweep.Reading(ctx)
	var removed []string
	for i := 0; i < len(due) && err == nil; i++ {
		if due[i] != folder && !reading[due[i]] {
			if err = w.Stores.Remove(ctx, due[i]); err == nil {
				removed = append(removed, due[i])
			}
		}
	}
	*deleted += int64(len(removed))
	return cmp.Or(err, w.run(ctx, func(s *script) {
		if isDropped && len(removed) == len(garbage)-1 {
			removeEmpty(folder)
			s.unnote(folder)
		}
		for _, path := range removed {
			s.unnote(path)
		}
	}))
}
