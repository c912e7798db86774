package shell

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// historyEntries is how many are kept. The file is cut back when it has twice as many.
const historyEntries = 1000

// mayHoldPassword looks at the raw text, since a comment or a statement with a typing error can hold one too.
var mayHoldPassword = regexp.MustCompile(`(?is)password|\b(create|alter)\b.*\buser\b|://[^/\s]*:[^/\s]*@`)

// A history is the editor's, and appends to a file of one quoted entry to a line.
type history struct {
	path    string // "" keeps no file
	entries []string
}

// load makes the file private, and reads it.
func (h *history) load(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := openPrivate(path)
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	if err != nil {
		return err
	}
	lines := slices.Collect(strings.Lines(string(content)))
	recent := lines[max(len(lines)-historyEntries, 0):]
	for _, line := range recent {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.entries = append(h.entries, entry)
		}
	}
	if h.path = path; len(lines) < 2*historyEntries {
		return nil
	}
	return writeWhole(path, func(shorter *os.File) error {
		_, err := shorter.WriteString(strings.Join(recent, ""))
		return err
	})
}

func openPrivate(path string) (*os.File, error) {
	if found, err := os.Stat(path); err == nil && !found.Mode().IsRegular() {
		return nil, errors.New(path + " is not a regular file")
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Chmod(0o600); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Write keeps an entry with a password only until the shell ends.
func (h *history) Write(entry string) (int, error) {
	h.entries = append(h.entries, entry)
	if h.path == "" || mayHoldPassword.MatchString(entry) {
		return h.Len(), nil
	}
	// It is opened each time, as another shell may have replaced it.
	file, err := openPrivate(h.path)
	if err != nil {
		return h.Len(), err
	}
	_, err = file.WriteString(strconv.Quote(entry) + "\n")
	return h.Len(), cmp.Or(err, file.Close())
}

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= h.Len() {
		return "", errors.New("the history has no such entry")
	}
	return h.entries[i], nil
}

func (h *history) Len() int  { return len(h.entries) }
func (h *history) Dump() any { return h.entries }
