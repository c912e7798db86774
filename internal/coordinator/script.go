package coordinator

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqlwrite"
)

const maxScriptStatements = 50_000

// splitScript returns nil for a text that is not several statements.
func splitScript(sql string) (script []string) {
	if !strings.Contains(sql, ";") || len(sql) > kernel.MaxStatementBytes {
		return nil
	}
	script, rest := sqltext.Statements(sql + "\n;")
	if rest != "" { // a quote is open, as the parser will say
		script = append(script, strings.TrimSuffix(rest, "\n;"))
	}
	if len(script) < 2 {
		return nil
	}
	return script
}

func inScript(i int, script []string, err error) error {
	return fmt.Errorf("statement %d of %d: %w", i+1, len(script), err)
}

// checkScript parses every statement, so that a slip in the last keeps the first from running.
func (c *Coordinator) checkScript(ctx context.Context, script []string) error {
	if len(script) > maxScriptStatements {
		return fault.User.Errorf("the script has more than %d statements", maxScriptStatements)
	}
	for i, sql := range script {
		s, err := c.parse(ctx, Statement{Text: sql})
		if err == nil && len(s.parameters) > 0 {
			err = fault.User.Errorf("a script cannot have parameters; send this statement by itself")
		}
		if err != nil {
			return inScript(i, script, err)
		}
	}
	return nil
}

// prepareScript does not bind the last statement, whose tables the others may create.
func (c *Coordinator) prepareScript(ctx context.Context, script []string) (*Prepared, error) {
	last, err := c.parse(ctx, Statement{Text: script[len(script)-1]})
	if err != nil {
		return nil, err
	}
	prepared := &Prepared{Parameters: arrow.NewSchema(nil, nil), Result: arrow.NewSchema(nil, nil), Update: last.write != nil && !sqlwrite.Returns(last.write)}
	if !prepared.Update {
		prepared.Result = unknownResult()
	}
	return prepared, nil
}

// executeScript returns the last statement's result. It rolls back a transaction that it has
// begun if a statement fails, or else the session's later statements would be in that unawares.
func (c *Coordinator) executeScript(ctx context.Context, request Request, script []string) (result *Result, err error) {
	if len(request.Values) > 0 || request.Batch != nil {
		return nil, fault.User.Errorf("a script has no parameters, but values were bound")
	}
	session, began := request.Session, false
	if session.ID == "" {
		session.ID = rand.Text()
	}
	defer func() {
		if began && (err != nil || request.Session.ID == "") && c.transactions.find(session) != nil {
			_ = c.EndTransaction(context.WithoutCancel(ctx), session, false) // rolling back cannot fail
			if err == nil {
				c.abandon(result)
				result, err = nil, fmt.Errorf("the script left a transaction open, which was rolled back: %w", errNoSession)
			}
		}
	}()
	for i, sql := range script {
		one := Request{Session: session, Statement: Statement{Text: sql}, OneEndpoint: request.OneEndpoint, NoCache: request.NoCache, ForEffect: true, inScript: true}
		wasOpen := c.transactions.find(session) != nil
		if i == len(script)-1 {
			// An error among a query's rows would come too late to end the transaction.
			if s, _ := c.parse(ctx, one.Statement); began && wasOpen && !request.ForEffect && s != nil && s.write == nil && s.command == nil {
				if _, err = c.executeOne(ctx, one); err != nil {
					return nil, inScript(i, script, err)
				}
			}
			one.ForEffect, one.KnownETags = request.ForEffect, request.KnownETags
		}
		if result, err = c.executeOne(ctx, one); err != nil {
			return nil, inScript(i, script, err)
		} else if result.Session != nil {
			session = *result.Session
		}
		began = began || !wasOpen && c.transactions.find(session) != nil
	}
	if result.Session = nil; session.Version != request.Session.Version {
		result.Session = new(session)
		result.Session.ID = request.Session.ID
	}
	return result, nil
}
