// Package fault sorts errors into the few classes that a caller acts on, and
// is the only place where those classes meet gRPC codes.
package fault

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Class says whose problem an error is.
type Class int

// The classes. An error that has none is Internal.
const (
	Internal        Class = iota // a defect in Roost or the kernel
	User                         // the request is wrong, and will be wrong again
	NotFound                     // the request names something that does not exist
	Exists                       // the request would create something that does
	Unsupported                  // the request is valid, but Roost cannot do it
	Unauthenticated              // the caller is not known
	Denied                       // the caller is known, and may not do this
	Resources                    // a limit on memory, disk or work was reached
	External                     // a source is damaged or cannot be read
	Conflict                     // a source changed under the query; run it again
	Unavailable                  // a node cannot be reached; try again
	Lost                         // a worker no longer has some rows, which can be made again
	Canceled                     // the caller gave up
	Timeout                      // the caller's deadline passed
)

var codeOf = map[Class]codes.Code{
	Internal:        codes.Internal,
	User:            codes.InvalidArgument,
	NotFound:        codes.NotFound,
	Exists:          codes.AlreadyExists,
	Unsupported:     codes.Unimplemented,
	Unauthenticated: codes.Unauthenticated,
	Denied:          codes.PermissionDenied,
	Resources:       codes.ResourceExhausted,
	External:        codes.FailedPrecondition,
	Conflict:        codes.Aborted,
	Unavailable:     codes.Unavailable,
	Lost:            codes.DataLoss,
	Canceled:        codes.Canceled,
	Timeout:         codes.DeadlineExceeded,
}

type classified struct {
	class Class
	error
}

func (c *classified) Unwrap() error { return c.error }

// Errorf is fmt.Errorf for an error of this class.
func (c Class) Errorf(format string, args ...any) error {
	return &classified{c, fmt.Errorf(format, args...)}
}

// OverTime is the error of a query that ran past its limit, on whichever node notices.
func OverTime(limit time.Duration) error {
	return Resources.Errorf("the query ran for more than %v, which is the limit that --max-query-time sets", limit)
}

// ClassOf returns the outermost class in err's chain.
func ClassOf(err error) Class {
	if c, ok := errors.AsType[*classified](err); ok {
		return c.class
	}
	switch {
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, context.DeadlineExceeded):
		return Timeout
	}
	return Internal
}

// ToStatus prepares err to leave in a gRPC reply.
func ToStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus {
		return err
	}
	return status.Error(codeOf[ClassOf(err)], err.Error())
}

// FromStatus undoes ToStatus on the calling side.
func FromStatus(err error) error {
	s, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	for class, code := range codeOf {
		if code == s.Code() {
			return class.Errorf("%s", s.Message())
		}
	}
	return errors.New(s.Message())
}
