package coordinator

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

// prepareWrite finds the types of a statement's parameters, and those of its RETURNING.
func (c *Coordinator) prepareWrite(ctx context.Context, call invocation) (*Prepared, error) {
	w := &writer{Coordinator: c, ctx: ctx, call: call, txn: call.txn}
	if err := w.permit(call.write); err != nil {
		return nil, err
	}
	tree, returning, err := w.probeOf(call.write)
	if err != nil {
		return nil, err
	}
	described := func(tree *sqltree.Query) (*Prepared, error) {
		own := call
		own.statement = &statement{query: fixed(tree), parameters: call.parameters}
		return c.prepareQuery(ctx, own)
	}
	prepared := &Prepared{Parameters: parameterSchema(call.parameters, make([]arrow.DataType, len(call.parameters)))}
	if tree != nil && len(call.parameters) > 0 {
		if prepared, err = described(tree); err != nil {
			return nil, err
		}
	}
	if prepared.Result, prepared.Update = arrow.NewSchema(nil, nil), returning == nil; returning != nil {
		returned, err := described(returning)
		if err != nil {
			return nil, err
		}
		prepared.Result = returned.Result
	}
	return prepared, nil
}

// probeOf returns a query in which the statement's parameters have the types that they would have in it.
func (w *writer) probeOf(s sqlwrite.Statement) (probe, returning *sqltree.Query, err error) {
	// typed gives a value that is just a parameter its column's type.
	typed := func(path, names []string, values []sqltree.Expr) (items []sqltree.Item) {
		var t target
		var foreign *foreignTarget
		var positions []int
		if foreign, err = w.foreignTarget(path); foreign != nil {
			t.columns = foreign.columns
			positions, err = foreign.positionsFor(names, len(values))
		} else if t, err = w.table(path); err == nil {
			positions, err = t.positionsFor(names, len(values))
		}
		for i := 0; i < len(values) && err == nil; i++ {
			value := values[i]
			if _, isParameter := value.(*sqltree.Parameter); isParameter && t.columns[positions[i]].Children == nil {
				value = sqltree.Coalesce(value, &sqltree.TypedNull{Type: t.columns[positions[i]].Type})
			} else if sqlwrite.IsDefault(value) {
				value = sqltree.Null()
			}
			items = append(items, sqltree.Item{Expr: value, Name: fmt.Sprint("roost$", i)})
		}
		return items
	}
	switch s := s.(type) {
	case *sqlwrite.CreateTable:
		return s.Query, nil, nil
	case *sqlwrite.Insert:
		if s.Rows == nil || len(w.call.parameters) == 0 {
			return s.Query, s.Result, nil
		}
		block := &sqltree.Select{Items: []sqltree.Item{{Expr: sqltree.True()}}}
		for r := 0; r < len(s.Rows) && err == nil && s.Rows[r] != nil; r++ {
			block.Items = append(block.Items, typed(s.Path, s.Columns, s.Rows[r])...)
		}
		return &sqltree.Query{With: s.With, Body: block}, s.Result, err
	case *sqlwrite.Change:
		block := new(*s.Query.Body.(*sqltree.Select))
		if s.Columns != nil && len(w.call.parameters) > 0 {
			values := make([]sqltree.Expr, len(block.Items))
			for i, item := range block.Items {
				values[i] = item.Expr
			}
			block.Items = typed(s.Path, s.Columns, values)
		}
		return &sqltree.Query{With: s.Query.With, Body: block}, s.Result, err
	}
	return nil, nil, nil
}
