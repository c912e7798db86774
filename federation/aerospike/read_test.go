package aerospike

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"strconv"
	"sync/atomic"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/roost-sql/roost/federation"
	"github.com/roost-sql/roost/internal/localaerospike"
)

func describe(t testing.TB, c *catalog, set string) *federation.Table {
	table, err := c.Describe(t.Context(), localaerospike.Namespace, set)
	check(t, err)
	return table
}

// readIDs returns, in order, the first column of the rows that all splits give. Nothing filters them again.
func readIDs(ctx context.Context, c *catalog, table *federation.Table, filter ...federation.Condition) (ids []int64, err error) {
	splits, err := c.Splits(ctx, table)
	pushed, _ := c.Push(table, filter)
	for i := 0; i < len(splits) && err == nil; i++ {
		err = c.Read(ctx, &federation.Scan{Table: table, Columns: []int{0}, Filter: pushed}, splits[i], func(batch arrow.RecordBatch) error {
			ids = append(ids, batch.Column(0).(*array.Int64).Int64Values()...)
			return nil
		})
	}
	slices.Sort(ids)
	return ids, err
}

// wantMultiples checks that readIDs gives each multiple of step below end, once.
func wantMultiples(t *testing.T, step, end int, c *catalog, table *federation.Table, filter ...federation.Condition) {
	t.Helper()
	var want []int64
	for id := 0; id < end; id += step {
		want = append(want, int64(id))
	}
	if got, err := readIDs(t.Context(), c, table, filter...); err != nil || !slices.Equal(got, want) {
		t.Errorf("%d splits gave %d rows for %d: %v", c.config.Splits, len(got), len(want), err)
	}
}

func TestSplitsHaveEachRecordOnce(t *testing.T) {
	s := start(t)
	set := s.newSet(t, numbered(5000, onlyID))
	for _, splits := range []int{1, 7, 9000} { // the last has two or three to a partition
		c := mustOpen(t, s.config(fmt.Sprint("splits: ", splits)))
		wantMultiples(t, 1, 5000, c, describe(t, c, set))
	}
}

func TestLongListsAreAppliedByTheServer(t *testing.T) {
	s := start(t)
	c := mustOpen(t, s.config("splits: 2"))
	table := describe(t, c, s.newSet(t, numbered(3000, func(i int) as.BinMap {
		return as.BinMap{"id": i, "real": float64(i), "text": strconv.Itoa(i)}
	})))
	var values []string
	for i := range 100_000 {
		values = append(values, strconv.Itoa((50_000-i)*7))
	}
	for j := range table.Columns { // the key is one
		wantMultiples(t, 7, 3000, c, table, federation.Condition{Op: federation.In, Column: j, Values: values})
	}
	wantMultiples(t, 7, 3000, c, table, federation.Condition{Op: federation.In, Column: 0, Values: values}, federation.Condition{Op: federation.In, Column: 1, Values: values})
}

func TestNoFilterIsTooLargeForTheServer(t *testing.T) {
	s := start(t)
	c := mustOpen(t, s.config("splits: 1"))
	table := describe(t, c, s.newSet(t, records{0: {"id": 0, "text": "0"}}))
	for _, list := range []struct{ column, width int }{{0, 18}, {1, 6}, {1, 31}, {1, 300}} {
		values := []string{"0"}
		for i := range 200_000 / max(list.width/20, 1) {
			values = append(values, fmt.Sprintf("1%0*d", list.width-1, i))
		}
		first := func(n int) federation.Condition {
			return federation.Condition{Op: federation.In, Column: list.column, Values: values[:n+1]}
		}
		tooMany := sort.Search(len(values), func(n int) bool {
			pushed, _ := c.Push(table, []federation.Condition{first(n)})
			return pushed == nil
		})
		wantMultiples(t, 1, 1, c, table, first(tooMany-1))
	}
}

func TestARecordWithoutTheWantedBinsIsARow(t *testing.T) {
	s := start(t)
	r := s.roost(t, "splits: 2")
	set := s.newSet(t, records{1: {"a": 1, "b": 1}, 2: {"b": 2}, 3: {"c": []any{3}}})
	for condition, want := range map[string]string{
		"true": "3,1", "a IS NULL": "2,0", "a > 0": "1,1", "a = 1 OR b IS NULL": "2,1", "a = 1 OR __key > 2": "2,1", "__key > 1": "2,0", "__key IN (2, 3)": "2,0",
	} {
		r.want("SELECT count(*), count(a) FROM @"+set+" WHERE "+condition, want)
	}
}

func TestKeysAreLookedUp(t *testing.T) {
	var forbidden atomic.Bool
	s := simulate(t, localaerospike.Options{BeforeScanned: func() error {
		if forbidden.Load() {
			t.Error("a record was scanned")
		}
		return nil
	}})
	c := mustOpen(t, s.config("splits: 3"))
	table := describe(t, c, s.newSet(t, numbered(100, onlyID)))
	forbidden.Store(true)
	keys := func(values ...string) federation.Condition {
		return federation.Condition{Op: federation.In, Column: 1, Values: values}
	}
	wantMultiples(t, 10, 21, c, table, keys("0", "10", "10", "20", "30", "40", "-1"), keys("0", "10", "20", "40", "50"),
		federation.Condition{Op: federation.Less, Values: []string{"35"}})
}

func TestUnstoredKeysAreFoundOrFail(t *testing.T) {
	s := start(t)
	r, set := s.roost(t, "splits: 2"), s.newSet(t, nil)
	check(t, s.write(set, false, records{"alice": {"id": 1}, "bob": {"id": 2}}))
	r.want("FROM @"+set+" ORDER BY id", "1;2")
	r.want("SELECT count(*) FROM @"+set, "2")
	alice := "SELECT __key, id FROM @" + set + " WHERE __key = 'alice'"
	_, err := r.text("pushed", alice)
	wantError(t, err, "set key_type")
	s.roost(t, "splits: 2, key_type: varchar").wantIn("pushed", alice, "alice,1")

	check(t, s.write(set, true, records{"carol": {"id": 3}}))
	r.wantIn("pushed", alice, "alice,1")
	r.wantIn("pushed", "SELECT id FROM @"+set+" WHERE __key IN ('alice', 'bob', 'x') AND (__key > 'b' OR id = 7) LIMIT 1", "2")
	_, err = r.text("plain", alice)
	wantError(t, err, "without SendKey")
	for _, condition := range []string{"__key < 'b'", "__key <> 'bob'", "__key IS NULL", "__key IS NOT NULL", "__key = 'alice' OR id = 3", "upper(__key) = 'BOB'"} {
		r.wantFailure("SELECT id FROM @"+set+" WHERE "+condition, "without SendKey")
	}
	for _, catalog := range []string{"pushed", "plain"} { // the plan decides whether keys are looked up
		if got, err := r.text(catalog, "SELECT id FROM (VALUES ('alice')) v(k) JOIN @"+set+" ON __key = k"); got != "1" {
			wantError(t, err, "without SendKey")
		}
	}
}

func TestUnstoredKeysAreNullIfLoose(t *testing.T) {
	s := start(t)
	r := s.roost(t, "splits: 2, strict: false")
	set := s.newSet(t, records{"a": {"id": 1}, "b": {"id": 2}, "": {"id": 5}, "e": {"other": 1}})
	check(t, s.write(set, false, records{"c": {"id": 3}, "d": {"id": 4}}))
	r.wantIDs(set, map[string]string{
		"__key = 'c'": "", "__key = ''": "5", "__key IN ('a', 'b', 'c', 'd', 'x')": "1;2", "__key IS NULL": "3;4", "__key IS NOT NULL": "1;2;5;NULL", "__key > 'a'": "2;NULL",
		"__key <> 'a'": "2;5;NULL", "__key = 'a' OR id = 3": "1;3", "__key IN ('a', 'b', 'c') AND id > 1": "2", "__key = 'e'": "NULL", "__key IN (SELECT unnest(['b', 'd']))": "2",
	})
	r.want("SELECT count(*) FROM @"+set+" WHERE __key IN ('a', 'b', 'c', 'e', 'x')", "3")

	finding := s.roost(t, "splits: 2, strict: false, find_unstored_keys: true, key_type: bigint, key_column: pk, key_hidden: false")
	finding.wantIn("pushed", "SELECT pk, id FROM @"+set+" WHERE pk IN ('a', 'c', 'd') AND (pk > 'c' OR id = 1) ORDER BY id", "a,1;d,4")
	unstored := s.newSet(t, nil)
	check(t, s.write(unstored, false, numbered(3, onlyID)))
	finding.wantIn("pushed", "FROM @"+unstored+" WHERE pk = 2", "2,2")
}

func TestKeysOfOtherTypes(t *testing.T) {
	s, folder := start(t), t.TempDir()
	r := s.roost(t, "splits: 2, definitions: "+folder)
	set := s.newSet(t, records{1: {"id": 1}, "1": {"id": 2}, "x": {"id": 3}})
	r.wantIDs(set, map[string]string{"__key = '1'": "1;2", "__key > '1'": "3"})
	define(t, folder, set, `{"name": "id", "type": "bigint"}, {"name": "__key", "type": "bigint"}`)
	r.wantFailure("SELECT id FROM @"+set+" WHERE __key > 0", `type VARCHAR in "__key"`)

	define(t, folder, set+"_b", `{"name": "id", "type": "bigint"}, {"name": "__key", "type": "blob"}`)
	check(t, r.exec("INSERT INTO @"+set+`_b VALUES (1, '\x00'), (2, '\xFF')`))
	r.wantIDs(set+"_b", map[string]string{`__key = '\xFF'::BLOB`: "2", "__key IS NULL": "", "__key IS NOT NULL": "1;2"})
}

func TestComparisonsAreThoseOfSQL(t *testing.T) {
	s := start(t)
	r := s.roost(t, "splits: 2")
	set := s.newSet(t, records{
		1: {"id": 1, "f": math.NaN(), "s": "a"}, 2: {"id": 2, "f": math.Copysign(0, -1), "s": "a\x00"}, 3: {"id": 3, "f": 0.0, "s": "a\x00b"},
		4: {"id": 4, "f": math.Inf(1), "s": "é"}, 5: {"id": 5},
	})
	r.wantIDs(set, map[string]string{
		"f = 0": "2;3", "f < 0": "", "f <= '-0'::DOUBLE": "2;3", "f > 0": "1;4", "f >= 0": "1;2;3;4", "f <> 0": "1;4", "f > 'inf'::DOUBLE": "1", "f = 'nan'::DOUBLE": "1",
		"f < 'nan'::DOUBLE": "2;3;4", "f IN (-5, -4, -3, -2, -1, 0, 1, 2, 3, 4)": "2;3", "f IS NULL OR f > 5": "1;4;5",
		"s = 'a'": "1", "s > 'a'": "2;3;4", "s = 'a' || chr(0)": "2", "s < 'a' || chr(0) || 'c'": "1;2;3", "s > 'z'": "4",
	})
}
