package presto

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltree"
)

// A timeFormat makes a lambda that prints a time, or reads one, in some notation.
type timeFormat struct {
	split func(format string) ([]piece, error)
	build func(pieces []piece, value sqltree.Expr) (sqltree.Expr, error)
}

// timeFormats are the types of parameter that take a format.
var timeFormats = map[string]timeFormat{
	"MYSQL_PRINTER": {splitMySQL, printTime}, "MYSQL_READER": {splitMySQL, readTime},
	"JODA_PRINTER": {splitJoda, printTime}, "JODA_READER": {splitJoda, readTime},
}

func (f timeFormat) compile(format string) (*sqltree.Lambda, error) {
	if format == "" {
		return nil, errors.New("it is empty")
	}
	pieces, err := f.split(format)
	if err != nil {
		return nil, err
	}
	body, err := f.build(pieces, &sqltree.Column{Path: []string{"value"}})
	return &sqltree.Lambda{Params: []string{"value"}, Body: body}, err
}

// A piece is a field of a time, or plain text.
type piece struct {
	// written is as the user had it. It is all that plain text has.
	written string
	// strftime prints the piece. A zone's offset has its separator here instead.
	strftime string
	// field is the piece's name in time.sql, or "" if it cannot be read.
	field string
	// It is read as up to so many digits, or else by a pattern.
	digits  int
	pattern string
}

func (p piece) isText() bool { return p.strftime == "" && p.field == "" }

// printTime returns an expression for the text of a time.
func printTime(pieces []piece, time sqltree.Expr) (sqltree.Expr, error) {
	var parts []sqltree.Expr
	var format strings.Builder
	flush := func() {
		if format.Len() > 0 {
			parts = append(parts, sqltree.NewCall("strftime", time, sqltree.String(format.String())))
			format.Reset()
		}
	}
	for _, p := range pieces {
		switch {
		case p.field == "zone":
			flush()
			parts = append(parts, sqltree.NewCall("_offset", time, sqltree.String(p.strftime)))
		case p.isText():
			format.WriteString(strings.ReplaceAll(p.written, "%", "%%"))
		default:
			format.WriteString(p.strftime)
		}
	}
	flush()
	text := parts[0]
	for _, part := range parts[1:] {
		text = sqltree.Binary(text, "||", part)
	}
	return text, nil
}

var timeFields = strings.Fields("year short_year month month_name day weekday hour clock_hour half_day minute second fraction zone")

// readTime returns an expression for a struct of the timeFields in a text. Those that the format lacks are empty.
func readTime(pieces []piece, text sqltree.Expr) (sqltree.Expr, error) {
	var pattern strings.Builder
	var fields []string
	for i, p := range pieces {
		switch {
		case p.isText():
			pattern.WriteString(regexp.QuoteMeta(p.written))
			continue
		case p.field == "":
			return nil, fmt.Errorf("%s can be printed but not read", p.written)
		case p.digits == 0:
			fmt.Fprintf(&pattern, "(%s)", p.pattern)
		case i+1 < len(pieces) && pieces[i+1].startsWithDigit(): // Presto never gives a digit back
			fmt.Fprintf(&pattern, `(\d{%d})`, p.digits)
		default:
			fmt.Fprintf(&pattern, `(\d{1,%d})`, p.digits)
		}
		fields = append(fields, p.field)
	}
	if err := checkFields(fields); err != nil {
		return nil, err
	}
	for _, field := range timeFields {
		if !slices.Contains(fields, field) {
			pattern.WriteString("()")
			fields = append(fields, field)
		}
	}
	names := []sqltree.Expr{sqltree.String("whole")}
	for _, field := range fields {
		names = append(names, sqltree.String(field))
	}
	found := sqltree.NewCall("regexp_extract", text, sqltree.String("(?i)^("+pattern.String()+")$"), sqltree.NewCall("list_value", names...))
	return &sqltree.Call{Path: []string{"struct_insert"}, Args: []sqltree.Item{{Expr: found}, {Name: "text", Expr: text}}}, nil
}

func (p piece) startsWithDigit() bool {
	return p.digits > 0 || p.field == "short_year" || p.isText() && '0' <= p.written[0] && p.written[0] <= '9'
}

// checkFields refuses fields that could disagree, since Presto then lets one of them win.
func checkFields(fields []string) error {
	has := func(field string) bool { return slices.Contains(fields, field) }
	switch {
	case len(slices.Compact(slices.Sorted(slices.Values(fields)))) < len(fields),
		has("year") && has("short_year"), has("month") && has("month_name"), has("hour") && has("clock_hour"):
		return errors.New("it has a field twice")
	case has("hour") && has("half_day"):
		return errors.New("it has AM or PM with an hour from 0 to 23")
	}
	return nil
}
