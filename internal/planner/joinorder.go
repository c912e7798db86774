package planner

import (
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/stats"
)

// maxOrderedJoins bounds the work of ordering, which is cubic.
const maxOrderedJoins = 40

// orderJoins rebuilds each run of inner joins by joining, again and again, the two
// parts that give the smallest result. The order decides what crosses between
// workers; within a stage the kernel orders the joins once more.
func orderJoins(n algebra.Node, estimator *stats.Estimator) algebra.Node {
	var parts []algebra.Node
	var conditions []algebra.Scalar
	var flatten func(algebra.Node)
	flatten = func(n algebra.Node) {
		if join, ok := n.(*algebra.Join); ok && join.Kind == algebra.Inner && !join.Lateral() {
			flatten(join.Left)
			flatten(join.Right)
			conditions = append(conditions, join.On...)
		} else {
			parts = append(parts, n)
		}
	}
	if flatten(n); len(parts) == 1 || len(parts) > maxOrderedJoins {
		return algebra.MapInputs(n, func(input algebra.Node) algebra.Node { return orderJoins(input, estimator) })
	}
	for i, part := range parts {
		parts[i] = orderJoins(part, estimator)
	}

	size := func(join *algebra.Join) float64 {
		e := estimator.Of(join)
		return e.Rows * e.Width(join.Output())
	}
	tried := map[[2]algebra.Node]*algebra.Join{}
	for len(parts) > 1 {
		var best *algebra.Join
		for i, left := range parts {
			for _, right := range parts[i+1:] {
				pair := [2]algebra.Node{left, right}
				if tried[pair] == nil {
					tried[pair] = joinOf(left, right, conditions)
				}
				join := tried[pair]
				connected, bestConnected := len(join.On) > 0, best != nil && len(best.On) > 0
				if best == nil || connected && !bestConnected || connected == bestConnected && size(join) < size(best) {
					best = join
				}
			}
		}
		parts = append(slices.DeleteFunc(parts, func(part algebra.Node) bool { return part == best.Left || part == best.Right }), best)
		joined := best.Output()
		conditions = slices.DeleteFunc(conditions, func(c algebra.Scalar) bool { return joined.Covers(c.Refs) })
	}
	return parts[0]
}

func joinOf(left, right algebra.Node, conditions []algebra.Scalar) *algebra.Join {
	join := &algebra.Join{Kind: algebra.Inner, Left: left, Right: right}
	both := join.Output()
	for _, c := range conditions {
		if both.Covers(c.Refs) {
			join.On = append(join.On, c)
		}
	}
	return join
}
