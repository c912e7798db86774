package text

import (
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// A number is a value that reads as one.
type number struct {
	negative                  bool
	whole, fraction, exponent string
	// special is nan or inf.
	special string
	// unit is a currency's sign, or that of a percentage.
	unit string
	// regular says that the kernel reads it as it is written. label says that it is more likely a code, as 007 is.
	regular, label bool
}

func digits(s string) int {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return i
		}
	}
	return len(s)
}

func allDigits(s string) bool { return digits(s) == len(s) }

// plainNumber reads what programs write, which is most values, without allocating.
func plainNumber(s string) (n number, ok bool) {
	s, n.negative = strings.CutPrefix(s, "-")
	n.whole, s = s[:digits(s)], s[digits(s):]
	if rest, found := strings.CutPrefix(s, "."); found && digits(rest) > 0 {
		n.fraction, s = rest[:digits(rest)], rest[digits(rest):]
	}
	if len(s) > 1 && (s[0] == 'e' || s[0] == 'E') {
		// With three digits it may be out of range, which the slow way checks.
		if _, err := strconv.Atoi(s[1:]); err == nil && len(strings.TrimLeft(s[1:], "+-")) < 3 {
			n.exponent, s = s[1:], ""
		}
	}
	n.regular, n.label = true, len(n.whole) > 1 && n.whole[0] == '0'
	return n, s == "" && n.whole != ""
}

var (
	dressedNumber = regexp.MustCompile(`^(\()?([-+])?(?:([$€£¥]) ?)?(\(|-)?([\d.,](?:[\d.,'_ ]*[\d.])?)(?:[eE]([-+]?\d+))?(?: ?_?([$€£¥%]))?(-)?(\))?$`)
	// A space that does not break is written _ here.
	numberSigns = strings.NewReplacer("−", "-", "’", "'", "\u00a0", "_", "\u202f", "_", "_", "?")
	grouped     = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:,\d{3})+|(?:,\d\d)+,\d{3}|(?:\.\d{3})+|(?:'\d{3})+|(?:_\d{3})+|(?: \d{3})+)$`)
	separators  = strings.NewReplacer(",", "", ".", "", "'", "", "_", "", " ", "")
)

// phoneDigits is the length from which a whole number with a plus is taken for a telephone's.
const phoneDigits = 7

// parseNumber reads a value that has no space around it, with one of the decimal marks.
func parseNumber(s string, mark form) (n number, ok bool) {
	if n, ok := plainNumber(s); ok && (mark == point || n.fraction == "") {
		return n, true
	} else if ok && len(n.fraction) != 3 {
		return n, false
	}
	switch unsigned := strings.ToLower(strings.TrimPrefix(s, "-")); unsigned {
	case "nan", "inf", "infinity":
		return number{special: unsigned[:3], negative: s[0] == '-'}, true
	}
	m := dressedNumber.FindStringSubmatch(numberSigns.Replace(width.Narrow.String(s)))
	if m == nil || m[3] != "" && m[7] != "" {
		return n, false
	}
	signs := m[1] + m[2] + m[4] + m[8] + m[9]
	if n.negative = signs == "-" || signs == "()"; !n.negative && signs != "" && signs != "+" {
		return n, false
	}
	address, _ := netip.ParseAddr(s)
	var hasMark bool
	n.whole, n.fraction, hasMark = strings.Cut(m[5], map[form]string{point: ".", comma: ","}[mark])
	if !allDigits(n.whole) {
		// Digits in groups with plain spaces are as often a telephone's.
		if !grouped.MatchString(n.whole) || strings.Contains(n.whole, " ") && !hasMark {
			return n, false
		}
		n.whole = separators.Replace(n.whole)
	}
	n.exponent, n.unit = m[6], m[3]+m[7]
	n.label = len(n.whole) > 1 && n.whole[0] == '0' || signs == "+" && !hasMark && len(n.whole) >= phoneDigits || address.IsValid()
	if !allDigits(n.fraction) || n.whole+n.fraction == "" {
		return n, false
	}
	if n.unit == "%" {
		padded := "00" + n.whole
		n.whole, n.fraction = strings.TrimLeft(padded[:len(padded)-2], "0"), padded[len(padded)-2:]+n.fraction
	}
	_, err := strconv.ParseFloat(n.String(), 64)
	return n, err == nil
}

// String writes the number as the kernel reads it.
func (n number) String() string {
	s := strings.TrimLeft(n.whole, "0")
	switch {
	case n.special != "":
		s = n.special
	case s == "":
		s = "0"
	}
	if n.negative {
		s = "-" + s
	}
	if fraction := strings.TrimRight(n.fraction, "0"); fraction != "" {
		s += "." + fraction
	}
	if n.exponent != "" {
		s += "e" + n.exponent
	}
	return s
}
