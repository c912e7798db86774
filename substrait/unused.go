package substrait

import (
	"slices"

	"github.com/roost-sql/roost/internal/sqltree"
)

// dropUnused takes out of subqueries and CTEs the columns that nothing refers
// to. Plans carry every column of every table up to their last projection, and
// each would cost time at every binding.
func dropUnused(q *sqltree.Query) *sqltree.Query { return usedNames{}.visit(q).(*sqltree.Query) }

// usedNames has the columns met so far. A name is unique in its query, and its
// uses are visited before its definition.
type usedNames map[string]bool

func (u usedNames) visit(n sqltree.Node) sqltree.Node {
	switch n := n.(type) {
	case *sqltree.Column:
		u[n.Path[len(n.Path)-1]] = true
	case *sqltree.Query:
		q := *n
		q.With, q.Body = nil, nil
		q = *sqltree.Map(&q, u.visit)
		q.Body, q.With = u.visit(n.Body).(sqltree.Body), slices.Clone(n.With)
		for i, cte := range slices.Backward(n.With) {
			q.With[i].Query = u.narrow(cte.Query)
		}
		return &q
	case *sqltree.Select:
		s := *n
		s.From = nil
		s = *sqltree.Map(&s, u.visit)
		s.From = u.visit(n.From).(sqltree.Relation)
		return &s
	case *sqltree.Join:
		j := &sqltree.Join{Operator: n.Operator}
		if n.On != nil {
			j.On = u.visit(n.On).(sqltree.Expr)
		}
		j.Right = u.visit(n.Right).(sqltree.Relation)
		j.Left = u.visit(n.Left).(sqltree.Relation)
		return j
	case *sqltree.Derived:
		if _, selects := n.Query.Body.(*sqltree.Select); selects && n.Alias.Columns == nil {
			return &sqltree.Derived{Query: u.narrow(n.Query), Alias: n.Alias}
		}
	}
	return sqltree.Map(n, u.visit)
}

func (u usedNames) narrow(query *sqltree.Query) *sqltree.Query {
	q, s := *query, *query.Body.(*sqltree.Select)
	// If none is used the first stays, so that an aggregate remains one.
	first := s.Items[:1]
	if s.Items = slices.DeleteFunc(slices.Clone(s.Items), func(item sqltree.Item) bool { return !u[item.Name] }); len(s.Items) == 0 {
		s.Items = first
	}
	q.Body = &s
	return u.visit(&q).(*sqltree.Query)
}
