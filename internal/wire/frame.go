// Package wire encodes Arrow batches as the very bytes that go to the client,
// so that nothing between the kernel and the socket has to look at them again.
package wire

import (
	"io"
	"math/bits"
	"sync"

	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// A Frame is one serialized FlightData message. It has one owner, who frees it
// or passes it on; sending it on a gRPC stream passes it on.
type Frame struct{ data mem.BufferSlice }

// NewFrame returns a frame of this size, and its bytes to fill.
func NewFrame(size int) (*Frame, []byte) {
	buffer := buffers.Get(size)
	return &Frame{mem.BufferSlice{mem.NewBuffer(buffer, buffers)}}, *buffer
}

// FrameOf returns a frame that shares bytes that never change.
func FrameOf(content []byte) *Frame { return &Frame{mem.BufferSlice{mem.SliceBuffer(content)}} }

// Bytes is good until the frame is freed or passed on, and must not be changed.
func (f *Frame) Bytes() []byte {
	if len(f.data) == 1 {
		return f.data[0].ReadOnlyData()
	}
	return f.data.Materialize()
}

// ReadFrame reads back what WriteAt wrote.
func ReadFrame(r io.ReaderAt, offset int64, size int) (*Frame, error) {
	frame, content := NewFrame(size)
	if _, err := r.ReadAt(content, offset); err != nil {
		frame.Free()
		return nil, err
	}
	return frame, nil
}

// WriteAt writes the frame's Len bytes.
func (f *Frame) WriteAt(w io.WriterAt, offset int64) error {
	for _, buffer := range f.data {
		if _, err := w.WriteAt(buffer.ReadOnlyData(), offset); err != nil {
			return err
		}
		offset += int64(buffer.Len())
	}
	return nil
}

// Len is the frame's size in bytes.
func (f *Frame) Len() int { return f.data.Len() }

// Free returns the frame's memory for reuse.
func (f *Frame) Free() {
	f.data.Free()
	f.data = nil
}

// Codec is gRPC's protobuf codec, except that it moves a *Frame as it is.
func Codec() encoding.CodecV2 { return codec{encoding.GetCodecV2(proto.Name)} }

type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if frame, ok := v.(*Frame); ok {
		data := frame.data
		frame.data = nil
		return data, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if frame, ok := v.(*Frame); ok {
		data.Ref()
		frame.data = data
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

// bufferPool keeps buffers by powers of two. Unlike gRPC's own, it does not
// clear them: a frame is written from end to end.
type bufferPool [bits.UintSize]sync.Pool

var buffers = new(bufferPool)

func (p *bufferPool) Get(size int) *[]byte {
	class := bits.Len(uint(size - 1))
	buffer, ok := p[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (p *bufferPool) Put(buffer *[]byte) { p[bits.Len(uint(cap(*buffer)-1))].Put(buffer) }
