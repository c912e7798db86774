package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// CanAsk reports whether a person would see a question.
func CanAsk() bool { return isTerminal(os.Stderr) }

// AskPassword reads from the terminal itself, since standard input may be a script.
func AskPassword(ctx context.Context, user string) (string, error) {
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return "", fmt.Errorf("asking for the password (ROOST_PASSWORD can give it): %w", err)
	}
	defer terminal.Close()
	// Echo goes off before the question shows, or a quick answer would show too.
	before, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(terminal.Fd()), before) //nolint:errcheck // nothing more could be done
	password, err := await(ctx, func() (string, error) {
		screen := struct {
			io.Reader
			io.Writer
		}{terminal, os.Stderr}
		return term.NewTerminal(screen, "").ReadPassword("Password for " + user + ": ")
	})
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D
		fmt.Fprint(os.Stderr, "\r\n")
		return "", errors.New("no password was given")
	}
	return password, err
}
