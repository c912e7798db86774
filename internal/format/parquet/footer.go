// Package parquet reads the footers of Parquet files: their row groups, statistics
// and field ids, and where each column's bytes are. The kernel reads the rest.
package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/thrift/lib/go/thrift"
)

// Magic begins and ends a file.
const Magic = "PAR1"

const encryptedMagic = "PARE"

// A Footer is as Thrift decodes it. arrow-go would go on to build
// a schema from it, and refuse files that the kernel can read.
type Footer struct {
	raw metadata.FileMetaData
	// Offset is where it begins in its file.
	Offset int64
	// Fields are the top-level columns.
	Fields []*Node
	// leaves has an entry for each chunk of a row group.
	leaves []leaf
}

type leaf struct {
	element, field int
	// plain says that the leaf is its field, with one value for each row.
	plain bool
}

// A Node is a place in the tree of a file's schema.
type Node struct {
	element  int
	children []*Node
}

// ReadFooter reads that of a file of this size. tail returns so many of its last bytes.
func ReadFooter(ctx context.Context, size int64, tail func(length int64) ([]byte, error)) (_ *Footer, err error) {
	defer func() {
		// The decoder trusts the counts in the footer.
		if p := recover(); p != nil {
			err = fmt.Errorf("its footer is damaged (%v)", p)
		}
	}()
	const endBytes = 8 // the footer's length, then the magic
	end := make([]byte, endBytes)
	if size >= endBytes {
		if end, err = tail(endBytes); err != nil {
			return nil, err
		}
	}
	length := int64(binary.LittleEndian.Uint32(end))
	switch {
	case string(end[4:]) == encryptedMagic:
		return nil, errors.New("it is encrypted")
	case string(end[4:]) != Magic || length > size-endBytes:
		return nil, errors.New("it has no Parquet footer, so it is truncated, still being written, or not Parquet")
	}
	raw, err := tail(length + endBytes)
	if err != nil {
		return nil, err
	}
	meta := &Footer{Offset: size - endBytes - length}
	allocate(&meta.raw.FileMetaData)
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(raw[:length])}
	limits := &thrift.TConfiguration{MaxMessageSize: int32(min(length+1, math.MaxInt32))}
	if err := meta.raw.Read(ctx, thrift.NewTCompactProtocolConf(buffer, limits)); err != nil {
		return nil, fmt.Errorf("its footer is damaged (%w)", err)
	}
	meta.buildTree()
	for _, group := range meta.raw.RowGroups {
		if len(group.Columns) != len(meta.leaves) {
			return nil, errors.New("its footer is damaged (a row group has other columns than the schema)")
		}
		for _, chunk := range group.Columns {
			if chunk.MetaData == nil {
				return nil, errors.New("it has a column that is encrypted or damaged")
			}
		}
	}
	return meta, nil
}

// allocate makes a value of a type that arrow-go does not export.
func allocate[T any](pointer **T) { *pointer = new(T) }

// buildTree walks the schema, which is written out depth first.
func (m *Footer) buildTree() {
	elements, next := m.raw.FileMetaData.Schema, 1
	var visit func(depth int) *Node
	visit = func(depth int) *Node {
		n := &Node{element: next}
		next++
		if depth > maxDepth {
			panic("its columns are nested too deeply")
		}
		for range elements[n.element].GetNumChildren() {
			n.children = append(n.children, visit(depth+1))
		}
		if n.children == nil {
			m.leaves = append(m.leaves, leaf{element: n.element, field: len(m.Fields), plain: depth == 0 && !m.repeated(n)})
		}
		return n
	}
	for next < len(elements) {
		field := visit(0)
		m.Fields = append(m.Fields, field)
	}
}

const maxDepth = 1000

func (m *Footer) repeated(n *Node) bool {
	return parquet.Repetition(m.raw.FileMetaData.Schema[n.element].GetRepetitionType()) == parquet.Repetitions.Repeated
}

// SchemaKey is all in the footer that bears on the columns' types. It is empty
// if there is a type that the kernel may know and arrow-go does not.
func (m *Footer) SchemaKey() (string, error) {
	for _, element := range m.raw.FileMetaData.Schema {
		if element.LogicalType != nil && element.LogicalType.CountSetFieldsLogicalType() != 1 {
			return "", nil
		}
	}
	key, err := json.Marshal([]any{m.raw.FileMetaData.Schema, m.raw.CreatedBy, m.raw.KeyValueMetadata().FindValue("geo")})
	return string(key), err
}
