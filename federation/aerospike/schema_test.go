package aerospike

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	as "github.com/aerospike/aerospike-client-go/v8"

	"github.com/roost-sql/roost/internal/localaerospike"
)

// define writes a definition file for a set.
func define(t *testing.T, folder, set, columns string) {
	text := fmt.Sprintf(`{"schemaName": %q, "tableName": %q, "columns": [%s]}`, localaerospike.Namespace, set, columns)
	check(t, os.WriteFile(filepath.Join(folder, set+".json"), []byte(text), 0o600))
}

// javaObject is a value that the Go client reads as nil.
var javaObject = as.NewRawBlobValue(7, []byte{0xac, 0xed})

func TestTypesAreInferred(t *testing.T) {
	s := start(t)
	r := s.roost(t, "splits: 2")
	set := s.newSet(t, records{
		1: {"id": 1, "number": 1, "huge": 1<<53 + 1, "mixed": "a", "Case": 1, "case": "x", "case_0": true, "__key": 0.5},
		2: {"id": 2, "number": 1.5, "huge": 0.5, "mixed": 7},
		3: {"id": 3, "mixed": []any{1, "b"}},
		4: {"id": 4, "mixed": []byte("hi")},
	})
	r.wantColumns(set, "Case_1,BIGINT;__key_0,DOUBLE;case_0_,VARCHAR;case_0,BOOLEAN;huge,VARCHAR;id,BIGINT;mixed,VARCHAR;number,DOUBLE")
	r.want("SELECT huge, mixed, number * 2 = id + 1 FROM @"+set+" ORDER BY id", `9007199254740993,a,true;0.5,7,true;NULL,[1,"b"],NULL;NULL,aGk=,NULL`)
	r.want(`SELECT Case_1, case_0_, case_0, __key_0, __key FROM @`+set+" WHERE id = 1", "1,x,true,0.5,1")
	r.wantIDs(set, map[string]string{"number = 1": "1", "number > 1": "2", "mixed = '7'": "2", "mixed < 'a'": "2;3", "huge IS NULL": "3;4", "mixed IS NOT NULL": "1;2;3;4"})

	documents := s.newSet(t, records{
		1: {"id": 1, "v": map[any]any{"b": []any{1, 2.0, nil, true, math.Inf(-1), math.NaN()}, "a": "\"é\n", 3: []byte{1}, [2]byte{1, 2}: map[any]any{}}},
		2: {"id": 2, "v": []any{}},
		3: {"id": 3, "v": as.NewGeoJSONValue(`{"type":"Point","coordinates":[1,2]}`)},
		4: {"id": 4},
	})
	r.wantColumns(documents, "id,BIGINT;v,JSON")
	r.want("SELECT v::VARCHAR FROM @"+documents+" ORDER BY id",
		`{"3":"AQ==","AQI=":{},"a":"\"é\u000a","b":[1,2.0,null,true,-Infinity,NaN]};[];{"type":"Point","coordinates":[1,2]};NULL`)
	r.wantIDs(documents, map[string]string{"v IS NULL": "4", "v IS NOT NULL": "1;2;3", "(v->>'type') = 'Point'": "3"})
}

func TestABinNeverTakesOverAnothersName(t *testing.T) {
	s := start(t)
	r, set := s.roost(t, "splits: 2"), s.newSet(t, records{1: {"name": "lower"}})
	r.want("SELECT name FROM @"+set, "lower")
	check(t, s.write(set, true, records{2: {"Name": "title"}}))
	r.wantFailure("SELECT name FROM @"+set, "not found")
	both := "SELECT max(name_0), max(name_1) FROM @" + set
	r.want(both, "lower,title")
	check(t, s.write(set, true, records{3: {"NAME": "upper"}}))
	r.want(both, "lower,title")
	r.wantColumns(set, "NAME_15,VARCHAR;Name_1,VARCHAR;name_0,VARCHAR")
}

func TestDefinitionsGiveTheColumns(t *testing.T) {
	s, folder := start(t), t.TempDir()
	r := s.roost(t, "splits: 2, definitions: "+folder)
	set := s.newSet(t, records{"k": {"id": 1, "on": 1, "secret": "s", "when": 5, "other": 1}})
	define(t, folder, set, `{"name": "when", "type": "date"}, {"name": "__key", "type": "varchar(9)"}, {"name": "id", "type": "int"},
		{"name": "on", "type": "Boolean"}, {"name": "secret", "type": "varchar", "hidden": true}, {"name": "none", "type": "varbinary"}`)
	r.wantColumns(set, "when,VARCHAR;__key,VARCHAR;id,INTEGER;on,BOOLEAN;none,BLOB")
	r.want("SELECT *, secret FROM @"+set+` WHERE "on" = true AND id = 1`, "5,k,1,true,NULL,s")

	define(t, folder, set+"_empty", `{"name": "id", "type": "bigint"}`)
	r.want("SELECT count(*) FROM @"+set+"_empty", "0")
	r.wantIn("pushed", "SHOW TABLES FROM pushed.test LIKE '"+set+"%'", set+";"+set+"_empty")

	c := mustOpen(t, s.config("definitions: "+folder))
	for columns, part := range map[string]string{
		`{"name": "a"`: "bad.json", ``: "expected one object", `{"name": "a", "type": "int", "hiden": true}`: "hiden", `{"name": "a"}`: "a name and a type",
		`{"name": "a", "type": "int"}, {"name": "A", "type": "int"}`: "twice", `{"name": "__key", "type": "double"}`: "key column", `{"name": "sixteen_letters_", "type": "int"}`: "15 bytes",
	} {
		define(t, folder, "bad", columns)
		_, err := c.Describe(t.Context(), localaerospike.Namespace, "bad")
		wantError(t, err, part)
	}
}

func TestMistypedBinsFailUnlessLoose(t *testing.T) {
	s, folder := start(t), t.TempDir()
	strict, loose := s.roost(t, "splits: 2, definitions: "+folder), s.roost(t, "splits: 2, strict: false, definitions: "+folder)
	for _, c := range []struct {
		sqlType, literal string
		good, bad        any
		complaint        string
	}{
		{"bigint", "7", 7, "7", "type VARCHAR"}, {"double", "7", 7.0, 1<<53 + 1, "type BIGINT"}, {"boolean", "true", true, 2, "type BIGINT"},
		{"varchar", "'7'", "7", 7.5, "type DOUBLE"}, {"varchar", "'7'", "7", javaObject, "serialized"}, {"bigint", "7", 7, []any{7}, "type JSON"}, {"json", "'[]'", []any{}, 1, "type BIGINT"},
	} {
		set := s.newSet(t, records{1: {"id": 1, "v": c.good}, 2: {"id": 2, "v": c.bad}, 3: {"id": 3}})
		define(t, folder, set, `{"name": "id", "type": "bigint"}, {"name": "v", "type": "`+c.sqlType+`"}`)
		for _, condition := range []string{"v = " + c.literal, "v IS NULL", "__key IN (1, 2) AND v = " + c.literal} {
			strict.wantFailure("SELECT id FROM @"+set+" WHERE "+condition, c.complaint)
		}
		strict.want("SELECT sum(id) FROM @"+set, "6")
		loose.wantIDs(set, map[string]string{"v = " + c.literal: "1", "v IS NULL": "2;3", "v IS NOT NULL": "1"})
	}

	set := s.newSet(t, numbered(200, func(i int) as.BinMap { return as.BinMap{"id": i, "n": 300, "s": "\xff"} }))
	check(t, s.write(set, true, records{7: {"n": 1, "s": "a"}}))
	define(t, folder, set, `{"name": "n", "type": "tinyint"}, {"name": "s", "type": "varchar"}`)
	strict.wantFailure("SELECT n FROM @"+set, "does not fit that TINYINT")
	strict.wantFailure("SELECT s FROM @"+set, "not UTF-8")
	loose.want("SELECT count(*) FROM @"+set+" WHERE n IS NULL AND s IS NULL", "199")
	loose.want("SELECT n FROM @"+set+" WHERE n > 0 LIMIT 1", "1")
}

func TestABinThatCameLaterIsNoticed(t *testing.T) {
	s := start(t)
	strict, loose := s.roost(t, "splits: 2, sample_size: 3"), s.roost(t, "splits: 2, sample_size: 3, strict: false")
	set := s.newSet(t, numbered(3, func(i int) as.BinMap { return as.BinMap{"id": i, "a": i} }))
	all := "FROM @" + set + " WHERE id = 1"
	strict.want(all, "1,1")
	loose.want(all, "1,1")
	check(t, s.write(set, true, records{1: {"late": "x"}}))
	strict.wantFailure(all, `has the bin "late"`)
	strict.wantFailure("FROM @"+set+" WHERE __key = 1", `has the bin "late"`)
	strict.want("SELECT sum(a) FROM @"+set, "3")
	loose.want(all, "1,1")
	check(t, strict.exec("CALL system.flush('@"+set+"')"))
	strict.wantIn("pushed", all, "1,1,x")
}

func TestASampleIsKeptWhileItFits(t *testing.T) {
	var scanned atomic.Int64
	s := simulate(t, localaerospike.Options{BeforeScanned: func() error { scanned.Add(1); return nil }})
	set, c := s.newSet(t, numbered(5, onlyID)), mustOpen(t, s.config("sample_size: 10"))
	expect := func(c *catalog, samples bool, why string) {
		t.Helper()
		before := scanned.Load()
		_, err := c.Describe(t.Context(), localaerospike.Namespace, set)
		check(t, err)
		if c.cluster.calls.Wait(); scanned.Load() > before != samples {
			t.Errorf("%s, %d records were scanned", why, scanned.Load()-before)
		}
	}
	expect(c, true, "at first")
	expect(c, false, "with no change")
	check(t, s.write(set, true, numbered(20, onlyID)))
	expect(c, true, "after a small set grew")
	check(t, s.write(set, true, numbered(30, onlyID)))
	expect(c, false, "after a large set grew")
	check(t, s.client.Truncate(nil, localaerospike.Namespace, set, nil))
	check(t, s.write(set, true, numbered(30, onlyID)))
	expect(c, true, "after a truncation")
	brief := mustOpen(t, s.config("sample_ttl: 0s"))
	expect(brief, true, "at first")
	expect(brief, true, "after sample_ttl")
}

func TestSetlessRecordsAreATable(t *testing.T) {
	s := start(t)
	r := s.roost(t, "splits: 2")
	s.newSet(t, numbered(10, onlyID))
	check(t, s.write("", true, records{1: {"id": 100}, 2: {"id": 200}}))
	t.Cleanup(func() {
		for _, value := range []int{1, 2, 3} {
			key, _ := as.NewKey(localaerospike.Namespace, "", value)
			_, err := s.client.Delete(nil, key)
			check(t, err)
		}
	})
	check(t, r.exec("INSERT INTO @__default (__key, id) VALUES (3, 300)"))
	r.wantIDs("__default", map[string]string{"true": "100;200;300", "id < 150": "100", "__key IN (2, 5)": "200"})
	names, err := mustOpen(t, s.config("default_set: rest")).Tables(t.Context(), localaerospike.Namespace)
	if check(t, err); !slices.Contains(names, "rest") || slices.Contains(names, "") {
		t.Errorf("the tables are %q", names)
	}
}

func TestRowsAreCounted(t *testing.T) {
	s := start(t)
	table, err := mustOpen(t, s.config("")).Describe(t.Context(), localaerospike.Namespace, s.newSet(t, numbered(1234, onlyID)))
	if check(t, err); table.Rows != 1234 {
		t.Errorf("the estimate is %d", table.Rows)
	}
	all := inventory{}
	for _, objects := range []int{50, 70, 80} {
		all.add(map[string]string{
			"namespace/n": fmt.Sprint("effective_replication_factor=2;objects=", objects+4), "sets": fmt.Sprintf("ns=n:set=s:objects=%d:truncate_lut=0;", objects),
		})
	}
	if all["n"]["s"].records != 100 || all["n"][""].records != 6 {
		t.Errorf("three nodes with two copies have %v", all)
	}
}
