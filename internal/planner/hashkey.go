package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/algebra"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/stage"
	"github.com/roost-sql/roost/internal/stats"
)

// A hashKey is a value by which rows are shared out: by its hash or, if it is the
// only key and has an anchor, by that one's ranges.
type hashKey struct {
	// values are equal in every row, once cast to the type as.
	values []algebra.Scalar
	as     string
	by     anchor
}

func (k hashKey) has(value algebra.Scalar) bool {
	return slices.ContainsFunc(k.values, func(v algebra.Scalar) bool { return v.Text == value.Text })
}

func (k hashKey) equal(other hashKey) bool {
	return k.as == other.as && k.by == other.by && len(k.values) == len(other.values) && !slices.ContainsFunc(k.values, func(v algebra.Scalar) bool { return !other.has(v) })
}

// implies reports whether rows that are shared out by k are so by wanted, which has one value.
func (k hashKey) implies(wanted hashKey) bool {
	return k.as == wanted.as && k.by == wanted.by && k.has(wanted.values[0])
}

func (k hashKey) with(value algebra.Scalar) hashKey {
	if !k.has(value) {
		k.values = append(slices.Clip(k.values), value)
	}
	return k
}

// within returns the keys with only the values that pass, or nil if one has none left.
func within(keys []hashKey, passes func(algebra.Scalar) bool) []hashKey {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i].values = slices.DeleteFunc(slices.Clone(key.values), func(v algebra.Scalar) bool { return !passes(v) })
		if len(keys[i].values) == 0 {
			return nil
		}
	}
	return keys
}

func among(values []algebra.Scalar) func(algebra.Scalar) bool { return hashKey{values: values}.has }

// bucket returns the number of the task that a row belongs to. It hashes twice:
// the kernel's own hash tables use the same function, and would be left with
// hashes that all end alike.
func (d *distributor) bucket(keys []hashKey) sqltree.Expr {
	if keys[0].by.sorted {
		return sqltree.CastTo(d.ask(stage.Owner, keys[0]), "SMALLINT")
	}
	values := make([]sqltree.Expr, len(keys))
	for i, key := range keys {
		if values[i] = key.values[0].Expr; d.typeOf(key.values[0]) != key.as {
			values[i] = &sqltree.Cast{Value: values[i], To: typeNamed(key.as), Try: true}
		}
	}
	hash := sqltree.NewCall("hash", sqltree.NewCall("hash", values...))
	return sqltree.CastTo(sqltree.Binary(hash, "%", sqltree.Int(int64(d.workers))), "SMALLINT")
}

// typeNamed is for the types in keyFamilies.
func typeNamed(kernelType string) *sqltree.Type {
	name, parameters, _ := strings.Cut(strings.TrimSuffix(kernelType, ")"), "(")
	t := sqltree.NewType(strings.Replace(name, " WITH TIME ZONE", "TZ", 1))
	for parameter := range strings.FieldsFuncSeq(parameters, func(r rune) bool { return r == ',' }) {
		t.Params = append(t.Params, sqltree.Item{Expr: &sqltree.Literal{Kind: sqltree.NumberLiteral, Text: parameter}})
	}
	return t
}

// typeOf returns the type of an expression, or "" if its text would not say all of it.
func (d *distributor) typeOf(s algebra.Scalar) string {
	if d.Collated(s) || s.Volatile {
		return ""
	}
	if c := algebra.AsColumn(s.Expr); c != 0 && d.Info(c).Type != "" {
		return d.Info(c).Type
	}
	if _, known := d.types[s.Text]; !known {
		if _, types, err := d.Kernel.Columns(d.Evaluate(s)); err == nil {
			d.types[s.Text] = types[0]
		}
	}
	return d.types[s.Text]
}

// keyFamilies has the types whose equal values hash alike. Intervals, times with
// zones, nested values and strings with collations are compared in ways that
// hash() does not know of. Types of one family are compared by way of a cast
// that COALESCE would also pick.
var keyFamilies = map[string]string{
	"TINYINT": "integer", "SMALLINT": "integer", "INTEGER": "integer", "BIGINT": "integer",
	"UTINYINT": "integer", "USMALLINT": "integer", "UINTEGER": "integer",
	"UBIGINT": "number", "HUGEINT": "number", "DECIMAL": "number", "FLOAT": "number", "DOUBLE": "number",
	"DATE": "moment", "TIMESTAMP": "moment", "TIMESTAMP WITH TIME ZONE": "moment",
	"TIMESTAMP_S": "S", "TIMESTAMP_MS": "MS", "TIMESTAMP_NS": "NS",
	"TIME": "time", "BOOLEAN": "boolean", "VARCHAR": "text", "BLOB": "bytes", "UUID": "uuid",
}

func familyOf(kernelType string) string {
	name, _, _ := strings.Cut(kernelType, "(")
	if strings.HasSuffix(kernelType, "]") {
		return ""
	}
	return keyFamilies[name]
}

// keyType returns a type in which values that the kernel finds equal hash alike,
// or "" if it knows of none: hash(-1::INTEGER) is not hash(-1::BIGINT).
func (d *distributor) keyType(a, b algebra.Scalar) string {
	x, y := d.typeOf(a), d.typeOf(b)
	isNumber := func(t string) bool { return familyOf(t) == "integer" || familyOf(t) == "number" }
	switch {
	case familyOf(x) == "integer" && familyOf(y) == "integer":
		return "BIGINT"
	case familyOf(x) == "" || familyOf(x) != familyOf(y) && (!isNumber(x) || !isNumber(y)):
		return ""
	case x == y:
		return x
	}
	// At the widest decimal, COALESCE and a comparison give up different digits.
	if common := d.typeOf(algebra.NewScalar(sqltree.Coalesce(a.Expr, b.Expr))); familyOf(common) != "" && !strings.HasPrefix(common, "DECIMAL(38,") {
		return common
	}
	return ""
}

// evenKeys is how many distinct keys each worker needs for the shares to be even.
const evenKeys = 256

// pickKeys returns the positions of as few of the values as spread rows evenly.
// typeAt gives each one's key type, and is asked only as far as need be.
func (d *distributor) pickKeys(e stats.Estimate, values []algebra.Scalar, typeAt func(int) string) (picked []int) {
	positions := make([]int, len(values))
	for i := range positions {
		positions[i] = i
	}
	// Short values are the quickest to hash, and the likeliest to be keys of later joins.
	enough := float64(evenKeys * d.workers)
	slices.SortStableFunc(positions, func(i, j int) int {
		a, b := e.Of(values[i]), e.Of(values[j])
		return cmp.Or(cmp.Compare(min(b.Distinct, enough), min(a.Distinct, enough)), cmp.Compare(a.Width, b.Width), cmp.Compare(b.Distinct, a.Distinct))
	})
	combinations := 1.0
	for _, i := range positions {
		if combinations < enough && len(values[i].Refs) > 0 && typeAt(i) != "" {
			picked, combinations = append(picked, i), combinations*max(e.Of(values[i]).Distinct, 1)
		}
	}
	return picked
}

// keysFor returns keys that bring together the rows in which all values are equal, or nil.
func (d *distributor) keysFor(e stats.Estimate, values []algebra.Scalar) (keys []hashKey) {
	typeAt := func(i int) string { return d.keyType(values[i], values[i]) }
	for _, i := range d.pickKeys(e, values, typeAt) {
		keys = append(keys, hashKey{values: values[i : i+1], as: typeAt(i)})
	}
	return keys
}

// partsBy is how many tasks get rows that are shared out by these keys.
func (d *distributor) partsBy(e stats.Estimate, keys []hashKey) float64 {
	if by := keys[0].by; by.sorted {
		return float64(min(len(d.scans[by.slot].Kept), d.workers))
	}
	combinations := 1.0
	for _, key := range keys {
		combinations *= max(e.Of(key.values[0]).Distinct, 1)
	}
	// Few keys fall unevenly, and real ones are skewed besides.
	const skew = 4
	return max(1/(1/float64(d.workers)+skew/combinations), 1)
}
