package localaerospike

import (
	"cmp"
	"errors"
	"slices"

	"github.com/aerospike/aerospike-client-go/v8/types"
	particle "github.com/aerospike/aerospike-client-go/v8/types/particle_type"
)

// The types of a message's fields.
const (
	namespaceField, setField, keyField, digestField = 0, 1, 2, 4
	partitionsField, resumeField, maxRecordsField   = 11, 12, 13
	batchField, filterField                         = 41, 43
)

const maxBinName = 15

func (s *Server) answerMessage(body []byte, out *reply) error {
	in := &cursor{rest: body}
	_, flags, _ := in.take(1), in.take(3), in.take(14)
	r := in.contents(flags)
	if in.bad {
		return errMalformed
	}
	filter, ok := compileFilter(r.fields[filterField])
	switch {
	case !ok:
		out.header(header{code: types.PARAMETER_ERROR, flags: isLast})
	case r.fields[batchField] != nil:
		return s.batch(&cursor{rest: r.fields[batchField]}, filter, out)
	case len(r.fields[digestField]) == digestBytes:
		s.single(r, string(r.fields[digestField]), 0, filter, out)
	default:
		return s.scan(r, filter, out)
	}
	return nil
}

// single reads or writes one record.
func (s *Server) single(r *request, digest string, index int, filter filter, out *reply) {
	code := types.OK
	var bins []bin
	s.store.change(digest, func(old *record) *record {
		switch {
		case string(r.fields[namespaceField]) != Namespace:
			code = types.INVALID_NAMESPACE
		case old == nil && r.flags[1]&(writes|deletes) != writes:
			code = types.KEY_NOT_FOUND_ERROR
		case old != nil && !filter(old):
			code = types.FILTERED_OUT
		case r.flags[1]&writes == 0:
			bins = r.selected(nil, old)
		default:
			old, code = r.written(old, digest)
		}
		return old
	})
	out.header(header{code: code, index: index, bins: len(bins)})
	out.bins(bins)
}

func (r *request) selected(into []bin, from *record) []bin {
	if r.flags[0]&readsNoBins != 0 {
		return into
	} else if len(r.operations) == 0 {
		return append(into, from.bins...)
	}
	for _, operation := range r.operations {
		if i := from.find(operation.name); i >= 0 {
			into = append(into, from.bins[i])
		}
	}
	return into
}

// written returns what a write makes of a record. One that has no bins does not exist.
func (r *request) written(old *record, digest string) (*record, types.ResultCode) {
	if r.flags[1]&deletes != 0 {
		return nil, types.OK
	} else if old != nil && r.flags[1]&onlyIfAbsent != 0 {
		return old, types.KEY_EXISTS_ERROR
	}
	next := &record{digest: digest, set: string(r.fields[setField]), key: string(r.fields[keyField])}
	if old != nil {
		if next.key = cmp.Or(next.key, old.key); r.flags[2]&replaces == 0 {
			next.bins = slices.Clone(old.bins)
		}
	}
	for _, operation := range r.operations {
		if operation.code != writeOperation {
			return old, types.UNSUPPORTED_FEATURE
		} else if len(operation.name) > maxBinName {
			return old, types.BIN_NAME_TOO_LONG
		}
		if next.bins = slices.DeleteFunc(next.bins, func(b bin) bool { return b.name == operation.name }); operation.particle != particle.NULL {
			next.bins = append(next.bins, operation.bin)
		}
	}
	if len(next.bins) == 0 {
		return nil, types.OK
	}
	return next, types.OK
}

// These say what follows a digest in a batch.
const repeatsLast, hasFlags, hasGeneration, hasExpiry = 1, 2, 4, 8

func (s *Server) batch(in *cursor, filter filter, out *reply) error {
	count, _ := in.number(4), in.take(1)
	var r *request
	for range count {
		index, digest, follows := in.number(4), in.take(digestBytes), in.number(1)
		if follows&^hasGeneration == hasFlags|hasExpiry {
			flags := in.take(3)
			if in.take(4); follows&hasGeneration != 0 {
				in.take(2)
			}
			r = in.contents(flags)
		} else if follows != repeatsLast {
			return errMalformed
		}
		if in.bad || r == nil || r.fields[filterField] != nil {
			return errMalformed
		}
		s.single(r, string(digest), index, filter, out)
		if err := out.flushIfFull(); err != nil {
			return err
		}
	}
	out.header(header{flags: isLast})
	return nil
}

// A position is where a scan takes up a partition.
type position struct {
	partition int
	after     string
}

func (r *request) positions() (positions []position) {
	for id := range slices.Chunk(r.fields[partitionsField], 2) {
		if len(id) == 2 {
			positions = append(positions, position{partition: partitionOf(string(id))})
		}
	}
	for digest := range slices.Chunk(r.fields[resumeField], digestBytes) {
		if len(digest) == digestBytes {
			positions = append(positions, position{partitionOf(string(digest)), string(digest)})
		}
	}
	return positions
}

// scan reads the whole namespace if it is given no set. As on a real server, and
// unlike a batch, it leaves out a record that has none of the bins that it names.
func (s *Server) scan(r *request, filter filter, out *reply) error {
	if string(r.fields[namespaceField]) != Namespace {
		out.header(header{code: types.INVALID_NAMESPACE, flags: isLast})
		return nil
	}
	set, most, sent := string(r.fields[setField]), (&cursor{rest: r.fields[maxRecordsField]}).number(8), 0
	var records []*record
	var bins []bin
	for _, from := range r.positions() {
		records = s.store.after(records[:0], from.partition, from.after)
		for _, found := range records {
			if set != "" && found.set != set || most > 0 && sent == most || !filter(found) {
				continue
			}
			if bins = r.selected(bins[:0], found); len(bins) == 0 && r.flags[0]&readsNoBins == 0 {
				continue
			}
			if s.options.BeforeScanned != nil {
				if err := s.options.BeforeScanned(); err != nil {
					return errors.Join(err, out.flush())
				}
			}
			sent++
			out.scanned(found, bins)
			if err := out.flushIfFull(); err != nil {
				return err
			}
		}
	}
	out.header(header{flags: isLast})
	return nil
}

func (r *reply) scanned(found *record, bins []bin) {
	r.header(header{fields: 3 + min(len(found.key), 1), bins: len(bins)})
	r.field(namespaceField, Namespace)
	r.field(digestField, found.digest)
	if r.field(setField, found.set); found.key != "" {
		r.field(keyField, found.key)
	}
	r.bins(bins)
}
