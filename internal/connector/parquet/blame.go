package parquet

import (
	"context"
	"errors"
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
			"SELECT max(hash(COLUMNS(*))) FROM ("+connector.Rows(one, []connector.Part{Reads(one)[0].Part})+")")
		if ctx.Err() != nil {
			break
		}
		if cause != nil {
			return fault.External.Errorf("%w", &unreadableFile{splits[0].Path, cause})
		}
	}
	return err
}

// mayBeFilesFault is false for errors that are plainly the query's own.
func mayBeFilesFault(scan *clusterpb.Scan, err error) bool {
	e, fromKernel := errors.AsType[*kernel.Error](err)
	if !fromKernel {
		return false
	}
	switch e.Kind {
	case "Binder", "Parser", "Out of Range", "Out of Memory":
		return false
	case "Conversion":
		return len(scan.Layouts) > 1
	}
	return true
}

type unreadableFile struct {
	path  string
	cause error
}

func (u *unreadableFile) Error() string { return "cannot read " + u.path + ": " + u.cause.Error() }
