package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

const (
	magic          = "PAR1"
	encryptedMagic = "PARE"
)

// fileMetadata is a footer as Thrift decodes it. arrow-go would go on to build
// a schema from it, and refuse files that the kernel can read.
type fileMetadata struct {
	raw metadata.FileMetaData
	// fields is the number of top-level columns.
	fields int
	// leaves has an entry for each chunk of a row group.
	leaves []leaf
}

type leaf struct {
	element, field int
	// plain says that the leaf is its field, with one value for each row.
	plain bool
}

func readMetadata(ctx context.Context, f file) (*fileMetadata, error) {
	in, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	const tailBytes = 8 // the footer's length, then the magic
	tail := make([]byte, tailBytes)
	if f.Size >= tailBytes {
		if _, err := in.ReadAt(tail, f.Size-tailBytes); err != nil {
			return nil, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case string(tail[4:]) == encryptedMagic:
		return nil, errors.New("it is encrypted")
	case string(tail[4:]) != magic || length > f.Size-tailBytes:
		return nil, errors.New("it has no Parquet footer, so it is truncated, still being written, or not Parquet")
	}
	raw := make([]byte, length)
	if _, err := in.ReadAt(raw, f.Size-tailBytes-length); err != nil {
		return nil, err
	}
	meta := &fileMetadata{}
	allocate(&meta.raw.FileMetaData)
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(raw)}
	limits := &thrift.TConfiguration{MaxMessageSize: int32(min(length+1, math.MaxInt32))}
	if err := meta.raw.Read(ctx, thrift.NewTCompactProtocolConf(buffer, limits)); err != nil {
		return nil, fmt.Errorf("its footer is damaged (%w)", err)
	}
	meta.findLeaves()
	return meta, nil
}

// allocate makes a value of a type that arrow-go does not export.
func allocate[T any](pointer **T) { *pointer = new(T) }

// findLeaves walks the schema, which is a tree written out depth first.
func (m *fileMetadata) findLeaves() {
	elements := m.raw.FileMetaData.Schema
	unvisited := int32(0) // below the current top-level field
	for i := 1; i < len(elements); i++ {
		topLevel := unvisited == 0
		if topLevel {
			m.fields++
		} else {
			unvisited--
		}
		if unvisited += elements[i].GetNumChildren(); elements[i].GetNumChildren() == 0 {
			plain := topLevel && parquet.Repetition(elements[i].GetRepetitionType()) != parquet.Repetitions.Repeated
			m.leaves = append(m.leaves, leaf{element: i, field: m.fields - 1, plain: plain})
		}
	}
}

// schemaKey is all in the footer that bears on the columns' types. It is empty
// if there is a type that the kernel may know and arrow-go does not.
func (m *fileMetadata) schemaKey() (string, error) {
	for _, element := range m.raw.FileMetaData.Schema {
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() != 1 {
			return "", nil
		}
	}
	key, err := json.Marshal([]any{m.raw.FileMetaData.Schema, m.raw.CreatedBy, m.raw.KeyValueMetadata().FindValue("geo")})
	return string(key), err
}
