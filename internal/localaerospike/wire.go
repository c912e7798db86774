package localaerospike

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/aerospike/aerospike-client-go/v8/types"
)

// A frame begins with a version, a type and six bytes of length.
const (
	frameVersion, frameHeaderBytes      = 2, 8
	infoFrame, adminFrame, messageFrame = 1, 2, 3
	maxFrameBytes                       = 128 << 20
)

// A message has a header with three bytes of flags, then fields, then operations.
const (
	messageHeaderBytes = 22

	readsNoBins                   = 32       // in the first
	writes, deletes, onlyIfAbsent = 1, 2, 32 // in the second
	isLast, replaces              = 1, 16    // in the third

	readOperation, writeOperation = 1, 2
)

var errMalformed = errors.New("the request is malformed")

func readFrame(in io.Reader) (kind byte, body []byte, err error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(in, header[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint64(header[:]) & (1<<48 - 1)
	if header[0] != frameVersion || size > maxFrameBytes {
		return 0, nil, errMalformed
	}
	body = make([]byte, size)
	_, err = io.ReadFull(in, body)
	return header[1], body, err
}

// A cursor reads a request. Once that has proved too short or wrong, it gives nothing more.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) take(n int) (taken []byte) {
	if c.bad = c.bad || n < 0 || n > len(c.rest); c.bad {
		return nil
	}
	taken, c.rest = c.rest[:n:n], c.rest[n:]
	return taken
}

func (c *cursor) number(bytes int) (n int) {
	for _, b := range c.take(bytes) {
		n = n<<8 | int(b)
	}
	return n
}

// fields returns so many by their types.
func (c *cursor) fields(count int) map[byte][]byte {
	fields := make(map[byte][]byte, count)
	for range count {
		size, kind := c.number(4), c.number(1)
		if kind == batchField { // the client counts a filter that came before it in its size
			size = len(c.rest) + 1
		}
		fields[byte(kind)] = c.take(size - 1)
	}
	return fields
}

// A request is a message, or one of the parts of a batch.
type request struct {
	flags      [3]byte
	fields     map[byte][]byte
	operations []operation
}

type operation struct {
	code byte
	bin
}

// contents reads the numbers of fields and operations, and then those.
func (c *cursor) contents(flags []byte) *request {
	r, fields, operations := &request{}, c.number(2), c.number(2)
	copy(r.flags[:], flags)
	r.fields = c.fields(fields)
	for range operations {
		size, code, particle, _, nameSize := c.number(4), c.number(1), c.number(1), c.take(1), c.number(1)
		r.operations = append(r.operations, operation{byte(code), bin{string(c.take(nameSize)), byte(particle), string(c.take(size - 4 - nameSize))}})
	}
	return r
}

// A reply gathers one frame at a time.
type reply struct {
	to    io.Writer
	kind  byte
	bytes []byte
}

func newReply(to io.Writer, kind byte) *reply {
	return &reply{to, kind, make([]byte, frameHeaderBytes, 512)}
}

func (r *reply) flush() error {
	binary.BigEndian.PutUint64(r.bytes, frameVersion<<56|uint64(r.kind)<<48|uint64(len(r.bytes)-frameHeaderBytes))
	_, err := r.to.Write(r.bytes)
	r.bytes = r.bytes[:frameHeaderBytes]
	return err
}

func (r *reply) flushIfFull() error {
	if len(r.bytes) < 128<<10 {
		return nil
	}
	return r.flush()
}

// A header's index is the position of a key in a batch.
type header struct {
	code                types.ResultCode
	flags               byte
	index, fields, bins int
}

func (r *reply) header(h header) {
	var b [messageHeaderBytes]byte
	b[0], b[3], b[5] = messageHeaderBytes, h.flags, byte(h.code)
	binary.BigEndian.PutUint32(b[14:], uint32(h.index))
	binary.BigEndian.PutUint16(b[18:], uint16(h.fields))
	binary.BigEndian.PutUint16(b[20:], uint16(h.bins))
	r.bytes = append(r.bytes, b[:]...)
}

func (r *reply) field(kind byte, value string) {
	r.bytes = append(append(binary.BigEndian.AppendUint32(r.bytes, uint32(len(value)+1)), kind), value...)
}

func (r *reply) bins(bins []bin) {
	for _, b := range bins {
		r.bytes = binary.BigEndian.AppendUint32(r.bytes, uint32(4+len(b.name)+len(b.value)))
		r.bytes = append(append(append(r.bytes, readOperation, b.particle, 0, byte(len(b.name))), b.name...), b.value...)
	}
}
