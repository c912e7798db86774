package aerospike

import (
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/roost-sql/roost/federation"
)

func (c *catalog) Read(ctx context.Context, scan *federation.Scan, splitText string, emit func(arrow.RecordBatch) error) error {
	part, err := parseSplit(splitText)
	if err != nil {
		return err
	}
	h := handleOf(scan.Table)
	r := newReader(scan, h, c.Strict, emit)
	defer r.rows.Release()
	s := selection{namespace: scan.Table.Schema, set: h.Set, allBins: r.wantsAllBins}
	if !s.allBins {
		s.bins = r.bins
	}
	if i := slices.IndexFunc(scan.Filter, h.isLookup); i >= 0 {
		if c.Strict && h.KeyIsGuessed {
			return unknownKeyType(scan.Table)
		}
		err = c.readKeys(ctx, s, h, scan.Filter, i, part, r.add)
	} else {
		for _, condition := range scan.Filter {
			s.tests = append(s.tests, h.expression(condition))
		}
		// A scan that names bins skips the records that have none of them, which are rows of NULLs.
		if len(s.bins) > 0 && !h.needsBin(federation.Condition{Op: federation.And, Parts: scan.Filter}, scan.Columns) {
			s.bins, s.allBins = nil, true
		}
		s.leavesPacked = !slices.ContainsFunc(scan.Columns, func(j int) bool { return h.Columns[j].Kind == document || h.Columns[j].Kind == anything })
		err = c.cluster.scan(ctx, s, part, r.add)
	}
	if err != nil {
		return err
	}
	return r.rows.Flush()
}

// readKeys reads a split's share of the keys that one of the conditions lists.
func (c *catalog) readKeys(ctx context.Context, s selection, h handle, filter []federation.Condition, lookup int, part split, visit visitor) error {
	if !c.Strict && !c.FindUnstoredKeys { // a scan would give the others' keys as NULL, which is in no list
		s.tests = append(s.tests, as.ExpKeyExists())
	}
	wanted := map[string]bool{}
	for _, text := range filter[lookup].Values {
		if part.looksUp(text) {
			wanted[text] = true
		}
	}
	for _, condition := range filter {
		if h.isLookup(condition) {
			wanted = intersection(wanted, condition.Values)
		} else {
			s.tests = append(s.tests, h.expression(condition))
		}
	}
	var keys []*as.Key
	for text := range wanted {
		var value any = text
		if h.Columns[filter[lookup].Column].Kind != varchar {
			value = parseInteger(text)
		}
		key, err := as.NewKey(s.namespace, s.set, value)
		if err != nil {
			return plainly(err)
		}
		keys = append(keys, key)
	}
	return c.cluster.lookUp(ctx, s, keys, visit)
}

func intersection(set map[string]bool, list []string) map[string]bool {
	both := make(map[string]bool, len(set))
	for _, text := range list {
		if set[text] {
			both[text] = true
		}
	}
	return both
}

// A reader makes rows of records.
type reader struct {
	*federation.Scan
	rows   *federation.Rows
	fields []field
	bins   []string
	strict bool
	// wantsAllBins is set where the query may have said *, so that a bin which the sample lacked must not go unnoticed.
	wantsAllBins bool
	count        int64
}

type field struct {
	bin   string
	isKey bool
	add   appender
}

func newReader(scan *federation.Scan, h handle, strict bool, emit func(arrow.RecordBatch) error) *reader {
	types := make([]arrow.DataType, len(scan.Columns))
	for i, j := range scan.Columns {
		types[i] = kinds[h.Columns[j].Kind].arrow
	}
	r := &reader{Scan: scan, rows: federation.NewRows(types, emit), strict: strict}
	for i, j := range scan.Columns {
		stored := h.Columns[j]
		if r.fields = append(r.fields, field{string(stored.Bin), stored.IsKey, stored.Kind.appender(r.rows.Field(i))}); !stored.IsKey {
			r.bins = append(r.bins, string(stored.Bin))
		}
	}
	r.wantsAllBins = strict && h.Inferred && len(r.bins) == len(h.Columns)-1
	return r
}

func (r *reader) add(record *as.Record) (more bool, _ error) {
	bytes, bins := 0, 0
	for i := range r.fields {
		f := &r.fields[i]
		var value any
		var has bool
		if f.isKey {
			value = keyOf(record)
			if has = value != nil; !has && r.strict {
				return false, r.keyless(record, r.Table.Columns[r.Columns[i]])
			}
		} else if value, has = record.Bins[f.bin]; has {
			bins++
		}
		if size, fits := f.add(value); fits {
			bytes += size
		} else if has && r.strict {
			return false, r.mistyped(record, r.Table.Columns[r.Columns[i]], value)
		} else {
			r.rows.Field(i).AppendNull()
		}
	}
	if r.wantsAllBins && bins < len(record.Bins) {
		return false, r.unsampled(record)
	}
	r.count++
	return r.count != r.Limit, r.rows.EndRow(bytes)
}

// place names a record by its digest, since its key may be missing, or private.
func (r *reader) place(record *as.Record) string {
	return fmt.Sprintf("the record with the digest %x in %s.%s", record.Key.Digest(), r.Table.Schema, r.Table.Name)
}

// keyless is an error since the record does have a key, and a filter or a join would miss it as NULL.
func (r *reader) keyless(record *as.Record, c federation.Column) error {
	return fmt.Errorf("%s was written without SendKey, so a scan cannot read its %q; leave that column out, look keys up with = or IN, "+
		"or set strict: false to read such keys as NULL, with find_unstored_keys for lookups to find them", r.place(record), c.Name)
}

func (r *reader) mistyped(record *as.Record, c federation.Column, value any) error {
	found := "a value of the type " + kinds[kindOf(value)].sqlType
	if value == nil {
		found = "an object that a client has serialized in its own language"
	} else if text, isString := value.(string); isString && !utf8.ValidString(text) {
		found = "a string that is not UTF-8"
	}
	return fmt.Errorf("%s has %s in %q, which does not fit that %s column; give it another type in a definition file, or set strict: false to read such values as NULL",
		r.place(record), found, c.Name, c.Type)
}

func (r *reader) unsampled(record *as.Record) error {
	var others []string
	for bin := range record.Bins {
		if !slices.Contains(r.bins, bin) {
			others = append(others, bin)
		}
	}
	return fmt.Errorf("%s has the bin %q, which no sampled record had; if it is new, call system.flush on the table, and if it is rare, "+
		"raise sample_size or write a definition file; strict: false leaves such bins out", r.place(record), slices.Min(others))
}
