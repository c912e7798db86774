package substrait

import (
	"slices"
	"strconv"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A block is a relation as a SELECT that can still take clauses. Its fields are
// plain columns: whatever is computed ends a block, so that it is computed once.
// Filters, joins and mere choices of columns do not, which leaves the kernel
// free to order the joins.
type block struct {
	from   sqltree.Relation
	where  []sqltree.Expr
	fields []value
	// order is that of the rows. It is written out only where a fetch or the root needs it.
	order         []sqltree.Order
	limit, offset sqltree.Expr
	groups        grouping
}

func (b block) fetches() bool { return b.limit != nil || b.offset != nil }

// columns tells the block's own fields from other expressions, such as those of an outer query.
func (b block) columns() map[sqltree.Expr]bool {
	own := make(map[sqltree.Expr]bool, len(b.fields))
	for _, field := range b.fields {
		own[field.expr] = true
	}
	return own
}

func (b block) query(items []sqltree.Item) *sqltree.Query {
	if len(items) == 0 {
		items = []sqltree.Item{{Expr: sqltree.True()}}
	}
	q := &sqltree.Query{Body: &sqltree.Select{Items: items, From: b.from, Where: sqltree.And(b.where...)}, Limit: b.limit, Offset: b.offset}
	if b.fetches() {
		q.OrderBy = b.order
	}
	return q
}

// selecting is query for items that need no names.
func (b block) selecting(values ...value) *sqltree.Query {
	items := make([]sqltree.Item, len(values))
	for i, v := range values {
		items[i].Expr = v.expr
	}
	return b.query(items)
}

// filtered adds a condition to a block that does not fetch.
func (b block) filtered(condition sqltree.Expr) block {
	b.where = append(slices.Clip(b.where), conjuncts(condition)...)
	return b
}

func conjuncts(e sqltree.Expr) []sqltree.Expr {
	if and, ok := e.(*sqltree.Infix); ok && and.Operator == "AND" {
		return and.Operands
	}
	return []sqltree.Expr{e}
}

func (c *converter) newName(prefix string) string {
	c.spend(1)
	c.names++
	return prefix + strconv.Itoa(c.names)
}

func columnOf(table, name string) sqltree.Expr { return &sqltree.Column{Path: []string{table, name}} }

// A closed block is a query whose named items are the fields, and then the sort keys.
type closed struct {
	query  *sqltree.Query
	fields []value
	order  []sqltree.Order
}

func (c *converter) close(b block, fields []value) closed {
	var items []sqltree.Item
	for _, field := range fields {
		items = append(items, sqltree.Item{Expr: field.expr, Name: c.newName("c")})
	}
	for _, key := range b.order {
		items = append(items, sqltree.Item{Expr: key.Expr, Name: c.newName("c")})
	}
	return closed{b.query(items), fields, b.order}
}

// reopen returns a block that reads a closed one, which from calls by an alias.
func (q closed) reopen(from sqltree.Relation, alias string) block {
	b := block{from: from, fields: slices.Clone(q.fields), order: slices.Clone(q.order)}
	items := q.query.Body.(*sqltree.Select).Items
	for i := range b.fields {
		b.fields[i].expr = columnOf(alias, items[i].Name)
	}
	for i := range b.order {
		b.order[i].Expr = columnOf(alias, items[len(b.fields)+i].Name)
	}
	return b
}

func (c *converter) subqueryOf(q closed) block {
	alias := c.newName("r")
	return q.reopen(&sqltree.Derived{Query: q.query, Alias: sqltree.Alias{Name: alias}}, alias)
}

// enclose makes b a subquery with these fields.
func (c *converter) enclose(b block, fields []value) block { return c.subqueryOf(c.close(b, fields)) }

// open returns b in a form that does not fetch.
func (c *converter) open(b block) block {
	if b.fetches() {
		return c.enclose(b, b.fields)
	}
	return b
}

// compute gives an open block other fields.
func (c *converter) compute(b block, fields []value) block {
	own := b.columns()
	if slices.ContainsFunc(fields, func(v value) bool { return !own[v.expr] }) {
		return c.enclose(b, fields)
	}
	b.fields = fields
	return b
}

// tableOf returns a block that reads a query with fields like these.
func (c *converter) tableOf(query *sqltree.Query, fields []value) block {
	alias := sqltree.Alias{Name: c.newName("r")}
	b := block{fields: slices.Clone(fields)}
	for i := range fields {
		alias.Columns = append(alias.Columns, c.newName("c"))
		b.fields[i].expr = columnOf(alias.Name, alias.Columns[i])
	}
	b.from = &sqltree.Derived{Query: query, Alias: alias}
	return b
}
