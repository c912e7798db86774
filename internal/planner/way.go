package planner

import (
	"cmp"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/stats"
)

// A way is one way to compute a relation: the operators that the last of its
// stages runs, whose leaves are tables and earlier stages.
type way struct {
	node algebra.Node
	// cost is in about nanoseconds from the start of the query, with one thread on each worker.
	cost float64
	// spread says that each task has a part of the rows, and the parts make the
	// whole. Otherwise a task has all of them.
	spread bool
	// parts is how many tasks share the work.
	parts float64
	// hashed, if set, says that a row is in the task that the hash of these keys picks.
	hashed []hashKey
	// varies says that this stage may make other rows if it runs again, and
	// variedBefore that an earlier stage may.
	varies, variedBefore bool
	// bulky says that it takes in more than every worker should.
	bulky bool
	// divides says that this stage or an earlier one is spread.
	divides bool
}

// copyable reports whether every task may compute all the rows for itself.
func (w *way) copyable() bool { return !w.spread && !w.varies && !w.bulky }

// include accounts for an input in the same stage.
func (w *way) include(input *way) {
	w.cost += input.cost
	w.varies, w.variedBefore = w.varies || input.varies, w.variedBefore || input.variedBefore
	w.bulky, w.divides = w.bulky || input.bulky, w.divides || input.divides
}

// sameKind reports whether whatever can use one of two ways can use the other.
func sameKind(a, b *way) bool {
	return a.spread == b.spread && a.copyable() == b.copyable() && slices.EqualFunc(a.hashed, b.hashed, hashKey.equal)
}

// ways are the best ways of each kind to compute one relation.
type ways struct {
	stats.Estimate
	// node is nil for a relation that the planner made up.
	node algebra.Node
	// need is the columns that are used above.
	need algebra.Set
	all  []*way
	// duplicatesIgnored says that it does not matter how often a row occurs.
	duplicatesIgnored bool
	// sent has the stages that were drafted to send these rows, by their hash keys.
	sent map[string]*draft
	// kept, if set, is the one stage that all ways read.
	kept *draft
}

// maxWays bounds the kinds that are kept, since each key can make another.
const maxWays = 8

func (ws *ways) add(w *way) {
	if i := slices.IndexFunc(ws.all, func(other *way) bool { return sameKind(w, other) }); i < 0 {
		ws.all = append(ws.all, w)
	} else if w.cost < ws.all[i].cost {
		ws.all[i] = w
	}
	if len(ws.all) > maxWays {
		worst := slices.MaxFunc(ws.where(func(w *way) bool { return w.hashed != nil }), byCost)
		ws.all = slices.DeleteFunc(ws.all, func(w *way) bool { return w == worst })
	}
}

func (ws *ways) where(fits func(*way) bool) []*way {
	return slices.DeleteFunc(slices.Clone(ws.all), func(w *way) bool { return !fits(w) })
}

func isSpread(w *way) bool { return w.spread }

func isFull(w *way) bool { return !w.spread }

func byCost(a, b *way) int { return cmp.Compare(a.cost, b.cost) }

func cheapest(candidates ...*way) *way { return slices.MinFunc(candidates, byCost) }

// over returns the way that runs node on its inputs' rows. work is for all the
// rows. The first input that is spread says how the result is.
func (d *distributor) over(node algebra.Node, work float64, inputs ...*way) *way {
	w := &way{parts: 1, varies: d.Varies(node)}
	nodes := make([]algebra.Node, len(inputs))
	for i, input := range inputs {
		if input.spread && !w.spread {
			w.spread, w.parts, w.hashed = true, input.parts, input.hashed
		}
		nodes[i] = input.node
		w.include(input)
	}
	w.node, w.cost = node.With(nodes...), w.cost+work/w.parts
	d.origins[w.node] = node
	return w
}
