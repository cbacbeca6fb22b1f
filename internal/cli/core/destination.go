package core

import (
	"context"
	"io"
	"io/fs"
	"math"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Destination is what standard output leads to. It tells, before anything is consumed, whether that
// could be written. The zero value always says yes.
type Destination struct {
	file *os.File
	fd   int
	mode fs.FileMode
}

func destinationOf(stdout io.Writer) Destination {
	if file, ok := stdout.(*os.File); ok {
		if stat, err := file.Stat(); err == nil {
			return Destination{file, int(file.Fd()), stat.Mode()}
		}
	}
	return Destination{}
}

// HasReader reports whether another process is at the other end.
func (d Destination) HasReader() bool { return d.mode&(fs.ModeNamedPipe|fs.ModeSocket) != 0 }

// Check returns the error that any write would get.
func (d Destination) Check() error {
	if d.file == nil {
		return nil
	}
	if flags, err := unix.FcntlInt(uintptr(d.fd), unix.F_GETFL, 0); err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY {
		return syscall.EBADF
	}
	switch {
	case d.HasReader() && d.hangsUp(0):
		return syscall.EPIPE
	case d.mode&fs.ModeDevice != 0:
		_, err := unix.Write(d.fd, nil)
		return err
	}
	return d.CheckRoom(1)
}

// hangsUp waits up to so many milliseconds for the reader to go.
func (d Destination) hangsUp(milliseconds int) bool {
	polled := []unix.PollFd{{Fd: int32(d.fd)}}
	_, err := unix.Poll(polled, milliseconds)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// watch calls gone if the reader goes before ctx ends.
func (d Destination) watch(ctx context.Context, gone func()) {
	for d.HasReader() && ctx.Err() == nil {
		if d.hangsUp(100) {
			gone()
			return
		}
	}
}

// CheckRoom fails if the file cannot grow by so many bytes.
func (d Destination) CheckRoom(bytes int) error {
	if d.file == nil || !d.mode.IsRegular() {
		return nil
	}
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && limit.Cur < math.MaxInt64 {
		if stat, err := d.file.Stat(); err == nil && uint64(stat.Size())+uint64(bytes) > limit.Cur {
			return syscall.EFBIG
		}
	}
	var disk unix.Statfs_t
	if unix.Fstatfs(d.fd, &disk) != nil || disk.Blocks == 0 { // some file systems keep no count
		return nil
	}
	free := disk.Bavail
	if os.Geteuid() == 0 {
		free = disk.Bfree
	}
	if free*uint64(disk.Bsize) < uint64(bytes) {
		return syscall.ENOSPC
	}
	return nil
}
