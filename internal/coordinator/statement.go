package coordinator

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A statement is checked text: a query, or a call of a procedure. It depends on
// no session and no table, so it is shared between all who send that text.
type statement struct {
	query      *sqltree.Query
	parameters []string

	procedure *procedure
	argument  sqltree.Expr
}

func (c *Coordinator) parse(ctx context.Context, sql string) (*statement, error) {
	if known, ok := c.statements.Get(sql); ok {
		return known, nil
	}
	s := &statement{}
	var err error
	if s.query, err = c.parseQuery(ctx, sql); errors.Is(err, kernel.ErrNotQuery) {
		err = c.parseCall(ctx, sql, s)
	} else if err == nil {
		err = sqltree.Check(s.query)
	}
	if err != nil {
		return nil, err
	}
	s.parameters = sqltree.Parameters(s.query)
	const treeBytesPerTextByte = 32
	c.statements.Put(sql, s, treeBytesPerTextByte*int64(len(sql)))
	return s, nil
}

func (c *Coordinator) parseQuery(ctx context.Context, sql string) (*sqltree.Query, error) {
	syntax, err := c.kernel.Parse(ctx, sql)
	if err != nil {
		return nil, err
	}
	return sqltree.Decode(syntax)
}

// parseCall reads CALL p(x) as SELECT p(x), which is all the grammar it needs.
func (c *Coordinator) parseCall(ctx context.Context, sql string, s *statement) (err error) {
	if statements, _ := sqltext.Statements(sql + "\n;"); len(statements) != 1 {
		return fault.User.Errorf("expected one statement, found %d", len(statements))
	}
	tokens := slices.Collect(sqltext.Tokens(sql))
	switch verb := strings.ToUpper(tokens[0].Text); verb {
	case "CALL":
	case "SELECT", "FROM", "PIVOT", "WITH", "(":
		return fault.User.Errorf("only queries are supported, and a PIVOT must list its values with IN (...)")
	default:
		return fault.User.Errorf("%s statements are not supported; Roost runs queries and CALL", verb)
	}
	if s.query, err = c.parseQuery(ctx, "SELECT"+sql[tokens[0].Offset+len("CALL"):]); err != nil {
		return err
	}
	var call *sqltree.Call
	sqltree.Inspect(s.query, func(n sqltree.Node) bool {
		if call == nil {
			call, _ = n.(*sqltree.Call)
		}
		return call == nil
	})
	if call == nil {
		return fault.User.Errorf("CALL needs a procedure, such as system.status()")
	}
	s.procedure, s.argument, err = findProcedure(call)
	return err
}
