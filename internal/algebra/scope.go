package algebra

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A field is a column under the names that a query can use for it.
type field struct {
	// name is "" for a column that the kernel names after its text.
	table, name string
	column      Column
	// repeated says that an earlier field of the table has the name, so the kernel numbers this one.
	repeated bool
	// USING leaves one field of each pair hidden from unqualified names. After a
	// right or full join the other is merged, and such names mean bare.
	hidden, merged bool
	bare           Column
}

// unqualified is the column that the field's name means without its table's.
func (f field) unqualified() Column { return cmp.Or(f.bare, f.column) }

// A scope is the names that a FROM clause and its SELECT list offer.
type scope struct {
	fields  []field
	aliases []*selected
	outer   *scope
	// inHaving is for the scope around a subquery in HAVING, where aliases come first.
	inHaving bool
}

// offers reports whether c is a column of this scope or one around it. s may be nil.
func (s *scope) offers(c Column) bool {
	return s != nil && (slices.ContainsFunc(s.fields, func(f field) bool { return f.column == c || f.bare == c }) || s.outer.offers(c))
}

// knows reports whether a column of this scope, or of one around it, has a name. s may be nil.
func (s *scope) knows(name string) bool {
	return s != nil && (len(findFields(s.fields, "", name)) > 0 || s.outer.knows(name))
}

func sameName(a, b string) bool { return sqltext.Fold(a) == sqltext.Fold(b) }

// renamed returns the fields of a subquery as the query around it sees them.
func renamed(fields []field, names []string) []field {
	fields = slices.Clone(fields)
	seen := map[string]bool{}
	for i, f := range fields {
		if i < len(names) {
			f.name = names[i]
		}
		fields[i] = field{name: f.name, column: f.column, repeated: f.repeated || f.name != "" && seen[sqltext.Fold(f.name)]}
		seen[sqltext.Fold(f.name)] = true
	}
	return fields
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

// mayBe reports whether the kernel may have given the field a name that Lower does not work out.
func (f field) mayBe(name string) bool {
	if f.repeated {
		return len(name) > len(f.name) && strings.HasPrefix(sqltext.Fold(name), sqltext.Fold(f.name))
	}
	return f.name == "" && (!plainName.MatchString(name) || slices.Contains([]string{"null", "true", "false"}, sqltext.Fold(name)))
}

// findFields returns the positions of the fields that table.name, or name alone, can mean.
func findFields(fields []field, table, name string) (found []int) {
	for i, f := range fields {
		switch {
		case table == "" && f.hidden || table != "" && !sameName(f.table, table):
		case f.mayBe(name):
			refuse("the name %q may be one that the kernel made up", name)
		case !f.repeated && sameName(f.name, name):
			found = append(found, i)
		}
	}
	return found
}

// column looks for a path among the scope's own fields. What is left of the
// path after a column's name are fields of a struct.
func (s *scope) column(path []string) sqltree.Expr {
	var found []int
	var value Column
	rest := path[1:]
	if len(path) > 1 {
		if found = findFields(s.fields, path[0], path[1]); len(found) > 0 {
			value, rest = s.fields[found[0]].column, path[2:]
		}
	}
	if len(found) == 0 {
		if found = findFields(s.fields, "", path[0]); len(found) > 0 {
			value = s.fields[found[0]].unqualified()
		}
	}
	switch {
	case len(found) > 1:
		refuse("the name %q is ambiguous", strings.Join(path, "."))
	case len(found) == 0 && len(path) == 1 && slices.ContainsFunc(s.fields, func(f field) bool { return sameName(f.table, path[0]) }):
		refuse("it uses the row of %q as a value", path[0])
	case len(found) == 0:
		return nil
	}
	e := value.Ref()
	for _, name := range rest {
		e = &sqltree.Field{Value: e, Name: name}
	}
	return e
}

// alias returns the item of the SELECT list that AS gave this name.
func (s *scope) alias(name string) (found *selected) {
	for _, item := range s.aliases {
		if item.aliased && sameName(item.name, name) {
			if found != nil {
				refuse("two columns are called %q", name)
			}
			found = item
		}
	}
	return found
}

// expand returns the items that a star stands for.
func (s *scope) expand(star *sqltree.Star) (items []*selected) {
	if star.Columns || star.Relation != "" && !slices.ContainsFunc(s.fields, func(f field) bool { return sameName(f.table, star.Relation) }) {
		refuse("it has COLUMNS(...), or the * of a struct")
	}
	modified := len(star.Exclude)+len(star.Replace)+len(star.Rename) > 0
	for _, f := range s.fields {
		if modified && (f.name == "" || f.repeated || f.hidden) {
			refuse("it has a * with modifiers over a USING join or columns without names of their own")
		}
		means := func(path []string) bool {
			return sameName(path[len(path)-1], f.name) && (len(path) == 1 || sameName(path[len(path)-2], f.table))
		}
		item := &selected{name: f.name, repeated: f.repeated, bound: f.column.Ref()}
		if star.Relation == "" {
			item.bound = f.unqualified().Ref()
		}
		if star.Relation == "" && f.hidden || star.Relation != "" && !sameName(f.table, star.Relation) || slices.ContainsFunc(star.Exclude, means) {
			continue
		}
		for _, replacement := range star.Replace {
			if means([]string{replacement.Name}) {
				if len(findFields(s.fields, "", f.name)) > 1 {
					refuse("it has a * that replaces several columns called %q", f.name)
				}
				item = &selected{name: f.name, aliased: true, written: replacement.Expr}
			}
		}
		for _, rename := range star.Rename {
			if means(rename.From) {
				item.name, item.aliased = rename.To, true
			}
		}
		items = append(items, item)
	}
	return items
}
