package parquet

import (
	"encoding/binary"
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/predicate"
)

// chunkRange reads the statistics of one column chunk, which the kernel shows as kernelType.
func (m *Footer) chunkRange(group, chunk int, kernelType string) predicate.Range {
	column, stats := m.leaves[chunk], m.raw.RowGroups[group].Columns[chunk].MetaData.Statistics
	if stats == nil || !column.plain {
		return predicate.Range{}
	}
	var r predicate.Range
	if nulls := stats.NullCount; nulls != nil && kernelType != connector.NullType {
		r.NoNulls, r.AllNull = *nulls == 0, *nulls == m.raw.RowGroups[group].NumRows
	}
	// The older min and max fields are left alone: writers disagreed on their order.
	if stats.MinValue == nil || stats.MaxValue == nil {
		return r
	}
	low, lowOK := m.boundKey(column, kernelType, stats.MinValue)
	high, highOK := m.boundKey(column, kernelType, stats.MaxValue)
	if !lowOK || !highOK || low > high {
		return r
	}
	if kernelType == "FLOAT" || kernelType == "DOUBLE" {
		high = predicate.Float(math.NaN()) // writers leave NaN out; the kernel sorts it last
	}
	r.Min, r.Max, r.Bounded = low, high, true
	return r
}

// boundKey converts a stored minimum or maximum to the kernel's value for it.
func (m *Footer) boundKey(column leaf, kernelType string, raw []byte) (predicate.Key, bool) {
	physical := parquet.Type(m.raw.FileMetaData.Schema[column.element].GetType())
	var signed int64
	var unsigned uint64
	isInteger := true
	switch {
	case physical == parquet.Types.Int32 && len(raw) == 4:
		unsigned = uint64(binary.LittleEndian.Uint32(raw))
		signed = int64(int32(unsigned))
	case physical == parquet.Types.Int64 && len(raw) == 8:
		unsigned = binary.LittleEndian.Uint64(raw)
		signed = int64(unsigned)
	default:
		isInteger = false
	}

	family, _, _ := strings.Cut(kernelType, "(")
	switch family {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DATE":
		return predicate.Int(signed), isInteger
	case "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return predicate.Int128(0, unsigned), isInteger
	case "DECIMAL":
		if isInteger {
			return predicate.Int(signed), true
		}
		return predicate.BigEndian(raw)
	case "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIMESTAMP_NS":
		scale := m.timestampScale(column, family)
		return predicate.Int(signed * scale), isInteger && scale != 0 && signed*scale/scale == signed
	case "VARCHAR":
		return predicate.Key(raw), physical == parquet.Types.ByteArray
	case "BOOLEAN":
		if len(raw) == 1 {
			return predicate.Int(int64(raw[0])), true
		}
	case "FLOAT":
		if physical == parquet.Types.Float && len(raw) == 4 {
			return floatKey(float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))))
		}
	case "DOUBLE":
		if physical == parquet.Types.Double && len(raw) == 8 {
			return floatKey(math.Float64frombits(binary.LittleEndian.Uint64(raw)))
		}
	}
	return "", false
}

func floatKey(v float64) (predicate.Key, bool) { return predicate.Float(v), !math.IsNaN(v) }

// timestampScale is how many of the kernel's units make one of the file's, or 0.
func (m *Footer) timestampScale(column leaf, kernelType string) int64 {
	logical := m.raw.FileMetaData.Schema[column.element].LogicalType
	if logical == nil || logical.TIMESTAMP == nil {
		return 0
	}
	switch unit, nanos := logical.TIMESTAMP.Unit, kernelType == "TIMESTAMP_NS"; {
	case nanos && unit.IsSetNANOS(), !nanos && unit.IsSetMICROS():
		return 1
	case !nanos && unit.IsSetMILLIS():
		return 1000
	}
	return 0
}
