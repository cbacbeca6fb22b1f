package disk

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// identify names what a path within a directory leads to, or with no path the open file itself. The
// time of birth tells apart files that had one inode in turn.
func identify(within *os.File, path string) (id string, isDir bool, err error) {
	descriptor := unix.AT_FDCWD
	if within != nil {
		descriptor = int(within.Fd())
	}
	var stat unix.Statx_t
	err = unix.Statx(descriptor, path, unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &stat)
	return fmt.Sprintf("%d-%d.%d-%o", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec, stat.Mode&unix.S_IFMT), stat.Mode&unix.S_IFMT == unix.S_IFDIR, err
}
