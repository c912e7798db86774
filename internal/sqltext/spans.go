package sqltext

import (
	"fmt"
	"strings"
)

// A Span is the row numbers from Start up to, but without, End.
type Span struct{ Start, End int64 }

// AppendSpan adds a span that lies after the others, joining neighbours.
func AppendSpan(spans []Span, start, end int64) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].End == start {
		spans[last].End = end
		return spans
	}
	return append(spans, Span{start, end})
}

// maxAlternatives bounds the spans that each row is compared with in turn.
const maxAlternatives = 32

// InSpans is the condition that a row number lies in one of the ordered spans.
// The kernel skips row groups by it.
func InSpans(rowNumber string, spans []Span) string {
	hull := fmt.Sprintf("%s BETWEEN %d AND %d", rowNumber, spans[0].Start, spans[len(spans)-1].End-1)
	switch {
	case len(spans) == 1:
		return hull
	case len(spans) > maxAlternatives:
		return hull + " AND " + search(rowNumber, spans)
	}
	alternatives := make([]string, len(spans))
	for i := range spans {
		alternatives[i] = InSpans(rowNumber, spans[i:i+1])
	}
	return "(" + strings.Join(alternatives, " OR ") + ")"
}

// search is a binary search, written as nested CASEs.
func search(rowNumber string, spans []Span) string {
	if len(spans) == 1 {
		return InSpans(rowNumber, spans)
	}
	half := len(spans) / 2
	return fmt.Sprintf("CASE WHEN %s < %d THEN %s ELSE %s END",
		rowNumber, spans[half].Start, search(rowNumber, spans[:half]), search(rowNumber, spans[half:]))
}
