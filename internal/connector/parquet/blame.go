package parquet

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/clusterpb"
	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
)

// blameTime bounds how long an error is held back to find its file.
const blameTime = 10 * time.Second

// Blame adds to the kernel's error the name of the file that caused it, if one
// of the scan's files did. The kernel seldom says, so this reads them one by one.
func Blame(ctx context.Context, k *kernel.Kernel, scan *clusterpb.Scan, err error) error {
	if _, blamed := errors.AsType[*unreadableFile](err); blamed || len(scan.Needed) == 0 || !mayBeFilesFault(scan, err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, blameTime)
	defer cancel()
	for _, splits := range byFile(scan.Splits) {
		one := scan.With(splits, 0)
		_, cause := k.Rows(ctx, kernel.Settings{},
			"SELECT max(hash(COLUMNS(*))) FROM ("+connector.Rows(one, Parts(one))+")")
		if ctx.Err() != nil {
			break
		}
		if cause != nil {
			return fault.External.Errorf("%w", &unreadableFile{splits[0].Path, cause})
		}
	}
	return err
}

// mayBeFilesFault is false for an error that is the query's own, or names its file.
func mayBeFilesFault(scan *clusterpb.Scan, err error) bool {
	e, fromKernel := errors.AsType[*kernel.Error](err)
	if !fromKernel || scan.Location != "" && strings.Contains(e.Message, scan.Location) {
		return false
	}
	class := fault.ClassOf(err)
	return class == fault.External || class == fault.Internal || aboutFiles.MatchString(e.Message)
}

// aboutFiles finds the reader's complaints among those of functions, whose kind they share.
var aboutFiles = regexp.MustCompile(`(?i)parquet|thrift|\bpage|compress|dictionary|encod|column chunk`)

type unreadableFile struct {
	path  string
	cause error
}

func (u *unreadableFile) Error() string { return "cannot read " + u.path + ": " + u.cause.Error() }
