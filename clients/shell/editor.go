package shell

import (
	"context"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"golang.org/x/term"

	"github.com/roost-sql/roost/internal/sqltext"
)

// An editor reads entries at the terminal: whole statements, of any number of lines, or one of the shell's commands.
type editor struct{ *readline.Shell }

func newEditor(past *history, complete func(before, after string) (word string, candidates []string)) editor {
	e := editor{readline.NewShell(inputrc.WithApp("roost"))}
	for name, value := range map[string]bool{
		// Letters beyond ASCII are text, and not keys pressed with Alt.
		"convert-meta": false, "input-meta": true, "output-meta": true,
		// A pasted tab is text too.
		"enable-bracketed-paste": true,
		// The answer to a probe can swallow keys that were typed ahead.
		"cursor-position-probe":        false,
		"completion-ignore-case":       true,
		"menu-complete-display-prefix": true,
	} {
		_ = e.Config.Set(name, value) // it never fails
	}
	// The library's own keeps only the first rune of an accented letter or an emoji, and steps too far past a wide one.
	e.Keymap.Register(map[string]func(){"self-insert": func() {
		e.History.SkipSave()
		e.Cursor().InsertAt(e.Keys.Caller()...)
	}})
	e.Prompt.Primary(func() string { return "roost> " })
	e.History.Add("history", past)
	e.AcceptMultiline = func(entry []rune) bool {
		_, rest := sqltext.Statements(string(entry))
		return rest == "" || isCommand(string(entry))
	}
	e.Completer = func(line []rune, cursor int) readline.Completions {
		before := string(line[:cursor])
		word, candidates := complete(before, string(line[cursor:]))
		return e.offer(before, word, candidates)
	}
	return e
}

// offer suits the library, which replaces all since the last space, and only with what begins the same.
func (e editor) offer(before, word string, candidates []string) readline.Completions {
	start := len(before) - len(word)
	lead := before[strings.LastIndexAny(before[:start], " \t\n")+1 : start]
	if word != "" && word[0] != '"' && len(candidates) > 0 && !slices.ContainsFunc(candidates, func(c string) bool { return c[0] != '"' }) {
		e.Line().Insert(utf8.RuneCountInString(before[:start]), '"')
		e.Cursor().Inc()
		word = `"` + word
	}
	values := make([]readline.Completion, len(candidates))
	for i, candidate := range candidates {
		values[i] = readline.Completion{Value: lead + candidate, Display: candidate}
	}
	offered := readline.CompleteRaw(values)
	offered.PREFIX = lead + word
	return offered
}

// read puts the terminal back as it was, even if ctx ends first.
func (e editor) read(ctx context.Context) (string, error) {
	before, err := term.GetState(int(os.Stdin.Fd()))
	if err != nil {
		return "", err
	}
	defer term.Restore(int(os.Stdin.Fd()), before) //nolint:errcheck // nothing more could be done
	return await(ctx, e.Readline)
}
