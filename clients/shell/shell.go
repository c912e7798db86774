// Package shell runs statements for a person at a terminal, or for a script.
package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/roost-sql/roost/clients"
)

// A Shell prints the results of statements.
type Shell struct {
	Client *clients.Client
	Out    io.Writer
	// Prompts, if set, gets prompts and errors, and an error does not end Run.
	Prompts io.Writer
}

// Execute runs one statement.
func (s Shell) Execute(ctx context.Context, sql string) error {
	t := &table{out: bufio.NewWriter(s.Out)}
	err := s.Client.Query(ctx, sql, t)
	return errors.Join(err, t.end(err == nil))
}

// Run runs the statements of a stream. Each ends with a semicolon at the end of a line.
func (s Shell) Run(ctx context.Context, in io.Reader) error {
	lines := bufio.NewReader(in)
	var statement strings.Builder
	for ctx.Err() == nil {
		if s.Prompts != nil {
			fmt.Fprint(s.Prompts, map[bool]string{true: "roost> ", false: "   ... "}[statement.Len() == 0])
		}
		line, readErr := lines.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		statement.WriteString(line)
		if readErr == nil && !strings.HasSuffix(strings.TrimSpace(line), ";") {
			continue
		}
		if strings.Trim(statement.String(), "; \t\r\n") != "" {
			if err := s.Execute(ctx, statement.String()); err != nil && s.Prompts == nil {
				return err
			} else if err != nil {
				fmt.Fprintln(s.Prompts, "error:", err)
			}
		}
		if statement.Reset(); readErr != nil {
			return nil
		}
	}
	return context.Cause(ctx)
}
