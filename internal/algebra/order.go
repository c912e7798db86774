package algebra

import (
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltree"
)

// itemAt returns the item that a number in GROUP BY or ORDER BY stands for.
func (b *block) itemAt(e sqltree.Expr) *selected {
	literal, ok := e.(*sqltree.Literal)
	if !ok {
		return nil
	}
	number, err := strconv.Atoi(literal.Text)
	if literal.Kind != sqltree.NumberLiteral || err != nil || number < 1 || number > len(b.items) {
		refuse("it groups or sorts by a constant")
	}
	return b.items[number-1]
}

// itemCalled returns the item that a bare name in ORDER BY stands for.
func (b *block) itemCalled(e sqltree.Expr) (found *selected) {
	ref, ok := e.(*sqltree.Column)
	if !ok || len(ref.Path) > 1 {
		return nil
	}
	for _, item := range b.items {
		if sameName(item.name, ref.Path[0]) {
			if item.repeated || found != nil && textOf(found.bound) != textOf(item.bound) {
				refuse("it is sorted by %q, which two columns are called", item.name)
			}
			found = item
		}
	}
	return found
}

// sortKeys binds ORDER BY. bind is for the keys that are not items of the SELECT list.
func (b *block) sortKeys(written []sqltree.Order, bind func(sqltree.Expr) sqltree.Expr) (keys []sqltree.Order) {
	for _, key := range written {
		if star, ok := key.Expr.(*sqltree.Star); ok && star.Columns && textOf(star) == "COLUMNS(*)" && len(written) == 1 {
			for _, item := range b.items { // ORDER BY ALL
				keys = append(keys, sqltree.Order{Expr: item.bound, Direction: key.Direction, Nulls: key.Nulls})
			}
			break
		}
		value := key.Expr
		collate, collated := value.(*sqltree.Collate)
		if collated {
			value = collate.Value
		}
		item := b.itemAt(value)
		if item == nil {
			item = b.itemCalled(value)
		}
		switch {
		case item == nil:
			key.Expr = bind(key.Expr)
		case collated:
			key.Expr = &sqltree.Collate{Value: item.bound, Collation: collate.Collation}
		default:
			key.Expr = item.bound
		}
		keys = append(keys, key)
	}
	return keys
}

func unordered(exprs []sqltree.Expr) []sqltree.Order {
	keys := make([]sqltree.Order, len(exprs))
	for i, e := range exprs {
		keys[i].Expr = e
	}
	return keys
}

func exprsOfKeys(keys []sqltree.Order) []sqltree.Expr {
	exprs := make([]sqltree.Expr, len(keys))
	for i, key := range keys {
		exprs[i] = key.Expr
	}
	return exprs
}

// sort returns the block's node with the query's ORDER BY and LIMIT on it.
func (b *block) sort(q *sqltree.Query, keys []sqltree.Order, columns []Column) Node {
	if len(keys) == 0 && q.Limit == nil && q.Offset == nil {
		return b.node
	}
	for _, bound := range []sqltree.Expr{q.Limit, q.Offset} {
		if bound != nil && !isConstant(bound) {
			refuse("its LIMIT or OFFSET is not a constant")
		}
	}
	sort := &Sort{Input: b.node, Limit: q.Limit, Offset: q.Offset, Percent: q.LimitPercent}
	for i, key := range keys {
		sort.Keys = append(sort.Keys, SortKey{columns[i], key.Direction, key.Nulls})
	}
	return sort
}

func isConstant(e sqltree.Expr) bool {
	constant := !NewScalar(e).Volatile
	sqltree.Inspect(e, func(n sqltree.Node) bool {
		switch n.(type) {
		case *sqltree.Column, *sqltree.Subquery:
			constant = false
		}
		return constant
	})
	return constant
}

// distinctOn keeps the first row of each group, by numbering the rows.
func (b *block) distinctOn(on []Column, order []sqltree.Order, orderColumns []Column) {
	if OrderOf(b.node) == SortOrder {
		refuse("it has a DISTINCT ON that counts on the order of a subquery")
	}
	over := &sqltree.Window{
		PartitionBy: refs(on), OrderBy: slices.Clone(order), Unit: "RANGE",
		Start: sqltree.Bound{Keywords: "UNBOUNDED PRECEDING"}, End: sqltree.Bound{Keywords: "CURRENT ROW"},
	}
	for i, c := range orderColumns {
		over.OrderBy[i].Expr = c.Ref()
	}
	number := b.Compute(&sqltree.Call{Path: []string{"row_number"}, Over: over})
	window := &Window{Input: b.node, Items: []Item{number}}
	for _, c := range on {
		window.Partition = append(window.Partition, c.Scalar())
	}
	b.node = &Project{Input: &Filter{window, []Scalar{NewScalar(sqltree.Binary(number.Column.Ref(), "=", sqltree.Int(1)))}}}
}
