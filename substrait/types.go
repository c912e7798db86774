package substrait

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/roost-sql/roost/internal/sqltext"
	"github.com/roost-sql/roost/internal/sqltree"
)

// A kind is a family of types, by its name in the kernel.
type kind string

const (
	boolean   kind = "BOOLEAN"
	i8        kind = "TINYINT"
	i16       kind = "SMALLINT"
	i32       kind = "INTEGER"
	i64       kind = "BIGINT"
	u8        kind = "UTINYINT"
	u16       kind = "USMALLINT"
	u32       kind = "UINTEGER"
	u64       kind = "UBIGINT"
	fp32      kind = "FLOAT"
	fp64      kind = "DOUBLE"
	decimal   kind = "DECIMAL"
	text      kind = "VARCHAR"
	binary    kind = "BLOB"
	uuid      kind = "UUID"
	date      kind = "DATE"
	timeOfDay kind = "TIME"
	timestamp kind = "TIMESTAMP"
	instant   kind = "TIMESTAMPTZ"
	interval  kind = "INTERVAL"
	list      kind = "LIST"
	mapping   kind = "MAP"
	structure kind = "STRUCT"
	// opaque is a type of the kernel's that Substrait has no word for.
	opaque kind = "opaque"
)

var integers = map[kind]struct {
	bits, digits int
	unsigned     kind // for a signed one
}{
	i8: {8, 3, u8}, i16: {16, 5, u16}, i32: {32, 10, u32}, i64: {64, 19, u64},
	u8: {8, 3, ""}, u16: {16, 5, ""}, u32: {32, 10, ""}, u64: {64, 20, ""},
}

// fits reports whether an integer type has this value.
func (k kind) fits(n int64) bool {
	if k.isSigned() {
		return n>>(integers[k].bits-1) == n>>63
	}
	return n >= 0 && n>>integers[k].bits == 0
}

func (k kind) isInteger() bool    { return integers[k].bits > 0 }
func (k kind) isSigned() bool     { return integers[k].unsigned != "" }
func (k kind) isFloat() bool      { return k == fp32 || k == fp64 }
func (k kind) isExact() bool      { return k.isInteger() || k == decimal }
func (k kind) isNumber() bool     { return k.isExact() || k.isFloat() }
func (k kind) isMoment() bool     { return k == date || k == timestamp || k == instant }
func (k kind) hasPrecision() bool { return k == timeOfDay || k == timestamp || k == instant }
func (k kind) isNested() bool     { return k == list || k == mapping || k == structure }

// Digits after a second's point, and in all of a decimal.
const (
	millis, micros, nanos = 3, 6, 9
	maxPrecision          = 38
)

// A dataType is a type as the kernel has it. Unlike Substrait's, it may be unsigned,
// its structs have names, and it is always nullable. The zero value is no type.
type dataType struct {
	kind kind
	// precision is a decimal's digits, or those after a second's point.
	precision, scale int
	// fields are a struct's, a list's element, or a map's key and value.
	fields []dataType
	names  []string
	// name is the kernel's, for an opaque type.
	name string
	// parts counts the types within.
	parts int
}

// untyped is the type of a column without values, and of DuckDB's NULL.
var untyped = dataType{kind: opaque, name: "NULL"}

func (t dataType) isUntyped() bool { return t.name == untyped.name }

func decimalOf(precision, scale int) dataType {
	return dataType{kind: decimal, precision: precision, scale: scale}
}

func (c *converter) nested(k kind, fields ...dataType) dataType {
	t := dataType{kind: k, fields: fields}
	for _, field := range fields {
		t.parts += 1 + field.parts
	}
	c.spend(t.parts)
	return t
}

// structOf numbers the fields if they have no names.
func (c *converter) structOf(fields []dataType, names []string) dataType {
	t := c.nested(structure, fields...)
	if t.names = names; names == nil {
		for i := range fields {
			t.names = append(t.names, "f"+strconv.Itoa(i))
		}
	}
	return t
}

func (t dataType) position(name string) int {
	return slices.IndexFunc(t.names, func(own string) bool { return sqltext.Fold(own) == sqltext.Fold(name) })
}

// named gives a row the names that Substrait lists depth first.
func (c *converter) named(row dataType, names []string) dataType {
	taken := 0
	var rename func(t dataType) dataType
	rename = func(t dataType) dataType {
		t.fields, t.names = slices.Clone(t.fields), slices.Clone(t.names)
		for i := range t.fields {
			if t.kind == structure {
				if taken++; taken <= len(names) {
					t.names[i] = names[taken-1]
				}
			}
			t.fields[i] = rename(t.fields[i])
		}
		return t
	}
	if row = rename(row); taken != len(names) {
		c.misfit("there are %d names for %d fields", len(names), taken)
	}
	return row
}

// namedLike returns t with the names of the structs in other, as far as the two have one shape.
func (t dataType) namedLike(other dataType) dataType {
	if t.kind == other.kind && len(t.fields) == len(other.fields) {
		t.fields, t.names = slices.Clone(t.fields), other.names
		for i := range t.fields {
			t.fields[i] = t.fields[i].namedLike(other.fields[i])
		}
	}
	return t
}

// kernelName is the name of a type that has no parameters.
func (t dataType) kernelName() string {
	switch {
	case t.kind == opaque:
		return t.name
	case t.kind.hasPrecision() && t.precision > micros:
		return string(t.kind) + "_NS"
	case t.kind == timestamp && t.precision == 0:
		return "TIMESTAMP_S"
	case t.kind == timestamp && t.precision <= millis:
		return "TIMESTAMP_MS"
	}
	return string(t.kind)
}

func (t dataType) sql() *sqltree.Type {
	params := make([]sqltree.Expr, len(t.fields))
	for i, field := range t.fields {
		params[i] = field.sql()
	}
	if t.kind == decimal {
		params = []sqltree.Expr{sqltree.Int(int64(t.precision)), sqltree.Int(int64(t.scale))}
	}
	written := sqltree.NewType(t.kernelName(), params...)
	if t.kind == list {
		written.Path = []string{"list"}
	}
	for i, name := range t.names {
		written.Params[i].Name = name
	}
	return written
}

func (t dataType) String() string {
	parts := make([]string, len(t.fields))
	for i, field := range t.fields {
		if parts[i] = field.String(); t.kind == structure {
			parts[i] = t.names[i] + " " + parts[i]
		}
	}
	switch {
	case t.kind == decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.precision, t.scale)
	case t.kind.isNested():
		return fmt.Sprintf("%s(%.500s)", t.kind, strings.Join(parts, ", "))
	}
	return t.kernelName()
}

var plainKinds = map[string]kind{
	"bool": boolean, "fp32": fp32, "fp64": fp64, "string": text, "varchar": text, "fixed_char": text, "binary": binary, "fixed_binary": binary,
	"uuid": uuid, "date": date, "interval_year": interval, "interval_day": interval, "interval_compound": interval,
}

var userKinds = map[string]kind{"u8": u8, "u16": u16, "u32": u32, "u64": u64}

//nolint:staticcheck // most producers still send the types without a precision
func (c *converter) typeOf(t *pb.Type) dataType {
	if t.GetKind() == nil {
		c.invalid("a type is missing")
	}
	defer c.nest(chosen(t))()
	switch k := t.Kind.(type) {
	case *pb.Type_I8_:
		return c.integerType(i8, k.I8.TypeVariationReference)
	case *pb.Type_I16_:
		return c.integerType(i16, k.I16.TypeVariationReference)
	case *pb.Type_I32_:
		return c.integerType(i32, k.I32.TypeVariationReference)
	case *pb.Type_I64_:
		return c.integerType(i64, k.I64.TypeVariationReference)
	case *pb.Type_Decimal_:
		return c.decimalType(k.Decimal.Precision, k.Decimal.Scale)
	case *pb.Type_Time_:
		return c.timeType(timeOfDay, micros)
	case *pb.Type_Timestamp_:
		return c.timeType(timestamp, micros)
	case *pb.Type_TimestampTz:
		return c.timeType(instant, micros)
	case *pb.Type_PrecisionTime_:
		return c.timeType(timeOfDay, k.PrecisionTime.Precision)
	case *pb.Type_PrecisionTimestamp_:
		return c.timeType(timestamp, k.PrecisionTimestamp.Precision)
	case *pb.Type_PrecisionTimestampTz:
		return c.timeType(instant, k.PrecisionTimestampTz.Precision)
	case *pb.Type_List_:
		return c.nested(list, c.typeOf(k.List.Type))
	case *pb.Type_Map_:
		return c.nested(mapping, c.typeOf(k.Map.Key), c.typeOf(k.Map.Value))
	case *pb.Type_Struct_:
		if len(k.Struct.Types) == 0 {
			c.unsupported("a struct without fields")
		}
		return c.rowType(k.Struct)
	case *pb.Type_UserDefined_:
		return c.userType(k.UserDefined.TypeReference)
	case *pb.Type_UserDefinedTypeReference:
		return c.userType(k.UserDefinedTypeReference)
	case *pb.Type_Alias:
		return c.aliasedType(k.Alias.TypeAliasReference)
	}
	if plainKinds[chosen(t)] == "" {
		c.unsupported("the type %q", chosen(t))
	}
	return dataType{kind: plainKinds[chosen(t)]}
}

func (c *converter) rowType(s *pb.Type_Struct) dataType {
	fields := make([]dataType, len(s.GetTypes()))
	for i, t := range s.GetTypes() {
		back := c.at("types", i)
		fields[i] = c.typeOf(t)
		back()
	}
	return c.structOf(fields, nil)
}

// integerType reads the one variation that changes what values mean: DataFusion's
// for unsigned integers, which it does not declare. Others differ only in memory.
func (c *converter) integerType(signed kind, variation uint32) dataType {
	if variation == 1 && !c.plan.variations[variation] {
		return dataType{kind: integers[signed].unsigned}
	}
	return dataType{kind: signed}
}

func (c *converter) decimalType(precision, scale int32) dataType {
	if precision < 1 || precision > maxPrecision || scale < 0 || scale > precision {
		c.invalid("there is no decimal with the precision %d and the scale %d", precision, scale)
	}
	return decimalOf(int(precision), int(scale))
}

func (c *converter) timeType(k kind, precision int32) dataType {
	if precision < 0 || precision > nanos {
		c.unsupported("a time with %d digits after the second", precision)
	}
	return dataType{kind: k, precision: int(precision)}
}

func (c *converter) userType(anchor uint32) dataType {
	name, declared := c.plan.userTypes[anchor]
	if !declared {
		c.invalid("no type has the anchor %d", anchor)
	}
	if name == "null" { // Arrow's
		return untyped
	}
	if userKinds[name] == "" {
		c.unsupported("the type %q", name)
	}
	return dataType{kind: userKinds[name]}
}

func (c *converter) aliasedType(anchor uint32) dataType {
	aliases := c.plan.message.TypeAliases
	c.spend(len(aliases) / 64)
	i := slices.IndexFunc(aliases, func(alias *pb.TypeAlias) bool { return alias.TypeAliasAnchor == anchor })
	if i < 0 {
		c.invalid("no type alias has the anchor %d", anchor)
	}
	return c.typeOf(aliases[i].Type)
}
