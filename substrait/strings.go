package substrait

import (
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

var stringFunctions = functionTable{
	"char_length":      {takes: "string", build: kernel("length", i64)},
	"character_length": {takes: "string", build: kernel("length", i64)},
	"octet_length":     {takes: "string", build: kernel("strlen", i64)},
	"bit_length":       {takes: "string", build: kernel("bit_length", i64)},
	"ascii":            {takes: "string", build: kernel("ascii", i32)},
	"md5":              {takes: "string", build: kernel("md5", text)},

	"concat":     {takes: "any...", build: concat},
	"str_concat": {takes: "any any", build: func(f *call) value { return textual(joined(f.asStrings())) }},
	"concat_ws":  {takes: "string any...", build: func(f *call) value { return textual(fn("concat_ws", f.asStrings()...)) }},

	"like":            {takes: "string string string?", build: like},
	"ilike":           {takes: "string string string?", build: like},
	"starts_with":     {takes: "string string", build: searching("prefix", boolean)},
	"ends_with":       {takes: "string string", build: searching("suffix", boolean)},
	"contains":        {takes: "string string", build: searching("contains", boolean)},
	"strpos":          {takes: "string string", build: searching("strpos", i64)},
	"count_substring": {takes: "string string", build: countSubstring},

	"substring":     {takes: "string integer integer?", build: substring},
	"substr":        {takes: "string integer integer?", build: substring},
	"left":          {takes: "string integer", build: kernel("left", text)},
	"right":         {takes: "string integer", build: kernel("right", text)},
	"replace":       {takes: "string string string", build: replace},
	"replace_slice": {takes: "string integer integer string", build: replaceSlice},
	"repeat":        {takes: "string integer", build: kernel("repeat", text)},
	"reverse":       {takes: "string", build: kernel("reverse", text)},
	"translate":     {takes: "string string string", build: kernel("translate", text)},
	"split_part":    {takes: "string string integer", build: splitPart},
	"string_split":  {takes: "string string", build: func(f *call) value { return f.strings(fn("string_split", exprsOf(f.args)...)) }},

	"trim":   {takes: "string string?", build: trimming("trim")},
	"btrim":  {takes: "string string?", build: trimming("trim")},
	"ltrim":  {takes: "string string?", build: trimming("ltrim")},
	"rtrim":  {takes: "string string?", build: trimming("rtrim")},
	"lpad":   {takes: "string integer string?", build: padding("lpad")},
	"rpad":   {takes: "string integer string?", build: padding("rpad")},
	"center": {takes: "string integer string", build: center},

	"lower":      {takes: "string", build: casing(func(_ *call, s sqltree.Expr, c cases) sqltree.Expr { return c.lower(s) })},
	"upper":      {takes: "string", build: casing(func(_ *call, s sqltree.Expr, c cases) sqltree.Expr { return c.upper(s) })},
	"capitalize": {takes: "string", build: casing(func(_ *call, s sqltree.Expr, c cases) sqltree.Expr { return c.capitalized(s) })},
	"initcap":    {takes: "string", build: casing(initialCapitals)},
	"swapcase":   {takes: "string", build: casing(swapCase)},
}

func (f *call) strings(e sqltree.Expr) value { return f.nested(list, dataType{kind: text}).of(e) }

func (f *call) asStrings() []sqltree.Expr {
	exprs := make([]sqltree.Expr, len(f.args))
	for i, arg := range f.args {
		exprs[i] = f.convert(arg, dataType{kind: text}).expr
	}
	return exprs
}

// argument returns an optional argument.
func (f *call) argument(i int, otherwise sqltree.Expr) sqltree.Expr {
	if i < len(f.args) {
		return f.args[i].expr
	}
	return otherwise
}

// joined is NULL if any part is. The kernel types a NULL || as INTEGER.
func joined(parts []sqltree.Expr) sqltree.Expr {
	return sqltree.CastTo(&sqltree.Infix{Operator: "||", Operands: parts}, "VARCHAR")
}

func concat(f *call) value {
	if f.option("null_handling", "ACCEPT_NULLS", "IGNORE_NULLS") == "IGNORE_NULLS" {
		return textual(fn("concat", f.asStrings()...))
	}
	return textual(joined(f.asStrings()))
}

// cases changes the case of all letters, or of ASCII's alone.
type cases struct{ asciiOnly bool }

const alphabet = "abcdefghijklmnopqrstuvwxyz"

func (c cases) lower(s sqltree.Expr) sqltree.Expr {
	if c.asciiOnly {
		return fn("translate", s, sqltree.String(strings.ToUpper(alphabet)), sqltree.String(alphabet))
	}
	return fn("lower", s)
}

func (c cases) upper(s sqltree.Expr) sqltree.Expr {
	if c.asciiOnly {
		return fn("translate", s, sqltree.String(alphabet), sqltree.String(strings.ToUpper(alphabet)))
	}
	return fn("upper", s)
}

func (c cases) capitalized(s sqltree.Expr) sqltree.Expr {
	return joined([]sqltree.Expr{c.upper(fn("left", s, number(1))), c.lower(fn("substring", s, number(2)))})
}

func casing(change func(*call, sqltree.Expr, cases) sqltree.Expr) builder {
	return func(f *call) value {
		f.option("full_unicode", "TRUE")
		return textual(change(f, f.args[0].expr, cases{f.option("char_set", "UTF8", "ASCII_ONLY") == "ASCII_ONLY"}))
	}
}

// eachPiece changes the pieces that a pattern cuts a string into.
func (f *call) eachPiece(s sqltree.Expr, pattern string, change func(sqltree.Expr) sqltree.Expr) sqltree.Expr {
	pieces := fn("regexp_extract_all", s, sqltree.String(pattern))
	return fn("array_to_string", fn("list_transform", pieces, f.lambda(dataType{kind: text}, func(piece value) sqltree.Expr { return change(piece.expr) })), sqltree.String(""))
}

func initialCapitals(f *call, s sqltree.Expr, c cases) sqltree.Expr {
	return f.eachPiece(s, `[\pL\pM\pN]+|[^\pL\pM\pN]+`, c.capitalized)
}

func swapCase(f *call, s sqltree.Expr, c cases) sqltree.Expr {
	return f.eachPiece(s, `(?s).`, func(letter sqltree.Expr) sqltree.Expr {
		return when(op(letter, "=", c.lower(letter)), c.upper(letter), c.lower(letter))
	})
}

// folded returns the first two arguments in the case that they are to be compared in.
func (f *call) folded() (s, part sqltree.Expr) {
	s, part = f.args[0].expr, f.args[1].expr
	sensitivity := f.option("case_sensitivity", "CASE_SENSITIVE", "CASE_INSENSITIVE", "CASE_INSENSITIVE_ASCII")
	if sensitivity == "CASE_SENSITIVE" && f.name != "ilike" {
		return s, part
	}
	c := cases{sensitivity == "CASE_INSENSITIVE_ASCII"}
	return c.lower(s), c.lower(part)
}

func searching(name string, result kind) builder {
	return func(f *call) value {
		s, part := f.folded()
		return dataType{kind: result}.of(fn(name, s, part))
	}
}

func countSubstring(f *call) value {
	s, part := f.folded()
	removed := op(fn("strlen", s), "-", fn("strlen", fn("replace", s, part, sqltree.String(""))))
	return bigint(op(removed, "//", fn("greatest", fn("strlen", part), number(1))))
}

func like(f *call) value {
	escape := textual(sqltree.String(f.likeEscape))
	if len(f.args) == 3 && !f.args[2].isNull() {
		escape = f.args[2]
	}
	s, pattern := f.folded()
	// The kernel has fast paths only for a LIKE without an escape.
	character, knownEscape := escape.text()
	if written, known := f.args[1].text(); knownEscape && (character == "" || known && !strings.Contains(written, character)) {
		return truth(op(s, "~~", pattern))
	}
	if s != f.args[0].expr {
		escape.expr = fn("lower", escape.expr)
	}
	return truth(fn("like_escape", s, pattern, escape.expr))
}

// atLeast is greatest that keeps a NULL.
func atLeast(e sqltree.Expr, least int) sqltree.Expr {
	if n, constant := bigint(e).integer(); constant && n >= int64(least) {
		return e
	}
	return when(op(e, "<", number(least)), number(least), e)
}

func substring(f *call) value {
	start, length := f.args[1].expr, f.argument(2, nil)
	if f.substringFromZero {
		start = when(op(start, "<", number(0)), start, op(sqltree.CastTo(start, "BIGINT"), "+", number(1)))
	}
	mode := f.option("negative_start", "WRAP_FROM_END", "LEFT_OF_BEGINNING", "ERROR")
	if first := atLeast(start, 1); first != start && mode == "ERROR" {
		start = sqltree.Unless(op(start, "<", number(0)), "substring() cannot start at a negative position", start)
	} else if first != start && mode == "LEFT_OF_BEGINNING" {
		if length != nil {
			length = op(op(sqltree.CastTo(length, "BIGINT"), "+", start), "-", first)
		}
		start = first
	}
	if length == nil {
		return textual(fn("substring", f.args[0].expr, start))
	}
	return textual(fn("substring", f.args[0].expr, start, atLeast(length, 0)))
}

func replace(f *call) value {
	if f.option("case_sensitivity", "CASE_SENSITIVE", "CASE_INSENSITIVE") == "CASE_SENSITIVE" {
		return kernel("replace", text)(f)
	}
	s, old := f.args[0].expr, f.args[1].expr
	verbatim := fn("replace", f.args[2].expr, sqltree.String(`\`), sqltree.String(`\\`))
	return textual(when(op(old, "=", sqltree.String("")), s, fn("regexp_replace", s, fn("regexp_escape", old), verbatim, sqltree.String("gi"))))
}

func replaceSlice(f *call) value {
	s, start, length := f.args[0].expr, f.convert(f.args[1], dataType{kind: i64}).expr, f.args[2].expr
	outside := sqltree.Or(op(start, "<", number(1)), op(start, ">", fn("length", s)), op(length, "<", number(0)))
	return textual(nullWhen(outside, joined([]sqltree.Expr{fn("left", s, op(start, "-", number(1))), f.args[3].expr, fn("substring", s, op(start, "+", length))})))
}

func trimming(name string) builder {
	return func(f *call) value {
		f.option("spaces_only", "FALSE")
		return textual(fn(name, f.args[0].expr, f.argument(1, sqltree.String(" "))))
	}
}

func padding(name string) builder {
	return func(f *call) value {
		s, length, filler := f.args[0].expr, f.convert(f.args[1], dataType{kind: i32}).expr, f.argument(2, sqltree.String(" "))
		if written, _ := textual(filler).text(); written != "" {
			return textual(fn(name, s, length, filler))
		}
		return textual(when(op(filler, "=", sqltree.String("")), fn("left", s, atLeast(length, 0)), fn(name, s, length, filler)))
	}
}

func center(f *call) value {
	s, length, filler := f.args[0].expr, f.convert(f.args[1], dataType{kind: i32}).expr, f.args[2].expr
	near, far := "lpad", "rpad"
	if f.option("padding", "RIGHT", "LEFT") == "LEFT" {
		near, far = far, near
	}
	half := sqltree.CastTo(op(op(fn("length", s), "+", length), "//", number(2)), "INTEGER")
	return textual(when(op(fn("length", s), ">=", length), s, fn(far, fn(near, s, half, filler), length, filler)))
}

// splitPart does not split at an empty separator, where the kernel takes each character.
func splitPart(f *call) value {
	whole, separator, position := f.args[0].expr, f.args[1].expr, f.args[2].expr
	unsplit := fn("repeat", whole, sqltree.CastTo(op(fn("abs", position), "=", number(1)), "INTEGER"))
	return textual(when(op(separator, "=", sqltree.String("")), unsplit, fn("split_part", whole, separator, position)))
}
