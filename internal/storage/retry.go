package storage

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/grpc/mem"
)

const (
	// A store that throttles gets about half a minute, and one that does not answer about two seconds.
	throttledAttempts = 14
	failedAttempts    = 6
	firstPause        = 50 * time.Millisecond
	longestPause      = 5 * time.Second
	// stallTime is how long a request may go without a byte.
	stallTime = 20 * time.Second
)

var errStalled = errors.New("the store sent nothing for " + stallTime.String())

var buffers = mem.NewTieredBufferPool(64<<10, 256<<10, 1<<20, 4<<20)

// request calls try until it succeeds or is not worth repeating. try reports each sign of life.
func (s *Stores) request(ctx context.Context, try func(ctx context.Context, progress func()) error) error {
	select {
	case s.requests <- struct{}{}:
		defer func() { <-s.requests }() // held through the pauses, so that throttling slows the node down
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, MaxInterval: longestPause, Multiplier: 2, RandomizationFactor: 0.5}
	for attempt := 1; ; attempt++ {
		err := once(ctx, try)
		if err == nil || attempt >= attemptsFor(err) {
			return err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func once(ctx context.Context, try func(context.Context, func()) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(stallTime, func() { cancel(errStalled) })
	defer watchdog.Stop()
	err := try(ctx, func() { watchdog.Reset(stallTime) })
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func attemptsFor(err error) int {
	_, isNetwork := errors.AsType[net.Error](err)
	switch status := statusOf(err); {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		return throttledAttempts
	case errors.Is(err, errStalled):
		return 3
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout || status == http.StatusOK || status == http.StatusPartialContent:
		return failedAttempts // a success fails if its body is cut short
	case status == 0 && (isNetwork || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)):
		return failedAttempts
	}
	return 1
}

type watched struct {
	io.Reader
	progress func()
}

func (w watched) Read(p []byte) (int, error) {
	w.progress()
	return w.Reader.Read(p)
}
