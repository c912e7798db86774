package planner

import (
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A draft is a stage that some way reads. It is built only if that way is chosen.
type draft struct {
	*way
	stats.Estimate
	// columns end with the bucket if there are keys.
	columns []algebra.Column
	keys    []hashKey
}

// An exchange is the leaf that reads a draft.
type exchange struct {
	algebra.Leaf
	from  *draft
	route stage.Route
	// sources are the draft's columns for those of the Leaf.
	sources []algebra.Column
}

// taskNumber is the slot, in every stage, of the number of the task.
const taskNumber = 0

func isThisTask(number sqltree.Expr) []algebra.Scalar {
	return []algebra.Scalar{algebra.NewScalar(sqltree.Binary(number, "=", &sqltree.Gap{Slot: taskNumber}))}
}

// keep drafts a stage that runs w. With keys, each row gets its bucket.
func (d *distributor) keep(w *way, e stats.Estimate, columns algebra.Set, keys []hashKey) *draft {
	kept := &draft{Estimate: e, columns: columns, keys: keys}
	work := e.Rows * (e.Width(columns) + rowBytes) * keepCost
	project := &algebra.Project{}
	if keys != nil {
		project.Items = []algebra.Item{{Column: d.Typed("bucket", "SMALLINT"), Scalar: algebra.NewScalar(d.bucket(keys))}}
		kept.columns = append(slices.Clone(columns), project.Items[0].Column)
		w = d.over(project, e.Rows*hashCost, w)
	}
	kept.way = new(*w)
	kept.cost += work/w.parts + stageCost*float64(d.DivideBytes)
	return kept
}

// send returns the cheapest draft that makes the rows, with buckets if there are keys.
func (d *distributor) send(ws *ways, keys []hashKey) *draft {
	var name string
	for _, key := range keys {
		name += fmt.Sprintln(key.values[0].Text, key.as, key.by)
	}
	if known := ws.sent[name]; known != nil {
		return known
	}
	var best *draft
	route := stage.All
	if keys != nil {
		route = stage.Bucket
	}
	consider := func(w *way, e stats.Estimate) {
		if kept := d.keep(w, e, ws.need, keys); best == nil || d.read(kept, route).cost < d.read(best, route).cost {
			best = kept
		}
	}
	for _, w := range ws.all {
		consider(w, ws.Estimate)
		if ws.duplicatesIgnored && len(ws.need) > 0 && !slices.ContainsFunc(ws.need, d.hasEqualValuesThatDiffer) {
			distinct := &algebra.Aggregate{Keys: ws.need}
			rows := min(ws.Rows, ws.Groups(ws.need)*w.parts)
			consider(d.partial(distinct, aggregateCost(distinct, ws.Rows, rows), w), ws.With(rows))
		}
	}
	if ws.sent == nil {
		ws.sent = map[string]*draft{}
	}
	ws.sent[name] = best
	return best
}

// hasEqualValuesThatDiffer is true of such as 0.0 and -0.0, of which DISTINCT keeps one.
func (d *distributor) hasEqualValuesThatDiffer(c algebra.Column) bool {
	return !d.Info(c).Exact || familyOf(d.Info(c).Type) == ""
}

// read returns the way that takes a draft's rows by a route.
func (d *distributor) read(from *draft, route stage.Route) *way {
	columns := from.columns
	if from.keys != nil {
		columns = columns[:len(columns)-1]
	}
	w := &way{
		node: &exchange{algebra.Leaf{Columns: columns}, from, route, columns}, parts: 1,
		variedBefore: from.varies || from.variedBefore, divides: from.divides || route != stage.All,
	}
	bytes := from.Rows * (from.Width(columns) + rowBytes)
	fetching := bytes * fetchCost * (1 - 1/float64(d.workers))
	switch route {
	case stage.All:
		w.bulky = from.Rows*from.Width(columns) > float64(max(d.BroadcastBytes, minBroadcastBytes))
	case stage.Own:
		w.spread, w.parts, w.hashed, fetching = true, from.parts, from.hashed, 0
	case stage.Bucket:
		w.spread, w.parts, w.hashed = true, d.partsBy(from.Estimate, from.keys), from.keys
	}
	w.cost = from.cost + (fetching+bytes*scanCost)/w.parts
	return w
}

// minBroadcastBytes lets the result of a scalar subquery reach every worker, whatever the limit.
const minBroadcastBytes = 256

// complete returns the cheapest way that has all the rows in one task or, if
// everywhere, in each task.
func (d *distributor) complete(ws *ways, everywhere bool) *way {
	fetched := d.read(d.send(ws, nil), stage.All)
	if !everywhere {
		return cheapest(append(ws.where(isFull), fetched)...)
	}
	if fetched.bulky {
		fetched.cost, fetched.bulky = fetched.cost+overLimit(ws.Rows), false
	}
	return cheapest(append(ws.where((*way).copyable), fetched)...)
}

// spread returns the cheapest way that has each row in just one task.
func (d *distributor) spread(ws *ways) *way {
	candidates := append(ws.where(isSpread), d.read(d.send(ws, nil), stage.Own))
	for _, w := range ws.where((*way).copyable) {
		first := d.over(&algebra.Filter{Conditions: isThisTask(sqltree.Int(0))}, 0, w)
		first.spread = true
		candidates = append(candidates, first)
	}
	return cheapest(candidates...)
}

// hashed returns the cheapest way that has each row in the task that keys pick.
func (d *distributor) hashed(ws *ways, keys []hashKey) *way {
	candidates := ws.where(func(w *way) bool { return slices.EqualFunc(w.hashed, keys, hashKey.implies) })
	for _, w := range ws.where((*way).copyable) {
		candidates = append(candidates, d.ownBucket(w, ws.Estimate, keys))
	}
	return cheapest(append(candidates, d.read(d.send(ws, keys), stage.Bucket))...)
}

// ownBucket shares rows out without moving any: each task has them all, and keeps its own.
func (d *distributor) ownBucket(w *way, e stats.Estimate, keys []hashKey) *way {
	filter := &algebra.Filter{Conditions: isThisTask(d.bucket(keys))}
	if keys[0].by.sorted {
		filter.Conditions = []algebra.Scalar{algebra.NewScalar(d.ask(stage.Owned, keys[0]))}
	}
	own := d.over(filter, e.Rows*hashCost, w)
	own.spread, own.divides, own.parts, own.hashed = true, true, d.partsBy(e, keys), keys
	return own
}
