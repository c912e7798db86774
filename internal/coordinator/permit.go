package coordinator

import (
	"errors"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

// Reading is checked by the lookup, which finds no table that its rights do not cover. The rest is checked here.

// ownerOf is the zero value for a session that has all rights, whatever the policy says.
func (c *Coordinator) ownerOf(session Session) access.Owner {
	if !c.settings.PasswordRequired || c.isAdministrator(session.User) || session.Login == housekeeping {
		return access.Owner{}
	}
	return access.Owner{Name: session.User}
}

func rightsOf(txn *warehouse.Txn, owner access.Owner) (access.Rights, error) {
	if owner.Name == "" {
		return access.Unrestricted(), nil
	}
	policy, err := txn.Policy()
	if err != nil {
		return access.Rights{}, err
	}
	return policy.RightsOf(owner), nil
}

// asCaller undoes the rights of a view's owner, for what lists tables.
func (call invocation) asCaller() invocation {
	call.owner, call.lookup = call.caller.owner, call.lookup.As(call.caller.rights)
	return call
}

// seesInside reports whether the user may know a view's query, which can name what is hidden.
func (call invocation) seesInside(r *warehouse.Relation) bool {
	return call.lookup.Rights.On(objectOf(r.Schema(), r.Name()))&access.Alter != 0
}

func (call invocation) needAdministrator(what string) error {
	if !call.lookup.Rights.Administrator {
		return fault.Denied.Errorf("only an administrator may %s", what)
	}
	return nil
}

// need names the object as the user did, so that it tells nothing of one that is hidden.
func (call invocation) need(needed access.Privileges, on access.Object, written string) error {
	if lacking := needed &^ call.lookup.Rights.On(on); lacking != 0 {
		return fault.Denied.Errorf("%s lacks %s on %s", call.session.User, strings.Join(lacking.Names(), " and "), written)
	}
	return nil
}

// permit checks what a statement does to its target. All that could tell of the target's rows also needs SELECT.
func (w *writer) permit(s sqlwrite.Statement) error {
	if w.call.lookup.Rights.Administrator {
		return nil
	}
	switch s := s.(type) {
	case *sqlwrite.Insert:
		if t, err := w.foreignTarget(s.Path); t != nil || err != nil {
			return err
		}
		if s.Result != nil {
			return w.permitOn(s.Path, access.Insert|access.Select)
		}
		return w.permitOn(s.Path, access.Insert)
	case *sqlwrite.Change:
		if s.Columns == nil {
			return w.permitOn(s.Path, access.Delete|access.Select)
		}
		return w.permitOn(s.Path, access.Update|access.Select)
	case *sqlwrite.CreateSchema:
		return w.call.need(access.Create, access.Object{Catalog: catalog.Default}, "the catalog "+catalog.Default)
	case *sqlwrite.CreateTable:
		return w.permitCreate(s.Path, s.IfTaken == sqlwrite.Replace)
	case *sqlwrite.CreateView:
		return w.permitCreate(s.Path, s.IfTaken == sqlwrite.Replace)
	case *sqlwrite.CreateExternal:
		return w.call.needAdministrator("create an external table, since it can read any file that the servers can")
	case *sqlwrite.Drop:
		if s.Kind != sqlwrite.SchemaKind {
			return w.permitOn(s.Path, access.Drop)
		}
		name, err := w.schemaAt(s.Path)
		if err != nil {
			return unlessMissing(err)
		}
		return w.call.need(access.Drop, access.Object{Catalog: catalog.Default, Schema: name}, "the schema "+name)
	case *sqlwrite.Rename:
		if err := w.permitOn(s.Path, access.Alter|access.Select); err != nil {
			return err
		}
		return w.permitCreate(s.Path, false)
	case *sqlwrite.Alter, *sqlwrite.Refresh, *sqlwrite.Optimize:
		return w.permitOn(s.Target(), access.Alter|access.Select)
	case *sqlwrite.Vacuum:
		return w.call.needAdministrator("run VACUUM")
	case *sqlwrite.Principal:
		if s.Action == sqlwrite.SetPassword && s.Name == w.call.session.User {
			return nil
		}
	case *sqlwrite.Control, *sqlwrite.Use, *sqlwrite.Set:
		return nil
	}
	return w.call.needAdministrator("manage users, roles and grants")
}

// unlessMissing leaves a schema that is not found to the statement, whose IF EXISTS may excuse that.
func unlessMissing(err error) error {
	if errors.Is(err, catalog.ErrNotFound) {
		return nil
	}
	return err
}

// permitOn lets a free name pass for one who could create it, and so could find out that it is free.
func (w *writer) permitOn(path []string, needed access.Privileges) error {
	place, err := w.place(path)
	if err != nil {
		return unlessMissing(err)
	}
	object, err := w.objectAt(place, path[len(path)-1])
	if errors.Is(err, catalog.ErrNotFound) && w.call.lookup.Rights.On(place.Object())&access.Create != 0 {
		return nil
	}
	return w.call.need(needed, object, place.String()+"."+path[len(path)-1])
}

func (w *writer) permitCreate(path []string, replaces bool) error {
	place, err := w.place(path)
	if err != nil {
		return err
	}
	if err = w.call.need(access.Create, place.Object(), "the schema "+place.String()); err == nil && replaces {
		err = w.permitOn(path, access.Drop)
	}
	return err
}

// objectAt finds a table whoever may read it. With an error, the name is as it was written.
func (w *writer) objectAt(place catalog.Place, name string) (access.Object, error) {
	table, err := w.call.lookup.As(access.Unrestricted()).Table([]string{place.Catalog, place.Schema, name})
	if err != nil {
		return objectOf(place.Schema, name), err
	}
	return table.Object(), nil
}

func objectOf(schema, name string) access.Object {
	return access.Object{Catalog: catalog.Default, Schema: schema, Table: name}
}

// adopt gives the creator of a table or view all privileges on it. It takes over the grants
// on the one that it replaces, if there is one, and none that were left on its name.
func (w *writer) adopt(path []string, replaced *warehouse.Relation) error {
	place, err := w.place(path)
	if err != nil {
		return err
	}
	object, creator := objectOf(place.Schema, path[len(path)-1]), w.call.owner.Name
	ordinary := !w.call.lookup.Rights.Administrator
	return w.txn.EditPolicy(func(p *access.Policy) error {
		if replaced != nil {
			p.Move(objectOf(replaced.Schema(), replaced.Name()), object)
			return nil
		}
		if p.Forget(object); ordinary {
			return p.Allow(access.Grant{Principal: creator, Object: object}, access.All)
		}
		return nil
	})
}

// forgetGrants is for an object that is dropped.
func (w *writer) forgetGrants(object access.Object) error {
	return w.txn.EditPolicy(func(p *access.Policy) error { p.Forget(object); return nil })
}

// hides reports whether a relation is one that the user may not read.
func (call invocation) hides(r *warehouse.Relation) bool {
	return !call.lookup.Rights.Reads(objectOf(r.Schema(), r.Name()))
}

// hidesTables reports whether a query reads, through some view, a table that these rights do not cover.
func (q *query) hidesTables(rights access.Rights) bool {
	return slices.ContainsFunc(q.lookups, func(t namedTable) bool { return rights.On(t.object)&t.needs == 0 })
}

// checkTransparent is for statements that tell of a query's tables, such as their sizes and extreme values.
func (call invocation) checkTransparent(q *query) error {
	if q.hidesTables(call.lookup.Rights) {
		return fault.Denied.Errorf("this statement needs SELECT on all that the query's views read, and %s lacks some of that", call.session.User)
	}
	return nil
}
