package sqlwrite

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A QueryParser is the kernel's.
type QueryParser func(sql string) (*sqltree.Query, error)

// Is reports whether a text is for Parse. It takes linear time.
func Is(sql string) bool {
	for token := range sqltext.Tokens(sql) {
		if token.Is("WITH") {
			return afterCTEs(sql) >= 0
		}
		return verbs[strings.ToUpper(token.Text)] != nil
	}
	return false
}

var verbs = map[string]func(*parser) Statement{
	"CREATE": (*parser).create, "DROP": (*parser).drop, "ALTER": (*parser).alter,
	"INSERT": (*parser).insert, "UPDATE": (*parser).update, "DELETE": (*parser).delete, "TRUNCATE": (*parser).truncate,
	"REFRESH": (*parser).refresh, "OPTIMIZE": (*parser).optimize, "VACUUM": (*parser).vacuum,
	"BEGIN": (*parser).begin, "START": (*parser).begin, "COMMIT": (*parser).commit, "END": (*parser).commit,
	"ROLLBACK": (*parser).rollback, "ABORT": (*parser).rollback,
	"GRANT": (*parser).grant, "REVOKE": (*parser).revoke,
	"USE": (*parser).use, "SET": (*parser).set, "RESET": (*parser).reset, "SHOW": (*parser).show,
}

// Parse reads one statement, which must be within the kernel's limits. It also returns the names of its parameters.
func Parse(sql string, parseQuery QueryParser) (s Statement, parameters []string, err error) {
	p := &parser{sql: numberParameters(sql), parseQuery: parseQuery}
	p.tokens = slices.DeleteFunc(slices.Collect(sqltext.Tokens(p.sql)), func(t sqltext.Token) bool { return t.Is(";") })
	defer func() {
		switch r := recover().(type) {
		case nil:
		case failure:
			s, err = nil, r.error
		default:
			panic(r)
		}
	}()
	p.checkBrackets()
	if p.at("WITH") {
		verb := afterCTEs(p.sql)
		p.with, p.tokens = p.text(p.tokens[:verb])+" ", p.tokens[verb:]
	}
	s = verbs[strings.ToUpper(p.next().Text)](p)
	p.end()
	all := &sqltree.Query{Body: &sqltree.SetOp{Operands: p.queries}}
	parameters = sqltree.Parameters(all)
	return s, parameters, sqltree.Check(all)
}

// numberParameters writes each ? as $n, since the clauses are parsed apart.
func numberParameters(sql string) string {
	var numbered strings.Builder
	from, count := 0, 0
	for token := range sqltext.Tokens(sql) {
		if token.Is("?") {
			count++
			fmt.Fprintf(&numbered, "%s $%d ", sql[from:token.Offset], count)
			from = token.Offset + 1
		}
	}
	return numbered.String() + sql[from:]
}

// A parser ends at its first error, by a panic that Parse catches.
type parser struct {
	sql        string
	tokens     []sqltext.Token
	parseQuery QueryParser
	// with is the WITH clause before the verb, and queries are all that have been parsed.
	with    string
	queries []*sqltree.Query
	// secret keeps the tokens, of which one may be a password, out of errors.
	secret bool
}

type failure struct{ error }

func (p *parser) expected(what string) {
	found := "the end"
	if len(p.tokens) > 0 && p.secret {
		found = "something else"
	} else if len(p.tokens) > 0 {
		found = fmt.Sprintf("%.40q", p.tokens[0].Text)
	}
	panic(failure{fault.User.Errorf("Parser Error: expected %s, found %s", what, found)})
}

func refuse(format string, args ...any) { panic(failure{fault.Unsupported.Errorf(format, args...)}) }

func (p *parser) checkBrackets() {
	depth := 0
	for i := 0; i < len(p.tokens) && depth >= 0; i++ {
		depth += p.tokens[i].Nesting()
	}
	if depth != 0 {
		panic(failure{fault.User.Errorf("Parser Error: the brackets or quotes do not match")})
	}
}

// afterCTEs returns the position, among the tokens, of the verb that follows a WITH clause, or -1.
func afterCTEs(sql string) int {
	depth, position, closed := 0, 0, false
	for token := range sqltext.Tokens(sql) {
		switch {
		case token.Is(";"):
			return -1
		case closed && (token.Is("INSERT") || token.Is("UPDATE") || token.Is("DELETE")):
			return position
		case closed && !token.Is(",") && !token.Is("AS") && !token.Is("USING"):
			return -1
		}
		depth, position = depth+token.Nesting(), position+1
		closed = depth == 0 && token.Is(")")
	}
	return -1
}

func (p *parser) text(tokens []sqltext.Token) string { return sqltext.Text(p.sql, tokens) }

func (p *parser) next() sqltext.Token {
	if len(p.tokens) == 0 {
		p.expected("more")
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

// at reports whether these words, with spaces between them, come next.
func (p *parser) at(phrase string) bool {
	words := strings.Fields(phrase)
	return len(p.tokens) >= len(words) && slices.EqualFunc(p.tokens[:len(words)], words, sqltext.Token.Is)
}

func (p *parser) take(phrase string) bool {
	found := p.at(phrase)
	if found {
		p.tokens = p.tokens[len(strings.Fields(phrase)):]
	}
	return found
}

func (p *parser) expect(phrase string) {
	if !p.take(phrase) {
		p.expected(phrase)
	}
}

func (p *parser) end() {
	if len(p.tokens) > 0 {
		p.expected("the end")
	}
}

// maxNameBytes is what Iceberg's catalogs take.
const maxNameBytes = 255

// CheckName refuses what SQL could not name.
func CheckName(name string) error {
	if name == "" || len(name) > maxNameBytes || !utf8.ValidString(name) || strings.Contains(name, "\x00") {
		return fault.User.Errorf("a name must be text of 1 to %d bytes", maxNameBytes)
	}
	return nil
}

func (p *parser) name() string {
	if len(p.tokens) == 0 || p.tokens[0].Name() == "" {
		p.expected("a name")
	} else if err := CheckName(p.tokens[0].Name()); err != nil {
		panic(failure{err})
	}
	return p.next().Name()
}

func (p *parser) path() Named {
	path := []string{p.name()}
	for p.take(".") {
		path = append(path, p.name())
	}
	return Named{path}
}

// until takes the tokens before the first of some words that is outside brackets.
func (p *parser) until(words ...string) []sqltext.Token {
	depth, end := 0, 0
	for ; end < len(p.tokens); end++ {
		token := p.tokens[end]
		continues := end > 0 && (p.tokens[end-1].Is(".") || p.tokens[end-1].Is("AS") || p.tokens[end-1].Is("DISTINCT") && token.Is("FROM"))
		if depth == 0 && !continues && slices.ContainsFunc(words, token.Is) {
			break
		}
		if depth += token.Nesting(); depth < 0 {
			break
		}
	}
	taken := p.tokens[:end]
	p.tokens = p.tokens[end:]
	return taken
}

// list reads what is in round brackets, by calling item at each part between commas.
func (p *parser) list(item func()) {
	p.expect("(")
	for item(); p.take(",") && !p.at(")"); {
		item()
	}
	p.expect(")")
}

func (p *parser) names() (names []string) {
	p.list(func() { names = append(names, p.name()) })
	return names
}

// position is of no use in the error for a text that the user did not write.
var position = regexp.MustCompile(` \(line \d+, column \d+\)$`)

func (p *parser) query(sql string) *sqltree.Query {
	q, err := p.parseQuery(sql)
	if err != nil && fault.ClassOf(err) == fault.User {
		err = fault.User.Errorf("%s", position.ReplaceAllString(err.Error(), ""))
	}
	return p.keep(q, err)
}

// queryAt parses a query where it stands, so that an error's line and column are the user's.
func (p *parser) queryAt(tokens []sqltext.Token) *sqltree.Query {
	if len(tokens) == 0 {
		p.expected("a query")
	}
	before := p.sql[:tokens[0].Offset]
	line := strings.LastIndex(before, "\n") + 1
	return p.keep(p.parseQuery(strings.Repeat("\n", strings.Count(before, "\n")) + strings.Repeat(" ", len([]rune(before[line:]))) + p.text(tokens)))
}

func (p *parser) keep(q *sqltree.Query, err error) *sqltree.Query {
	if errors.Is(err, kernel.ErrNotQuery) {
		err = fault.User.Errorf("Parser Error: expected a query")
	}
	if err != nil {
		panic(failure{err})
	}
	p.queries = append(p.queries, q)
	return q
}

// withDefaults returns the text of some tokens, with a marker that the kernel takes for a column in place of DEFAULT.
func (p *parser) withDefaults(tokens []sqltext.Token) string {
	var text strings.Builder
	from := 0
	for i, token := range tokens {
		if token.Is("DEFAULT") && (i == 0 || !tokens[i-1].Is(".") && !tokens[i-1].Is("AS")) {
			text.WriteString(p.text(tokens[from:i]) + " " + sqltext.Ident(defaultMarker) + " ")
			from = i + 1
		}
	}
	return text.String() + p.text(tokens[from:])
}
