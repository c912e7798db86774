package cache

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/zeebo/xxh3"
)

// records is a result's file: its label, its frames, and an empty record at the
// end. Each has its length and a checksum before it. The checksum is seeded with
// the one before, so a record that is lost, moved or from another file shows too.
type records struct {
	file     *os.File
	checksum uint64
	// unread is the bytes that are left, when reading.
	unread int64
}

const recordHeaderBytes = 16

var errDamaged = errors.New("a cached result is damaged")

func createRecords(path string, l label) (*records, error) {
	encoded, err := json.Marshal(l)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	r := &records{file: file}
	return r, r.add(encoded)
}

func (r *records) add(content []byte) error {
	r.checksum = xxh3.HashSeed(content, r.checksum)
	header := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(len(content))), r.checksum)
	if _, err := r.file.Write(header); err != nil {
		return err
	}
	_, err := r.file.Write(content)
	return err
}

func (r *records) end() error { return r.add(nil) }

// close has no error that the checksums would not find.
func (r *records) close() { _ = r.file.Close() }

func openRecords(path string) (_ *records, l label, err error) {
	r := &records{}
	if r.file, err = os.Open(path); err != nil {
		return nil, l, err
	}
	var encoded []byte
	info, err := r.file.Stat()
	if err == nil {
		r.unread = info.Size()
		err = r.next(reusing(&encoded))
	}
	if err != nil || json.Unmarshal(encoded, &l) != nil {
		r.close()
		return nil, l, errDamaged
	}
	return r, l, nil
}

func reusing(buffer *[]byte) func(int) []byte {
	return func(bytes int) []byte {
		*buffer = slices.Grow((*buffer)[:0], bytes)[:bytes]
		return *buffer
	}
}

// next returns io.EOF only at the record that ends the file.
func (r *records) next(room func(bytes int) []byte) error {
	var header [recordHeaderBytes]byte
	_, err := io.ReadFull(r.file, header[:])
	length := binary.LittleEndian.Uint64(header[:])
	if r.unread -= recordHeaderBytes; err != nil || length > uint64(r.unread) {
		return errDamaged
	}
	var content []byte
	if r.unread -= int64(length); length > 0 {
		content = room(int(length))
		_, err = io.ReadFull(r.file, content)
	}
	switch r.checksum = xxh3.HashSeed(content, r.checksum); {
	case err != nil || r.checksum != binary.LittleEndian.Uint64(header[8:]):
		return errDamaged
	case length == 0:
		return io.EOF
	}
	return nil
}

func (r *result) readLabel() error {
	records, l, err := openRecords(r.path)
	if r.label = l; err == nil {
		records.close()
	}
	return err
}

func verifyRecords(path string) error {
	r, _, err := openRecords(path)
	if err != nil {
		return err
	}
	defer r.close()
	for buffer := new([]byte); err == nil; {
		err = r.next(reusing(buffer))
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
