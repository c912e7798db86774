// Package presto gives queries the functions of Presto that the kernel lacks, by
// writing each call out in the kernel's own. It knows nothing of tables or plans.
//
// The kernel's macros would not do: they take no lambda, FILTER or OVER, would
// hide an aggregate from the planner, and would be created at every start.
//
// The definitions are in macros/, in the form
//
//	MACRO name(a, b TYPE, f LAMBDA) AS expression;
//
// An argument is cast to its parameter's type, if that has one. The types in
// timeFormats take a constant and make a lambda of it. OVERLOAD in place of MACRO
// adds a form to a name that the kernel has. A name that starts with _ is only
// for other definitions, as it is not on sqltree's allow-list.
package presto

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

//go:embed macros/*.sql
var definitions embed.FS

const lambdaType = "LAMBDA"

type macro struct {
	name      string
	params    []param
	overloads bool
	// body is parsed when it is first needed, with the others of its file.
	body func() (sqltree.Expr, error)
}

type param struct{ name, typeName string }

func (m *macro) signature() string {
	names := make([]string, len(m.params))
	for i, p := range m.params {
		names[i] = p.name
	}
	return m.name + "(" + strings.Join(names, ", ") + ")"
}

// macros has the forms of each name, which differ in their number of parameters.
var macros = sync.OnceValue(func() map[string][]*macro {
	byName := map[string][]*macro{}
	files, _ := fs.Glob(definitions, "macros/*.sql") // they are embedded, so neither call can fail
	for _, file := range files {
		script, _ := definitions.ReadFile(file)
		for _, m := range readMacros(string(script)) {
			byName[m.name] = append(byName[m.name], m)
		}
	}
	return byName
})

func readMacros(script string) (read []*macro) {
	var texts []string
	bodies := sync.OnceValues(func() ([]sqltree.Item, error) { return parseExpressions(texts) })
	statements, _ := sqltext.Statements(script)
	for i, statement := range statements {
		var header []sqltext.Token
		for token := range sqltext.Tokens(statement) {
			if token.Is("AS") {
				texts = append(texts, statement[token.Offset+len(token.Text):])
				break
			}
			header = append(header, token)
		}
		m := &macro{name: header[1].Text, overloads: header[0].Is("OVERLOAD"), body: func() (sqltree.Expr, error) {
			items, err := bodies()
			if err != nil {
				return nil, fmt.Errorf("reading the definitions of Presto's functions: %w", err)
			}
			return items[i].Expr, nil
		}}
		for _, words := range sqltext.Split(header[3 : len(header)-1]) {
			m.params = append(m.params, param{words[0].Text, sqltext.Text(statement, words[1:])})
		}
		read = append(read, m)
	}
	return read
}

// parseExpressions takes no query's context, since its outcome is kept for all.
func parseExpressions(texts []string) ([]sqltree.Item, error) {
	ctx := context.Background()
	k, err := kernel.Open(ctx, kernel.Options{Threads: 1})
	if err != nil {
		return nil, err
	}
	defer k.Close()
	syntax, err := k.Parse(ctx, "SELECT "+strings.Join(texts, ","))
	if err != nil {
		return nil, err
	}
	query, err := sqltree.Decode(syntax)
	if err != nil {
		return nil, err
	}
	return query.Body.(*sqltree.Select).Items, nil
}

// Signatures lists the ways to call one of Presto's functions, such as "trail(s, n)".
// It is nil for a name that is only the kernel's.
func Signatures(name string) (signatures []string) {
	for _, m := range macros()[name] {
		signatures = append(signatures, m.signature())
	}
	return signatures
}

func formFor(name string, arguments int) *macro {
	forms := macros()[name]
	if i := slices.IndexFunc(forms, func(m *macro) bool { return len(m.params) == arguments }); i >= 0 {
		return forms[i]
	}
	return nil
}
