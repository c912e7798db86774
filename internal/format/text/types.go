package text

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

const (
	textType   = "VARCHAR"
	jsonType   = "JSON"
	zonedType  = "TIMESTAMP WITH TIME ZONE"
	maxDecimal = 38
)

var plainTypes = []string{textType, "BOOLEAN", "INTEGER", "BIGINT", "DOUBLE", "DATE", "TIME", "TIMESTAMP", "TIMESTAMPTZ"}

// parseType spells a type that the options give as the kernel does.
func parseType(declared string) (string, bool) {
	declared = strings.ToUpper(strings.ReplaceAll(declared, " ", ""))
	if precision, scale, ok := decimalOf(declared); ok {
		return declared, precision >= 1 && precision <= maxDecimal && scale >= 0 && scale <= precision
	}
	if declared == "TIMESTAMPTZ" {
		return zonedType, true
	}
	return declared, slices.Contains(plainTypes, declared)
}

func decimalOf(kernelType string) (precision, scale int, ok bool) {
	precision, scale, ok = sqltext.Decimal(kernelType)
	return precision, scale, ok && kernelType == decimalType(precision, scale)
}

func decimalType(precision, scale int) string { return fmt.Sprintf("DECIMAL(%d,%d)", precision, scale) }

// A verdict is how a column is read: as text if it has no form. With a problem it is not read at all.
type verdict struct {
	kernelType string
	form       form
	problem    string
}

var asText = verdict{kernelType: textType}

// A judge decides on the columns of one table.
type judge struct {
	// allowed has the forms that the options leave.
	allowed form
	// shown has the decimal marks and the orders that some column can only have.
	shown form
}

func newJudge(o Options, columns []*Shape) judge {
	j := judge{allowed: anyForm}
	if o.Decimal != "" {
		j.allowed &^= anyMark &^ decimalMarks[o.Decimal]
	}
	if o.DateOrder != "" {
		j.allowed &^= anyOrder &^ dateOrders[o.DateOrder]
	}
	for _, column := range columns {
		for _, family := range []form{anyMark, anyOrder} {
			if left := column.forms() & family; single(left) && column.Traits&label == 0 && (left != comma || column.Traits&decimalComma != 0) {
				j.shown |= left
			}
		}
	}
	return j
}

func single(f form) bool { return bits.OnesCount8(uint8(f)) == 1 }

// decide returns the narrowest type that changes no value, or the declared one if that changes none.
func (j judge) decide(p *Profile, declared string) verdict {
	if declared == textType {
		return asText
	}
	v, forms := asText, p.forms()
	switch {
	case p.Values == 0 && declared != "":
		v = verdict{kernelType: declared, form: boolean} // any form makes the markers NULL
	case forms&boolean != 0, declared == "BOOLEAN" && p.Traits&notTruth == 0:
		v = verdict{kernelType: "BOOLEAN", form: boolean}
	case forms&clock != 0:
		v = verdict{kernelType: "TIME", form: clock}
	case forms&calendar != 0:
		v = j.moments(p, declared)
	case forms&anyMark&j.allowed != 0 && (p.Traits&label == 0 || declared != ""):
		v = j.numbers(p, declared)
	}
	switch {
	case v.problem != "":
	case declared != "" && v.kernelType != declared && p.Misfit.Line != 0:
		v.problem = fmt.Sprintf("it has %v, which is not a %s; change the option types or, if that value stands for none, list it under nulls", p.Misfit, declared)
	case declared != "" && v.kernelType != declared:
		v.problem = fmt.Sprintf("%s cannot hold all of its values exactly, as %s can; change the option types", declared, v.kernelType)
	case v.form != 0 && p.Traits&cellError != 0:
		v.problem = fmt.Sprintf("it has the spreadsheet error %v; to read that as NULL, list it under the option nulls", p.Error)
	}
	return v
}

const orAsText = ", or give the column the type VARCHAR under the option types"

func (j judge) numbers(p *Profile, declared string) verdict {
	marks, european := p.forms()&anyMark&j.allowed, p.Traits&(semicolons|otherDelimiter) == semicolons
	v := verdict{form: marks}
	if marks == anyMark {
		v.form = point
	}
	switch shown := j.shown & anyMark; {
	case single(j.allowed & anyMark), marks == point, marks == comma && european && j.shown&comma != 0:
	case marks == comma:
		v.problem = fmt.Sprintf(`%v is a number only with a decimal comma; set the option decimal to ","%s`, p.Doubt, orAsText)
	case p.Traits&(doubtfulPoint|doubtfulComma) == 0, shown == point:
	case shown == comma && european:
		v.form = comma
	case shown != 0 || p.Traits&semicolons != 0 || p.Traits&doubtfulComma != 0:
		v.problem = fmt.Sprintf(`%v may have a decimal mark or a thousands separator; set the option decimal to "." or ","%s`, p.Doubt, orAsText)
	}

	s, exact := p.Sizes[bits.TrailingZeros8(uint8(v.form/point))], p.Traits&floating == 0
	precision, scale, isDecimal := decimalOf(declared)
	switch {
	case declared == "DOUBLE",
		exact && isDecimal && s.Whole <= precision-scale && s.Needed <= scale,
		exact && s.Needed == 0 && (declared == "BIGINT" && !s.Wide || declared == "INTEGER" && !s.Long):
		v.kernelType = declared
	case exact && s.Scale == 0 && !s.Wide:
		v.kernelType = "BIGINT"
	case !s.Precise:
		v.kernelType = "DOUBLE"
	case exact && s.Whole+s.Scale <= maxDecimal:
		v.kernelType = decimalType(maxDecimal, s.Scale)
	case s.Scale > 0:
		v.kernelType = "DOUBLE"
	default:
		return asText
	}
	return v
}

func (j judge) moments(p *Profile, declared string) verdict {
	v := verdict{kernelType: "DATE", form: p.forms() & anyOrder & j.allowed}
	has := func(t trait) bool { return p.Traits&t != 0 }
	switch {
	case has(zoned) && has(unzoned), has(finerThanNanos), has(nanos) && has(outsideNanos):
		return asText
	case has(zoned) && has(nanos):
		v.kernelType = "TIMESTAMPTZ_NS"
	case has(zoned):
		v.kernelType = zonedType
	case has(nanos):
		v.kernelType = "TIMESTAMP_NS"
	case has(withTime) || declared == "TIMESTAMP":
		v.kernelType = "TIMESTAMP"
	}
	switch shown, told := j.shown&anyOrder, single(j.allowed&anyOrder); {
	case v.form == 0 && told:
		v.problem = fmt.Sprintf("not all of its dates, such as %v, are in the order that the option date_order says; change that%s", p.Doubt, orAsText)
	case v.form == 0:
		v.problem = fmt.Sprintf("some of its dates, such as %v, have the day first and some the month; correct the file%s", p.Doubt, orAsText)
	case has(shortYear) && !told:
		v.problem = fmt.Sprintf("%v has a year of two digits; set the option date_order to dmy, mdy or ymd to read those as 1969 to 2068%s", p.Doubt, orAsText)
	case single(v.form):
	case !has(unordered):
		v.form = dayFirst
	case single(shown) && shown&v.form != 0:
		v.form = shown
	default:
		v.problem = fmt.Sprintf("%v may have the day or the month first; set the option date_order to dmy or mdy%s", p.Doubt, orAsText)
	}
	return v
}
