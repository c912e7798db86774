package substrait

import (
	"maps"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

var timeFunctions = functionTable{
	"add_intervals":   {takes: "time time", build: func(f *call) value { return timeArithmetic(f, "+") }},
	"extract":         {takes: "time string?", build: extract},
	"extract_boolean": {takes: "time string?", build: extractBoolean},
	"date_part":       {takes: "string time", build: datePart},
	"date_trunc":      {takes: "string time", build: dateTrunc},
	"round_temporal":  {takes: "time integer any any?", build: roundTemporal},
	"assume_timezone": {takes: "time string", build: assumeZone},
	"local_timestamp": {takes: "time string", build: func(f *call) value { return f.local(f.args[0], f.args[1].expr) }},

	"strftime":           {takes: "time string string?", build: formatTime},
	"strptime_date":      {takes: "string string", build: parsing(dataType{kind: date})},
	"strptime_time":      {takes: "string string", build: parsing(dataType{kind: timeOfDay, precision: micros})},
	"strptime_timestamp": {takes: "string string string?", build: parseInstant},

	"now":          {build: now},
	"current_date": {build: today},
}

var utc = sqltree.String("UTC")

func now(*call) value   { return dataType{kind: instant, precision: micros}.of(fn("now")) }
func today(*call) value { return dataType{kind: date}.of(fn("current_date")) }

// computable returns a moment as a type that the kernel's functions give back.
func (c *converter) computable(v value) value {
	if v.kind == date {
		v.kind = timestamp
		v.expr, v.precision = sqltree.CastTo(v.expr, "TIMESTAMP"), micros
	}
	return c.convert(v, dataType{kind: v.kind, precision: max(v.precision, micros)})
}

// local returns what the clocks of a zone show at an instant, and any other value as it is.
// The kernel would otherwise use the session's zone, which Substrait knows nothing of.
func (c *converter) local(v value, zone sqltree.Expr) value {
	if v.kind != instant {
		return v
	}
	return dataType{kind: timestamp, precision: max(v.precision, micros)}.of(fn("timezone", zone, v.expr))
}

// onClock changes a moment as the clocks of a zone show it. The result is as fine as a microsecond, or finer.
func (c *converter) onClock(v value, zone sqltree.Expr, change func(value) sqltree.Expr) value {
	shown := c.computable(c.local(v, zone))
	if shown.expr = change(shown); v.kind == instant {
		shown.kind, shown.expr = instant, fn("timezone", zone, shown.expr)
	}
	return shown
}

func timeArithmetic(f *call, operator string) value {
	x, y, zone := f.args[0], f.args[1], f.argument(2, utc)
	if operator != "-" && (x.kind == interval || x.kind.isNumber()) && y.kind != interval {
		x, y = y, x
	}
	switch {
	case operator == "*" && x.kind == interval && y.kind.isNumber(), operator == "*" && y.kind == interval && x.kind.isNumber():
		return dataType{kind: interval}.of(op(x.expr, "*", y.expr))
	case operator == "*":
	case x.kind == interval && y.kind == interval:
		return x.of(op(x.expr, operator, y.expr))
	case x.kind == timeOfDay && y.kind == interval && x.precision <= micros:
		return dataType{kind: timeOfDay, precision: micros}.of(op(x.expr, operator, y.expr))
	case x.kind == date && y.kind.isInteger():
		return x.of(op(x.expr, operator, f.convert(y, dataType{kind: i32}).expr))
	case x.kind.isMoment() && y.kind == interval:
		if x.kind == date {
			f.declared = f.declaredOr(x.dataType, func(k kind) bool { return k != "" })
		}
		return f.onClock(x, zone, func(shown value) sqltree.Expr { return f.shifted(shown, operator, y.expr) })
	case operator == "-" && x.kind == date && y.kind == date && f.declared.kind != interval:
		return bigint(op(x.expr, "-", y.expr))
	case operator == "-" && x.kind.isMoment() && y.kind.isMoment():
		return dataType{kind: interval}.of(op(f.toMicros(f.local(x, utc)), "-", f.toMicros(f.local(y, utc))))
	}
	return f.refuseArguments()
}

// shifted moves a timestamp by an interval. The kernel's sum would lose the nanoseconds.
func (f *call) shifted(shown value, operator string, by sqltree.Expr) sqltree.Expr {
	if shown.precision <= micros {
		return op(shown.expr, operator, by)
	}
	whole := f.toMicros(shown)
	distance := op(fn("epoch_us", op(whole, operator, by)), "-", fn("epoch_us", whole))
	return fn("make_timestamp_ns", op(fn("epoch_ns", shown.expr), "+", op(distance, "*", number(1000))))
}

func plusDays(e sqltree.Expr, days int) sqltree.Expr { return op(e, "+", fn("to_days", number(days))) }

// weekFrom numbers weeks from the year's first Monday, or from its first of the day so many before that.
func weekFrom(daysEarlier int) func(sqltree.Expr) sqltree.Expr {
	return func(e sqltree.Expr) sqltree.Expr {
		first := plusDays(fn("date_trunc", sqltree.String("week"), plusDays(e, daysEarlier)), -daysEarlier)
		return op(op(fn("dayofyear", first), "+", number(6)), "//", number(7))
	}
}

func part(name string) func(sqltree.Expr) sqltree.Expr {
	return func(e sqltree.Expr) sqltree.Expr { return fn(name, e) }
}

// components count from 1 where they are indexed. The parts of a second include
// the whole seconds, as in the specification's test cases and for its producers.
var components = map[string]struct {
	of      func(sqltree.Expr) sqltree.Expr
	indexed bool
}{
	"YEAR": {part("year"), false}, "ISO_YEAR": {part("isoyear"), false},
	"US_YEAR": {func(e sqltree.Expr) sqltree.Expr { return fn("isoyear", plusDays(e, 1)) }, false},
	"QUARTER": {part("quarter"), true}, "MONTH": {part("month"), true}, "DAY": {part("day"), true}, "DAY_OF_YEAR": {part("dayofyear"), true},
	"MONDAY_DAY_OF_WEEK": {part("isodow"), true},
	"SUNDAY_DAY_OF_WEEK": {func(e sqltree.Expr) sqltree.Expr { return op(fn("dayofweek", e), "+", number(1)) }, true},
	"MONDAY_WEEK":        {weekFrom(0), true}, "SUNDAY_WEEK": {weekFrom(1), true}, "ISO_WEEK": {part("week"), true}, "WEEK": {part("week"), true},
	"US_WEEK": {func(e sqltree.Expr) sqltree.Expr { return fn("week", plusDays(e, 1)) }, true},
	"HOUR":    {part("hour"), false}, "MINUTE": {part("minute"), false}, "SECOND": {part("second"), false},
	"MILLISECOND": {part("millisecond"), false}, "MICROSECOND": {part("microsecond"), false}, "NANOSECOND": {part("nanosecond"), false},
	"SUBSECOND": {func(e sqltree.Expr) sqltree.Expr { return op(fn("microsecond", e), "%", number(1e6)) }, false},
	"UNIX_TIME": {unixTime, false}, "TIMEZONE_OFFSET": {unixTime, false},
}

func unixTime(e sqltree.Expr) sqltree.Expr {
	return op(op(fn("epoch_us", e), "-", op(fn("microsecond", e), "%", number(1e6))), "//", number(1e6))
}

// shown returns a value whose parts are those that the clocks of a zone show.
func (f *call) shown(v value, zone sqltree.Expr, withNanos bool) sqltree.Expr {
	if v = f.local(v, zone); v.kind == timestamp && !withNanos {
		return f.toMicros(v)
	}
	return v.expr
}

func extract(f *call) value {
	if len(f.enums) == 0 {
		f.invalid("extract() needs a component")
	}
	name := f.enum("component", slices.Collect(maps.Keys(components))...)
	shown, inUTC := f.shown(f.args[0], f.argument(1, utc), name == "NANOSECOND"), f.shown(f.args[0], utc, false)
	switch e := components[name].of(shown); {
	case name == "UNIX_TIME":
		return bigint(unixTime(inUTC))
	case name == "TIMEZONE_OFFSET":
		return bigint(op(e, "-", unixTime(inUTC)))
	case components[name].indexed && f.enum("indexing", "ONE", "ZERO") == "ZERO":
		return bigint(op(e, "-", number(1)))
	default:
		return bigint(e)
	}
}

func extractBoolean(f *call) value {
	if len(f.enums) == 0 {
		f.invalid("extract_boolean() needs a component")
	}
	f.enum("component", "IS_LEAP_YEAR")
	year := fn("year", f.shown(f.args[0], f.argument(1, utc), false))
	return truth(op(fn("dayofyear", fn("make_date", year, number(12), number(31))), "=", number(366)))
}

func datePart(f *call) value {
	name, constant := f.args[0].text()
	if !constant {
		f.unsupported("date_part() of a part that is not a constant")
	}
	shown := f.shown(f.args[1], utc, strings.EqualFold(name, "nanosecond"))
	switch strings.ToLower(name) {
	case "epoch":
		return double(fn("epoch", shown))
	case "nanosecond":
		return bigint(fn("nanosecond", shown))
	}
	return bigint(sqltree.CastTo(fn("date_part", f.args[0].expr, shown), "BIGINT"))
}

// moment returns an argument that must be a date, a timestamp or an instant.
func (f *call) moment(i int) value {
	if !f.args[i].kind.isMoment() {
		f.refuseArguments()
	}
	return f.args[i]
}

// toMicros returns a timestamp without its nanoseconds, which most of the kernel's functions would round.
func (f *call) toMicros(shown value) sqltree.Expr {
	return f.floorTime(shown, dataType{kind: timestamp, precision: micros}, byPosition).expr
}

func dateTrunc(f *call) value {
	return f.onClock(f.moment(1), utc, func(shown value) sqltree.Expr {
		return cast(fn("date_trunc", f.args[0].expr, f.toMicros(shown)), shown.dataType)
	})
}

func roundTemporal(f *call) value {
	if len(f.enums) != 2 || (f.args[0].kind == instant) != (len(f.args) == 4) {
		f.refuseArguments()
	}
	mode := f.enum("rounding", "FLOOR", "CEIL", "ROUND_TIE_DOWN", "ROUND_TIE_UP")
	unit := f.enum("unit", "YEAR", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND")
	if f.args[0].kind == timeOfDay {
		f.unsupported("round_temporal() of a time of day")
	}
	x, zone, multiple := f.moment(0), utc, f.args[1].expr
	if len(f.args) == 4 {
		zone = f.convert(f.args[2], dataType{kind: text}).expr
	}
	origin := f.toMicros(f.computable(f.local(f.moment(len(f.args)-1), zone)))
	f.declared = f.declaredOr(x.dataType, kind.isMoment)
	return f.onClock(x, zone, func(shown value) sqltree.Expr {
		after := func(units sqltree.Expr) sqltree.Expr {
			return op(origin, "+", op(fn("to_"+strings.ToLower(unit)+"s", number(1)), "*", units))
		}
		// date_sub counts whole units, towards zero.
		elapsed := fn("date_sub", sqltree.String(unit), origin, f.toMicros(shown))
		toward := op(elapsed, "-", op(elapsed, "%", multiple))
		units := when(op(after(toward), ">", shown.expr), op(toward, "-", multiple), toward)
		early, late := after(units), after(op(units, "+", multiple))
		past, ahead := op(shown.expr, "-", early), op(late, "-", shown.expr)
		isLate := map[string]sqltree.Expr{
			"FLOOR": not(sqltree.True()), "CEIL": op(shown.expr, ">", early), "ROUND_TIE_DOWN": op(past, ">", ahead), "ROUND_TIE_UP": op(past, ">=", ahead),
		}[mode]
		return cast(when(isLate, late, early), shown.dataType)
	})
}

func assumeZone(f *call) value {
	if f.moment(0).kind == instant {
		f.refuseArguments()
	}
	shown := f.computable(f.args[0])
	return dataType{kind: instant, precision: shown.precision}.of(fn("timezone", f.args[1].expr, shown.expr))
}

func formatTime(f *call) value {
	shown := f.local(f.args[0], f.argument(2, utc))
	if format, _ := f.args[1].text(); len(f.args) == 3 && strings.Contains(strings.ToLower(format), "%z") {
		f.unsupported("strftime() of the name or the offset of a time zone")
	}
	if shown.kind == timeOfDay {
		shown.expr = op(constant("1970-01-01", dataType{kind: date}).expr, "+", sqltree.CastTo(shown.expr, "TIME"))
	}
	return textual(fn("strftime", shown.expr, f.args[1].expr))
}

func parsing(t dataType) builder {
	return func(f *call) value { return t.of(cast(fn("strptime", exprsOf(f.args)...), t)) }
}

func parseInstant(f *call) value {
	t, parsed := dataType{kind: instant, precision: micros}, fn("strptime", f.args[0].expr, f.args[1].expr)
	if format, _ := f.args[1].text(); strings.Contains(strings.ToLower(format), "%z") {
		return t.of(parsed)
	}
	return t.of(fn("timezone", f.argument(2, utc), parsed))
}
