package text

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/text/encoding/htmlindex"
)

// Lines passes on each line of a file, without its end: a line feed, a carriage return, or both. take does not keep it.
func (f File) Lines(ctx context.Context, encoding string, take func([]byte) error) error {
	if _, err := htmlindex.Get(encoding); err != nil && encoding != "" {
		return fmt.Errorf("the encoding %q is not known", encoding)
	}
	in, err := f.open(ctx, encoding)
	if err != nil {
		return err
	}
	defer in.close()
	lines := bufio.NewScanner(in)
	lines.Buffer(make([]byte, 64<<10), maxRecordBytes)
	lines.Split(cutLine)
	// A scanner gives what it has of the last line even after an error.
	for lines.Scan() && lines.Err() == nil {
		if in.recordStart, err = in.bytes, take(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongRecord
	}
	return lines.Err()
}

func cutLine(data []byte, atEnd bool) (advance int, line []byte, _ error) {
	switch i := bytes.IndexAny(data, "\r\n"); {
	case i >= 0 && bytes.HasPrefix(data[i:], []byte("\r\n")):
		return i + 2, data[:i], nil
	case i >= 0 && (data[i] == '\n' || i+1 < len(data) || atEnd):
		return i + 1, data[:i], nil
	case atEnd && len(data) > 0:
		return len(data), data, nil
	}
	return 0, nil, nil
}
