package warehouse

import (
	"cmp"
	"context"
	"database/sql"
	"slices"

	"github.com/roost-sql/roost/internal/access"
	"github.com/roost-sql/roost/internal/fault"
)

// A PolicyEdit is made again on each later policy until its transaction commits.
type PolicyEdit func(*access.Policy) error

// Policy returns the users and grants that are committed.
func (w *Warehouse) Policy(ctx context.Context) (*access.Policy, error) {
	s, err := w.current(ctx)
	if err != nil {
		return nil, err
	}
	return s.policy, nil
}

// Policy returns them with the transaction's changes.
func (t *Txn) Policy() (*access.Policy, error) {
	s, err := t.state()
	if err != nil {
		return nil, err
	}
	if t.policy != nil {
		return t.policy, nil
	}
	t.policy, err = t.edited(s.policy)
	return t.policy, err
}

// EditPolicy commits with the transaction's other changes, so grants follow a table that is dropped or renamed.
func (t *Txn) EditPolicy(edit PolicyEdit) error {
	policy, err := t.Policy()
	if err != nil {
		return err
	}
	policy = policy.Clone()
	if err = edit(policy); err == nil {
		t.policy, t.policyEdits = policy, append(slices.Clip(t.policyEdits), edit)
	}
	return err
}

func (t *Txn) edited(policy *access.Policy) (*access.Policy, error) {
	if len(t.policyEdits) > 0 {
		policy = policy.Clone()
	}
	for _, edit := range t.policyEdits {
		if err := edit(policy); err != nil {
			return nil, fault.Conflict.Errorf("another has changed the users or grants, and now %s; run this statement or transaction again", err.Error())
		}
	}
	return policy, nil
}

func (t *Txn) storePolicy(do *script, s *state) error {
	was := s.policy
	next, err := t.edited(was)
	if err != nil || next == was {
		return err
	}
	s.policy = next
	diff(was.Principals, next.Principals, func(name string) {
		do.exec("DELETE FROM roost_principals WHERE name = $1", name)
	}, func(name string, p access.Principal) {
		do.exec("INSERT INTO roost_principals VALUES ($1, $2, $3, $4, $5, $6)", name, p.ID, p.Spelling, p.IsRole, p.PasswordHash, p.Stamp)
	})
	diff(was.Memberships, next.Memberships, func(m access.Membership) {
		do.exec("DELETE FROM roost_memberships WHERE member = $1 AND role = $2", m.Member, m.Role)
	}, func(m access.Membership, _ bool) {
		do.exec("INSERT INTO roost_memberships VALUES ($1, $2)", m.Member, m.Role)
	})
	diff(was.Grants, next.Grants, func(g access.Grant) {
		do.exec("DELETE FROM roost_grants WHERE principal = $1 AND catalog_name = $2 AND schema_name = $3 AND name = $4", g.Principal, g.Catalog, g.Schema, g.Table)
	}, func(g access.Grant, held access.Privileges) {
		do.exec("INSERT INTO roost_grants VALUES ($1, $2, $3, $4, $5)", g.Principal, g.Catalog, g.Schema, g.Table, int64(held))
	})
	return nil
}

// diff removes and inserts what makes next of was.
func diff[K, V comparable](was, next map[K]V, remove func(K), insert func(K, V)) {
	for key, value := range was {
		if other, has := next[key]; !has || other != value {
			remove(key)
		}
	}
	for key, value := range next {
		if other, had := was[key]; !had || other != value {
			insert(key, value)
		}
	}
}

func loadPolicy(tx *sql.Tx) (*access.Policy, error) {
	policy := access.NewPolicy()
	var name string
	var p access.Principal
	var m access.Membership
	var g access.Grant
	var held access.Privileges
	return policy, cmp.Or(
		eachRow(tx, "SELECT * FROM roost_principals", func() { policy.Principals[name] = p }, &name, &p.ID, &p.Spelling, &p.IsRole, &p.PasswordHash, &p.Stamp),
		eachRow(tx, "SELECT * FROM roost_memberships", func() { policy.Memberships[m] = true }, &m.Member, &m.Role),
		eachRow(tx, "SELECT * FROM roost_grants", func() { policy.Grants[g] = held }, &g.Principal, &g.Catalog, &g.Schema, &g.Table, &held),
	)
}
