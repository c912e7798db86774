package text

import (
	"fmt"
	"strings"
	"time"
)

// A moment is a value that reads as a date, perhaps with a time.
type moment struct {
	// parts are as written. orders has the ways in which they may be meant: just one, unless ordered is false.
	parts     [3]int
	orders    form
	ordered   bool
	shortYear bool
	// usuallyDayFirst is for one with points, or a month's name in the middle.
	usuallyDayFirst, named bool
	timeOfDay
	hasTime bool
	// regular says that the kernel reads it as it is written.
	regular bool
}

type timeOfDay struct {
	hour, minute, second int
	fraction, zone       string
}

// A cursor is the rest of a value.
type cursor string

func (c *cursor) take(prefix string) bool {
	found := len(*c) >= len(prefix) && strings.EqualFold(string((*c)[:len(prefix)]), prefix)
	if found {
		*c = (*c)[len(prefix):]
	}
	return found
}

// number takes up to most digits.
func (c *cursor) number(most int) (value, length int) {
	for length = 0; length < min(most, len(*c)) && '0' <= (*c)[length] && (*c)[length] <= '9'; length++ {
		value = 10*value + int((*c)[length]-'0')
	}
	*c = (*c)[length:]
	return value, length
}

// monthName is the length that part gives for one.
const monthName = -1

func (c *cursor) part() (value, length int) {
	if value, length = c.number(4); length > 0 {
		return value, length
	}
	for month := time.January; month <= time.December; month++ {
		if c.take(month.String()) || c.take(month.String()[:3]) {
			return int(month), monthName
		}
	}
	return 0, 0
}

func (c *cursor) separator() byte {
	if c.take(", ") {
		return ' '
	}
	if len(*c) == 0 || strings.IndexByte("-/. ", (*c)[0]) < 0 {
		return 0
	}
	separator := (*c)[0]
	*c = (*c)[1:]
	return separator
}

// parseMoment reads a value that has no space around it. The date may not exist.
func parseMoment(s string) (m moment, ok bool) {
	c := cursor(s)
	var a, b, z int // lengths
	m.parts[0], a = c.part()
	separator := c.separator()
	m.parts[1], b = c.part()
	if separator == 0 || c.separator() != separator {
		return m, false
	}
	m.parts[2], z = c.part()
	short := func(length int) bool { return length == 1 || length == 2 }
	isYear, padded := z == 2 || z == 4, b == 2 && a >= 2 && z >= 2
	m.shortYear, m.ordered = z == 2 && a != 4, true
	switch {
	case short(a) && b == monthName && isYear:
		m.orders, m.ordered, m.usuallyDayFirst, m.named = dayFirst|yearFirst, false, true, true
		if z == 4 {
			m.orders, m.ordered = dayFirst, true
		}
	case a == 4 && b == monthName && short(z):
		m.orders = yearFirst
	case a == monthName && short(b) && isYear:
		m.orders = monthFirst
	case separator == ' ':
		return m, false
	case a == 4 && short(b) && short(z) && (padded || separator != '.'): // 2024.1.2 is a version
		m.orders, m.regular = yearFirst, padded && separator == '-'
	case short(a) && short(b) && z == 4:
		m.orders, m.ordered, m.usuallyDayFirst = dayFirst|monthFirst, false, separator == '.'
	case short(a) && short(b) && z == 2 && (padded || separator == '/'):
		m.orders, m.ordered = anyOrder, false
	default:
		return m, false
	}
	if c == "" {
		return m, true
	}
	m.regular = m.regular && (c[0] == 'T' || c[0] == ' ')
	if !c.take("T") && !c.take(" ") && !c.take(", ") {
		return m, false
	}
	var regular bool
	m.timeOfDay, regular, m.hasTime = parseTime(string(c))
	m.regular = m.regular && regular
	return m, m.hasTime
}

func parseTime(s string) (t timeOfDay, regular, ok bool) {
	c := cursor(s)
	var hourDigits, minuteDigits int
	if t.hour, hourDigits = c.number(2); hourDigits == 0 || !c.take(":") {
		return t, false, false
	}
	t.minute, minuteDigits = c.number(2)
	ok = minuteDigits == 2
	if c.take(":") {
		var secondDigits int
		t.second, secondDigits = c.number(2)
		ok, regular = ok && secondDigits == 2, hourDigits == 2
		if c.take(".") {
			t.fraction = string(c[:digits(string(c))])
			c, ok = c[len(t.fraction):], ok && t.fraction != ""
		}
	}
	spaced := c.take(" ") || c.take("\u202f")
	if morning := c.take("AM"); morning || c.take("PM") {
		ok, t.hour, spaced = ok && t.hour >= 1 && t.hour <= 12, t.hour%12, true
		if c.take(" "); !morning {
			t.hour += 12
		}
	}
	switch zone := string(c); {
	case zone == "":
	case zone == "Z" || zone == "UTC":
		t.zone, regular = "+00", regular && zone == "Z"
	case c.take("+") || c.take("-"):
		hours, hourDigits := c.number(2)
		colon := c.take(":")
		minutes, minuteDigits := c.number(2)
		t.zone, ok = zone, ok && c == "" && hourDigits == 2 && hours < 16 && minutes < 60 && (minuteDigits == 2 || minuteDigits == 0 && !colon)
	default:
		ok = false
	}
	return t, regular && !spaced, ok && t.hour < 24 && t.minute < 60 && t.second < 60
}

// firstShortYear is where POSIX begins the century of two-digit years.
const firstShortYear = 1969

// date reads the parts in an order, unless they have their own.
func (m moment) date(order form) (year, month, day int, exists bool) {
	if m.ordered {
		order = m.orders
	} else if m.named && order == monthFirst {
		order = dayFirst
	}
	switch order & m.orders {
	case dayFirst:
		day, month, year = m.parts[0], m.parts[1], m.parts[2]
	case monthFirst:
		month, day, year = m.parts[0], m.parts[1], m.parts[2]
	case yearFirst:
		year, month, day = m.parts[0], m.parts[1], m.parts[2]
	}
	if m.shortYear {
		year = firstShortYear + (year+100-firstShortYear%100)%100
	}
	return year, month, day, year > 0 && month >= 1 && month <= 12 && day >= 1 &&
		(day <= 28 || time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Day() == day)
}

func (m moment) text(order form) string {
	year, month, day, _ := m.date(order)
	s := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
	if m.hasTime {
		s += " " + m.timeOfDay.text()
	}
	return s
}

func (t timeOfDay) text() string {
	return strings.TrimSuffix(fmt.Sprintf("%02d:%02d:%02d.%s", t.hour, t.minute, t.second, t.fraction), ".") + t.zone
}
