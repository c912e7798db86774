package scheduler

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/wire"
)

// divide makes the tasks of a stage whose earlier stages have ended.
func (r *round) divide(s *stage.Stage) ([]*task, error) {
	scans := make([]*clusterpb.Scan, len(s.Inputs))
	p := r.of(s)
	p.prunedSplits, p.keyMaps = map[int]int{}, map[int]keyMap{}
	for slot, input := range s.Inputs {
		if input.Ranges != nil {
			p.keyMaps[slot] = r.keyMapOf(input.Ranges)
		}
		if input.Scan == nil {
			continue
		}
		var err error
		if scans[slot], err = r.filtered(input.Scan); err != nil {
			return nil, err
		}
		if len(input.Scan.Filters) > 0 {
			p.prunedSplits[slot] = len(input.Scan.Kept) - len(scans[slot].Splits)
		}
		scans[slot] = r.withPeers(input.Scan.Snapshot, scans[slot], r.Workers)
	}
	if !s.Spread {
		return []*task{r.loneTask(s, scans)}, nil
	}

	tasks := make([]*task, len(r.Workers))
	for k := range tasks {
		tasks[k] = &task{number: k, scans: slices.Clone(scans), home: r.Workers[k].ID}
	}
	// A task is worth running if its rows may be any: if it has a part of some input.
	hasPart := make([]bool, len(tasks))
	for slot, input := range s.Inputs {
		var shares []*clusterpb.Scan
		switch {
		case input.Scan == nil:
		case input.Scan.Division == stage.BySplit:
			shares = r.shares(input.Scan.Snapshot, scans[slot], r.Workers)
		case input.Scan.Division == stage.ByRows:
			shares = runsOfRows(scans[slot], len(tasks))
		}
		for k, t := range tasks {
			switch {
			case shares != nil:
				t.scans[slot], hasPart[k] = shares[k], hasPart[k] || len(shares[k].Splits) > 0
			case input.Exchange != nil && input.Exchange.Route == stage.Own:
				hasPart[k] = hasPart[k] || slices.ContainsFunc(r.of(input.Exchange.From).tasks, func(t *task) bool { return t.number == k })
			case input.Exchange != nil:
				hasPart[k] = hasPart[k] || input.Exchange.Route == stage.Bucket
			case input.Ranges != nil:
				hasPart[k] = hasPart[k] || input.Ranges.Question == stage.Owned
			case input.Scan == nil:
				hasPart[k] = hasPart[k] || slices.Contains(s.SQL.Slots, int32(slot))
			}
		}
	}
	if !slices.Contains(hasPart, true) {
		return tasks[:1], nil // the stage still has its columns, and count(*) its row
	}
	return slices.DeleteFunc(tasks, func(t *task) bool { return !hasPart[t.number] }), nil
}

// loneTask goes by the largest table that it reads, so that the same tables always
// meet the same cache. If that is shared out and one split is left of it, by that split.
func (r *round) loneTask(s *stage.Stage, scans []*clusterpb.Scan) *task {
	t, largest := &task{scans: scans}, -1
	for slot, scan := range scans {
		if scan != nil && (largest < 0 || scan.TableBytes() > scans[largest].TableBytes()) {
			largest = slot
		}
	}
	// Rows that are all on one worker need not move.
	if earlier := s.Reads(); len(earlier) == 1 && !earlier[0].Spread && (largest < 0 || earlier[0].Inline) {
		t.home = r.of(earlier[0]).tasks[0].home
		return t
	}
	if largest < 0 {
		t.home = r.Workers[leastLoaded(r.Workers, rand.IntN(len(r.Workers)))].ID
		return t
	}
	preferred := home(scans[largest], r.Workers)
	if table, splits := s.Inputs[largest].Scan, scans[largest].Splits; table.Large && len(splits) == 1 && len(r.Workers) > 1 {
		preferred = r.preferencesOf(table.Snapshot, ids(r.Workers))[splits[0].Location()]
	}
	w, cacheable := choose(preferred, r.Workers)
	t.home = r.Workers[w].ID
	for slot, scan := range scans {
		if scan != nil && !cacheable {
			scans[slot] = scan.With(scan.Splits, 0)
		}
	}
	return t
}

// workerFor returns whoever stands in for the task's home now.
func (x *execution) workerFor(t *task) Member {
	return x.slots[slices.IndexFunc(x.Workers, func(m Member) bool { return m.ID == t.home })]
}

// filtered returns a scan without the splits that its dynamic filters rule out.
func (r *round) filtered(scan *stage.Scan) (*clusterpb.Scan, error) {
	if len(scan.Filters) == 0 {
		return scan.Read, nil
	}
	var all predicate.All
	limit := int64(stage.MaxKeys)
	if scan.Snapshot.Live != nil {
		limit = stage.MaxForeignKeys
	}
	for _, filter := range scan.Filters {
		if producer := r.of(filter.Keys).tasks[0]; producer.report.Rows <= limit {
			keys, err := r.keysOf(producer, filter.Keys.Columns)
			if err != nil {
				return nil, err
			}
			all = append(all, predicate.Among(filter.Column, keys))
		}
	}
	read := scan.Read.With(nil, 0)
	if live := scan.Snapshot.Live; live != nil && all != nil {
		read.Foreign = live.Push(append(all, scan.Wanted), 0)
	}
	for i, position := range scan.Kept {
		if all.MayMatch(scan.Snapshot.Ranges[position]) {
			if read.Splits = append(read.Splits, scan.Read.Splits[i]); i < int(scan.Read.Cacheable) {
				read.Cacheable++
			}
		}
	}
	return read, nil
}

func (r *round) keysOf(producer *task, columns []string) (keys []predicate.Key, err error) {
	request := &clusterpb.FetchRequest{Output: r.outputOf(producer), Selection: &clusterpb.Selection{Columns: columns}}
	err = r.call(r.ctx, []Member{producer.worker}, func(ctx context.Context) error {
		read := func(send func(*wire.Frame) error) error { return producer.worker.Fetch(ctx, request, send) }
		return wire.Decode(read, func(batch arrow.RecordBatch) error {
			for i := range int(batch.NumRows()) {
				if column := batch.Column(0); column.IsValid(i) {
					keys = append(keys, keyAt(column, i))
				}
			}
			return nil
		})
	})
	return keys, err
}

// keyAt knows the types that the planner makes dynamic filters of.
func keyAt(column arrow.Array, i int) predicate.Key {
	switch column := column.(type) {
	case *array.Date32:
		return predicate.Int(int64(column.Value(i)))
	case *array.Timestamp:
		return predicate.Int(int64(column.Value(i)))
	case array.ExtensionArray:
		return keyAt(column.Storage(), i)
	case *array.FixedSizeBinary: // a UUID
		return predicate.Key(column.Value(i))
	case *array.String:
		return predicate.Key([]byte(column.Value(i)))
	}
	return predicate.Int(column.(*array.Int64).Value(i))
}
