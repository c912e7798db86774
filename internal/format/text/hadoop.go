package text

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/klauspost/compress/snappy"
)

// hadoopSnappy reads Hadoop's framing: blocks that each have their length, and then pieces that each have their compressed length.
type hadoopSnappy struct {
	source io.Reader
	// left is what the block still holds after ready.
	left  int
	ready []byte
}

var errNotHadoopSnappy = errors.New("it is damaged, or its Snappy is not framed as Hadoop's is")

func (h *hadoopSnappy) length() (int, error) {
	var n uint32
	err := binary.Read(h.source, binary.BigEndian, &n)
	if n > maxRecordBytes {
		return 0, errNotHadoopSnappy
	}
	return int(n), err
}

func (h *hadoopSnappy) Read(p []byte) (n int, err error) {
	for len(h.ready) == 0 && err == nil {
		if h.left == 0 {
			h.left, err = h.length()
		} else if !h.nextPiece() {
			err = errNotHadoopSnappy
		}
	}
	n = copy(p, h.ready)
	h.ready = h.ready[n:]
	return n, err
}

func (h *hadoopSnappy) nextPiece() bool {
	length, err := h.length()
	if err != nil {
		return false
	}
	piece := make([]byte, length)
	if _, err = io.ReadFull(h.source, piece); err != nil {
		return false
	}
	if length, err = snappy.DecodedLen(piece); err != nil || length > h.left {
		return false
	}
	h.left -= length
	h.ready, err = snappy.Decode(nil, piece)
	return err == nil
}
