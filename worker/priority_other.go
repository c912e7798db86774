//go:build !linux

package worker

// atLowPriority just runs work: only Linux gives each thread a nice value.
func atLowPriority(work func()) { work() }
