package presto

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	monthNames   = "Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?"
	weekdayNames = "Mon(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Fri(?:day)?|Sat(?:urday)?|Sun(?:day)?"
	zoneOffset   = `Z|[-+]\d\d(?::?\d\d)?`
)

// specifiers has each field as MySQL and Joda-Time write it, where they have it.
var specifiers = []struct {
	mysql, joda string
	piece
}{
	{"%Y", "yyyy YYYY", piece{strftime: "%Y", field: "year", digits: 4}},
	{"%y", "", piece{strftime: "%y", field: "short_year", pattern: `\d\d`}},
	{"", "yy YY", piece{strftime: "%y"}}, // its century would depend on today's date
	{"%m", "MM", piece{strftime: "%m", field: "month", digits: 2}},
	{"%c", "M", piece{strftime: "%-m", field: "month", digits: 2}},
	{"%b", "MMM", piece{strftime: "%b", field: "month_name", pattern: monthNames}},
	{"%M", "MMMM", piece{strftime: "%B", field: "month_name", pattern: monthNames}},
	{"%d", "dd", piece{strftime: "%d", field: "day", digits: 2}},
	{"%e", "d", piece{strftime: "%-d", field: "day", digits: 2}},
	{"%a", "E EE EEE", piece{strftime: "%a", field: "weekday", pattern: weekdayNames}},
	{"%W", "EEEE", piece{strftime: "%A", field: "weekday", pattern: weekdayNames}},
	{"%H", "HH", piece{strftime: "%H", field: "hour", digits: 2}},
	{"%k", "H", piece{strftime: "%-H", field: "hour", digits: 2}},
	{"%h %I", "hh", piece{strftime: "%I", field: "clock_hour", digits: 2}},
	{"%l", "h", piece{strftime: "%-I", field: "clock_hour", digits: 2}},
	{"%p", "a aa", piece{strftime: "%p", field: "half_day", pattern: "AM|PM"}},
	{"%i", "mm", piece{strftime: "%M", field: "minute", digits: 2}},
	{"", "m", piece{strftime: "%-M", field: "minute", digits: 2}},
	{"%s %S", "ss", piece{strftime: "%S", field: "second", digits: 2}},
	{"", "s", piece{strftime: "%-S", field: "second", digits: 2}},
	{"%f", "", piece{strftime: "%f", field: "fraction", digits: 9}},
	{"", "SSS", piece{strftime: "%g", field: "fraction", digits: 3}},
	{"", "SSSSSS", piece{strftime: "%f", field: "fraction", digits: 6}},
	{"", "Z", piece{field: "zone", pattern: zoneOffset}},
	{"", "ZZ", piece{strftime: ":", field: "zone", pattern: zoneOffset}},
	{"%j", "DDD", piece{strftime: "%j"}},
	{"", "D", piece{strftime: "%-j"}},
	{"%v", "ww", piece{strftime: "%V"}},
	{"%x", "xxxx", piece{strftime: "%G"}},
	{"", "e", piece{strftime: "%u"}},
}

// specifier finds a field in either notation: only MySQL's start with %.
func specifier(written string) (p piece, found bool) {
	for _, s := range specifiers {
		for spelling := range strings.FieldsSeq(s.mysql + " " + s.joda) {
			if spelling == written {
				s.written = written
				return s.piece, true
			}
		}
	}
	return piece{}, false
}

var mysqlToken = regexp.MustCompile(`(?s)%.|[^%]+|%`)

func splitMySQL(format string) (pieces []piece, err error) {
	// %% is listed so that the T of %%T is passed over.
	format = strings.NewReplacer("%%", "%%", "%T", "%H:%i:%s", "%r", "%h:%i:%s %p").Replace(format)
	for _, token := range mysqlToken.FindAllString(format, -1) {
		letter, isSpecifier := strings.CutPrefix(token, "%")
		switch p, found := specifier(token); {
		case !isSpecifier:
			pieces = append(pieces, piece{written: token})
		case found:
			pieces = append(pieces, p)
		case letter == "":
			return nil, errors.New("it ends in %; write %% for that character")
		case strings.ContainsAny(letter, "DUuVwX"):
			return nil, fmt.Errorf("%s is not supported", token)
		default:
			pieces = append(pieces, piece{written: letter})
		}
	}
	return pieces, nil
}

// jodaToken is two quotes, quoted text, other text, or a letter.
var jodaToken = regexp.MustCompile(`^(?:''|'(?:[^']|'')+'|[^'A-Za-z]+|[A-Za-z])`)

func splitJoda(format string) (pieces []piece, err error) {
	for format != "" {
		token := jodaToken.FindString(format)
		p, found := piece{written: token}, true
		switch {
		case token == "":
			return nil, errors.New("a quote is not closed")
		case token == "''":
			p.written = "'"
		case token[0] == '\'':
			p.written = strings.ReplaceAll(token[1:len(token)-1], "''", "'")
		case 'a' <= token[0]|0x20 && token[0]|0x20 <= 'z':
			token = format[:len(format)-len(strings.TrimLeft(format, token))]
			p, found = specifier(token)
		}
		if !found {
			return nil, fmt.Errorf("%s is not supported", token)
		}
		pieces, format = append(pieces, p), format[len(token):]
	}
	return pieces, nil
}
