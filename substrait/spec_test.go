package substrait_test

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	spec "github.com/substrait-io/substrait"
	"github.com/substrait-io/substrait-go/v8/expr"
	"github.com/substrait-io/substrait-go/v8/extensions"
	"github.com/substrait-io/substrait-go/v8/testcases/parser"
	stypes "github.com/substrait-io/substrait-go/v8/types"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/substrait"
)

func asJSON(m proto.Message) string { return protojson.MarshalOptions{}.Format(m) }

func typeJSON(t stypes.Type) string { return asJSON(stypes.TypeToProto(t)) }

func literalJSON(l *parser.CaseLiteral) string {
	if literal, ok := l.Value.(expr.Literal); ok {
		return asJSON(literal.ToProto())
	}
	return l.ValueText // an enum
}

// planOfCase declares the result's type only if asked, so that Roost's own derivation is tested too.
func planOfCase(c *parser.TestCase, declare bool) (string, error) {
	var parts []string
	for name, choice := range c.Options {
		parts = append(parts, name+"="+choice)
	}
	if declare && c.Result.SubstraitError == nil {
		parts = append(parts, ">"+typeJSON(c.Result.Type))
	}
	if c.FuncType == parser.ScalarFuncType {
		for _, arg := range c.Args {
			parts = append(parts, literalJSON(arg))
		}
		return values(call(c.FuncName, parts...)), nil
	}
	columns, err := c.GetAggregateColumnsData()
	if err != nil || len(columns) != 1 {
		return "", errors.Join(err, errors.New("the case should have one column"))
	}
	var rows []string
	for _, literal := range columns[0] {
		rows = append(rows, `{"fields": `+list(asJSON(literal.ToProto()))+`}`)
	}
	table := `{"read": {` + schema("x", typeJSON(c.AggregateArgs[0].GetType())) + `, "virtualTable": {"expressions": ` + list(rows...) + `}}}`
	return plan(measures(table, measure(c.FuncName, append(parts, ref(0))...))), nil
}

func (b *bench) tryCase(c *parser.TestCase, declare bool) error {
	p, err := planOfCase(c, declare)
	if err != nil {
		return err
	}
	got, err := b.run([]byte(p))
	if expected := c.Result.SubstraitError; expected != nil {
		// The plan must be accepted, and fail only when it runs.
		if _, refusal := b.sql([]byte(p)); refusal != nil || strings.Contains(expected.Error, "UNDEFINED") {
			return refusal
		} else if err == nil || fault.ClassOf(err) != fault.User {
			return fmt.Errorf("got %v and the error %w", got, err)
		}
		return nil
	}
	want, wantErr := b.run([]byte(values(literalJSON(c.Result))))
	if err = errors.Join(err, wantErr); err != nil {
		return err
	}
	if declare {
		return got.Diff(want, true)
	}
	return got.DiffValues(want, true)
}

// errata are the cases that Roost does not follow, by a part of their text, with the reason.
var errata = map[string]string{
	"multiply(-13::i8, -10::i8) [overflow:SATURATE]":                     "130 saturates to 127, not to -128",
	"shift_left(301989888::i64, 8::i32)":                                 "the result is that of a shift by 16",
	"NAN] = null::fp64":                                                  "NAN asks for NaN, as the cases of acosh agree, and not for NULL",
	"nullif(null::decimal?<38,0>, null::decimal?<38,0>) = null::boolean": "nullif has the type of its arguments",
	"_DAY_OF_WEEK::enum":                                                 "by the definition a Sunday is day 1 of a week from Sunday, and day 7 of one from Monday",
	"logb(":                                                              "the definition, DataFusion and Ibis have the base second",
	"regexp_replace('a bcdef'::string, '\\S'":                            everyMatch,
	"regexp_replace(' abcdef'":                                           everyMatch,
	"regexp_replace('abcabcabc'":                                         everyMatch,
	"[lookaround:TRUE]":                                                  "no function defines this option, and the kernel's RE2 has no lookaround",
}

const everyMatch = "the definition replaces every match, not the first"

func TestSpecificationCases(t *testing.T) {
	b, files := newBench(t), spec.GetSubstraitTestsFS()
	paths, _ := fs.Glob(files, "tests/cases/*/*.test")
	passed, excused, unreadable := 0, map[string]int{}, 0
	for _, path := range paths {
		file, err := parser.ParseTestCaseFileFromFS(files, path)
		if err != nil {
			unreadable++
			continue
		}
		for _, c := range file.TestCases {
			err, text, erratum := b.tryCase(c, true), c.String(), ""
			// Without a declared type a date stays a date, as DataFusion means it.
			if err == nil && !strings.HasPrefix(text, "add('2020-12-31'::date") {
				err = b.tryCase(c, false)
			}
			for part := range errata {
				if strings.Contains(text, part) {
					erratum = max(erratum, part)
				}
			}
			switch {
			case err == nil:
				passed++
			case erratum != "":
				excused[erratum]++
			default:
				t.Errorf("%s\n%.300v", text, err)
			}
		}
	}
	for part := range errata {
		if excused[part] == 0 {
			t.Errorf("no case with %q fails", part)
		}
	}
	if t.Logf("%d cases passed, %v did not, and substrait-go cannot read %d files", passed, excused, unreadable); passed < 1000 {
		t.Error("too few cases ran")
	}
}

// samples are arguments for the signatures of the standard functions.
var samples = map[string]stypes.Type{
	"any": &stypes.Int16Type{}, "bool": &stypes.BooleanType{}, "i8": &stypes.Int8Type{}, "i16": &stypes.Int16Type{}, "i32": &stypes.Int32Type{}, "i64": &stypes.Int64Type{},
	"fp32": &stypes.Float32Type{}, "fp64": &stypes.Float64Type{}, "dec": &stypes.DecimalType{Precision: 11}, "str": &stypes.StringType{},
	"vchar": &stypes.VarCharType{Length: 9}, "fchar": &stypes.FixedCharType{Length: 9}, "date": &stypes.DateType{}, "time": &stypes.TimeType{},
	"ts": &stypes.TimestampType{}, "tstz": &stypes.TimestampTzType{}, "iyear": &stypes.IntervalYearType{}, "iday": &stypes.IntervalDayType{Precision: 6},
	"pts": stypes.NewPrecisionTimestampType(9), "ptstz": stypes.NewPrecisionTimestampTzType(9), "list": &stypes.ListType{Type: &stypes.Int16Type{}},
}

type signature interface {
	Name() string
	URN() string
	CompoundName() string
	Args() extensions.FuncParameterList
	ResolveType([]stypes.Type, extensions.Set) (stypes.Type, error)
}

// unlisted are the standard functions that Roost lacks, apart from those on geometries
// and round_temporal of a time of day.
var unlisted = []string{"regexp_strpos", "round_calendar", "title"}

// TestStandardSignatures checks that the kernel binds every signature of every
// standard function, and gives it the type that the specification derives.
func TestStandardSignatures(t *testing.T) {
	b, standard, checked := newBench(t), extensions.GetDefaultCollectionWithNoError(), 0
	scalar, aggregate, windowed := substrait.Functions()
	check := func(s signature, listed []string, write func(table string, parts []string) string) {
		if !strings.Contains(s.URN(), ":functions_") || strings.HasSuffix(s.URN(), "geometry") || slices.Contains(unlisted, s.Name()) && !slices.Contains(listed, s.Name()) {
			return
		}
		var parts, fields []string
		var argumentTypes []stypes.Type
		_, arguments, _ := strings.Cut(s.CompoundName(), ":")
		for i, arg := range s.Args() {
			short := strings.Split(arguments, "_")[i]
			switch enum, isEnum := arg.(extensions.EnumArg); {
			case isEnum:
				parts, argumentTypes = append(parts, enum.Options[0]), append(argumentTypes, stypes.CommonEnumType)
			case samples[short] == nil:
				return // a lambda
			default:
				written := ref(len(fields))
				// Formats, zones and counts are constants, as the kernel needs of some.
				if sample := map[string]string{"str": str("UTC"), "vchar": str("UTC"), "i32": i32(1), "i64": lit("i64", 1)}[short]; i > 0 && sample != "" {
					written = sample
				}
				parts, fields = append(parts, written), append(fields, null(typeJSON(samples[short])))
				argumentTypes = append(argumentTypes, samples[short].WithNullability(stypes.NullabilityNullable))
			}
		}
		result, err := s.ResolveType(argumentTypes, extensions.NewSet())
		if err != nil {
			return // the library takes some arguments only if they cannot be NULL
		}
		if s.CompoundName() == "round_temporal:time_req_req_i64_time" {
			return
		}
		if s.Name() == "quantile" {
			parts[0] = "BOTH"
		}
		want, wantErr := b.run([]byte(values(null(typeJSON(result)))))
		got, err := b.run([]byte(plan(write(project(one, fields...), append(parts, ">"+typeJSON(result))))))
		if err = errors.Join(err, wantErr); err != nil {
			t.Errorf("%s: %v", s.CompoundName(), err)
		} else if own := got.Schema.Field(got.Schema.NumFields() - 1).Type; own.String() != want.Schema.Field(0).Type.String() {
			t.Errorf("%s is %v, want %v", s.CompoundName(), own, result)
		}
		checked++
	}
	for _, s := range standard.GetAllScalarFunctions() {
		check(s, scalar, func(table string, parts []string) string { return project(table, call(s.CompoundName(), parts...)) })
	}
	for _, s := range standard.GetAllAggregateFunctions() {
		check(s, aggregate, func(table string, parts []string) string { return measures(table, measure(s.CompoundName(), parts...)) })
	}
	for _, s := range standard.GetAllWindowFunctions() {
		check(s, windowed, func(table string, parts []string) string { return project(table, window(s.CompoundName(), parts...)) })
	}
	if t.Logf("%d signatures", checked); checked < 400 {
		t.Error("too few signatures were checked")
	}
}
