package delimited

import (
	"bytes"
	"errors"
)

// cut ends a field at the first separator of a level that is not escaped.
func (p *parser) cut(text []byte, level int) (field, rest []byte, found bool) {
	separator := p.Separators[level]
	for i := 0; i < len(text); i++ {
		if text[i] == separator {
			return text[:i], text[i+1:], true
		} else if text[i] == p.Escape && p.Escape != 0 {
			i++
		}
	}
	return text, nil, false
}

// members appends up to count fields of a row or a struct.
func (p *parser) members(fields [][]byte, text []byte, level, count int) [][]byte {
	for more := true; more && len(fields) < count; {
		field := text
		if !p.LastTakesRest || len(fields) < count-1 {
			field, text, more = p.cut(text, level)
		}
		fields = append(fields, field)
	}
	return fields
}

func (p *parser) unescape(field []byte) []byte {
	if p.Escape == 0 || p.Quote != 0 || bytes.IndexByte(field, p.Escape) < 0 {
		return field
	}
	plain := make([]byte, 0, len(field))
	for i := 0; i < len(field); i++ {
		c := field[i]
		if c == p.Escape && i+1 < len(field) {
			i++
			switch c = field[i]; c {
			case 'n':
				c = '\n'
			case 'r':
				c = '\r'
			}
		}
		plain = append(plain, c)
	}
	return plain
}

// unquote appends the fields of a line of CSV. It keeps OpenCSV's oddities: an escape that escapes
// nothing is dropped, and a quote in the middle of a field is kept, yet begins or ends the quoting.
func (p *parser) unquote(fields [][]byte, line []byte) ([][]byte, error) {
	if len(line) == 0 {
		return fields, nil
	}
	separator, field := p.Separators[0], make([]byte, 0, len(line))
	quoted, begun := false, false
	for i := 0; i < len(line); i++ {
		c, hasNext := line[i], i+1 < len(line)
		switch {
		case (c == p.Escape || c == p.Quote) && (quoted || begun) && hasNext && (line[i+1] == p.Quote || line[i+1] == c):
			i++
			field, begun = append(field, line[i]), begun != (c == p.Quote)
		case c == p.Escape && c != 0:
		case c == p.Quote:
			if inMiddle := i > 2 && line[i-1] != separator && hasNext && line[i+1] != separator; inMiddle && len(field) > 0 && len(bytes.TrimSpace(field)) == 0 {
				field = field[:0]
			} else if inMiddle {
				field = append(field, c)
			}
			quoted, begun = !quoted, !begun
		case c == separator && !quoted:
			fields, field, begun = append(fields, field), field[len(field):], false
		default:
			field, begun = append(field, c), true
		}
	}
	if quoted {
		return nil, errors.New("a quote is not closed, and in this format a field cannot go on in the next line")
	}
	return append(fields, field), nil
}
