//go:build drivers

package integration

import (
	"crypto/rand"
	"fmt"
	"net"
	"strings"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/roost-sql/roost/internal/localaerospike"
	"github.com/roost-sql/roost/internal/localpg"
)

func TestServersJoinThreeWays(t *testing.T) {
	t.Parallel()
	pg := must(localpg.Start(t.Context(), "../bin/postgres/bin"))
	defer pg.Close()
	kv := must(localaerospike.Start())
	defer kv.Close()
	const buyers = 6000
	l, copies, set := newLake(t), newLake(t), "p"+strings.ToLower(rand.Text()[:8])
	for i := range 6 {
		for _, to := range []*lake{l, copies} {
			to.write(fmt.Sprintf("orders/%d.parquet", i), fmt.Sprintf("SELECT range AS id, nullif(range * 7 %% 6500, 3) AS buyer, range %% 100 AS total FROM range(%d, %d)", i*5000, i*5000+5000))
		}
	}
	copies.write("buyers/0.parquet", fmt.Sprintf("SELECT range::INT AS id, ['NO', 'no', 'SE', NULL][1 + range %% 4] AS country, range %% 50 AS city FROM range(%d)", buyers))
	copies.write("profiles/0.parquet", fmt.Sprintf("SELECT range AS id, CASE WHEN range %% 5 > 0 THEN 'tier ' || range %% 3 END AS tier FROM range(0, %d, 2)", buyers))
	copies.define()
	_, err := pg.Exec(t.Context(), fmt.Sprintf(`CREATE TABLE buyers AS SELECT i AS id, (ARRAY['NO', 'no', 'SE', NULL])[1 + i %% 4] AS country, i %% 50::bigint AS city
		FROM generate_series(0, %d) i; ALTER TABLE buyers ADD PRIMARY KEY (id); ANALYZE buyers`, buyers-1))
	check(t, err)
	host, port, _ := net.SplitHostPort(kv.Address)
	writer, failed := as.NewClient(host, int(number(port)))
	check(t, failed)
	defer writer.Close()
	writer.DefaultWritePolicy.SendKey = true
	for id := 0; id < buyers; id += 2 {
		key, _ := as.NewKey(localaerospike.Namespace, set, id)
		bins := as.BinMap{"id": id}
		if id%5 > 0 {
			bins["tier"] = fmt.Sprint("tier ", id%3)
		}
		check(t, writer.Put(nil, key, bins))
	}

	config := configFile(t, fmt.Sprintf("catalogs: {pg: {type: postgres, url: '%s', split_size: 32KiB}, kv: {type: aerospike, hosts: ['%s']}}", pg.URL, kv.Address))
	c := startCluster(t, l, 3, "ROOST_CONFIG="+config, "ROOST_DIVIDE_SIZE=0").client()
	federated := strings.NewReplacer("buyers", "pg.public.buyers", "profiles", "kv.test."+set).Replace
	const selective = "SELECT tier, count(*), sum(total) FROM orders o JOIN buyers b ON b.id = o.buyer JOIN profiles p ON p.id = b.id WHERE country = 'NO' AND city = 8 AND tier <> 'tier 0' GROUP BY 1"
	for _, sql := range []string{
		selective,
		"SELECT country, tier, count(*), sum(total) FROM orders o JOIN buyers b ON b.id = o.buyer JOIN profiles p ON p.id = b.id GROUP BY ALL",
		"SELECT o.id, country, tier FROM orders o LEFT JOIN buyers b ON b.id = o.buyer LEFT JOIN profiles p ON p.id = o.buyer WHERE o.id < 40",
		"SELECT count(*), count(o.id), count(b.id), count(tier) FROM orders o FULL JOIN buyers b ON b.id = o.buyer AND total < 5 FULL JOIN profiles p ON p.id = b.id",
		"SELECT count(*) FROM buyers b WHERE id IN (SELECT buyer FROM orders WHERE total = 1) AND NOT EXISTS (FROM profiles p WHERE p.id = b.id)",
		"SELECT count(*) FROM profiles WHERE id NOT IN (SELECT buyer FROM orders WHERE id < 5) OR id IN (SELECT id FROM buyers WHERE city = 2)",
		"SELECT o.id, (SELECT max(tier) FROM profiles p, buyers b WHERE p.id = o.buyer AND b.id = p.id) AS best FROM orders o WHERE o.id < 30",
	} {
		got, want := c.query(federated(sql)), must(copies.answer(t.Context(), sql))
		if err := got.Diff(want, false); err != nil || len(want.Rows) == 0 {
			t.Errorf("%s\n%v", sql, err)
		}
	}
	plan := c.explain(federated(selective))
	for _, part := range []string{"Tier: divided", "pushed down: SELECT id, country, city WHERE country = 'NO' AND city = 8", "WHERE tier <> 'tier 0'; dynamic filter on id"} {
		if !strings.Contains(strings.Replace(plan, "partitioned", "divided", 1), part) {
			t.Errorf("the plan lacks %q:\n%s", part, plan)
		}
	}
}
