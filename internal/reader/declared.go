package reader

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/coltype"
	"github.com/roost-sql/roost/internal/format/delimited"
	"github.com/roost-sql/roost/internal/format/parquet"
	"github.com/roost-sql/roost/internal/format/text"
)

// DeclaredLayout is that of a file whose table declares its types. textOptions is nil for Parquet, and otherwise text.Options as JSON.
func DeclaredLayout(stored []*clusterpb.Column, textOptions []byte, padded map[string]string) *clusterpb.Layout {
	layout := &clusterpb.Layout{Columns: stored}
	layout.Reading, _ = json.Marshal(declaredReading{textOptions, padded}) // it has only JSON and strings
	if textOptions != nil {
		layout.Format = clusterpb.Format_CSV
	}
	return layout
}

// A declaredReading is also a text.Reading. Padded has, by name, the types that hold a CHAR(n).
type declaredReading struct {
	Options json.RawMessage   `json:",omitempty"`
	Padded  map[string]string `json:",omitempty"`
}

// parquetView is of a Parquet file, which has a Reading only from DeclaredLayout.
func parquetView(path string, layout *clusterpb.Layout) view {
	return view{path: path, call: readParquet, layout: layout, declared: layout.Reading != nil}
}

func (v view) asDeclared(value, stored string, column *clusterpb.Column) string {
	var reading declaredReading
	_ = json.Unmarshal(v.layout.Reading, &reading) // DeclaredLayout wrote it
	declared := cmp.Or(reading.Padded[column.Name], column.Type)
	value, _ = parquet.AsDeclared(value, coltype.Parse("", stored), coltype.Parse("", declared)) // or the column has a Problem
	return value
}

func (h *hold) fromDelimited(ctx context.Context, w want, how *federation.Text) (string, error) {
	encoded, _ := json.Marshal(how) // it came from JSON
	return h.convert(ctx, w, fmt.Sprintf("%x", sha256.Sum256(encoded)), func(path string, out io.Writer) error {
		return delimited.ToParquet(ctx, text.File{Name: w.Path, Local: path}, how, out)
	})
}
