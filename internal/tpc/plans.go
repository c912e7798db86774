package tpc

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// A Plan is a Substrait plan with the SQL that it was made from.
type Plan struct {
	Name, SQL string
	// A line has the plan in protobuf's JSON form, or else in its binary one.
	JSON   json.RawMessage `json:"plan"`
	Binary []byte
	// Tables says which data each table of the SQL holds.
	Tables map[string]string
}

var tablePlaceholder = regexp.MustCompile(`'\{(\w+)\}'|'(t)'`)

// ReadPlans reads a file with a Plan on each line, whose SQL may write a table as '{name}'.
func ReadPlans(path string) (plans []Plan, err error) {
	content, err := os.ReadFile(path)
	for line := range bytes.Lines(content) {
		var p Plan
		if err := json.Unmarshal(line, &p); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		p.SQL = strings.TrimRight(tablePlaceholder.ReplaceAllString(p.SQL, "$1$2"), "; \n")
		plans = append(plans, p)
	}
	return plans, err
}

// Encoded returns the plan in whichever form it has.
func (p Plan) Encoded() []byte { return slices.Concat(p.Binary, p.JSON) }

// Produce has a real producer make plans of TPC-H on a lake, by way of the
// script of the Python tests. file is where it leaves them.
func Produce(ctx context.Context, python, script, producer, lake, file string) ([]Plan, error) {
	queries, err := H.Queries(ctx)
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(queries)
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, python, "-B", script, producer, lake, file)
	command.Stdin = bytes.NewReader(input)
	if out, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return ReadPlans(file)
}
