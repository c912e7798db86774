package sqlwrite

import "github.com/roost-sql/roost/internal/sqltext"

type (
	// Use has a schema, a catalog or both as its Place.
	Use struct {
		Named
		Place []string
	}

	// Set is SET or, with no Value, RESET. Option is in lower case.
	Set struct {
		Named
		Option, Value string
	}
)

func (p *parser) use() Statement { return &Use{Place: p.path().Path} }

// optionAliases are other systems' names.
var optionAliases = map[string]string{"timezone": "time_zone", "search_path": "schema", "database": "catalog"}

func (p *parser) option() *Set {
	p.takeBeforeName("SESSION", "=")
	if p.take("TIME ZONE") {
		return &Set{Option: "time_zone"}
	}
	s := &Set{Option: sqltext.Fold(p.name())}
	if name, isAlias := optionAliases[s.Option]; isAlias {
		s.Option = name
	}
	return s
}

func (p *parser) reset() Statement { return p.option() }

func (p *parser) set() Statement {
	s := p.option()
	switch _ = p.take("=") || p.take("TO"); {
	case p.take("DEFAULT"):
	case len(p.tokens) > 0 && p.tokens[0].Name() != "":
		s.Value = p.name()
	case len(p.tokens) > 0 && isNumber(p.tokens[0]): // so that the error is about the option
		s.Value = p.next().Text
	default:
		s.Value = p.string()
	}
	return s
}

func isNumber(token sqltext.Token) bool { return '0' <= token.Text[0] && token.Text[0] <= '9' }
