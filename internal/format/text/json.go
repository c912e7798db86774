package text

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// manyRecords is the size from which it pays to tell the kernel that each has a line, so that it reads in parallel.
const manyRecords = 1000

// SurveyJSON reads all of a file: objects one after another, or one array of them.
func SurveyJSON(ctx context.Context, f File, o Options) (*Survey, error) {
	in, err := f.open(ctx, o.Encoding)
	if err != nil {
		return nil, err
	}
	defer in.close()
	w := &walker{Decoder: jsontext.NewDecoder(in), records: &Shape{}, nulls: o.Nulls}
	survey := &Survey{Compression: in.compression, Verbatim: !in.recoded, Framing: "unstructured"}
	if err := w.file(in, survey); err != nil {
		if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.Contains(e.Err.Error(), "UTF-8") {
			return nil, fmt.Errorf("record %d is not UTF-8; set the option encoding, such as windows-1252", w.record)
		} else if ok {
			return nil, fmt.Errorf("record %d is not JSON, at byte %d: %w", max(w.record, 1), e.ByteOffset, e.Err)
		}
		return nil, err
	}
	if lines := int64(in.feeds); survey.Framing != "array" && !w.crowded && survey.Rows > manyRecords && (lines == survey.Rows || lines == survey.Rows-1) {
		survey.Framing = "newline_delimited"
	}
	survey.Columns, survey.Verbatim = w.records.Fields, survey.Verbatim && !w.met
	return survey, nil
}

type walker struct {
	*jsontext.Decoder
	records *Shape
	record  int
	nulls   []string
	// met says that one of nulls was, and crowded that a record does not end its line.
	met, crowded bool
}

func (w *walker) file(in *stream, survey *Survey) error {
	if w.PeekKind() == '[' {
		survey.Framing = "array"
		_, _ = w.ReadToken() // it has been peeked at
	}
	for {
		in.recordStart, w.record = in.bytes, w.record+1
		start, next := w.InputOffset(), w.PeekKind()
		if next != '{' {
			token, err := w.ReadToken()
			if err == nil && next == ']' {
				if _, err = w.ReadToken(); err == nil {
					return errors.New("it has more after its array; it must be one array of objects, or objects one after another")
				}
			}
			if err == io.EOF { //nolint:errorlint // one that wraps it is a file cut short
				return nil
			}
			if err == nil {
				return fmt.Errorf("record %d begins with %.40s, but must be an object", w.record, token)
			}
			return err
		}
		if err := w.value(w.records, 0); err != nil {
			return err
		}
		if rest := w.UnreadBuffer(); len(rest) > 0 && rest[0] != '\n' && rest[0] != '\r' {
			w.crowded = true
		}
		survey.Rows, survey.Longest = survey.Rows+1, max(survey.Longest, w.InputOffset()-start)
	}
}

func (w *walker) value(s *Shape, depth int) error {
	if s.Loose = s.Loose || depth > maxDepth; s.Loose {
		return w.SkipValue()
	}
	token, err := w.ReadToken()
	if err != nil {
		return err
	}
	switch token.Kind() {
	case 'n':
		return nil
	case '{':
		s.Kinds |= object
		err = w.members(s, depth)
	case '[':
		if s.Kinds |= array; s.Element == nil {
			s.Element = &Shape{}
		}
		for err == nil && w.PeekKind() != ']' {
			err = w.value(s.Element, depth+1)
		}
	default:
		if depth == 1 && len(w.nulls) > 0 && slices.Contains(w.nulls, token.String()) {
			w.met = true
		} else {
			s.addScalar(token, w.record, depth)
		}
		return nil
	}
	if err == nil {
		_, err = w.ReadToken()
	}
	return err
}

func (w *walker) members(s *Shape, depth int) error {
	for position := 0; w.PeekKind() != '}'; position++ {
		token, err := w.ReadToken()
		if err != nil {
			return err
		}
		key, start := token.String(), w.InputOffset()
		field := s.field(key, position)
		switch unnamable := key == "" || strings.Contains(key, "\x00"); {
		case depth > 0:
			s.Loose = s.Loose || unnamable || key != field.Name || len(s.Fields) > maxFields
		case unnamable:
			return fmt.Errorf("record %d has the key %q, which cannot name a column", w.record, key)
		case key != field.Name:
			return fmt.Errorf("record %d has the key %q, the file also has %q, and names of columns ignore case; spell them alike or apart", w.record, key, field.Name)
		case len(s.Fields) > maxColumns:
			return errManyColumns
		}
		if s.Loose {
			s.Fields, s.byName = nil, nil
		}
		if err := w.value(field, depth+1); err != nil {
			return err
		}
		field.Bytes += w.InputOffset() - start
	}
	return nil
}

func (s *Shape) addScalar(token jsontext.Token, record, depth int) {
	switch token.Kind() {
	case '"':
		s.Kinds |= quoted
	case '0':
		s.Kinds |= numeric
		s.has(inexact, strings.ContainsAny(token.String(), ".eE"))
	default:
		s.Kinds |= truth
	}
	if s.Ruled == anyForm && s.Traits&notTruth != 0 {
		return
	}
	// Only the values of columns are tidied, so any others must be as the kernel reads them.
	before := s.Traits & irregular
	switch s.add(token.String(), record); {
	case token.Kind() != '"':
		s.Traits = s.Traits&^irregular | before
	case depth > 1 && s.Traits&(irregular|cellError) != 0:
		s.Ruled = anyForm
	}
}

// Rewrite writes the records of a JSON file in plain UTF-8, with the values that are not text as tidy strings.
func (r *Reading) Rewrite(ctx context.Context, f File, out io.Writer) error {
	in, err := f.open(ctx, r.Options.Encoding)
	if err != nil {
		return err
	}
	defer in.close()
	columns := map[string]verdict{}
	for j, column := range r.layout.Columns {
		columns[column.Name] = verdict{kernelType: column.Type, form: r.Forms[j]}
	}
	decoder, encoder, columnDepth := jsontext.NewDecoder(in), jsontext.NewEncoder(out), 1
	if r.Framing == "array" {
		columnDepth++
	}
	for key := ""; ; in.recordStart = in.bytes {
		token, err := decoder.ReadToken()
		if err == io.EOF { //nolint:errorlint // as above
			return nil
		} else if err != nil {
			return err
		}
		if kind := token.Kind(); strings.ContainsRune(`"0tf`, rune(kind)) && decoder.StackDepth() == columnDepth {
			if _, read := decoder.StackIndex(columnDepth); read%2 == 1 {
				key = token.String()
			} else {
				token = r.tidyToken(token, columns[key])
			}
		}
		if err := encoder.WriteToken(token); err != nil {
			return err
		}
	}
}

func (r *Reading) tidyToken(token jsontext.Token, column verdict) jsontext.Token {
	written := token.String()
	switch value, ok := tidy(written, column.form); {
	case slices.Contains(r.Options.Nulls, written), !ok && column.form != 0:
		return jsontext.Null
	case column.kernelType == jsonType:
		return token
	default:
		return jsontext.String(value)
	}
}
