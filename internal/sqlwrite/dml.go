package sqlwrite

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

func (p *parser) insert() Statement {
	if p.at("OR") {
		refuse(noKeys, "INSERT OR")
	}
	p.expect("INTO")
	s := &Insert{Named: p.path()}
	target := sqltext.Path(s.Path...)
	if p.take("AS") {
		target += " AS " + sqltext.Ident(p.name())
	}
	if s.ByName = p.take("BY NAME"); !s.ByName {
		p.take("BY POSITION")
		if p.at("(") && !slices.ContainsFunc([]string{"( SELECT", "( FROM", "( WITH", "( VALUES (", "( (", "( TABLE"}, p.at) {
			s.Columns = p.names()
		}
	}
	if p.take("DEFAULT VALUES") {
		s.Rows = [][]sqltree.Expr{nil}
	} else {
		p.insertRows(s, p.until("RETURNING"))
	}
	s.Returning = p.returning(target)
	return s
}

const noKeys = "%s is not supported, since tables have no keys"

func (p *parser) insertRows(s *Insert, tokens []sqltext.Token) {
	rest := &parser{tokens: tokens}
	for rest.until("ON"); len(rest.tokens) > 0; rest.until("ON") {
		if rest.take("ON CONFLICT") && (rest.at("(") || rest.at("DO")) {
			refuse(noKeys, "ON CONFLICT")
		}
		rest.take("ON")
	}
	switch {
	case len(tokens) > 0 && tokens[0].Is("VALUES"):
		s.Query = p.query(p.with + p.withDefaults(tokens))
	case p.with != "" && len(tokens) > 0:
		s.Query = p.query(p.with + "FROM (" + p.text(tokens) + ")")
	default:
		s.Query = p.queryAt(tokens)
	}
	// Each of a list's values goes to its column's type, not first to one that the list has in common.
	if block, ok := s.Query.Body.(*sqltree.Select); ok && !s.ByName && s.Query.OrderBy == nil && s.Query.Limit == nil && s.Query.Offset == nil {
		if values, ok := block.From.(*sqltree.Values); ok {
			s.With, s.Rows, s.Query = s.Query.With, values.Rows, nil
		}
	}
}

func (p *parser) returning(target string) (r Returning) {
	if !p.take("RETURNING") {
		return r
	}
	items := p.until("FROM")
	if len(items) == 0 {
		p.expected("what to return")
	}
	r.Result = p.query(p.with + "SELECT " + p.text(items) + " FROM " + target)
	r.Written = markTarget(plainBlock(r.Result).From)
	refuseSets(r.Result, "RETURNING", true)
	return r
}

// plainBlock fails if a clause has brought others with it.
func plainBlock(q *sqltree.Query) *sqltree.Select {
	block, ok := q.Body.(*sqltree.Select)
	if !ok || len(q.OrderBy) > 0 || q.Limit != nil || q.Offset != nil || block.Distinct || len(block.GroupSets) > 0 || block.GroupByAll ||
		block.Having != nil || block.Qualify != nil || block.Sample != nil {
		panic(failure{fault.User.Errorf("Parser Error: this statement cannot have ORDER BY, LIMIT, GROUP BY or a set operation outside a subquery")})
	}
	return block
}

// markTarget returns the leftmost table.
func markTarget(from sqltree.Relation) *sqltree.Table {
	if join, ok := from.(*sqltree.Join); ok {
		return markTarget(join.Left)
	}
	table := from.(*sqltree.Table)
	table.IsTarget = true
	return table
}

// refuseSets allows, outside subqueries, only what makes one value of one row.
func refuseSets(q *sqltree.Query, clause string, allowStars bool) {
	block := q.Body.(*sqltree.Select)
	sqltree.Inspect(&sqltree.Select{Items: block.Items, Where: block.Where}, func(n sqltree.Node) bool {
		switch n := n.(type) {
		case *sqltree.Query:
			return false
		case *sqltree.Star, *sqltree.Position:
			if !allowStars {
				panic(failure{fault.User.Errorf("%s must name each column", clause)})
			}
		case *sqltree.Call:
			if n.Over != nil || n.Is(sqltree.AggregateFunction) || n.Expands() {
				panic(failure{fault.User.Errorf("%s cannot call %s outside a subquery", clause, n.Name())})
			}
		}
		return true
	})
}

// target reads the table of an UPDATE or a DELETE, and returns it as SQL.
func (p *parser) target(s *Change, next ...string) string {
	s.Named = p.path()
	if s.Alias = s.Path[len(s.Path)-1]; !p.take("AS") && (len(p.tokens) == 0 || slices.ContainsFunc(next, p.at)) {
		return sqltext.Path(s.Path...)
	}
	s.Alias = p.name()
	return sqltext.Path(s.Path...) + " AS " + sqltext.Ident(s.Alias)
}

func (p *parser) update() Statement {
	s := &Change{}
	target := p.target(s, "SET")
	p.expect("SET")
	var values []string
	value := func() {
		tokens := p.until(",", "FROM", "WHERE", "RETURNING")
		if len(tokens) == 0 {
			p.expected("a value")
		}
		values = append(values, "("+p.withDefaults(tokens)+")")
	}
	for first := true; first || p.take(","); first = false {
		if p.at("(") {
			s.Columns = append(s.Columns, p.names()...)
			if p.expect("="); p.at("( SELECT") || p.at("( FROM") {
				refuse("%s is not supported; give each column a subquery of its own, or use UPDATE ... FROM", "SET (columns) = (subquery)")
			}
			p.list(value)
		} else {
			s.Columns = append(s.Columns, p.name())
			p.expect("=")
			value()
		}
		if len(values) != len(s.Columns) {
			p.expected("a value for each column")
		}
	}
	return p.change(s, "UPDATE", strings.Join(values, ", "), target, "FROM")
}

func (p *parser) delete() Statement {
	p.expect("FROM")
	s := &Change{}
	return p.change(s, "DELETE", "true", p.target(s, "USING", "WHERE", "RETURNING"), "USING")
}

func (p *parser) truncate() Statement {
	p.take("TABLE")
	s := &Change{Named: p.path()}
	s.Alias = s.Path[len(s.Path)-1]
	p.end()
	return p.change(s, "DELETE", "true", sqltext.Path(s.Path...), "USING")
}

func (p *parser) change(s *Change, verb, values, target, joinWord string) Statement {
	sql := p.with + "SELECT " + values + " FROM " + target
	if s.Joins = p.take(joinWord); s.Joins {
		sql += ", " + p.text(p.until("WHERE", "RETURNING"))
	}
	if p.take("WHERE") {
		sql += " WHERE (" + p.text(p.until("RETURNING")) + ")"
	}
	s.Query = p.query(sql)
	s.Table = markTarget(plainBlock(s.Query).From)
	refuseSets(s.Query, verb, false)
	s.Returning = p.returning(target)
	return s
}
