package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/fault"
)

// The kernel's parser works outside its memory limit, cannot be interrupted,
// and overflows the stack on deep nesting. These limits keep it to a few
// seconds and a few hundred megabytes.
const (
	MaxStatementBytes = 4 << 20
	MaxTokens         = 50_000
	MaxNesting        = 100
)

// ErrNotQuery reports a well-formed statement that is not shaped like a SELECT.
var ErrNotQuery = errors.New("not a query")

// A Token is a word, literal or operator, with its byte offset in the statement.
type Token struct {
	Offset int
	Text   string
}

// Tokens splits a statement as the parser would, without comments. It refuses
// one that exceeds the limits above.
func (k *Kernel) Tokens(ctx context.Context, sql string) ([]Token, error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	rows, err := k.Rows(ctx, Settings{},
		"SELECT #1, #3 FROM sql_tokenize($1) WHERE #2 <> 'COMMENT' LIMIT "+strconv.Itoa(MaxTokens+1), sql)
	if err != nil {
		return nil, err
	}
	if len(rows) > MaxTokens {
		return nil, fault.User.Errorf("the statement has more than %d tokens", MaxTokens)
	}
	tokens := make([]Token, len(rows))
	for i, row := range rows {
		tokens[i].Text = row[1]
		if tokens[i].Offset, err = strconv.Atoi(row[0]); err != nil {
			return nil, err
		}
	}
	return tokens, errors.Join(checkNesting(tokens), checkCaseCopies(tokens))
}

func checkNesting(tokens []Token) error {
	depth := 0
	for _, token := range tokens {
		switch token.Text {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth = max(depth-1, 0)
		}
		if depth > MaxNesting {
			return fault.User.Errorf("the statement nests brackets more than %d deep", MaxNesting)
		}
	}
	return nil
}

// checkCaseCopies counts the tokens that the parser will copy. It repeats the x
// of CASE x WHEN for each branch, which is exponential when x is such a CASE.
func checkCaseCopies(tokens []Token) error {
	type openCase struct{ start, operand int } // operand is -1 until the first WHEN
	var open []openCase
	size := 0
	for _, token := range tokens {
		size++
		switch top := len(open) - 1; {
		case strings.EqualFold(token.Text, "CASE"):
			open = append(open, openCase{size, -1})
		case top < 0:
		case strings.EqualFold(token.Text, "END"):
			open = open[:top]
		case !strings.EqualFold(token.Text, "WHEN"):
		case open[top].operand < 0:
			open[top].operand = size - open[top].start - 1
		default:
			size += open[top].operand
		}
		if size > 2*MaxTokens {
			return fault.User.Errorf("the statement has more than %d tokens once CASE operands are repeated for each WHEN", 2*MaxTokens)
		}
	}
	return nil
}

// mayBreakLimits is false for most statements, which spares tokenizing them.
func mayBreakLimits(sql string) bool {
	brackets := strings.Count(sql, "(") + strings.Count(sql, "[") + strings.Count(sql, "{")
	return len(sql) > MaxTokens || brackets > MaxNesting || caseWithOperand.MatchString(sql)
}

var caseWithOperand = regexp.MustCompile(`(?i)case\s*([^w\s]|w[^h]|wh[^e]|whe[^n]|when\S)`)

func checkText(sql string) error {
	switch {
	case len(sql) > MaxStatementBytes:
		return fault.User.Errorf("the statement is longer than %d MiB", MaxStatementBytes>>20)
	case !utf8.ValidString(sql):
		return fault.User.Errorf("the statement is not valid UTF-8")
	case strings.Contains(sql, "\x00"):
		return fault.User.Errorf("the statement holds a NUL character")
	}
	return nil
}

// Parse returns the kernel's syntax tree of sql, as JSON for sqltree.Decode.
func (k *Kernel) Parse(ctx context.Context, sql string) ([]byte, error) {
	err := checkText(sql)
	if err == nil && mayBreakLimits(sql) {
		_, err = k.Tokens(ctx, sql)
	}
	if err != nil {
		return nil, err
	}
	tree, err := k.text(ctx, Settings{}, "SELECT json_serialize_sql($1::VARCHAR, skip_null := true)", sql)
	if err != nil {
		return nil, err
	}
	if failure, failed := decodeFailure(tree); failed {
		return nil, failure.syntaxError(sql)
	}
	return []byte(tree), nil
}

// ColumnName returns the name that the kernel gives to the column that an
// expression with no alias computes.
func (k *Kernel) ColumnName(ctx context.Context, expression string) (string, error) {
	const prefix = "SELECT "
	sql, err := k.text(ctx, Settings{}, "SELECT json_deserialize_sql(json_serialize_sql($1::VARCHAR))", prefix+expression)
	return strings.TrimPrefix(sql, prefix), err
}

// A failure is what the json_serialize functions return in place of raising an error.
type failure struct {
	Type     string `json:"error_type"`
	Message  string `json:"error_message"`
	Position string `json:"position"`
}

func decodeFailure(reply string) (f failure, failed bool) {
	failed = strings.HasPrefix(reply, `{"error":true`) && json.Unmarshal([]byte(reply), &f) == nil
	return f, failed
}

func (f failure) syntaxError(sql string) error {
	if strings.HasPrefix(f.Message, "Only SELECT statements") {
		return ErrNotQuery
	}
	offset, err := strconv.Atoi(f.Position)
	if err != nil || offset < 0 || offset > len(sql) {
		return fault.User.Errorf("Parser Error: %s", f.Message)
	}
	before := sql[:offset]
	line := 1 + strings.Count(before, "\n")
	column := 1 + utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:])
	return fault.User.Errorf("Parser Error: %s (line %d, column %d)", f.Message, line, column)
}
