package aerospike

import (
	"reflect"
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
	key, _ := as.NewKey(localaerospike.Namespace, set, "a")
	record, err := s.client.Get(nil, key)
	check(t, err)
	if want := (as.BinMap{"n": 1, "doc": map[any]any{"x": []any{9007199254740993, 2.0, nil, "s"}}}); !reflect.DeepEqual(record.Bins, want) {
		t.Errorf("the client reads %#v", record.Bins)
	}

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
