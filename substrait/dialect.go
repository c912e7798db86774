package substrait

import (
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
)

// A dialect is where a producer means something other than the specification
// says, or something that the specification leaves open.
type dialect struct {
	// projectDropsInput is from before the producer wrote emit.
	projectDropsInput bool
	// missingCountIsZero is from before a fetch could tell the two apart.
	missingCountIsZero bool
	// mistypesPredicates declares a comparison with the type of its operands.
	mistypesPredicates bool
	// nominalDecimals declares a product with the type of a factor, and does not mean it to be rounded.
	nominalDecimals bool
	// groupingBits has, after the keys of grouping sets, a bit for each key that a row's set lacks.
	groupingBits bool
	// markIsExists never makes a mark NULL.
	markIsExists bool
	// castTruncates drops the fraction in a cast to an integer.
	castTruncates bool
	// substringFromZero numbers characters from 0.
	substringFromZero bool
	// replacesFirst has regexp_replace change one match, not all.
	replacesFirst bool
	// dollarGroups lets a replacement name a group as $1 or ${1}.
	dollarGroups bool
	// likeEscape is the escape character of a pattern that names none.
	likeEscape string
	// options are what a call means where it sets none.
	options map[string]string
	// functions are those that go by the name of another.
	functions map[string]string
}

var skippingNulls = map[string]string{"greatest": "greatest_skip_null", "least": "least_skip_null"}

func dialectOf(version *pb.Version, hasCommon bool) (d dialect) {
	switch producer := strings.ToLower(version.GetProducer()); {
	case strings.HasPrefix(producer, "datafusion"):
		d = dialect{
			projectDropsInput: !hasCommon, groupingBits: true, markIsExists: true, castTruncates: true, replacesFirst: true, dollarGroups: true, likeEscape: `\`,
			options:   map[string]string{"null_handling": "IGNORE_NULLS", "negative_start": "LEFT_OF_BEGINNING"},
			functions: skippingNulls,
		}
	case strings.HasPrefix(producer, "duckdb"):
		d = dialect{
			projectDropsInput: !hasCommon, mistypesPredicates: true, replacesFirst: true,
			options:   map[string]string{"null_handling": "IGNORE_NULLS"},
			functions: skippingNulls,
		}
	case strings.HasPrefix(producer, "ibis"):
		d = dialect{nominalDecimals: true, substringFromZero: true}
	}
	const countBecameOptional = 63
	d.missingCountIsZero = version.GetMajorNumber() == 0 && version.GetMinorNumber() > 0 && version.GetMinorNumber() < countBecameOptional
	return d
}
