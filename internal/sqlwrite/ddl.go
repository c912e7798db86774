package sqlwrite

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

func (p *parser) kind() string {
	for _, kind := range []string{SchemaKind, TableKind, ViewKind, MaterializedKind} {
		if p.take(kind) {
			return kind
		}
	}
	if len(p.tokens) > 0 && p.tokens[0].Name() != "" {
		refuse("there is no %s here; Roost has schemas, tables, views, materialized views, users and roles", strings.ToUpper(p.tokens[0].Text))
	}
	p.expected("SCHEMA, TABLE, VIEW or MATERIALIZED VIEW")
	return ""
}

func (p *parser) create() Statement {
	if s := p.principal(CreatePrincipal); s != nil {
		return s
	}
	ifTaken := Fail
	if p.take("OR REPLACE") {
		ifTaken = Replace
	}
	if p.at("TEMP") || p.at("TEMPORARY") || p.at("LOCAL TEMPORARY") {
		refuse("there are no temporary tables or views; create an ordinary one, and drop it afterwards")
	}
	kind, external := TableKind, p.take("EXTERNAL TABLE")
	if !external {
		kind = p.kind()
	}
	if ifTaken == Fail && p.take("IF NOT EXISTS") {
		ifTaken = Skip
	}
	switch name := p.path(); {
	case external:
		return p.external(&CreateExternal{Named: name, IfTaken: ifTaken})
	case kind == SchemaKind:
		return &CreateSchema{name, ifTaken}
	case kind == TableKind:
		return p.table(&CreateTable{Named: name, IfTaken: ifTaken})
	default:
		return p.view(&CreateView{Named: name, IfTaken: ifTaken, Materialized: kind == MaterializedKind})
	}
}

func (p *parser) table(s *CreateTable) Statement {
	if onlyNames := len(p.tokens) > 2 && (p.tokens[2].Is(",") || p.tokens[2].Is(")")); p.at("(") && onlyNames {
		s.Names = p.names()
	} else if p.at("(") {
		p.list(func() { s.Columns = append(s.Columns, p.column()) })
	}
	if slices.ContainsFunc([]string{"PARTITIONED", "PARTITION", "WITH", "USING", "LOCATION", "SORTED"}, p.at) {
		refuse("CREATE TABLE takes no %s; for files that exist there is CREATE EXTERNAL TABLE", strings.ToUpper(p.tokens[0].Text))
	}
	if s.Columns != nil {
		return s
	}
	p.expect("AS")
	tokens := p.until()
	ends := func(phrase string) bool {
		n := len(tokens) - len(strings.Fields(phrase))
		if n < 0 || !(&parser{tokens: tokens[n:]}).at(phrase) {
			return false
		}
		tokens = tokens[:n]
		return true
	}
	empty := !ends("WITH DATA") && ends("WITH NO DATA")
	if s.Query = p.queryAt(tokens); empty {
		s.Query = sqltree.SelectAll(&sqltree.Derived{Query: s.Query})
		s.Query.Limit = sqltree.Int(0)
	}
	return s
}

var constraints = []string{"PRIMARY", "UNIQUE", "CHECK", "REFERENCES", "FOREIGN", "CONSTRAINT", "COLLATE", "GENERATED"}

func (p *parser) refuseConstraint() {
	if slices.ContainsFunc(constraints, p.at) {
		refuse("%s is not supported, since it would not be enforced; a column takes NOT NULL and DEFAULT", strings.ToUpper(p.tokens[0].Text))
	}
}

func (p *parser) column() (c Column) {
	p.refuseConstraint()
	ends := append([]string{",", "NOT", "NULL", "DEFAULT"}, constraints...)
	for c.Name, c.Type = p.name(), p.columnType(ends...); ; {
		switch p.refuseConstraint(); {
		case p.take("NOT NULL"):
			c.NotNull = true
		case p.take("NULL"), p.take("DEFAULT NULL"):
		case p.take("DEFAULT"):
			c.Default = p.defaultValue(ends...)
		default:
			return c
		}
	}
}

func (p *parser) columnType(ends ...string) *sqltree.Type {
	tokens := p.until(ends...)
	if len(tokens) == 0 {
		p.expected("a type")
	}
	cast, ok := plainBlock(p.query("SELECT CAST(NULL AS " + p.text(tokens) + ")")).Items[0].Expr.(*sqltree.Cast)
	if !ok || slices.ContainsFunc(tokens, func(t sqltext.Token) bool { return t.Is("COLLATE") }) {
		refuse("%s is not a type that a table can hold", p.text(tokens))
	}
	return cast.To
}

func (p *parser) defaultValue(ends ...string) string {
	tokens := p.until(ends...)
	if len(tokens) == 0 {
		p.expected("a value")
	}
	q := p.query("SELECT (" + p.text(tokens) + ")")
	sqltree.Inspect(plainBlock(q).Items[0].Expr, func(n sqltree.Node) bool {
		switch n.(type) {
		case *sqltree.Query, *sqltree.Parameter:
			refuse("a DEFAULT cannot have a subquery or a parameter")
		}
		return true
	})
	refuseSets(q, "DEFAULT", false)
	return p.text(tokens)
}

func (p *parser) view(s *CreateView) Statement {
	if p.at("(") {
		s.Names = p.names()
	}
	if s.Materialized && p.take("WITH") {
		s.Options = encode(p.options())
	}
	p.expect("AS")
	tokens := p.until()
	if s.SQL = p.text(tokens); len(sqltree.Parameters(p.queryAt(tokens))) > 0 {
		refuse("a view cannot have parameters")
	}
	return s
}

func (p *parser) external(s *CreateExternal) Statement {
	if p.at("(") {
		refuse("an external table has the columns of its files; for text, the options names and types can set them")
	}
	options := map[string]any{}
	for len(p.tokens) > 0 {
		switch {
		case p.take("LOCATION"):
			s.Location = p.string()
		case p.take("STORED AS"):
			options["format"] = strings.ToLower(p.name())
		case p.take("WITH"), p.take("OPTIONS"):
			for key, value := range p.options() {
				options[key] = value
			}
		default:
			p.expected("LOCATION, STORED AS or WITH")
		}
	}
	if s.Options = encode(options); s.Location == "" {
		p.expected("LOCATION 'PATH'")
	}
	return s
}

func encode(options map[string]any) string {
	encoded, _ := json.Marshal(options) // they have nothing that JSON lacks
	return string(encoded)
}

func (p *parser) string() string {
	if len(p.tokens) > 0 {
		if value, ok := sqltext.Unquote(p.tokens[0].Text); ok {
			p.next()
			return value
		}
	}
	p.expected("a string in single quotes")
	return ""
}

func (p *parser) options() map[string]any {
	options := map[string]any{}
	p.list(func() {
		key := strings.ToLower(p.name())
		p.take("=")
		options[key] = p.literal()
	})
	return options
}

func (p *parser) literal() any {
	switch {
	case p.take("TRUE"):
		return true
	case p.take("FALSE"):
		return false
	case p.take("["):
		list := []any{}
		for ; !p.take("]"); p.take(",") {
			list = append(list, p.literal())
		}
		return list
	case p.take("{"):
		pairs := map[string]any{}
		for ; !p.take("}"); p.take(",") {
			key := p.string()
			p.expect(":")
			pairs[key] = p.literal()
		}
		return pairs
	case len(p.tokens) > 0:
		if number, err := strconv.Atoi(p.tokens[0].Text); err == nil {
			p.next()
			return number
		}
	}
	return p.string()
}

func (p *parser) drop() Statement {
	if s := p.principal(DropPrincipal); s != nil {
		return s
	}
	p.take("EXTERNAL")
	s := &Drop{Kind: p.kind(), IfExists: p.take("IF EXISTS"), Named: p.path()}
	s.Cascade = !p.take("RESTRICT") && p.take("CASCADE")
	return s
}

func (p *parser) alter() Statement {
	if s := p.principal(SetPassword); s != nil {
		return s
	}
	kind := p.kind()
	if kind == SchemaKind {
		refuse("a schema cannot be altered")
	}
	s := &Alter{IfExists: p.take("IF EXISTS"), Named: p.path()}
	switch {
	case p.take("RENAME TO"):
		return &Rename{s.Named, kind, p.name(), s.IfExists}
	case kind != TableKind:
		p.expected("RENAME TO")
	case p.take("ADD"):
		p.take("COLUMN")
		s.Action, s.Lenient, s.Column = AddColumn, p.take("IF NOT EXISTS"), p.column()
	case p.take("DROP"):
		p.take("COLUMN")
		s.Action, s.Lenient, s.Name = DropColumn, p.take("IF EXISTS"), p.name()
	case p.take("RENAME"):
		p.take("COLUMN")
		s.Action, s.Name = RenameColumn, p.name()
		p.expect("TO")
		s.To = p.name()
	case p.take("ALTER"):
		p.take("COLUMN")
		p.alterColumn(s)
	default:
		p.expected("ADD, DROP, RENAME or ALTER")
	}
	return s
}

func (p *parser) alterColumn(s *Alter) {
	switch s.Name = p.name(); {
	case p.take("TYPE"), p.take("SET DATA TYPE"), p.take("SET TYPE"):
		if s.Action, s.Type = SetType, p.columnType("USING"); p.at("USING") {
			refuse("USING is not supported; add a column and UPDATE it, or use CREATE OR REPLACE TABLE ... AS")
		}
	case p.take("SET NOT NULL"):
		s.Action, s.NotNull = SetNotNull, true
	case p.take("DROP NOT NULL"):
		s.Action = SetNotNull
	case p.take("SET DEFAULT"):
		s.Action, s.Default = SetDefault, p.defaultValue()
	case p.take("DROP DEFAULT"):
		s.Action = SetDefault
	default:
		p.expected("TYPE, SET or DROP")
	}
}

func (p *parser) refresh() Statement {
	p.expect(strings.ToUpper(MaterializedKind))
	return &Refresh{p.path()}
}

func (p *parser) optimize() Statement {
	p.take("TABLE")
	return &Optimize{p.path()}
}

func (p *parser) vacuum() Statement {
	s := &Vacuum{}
	if len(p.tokens) > 0 && (!p.at("RETAIN") || len(p.tokens) == 1) {
		s.Named = p.path()
	}
	if p.take("RETAIN") {
		retain, err := time.ParseDuration(p.next().Text + "h")
		if s.Retain = &retain; err != nil || !p.take("HOURS") && !p.take("HOUR") {
			p.expected("RETAIN n HOURS")
		}
	}
	return s
}

func (p *parser) control(verb string) Statement {
	_ = p.take("TRANSACTION") || p.take("WORK")
	return &Control{Verb: verb}
}

func (p *parser) begin() Statement {
	s := p.control("BEGIN")
	if _, _ = p.take("ISOLATION LEVEL READ COMMITTED"), p.take("READ WRITE"); len(p.tokens) > 0 {
		refuse("a transaction is always READ COMMITTED and READ WRITE")
	}
	return s
}

func (p *parser) commit() Statement { return p.control("COMMIT") }

func (p *parser) rollback() Statement {
	s := p.control("ROLLBACK")
	if p.at("TO") {
		refuse("there are no savepoints")
	}
	return s
}
