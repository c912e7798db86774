package aerospike

import (
	"context"
	"fmt"
	"hash/crc32"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/roost-sql/roost/federation"
)

const partitions = 4096

// A split is one of so many, counted from 0.
type split struct{ index, of int }

func (c *catalog) Splits(context.Context, *federation.Table) ([]string, error) {
	splits := make([]string, c.config.Splits)
	for i := range splits {
		splits[i] = fmt.Sprint(i, "/", len(splits))
	}
	return splits, nil
}

func parseSplit(text string) (s split, _ error) {
	if _, err := fmt.Sscanf(text, "%d/%d", &s.index, &s.of); err != nil || s.index < 0 || s.index >= s.of {
		return s, fmt.Errorf("%q is not a split", text)
	}
	return s, nil
}

// scanned returns a range of partitions. Where there are more splits than those,
// the ones that share a partition each take a remainder of its digests.
func (s split) scanned() (_ *as.PartitionFilter, remainder *as.Expression) {
	first := s.index * partitions / s.of
	if s.of <= partitions {
		return as.NewPartitionFilterByRange(first, (s.index+1)*partitions/s.of-first), nil
	}
	firstSplitOf := func(partition int) int64 { return int64((partition*s.of + partitions - 1) / partitions) }
	if sharers := firstSplitOf(first+1) - firstSplitOf(first); sharers > 1 {
		remainder = as.ExpEq(as.ExpDigestModulo(sharers), as.ExpIntVal(int64(s.index)-firstSplitOf(first)))
	}
	return as.NewPartitionFilterById(first), remainder
}

// looksUp shares out keys by a hash that is cheaper than their digests, since each split tries them all.
func (s split) looksUp(key string) bool {
	return int(crc32.ChecksumIEEE([]byte(key)))%s.of == s.index
}
