package coordinator

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// markOpenPivots gives an IN to each key of a PIVOT that has none. The kernel's parser
// would otherwise make a script of the query, which first creates an enum of the values.
func markOpenPivots(sql string) string {
	tokens := slices.Collect(sqltext.Tokens(sql))
	inserts := map[int]string{}
	for i, token := range tokens {
		if !token.Is("PIVOT") && !token.Is("PIVOT_WIDER") || i > 0 && (tokens[i-1].Is("AS") || tokens[i-1].Is(".")) {
			continue
		}
		for _, key := range sqltext.Split(pivotKeys(tokens[i+1:])) {
			if len(key) > 0 && outermost(key, "IN") == len(key) {
				last := key[len(key)-1]
				inserts[key[0].Offset], inserts[last.Offset+len(last.Text)] = " (", ") IN "+sqltext.Ident(sqltree.OpenPivot)+" "
			}
		}
	}
	var marked strings.Builder
	from := 0
	for _, offset := range slices.Sorted(maps.Keys(inserts)) {
		marked.WriteString(sql[from:offset] + inserts[offset])
		from = offset
	}
	return marked.String() + sql[from:]
}

// pivotKeys returns the list after ON, of the tokens after PIVOT.
func pivotKeys(tokens []sqltext.Token) []sqltext.Token {
	tokens = tokens[:outermost(tokens, "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT", "RETURNING", ";")]
	if len(tokens) > 0 && tokens[0].Is("(") { // FROM t PIVOT (sum(x) FOR k IN (1)) has its values
		if inside := tokens[1:][:outermost(tokens[1:])]; outermost(inside, "FOR") < len(inside) {
			return nil
		}
	}
	var keys []sqltext.Token
	for on := outermost(tokens, "ON"); on < len(tokens); on = outermost(tokens, "ON") { // a join's comes first
		tokens = tokens[on+1:]
		keys = tokens[:outermost(tokens, "USING")]
	}
	return keys
}

// outermost returns the position of the first of some words outside brackets and CASE, or else of the end of what the tokens are in.
func outermost(tokens []sqltext.Token, words ...string) int {
	depth := 0
	for i, token := range tokens {
		if token.Is("CASE") {
			depth++
		} else if token.Is("END") && depth > 0 {
			depth--
		}
		if depth += token.Nesting(); depth < 0 || depth == 0 && slices.ContainsFunc(words, token.Is) {
			return i
		}
	}
	return len(tokens)
}

const (
	maxPivotValues = 10_000
	// noValue stands in for an axis that has none, and its columns are dropped.
	noValue = "roost$none"
)

// fillPivots finds the values of each open axis, by a query on the same snapshots.
func (c *Coordinator) fillPivots(ctx context.Context, q *query, call invocation) (*query, error) {
	isOpen := func(axis sqltree.PivotAxis) bool { return len(axis.In) == 0 }
	var err error
	var visit func(n sqltree.Node, with []sqltree.CTE) sqltree.Node
	visit = func(n sqltree.Node, with []sqltree.CTE) sqltree.Node {
		// The CTEs have names of their own by now, so all that are in sight can stand in one list.
		if query, ok := n.(*sqltree.Query); ok && len(query.With) > 0 {
			rest, own := new(*query), slices.Clone(query.With)
			for i := range own {
				own[i].Query = visit(own[i].Query, slices.Concat(with, own[:i])).(*sqltree.Query)
			}
			rest.With = nil
			rest = new(*visit(rest, slices.Concat(with, own)).(*sqltree.Query))
			rest.With = own
			return rest
		}
		n = sqltree.Map(n, func(child sqltree.Node) sqltree.Node { return visit(child, with) })
		pivot, ok := n.(*sqltree.Pivot)
		if !ok || !slices.ContainsFunc(pivot.For, isOpen) {
			return n
		}
		filled, empty := new(*pivot), false
		filled.For = slices.Clone(pivot.For)
		for i, axis := range pivot.For {
			if isOpen(axis) && err == nil {
				filled.For[i].In, err = c.pivotValues(ctx, q, call, with, pivot.Source, axis.Keys[0])
			}
			if isOpen(filled.For[i]) {
				filled.For[i].In, empty = []sqltree.Item{{Expr: sqltree.Null(), Name: noValue}}, true
			}
		}
		if !empty || call.describes && len(call.parameters) > 0 {
			return filled
		}
		filled.Alias = sqltree.Alias{}
		isReal := &sqltree.Prefix{Operator: "NOT", Operand: sqltree.NewCall("contains", &sqltree.Column{Path: []string{"name"}}, sqltree.String(noValue))}
		others := &sqltree.Star{Columns: true, Pattern: &sqltree.Lambda{Params: []string{"name"}, Body: isReal}}
		return &sqltree.Derived{Query: sqltree.SelectFrom(filled, others), Alias: pivot.Alias}
	}
	hasOpen := false
	sqltree.Inspect(q.Query, func(n sqltree.Node) bool {
		pivot, ok := n.(*sqltree.Pivot)
		hasOpen = hasOpen || ok && slices.ContainsFunc(pivot.For, isOpen)
		return !hasOpen
	})
	if !hasOpen {
		return q, nil
	} else if q.Volatile {
		return nil, fault.Unsupported.Errorf("a PIVOT in a query with a sample or a random value must list its values with IN (...), since finding them would take another draw")
	}
	tree := visit(q.Query, nil).(*sqltree.Query)
	return q.with(tree), err
}

// pivotValues are in the order of their text, as the kernel would have them.
func (c *Coordinator) pivotValues(ctx context.Context, q *query, call invocation, with []sqltree.CTE, from sqltree.Relation, key sqltree.Expr) (values []sqltree.Item, err error) {
	distinct := &sqltree.Query{
		With: with, OrderBy: []sqltree.Order{{Expr: sqltree.Int(1)}}, Limit: sqltree.Int(maxPivotValues + 1),
		Body: &sqltree.Select{
			Distinct: true, Items: []sqltree.Item{{Expr: sqltree.CastTo(key, "VARCHAR")}}, From: from, Where: sqltree.Binary(key, "IS DISTINCT FROM", sqltree.Null()),
		},
	}
	if len(sqltree.Parameters(distinct)) > 0 { // it is being prepared
		return nil, nil
	}
	q = q.with(distinct)
	bound, err := c.binder.bind(ctx, q)
	if err != nil {
		return nil, err
	}
	if call.resultKey = ""; call.reuse {
		call.resultKey = c.identify(ctx, q, bound, call.session).etag
	}
	call.began = time.Now()
	err = c.collect(ctx, q, bound, call, func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			values = append(values, sqltree.Item{Expr: sqltree.String(strings.Clone(batch.Column(0).ValueStr(i)))})
		}
		return nil
	})
	if len(values) > maxPivotValues {
		return nil, fault.User.Errorf("a key of the PIVOT has more than %d values", maxPivotValues)
	}
	return values, err
}
