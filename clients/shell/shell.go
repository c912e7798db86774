// Package shell runs statements for a person at a terminal, or for a script.
package shell

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Shell prints the results of statements.
type Shell struct {
	Client *clients.Client
	Out    io.Writer
	// Prompts, if set, gets prompts and errors, and an error does not end Run.
	Prompts io.Writer
}

func (s Shell) show(query func(clients.Sink) error) error {
	t := &table{out: bufio.NewWriter(s.Out)}
	err := query(t)
	return errors.Join(err, t.end(err == nil))
}

func (s Shell) execute(ctx context.Context, sql string) error {
	return s.show(func(sink clients.Sink) error { return s.Client.Query(ctx, sql, sink) })
}

// RunPlan runs a Substrait plan or, given a command such as "EXPLAIN", that command on the plan.
func (s Shell) RunPlan(ctx context.Context, plan []byte, command string) error {
	if command != "" {
		return s.execute(ctx, command+" SUBSTRAIT "+sqltext.String(base64.StdEncoding.EncodeToString(plan)))
	}
	return s.show(func(sink clients.Sink) error { return s.Client.QuerySubstrait(ctx, plan, sink) })
}

// Run runs the statements of a stream, each as soon as its semicolon is read.
func (s Shell) Run(ctx context.Context, in io.Reader) error {
	lines := bufio.NewReader(in)
	var pending strings.Builder
	for ctx.Err() == nil {
		if s.Prompts != nil {
			fmt.Fprint(s.Prompts, map[bool]string{true: "roost> ", false: "   ... "}[pending.Len() == 0])
		}
		line, readErr := lines.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		begun := pending.Len() > 0
		if pending.WriteString(line); begun && readErr == nil && !strings.Contains(line, ";") {
			continue
		}
		statements, rest := sqltext.Statements(pending.String())
		pending.Reset()
		if pending.WriteString(rest); readErr != nil && rest != "" {
			statements = append(statements, rest)
		}
		for _, statement := range statements {
			if err := s.execute(ctx, statement); err != nil && s.Prompts == nil {
				return err
			} else if err != nil {
				fmt.Fprintln(s.Prompts, "error:", err)
			}
		}
		if readErr != nil {
			return nil
		}
	}
	return context.Cause(ctx)
}
