package plain

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Validate checks every offset and string of a batch from a client. Its error is short, valid text, whatever the batch holds.
func Validate(batch arrow.RecordBatch) error {
	for _, column := range batch.Columns() {
		if text, ok := column.(*array.String); ok && isValidText(text) {
			continue
		} else if err := array.ValidateFull(array.MakeFromData(withNullBuffers(column.Data()))); err != nil {
			return fmt.Errorf("%.200s", strings.ToValidUTF8(err.Error(), "?"))
		}
	}
	return nil
}

// isValidText is several times faster than a check of each string by itself.
func isValidText(text *array.String) bool {
	if text.Len() == 0 || text.Data().Buffers()[2] == nil || array.Validate(text) != nil {
		return false
	}
	bytes, offsets := text.Data().Buffers()[2].Bytes(), text.ValueOffsets()
	last := int32(0)
	for _, offset := range offsets {
		if offset < last || int(offset) > len(bytes) || int(offset) < len(bytes) && !utf8.RuneStart(bytes[offset]) {
			return false
		}
		last = offset
	}
	return utf8.Valid(bytes[offsets[0]:last])
}

// withNullBuffers gives arrays of the null type the one buffer that arrow-go's validator expects, and its IPC reader leaves out.
func withNullBuffers(data arrow.ArrayData) arrow.ArrayData {
	switch {
	case data.DataType().ID() == arrow.NULL:
		return array.NewData(arrow.Null, data.Len(), []*memory.Buffer{nil}, nil, data.Len(), data.Offset())
	case data.DataType().ID() == arrow.DICTIONARY && data.Len() > 0:
		return array.NewDataWithDictionary(data.DataType(), data.Len(), data.Buffers(), data.NullN(), data.Offset(), withNullBuffers(data.Dictionary()).(*array.Data))
	case len(data.Children()) == 0:
		return data
	}
	children := make([]arrow.ArrayData, len(data.Children()))
	for i, child := range data.Children() {
		children[i] = withNullBuffers(child)
	}
	return array.NewData(data.DataType(), data.Len(), data.Buffers(), children, data.NullN(), data.Offset())
}
