package text

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/roost-sql/roost/internal/sqltext"
)

// SurveyCSV reads all of a file. It fails if it cannot be sure which of the rows are data.
func SurveyCSV(ctx context.Context, f File, o Options) (*Survey, error) {
	in, err := f.open(ctx, o.Encoding)
	if err != nil {
		return nil, err
	}
	d, err := sniff(f.Name, in, o)
	if in.close(); err != nil {
		return nil, err
	}
	survey, err := surveyRows(ctx, f, d, o)
	if errors.Is(err, csv.ErrBareQuote) { // as in: 5" disk
		d.LooseQuotes = true
		return surveyRows(ctx, f, d, o)
	}
	return survey, err
}

var totalLabel = regexp.MustCompile(`(?i)^\s*((grand )?totals?|sum|summe|gesamt|totaal|totale|итого|合计|合計)\s*:?\s*$`)

func surveyRows(ctx context.Context, f File, d Dialect, o Options) (*Survey, error) {
	in, err := f.open(ctx, o.Encoding)
	if err != nil {
		return nil, err
	}
	defer in.close()
	s, err := openSheet(in, d, o)
	if err != nil {
		return nil, err
	}
	if len(s.header) > maxColumns {
		return nil, errManyColumns
	}
	survey := &Survey{Dialect: d, Compression: in.compression, Columns: make([]*Shape, len(s.header))}
	for j := range survey.Columns {
		survey.Columns[j] = &Shape{}
		survey.Columns[j].has(semicolons, d.Delimiter == ";")
		survey.Columns[j].has(otherDelimiter, d.Delimiter != ";")
	}
	add := func(r row) {
		for j, cell := range r.cells {
			if cell != "" {
				survey.Columns[j].Bytes += int64(len(cell))
				survey.Columns[j].add(cell, r.line)
			}
		}
	}
	// The first row waits, to be compared with the others.
	var first row
	var lastLabel string
	for {
		r, err := s.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if survey.Rows++; survey.Rows == 1 {
			first = row{r.line, slices.Clone(r.cells)}
			continue
		}
		add(r)
		if j := slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }); j >= 0 {
			lastLabel = r.cells[j]
		}
	}
	typed, alike := compare(first.cells, survey.Columns)
	add(first)
	typedBelow, alikeBelow := compare(s.header, survey.Columns)
	switch {
	case d.Doubtful && (typedBelow == 0 || alikeBelow == typedBelow):
		return nil, d.doubt()
	case len(o.Names) > len(s.header) && len(s.header) > 0:
		return nil, fmt.Errorf("it has %d columns, but the option names has %d", len(s.header), len(o.Names))
	case o.HeaderRows == nil && typed > 0 && alike == 0 && survey.Rows > 2:
		return nil, fmt.Errorf("line %d has words above every column of numbers or dates, like a second header; set the option header_rows to 2 to leave it out or to 1 to read it, or skip_rows if the names are in it", first.line)
	case o.FooterRows == nil && totalLabel.MatchString(lastLabel):
		return nil, fmt.Errorf("its last row is labelled %q, like a total; set the option footer_rows to 1 to leave it out, or to 0 to read it", lastLabel)
	case o.HeaderRows == nil:
		err = checkHeader(s.header, survey, d.Skip+1)
	}
	survey.Verbatim = s.verbatim()
	survey.name(s, o.Names)
	return survey, err
}

// compare counts the columns that are not text and for which cells has a value, and those that it would leave so.
func compare(cells []string, columns []*Shape) (typed, alike int) {
	for j, cell := range cells {
		with := columns[j].Profile
		if with.forms() == 0 || isMarker(strings.TrimSpace(cell)) {
			continue
		}
		typed++
		if with.add(cell, 1); with.forms() != 0 {
			alike++
		}
	}
	return typed, alike
}

var year = regexp.MustCompile(`^(19|20)\d\d$`)

func checkHeader(header []string, survey *Survey, line int) error {
	typed, alike := compare(header, survey.Columns)
	years := 0
	for j, name := range header {
		name = strings.TrimSpace(name)
		var alone Profile
		switch {
		case name == "" && j > 0 && survey.Columns[j].Values > 0:
			return fmt.Errorf("column %d has values but no name on line %d; set the option skip_rows if the header is further down, or header_rows to 1 if this is it, or to 0 if there is none", j+1, line)
		case year.MatchString(name):
			years++
		case survey.Rows == 0 && name != "":
			if alone.add(name, line); alone.forms() != 0 {
				typed, alike = typed+1, alike+1
			}
		}
	}
	if typed > 0 && alike == typed && (years < typed || years < 2) {
		return fmt.Errorf("line %d looks like data; set the option header_rows to 0 if there is no header, or to 1 if this is it", line)
	}
	return nil
}

// name gives the columns names that differ, and drops those that a last delimiter made.
func (s *Survey) name(sh *sheet, given []string) {
	for last := len(s.Columns) - 1; last >= max(len(given), 1) && strings.TrimSpace(sh.header[last]) == "" && s.Columns[last].Values == 0; last-- {
		s.Columns, s.Verbatim = s.Columns[:last], false
	}
	taken := map[string]int{}
	for j, column := range s.Columns {
		name := strings.TrimSpace(strings.ReplaceAll(sh.header[j], "\x00", ""))
		if j < len(given) {
			name = given[j]
		}
		if name == "" {
			name = "column" + strconv.Itoa(j)
		}
		for column.Name = name; taken[sqltext.Fold(column.Name)] > 0; taken[sqltext.Fold(name)]++ {
			column.Name = name + "_" + strconv.Itoa(taken[sqltext.Fold(name)])
		}
		taken[sqltext.Fold(column.Name)] = 1
	}
}
