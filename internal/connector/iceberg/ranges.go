package iceberg

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	ice "github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/predicate"
	"github.com/roost-sql/roost/internal/sqltext"
)

// statistics are those of one file, by field id.
type statistics struct {
	rows        int64
	nulls, nans map[int]int64
	lows, highs map[int][]byte
}

func rangesOf(data ice.DataFile, fields []ice.NestedField) []predicate.Range {
	s := statistics{data.Count(), data.NullValueCounts(), data.NaNValueCounts(), data.LowerBoundValues(), data.UpperBoundValues()}
	ranges := make([]predicate.Range, len(fields))
	for j, field := range fields {
		ranges[j] = s.rangeOf(field)
	}
	return ranges
}

func (s statistics) rangeOf(field ice.NestedField) (r predicate.Range) {
	if _, primitive := field.Type.(ice.PrimitiveType); !primitive {
		return r
	}
	if nulls, counted := s.nulls[field.ID]; counted {
		r.NoNulls, r.AllNull = nulls == 0, nulls == s.rows
	}
	low, lowOK := boundKey(field.Type, s.lows[field.ID])
	high, highOK := boundKey(field.Type, s.highs[field.ID])
	if !lowOK || !highOK || low > high {
		return r
	}
	if nans, counted := s.nans[field.ID]; floating(field.Type) && (!counted || nans > 0) {
		high = predicate.Float(math.NaN()) // bounds leave NaN out; the kernel sorts it last
	}
	r.Min, r.Max, r.Bounded = low, high, true
	return r
}

func floating(t ice.Type) bool { return t.Type() == "float" || t.Type() == "double" }

// boundKey goes by the length too, since a file may be older than the widening of its column.
func boundKey(t ice.Type, raw []byte) (predicate.Key, bool) {
	if _, isDecimal := t.(ice.DecimalType); isDecimal {
		return predicate.BigEndian(raw)
	}
	switch name := t.Type(); {
	case name == "string":
		return predicate.Key(raw), raw != nil && utf8.Valid(raw)
	case name == "boolean" && len(raw) == 1:
		return predicate.Int(int64(min(raw[0], 1))), true
	case floating(t) && len(raw) == 4:
		v := float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
		return predicate.Float(v), !math.IsNaN(v)
	case floating(t) && len(raw) == 8:
		v := math.Float64frombits(binary.LittleEndian.Uint64(raw))
		return predicate.Float(v), !math.IsNaN(v)
	case (name == "int" || name == "long" || name == "date") && len(raw) == 4:
		return predicate.Int(int64(int32(binary.LittleEndian.Uint32(raw)))), true
	case (name == "long" || name == "timestamp" || name == "timestamptz" || name == "timestamp_ns") && len(raw) == 8:
		return predicate.Int(int64(binary.LittleEndian.Uint64(raw))), true
	}
	return "", false
}

// partition adds to a file's ranges what its partition says, by the spec that it was
// written under. It returns the values, as SQL, of the fields that are partitions themselves.
func (b *builder) partition(data ice.DataFile, ranges []predicate.Range) (constants map[string]string, err error) {
	spec := b.metadata.PartitionSpecByID(int(data.SpecID()))
	if spec == nil {
		return nil, fault.External.Errorf("%s is of the partition spec %d, which the table does not have", data.FilePath(), data.SpecID())
	}
	values := data.Partition()
	for _, field := range spec.Fields() {
		value, present := values[field.FieldID]
		j, live := b.columnOf[field.SourceID()]
		if !present || !live || len(field.SourceIDs) > 1 {
			continue
		}
		if _, isIdentity := field.Transform.(ice.IdentityTransform); isIdentity {
			if constants == nil {
				constants = map[string]string{}
			}
			constants[strconv.Itoa(field.SourceID())] = constantOf(value)
		}
		if b.fields[j].ID == field.SourceID() {
			narrow(&ranges[j], b.fields[j].Type, field.Transform, value)
		}
	}
	return constants, nil
}

func constantOf(value any) string {
	switch v := value.(type) {
	case nil:
		return "NULL"
	case ice.Date:
		return fmt.Sprintf("DATE '1970-01-01' + (%d)", v)
	case ice.Time:
		return fmt.Sprintf("TIME '00:00' + to_microseconds(%d)", v)
	case ice.Timestamp:
		return sqltext.String(time.UnixMicro(int64(v)).UTC().Format(time.RFC3339Nano))
	case ice.TimestampNano:
		return fmt.Sprintf("make_timestamp_ns(%d)", v)
	case float32:
		return sqltext.Cast(sqltext.String(fmt.Sprint(v)), "FLOAT")
	case string, bool, int, int32, int64, float64, uuid.UUID, ice.DecimalLiteral:
		return sqltext.String(fmt.Sprint(v))
	}
	return fmt.Sprintf("unhex('%x')", value)
}

func integerOf(value any) (int64, bool) {
	switch v := value.(type) {
	case int:
		return int64(v), true
	case int32:
		return int64(v), true
	case int64:
		return v, true
	case ice.Date:
		return int64(v), true
	case ice.Timestamp:
		return int64(v), true
	}
	return 0, false
}

// narrow adds what a partition value says of its column, of the type t.
func narrow(r *predicate.Range, t ice.Type, transform ice.Transform, value any) {
	n, isInteger := integerOf(value)
	text, isText := value.(string)
	_, isDate := value.(ice.Date)
	timed := t.Type() == "timestamp" || t.Type() == "timestamptz"
	switch transform := transform.(type) {
	case ice.IdentityTransform:
		switch {
		case value == nil:
			*r = predicate.Range{AllNull: true}
		case isText && t.Type() == "string":
			*r = predicate.Exactly(predicate.Key(text))
		case isInteger && literalOf(t, predicate.Int(n)) != nil && (!isDate || !timed):
			*r = predicate.Exactly(predicate.Int(n))
		}
	case ice.BucketTransform, ice.TruncateTransform:
		if isInteger || isText {
			r.Sieve = &sieve{t, transform, fmt.Sprint(value), r.Sieve}
		}
	case ice.TimeTransform:
		// Old writers put times before 1970 in the wrong partition, up to the first of that year.
		if r.Bounded || !isInteger || n <= 0 || !timed && t.Type() != "date" {
			return
		}
		first, end := startOf(transform, int(n)), startOf(transform, int(n)+1)
		if r.Min, r.Max, r.Bounded = predicate.Int(first.UnixMicro()), predicate.Int(end.UnixMicro()-1), true; !timed {
			const secondsPerDay = 24 * 60 * 60
			r.Min, r.Max = predicate.Int(first.Unix()/secondsPerDay), predicate.Int(end.Unix()/secondsPerDay-1)
		}
	}
}

func startOf(transform ice.Transform, n int) time.Time {
	epoch := time.Unix(0, 0).UTC()
	switch transform.(type) {
	case ice.YearTransform:
		return epoch.AddDate(n, 0, 0)
	case ice.MonthTransform:
		return epoch.AddDate(0, n, 0)
	case ice.DayTransform:
		return epoch.AddDate(0, 0, n)
	}
	return time.Unix(int64(n)*60*60, 0)
}

// A sieve passes the values that a transform takes to one partition, and that the next sieve passes.
type sieve struct {
	source    ice.Type
	transform ice.Transform
	partition string
	next      predicate.Sieve
}

func (s *sieve) MayHave(k predicate.Key) bool {
	if literal := literalOf(s.source, k); literal != nil {
		if result := s.transform.Apply(ice.Optional[ice.Literal]{Valid: true, Val: literal}); result.Valid && fmt.Sprint(result.Val.Any()) != s.partition {
			return false
		}
	}
	return s.next == nil || s.next.MayHave(k)
}

// literalOf is nil for a type that partitions do not prune.
func literalOf(t ice.Type, k predicate.Key) ice.Literal {
	switch t.Type() {
	case "string":
		return ice.StringLiteral(k)
	case "int":
		return ice.Int32Literal(k.Int64())
	case "long":
		return ice.Int64Literal(k.Int64())
	case "date":
		return ice.DateLiteral(k.Int64())
	case "timestamp", "timestamptz":
		return ice.TimestampLiteral(k.Int64())
	}
	return nil
}
