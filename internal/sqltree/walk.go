package sqltree

import (
	"reflect"
	"slices"
	"strconv"
)

// Map returns n with each direct child replaced by f of it. It copies n only if
// a child changed, so comparing pointers tells whether anything below did.
//
// It finds the children by reflection. A field added to a node later can then
// never be one that Check or name resolution fails to look at.
func Map[N Node](n N, f func(Node) Node) N {
	mapped, changed := mapValue(reflect.ValueOf(n).Elem(), f)
	if !changed {
		return n
	}
	return mapped.Addr().Interface().(N)
}

// Inspect calls visit for n and, where visit returns true, for the nodes below.
func Inspect(n Node, visit func(Node) bool) {
	if visit(n) {
		Map(n, func(child Node) Node {
			Inspect(child, visit)
			return child
		})
	}
}

func mapValue(v reflect.Value, f func(Node) Node) (reflect.Value, bool) {
	switch v.Kind() {
	case reflect.Interface, reflect.Pointer:
		if node, isNode := v.Interface().(Node); isNode && !v.IsNil() {
			mapped := f(node)
			return reflect.ValueOf(mapped), mapped != node
		}
	case reflect.Struct:
		return mapParts(v, v.NumField(), reflect.Value.Field, f)
	case reflect.Slice:
		return mapParts(v, v.Len(), reflect.Value.Index, f)
	}
	return v, false
}

func mapParts(v reflect.Value, count int, part func(reflect.Value, int) reflect.Value, f func(Node) Node) (reflect.Value, bool) {
	copied := false
	for i := range count {
		mapped, changed := mapValue(part(v, i), f)
		if !changed {
			continue
		}
		if !copied {
			v, copied = shallowCopy(v), true
		}
		part(v, i).Set(mapped)
	}
	return v, copied
}

func shallowCopy(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Slice {
		return reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v)
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// Renumber returns a tree with each scan in another slot.
func Renumber(q *Query, slot func(int) int) *Query {
	var visit func(n Node) Node
	visit = func(n Node) Node {
		if scan, ok := n.(*Scan); ok {
			moved := *scan
			moved.Slot = slot(scan.Slot)
			return &moved
		}
		return Map(n, visit)
	}
	return visit(q).(*Query)
}

// Samples reports whether n itself takes a sample.
func Samples(n Node) bool {
	switch n := n.(type) {
	case *Select:
		return n.Sample != nil
	case *Table:
		return n.Sample != nil
	case *Derived:
		return n.Sample != nil
	case *TableFunction:
		return n.Sample != nil
	}
	return false
}

// Parameters returns the names of a query's parameters in the order that
// clients bind them: numbered ones by number, named ones as they first appear.
func Parameters(q *Query) []string {
	var names []string
	seen := map[string]bool{}
	Inspect(q, func(n Node) bool {
		if p, ok := n.(*Parameter); ok && !seen[p.Name] {
			names, seen[p.Name] = append(names, p.Name), true
		}
		return true
	})
	slices.SortStableFunc(names, func(a, b string) int {
		x, _ := strconv.Atoi(a)
		y, _ := strconv.Atoi(b)
		return x - y
	})
	return names
}
