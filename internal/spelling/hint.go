// Package spelling suggests the name that a user probably meant.
package spelling

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Hint returns `; did you mean "x"?` for the known name nearest to name, or ""
// when none is near.
func Hint(name string, known []string) string {
	hint, nearest := "", min(1+len(name)/3, 4)
	for _, candidate := range known {
		if len(name) > len(candidate)+nearest {
			continue
		}
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < nearest {
			hint, nearest = fmt.Sprintf("; did you mean %q?", candidate), d
		}
	}
	return hint
}
