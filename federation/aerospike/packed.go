package aerospike

import (
	as "github.com/aerospike/aerospike-client-go/v8"
	particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"
)

// survivesSQL reports whether INSERT would store a sampled value as what it was.
func survivesSQL(value any) bool {
	switch v := value.(type) {
	case as.GeoJSONValue, as.HLLValue:
		return false
	case *as.RawBlobValue:
		rest := packed(v.Data)
		return rest.skipJSON(false)
	}
	return true
}

// packed is the rest of a list or a map in MessagePack. A sample does not have the
// client decode those, which fails on some that a query may never read.
type packed []byte

// number takes an unsigned one of some bytes.
func (p *packed) number(bytes int) (n int) {
	bytes = min(bytes, len(*p))
	for _, b := range (*p)[:bytes] {
		n = n<<8 | int(b)
	}
	*p = (*p)[bytes:]
	return n
}

func (p *packed) skip(bytes int) bool {
	if bytes > len(*p) {
		return false
	}
	*p = (*p)[bytes:]
	return true
}

// skipJSON passes one value, and reports whether JSON has its like. isName is for the key of a map.
func (p *packed) skipJSON(isName bool) bool {
	if len(*p) == 0 {
		return false
	}
	switch tag := p.number(1); {
	case tag&0xe0 == 0xa0:
		return p.skipString(tag & 0x1f)
	case tag >= 0xd9 && tag <= 0xdb:
		return p.skipString(p.number(1 << (tag - 0xd9)))
	case tag == 0xc7: // the mark of an ordered list or map
		return p.skip(p.number(1) + 1)
	case isName:
		return false
	case tag < 0x80 || tag >= 0xe0 || tag == 0xc0 || tag == 0xc2 || tag == 0xc3: // small integers, nil and booleans
		return true
	case tag >= 0xca && tag <= 0xd3: // floats and integers
		return p.skip(1 << (tag & 3))
	case tag < 0xa0:
		return p.skipElements(tag&0x0f, tag < 0x90)
	case tag >= 0xdc:
		return p.skipElements(p.number(2<<(tag&1)), tag >= 0xde)
	}
	return false
}

// skipString tells a string from bytes and GeoJSON, which are packed alike but for their first byte.
func (p *packed) skipString(bytes int) bool {
	return bytes > 0 && p.number(1) == particle.STRING && p.skip(bytes-1)
}

func (p *packed) skipElements(count int, isMap bool) bool {
	for range count {
		if isMap && !p.skipJSON(true) || !p.skipJSON(false) {
			return false
		}
	}
	return true
}
