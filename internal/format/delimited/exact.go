package delimited

import (
	"bytes"
	"math"
	"regexp"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow/array"
)

// lossless holds for CSV, whose fields Hive shows whole, as text, whatever their declared types.
func (p *parser) lossless() bool { return p.Quote != 0 }

// exact keeps parse from cutting or rounding, if nothing may be lost. fits need be right only for a field that parse takes.
func (p *parser) exact(parse parse, fits func(field []byte) bool) parse {
	if !p.lossless() {
		return parse
	}
	return func(b array.Builder, field []byte) bool { return fits(bytes.TrimSpace(field)) && parse(b, field) }
}

func cutExponent(number []byte) (mantissa []byte, exponent int) {
	i := bytes.IndexAny(number, "eE")
	if i < 0 {
		return number, 0
	}
	exponent, _ = strconv.Atoi(string(number[i+1:]))
	return number[:i], exponent
}

// fitsScale wants only zeros beyond so many places.
func fitsScale(scale int) func([]byte) bool {
	return func(field []byte) bool {
		mantissa, exponent := cutExponent(field)
		whole, fraction, _ := bytes.Cut(mantissa, []byte("."))
		places := len(bytes.TrimRight(fraction, "0"))
		if places == 0 {
			places = len(bytes.TrimRight(whole, "0")) - len(whole)
		}
		return places-exponent <= scale || isZero(mantissa)
	}
}

func isZero(mantissa []byte) bool { return !bytes.ContainsAny(mantissa, "123456789") }

// fitsFloat takes the nearest float for a number, unless that is zero or infinite and the number is not.
func fitsFloat(bits int) func([]byte) bool {
	convert := float[float64](bits)
	return func(field []byte) bool {
		value, _ := convert(field)
		mantissa, _ := cutExponent(field)
		return value != 0 && !math.IsInf(value, 0) || isZero(mantissa)
	}
}

var wholeDay = regexp.MustCompile(`^\d+-\d+-\d+([ T]0+(:0+){1,2}(\.0+)?)?$`)

func fitsDate(field []byte) bool { return wholeDay.Match(field) }

func fitsTimestamp(field []byte) bool {
	const places = 6
	point := bytes.IndexAny(field, ".,")
	return point < 0 || len(bytes.TrimRight(field[point+1:], "0")) <= places
}
