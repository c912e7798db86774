package connector

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/predicate"
)

// The names, and the Fields, of the columns that give an Iceberg row's address: the Number of its
// split, and its position in that file. They are never cached, since numbers change between snapshots.
const (
	FileColumn = "roost$file"
	RowColumn  = "roost$row"
)

// The ids that Iceberg reserves for the fields of a file of deleted positions.
const (
	DeletedPathID     = 2147483546
	DeletedPositionID = 2147483545
)

// WithAddresses returns an Iceberg snapshot with FileColumn and RowColumn after its own columns.
func (s *Snapshot) WithAddresses() *Snapshot {
	addressed := &Snapshot{ID: s.ID + " addressed", Scan: s.Scan.With(s.Scan.Splits, 0)}
	addressed.Scan.Columns = slices.Clip(s.Scan.Columns)
	for _, name := range []string{FileColumn, RowColumn} {
		addressed.Scan.Columns = append(addressed.Scan.Columns, &clusterpb.Column{Name: name, Type: "BIGINT", Field: name})
	}
	for _, ranges := range s.Ranges {
		addressed.Ranges = append(addressed.Ranges, append(slices.Clip(ranges), predicate.Range{}, predicate.Range{}))
	}
	return addressed
}

// Only returns a snapshot of some of the splits.
func (s *Snapshot) Only(wanted func(*clusterpb.Split) bool) *Snapshot {
	part := &Snapshot{Scan: s.Scan.With(nil, 0)}
	for i, split := range s.Scan.Splits {
		if wanted(split) {
			part.Scan.Splits, part.Ranges = append(part.Scan.Splits, split), append(part.Ranges, s.Ranges[i])
		}
	}
	if len(part.Ranges) == len(s.Ranges) {
		return s
	}
	share := float64(clusterpb.TotalBytes(part.Scan.Splits)) / float64(max(clusterpb.TotalBytes(s.Scan.Splits), 1))
	part.Scan.Columns = make([]*clusterpb.Column, len(s.Scan.Columns))
	for j, column := range s.Scan.Columns {
		part.Scan.Columns[j] = proto.CloneOf(column)
		part.Scan.Columns[j].Bytes = int64(share * float64(column.Bytes))
	}
	part.Identify()
	return part
}

// Identify sets the ID from the columns and the splits.
func (s *Snapshot) Identify() {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %s", s.Scan.Location, s.Signature())
	for _, split := range s.Scan.Splits {
		fmt.Fprintf(digest, " %q %d %t", split.Identity(), split.FirstRow, split.Settled)
	}
	s.ID = fmt.Sprintf("%x", digest.Sum(nil)[:16])
}

// Signature is the same for two snapshots of a table if the same splits give the same rows in both.
func (s *Snapshot) Signature() string {
	var text []byte
	for _, c := range s.Scan.Columns {
		text = fmt.Appendf(text, "%q %q %t %q ", c.Name, c.Type, c.Partition, c.Field)
	}
	return string(text)
}

// Rows is an upper bound where there are deletes.
func (s *Snapshot) Rows() (rows int64) {
	for _, split := range s.Scan.Splits {
		rows += split.Rows
	}
	return rows
}
