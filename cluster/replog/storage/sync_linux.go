package storage

import (
	"os"
	"syscall"
)

// syncData leaves out the file's times, and so needs no commit of the file system's journal to overwrite.
func syncData(file *os.File) error {
	for {
		if err := syscall.Fdatasync(int(file.Fd())); err != syscall.EINTR {
			return os.NewSyscallError("fdatasync", err)
		}
	}
}
