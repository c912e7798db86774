package sqltree

import (
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/spelling"
)

// Binding time grows faster than a query's length in each of these.
const (
	MaxSetOperands  = 1000
	MaxGroupingSets = 4096
	MaxConditions   = 5000
	// MaxCopies bounds how often nested macros may repeat one expression.
	MaxCopies = 256
)

// Check refuses a query that calls a function off the allow-list, or that would
// take the kernel too long to bind.
func Check(q *Query) error {
	c := &checker{}
	c.check(q, 1)
	return c.err
}

type checker struct {
	err                     error
	setOperands, conditions int
}

func (c *checker) limit(count, limit int, what string) {
	if count > limit && c.err == nil {
		c.err = fault.User.Errorf("the query has more than %d %s", limit, what)
	}
}

// check visits n, which the binder will see copies times.
func (c *checker) check(n Node, copies int) {
	switch n := n.(type) {
	case *TableFunction:
		c.allow(n.Call, "table function", RelationFunction)
		c.checkChildren(n.Call, copies)
		return
	case *Call:
		if symbolic.MatchString(n.Name()) {
			break // an operator, written as a call
		}
		copies *= c.allow(n, "function", ScalarFunction, AggregateFunction, WindowFunction)
		c.limit(copies, MaxCopies, "copies of one expression once nested macros, such as nullif, are expanded")
	case *SetOp:
		c.setOperands += len(n.Operands) - 1
		c.limit(c.setOperands, MaxSetOperands, "set operations")
	case *Select:
		c.limit(len(n.GroupSets), MaxGroupingSets, "grouping sets")
	case *Infix:
		if n.Operator == "AND" || n.Operator == "OR" {
			c.conditions += len(n.Operands) - 1
			c.limit(c.conditions, MaxConditions, "ANDs and ORs; a list of values can go in IN (...)")
		}
	}
	c.checkChildren(n, copies)
}

func (c *checker) checkChildren(n Node, copies int) {
	Map(n, func(child Node) Node {
		if c.err == nil {
			c.check(child, copies)
		}
		return child
	})
}

// allow returns how often the function copies an argument.
func (c *checker) allow(call *Call, noun string, kinds ...FunctionKind) int {
	for _, kind := range kinds {
		if copies := allowed()[kind][call.Name()]; copies > 0 {
			return copies
		}
	}
	var known []string
	for _, kind := range kinds {
		known = append(known, Functions(kind)...)
	}
	c.err = fault.User.Errorf("%s %q does not exist or is not allowed%s", noun, call.Name(), spelling.Hint(call.Name(), known))
	return 1
}

// MaxLambdaWork bounds the expressions within lambdas. Each counts twice for every
// lambda around it, since the time that the kernel takes to bind it doubles.
const MaxLambdaWork = 1_000_000

// CheckLambdas refuses a query whose lambdas exceed MaxLambdaWork.
func CheckLambdas(q *Query) error {
	work := 0
	var visit func(root Node, weight int)
	visit = func(root Node, weight int) {
		Inspect(root, func(n Node) bool {
			if weight > 1 {
				work += weight
			}
			lambda, isLambda := n.(*Lambda)
			if isLambda && work <= MaxLambdaWork {
				visit(lambda.Body, 2*weight)
			}
			return !isLambda
		})
	}
	if visit(q, 1); work > MaxLambdaWork {
		return fault.User.Errorf("the query nests lambdas too deeply, counting those within Presto's functions; compute a part in a subquery")
	}
	return nil
}

// MaxExpandedSize bounds a query once each use of a parameter or a grouping key
// has its own copy. It is in about bytes of SQL.
const MaxExpandedSize = 32 << 20

// CheckSize refuses a tree that would print as more than MaxExpandedSize.
func CheckSize(q *Query) error {
	if ExpandedSize(q) > MaxExpandedSize {
		return fault.User.Errorf("the query is more than %d MiB long with its parameters and grouping sets written out", MaxExpandedSize>>20)
	}
	return nil
}

// ExpandedSize is about the bytes of a tree as SQL. It is exact only up to MaxExpandedSize.
func ExpandedSize(q *Query) int { return expandedSize(q, MaxExpandedSize) }

// expandedSize stops counting above limit.
func expandedSize(root Node, limit int) (size int) {
	const bytesPerNode = 16
	Inspect(root, func(n Node) bool {
		size += bytesPerNode
		switch n := n.(type) {
		case *Literal:
			size += len(n.Text)
		case *Select:
			if len(n.GroupSets) > 1 {
				for _, key := range n.GroupBy {
					size += min(len(n.GroupSets)/2*expandedSize(key, limit-size), limit)
				}
			}
		}
		return size <= limit
	})
	return size
}
