package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/parquet"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
)

// Metrics returns what an Iceberg manifest says of a file that the kernel wrote. The
// kernel gives a chunk that holds NaN no bounds, which other writers do.
func (m *Footer) Metrics() (all []*clusterpb.Metrics) {
	for chunk, leaf := range m.leaves {
		metrics := &clusterpb.Metrics{Id: m.raw.FileMetaData.Schema[leaf.element].GetFieldID()}
		for _, group := range m.raw.RowGroups {
			metrics.Bytes += group.Columns[chunk].MetaData.TotalCompressedSize
		}
		if all = append(all, metrics); leaf.plain {
			m.bound(metrics, chunk)
		}
	}
	return all
}

func (m *Footer) bound(metrics *clusterpb.Metrics, chunk int) {
	var nulls int64
	var values [][]byte
	bounded := true
	for _, group := range m.raw.RowGroups {
		stats := group.Columns[chunk].MetaData.Statistics
		if stats == nil || stats.NullCount == nil {
			return
		}
		if nulls += *stats.NullCount; *stats.NullCount < group.NumRows {
			values, bounded = append(values, stats.MinValue, stats.MaxValue), bounded && stats.MinValue != nil && stats.MaxValue != nil
		}
	}
	if metrics.Nulls = &nulls; !bounded || values == nil {
		return
	}
	element := m.raw.FileMetaData.Schema[m.leaves[chunk].element]
	physical, annotation := parquet.Type(element.GetType()), ""
	if element.IsSetConvertedType() {
		annotation = element.ConvertedType.String()
	}
	isInteger, isDecimal := physical == parquet.Types.Int32 || physical == parquet.Types.Int64, annotation == "DECIMAL"
	metrics.NoNans = physical == parquet.Types.Float || physical == parquet.Types.Double
	bigEndian := func(raw []byte) []byte {
		if raw = slices.Clone(raw); isInteger {
			slices.Reverse(raw)
		}
		return raw
	}
	order := func(raw []byte) (key predicate.Key) {
		switch {
		case physical == parquet.Types.Float:
			return predicate.Float(float64(math.Float32frombits(binary.LittleEndian.Uint32(raw))))
		case physical == parquet.Types.Double:
			return predicate.Float(math.Float64frombits(binary.LittleEndian.Uint64(raw)))
		case isInteger || isDecimal:
			key, _ = predicate.BigEndian(bigEndian(raw))
			return key
		}
		return predicate.Key(raw)
	}
	compare := func(a, b []byte) int { return bytes.Compare([]byte(order(a)), []byte(order(b))) }
	low, high := slices.MinFunc(values, compare), slices.MaxFunc(values, compare)
	switch {
	case isDecimal:
		low, high = shortest(bigEndian(low)), shortest(bigEndian(high))
	case metrics.NoNans:
		low, high = signZero(low, 0x80), signZero(high, 0)
	case annotation == "UTF8" && (!utf8.Valid(low) || !utf8.Valid(high)):
		return // it was cut within a character
	}
	metrics.Low, metrics.High = low, high
}

// shortest drops the bytes that only extend the sign.
func shortest(n []byte) []byte {
	for len(n) > 1 && (n[0] == 0 && n[1] < 0x80 || n[0] == 0xFF && n[1] >= 0x80) {
		n = n[1:]
	}
	return n
}

// signZero gives a zero this sign bit, since Iceberg has -0 below 0 and the kernel has them equal.
func signZero(float []byte, sign byte) []byte {
	last := len(float) - 1
	if float[last]&0x7F != 0 || slices.ContainsFunc(float[:last], func(b byte) bool { return b != 0 }) {
		return float
	}
	return append(make([]byte, last), sign)
}
