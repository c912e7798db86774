package kernel

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltext"
)

// The kernel's parser works outside its memory limit, cannot be interrupted,
// and overflows the stack on deep nesting. These limits keep it to a few
// seconds and a few hundred megabytes.
const (
	MaxStatementBytes = 4 << 20
	MaxTokens         = 50_000
	MaxNesting        = 100
)

// CheckLimits must pass before the parser sees a user's text.
func CheckLimits(sql string) error {
	switch {
	case len(sql) > MaxStatementBytes:
		return fault.User.Errorf("the statement is longer than %d MiB", MaxStatementBytes>>20)
	case !utf8.ValidString(sql):
		return fault.User.Errorf("the statement is not valid UTF-8")
	case strings.Contains(sql, "\x00"):
		return fault.User.Errorf("the statement holds a NUL character")
	}
	var tokens []sqltext.Token
	for token := range sqltext.Tokens(sql) {
		if tokens = append(tokens, token); len(tokens) > MaxTokens {
			return fault.User.Errorf("the statement has more than %d tokens", MaxTokens)
		}
	}
	return cmp.Or(checkNesting(tokens), checkCaseCopies(tokens))
}

func checkNesting(tokens []sqltext.Token) error {
	depth := 0
	for _, token := range tokens {
		if depth = max(depth+token.Nesting(), 0); depth > MaxNesting {
			return fault.User.Errorf("the statement nests brackets more than %d deep", MaxNesting)
		}
	}
	return nil
}

// checkCaseCopies counts the tokens that the parser will copy. It repeats the x
// of CASE x WHEN for each branch, which is exponential when x is such a CASE.
func checkCaseCopies(tokens []sqltext.Token) error {
	type openCase struct{ start, operand int } // operand is -1 until the first WHEN
	var open []openCase
	size, copied := 0, 0
	for _, token := range tokens {
		const bytesPerNode = 64
		size += 1 + len(token.Text)/bytesPerNode
		switch top := len(open) - 1; {
		case token.Is("CASE"):
			open = append(open, openCase{size, -1})
		case top < 0:
		case token.Is("END"):
			open = open[:top]
		case !token.Is("WHEN"):
		case open[top].operand < 0:
			open[top].operand = size - open[top].start - 1
		default:
			size, copied = size+open[top].operand, copied+open[top].operand
		}
		if copied > MaxTokens {
			return fault.User.Errorf("repeating CASE operands for each WHEN adds more than %d tokens; write CASE WHEN x = ... instead", MaxTokens)
		}
	}
	return nil
}
