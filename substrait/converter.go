package substrait

import (
	"fmt"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
)

// The kernel binds what is within these limits in a few seconds.
const (
	// MaxDepth is how deep relations and expressions may nest. A chain of ANDs or of ORs is one level.
	MaxDepth = 200
	// MaxNodes bounds the query tree.
	MaxNodes = 100_000
	// maxWork bounds what is built on the way, in columns, types and nodes.
	maxWork = 10 * MaxNodes
)

// A converter makes one query of one plan.
type converter struct {
	plan *Plan
	dialect
	catalog Catalog

	path        path
	depth, work int
	// names counts the names that have been given out, so that each is unique.
	names int
	// windows counts the window functions so far.
	windows int
	weights map[sqltree.Node]int

	// scopes are the rows that expressions can refer to, the innermost last.
	scopes []scope
	// outermost is the first of the scopes that has been referred to.
	outermost int
	lambdas   [][]value
	// shared has the plan's top-level relations that have been reached, by ordinal.
	shared map[int]*sharedRelation
	ctes   []sqltree.CTE
}

// A refusal ends a conversion, from any depth.
type refusal struct {
	error
	// misfit says that the plan and the converter count some fields differently.
	misfit bool
}

func convert(p *Plan, d dialect, catalog Catalog) (query *sqltree.Query, misfit bool, err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			misfit, err = r.misfit, r.error
		default:
			panic(r)
		}
	}()
	c := &converter{plan: p, dialect: d, catalog: catalog, weights: map[sqltree.Node]int{}, shared: map[int]*sharedRelation{}}
	query = c.root()
	c.limit(query, maxWork)
	query = dropUnused(query)
	c.limit(query, MaxNodes)
	return query, false, nil
}

func (c *converter) errorf(class fault.Class, format string, args ...any) error {
	return class.Errorf("Substrait plan: %w, at %s", fmt.Errorf(format, args...), c.path)
}

// invalid refuses a plan that is wrong. Its result is for callers that must return something.
func (c *converter) invalid(format string, args ...any) value {
	panic(refusal{error: c.errorf(fault.User, format, args...)})
}

func (c *converter) misfit(format string, args ...any) {
	panic(refusal{c.errorf(fault.User, format, args...), true})
}

func (c *converter) unsupported(format string, args ...any) value {
	panic(refusal{error: c.errorf(fault.Unsupported, format+" is not supported", args...)})
}

// at notes a step down the plan, and returns the step back.
func (c *converter) at(field string, index int) (back func()) {
	c.path = append(c.path, step{field, index})
	return func() { c.path = c.path[:len(c.path)-1] }
}

// nest is at for a step that counts towards MaxDepth.
func (c *converter) nest(field string) (back func()) {
	if c.depth++; c.depth > MaxDepth {
		c.invalid("relations, expressions and types nest more than %d deep", MaxDepth)
	}
	c.spend(1)
	up := c.at(field, single)
	return func() { up(); c.depth-- }
}

func (c *converter) spend(work int) {
	if c.work += work; c.work > maxWork {
		c.tooLarge()
	}
}

func (c *converter) tooLarge() {
	c.invalid("it is too large: as a query it has more than %d nodes", MaxNodes)
}

// limit refuses a tree that is too large once each use of a shared node has its own copy.
func (c *converter) limit(n sqltree.Node, nodes int) int {
	weight, known := c.weights[n]
	if !known {
		// A long text weighs as much as the nodes that would be as long.
		const bytesPerNode = 64
		weight = 1
		if literal, ok := n.(*sqltree.Literal); ok {
			weight += len(literal.Text) / bytesPerNode
		}
		sqltree.Map(n, func(child sqltree.Node) sqltree.Node {
			weight += c.limit(child, nodes)
			return child
		})
		c.weights[n] = weight
		c.spend(1)
	}
	if weight > nodes {
		c.tooLarge()
	}
	return weight
}

// textOf tells equal expressions apart from others.
func (c *converter) textOf(e sqltree.Expr) string {
	c.spend(c.limit(e, MaxNodes))
	return sqltree.Print(e).Fill(nil)
}

func (c *converter) root() *sqltree.Query {
	relations := c.plan.message.Relations
	isRoot := func(r *pb.PlanRel) bool { return r.GetRoot() != nil }
	ordinal := slices.IndexFunc(relations, isRoot)
	switch {
	case len(relations) == 1:
		ordinal = 0
	case len(relations) == 0:
		c.invalid("it has no relations")
	case ordinal < 0 || slices.ContainsFunc(relations[ordinal+1:], isRoot):
		c.invalid("exactly one of its %d relations must be a root", len(relations))
	}
	c.shared[ordinal] = &sharedRelation{open: true}
	b := c.topLevel(ordinal)
	for i := range relations {
		if c.shared[i] == nil {
			c.invalid("the root does not use relations[%d]", i)
		}
	}

	defer c.at("relations", ordinal)()
	if len(b.fields) == 0 {
		c.misfit("the result has no fields")
	}
	row := c.structOf(typesOf(b.fields), nil)
	if root := relations[ordinal].GetRoot(); root != nil {
		row = c.named(row, root.Names)
	}
	items := make([]sqltree.Item, len(b.fields))
	for i, field := range b.fields {
		if items[i] = (sqltree.Item{Expr: c.exactly(field, row.fields[i]).expr, Name: row.names[i]}); row.names[i] == "" {
			c.invalid("the name of field %d is empty", i)
		}
	}
	query := b.query(items)
	query.With, query.OrderBy = c.ctes, b.order
	return query
}

func (c *converter) topLevel(ordinal int) block {
	defer c.at("relations", ordinal)()
	relation := c.plan.message.Relations[ordinal]
	if root := relation.GetRoot(); root != nil {
		defer c.at("root", single)()
		return c.relation("input", root.Input)
	}
	return c.relation("rel", relation.GetRel())
}
