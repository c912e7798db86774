package predicate_test

import (
	"testing"

	"github.com/roost-sql/roost/internal/predicate"
)

func TestKeysAsTextAndOnALine(t *testing.T) {
	for _, c := range []struct {
		kernelType, text string
		key              predicate.Key
	}{
		{"INTEGER", "-7", predicate.Int(-7)},
		{"DECIMAL(9,2)", "-0.05", predicate.Int(-5)},
		{"DOUBLE", "-2.5", predicate.Float(-2.5)},
		{"DATE", "1969-12-31", predicate.Int(-1)},
		{"TIMESTAMP", "1970-01-02 12:00:00", predicate.Int(36 * 3600e6)},
	} {
		scale := predicate.ScaleOf(c.kernelType)
		number, _ := predicate.ParseNumber(c.text)
		if scale.Text(c.key) != c.text || scale.Number(c.key) != number || scale.Key(number) != c.key {
			t.Errorf("%s %s is written %s, and lies at %v instead of %v", c.kernelType, c.text, scale.Text(c.key), scale.Number(c.key), number)
		}
	}
	if got := predicate.ScaleOf("UBIGINT").Text(predicate.Int128(0, 1<<64-1)); got != "18446744073709551615" {
		t.Errorf("got %s", got)
	}
}

func TestAmongIsAnOrOfEqualities(t *testing.T) {
	keys := []predicate.Key{predicate.Int(9), predicate.Int(2), predicate.Int(5)}
	var equalities predicate.Any
	for _, key := range keys {
		equalities = append(equalities, predicate.Compare{Op: predicate.Equal, Value: key})
	}
	ranges := []predicate.Range{{}, {AllNull: true}}
	for low := range int64(11) {
		for high := low; high < 11; high++ {
			ranges = append(ranges, predicate.Range{Min: predicate.Int(low), Max: predicate.Int(high), Bounded: true})
		}
	}
	for i := range ranges {
		if predicate.Among(0, keys).MayMatch(ranges[i:]) != equalities.MayMatch(ranges[i:]) {
			t.Errorf("they differ on %v", ranges[i])
		}
	}
}
