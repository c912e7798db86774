package substrait

import (
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

// regexpFunctions take RE2's syntax, which is ICU's without lookaround and backreferences.
var regexpFunctions = functionTable{
	"regexp_match_substring":     {takes: "string string integer? integer? integer?", build: regexpMatch},
	"regexp_match_substring_all": {takes: "string string integer integer", build: func(f *call) value { return f.strings(f.matches(2, 3)) }},
	"regexp_count_substring":     {takes: "string string integer?", build: func(f *call) value { return bigint(fn("len", f.matches(2, 3))) }},
	"regexp_replace":             {takes: "string string string any? integer?", build: regexpReplace},
	"regexp_string_split":        {takes: "string string", build: func(f *call) value { return f.strings(fn("string_split_regex", f.args[0].expr, f.pattern())) }},
	"regexp_like":                {takes: "string string", build: matching("", false)},
	"regex_match":                {takes: "string string", build: matching("", false)},
	"regex_not_match":            {takes: "string string", build: matching("", true)},
	"regex_imatch":               {takes: "string string", build: matching("(?i)", false)},
	"regex_not_imatch":           {takes: "string string", build: matching("(?i)", true)},
}

// pattern returns the second argument with the call's options as flags before it.
func (f *call) pattern() sqltree.Expr {
	flags := ""
	if f.option("case_sensitivity", "CASE_SENSITIVE", "CASE_INSENSITIVE") == "CASE_INSENSITIVE" {
		flags += "(?i)"
	}
	if f.option("multiline", "MULTILINE_DISABLED", "MULTILINE_ENABLED") == "MULTILINE_ENABLED" {
		flags += "(?m)"
	}
	if f.option("dotall", "DOTALL_DISABLED", "DOTALL_ENABLED") == "DOTALL_ENABLED" {
		flags += "(?s)"
	}
	return joined([]sqltree.Expr{sqltree.String(flags), f.args[1].expr})
}

// searched returns the string from the position in an optional argument.
func (f *call) searched(position int) sqltree.Expr {
	return fn("substring", f.args[0].expr, f.argument(position, number(1)))
}

// matches lists one group of every match. Its parameters say which arguments to look at.
func (f *call) matches(position, group int) sqltree.Expr {
	return fn("regexp_extract_all", f.searched(position), f.pattern(), sqltree.CastTo(f.argument(group, number(0)), "INTEGER"))
}

func regexpMatch(f *call) value {
	return textual(fn("list_extract", f.matches(2, 4), f.argument(3, number(1))))
}

func regexpReplace(f *call) value {
	all := !f.replacesFirst
	if len(f.args) > 3 && !f.args[3].kind.isInteger() && !f.args[3].isNull() {
		// DataFusion and DuckDB have flags where the specification has a position.
		flags, constant := f.args[3].text()
		if !constant || len(f.args) > 4 || strings.Trim(flags, "gi") != "" {
			f.unsupported("regexp_replace() with flags other than the constants g and i")
		}
		if all, f.args = strings.Contains(flags, "g"), f.args[:3]; strings.Contains(flags, "i") {
			f.choices["case_sensitivity"] = []string{"CASE_INSENSITIVE"}
		}
	}
	if f.dollarGroups {
		f.args[2].expr = fn("regexp_replace", f.args[2].expr, sqltree.String(`\$(?:(\d)|\{(\d)\})`), sqltree.String(`\\\1\2`), sqltree.String("g"))
	}
	if len(f.args) == 5 {
		occurrence, constant := f.args[4].integer()
		if all = occurrence == 0; !constant || occurrence != 0 && occurrence != 1 {
			f.unsupported("regexp_replace() of an occurrence other than the constant 0 or 1")
		}
	}
	replaced := sqltree.NewCall("regexp_replace", f.searched(3), f.pattern(), f.args[2].expr)
	if all {
		replaced.Args = append(replaced.Args, sqltree.Item{Expr: sqltree.String("g")})
	}
	skipped := fn("left", f.args[0].expr, op(f.argument(3, number(1)), "-", number(1)))
	return textual(joined([]sqltree.Expr{skipped, replaced}))
}

func matching(flags string, negated bool) builder {
	return func(f *call) value {
		found := fn("regexp_matches", f.args[0].expr, joined([]sqltree.Expr{sqltree.String(flags), f.args[1].expr}))
		if negated {
			return truth(not(found))
		}
		return truth(found)
	}
}
