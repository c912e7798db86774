package substrait_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/roost-sql/roost/substrait"
)

func TestDocsListEveryFunction(t *testing.T) {
	page, err := os.ReadFile("../docs/substrait.md")
	if err != nil {
		t.Fatal(err)
	}
	scalar, aggregate, windowed := substrait.Functions()
	for heading, want := range map[string][]string{"**Scalar:**": scalar, "**Aggregate, also over a window:**": aggregate, "**Window:**": windowed} {
		_, rest, _ := strings.Cut(string(page), heading)
		paragraph, _, _ := strings.Cut(rest, "\n\n")
		if got := strings.Fields(strings.ReplaceAll(paragraph, "`", "")); !slices.Equal(got, want) {
			t.Errorf("%s should be followed by\n%s", heading, strings.Join(want, " "))
		}
	}
}
