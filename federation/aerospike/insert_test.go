package aerospike

import (
	"math"
	"reflect"
	"strings"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/roost-sql/roost/internal/localaerospike"
)

func TestInsert(t *testing.T) {
	s, folder := start(t), t.TempDir()
	r, set := s.roost(t, "splits: 2, definitions: "+folder), s.newSet(t, nil)
	define(t, folder, set, `{"name": "n", "type": "smallint"}, {"name": "doc", "type": "json"}`)
	into := "INSERT INTO @" + set
	check(t, r.exec(into+` (__key, n, doc) VALUES ('a', 1, '{"x": [9007199254740993, 2.0, null, "s"]}')`))
	s.wantBins(t, set, "a", as.BinMap{"n": 1, "doc": map[any]any{"x": []any{9007199254740993, 2.0, nil, "s"}}})

	for rows, part := range map[string]string{
		"(n) VALUES (1)": "must name the column __key", "(__key, n) VALUES (NULL, 1)": "must not be NULL", "(__key, n) VALUES ('b', NULL)": "only NULLs",
		"(__key, doc) VALUES ('b', '1')": "array or object", "(__key, doc) VALUES ('b', '[99999999999999999999]')": "out of range",
		"(__key, n) VALUES ('a', 2)": "already has the key a", "(__key, n) VALUES ('a', 2), ('c', 3), ('d', 4)": "2 rows were written and remain",
	} {
		wantError(t, r.exec(into+" "+rows), part)
	}
	r.want("SELECT __key, n FROM @"+set+" ORDER BY n", "a,1;c,3;d,4")

	free := s.roost(t, "splits: 2, insert_require_key: false, insert_replaces: true, definitions: "+folder)
	check(t, free.exec(into+" (__key, n) VALUES ('a', 2)"))
	r.want("FROM @"+set+" WHERE __key = 'a'", "2,NULL")
	check(t, free.exec(into+" VALUES (9, NULL), (9, NULL)"))
	r.want("SELECT count(DISTINCT __key::UUID) FROM @"+set+" WHERE n = 9", "2")
	wantError(t, free.exec("INSERT INTO @"+s.newSet(t, numbered(1, onlyID))+" VALUES (1)"), "a UUID is no BIGINT")
}

func (s *source) wantBins(t *testing.T, set string, key any, want as.BinMap) {
	t.Helper()
	digested, _ := as.NewKey(localaerospike.Namespace, set, key)
	record, err := s.client.Get(nil, digested)
	if check(t, err); !reflect.DeepEqual(record.Bins, want) {
		t.Errorf("the client reads %#v", record.Bins)
	}
}

func TestInsertNeedsTheTypeOfTheKeys(t *testing.T) {
	s, folder := start(t), t.TempDir()
	r, set := s.roost(t, "splits: 2, definitions: "+folder), s.newSet(t, nil)
	check(t, s.write(set, false, numbered(2, onlyID)))
	into := "INSERT INTO @" + set + " (__key, id) VALUES "
	wantError(t, r.exec(into+"(1, 100)"), "set key_type")
	define(t, folder, set, `{"name": "id", "type": "bigint"}`)
	wantError(t, r.exec(into+"(1, 100)"), "set key_type")
	define(t, folder, set, `{"name": "id", "type": "bigint"}, {"name": "__key", "type": "bigint"}`)
	wantError(t, r.exec(into+"(1, 100)"), "already has the key 1")

	check(t, s.roost(t, "splits: 2, key_type: bigint, insert_replaces: true").exec(into+"(1, 100)"))
	s.wantBins(t, set, 1, as.BinMap{"id": 100})
	r.want("SELECT count(*) FROM @"+set, "2")
}

func TestInsertDoesNotBendValuesToInferredTypes(t *testing.T) {
	s, folder := start(t), t.TempDir()
	r := s.roost(t, "splits: 2, definitions: "+folder)
	point := as.NewGeoJSONValue(`{"type":"Point","coordinates":[1,2]}`)
	plain := map[any]any{"": []any{nil, true, -1, 200, -200, 70_000, math.MinInt64, 1.5, strings.Repeat("s", 40), strings.Repeat("s", 300)}, "long": make([]any, 20)}
	set := s.newSet(t, records{
		1: {"price": 10, "mixed": 1, "geo": point, "deepgeo": []any{1, point}, "bytes": map[any]any{"b": []any{[]byte{1}}}, "names": []any{map[any]any{1: "x"}}, "plain": plain},
		2: {"mixed": "x", "geo": []any{}},
	})
	into := "INSERT INTO @" + set
	for _, name := range []string{"mixed", "geo", "deepgeo", "bytes", "names"} {
		wantError(t, r.exec(into+" (__key, "+name+") SELECT 3, "+name+" FROM @"+set+" WHERE __key = 1"), "give its type in a definition file")
	}
	for _, row := range []string{"(3, 9.99)", "(3, 9.99::DOUBLE)", "(3, 1e-30)", "(3, '9.99')", "(3, 9223372036854775808)", "(3.5, 1)"} {
		wantError(t, r.exec(into+" (__key, price) VALUES "+row), "is no BIGINT")
	}
	wantError(t, r.exec(into+" (__key, price) SELECT 3, price / 4 FROM @"+set+" WHERE __key = 1"), "is no BIGINT")
	wantError(t, r.exec("INSERT INTO @"+s.newSet(t, records{1: {"id": 1}, "a": {"id": 2}})+" (__key, id) VALUES (1, 3)"), "several types")
	r.want("SELECT count(*) FROM @"+set, "2")

	check(t, r.exec(into+" (__key, price, plain) SELECT 3, price, plain FROM @"+set+" WHERE __key = 1"))
	s.wantBins(t, set, 3, as.BinMap{"price": 10, "plain": plain})
	check(t, r.exec(into+" (__key, price) VALUES (4, 10.00), (5, 123456789::DOUBLE), (6, 9223372036854775807)"))
	r.want("SELECT price FROM @"+set+" WHERE __key > 3 ORDER BY __key", "10;123456789;9223372036854775807")

	define(t, folder, set, `{"name": "price", "type": "double"}, {"name": "mixed", "type": "bigint"}`)
	check(t, r.exec(into+" (__key, price, mixed) VALUES (7, 9.99, 5)"))
	s.wantBins(t, set, 7, as.BinMap{"price": 9.99, "mixed": 5})
}

func TestOrderedMapsCanBeInserted(t *testing.T) {
	ordered := []byte{0x82, 0xc7, 0, 1, 0xc0, 0xa2, 3, 'a', 0xcc, 200}
	for end := range len(ordered) + 1 {
		if got := survivesSQL(&as.RawBlobValue{Data: ordered[:end]}); got != (end == len(ordered)) {
			t.Errorf("its first %d bytes gave %v", end, got)
		}
	}
}
