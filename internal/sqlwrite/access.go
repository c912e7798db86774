package sqlwrite

import (
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A PrincipalAction is what a Principal statement does.
type PrincipalAction int

// The actions.
const (
	CreatePrincipal PrincipalAction = iota
	SetPassword
	DropPrincipal
)

type (
	// Principal is CREATE, ALTER or DROP of a user or a role, whose Name is its Spelling in lower case.
	Principal struct {
		Named
		Action         PrincipalAction
		Name, Spelling string
		// Lenient is IF EXISTS, or IF NOT EXISTS.
		IsRole, Lenient bool
		// Password is a string, a parameter, or nil for none.
		Password sqltree.Expr
	}

	// Grant is GRANT or REVOKE, of Roles or of Privileges on an object of a Kind.
	Grant struct {
		Named
		Revokes    bool
		Roles      []string
		Privileges access.Privileges
		Kind       string
		On         []string
		Principals []string
	}
)

// CatalogKind is for grants, which take each kind of table and view as TableKind.
const CatalogKind = "catalog"

// principal returns nil unless USER or ROLE comes next.
func (p *parser) principal(action PrincipalAction) Statement {
	s := &Principal{Action: action, IsRole: action != SetPassword && p.take("ROLE")}
	if !s.IsRole && !p.take("USER") {
		return nil
	}
	p.secret = true
	s.Lenient = action == CreatePrincipal && p.take("IF NOT EXISTS") || action == DropPrincipal && p.take("IF EXISTS")
	s.Spelling = p.spelling()
	if s.Name = sqltext.Fold(s.Spelling); s.IsRole || action == DropPrincipal || action == CreatePrincipal && len(p.tokens) == 0 {
		return s
	}
	p.take("WITH")
	switch p.expect("PASSWORD"); {
	case p.take("NULL"):
	case len(p.tokens) == 1 && strings.HasPrefix(p.tokens[0].Text, "$") && strings.Count(p.tokens[0].Text, "$") == 1 && len(p.tokens[0].Text) > 1:
		s.Password = &sqltree.Parameter{Name: p.next().Text[1:]}
		p.keep(sqltree.SelectFrom(nil, s.Password), nil)
	default:
		s.Password = sqltree.String(p.string())
	}
	return s
}

func (p *parser) principalName() string { return sqltext.Fold(p.spelling()) }

func (p *parser) spelling() string {
	name := p.name()
	if p.at("@") || p.at(".") || p.at("-") {
		panic(failure{fault.User.Errorf(`Parser Error: a name with @, . or - goes in double quotes, as in "ada@example.org"`)})
	}
	return name
}

func (p *parser) commas(item func()) {
	for item(); p.take(","); {
		item()
	}
}

func (p *parser) grant() Statement { return p.grantOrRevoke(&Grant{}, "TO") }

func (p *parser) revoke() Statement { return p.grantOrRevoke(&Grant{Revokes: true}, "FROM") }

func (p *parser) grantOrRevoke(s *Grant, preposition string) Statement {
	if slices.ContainsFunc(p.tokens, func(t sqltext.Token) bool { return t.Is("ON") }) {
		p.commas(func() { s.Privileges |= p.privilege() })
		p.expect("ON")
		s.Kind, s.On = p.grantedKind(preposition), p.path().Path
	} else {
		p.takeBeforeName("ROLE", preposition)
		p.commas(func() { s.Roles = append(s.Roles, p.principalName()) })
	}
	p.expect(preposition)
	p.commas(func() {
		_ = p.takeBeforeName("USER", ",") || p.takeBeforeName("ROLE", ",")
		s.Principals = append(s.Principals, p.principalName())
	})
	if p.at("WITH") {
		refuse("only administrators grant, so there is no WITH GRANT OPTION; the role %s makes one", access.Administrators)
	}
	return s
}

// takeBeforeName takes a phrase unless it is itself the name, which the word after would then follow.
func (p *parser) takeBeforeName(phrase, after string) bool {
	return len(p.tokens) > len(strings.Fields(phrase)) && !p.at(phrase+" "+after) && !p.at(phrase+" .") && p.take(phrase)
}

func (p *parser) privilege() access.Privileges {
	if p.take("ALL") {
		p.take("PRIVILEGES")
		return access.All
	}
	if len(p.tokens) == 0 || access.PrivilegeNamed(p.tokens[0].Text) == 0 {
		p.expected(strings.Join((access.All|access.Query).Names(), ", ") + " or ALL")
	}
	privilege := access.PrivilegeNamed(p.next().Text)
	if p.at("(") {
		refuse("there are no grants on columns; grant a view that has only those")
	}
	return privilege
}

func (p *parser) grantedKind(preposition string) string {
	take := func(phrase string) bool { return p.takeBeforeName(phrase, preposition) }
	switch {
	case take("CATALOG"), take("DATABASE"):
		return CatalogKind
	case take("SCHEMA"):
		return SchemaKind
	case p.at("ALL TABLES"):
		refuse("write ON SCHEMA, which holds for all of its tables, now and later")
	}
	_ = take(TableKind) || take(ViewKind) || take(MaterializedKind)
	return TableKind
}
