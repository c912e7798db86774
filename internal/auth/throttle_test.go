package auth

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		throttle := NewThrottle()
		var checked atomic.Int64
		guess := func(user, address string) error {
			return throttle.Attempt(user, rand.Text(), address, func() error { checked.Add(1); return ErrWrongPassword })
		}
		want := func(what string, count int64) {
			t.Helper()
			if got := checked.Swap(0); got != count {
				t.Errorf("%s: %d guesses were checked, want %d", what, got, count)
			}
		}
		var guessing sync.WaitGroup
		for range 100 {
			guessing.Go(func() { _ = guess("ada", "[2001:db8::1]:1") })
		}
		guessing.Wait()
		want("many at once", freeFailures)
		if err := throttle.Attempt("ada", "right", "[2001:db8::2]:2", func() error { return nil }); err == nil {
			t.Error("the right password was told from a wrong one during the pause")
		}
		_, _ = guess("bob", "[2001:db8::1]:1"), guess("ada", "192.0.2.1:1")
		want("another user and another address", 2)

		for range 600 {
			time.Sleep(time.Second)
			_ = guess("ada", "[2001:db8::1]:1")
		}
		want("ten minutes of them", 6+8) // after 1, 2, 4, 8, 16 and 32 seconds, and then each minute
		time.Sleep(forgiveAfter)
		for range 10 {
			_ = guess("ada", "[2001:db8::1]:1")
		}
		want("after a rest", freeFailures)
		for range 10 {
			_ = throttle.Attempt("eve", "old", "192.0.2.1:1", func() error { checked.Add(1); return ErrWrongPassword })
		}
		want("one password again and again", 10)
	})
}
