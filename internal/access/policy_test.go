package access

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// Whatever came before, a grant gives its privileges on all below it, and a REVOKE that is not
// refused leaves the principal's own grants with none of them there. Neither touches anything else.
func TestGrantsAndRevokes(t *testing.T) {
	tables := []Object{{"c", "s", "t"}, {"c", "s", "u"}, {"c", "z", "t"}, {"d", "s", "t"}}
	objects := append([]Object{{"c", "", ""}, {"d", "", ""}, {"c", "s", ""}, {"c", "z", ""}}, tables...)
	users := []string{"ada", "bob"}
	for seed := range uint64(100) {
		random, policy := rand.New(rand.NewPCG(seed, 0)), NewPolicy()
		policy.Principals["ada"], policy.Principals["bob"] = Principal{}, Principal{}
		want := map[Grant]Privileges{}
		for range 40 {
			g, privileges := Grant{users[random.IntN(2)], objects[random.IntN(len(objects))]}, Privileges(random.IntN(int(Create)))
			policy = policy.Clone()
			allows, before := random.IntN(2) == 0, maps.Clone(policy.Grants)
			if allows {
				_ = policy.Allow(g, privileges)
			} else if policy.Revoke(g, privileges) != nil {
				if privileges = 0; !maps.Equal(before, policy.Grants) {
					t.Fatalf("seed %d: a refused REVOKE changed something", seed)
				}
			}
			for _, table := range tables {
				below := table.Catalog == g.Catalog && slices.Contains([]string{"", table.Schema}, g.Schema) && slices.Contains([]string{"", table.Table}, g.Table)
				if key := (Grant{g.Principal, table}); below && allows {
					want[key] |= privileges
				} else if below {
					want[key] &^= privileges
				}
				for _, user := range users {
					if got := policy.Rights(user).On(table); got != want[Grant{user, table}] {
						t.Fatalf("seed %d: %s has %v on %s, want %v", seed, user, got.Names(), table, want[Grant{user, table}].Names())
					}
				}
			}
		}
	}
}
