package sqltree

import (
	_ "embed"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/roost-sql/roost/internal/sqltext"
)

//go:embed functions.txt
var functionList string

// A FunctionKind is a section of the allow-list.
type FunctionKind string

// The kinds of function.
const (
	ScalarFunction    FunctionKind = "[scalar]"
	AggregateFunction FunctionKind = "[aggregate]"
	WindowFunction    FunctionKind = "[window]"
	RelationFunction  FunctionKind = "[table]"
)

// allowed maps each kind's functions to how often they copy an argument.
var allowed = sync.OnceValue(func() map[FunctionKind]map[string]int {
	kinds := map[FunctionKind]map[string]int{}
	var section map[string]int
	for line := range strings.Lines(functionList) {
		switch line[0] {
		case '#':
		case '[':
			section = map[string]int{}
			kinds[FunctionKind(strings.TrimSpace(line))] = section
		default:
			for word := range strings.FieldsSeq(line) {
				name, suffix, _ := strings.Cut(word, "*")
				copies, _ := strconv.Atoi(suffix)
				section[name] = max(copies, 1)
			}
		}
	}
	return kinds
})

// Functions lists the allowed functions of a kind, in order.
func Functions(kind FunctionKind) []string { return slices.Sorted(maps.Keys(allowed()[kind])) }

// Name returns the function's name in lower case.
func (c *Call) Name() string { return sqltext.Fold(c.Path[len(c.Path)-1]) }

// Is reports whether the function is allowed, and of this kind.
func (c *Call) Is(kind FunctionKind) bool { return allowed()[kind][c.Name()] > 0 }

// Expands reports whether the function makes several rows of one, as unnest does.
func (c *Call) Expands() bool {
	return slices.Contains([]string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}, c.Name())
}
