package aerospike

import (
	"strconv"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/localaerospike"
)

// BenchmarkScan compares Read on one split with a client that only counts the same records.
func BenchmarkScan(b *testing.B) {
	const count = 500_000
	s := start(b)
	set := s.newSet(b, numbered(count, func(i int) as.BinMap {
		return as.BinMap{"id": i, "group": i % 100, "price": float64(i) / 4, "name": "name " + strconv.Itoa(i), "sold": i%2 == 0}
	}))
	c := mustOpen(b, s.config(""))
	scan := &federation.Scan{Table: describe(b, c, set), Columns: []int{0, 1, 2, 3, 4}}
	measure := func(name string, read func() (rows int64, err error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if rows, err := read(); err != nil || rows != count {
					b.Fatal(rows, err)
				}
			}
			b.ReportMetric(count*float64(b.N)/b.Elapsed().Seconds(), "records/s")
		})
	}
	measure("client", func() (rows int64, _ error) {
		records, err := s.client.ScanAll(nil, localaerospike.Namespace, set)
		if err != nil {
			return 0, err
		}
		for result := range records.Results() {
			if rows++; result.Err != nil {
				return 0, result.Err
			}
		}
		return rows, nil
	})
	measure("connector", func() (rows int64, err error) {
		err = c.Read(b.Context(), scan, "0/1", func(batch arrow.RecordBatch) error { rows += batch.NumRows(); return nil })
		return rows, err
	})
}
