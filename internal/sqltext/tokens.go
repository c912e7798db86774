package sqltext

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// A Token is a word, a number, a quoted string or name, or one other character.
type Token struct {
	Offset int
	Text   string
}

// Is reports whether the token is this word, in any case, or this character.
func (t Token) Is(text string) bool { return strings.EqualFold(t.Text, text) }

// Name is the identifier that the token is, or "".
func (t Token) Name() string {
	if quoted, ok := strings.CutPrefix(t.Text, `"`); ok && strings.Count(t.Text, `"`)%2 == 0 {
		return strings.ReplaceAll(strings.TrimSuffix(quoted, `"`), `""`, `"`)
	} else if t.Text == "" || !isLetter(t.Text[0]) || strings.Contains(t.Text, "'") {
		return ""
	}
	return t.Text
}

// Nesting is 1 for an opening bracket, -1 for a closing one, and otherwise 0.
func (t Token) Nesting() int {
	switch t.Text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// Text returns the part of sql that some of its tokens span.
func Text(sql string, tokens []Token) string {
	if len(tokens) == 0 {
		return ""
	}
	last := tokens[len(tokens)-1]
	return sql[tokens[0].Offset : last.Offset+len(last.Text)]
}

// Split cuts tokens at the commas that are outside brackets.
func Split(tokens []Token) (parts [][]Token) {
	start, depth := 0, 0
	for i, token := range tokens {
		if depth += token.Nesting(); depth == 0 && token.Is(",") {
			parts, start = append(parts, tokens[start:i]), i+1
		}
	}
	if start < len(tokens) {
		parts = append(parts, tokens[start:])
	}
	return parts
}

// Tokens splits SQL where the kernel would, and leaves out space and comments.
// It takes linear time on any text. The kernel's own sql_tokenize cannot guard
// its parser: twenty unclosed brackets keep it busy for minutes.
func Tokens(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for offset := 0; offset < len(sql); {
			length, isToken := next(sql[offset:])
			if isToken && !yield(Token{offset, sql[offset : offset+length]}) {
				return
			}
			offset += length
		}
	}
}

// next measures what s begins with. A quote or comment that is not closed takes the rest.
func next(s string) (length int, isToken bool) {
	switch c := s[0]; {
	case c <= ' ':
		return 1, false
	case wideSpace(s) > 0:
		return wideSpace(s), false
	case strings.HasPrefix(s, "--"):
		return span(s, 0, func(c byte) bool { return c != '\n' && c != '\r' }), false
	case strings.HasPrefix(s, "/*"):
		return commentLength(s), false
	case c == '\'' || c == '"':
		return quotedLength(s, false), true
	case (c == 'e' || c == 'E') && strings.HasPrefix(s[1:], "'"):
		return 1 + quotedLength(s[1:], true), true
	case isDigit(c):
		return span(s, 0, func(c byte) bool { return isDigit(c) || c == '.' }), true
	case isLetter(c):
		for length < len(s) && (isLetter(s[length]) || isDigit(s[length]) || s[length] == '$') && wideSpace(s[length:]) == 0 {
			length++
		}
		return length, true
	case c == '$':
		return dollarLength(s), true
	}
	return 1, true
}

// wideSpace measures a space beyond ASCII, which the kernel also takes for a space.
func wideSpace(s string) int {
	switch r, size := utf8.DecodeRuneInString(s); r {
	case 0xA0, 0x202F, 0x205F, 0x2060, 0x3000, 0xFEFF:
		return size
	default:
		if 0x2000 <= r && r <= 0x200F {
			return size
		}
	}
	return 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= 0x80 }

// span returns the end of the run of matching bytes that begins at start.
func span(s string, start int, matches func(byte) bool) int {
	for start < len(s) && matches(s[start]) {
		start++
	}
	return start
}

func commentLength(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return i + 1
			}
		}
	}
	return len(s)
}

func quotedLength(s string, backslashEscapes bool) int {
	for i := 1; i < len(s); i++ {
		switch {
		case backslashEscapes && s[i] == '\\', s[i] == s[0] && strings.HasPrefix(s[i+1:], s[:1]):
			i++
		case s[i] == s[0]:
			return i + 1
		}
	}
	return len(s)
}

// dollarLength measures $tag$...$tag$, or else a parameter.
func dollarLength(s string) int {
	if len(s) > 1 && isDigit(s[1]) {
		return span(s, 1, isDigit)
	}
	end := span(s, 1, func(c byte) bool { return isLetter(c) || isDigit(c) })
	if end == len(s) || s[end] != '$' {
		return end
	}
	tag := s[:end+1]
	if body := strings.Index(s[len(tag):], tag); body >= 0 {
		return body + 2*len(tag)
	}
	return len(s)
}

// Statements returns the statements that a semicolon ends in a script, and the
// rest of it. The rest is empty if it is only space and finished comments.
func Statements(script string) (statements []string, rest string) {
	start, begun := 0, false
	// The added word is lost in a quote or comment that is still open.
	const probe = "\nprobe"
	for token := range Tokens(script + probe) {
		switch {
		case token.Offset > len(script) && !begun:
			return statements, ""
		case token.Is(";"):
			if begun {
				statements = append(statements, script[start:token.Offset])
			}
			start, begun = token.Offset+1, false
		default:
			begun = true
		}
	}
	return statements, script[start:]
}
