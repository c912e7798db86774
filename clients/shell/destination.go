package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/term"

	"github.com/roost-sql/roost/clients/shell/format"
)

// A destination takes the results of some statements.
type destination struct {
	out      io.Writer
	format   format.Format
	terminal bool
	results  int
}

// writing gives run the destination that s names. A file is written only if run succeeds.
func (s Shell) writing(run func(*destination) error) error {
	named := cmp.Or(s.Format, format.OfFile(s.Output))
	if extension := filepath.Ext(s.Output); named == "" && extension != "" && extension != ".txt" {
		return fmt.Errorf("%s is not the extension of a format: use .csv, .json, .parquet or .txt, or name the format", extension)
	}
	into := func(file *os.File) error {
		to := &destination{out: file, format: cmp.Or(named, format.Table)}
		if to.terminal = isTerminal(file); to.terminal {
			if to.format == format.Parquet {
				return errors.New("a terminal cannot show Parquet; name an output file")
			}
			to.out = &format.Terminal{Out: file}
		}
		if err := run(to); err != nil || to.results > 0 || s.Output == "" {
			return err
		}
		return fmt.Errorf("the statements ran, but none was a query, so %s was not written", s.Output)
	}
	if s.Output == "" || isStandardOutput(s.Output) {
		return into(os.Stdout)
	}
	return writeWhole(s.Output, into)
}

func (d *destination) write(rows array.RecordReader) error {
	if d.results++; d.results > 1 && d.format == format.Parquet {
		return errors.New("a Parquet file holds one result, and this is a second query")
	}
	return d.format.Write(d.out, rows)
}

// isStandardOutput finds /dev/stdout, behind which there may be a file that is being appended to.
func isStandardOutput(path string) bool {
	named, err := os.Stat(path)
	standard, standardErr := os.Stdout.Stat()
	return err == nil && standardErr == nil && os.SameFile(named, standard)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
