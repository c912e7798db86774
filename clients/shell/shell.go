// Package shell runs statements for a person at a terminal, or for a script.
package shell

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/dustin/go-humanize/english"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A Shell writes results to standard output or a file, and all else to standard error.
type Shell struct {
	Client *clients.Client
	// Format defaults to what Output's extension names, and then to a table.
	Format format.Format
	// Output is the file for results, if they are not to be printed.
	Output string
	// Timing reports each statement's time and cache status, as Interact always does.
	Timing bool
}

// RunPlan runs a Substrait plan or, given a command such as "EXPLAIN", that command on the plan.
func (s Shell) RunPlan(ctx context.Context, plan []byte, command string) error {
	request := clients.Request{Plan: plan}
	if command != "" {
		request = clients.Request{SQL: command + " SUBSTRAIT " + sqltext.String(base64.StdEncoding.EncodeToString(plan))}
	}
	return s.writing(func(to *destination) error { return s.execute(ctx, request, to) })
}

// Run runs the statements of a stream, each as soon as its semicolon is read, until one fails.
func (s Shell) Run(ctx context.Context, in io.Reader) error {
	return s.writing(func(to *destination) error {
		lines := bufio.NewReader(in)
		var pending string
		for ended := false; !ended; {
			more, err := await(ctx, func() (string, error) { return readToSemicolon(lines) })
			if ended = errors.Is(err, io.EOF); err != nil && !ended {
				return err
			}
			var statements []string
			if statements, pending = sqltext.Statements(pending + more); ended && pending != "" {
				statements = append(statements, pending)
			}
			for _, statement := range statements {
				if err := s.execute(ctx, clients.Request{SQL: statement}, to); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// readToSemicolon reads whole lines, up to one that may end a statement.
func readToSemicolon(lines *bufio.Reader) (string, error) {
	var text strings.Builder
	for {
		line, err := lines.ReadString('\n')
		if text.WriteString(line); err != nil || strings.Contains(line, ";") {
			return text.String(), err
		}
	}
}

func (s Shell) execute(ctx context.Context, request clients.Request, to *destination) error {
	line := &progressLine{began: time.Now()}
	request.Progress = line.bar
	result, err := s.Client.Run(ctx, request)
	if line.erase(); err != nil {
		return err
	}
	defer result.Release()
	var rows array.RecordReader = result
	if s.Output != "" && !to.terminal {
		rows = &countedRows{RecordReader: result, line: line}
	}
	// The count of a USE or an INSERT would spoil the data around it.
	if result.Changed < 0 || to.format == format.Table {
		err = to.write(rows)
	}
	if line.erase(); err != nil || !s.Timing {
		return err
	}
	status := "cache " + result.Cache
	if result.Changed >= 0 {
		status = english.Plural(int(result.Changed), "row", "") + " changed"
	}
	fmt.Fprintf(os.Stderr, "%.3f s, %s\n", time.Since(line.began).Seconds(), status)
	return nil
}

// await lets ctx end the wait for input. A read cannot be interrupted, so it is then left behind.
func await(ctx context.Context, read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}
