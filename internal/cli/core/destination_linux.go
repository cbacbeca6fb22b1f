package core

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

// Unread reports whether a pipe holds bytes that its reader has yet to take.
func (d Destination) Unread() bool {
	if d.mode&fs.ModeNamedPipe == 0 {
		return false
	}
	bytes, err := unix.IoctlGetUint32(d.fd, unix.TIOCINQ)
	return err == nil && bytes > 0
}
