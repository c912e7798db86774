package localaerospike

import (
	"cmp"
	"maps"
	"math"
	"strings"

	as "github.com/aerospike/aerospike-client-go/v8"
	particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"
)

// A filter reports whether a record passes. It is for one goroutine.
type filter func(*record) bool

// A value's particle type is NULL if it is unknown, as is a bin that is missing or of another type than was asked for.
type value struct {
	particle byte
	// number also holds a boolean, or the bits of a float.
	number int64
	bytes  string
}

func boolean(holds bool) value {
	if holds {
		return value{particle: particle.BOOL, number: 1}
	}
	return value{particle: particle.BOOL}
}

func integer(n int) value { return value{particle: particle.INTEGER, number: int64(n)} }

// stored reads a bin or a key as the type that an expression wants.
func stored(wanted, has byte, bytes string) value {
	if wanted != has {
		return value{}
	} else if has == particle.STRING || has == particle.BLOB {
		return value{particle: has, bytes: bytes}
	}
	v := value{particle: has}
	for i := range len(bytes) {
		v.number = v.number<<8 | int64(bytes[i])
	}
	return v
}

type expression func(*record) value

// The operations that it knows, by their numbers in the client.
const (
	opEqual, opNotEqual, opGreater, opGreaterOrEqual, opLess, opLessOrEqual = 1, 2, 3, 4, 5, 6
	opAnd, opOr, opNot                                                      = 16, 17, 18
	opDigestModulo, opSetName, opKeyExists, opKey, opBin, opBinType         = 64, 70, 71, 80, 81, 82
	opCond, opVariable, opLet, opQuoted, opCall                             = 123, 124, 125, 126, 127
	opListGetByValue                                                        = 22
)

var particleOf = map[as.ExpType]byte{
	as.ExpTypeBOOL: particle.BOOL, as.ExpTypeINT: particle.INTEGER, as.ExpTypeSTRING: particle.STRING, as.ExpTypeBLOB: particle.BLOB, as.ExpTypeFLOAT: particle.FLOAT,
}

// maxExpressionBytes is where a real server was seen to refuse one.
const maxExpressionBytes = 1 << 20

func compileFilter(packed []byte) (_ filter, ok bool) {
	if packed == nil {
		return func(*record) bool { return true }, true
	}
	c := &compiler{cursor: cursor{rest: packed}, variables: map[string]*value{}}
	test := c.expression()
	return func(r *record) bool { return test(r) == boolean(true) }, !c.bad && len(c.rest) == 0 && len(packed) <= maxExpressionBytes
}

// A compiler reads MessagePack in which each array is an operation and its arguments.
type compiler struct {
	cursor
	variables map[string]*value
}

func (c *compiler) expression() expression {
	if length, isArray := c.array(); isArray {
		return c.operation(c.scalar().number, length-1)
	}
	constant := c.constant()
	return func(*record) value { return constant }
}

func (c *compiler) constant() value {
	v := c.scalar()
	if v.particle == particle.STRING && v.bytes != "" { // unlike a name, it begins with its type
		return value{particle: v.bytes[0], bytes: v.bytes[1:]}
	}
	return v
}

// listCount reads the one call that it knows, which counts a value in a constant list.
func (c *compiler) listCount() expression {
	expect := func(length int, numbers ...int) {
		if length > 0 {
			found, _ := c.array()
			c.bad = c.bad || found != length
		}
		for _, n := range numbers {
			found := c.scalar()
			c.bad = c.bad || found != integer(n)
		}
	}
	expect(0, int(as.ExpTypeINT), 0)
	expect(3, opListGetByValue, int(as.ListReturnTypeCount))
	sought, counts := c.expression(), map[value]int{}
	expect(2, opQuoted)
	for length, _ := c.array(); length > 0 && !c.bad; length-- {
		counts[c.constant()]++
	}
	return func(r *record) value {
		if v := sought(r); v.particle != particle.NULL {
			return integer(counts[v])
		}
		return value{}
	}
}

func (c *compiler) operation(op int64, arguments int) expression {
	switch op {
	case opDigestModulo:
		modulus := int(max(c.scalar().number, 1))
		return func(r *record) value { return integer(int(stored(0, 0, r.digest[digestBytes-4:]).number) % modulus) }
	case opSetName:
		return func(r *record) value { return value{particle: particle.STRING, bytes: r.set} }
	case opKeyExists:
		return func(r *record) value { return boolean(r.key != "") }
	case opKey:
		wanted := c.wantedType()
		return func(r *record) value {
			if r.key == "" {
				return value{}
			}
			return stored(wanted, r.key[0], r.key[1:])
		}
	case opBin:
		wanted, name := c.wantedType(), c.scalar().bytes
		return ofBin(name, func(b bin) value { return stored(wanted, b.particle, b.value) })
	case opBinType:
		return ofBin(c.scalar().bytes, func(b bin) value { return integer(int(b.particle)) })
	case opVariable:
		variable := c.variables[c.scalar().bytes]
		c.bad = c.bad || variable == nil
		return func(*record) value { return *variable }
	case opCall:
		return c.listCount()
	case opLet:
		return c.let(arguments / 2)
	}
	var parts []expression
	for len(parts) < arguments && !c.bad {
		parts = append(parts, c.expression())
	}
	switch {
	case op >= opEqual && op <= opLessOrEqual && arguments == 2:
		return func(r *record) value { return compare(op, parts[0](r), parts[1](r)) }
	case (op == opAnd || op == opOr) && arguments >= 2:
		return connective(boolean(op == opOr), parts)
	case op == opNot && arguments == 1:
		return func(r *record) value { return compare(opEqual, parts[0](r), boolean(false)) }
	case op == opCond && arguments%2 == 1:
		return choice(parts)
	}
	c.bad = true
	return nil
}

func (c *compiler) wantedType() byte {
	wanted, known := particleOf[as.ExpType(c.scalar().number)]
	c.bad = c.bad || !known
	return wanted
}

func ofBin(name string, read func(bin) value) expression {
	return func(r *record) value {
		if i := r.find(name); i >= 0 {
			return read(r.bins[i])
		}
		return read(bin{})
	}
}

func (c *compiler) let(definitions int) expression {
	if definitions == 0 || c.bad {
		return c.expression()
	}
	outer, name, definition, variable := c.variables, c.scalar().bytes, c.expression(), &value{}
	defer func() { c.variables = outer }()
	c.variables = maps.Clone(outer)
	c.variables[name] = variable
	body := c.let(definitions - 1)
	return func(r *record) value {
		*variable = definition(r)
		return body(r)
	}
}

// connective is AND or OR, with the three values that they have in SQL.
func connective(decisive value, parts []expression) expression {
	return func(r *record) value {
		result := boolean(decisive.number == 0)
		for _, part := range parts {
			if v := part(r); v == decisive {
				return v
			} else if v.particle != particle.BOOL {
				result = value{}
			}
		}
		return result
	}
}

// choice takes pairs of a test and its result, and then a default.
func choice(parts []expression) expression {
	return func(r *record) value {
		for i := 0; i+1 < len(parts); i += 2 {
			if test := parts[i](r); test.particle != particle.BOOL {
				return value{}
			} else if test.number != 0 {
				return parts[i+1](r)
			}
		}
		return parts[len(parts)-1](r)
	}
}

func compare(op int64, a, b value) value {
	if a.particle == particle.NULL || a.particle != b.particle {
		return value{}
	}
	order := cmp.Or(cmp.Compare(a.number, b.number), strings.Compare(a.bytes, b.bytes))
	if a.particle == particle.FLOAT {
		x, y := math.Float64frombits(uint64(a.number)), math.Float64frombits(uint64(b.number))
		if order = cmp.Compare(x, y); math.IsNaN(x) || math.IsNaN(y) {
			return boolean(op == opNotEqual)
		}
	}
	return boolean([...]bool{
		opEqual: order == 0, opNotEqual: order != 0, opGreater: order > 0, opGreaterOrEqual: order >= 0, opLess: order < 0, opLessOrEqual: order <= 0,
	}[op])
}
