package planner

import (
	"cmp"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
)

func (d *distributor) apply(out *ways, n *algebra.Apply, input *ways, subqueryNeed algebra.Set) {
	// Outside a filter, and under NOT, one NULL anywhere in the subquery changes the outcome of IN.
	var membership *link
	if n.Operator == "=" && n.As == 0 && !n.Not && len(n.Value.Refs) > 0 && !n.Value.Volatile {
		membership = &link{left: n.Value, right: n.Result.Scalar()}
	}
	d.correlated(out, n, input, subqueryNeed, membership, n.Result == 0 || n.Operator != "")
}

// A source is a part of a subquery that does not refer to the rows outside.
type source struct {
	*ways
	node  algebra.Node
	links []link
}

// correlated adds the ways to run a node whose second input may refer to its first.
//
// The subquery is not rewritten, so the kernel gives it exactly the meaning that
// it had. Only its sources move. Each goes to every task, except that the largest
// may be shared out like the outer rows, if it is filtered by an equality with those:
//
//	outer WHERE x > (SELECT avg(v) FROM source WHERE source.k = outer.k)
//
// An outer row then finds in its own task every source row that would pass.
func (d *distributor) correlated(out *ways, n algebra.Node, outer *ways, need algebra.Set, membership *link, existence bool) {
	outerNode, subquery := n.Inputs()[0], n.Inputs()[1]
	var sources []*source
	varies := false
	var find func(n algebra.Node, need algebra.Set, conditions []algebra.Scalar, existence bool)
	find = func(n algebra.Node, need algebra.Set, conditions []algebra.Scalar, existence bool) {
		if len(algebra.Free(n)) == 0 {
			s := &source{d.plan(n, need, false), n, linksOf(conditions, outerNode.Output(), n.Output())}
			s.duplicatesIgnored, sources = existence, append(sources, s)
			return
		}
		varies, conditions = varies || d.Varies(n), nil
		switch n := n.(type) {
		case *algebra.Filter:
			conditions = n.Conditions
		case *algebra.Project:
		default:
			existence = false
		}
		for i, inputNeed := range algebra.Needs(n, need) {
			find(n.Inputs()[i], inputNeed, conditions, existence && !varies)
		}
	}
	find(subquery, need, nil, existence)

	combine := func(left *way, chosen map[algebra.Node]*way, everywhere bool) *way {
		inner := &way{parts: 1, varies: varies}
		var rebuild func(algebra.Node) algebra.Node
		rebuild = func(n algebra.Node) algebra.Node {
			i := slices.IndexFunc(sources, func(s *source) bool { return s.node == n })
			if i < 0 {
				return algebra.MapInputs(n, rebuild)
			}
			w := chosen[n]
			if w == nil {
				w = d.complete(sources[i].ways, everywhere)
			}
			inner.include(w)
			inner.cost += joinCost(outer.Rows/left.parts, rowsOf(w, sources[i].ways)/w.parts, outer.Rows/left.parts, true)
			return w.node
		}
		inner.node = rebuild(subquery)
		return d.over(n, 0, left, inner)
	}
	if len(sources) == 0 {
		for _, w := range outer.all {
			out.add(combine(w, nil, true))
		}
		return
	}

	largest := slices.MaxFunc(sources, func(a, b *source) int { return cmp.Compare(a.Rows, b.Rows) })
	p := pairing{left: outer, right: largest.ways, links: largest.links, kind: algebra.Left}
	if membership != nil && largest.node == subquery {
		p.links = []link{*membership}
		d.pruneBy(outerNode, p, subquery)
		d.lookUpBy(outerNode, p)
	}
	d.pruneBy(largest.node, p.mirrored(), outerNode)
	d.lookUpBy(largest.node, p.mirrored())
	p.combine = func(left, right *way, everywhere bool) *way {
		return combine(left, map[algebra.Node]*way{largest.node: right}, everywhere)
	}
	d.pair(out, p)
}
