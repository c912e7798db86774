package text

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxKernelLine is well within the longest line that the kernel reads.
const maxKernelLine = 1 << 20

// A sheet is the rows of a CSV file below its header, all of one width.
type sheet struct {
	in      *stream
	reader  *csv.Reader
	dialect Dialect
	options Options
	// header has empty names if the file has none. A row must have its first named fields.
	header []string
	named  int
	// held are the rows that have been read ahead.
	held     []row
	lastLine int
	// empties are the rows of NULLs that come before waiting, which has a value.
	empties int
	waiting *row
	// untidy says that something was met that the kernel would read otherwise.
	untidy bool
}

func openSheet(in *stream, d Dialect, o Options) (*sheet, error) {
	headerRows := orElse(o.HeaderRows, 1)
	s := &sheet{in: in, reader: d.reader(in), dialect: d, options: o}
	s.untidy = in.recoded || d != Dialect{Delimiter: d.Delimiter} || len(d.Delimiter) > 1 || headerRows > 1 || orElse(o.FooterRows, 0) > 0
	for i := range max(headerRows, 1) {
		r, err := s.record()
		switch {
		case errors.Is(err, io.EOF):
			return s, nil
		case err != nil:
			return nil, err
		case headerRows == 0:
			s.header, s.named, s.held = make([]string, len(r.cells)), len(r.cells), []row{{r.line, slices.Clone(r.cells)}}
		case i == 0:
			s.header = slices.Clone(r.cells)
			for j, name := range s.header {
				if strings.TrimSpace(name) != "" {
					s.named = j + 1
				}
			}
		}
	}
	return s, nil
}

// record returns the next row, whose cells are good until the next call. Below the header, a
// row with no values counts if it has all its fields and one with values follows, since
// programs write NULLs so and spreadsheets pad their ends so.
func (s *sheet) record() (row, error) {
	for s.waiting == nil {
		above := s.lastLine
		r, err := s.parse()
		if err != nil {
			return r, err
		}
		if len(s.header) == 1 { // its NULLs are empty lines, which the reader passes over
			s.empties += max(r.line-s.dialect.Skip-above-1, 0)
		}
		blank := !slices.ContainsFunc(r.cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
		switch s.untidy = s.untidy || blank; {
		case blank && (len(s.header) != 1 || r.cells[0] != ""):
			if len(r.cells) == len(s.header) && len(r.cells) > 1 {
				s.empties++
			}
		case s.empties == 0:
			return r, nil
		default:
			s.waiting = &row{r.line, r.cells}
		}
	}
	r := *s.waiting
	if s.empties == 0 {
		s.waiting = nil
		return r, nil
	}
	s.empties--
	return row{r.line - s.empties - 1, make([]string, len(s.header))}, nil
}

const quoteAdvice = `if quotes inside fields are not doubled, set the option quotes to backslash or none`

func (s *sheet) parse() (row, error) {
	s.in.recordStart = s.in.bytes
	before := s.reader.InputOffset()
	cells, err := s.reader.Read()
	if e, ok := errors.AsType[*csv.ParseError](err); ok {
		return row{}, fmt.Errorf("line %d: %w; %s", s.dialect.Skip+e.StartLine, e.Err, quoteAdvice)
	} else if err != nil {
		return row{}, err
	}
	line, _ := s.reader.FieldPos(0)
	lastLine, _ := s.reader.FieldPos(len(cells) - 1)
	lastLine += strings.Count(cells[len(cells)-1], "\n")
	r := row{s.dialect.Skip + line, cells}
	s.untidy = s.untidy || lastLine != s.lastLine+1 || s.reader.InputOffset()-before > maxKernelLine
	s.lastLine = lastLine
	for j, cell := range cells {
		if s.dialect.Quotes == "none" || s.dialect.Quotes == "backslash" {
			cells[j] = strings.ReplaceAll(cell, plainQuote, `"`)
		}
		if !utf8.ValidString(cells[j]) || s.options.Encoding != "" && s.in.recoded && strings.ContainsRune(cell, utf8.RuneError) {
			return r, fmt.Errorf("line %d has %.60q, which is not %s; set the option encoding to the file's, such as windows-1252", r.line, cell, cmp.Or(s.options.Encoding, "UTF-8"))
		}
		if (lastLine > line || s.dialect.LooseQuotes) && s.misquoted(cell) {
			return r, fmt.Errorf("line %d has a quote that may not be closed where it seems to be; %s, and if they are, to doubled", r.line, quoteAdvice)
		}
	}
	return r, nil
}

// misquoted reports whether a stray quote may have swallowed what follows it.
func (s *sheet) misquoted(cell string) bool {
	if s.dialect.LooseQuotes && (strings.Contains(cell, `\"`) || strings.HasSuffix(cell, "\n") || strings.Contains(cell, "\n") && strings.Contains(cell, `"`)) {
		return true
	}
	// Many programs that write tabs quote nothing.
	lines := strings.Count(cell, "\n")
	return s.dialect.Delimiter == "\t" && s.dialect.Quotes == "" && lines > 0 && len(s.header) > 1 && strings.Count(cell, "\t") >= lines*(len(s.header)-1)
}

// ahead is record, but for the rows of the footer.
func (s *sheet) ahead() (row, error) {
	footerRows := orElse(s.options.FooterRows, 0)
	for len(s.held) <= footerRows {
		r, err := s.record()
		if err != nil || footerRows == 0 {
			return r, err
		}
		s.held = append(s.held, row{r.line, slices.Clone(r.cells)})
	}
	r := s.held[0]
	s.held = s.held[1:]
	return r, nil
}

// next returns io.EOF after the last row. An empty cell is NULL.
func (s *sheet) next() (row, error) {
	r, err := s.ahead()
	// Files that were joined end to end each bring their header.
	for err == nil && s.named > 1 && slices.Equal(r.cells[1:], s.header[1:]) && strings.Trim(r.cells[0], "\ufeff\"") == s.header[0] {
		s.untidy = true
		r, err = s.ahead()
	}
	if err != nil {
		return r, err
	}
	if width := len(s.header); len(r.cells) != width {
		switch s.untidy = true; {
		case len(r.cells) < s.named && !s.options.PadRows:
			return r, s.misfit(r, "the option pad_rows fills such rows with NULL, and footer_rows leaves the last ones out")
		case len(r.cells) < width:
			r.cells = append(slices.Clone(r.cells), make([]string, width-len(r.cells))...)
		case row{cells: r.cells[width:]}.filled() > 0:
			return r, s.misfit(r, "put quotes around a field that holds a delimiter, or set the option delimiter, or skip_rows to pass over what is not the header, with header_rows: 0 and names if there is none")
		}
		r.cells = r.cells[:width]
	}
	for j := 0; j < len(r.cells) && len(s.options.Nulls) > 0; j++ {
		if slices.Contains(s.options.Nulls, strings.TrimSpace(r.cells[j])) {
			r.cells[j], s.untidy = "", true
		}
	}
	return r, nil
}

func (s *sheet) misfit(r row, advice string) error {
	return fmt.Errorf("line %d has %d fields separated by %q, and the first row has %d; %s", r.line, len(r.cells), s.dialect.Delimiter, len(s.header), advice)
}

// verbatim says, at the end, that the kernel would read the same rows from the file itself.
func (s *sheet) verbatim() bool {
	return !s.untidy && s.in.zeros == 0 && s.in.feeds <= s.lastLine && (s.in.returns == 0 || s.in.returns == s.in.feeds)
}
