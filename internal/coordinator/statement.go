package coordinator

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/substrait"
)

// A Statement is what a client sends: SQL or, with Substrait, the bytes of a plan.
type Statement struct {
	Text      string
	Substrait bool
}

// A statement is checked text: a query, a command, a write or a script. It depends on no session
// and no table, so it is shared between all who send that text.
type statement struct {
	// query is the statement, or what a command is about.
	query      source
	parameters []string
	// mentioned has the names in query that may be those of tables as they are now.
	mentioned [][]string

	write  sqlwrite.Statement
	script []string

	command *command
	// A command about a table has its name as written, or the argument of a CALL.
	table    []string
	argument sqltree.Expr
	// filter, if set, picks among a command's rows.
	filter sqltree.Expr
	// aboutQuery is for a command such as EXPLAIN.
	aboutQuery bool
}

const treeBytesPerTextByte = 32

func (c *Coordinator) parse(ctx context.Context, text Statement) (*statement, error) {
	return c.parseBy(text, func(s *statement) error {
		if text.Substrait {
			return s.setPlan([]byte(text.Text))
		}
		return c.parseSQL(ctx, text.Text, s)
	})
}

// parseStored is for the query of a view or a default.
func (c *Coordinator) parseStored(ctx context.Context, sql string) (*statement, error) {
	return c.parseBy(Statement{Text: sql}, func(s *statement) error { return c.parseQueryOrPlan(ctx, sql, s) })
}

func (c *Coordinator) parseBy(text Statement, fill func(*statement) error) (*statement, error) {
	if known, ok := c.statements.Get(text); ok {
		return known, nil
	}
	s := new(statement)
	if err := fill(s); err != nil {
		return nil, err
	}
	if _, mayHavePassword := s.write.(*sqlwrite.Principal); !mayHavePassword && s.script == nil {
		c.statements.Put(text, s, treeBytesPerTextByte*int64(len(text.Text)))
	}
	return s, nil
}

func (s *statement) setTree(tree *sqltree.Query) error {
	s.query, s.parameters = fixed(tree), sqltree.Parameters(tree)
	sqltree.Inspect(tree, func(n sqltree.Node) bool {
		if table, ok := n.(*sqltree.Table); ok && table.At == nil {
			s.mentioned = append(s.mentioned, table.Path)
		}
		return true
	})
	return sqltree.Check(tree)
}

func (s *statement) setPlan(encoded []byte) error {
	plan, err := substrait.Decode(encoded)
	if err == nil {
		s.query, s.parameters, s.mentioned = plan.Query, plan.Parameters(), plan.Tables()
	}
	return err
}

func (c *Coordinator) parseSQL(ctx context.Context, sql string, s *statement) (err error) {
	if s.script = splitScript(sql); s.script != nil {
		err = c.checkScript(ctx, s.script)
	} else if rest, ok := afterWords(sql, "EXPLAIN"); ok {
		s.command = explainCommand
		if analyzed, ok := afterWords(rest, "ANALYZE"); ok {
			s.command, rest = explainAnalyzeCommand, analyzed
		}
		err = c.parseSubject(ctx, rest, s)
	} else if rest, ok := afterWords(sql, "SHOW", "STATS", "FOR"); ok {
		s.command = showStatsCommand
		if _, isQuery := afterWords(rest, "("); isQuery {
			err = c.parseSubject(ctx, rest, s)
		} else {
			s.table, err = c.parseTableName(ctx, rest)
		}
	} else if rest, ok := afterWords(sql, "ANALYZE"); ok {
		s.command = analyzeCommand
		s.table, err = c.parseTableName(ctx, rest)
	} else if sqlwrite.Is(sql) {
		if err = kernel.CheckLimits(sql); err == nil {
			s.write, s.parameters, err = sqlwrite.Parse(sql, func(sql string) (*sqltree.Query, error) { return c.parseQuery(ctx, sql) })
		}
		if show, ok := s.write.(*sqlwrite.Show); ok {
			s.setShow(show)
		}
	} else if err = c.parseQueryOrPlan(ctx, sql, s); errors.Is(err, kernel.ErrNotQuery) {
		err = c.parseCall(ctx, sql, s)
	}
	return err
}

// parseQueryOrPlan also reads SUBSTRAIT '...', for clients that can send only SQL, and for EXPLAIN.
func (c *Coordinator) parseQueryOrPlan(ctx context.Context, sql string, s *statement) error {
	rest, isPlan := afterWords(sql, "SUBSTRAIT")
	if !isPlan {
		tree, err := c.parseQuery(ctx, sql)
		if err != nil {
			return err
		}
		return s.setTree(tree)
	}
	written, ok := sqltext.Unquote(strings.TrimRight(strings.TrimSpace(rest), "; \t\r\n"))
	if !ok {
		return fault.User.Errorf("one string must follow SUBSTRAIT, with a plan as JSON or in base64")
	}
	if encoded, err := base64.StdEncoding.DecodeString(written); err == nil {
		return s.setPlan(encoded)
	}
	return s.setPlan([]byte(written))
}

func (c *Coordinator) parseQuery(ctx context.Context, sql string) (*sqltree.Query, error) {
	syntax, err := c.kernel.Parse(ctx, sql)
	if err != nil && strings.Contains(strings.ToUpper(sql), "PIVOT") && kernel.CheckLimits(sql) == nil {
		if marked, markedErr := c.kernel.Parse(ctx, markOpenPivots(sql)); markedErr == nil {
			syntax, err = marked, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return sqltree.Decode(syntax)
}

// afterWords reports whether sql begins with these words, and returns it with
// spaces in their place, so that an error's line and column are the user's.
func afterWords(sql string, words ...string) (rest string, ok bool) {
	for token := range sqltext.Tokens(sql) {
		if !token.Is(words[0]) {
			break
		}
		end := token.Offset + len(token.Text)
		sql = sql[:token.Offset] + strings.Repeat(" ", len(token.Text)) + sql[end:]
		if words = words[1:]; len(words) == 0 {
			return sql, true
		}
	}
	return "", false
}

// parseSubject reads the query that a command is about.
func (c *Coordinator) parseSubject(ctx context.Context, sql string, s *statement) (err error) {
	s.aboutQuery = true
	if statements, _ := sqltext.Statements(sql + "\n;"); len(statements) == 0 {
		return errNoSubject
	}
	if err = c.parseQueryOrPlan(ctx, sql, s); errors.Is(err, kernel.ErrNotQuery) {
		return errNoSubject
	}
	return err
}

var errNoSubject = fault.User.Errorf("a query must follow, as in EXPLAIN SELECT count(*) FROM orders")

func (c *Coordinator) parseTableName(ctx context.Context, name string) ([]string, error) {
	if q, err := c.parseQuery(ctx, "TABLE "+name); err == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil {
		if block, ok := q.Body.(*sqltree.Select); ok {
			if from, ok := block.From.(*sqltree.Table); ok && from.At == nil {
				return from.Path, nil
			}
		}
	}
	return nil, fault.User.Errorf("the name of one table must follow, as in ANALYZE orders or SHOW STATS FOR orders")
}

// parseCall reads CALL p(x) as SELECT p(x), which is all the grammar it needs.
func (c *Coordinator) parseCall(ctx context.Context, sql string, s *statement) (err error) {
	tokens := slices.DeleteFunc(slices.Collect(sqltext.Tokens(sql)), func(t sqltext.Token) bool { return t.Is(";") })
	switch verb := strings.ToUpper(tokens[0].Text); verb {
	case "CALL":
	case "SELECT", "FROM", "PIVOT", "WITH", "(":
		return fault.User.Errorf("this kind of query is not supported; the IN of a PIVOT takes a list of values, and can be left out")
	default:
		return fault.User.Errorf("%s statements are not supported", verb)
	}
	tree, err := c.parseQuery(ctx, "SELECT"+sql[tokens[0].Offset+len("CALL"):])
	if err != nil {
		return err
	}
	s.parameters = sqltree.Parameters(tree)
	var call *sqltree.Call
	sqltree.Inspect(tree, func(n sqltree.Node) bool {
		if call == nil {
			call, _ = n.(*sqltree.Call)
		}
		return call == nil
	})
	if call == nil {
		return fault.User.Errorf("CALL needs a procedure, such as system.status()")
	}
	s.command, s.argument, err = findProcedure(call)
	return err
}
