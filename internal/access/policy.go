package access

import (
	"maps"
	"slices"
	"sync"

	"github.com/roost-sql/roost/internal/fault"
)

// The roles that always exist. Every user has Public.
const (
	Public         = "public"
	Administrators = "administrators"
)

// A Principal is a user or a role. They share one set of names.
type Principal struct {
	IsRole bool
	// ID tells it from an earlier one of its name, and Spelling is that name in the case in which it was created.
	ID, Spelling string
	// PasswordHash is empty for a user whom a provider or a certificate vouches for.
	PasswordHash string
	// Stamp is in the user's tokens, so a new one ends them.
	Stamp string
}

// A Membership gives a role to a user or to another role.
type Membership struct{ Member, Role string }

// A Grant is whom some privileges are for, and on what.
type Grant struct {
	Principal string
	Object
}

// A Policy is changed only between Clone and its first use for Rights or RolesOf.
type Policy struct {
	Principals  map[string]Principal
	Memberships map[Membership]bool
	Grants      map[Grant]Privileges

	indexed sync.Once
	roles   map[string][]string
	// reached has each object that a principal has a grant on, or inside.
	reached map[Grant]bool
}

// NewPolicy returns one with no users.
func NewPolicy() *Policy {
	return &Policy{Principals: map[string]Principal{}, Memberships: map[Membership]bool{}, Grants: map[Grant]Privileges{}}
}

// Clone returns a copy to change.
func (p *Policy) Clone() *Policy {
	return &Policy{Principals: maps.Clone(p.Principals), Memberships: maps.Clone(p.Memberships), Grants: maps.Clone(p.Grants)}
}

// Find also knows the roles that always exist.
func (p *Policy) Find(name string) (principal Principal, exists bool) {
	if name == Public || name == Administrators {
		return Principal{IsRole: true}, true
	}
	principal, exists = p.Principals[name]
	return principal, exists
}

// Kind is the word for it.
func (p Principal) Kind() string {
	if p.IsRole {
		return "role"
	}
	return "user"
}

func (p *Policy) check(name string) error {
	if _, exists := p.Find(name); !exists {
		return fault.User.Errorf("there is no user or role %q", name)
	}
	return nil
}

// IsAdministrator may be asked of a policy that is still being changed.
func (p *Policy) IsAdministrator(name string) bool {
	_, exists := p.Principals[name]
	return exists && slices.Contains(closure(p.rolesByMember(), name, Public), Administrators)
}

// Remove takes a principal out, with all that it was granted, so that a later one of its name starts with nothing.
func (p *Policy) Remove(name string) {
	delete(p.Principals, name)
	maps.DeleteFunc(p.Memberships, func(m Membership, _ bool) bool { return m.Member == name || m.Role == name })
	maps.DeleteFunc(p.Grants, func(g Grant, _ Privileges) bool { return g.Principal == name })
}

// SetMembership gives a role or takes it away.
func (p *Policy) SetMembership(m Membership, holds bool) error {
	if err := p.check(m.Member); err != nil {
		return err
	}
	switch role, _ := p.Find(m.Role); {
	case !role.IsRole:
		return fault.User.Errorf("there is no role %q", m.Role)
	case m.Role == Public:
		return fault.User.Errorf("every user has the role %s", Public)
	case !holds && !p.Memberships[m] && slices.Contains(closure(p.rolesByMember(), m.Member, Public), m.Role):
		return fault.User.Errorf("%s has %s only through another role; revoke that one", m.Member, m.Role)
	case !holds:
		delete(p.Memberships, m)
	case slices.Contains(closure(p.rolesByMember(), m.Role), m.Member):
		return fault.User.Errorf("the role %s would be a member of itself", m.Role)
	default:
		p.Memberships[m] = true
	}
	return nil
}

// Allow adds privileges.
func (p *Policy) Allow(g Grant, privileges Privileges) error {
	err := p.check(g.Principal)
	if err == nil {
		p.Grants[g] |= privileges & g.Applicable()
	}
	return err
}

// Revoke takes privileges away on an object and on all that is in it. It refuses
// if the principal would keep them by its grant on an object around that.
func (p *Policy) Revoke(g Grant, privileges Privileges) error {
	for _, around := range g.lineage() {
		if kept := p.Grants[Grant{g.Principal, around}] & privileges & g.Applicable(); around != g.Object && kept != 0 {
			return fault.User.Errorf("%s has %s on all of %s, and a part cannot be taken out of that; revoke it there", g.Principal, kept.Names()[0], around)
		}
	}
	for other, held := range p.Grants {
		if other.Principal != g.Principal || !other.within(g.Object) {
			continue
		}
		if p.Grants[other] = held &^ privileges; held&^privileges == 0 {
			delete(p.Grants, other)
		}
	}
	return p.check(g.Principal)
}

func (o Object) within(other Object) bool {
	lineage := o.lineage()
	return slices.Contains(lineage[:], other)
}

// Forget drops the grants on an object and on all that is in it.
func (p *Policy) Forget(o Object) {
	maps.DeleteFunc(p.Grants, func(g Grant, _ Privileges) bool { return g.within(o) })
}

// Move makes the grants on a table follow it to another name.
func (p *Policy) Move(from, to Object) {
	moved := map[Grant]Privileges{}
	for g, held := range p.Grants {
		if g.Object == from {
			moved[Grant{g.Principal, to}] = held
		}
	}
	p.Forget(from)
	p.Forget(to)
	maps.Copy(p.Grants, moved)
}

func (p *Policy) rolesByMember() map[string][]string {
	roles := map[string][]string{}
	for m := range p.Memberships {
		roles[m.Member] = append(roles[m.Member], m.Role)
	}
	return roles
}

// closure returns some principals, and then every role that they have.
func closure(roles map[string][]string, names ...string) []string {
	for i := 0; i < len(names); i++ {
		for _, role := range roles[names[i]] {
			if !slices.Contains(names, role) {
				names = append(names, role)
			}
		}
	}
	return names
}
