package coordinator

import (
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/catalog"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/sqltree"
	"github.com/roost-sql/roost/internal/sqlwrite"
	"github.com/roost-sql/roost/internal/warehouse"
)

var errOpen = fault.User.Errorf("this server lets everyone do everything, so users and grants would not be enforced; start it with ROOST_PASSWORD set")

// administer makes an edit that stands only while its author is an administrator, so that an open transaction cannot outlast a REVOKE.
func (w *writer) administer(edit warehouse.PolicyEdit) error {
	author := w.call.owner.Name
	return w.txn.EditPolicy(func(p *access.Policy) error {
		if author != "" && !p.IsAdministrator(author) {
			return fault.Denied.Errorf("%s is not an administrator", author)
		}
		return edit(p)
	})
}

func (w *writer) changePrincipal(s *sqlwrite.Principal) (err error) {
	next := access.Principal{IsRole: s.IsRole, ID: rand.Text(), Spelling: s.Spelling, Stamp: rand.Text()}
	switch {
	case !w.settings.PasswordRequired:
		return errOpen
	case w.isAdministrator(s.Name):
		return fault.User.Errorf("%s is the administrator, whom ROOST_USER and ROOST_PASSWORD set", s.Name)
	case s.Name == access.Public || s.Name == access.Administrators:
		return fault.User.Errorf("the role %s is built in", s.Name)
	case strings.Contains(s.Name, ":") && s.Password != nil:
		return fault.User.Errorf("a user with a password cannot have a colon in the name, since drivers put one between the two")
	case s.Password != nil:
		if next.PasswordHash, err = w.hashOf(s.Password); err != nil {
			return err
		}
	}
	edit := w.administer
	if s.Action == sqlwrite.SetPassword && s.Name == w.call.session.User {
		// Its session is given the new stamp, so the change must neither be undone nor be followed by a failure.
		if w.call.inScript || w.transactions.find(w.call.session) != nil {
			return fault.User.Errorf("change your own password by itself, outside a script or a transaction")
		}
		w.newStamp, edit = next.Stamp, w.txn.EditPolicy
	}
	ordinary := !w.call.lookup.Rights.Administrator
	return edit(func(p *access.Policy) error {
		was, exists := p.Principals[s.Name]
		switch creates := s.Action == sqlwrite.CreatePrincipal; {
		case exists && creates && (!s.Lenient || was.IsRole != s.IsRole):
			return fault.Exists.Errorf("the %s %s exists already", was.Kind(), s.Name)
		case exists == creates && s.Lenient:
		case !creates && (!exists || was.IsRole != s.IsRole):
			return fault.User.Errorf("there is no %s %q", next.Kind(), s.Name)
		case s.Action == sqlwrite.DropPrincipal:
			p.Remove(s.Name)
		case ordinary && (was.PasswordHash == "" || next.PasswordHash == ""):
			return fault.Denied.Errorf("only an administrator may change whether a user logs in by a password")
		case creates:
			p.Principals[s.Name] = next
		default:
			was.PasswordHash, was.Stamp = next.PasswordHash, next.Stamp
			p.Principals[s.Name] = was
		}
		return nil
	})
}

func (w *writer) hashOf(password sqltree.Expr) (string, error) {
	text, ok := w.call.text(password)
	if !ok {
		return "", fault.User.Errorf("a password must be a string")
	}
	return w.logins.passwords.Hash(w.ctx, text)
}

func (w *writer) grant(s *sqlwrite.Grant) error {
	if !w.settings.PasswordRequired {
		return errOpen
	}
	object, err := w.granted(s)
	if err != nil {
		return err
	} else if s.Roles == nil && s.Privileges != access.All && s.Privileges&^object.Applicable() != 0 {
		return fault.User.Errorf("CREATE is granted on a schema or a catalog, and QUERY on a catalog")
	}
	revoked := s.Privileges
	if revoked == access.All {
		revoked |= access.Query & object.Applicable()
	}
	return w.administer(func(p *access.Policy) (err error) {
		for _, principal := range s.Principals {
			switch g := (access.Grant{Principal: principal, Object: object}); {
			case w.isAdministrator(principal):
				err = fault.User.Errorf("%s is the administrator, who may always do everything", principal)
			case s.Roles != nil:
				for i := 0; i < len(s.Roles) && err == nil; i++ {
					err = p.SetMembership(access.Membership{Member: principal, Role: s.Roles[i]}, !s.Revokes)
				}
			case s.Revokes:
				err = p.Revoke(g, revoked)
			default:
				err = p.Allow(g, s.Privileges)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// granted returns what a statement is about. A grant can be revoked after its object has gone from a source.
func (w *writer) granted(s *sqlwrite.Grant) (object access.Object, err error) {
	lookup, last := w.call.lookup, len(s.On)-1
	var place catalog.Place
	switch s.Kind {
	case "":
		return object, nil
	case sqlwrite.CatalogKind:
		if object.Catalog, err = lookup.Named(strings.Join(s.On, ".")); err != nil {
			object.Catalog = s.On[0]
		}
	case sqlwrite.SchemaKind:
		path := s.On
		if last == 0 {
			path = []string{w.call.session.Catalog, path[0]}
		}
		place, err = lookup.Schema(path...)
		object = place.Object()
	default:
		var table catalog.Table
		if table, err = lookup.Table(s.On); err == nil {
			return table.Object(), nil
		}
		place, _ = lookup.Qualify(s.On[:last])
		object = access.Object{Catalog: place.Catalog, Schema: place.Schema, Table: s.On[last]}
	}
	if err == nil || !s.Revokes {
		return object, err
	}
	policy, policyErr := w.txn.Policy()
	if policyErr == nil && slices.ContainsFunc(slices.Collect(maps.Keys(policy.Grants)), func(g access.Grant) bool { return g.Object == object }) {
		return object, nil
	}
	return object, errors.Join(err, policyErr)
}
