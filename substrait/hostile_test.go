package substrait_test

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/substrait"
)

var allSamples = slices.Concat(readSamples, orderSamples, joinSamples, groupSamples, windowSamples, referenceSamples, dialectSamples,
	literalSamples, castSamples, formSamples, subquerySamples, numberSamples, textAndTimeSamples)

// binary returns a plan without the fields that the Go types lack.
func binary(plan string) []byte {
	message := &pb.Plan{}
	if err := (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(plan), message); err != nil {
		panic(err)
	}
	encoded, _ := proto.Marshal(message)
	return encoded
}

func field(number protowire.Number, content []byte) string {
	return string(protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), content))
}

func TestEncodings(t *testing.T) {
	text := plan(filter(l, call("gt:any_any", ref(1), i32(20))))
	const want = "FROM l WHERE v > 20"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	// Field 1 is the URIs, and at this length the plan begins with a newline and a brace.
	uri := field(1, []byte(field(2, []byte(strings.Repeat("u", '{'-2)))))
	newBench(t).check([]sample{
		{string(binary(text)), want},
		{uri + string(binary(text)), want},
		{"\ufeff\r\n " + text + "\r\n", want},
		{wide, want},
		{strings.Replace(text, `"extensions": [{"extensionFunction": {`, `"extension_uris": [{"extension_uri_anchor": 1, "uri": "/f.yaml"}], "extensions": [{"extension_function": {"extensionUriReference": 1,`, 1), want},
		{strings.Replace(text, `"extensions": [{"extensionFunction": {`, `"extensionUrns": [{"extensionUrnAnchor": 1, "urn": "extension:io.substrait:functions_comparison"}],
			"executionBehavior": {"variableEvalMode": "VARIABLE_EVALUATION_MODE_PER_PLAN"}, "extensions": [{"extensionFunction": {"extensionUrnReference": 1,`, 1), want},
		{"", "!it has no relations"},
		{"SELECT 1", "!not a Plan message"},
		{text[:len(text)/2], "!not a Plan message"},
		{string(binary(text)) + field(99, nil), "!field 99 of Plan is not known"},
		{strings.Replace(text, `"condition"`, `"conditions"`, 1), `!unknown field "conditions"`},
		{plan(pair("join", l, r, `"type": 77`)), "!77 is not a known JoinType, at plan.relations[0].rel.join"},
		{plan(rel("filter", l, `"advancedExtension": {"enhancement": {}}`)), "!an enhancement changes what a plan means"},
		{plan(rel("expand", l)), `!the relation "expand" is not supported, at plan.relations[0].rel.expand`},
		{plan(`{"write": {}}`), `!the relation "write" is not supported`},
		{strings.Replace(text, `"functionAnchor": 1`, `"functionAnchor": 2`, 1), "!no function has the anchor 1"},
	})
}

func repeated(times int, innermost string, around func(string) string) string {
	before, after, _ := strings.Cut(around("{\x00"), "{\x00")
	return strings.Repeat(before, times) + innermost + strings.Repeat(after, times)
}

func TestLimits(t *testing.T) {
	absolute := func(e string) string { return call("abs", e) }
	doubling := []string{`{"rel": ` + r + `}`}
	for i := range 40 {
		doubling = append(doubling, `{"rel": `+pair("cross", reference(strconv.Itoa(i)), reference(strconv.Itoa(i)))+`}`)
	}
	doubling = append(doubling, root(pick(reference("40"), 0), "k"))
	pairUp := func(input string) string {
		return rel("project", input, emit(1), `"expressions": [{"nested": {"struct": {"fields": `+list(ref(0), ref(0))+`}}}]`)
	}
	newBench(t).check([]sample{
		{values(repeated(190, i32(-1), absolute)), "SELECT 1"},
		{plan(repeated(190, r, func(input string) string {
			return rel("project", input, emit(2, 1), `"expressions": `+list(absolute(ref(0))))
		})), "FROM r"},
		{plan(filter(l, repeated(1300, call("equal", ref(0), i32(6)), func(e string) string { return call("or", e, call("equal", ref(0), i32(-1))) }))), "FROM l WHERE k = 6"},
		{plan(measures(numbers(slices.Repeat([]string{"1"}, 90_000)...), measure("count"))), "SELECT 90000::BIGINT"},
		{values(repeated(201, i32(-1), absolute)), "!nest more than 200 deep"},
		{values(repeated(5000, i32(-1), absolute)), "!nest more than 4000 deep"},
		{string(binary(values(repeated(2000, i32(-1), absolute)))), "!nest more than 4000 deep"},
		{values(repeated(100, i32(1), func(e string) string { return call("nullif", e, i32(0)) })), "!it is too large"},
		{plan(repeated(100, pick(r, 0), pairUp)), "!it is too large"},
		{planOf("", doubling...), "!it is too large"},
		{planOf(`"typeAliases": [{"type": {"list": {"type": {"alias": {}}}}}],`, `{"rel": `+project(one, null("alias"))+`}`), "!nest more than 200 deep"},
		{values(str(strings.Repeat("x", substrait.MaxBytes))), "!larger than 4 MiB"},
	})
}

// A mutator changes plans so that they stay well-formed, which changing their bytes seldom does.
type mutator struct {
	// parts has every value of the samples, by the name of its field.
	parts     map[string][]json.RawMessage
	functions []string
}

func newMutator() *mutator {
	scalar, aggregate, windowed := substrait.Functions()
	m := &mutator{map[string][]json.RawMessage{}, slices.Concat(scalar, aggregate, windowed)}
	for _, s := range allSamples {
		rewrite(s.plan, func(name string, v any) any {
			encoded, _ := json.Marshal(v)
			m.parts[name] = append(m.parts[name], encoded)
			return v
		})
	}
	return m
}

func rewrite(plan string, change func(name string, v any) any) []byte {
	var walk func(name string, v any) any
	walk = func(name string, v any) any {
		switch v := v.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				v[key] = walk(key, v[key])
			}
		case []any:
			for i := range v {
				v[i] = walk(name+"[]", v[i])
			}
		}
		return change(name, v)
	}
	var tree any
	if err := json.Unmarshal([]byte(plan), &tree); err != nil {
		panic(err)
	}
	encoded, _ := json.Marshal(walk("", tree))
	return encoded
}

func (m *mutator) mutant(seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	plan := allSamples[random.IntN(len(allSamples))].plan
	odds := 1 + len(plan)/(12+random.IntN(24))/2
	return rewrite(plan, func(name string, v any) any {
		_, isNumber := v.(float64)
		switch dice := random.IntN(6 * odds); {
		case name == "name" && dice < odds:
			return m.functions[random.IntN(len(m.functions))]
		case dice == 0 && !strings.HasSuffix(name, "[]"):
			return nil
		case dice == 1 && isNumber:
			return []int{-1, 0, 1, 2, 3, 9, 38, 1<<31 - 1, -1 << 31}[random.IntN(9)]
		case dice < 6 && name != "":
			return m.parts[name][random.IntN(len(m.parts[name]))]
		}
		return v
	})
}

// survive fails if a plan brings anything but an answer or an error that blames the plan.
func (b *bench) survive(t *testing.T, plan []byte, run bool) (accepted bool) {
	sql, err := b.sql(plan)
	if accepted = err == nil; accepted && run {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_, err = b.query(ctx, sql)
	}
	if err != nil && (fault.ClassOf(err) == fault.Internal || strings.Contains(err.Error(), "Parser Error") || strings.Contains(err.Error(), "not found in FROM")) {
		t.Errorf("%v\n%s\n%s", err, plan, sql)
	}
	return accepted
}

func TestMutants(t *testing.T) {
	b, m, accepted := newBench(t), newMutator(), 0
	const count = 4000
	for seed := range uint64(count) {
		if b.survive(t, m.mutant(seed), true) {
			accepted++
		}
	}
	if accepted < count/10 || accepted > count*9/10 {
		t.Errorf("%d of %d mutants were accepted, so few paths are tested", accepted, count)
	}
}

// FuzzPlan tries the bytes as a plan, and a mutant of the samples.
func FuzzPlan(f *testing.F) {
	b, m := newBench(f), newMutator()
	for i, s := range allSamples {
		f.Add(binary(s.plan), uint64(i))
	}
	f.Add([]byte(allSamples[0].plan), uint64(0))
	f.Fuzz(func(t *testing.T, plan []byte, seed uint64) {
		for _, c := range plan {
			seed = seed*31 + uint64(c)
		}
		b.survive(t, plan, false)
		b.survive(t, m.mutant(seed), false)
	})
}
