package reader

import (
	"context"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/roost-sql/roost/internal/connector"
	"github.com/roost-sql/roost/internal/fault"
	"github.com/roost-sql/roost/internal/kernel"
)

// blameTime bounds how long an error is held back to find its file.
const blameTime = 10 * time.Second

// Blame adds to the kernel's error the name of the file that caused it, if one
// of the scan's files did. The kernel seldom says, so this reads them one by one.
func (s *Staged) Blame(ctx context.Context, k *kernel.Kernel, err error) error {
	if _, blamed := errors.AsType[*unreadableFile](err); blamed || len(s.scan.Needed) == 0 || !s.mayBeFilesFault(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, blameTime)
	defer cancel()
	for _, splits := range byFile(s.scan.Splits) {
		_, cause := k.Rows(ctx, kernel.Settings{}, "SELECT max(hash(COLUMNS(*))) FROM ("+connector.Rows(s.scan, s.Parts(splits))+")")
		if ctx.Err() != nil {
			break
		}
		if cause != nil {
			path := splits[0].Path
			return fault.External.Errorf("%w", &unreadableFile{path, errors.New(strings.ReplaceAll(cause.Error(), s.viewOf(splits[0]).path, path))})
		}
	}
	return err
}

// mayBeFilesFault is false for an error that is the query's own, or names its file.
func (s *Staged) mayBeFilesFault(err error) bool {
	e, fromKernel := errors.AsType[*kernel.Error](err)
	if !fromKernel || s.scan.Location != "" && strings.Contains(e.Message, s.scan.Location) {
		return false
	}
	class := fault.ClassOf(err)
	return class == fault.External || class == fault.Internal || aboutFiles.MatchString(e.Message)
}

// aboutFiles finds the readers' complaints among those of functions, whose kind they share.
var aboutFiles = regexp.MustCompile(`(?i)parquet|thrift|\bpage|compress|dictionary|encod|column chunk|CSV Error|in file`)
