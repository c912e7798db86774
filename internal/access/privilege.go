// Package access says who may do what: users, roles and their grants. It stores
// nothing, checks no password, and knows objects only by their names.
package access

import (
	"slices"
	"strings"
)

// Privileges is a set of them. The numbers are stored.
type Privileges int64

// The privileges. One on a catalog or a schema holds for all that is in it, now and later.
const (
	Select Privileges = 1 << iota
	Insert
	Update
	Delete
	Alter
	Drop
	Create
	// Query runs text in a source's own language, which can read all that the catalog's login can. So All lacks it.
	Query

	All = Query - 1
)

var privilegeNames = []string{"SELECT", "INSERT", "UPDATE", "DELETE", "ALTER", "DROP", "CREATE", "QUERY"}

// PrivilegeNamed returns 0 for a word that names none.
func PrivilegeNamed(word string) Privileges {
	if i := slices.Index(privilegeNames, strings.ToUpper(word)); i >= 0 {
		return 1 << i
	}
	return 0
}

// Names returns the word for each.
func (p Privileges) Names() (names []string) {
	for i, name := range privilegeNames {
		if p&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// An Object is a catalog, a schema, or a table or view, each in its own spelling. The names that do not apply are empty.
type Object struct{ Catalog, Schema, Table string }

func (o Object) String() string {
	return strings.Join(slices.DeleteFunc([]string{o.Catalog, o.Schema, o.Table}, func(name string) bool { return name == "" }), ".")
}

// lineage is the object and those around it. It may repeat one.
func (o Object) lineage() [3]Object {
	return [3]Object{o, {Catalog: o.Catalog, Schema: o.Schema}, {Catalog: o.Catalog}}
}

// Applicable returns the privileges that mean something on the object.
func (o Object) Applicable() Privileges {
	switch {
	case o.Table != "":
		return All &^ Create
	case o.Schema != "":
		return All
	}
	return All | Query
}
