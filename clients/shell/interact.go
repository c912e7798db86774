package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/reeflective/readline"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
)

const help = `End a statement with a semicolon. Tab completes, Ctrl-R searches the history, and Ctrl-C cancels.
  \format NAME   show results as table, csv, json or parquet
  \output FILE   write the next result to FILE, in the format of its extension
  \help          show this
  \quit          leave, as does Ctrl-D
`

// CanInteract reports whether both the keyboard and the screen are a terminal's.
func CanInteract() bool { return isTerminal(os.Stdin) && isTerminal(os.Stdout) }

// Interact runs what a person enters until they leave. It takes SIGINT over from the
// rest of the process, to cancel statements. An empty historyFile keeps no history.
func (s Shell) Interact(ctx context.Context, historyFile string) error {
	signal.Reset(os.Interrupt)
	// While this channel is registered, a Ctrl-C between two statements does nothing.
	between := make(chan os.Signal, 1)
	signal.Notify(between, os.Interrupt)
	defer signal.Stop(between)

	past := &history{}
	if historyFile != "" {
		if err := past.load(historyFile); err != nil {
			report(fmt.Errorf("the history will not be saved: %w", err))
		}
	}
	names := &completer{client: s.Client}
	e := newEditor(past, func(before, after string) (string, []string) { return names.complete(ctx, before, after) })
	fmt.Fprintln(os.Stderr, `Type \help for help.`)
	for s.Timing = true; ; names.forget() {
		entry, err := e.read(ctx)
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			continue
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case isCommand(entry):
			err = s.obey(entry)
		case strings.TrimSpace(entry) != "":
			err = s.runEntry(ctx, entry)
			s.Output = ""
		}
		if errors.Is(err, errQuit) {
			return nil
		} else if err != nil {
			report(err)
		}
	}
}

func (s Shell) runEntry(ctx context.Context, entry string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if named := format.OfFile(s.Output); named != "" {
		s.Format = named
	}
	err := s.Run(ctx, strings.NewReader(entry))
	if err != nil && ctx.Err() != nil && !errors.Is(err, clients.ErrTooLate) {
		fmt.Fprintln(os.Stderr, "\nCancelled.")
		return nil
	}
	return err
}

func report(err error) { fmt.Fprintln(os.Stderr, "error:", format.PrintableLines(err.Error())) }

func splitCommand(entry string) (name, argument string) {
	name, argument, _ = strings.Cut(strings.TrimSuffix(strings.TrimSpace(entry), ";"), " ")
	return strings.ToLower(name), strings.TrimSpace(argument)
}

func isCommand(entry string) bool {
	name, argument := splitCommand(entry)
	return strings.HasPrefix(name, `\`) || argument == "" && (name == "help" || name == "quit" || name == "exit")
}

var errQuit = errors.New("the user has left")

func (s *Shell) obey(entry string) error {
	switch name, argument := splitCommand(entry); strings.TrimPrefix(name, `\`) {
	case "quit", "q", "exit":
		return errQuit
	case "help", "?":
		fmt.Fprint(os.Stderr, help)
	case "format":
		return s.Format.Set(argument)
	case "output":
		s.Output = argument
	default:
		return fmt.Errorf(`there is no command %s; \help lists them`, name)
	}
	return nil
}
