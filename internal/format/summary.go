// Package format says what the packages below it find out about a file. They know
// what is in a file, and not where it is or which table it belongs to.
package format

import (
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/format/text"
	"github.com/roost-sql/roost/internal/predicate"
)

// A Summary is what a snapshot needs of one version of one file. It is never changed.
type Summary struct {
	// A text file has a Survey instead of a Layout, since its types depend on the table's other files.
	Layout *clusterpb.Layout
	Survey *text.Survey
	Rows   int64
	// ColumnBytes is by position in the layout.
	ColumnBytes []int64
	Runs        []Run
	// Indivisible says that the file can only be read whole.
	Indivisible bool
}

// A Run is the consecutive rows that make one split.
type Run struct {
	FirstRow, Rows, Bytes int64
	// Ranges is by position in the layout, or nil.
	Ranges []predicate.Range
}

// OfText shares the size of a file out among its columns.
func OfText(survey *text.Survey, size int64) *Summary {
	s := &Summary{Survey: survey, Rows: survey.Rows, Indivisible: true}
	var total int64
	for _, column := range survey.Columns {
		total += column.Bytes + 1
	}
	for _, column := range survey.Columns {
		s.ColumnBytes = append(s.ColumnBytes, int64(float64(size)*float64(column.Bytes+1)/float64(total)))
	}
	if s.Rows > 0 {
		s.Runs = []Run{{Rows: s.Rows, Bytes: size}}
	}
	return s
}
