package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/warehouse"
	"github.com/roost-sql/roost/substrait"
)

// maxViewDepth bounds views that read views.
const maxViewDepth = 32

// asView returns nil for a table.
func asView(table catalog.Table) *warehouse.Relation {
	if r, ok := table.Table.(*warehouse.Relation); ok && (r.Kind() == warehouse.View || r.Kind() == warehouse.Materialized) {
		return r
	}
	return nil
}

// A viewKey is a view, and whether stored rows may stand for it.
type viewKey struct {
	schema, name string
	reuse        bool
}

// expand returns the query that stands for a view. It has been bound alone, so no
// name in it can come to mean a column of the query around it.
func (c *Coordinator) expand(ctx context.Context, r *warehouse.Relation, call invocation) (*query, error) {
	key := viewKey{r.Schema(), r.Name(), call.reuse}
	if known := call.views[key]; known != nil {
		return known, nil
	}
	var q *query
	var err error
	if r.Kind() == warehouse.Materialized && call.reuse {
		q, err = c.readMaterialized(ctx, r, call)
	} else {
		q, _, err = c.definitionOf(ctx, r, call)
	}
	call.views[key] = q
	return q, err
}

func (c *Coordinator) definitionOf(ctx context.Context, r *warehouse.Relation, call invocation) (*query, *binding, error) {
	name, definition := r.Schema()+"."+r.Name(), r.Definition()
	if slices.Contains(call.within, name) {
		return nil, nil, fault.User.Errorf("the view %s reads itself", name)
	} else if len(call.within) == maxViewDepth {
		return nil, nil, fault.User.Errorf("views are nested more than %d deep", maxViewDepth)
	}
	s, err := c.parseStored(ctx, definition.SQL)
	if err != nil {
		return nil, nil, err
	}
	call.statement, call.values, call.given, call.within = s, nil, nil, append(slices.Clip(call.within), name)
	rights, err := rightsOf(call.txn, definition.Owner)
	if err != nil {
		return nil, nil, err
	}
	isStranger := definition.Owner.Name != call.owner.Name && !call.lookup.Rights.Administrator
	call.lookup, call.owner = call.lookup.In(catalog.Place{Catalog: definition.Catalog, Schema: definition.Schema}).As(rights), definition.Owner
	q, bound, err := c.bind(ctx, func(tables substrait.Catalog) (*sqltree.Query, error) {
		tree, err := s.query(tables)
		if definition.Columns != nil {
			tree = uniquelyNamed(tree, definition.Columns)
		}
		return tree, err
	}, call)
	if isStranger && fault.ClassOf(err) == fault.User { // its hints are of the owner's tables and columns
		return nil, nil, fault.User.Errorf("the %s %s no longer works; an administrator who reads it is told why", r.Kind(), name)
	} else if err != nil && len(call.within) == 1 {
		err = fmt.Errorf("the %s %s: %w", r.Kind(), name, err)
	}
	return q, bound, err
}

func (c *Coordinator) columnsOfView(ctx context.Context, r *warehouse.Relation, call invocation) (columns []*clusterpb.Column, err error) {
	q, _, err := c.definitionOf(ctx, r, call)
	if err != nil {
		return nil, err
	}
	names, types, err := c.binder.describe(ctx, q, "FROM (", ")")
	for i, name := range names {
		columns = append(columns, &clusterpb.Column{Name: name, Type: types[i]})
	}
	return columns, err
}

// shielded keeps a query around a view from working on rows that the view drops, where an error would show them:
//
//	SELECT * FROM own_orders WHERE card::INT = 0
//
// Neither the kernel nor the planner moves anything past a LIMIT.
func shielded(view *sqltree.Query) *sqltree.Query {
	dropsRows := false
	sqltree.Inspect(view, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Select:
			dropsRows = dropsRows || n.Where != nil || n.Having != nil || n.Qualify != nil || n.DistinctOn != nil
		case *sqltree.SetOp:
			dropsRows = dropsRows || n.Operator != algebra.UnionAll
		case *sqltree.Join, *sqltree.Pivot:
			dropsRows = true
		case *sqltree.Call:
			dropsRows = dropsRows || n.Expands()
		}
		dropsRows = dropsRows || sqltree.Samples(n)
		return !dropsRows
	})
	if !dropsRows {
		return view
	}
	const allRows = 1 << 60
	shield := sqltree.SelectAll(&sqltree.Derived{Query: view})
	shield.Limit = sqltree.Int(allRows)
	return shield
}
