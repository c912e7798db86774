package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/wire"
)

// A question is a query that reads no table. Planning asks the same ones again
// whenever a table has grown.
type question struct {
	sql, timeZone string
	client        kernel.Client
	asOutput      bool
}

// A verdict is the types of a question, as SQL or as clients would get them.
type verdict struct {
	names, types []string
	output       kernel.Output
}

// planningKernel implements planner.Kernel for one query.
type planningKernel struct {
	*Coordinator
	ctx      context.Context
	settings kernel.Settings
	promised kernel.Output
}

func (c *Coordinator) planningKernel(ctx context.Context, q *query, bound *binding) planningKernel {
	return planningKernel{c, ctx, q.settings, bound.Output}
}

func (k planningKernel) ask(sql string, asOutput bool) (v verdict, err error) {
	q := question{sql, k.settings.TimeZone, k.settings.Client, asOutput}
	if known, ok := k.verdicts.Get(q); ok {
		return known, nil
	}
	if asOutput {
		v.output, err = k.kernel.Describe(k.ctx, k.settings, sql)
	} else {
		v.names, v.types, err = k.kernel.Columns(k.ctx, k.settings, sql)
	}
	if err == nil {
		k.verdicts.Put(q, v, 4*int64(len(sql)))
	}
	return v, err
}

func (k planningKernel) Columns(sql string) (names, types []string, err error) {
	v, err := k.ask(sql, false)
	return v.names, v.types, err
}

func (k planningKernel) Conforms(sql string) error {
	v, err := k.ask(sql, true)
	if err == nil && (v.output.Before != k.promised.Before || !wire.SameTypes(v.output.Schema, k.promised.Schema)) {
		return errors.New("the last one has other types than the query")
	}
	return err
}

func (k planningKernel) Values(sql string) ([]string, error) {
	rows, err := k.kernel.Rows(k.ctx, k.settings, sql)
	return slices.Concat(rows...), err
}
