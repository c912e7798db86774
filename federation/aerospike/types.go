package aerospike

import (
	"strings"
	"unicode/utf8"

	as "github.com/aerospike/aerospike-client-go/v8"
	particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A kind says which values a column takes, and as what.
type kind string

const (
	tinyint  kind = "tinyint"
	smallint kind = "smallint"
	integer  kind = "integer"
	bigint   kind = "bigint"
	double   kind = "double"
	boolean  kind = "boolean"
	varchar  kind = "varchar"
	blob     kind = "blob"
	document kind = "json"
	// anything is a VARCHAR that takes the text of every value.
	anything kind = "anything"
)

var kinds = map[kind]struct {
	sqlType string
	arrow   arrow.DataType
	// particles are the server's types that it is made for, and converts says that it takes some values of others too.
	particles []int64
	converts  bool
	// compared is the type as which an expression reads it, if one can.
	compared as.ExpType
	// isKey says that a key can be declared as such.
	isKey bool
}{
	tinyint:  {"TINYINT", arrow.PrimitiveTypes.Int8, []int64{particle.INTEGER}, false, as.ExpTypeINT, true},
	smallint: {"SMALLINT", arrow.PrimitiveTypes.Int16, []int64{particle.INTEGER}, false, as.ExpTypeINT, true},
	integer:  {"INTEGER", arrow.PrimitiveTypes.Int32, []int64{particle.INTEGER}, false, as.ExpTypeINT, true},
	bigint:   {"BIGINT", arrow.PrimitiveTypes.Int64, []int64{particle.INTEGER}, false, as.ExpTypeINT, true},
	double:   {"DOUBLE", arrow.PrimitiveTypes.Float64, []int64{particle.FLOAT}, true, as.ExpTypeFLOAT, false},
	boolean:  {"BOOLEAN", arrow.FixedWidthTypes.Boolean, []int64{particle.BOOL}, true, as.ExpTypeBOOL, false},
	varchar:  {"VARCHAR", arrow.BinaryTypes.String, []int64{particle.STRING}, false, as.ExpTypeSTRING, true},
	blob:     {"BLOB", arrow.BinaryTypes.Binary, []int64{particle.BLOB, particle.HLL}, true, as.ExpTypeNIL, true},
	document: {"JSON", arrow.BinaryTypes.String, []int64{particle.LIST, particle.MAP, particle.GEOJSON}, false, as.ExpTypeNIL, false},
	anything: {"VARCHAR", arrow.BinaryTypes.String, []int64{particle.STRING}, true, as.ExpTypeSTRING, false},
}

var otherNames = map[string]kind{"int": integer, "long": bigint, "real": double, "float": double, "bool": boolean, "string": varchar, "text": varchar, "varbinary": blob}

// kindNamed reads a type as Roost or Trino spells it.
func kindNamed(name string) kind {
	name, _, _ = strings.Cut(strings.ToLower(name), "(")
	if name = strings.TrimSpace(name); kinds[kind(name)].sqlType != "" {
		return kind(name)
	} else if k, known := otherNames[name]; known {
		return k
	}
	return anything
}

// kindOf takes a value as the client gives it. That is nil for an object that another language has serialized.
func kindOf(value any) kind {
	switch value.(type) {
	case int:
		return bigint
	case float64:
		return double
	case bool:
		return boolean
	case string:
		return varchar
	case []byte, as.HLLValue:
		return blob
	case []any, map[any]any, []as.MapPair, as.GeoJSONValue, *as.RawBlobValue:
		return document
	}
	return anything
}

// keyOf returns a record's key as a bin would hold it, or nil if that was not stored.
func keyOf(record *as.Record) any {
	switch key := record.Key.Value().(type) {
	case nil:
		return nil
	case as.LongValue:
		return int(key)
	default:
		return key.GetObject()
	}
}

// sizeOf is an estimate in bytes, of a value that a scan has left packed.
func sizeOf(value any) int {
	size := 8
	switch v := value.(type) {
	case string:
		size += len(v)
	case []byte:
		size += len(v)
	case as.HLLValue:
		size += len(v)
	case as.GeoJSONValue:
		size += len(v)
	case *as.RawBlobValue:
		size += len(v.Data)
	}
	return size
}

func fitsDouble(n int) bool { return float64(n) < 1<<63 && int(float64(n)) == n }

// An appender adds a value to a column and returns about its size. It adds nothing if that does not fit.
type appender func(value any) (bytes int, fits bool)

func (k kind) appender(builder array.Builder) appender {
	switch b := builder.(type) {
	case *array.Int8Builder:
		return appending(b.Append, asInteger[int8])
	case *array.Int16Builder:
		return appending(b.Append, asInteger[int16])
	case *array.Int32Builder:
		return appending(b.Append, asInteger[int32])
	case *array.Int64Builder:
		return appending(b.Append, asInteger[int64])
	case *array.Float64Builder:
		return appending(b.Append, asDouble)
	case *array.BooleanBuilder:
		return appending(b.Append, asBoolean)
	case *array.BinaryBuilder:
		return appendingBytes(b.Append, asBlob)
	}
	convert := map[kind]func(any) (string, bool){varchar: asVarchar, document: asDocument, anything: asText}[k]
	return appendingBytes(builder.(*array.StringBuilder).Append, convert)
}

func appending[T any](add func(T), convert func(any) (T, bool)) appender {
	return func(value any) (int, bool) {
		v, fits := convert(value)
		if fits {
			add(v)
		}
		return 8, fits
	}
}

func appendingBytes[T string | []byte](add func(T), convert func(any) (T, bool)) appender {
	return func(value any) (int, bool) {
		v, fits := convert(value)
		if fits {
			add(v)
		}
		return len(v), fits
	}
}

func asInteger[T int8 | int16 | int32 | int64](value any) (T, bool) {
	n, ok := value.(int)
	return T(n), ok && int(T(n)) == n
}

func asDouble(value any) (float64, bool) {
	if n, ok := value.(int); ok {
		return float64(n), fitsDouble(n)
	}
	f, ok := value.(float64)
	return f, ok
}

// asBoolean takes 0 and 1, which is how clients wrote booleans before servers had them.
func asBoolean(value any) (bool, bool) {
	if n, ok := value.(int); ok {
		return n == 1, n == 0 || n == 1
	}
	b, ok := value.(bool)
	return b, ok
}

func asBlob(value any) ([]byte, bool) {
	if sketch, ok := value.(as.HLLValue); ok {
		return sketch, true
	}
	bytes, ok := value.([]byte)
	return bytes, ok
}

func asVarchar(value any) (string, bool) {
	text, ok := value.(string)
	return text, ok && utf8.ValidString(text)
}

func asDocument(value any) (string, bool) {
	if kindOf(value) != document {
		return "", false
	}
	return asText(value)
}
