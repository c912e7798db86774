package sqlwrite

import "strings"

// A Show is a SHOW statement.
type Show struct {
	Named
	// Subject is one of the phrases in subjects.
	Subject string
	// Of is the name that it is about, if it has one.
	Of []string
	// Like, if set, is a pattern for the first column, in which Escape may be set.
	Like, Escape *string
}

// subjects has, for what can follow SHOW, the words that may come before a name. "" needs one, with no word.
var subjects = []struct {
	phrase string
	before []string
}{
	{"CATALOGS", nil}, {"DATABASES", nil}, {"SCHEMAS", []string{"FROM", "IN"}}, {"TABLES", []string{"FROM", "IN"}},
	{"COLUMNS", []string{"FROM", "IN", ""}}, {"FUNCTIONS", nil}, {"SESSION", nil}, {"MATERIALIZED VIEWS", nil},
	{"CREATE TABLE", []string{""}}, {"CREATE VIEW", []string{""}}, {"CREATE MATERIALIZED VIEW", []string{""}},
	{"USERS", nil}, {"ROLES", nil}, {"GRANTS", []string{"FOR"}},
}

func (p *parser) show() Statement {
	var phrases []string
	for _, subject := range subjects {
		if phrases = append(phrases, subject.phrase); !p.take(subject.phrase) {
			continue
		}
		s := &Show{Subject: subject.phrase}
		for _, word := range subject.before {
			if s.Of == nil && p.take(word) {
				s.Of = p.path().Path
			}
		}
		if p.take("LIKE") {
			if s.Like = new(p.string()); p.take("ESCAPE") {
				s.Escape = new(p.string())
			}
		}
		return s
	}
	p.expected(strings.Join(phrases, ", ") + " or STATS FOR")
	return nil
}
