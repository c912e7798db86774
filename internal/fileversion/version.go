// Package fileversion tells whether a local file has changed.
package fileversion

import (
	"io/fs"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// File systems stamp files from a coarse clock, and when a write begins, so a
// second change soon after the first can leave the version as it was.
const (
	settleTime = time.Second
	// coarseSettleTime is for file systems that keep whole seconds, or every other one.
	coarseSettleTime = 3 * time.Second
)

// Info describes a file at one moment.
type Info struct {
	// Version differs after any change to a file that was Settled. It has the
	// change time, which unlike the modification time no program can set back.
	Version string
	// Settled is false for a file too young for its Version to be trusted.
	Settled bool
	Size    int64
	Inode   uint64
}

// Stat follows symbolic links.
func Stat(path string) (Info, error) {
	now := time.Now()
	var s unix.Stat_t
	if err := unix.Stat(path, &s); err != nil {
		return Info{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	wait := settleTime
	if s.Ctim.Nsec == 0 {
		wait = coarseSettleTime
	}
	changed, modified := time.Unix(s.Ctim.Unix()), time.Unix(s.Mtim.Unix())
	// Each query comes here for each file, and Sprintf would take as long as the system call.
	version := make([]byte, 0, 72)
	for _, part := range []int64{s.Size, s.Mtim.Nano(), s.Ctim.Nano()} {
		version = append(strconv.AppendInt(version, part, 16), '-')
	}
	return Info{
		Version: string(strconv.AppendUint(version, s.Ino, 16)),
		Settled: now.Sub(changed) > wait && now.Sub(modified).Abs() > wait,
		Size:    s.Size,
		Inode:   s.Ino,
	}, nil
}

// Is reports whether the file at path still has this version.
func Is(path, version string) bool {
	info, err := Stat(path)
	return err == nil && info.Version == version
}
