package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A generator writes random queries whose answer is defined: whatever takes
// the first of several rows sorts by all their columns.
type generator struct {
	*rand.Rand
	names int
	// joins is how many more the query may have, which keeps its result small.
	joins int
	// nesting is how many subqueries are being written.
	nesting int
}

// A kind is a set of types that can be compared with each other.
type kind int

const (
	numeric kind = iota
	text
	moment
	// clock columns hold now(), which differs between the two runs, so they are never in a result.
	clock
)

type column struct {
	name string
	kind kind
}

// A relation is a query, or an item of FROM, with the columns that it offers.
type relation struct {
	sql     string
	columns []column
}

// generatedTables have the same columns in differing types, with NULLs, duplicates,
// skew, and splits that a filter leaves empty. They are sorted by id, the first
// only roughly. Their floats add up exactly.
var generatedTables = []struct {
	name, key, moment string
	files, rows       int
}{
	{"a", "INTEGER", "DATE", 6, 12},
	{"b", "BIGINT", "TIMESTAMP", 4, 9},
	{"c", "DECIMAL(6,1)", "DATE", 3, 8},
	{"d", "DOUBLE", "TIMESTAMPTZ", 2, 5},
	{"e", "TINYINT", "DATE", 1, 4},
	{"none", "SMALLINT", "DATE", 1, 0},
}

func (l *lake) writeGeneratedTables() {
	for i, table := range generatedTables {
		for file := range table.files {
			l.write(fmt.Sprintf("%s/part-%d.parquet", table.name, file), generatedRows(i, file))
			if file == 1 {
				l.write(table.name+"/part-9.parquet", generatedRows(i, file)+" LIMIT 0")
			}
		}
	}
}

// generatedRows is the query for one file of one of generatedTables.
func generatedRows(position, file int) string {
	table := generatedTables[position]
	pick := func(salt, values int) string {
		return fmt.Sprintf("(hash(range, %d) %% %d)::INTEGER", 10*position+salt, values)
	}
	return fmt.Sprintf(`SELECT range + %s AS id,
		(CASE WHEN %s > 0 THEN least(%s, 7) - 3 END)::%s AS k,
		(CASE WHEN %s > 0 THEN %s / 4 END)::DECIMAL(9,2) AS v,
		[NULL, 'ant', 'Ant', 'bee', 'BEE', 'cat', 'çat', ''][%s + 1] AS s,
		(CASE WHEN %s > 0 THEN DATE '2020-01-01' + (range // 8)::INTEGER END)::%s AS t
		FROM range(%d, %d)`,
		pick(0, max(5-4*position, 1)), pick(1, 8), pick(2, 12), table.key, pick(3, 6), pick(4, 40), pick(5, 8), pick(6, 9), table.moment, file*table.rows, (file+1)*table.rows)
}

func generate(seed uint64) (sql string, ordered bool) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), joins: 3}
	with, ctes := "", []relation(nil)
	if g.chance(5) {
		cte := g.query(1, nil)
		with, ctes = "WITH w AS ("+cte.sql+") ", []relation{{"w", cte.columns}}
	}
	q := g.query(2, ctes)
	if slices.ContainsFunc(q.columns, func(c column) bool { return c.kind == clock }) {
		shown := slices.DeleteFunc(slices.Clone(q.columns), func(c column) bool { return c.kind == clock })
		q.sql = "SELECT " + strings.Join(append(namesOf(shown), "1 AS one"), ", ") + " FROM (" + q.sql + ")"
	} else if ordered = g.chance(4); ordered {
		q.sql = "FROM (" + q.sql + ") ORDER BY ALL"
	}
	return with + q.sql, ordered
}

func (g *generator) chance(oneIn int) bool { return g.IntN(oneIn) == 0 }

func oneOf[T any](g *generator, values ...T) T { return values[g.IntN(len(values))] }

func namesOf(columns []column) (names []string) {
	for _, c := range columns {
		names = append(names, c.name)
	}
	return names
}

func (g *generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// value returns a column of a kind, or a constant if there is none.
func (g *generator) value(columns []column, k kind) string {
	fitting := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.kind != k })
	if len(fitting) == 0 {
		return g.constant(k)
	}
	return oneOf(g, fitting...).name
}

func (g *generator) constant(k kind) string {
	return oneOf(g, [][]string{
		numeric: {"(0 + 0)", "(1 + 1)", "(0 - 1)", "(2 + 2)", "(1.5 + 1)"},
		text:    {"'ant'::VARCHAR", "'BEE'::VARCHAR", "'cat'::VARCHAR"},
		moment:  {"DATE '2020-01-02'", "TIMESTAMP '2020-01-04'"},
		clock:   {"now()"},
	}[k]...)
}

func (g *generator) kindIn(columns []column) kind {
	if g.chance(25) {
		return clock
	}
	return oneOf(g, columns...).kind
}

func (g *generator) expression(columns []column, k kind) string {
	v := g.value(columns, k)
	switch {
	case !g.chance(4) || k == clock:
		return v
	case k == numeric:
		return oneOf(g, v+" + "+g.value(columns, k), "-"+v+" + 0", "abs("+v+")", "coalesce("+v+", 0)", "length("+g.value(columns, text)+")",
			"CASE WHEN "+g.comparison(columns)+" THEN "+v+" END", "floor("+v+")::INTEGER", "nullif("+v+", 1)")
	case k == text:
		return oneOf(g, "upper("+v+")", v+" || 'x'", "coalesce("+v+", 'ant')", "left("+v+", 1)")
	}
	return oneOf(g, v+" + INTERVAL 1 DAY", v+"::DATE", "CASE WHEN "+v+" < now() THEN "+v+"::TIMESTAMPTZ END")
}

func (g *generator) comparison(columns []column) string {
	k := g.kindIn(columns)
	v := g.value(columns, k)
	return oneOf(g, v+" IS NOT NULL", v+" IS NULL OR "+v+" > "+g.constant(k), v+" >= "+g.constant(k), v+" <> "+g.value(columns, k),
		v+" <= "+g.value(columns, k), v+" IN ("+g.constant(k)+", "+g.constant(k)+")", v+" <> "+g.constant(k))
}

// equality compares a value of each side, mostly in a way that can be hashed.
func (g *generator) equality(left, right []column) string {
	k := g.kindIn(left)
	l, r := g.expression(left, k), g.expression(right, k)
	if ids := idsOf(left, right); ids != nil && g.chance(4) {
		return ids[0] + " = " + ids[1]
	}
	if k == text && g.chance(3) {
		l = "(" + l + ") COLLATE " + oneOf(g, "nocase", "noaccent")
	}
	return "(" + l + ") " + oneOf(g, "=", "=", "=", "=", "=", "=", "=", "IS NOT DISTINCT FROM", "<") + " (" + r + ")"
}

// idsOf returns a table's id from each side, or nil.
func idsOf(sides ...[]column) (ids []string) {
	for _, side := range sides {
		i := slices.IndexFunc(side, func(c column) bool { return strings.HasSuffix(c.name, ".id") })
		if i < 0 {
			return nil
		}
		ids = append(ids, side[i].name)
	}
	return ids
}

func (g *generator) condition(columns []column, depth int, ctes []relation) string {
	if depth == 0 || g.chance(2) {
		return "(" + g.comparison(columns) + ")"
	}
	test := g.subquery(columns, depth-1, ctes)
	return oneOf(g, test, test, test, "("+test+" OR "+g.comparison(columns)+")", "("+test+") IS NOT TRUE")
}

// subquery returns a condition with a subquery, which may be correlated.
func (g *generator) subquery(outer []column, depth int, ctes []relation) string {
	g.nesting++
	defer func() { g.nesting-- }()
	from, k := g.from(depth, ctes), g.kindIn(outer)
	where := "true"
	if g.chance(2) {
		where = g.condition(from.columns, depth, ctes)
	}
	correlated := where + " AND " + g.equality(from.columns, outer)
	if g.chance(4) {
		correlated += " AND " + g.equality(outer, from.columns)
	}
	body := " FROM " + from.sql + " WHERE " + oneOf(g, where, correlated)
	v, inner := g.value(outer, k), g.value(from.columns, k)
	// An aggregate of only a constant or an outer column would belong elsewhere.
	own := oneOf(g, from.columns...)
	if g.nesting == 1 && g.chance(8) { // further in, one kernel gets it wrong
		return v + " = (SELECT " + inner + body + " ORDER BY 1 LIMIT 1)"
	}
	return oneOf(g,
		oneOf(g, "", "NOT ")+"EXISTS (SELECT 1 FROM "+from.sql+" WHERE "+correlated+")",
		v+" IN (SELECT "+inner+body+")",
		v+" NOT IN (SELECT "+inner+body+")",
		v+oneOf(g, " > ANY", " <= ALL")+" (SELECT "+inner+body+")",
		g.value(outer, own.kind)+" >= (SELECT "+oneOf(g, "min(", "max(")+own.name+")"+body+")",
		g.value(outer, numeric)+oneOf(g, " < ", " = ")+"(SELECT count(*)"+body+")")
}

func (g *generator) from(depth int, ctes []relation) relation {
	r := g.source(depth, ctes)
	for g.joins > 0 && g.IntN(5) < 2 {
		g.joins--
		right := g.source(depth, ctes)
		if g.joins > 0 && g.chance(6) {
			right = g.join(right, g.source(0, ctes))
			right.sql = "(" + right.sql + ")"
			g.joins--
		}
		r = g.join(r, right)
	}
	return r
}

func (g *generator) join(left, right relation) relation {
	on := g.equality(left.columns, right.columns)
	both := slices.Concat(left.columns, right.columns)
	if g.chance(3) {
		on += " AND (" + oneOf(g, g.equality(left.columns, right.columns), g.comparison(both)) + ")"
	}
	operator := oneOf(g, "JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN", "SEMI JOIN", "ANTI JOIN")
	if operator == "SEMI JOIN" || operator == "ANTI JOIN" {
		both = left.columns
	}
	return relation{left.sql + " " + operator + " " + right.sql + " ON " + on, both}
}

func (g *generator) source(depth int, ctes []relation) relation {
	columns := []column{{"id", numeric}, {"k", numeric}, {"k", numeric}, {"v", numeric}, {"s", text}, {"t", moment}}
	table := func() string {
		return oneOf(g, "a", "a", "a", "a", "b", "b", "b", "c", "c", "c", "d", "d", "e", "none")
	}
	r, special := relation{table(), columns}, g.IntN(12)
	switch {
	case len(ctes) > 0 && g.chance(2):
		r = oneOf(g, ctes...)
	case depth > 0 && g.chance(3):
		r = g.query(depth-1, ctes)
		r.sql = "(" + r.sql + ")"
	case special == 0:
		join := oneOf(g, "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
		r.sql = "(SELECT * FROM (SELECT id, k, v FROM " + table() + ") " + join + " (SELECT k, s, t FROM " + table() + ") USING (k))"
	case special == 1:
		r.sql = oneOf(g, "(SELECT * REPLACE (unnest([k, k + 1]) AS k) FROM "+table()+")",
			"(SELECT id, n AS k, v, s, t FROM "+table()+", range(id % 3) AS r(n))",
			"(FROM (VALUES (1, 2, 0.5, 'bee', DATE '2020-01-01'), (2, NULL, 1.5, 'Ant', NULL)) AS r(id, k, v, s, t))")
	}
	alias := g.name("t")
	r = relation{r.sql + " AS " + alias, slices.Clone(r.columns)}
	for i := range r.columns {
		r.columns[i].name = alias + "." + r.columns[i].name
	}
	return r
}

func (g *generator) query(depth int, ctes []relation) relation {
	q := g.block(depth, ctes)
	for depth > 0 && g.chance(5) {
		from := g.from(depth-1, ctes)
		var items []string
		for _, c := range q.columns {
			items = append(items, g.expression(from.columns, c.kind))
		}
		operator := oneOf(g, "UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")
		q.sql = "(" + q.sql + ") " + operator + " (SELECT " + strings.Join(items, ", ") + " FROM " + from.sql + ")"
	}
	if g.chance(5) {
		var keys []string
		for _, i := range g.Perm(len(q.columns)) {
			keys = append(keys, oneOf(g, q.columns[i].name, fmt.Sprint(i+1))+oneOf(g, "", " DESC", " NULLS FIRST"))
		}
		q.sql += fmt.Sprintf(" ORDER BY %s LIMIT %d OFFSET %d", strings.Join(keys, ", "), g.IntN(25), oneOf(g, 0, 0, 1, 7))
	}
	return q
}

// A selection is a SELECT list in the making.
type selection struct {
	*generator
	items   []string
	columns []column
}

// add sometimes gives an item the name of a table's column, which GROUP BY and ORDER BY must tell apart.
func (s *selection) add(expression string, k kind) {
	name := s.name("c")
	if shadow := oneOf(s.generator, "k", "v", "s"); s.chance(6) && !slices.Contains(namesOf(s.columns), shadow) {
		name = shadow
	}
	s.items, s.columns = append(s.items, expression+" AS "+name), append(s.columns, column{name, k})
}

func (g *generator) block(depth int, ctes []relation) relation {
	from, s := g.from(depth, ctes), &selection{generator: g}
	rest := " FROM " + from.sql
	if g.IntN(5) < 3 {
		rest += " WHERE " + g.condition(from.columns, depth, ctes)
		if g.chance(4) {
			rest += " AND " + g.condition(from.columns, depth, ctes)
		}
	}
	if g.IntN(5) < 2 {
		rest += s.group(from.columns, depth, ctes)
	} else {
		for range 1 + g.IntN(3) {
			k := g.kindIn(from.columns)
			s.add(g.expression(from.columns, k), k)
		}
		if depth > 0 && g.chance(8) {
			s.add("("+g.subquery(from.columns, depth-1, ctes)+")::INTEGER", numeric)
		}
		if g.chance(4) {
			rest += s.window(from.columns)
		}
	}
	return relation{"SELECT " + oneOf(g, "", "", "", "", "DISTINCT ") + strings.Join(s.items, ", ") + rest, s.columns}
}

// group adds keys and aggregates, and returns GROUP BY and HAVING.
func (s *selection) group(from []column, depth int, ctes []relation) (clauses string) {
	g := s.generator
	var keys []string
	var groups []column
	plain := true
	for range g.IntN(3) {
		c := oneOf(g, from...)
		key := g.expression([]column{c}, c.kind)
		switch {
		case c.kind == text && g.chance(3):
			key, plain = "("+c.name+" COLLATE nocase)", false
			s.add("encode(lower("+key+"))::VARCHAR", text) // the same for whichever string stands for its group
			keys = append(keys, key)
		default:
			s.add(key, c.kind)
			keys = append(keys, oneOf(g, key, key, fmt.Sprint(len(s.items))))
			if key == c.name {
				groups = append(groups, c)
			}
		}
	}
	for range 1 + g.IntN(3) {
		s.add(s.aggregate(from))
	}
	list := strings.Join(keys, ", ")
	switch {
	case len(keys) == 0:
	case plain && g.chance(4):
		clauses = " GROUP BY " + oneOf(g, "ROLLUP ("+list+")", "CUBE ("+list+")", "GROUPING SETS (("+list+"), ("+keys[0]+"))")
		if len(groups) > 0 {
			s.add("GROUPING("+groups[0].name+")", numeric)
		}
	case plain && g.chance(5):
		clauses = " GROUP BY ALL"
	default:
		clauses = " GROUP BY " + list
	}
	if g.chance(4) {
		clauses += " HAVING " + oneOf(g, "count(*) > 1", "count(*) <= 3", "count(*) NOT IN (SELECT k FROM e)", "count(*) >= (SELECT min(k) + 4 FROM b)")
		if len(groups) > 0 {
			clauses += oneOf(g, " AND ", " OR ") + g.condition(groups, depth, ctes)
		}
	} else if g.chance(8) && clauses != " GROUP BY ALL" {
		s.add("rank() OVER (ORDER BY count(*))", numeric)
	}
	return clauses
}

func (s *selection) aggregate(from []column) (call string, k kind) {
	g, c := s.generator, oneOf(s.generator, from...)
	n, value, filter := g.expression(from, numeric), g.expression([]column{c}, c.kind), ""
	if g.chance(4) {
		filter = " FILTER (WHERE " + g.comparison(from) + ")"
	}
	if g.chance(5) {
		return oneOf(g, "min(", "max(") + value + ")" + filter, c.kind
	}
	if g.chance(12) {
		v := g.value(from, text)
		return oneOf(g, "string_agg("+v+", '/' ORDER BY "+v+")"+filter, "list_sort(list(DISTINCT "+v+")"+filter+")::VARCHAR", "first("+v+" ORDER BY "+v+" DESC)"+filter), text
	}
	// Rounding hides the last digits, in which the order of a division can show.
	return oneOf(g, "count(*)"+filter, "count(*)"+filter, "count("+value+")"+filter, "sum("+n+")"+filter, "sum("+n+")"+filter,
		"count(DISTINCT "+value+")"+filter, "count(DISTINCT "+value+")"+filter, "sum(DISTINCT "+n+")"+filter,
		"floor(avg("+n+")"+filter+" * 4 + 0.0001)", "floor(var_pop("+n+")"+filter+" + 0.0001)", "quantile_disc("+n+", 0.3)"+filter,
		"(bool_or("+g.comparison(from)+")"+filter+")::INTEGER", "count_if("+g.comparison(from)+")"+filter,
		"floor(weighted_avg("+n+", 2) + 0.0001)"), numeric
}

// window adds a window call, and returns QUALIFY.
func (s *selection) window(from []column) (qualify string) {
	g := s.generator
	partition := ""
	if !g.chance(5) {
		c := oneOf(g, from...)
		key := g.expression(from, c.kind)
		if c.kind == text && g.chance(3) {
			key = c.name + " COLLATE nocase"
		}
		partition = "PARTITION BY " + key + oneOf(g, "", "", ", "+oneOf(g, from...).name)
	}
	n, order := g.value(from, numeric), " ORDER BY "+oneOf(g, from...).name
	total := " ORDER BY " + strings.Join(namesOf(from), ", ")
	call := oneOf(g, "rank() OVER ("+partition+order+")", "sum("+n+") OVER ("+partition+")", "count(*) OVER ("+partition+order+")",
		"row_number() OVER ("+partition+total+")", "lag("+n+") OVER ("+partition+total+")",
		"max("+n+") OVER ("+partition+total+" ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING)")
	if g.chance(4) {
		return " QUALIFY " + call + " <= 2"
	}
	s.add(call, numeric)
	return ""
}
