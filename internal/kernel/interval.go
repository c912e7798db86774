package kernel

import (
	"math"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/roost-sql/roost/internal/fault"
)

// The kernel keeps an interval's time in microseconds and Arrow in nanoseconds,
// and the kernel's export lets the product overflow.
var errLongInterval = fault.User.Errorf("an interval of more than 292 years in hours, minutes and seconds does not fit in Arrow; cast it to VARCHAR")

func intervalsFit(vector duckdb.Vector, rows duckdb.IdxT) bool {
	t := duckdb.VectorGetColumnType(vector)
	defer duckdb.DestroyLogicalType(&t)
	switch duckdb.GetTypeId(t) {
	case duckdb.TypeInterval:
		type interval struct {
			_, _   int32
			micros int64
		}
		validity := duckdb.VectorGetValidity(vector)
		for row, value := range unsafe.Slice((*interval)(duckdb.VectorGetData(vector)), rows) {
			if (value.micros > math.MaxInt64/1000 || value.micros < math.MinInt64/1000) && duckdb.ValidityRowIsValid(validity, duckdb.IdxT(row)) {
				return false
			}
		}
	case duckdb.TypeList, duckdb.TypeMap:
		return intervalsFit(duckdb.ListVectorGetChild(vector), duckdb.ListVectorGetSize(vector))
	case duckdb.TypeArray:
		return intervalsFit(duckdb.ArrayVectorGetChild(vector), rows*duckdb.ArrayTypeArraySize(t))
	case duckdb.TypeStruct, duckdb.TypeUnion:
		for i := range duckdb.StructTypeChildCount(t) {
			if !intervalsFit(duckdb.StructVectorGetChild(vector, i), rows) {
				return false
			}
		}
	}
	return true
}
