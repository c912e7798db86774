package text

import (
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

// record returns the next row that has a value. Its cells are good until the next call.
func (s *sheet) record() (row, error) {
	for {
		s.in.recordStart = s.in.bytes
		before := s.reader.InputOffset()
		cells, err := s.reader.Read()
		if e, ok := errors.AsType[*csv.ParseError](err); ok {
			return row{}, fmt.Errorf("line %d: %w; a field in quotes must end with one, and double those inside it", s.dialect.Skip+e.StartLine, e.Err)
		} else if err != nil {
			return row{}, err
		}
		line, _ := s.reader.FieldPos(0)
		r, blank := row{s.dialect.Skip + line, cells}, true
		for _, cell := range cells {
			if !utf8.ValidString(cell) {
				return r, fmt.Errorf("line %d has %.60q, which is not UTF-8; set the option encoding, such as windows-1252", r.line, cell)
			}
			if s.dialect.LooseQuotes && strings.Contains(cell, "\n") && strings.Contains(cell, `"`) || s.dialect.LooseQuotes && strings.HasSuffix(cell, "\n") {
				return r, fmt.Errorf("line %d has a quote that is not closed, or one inside a field that is not doubled", r.line)
			}
			blank = blank && strings.TrimSpace(cell) == ""
		}
		s.untidy = s.untidy || blank || line != s.lastLine+1 || s.reader.InputOffset()-before > maxKernelLine
		if s.lastLine = line; !blank {
			return r, nil
		}
	}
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
	for err == nil && s.named > 1 && slices.Equal(r.cells, s.header) {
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
			return r, s.misfit(r, "a field with a delimiter in it needs quotes, and the option skip_rows leaves out lines above the header")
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
