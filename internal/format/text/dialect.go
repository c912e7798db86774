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
	Quotes    string `json:",omitempty"`
	// Skip is how many lines come before the header. Unless the header turns out to be
	// words above numbers or dates, Doubtful ones may instead be a part of the table.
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
	d.Quotes = o.Quotes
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
		if rows, err = d.skipPreamble(rows, width); err != nil {
			return d, err
		}
	}
	d.Spaced = len(rows[0].cells) > 1 && d.Delimiter != "\t" && d.Delimiter != " " &&
		!slices.ContainsFunc(rows[0].cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
	return d, nil
}

// chooseDelimiter takes the one that cuts the most rows into the same number of
// fields, of those by which the quotes make sense, if any do.
func (d *Dialect) chooseDelimiter(sample []byte, candidates []string) (rows []row, width int, err error) {
	best, rival := -1, ""
	for _, loose := range []bool{false, true} {
		for _, delimiter := range candidates {
			cut, ok := Dialect{Delimiter: delimiter, Quotes: d.Quotes, Skip: d.Skip, LooseQuotes: loose}.sample(sample)
			usual, agreeing := usualWidth(cut)
			if len(cut) > 0 && len(cut[0].cells) == 1 && 2*agreeing <= len(cut) {
				usual, agreeing = 1, 0 // a file with one column, some of whose values have this in them
			}
			switch {
			case !ok && !loose:
			case agreeing > best:
				best, rival, d.Delimiter, rows, width = agreeing, "", delimiter, cut, usual
			case agreeing == best && best > 0:
				rival = delimiter
			}
		}
		if best >= 0 {
			break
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

// sample returns the first rows that have a value. ok is false if it met a quote out of place.
func (d Dialect) sample(content []byte) (rows []row, ok bool) {
	reader := d.reader(bytes.NewReader(content))
	for len(rows) < sampleRows {
		cells, err := reader.Read()
		if err != nil {
			_, after := reader.Read()
			cutShort := len(content) == sampleBytes && errors.Is(after, io.EOF)
			return rows, errors.Is(err, io.EOF) || cutShort
		}
		line, _ := reader.FieldPos(0)
		if r := (row{d.Skip + line, slices.Clone(cells)}); r.filled() > 0 {
			rows = append(rows, r)
		}
	}
	return rows, true
}

// skipPreamble leaves out titles, comments, and notes that an empty line sets apart.
func (d *Dialect) skipPreamble(rows []row, width int) ([]row, error) {
	header, fullest, adjoins := 0, 0, false
	for i := 1; i < min(len(rows), maxPreamble) && width > 1; i++ {
		above, r := rows[i-1], rows[i]
		fullest = max(fullest, above.filled())
		alone, apart := len(above.cells) == 1, r.line > above.line+1
		comment := strings.HasPrefix(above.cells[0], "# ") || alone && strings.HasPrefix(above.cells[0], "#")
		switch {
		case header == i-1 && comment && len(above.cells) != width:
			header = i
		case header == i-1 && strings.HasPrefix(above.cells[0], "# ") && !strings.HasPrefix(above.cells[0], "# of "):
			header, d.Doubtful = i, true
		case header == i-1 && above.filled() == 1 && (alone || above.cells[0] != "" && width > 2):
			header, d.Doubtful, adjoins = i, !apart, alone && !apart
		case apart && fullest <= 2 && r.filled() > fullest && r.filled() == width:
			header, d.Doubtful, adjoins = i, true, false
		}
	}
	if header > 0 {
		d.Skip = rows[header].line - 1
	}
	if adjoins { // it may as well name the only column
		return nil, d.doubt()
	}
	return rows[header:], nil
}

func (d Dialect) doubt() error {
	return fmt.Errorf("what is above line %d may be a title or a part of the table; set the option skip_rows to %d to leave it out or to 0 to read it, or delimiter if that is not %q",
		d.Skip+1, d.Skip, d.Delimiter)
}

func (d Dialect) reader(in io.Reader) *csv.Reader {
	if d.Returns || d.Quotes == "none" || d.Quotes == "backslash" {
		in = &respelling{in: bufio.NewReader(in), Dialect: d}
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

// plainQuote stands for a quote that means nothing. It is not UTF-8.
const plainQuote = "\xff"

// A respelling gives a dialect's line ends and quotes as RFC 4180 has them.
type respelling struct {
	in *bufio.Reader
	Dialect
	inQuotes bool
}

func (r *respelling) Read(p []byte) (n int, err error) {
	for ; n < len(p); n++ {
		if p[n], err = r.in.ReadByte(); err != nil {
			return n, err
		}
		switch b := p[n]; {
		case b == '\r' && r.Returns:
			p[n] = '\n'
		case b == plainQuote[0]:
			p[n]-- // which is no more UTF-8 than it was
		case b == '"' && r.Quotes == "none":
			p[n] = plainQuote[0]
		case b == '"':
			r.inQuotes = !r.inQuotes
		case b == '\\' && r.inQuotes && r.Quotes == "backslash":
			if next, _ := r.in.Peek(1); string(next) == `"` || string(next) == `\` {
				p[n] = strings.ReplaceAll(string(next), `"`, plainQuote)[0]
				_, _ = r.in.Discard(1) // it is in the buffer
			}
		}
	}
	return n, nil
}
