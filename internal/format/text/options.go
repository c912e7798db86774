// Package text reads CSV and JSON files. It surveys every value of a file once, so
// that no type rests on a sample and no reading on a guess, and then tells the
// kernel exactly how the file is written. What the kernel would misread, it tidies
// into a copy first.
package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/roost-sql/roost/federation"
)

// Options settle what a table's files leave open. The zero value leaves all to the files.
type Options struct {
	// Encoding is a name from the WHATWG standard, such as windows-1252. A byte order mark outranks it.
	Encoding string `yaml:"encoding" json:",omitempty"`
	// Types has the types of some columns, by name.
	Types map[string]string `yaml:"types" json:",omitempty"`
	// Nulls are more values that are NULL, in every column.
	Nulls []string `yaml:"nulls" json:",omitempty"`
	// DateOrder is dmy, mdy or ymd.
	DateOrder string `yaml:"date_order" json:",omitempty"`

	// The others are for CSV alone.

	Delimiter string `yaml:"delimiter" json:",omitempty"`
	// Quotes says how a quote inside a field is written: doubled, after a backslash, or with none as any other character.
	Quotes string `yaml:"quotes" json:",omitempty"`
	// Decimal is the decimal mark: a point or a comma.
	Decimal string `yaml:"decimal" json:",omitempty"`
	// SkipRows is how many lines come before the table. The names are in the first of
	// its HeaderRows, and its last FooterRows are left out.
	SkipRows   *int `yaml:"skip_rows" json:",omitempty"`
	HeaderRows *int `yaml:"header_rows" json:",omitempty"`
	FooterRows *int `yaml:"footer_rows" json:",omitempty"`
	// Names replaces the names of the first columns.
	Names []string `yaml:"names" json:",omitempty"`
	// PadRows fills a row that ends early with NULLs.
	PadRows bool `yaml:"pad_rows" json:",omitempty"`

	// Declared stands alone, and is for package delimited.
	Declared *federation.Text `yaml:"-" json:",omitempty"`
}

var (
	decimalMarks = map[string]form{".": point, ",": comma}
	dateOrders   = map[string]form{"dmy": dayFirst, "mdy": monthFirst, "ymd": yearFirst}
)

// Validate reports the first option that makes no sense.
func (o Options) Validate() error {
	if _, err := htmlindex.Get(o.Encoding); err != nil && o.Encoding != "" {
		return fmt.Errorf("encoding %q is not known; try windows-1252, utf-16le, shift_jis or gbk", o.Encoding)
	}
	switch {
	case utf8.RuneCountInString(o.Delimiter) > 1 || strings.ContainsAny(o.Delimiter, "\"\r\n\x00"):
		return fmt.Errorf(`delimiter must be one character other than a quote, such as ";" or "\t"`)
	case o.Decimal != "" && decimalMarks[o.Decimal] == 0:
		return fmt.Errorf(`decimal must be "." or ","`)
	case !slices.Contains([]string{"", "doubled", "backslash", "none"}, o.Quotes):
		return fmt.Errorf("quotes must be doubled, backslash or none")
	case o.DateOrder != "" && dateOrders[o.DateOrder] == 0:
		return fmt.Errorf("date_order must be dmy, mdy or ymd")
	case slices.ContainsFunc([]*int{o.SkipRows, o.HeaderRows, o.FooterRows}, func(n *int) bool { return n != nil && *n < 0 }):
		return fmt.Errorf("skip_rows, header_rows and footer_rows cannot be negative")
	}
	for name, declared := range o.Types {
		if _, ok := parseType(declared); !ok {
			return fmt.Errorf("types: %s cannot be %s; it can be DECIMAL(p,s) or one of %s", name, declared, strings.Join(plainTypes, ", "))
		}
	}
	return nil
}

func orElse(n *int, otherwise int) int {
	if n == nil {
		return otherwise
	}
	return *n
}
