package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/roost-sql/roost/internal/fault"
)

// ErrNotQuery reports a well-formed statement that is not shaped like a SELECT.
var ErrNotQuery = errors.New("not a query")

// Parse returns the kernel's syntax tree of sql, as JSON for sqltree.Decode.
func (k *Kernel) Parse(ctx context.Context, sql string) ([]byte, error) {
	if err := CheckLimits(sql); err != nil {
		return nil, err
	}
	tree, err := k.routine(ctx, Settings{}, "SELECT json_serialize_sql($1::VARCHAR, skip_null := true)", sql)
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
