package worker

import (
	"cmp"
	"slices"

	"github.com/roost-sql/roost/cache"
	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/kernel"
	"github.com/roost-sql/roost/internal/reader"
	"github.com/roost-sql/roost/internal/sqltext"
)

// A piece is one split, and where it is to be read.
type piece struct {
	key cache.Split
	// Either it is at a position in a segment, or it has a source.
	segment  *cache.Segment
	position int
	source   *clusterpb.Split
}

func (p piece) hasDeletes() bool { return len(p.source.GetDeletes()) > 0 }

// rows is only a bound for a piece that has deletes.
func (p piece) rows() int64 {
	if p.segment != nil {
		return p.segment.Counts[p.position]
	}
	return p.key.Rows
}

// A stretch is pieces that are read in one go: forward through one segment, or from the source.
type stretch []piece

// arrange puts splits in the order of their files, so that a table's rows come
// in the same order whatever is cached. Each change of place costs the kernel
// about a millisecond to plan, so beyond maxStretches it goes by place instead.
func arrange(hits []cache.Hit, sources []*clusterpb.Split, maxStretches int) (stretches []stretch, inOrder bool) {
	var byPlace []piece
	for _, hit := range hits {
		for _, i := range hit.Wanted {
			byPlace = append(byPlace, piece{key: hit.Splits[i], segment: hit.Segment, position: i})
		}
	}
	for _, split := range sources {
		byPlace = append(byPlace, piece{key: cacheKey(split), source: split})
	}
	byFile := slices.SortedFunc(slices.Values(byPlace), func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.key.Path, b.key.Path), cmp.Compare(a.key.FirstRow, b.key.FirstRow))
	})
	if stretches = stretchesOf(byFile); len(stretches) <= max(maxStretches, len(hits)+1) {
		return stretches, true
	}
	return stretchesOf(byPlace), false
}

func stretchesOf(pieces []piece) (stretches []stretch) {
	start := 0
	for i := 1; i <= len(pieces); i++ {
		if i == len(pieces) || pieces[i].segment != pieces[i-1].segment || pieces[i].position < pieces[i-1].position {
			stretches, start = append(stretches, pieces[start:i]), i
		}
	}
	return stretches
}

// partsOf reads the scan's needed columns of the stretches, in order.
func partsOf(scan *clusterpb.Scan, stretches []stretch, staged *reader.Staged) (parts []connector.Part) {
	columns := neededColumns(scan)
	inPart := map[cache.Split]*clusterpb.Split{}
	for _, split := range scan.Splits {
		if split.SkipHead+split.SkipTail > 0 {
			inPart[cacheKey(split)] = split
		}
	}
	for _, s := range stretches {
		if s[0].segment != nil {
			parts = append(parts, segmentPart(s, columns, inPart))
			continue
		}
		splits := make([]*clusterpb.Split, len(s))
		for i, p := range s {
			splits[i] = p.source
		}
		parts = append(parts, staged.Parts(splits)...)
	}
	return parts
}

// segmentPart gives a whole segment no filter, which would slow it.
func segmentPart(wanted stretch, columns []cache.Column, inPart map[cache.Split]*clusterpb.Split) connector.Part {
	segment := wanted[0].segment
	part := connector.Part{From: sqltext.Path(segment.Name, "main", segmentTable) + " AS s"}
	for _, column := range columns {
		value := "s." + connector.StoredName(slices.Index(segment.Columns, column))
		if !kernel.Storable(column.Type) {
			value = sqltext.Cast(value, column.Type)
		}
		part.Values = append(part.Values, value)
	}
	var spans []sqltext.Span
	row := int64(0)
	for i, split := range segment.Splits {
		if len(wanted) > 0 && wanted[0].position == i {
			spans, wanted = sqltext.AppendSpan(spans, row+inPart[split].GetSkipHead(), row+segment.Counts[i]-inPart[split].GetSkipTail()), wanted[1:]
		}
		row += segment.Counts[i]
	}
	if spans[0] != (sqltext.Span{End: row}) {
		part.Where = sqltext.InSpans("rowid", spans)
	}
	return part
}
