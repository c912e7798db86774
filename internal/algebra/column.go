package algebra

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A Column is one of a query's columns, counted from 1. The zero Column is none.
type Column int

// columnPrefix starts the name of every Column in SQL.
const columnPrefix = "#"

// Name is the column's name in SQL.
func (c Column) Name() string { return columnPrefix + strconv.Itoa(int(c)) }

// Ref returns an expression for the column.
func (c Column) Ref() sqltree.Expr { return &sqltree.Column{Path: []string{c.Name()}} }

// Scalar returns the column as a Scalar.
func (c Column) Scalar() Scalar { return NewScalar(c.Ref()) }

// AsColumn returns the column that e is, or 0.
func AsColumn(e sqltree.Node) Column {
	if ref, ok := e.(*sqltree.Column); ok && strings.HasPrefix(ref.Path[0], columnPrefix) {
		number, _ := strconv.Atoi(ref.Path[0][len(columnPrefix):])
		return Column(number)
	}
	return 0
}

// Names returns the name of each column.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name()
	}
	return names
}

// A Set is columns in order, each once. It is never changed.
type Set []Column

// SetOf returns the set of these columns.
func SetOf(columns ...Column) Set {
	set := slices.Clone(columns)
	slices.Sort(set)
	set = slices.Compact(set)
	if len(set) > 0 && set[0] == 0 {
		return set[1:]
	}
	return set
}

// Has reports whether c is in the set.
func (s Set) Has(c Column) bool {
	_, found := slices.BinarySearch(s, c)
	return found
}

// Covers reports whether all of other is in the set.
func (s Set) Covers(other Set) bool {
	return !slices.ContainsFunc(other, func(c Column) bool { return !s.Has(c) })
}

// Union returns the columns that are in either set.
func (s Set) Union(other Set) Set {
	union := make(Set, 0, len(s)+len(other))
	for len(s) > 0 && len(other) > 0 {
		if s[0] > other[0] {
			s, other = other, s
		}
		if s[0] != other[0] {
			union = append(union, s[0])
		}
		s = s[1:]
	}
	return append(append(union, s...), other...)
}

// Intersect returns the columns that are in both sets.
func (s Set) Intersect(other Set) Set {
	return slices.DeleteFunc(slices.Clone(s), func(c Column) bool { return !other.Has(c) })
}

// Minus returns the columns that are not in other.
func (s Set) Minus(other Set) Set { return slices.DeleteFunc(slices.Clone(s), other.Has) }

// A Space is the columns of one query.
type Space struct {
	infos []*Info
	// shorten, if set, is given each column whose prototype is longer than longPrototype.
	shorten func(Column)
}

// longPrototype is in bytes. Columns that are built on each other could otherwise double it at each step.
const longPrototype = 8 << 10

// Info is what is known of a column.
type Info struct {
	// Label is what to call it in a message.
	Label string
	// Type is as the kernel writes it, or "" if that is not known or would not say all.
	Type string
	// Collated says that it may have a collation, which the text of a type leaves out.
	Collated bool
	// Exact says that it is certainly not a floating-point number.
	Exact bool

	// steady is for the state of an aggregate that merges to the same value in any order.
	steady bool
	// define returns a query whose one column has the type.
	define         func() *sqltree.Query
	prototypeBytes int
}

// Info returns what is known of c.
func (s *Space) Info(c Column) *Info { return s.infos[c-1] }

// add makes a column whose definition uses sources.
func (s *Space) add(info Info, sources ...Column) Column {
	const bytesPerSource = 64
	for _, source := range sources {
		if info.prototypeBytes += bytesPerSource; s.untyped(source) {
			info.prototypeBytes += s.Info(source).prototypeBytes
		}
	}
	if info.define != nil {
		info.define = sync.OnceValue(info.define)
	}
	s.infos = append(s.infos, &info)
	c := Column(len(s.infos))
	if s.untyped(c) && info.prototypeBytes > longPrototype && s.shorten != nil {
		s.shorten(c)
	}
	return c
}

// Typed returns a new column of a known type.
func (s *Space) Typed(label, kernelType string) Column {
	return s.add(Info{Label: label, Type: kernelType, Exact: !strings.Contains(kernelType, "FLOAT") && !strings.Contains(kernelType, "DOUBLE")})
}

// Compute returns an item that gives e a new column.
func (s *Space) Compute(e sqltree.Expr) Item {
	scalar := NewScalar(e)
	return Item{s.add(Info{
		Label: s.Label(e), Collated: s.Collated(scalar), Exact: s.exact(e),
		define: func() *sqltree.Query { return s.evaluate(scalar) }, prototypeBytes: min(len(scalar.Text), longPrototype/2),
	}, scalar.Refs...), scalar}
}

// like returns a new column of the type that a UNION of sources has.
func (s *Space) like(sources ...Column) Column {
	info := *s.Info(sources[0])
	info.prototypeBytes = 0
	for _, source := range sources {
		other := s.Info(source)
		info.Collated, info.Exact = info.Collated || other.Collated, info.Exact && other.Exact
		if other.Type != info.Type {
			info.Type = ""
		}
	}
	info.define = func() *sqltree.Query {
		if len(sources) == 1 {
			return s.prototype(sources)
		}
		union := &sqltree.SetOp{Operator: UnionAll}
		for _, source := range sources {
			union.Operands = append(union.Operands, s.prototype([]Column{source}))
		}
		return &sqltree.Query{Body: union}
	}
	return s.add(info, sources...)
}

// stateType is all that the kernel writes of the type of an aggregate's state.
const stateType = "AGGREGATE_STATE"

// Learn records the type that the kernel gave a column, if the text says all of it.
func (s *Space) Learn(c Column, kernelType string) {
	if info := s.Info(c); !info.Collated && !strings.Contains(kernelType, stateType) {
		info.Type = kernelType
	}
}

// Prototype returns a query that reads no table and has columns of the same
// types. It is for binding, not for running. No text could stand for those
// types: collations and the states of aggregates have none.
func (s *Space) Prototype(columns []Column) string { return textOf(s.prototype(columns)) }

func (s *Space) prototype(columns []Column) *sqltree.Query {
	var from sqltree.Relation
	values := make([]sqltree.Expr, len(columns))
	for i, c := range columns {
		if info := s.Info(c); info.Type != "" {
			values[i] = &sqltree.TypedNull{Type: info.Type}
		} else if values[i] = c.Ref(); !slices.Contains(columns[:i], c) {
			from = cross(from, derived(info.define(), []Column{c}))
		}
	}
	return selectFrom(from, values)
}

// Evaluate returns a prototype whose one column has the type of e.
func (s *Space) Evaluate(e Scalar) string { return textOf(s.evaluate(e)) }

func (s *Space) evaluate(e Scalar) *sqltree.Query {
	return sqltree.SelectFrom(derived(s.prototype(e.Refs), e.Refs), e.Expr)
}

// Collated reports whether e may have a collation, or depend on one.
func (s *Space) Collated(e Scalar) bool {
	return e.collates || slices.ContainsFunc(e.Refs, func(c Column) bool { return s.Info(c).Collated })
}

// maxLabel keeps labels, which are made of other labels, from doubling at each level.
const maxLabel = 120

// Label returns e as a user would write it.
func (s *Space) Label(e sqltree.Expr) string {
	var relabel func(n sqltree.Node) sqltree.Node
	relabel = func(n sqltree.Node) sqltree.Node {
		if c := AsColumn(n); c != 0 {
			return &sqltree.Column{Path: []string{s.Info(c).Label}}
		}
		return sqltree.Map(n, relabel)
	}
	label := []rune(strings.ReplaceAll(textOf(relabel(e)), `"`, ""))
	if len(label) > maxLabel {
		return string(label[:maxLabel]) + "…"
	}
	return string(label)
}
