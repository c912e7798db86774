package tpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
)

// A Plan is a Substrait plan with the SQL that it was made from.
type Plan struct {
	Name, SQL string
	// Plan is in protobuf's JSON form.
	Plan json.RawMessage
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
