package localaerospike

import particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"

// array reads the head of a MessagePack array, if one is next.
func (c *cursor) array() (length int, ok bool) {
	switch {
	case len(c.rest) == 0:
	case c.rest[0]&0xf0 == 0x90:
		return c.number(1) & 0x0f, true
	case c.rest[0] == 0xdc || c.rest[0] == 0xdd:
		return c.number(2 << (c.number(1) - 0xdc)), true
	}
	return 0, false
}

// scalar reads a MessagePack boolean, number or string.
func (c *cursor) scalar() value {
	text := func(length int) value { return value{particle: particle.STRING, bytes: string(c.take(length))} }
	switch tag := c.number(1); {
	case tag < 0x80 || tag >= 0xe0:
		return integer(int(int8(tag)))
	case tag&0xe0 == 0xa0:
		return text(tag & 0x1f)
	case tag == 0xc2 || tag == 0xc3:
		return boolean(tag == 0xc3)
	case tag >= 0xc4 && tag <= 0xc6:
		return text(c.number(1 << (tag - 0xc4)))
	case tag == 0xcb:
		return value{particle: particle.FLOAT, number: int64(c.number(8))}
	case tag >= 0xcc && tag <= 0xcf:
		return integer(c.number(1 << (tag - 0xcc)))
	case tag >= 0xd0 && tag <= 0xd3:
		bytes := 1 << (tag - 0xd0)
		return integer(c.number(bytes) << (64 - 8*bytes) >> (64 - 8*bytes))
	case tag >= 0xd9 && tag <= 0xdb:
		return text(c.number(1 << (tag - 0xd9)))
	}
	c.bad = true
	return value{}
}
