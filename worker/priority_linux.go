package worker

import (
	"runtime"

	"golang.org/x/sys/unix"
)

const lowestPriority = 19

// atLowPriority runs work on a thread that yields to all others, as do the
// threads that it starts.
func atLowPriority(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Never unlocked: the priority cannot be raised again, so the thread must end.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			atLowPriority(work) // the main thread cannot end, and speaks for the process
			runtime.UnlockOSThread()
			return
		}
		_ = unix.Setpriority(unix.PRIO_PROCESS, unix.Gettid(), lowestPriority) // else it competes, no worse
		work()
	}()
	<-done
}
