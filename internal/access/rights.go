package access

import "slices"

// Rights are what one user may do under one policy. The zero value may do nothing.
type Rights struct {
	policy *Policy
	// principals are the user and the user's roles.
	principals []string
	// Administrator may do everything.
	Administrator bool
}

// Unrestricted returns an administrator's rights.
func Unrestricted() Rights { return Rights{Administrator: true} }

func (p *Policy) index() {
	p.indexed.Do(func() {
		p.roles, p.reached = p.rolesByMember(), map[Grant]bool{}
		for g := range p.Grants {
			for _, o := range g.lineage() {
				p.reached[Grant{g.Principal, o}] = true
			}
		}
	})
}

// RolesOf returns those that were granted to a principal itself, in order.
func (p *Policy) RolesOf(name string) []string {
	p.index()
	return slices.Sorted(slices.Values(p.roles[name]))
}

// Rights returns a principal's. One that does not exist has none.
func (p *Policy) Rights(name string) Rights {
	if _, exists := p.Find(name); !exists {
		return Rights{}
	}
	p.index()
	principals := closure(p.roles, name, Public)
	return Rights{p, principals, slices.Contains(principals, Administrators)}
}

// An Owner is a user by whose rights something is done. The zero value has all. With no ID it is whoever has the name.
type Owner struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// RightsOf is Rights for an owner who has a name.
func (p *Policy) RightsOf(owner Owner) Rights {
	if owner.ID != "" && p.Principals[owner.Name].ID != owner.ID {
		return Rights{}
	}
	return p.Rights(owner.Name)
}

// Includes reports whether a principal is the user, or a role that the user has.
func (r Rights) Includes(name string) bool { return slices.Contains(r.principals, name) }

// On returns the privileges that the user has on an object.
func (r Rights) On(o Object) (held Privileges) {
	if r.Administrator {
		return All | Query
	}
	for _, principal := range r.principals {
		for _, around := range o.lineage() {
			held |= r.policy.Grants[Grant{principal, around}]
		}
	}
	return held
}

// Reads reports whether the user may read a table, and so know of it.
func (r Rights) Reads(o Object) bool { return r.On(o)&Select != 0 }

// Sees reports whether the user has any privilege on a catalog or a schema, or on something in it.
func (r Rights) Sees(o Object) bool {
	return r.On(o) != 0 || slices.ContainsFunc(r.principals, func(name string) bool { return r.policy.reached[Grant{name, o}] })
}
