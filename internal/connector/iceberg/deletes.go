package iceberg

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
)

type deleteFile struct {
	*clusterpb.Delete
	sequence int64
	// low and high bound the paths that it lists, unless they are nil.
	low, high []byte
}

// A deleteIndex has a snapshot's delete files by what they may apply to.
type deleteIndex struct {
	everywhere          []deleteFile
	byPartition, byPath map[string][]deleteFile
}

func (b *builder) indexDeletes(entries []ice.ManifestEntry) (*deleteIndex, error) {
	x := &deleteIndex{byPartition: map[string][]deleteFile{}, byPath: map[string][]deleteFile{}}
	for _, entry := range entries {
		data := entry.DataFile()
		if data.ContentType() == ice.EntryContentData {
			continue
		}
		d, err := b.deleteOf(entry)
		if err != nil {
			return nil, err
		}
		switch spec := b.metadata.PartitionSpecByID(int(data.SpecID())); {
		case d.Fields == nil && d.low != nil && string(d.low) == string(d.high):
			x.byPath[string(d.low)] = append(x.byPath[string(d.low)], d)
		case d.Fields != nil && spec != nil && spec.IsUnpartitioned():
			x.everywhere = append(x.everywhere, d)
		default:
			x.byPartition[partitionKey(data)] = append(x.byPartition[partitionKey(data)], d)
		}
	}
	return x, nil
}

func (b *builder) deleteOf(entry ice.ManifestEntry) (d deleteFile, err error) {
	data := entry.DataFile()
	d = deleteFile{&clusterpb.Delete{Rows: data.Count()}, entry.SequenceNum(), data.LowerBoundValues()[connector.DeletedPathID], data.UpperBoundValues()[connector.DeletedPathID]}
	if d.File, err = b.fileOf(entry, ice.ParquetFile, ice.PuffinFile); err != nil {
		return d, err
	}
	if path := data.ReferencedDataFile(); path != nil {
		d.low, d.high = []byte(*path), []byte(*path)
	}
	if data.ContentOffset() != nil && data.ContentSizeInBytes() != nil && strings.EqualFold(string(data.FileFormat()), string(ice.PuffinFile)) {
		if d.Offset, d.Length = *data.ContentOffset(), *data.ContentSizeInBytes(); data.ReferencedDataFile() == nil {
			return d, fault.External.Errorf("the deletion vector in %s names no data file", data.FilePath())
		}
	}
	if data.ContentType() != ice.EntryContentEqDeletes {
		return d, nil
	}
	for _, id := range data.EqualityFieldIDs() {
		field, err := b.comparable(id)
		if err != nil {
			return d, fault.Unsupported.Errorf("%s deletes by the field with id %d: %w", data.FilePath(), id, err)
		}
		d.Fields = append(d.Fields, field)
	}
	if d.Fields == nil {
		return d, fault.External.Errorf("%s deletes by value, but names no columns", data.FilePath())
	}
	return d, nil
}

// comparable returns a field that a delete goes by. It still does if the column has since been dropped.
func (b *builder) comparable(id int) (string, error) {
	for _, schema := range slices.Backward(append(slices.Clone(b.metadata.Schemas()), b.metadata.CurrentSchema())) {
		for _, source := range schema.Fields() {
			if source.ID == id {
				field, err := FieldOf(source, b.metadata.NameMapping())
				field.Name = "" // a new one changes no row
				return encode(field), err
			}
		}
	}
	return "", errors.New("it is not a top-level column, which is not supported")
}

func partitionKey(data ice.DataFile) string {
	key, values := fmt.Sprint(data.SpecID()), data.Partition()
	for _, id := range slices.Sorted(maps.Keys(values)) {
		// A column may have been widened between two files of one partition.
		value := values[id]
		if n, isInteger := integerOf(value); isInteger {
			value = n
		} else if narrow, isFloat := value.(float32); isFloat {
			value = float64(narrow)
		}
		if value != nil {
			key += fmt.Sprint(" ", id, constantOf(value))
		}
	}
	return key
}

// applyingTo follows the specification's rules for planning a scan.
func (x *deleteIndex) applyingTo(entry ice.ManifestEntry) (deletes []*clusterpb.Delete) {
	if len(x.everywhere)+len(x.byPartition)+len(x.byPath) == 0 {
		return nil
	}
	path, sequence := entry.DataFile().FilePath(), entry.SequenceNum()
	for _, d := range slices.Concat(x.everywhere, x.byPartition[partitionKey(entry.DataFile())], x.byPath[path]) {
		switch {
		case d.Fields != nil && d.sequence > sequence:
			deletes = append(deletes, d.Delete)
		case d.Fields == nil && d.sequence >= sequence && path >= string(d.low) && (d.high == nil || path <= string(d.high)):
			own := proto.CloneOf(d.Delete)
			own.Target, deletes = path, append(deletes, own)
		}
	}
	// A deletion vector has all the positions that lists of them had before it.
	if slices.ContainsFunc(deletes, func(d *clusterpb.Delete) bool { return d.Length > 0 }) {
		deletes = slices.DeleteFunc(deletes, func(d *clusterpb.Delete) bool { return d.Fields == nil && d.Length == 0 })
	}
	slices.SortStableFunc(deletes, func(a, b *clusterpb.Delete) int { return strings.Compare(a.File.Path, b.File.Path) })
	return deletes
}

func digestOf(deletes []*clusterpb.Delete, copies int) string {
	digest := sha256.New()
	for _, d := range deletes {
		fmt.Fprintf(digest, "%q %q %d %q ", d.File.Path, d.File.Version, d.Offset, d.Fields)
	}
	return fmt.Sprintf("%x/%d", digest.Sum(nil)[:16], copies)
}
