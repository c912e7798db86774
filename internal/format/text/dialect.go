package text

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
)

// A Dialect is how one CSV file is laid out.
type Dialect struct {
	Delimiter string
	// Skip is how many lines come before the header. Doubtful says that the last of
	// them may instead be the header of a file with one column.
	Skip     int  `json:",omitempty"`
	Doubtful bool `json:",omitempty"`
	// Spaced says that a space follows each delimiter, Returns that lines end in a
	// bare carriage return, and LooseQuotes that fields have quotes in their middle.
	Spaced      bool `json:",omitempty"`
	Returns     bool `json:",omitempty"`
	LooseQuotes bool `json:",omitempty"`
}

const (
	sampleBytes = 256 << 10
	sampleRows  = 200
	// maxPreamble is how many rows above a table are recognised as not part of it.
	maxPreamble = 30
)

type row struct {
	line  int
	cells []string
}

func (r row) filled() (n int) {
	for _, cell := range r.cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

var (
	excelHint = regexp.MustCompile(`^"?sep=([,;\t|])"?\r?\n`)
	tabbed    = regexp.MustCompile(`(?i)\.(tsv|tab)(\.\w+)?$`)
)

// sniff looks at the start of a file.
func sniff(name string, in io.Reader, o Options) (d Dialect, err error) {
	sample, err := io.ReadAll(io.LimitReader(in, sampleBytes))
	if err != nil {
		return d, err
	}
	first, _, _ := bytes.Cut(sample, []byte{'\n'})
	switch {
	case bytes.HasPrefix(sample, []byte("PK\x03\x04")) || bytes.HasPrefix(sample, []byte("\xd0\xcf\x11\xe0")):
		return d, errors.New("it is a workbook or an archive; save the sheet as CSV")
	case bytes.HasPrefix(sample, []byte("\x1f\x8b")):
		return d, errors.New("it is compressed, so its name must end in .gz")
	case bytes.Count(first, []byte{0}) > len(first)/4:
		return d, errors.New("it is not text in UTF-8; if it is text, set the option encoding, such as utf-16le")
	}
	if d.Returns = bytes.Contains(bytes.TrimRight(first, "\r"), []byte{'\r'}); d.Returns {
		sample = bytes.ReplaceAll(sample, []byte{'\r'}, []byte{'\n'})
	}
	candidates := []string{",", ";", "\t", "|"}
	hint := excelHint.FindSubmatch(sample)
	switch {
	case o.Delimiter != "":
		candidates = []string{o.Delimiter}
	case hint != nil:
		candidates = []string{string(hint[1])}
	case tabbed.MatchString(name) && bytes.Contains(sample, []byte{'\t'}):
		candidates = []string{"\t"}
	case tabbed.MatchString(name):
		candidates = []string{"\t", ",", ";"}
	}
	if d.Skip = orElse(o.SkipRows, 0); hint != nil {
		d.Skip = max(d.Skip, 1)
	}
	rows, width, err := d.chooseDelimiter(sample, candidates)
	if err != nil || len(rows) == 0 {
		return d, err
	}
	if o.SkipRows == nil && orElse(o.HeaderRows, 1) > 0 {
		rows = d.skipPreamble(rows, width)
		d.Doubtful = d.Doubtful && len(candidates) > 1
	}
	d.Spaced = len(rows[0].cells) > 1 && d.Delimiter != "\t" && d.Delimiter != " " &&
		!slices.ContainsFunc(rows[0].cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	return d, nil
}

// chooseDelimiter takes the one that cuts the most rows into the same number of fields.
func (d *Dialect) chooseDelimiter(sample []byte, candidates []string) (rows []row, width int, err error) {
	best, rival := -1, ""
	for i, delimiter := range candidates {
		cut := Dialect{Delimiter: delimiter, Skip: d.Skip, LooseQuotes: true}.sample(sample)
		usual, agreeing := usualWidth(cut)
		if len(cut) > 0 && len(cut[0].cells) == 1 && 2*agreeing <= len(cut) {
			usual, agreeing = 1, 0 // a file with one column, some of whose values have this in them
		}
		if agreeing > best {
			best, rival, d.Delimiter, rows, width = agreeing, "", delimiter, cut, usual
		} else if agreeing == best && best > 0 && i > 0 {
			rival = delimiter
		}
	}
	if rival != "" {
		return nil, 0, fmt.Errorf("both %q and %q could separate its fields; set the option delimiter", d.Delimiter, rival)
	}
	return rows, width, nil
}

// usualWidth is the commonest number of fields above one, and how many rows have it.
func usualWidth(rows []row) (width, agreeing int) {
	counts := map[int]int{}
	width = 1
	for _, r := range rows {
		if n := len(r.cells); n > 1 {
			if counts[n]++; counts[n] > agreeing {
				width, agreeing = n, counts[n]
			}
		}
	}
	return width, agreeing
}

// sample returns the first rows that have a value.
func (d Dialect) sample(content []byte) (rows []row) {
	reader := d.reader(bytes.NewReader(content))
	for len(rows) < sampleRows {
		cells, err := reader.Read()
		if err != nil {
			break
		}
		line, _ := reader.FieldPos(0)
		if r := (row{d.Skip + line, slices.Clone(cells)}); r.filled() > 0 {
			rows = append(rows, r)
		}
	}
	return rows
}

// skipPreamble leaves out titles, comments, and notes that an empty line sets apart.
func (d *Dialect) skipPreamble(rows []row, width int) []row {
	header, fullest := 0, 0
	for i := 1; i < min(len(rows), maxPreamble) && width > 1; i++ {
		above, r := rows[i-1], rows[i]
		fullest = max(fullest, above.filled())
		apart, comment := r.line > above.line+1, strings.HasPrefix(above.cells[0], "#") && len(above.cells) != width
		switch {
		case header == i-1 && (comment || above.filled() == 1 && (len(above.cells) == 1 || above.cells[0] != "" && width > 2)):
			header, d.Doubtful = i, !apart && !comment && len(above.cells) == 1
		case apart && fullest <= 2 && r.filled() > fullest && r.filled() == width:
			header, d.Doubtful = i, false
		}
	}
	if header > 0 {
		d.Skip = rows[header].line - 1
	}
	return rows[header:]
}

func (d Dialect) reader(in io.Reader) *csv.Reader {
	if d.Returns {
		in = feeds{in}
	}
	lines := bufio.NewReaderSize(in, 64<<10)
	for skipped := 0; skipped < d.Skip; {
		if _, err := lines.ReadSlice('\n'); err == nil {
			skipped++
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			break // reading on meets it again
		}
	}
	reader := csv.NewReader(lines)
	reader.Comma, reader.LazyQuotes, reader.TrimLeadingSpace = []rune(d.Delimiter)[0], d.LooseQuotes, d.Spaced
	reader.FieldsPerRecord, reader.ReuseRecord = -1, true
	return reader
}

// feeds turns carriage returns into line feeds.
type feeds struct{ io.Reader }

func (f feeds) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte{'\r'}, []byte{'\n'}))
	return n, err
}
