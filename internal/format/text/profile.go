package text

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A form is a way in which all the values of a column may be meant, or a set of those.
type form uint8

const (
	boolean form = 1 << iota
	// Numbers, by their decimal mark.
	point
	comma
	// Dates and timestamps. Each value of a calendar column is a date in some order, if not all in the same.
	dayFirst
	monthFirst
	yearFirst
	calendar
	clock

	anyMark  = point | comma
	anyOrder = dayFirst | monthFirst | yearFirst
	anyForm  = ^form(0)
)

// A trait is something that some value of a column has, or a set of those.
type trait uint32

const (
	irregular trait = 1 << iota // the kernel does not read it as it is written
	marker                      // a word that is NULL unless the column is text
	cellError                   // such as #DIV/0!
	finite
	floating // an exponent, NaN or infinity
	label
	doubtfulPoint // 1.234
	doubtfulComma // 1,234
	semicolons    // its file's delimiter, which goes with a decimal comma
	otherDelimiter
	decimalComma // a comma that can only be a decimal mark
	inexact      // a JSON number that the kernel reads by way of a DOUBLE
	notTruth     // not one of the many ways to write a boolean
	unordered    // a date whose parts do not show their order by their length or names
	shortYear
	withTime
	zoned
	unzoned
	nanos
	finerThanNanos
	outsideNanos // before 1678 or after 2261
)

// A Profile is what the values of a column have in common. The zero value has seen none.
type Profile struct {
	// Values counts those that are neither empty nor markers.
	Values int64
	Ruled  form
	Traits trait
	// Sizes is for numbers with a decimal point, and then with a comma.
	Sizes [2]size
	Unit  string
	// Doubt is the first value that reads in two ways, Misfit the one that ruled the
	// last form out, and Error the first of a spreadsheet.
	Doubt, Misfit, Error sighting
}

type size struct {
	// These count digits. Needed is Scale without the zeros at the end.
	Whole, Scale, Needed int
	// Long is for a value beyond 32 bits, Wide for one beyond 64, and Precise for one
	// whose digits before or just after the mark a DOUBLE would change.
	Long, Wide, Precise bool
}

func (s *size) add(o size) {
	*s = size{max(s.Whole, o.Whole), max(s.Scale, o.Scale), max(s.Needed, o.Needed), s.Long || o.Long, s.Wide || o.Wide, s.Precise || o.Precise}
}

// A sighting is a value for a message. Line is a record's number in JSON.
type sighting struct {
	Value, File string
	Line        int
}

func (s *sighting) note(value string, line int) {
	if s.Line == 0 {
		*s = sighting{Value: fmt.Sprintf("%.60s", value), Line: line}
	}
}

func (s *sighting) merge(o sighting, file string) {
	if s.Line == 0 && o.Line != 0 {
		*s, s.File = o, file
	}
}

func (s sighting) String() string { return fmt.Sprintf("%q (row %d of %s)", s.Value, s.Line, s.File) }

func isMarker(value string) bool {
	switch value {
	case "", "NA", "N/A", "n/a", "N/a", "#N/A", "NULL", "null", "Null", "None", `\N`:
		return true
	}
	return false
}

func isCellError(value string) bool {
	switch value {
	case "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!":
		return true
	}
	return false
}

// truths are read as booleans only in a column that is declared so, but for the first two.
var truths = map[string]bool{"true": true, "false": false, "t": true, "f": false, "yes": true, "no": false, "y": true, "n": false, "1": true, "0": false}

// add takes a value that is not empty.
func (p *Profile) add(written string, line int) {
	if p.Traits&notTruth == 0 {
		value := strings.TrimSpace(written)
		_, isTruth := truths[strings.ToLower(value)]
		p.has(notTruth, !isTruth && !isMarker(value))
	}
	if p.Ruled == anyForm {
		p.Values++
		return
	}
	value := strings.TrimSpace(written)
	if len(value) != len(written) {
		p.Traits |= irregular
	}
	if isMarker(value) {
		p.Traits |= marker | irregular
		return
	} else if isCellError(value) {
		p.Traits |= cellError
		p.Error.note(value, line)
		return
	}
	var fits form
	if p.Ruled&anyMark != anyMark {
		fits = p.addNumber(value, line)
	}
	if fits == 0 && p.Ruled&calendar == 0 {
		fits = p.addMoment(value, line)
	}
	if fits == 0 && p.Ruled&clock == 0 {
		if t, regular, ok := parseTime(value); ok && t.zone == "" && len(t.fraction) <= 6 {
			fits = clock
			p.has(irregular, !regular)
		}
	}
	if fits == 0 && (strings.EqualFold(value, "true") || strings.EqualFold(value, "false")) {
		fits = boolean
	}
	if p.Values, p.Ruled = p.Values+1, p.Ruled|^fits; p.Ruled == anyForm {
		p.Misfit.note(written, line)
	}
}

func (p *Profile) has(t trait, holds bool) {
	if holds {
		p.Traits |= t
	}
}

func (p *Profile) addNumber(value string, line int) (fits form) {
	var read [2]number
	for i, mark := range [...]form{point, comma} {
		if p.Ruled&mark != 0 {
			continue
		}
		n, ok := parseNumber(value, mark)
		if !ok || p.Traits&finite != 0 && n.special == "" && n.unit != p.Unit {
			continue
		}
		fits, read[i] = fits|mark, n
		p.Sizes[i].add(sizeOf(n))
	}
	if fits == 0 {
		return 0
	}
	n := &read[0]
	if fits == comma {
		n = &read[1]
	}
	if n.special == "" {
		p.Unit, p.Traits = n.unit, p.Traits|finite
	}
	p.has(irregular, !n.regular)
	p.has(floating, n.special != "" || n.exponent != "")
	p.has(label, n.label)
	p.has(decimalComma, fits == comma && strings.Contains(value, ","))
	if fits == comma && p.Traits&(doubtfulPoint|doubtfulComma) == 0 && strings.ContainsAny(value, ".,") {
		p.Doubt.note(value, line)
	} else if fits == anyMark && read[0].whole != read[1].whole {
		p.has(doubtfulPoint, strings.Contains(value, "."))
		p.has(doubtfulComma, strings.Contains(value, ","))
		p.Doubt.note(value, line)
	}
	return fits
}

func sizeOf(n number) size {
	s := size{Whole: len(strings.TrimLeft(n.whole, "0")), Scale: len(n.fraction), Needed: len(strings.TrimRight(n.fraction, "0"))}
	s.Precise = s.Whole >= 16 || s.Whole >= 14 && s.Needed > 0
	if s.Whole > 9 {
		whole, err := strconv.ParseInt(n.whole, 10, 64)
		if s.Long = err != nil || whole > math.MaxInt32; err != nil {
			_, err = strconv.ParseInt(number{negative: n.negative, whole: n.whole}.String(), 10, 64)
			s.Wide = err != nil
		}
	}
	return s
}

func (p *Profile) addMoment(value string, line int) (fits form) {
	m, ok := parseMoment(value)
	if !ok {
		return 0
	}
	for _, order := range [...]form{dayFirst, monthFirst, yearFirst} {
		if year, _, _, exists := m.date(order); exists {
			fits |= order | calendar
			p.has(outsideNanos, year < 1678 || year > 2261)
			if m.ordered {
				fits |= anyOrder
				break
			}
		}
	}
	if fits == 0 {
		return 0
	}
	if !m.ordered || m.shortYear {
		p.Doubt.note(value, line)
	}
	p.has(irregular, !m.regular)
	p.has(unordered, !m.ordered && !m.usuallyDayFirst)
	p.has(shortYear, m.shortYear)
	p.has(withTime, m.hasTime)
	p.has(zoned, m.zone != "")
	p.has(unzoned, m.zone == "")
	significant := len(strings.TrimRight(m.fraction, "0"))
	p.has(nanos, significant > 6)
	p.has(finerThanNanos, significant > 9)
	return fits
}

// merge adds the values of the same column in a file.
func (p *Profile) merge(o Profile, file string) {
	if p.Traits&o.Traits&finite != 0 && p.Unit != o.Unit {
		p.Ruled |= anyMark
	} else if o.Traits&finite != 0 {
		p.Unit = o.Unit
	}
	p.Values, p.Ruled, p.Traits = p.Values+o.Values, p.Ruled|o.Ruled, p.Traits|o.Traits
	for i := range p.Sizes {
		p.Sizes[i].add(o.Sizes[i])
	}
	p.Doubt.merge(o.Doubt, file)
	p.Misfit.merge(o.Misfit, file)
	p.Error.merge(o.Error, file)
}

// forms are those that fit every value, of which there must be one.
func (p *Profile) forms() form {
	switch {
	case p.Values == 0:
		return 0
	case p.Traits&finite == 0:
		return ^p.Ruled &^ anyMark // Nan is a name too
	}
	return ^p.Ruled
}

// tidy writes a value that fits the form as the kernel reads it. ok is false for NULL.
func tidy(written string, f form) (value string, ok bool) {
	if f == 0 {
		return written, written != ""
	}
	if value = strings.TrimSpace(written); isMarker(value) {
		return "", false
	}
	switch f {
	case boolean:
		value = strconv.FormatBool(truths[strings.ToLower(value)])
	case point, comma:
		n, _ := parseNumber(value, f)
		value = n.String()
	case dayFirst, monthFirst, yearFirst:
		m, _ := parseMoment(value)
		value = m.text(f)
	case clock:
		t, _, _ := parseTime(value)
		value = t.text()
	}
	return value, true
}
