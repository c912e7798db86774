package shell

import (
	"context"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
	"github.com/roost-sql/roost/internal/sqltext"
)

const (
	// lookupTime bounds how long Tab keeps the keyboard waiting.
	lookupTime = 3 * time.Second
	// unreserved are common keywords that the server does not list, since they may be names too.
	unreserved = "ALTER BEGIN BETWEEN BY CALL CATALOGS COLUMNS COMMIT CROSS DELETE DROP EXISTS EXPLAIN FULL GRANT ILIKE INNER " +
		"INSERT JOIN LEFT LIKE MATERIALIZED OVER PARTITION REFRESH REPLACE REVOKE RIGHT ROLLBACK SCHEMA SCHEMAS SESSION SET " +
		"TABLES UPDATE USE VALUES VIEW"
)

var (
	beforeTables = []string{"from", "join", "into", "table", "view", "update", "describe", "summarize", "use"}
	plainName    = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)
)

// A completer asks the server for names when they are first wanted.
type completer struct {
	client   *clients.Client
	reserved []string
	tables   []clients.Table
	session  map[string]string
	columns  map[clients.Table][]string // nil while the above are not known
}

// forget is for after a statement, which may have changed the tables or the schema in use.
func (c *completer) forget() { c.columns = nil }

// complete returns the word that ends at the cursor, and what it may become. A failed lookup only offers less.
func (c *completer) complete(ctx context.Context, before, after string) (word string, candidates []string) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	if c.columns == nil {
		c.reserved, _ = c.client.Keywords(ctx)
		c.session, _ = c.client.SessionOptions(ctx)
		c.tables, _ = c.client.Tables(ctx)
		c.columns = map[clients.Table][]string{}
	}
	leading := slices.Collect(sqltext.Tokens(before))
	if n := len(leading) - 1; n >= 0 && leading[n].Offset+len(leading[n].Text) == len(before) {
		if last := leading[n]; last.Name() != "" || last.Text[0] == '"' {
			word, leading = last.Text, leading[:n]
		}
	}
	statement := slices.Concat(leading, slices.Collect(sqltext.Tokens(after)))
	var names, keywords []string
	switch n := len(leading); {
	case n >= 2 && leading[n-1].Is("."):
		names = c.within(ctx, leading[n-2].Name(), statement)
	case n >= 1 && slices.ContainsFunc(beforeTables, leading[n-1].Is):
		names = c.outermost()
	default:
		for table := range c.mentions(statement) {
			names = append(names, c.columnsOf(ctx, table)...)
		}
		keywords = slices.Concat(c.reserved, strings.Fields(unreserved))
	}
	return word, c.matching(word, names, keywords)
}

func (c *completer) matching(word string, names, keywords []string) (candidates []string) {
	stem, quoted := strings.CutPrefix(word, `"`)
	matches := func(name string) bool { return strings.HasPrefix(sqltext.Fold(name), sqltext.Fold(stem)) }
	for _, name := range names {
		if !matches(name) || format.Printable(name) != name {
			continue
		} else if quoted || !plainName.MatchString(name) || slices.Contains(c.reserved, strings.ToUpper(name)) {
			name = sqltext.Ident(name)
		}
		candidates = append(candidates, name)
	}
	for _, keyword := range keywords {
		if word != "" && word == strings.ToLower(word) {
			keyword = strings.ToLower(keyword)
		}
		if !quoted && matches(keyword) {
			candidates = append(candidates, keyword)
		}
	}
	slices.Sort(candidates)
	return slices.Compact(candidates)
}

// outermost are the names that a table's may begin with.
func (c *completer) outermost() (names []string) {
	for _, table := range c.tables {
		if names = append(names, table.Catalog); table.Catalog != c.session["catalog"] {
			continue
		}
		if names = append(names, table.Schema); table.Schema == c.session["schema"] {
			names = append(names, table.Name)
		}
	}
	return names
}

// within are the names that may follow a catalog, a schema, a table or an alias, and a dot.
func (c *completer) within(ctx context.Context, qualifier string, statement []sqltext.Token) (names []string) {
	for table, alias := range c.mentions(statement) {
		if strings.EqualFold(qualifier, alias) || strings.EqualFold(qualifier, table.Name) {
			names = append(names, c.columnsOf(ctx, table)...)
		}
	}
	for _, table := range c.tables {
		if strings.EqualFold(qualifier, table.Catalog) {
			names = append(names, table.Schema)
		}
		if strings.EqualFold(qualifier, table.Schema) {
			names = append(names, table.Name)
		}
	}
	return names
}

// mentions yields the tables that a statement names, each with the word after it, which may be its alias.
func (c *completer) mentions(statement []sqltext.Token) iter.Seq2[clients.Table, string] {
	at := func(i int) (token sqltext.Token) {
		if 0 <= i && i < len(statement) {
			token = statement[i]
		}
		return token
	}
	return func(yield func(clients.Table, string) bool) {
		for i, token := range statement {
			name, alias := token.Name(), at(i+1)
			if alias.Is("AS") {
				alias = at(i + 2)
			}
			catalog, schema := c.session["catalog"], c.session["schema"]
			if at(i - 1).Is(".") {
				if schema = at(i - 2).Name(); at(i - 3).Is(".") {
					catalog = at(i - 4).Name()
				}
			}
			for _, table := range c.tables {
				if strings.EqualFold(name, table.Name) && strings.EqualFold(schema, table.Schema) &&
					strings.EqualFold(catalog, table.Catalog) && !yield(table, alias.Name()) {
					return
				}
			}
		}
	}
}

func (c *completer) columnsOf(ctx context.Context, table clients.Table) []string {
	if c.columns[table] == nil {
		fields, _ := c.client.Columns(ctx, table)
		for _, field := range fields {
			c.columns[table] = append(c.columns[table], field.Name)
		}
	}
	return c.columns[table]
}
