package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/roost-sql/roost/clients"
	"github.com/roost-sql/roost/clients/shell/format"
)

// A destination takes the results of some statements.
type destination struct {
	out     io.Writer
	format  format.Format
	results int
}

// writing gives run the destination that s names. A file is written only if run succeeds.
func (s Shell) writing(run func(*destination) error) error {
	into := func(file *os.File) error {
		to := &destination{out: file, format: cmp.Or(s.Format, format.OfFile(s.Output), format.Table)}
		if isTerminal(file) {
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
	if s.Output == "" {
		return into(os.Stdout)
	}
	return writeWhole(s.Output, into)
}

func (d *destination) write(result *clients.Result) error {
	// The count of a USE or an INSERT would spoil the data around it.
	if result.Changed >= 0 && d.format != format.Table {
		return nil
	}
	if d.results++; d.results > 1 && d.format == format.Parquet {
		return errors.New("a Parquet file holds one result, and this is a second query")
	}
	return d.format.Write(d.out, result)
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
