package format

import (
	"bytes"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// isControl includes the marks that make a terminal show text in another order.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
}

// Printable keeps text from breaking its line, or speaking to the terminal.
func Printable(s string) string {
	if !strings.ContainsFunc(s, isControl) {
		return s
	}
	var escaped strings.Builder
	for _, r := range s {
		if isControl(r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// PrintableLines is Printable for text that may have several lines.
func PrintableLines(s string) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Printable(line)
	}
	return strings.Join(lines, "\n")
}

// A Terminal escapes what is written to it. It passes on whole lines, so that no character is seen in halves.
type Terminal struct {
	Out     io.Writer
	pending []byte
}

func (t *Terminal) Write(p []byte) (int, error) {
	t.pending = append(t.pending, p...)
	end := bytes.LastIndexByte(p, '\n')
	if end < 0 {
		return len(p), nil
	}
	lines := t.pending[:len(t.pending)-len(p)+end+1]
	_, err := io.WriteString(t.Out, PrintableLines(string(lines)))
	t.pending = append(t.pending[:0], p[end+1:]...)
	return len(p), err
}
